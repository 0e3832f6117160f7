"""The labelled rows in the form that the solver takes, and the losses that score them."""

from dataclasses import dataclass, replace

import numpy as np

from crossgrain.core.arrays import Floats, Ints
from crossgrain.sparse.design import pull_in_wild_cells
from crossgrain.sparse.families import Squared, for_classes
from crossgrain.sparse.solver import Problem


@dataclass(frozen=True)
class Training:
    """Rows that have a target and a positive weight.

    Attributes
    ----------
    matrix
        The scaled features.
    target
        Class codes, or numbers as (value - target_mean) / target_scale.
    unclipped_target
        The same before wild cells were pulled in; None if none may be.
    n_classes
        Zero for a numeric target.
    weights, units
        Of each row, if the user gave them.
    groups, group_weights
        The group of each feature, and what multiplies each group's penalty.
    clipped
        The features whose values are limited in new rows.
    rows, n_input_rows
        Where each row stands among the input's rows, and how many those are.
    """

    matrix: Floats
    target: np.ndarray
    unclipped_target: Floats | None
    n_classes: int
    target_mean: float
    target_scale: float
    weights: Floats | None
    units: Ints | None
    groups: Ints
    group_weights: Floats | None
    clipped: Ints
    rows: Ints
    n_input_rows: int

    def __len__(self) -> int:
        return len(self.target)

    @property
    def n_coefficients(self) -> int:
        return self.matrix.shape[1] * max(self.n_classes - 1, 1)

    def take(self, rows: Ints) -> "Training":
        unclipped = self.unclipped_target
        return replace(
            self,
            matrix=self.features_of(rows),
            target=self.target[rows],
            unclipped_target=None if unclipped is None else unclipped[rows],
            weights=None if self.weights is None else self.weights[rows],
            units=None if self.units is None else self.units[rows],
            rows=self.rows[rows],
        )

    def alone(self, rows: Ints) -> "Training":
        """These rows as a fit on them alone would see them."""
        return replace(self.take(rows), target=self.own_target(rows))

    def own_target(self, rows: Ints) -> np.ndarray:
        """The targets of some rows, with no other row's help in telling which are wild."""
        if self.unclipped_target is None:
            return self.target[rows]
        values = self.unclipped_target[rows]
        pull_in_wild_cells(values)
        return values

    def features_of(self, rows: Ints) -> Floats:
        return self.matrix.T.take(rows, axis=1).T

    def weights_of(self, rows: Ints) -> Floats:
        return np.ones(len(rows)) if self.weights is None else self.weights[rows]

    def problem(self, orthonormalize: bool) -> Problem:
        return Problem(
            self.matrix,
            self.target,
            self.groups,
            family=for_classes(self.n_classes) if self.n_classes else Squared(),
            sample_weight=self.weights,
            group_weights=self.group_weights,
            orthonormalize=orthonormalize,
        )

    def constant_prediction(self, rows: Ints) -> Floats:
        """The mean target or the class shares of some rows, shaped as one row's prediction."""
        weights = self.weights_of(rows)
        if self.n_classes:
            return np.bincount(self.target[rows], weights, self.n_classes)[None] / weights.sum()
        return np.array([self.own_target(rows) @ weights / weights.sum()])

    def losses(self, rows: Ints, predictions: Floats, n_rows: int) -> Floats:
        """Squared error or log loss. Rows are the first axis of `predictions`, classes the last.

        `n_rows` rows cannot vouch for a probability far below 1 / n_rows. That floor also keeps
        the loss finite for a class that the other folds lack.
        """
        target = self.target[rows].reshape((-1,) + (1,) * (predictions.ndim - 1))
        if not self.n_classes:
            return (predictions - target) ** 2
        return -np.log(np.take_along_axis(predictions, target, -1)[..., 0].clip(0.1 / n_rows))


def predictions_of(scores: Floats, n_classes: int) -> Floats:
    """Turn linear predictors into numbers, or into probabilities along a last axis of classes."""
    if n_classes == 0:
        return scores
    if n_classes == 2:
        odds = np.exp(scores.clip(-700, 700))
        negative = 1 / (1 + odds)
        return np.stack([negative, odds * negative], axis=-1)
    odds = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return odds / odds.sum(axis=-1, keepdims=True)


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
