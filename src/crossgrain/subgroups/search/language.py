"""The descriptions that a search may try: a table's bins, and what each condition costs.

A cost is −ln π, in nats, for a prior π over all descriptions that favours short ones. It serves
twice: as the penalty that keeps findings short, and as the correction for having searched.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate, repeat
from typing import NamedTuple

import numpy as np

from crossgrain.core.arrays import Floats, Ints, Mask
from crossgrain.core.errors import InputError
from crossgrain.subgroups.bits import Bits, empty_bitsets, n_words, pack_codes
from crossgrain.subgroups.conditions import Condition, Missing, Range, among
from crossgrain.subgroups.cuts import bin_values, choose_cuts
from crossgrain.subgroups.search import codes
from crossgrain.subgroups.search.codes import (
    EQUALS,
    INTERVALS,
    N_SHAPES,
    NONE,
    ONE_TERM,
    SET_BINS,
    SETS,
)
from crossgrain.subgroups.search.counting import Bins, fill_covers
from crossgrain.subgroups.search.parallel import map_columns
from crossgrain.table import Column, Kind, Table
from crossgrain.table.cells import look_up

MAX_CUTS = 10_000
# A column with more bins than this would take more memory as bitsets than as float64.
_MAX_PACKED_BINS = 64
# A readable set, or its complement, lists at most this many values.
_MAX_LISTED = 6


class Grammar(NamedTuple):
    """How columns become conditions.

    Attributes
    ----------
    sets
        Whether labels may be joined in sets.
    readable
        Whether to allow "is not missing", and to allow only short sets.
    quantiles
        Where to cut numbers; None is between all values.
    rows, counts
        The rows from which cuts are chosen, and how many rows each stands for, if not one.
    """

    sets: bool
    readable: bool
    quantiles: Sequence[float] | None
    rows: Ints | slice
    counts: Floats | None


class _Binned(NamedTuple):
    """One column's bins; `Language` explains `edges`."""

    column: Column
    cells: np.ndarray
    form: int
    n_values: int
    edges: np.ndarray | None


@dataclass(frozen=True)
class Language:
    """A table's columns in the order of the search, with their bins.

    Attributes
    ----------
    edges
        By column: its cuts, or the level of each bin if those are reordered, or None.
    costs
        By column and shape of condition, then the column's least. Infinite outside the language.
    depth_costs
        The cost of choosing so many columns, never falling.
    """

    columns: tuple[Column, ...]
    edges: tuple[np.ndarray | None, ...]
    bins: Bins
    costs: Floats
    depth_costs: Floats

    @property
    def max_depth(self) -> int:
        return len(self.depth_costs) - 1

    def decode(self, code: int) -> tuple[Condition, float]:
        """Turn a kernel's condition into a user's, with its cost."""
        index, members = codes.column_of(code), codes.bins_of(code)
        column, edges = self.columns[index], self.edges[index]
        n_values = len(column.levels) or len(edges) + 1
        shape = codes.shape_of(code, SETS if column.levels else INTERVALS, n_values)
        cost = self.costs.item(index, shape)
        if shape < ONE_TERM:
            return Missing(column, negated=shape == codes.IS_NOT_MISSING), cost
        if edges is None:
            return among(column, [member - 1 for member in members]), cost
        if column.levels:
            return among(column, [int(edges[member - 1]) for member in members]), cost
        low = float(edges[members[0] - 2]) if members[0] > 1 else None
        high = float(edges[members[-1] - 1]) if members[-1] < n_values else None
        return Range(column, low, high), cost

    def decode_all(self, description: Sequence[int]) -> list[tuple[Condition, float]]:
        return [self.decode(code) for code in description if code != NONE]

    def select(self, span: Range) -> Mask | None:
        """Find a range's rows from the bins, padded to whole words; None if it has other cuts."""
        index = self.columns.index(span.column)
        cuts = [None, *np.asarray(self.edges[index]).tolist(), None]
        if span.low not in cuts or span.high not in cuts:
            return None
        bins = self.bins.cells[index]
        return (bins >= cuts.index(span.low)) & (bins < cuts.index(span.high, 1))

    def covers(self, descriptions: Sequence[Sequence[int]], scope: Bits) -> Bits:
        """The rows of `scope` that meet each description."""
        covers = np.empty((len(descriptions), len(scope)), dtype=np.uint64)
        lines = np.array(descriptions, dtype=np.int64).reshape(len(covers), self.max_depth)
        fill_covers(self.bins, scope, lines, covers)
        return covers


def make_language(table: Table, grammar: Grammar, max_depth: int, n_jobs: int | None) -> Language:
    """Bin a table that has at least one column."""
    binned = map_columns(_bin_column, table, grammar, n_jobs)
    # The search lists the conditions of early columns, but only bounds those of the last.
    binned.sort(key=_size_of_column)
    columns, lines, forms, sizes, edges = map(list, zip(*binned, strict=True))
    del binned
    cells = np.zeros((len(columns), 64 * n_words(table.n_rows)), dtype=np.int16)
    while lines:  # Each column's own copy is freed as soon as it has been moved.
        cells[len(lines), : table.n_rows] = lines.pop()
    starts = np.array([0, *accumulate(1 + size for size in sizes)])
    n_packed = sum(size < _MAX_PACKED_BINS for size in sizes)
    bitsets = empty_bitsets(int(starts[n_packed]), n_words(table.n_rows))
    pack_codes(cells, starts[: n_packed + 1], -1, bitsets)
    has_missing = (cells.min(axis=1) < 0).tolist()
    costs = list(map(_condition_costs, forms, sizes, has_missing, repeat(grammar.readable)))
    return Language(
        tuple(columns),
        tuple(edges),
        Bins(cells, starts, bitsets, n_packed, np.array(forms)),
        np.array(costs),
        _depth_costs(len(columns), min(max_depth, len(columns))),
    )


def _bin_column(column: Column, cells: np.ndarray, grammar: Grammar) -> _Binned:
    if column.is_numeric:
        is_date, values = column.kind is Kind.DATE, cells[grammar.rows]
        if grammar.quantiles is None and len(np.unique(values)) > MAX_CUTS:
            raise InputError(
                f"Column {column.name!r} has too many values for cut_points='all'; "
                f"the limit is {MAX_CUTS:,}."
            )
        cuts = choose_cuts(values, grammar.counts, grammar.quantiles, is_date)
        # All columns' bins are held at once, beside the array that they then move to.
        bins = bin_values(cells, cuts, is_date).astype(np.min_scalar_type(-1 - len(cuts)))
        return _Binned(column, bins, INTERVALS, len(cuts) + 1, cuts)
    n_levels = len(column.levels)
    if not grammar.sets or n_levels <= SET_BINS:
        return _Binned(column, cells, SETS if grammar.sets else EQUALS, n_levels, None)
    counts = np.bincount(cells[grammar.rows] + 1, grammar.counts, n_levels + 1)[1:]
    commonest = np.argsort(-counts, kind="stable")
    cells = look_up(np.argsort(commonest).astype(np.int16), cells, -1)
    return _Binned(column, cells, SETS, n_levels, commonest)


def _size_of_column(column: _Binned) -> tuple[bool, int]:
    n = n_conditions = column.n_values
    if column.form != EQUALS:
        n_conditions = n * (n + 1) // 2 if column.form == INTERVALS else 2 ** min(n, SET_BINS)
    return n >= _MAX_PACKED_BINS, n_conditions


@lru_cache(maxsize=1024)
def _condition_costs(form: int, n_values: int, has_missing: bool, readable: bool) -> Floats:
    """Share a column's prior among its shapes, and each shape's evenly among its conditions."""
    priors = np.zeros(N_SHAPES + 1)
    if form == INTERVALS:  # The last quarter is kept for finer cuts.
        priors[2] = 1 / 2 / max(1, 2 * (n_values - 1))
        priors[3] = 1 / 4 / max(1, math.comb(n_values - 1, 2))
    elif form == EQUALS or n_values <= 2:
        priors[2] = 1 / n_values
    else:
        largest = min(n_values // 2, _MAX_LISTED if readable else SET_BINS)
        for size in range(1, largest + 1):
            n_sets = math.comb(n_values, size) * (1 if 2 * size == n_values else 2)
            priors[1 + size] = 2.0 ** -min(size, largest - 1) / n_sets
    if has_missing:
        priors *= 3 / 4
        priors[:2] = (1 / 8, 1 / 8) if readable else (1 / 4, 0)
    priors[-1] = priors.max()
    with np.errstate(divide="ignore"):
        return -np.log(priors)


def _depth_costs(n_columns: int, max_depth: int) -> Floats:
    """Depths have priors ½, ¼, ..., and the columns of a depth are chosen uniformly."""
    costs = [0.0]
    for depth in range(1, max_depth + 1):
        cost = min(depth, max_depth - 1) * math.log(2) + math.log(math.comb(n_columns, depth))
        costs.append(max(cost, costs[-1]))
    return np.array(costs)
