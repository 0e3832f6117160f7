"""Whole numbers that name things, found from the rest of the table; and rows that share a code."""

import math
from collections.abc import Iterator

import numpy as np

from crossgrain.core.arrays import Floats, Ints
from crossgrain.core.seeds import sample_rows
from crossgrain.table.names import is_clock_name, is_measure_name
from crossgrain.table.schema import Column, Kind

Columns = list[tuple[Column, np.ndarray]]

# With fewer values than this, neither a panel nor constant columns say much about a column.
MIN_CODES = 20
MAX_CANDIDATES = 30
_MAX_PAIRS = 2000
_MAX_COLUMNS = 300
# A column is constant within a code if rows of one code differ this much less often than others.
_RARELY = 0.01
_MIN_DIFFERENCES = 20


def find_codes(columns: Columns) -> Columns:
    """Find the counts that number things, as a panel's firms or a study's families are numbered.

    Such a column rises down the table or leaves no number out. Either it has one row at each time,
    or other columns are constant within it without rising or falling with it.
    """
    counts = [(c, x) for c, x in columns if c.kind is Kind.COUNT and not is_measure_name(c.name)]
    if not counts:
        return []
    clocks, rows, found, n_tried = clocks_of(columns), paired_sample(len(counts[0][1])), [], 0
    for column, cells in counts:
        some = cells[rows]
        distinct = np.unique(some)
        if not MIN_CODES <= len(distinct) <= 0.99 * len(some) or np.isnan(distinct[-1]):
            continue
        is_serial = np.ptp(distinct) + 1 == len(distinct) or _rises(some)
        is_code = any(
            (is_serial or _rises(some[clock[rows] == clock[0]])) and is_panel(cells, clock, rows)
            for clock in clocks
        )
        if is_serial and not is_code and (n_tried := n_tried + 1) <= MAX_CANDIDATES:
            traits = constant_within(cells, columns, rows)
            is_code = sum(not _is_function(values) for _, values in traits) >= 2
        if is_code:
            found.append((column, cells))
    return found


def paired_sample(n_rows: int) -> Ints:
    """Sample enough rows that some hundreds of pairs meet, even if each code has only two."""
    return sample_rows(n_rows, max(4000, 20 * math.isqrt(n_rows)), 0)


def clocks_of(columns: Columns) -> list[np.ndarray]:
    return [cells for c, cells in columns if c.kind is Kind.DATE or is_clock_name(c.name)][:5]


def is_panel(codes: np.ndarray, clock: np.ndarray, sample: Ints) -> bool:
    """Whether each code has at most one row at each time, and a row at most of the times."""
    for rows in (sample, slice(None)):
        (names, code), (times, time) = (
            np.unique(x[rows], return_inverse=True) for x in (codes, clock)
        )
        n_slots = len(names) * len(times)
        if n_slots > 2 * len(codes) or np.bincount(code * len(times) + time).max() > 1:
            return False
    return len(times) > 1


def constant_within(
    codes: np.ndarray, columns: Columns, sample: Ints
) -> Iterator[tuple[Column, Floats]]:
    """Yield each other column that is constant within a code, with its values by rising code."""
    generator = np.random.default_rng(0)
    rows = generator.permutation(sample[codes[sample] >= 0])
    rows = rows[np.argsort(codes[rows], kind="stable")]
    pairs = generator.permutation(np.flatnonzero(np.diff(codes[rows]) == 0))[:_MAX_PAIRS]
    first, second = rows[pairs], rows[pairs + 1]
    if len(pairs) < _MIN_DIFFERENCES:
        return
    for column, cells in columns[:_MAX_COLUMNS]:
        # The first few pairs rule out most columns.
        n_changes = np.count_nonzero(np.abs(cells[first[:64]] - cells[second[:64]]) > 0)
        if cells is codes or n_changes > 32:
            continue
        one, other = (
            np.where(x >= 0, x, np.nan) if column.is_labelled else x
            for x in (cells[first], cells[second])
        )
        known = ~np.isnan(one + other)
        one, other = one[known], other[known]
        by_chance = np.count_nonzero(one != np.roll(other, 1))
        if by_chance >= _MIN_DIFFERENCES and np.count_nonzero(one != other) <= _RARELY * by_chance:
            yield column, one[np.unique(codes[first[known]], return_index=True)[1]]


def _rises(values: Floats) -> bool:
    return len(values) >= MIN_CODES and bool((np.diff(values) >= 0).all())


def _is_function(values: Floats) -> bool:
    """Whether values, in their codes' order, turn at most twice, as a square or a band does."""
    signs = np.sign(np.diff(values))
    return bool(np.count_nonzero(np.diff(signs[signs != 0])) <= 2)
