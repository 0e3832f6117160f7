"""Do learned groups help to name what matters? Power and stability, against single columns.

python -m benchmarks.additive.study [RUNS]
"""

import sys

import numpy as np
from sklearn.linear_model import LassoCV
from sklearn.preprocessing import scale

import crossgrain as cg
from benchmarks.additive.calibration import draw
from benchmarks.additive.tables import load
from benchmarks.groups.methods import indicators
from benchmarks.harness import print_table

TABLES = ("Boston", "concrete", "abalone", "diamonds", "Wage", "NMES1988", "SaratogaHouses")
_HALF = 500


def claimed(X, y, groups):
    """Mark the columns of the significant groups."""
    model = cg.AdditiveRegressor(groups, cv=2, n_jobs=1).fit(X, y)
    names = [name for group in model.significant_groups_ for name in group]
    return np.isin(model.schema_.names, names)


def selected_by_lasso(encoded, y):
    """Mark the columns that scikit-learn's lasso uses. `encoded` is named by their positions."""
    coef = LassoCV(max_iter=10_000).fit(np.nan_to_num(scale(encoded.to_numpy())), y).coef_
    return np.bincount(encoded.columns, coef != 0) > 0


def set_stability(masks):
    """Agreement of the selected sets: 1 if they are equal, and 0 for chance sets of their size."""
    chance = masks.mean() * (1 - masks.mean())
    return float(1 - masks.var(axis=0, ddof=1).mean() / chance) if chance else 0.0


def power(twins, n_runs):
    """Three of 15 groups act through their mean. Their four columns correlate by `twins`."""
    found = []
    for seed in range(n_runs):
        random, labels = np.random.default_rng(seed), np.arange(60) // 4
        factors = random.normal(size=(500, 15))
        X = twins**0.5 * factors[:, labels] + (1 - twins) ** 0.5 * random.normal(size=(500, 60))
        y = 0.3 * factors[:, :3].sum(axis=1) + random.normal(size=500)
        found.append([np.isin(range(3), labels[claimed(X, y, g)]).mean() for g in ("auto", None)])
    return f"planted, correlation {twins}", found


def power_on_real_columns(n_runs):
    found = []
    for case in (draw("real columns", seed) for seed in range(n_runs)):
        named = (case.groups[claimed(case.X, case.y, groups)] for groups in ("auto", None))
        found.append([np.isin(list(case.truth), own).mean() for own in named])
    return "curves of real columns", found


def stability(name, n_runs):
    """Disjoint halves of a table. Each learns its own groups."""
    task, masks = load(name), []
    size, encoded = min(len(task.y) // 2, _HALF), indicators(task.X)
    for seed in range(n_runs // 2):
        for rows in np.random.default_rng(seed).permutation(len(task.y))[: 2 * size].reshape(2, -1):
            X, y = task.X.iloc[rows], task.y[rows]
            lasso = selected_by_lasso(encoded.iloc[rows], y)
            masks.append([claimed(X, y, "auto"), claimed(X, y, None), lasso])
    row = {"table": name}
    methods = ("groups", "single columns", "lasso")
    for method, own in zip(methods, np.swapaxes(masks, 0, 1), strict=True):
        agreement = np.mean(own[::2] == own[1::2])
        row[method] = f"{agreement:.0%} / {set_stability(own):.2f} / {own.mean():.0%}"
    return row


def main(n_runs=10):
    results = [power(twins, n_runs) for twins in (0.6, 0.9)] + [power_on_real_columns(n_runs)]
    rows = [
        {"table": name} | dict(zip(("groups", "single columns"), np.mean(found, 0), strict=True))
        for name, found in results
    ]
    print_table("Share of the true groups that are named", rows)
    rows = [stability(name, n_runs) for name in TABLES]
    print_table("Columns on which halves agree / stability beyond chance / share claimed", rows)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
