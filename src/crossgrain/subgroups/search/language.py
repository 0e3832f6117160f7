"""The descriptions that a search may try: a table's bins, and what each condition costs.

A cost is −ln π, in nats, for a prior π over all descriptions that favours short ones. It serves
twice: as the penalty that keeps findings short, and as the correction for having searched.

The search sees a column through one or two *views*, which share its prior. Ordered labels are sets
and ranges. Numbers with special values are states and amounts. A description uses one view of each
of its columns.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from crossgrain.core.arrays import Floats, Ints
from crossgrain.core.errors import InputError
from crossgrain.core.workers import Workers
from crossgrain.subgroups.bits import Bits, empty_bitsets, n_words, pack, pack_codes
from crossgrain.subgroups.conditions import (
    Condition,
    Missing,
    Range,
    Values,
    among,
    codes_of,
    is_calendar,
    scale_of,
    states,
)
from crossgrain.subgroups.cuts import FINE_QUANTILES, bin_values, choose_cuts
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
from crossgrain.table import Column, Table
from crossgrain.table.cells import look_up

MAX_CUTS = 10_000
# A column with more bins than this would take more memory as bitsets than as float64.
_MAX_PACKED_BINS = 64
# A readable set, or its complement, lists at most this many values.
_MAX_LISTED = 6
# Finer cuts share an eighth of the prior as the usual ones share seven.
_FINE_COST = math.log(7)
_MAX_REMEMBERED = 128
_MIN_CELLS_FOR_THREADS = 500_000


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


class View(NamedTuple):
    """One way to bin a column.

    Attributes
    ----------
    edges
        The cuts between its bins, or the state of each bin if those are reordered, or None.
    has_missing
        Whether it is the view that offers "is missing".
    share
        Its part of the column's prior.
    """

    column: Column
    form: int
    n_values: int
    edges: np.ndarray | None
    has_missing: bool
    share: float = 1.0


@dataclass(frozen=True)
class Language:
    """A table's views in the order of the search, with their bins.

    Attributes
    ----------
    costs
        By view and shape of condition, then the view's least. Infinite outside the language.
    depth_costs
        The cost of choosing so many columns, never falling.
    """

    views: tuple[View, ...]
    bins: Bins
    costs: Floats
    depth_costs: Floats
    table: Table
    grammar: Grammar
    _remembered: dict[Any, Any] = field(default_factory=dict)
    _decoded: dict[int, tuple[Condition, float]] = field(default_factory=dict)

    def __getstate__(self) -> dict[str, Any]:
        """Workers search the bins alone."""
        return vars(self) | {"table": None, "_remembered": {}, "_decoded": {}}

    @cached_property
    def columns(self) -> tuple[Column, ...]:
        """Each view's column."""
        return tuple(view.column for view in self.views)

    @cached_property
    def all_rows(self) -> Bits:
        return pack(np.ones(self.table.n_rows, np.bool_))

    @property
    def n_columns(self) -> int:
        return len(self.table.columns)

    @property
    def max_depth(self) -> int:
        return len(self.depth_costs) - 1

    def decode(self, code: int) -> tuple[Condition, float]:
        """Turn a kernel's condition into a user's, with its cost."""
        if code not in self._decoded:
            self._decoded[code] = self._decode(code)
        return self._decoded[code]

    def _decode(self, code: int) -> tuple[Condition, float]:
        index, members = codes.column_of(code), codes.bins_of(code)
        column, form, n_values, edges, *_ = self.views[index]
        shape = codes.shape_of(code, form, n_values)
        cost = self.costs.item(index, shape)
        if shape < ONE_TERM:
            return Missing(column, negated=shape == codes.IS_NOT_MISSING), cost
        if edges is None:
            return among(column, [member - 1 for member in members]), cost
        if form != INTERVALS:
            return among(column, [int(edges[member - 1]) for member in members]), cost
        low = float(edges[members[0] - 2]) if members[0] > 1 else None
        high = float(edges[members[-1] - 1]) if members[-1] < n_values else None
        if column.is_numeric:
            return Range(column, low, high), cost
        last = len(scale_of(column)) - 1 if high is None else int(high)
        return among(column, range(0 if low is None else int(low) + 1, last + 1)), cost

    def decode_all(self, description: Sequence[int]) -> list[tuple[Condition, float]]:
        return [self.decode(code) for code in description if code != NONE]

    def cost(self, condition: Condition) -> float:
        """The cost of any condition, by the view that writes it most cheaply."""
        return min(self._cost(condition, index) for index in self._views_of[condition.name])

    def select(self, condition: Condition) -> Bits:
        """The rows that meet a condition."""
        return self._remember(condition, lambda: self._select(condition))

    def refined(self, column: Column) -> "Language":
        """The language of one column alone, with finer cuts. Many labels each stand alone."""
        table = replace(self.table, columns=(column,), cells=(self._cells[column.name],))
        grammar = self.grammar._replace(quantiles=FINE_QUANTILES)
        if len(column.levels) > SET_BINS and not column.ordered:
            grammar = grammar._replace(sets=False)

        def make() -> Language:
            alone = make_language(table, grammar, 1, n_jobs=1)
            if column.is_numeric and not column.part:
                alone.costs[alone.bins.forms == INTERVALS, ONE_TERM:] += _FINE_COST
            return alone

        return self._remember(column, make)

    def choices(self, column: Column, best: Iterable[Sequence[int]]) -> list[Condition]:
        """Decode the best descriptions of a `refined` language, and join labels that stood alone.

        That is how a set comes to hold labels beyond the commonest.
        """
        alone = self.refined(column)
        conditions = [alone.decode(code)[0] for (code,) in best]
        if alone.grammar.sets or not self.grammar.sets:
            return conditions
        labels = [min(codes_of(part)) for part in conditions if isinstance(part, Values)]
        return [among(column, labels[:n]) for n in range(1, len(labels) + 1)]

    def covers(self, descriptions: Sequence[Sequence[int]], scope: Bits) -> Bits:
        """The rows of `scope` that meet each description."""
        covers = np.empty((len(descriptions), len(scope)), dtype=np.uint64)
        lines = np.array(descriptions, dtype=np.int64).reshape(len(covers), self.max_depth)
        fill_covers(self.bins, scope, lines, covers)
        return covers

    def _cost(self, condition: Condition, index: int) -> float:
        view, costs = self.views[index], self.costs[index]
        if isinstance(condition, Missing):
            return costs[int(condition.negated)]
        if isinstance(condition, Range):
            if view.form != INTERVALS:
                return math.inf
            ends = [end for end in (condition.low, condition.high) if end is not None]
            if not set(ends) <= set(np.asarray(view.edges).tolist()):
                fine = self.refined(view.column)
                costs = fine.costs[fine.bins.forms == INTERVALS][0]
            return costs[1 + len(ends)]
        held = sorted(codes_of(condition))
        if view.form == INTERVALS:
            n_labels = len(scale_of(view.column))
            is_run = len(held) == held[-1] - held[0] + 1 < n_labels > held[-1]
            return costs[1 + (held[0] > 0) + (held[-1] < n_labels - 1)] if is_run else math.inf
        # A set that was merged from others may be longer than any that the search tries.
        size = max(1, min(len(held), view.n_values - len(held)))
        listed = min(size, int((costs[ONE_TERM:-1] < math.inf).sum()))
        return costs[1 + listed] + (size - listed) * math.log(view.n_values)

    def _select(self, condition: Condition) -> Bits:
        """Bins are quicker to read than numbers, which may be strided across a whole array."""
        if isinstance(condition, Range):
            for language in filter(None, (self, self._remembered.get(condition.column))):
                if (code := language._encode(condition)) is not None:
                    description = [code, *[NONE] * (language.max_depth - 1)]
                    return language.covers([description], self.all_rows)[0]
        return pack(condition.select(self._cells[condition.name]))

    def _encode(self, condition: Range) -> int | None:
        """Turn a range into a kernel's condition, if its ends are among the cuts."""
        for index in self._views_of[condition.name]:
            if self.views[index].form == INTERVALS:
                cuts = [None, *np.asarray(self.views[index].edges).tolist(), None]
                if condition.low in cuts and condition.high in cuts:
                    first, last = cuts.index(condition.low) + 1, cuts.index(condition.high, 1)
                    return codes.run_code(index, first, last)
        return None

    def _remember(self, key: Any, make: Callable[[], Any]) -> Any:
        known = self._remembered
        known[key] = known.pop(key) if key in known else make()
        if len(known) > _MAX_REMEMBERED:
            del known[next(iter(known))]
        return known[key]

    @cached_property
    def _cells(self) -> dict[str, np.ndarray]:
        return {column.name: cells for column, cells in self.table}

    @cached_property
    def _views_of(self) -> dict[str, list[int]]:
        indices: dict[str, list[int]] = {}
        for index, view in enumerate(self.views):
            indices.setdefault(view.column.name, []).append(index)
        return indices


def make_language(table: Table, grammar: Grammar, max_depth: int, n_jobs: int | None) -> Language:
    """Bin a table that has at least one column."""
    n_numbers = table.n_rows * sum(column.is_numeric for column in table.columns)
    with Workers(grammar, n_jobs if n_numbers >= _MIN_CELLS_FOR_THREADS else 1) as workers:
        by_column = workers.map(_bin_column, table)
    # The parts of a column are missing together, so only the first of them says so.
    first_part = {column.source: column for column in reversed(table.columns)}
    binned = [
        (view._replace(has_missing=view.has_missing and is_first), cells, source)
        for source, (column, pairs) in enumerate(zip(table.columns, by_column, strict=True))
        for is_first in [first_part[column.source] is column and column.part in (None, "item")]
        for view, cells in pairs
    ]
    # The search lists the conditions of early views, but only bounds those of the last.
    binned.sort(key=lambda item: _size_of_view(item[0]))
    views, lines, sources = map(list, zip(*binned, strict=True))
    del binned, by_column
    cells = np.zeros((len(views), 64 * n_words(table.n_rows)), dtype=np.int16)
    while lines:  # Each column's own copy is freed as soon as it has been moved.
        cells[len(lines), : table.n_rows] = lines.pop()
    starts = np.array([0, *accumulate(1 + view.n_values for view in views)])
    n_packed = sum(view.n_values < _MAX_PACKED_BINS for view in views)
    bitsets = empty_bitsets(int(starts[n_packed]), n_words(table.n_rows))
    pack_codes(cells, starts[: n_packed + 1], -1, bitsets)
    forms = np.array([view.form for view in views])
    costs = [
        _condition_costs(v.form, v.n_values, v.has_missing, grammar.readable) - math.log(v.share)
        for v in views
    ]
    n_columns = len(table.columns)
    return Language(
        tuple(views),
        Bins(cells, starts, bitsets, n_packed, forms, np.array(sources)),
        np.array(costs),
        _depth_costs(n_columns, min(max_depth, n_columns)),
        table,
        grammar,
    )


def _bin_column(grammar: Grammar, task: tuple[Column, np.ndarray]) -> list[tuple[View, np.ndarray]]:
    column, cells = task
    if column.is_numeric and not column.special:
        return [_amounts(column, cells, grammar)]
    if column.is_numeric:
        state = np.where(np.isnan(cells), -1, len(column.special)).astype(np.int16)
        for code, value in enumerate(column.special):
            state[cells == value] = code
        named, share = _states(column, state, grammar), 1 / 4
    else:
        named, share, n_ordered = _states(column, cells, grammar), 1 / 2, len(scale_of(column))
        # Where every set is allowed, and where there are few labels, ranges would only repeat sets.
        if not grammar.sets or n_ordered <= (3 if grammar.readable else SET_BINS):
            return [named]
    view, bins = _amounts(column, column.amounts(cells), grammar)
    return [
        (named[0]._replace(share=share), named[1]),
        (view._replace(has_missing=False, share=1 - share), bins),
    ]


def _amounts(column: Column, amounts: Floats, grammar: Grammar) -> tuple[View, np.ndarray]:
    values, quantiles = amounts[grammar.rows], grammar.quantiles
    if column.is_labelled or column.part:  # Each grade and each hour is a cut that people use.
        quantiles = FINE_QUANTILES
    if quantiles is None and len(np.unique(values)) > MAX_CUTS:
        raise InputError(
            f"Column {column.name!r} has too many values for cut_points='all'; "
            f"the limit is {MAX_CUTS:,}."
        )
    cuts = choose_cuts(values, grammar.counts, quantiles, column)
    # All columns' bins are held at once, beside the array that they then move to.
    bins = bin_values(amounts, cuts, is_calendar(column)).astype(np.min_scalar_type(-1 - len(cuts)))
    return View(column, INTERVALS, len(cuts) + 1, cuts, bool(bins.min() < 0)), bins


def _states(column: Column, cells: np.ndarray, grammar: Grammar) -> tuple[View, np.ndarray]:
    n_states, has_missing = len(states(column)), bool(cells.min() < 0)
    if not grammar.sets or n_states <= SET_BINS:
        return View(column, SETS if grammar.sets else EQUALS, n_states, None, has_missing), cells
    counts = np.bincount(cells[grammar.rows] + 1, grammar.counts, n_states + 1)[1:]
    commonest = np.argsort(-counts, kind="stable")
    cells = look_up(np.argsort(commonest).astype(np.int16), cells, -1)
    return View(column, SETS, n_states, commonest, has_missing), cells


def _size_of_view(view: View) -> tuple[bool, int]:
    n = n_conditions = view.n_values
    if view.form != EQUALS:
        n_conditions = n * (n + 1) // 2 if view.form == INTERVALS else 2 ** min(n, SET_BINS)
    return n >= _MAX_PACKED_BINS, n_conditions


@lru_cache(maxsize=1024)
def _condition_costs(form: int, n_values: int, has_missing: bool, readable: bool) -> Floats:
    """Share a view's prior among its shapes, and each shape's evenly among its conditions."""
    priors = np.zeros(N_SHAPES + 1)
    if form == INTERVALS:  # The last eighth is kept for finer cuts.
        priors[2] = 3 / 4 / max(1, 2 * (n_values - 1))
        priors[3] = 1 / 8 / max(1, math.comb(n_values - 1, 2))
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
