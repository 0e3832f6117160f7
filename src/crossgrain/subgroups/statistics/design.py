"""How the rows were sampled: their weights, their units and their order in time."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import stdtrit

from crossgrain.core.arrays import Floats, Ints, Mask
from crossgrain.core.seeds import sample_rows
from crossgrain.dependence.serial import Serial, dense_ranks
from crossgrain.subgroups.bits import Bits, pack
from crossgrain.table.binning import quantile_bins

Z_95 = 1.959964

_MAX_SERIAL_ROWS = 50_000
# An interval treats this many stretches of time as units.
_PERIODS = 20
# A test that loses more than this factor is tried in other ways too.
_HEAVY = 2
_REMEMBERED = 4


@dataclass(frozen=True)
class Design:
    """What the tests and the intervals must know of the rows.

    Attributes
    ----------
    known
        The rows that have a target and a weight.
    weights
        With a mean of 1 over the known rows, unless they are `counted`. None if all are equal.
    counted
        Whether a row of weight w stands for w rows.
    notes
        What a reader must know of the weights.
    """

    known: Mask
    weights: Floats | None = None
    counted: bool = False
    units: Ints | None = None
    time: Floats | None = None
    notes: tuple[str, ...] = ()

    @cached_property
    def bits(self) -> Bits:
        return pack(self.known)

    @property
    def is_dependent(self) -> bool:
        return self.units is not None or self.time is not None

    @cached_property
    def weighting_effect(self) -> float:
        """Uneven weights inflate the scores of noise by this factor."""
        if self.weights is None or self.counted:
            return 1.0
        return float(self.weights @ self.weights / self.weights.sum())

    def weights_of(self, rows: Ints) -> Floats:
        return np.ones(len(rows)) if self.weights is None else self.weights[rows]

    def kish_size(self, rows: Ints) -> float:
        """The number of equal rows that are worth as much as these rows, were they independent."""
        if self.weights is None:
            return float(len(rows))
        weights = self.weights[rows]
        return float(weights.sum() if self.counted else weights.sum() ** 2 / (weights @ weights))

    def effective_size(self, rows: Ints, residuals: Floats) -> float:
        """The number of independent, equal rows whose mean is as precise as that of these rows."""
        weights, size = self.weights_of(rows), self.kish_size(rows)
        groupings = [] if self.units is None else [self.units[rows]]
        if self.time is not None:
            groupings.append(quantile_bins(self.time[rows], _PERIODS))
        sizes = [size]
        for groups in groupings:
            by_group = np.bincount(groups, weights)
            n_groups = by_group.sum() ** 2 / (by_group @ by_group)
            # Few groups tell little of how much groups differ, so they get Student's margin.
            freedom = max(n_groups - 1, 1)
            caution = (1 + 1 / freedom) * (stdtrit(freedom, 0.975) / Z_95) ** 2
            effect = self._sandwich(rows, groups, weights * residuals)
            sizes.append(max(n_groups, size / effect / caution))
        return float(min(sizes))

    def standard_error(self, rows: Ints, influence: Floats) -> float:
        """The standard error of the weighted sum of some rows' influence on an estimate."""
        weights = self.weights_of(rows)
        squares = (weights if self.counted else weights**2) @ influence**2
        return float(np.sqrt(squares * self.kish_size(rows) / self.effective_size(rows, influence)))

    def inflation(
        self,
        rows: Ints,
        contrast: Floats,
        residuals: Floats,
        errors: Floats,
        statistic: float,
        calendar: bool = False,
    ) -> float:
        """By what factor units and time overstate the χ² `statistic` of a contrast.

        Parameters
        ----------
        contrast
            Each row's weight in the comparison.
        residuals, errors
            What the null hypothesis leaves unexplained, and what the alternative does.
        calendar
            Whether the contrast is between periods. A real change would then count as serial
            dependence in `residuals`, and hide itself.
        """
        chosen = sample_rows(len(rows), _MAX_SERIAL_ROWS, 0)
        serial = self._serial(rows[chosen])
        lines = contrast[chosen], (errors if calendar else residuals)[chosen]
        # Each row of a sample has fewer neighbours, in proportion.
        thinning = len(rows) / len(chosen)
        factor = 1 + (serial.inflation(*lines).item() - 1) * thinning
        if self.units is not None:
            factor = max(factor, self._sandwich(rows, self.units[rows], contrast * residuals))
        if calendar and serial.time is not None:
            # The errors add up to nothing along the contrast, which hides their longer lags.
            periods = Serial(None, quantile_bins(serial.time, _PERIODS))
            factor = max(factor, 1 + (periods.inflation(*lines).item() - 1) * thinning)
            if factor > _HEAVY:
                # Student's t, on the errors: the statistic took the change itself for noise.
                squared = statistic / factor * (residuals @ residuals) / (errors @ errors)
                factor = max(1.0, statistic / (_PERIODS * np.log1p(squared / _PERIODS)))
        if factor > _HEAVY:
            pairs = (chosen[side] for side in serial.neighbours())
            others = [self._of_changes(rows, contrast, residuals, *pairs)]
            if self.units is not None:
                others.append(self._of_units(rows, contrast, residuals))
            # A second chance doubles the p-value.
            factor = min(factor, max(1.0, statistic / max(max(others) - 2 * np.log(2), 1e-9)))
        return factor

    def _of_changes(
        self, rows: Ints, contrast: Floats, residuals: Floats, earlier: Ints, later: Ints
    ) -> float:
        """The χ² of the changes from one row to the next, which have lost what the two share."""
        changes = (contrast[later] - contrast[earlier]) * (residuals[later] - residuals[earlier])
        if changes.sum() * (contrast @ residuals) <= 0:
            return 0.0
        variance = float(changes @ changes)
        if self.units is not None:  # The changes within one unit may still be alike.
            by_unit = np.bincount(self.units[rows[later]], changes - changes.mean())
            variance = max(variance, float(by_unit @ by_unit))
        return float(changes.sum() ** 2 / variance)

    def _of_units(self, rows: Ints, contrast: Floats, residuals: Floats) -> float:
        """The χ² of the units' means, in which a few large units do not drown all the others."""
        assert self.units is not None
        units = dense_ranks(self.units[rows])
        sizes = np.bincount(units)
        x, y = (np.bincount(units, line) / sizes for line in (contrast, residuals))
        x, y = x - x.mean(), y - y.mean()
        # A contrast with a stated reference has no other rows to centre on.
        if (x @ y) * (contrast @ residuals) <= 0 or contrast.min() >= 0:
            return 0.0
        variance = max(x**2 @ y**2, (x @ x) * (y @ y) / len(sizes))
        time = None if self.time is None else np.bincount(units, self.time[rows]) / sizes
        return float((x @ y) ** 2 / variance / Serial(time).inflation(x, y).item())

    @cached_property
    def _steps(self) -> Ints | None:
        return None if self.time is None else dense_ranks(self.time)

    def _serial(self, rows: Ints) -> Serial:
        """The lags between some rows. Tests come back to the same few sets of rows."""
        known, key = vars(self).setdefault("_serials", {}), rows.tobytes()
        parts = (None if part is None else part[rows] for part in (self._steps, self.units))
        known[key] = known.pop(key) if key in known else Serial(*parts)
        if len(known) > _REMEMBERED:
            del known[next(iter(known))]
        return known[key]

    def _sandwich(self, rows: Ints, groups: Ints, terms: Floats) -> float:
        """How many times the variance of a sum of terms exceeds that of independent rows."""
        by_group = np.bincount(groups, terms)
        by_row = terms / self.weights_of(rows) if self.counted else terms
        return max(1.0, float(by_group @ by_group) / (float(by_row @ terms) or 1.0))
