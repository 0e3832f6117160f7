"""What time and units mean for the pairs of a table's columns."""

from itertools import product
from typing import Any

import numpy as np
from scipy.special import stdtrit

from crossgrain.core.arrays import Floats, Mask
from crossgrain.dependence.serial import Serial, variance_inflation
from crossgrain.table import Column, Kind, Table
from crossgrain.table.binning import centred_ranks, quantile_bins
from crossgrain.table.roles import find_structure

# A smaller variance inflation is within the noise of its estimate.
NOTABLE = 1.25
# A trend is tested on the steps between this many stretches of time. About 1 random walk in 100
# passes at this level.
_STRETCHES, _TREND_LEVEL = 16, 0.002


def find_serial(table: Table, units: Any, time: Any) -> Serial:
    """Read an estimator's `units` and `time`."""
    structure = find_structure(table, units, time)
    return Serial(structure.time, structure.units)


def pair_inflation(table: Table, serial: Serial, trends: bool = True) -> np.ndarray | None:
    """The variance inflation of each pair of columns, or None if none is notable.

    Dependence may lie in a column's level or in its spread, so the pair gets the largest of four
    factors. The time and the units themselves are fixed, and have none. With `trends`, nor have
    two columns that both move steadily with the time, since that does relate them.
    """
    if not serial:
        return None
    series = np.array([_series(column, cells) for column, cells in table])
    series[[serial.is_given_by(column, cells) for column, cells in table]] = 0
    sides = [serial.correlograms(series[:, side]).astype(np.float32) for side in range(2)]
    inflation = np.ones((len(series), len(series)), np.float32)
    for first, second in product(sides, sides):
        np.maximum(inflation, variance_inflation(first, second), out=inflation)
    if trends and serial.time is not None:
        steady = _has_trend(table, serial.time)
        inflation[np.ix_(steady, steady)] = 1
    np.fill_diagonal(inflation, 1)
    return inflation if inflation.max() > NOTABLE else None


def changes(table: Table, serial: Serial) -> tuple[Table, Serial]:
    """Take the differences between neighbouring rows. Labels without an order have none.

    Two series that drift have few independent rows, but their changes have many.
    """
    earlier, later = serial.neighbours()
    amounts = (c.amounts(cells) * (1 if has_order(c) else np.nan) for c, cells in table)
    cells = tuple(values[later] / 2 - values[earlier] / 2 for values in amounts)
    columns = tuple(Column(column.name, column.position, Kind.NUMBER) for column in table.columns)
    return Table(table.schema, columns, cells, len(later), table.container), serial.take(later)


def has_order(column: Column) -> bool:
    return column.is_numeric or column.ordered or len(column.levels) <= 2


def has_sign(column: Column) -> bool:
    """Whether a column can be said to rise. Two plain labels have an order, but no higher one."""
    return column.is_numeric or column.ordered or column.kind is Kind.BOOLEAN


def _has_trend(table: Table, time: Floats) -> Mask:
    """Whether each column's mean step is more than a random walk's would be."""
    stretch, steady = quantile_bins(time, _STRETCHES), np.zeros(len(table.columns), dtype=bool)
    for index, (column, cells) in enumerate(table):
        values = column.amounts(cells)
        known = ~np.isnan(values)
        sizes = np.bincount(stretch[known])
        if has_order(column) and np.count_nonzero(sizes) > 2 and values[known].any():
            totals = np.bincount(stretch[known], values[known] / np.abs(values[known]).max())
            steps = np.diff(totals[sizes > 0] / sizes[sizes > 0])
            bar = stdtrit(len(steps) - 1, 1 - _TREND_LEVEL / 2) * steps.std(ddof=1)
            steady[index] = abs(steps.sum()) > bar * np.sqrt(len(steps))
    return steady


def _series(column: Column, cells: np.ndarray) -> tuple[Floats, Floats]:
    """A number's level and spread; or whether a label is the commonest, and a score for each."""
    if has_order(column):
        ranks = centred_ranks(column.amounts(cells))
        return ranks, np.abs(ranks)
    counts = np.bincount(cells[cells >= 0], minlength=len(column.levels))
    scores = np.random.default_rng(0).permutation(len(counts))
    level, spread = np.where(cells >= 0, [cells == counts.argmax(), scores[cells]], np.nan)
    return level, spread
