"""The three losses: all that the solver knows of them is here."""

from typing import NamedTuple

import numpy as np
from numba import njit

from crossgrain.core.arrays import Floats, Ints
from crossgrain.sparse.solver.algebra import INNER, LEAF, add, add_rows, clear, copy, dot, dot_rows
from crossgrain.sparse.solver.quadratic import Point, Quadratic, weighted_gram

SQUARED, LOGISTIC, MULTINOMIAL = range(3)

# A run of rows is read twice, for predictions and then for the gradient, while it is cached.
_RUN = 2048
# Keeps a little curvature in rows that are fitted perfectly, so that steps stay finite.
_LEAST_SHARE = 1e-12


class Loss(NamedTuple):
    """The mean loss on some rows. Least squares with a Gram matrix needs no rows."""

    kind: int
    columns: Floats  # (n_columns, n_rows), centred, with the intercept's last
    targets: Floats  # (n_outputs, n_rows); without rows, (1, n_columns): X'y
    weights: Floats  # they sum to 1
    fitted: Floats  # the mean of each target at the point last evaluated


@njit(**INNER)
def evaluate(loss: Loss, model: Quadratic, point: Point) -> float:
    """Return the loss at the point, up to a constant, and give the point its true slope."""
    n_outputs, n_rows = len(loss.targets), len(loss.weights)
    used = np.empty(len(point.coef) // n_outputs, np.int64)
    n_used = 0
    for column in range(len(used)):
        coef = point.coef[column * n_outputs : (column + 1) * n_outputs]
        used[n_used] = column
        n_used += dot(coef, coef) > 0
    used = used[:n_used]

    if model.explicit:
        clear(point.slope[0])
    if n_rows == 0:
        add(-1.0, loss.targets[0], point.slope[0])
        add_rows(model.matrix, used, np.int64(0), point.coef, point.slope)
        return (dot(point.coef, point.slope[0]) - dot(point.coef, loss.targets[0])) / 2

    total = 0.0
    gradient = np.empty(len(point.coef))
    for first in range(0, n_rows, _RUN):
        run = np.empty((n_outputs, min(_RUN, n_rows - first)))
        for k in range(n_outputs):
            clear(run[k])
        add_rows(loss.columns, used, first, point.coef, run)
        total += _differentiate(loss, first, run)
        if model.explicit:
            dot_rows(loss.columns, model.all_rows[: len(loss.columns)], first, run, gradient)
            add(1.0, gradient, point.slope[0])
        else:
            for k in range(n_outputs):
                copy(run[k], point.slope[k, first:])
    return total


@njit(**LEAF)
def _differentiate(loss: Loss, first: int, run: Floats) -> float:
    """Sum the loss over a run of linear predictors, and replace each by its derivative."""
    n_outputs, length = run.shape
    total = 0.0
    for i in range(length):
        row = first + i
        if loss.kind == SQUARED:
            loss.fitted[0, row] = run[0, i]
            value = run[0, i] * (run[0, i] / 2 - loss.targets[0, row])
        elif loss.kind == LOGISTIC:
            odds = np.exp(-abs(run[0, i]))
            loss.fitted[0, row] = (1.0 if run[0, i] > 0 else odds) / (1 + odds)
            value = np.log(1 + odds) + max(run[0, i], 0.0) - loss.targets[0, row] * run[0, i]
        else:
            top, mass, value = -np.inf, 0.0, 0.0
            for k in range(n_outputs):
                top = max(top, run[k, i])
            for k in range(n_outputs):
                loss.fitted[k, row] = np.exp(run[k, i] - top)
                mass += loss.fitted[k, row]
                value += loss.targets[k, row] * (top - run[k, i])
            for k in range(n_outputs):
                loss.fitted[k, row] /= mass
            value += np.log(mass)
        total += loss.weights[row] * value
        for k in range(n_outputs):
            run[k, i] = loss.weights[row] * (loss.fitted[k, row] - loss.targets[k, row])
    return total


@njit(**LEAF)
def _curvature(kind: int, fitted: float) -> float:
    return max(fitted * (1 - fitted) if kind == LOGISTIC else fitted, _LEAST_SHARE)


@njit(**LEAF)
def curvature_drift(loss: Loss, model: Quadratic) -> float:
    """Return the share by which the model's curvature differs from that last evaluated."""
    if loss.kind == SQUARED:
        return 0.0
    change = total = 0.0
    for k in range(len(loss.fitted)):
        for i in range(len(loss.weights)):
            old, new = model.shares[k, i], loss.fitted[k, i]
            change += loss.weights[i] * abs(old * (1 - old) - new * (1 - new))
            total += loss.weights[i] * new * (1 - new)
    return change / (total + _LEAST_SHARE)


@njit(**INNER)
def take_curvature(loss: Loss, model: Quadratic) -> None:
    """Give the model the curvature of the point last evaluated."""
    for k in range(len(loss.fitted)):
        copy(loss.fitted[k], model.shares[k])
        for i in range(len(loss.weights)):
            model.curvature[k, i] = loss.weights[i] * _curvature(loss.kind, loss.fitted[k, i])
    if model.explicit:
        every: Ints = model.all_rows[: len(loss.columns)]
        flat = model.matrix.reshape(model.matrix.size)
        weighted_gram(loss.columns, every, model.curvature, model.shares, flat)
