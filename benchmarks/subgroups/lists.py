"""The default list on one half of each real table, judged on the other half.

python -m benchmarks.subgroups.lists [SPLITS [EFFORT]]

Its loss is set beside that of a decision tree with as many conditions, and its estimates beside the
figures that were observed.
"""

import sys
from statistics import geometric_mean

import numpy as np
import pandas as pd
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from benchmarks.harness import print_table
from benchmarks.subgroups.tables import real
from crossgrain import SubgroupClassifier, SubgroupRegressor

CLASSES = (
    *("adult", "car", "contraceptive", "credit-g", "credit_data", "lending_club", "mlc_churn"),
    *("nursery", "pima", "tic-tac-toe", "titanic", "wa_churn"),
)
NUMBERS = ("abalone", "ames", "Boston", "communities", "concrete", "hotel_rates", "Wage")
_MAX_ROWS = 16_000


def tree_loss(X: pd.DataFrame, y: np.ndarray, train: np.ndarray, n_conditions: int) -> float:
    """Labels are indicators, a leaf has at least five rows, and its classes are smoothed."""
    dates = {name: cells.astype("int64") for name, cells in X.select_dtypes("datetime").items()}
    features = pd.get_dummies(X.assign(**dates), dtype=np.float32).to_numpy(np.float32)
    size = {"max_leaf_nodes": max(2, n_conditions + 1), "min_samples_leaf": 5, "random_state": 0}
    if y.dtype.kind == "f":
        tree = DecisionTreeRegressor(**size).fit(features[train], y[train])
        return np.mean((tree.predict(features[~train]) - y[~train]) ** 2)
    tree = DecisionTreeClassifier(criterion="log_loss", **size).fit(features[train], y[train])
    leaves, counts = tree.apply(features), np.ones((tree.tree_.node_count, y.max() + 1))
    np.add.at(counts, (leaves[train], y[train]), 1)
    return -np.log(counts[leaves, y] / counts.sum(axis=1)[leaves])[~train].mean()


def half_split(X: pd.DataFrame, y: np.ndarray, seed: int, effort: float) -> tuple[dict, list]:
    """The list's size and loss, and each finding's errors in units of the target's spread."""
    train, is_number = np.random.default_rng(seed).random(len(y)) < 0.5, y.dtype.kind == "f"
    train[np.unique(y, return_index=True)[1]] |= not is_number
    model = (SubgroupRegressor if is_number else SubgroupClassifier)(effort=effort, n_jobs=1)
    findings = model.fit(X[train], y[train]).subgroups_
    new, truth = X[~train], y[~train]
    if is_number:
        loss = np.mean((model.predict(new) - truth) ** 2)
    else:
        loss = -np.log(model.predict_proba(new)[np.arange(len(truth)), truth]).mean()
    errors = []
    for finding in findings:
        values = truth if is_number else truth == finding.summary.classes[finding.summary.focus]
        if (rows := finding.mask(new)).any():
            observed, _, estimate, low, high = finding.summary.headline()
            held, spread = values[rows].mean(), values.std()
            # The held-out figure has an error of its own, about as large as the interval's.
            middle, reach = (low + high) / 2, (high - low) / 2
            covers = abs(held - middle) <= reach * np.sqrt(1 + finding.size / rows.sum())
            errors.append(((estimate - held) / spread, (observed - held) / spread, covers))
    n_conditions = sum(len(finding.conditions) for finding in findings)
    figures = {"findings": len(findings), "conditions": n_conditions, "loss": loss}
    return figures | {"tree": tree_loss(X, y, train, n_conditions)}, errors


def main(n_splits: float = 4, effort: float = 1.0) -> None:
    rows, errors = [], []
    for name in CLASSES + NUMBERS:
        X, y = real(name)
        kept = np.sort(np.random.default_rng(0).permutation(np.flatnonzero(y.notna()))[:_MAX_ROWS])
        X, y = X.iloc[kept], y.iloc[kept]
        y = y.to_numpy(float) if name in NUMBERS else pd.factorize(y)[0]
        splits = [half_split(X, y, seed, effort) for seed in range(int(n_splits))]
        means = pd.DataFrame(figures for figures, _ in splits).mean().to_dict()
        rows.append({"table": name} | means | {"ratio": means["loss"] / means["tree"]})
        errors += [error for _, each in splits for error in each]
    ratios = {row["table"]: row["ratio"] for row in rows}
    for kind, names in (("classes", CLASSES), ("numbers", NUMBERS), ("all", ratios)):
        rows.append({"table": kind, "ratio": f"{geometric_mean(map(ratios.get, names)):.3f}"})
    print_table("Held-out loss of the list, and of a tree with as many conditions", rows)
    table = np.array(errors, float)
    moved = table[table[:, 0] != table[:, 1]]
    rows = [
        {"findings": name, "number": len(part), "covered": f"{part[:, 2].mean():.1%}"}
        | dict(zip(("estimate", "observed"), np.sqrt((part[:, :2] ** 2).mean(axis=0)), strict=True))
        for name, part in (("all", table), ("moved", moved))
    ]
    print_table("Root mean square error on held-out rows, over the target's spread", rows)


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
