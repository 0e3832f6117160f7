"""Find subgroups in a fit's residuals, and shape them into terms."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations, product

import numpy as np

from crossgrain.additive.blocks import Block
from crossgrain.additive.evidence import Fit, Residuals
from crossgrain.additive.terms import Rows, Term
from crossgrain.core.arrays import Codes, Floats, Ints, Mask
from crossgrain.subgroups.conditions import Condition, Range, is_calendar, opposites
from crossgrain.subgroups.cuts import FINE_QUANTILES, bin_values, choose_cuts
from crossgrain.subgroups.rules import RuleSearch
from crossgrain.table import Column, Table

_RULES_PER_ROUND = 2
_RULE_DEPTH = 3
_RULE_SHARE, _RULE_COST = 0.05, 2.0
# The curves have taken up a part of any rule, so one is offered that shows this share of its cost.
_RULE_SCREEN = 0.5
_MIN_ROWS = 10


class Rules:
    """A table's conditions, prepared once for all folds."""

    def __init__(self, table: Table) -> None:
        self._search, self._rows = RuleSearch(table, _RULE_DEPTH), Rows.of(table)
        self._binned: dict[str, tuple[Floats, Codes]] = {}

    def find(self, fit: Fit, rows: Ints, residuals: Residuals) -> Iterator[Block]:
        """Yield rules on several columns for a fit of `rows`."""
        output, u, v = residuals.output, residuals.u, residuals.v
        lines, counted = np.zeros((2, self._rows.count)), np.zeros(self._rows.count, bool)
        lines[:, rows], counted[rows] = (u, v), True
        for rule in self._search.best(lines[0], lines[1], counted, _RULES_PER_ROUND, _MIN_ROWS):
            names = {condition.name for condition in rule.conditions}
            if len(names) < 2 or 2 * rule.gain < _RULE_SCREEN * _RULE_COST * rule.cost:
                continue
            conditions = self._sharpened(list(rule.conditions), fit.rows, rows, u, v)
            each = _RULE_COST * rule.cost / len(conditions)
            conditions = _trimmed(conditions, fit.rows, u, v, each)
            cost, names = each * len(conditions), {condition.name for condition in conditions}
            yield Block((Term(conditions=tuple(conditions)),), _RULE_SHARE, cost)
            # In residuals, every corner of two cuts looks alike. With the columns' own effects put
            # back, one stands out: the one that would make those effects needless.
            own = [(t, c) for t, c in fit.predictor() if all(x.name in names for x in t.columns)]
            whole = u + v * sum(term.scores(fit.rows, coef)[:, output] for term, coef in own)
            corners = product(*([own, *opposites(own)] for own in conditions))
            best = max(corners, key=lambda c: _gain(_mask(c, fit.rows), whole, v))
            yield Block((Term(conditions=best),), _RULE_SHARE, cost)

    def _sharpened(
        self, conditions: list[Condition], cells: Rows, rows: Ints, u: Floats, v: Floats
    ) -> list[Condition]:
        """Move each end of each range to the best of many more cuts than the search has."""
        for at, end in product(range(len(conditions)), ("low", "high")):
            own = conditions[at]
            if not isinstance(own, Range) or getattr(own, end) is None:
                continue
            cuts, bins = self._bins(own.column)
            opened = _moved(own, end, -np.inf if end == "low" else np.inf)
            inside = _mask([*conditions[:at], opened, *conditions[at + 1 :]], cells)
            bins = bins[rows[inside]]
            totals = np.array(
                [np.bincount(bins, w, len(cuts) + 1) for w in (None, u[inside], v[inside])]
            )
            below = totals.cumsum(axis=1)[:, :-1]
            counts, sums, spreads = below if end == "high" else totals.sum(axis=1)[:, None] - below
            gains = _gains(sums, spreads, u, v) * (counts >= _MIN_ROWS)
            if gains.max() > _gain(_mask(conditions, cells), u, v) + 1:
                conditions[at] = _moved(own, end, float(cuts[gains.argmax()]))
        return conditions

    def _bins(self, column: Column) -> tuple[Floats, Codes]:
        if column.name not in self._binned:
            amounts = column.amounts(self._rows.cells[column.name])
            cuts = choose_cuts(amounts, None, FINE_QUANTILES, column)
            self._binned[column.name] = cuts, bin_values(amounts, cuts, is_calendar(column))
        return self._binned[column.name]


def _trimmed(
    conditions: list[Condition], rows: Rows, u: Floats, v: Floats, cost: float
) -> list[Condition]:
    """Drop a condition, or an end of a range, that adds less than its cost, as in a far tail."""
    for at, own in enumerate(conditions):
        if isinstance(own, Range) and own.low is not None and own.high is not None:
            ranges = {own: 2, replace(own, low=None): 1, replace(own, high=None): 1}
            others = _mask([*conditions[:at], *conditions[at + 1 :]], rows)
            conditions[at] = max(
                ranges, key=lambda r: _gain(others & _mask([r], rows), u, v) - cost / 2 * ranges[r]
            )
    fewer = [list(c) for c in combinations(conditions, len(conditions) - 1)]
    options = [conditions, *(own for own in fewer if len({c.name for c in own}) > 1)]
    return max(options, key=lambda own: _gain(_mask(own, rows), u, v) - cost * len(own))


def _moved(own: Range, end: str, cut: float) -> Range:
    return replace(own, low=cut) if end == "low" else replace(own, high=cut)


def _mask(conditions: Sequence[Condition], rows: Rows) -> Mask:
    return np.logical_and.reduce([own.select(rows.cells[own.name]) for own in conditions])


def _gain(mask: Mask, u: Floats, v: Floats) -> float:
    return float(_gains(u @ mask, v @ mask, u, v)) * (mask.sum() >= _MIN_ROWS)


def _gains(sums: Floats, spreads: Floats, u: Floats, v: Floats) -> Floats:
    """The χ² of subgroups with these totals of u and v, against the other rows."""
    shares = spreads / v.sum()
    return (sums - shares * u.sum()) ** 2 / (spreads * (1 - shares) + 1e-9 * v.sum())
