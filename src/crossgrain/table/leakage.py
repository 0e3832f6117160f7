"""Copies of the target: columns that give it away, and so would explain it away.

A column copies the target by its values (the same thing in other units, words or bands), or by
being empty (a cancellation date is filled exactly where the customer left).
"""

import numpy as np

from crossgrain.core.arrays import Floats, Ints, Mask
from crossgrain.core.seeds import sample_rows
from crossgrain.table.binning import centred_ranks
from crossgrain.table.schema import Column
from crossgrain.table.table import Table
from crossgrain.table.vectors import Target

# The share of the target's variation that a copy explains. Honest predictors come close: odour
# explains 94% of whether a mushroom is poisonous. A column with one label for each class, or a
# pattern of blanks, has no such excuse.
_COPY_BY_VALUES = 0.95
_COPY_BY_FLAG = 0.9
_COPY_BY_RANKS = 0.98
# Fewer rows than this, in all or outside the commonest class, can line up by chance.
MIN_ROWS = 20
_MIN_MINORITY = 5
_MAX_ROWS = 20_000


def find_copies(table: Table, target: Target) -> dict[str, str]:
    """Say how each copy gives the target away, "values" or "blanks", by column name."""
    columns, outcome = known_sample(table, target)
    copies = {}
    for column, cells in columns:
        blanks = _known(column, cells).astype(np.int64)
        if _agreement_of_labels(blanks, outcome, target) >= _COPY_BY_FLAG:
            copies[column.name] = "blanks"
        elif copies_values(column, cells, outcome, target):
            copies[column.name] = "values"
    return copies


def known_sample(
    table: Table, target: Target
) -> tuple[list[tuple[Column, np.ndarray]], np.ndarray]:
    """Each column's cells and the target's, in some of the rows that have a target."""
    rows = np.flatnonzero(target.known)
    rows = rows[sample_rows(len(rows), _MAX_ROWS, 0)]
    columns = [(column, cells[rows]) for column, cells in table if len(rows) >= MIN_ROWS]
    return columns, target.cells[rows]


def copies_values(column: Column, cells: np.ndarray, outcome: np.ndarray, target: Target) -> bool:
    """Whether some cells, where they are known, all but decide the target's cells `outcome`."""
    known = _known(column, cells)
    if known.sum() < max(MIN_ROWS, len(known) / 4):
        return False
    cells, outcome = cells[known], outcome[known]
    if column.is_labelled:
        twin = target.is_class and len(column.levels) == len(target.column.levels)
        needed = _COPY_BY_FLAG if twin else _COPY_BY_VALUES
        return _agreement_of_labels(cells, outcome, target) >= needed
    if target.is_class:
        return _explained(outcome, _bands(cells, outcome)) >= _COPY_BY_VALUES
    ranks = centred_ranks(cells), centred_ranks(outcome)
    spread = (ranks[0] @ ranks[0]) * (ranks[1] @ ranks[1])
    return bool(spread > 0 and (ranks[0] @ ranks[1]) ** 2 >= _COPY_BY_RANKS * spread)


def tells_flag(values: Floats, flag: Mask) -> bool:
    """Whether some cut of the values all but says where a flag is set."""
    states = flag.astype(np.int64)
    return _explained(states, _bands(values, states)) >= _COPY_BY_FLAG


def _known(column: Column, cells: np.ndarray) -> Mask:
    return ~np.isnan(cells) if column.is_numeric else cells >= 0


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
