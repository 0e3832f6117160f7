"""Do learned groups lower the test error? The question that Morales' paper leaves open.

python -m benchmarks.groups.study [TABLE ...]

Groups come from the features of all rows and never from a target; only "default" learns them from
the training rows alone. Every method sees the same splits: a quarter of the labelled rows to test
on, and 30, 100 or all of the rest to learn from.
"""

import sys

import numpy as np

import crossgrain as cg
from benchmarks.groups import tables
from benchmarks.groups.methods import FOLDS
from benchmarks.harness import print_table

SPLITS = {"30": 16, "100": 8, "all": 4}


def methods(X):
    """Return the parameters of each `GroupLassoCV`. The first is the plain lasso."""
    labels = cg.FeatureGroups(n_jobs=1).fit(X).labels_
    return {
        "no groups": {"groups": None, "l1_ratio": 1},
        "default": {},
        "CrossCat": {"groups": labels},
        "correlation": {"groups": cg.FeatureGroups("correlation").fit(X).labels_},
        "random": {"groups": np.random.default_rng(0).permutation(labels)},
        "whole": {"groups": labels, "l1_ratio": 0},
        "orthonormal": {"groups": labels, "orthonormalize": True},
    }


def log_ratios(X, y, tried, size):
    """Return the logarithm of each later method's test error over the first's, split by split."""
    labelled, logs = np.flatnonzero(~np.isnan(y)), []
    for split in range(SPLITS[size]):
        order = np.random.default_rng(split).permutation(labelled)
        test, train = np.split(order, [len(order) // 4])
        train = train if size == "all" else train[: int(size)]
        models = (cg.GroupLassoCV(cv=FOLDS, n_jobs=1, **options) for options in tried.values())
        predicted = [model.fit(X.iloc[train], y[train]).predict(X.iloc[test]) for model in models]
        logs.append(np.log(np.mean((predicted - y[test]) ** 2, axis=1)))
    return np.array(logs)[:, 1:] - np.array(logs)[:, :1]


def main(names):
    found = {}
    for name in names:
        X, y = tables.load(name)
        tried = methods(X)
        for size in SPLITS:
            if size == "all" or int(size) < 0.75 * np.sum(~np.isnan(y)):
                logs = log_ratios(X, y, tried, size)
                found.setdefault(("real" if name in tables.REAL else name, size), []).append(logs)
                print(name, size, np.exp(logs.mean(axis=0)).round(2), file=sys.stderr, flush=True)
    rows = []
    for (name, size), by_table in found.items():
        logs = np.mean(by_table, axis=0)
        ratios, errors = np.exp(logs.mean(axis=0)), logs.std(axis=0, ddof=1) / len(logs) ** 0.5
        cells = (f"{a:.2f} ± {a * b:.2f}" for a, b in zip(ratios, errors, strict=True))
        rows.append({"table": name, "rows": size} | dict(zip([*tried][1:], cells, strict=True)))
    print_table("Test error over that of no groups", rows)


if __name__ == "__main__":
    main(sys.argv[1:] or [*tables.REAL, *tables.PLANTED])
