"""One arm against the control, with what the columns predict taken out.

A row's score is w·r. Here w is the treatment less its propensity, and r is what the columns and the
overall effect leave of the outcome. Its mean is zero wherever the effect is the overall one, if
either the propensity or the model of the outcome is right (Robins, Mark and Newey 1992).
"""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from crossgrain.core.arrays import Floats, Ints, Mask
from crossgrain.core.seeds import sample_rows
from crossgrain.subgroups.bits import Bits, count, rows_of
from crossgrain.subgroups.statistics.design import Design
from crossgrain.subgroups.statistics.hazards import FollowUp, log_hazard_ratio, log_rate
from crossgrain.subgroups.statistics.propensity import assignment
from crossgrain.subgroups.statistics.regression import Regression
from crossgrain.subgroups.statistics.sample import Evidence
from crossgrain.subgroups.statistics.scores import ScoreSample, U, V
from crossgrain.table import Table

if TYPE_CHECKING:
    from crossgrain.sparse.families import Family

# The models of the outcome and of the arm read about so many cells, from at least so many rows.
_FITTED_CELLS = 500_000
_FITTED_ROWS = 5_000
# In more rows than this, chance does not put nearly all in one arm.
_MAX_LOPSIDED = 5_000
# A term that was chosen fits the noise as well as three that were not (Friedman 1991).
_FREEDOM_PER_TERM = 3

Sides = tuple[Ints, Ints]


class Response(NamedTuple):
    """Counts with their `exposure`, events with their `follow_up`, or numbers over a `unit`.

    That unit keeps their squares from overflowing or vanishing.
    """

    values: Floats
    exposure: Floats | None = None
    follow_up: FollowUp | None = None
    unit: float = 1.0

    @property
    def is_ratio(self) -> bool:
        return self.exposure is not None or self.follow_up is not None

    def model(self, rows: Ints) -> tuple["Family", Floats, Floats | None]:
        """The family, the target and the offset of a regression on some rows."""
        # A search without a treatment should not wait for the solver to be imported.
        from crossgrain.sparse.families import Cox, Poisson, Squared

        if self.follow_up is not None:
            return Cox(), np.column_stack([self.values[rows], self.follow_up.durations[rows]]), None
        if self.exposure is not None:
            return Poisson(), self.values[rows], np.log(self.exposure[rows])
        return Squared(), self.values[rows], None


@dataclass(frozen=True)
class EffectSample(ScoreSample):
    """Scores w·r, with each row's w·h, r and h, where h is the curvature of the outcome's loss."""

    factors: tuple[Floats, Floats, Floats] = field(kw_only=True)

    def test(
        self, covers: Bits, scope: Bits | None, one_way: bool = False, calendar: bool = False
    ) -> Evidence:
        """Discount what a few rows owe to lying in one arm, if they are unusual in either."""
        evidence = super().test(covers, scope, one_way, calendar)
        scope = self.known if scope is None else scope
        for i in np.flatnonzero(evidence.statistic > 1):
            side = min(covers[i] & scope, ~covers[i] & scope, key=count)
            if count(side) <= _MAX_LOPSIDED:
                rows = rows_of(side)
                weights = self.design.weights_of(rows)
                tilt, residual, curvature = (weights @ line[rows] for line in self.factors)
                own, whole = self.totals(np.stack([side, scope]))
                excess = own[U] - own[V] * whole[U] / whole[V]
                owed = tilt * residual / (curvature * excess or np.inf)
                evidence.statistic[i] *= np.clip(1 - owed, 0, 1) ** 2
        return evidence


@dataclass(frozen=True)
class Contrast:
    """The rows of two arms.

    Attributes
    ----------
    propensity
        Each row's chance of the treatment. One number in an experiment.
    expected
        What the columns add to a row's outcome or, on the scale of a ratio, multiply it by.
    slope, n_terms
        The treatment's coefficient in that model, and its number of other terms.
    confounders
        The columns that predict the arm.
    """

    response: Response
    design: Design
    treated: Mask
    propensity: Floats | float
    expected: Floats
    slope: float
    n_terms: int
    confounders: tuple[str, ...]

    @classmethod
    def fit(cls, table: Table, response: Response, design: Design, treated: Mask) -> "Contrast":
        """Each of the two models also takes the other's terms (double selection)."""
        known = rows_of(design.bits)
        limit = max(_FITTED_ROWS, _FITTED_CELLS // max(len(table.columns), 1))
        rows = known[sample_rows(len(known), limit, 0)]
        units = None if design.units is None else design.units[rows]
        regression = Regression(table, rows, design.weights_of(rows), units, design.counted)
        (family, y, offset), arms = response.model(rows), treated[rows].astype(np.float64)
        terms = regression.select_for(family, y, arms, offset)
        share = float(np.average(treated[known], weights=design.weights_of(known)))
        propensity, confounders, others = assignment(regression, treated[rows], share, terms)
        terms = list(dict.fromkeys(terms + others))
        coef = regression.fit(family, y, np.vstack([regression.features(terms), arms]), offset)
        expected = regression.predict(terms, coef)
        if response.is_ratio:
            expected = np.exp(np.clip(expected - expected[rows].mean(), -30, 30))
        figures = expected, coef[-1], len(terms)
        return cls(response, design, treated, propensity, *figures, confounders)

    def sides(self, cover: Bits) -> Sides:
        """A cover's rows in the treated arm, and in the control."""
        rows = rows_of(cover & self.design.bits)
        is_treated = self.treated[rows]
        return rows[is_treated], rows[~is_treated]

    def likeness(self, rows: Ints) -> Floats:
        """Each row's chance of the other arm: the weights under which the arms are alike.

        They are Li, Morgan and Zaslavsky's overlap weights. An experiment needs none.
        """
        if isinstance(self.propensity, float):
            return np.ones(len(rows))
        return np.abs(self.treated[rows] - self.propensity[rows])

    def sample(self, direction: str) -> EffectSample:
        (values, exposure, follow_up, _), design = self.response, self.design
        curvatures = np.broadcast_to(1.0, values.shape)
        if follow_up is not None:
            rows = rows_of(design.bits)
            risks = self.expected[rows] * np.exp(self.slope * self.treated[rows])
            sets = follow_up.risk_sets(rows, design.weights_of(rows), risks)
            exposure = follow_up.cumulative_hazards(sets)
        if exposure is None:
            values = values - self.expected
        else:
            curvatures = exposure * self.expected
        weights = design.known * np.abs(self.treated - self.propensity)
        weights *= 1.0 if design.weights is None else design.weights
        totals, sizes = (np.bincount(self.treated, weights * x, 2) for x in (values, curvatures))
        fitted = curvatures * np.where(self.treated, *(totals / sizes)[::-1])
        propensity = self.propensity
        if exposure is not None:  # A ratio rests on the events, so this is an event's propensity.
            odds = totals[1] / totals[0] * propensity / (1 - propensity)
            curvatures, propensity = fitted, odds / (1 + odds)
        contrast = (self.treated - propensity) * (-1 if direction == "lower" else 1)
        residuals, tilts = values - fitted, contrast * curvatures
        u, v, factors = contrast * residuals, contrast * tilts, (tilts, residuals, curvatures)
        return EffectSample(design, u, v, only_up=direction != "any", factors=factors)

    def effect(self, sides: Sides, plain: bool = False) -> tuple[float, float]:
        """The difference or the log ratio between two arms' rows, and its standard error.

        A `plain` one allows for no column, and comes with no error.
        """
        if not min(map(len, sides)):
            return np.nan, np.inf
        (values, exposure, follow_up, _), design = self.response, self.design
        shares = [np.ones(len(rows)) if plain else self.likeness(rows) for rows in sides]
        mean = sum(share.sum() for share in shares) / sum(map(len, sides))
        weights = [design.weights_of(r) * s / mean for r, s in zip(sides, shares, strict=True)]
        if follow_up is not None:
            risks = None if plain or not self.n_terms else self.expected
            return log_hazard_ratio(follow_up, design, sides, weights, risks)[:2]
        effect, least, influences = 0.0, 0.0, []
        for sign, rows, share, weight in zip((1, -1), sides, shares, weights, strict=True):
            if exposure is None:
                own, total = values[rows] - (0.0 if plain else self.expected[rows]), weight.sum()
                level, error = weight @ own / total, 0.0
                residuals = own - level
            else:
                spans = exposure[rows] * (1.0 if plain else self.expected[rows])
                level, error = log_rate(design, rows, share * values[rows], share * spans)
                residuals, total = values[rows] / np.exp(level) - spans, weight @ spans
            effect, least = effect + sign * level, np.hypot(least, error)
            influences.append(residuals * share * (sign / mean / total))
        if plain:
            return float(effect), np.nan
        error = design.standard_error(np.concatenate(sides), np.concatenate(influences))
        n_rows = design.weights_of(rows_of(design.bits)).sum() / design.weighting_effect
        error /= np.sqrt(max(1 - (2 + _FREEDOM_PER_TERM * self.n_terms) / n_rows, 1 / 4))
        return float(effect), float(max(error, least))
