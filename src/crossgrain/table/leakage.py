"""Target leakage: columns that give the target away, and so would explain it away.

A column copies the target by its values (the same thing in other units, words or bands), or by
being empty (a cancellation date is filled exactly where the customer left). A near-tautology is
less sure: one state of a column settles the class, or two columns differ by the target.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from crossgrain.core.arrays import Floats, Ints, Mask
from crossgrain.core.seeds import sample_rows
from crossgrain.table.binning import centred_ranks, distinct_values
from crossgrain.table.schema import Column, Kind
from crossgrain.table.table import Table
from crossgrain.table.vectors import Target

# The share of the target's variation that a copy explains. Honest predictors come close: odour
# explains 94% of whether a mushroom is poisonous. A column with one label for each class, or a
# pattern of blanks, has no such excuse.
_COPY_BY_VALUES = 0.95
_COPY_BY_FLAG = 0.9
_COPY_BY_RANKS = 0.98
# Fewer rows than this, in all or outside the commonest class, can line up by chance.
_MIN_ROWS = 20
_MIN_MINORITY = 5
_MAX_ROWS = 20_000
# A state settles a class if this share of its rows have the class.
_SETTLED = 0.98
# A time and its schedule are this closely correlated. The closest pairs are tried.
_TWINS = 0.8
_MAX_TWINS = 50
_MAX_COLUMNS_FOR_TWINS = 500


class Leak(NamedTuple):
    """Columns that probably restate the target, the likeliest first, and a sentence on how."""

    columns: tuple[str, ...]
    sentence: str


def find_copies(table: Table, target: Target) -> dict[str, str]:
    """Say how each copy gives the target away, "values" or "blanks", by column name."""
    columns, outcome = _sample(table, target)
    copies = {}
    for column, cells in columns:
        known = ~np.isnan(cells) if column.is_numeric else cells >= 0
        if _agreement_of_labels(known.astype(np.int64), outcome, target) >= _COPY_BY_FLAG:
            copies[column.name] = "blanks"
        elif _copies_values(cells, known, column, outcome, target):
            copies[column.name] = "values"
    return copies


def find_leaks(table: Table, target: Target) -> list[Leak]:
    """Find the near-tautologies among columns that are no copies."""
    columns, outcome = _sample(table, target)
    leaks, settled, name = [], [], target.column.name
    for column, cells in columns if target.is_class else []:
        for state, rows, least_share in _states(column, cells):
            counts = np.bincount(outcome[rows], minlength=1)
            code, n_rows = int(counts.argmax()), int(counts.sum())
            n_class = int(np.count_nonzero(outcome == code))
            # Exceptions count against the rarer side, or a usual state would settle a usual class.
            rarer = min(n_class, len(outcome) - n_class)
            is_pure = n_rows - counts[code] <= (1 - _SETTLED) * min(n_rows, rarer)
            is_most = n_class - counts[code] <= (1 - least_share) * rarer
            if is_pure and is_most and min(n_rows, rarer) >= _MIN_ROWS:
                sentence = (
                    f"That “{column.name}” is {state} all but says that “{name}” is "
                    f"{target.column.format(code)}."
                )
                leaks.append(Leak((column.name,), sentence))
                settled.append((column.name, rows.astype(np.int64)))
                break
    for source, states in settled:  # What is worked out from a leak, such as a ratio, is one too.
        for column, cells in columns:
            is_new = column.is_numeric and all(column.name not in leak.columns for leak in leaks)
            if is_new and _explained(states, _bands(cells, states)) >= _COPY_BY_FLAG:
                leaks.append(Leak((column.name,), f"“{column.name}” tells as much as “{source}”."))
    for (first, one), (second, other) in _twins(columns):
        gap = _difference(one, other)
        if _copies_values(gap, ~np.isnan(gap), first, outcome, target):
            # What happened has more distinct values than what was planned.
            if len(np.unique(other)) > len(np.unique(one)):
                first, second = second, first
            sentence = f"“{first.name}” against “{second.name}” all but gives “{name}” away."
            leaks.append(Leak((first.name, second.name), sentence))
    return leaks


def _sample(table: Table, target: Target) -> tuple[list[tuple[Column, np.ndarray]], np.ndarray]:
    rows = np.flatnonzero(target.known)
    rows = rows[sample_rows(len(rows), _MAX_ROWS, 0)]
    columns = [(column, cells[rows]) for column, cells in table if len(rows) >= _MIN_ROWS]
    return columns, target.cells[rows]


def _states(column: Column, cells: np.ndarray) -> Iterator[tuple[str, Mask, float]]:
    """Yield a state's words, its rows, and the share of a class that it must hold to be suspect.

    Honest labels often settle part of a class. An amount's being empty, or at its floor or
    cap, seldom does.
    """
    if column.is_labelled:
        for code in np.flatnonzero(np.bincount(cells[cells >= 0]) >= _MIN_ROWS)[
            :_MAX_TWINS
        ].tolist():
            yield column.format(code), cells == code, _SETTLED
        return
    distinct, counts = distinct_values(cells)
    if len(distinct) >= _MIN_ROWS:
        yield "empty", np.isnan(cells), 0.5
        yield "filled in", ~np.isnan(cells), 0.5
        for end in distinct[[0, -1]][counts[[0, -1]] >= _MIN_ROWS].tolist():
            yield column.format(end), cells == end, 0.5
            yield f"not {column.format(end)}", np.abs(cells - end) > 0, 0.5


def _twins(columns: list[tuple[Column, np.ndarray]]) -> list[tuple[tuple[Column, Floats], ...]]:
    """Pair the numeric columns that rise together, the closest first."""
    numeric = [(c, c.amounts(cells)) for c, cells in columns if c.is_numeric][
        :_MAX_COLUMNS_FOR_TWINS
    ]
    if len(numeric) < 2:
        return []
    ranks = np.nan_to_num(
        [centred_ranks(values[:: len(values) // 2000 + 1]) for _, values in numeric]
    )
    ranks /= np.maximum(np.linalg.norm(ranks, axis=1, keepdims=True), 1e-12)
    closeness = np.triu(ranks @ ranks.T, 1)
    is_date = np.array([column.kind is Kind.DATE for column, _ in numeric])
    is_twin = (closeness >= _TWINS) & (is_date == is_date[:, None])
    pairs = np.argwhere(is_twin)[np.argsort(-closeness[is_twin], kind="stable")]
    return [(numeric[i], numeric[j]) for i, j in pairs[:_MAX_TWINS].tolist()]


def _difference(one: Floats, other: Floats) -> Floats:
    """Subtract, in minutes if both are clock times written as numbers, 1730 for 17:30."""
    hours, minutes = np.divmod([one, other], 100)
    if np.nanmax(minutes) > 59 or not 12 <= np.nanmax(hours) <= 24:
        return one - other
    # A time past midnight is late, and not a day early.
    return (60 * (hours[0] - hours[1]) + minutes[0] - minutes[1] + 720) % 1440 - 720


def _copies_values(
    cells: np.ndarray, known: Mask, column: Column, outcome: np.ndarray, target: Target
) -> bool:
    if known.sum() < max(_MIN_ROWS, len(known) / 4):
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
