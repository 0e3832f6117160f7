"""Newton steps on the face of non-zero coefficients, by conjugate gradients.

Sweeps crawl when groups are correlated with each other. Conjugate gradients do not mind a few
strong common factors, and with a factorisation they do not mind anything.
"""

import numpy as np
from numba import njit

from crossgrain.core.arrays import Floats, Ints
from crossgrain.sparse.solver.algebra import LEAF, add, clear, copy, dot
from crossgrain.sparse.solver.blocks import prepare_block
from crossgrain.sparse.solver.face import (
    Face,
    backtrack,
    bend_along,
    downhill,
    find_face,
    first_edge,
)
from crossgrain.sparse.solver.preconditioner import (
    discard,
    factorise_face,
    factorise_parts,
    precondition,
    take_out,
)
from crossgrain.sparse.solver.quadratic import Quadratic, push, read_gradient
from crossgrain.sparse.solver.state import Walk

# A factorisation does this many multiplications in the time that a product does one.
_FACTORISATION_SPEED = 4.0
# A factorisation that costs fewer products than this is made afresh for every step.
_CHEAP = 12.0
_MAX_PRODUCTS = 1000.0
# The penalty is not quadratic, so a step aims no further than this share of its first violation.
_FORCING = 0.01


@njit(**LEAF)
def newton_step(walk: Walk, groups: Ints, alpha: float, target: float) -> int:
    """Move the point towards the minimum of its face, and return the number of products spent.

    The face is factorised when the products spent for want of that have cost as much.
    """
    model, penalty, factor, memo = walk.model, walk.penalty, walk.factor, walk.memo
    spent = 0
    for _ in range(2):
        face = find_face(model, groups, walk.point.coef, walk.lists, walk.values)
        if len(face.entries) == 0:
            break
        price = _price(model, face) if len(face.entries) <= len(factor.entries) else np.inf
        if memo.debt >= price or price <= _CHEAP or price > memo.hardness:
            discard(factor)
            memo.debt = 0.0
        limit = min(price - memo.debt, _MAX_PRODUCTS)
        if factor.size[0] == 0 and price <= memo.hardness:
            factorise_face(model, penalty, face, alpha, factor)
            limit = _MAX_PRODUCTS
        for entry in factor.entries[: factor.size[0]]:
            if walk.point.coef[entry] == 0:
                take_out(factor, entry)
        for part in range(len(face.groups)):
            factor.lacking[part] = False
            for entry in face.entries[face.cuts[part] : face.cuts[part + 1]]:
                factor.lacking[part] |= factor.places[entry] < 0
            if factor.lacking[part] and not walk.blocks.ready[face.groups[part]]:
                prepare_block(model, penalty, walk.blocks, face.groups[part])
        factorise_parts(penalty, walk.blocks, face, alpha, factor)
        products = _descend(walk, face, alpha, target, limit)
        spent += products
        memo.debt += 2 * max(products - 2, 0)
        if products < limit or limit == _MAX_PRODUCTS:
            break
        memo.debt = np.inf
        if factor.size[0] == 0:
            # Faces that are up to twice as dear will be factorised without trying the blocks.
            memo.hardness = 2 * price
    return spent


@njit(**LEAF)
def _price(model: Quadratic, face: Face) -> float:
    """Return the cost of factorising the face, counted in products with its Hessian."""
    n_rows, width = len(face.rows), len(model.scratch)
    product = model.scratch.size * n_rows * (1 if model.explicit else 2)
    forming = 0.0 if model.explicit else n_rows * (width + 1) / 8 + 4 * width
    return 3 + (len(face.entries) ** 3 / 6 / product + forming) / _FACTORISATION_SPEED


@njit(**LEAF, inline="always")
def _descend(walk: Walk, face: Face, alpha: float, target: float, limit: float) -> int:
    """Minimise Newton's model, holding at zero whatever reaches it, and then take the step."""
    penalty, size = walk.penalty, len(face.coef)
    step, direction, residual = walk.values[2][:size], walk.values[3][:size], walk.values[4][:size]
    start, gradient, spare = walk.values[5][:size], walk.values[6][:size], walk.values[7][:size]
    clear(step)
    clear(direction)
    _read_face(walk, face, walk.point.slope, start)
    copy(start, gradient)
    for row in face.rows:
        clear(walk.blocks.step[row * len(walk.image) : (row + 1) * len(walk.image)])
    for k in range(len(walk.moved)):
        clear(walk.moved[k])

    spent, first, last, last_fit = 0, 0, 0, np.inf
    while spent < limit:
        worst = downhill(penalty, face, alpha, step, gradient, residual)
        target = target if spent else max(target, _FORCING * worst)
        # After an edge there is one more step, or the next sweep would only undo that edge.
        if not worst > (0.0 if last > first else target):
            break
        precondition(face, walk.factor, residual, spare)
        fit = dot(residual, spare)
        for j in range(size):
            held = step[j] == -face.coef[j]
            direction[j] = 0.0 if held else spare[j] + fit / last_fit * direction[j]
        last_fit = fit
        _multiply(walk, face, direction, spare)
        spent += 1
        curvature = dot(direction, spare) + bend_along(penalty, face, alpha, direction)
        length = fit / curvature if curvature > 0 else np.inf
        length, first, last = first_edge(penalty, face, step, direction, length)
        if not length < np.inf:
            break
        add(length, direction, step)
        _advance(walk, length, spare, gradient)
        if last > first:
            last_fit = np.inf
            clear(direction)
            for j in range(first, last):
                direction[j], step[j] = -face.coef[j] - step[j], -face.coef[j]
                take_out(walk.factor, face.entries[j])
        if last > first + 1:
            # A group passes zero a little to one side, and that rest is a move of its own.
            _multiply(walk, face, direction, spare)
            _advance(walk, 1.0, spare, gradient)

    slope = dot(start, step)
    length = backtrack(penalty, face, alpha, step, slope, dot(gradient, step) - slope)
    if length > 0:
        for j in range(size):
            walk.point.coef[face.entries[j]] += length * step[j]
        for k in range(len(walk.moved)):
            add(length, walk.moved[k], walk.point.slope[k])
    return spent


@njit(**LEAF, inline="always")
def _multiply(walk: Walk, face: Face, direction: Floats, out: Floats) -> None:
    """Write the loss's Hessian times `direction`, and leave the change of slope in `walk.image`."""
    for k in range(len(walk.image)):
        clear(walk.image[k])
    for j in range(len(direction)):
        walk.blocks.step[face.entries[j]] = direction[j]
    push(walk.model, face.rows, walk.blocks.step, walk.image)
    _read_face(walk, face, walk.image, out)


@njit(**LEAF, inline="always")
def _read_face(walk: Walk, face: Face, slope: Floats, out: Floats) -> None:
    read_gradient(walk.model, face.rows, slope, walk.blocks.gradient)
    for j in range(len(out)):
        out[j] = walk.blocks.gradient[face.entries[j]]


@njit(**LEAF, inline="always")
def _advance(walk: Walk, length: float, product: Floats, gradient: Floats) -> None:
    """Account for a move along the direction last multiplied."""
    add(length, product, gradient)
    for k in range(len(walk.moved)):
        add(length, walk.image[k], walk.moved[k])
