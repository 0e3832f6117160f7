"""Can a classifier tell drawn rows from real ones? `python -m benchmarks.joint.samples`."""

import sys
from collections import Counter

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import cross_val_score

from benchmarks.crosscat.tables import Coded
from benchmarks.harness import print_table
from benchmarks.joint.peers import remembered, sequential_trees
from benchmarks.joint.tables import KEPT_ASIDE, TUNED_ON, real
from crossgrain import CrossCat


@remembered
def told_apart(held_out: np.ndarray, drawn: np.ndarray) -> float:
    """Return the AUC of boosted trees, over two folds."""
    rows, is_drawn = np.vstack([held_out, drawn]), np.repeat([0, 1], [len(held_out), len(drawn)])
    model = HistGradientBoostingClassifier(
        max_iter=40, learning_rate=0.2, max_leaf_nodes=15, max_bins=63
    )
    return float(cross_val_score(model, rows, is_drawn, cv=2, scoring="roc_auc").mean())


def halves(name: str) -> tuple[Coded, np.ndarray]:
    """Split the complete rows of the columns that are seldom empty."""
    cells, n_levels = real(name)
    kept = np.flatnonzero(np.isnan(cells).mean(axis=0) < 0.05)
    cells = cells[:, kept][~np.isnan(cells[:, kept]).any(axis=1)]
    return Coded(cells[::2], [n_levels[column] for column in kept]), cells[1::2]


def quality(table: Coded, held_out: np.ndarray, drawn: np.ndarray) -> dict[str, float]:
    """Copies equal a row that one fitted record has; matches equal any, as held-out rows may."""
    numbers = np.array(table.n_levels) == 0
    true, found = (
        pd.DataFrame(t[:, numbers]).corr("spearman").to_numpy() for t in (table.cells, drawn)
    )
    errors = np.abs(true - found)[np.triu(np.abs(true) > 0.5, 1)]
    fitted = Counter(map(bytes, table.cells))
    counts, usual = (np.array([fitted[bytes(r)] for r in rows + 0.0]) for rows in (drawn, held_out))
    return {
        "AUC": told_apart(held_out, drawn[: len(held_out)]),
        "error in strong correlations": errors.mean() if len(errors) else np.nan,
        "copies": np.mean(counts == 1),
        "matches beyond held-out rows'": max(np.mean(counts > 0) - np.mean(usual > 0), 0),
    }


def measure(name: str) -> dict[str, object]:
    table, held_out = halves(name)
    model = CrossCat(column_types=table.column_types, n_jobs=1).fit(table.cells)
    ours = quality(table, held_out, model.sample(3000).astype(float))
    theirs = quality(table, held_out, sequential_trees(*table, 3000))
    return {"table": name} | ours | {f"trees: {key}": value for key, value in theirs.items()}


def main(names: tuple[str, ...]) -> None:
    rows = [measure(name) for name in names]
    means = pd.DataFrame(rows).mean(numeric_only=True).to_dict()
    print_table("Drawn rows", [*rows, {"table": "mean"} | means])


if __name__ == "__main__":
    main(tuple(sys.argv[1:]) or TUNED_ON + KEPT_ASIDE)
