"""The true loss and its slope: from a family's kernel on the rows, or from a Gram matrix."""

from typing import Any, NamedTuple, Self

import numpy as np

from crossgrain.core.arrays import Floats, Ints
from crossgrain.core.kernels import vectorized
from crossgrain.core.linking import call, linked
from crossgrain.sparse.solver.algebra import add, clear, copy, dot
from crossgrain.sparse.solver.products import Matrix, add_rows, dot_rows
from crossgrain.sparse.solver.quadratic import Point, Quadratic, write_gram

# The coupling falls a little short, so that adding to all of a row's scores has some curvature.
_MOST_COUPLING = 1 - 1e-9
_CURVATURE = np.dtype(
    [
        ("drift", float),  # the share by which it has moved since the last refresh
        ("norm", float),  # the root of the sum of its squares over the rows
    ]
)


class Loss(NamedTuple):
    """The mean loss on some rows. Least squares with a Gram matrix needs no rows."""

    is_quadratic: bool
    columns: Matrix  # (n_columns, n_rows), centred, with the intercept's last
    offset: Floats  # of each row, or empty
    run: int  # this many rows are read twice, for scores and then the gradient, while cached
    curvature: Any  # a record of _CURVATURE, at the point last evaluated
    used: Ints  # scratch, like the next
    gradient: Floats

    @classmethod
    def blank(
        cls, is_quadratic: bool, columns: Matrix, offset: Floats, run: int, size: int
    ) -> Self:
        scratch = np.empty(size, np.int64), np.empty(size)
        return cls(is_quadratic, columns, offset, run, np.zeros(1, _CURVATURE)[0], *scratch)


@vectorized
def _list_used(coef: Floats, n_outputs: int, out: Ints) -> int:
    """List the columns that have a coefficient, and return their number."""
    count = 0
    for column in range(len(coef) // n_outputs):
        is_used = False
        for k in range(n_outputs):
            is_used |= coef[column * n_outputs + k] != 0
        out[count] = column
        count += is_used
    return count


@linked
def evaluate_gram(loss: Loss, model: Quadratic, point: Point, refresh: bool) -> float:
    """`evaluate_rows` without rows, and without the term that no coefficient changes."""
    _, coef, slope = point
    clear(slope[0])
    add(-1.0, model.data[0], slope[0])
    used = loss.used[: _list_used(coef, np.int64(1), loss.used)]
    add_rows(model.matrix, used, np.int64(0), coef, model.ones, slope)
    return (dot(coef, slope[0]) - dot(coef, model.data[0])) / 2


@linked
def evaluate_rows(loss: Loss, model: Quadratic, point: Point, refresh: bool) -> float:
    """Return the loss, and give the point its true slope and, to `refresh`, the model its own."""
    is_quadratic, columns, offset, run, summary, used, gradient = loss
    explicit, matrix, curvature, coupling, _, counting, ones, scratch, data, anchor = model[:10]
    single, kernels = model.single, model.kernels
    _, coef, slope = point
    n_outputs, n_rows = curvature.shape
    used = used[: _list_used(coef, n_outputs, used)]
    # On columns a new curvature is free. Only the groups' blocks wait for a refresh.
    renew = refresh or not (explicit or is_quadratic)
    if explicit:
        clear(slope[0])
    total = change = size = squares = 0.0
    for first in range(0, n_rows, run):
        length = min(run, n_rows - first)
        clear(scratch[: (n_outputs + 1) * length])
        work = scratch[: (2 * n_outputs + 1) * length].reshape(2 * n_outputs + 1, length)
        factors, scores, fresh = work[0], work[1 : n_outputs + 1], work[n_outputs + 1 :]
        for k in range(n_outputs if len(offset) else 0):
            copy(offset[first : first + length], scores[k])
        add_rows(columns, used, first, coef, ones, scores)
        if len(anchor):
            copy(scores, anchor[0])
        total += call(kernels.family, (scores, fresh, data, first))
        if len(anchor):
            copy(scores, anchor[1])
        if explicit:
            dot_rows(columns, counting[: len(columns.steps)], first, scores, gradient)
            add(1.0, gradient, slope[0])
        for k in range(0 if explicit else n_outputs):
            copy(scores[k], slope[k, first:])
        if n_outputs > 1:
            for k in range(n_outputs):
                add(1.0, fresh[k], factors)
            for i in range(length):
                factors[i] = _MOST_COUPLING / (factors[i] + 1e-300)
            if renew:
                copy(factors, coupling[first:])
        for k in range(n_outputs if refresh or not is_quadratic else 0):
            new, old = fresh[k], curvature[k, first:]
            for i in range(length):
                diagonal = new[i] * (1 - new[i] * factors[i])
                change += abs(diagonal - old[i] * (1 - old[i] * factors[i]))
                size += diagonal
                squares += diagonal * diagonal
            if renew:
                copy(new, old)
    if size > 0:
        summary.drift = 0.0 if refresh else change / size + renew * summary.drift
        summary.norm = np.sqrt(squares)
    for i in range(single.shape[1] if renew else 0):
        single[1, i] = curvature[0, i]
    if refresh and explicit:
        hessian = matrix.plain
        every, flat = counting[: len(coef)], hessian.reshape(hessian.size)
        write_gram(model, columns, every, flat, hessian.shape[1], np.bool_(False))
    return total
