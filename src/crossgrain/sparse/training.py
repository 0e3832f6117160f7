"""The labelled rows in the form that the solver takes, and the errors that score them."""

from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from scipy.sparse import csr_array

from crossgrain.core.arrays import Floats, Ints
from crossgrain.dependence.serial import Serial, in_time, is_serial
from crossgrain.sparse.basis import Basis
from crossgrain.sparse.design import winsorise
from crossgrain.sparse.families import Family
from crossgrain.sparse.solver import Problem
from crossgrain.sparse.solver.prepared import take_rows
from crossgrain.table import Column, Kind

_SERIAL_Z, _FAINT = 2.5, 0.25
_ROWS_PER_BEND = 20
_RUN = 4096


@dataclass(frozen=True)
class Outcomes:
    """The rows that have a target and a positive weight, without their features.

    Attributes
    ----------
    target
        As `family` takes it. For least squares, (value - target_mean) / target_scale.
    unclipped_target
        The same before outliers were winsorised; None if none may be.
    weights, offset, units, time
        Of each row, if there are any. The offset is the logarithm of the exposure.
    rows, n_input_rows
        Where each row stands among the input's rows, and how many those are.
    class_ranks
        The place of each class on their scale, if they have one.
    """

    family: Family
    target: np.ndarray
    unclipped_target: Floats | None
    target_mean: float
    target_scale: float
    weights: Floats | None
    offset: Floats | None
    units: Ints | None
    time: Floats | None
    rows: Ints
    n_input_rows: int
    class_ranks: Ints | None = field(default=None, kw_only=True)

    _BY_ROW: ClassVar = ("target", "unclipped_target", "weights", "offset", "units", "time", "rows")

    def __len__(self) -> int:
        return len(self.target)

    def take(self, rows: Ints) -> Self:
        by_row = ((name, getattr(self, name)) for name in self._BY_ROW)
        return replace(self, **{name: cells[rows] for name, cells in by_row if cells is not None})

    def alone(self, rows: Ints) -> Self:
        """These rows as a fit on them alone would see them."""
        return replace(self.take(rows), target=self.own_target(rows))

    def own_target(self, rows: Ints) -> np.ndarray:
        """The targets of some rows, with no other row's help in telling which are outliers."""
        if self.unclipped_target is None:
            return self.target[rows]
        values = self.unclipped_target[rows]
        winsorise(values)
        return values

    def weights_of(self, rows: Ints | slice) -> Floats:
        return np.ones(len(self.rows[rows])) if self.weights is None else self.weights[rows]

    def constant(self, rows: Ints) -> Floats:
        """The scores of the constant model of some rows, shaped as one row's."""
        offset = None if self.offset is None else self.offset[rows]
        scores = self.family.intercept(self.own_target(rows), self.weights_of(rows), offset)
        return scores if len(scores) == 1 else scores[None]

    def with_offset(self, rows: Ints | slice, scores: Floats) -> Floats:
        """Complete the scores of `rows`, which are their first axis. One row stands for all."""
        scores = np.broadcast_to(scores, (len(self.rows[rows]), *scores.shape[1:]))
        return scores if self.offset is None else (scores.T + self.offset[rows]).T

    def errors(self, rows: Ints | slice, scores: Floats) -> Floats:
        """The held-out error of each of `rows`."""
        scores = self.with_offset(rows, scores)
        return self.family.errors(self.target[rows], scores, self.weights_of(rows), len(self))

    def derivatives(self, scores: Floats) -> tuple[Floats, Floats]:
        """The weighted residuals and curvatures of all rows, with a column for each output."""
        scores = self.with_offset(slice(None), scores).reshape(len(self), -1)
        gradient, curvature = self.family.derivatives(self.target, scores, self.weights)
        return -gradient, curvature

    @cached_property
    def serial(self) -> Serial:
        return Serial(self.time, self.units)

    @cached_property
    def is_serial(self) -> bool:
        """Whether the target measurably resembles that of the row before it in time, or drifts."""
        if self.time is None:
            return False
        residuals, order = self.deviations(), in_time(np.ones(len(self), bool), self.time)
        return self._memory(residuals)[1] > _SERIAL_Z or is_serial(residuals[order].T)

    @property
    def is_series(self) -> bool:
        """Whether the rows are one series, whose folds are stretches of time."""
        return self.units is None and self.is_serial

    @property
    def is_curve_of_time(self) -> bool:
        """Whether a smooth curve of time leaves independent residuals, as no random walk does."""
        if self.time is None:
            return False
        basis, residuals = Basis.of(Column("time", 0, Kind.NUMBER), self.time), self.deviations()
        places, count = basis.locate(self.time), 1 + len(self) // _ROWS_PER_BEND
        shapes = np.hstack([basis.straight, basis.curve, basis.detail])[:, :count]
        totals = np.column_stack([places.total(own, len(shapes)) for own in residuals.T])
        slopes = shapes.T @ totals / (len(self) * basis.shares @ shapes**2)[:, None].clip(1e-100)
        correlation, z = self._memory(residuals - places.read(shapes @ slopes))
        return correlation < _FAINT and z <= _SERIAL_Z

    def deviations(self) -> Floats:
        """The constant model's residuals, scaled so that no exposure makes a row noisier."""
        residuals, variances = self.derivatives(self.constant(np.arange(len(self))))
        if self.offset is None:
            return residuals
        # A rate that varies between rows adds to a count's variance with the square of its mean.
        shares = variances / variances.mean()
        excess = max(np.sum(residuals**2 / shares - variances / shares) / shares.sum(), 0)
        return residuals / np.sqrt(variances + excess * shares**2).clip(1e-100)

    def _memory(self, residuals: Floats) -> tuple[float, float]:
        """The correlation of neighbours in time, and its z statistic."""
        earlier, later = Serial(self.time).neighbours()
        products = np.vecdot(residuals[earlier], residuals[later])
        sizes = np.sum(residuals**2) / 2, np.sqrt(products @ products)
        return products.sum() / (sizes[0] or 1), products.sum() / (sizes[1] or 1)

    @cached_property
    def unit_numbers(self) -> Ints:
        """Each row's unit, counted from 0 with none skipped."""
        if self.units is None:
            return np.arange(len(self))
        return np.unique(self.units, return_inverse=True)[1]

    @property
    def n_units(self) -> int:
        return int(self.unit_numbers.max()) + 1

    def unit_sums(self, values: Floats) -> Floats:
        """Add up the rows of each unit."""
        if self.units is None:
            return values
        rows = np.arange(len(self))
        return csr_array((np.ones(len(self)), (self.unit_numbers, rows))) @ values


@dataclass(frozen=True)
class Training(Outcomes):
    """The same rows with their features.

    Attributes
    ----------
    matrix
        The scaled features.
    groups, group_weights
        The group of each feature, and what multiplies each group's penalty.
    clipped
        The features whose values are limited in new rows.
    """

    matrix: Floats
    groups: Ints
    group_weights: Floats | None = None
    clipped: Ints = field(default_factory=lambda: np.empty(0, np.int64))

    @classmethod
    def of(cls, outcomes: Outcomes, matrix: Floats, **layout: Any) -> Self:
        own = {field.name: getattr(outcomes, field.name) for field in fields(Outcomes)}
        return cls(**own, matrix=matrix, **layout)

    @property
    def n_coefficients(self) -> int:
        return self.matrix.shape[1] * max(self.family.n_classes - 1, 1)

    def take(self, rows: Ints) -> Self:
        return replace(super().take(rows), matrix=take_rows(self.matrix, rows))

    def problem(self, orthonormalize: bool) -> Problem:
        return Problem(
            self.matrix,
            self.target,
            self.groups,
            family=self.family,
            sample_weight=self.weights,
            offset=self.offset,
            group_weights=self.group_weights,
            orthonormalize=orthonormalize,
        )


def group_importances(training: Training, coefs: Floats) -> Floats:
    """The standard deviation of each group's part of the linear predictor, for each of `coefs`.

    With several classes, it is the root mean square over the classes.
    """
    coefs = coefs.reshape(*coefs.shape[:2], -1)
    importances = np.zeros((len(coefs), training.groups.max() + 1))
    in_use = np.flatnonzero(coefs.any(axis=(0, 2)))
    weights = training.weights_of(slice(None))
    weights = weights / weights.sum()
    for group in np.unique(training.groups[in_use]):
        members = in_use[training.groups[in_use] == group]
        own, means = coefs[:, members], np.zeros(len(members))
        covariance = np.zeros((len(members), len(members)))
        for first in range(0, len(training), _RUN):
            run = training.matrix.T[members, first : first + _RUN]
            weighted = run * weights[first : first + _RUN]
            means += weighted.sum(axis=1)
            covariance += weighted @ run.T
        covariance -= np.outer(means, means)  # The features are centred, so this costs no digits.
        variances = (own * (covariance @ own)).sum(axis=1).mean(axis=1)
        importances[:, group] = np.sqrt(variances.clip(0))
    return importances * training.target_scale
