"""How the significance level is spent, and how far passing a test flatters an estimate.

Each of a target's samples has a share of the level. Half of the first one's goes to one test of
each whole column: of its trend, or else of its labels. That test vouches for the column, and the
search places the cut. The rest goes to the least p-value over all descriptions: by the union
bound, or by permutations, which pass more.
"""

import math
from collections.abc import Collection

import numpy as np
from scipy.special import chdtri, ndtr

from crossgrain.core.arrays import Floats
from crossgrain.core.seeds import Seed
from crossgrain.core.workers import Workers
from crossgrain.subgroups.bits import Bits, rows_of
from crossgrain.subgroups.conditions import Condition, Missing, simpler
from crossgrain.subgroups.inference.permutations import PermutationTest
from crossgrain.subgroups.search.codes import INTERVALS
from crossgrain.subgroups.search.problem import Problem
from crossgrain.subgroups.statistics.sample import Evidence
from crossgrain.table.binning import class_scores

# Without a significance level, estimates still allow for a selection this strict.
USUAL_LEVEL = 0.05

_FIRST_SAMPLE = 0.8
_COLUMNS = 0.5
_CUTS = 3


def sample_shares(n_samples: int) -> list[float]:
    others = n_samples - 1
    return [_FIRST_SAMPLE, *[(1 - _FIRST_SAMPLE) / others] * others] if others else [1.0]


def selection_bias(margins: Floats) -> Floats:
    """The standard errors by which a figure is too far out, given that it passed its tests.

    This is the mean of a normal error, given that it lay above −margin.
    """
    margins = np.clip(margins, 0, 10)
    pulls = np.exp(-(margins**2) / 2) / math.sqrt(2 * math.pi) / ndtr(margins)
    return np.where(pulls > 0.01, pulls, 0.0)


class Significance:
    """Search-wide p-values. A `level` of None turns the permutations off."""

    def __init__(
        self,
        workers: Workers[Problem],
        level: float | None,
        centred: bool,
        seed: Seed,
        wanted: int | None = None,
    ) -> None:
        self._problem, self.level = workers.shared, level or USUAL_LEVEL
        self._shares = sample_shares(len(self._problem.samples))
        self._of_columns = self._shares[0] * _COLUMNS
        self._shares[0] -= self._of_columns
        test = level and PermutationTest(workers, level * self._shares[0], centred, seed, wanted)
        self._test = test if test and test.is_available else None

    def of_bound(self, index: int, bounds: Floats) -> Floats:
        """The p-values of descriptions with these union bounds, in the sample `index`."""
        return bounds / self._shares[index]

    def of_permutations(self, bound: float, n_conditions: int, way: int | None = None) -> float:
        """The p-value of a first finding with this union bound in the first sample."""
        p_value = self._test.p_value(bound, n_conditions, way) if self._test else math.inf
        return p_value if p_value == math.inf else min(p_value / self._shares[0], self.level)

    def of_column(
        self, conditions: Collection[Condition], cover: Bits, scope: Bits, evidence: Evidence
    ) -> float:
        """The p-value of a lone condition's whole column, in the first sample."""
        language, sample = self._problem.language, self._problem.samples[0]
        if len(conditions) != 1:
            return math.inf
        (condition,) = conditions
        column, tries = condition.column, language.n_columns / self._of_columns
        ordered = [
            index
            for index, view in enumerate(language.views)
            if view.column == column and view.form == INTERVALS and view.n_values > 2
        ]
        if not ordered:  # Two labels make one test.
            is_flag = len(column.levels) < 3 and not isinstance(condition, Missing)
            return tries * float(evidence.p_values(0.0 if is_flag else language.cost(condition))[0])
        # The cut must be significant by itself too, as the best of a few that overlap.
        own = _CUTS * float(evidence.p_values(0.0)[0])
        if simpler(condition) or isinstance(condition, Missing) or own > self.level:
            return math.inf
        bins = language.bins.cells[ordered[0], : len(sample.design.known)] + 1
        counts = np.bincount(bins[rows_of(scope)], minlength=bins.max() + 1)
        values = np.append(np.nan, class_scores(counts[1:]))[bins]
        values *= np.sign(np.nansum(values[rows_of(cover & scope)]))
        way = int(evidence.gaps[0].argmax())
        calendar = self._problem.is_calendar([condition])
        trend = sample.trend_p_value(values, scope, way, calendar)
        # A cut that shows less than half of the trend's χ² is an extreme one that borrows from it.
        return (
            max(own, tries * trend) if 2 * chdtri(1, own / _CUTS) >= chdtri(1, trend) else math.inf
        )
