"""Newton steps on the active set, by conjugate gradients.

Sweeps crawl when groups are correlated with each other. Conjugate gradients do not mind a few
strong common factors, and with a factorisation they do not mind anything.
"""

from typing import NamedTuple, Self

import numpy as np

from crossgrain.core.arrays import Floats, Ints
from crossgrain.core.kernels import vectorized
from crossgrain.core.linking import call, linked
from crossgrain.sparse.solver.active_set import (
    ActiveSet,
    backtrack,
    downhill,
    find_active_set,
    first_edge,
    penalty_curvature,
)
from crossgrain.sparse.solver.algebra import add, clear, dot
from crossgrain.sparse.solver.blocks import Blocks
from crossgrain.sparse.solver.penalty import Penalty
from crossgrain.sparse.solver.preconditioner import (
    Factor,
    discard,
    factorise_parts,
    factorise_whole,
    factorising_price,
    match_active_set,
    precondition,
    take_out,
)
from crossgrain.sparse.solver.products import aligned_zeros
from crossgrain.sparse.solver.quadratic import Point, Quadratic, push, read_gradient

# A factorisation that costs fewer products than this is made afresh for every step.
_CHEAP = 12.0
_MAX_PRODUCTS = 1000.0
# The penalty is not quadratic, so a step aims no further than this share of its first violation.
_FORCING = 0.01


class Newton(NamedTuple):
    """The preconditioner, and scratch for one step."""

    factor: Factor
    lists: Ints  # rows with an entry for each coefficient, as are the next
    values: Floats
    image: Floats  # the change of slope along the last direction
    moved: Floats  # and along the whole step

    @classmethod
    def blank(cls, blocks: Blocks, point: Point) -> Self:
        n_coefs, shape = len(point.coef), point.slope.shape
        lists, values = np.empty((4, n_coefs + 1), np.int64), np.empty((9, n_coefs))
        return cls(
            Factor.blank(blocks), lists, values, aligned_zeros(shape), np.zeros(point.slope.size)
        )


@linked
def newton_step(
    model: Quadratic,
    penalty: Penalty,
    blocks: Blocks,
    point: Point,
    groups: Ints,
    alpha: float,
    target: float,
    newton: Newton,
) -> float:
    """Move the point towards the minimum on its active set, and return the products spent.

    The active set is factorised when the products spent for want of that have cost as much.
    """
    factor, spent = newton.factor, 0
    ledger = factor.ledger
    for _ in range(2):
        active = find_active_set(model, groups, point, newton.lists, newton.values)
        price = factorising_price(model, active, point.slope)
        if ledger.debt >= price or price <= _CHEAP or price > ledger.hardness:
            discard(factor)
        limit = min(price - ledger.debt, _MAX_PRODUCTS)
        if ledger.size == 0 and price <= ledger.hardness:
            factorise_whole(model, penalty, active, alpha, factor)
            limit = _MAX_PRODUCTS
        match_active_set(factor, active, point.coef)
        for part in range(len(active.groups)):
            if factor.lacking[part] and not blocks.ready[active.groups[part]]:
                call(model.kernels.prepare_block, (model, penalty, blocks, active.groups[part]))
        factorise_parts(penalty, blocks, active, alpha, factor)
        products = _descend(model, penalty, newton, active, point, alpha, target, limit)
        spent += products
        ledger.debt += 2 * max(products - 2, 0)
        if products < limit or limit == _MAX_PRODUCTS:
            break
        ledger.debt = np.inf
        if ledger.size == 0:
            # Active sets that are up to twice as dear will be factorised without trying the blocks.
            ledger.hardness = 2 * price
    return spent


@vectorized
def _descend(
    model: Quadratic,
    penalty: Penalty,
    newton: Newton,
    active: ActiveSet,
    point: Point,
    alpha: float,
    target: float,
    limit: float,
) -> int:
    """Minimise Newton's model, holding at zero whatever reaches it, and then take the step."""
    factor, _, values, image, moved = newton
    size, unpacked = len(active.coef), values[8]
    step, direction, residual = values[2][:size], values[3][:size], values[4][:size]
    start, gradient, spare = values[5][:size], values[6][:size], values[7][:size]
    clear(step)
    clear(direction)
    read_gradient(model, active.rows, point.slope, unpacked, np.bool_(False))
    for j in range(size):
        start[j] = gradient[j] = unpacked[active.entries[j]]
    clear(moved)

    spent, first, last, last_fit = 0, 0, 0, np.inf
    while spent < limit:
        worst = downhill(penalty, active, alpha, step, gradient, residual)
        target = target if spent else max(0.7 * target, _FORCING * worst)
        # After an edge there is one more step, or the next sweep would only undo that edge.
        if not worst > (0.0 if last > first else target):
            break
        precondition(active, factor, residual, spare)
        fit = dot(residual, spare)
        for j in range(size):
            held = step[j] == -active.coef[j]
            direction[j] = 0.0 if held else spare[j] + fit / last_fit * direction[j]
        last_fit = fit
        _multiply(model, active, direction, unpacked, image, spare)
        spent += 1
        curvature = dot(direction, spare) + penalty_curvature(penalty, active, alpha, direction)
        length = fit / curvature if curvature > 0 else np.inf
        length, first, last = first_edge(penalty, active, step, direction, length)
        if not length < np.inf:
            break
        add(length, direction, step)
        add(length, spare, gradient)
        add(length, image, moved)
        if last > first:
            last_fit = np.inf
            clear(direction)
            for j in range(first, last):
                direction[j], step[j] = -active.coef[j] - step[j], -active.coef[j]
                take_out(factor, active.entries[j])
        if last > first + 1:
            # A group passes zero a little to one side, and that rest is a move of its own.
            _multiply(model, active, direction, unpacked, image, spare)
            add(1.0, spare, gradient)
            add(1.0, image, moved)

    slope = dot(start, step)
    length = backtrack(penalty, active, alpha, step, slope, dot(gradient, step) - slope)
    if length > 0:
        for j in range(size):
            point.coef[active.entries[j]] += length * step[j]
        add(length, moved, point.slope)
    return spent


@vectorized
def _multiply(
    model: Quadratic,
    active: ActiveSet,
    direction: Floats,
    unpacked: Floats,
    image: Floats,
    out: Floats,
) -> None:
    """Write the loss's Hessian times `direction` to `out`, and the change of slope to `image`."""
    width, kernels = len(image), model.kernels
    for k in range(width):
        clear(image[k])
    for row in active.rows:
        for entry in range(row * width, (row + 1) * width):
            unpacked[entry] = 0.0
    for j in range(len(direction)):
        unpacked[active.entries[j]] = direction[j]
    call(kernels.begin_pushes, (model, image))
    push(model, active.rows, unpacked, image)
    call(kernels.end_pushes, (model, image))
    read_gradient(model, active.rows, image, unpacked, kernels.rough)
    for j in range(len(out)):
        out[j] = unpacked[active.entries[j]]
