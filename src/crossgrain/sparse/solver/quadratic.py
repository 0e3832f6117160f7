"""The quadratic model of a loss, in one of two forms that the rest of the solver cannot tell apart.

With few columns the model keeps its Hessian, and a point's `slope` is the gradient itself. With
many, it keeps the columns and each row's curvature, and the `slope` is the derivative by each
row's linear predictor. Either way a step changes the slope linearly (`push`), and the slope
gives any part of the gradient (`read_gradient`).

Coefficients are flat: that of column j for output k is at j·n_outputs + k.
"""

from typing import NamedTuple

import numpy as np

from crossgrain.core.arrays import Floats, Ints
from crossgrain.core.kernels import pasted, vectorized
from crossgrain.sparse.solver.algebra import add_gram, clear
from crossgrain.sparse.solver.products import Matrix, add_rows, dot_rows, weigh_row

# Rows are weighted and multiplied in runs that stay in the cache.
_RUN = 512


class Point(NamedTuple):
    """Coefficients and their slope, as views of one array so that they move together."""

    both: Floats
    coef: Floats
    slope: Floats


class Quadratic(NamedTuple):
    """The Hessian X'WX. Row i has W = curvature[0, i], or diag(c) − c·shares' with classes."""

    explicit: bool  # whether `matrix` is the Hessian, not the columns
    matrix: Matrix
    curvature: Floats  # (n_outputs, n_rows)
    shares: Floats  # the class probabilities at which the curvature was taken, and a row of scratch
    row_starts: Ints  # group g holds the rows row_starts[g]:row_starts[g + 1] of `matrix`
    all_rows: Ints  # 0, 1, 2, ...: its slices are the lists of rows that products take
    ones: Floats
    scratch: Floats  # shaped like a slope, and zero between calls


@pasted
def read_gradient(model: Quadratic, rows: Ints, slope: Floats, out: Floats) -> None:
    """Fill in the gradient for these rows of the model's matrix."""
    if model.explicit:
        for row in rows:
            out[row] = slope[0, row]
    else:
        dot_rows(model.matrix, rows, np.int64(0), slope, out)


@pasted
def push(model: Quadratic, rows: Ints, step: Floats, slope: Floats) -> None:
    """Add to `slope` the effect of a step in the coefficients of these rows."""
    mixed = len(slope) > 1
    weights = model.ones if model.explicit or mixed else model.curvature[0]
    add_rows(model.matrix, rows, np.int64(0), step, weights, model.scratch if mixed else slope)
    if mixed:
        _mix_classes(model.scratch, model.curvature, model.shares, slope)


@vectorized
def _mix_classes(change: Floats, curvature: Floats, shares: Floats, slope: Floats) -> None:
    """Add W·change to the slope, and leave `change` at zero."""
    n_classes, n_rows = change.shape
    mean = shares[n_classes]
    clear(mean)
    for k in range(n_classes):
        for i in range(n_rows):
            mean[i] += shares[k, i] * change[k, i]
    for k in range(n_classes):
        for i in range(n_rows):
            slope[k, i] += curvature[k, i] * (change[k, i] - mean[i])
            change[k, i] = 0.0


@pasted
def read_hessian(model: Quadratic, rows: Ints, out: Floats) -> None:
    """Write the Hessian among these rows of the model's matrix to the flat `out`."""
    if model.explicit:
        for a in range(len(rows)):
            for b in range(len(rows)):
                out[a * len(rows) + b] = model.matrix.plain[rows[a], rows[b]]
    else:
        weighted_gram(model.matrix, rows, model.curvature, model.shares, out)


@vectorized(allocates=True)
def weighted_gram(
    columns: Matrix, chosen: Ints, curvature: Floats, shares: Floats, out: Floats
) -> None:
    """Write X'WX for the chosen columns to the flat `out`, one pair of outputs at a time."""
    n_outputs, n_rows = curvature.shape
    count = len(chosen)
    size = count * n_outputs
    roots, run, gram = np.empty(_RUN), np.empty((count, _RUN)), np.empty((count, count))
    for k in range(n_outputs):
        for other in range(k + 1):
            for a in range(count):
                for b in range(a + 1):
                    gram[a, b] = 0.0
            for first in range(0, n_rows, _RUN):
                length = min(_RUN, n_rows - first)
                for i in range(length):
                    share = shares[other, first + i] if n_outputs > 1 else 0.0
                    roots[i] = np.sqrt(curvature[k, first + i] * abs((k == other) - share))
                for a in range(count):
                    weigh_row(columns, chosen[a], first, roots[:length], run[a])
                add_gram(run, length, gram)
            sign = 1.0 if k == other else -1.0
            for a in range(count):
                for b in range(count):
                    value = sign * gram[max(a, b), min(a, b)]
                    out[(a * n_outputs + k) * size + b * n_outputs + other] = value
                    out[(a * n_outputs + other) * size + b * n_outputs + k] = value
