"""The blocks that a model may be made of, and the search for those that its residuals ask for.

A block's cost is twice the logarithm of the odds against it, which grow with the search.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from crossgrain.additive.evidence import Block, Fit, Residuals
from crossgrain.additive.terms import Rows, Term
from crossgrain.core.arrays import Floats, Ints
from crossgrain.sparse.basis import Basis
from crossgrain.table import Table

# A column stays a straight line unless the data ask for more.
_LONE_COST, _CURVE_COST, _DETAIL_COST = 2.0, 2.0, 3.0
_MAX_LINES_IN_A_BLOCK = 50
# Steps and pairs are sought among this many of the weightiest columns.
_MAX_SEARCHED_COLUMNS = 30
_PAIRS_PER_ROUND = 6
_PAIR_SIZE = 16
_SCREENED_SHAPES = 3
_PAIR_COST, _STEP_COST = 0.7, 2.0
# A correlation of this much makes two columns near twins.
_TWINS = 0.85


class Vocabulary:
    """The features of a table. They never see the target, so all folds share them.

    Attributes
    ----------
    blocks
        The columns' own. The straight lines of a group of columns are one block.
    """

    def __init__(self, table: Table, labels: Ints, weights: Floats | None = None) -> None:
        self.table, self.rows = table, Rows.of(table)
        self.bases = {column.name: Basis.of(column, cells, weights) for column, cells in table}
        self.blocks: list[Block] = []
        lines: dict[int, list[Term]] = {}
        for basis in self.bases.values():
            points = (basis.points,)
            if basis.straight.size:
                group = labels[basis.points.column.position]
                lines.setdefault(group, []).append(Term(points, (basis.straight,)))
            own = (basis.labels, 0.0), (basis.curve, _CURVE_COST), (basis.detail, _DETAIL_COST)
            self.blocks += [Block((Term(points, (t,)),), cost) for t, cost in own if t.size]
        for terms in lines.values():
            if len(terms) > 1:  # One column of a group may matter more than the others.
                self.blocks += [Block((replace(term),), _LONE_COST) for term in terms]
            starts = range(0, len(terms), _MAX_LINES_IN_A_BLOCK)
            self.blocks += [Block(tuple(terms[i:][:_MAX_LINES_IN_A_BLOCK]), 0.0) for i in starts]

    def promising(self, fit: Fit, residuals: list[Residuals]) -> list[Block]:
        """The columns' own blocks that a fit lacks and its residuals favour, best first."""
        idle = [
            b for b in self.blocks if b not in fit.coefs and (fit.coefs or b.cost < _DETAIL_COST)
        ]
        ratios = np.zeros(len(idle))
        for _, *lines in residuals:
            u, v = ({n: self._totals(fit, n, line) for n in self.bases} for line in lines)
            for index, block in enumerate(idle):
                seen = sum(np.sum((u[term.name] @ term.tables[0]) ** 2) for term in block.terms)
                expected = sum(np.sum(v[term.name] @ term.tables[0] ** 2) for term in block.terms)
                ratios[index] = max(ratios[index], seen / (expected + 1e-100))
        # Lines may hide behind their near twins, so they are always tried, as all is at first.
        bars = np.array([(1 + b.cost / 10) * bool(b.cost and fit.coefs) for b in idle])
        return [idle[at] for at in np.argsort(-ratios, kind="stable") if ratios[at] >= bars[at]]

    def weightiest(self, fit: Fit) -> list[str]:
        """The columns that matter most to a fit by themselves."""
        weight = dict.fromkeys(self.bases, 0.0)
        for term, coef in fit.predictor():
            if not term.is_interaction:
                squares = (term.tables[0] @ coef) ** 2
                weight[term.name] += (self.bases[term.name].shares @ squares).sum()
        return sorted(weight, key=lambda name: -weight[name])[:_MAX_SEARCHED_COLUMNS]

    def steps(self, fit: Fit, names: list[str], u: Floats, v: Floats) -> Iterator[Block]:
        """Yield each column's best jump, if the residuals hold one beyond a smooth curve.

        `u` and `v` are each row's residual and its variance.
        """
        for name in names:
            basis = self.bases[name]
            if basis.curve.shape[1] < 2:
                continue
            known = ~np.isnan(basis.amounts)
            sums, spreads = (self._totals(fit, name, line)[known] for line in (u, v))
            smooth = np.hstack([known[:, None], basis.straight, basis.curve[:, :4]])[known]
            weighted = smooth * spreads[:, None]
            below = weighted.cumsum(axis=0)[:-1]
            ridge = 1e-9 * v.sum()
            imitation = np.linalg.solve(smooth.T @ weighted + ridge * np.eye(len(below.T)), below.T)
            unexplained = (below[:, 0] - np.vecdot(below, imitation.T)).clip(1e4 * ridge)
            gains = (sums.cumsum()[:-1] - sums @ smooth @ imitation) ** 2 / unexplained
            if gains.max() > 0.7 * (cost := _STEP_COST * np.log(len(gains))):
                above = basis.amounts > basis.amounts[known][gains.argmax()]
                step = known * (above - np.average(above, weights=basis.shares * known))
                yield Block((Term((basis.points,), (step[:, None],)),), cost)

    def pairs(self, fit: Fit, names: list[str], u: Floats, v: Floats) -> Iterator[Block]:
        """Yield the pairs of columns whose products explain the most, and that the fit lacks."""
        bases = [self.bases[name] for name in names if self.bases[name].outline.size]
        if len(bases) < 2:
            return
        each = [fit.rows.places(b.points).read(b.outline[:, :_SCREENED_SHAPES]) for b in bases]
        shapes, starts = np.hstack(each), np.cumsum([0] + [len(own.T) for own in each[:-1]])
        sums, broadest = (shapes.T * u) @ shapes, shapes[:, starts]
        # Near twins leave most of their table empty, and their product only repeats their curves.
        are_twins = np.abs(broadest.T @ broadest) > _TWINS * len(u)
        shapes *= shapes * np.sqrt(v)[:, None]
        spreads = shapes.T @ shapes
        # The evidence for a pair if its features were uncorrelated, at the best of a few variances.
        gains = np.zeros((len(bases), len(bases)))
        for variance in np.array([3, 20, 200]) / v.sum():
            own = sums**2 * variance / (1 + variance * spreads) - np.log1p(variance * spreads)
            gains = np.maximum(gains, np.add.reduceat(np.add.reduceat(own, starts), starts, axis=1))
        taken = [set(block.terms[0].points) for block in fit.coefs]
        firsts, seconds = np.nonzero(np.triu(~are_twins, 1))
        order, count = np.argsort(-gains[firsts, seconds], kind="stable"), 0
        for a, b in zip(firsts[order], seconds[order], strict=True):
            if {bases[a].points, bases[b].points} not in taken:
                # Weighty columns are likelier to interact, so only the pairs before this one count.
                yield Block(
                    (_product(bases[a], bases[b]),), 1 + _PAIR_COST * np.log1p(b * (b + 1) / 2)
                )
                if (count := count + 1) == _PAIRS_PER_ROUND:
                    return

    def _totals(self, fit: Fit, name: str, values: Floats) -> Floats:
        basis = self.bases[name]
        return fit.rows.places(basis.points).total(values, len(basis.shares))


def _product(first: Basis, second: Basis) -> Term:
    """The broadest products of two columns' shapes."""
    a, b = sorted((first, second), key=lambda x: (x.points.column.position, x.points.column.name))
    sizes = np.outer(a.shares @ a.outline**2, b.shares @ b.outline**2)
    i, j = np.divmod(np.argsort(-sizes, axis=None, kind="stable")[:_PAIR_SIZE], sizes.shape[1])
    return Term((a.points, b.points), (a.outline[:, i], b.outline[:, j]))
