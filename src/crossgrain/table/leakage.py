"""Find the columns that all but copy the target, and so would explain it away.

A column copies the target by its values (the same thing in other units, words or bands), or by
being empty (a cancellation date is filled exactly where the customer left).
"""

import numpy as np

from crossgrain.core.arrays import Floats, Ints
from crossgrain.core.seeds import sample_rows
from crossgrain.table import Column, Table, Target
from crossgrain.table.binning import centred_ranks

# The share of the target's variation that a copy explains. Honest predictors come close: odour
# explains 94% of whether a mushroom is poisonous. A column with one label for each class, or a
# pattern of blanks, has no such excuse.
_COPY_BY_VALUES = 0.95
_COPY_BY_FLAG = 0.9
_COPY_BY_RANKS = 0.98
# Fewer rows than this, in all or outside the commonest class, can line up by chance.
_MIN_ROWS = 20
_MIN_MINORITY = 5
_MAX_ROWS = 50_000


def find_copies(table: Table, target: Target) -> dict[str, str]:
    """Say how each copy gives the target away, "values" or "blanks", by column name."""
    rows = np.flatnonzero(target.known)
    if len(rows) < _MIN_ROWS:
        return {}
    rows = rows[sample_rows(len(rows), _MAX_ROWS, 0)]
    outcome = target.cells[rows]
    copies = {}
    for column, all_cells in table:
        cells = all_cells[rows]
        known = ~np.isnan(cells) if column.is_numeric else cells >= 0
        if _agreement_of_labels(known.astype(np.int64), outcome, target) >= _COPY_BY_FLAG:
            copies[column.name] = "blanks"
        elif known.sum() >= max(_MIN_ROWS, len(rows) / 4) and _copies_values(
            column, cells[known], outcome[known], target
        ):
            copies[column.name] = "values"
    return copies


def _copies_values(column: Column, cells: np.ndarray, outcome: np.ndarray, target: Target) -> bool:
    if column.is_labelled:
        twin = target.is_class and len(column.levels) == len(target.column.levels)
        needed = _COPY_BY_FLAG if twin else _COPY_BY_VALUES
        return _agreement_of_labels(cells, outcome, target) >= needed
    if target.is_class:
        return _explained(outcome, _bands(cells, outcome)) >= _COPY_BY_VALUES
    ranks = centred_ranks(cells), centred_ranks(outcome)
    spread = (ranks[0] @ ranks[0]) * (ranks[1] @ ranks[1])
    return bool(spread > 0 and (ranks[0] @ ranks[1]) ** 2 >= _COPY_BY_RANKS * spread)


def _agreement_of_labels(labels: np.ndarray, outcome: np.ndarray, target: Target) -> float:
    """How well labels tell the class or, for a number, how nearly they are bands of it."""
    if labels.min() == labels.max():
        return 0.0
    if target.is_class:
        return _explained(outcome, labels)
    return _explained(labels, _bands(outcome, labels))


def _bands(values: Floats, classes: np.ndarray) -> Ints:
    """Cut values into one band for each class, of that class's size, in order of their medians."""
    order = np.argsort(values)
    sizes = np.bincount(classes)
    present = np.flatnonzero(sizes)
    by_class = values[order][np.argsort(classes[order], kind="stable")]
    medians = by_class[(np.cumsum(sizes) - (sizes + 1) // 2)[present]]
    ends = np.cumsum(sizes[present[np.argsort(medians)]])[:-1]
    # A cut inside a run of ties goes to the nearer end of the run.
    ordered = values[order]
    run_start, run_end = (ordered.searchsorted(ordered[ends], side) for side in ("left", "right"))
    ends = np.where(ends - run_start <= run_end - ends, run_start, run_end)
    bands = np.empty(len(values), dtype=np.int64)
    bands[order] = ends.searchsorted(np.arange(len(values)), "right")
    return bands


def _explained(classes: np.ndarray, groups: np.ndarray) -> float:
    """The drop in the chance that two rows differ in class, once they are from one group.

    Pairs are drawn without replacement, so a group of one row explains nothing.
    """
    n_rows, class_sizes = len(classes), np.bincount(classes)
    if n_rows - class_sizes.max() < _MIN_MINORITY:
        return 0.0
    overall = (class_sizes * (class_sizes - 1.0)).sum() / (n_rows * (n_rows - 1.0))
    pairs, counts = np.unique(
        groups.astype(np.int64) * len(class_sizes) + classes, return_counts=True
    )
    others = np.bincount(groups)[pairs // len(class_sizes)] - 1
    alike = np.where(others > 0, (counts - 1) / np.maximum(others, 1), overall)
    return float((counts @ alike / n_rows - overall) / (1 - overall))
