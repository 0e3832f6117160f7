"""Do learned groups help a sparse model? The question that Morales' paper leaves open.

Run `python -m benchmarks.groups.study [TABLE...]`. Groups and imputations come from the features
of all rows and never from a target, so each table needs them once. Every method sees the same
splits: a quarter of the labelled rows to test on, and 30, 100 or all of the rest to learn from.
"""

import sys
import time
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import ElasticNetCV, LassoCV
from sklearn.model_selection import KFold

import crossgrain as cg
from benchmarks.groups import tables
from benchmarks.harness import print_table
from crossgrain.core.arrays import Floats, Ints

SPLITS = {"30": 12, "100": 8, "all": 4}
REFERENCE = "lasso"
# The test rows' predictions, and the selected columns if the method selects.
Outcome = tuple[Floats, list[str] | None]


def grouped(X: pd.DataFrame, y: Floats, train: Ints, test: Ints, **options: Any) -> Outcome:
    model = cg.GroupLassoCV(n_jobs=1, **options).fit(X.iloc[train], y[train])
    return model.predict(X.iloc[test]), model.selected_columns_


def plain(model: Any, encoded: pd.DataFrame, y: Floats, train: Ints, test: Ints) -> Outcome:
    """Fit a scikit-learn model on standardised features, with means in the missing cells."""
    seen = encoded.iloc[train]
    scaled = (encoded.fillna(seen.mean()) - seen.mean()).fillna(0).to_numpy()
    varies = (seen.max() > seen.min()).to_numpy()
    scaled = scaled[:, varies] / scaled[train][:, varies].std(axis=0)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model.fit(scaled[train], y[train])
    chosen = encoded.columns[varies][model.coef_ != 0]
    return model.predict(scaled[test]), [name.split("\0")[0] for name in chosen]


def crosscat_predictor(X: pd.DataFrame, y: Floats, train: Ints, test: Ints) -> Outcome:
    """Impute the target. This fit sees targets, so it is made for each split, and kept small."""
    model = cg.CrossCat(n_chains=4, n_sweeps=10, n_jobs=1)
    model.fit(X.iloc[train].assign(target=y[train]))
    return model.impute(X.iloc[test].assign(target=np.nan))["target"].to_numpy(float), None


def methods(task: tables.Task, learned: dict[str, Any]) -> Iterator[tuple[str, Callable]]:
    """Yield each method's name, and its function of the training rows and the test rows."""
    X, y, labels = task.X, task.y, learned["CrossCat"]
    encoded, imputed = (
        pd.get_dummies(frame, prefix_sep="\0").astype(float) for frame in (X, learned["imputed"])
    )
    folds, random = KFold(5, shuffle=True, random_state=0), np.random.default_rng(0)
    yield "default", lambda *rows: grouped(X, y, *rows, groups=labels)
    yield "correlation", lambda *rows: grouped(X, y, *rows, groups=learned["correlation"])
    yield "hierarchical", lambda *rows: grouped(X, y, *rows, groups=learned["hierarchical"])
    yield "random", lambda *rows: grouped(X, y, *rows, groups=random.permutation(labels))
    yield "no groups", lambda *rows: grouped(X, y, *rows, groups=[], l1_ratio=1)
    yield "whole groups", lambda *rows: grouped(X, y, *rows, groups=labels, l1_ratio=0)
    yield "lasso", lambda *rows: plain(LassoCV(cv=folds), encoded, y, *rows)
    yield "elastic net", lambda *rows: plain(ElasticNetCV(cv=folds), encoded, y, *rows)
    yield "imputed lasso", lambda *rows: plain(LassoCV(cv=folds), imputed, y, *rows)
    yield "CrossCat alone", lambda *rows: crosscat_predictor(X, y, *rows)


def run(name: str) -> dict[tuple[str, str], list[tuple[float, np.ndarray | None]]]:
    """Return each split's test error and selected columns, by training size and method."""
    task = tables.load(name)
    # The elastic net is the one method whose fit depends on the target's units.
    task = task._replace(y=(task.y - np.nanmean(task.y)) / np.nanstd(task.y))
    learned, results = tables.learn(name, task.X), defaultdict(list)
    labelled = np.flatnonzero(~np.isnan(task.y))
    for method, fit in methods(task, learned):
        start = time.process_time()
        for size, n_splits in SPLITS.items():
            for split in range(n_splits):
                rows = np.random.default_rng(split).permutation(labelled)
                test, rest = np.split(rows, [len(rows) // 4])
                if size == "all" or int(size) < len(rest):
                    predicted, selected = fit(rest if size == "all" else rest[: int(size)], test)
                    mask = None if selected is None else task.X.columns.isin(selected)
                    results[size, method].append((np.mean((predicted - task.y[test]) ** 2), mask))
        print(f"{name}, {method}: {time.process_time() - start:.1f} s", file=sys.stderr)
    return results


def jackknife(statistic: Callable[[np.ndarray], float], samples: np.ndarray) -> tuple[float, float]:
    """Return a statistic of the splits, and its standard error."""
    others = [statistic(np.delete(samples, split, axis=0)) for split in range(len(samples))]
    return statistic(samples), float(np.std(others) * np.sqrt(len(samples) - 1))


def error_ratio(errors: Floats) -> float:
    """The geometric mean, so that one split with an extreme test row does not decide alone."""
    return float(np.exp(np.log(errors[:, 0] / errors[:, 1]).mean()))


def stability(masks: np.ndarray) -> float:
    """Agreement of the selections: 1 if they are equal, and 0 for chance sets of their size."""
    chance = masks.mean() * (1 - masks.mean())
    return float(1 - masks.var(axis=0, ddof=1).mean() / chance) if chance else 0.0


def worded(mean: float, standard_error: float) -> str:
    return f"{mean:.2f} ± {standard_error:.2f}"


def main(names: list[str]) -> None:
    errors, stabilities, recoveries = [], [], []
    for name in names:
        results, relevant = run(name), tables.load(name).relevant
        for size in dict.fromkeys(size for size, _ in results):
            reference = [error for error, _ in results[size, REFERENCE]]
            heading = {"table": name, "rows": size}
            error_row = heading | {"lasso's error": f"{np.median(reference):.3f}"}
            stability_row, recovery_row = dict(heading), dict(heading)
            for method in (method for other, method in results if other == size):
                own, masks = map(np.array, zip(*results[size, method], strict=True))
                if method != REFERENCE:
                    pairs = np.column_stack([own, reference])
                    error_row[method] = worded(*jackknife(error_ratio, pairs))
                if masks.ndim == 2:
                    stability_row[method] = worded(*jackknife(stability, masks))
                if masks.ndim == 2 and relevant is not None:
                    scores = 2 * masks[:, relevant].sum(axis=1) / (masks.sum(1) + relevant.sum())
                    recovery_row[method] = worded(*jackknife(np.mean, scores))
            errors.append(error_row)
            stabilities.append(stability_row)
            recoveries += [recovery_row] * (relevant is not None)
    print_table("Test error relative to the lasso's", errors)
    print_table("Stability of the selected columns", stabilities)
    print_table("F1 score of the selected columns against the planted ones", recoveries)


if __name__ == "__main__":
    main(sys.argv[1:] or [*tables.REAL, *tables.PLANTED])
