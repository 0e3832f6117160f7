"""The columns whose distribution moved between two periods, and those that only mark them."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.special import betainc, chdtrc

from crossgrain.comparison.stack import Stack
from crossgrain.core.arrays import Floats, Ints
from crossgrain.core.errors import InputError
from crossgrain.core.seeds import sample_rows
from crossgrain.core.text import listing, percent, percents
from crossgrain.subgroups.evaluation import holm
from crossgrain.subgroups.statistics.design import Design
from crossgrain.table import Column, Kind, Table
from crossgrain.table.binning import mid_ranks
from crossgrain.table.cells import Labels
from crossgrain.table.names import is_clock_name, plain_name
from crossgrain.table.roles import Roles

_LEVEL = 0.015
# The p-value at which one side of a shift is worth its clause.
_NOTABLE = 0.002
_N_BINS = 20
_LEAST_EXPECTED = 5
# More rows of a period than this make only fainter shifts of a number certain.
_MAX_ROWS = 50_000
# A column tells the periods apart at this distance, and a date or a part of one at the second.
_APART, _DATES_APART = 0.95, 0.5
_MIN_ROWS_TO_TELL = 20


class Shift(NamedTuple):
    """`size` is the largest change in the share of any set of labels, or of values below a cut."""

    column: str
    p_value: float
    size: float
    sentence: str


class Shifts(NamedTuple):
    """What moved; the columns that only mark the period; and all that can be no segment."""

    moved: list[Shift]
    markers: list[str]
    apart: set[str]


def find_shifts(roles: Roles, stack: Stack) -> Shifts:
    """Test each feature, and each item of a list. Holm's correction allows for their number."""
    table, weights, units = roles.features.with_parts(), roles.weights, roles.units
    known = np.ones(table.n_rows, np.bool_) if weights is None else weights > 0
    sides = [np.flatnonzero(known & side) for side in (~stack.later, stack.later)]
    if not all(map(len, sides)):
        raise InputError(f"Every weight is zero in “{stack.periods[len(sides[0]) > 0]}”.")
    whole = roles.with_target()
    some = [rows[sample_rows(len(rows), _MAX_ROWS, 0)] for rows in sides]
    design, tested, markers, apart = Design(known, weights, units=units), [], [], set()
    for column, cells in (*table, *_blanks_of_text(table)):
        spread = _Spread(column, cells, some if column.is_numeric else sides, design)
        if column.part not in (None, "item"):
            is_apart = spread.size > _DATES_APART
        elif is_apart := spread.is_marker() or _is_copy_in_one(column, cells, whole, some):
            markers.append(column.name)
        else:
            tested.append(Shift(column.source, spread.p_value(), spread.size, spread.sentence()))
        if is_apart or spread.size > _APART:
            apart.add(column.name)
    corrected = holm(np.array([shift.p_value for shift in tested])).tolist()
    moved = [s._replace(p_value=p) for s, p in zip(tested, corrected, strict=True) if p <= _LEVEL]
    for names, period in zip(stack.own, stack.periods, strict=True):
        moved += [Shift(name, 0.0, 1.0, f"“{name}” is only in “{period}”.") for name in names]
    largest: dict[str, Shift] = {}
    for shift in sorted(moved, key=lambda shift: -shift.size):
        largest.setdefault(shift.column, shift)
    return Shifts(list(largest.values()), markers, apart)


def _is_copy_in_one(column: Column, cells: np.ndarray, table: Table, sides: list[Ints]) -> bool:
    """Whether a column is another one times the period, as tables made for regressions have."""
    for flat, rows in (sides, sides[::-1]):
        if len(rows) >= _MIN_ROWS_TO_TELL and not cells[flat].any() and cells[rows].any():
            alike = (x for c, x in table if c.levels == column.levels)
            return any(np.array_equal(x[rows], cells[rows]) and x[flat].any() for x in alike)
    return False


def _blanks_of_text(table: Table) -> Iterator[tuple[Column, np.ndarray]]:
    """Identifiers and free text have no distribution, but they may still run empty."""
    for column in table.schema.columns:
        if column.kind in (Kind.IDENTIFIER, Kind.TEXT):
            cells = table.cells_of(column)
            empty = cells.codes < 0 if isinstance(cells, Labels) else np.isnan(cells.values)
            if empty.any():
                yield Column(column.name, -1, Kind.CATEGORY, ("filled",)), -empty.view(np.int8)


class _Spread:
    """One column's shares in two periods: of each amount or label, special value, and the empty.

    Attributes
    ----------
    states
        The cell that each code stands for. The first `n_ordered` have an order, and the last is
        the empty cell.
    """

    def __init__(self, column: Column, cells: np.ndarray, sides: list[Ints], design: Design):
        self.column, self._design, self._rows = column, design, np.concatenate(sides)
        own = cells[self._rows]
        if column.is_labelled:
            self.states = np.arange(len(column.levels) + 1)
            self._codes = np.where(own < 0, len(column.levels), own)
        else:
            distinct, codes = np.unique(np.append(own, [*column.special, np.nan]), False, True)
            order = np.argsort(np.isnan(column.amounts(distinct)), kind="stable")
            self.states, self._codes = distinct[order], np.argsort(order)[codes[: len(own)]]
        has_order = column.is_numeric or column.ordered
        self.n_ordered = (len(self.states) - 1 - len(column.special)) * has_order
        self._halves = np.split(self._codes, [len(sides[0])])
        weights = [design.weights_of(rows) for rows in sides]
        self._weights = [line / (line.sum() or 1) for line in weights]
        pairs = zip(self._halves, self._weights, strict=True)
        self.shares: Floats = np.array([np.bincount(c, w, len(self.states)) for c, w in pairs])
        self._sizes = np.array([1 / (line @ line or 1) for line in self._weights])

    @cached_property
    def size(self) -> float:
        ordered, others = np.split(self.shares[1] - self.shares[0], [self.n_ordered])
        below = np.append(0, ordered.cumsum())
        runs = np.append(below, below[-1] - below)
        return float(max(runs.max() + others.clip(0).sum(), -runs.min() + (-others).clip(0).sum()))

    def is_marker(self) -> bool:
        """Whether the column is a date, a name for the period, or a running number."""
        column, n_seen = self.column, np.count_nonzero(self.shares, axis=1)
        if self.shares[:, -1].max() > 1 - _APART or column.part:
            return False
        if column.kind is Kind.DATE:
            return self.size > _DATES_APART
        counts = np.array(list(map(len, self._halves)))
        if column.whole and (n_seen == counts).all() and counts.min() >= _MIN_ROWS_TO_TELL:
            return self.size > _APART or all((np.diff(half) > 0).all() for half in self._halves)
        is_clock = is_clock_name(column.name) and not plain_name(column.name).endswith(" time")
        return bool(self.size > _APART and is_clock)

    def p_value(self) -> float:
        """The best of three tests: of all bins by χ², of the ranks, and of each bin alone."""
        shares, effects, usual = self._binned
        is_common = usual * self._sizes.min() >= _LEAST_EXPECTED
        gaps, usual = (
            np.append(line[is_common], line[~is_common].sum())
            for line in (shares[1] - shares[0], usual)
        )
        effects = np.append(effects[is_common], effects.max())
        kept = usual * self._sizes.min() >= _LEAST_EXPECTED
        statistic = (gaps[kept] ** 2 / usual[kept] / effects[kept]).sum() / (1 / self._sizes).sum()
        whole = chdtrc(max(kept.sum() - 1, 1), statistic)
        tests = [whole, self._of_bins.min() * len(self._of_bins), self._of_ranks]
        return float(min(tests) * (2 + (self.n_ordered > 0)))

    @cached_property
    def _usual(self) -> Floats:
        return self._sizes @ self.shares / self._sizes.sum()

    @cached_property
    def _bins(self) -> Ints:
        """Each state's bin. A label, or one of few amounts, has its own."""
        bins = np.arange(len(self.states))
        if self.column.is_numeric and (n := self.n_ordered) > _N_BINS:
            bins[:n] = mid_ranks(self._usual[:n] + 1e-300) * (_N_BINS - 1e-9)
            bins[n:] -= n - _N_BINS
        return bins

    @cached_property
    def _binned(self) -> tuple[Floats, Floats, Floats]:
        """Each bin's shares, its design effect (Rao and Scott 1981), and its share of all rows."""
        lines: Floats = np.array([np.bincount(self._bins, x) for x in (*self.shares, self._usual)])
        shares, usual = lines[:2], lines[2]
        if self._design.weights is None and self._design.units is None:
            return shares, np.ones(len(usual)), usual
        groups, terms = self._terms
        sums = csr_array((terms, (groups, self._bins[self._codes])), (groups.max() + 1, len(usual)))
        totals = np.bincount(groups, terms)
        variances = (sums * sums).sum(axis=0) - usual * (
            2 * totals @ sums - usual * (totals @ totals)
        )
        plain = usual * (1 - usual) * (1 / self._sizes).sum()
        return shares, np.maximum(variances / np.maximum(plain, 1e-12), 1), usual

    @cached_property
    def _terms(self) -> tuple[Ints, Floats]:
        """Each row's independent group, and its signed part in a difference of shares."""
        units = self._design.units
        groups = np.arange(len(self._rows)) if units is None else units[self._rows]
        return groups, np.append(-self._weights[0], self._weights[1])

    @cached_property
    def _of_bins(self) -> Floats:
        """The binomial test of how each bin's rows fall to the two periods."""
        shares, effects, _ = self._binned
        counts, chances = shares * self._sizes[:, None] / effects, self._sizes / self._sizes.sum()
        return 2 * betainc(counts + 1e-9, counts[::-1] + 1, chances[:, None]).min(axis=0)

    @cached_property
    def _of_ranks(self) -> float:
        if np.count_nonzero(usual := self._usual[: self.n_ordered]) < 2:
            return 1.0
        scores = np.zeros(len(self.states))
        scores[: self.n_ordered] = mid_ranks(usual) - 0.5
        # Where nearly all rows hold one value, the mean rank is far from normal.
        if (usual.sum() - usual.max()) * self._sizes.min() < 4 * _LEAST_EXPECTED:
            return 1.0
        variance = self._usual @ scores**2 * (1 / self._sizes).sum()
        if self._design.weights is not None or self._design.units is not None:
            sums = np.bincount(self._terms[0], self._terms[1] * scores[self._codes])
            variance = max(variance, sums @ sums)
        return float(chdtrc(1, ((self.shares[1] - self.shares[0]) @ scores) ** 2 / variance))

    def sentence(self) -> str:
        column, p_values = self.column, self._of_bins[self._bins]
        clauses = [] if column.is_numeric else list(self._comings_and_goings())
        n_plain = len(self.states) - 1 - column.is_numeric * len(column.special)
        for code in np.flatnonzero(p_values[n_plain:] < _NOTABLE) + n_plain:
            is_empty = code == len(self.states) - 1
            what = "empty cells" if is_empty else f"cells of {column.format(self.states[code])}"
            clauses.append(_went(what, self.shares[:, code]))
        totals = self.shares[:, :n_plain].sum(axis=1, keepdims=True)
        if totals.all():
            filled = self.shares[:, :n_plain] / totals
            clause, gap = self._of_amounts(filled) if column.is_numeric else self._of_labels(filled)
            if clause and (not clauses or gap > 1.5 * np.sqrt((1 / self._sizes / totals.T).sum())):
                clauses.insert(0, clause)
        clauses = clauses or [_went("empty cells", self.shares[:, -1])]
        return f"“{column.source}”: {'; '.join(clauses)}."

    def _comings_and_goings(self) -> Iterator[str]:
        # Among many labels, some rare ones come and go by chance.
        is_news = (self._of_bins[:-1] < 0.05) | (len(self.column.levels) <= _N_BINS)
        for word, verb, (own, other) in (
            ("new", "now", self.shares[::-1, :-1]),
            ("gone", "once", self.shares[:, :-1]),
        ):
            codes = np.flatnonzero((own > 0) & (other == 0) & is_news)
            if len(codes) and other.any() and not self.column.part:
                labels = [self.column.format(code) for code in codes[np.argsort(-own[codes])]]
                are = "is" if len(labels) == 1 else "are"
                share = percent(min(own[codes].sum(), 1))
                yield f"{listing(labels)} {are} {word} ({verb} {share} of the rows)"

    def _of_labels(self, shares: Floats) -> tuple[str, float]:
        """Of the labels in both periods, the one that moved most. Of two, the yes or the riser."""
        column, gaps = self.column, shares[1] - shares[0]
        if column.part:
            return _went(f"“{column.item}”", shares[:, -1]), abs(gaps[-1])
        shared = np.flatnonzero(shares.all(axis=0))
        if len(shared) < 2:
            return "", 0.0
        code = shared[np.argmax(abs(gaps[shared]) + 1e-9 * np.sign(gaps[shared]))]
        code = 1 if column.kind is Kind.BOOLEAN else code
        # What new and vanished labels take from the others is no news.
        among = shares[:, shared] / shares[:, shared].sum(axis=1, keepdims=True)
        return _went(f"“{column.format(code)}”", shares[:, code]), np.ptp(among, axis=0).max()

    def _of_amounts(self, shares: Floats) -> tuple[str, float]:
        """The median if that shows the shift, or else the spread, or the share above a cut."""
        below = shares.cumsum(axis=1)
        gaps = abs(below[1] - below[0])
        places = np.array([line.searchsorted((0.5, 0.1, 0.9)) for line in below])
        old, new = ([self.column.format(value, 3) for value in self.states[p]] for p in places)
        is_smooth, is_trend = shares.max() < 0.2, self._of_ranks < _NOTABLE
        if is_smooth and old[0] != new[0] and gaps[places[:, 0]].min() > 0.45 * gaps.max():
            clause = f"the median went from {old[0]} to {new[0]}"
        elif is_smooth and not is_trend and old[1:] != new[1:]:
            clause = f"the middle 80% lay from {old[1]} to {old[2]}, and now {new[1]} to {new[2]}"
        else:
            cut = self.column.format(self.states[gaps.argmax()], 4)
            clause = _went(f"values over {cut}", (1 - below[:, gaps.argmax()]).round(12).clip(0))
        return clause, gaps.max()


def _went(what: str, shares: Floats) -> str:
    return "the share of {} went from {} to {}".format(what, *percents(*shares.round(12).tolist()))
