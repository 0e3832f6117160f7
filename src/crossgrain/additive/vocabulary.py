"""The blocks that a model may be made of, and the search for those that its residuals ask for.

A block's cost is twice the logarithm of the odds against it, which grow with the search.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from crossgrain.additive.blocks import Block
from crossgrain.additive.evidence import Fit, Residuals
from crossgrain.additive.terms import Rows, Term, write_features
from crossgrain.core.arrays import Floats, Ints
from crossgrain.sparse.basis import Basis
from crossgrain.table import Column, Table
from crossgrain.table.schema import SECONDS_PER_DAY

# The share of the scores' variance that is expected of a line, a label or a jump; of a column's
# broad bends; and of its narrow ones, or a pair.
_LINE_SHARE, _CURVE_SHARE, _FINE_SHARE = 0.05, 0.01, 0.003
# A column stays a straight line unless the data ask for more.
_LONE_COST, _CURVE_COST, _DETAIL_COST = 2.0, 2.0, 6.0
_PAIR_COST, _FIRST_PAIR_COST, _STEP_COST = 0.7, 5.0, 2.0
_MAX_LINES_IN_A_BLOCK = 50
# Steps and pairs are sought among this many of the weightiest columns.
_MAX_SEARCHED_COLUMNS = 30
_PAIRS_PER_ROUND = 8
# The more evidence there is for a pair, the finer it is drawn.
_MIN_PAIR_SIZE, _MAX_PAIR_SIZE, _PAIR_GROWTH = 16, 48, 6
_SCREENED_SHAPES = 3
# The curves have taken up a part of any step or pair, so one is offered at this share of its cost.
_STEP_SCREEN, _PAIR_SCREEN = 0.7, 0.1
# Two columns that correlate this much make no pair, and of two near twins only one may bend.
_TOO_CLOSE, _TWINS = 0.85, 0.98
_CORRELATED_ROWS = 2000
# In a shorter series, a date's broad bends could stand in for its months.
_LONGER_THAN_SEASONS = 3 * 365 * SECONDS_PER_DAY


class Vocabulary:
    """The features of a table. They never see the target, so all folds share them.

    Attributes
    ----------
    blocks
        The columns' own. The straight lines of a group of columns are one block.
    clocks
        The columns that run with the `time` of a series, and their months.
    """

    def __init__(
        self, table: Table, labels: Ints, weights: Floats | None = None, time: Floats | None = None
    ) -> None:
        self.table, self.rows = table, Rows.of(table)
        self.bases = {column.name: Basis.of(column, cells, weights) for column, cells in table}
        self.blocks: list[Block] = []
        lines: dict[int, list[Term]] = {}
        for basis in self.bases.values():
            self.rows.places(basis.points)
            if basis.straight.size:
                group = labels[basis.points.column.position]
                lines.setdefault(group, []).append(Term((basis.points,), (basis.straight,)))
            for features, share, cost in (
                (basis.labels, _LINE_SHARE, 0.0),
                (basis.curve, _CURVE_SHARE, _CURVE_COST),
                (basis.detail, _FINE_SHARE, _DETAIL_COST),
            ):
                if features.size:
                    self.blocks.append(Block((Term((basis.points,), (features,)),), share, cost))
        self._bends = {block for block in self.blocks if block.cost}
        for terms in lines.values():
            if len(terms) > 1:  # One column of a group may matter more than the others.
                self.blocks += [Block((replace(term),), _LINE_SHARE, _LONE_COST) for term in terms]
            for first in range(0, len(terms), _MAX_LINES_IN_A_BLOCK):
                own = tuple(terms[first : first + _MAX_LINES_IN_A_BLOCK])
                self.blocks.append(Block(own, _LINE_SHARE, 0.0))

        spaced = slice(None, None, 1 + table.n_rows // _CORRELATED_ROWS)
        some = self.rows.take(spaced)
        self._lines = {basis: _unit_line(basis, some) for basis in self.bases.values()}
        self.clocks: set[Column] = set()
        if time is not None:
            line = time[spaced] - time[spaced].mean()
            least = _TWINS * np.linalg.norm(line)
            twins = {b.points.column for b, own in self._lines.items() if abs(own @ line) > least}
            self.clocks = twins | {
                c for c in table.columns if c.part == "month" and c.origin in twins
            }

    def follows_time(self, block: Block) -> bool:
        """Whether a block gives time more than a trend and seasons, and so can fit any drift."""
        term = block.terms[0]
        if self.clocks.isdisjoint(term.columns):
            return False
        if term.is_interaction:
            return True
        basis, column = self.bases[term.name], term.columns[0]
        if column.part or not block.cost or term.tables[0] is basis.straight:
            return False
        is_short = "month" in column.parts and np.ptp(basis.points.knots) < _LONGER_THAN_SEASONS
        return bool(is_short or term.tables[0] is not basis.curve)

    def promising(self, fit: Fit, residuals: list[Residuals]) -> Iterator[Block]:
        """Yield the columns' own blocks that a fit lacks and its residuals favour, best first."""
        idle = [
            b for b in self.blocks if b not in fit.coefs and (fit.coefs or b.cost < _DETAIL_COST)
        ]
        ratios = np.array([max(self._ratio(block, own) for own in residuals) for block in idle])
        # Lines may hide behind their near twins, so they are always tried, as all is at first.
        bars = np.array([(1 + b.cost / 10) * bool(b.cost and fit.coefs) for b in idle])
        # The bends of near twins would cancel each other, and mean nothing one by one.
        bent = [self.bases[block.terms[0].name] for block in fit.coefs if block in self._bends]
        for at in np.argsort(-ratios, kind="stable"):
            block, basis = idle[at], self.bases[idle[at].terms[0].name]
            if ratios[at] >= bars[at] and (block not in self._bends or self._join(basis, bent)):
                yield block

    def weightiest(self, fit: Fit) -> list[Basis]:
        """The columns that matter most to a fit by themselves."""
        weight = dict.fromkeys(self.bases.values(), 0.0)
        for term, coef in fit.predictor():
            if not term.is_interaction:
                basis = self.bases[term.name]
                weight[basis] += (basis.shares @ (term.tables[0] @ coef) ** 2).sum()
        chosen: list[Basis] = []
        for basis in sorted(weight, key=lambda basis: -weight[basis]):
            if len(chosen) < _MAX_SEARCHED_COLUMNS and basis.outline.size:
                self._join(basis, chosen)
        return chosen

    def correlations(self, bases: list[Basis]) -> np.ndarray:
        """Between some columns' straight lines, without their signs."""
        lines = np.array([self._lines[basis] for basis in bases], ndmin=2)
        return np.abs(lines @ lines.T)

    def _join(self, basis: Basis, others: list[Basis]) -> bool:
        """Add a column to a list, unless a near twin is in it. Say whether the column now is."""
        line = self._lines[basis]
        if basis not in others and all(abs(line @ self._lines[b]) <= _TWINS for b in others):
            others.append(basis)
        return basis in others

    def _ratio(self, block: Block, residuals: Residuals) -> float:
        """The squared gradient in a block, over what chance would give."""
        seen, expected = 0.0, 1e-100
        for term in block.terms:
            u, v = residuals.totals(self.bases[term.name])
            gradient = u @ term.tables[0]
            seen += float(gradient @ gradient)
            expected += float(v @ term.squares)
        return seen / expected


def _unit_line(basis: Basis, rows: Rows) -> np.ndarray:
    """A column's straight line in some rows, at length 1; zeros if it has none."""
    line = rows.places(basis.points).read(basis.straight).sum(axis=1).astype(np.float32)
    return line / (np.linalg.norm(line) or 1)


def steps(bases: list[Basis], residuals: Residuals) -> Iterator[Block]:
    """Yield each column's best jump, if the residuals hold one beyond a smooth curve."""
    bases = [basis for basis in bases if basis.curve.shape[1] > 1]
    if not bases:
        return
    counts = np.array([len(basis.smooth) for basis in bases])
    sums, spreads = np.zeros((2, len(bases), counts.max(), 1))
    smooth = np.zeros((len(bases), counts.max(), max(basis.smooth.shape[1] for basis in bases)))
    for at, basis in enumerate(bases):
        u, v = residuals.totals(basis)
        count, width = basis.smooth.shape
        sums[at, :count, 0], spreads[at, :count, 0] = u[basis.is_amount], v[basis.is_amount]
        smooth[at, :count, :width] = basis.smooth
    weighted, ridge = smooth * spreads, 1e-9 * residuals.v.sum()
    below = weighted.cumsum(axis=1)
    imitation = below @ np.linalg.inv(smooth.mT @ weighted + ridge * np.eye(smooth.shape[2]))
    unexplained = (below[..., 0] - np.vecdot(below, imitation)).clip(1e4 * ridge)
    gains = (sums.cumsum(axis=1) - imitation @ (smooth.mT @ sums))[..., 0] ** 2 / unexplained
    gains *= np.arange(counts.max()) < counts[:, None] - 1
    costs = _STEP_COST * np.log(counts - 1)
    for at in np.flatnonzero(gains.max(axis=1) > _STEP_SCREEN * costs).tolist():
        basis, known = bases[at], bases[at].is_amount
        above = basis.amounts > basis.amounts[known][gains[at].argmax()]
        step = known * (above - np.average(above, weights=basis.shares * known))
        yield Block((Term((basis.points,), (step[:, None],)),), _LINE_SHARE, costs[at])


def pairs(
    bases: list[Basis], correlations: np.ndarray, residuals: Residuals, fit: Fit
) -> Iterator[Block]:
    """Yield the pairs of columns whose products explain the most, and that the fit lacks."""
    if len(bases) < 2:
        return
    terms = [Term((b.points,), (b.outline[:, :_SCREENED_SHAPES],)) for b in bases]
    *starts, n_shapes = np.cumsum([0] + [term.size for term in terms])
    shapes = np.empty((n_shapes, fit.rows.count), np.float32)
    write_features(terms, fit.rows, shapes)
    sums = ((shapes * residuals.u.astype(np.float32)) @ shapes.T).astype(float)
    np.square(shapes, out=shapes)
    shapes *= np.sqrt(residuals.v, dtype=np.float32)
    # The evidence for a pair if its features were uncorrelated, at the best of a few variances.
    variances = np.array([3, 20, 200])[:, None, None] / residuals.v.sum()
    spreads = variances * (shapes @ shapes.T)
    each = sums**2 * variances / (1 + spreads) - np.log1p(spreads)
    gains = np.add.reduceat(np.add.reduceat(each, starts, axis=1), starts, axis=2).max(axis=0)

    # A table that has shown one interaction is likelier to have more.
    least_cost = 1 + _FIRST_PAIR_COST / (1 + sum(block.is_interaction for block in fit.coefs))
    taken = [set(block.terms[0].points) for block in fit.coefs]
    # Close columns leave most of their table empty, and their product only repeats their curves.
    firsts, seconds = np.nonzero(np.triu(correlations < _TOO_CLOSE, 1))
    order, count = np.argsort(-gains[firsts, seconds], kind="stable"), 0
    for a, b in zip(firsts[order], seconds[order], strict=True):
        # Weighty columns are likelier to interact, so only the pairs before this one count.
        cost = least_cost + _PAIR_COST * np.log1p(b * (b + 1) / 2)
        if count == _PAIRS_PER_ROUND or gains[a, b] < _PAIR_SCREEN:
            return
        if gains[a, b] > _PAIR_SCREEN * cost and {bases[a].points, bases[b].points} not in taken:
            size = np.clip(_PAIR_GROWTH * gains[a, b] ** 0.5, _MIN_PAIR_SIZE, _MAX_PAIR_SIZE)
            count += 1
            yield Block((_product(bases[a], bases[b], int(size)),), _FINE_SHARE, cost)


def _product(first: Basis, second: Basis, size: int) -> Term:
    """The broadest products of two columns' shapes."""
    a, b = sorted((first, second), key=lambda x: (x.points.column.position, x.points.column.name))
    sizes = np.outer(a.shares @ a.outline**2, b.shares @ b.outline**2)
    i, j = np.divmod(np.argsort(-sizes, axis=None, kind="stable")[:size], sizes.shape[1])
    return Term((a.points, b.points), (a.outline[:, i], b.outline[:, j]))
