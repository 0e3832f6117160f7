"""The non-zero coefficients. While they stay so, the penalty is smooth.

A group's norm is flat along its coefficients b, and curves by 1 / ‖b‖ in every other direction.
Vectors on the active set are packed: they have one entry for each non-zero coefficient.
"""

from typing import NamedTuple

import numpy as np

from crossgrain.core.arrays import Floats, Ints
from crossgrain.core.kernels import inlined
from crossgrain.sparse.solver.algebra import short_dot
from crossgrain.sparse.solver.penalty import Penalty
from crossgrain.sparse.solver.quadratic import Point, Quadratic


class ActiveSet(NamedTuple):
    """The non-zero coefficients. Part k of them, cuts[k]:cuts[k + 1], is from groups[k]."""

    entries: Ints
    rows: Ints  # those of the model's matrix that the entries use
    groups: Ints
    cuts: Ints
    coef: Floats
    norms: Floats


@inlined
def find_active_set(
    model: Quadratic, groups: Ints, point: Point, lists: Ints, values: Floats
) -> ActiveSet:
    """Collect the non-zero coefficients, which all lie in `groups`, into rows of scratch."""
    coef, width = point.coef, len(point.slope)
    entries, rows, used, cuts = lists[0], lists[1], lists[2], lists[3]
    packed, norms = values[0], values[1]
    size = n_rows = n_parts = cuts[0] = 0
    for group in groups:
        squares = 0.0
        for row in range(model.row_starts[group], model.row_starts[group + 1]):
            before = size
            for entry in range(row * width, (row + 1) * width):
                if coef[entry] != 0:
                    entries[size], packed[size] = entry, coef[entry]
                    squares += coef[entry] ** 2
                    size += 1
            if size > before:
                rows[n_rows] = row
                n_rows += 1
        if size > cuts[n_parts]:
            used[n_parts], norms[n_parts], cuts[n_parts + 1] = group, np.sqrt(squares), size
            n_parts += 1
    return ActiveSet(entries[:size], rows[:n_rows], used[:n_parts], cuts, packed[:size], norms)


@inlined
def downhill(
    penalty: Penalty, active: ActiveSet, alpha: float, step: Floats, gradient: Floats, out: Floats
) -> float:
    """Write the negative gradient of Newton's model after `step`, and return its worst violation.

    `gradient` is that of the loss there. Entries that the step takes to zero are left out.
    """
    worst = 0.0
    for part in range(len(active.groups)):
        group, begin, end = active.groups[part], active.cuts[part], active.cuts[part + 1]
        sideways, l1 = alpha * penalty.l2[group] / active.norms[part], alpha * penalty.l1[group]
        outward = squares = 0.0
        for j in range(begin, end):
            outward += active.coef[j] * step[j] / active.norms[part] ** 2
        for j in range(begin, end):
            turned = active.coef[j] * (1 - outward) + step[j]
            slope = gradient[j] + sideways * turned + np.copysign(l1, active.coef[j])
            out[j] = 0.0 if step[j] == -active.coef[j] else -slope
            squares += out[j] ** 2
        worst = max(worst, squares / penalty.units[group] ** 2)
    return np.sqrt(worst) / alpha


@inlined
def penalty_curvature(
    penalty: Penalty, active: ActiveSet, alpha: float, direction: Floats
) -> float:
    """Return the penalty's second derivative along a direction."""
    total = 0.0
    for part in range(len(active.groups)):
        begin, end, norm = active.cuts[part], active.cuts[part + 1], active.norms[part]
        if end - begin > 1:
            piece = direction[begin:end]
            sideways = (
                short_dot(piece, piece) - (short_dot(piece, active.coef[begin:end]) / norm) ** 2
            )
            total += penalty.l2[active.groups[part]] / norm * sideways
    return alpha * total


@inlined
def first_edge(
    penalty: Penalty, active: ActiveSet, step: Floats, direction: Floats, length: float
) -> tuple[float, int, int]:
    """Cut a move short where an entry or a group reaches zero. Return its length and that range."""
    first = last = 0
    for part in range(len(active.groups)):
        group, begin, end = active.groups[part], active.cuts[part], active.cuts[part + 1]
        left = speed = 0.0
        for j in range(begin, end):
            here = active.coef[j] * (active.coef[j] + step[j])
            towards = -active.coef[j] * direction[j]
            left, speed = left + here, speed + towards
            if penalty.l1[group] > 0 and towards > 0 and here < length * towards:
                length, first, last = max(here / towards, 0.0), j, j + 1
        if penalty.l1[group] == 0 < penalty.l2[group] and speed > 0 and left < length * speed:
            length, first, last = max(left / speed, 0.0), begin, end
    return length, first, last


@inlined
def backtrack(
    penalty: Penalty, active: ActiveSet, alpha: float, step: Floats, slope: float, curvature: float
) -> float:
    """Return the first of 1, ½, ¼, ... for which that much of the step lowers the objective.

    `slope` and `curvature` are the loss's derivatives along the step.
    """
    length = 1.0
    while length > 1e-6:
        change = length * (slope + length * curvature / 2)
        for part in range(len(active.groups)):
            group = active.groups[part]
            growth = squares = 0.0
            for j in range(active.cuts[part], active.cuts[part + 1]):
                move = length * step[j]
                growth += move * (2 * active.coef[j] + move)
                squares += (active.coef[j] + move) ** 2
                change += np.copysign(alpha * penalty.l1[group], active.coef[j]) * move
            # The difference of two norms, in a form that keeps its digits when they are close.
            change += alpha * penalty.l2[group] * growth / (np.sqrt(squares) + active.norms[part])
        if change < 0:
            return length
        length /= 2
    return 0.0
