"""Newton steps on the face where the non-zero coefficients keep their signs.

Sweeps crawl when groups are correlated with each other. On the face the objective is smooth, and
conjugate gradients do not mind a few strong common factors. They are preconditioned by each
group's own block or, once that has proved dearer, by a factorisation of the whole face.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from crossgrain.core.arrays import Floats, Ints
from crossgrain.sparse.solver.algebra import (
    INNER,
    LEAF,
    add,
    clear,
    copy,
    dot,
    factorise,
    solve_factorised,
)
from crossgrain.sparse.solver.blocks import FLATTEST, Blocks, prepare_block
from crossgrain.sparse.solver.penalty import Penalty
from crossgrain.sparse.solver.quadratic import Point, Quadratic, push, read_gradient, read_hessian

# A factorisation does about this many multiplications in the time that a product does one.
_FACTORISATION_SPEED = 4.0
_LARGEST_FACTORISATION = 6000
_MAX_PRODUCTS = 1000


class Face(NamedTuple):
    """The non-zero coefficients, packed. Part k of them, cuts[k]:cuts[k + 1], is from groups[k]."""

    entries: Ints
    rows: Ints  # of the model's matrix
    groups: Ints
    cuts: Ints
    coef: Floats
    norms: Floats


@njit(**INNER)
def newton_step(
    model: Quadratic,
    penalty: Penalty,
    blocks: Blocks,
    point: Point,
    groups: Ints,
    alpha: float,
    target: float,
    hardness: Floats,
) -> int:
    """Move the point towards the face's minimum, and return the number of products spent.

    `hardness[0]` remembers how many products the groups' own blocks are thought to need.
    """
    face = _find_face(model, penalty, point, groups)
    size = len(face.entries)
    if size == 0:
        return 0
    forming = 0.0 if model.explicit else len(face.rows) * len(point.slope) / 8
    products = point.slope.size * len(face.rows) * (1 if model.explicit else 2)
    price = 3 + (size**3 / 6 / products + forming) / _FACTORISATION_SPEED
    if size > _LARGEST_FACTORISATION:
        price = np.inf
    whole = price <= hardness[0]
    factors = _precondition(model, penalty, blocks, face, alpha, whole)

    step, direction, residual = np.empty(size), np.empty(size), np.empty(size)
    start, gradient, product = np.empty(size), np.empty(size), np.empty(size)
    free, scaled = np.empty(size), np.empty(size)
    read_gradient(model, face.rows, point.slope, blocks.gradient)
    for j in range(size):
        start[j] = gradient[j] = blocks.gradient[face.entries[j]]
        step[j], direction[j], free[j] = 0.0, 0.0, 1.0
    for row in face.rows:
        clear(blocks.step[row * len(point.slope) : (row + 1) * len(point.slope)])
    image, moved = np.empty(point.slope.shape), np.empty(point.slope.shape)
    for k in range(len(moved)):
        clear(moved[k])

    spent, last_fit, length, leaving = 0, np.inf, 0.0, False
    while True:
        if not leaving:
            worst = _residual(penalty, face, alpha, step, gradient, free, residual)
            if spent == 0:
                target = max(target, 0.01 * worst)
            if worst <= target or spent >= _MAX_PRODUCTS:
                break
            if not whole and spent >= price:
                hardness[0] = 2 * price
                break
            copy(residual, scaled)
            _apply(factors, face.cuts, whole, scaled)
            fit = dot(residual, scaled)
            for j in range(size):
                direction[j] = free[j] * (scaled[j] + fit / last_fit * direction[j])
            last_fit = fit

        for k in range(len(image)):
            clear(image[k])
        for j in range(size):
            blocks.step[face.entries[j]] = direction[j]
        push(model, face.rows, blocks.step, image)
        read_gradient(model, face.rows, image, blocks.gradient)
        for j in range(size):
            product[j] = blocks.gradient[face.entries[j]]
        spent += 1

        first = last = 0
        if leaving:
            length, leaving = 1.0, False
        else:
            curvature = dot(direction, product) + _bend(penalty, face, alpha, direction)
            length = last_fit / curvature if curvature > 0 else np.inf
            length, first, last = _first_edge(penalty, face, step, direction, length)
            if not length < np.inf:
                break
        add(length, direction, step)
        add(length, product, gradient)
        for k in range(len(image)):
            add(length, image[k], moved[k])
        if last > first:
            # What has reached zero stays there, and the search starts afresh on the rest.
            clear(direction)
            for j in range(first, last):
                direction[j] = -face.coef[j] - step[j]
                free[j] = 0.0
            last_fit, leaving = np.inf, last - first > 1

    for j in range(size):
        if free[j] == 0:
            step[j] = -face.coef[j]
    slope = dot(start, step)
    length = _backtrack(penalty, face, alpha, step, slope, dot(gradient, step) - slope)
    if length > 0:
        for j in range(size):
            point.coef[face.entries[j]] += length * step[j]
        for k in range(len(moved)):
            add(length, moved[k], point.slope[k])
    return spent


@njit(**INNER)
def _find_face(model: Quadratic, penalty: Penalty, point: Point, groups: Ints) -> Face:
    capacity, width = len(point.coef), len(point.slope)
    entries, rows = np.empty(capacity, np.int64), np.empty(capacity, np.int64)
    used, cuts = np.empty(len(groups), np.int64), np.empty(len(groups) + 1, np.int64)
    coef, norms = np.empty(capacity), np.empty(len(groups))
    size = n_rows = n_parts = cuts[0] = 0
    for group in groups:
        for row in range(model.row_starts[group], model.row_starts[group + 1]):
            before = size
            for entry in range(row * width, (row + 1) * width):
                if point.coef[entry] != 0:
                    entries[size], coef[size] = entry, point.coef[entry]
                    size += 1
            if size > before:
                rows[n_rows] = row
                n_rows += 1
        if size > cuts[n_parts]:
            part = coef[cuts[n_parts] : size]
            used[n_parts], norms[n_parts], cuts[n_parts + 1] = group, np.sqrt(dot(part, part)), size
            n_parts += 1
    return Face(
        entries[:size], rows[:n_rows], used[:n_parts], cuts[: n_parts + 1], coef[:size], norms
    )


@njit(**INNER)
def _precondition(
    model: Quadratic, penalty: Penalty, blocks: Blocks, face: Face, alpha: float, whole: bool
) -> Floats:
    """Return the Cholesky factor of the face's Hessian, or those of its parts, flat."""
    size, width = len(face.entries), len(model.scratch)
    source, stride = blocks.hessians, len(face.rows) * width
    places = np.empty(size, np.int64)
    total = 0
    if whole:
        source = np.empty(stride * stride)
        read_hessian(model, face.rows, source)
        at = 0
        for j in range(size):
            at += face.entries[j] // width != face.rows[at]
            places[j] = at * width + face.entries[j] % width
        total = size * size
    else:
        for part in range(len(face.groups)):
            total += (face.cuts[part + 1] - face.cuts[part]) ** 2
    factors = np.empty(total)
    offset = 0
    for part in range(len(face.groups)):
        group, begin, end = face.groups[part], face.cuts[part], face.cuts[part + 1]
        first, side = 0, size
        if not whole:
            if not blocks.ready[group]:
                prepare_block(model, penalty, blocks, group)
            first, side = begin, end - begin
            source = blocks.hessians[blocks.offsets[group] :]
            stride = penalty.starts[group + 1] - penalty.starts[group]
            for j in range(begin, end):
                places[j] = face.entries[j] - penalty.starts[group]
        norm = face.norms[part]
        bend = alpha * penalty.l2[group] / norm if end - begin > 1 else 0.0
        for a in range(begin, end):
            row = factors[offset + (a - first) * side :]
            for b in range(first, a + 1):
                row[b - first] = source[places[a] * stride + places[b]]
            for b in range(begin, a + 1):
                row[b - first] += bend * ((a == b) - face.coef[a] * face.coef[b] / norm**2)
            row[a - first] += FLATTEST * (row[a - first] + bend) + 1e-300
        if not whole or end == size:
            factorise(factors[offset:], side)
            offset += side * side
    return factors


@njit(**LEAF)
def _apply(factors: Floats, cuts: Ints, whole: bool, vector: Floats) -> None:
    offset = 0
    for part in range(1 if whole else len(cuts) - 1):
        piece = vector[cuts[part] : len(vector) if whole else cuts[part + 1]]
        solve_factorised(factors[offset:], piece)
        offset += len(piece) ** 2


@njit(**LEAF)
def _residual(
    penalty: Penalty,
    face: Face,
    alpha: float,
    step: Floats,
    gradient: Floats,
    free: Floats,
    out: Floats,
) -> float:
    """Write the negative gradient of Newton's model after `step`. Return its worst violation."""
    worst = 0.0
    for part in range(len(face.groups)):
        group, begin, end = face.groups[part], face.cuts[part], face.cuts[part + 1]
        bend, l1 = alpha * penalty.l2[group] / face.norms[part], alpha * penalty.l1[group]
        outward = dot(face.coef[begin:end], step[begin:end]) / face.norms[part] ** 2
        squares = 0.0
        for j in range(begin, end):
            turned = face.coef[j] * (1 - outward) + step[j]
            out[j] = -free[j] * (gradient[j] + bend * turned + np.copysign(l1, face.coef[j]))
            squares += out[j] ** 2
        worst = max(worst, squares / (alpha * penalty.units[group]) ** 2)
    return np.sqrt(worst)


@njit(**LEAF)
def _bend(penalty: Penalty, face: Face, alpha: float, direction: Floats) -> float:
    """Return the penalty's curvature along a direction. A norm curves only sideways."""
    total = 0.0
    for part in range(len(face.groups)):
        begin, end, norm = face.cuts[part], face.cuts[part + 1], face.norms[part]
        if end - begin > 1:
            piece = direction[begin:end]
            sideways = dot(piece, piece) - (dot(piece, face.coef[begin:end]) / norm) ** 2
            total += penalty.l2[face.groups[part]] / norm * sideways
    return alpha * total


@njit(**LEAF)
def _first_edge(
    penalty: Penalty, face: Face, step: Floats, direction: Floats, length: float
) -> tuple[float, int, int]:
    """Cut a move short where an entry or a group reaches zero. Return its length and which."""
    first = last = 0
    for part in range(len(face.groups)):
        group, begin, end = face.groups[part], face.cuts[part], face.cuts[part + 1]
        left = speed = 0.0
        for j in range(begin, end):
            here, towards = face.coef[j] * (face.coef[j] + step[j]), -face.coef[j] * direction[j]
            left, speed = left + here, speed + towards
            if penalty.l1[group] > 0 and towards > 0 and here < length * towards:
                length, first, last = max(here / towards, 0.0), j, j + 1
        if penalty.l1[group] == 0 < penalty.l2[group] and speed > 0 and left < length * speed:
            length, first, last = max(left / speed, 0.0), begin, end
    return length, first, last


@njit(**LEAF)
def _backtrack(
    penalty: Penalty, face: Face, alpha: float, step: Floats, slope: float, curvature: float
) -> float:
    """Return the first of 1, ½, ¼, ... for which that much of the step lowers the objective."""
    length = 1.0
    for _ in range(20):
        change = length * (slope + length * curvature / 2)
        for part in range(len(face.groups)):
            group, norm = face.groups[part], face.norms[part]
            growth = squares = 0.0
            for j in range(face.cuts[part], face.cuts[part + 1]):
                move = length * step[j]
                growth += move * (2 * face.coef[j] + move)
                squares += (face.coef[j] + move) ** 2
                change += np.copysign(alpha * penalty.l1[group], face.coef[j]) * move
            # The difference of two norms, in a form that keeps its digits when they are close.
            change += alpha * penalty.l2[group] * growth / (np.sqrt(squares) + norm)
        if change < 0:
            return length
        length /= 2
    return 0.0
