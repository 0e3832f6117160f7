"""missForest and sequential trees, from scikit-learn's trees. Labels are passed as their codes."""

import time

import numpy as np
from joblib import Memory
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from benchmarks.harness import CACHE

remembered = Memory(CACHE / "joint", verbose=0).cache


@remembered
def miss_forest(cells: np.ndarray, n_levels: list[int]) -> tuple[float, np.ndarray]:
    """Return the CPU seconds and the filled table, after three rounds of 50 extra trees."""
    start, gaps, filled = time.process_time(), np.isnan(cells), cells.copy()
    for column, is_label in enumerate(n_levels):
        known = cells[~gaps[:, column], column]
        usual = np.bincount(known.astype(int)).argmax() if is_label else known.mean()
        filled[gaps[:, column], column] = usual
    order = [column for column in np.argsort(gaps.sum(axis=0)) if gaps[:, column].any()]
    for column in order * 3:
        kind = ExtraTreesClassifier if n_levels[column] else ExtraTreesRegressor
        forest = kind(50, max_features=0.4, min_samples_leaf=2, random_state=0)
        others, rows = np.delete(filled, column, axis=1), gaps[:, column]
        filled[rows, column] = forest.fit(others[~rows], cells[~rows, column]).predict(others[rows])
    return time.process_time() - start, filled


def sequential_trees(cells: np.ndarray, n_levels: list[int], n_rows: int) -> np.ndarray:
    """Draw each column from a donor in the leaf of a tree on the columns before it."""
    generator = np.random.default_rng(0)
    drawn = cells[generator.integers(len(cells), size=n_rows)]
    for column in range(1, cells.shape[1]):
        kind = DecisionTreeClassifier if n_levels[column] else DecisionTreeRegressor
        donors = cells[~np.isnan(cells[:, column])]
        tree = kind(min_samples_leaf=5, random_state=0).fit(donors[:, :column], donors[:, column])
        homes, leaves = tree.apply(donors[:, :column]), tree.apply(drawn[:, :column])
        order = np.argsort(homes)
        first, last = (np.searchsorted(homes[order], leaves, side) for side in ("left", "right"))
        drawn[:, column] = donors[order[generator.integers(first, last)], column]
    return drawn
