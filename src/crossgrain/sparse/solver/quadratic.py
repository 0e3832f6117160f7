"""The quadratic model of a loss, in one of two forms that the rest of the solver cannot tell apart.

With few columns the model keeps its Hessian, and a point's `slope` is the gradient itself. With
many, it keeps the columns and each row's curvature, and the `slope` is the derivative by each
row's score. Either way a step changes the slope linearly (`push`), and the slope gives any part
of the gradient (`read_gradient`).

Pushes come between `begin_pushes` and `end_pushes`. The model of packed columns may be `rough`: its
Hessian and its pushes are then in single precision, and pushes read the coarse copy.

Coefficients are flat: that of column j for output k is at j·n_outputs + k.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from crossgrain.core.arrays import Floats, Ints
from crossgrain.core.kernels import vectorized
from crossgrain.core.linking import call, linked
from crossgrain.sparse.solver.algebra import add_gram, clear, copy, write_single_gram
from crossgrain.sparse.solver.products import Matrix, add_rows, dot_rows

# Rows are weighted and multiplied in runs that stay in the cache.
RUN = 512
# The step in the scores over which a gradient is differenced, and the share of the diagonal
# curvature that is kept to outweigh the error of that.
_DIFFERENCE, _KEPT_DIAGONAL = 1e-7, 1e-5
# This share of its diagonal keeps a Hessian in single precision definite.
_ROUGH_RIDGE = 1e-5
# A row's Hessian is at most twice its diagonal. This keeps over half of it after over-relaxation.
_MARGIN_APART = 1.2


class Point(NamedTuple):
    """Coefficients and their slope, as views of one array so that they move together."""

    both: Floats
    coef: Floats
    slope: Floats


class Quadratic(NamedTuple):
    """The Hessian X'WX, where a row with curvature c has W = diag(c) − coupling·cc'."""

    explicit: bool  # whether `matrix` is the Hessian, not the columns
    matrix: Matrix
    curvature: Floats  # (n_outputs, n_rows)
    coupling: Floats  # of each row; empty with one output
    row_starts: Ints  # group g holds the rows row_starts[g]:row_starts[g + 1] of `matrix`
    counting: Ints  # 0, 1, 2, ...: its slices are lists of rows or of coefficients
    ones: Floats
    scratch: Floats
    data: Floats  # the family's; without rows, (1, n_columns): X'y
    # If rows are not separable: the scores last evaluated, their gradient, and three of scratch.
    anchor: Floats
    single: NDArray[np.float32]  # the slope and the curvature, if pushes may be rough
    coarse: NDArray[np.int16]  # and the columns that those read
    coarse_steps: Floats
    kernels: Any  # a record of the linked kernels' addresses, and of whether the model is `rough`


@vectorized
def read_gradient(model: Quadratic, rows: Ints, slope: Floats, out: Floats, rough: bool) -> None:
    """Fill in the gradient for these rows of the model's matrix."""
    if model.explicit:
        for row in rows:
            out[row] = slope[0, row]
    elif rough:
        arguments = model.coarse, model.coarse_steps, rows, np.int64(0), model.single[:1], out
        call(model.kernels.dot_single, arguments)
    else:
        dot_rows(model.matrix, rows, np.int64(0), slope, out)


@vectorized
def push(model: Quadratic, rows: Ints, step: Floats, slope: Floats) -> None:
    """Add to `slope` the effect of a step in the coefficients of these rows."""
    if len(slope) > 1:
        call(model.kernels.push_outputs, (model, rows, step, slope))
    elif model.kernels.rough and not model.explicit:
        single = model.single
        arguments = model.coarse, model.coarse_steps, rows, np.int64(0), step, single[1], single[:1]
        call(model.kernels.add_single, arguments)
    else:
        weights = model.ones if model.explicit else model.curvature[0]
        add_rows(model.matrix, rows, np.int64(0), step, weights, slope)


@linked
def push_outputs(model: Quadratic, rows: Ints, step: Floats, slope: Floats) -> float:
    """`push` for several outputs, a run of rows at a time."""
    _, matrix, curvature, coupling, _, _, ones, scratch = model[:8]
    n_outputs, n_rows = slope.shape
    for first in range(0, n_rows, RUN):
        length = min(RUN, n_rows - first)
        mean, change, factors = scratch[:length], scratch[length:], coupling[first:]
        # The change of scores is scale·row: for a lone column, that column serves every output.
        is_lone = len(rows) == 1
        height = 1 if is_lone else n_outputs
        clear(scratch[: (height + 1) * length])
        changes = change[: height * length].reshape(height, length)
        if is_lone:
            _weigh_row(matrix, rows[0], first, ones[:length], change)
        else:
            add_rows(matrix, rows, first, step, ones, changes)
        scales = step[rows[0] * n_outputs :] if is_lone else ones
        for k in range(n_outputs):
            own, row, scale = curvature[k, first:], changes[k % height], scales[k * is_lone]
            for i in range(length):
                mean[i] += own[i] * scale * row[i]
        for i in range(length):
            mean[i] *= factors[i]
        for k in range(n_outputs):
            own, row, scale = curvature[k, first:], changes[k % height], scales[k * is_lone]
            target = slope[k, first:]
            for i in range(length):
                target[i] += own[i] * (scale * row[i] - mean[i])
    return 0.0


@linked
def begin_pushes(model: Quadratic, slope: Floats) -> float:
    if len(model.anchor):
        copy(slope, model.anchor[2])
    single = model.single
    for i in range(single.shape[1] if model.kernels.rough else 0):
        single[0, i] = slope[0, i]
    return 0.0


@linked
def end_pushes(model: Quadratic, slope: Floats) -> float:
    """Bring the slope up to date, with what each row's change does to the other rows."""
    single, kernels = model.single, model.kernels
    for i in range(single.shape[1] if kernels.rough else 0):
        slope[0, i] += single[0, i] - np.float32(slope[0, i])
    if len(model.anchor):
        call(kernels.couple_rows, (model, slope))
        call(kernels.begin_pushes, (model, slope))
    return 0.0


@linked
def couple_rows(model: Quadratic, slope: Floats) -> float:
    """Replace the diagonal curvature's change of slope by a difference of the family's gradient."""
    anchor, curvature, now = model.anchor, model.curvature[0], slope[0]
    scores, gradient, before, moved = anchor[0], anchor[1], anchor[2], anchor[3]
    squares = 1e-200
    for i in range(len(now)):
        moved[i] = (now[i] - before[i]) / (curvature[i] + 1e-300)
        squares += moved[i] * moved[i]
    step = _DIFFERENCE * np.sqrt(len(now) / squares)
    for i in range(len(now)):
        moved[i] = scores[i] + step * moved[i]
    call(model.kernels.family, (anchor[3:4], anchor[4:], model.data, np.int64(0)))
    for i in range(len(now)):
        whole = before[i] + (moved[i] - gradient[i]) / step
        now[i] = whole + _KEPT_DIAGONAL * (now[i] - whole)
    return 0.0


@vectorized
def read_hessian(model: Quadratic, entries: Ints, out: Floats, apart: bool) -> None:
    """Write the Hessian among these coefficients to the flat `out`.

    With outputs `apart`, a matrix that is over half the Hessian will do: its part for each output.
    """
    size, hessian = len(entries), model.matrix.plain
    if model.explicit:
        for a in range(size):
            for b in range(size):
                out[a * size + b] = hessian[entries[a], entries[b]]
    else:
        write_gram(model, model.matrix, entries, out, size, apart)


@vectorized
def write_gram(
    model: Quadratic, columns: Matrix, entries: Ints, out: Floats, stride: int, apart: bool
) -> None:
    """Write X'WX among these coefficients to the flat `out`, whose rows are `stride` apart."""
    kernels, size = model.kernels, len(entries)
    for a in range(size):
        clear(out[a * stride : a * stride + a + 1])
    kernel = kernels.rough_gram if kernels.rough and size > 1 else kernels.weighted_gram
    call(kernel, (model.curvature, model.coupling, columns, entries, out, stride, apart))
    for a in range(size):
        for b in range(a):
            out[b * stride + a] = out[a * stride + b]


@linked(allocates=True)
def rough_gram(
    curvature: Floats,
    coupling: Floats,
    columns: Matrix,
    entries: Ints,
    out: Floats,
    stride: int,
    apart: bool,
) -> float:
    """`weighted_gram` for packed columns and one output, summing each run in single precision."""
    (_, packed, steps, _, _), size = columns, len(entries)
    run, gram = np.empty((size + 1, RUN), np.float32), np.empty((size, size), np.float32)
    for first in range(0, curvature.shape[1], RUN):
        squares, roots = curvature[0, first : first + RUN], run[size]
        for i in range(len(squares)):
            roots[i] = np.sqrt(np.float32(squares[i]))
        for a in range(size):
            cells = packed[entries[a], first:]
            for i in range(len(squares)):
                run[a, i] = roots[i] * np.float32(cells[i])
        write_single_gram(run[:size], len(squares), gram)
        for a in range(size):
            row = out[a * stride :]
            for b in range(a + 1):
                row[b] += gram[a, b]
    for a in range(size):
        out[a * stride + a] *= 1 + _ROUGH_RIDGE
        for b in range(a + 1):
            out[a * stride + b] *= steps[entries[a]] * steps[entries[b]]
    return 0.0


@linked(allocates=True)
def weighted_gram(
    curvature: Floats,
    coupling: Floats,
    columns: Matrix,
    entries: Ints,
    out: Floats,
    stride: int,
    apart: bool,
) -> float:
    """Add X'WX to the lower triangle: a Gram matrix for each output, less one for them all."""
    (n_outputs, n_rows), size = curvature.shape, len(entries)
    run, roots, own = np.empty((size, RUN)), np.empty(RUN), np.empty(size, np.int64)
    ones = np.empty(RUN)
    for i in range(RUN):
        ones[i] = 1.0
    gram = out if n_outputs == 1 else np.empty(size * stride)
    for output in range(n_outputs + (n_outputs > 1 and not apart)):
        is_coupling, count = output == n_outputs, 0
        for a in range(size):
            if is_coupling or entries[a] % n_outputs == output:
                clear(gram[count * stride : count * stride + count + 1])
                own[count] = a
                count += 1
        for first in range(0, n_rows if count else 0, RUN):
            length = min(RUN, n_rows - first)
            squares = coupling[first:] if is_coupling else curvature[output, first:]
            for i in range(length):
                roots[i] = squares[i]
            for i in range(length if apart else 0):
                roots[i] *= _MARGIN_APART * (1 - roots[i] * coupling[first + i])
            if count == 1 and not is_coupling:  # One sum, for which BLAS is slow.
                row, total = run[0], 0.0
                _weigh_row(columns, entries[own[0]] // n_outputs, first, ones[:length], row)
                for i in range(length):
                    total += roots[i] * row[i] * row[i]
                gram[0] += total
                continue
            for i in range(length):
                roots[i] = np.sqrt(roots[i])
            for a in range(count):
                column, k = divmod(entries[own[a]], n_outputs)
                row, factors = run[a], curvature[k, first:]
                _weigh_row(columns, column, first, roots[:length], row)
                for i in range(length if is_coupling else 0):
                    row[i] *= factors[i]
            add_gram(-1.0 if is_coupling else 1.0, run[:count], length, gram, stride)
        for a in range(count if n_outputs > 1 else 0):
            for b in range(a + 1):
                out[own[a] * stride + own[b]] += gram[a * stride + b]
    return 0.0


@vectorized
def _weigh_row(matrix: Matrix, row: int, first: int, weights: Floats, out: Floats) -> None:
    """out = weights·matrix[row, first:], entry by entry."""
    step = matrix.steps[row]
    if len(matrix.packed):
        packed = matrix.packed[row, first:]
        for i in range(len(weights)):
            out[i] = step * weights[i] * packed[i]
    else:
        plain = matrix.plain[row, first:]
        for i in range(len(weights)):
            out[i] = weights[i] * plain[i]
