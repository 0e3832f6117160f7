"""The labelled rows in the form that the solver takes, and the errors that score them."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from crossgrain.core.arrays import Floats, Ints
from crossgrain.sparse.design import winsorise
from crossgrain.sparse.families import Family
from crossgrain.sparse.solver import Problem


@dataclass(frozen=True)
class Outcomes:
    """The rows that have a target and a positive weight, without their features.

    Attributes
    ----------
    target
        As `family` takes it. For least squares, (value - target_mean) / target_scale.
    unclipped_target
        The same before outliers were winsorised; None if none may be.
    weights, units
        Of each row, if there are any.
    rows, n_input_rows
        Where each row stands among the input's rows, and how many those are.
    """

    family: Family
    target: np.ndarray
    unclipped_target: Floats | None
    target_mean: float
    target_scale: float
    weights: Floats | None
    units: Ints | None
    rows: Ints
    n_input_rows: int

    _BY_ROW: ClassVar = ("target", "unclipped_target", "weights", "units", "rows")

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

    def weights_of(self, rows: Ints) -> Floats:
        return np.ones(len(rows)) if self.weights is None else self.weights[rows]

    def constant(self, rows: Ints) -> Floats:
        """The scores of the constant model of some rows, shaped as one row's."""
        scores = self.family.intercept(self.own_target(rows), self.weights_of(rows))
        return scores if len(scores) == 1 else scores[None]

    def errors(self, rows: Ints, scores: Floats) -> Floats:
        """The held-out error of each of `rows`, which are the first axis of `scores`."""
        scores = np.broadcast_to(scores, (len(rows), *scores.shape[1:]))
        return self.family.errors(self.target[rows], scores, self.weights_of(rows), len(self))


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
    group_weights: Floats | None
    clipped: Ints

    @property
    def n_coefficients(self) -> int:
        return self.matrix.shape[1] * max(self.family.n_classes - 1, 1)

    def take(self, rows: Ints) -> Self:
        return replace(super().take(rows), matrix=self.features_of(rows))

    def features_of(self, rows: Ints) -> Floats:
        return self.matrix.T.take(rows, axis=1).T

    def problem(self, orthonormalize: bool) -> Problem:
        return Problem(
            self.matrix,
            self.target,
            self.groups,
            family=self.family,
            sample_weight=self.weights,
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
    for group in np.unique(training.groups[in_use]):
        members = in_use[training.groups[in_use] == group]
        block, own = training.matrix.T[members], coefs[:, members]
        covariance = np.atleast_2d(np.cov(block, aweights=training.weights, bias=True))
        variances = (own * (covariance @ own)).sum(axis=1).mean(axis=1)
        importances[:, group] = np.sqrt(variances.clip(0))
    return importances * training.target_scale
