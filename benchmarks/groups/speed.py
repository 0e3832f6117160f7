"""Time the cross-validated estimators beside scikit-learn's, on one thread.

Run `python -m benchmarks.groups.speed`. Ours start from the raw frame; scikit-learn's get it
encoded, imputed and scaled, and search one penalty where ours search up to three `l1_ratio`s.
"""

import warnings
from functools import partial

import numpy as np
import pandas as pd
from sklearn.linear_model import LassoCV, LogisticRegressionCV
from threadpoolctl import threadpool_limits

import crossgrain as cg
from benchmarks.groups import tables
from benchmarks.groups.methods import FOLDS, indicators
from benchmarks.harness import DATA, best_time, print_table
from benchmarks.tables import factors

CLASSES = {
    "credit-g": ("uci/credit-g.csv", "class", "$"),
    "satellites": ("crosscat/satellites.csv", "Class_of_Orbit", "Name$"),
    "adult": ("uci/adult.csv.gz", "income", "$"),
}
NUMBERS = {name: tables.REAL[name] for name in ("residential_building", "gapminder", "ames")}


def compare(name: str, X: pd.DataFrame, y: np.ndarray, classes: bool) -> dict[str, object]:
    X, y = X[pd.notna(y)], y[pd.notna(y)]
    estimator = partial(cg.LogisticGroupLassoCV if classes else cg.GroupLassoCV, n_jobs=1)
    estimator().fit(X[:: 1 + len(X) // 500], y[:: 1 + len(X) // 500])
    default, model = best_time(partial(estimator().fit, X, y), 3)
    given = best_time(partial(estimator(model.groups_).fit, X, y), 3)[0]
    encoded = indicators(X).to_numpy()
    scaled = np.nan_to_num(encoded - np.nanmean(encoded, axis=0))
    scaled /= scaled.std(axis=0).clip(1e-12)
    peer = LogisticRegressionCV(cv=FOLDS, scoring="neg_log_loss") if classes else LassoCV(cv=FOLDS)
    with warnings.catch_warnings(action="ignore"):
        theirs = best_time(partial(peer.fit, scaled, y), 3)[0]
    row = {"table": name, "shape": f"{len(X):,} × {X.shape[1]:,}", "defaults": default}
    return row | {"groups given": given, "peer": type(peer).__name__, "its time": theirs}


def main(quick: bool = False) -> None:
    rows = []
    with threadpool_limits(1):
        for sources in (NUMBERS, CLASSES) if DATA.exists() else ():
            for name, source in list(sources.items())[: 1 if quick else None]:
                rows.append(compare(name, *tables.read(*source), sources is CLASSES))
        for shape in [(1_000, 50)] if quick else [(300, 5_000), (200_000, 50)]:
            X, y = factors(*shape, seed=31)
            rows.append(compare("generated", pd.DataFrame(X), y, False))
            rows.append(compare("generated", pd.DataFrame(X), y > 0.5, True))
    print_table("Five-fold cross-validation, in seconds", rows)


if __name__ == "__main__":
    main()
