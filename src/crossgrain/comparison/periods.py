"""A mean, a share or a rate in two periods, and the arithmetic of its change."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit

from crossgrain.comparison.stack import Stack
from crossgrain.core.arrays import Floats, Mask
from crossgrain.core.errors import InputError
from crossgrain.core.records import saved
from crossgrain.report.question import Question
from crossgrain.subgroups.bits import pack
from crossgrain.subgroups.inference.serial import serial_time
from crossgrain.subgroups.statistics.design import Design
from crossgrain.subgroups.statistics.scores import ScoreSample
from crossgrain.table import Column, Kind, Target
from crossgrain.table.binning import quantile_bins

# In fewer rows, a segment's figure is too unsure to value a change of its share.
_FEW_ROWS = 10
_STRETCHES = 10


@saved("period figures")
class Figures(NamedTuple):
    """Some rows in one period: their number, their share of it, and their figure (NaN if none)."""

    n_rows: int
    share: float
    value: float


class Estimate(NamedTuple):
    """A statistic, with each row's influence on it before the weights."""

    value: float
    influence: Floats

    def less(self, other: "Estimate") -> "Estimate":
        return Estimate(self.value - other.value, self.influence - other.influence)


@dataclass(frozen=True)
class Periods:
    """The figure of some rows is Σ weight × value / Σ weight × exposure.

    Both lines are 0 in a row that says nothing, and the exposure of a mean or a share is 1.
    """

    values: Floats
    exposure: Floats
    later: Mask
    design: Design

    @classmethod
    def of(cls, question: Question, stack: Stack) -> "Periods":
        roles, known = question.roles, question.design.known
        for rows, period in zip((~stack.later, stack.later), stack.periods, strict=True):
            if not known[rows].any():
                raise InputError(f"No row of “{period}” has a usable {question.name!r}.")
        design = replace(question.design, time=None)
        periods = cls(*question.unweighted(question.measure), stack.later, design)
        if roles.time is None:
            return periods
        left = np.where(known, periods.residuals(stack.later.view(np.int8)), np.nan)
        time = serial_time(Target(Column("", -1, Kind.NUMBER), left), roles.time)
        return replace(periods, design=replace(design, time=time))

    @property
    def weights(self) -> Any:
        return 1.0 if self.design.weights is None else self.design.weights

    def ratios(self, amounts: Floats, cells: np.ndarray) -> Floats:
        """Each row's cell's total of `amounts`, per unit of its exposure."""
        top, bottom = (np.bincount(cells, self.weights * x) for x in (amounts, self.exposure))
        return (top / np.where(bottom > 0, bottom, 1))[cells]

    def residuals(self, cells: np.ndarray) -> Floats:
        return self.values - self.exposure * self.ratios(self.values, cells)

    def figures(self, rows: Mask) -> tuple[Figures, Figures]:
        cells = 2 * rows.view(np.int8) + self.later.view(np.int8)
        lines = self.design.known, self.weights * self.exposure, self.weights * self.values
        counts, masses, amounts = (np.bincount(cells, line, 4).reshape(2, 2) for line in lines)
        shares = masses[1] / masses.sum(axis=0)
        values = amounts[1] / np.where(masses[1] > 0, masses[1], np.nan)
        before, after = (Figures(int(counts[1, t]), shares.item(t), values.item(t)) for t in (0, 1))
        return before, after

    def change(self, rows: Mask, amounts: Floats | None = None) -> Estimate:
        """How the figure of some rows changed, or their ratio of other `amounts`."""
        amounts, sides = self.values if amounts is None else amounts, []
        for side in (rows & self.later, rows & ~self.later):
            weights = side * self.weights
            mass = weights @ self.exposure or np.nan
            level = weights @ amounts / mass
            sides.append(Estimate(float(level), side * (amounts - level * self.exposure) / mass))
        return sides[0].less(sides[1])

    def test(self, estimate: Estimate) -> tuple[float, float]:
        """The p-value against zero, and half the width of the 95% interval."""
        rows = np.flatnonzero(self.design.known)
        if np.isnan(estimate.value) or len(rows) < 3:
            return 1.0, np.inf
        n_rows = min(int(self.later[rows].sum()), int((~self.later[rows]).sum()))
        error = replace(self.design, time=None).standard_error(rows, estimate.influence[rows])
        freedom = max(n_rows - 1, 1)
        error *= np.sqrt(n_rows / freedom)
        if (swings := self._swings(self.weights * estimate.influence)) > error:
            error, freedom = swings, min(freedom, _STRETCHES)
        z = abs(estimate.value) / max(error, 1e-300)
        return float(2 * stdtr(freedom, -z)), float(error * stdtrit(freedom, 0.975))

    def _swings(self, terms: Floats) -> float:
        """The standard error of a sum, from the differences between successive stretches of time.

        Those hold the ups and downs that nearby rows share, but little of a trend or a season.
        """
        if (time := self.design.time) is None:
            return 0.0
        variance = 0.0
        for side in (self.later, ~self.later):
            rows = side & self.design.known
            stretches = quantile_bins(time[rows], _STRETCHES)
            sums = np.bincount(stretches, terms[rows])[np.bincount(stretches) > 0]
            variance += len(sums) * np.square(np.diff(sums)).sum() / 2 / max(len(sums) - 1, 1)
        return float(np.sqrt(variance))

    def test_total(self) -> tuple[float, float]:
        """Rare events and long tails can fool the first test, so the score test must agree."""
        p_value, margin = self.test(self.change(self.design.known))
        sample = ScoreSample(replace(self.design, time=None), self.values, self.exposure)
        return max(p_value, sample.test(pack(self.later)[None], None).p_values(0.0).item()), margin


def split(before: Figures, after: Figures, centre: float) -> tuple[float, float]:
    """The mix and the rate part of a segment's contribution to the change (Kitagawa 1955).

    The mix values its change of share at its usual figure, less the table's. Shares add up to 1 in
    both periods, so that `centre` cancels in the total.
    """
    sure = [side for side in (before, after) if side.n_rows >= _FEW_ROWS]
    if not (sure := sure or [side for side in (before, after) if side.n_rows]):
        return 0.0, 0.0
    usual = sum(side.value for side in sure) / len(sure)
    old, new = (side.share * (side.value - usual) if side.n_rows else 0 for side in (before, after))
    return (after.share - before.share) * (usual - centre), float(new - old)
