"""The three losses: all that the solver knows of them is here."""

from math import factorial
from typing import NamedTuple

import numpy as np

from crossgrain.core.arrays import Floats
from crossgrain.core.kernels import vectorized
from crossgrain.sparse.solver.algebra import (
    add,
    clear,
    clear_rows,
    copy,
    dot,
    floats,
    ints,
)
from crossgrain.sparse.solver.products import Matrix, add_rows, dot_rows
from crossgrain.sparse.solver.quadratic import Point, Quadratic, weighted_gram

LOSSES = ("squared", "logistic", "multinomial")
SQUARED, LOGISTIC, MULTINOMIAL = range(len(LOSSES))

# A run of rows is read twice, for predictions and then for the gradient, while it is cached.
_RUN = 2048
# Probabilities are kept from 0 and their sum from 1, so that every direction has some curvature.
_LEAST_SHARE = 1e-12
_MOST_SHARE = 1 - 1e-9
_EXP_SERIES = tuple(1 / factorial(power) for power in range(16, -1, -1))
_ARTANH_SERIES = tuple(1 / power for power in range(29, 0, -2))


class Loss(NamedTuple):
    """The mean loss on some rows. Least squares with a Gram matrix needs no rows."""

    kind: int
    columns: Matrix  # (n_columns, n_rows), centred, with the intercept's last
    targets: Floats  # (n_outputs, n_rows); without rows, (1, n_columns): X'y
    weights: Floats  # they sum to 1
    shares: Floats  # the class probabilities at the point last evaluated


@vectorized(allocates=True)
def evaluate(loss: Loss, model: Quadratic, point: Point) -> float:
    """Return the loss at the point, up to a constant, and give the point its true slope."""
    n_outputs, n_rows = len(loss.targets), len(loss.weights)
    used = ints(len(point.coef))
    n_used = 0
    for entry in range(len(point.coef)):
        if point.coef[entry] != 0 and (n_used == 0 or used[n_used - 1] != entry // n_outputs):
            used[n_used] = entry // n_outputs
            n_used += 1
    used = used[:n_used]

    if model.explicit:
        clear(point.slope[0])
    if n_rows == 0:
        add(-1.0, loss.targets[0], point.slope[0])
        add_rows(model.matrix, used, np.int64(0), point.coef, model.ones, point.slope)
        return (dot(point.coef, point.slope[0]) - dot(point.coef, loss.targets[0])) / 2

    total = 0.0
    gradient = floats(len(point.coef))
    for first in range(0, n_rows, _RUN):
        run = np.empty((n_outputs, min(_RUN, n_rows - first)))
        clear_rows(run)
        add_rows(loss.columns, used, first, point.coef, model.ones, run)
        targets, weights = loss.targets[0, first:], loss.weights[first:]
        if loss.kind == SQUARED:
            total += _squared(run[0], targets, weights)
        elif loss.kind == LOGISTIC:
            total += _logistic(run[0], targets, weights, loss.shares[0, first:])
        else:
            total += _multinomial(run, loss, first)
        if model.explicit:
            dot_rows(loss.columns, model.all_rows[: len(loss.columns.steps)], first, run, gradient)
            add(1.0, gradient, point.slope[0])
        else:
            for k in range(n_outputs):
                copy(run[k], point.slope[k, first:])
    return total


@vectorized
def _squared(run: Floats, targets: Floats, weights: Floats) -> float:
    """Sum the loss over a run of linear predictors, and replace each by its derivative."""
    total = 0.0
    for i in range(len(run)):
        total += weights[i] * run[i] * (run[i] / 2 - targets[i])
        run[i] = weights[i] * (run[i] - targets[i])
    return total


@vectorized
def _logistic(run: Floats, targets: Floats, weights: Floats, shares: Floats) -> float:
    """As `_squared`, and note the probabilities."""
    total = 0.0
    for i in range(len(run)):
        odds = _decay(abs(run[i]))
        shares[i] = (1.0 if run[i] > 0 else odds) / (1 + odds)
        total += weights[i] * (_log1p(odds) + max(run[i], 0.0) - targets[i] * run[i])
        run[i] = weights[i] * (shares[i] - targets[i])
    return total


@vectorized(allocates=True)
def _multinomial(run: Floats, loss: Loss, first: int) -> float:
    """As `_logistic`, for the rows from `first` on, a class at a time so that it vectorises."""
    n_classes, length = run.shape
    weights, total = loss.weights[first:], 0.0
    top, mass = floats(length), floats(length)
    copy(run[0], top)
    clear(mass)
    for k in range(n_classes):
        for i in range(length):
            top[i] = max(top[i], run[k, i])
    for k in range(n_classes):
        predictors, targets = run[k], loss.targets[k, first:]
        for i in range(length):
            gap = top[i] - predictors[i]
            total += weights[i] * targets[i] * gap
            predictors[i] = _decay(gap)
        add(1.0, predictors, mass)
    for i in range(length):
        total += weights[i] * np.log(mass[i])
    for k in range(n_classes):
        odds, targets, shares = run[k], loss.targets[k, first:], loss.shares[k, first:]
        for i in range(length):
            shares[i] = odds[i] / mass[i]
            odds[i] = weights[i] * (shares[i] - targets[i])
    return total


@vectorized
def _decay(x: float) -> float:
    """Return exp(−x) for x ≥ 0, to within 1e-14. Unlike the library's, this vectorises."""
    small, value = min(x, 50.0) / -64, 0.0
    for term in _EXP_SERIES:
        value = value * small + term
    return value**64


@vectorized
def _log1p(x: float) -> float:
    """Return ln(1 + x) = 2·artanh(x / (2 + x)) for x in [0, 1]."""
    small, value = x / (2 + x), 0.0
    for term in _ARTANH_SERIES:
        value = value * (small * small) + term
    return 2 * small * value


@vectorized
def curvature_drift(loss: Loss, model: Quadratic) -> float:
    """Return the share by which the model's curvature differs from that last evaluated."""
    change = total = 0.0
    for k in range(len(loss.shares)):
        for i in range(len(loss.weights)):
            old, new = model.shares[k, i], loss.shares[k, i]
            change += loss.weights[i] * abs(old * (1 - old) - new * (1 - new))
            total += loss.weights[i] * new * (1 - new)
    return change / (total + _LEAST_SHARE)


@vectorized(allocates=True)
def take_curvature(loss: Loss, model: Quadratic) -> None:
    """Give the model the curvature of the point last evaluated."""
    for k in range(len(loss.shares)):
        for i in range(len(loss.weights)):
            share = model.shares[k, i] = max(loss.shares[k, i], _LEAST_SHARE) * _MOST_SHARE
            model.curvature[k, i] = loss.weights[i] * share
            if loss.kind == LOGISTIC:
                model.curvature[k, i] *= 1 - share
    if model.explicit:
        every = model.all_rows[: len(loss.columns.steps)]
        flat = model.matrix.plain.reshape(model.matrix.plain.size)
        weighted_gram(loss.columns, every, model.curvature, model.shares, flat)
