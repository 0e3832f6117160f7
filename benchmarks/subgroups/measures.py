"""Compare the eight measures by what their subgroups are worth on rows that they never saw.

python -m benchmarks.subgroups.measures

Every figure is a held-out loss over that of a constant prediction, averaged over the tables.
"""

from collections.abc import Callable
from unittest.mock import patch

import numpy as np
import pandas as pd
from sklearn.model_selection import KFold

from benchmarks.harness import print_table
from benchmarks.subgroups import paper
from benchmarks.subgroups.tables import CLASS_TARGETS, NUMBER_TARGETS, real
from crossgrain import SubgroupClassifier, SubgroupRegressor
from crossgrain.subgroups.measures import MEASURES
from crossgrain.subgroups.targets import numbers

# The search is the same for every measure, so a small budget for proofs is fair and much quicker.
SETTINGS = {
    "best subgroup": {"selection": "top", "top_k": 1, "significance": None, "effort": 0.002},
    "default list": {"effort": 0.05},
}
CUTS = {
    "10, 30, 70, 90%": numbers.QUANTILES,
    "five equal bins": (0.2, 0.4, 0.6, 0.8),
    "three equal bins": (1 / 3, 2 / 3),
    "the median": (0.5,),
}
LEVELS = np.linspace(0.05, 0.95, 19)


def class_losses(options: dict, X: pd.DataFrame, y: pd.Series, train, test) -> np.ndarray:
    """Log loss and Brier score: the model's, then the constant's."""
    model = SubgroupClassifier(n_jobs=1, **options).fit(X.iloc[train], y.iloc[train])
    truth = y.iloc[test].to_numpy()[:, None] == model.classes_
    constant = (y.iloc[train].to_numpy()[:, None] == model.classes_).mean(axis=0)
    predictions = (model.predict_proba(X.iloc[test]), constant)
    return np.array([[-(truth * np.log(p)).sum(), ((truth - p) ** 2).sum()] for p in predictions])


def number_losses(options: dict, X: pd.DataFrame, y: pd.Series, train, test) -> np.ndarray:
    """Squared error, and the pinball loss of 19 quantiles (a CRPS): the model's, the constant's."""
    model = SubgroupRegressor(n_jobs=1, **options).fit(X.iloc[train], y.iloc[train])
    means, y = model.predict(X), y.to_numpy(float)
    losses = []
    for predicted in (means, np.full(len(y), y[train].mean())):
        pinball = 0.0
        # Rows with one prediction are one part of the table.
        for mean in np.unique(predicted[test]):
            seen, new = (y[rows][predicted[rows] == mean] for rows in (train, test))
            gaps = new[:, None] - np.quantile(seen if len(seen) else y[train], LEVELS)
            pinball += np.maximum(LEVELS * gaps, (LEVELS - 1) * gaps).sum()
        losses.append([((y - predicted)[test] ** 2).sum(), pinball])
    return np.array(losses)


def relative_losses(losses: Callable, options: dict, tables: list) -> np.ndarray:
    ratios = []
    for X, y in tables:
        folds = KFold(5, shuffle=True, random_state=0).split(X)
        model, constant = sum(losses(options, X, y, *fold) for fold in folds)
        ratios.append(model / constant)
    return np.array(ratios)


def assess(losses: Callable, measure: str, tables: list) -> np.ndarray:
    """A line for each table, with both losses in each setting."""
    settings = (options | {"measure": measure} for options in SETTINGS.values())
    return np.hstack([relative_losses(losses, options, tables) for options in settings])


def print_comparison(title: str, names: tuple[str, str], results: dict[str, np.ndarray]) -> None:
    """Print each mean, and the standard error of its difference from the first line's."""
    headings = [f"{setting}: {name}" for setting in SETTINGS for name in names]
    first, rows = next(iter(results.values())), []
    for choice, ratios in results.items():
        errors = (ratios - first).std(axis=0, ddof=1) / np.sqrt(len(ratios))
        cells = (
            f"{mean:.3f}" + ("" if ratios is first else f" ± {error:.3f}")
            for mean, error in zip(ratios.mean(axis=0), errors, strict=True)
        )
        rows.append({"": choice} | dict(zip(headings, cells, strict=True)))
    print_table(title, rows)


def load(names) -> list[tuple[pd.DataFrame, pd.Series]]:
    return [(X[y.notna()][:10_000], y[y.notna()][:10_000]) for X, y in map(real, names)]


def main() -> None:
    paper.main(20_000)
    tables, names = load(CLASS_TARGETS), ("log loss", "Brier")
    results = {measure: assess(class_losses, measure, tables) for measure in MEASURES}
    print_comparison(f"Classes: {len(tables)} tables", names, results)
    tables, names = load(NUMBER_TARGETS), ("squared error", "CRPS")
    results = {measure: assess(number_losses, measure, tables) for measure in MEASURES}
    print_comparison(f"Numbers: {len(tables)} tables", names, results)
    results = {}
    for name, quantiles in CUTS.items():
        with patch.object(numbers, "QUANTILES", quantiles):
            results[name] = assess(number_losses, "psr_log", tables)
    print_comparison("Numbers: where to cut the target, with psr_log", names, results)


if __name__ == "__main__":
    main()
