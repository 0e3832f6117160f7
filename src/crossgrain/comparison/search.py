"""Find the segments: rows whose figure changed differently, and rows that changed the mix."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from crossgrain.comparison.periods import Periods, split
from crossgrain.core.arrays import Floats, Mask
from crossgrain.core.seeds import Seed, sample_rows
from crossgrain.core.workers import Workers
from crossgrain.subgroups.bits import Bits, pack, unpack
from crossgrain.subgroups.conditions import Condition, Values, opposites
from crossgrain.subgroups.cuts import AUTO_QUANTILES
from crossgrain.subgroups.search.language import Grammar, make_language
from crossgrain.subgroups.search.problem import Problem, rows_for_cuts
from crossgrain.subgroups.search.strategy import Description, Search
from crossgrain.subgroups.selection.diverse import DiverseSelection
from crossgrain.subgroups.selection.drafts import in_order
from crossgrain.subgroups.statistics.contrasts import Contrast, Response
from crossgrain.subgroups.statistics.regression import Regression
from crossgrain.subgroups.statistics.scores import ScoreSample, U, V
from crossgrain.subgroups.targets.base import Outcome, Summary
from crossgrain.table import Table

_RATE_LEVEL, _MIX_LEVEL = 0.01, 0.005
_MAX_RATES, _MAX_MIXES = 3, 2
_MAX_DEPTH = 2
_MAX_LABELS = 8
_BEAM_WIDTH = 8
_N_SINGLES = 100
# A change of mix must explain this much of the total change, and of the largest such change.
_LEAST_SHARE = 0.1
# What each further condition leaves of a description's worth.
_BREVITY = 0.75
_FITTED_CELLS, _FITTED_ROWS = 200_000, 5_000


class Found(NamedTuple):
    """Some conditions, the rows that meet them, and why they stand out: "rate" or "mix"."""

    conditions: tuple[Condition, ...]
    mask: Mask
    reason: str
    p_value: float | None


@dataclass(frozen=True)
class _Effect(Outcome):
    """The period as a treatment. Findings are the rows that moved most in the total's direction."""

    rises: bool

    @property
    def of_interest(self) -> int:
        return int(self.rises)

    def summarise(self, covers: Bits, pulls: Floats) -> list[Summary]:
        return []


class SegmentSearch:
    """A table with at least one column, binned once for both kinds of segment.

    Attributes
    ----------
    explained
        After `run`, the change that a regression on the columns expects of their shifts alone.
    """

    def __init__(self, table: Table, periods: Periods, seed: Seed, n_jobs: int | None) -> None:
        self._table, self._periods, self._seed, self._n_jobs = table, periods, seed, n_jobs
        grammar = Grammar(True, True, AUTO_QUANTILES, rows_for_cuts(periods.design.known), None)
        self.language = make_language(table, grammar, _MAX_DEPTH, n_jobs)
        self._everything = np.ones(table.n_rows, np.bool_)
        self.explained = 0.0

    def run(self) -> list[Found]:
        """Return the findings in the order in which they claim their rows."""
        mixes = self._mixes(self._everything)
        if not (rates := self._rates(mixes)):
            return mixes
        rest = ~np.any([found.mask for found in rates], axis=0)
        return rates + (self._mixes(rest) if mixes else [])

    def _rates(self, mixes: list[Found]) -> list[Found]:
        """Search the period's effect on like rows, so that a change of mix does not pass as one."""
        periods, design = self._periods, self._periods.design
        cells = np.argmax([*(found.mask for found in mixes), self._everything], axis=0)
        chances = periods.ratios(periods.later * periods.exposure, cells)
        # Figures per unit of exposure, weighted by it, differ on the scale on which parts add up.
        levels = periods.values / np.where(design.known, periods.exposure, 1)
        masses = periods.weights * periods.exposure
        if np.ptp(masses[design.known]):
            design = replace(design, weights=masses / masses[design.known].mean())
        known = np.flatnonzero(design.known)
        limit = max(_FITTED_ROWS, _FITTED_CELLS // len(self._table.columns))
        rows = known[sample_rows(len(known), limit, 0)]
        units = None if design.units is None else design.units[rows]
        regression = Regression(self._table, rows, design.weights_of(rows), units, False)
        response, later = Response(levels), periods.later[rows].astype(np.float64)
        family, y, _ = response.model(rows)
        terms = regression.select_for(family, y, later)
        coef = regression.fit(family, y, np.vstack([regression.features(terms), later]))
        expected = regression.predict(terms, coef)
        self.explained = periods.change(self._everything, periods.exposure * expected).value
        left = periods.values - periods.exposure * (expected + coef[-1] * periods.later)
        expected += periods.ratios(left, cells)
        contrast = Contrast(response, design, periods.later, chances, expected, 0.0, 0, ())
        sample = contrast.sample("any")
        if not sample.varies(sample.known):
            return []
        problem = Problem(self.language, (sample,), 1, np.inf)
        with Workers(problem, self._n_jobs) as workers:
            outcome = _Effect((sample,), bool(coef[-1] > 0))
            selection = DiverseSelection(workers, outcome, _RATE_LEVEL, 0.0, True, self._seed)
            selected = selection.run(_MAX_RATES)
        found: list[Found] = []
        free = self._everything
        for each in selected:
            mask = self._mask(each.cover)
            own, others = free & mask, free & ~mask
            # Most of its rows must be left, and their plain figures must show what was found.
            gap = periods.change(own).less(periods.change(others))
            if own.sum() > mask.sum() / 2 and periods.test(gap)[0] <= 0.05:
                found.append(Found(tuple(each.conditions), mask, "rate", each.p_value))
                free = others
        return found

    def _mixes(self, free: Mask) -> list[Found]:
        least = _LEAST_SHARE * abs(self._periods.change(self._everything).value)
        found: list[Found] = []
        while len(found) < _MAX_MIXES and (best := self._mix(free, least, len(found))):
            found.append(best[0])
            free, least = free & ~best[0].mask, max(least, _LEAST_SHARE * best[1])
        return found

    def _mix(self, free: Mask, least: float, n_found: int) -> tuple[Found, float] | None:
        """The rows whose change of share moves the total most, and by how much.

        They must clearly have become commoner or rarer, and clearly differ from the others.
        """
        periods, language = self._periods, self.language
        design = replace(periods.design, known=periods.design.known & free, time=None)
        sides = np.array([design.bits & pack(rows) for rows in (~periods.later, periods.later)])
        if not sides.any(axis=1).all():
            return None
        residuals = periods.residuals(2 * free + periods.later)
        moved = ScoreSample(design, periods.later * periods.exposure, periods.exposure)
        apart = ScoreSample(design, residuals, periods.exposure)
        pool = self._candidates(moved, _N_SINGLES)
        if not (pool and apart.varies(apart.known)):
            return None
        problem = Problem(language, (moved,), 1, np.inf)
        level = _MIX_LEVEL / 2 ** (n_found + 1)
        plain = replace(moved, design=replace(design, units=None)) if design.is_dependent else moved
        covers = language.covers(pool, pack(self._everything))
        if not (plain.test(covers, None).p_values(problem.costs(pool)) <= level).any():
            return None
        pool = list(dict.fromkeys(pool + self._candidates(apart, 1)))
        covers, costs = language.covers(pool, pack(self._everything)), problem.costs(pool)
        inside = np.array([apart.totals(covers & side) for side in sides])
        shares = inside[..., V] / apart.totals(sides)[:, None, V]
        # The gap is measured within the periods, so that the change itself makes none.
        precisions = (inside[..., V] * (1 - shares)).sum(axis=0)
        gaps = inside[..., U].sum(axis=0) / np.where(precisions > 1e-9, precisions, np.inf)
        reach = sum(side.share for side in periods.figures(free)) / 2
        effects = abs((shares[1] - shares[0]) * gaps) * reach
        decoded = [in_order(part for part, _ in language.decode_all(each)) for each in pool]
        worth = effects * _BREVITY ** np.array(list(map(len, decoded)))
        for i in [i for i in np.argsort(-worth, kind="stable") if effects[i] > least][:20]:
            tests = (sample.test(covers[i, None], None) for sample in (moved, apart))
            if (p_value := max(test.p_values(costs[i]).item() for test in tests)) > level:
                continue
            conditions, cover = decoded[i], covers[i]
            if len(conditions) == 1 and shares[0, i] > 0.5:  # Tell of the side that was smaller.
                for other in opposites(conditions[0]):
                    if not (design.bits & ~(language.select(other) | covers[i])).any():
                        conditions, cover = [other], language.select(other)
            return Found(tuple(conditions), self._mask(cover), "mix", p_value), float(effects[i])
        return None

    def _candidates(self, sample: ScoreSample, n_singles: int) -> list[Description]:
        problem = Problem(self.language, (sample,), 1, sample.design.known.sum() - 1)
        workers, task = Workers(problem, 1), problem.task(0, None, 1.0)
        singles = Search(workers, task, sample.known, 1, n_singles)
        singles.exact(np.inf)
        pairs = Search(workers, task, sample.known, self.language.max_depth, 1)
        return list(singles.best | pairs.beam(_BEAM_WIDTH))

    def _mask(self, cover: Bits) -> Mask:
        return unpack(cover)[: self._table.n_rows]


def is_totals(table: Table, periods: Periods) -> bool:
    """Whether the rows are sums, as a group-by gives them: one for each combination of labels."""
    n_cells = math.prod(len(column.levels) for column in table.columns)
    is_sized = periods.design.weights is not None or periods.exposure.max() != 1
    if not (is_sized and 1 < n_cells <= table.n_rows <= 2 * n_cells):
        return False
    return np.unique([periods.later, *table.cells], axis=1).shape[1] == table.n_rows


def by_labels(table: Table, periods: Periods) -> list[Found]:
    """Split totals, with no test, by the column of few labels whose mix moves the figure most."""
    options = [
        [
            Found((Values(column, (label,)),), cells == code, "mix", None)
            for code, label in enumerate(column.levels)
        ]
        for column, cells in table
        if len(column.levels) <= _MAX_LABELS
    ]

    def mix(found: list[Found]) -> float:
        return abs(sum(split(*periods.figures(each.mask), 0.0)[0] for each in found))

    return max(options, key=mix, default=[])[:-1]
