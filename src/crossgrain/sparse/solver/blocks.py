"""Block coordinate descent: minimise the model over one group at a time.

Sweeps never raise the objective, and they decide which coefficients are zero.
"""

from typing import NamedTuple, Self

import numpy as np

from crossgrain.core.arrays import Floats, Ints, Mask
from crossgrain.core.errors import InputError
from crossgrain.core.kernels import inlined, vectorized
from crossgrain.core.linking import call, linked
from crossgrain.sparse.solver.algebra import add, clear, copy, eigendecompose, short_dot
from crossgrain.sparse.solver.penalty import Penalty, shrink, shrunk_norm, violation
from crossgrain.sparse.solver.quadratic import Point, Quadratic, push, read_gradient, read_hessian

# Curvature below this share of a block's largest is rounding, and is raised to it.
FLATTEST = 1e-11
# Beyond this size, an eigenbasis costs more than it saves.
_WIDEST_EXACT = 64
_CYCLES = 3
# With more outputs, or if it is that wide, a block leaves out their coupling. That would cost their
# square.
_MOST_COUPLED = 10
# Over-relaxation: on columns, sweeps converge sooner if they take this share of a block's
# curvature. Any share above ½ still lowers the objective.
_RELAXATION = 0.87
_MAX_CELLS = 2**29


class Blocks(NamedTuple):
    """Each group's own Hessian and its eigenbasis, worked out when the group first moves."""

    ready: Mask
    offsets: Ints  # group g holds offsets[g]:offsets[g + 1] of the flat matrices
    hessians: Floats
    eigenvectors: Floats
    eigenvalues: Floats
    gradient: Floats  # scratch, like the next two: one entry for each coefficient
    step: Floats
    pull: Floats
    work: Floats  # for LAPACK

    @classmethod
    def blank(cls, penalty: Penalty) -> Self:
        offsets = np.append(0, np.cumsum(np.diff(penalty.starts) ** 2))
        if offsets[-1] > _MAX_CELLS:
            raise InputError(
                f"The groups are too wide: the squares of their numbers of coefficients add up to "
                f"{offsets[-1]:,}, and the limit is {_MAX_CELLS:,}."
            )
        hessians, eigenvectors = np.empty((2, offsets[-1]))
        values, gradient, step, pull = np.zeros((4, penalty.starts[-1]))
        ready, work = np.zeros(len(penalty.l2), bool), np.empty(40 * _WIDEST_EXACT)
        return cls(ready, offsets, hessians, eigenvectors, values, gradient, step, pull, work)


@linked
def prepare_block(model: Quadratic, penalty: Penalty, blocks: Blocks, group: int) -> float:
    """Work out a group's Hessian and, if it can be minimised exactly, its eigenbasis."""
    begin, end = blocks.offsets[group], blocks.offsets[group + 1]
    entries = model.counting[penalty.starts[group] : penalty.starts[group + 1]]
    n_outputs = len(model.curvature)
    apart = n_outputs > _MOST_COUPLED or (n_outputs > 1 and len(entries) > _WIDEST_EXACT)
    read_hessian(model, entries, blocks.hessians[begin:end], apart)
    if not model.explicit:
        for j in range(begin, end):
            blocks.hessians[j] *= _RELAXATION
    if penalty.l1[group] == 0 and 1 < end - begin <= _WIDEST_EXACT**2:
        values = blocks.eigenvalues[penalty.starts[group] : penalty.starts[group + 1]]
        copy(blocks.hessians[begin:end], blocks.eigenvectors[begin:end])
        eigendecompose(blocks.eigenvectors[begin:end], values, blocks.work)
        for j in range(len(values)):
            values[j] = max(values[j], FLATTEST * values[-1])
    blocks.ready[group] = True
    return 0.0


@linked
def sweep(
    model: Quadratic,
    penalty: Penalty,
    blocks: Blocks,
    point: Point,
    groups: Ints,
    alpha: float,
    negligible: float,
) -> float:
    """Minimise over each group whose violation is not negligible. Return the worst one met."""
    starts, l2s, l1s, units = penalty
    ready, offsets, hessians, eigenvectors, eigenvalues, gradients, steps, pulls, _ = blocks
    _, coefs, slope = point
    worst, counting, row_starts = 0.0, model.counting, model.row_starts
    for group in groups:
        start, stop = starts[group], starts[group + 1]
        l2, l1 = alpha * l2s[group], alpha * l1s[group]
        coef, gradient, step = coefs[start:stop], gradients[start:stop], steps[start:stop]
        rows = counting[row_starts[group] : row_starts[group + 1]]
        read_gradient(model, rows, slope, gradients, model.kernels.rough)
        error = violation(coef, gradient, l2, l1) / (alpha * units[group])
        worst = max(worst, error)
        if error <= negligible:
            continue
        if not ready[group]:
            call(model.kernels.prepare_block, (model, penalty, blocks, group))
        pull, at = pulls[start:stop], offsets[group]
        for j in range(len(coef)):
            step[j] = coef[j]
        if len(coef) == 1:
            coef[0] = shrink(hessians[at] * coef[0] - gradient[0], l2 + l1) / hessians[at]
        elif l1 == 0 and len(coef) <= _WIDEST_EXACT:
            _minimise_group(eigenvectors[at:], eigenvalues[start:], coef, gradient, pull, l2)
        else:
            _descend_group(hessians[at:], coef, gradient, pull, l2, l1)
        for j in range(len(coef)):
            step[j] = coef[j] - step[j]
        push(model, rows, steps, slope)
    return worst


@inlined
def _minimise_group(
    vectors: Floats, values: Floats, coef: Floats, gradient: Floats, pull: Floats, l2: float
) -> None:
    """Minimise b'Hb/2 − pull·b + l2·‖b‖ exactly, where pull = H·coef − gradient.

    In the eigenbasis b = t·pull / (t·values + l2), and its norm t is where ‖b‖ / t = 1. The
    inverse of that ratio is nearly linear in t, so Newton's method needs two or three steps.
    """
    size = len(coef)
    for j in range(size):
        total = 0.0
        for i in range(size):
            total += vectors[j * size + i] * (values[j] * coef[i] - gradient[i])
        pull[j] = total
    norm = np.sqrt(short_dot(coef, coef)) if l2 > 0 else 1.0
    if short_dot(pull, pull) <= l2 * l2:
        clear(coef)
        return
    for _ in range(50 if l2 > 0 else 0):
        ratio = fall = 0.0
        for j in range(size):
            inverse = 1 / (norm * values[j] + l2)
            ratio += (pull[j] * inverse) ** 2
            fall += (pull[j] * inverse) ** 2 * inverse * values[j]
        change = ratio * (np.sqrt(ratio) - 1) / fall
        norm = max(norm + change, 0.0)
        if abs(change) <= 1e-4 * norm:
            break
    for j in range(size):
        pull[j] *= norm / (norm * values[j] + l2)
    for i in range(size):
        total = 0.0
        for j in range(size):
            total += pull[j] * vectors[j * size + i]
        coef[i] = total


@vectorized
def _descend_group(
    hessian: Floats, coef: Floats, gradient: Floats, pull: Floats, l2: float, l1: float
) -> None:
    """Lower b'Hb/2 − pull·b + l2·‖b‖ + l1·‖b‖₁, which has no closed form unless b is zero.

    Each cycle finds the best length for b, and then updates its entries with the norm bounded
    by the ridge penalty that touches it there. `gradient` is overwritten.
    """
    size, product = len(coef), gradient
    copy(gradient, pull)
    _multiply(hessian, coef, product)
    for j in range(size):
        pull[j] = product[j] - pull[j]
    if shrunk_norm(pull, l1) <= l2:
        clear(coef)
        return
    for _ in range(_CYCLES):
        if _gain(coef, pull, l2, l1) <= 0:
            for j in range(size):
                coef[j] = shrink(pull[j], l1)
            _multiply(hessian, coef, product)
        stretch = _gain(coef, pull, l2, l1) / short_dot(coef, product)
        if not stretch > 0:
            clear(coef)
            return
        for j in range(size):
            coef[j], product[j] = stretch * coef[j], stretch * product[j]
        ridge = l2 / np.sqrt(short_dot(coef, coef))
        for j in range(size):
            row, old = hessian[j * size : (j + 1) * size], coef[j]
            shrunk = shrink(pull[j] - product[j] + row[j] * old, l1)
            coef[j] = shrunk / (row[j] + ridge) if shrunk != 0 else 0.0
            if coef[j] != old:
                add(coef[j] - old, row, product)


@vectorized
def _multiply(hessian: Floats, coef: Floats, out: Floats) -> None:
    size = len(coef)
    clear(out)
    for j in range(size):
        if coef[j] != 0:
            add(coef[j], hessian[j * size : (j + 1) * size], out)


@vectorized
def _gain(coef: Floats, pull: Floats, l2: float, l1: float) -> float:
    """Return how fast the objective falls on the way from zero to `coef`."""
    total = -l2 * np.sqrt(short_dot(coef, coef))
    for j in range(len(coef)):
        total += pull[j] * coef[j] - l1 * abs(coef[j])
    return total
