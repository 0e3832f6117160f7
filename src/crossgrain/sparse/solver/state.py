"""Everything that one path carries from penalty to penalty, and how it starts."""

from typing import NamedTuple

import numpy as np

from crossgrain.core.arrays import Floats
from crossgrain.sparse.solver.blocks import Blocks
from crossgrain.sparse.solver.design import Design
from crossgrain.sparse.solver.losses import LOSSES, Loss
from crossgrain.sparse.solver.newton import Newton
from crossgrain.sparse.solver.penalty import Penalty
from crossgrain.sparse.solver.prediction import Trail
from crossgrain.sparse.solver.products import Matrix, aligned_zeros
from crossgrain.sparse.solver.quadratic import Point, Quadratic
from crossgrain.sparse.solver.response import Response
from crossgrain.sparse.solver.screening import Screen


class Allowance(NamedTuple):
    """How much the gradients of the caller's matrix may differ from those of ours."""

    leverage: float  # for each unit of the intercept's gradient, because ours is centred
    grain: float  # if ours is packed: this much,
    spread: float  # and this much for each unit of error in the predictions


class Walk(NamedTuple):
    """The kernels' state. They change its arrays in place.

    Kernels unpack it once: each `walk.field` would compile to a load of the whole tuple.
    """

    loss: Loss
    penalty: Penalty
    model: Quadratic
    point: Point
    trail: Trail
    screen: Screen
    blocks: Blocks
    newton: Newton
    allowance: Allowance


def keeps_hessian(loss: str, n_rows: int, n_coefs: int) -> bool:
    """Tell whether the whole Hessian repays its cost. Only that of least squares never changes."""
    if loss == "squared":
        return n_coefs <= min(2 * n_rows, n_rows / 4 + 800, 3000)
    return n_coefs <= min(n_rows / 10 + 150, 700)


def start_walk(
    loss_name: str, design: Design, response: Response, penalty: Penalty, coef: Floats
) -> Walk:
    """Return the state of a path that starts from the flat coefficients `coef`."""
    size = len(coef)
    loss, model = _loss_and_model(loss_name, design, response, penalty)
    # The slope is read far more often than the coefficients, so it starts on a cache line.
    both = aligned_zeros((-size % 8 + size + model.scratch.size,))[-size % 8 :]
    both[:size] = coef
    point = Point(both, both[:size], both[size:].reshape(model.scratch.shape))
    screen = Screen.blank(penalty, point, design.group_norms(design.squares))
    blocks = Blocks.blank(penalty)
    allowance = _allowance(loss_name, design, response, penalty)
    trail, newton = Trail.blank(point), Newton.blank(blocks, point)
    return Walk(loss, penalty, model, point, trail, screen, blocks, newton, allowance)


def _loss_and_model(
    name: str, design: Design, response: Response, penalty: Penalty
) -> tuple[Loss, Quadratic]:
    size, targets, weights = penalty.starts[-1], response.targets, response.weights
    matrix, explicit = design.columns, False
    if design.gram.size:
        targets, weights = design.with_target.reshape(1, -1), weights[:0]
        matrix, explicit = Matrix.of(design.gram), True
    else:
        if name != "squared" and keeps_hessian(name, len(weights), size):
            matrix, explicit = Matrix.of(np.empty((size, size))), True
        # The columns' padding becomes rows of no weight.
        length = max(design.columns.plain.shape[1], design.columns.packed.shape[1])
        padded = np.zeros((len(targets) + 1, length))
        padded[:-1, : len(weights)], padded[-1, : len(weights)] = targets, weights
        targets, weights = padded[:-1], padded[-1]
    shape, width = (len(targets), len(weights)), matrix.plain.shape[1]
    curvature, ones = aligned_zeros(shape), aligned_zeros((max(width, len(weights)),))
    curvature[:], ones[:] = weights, 1
    model = Quadratic(
        explicit,
        matrix,
        curvature,
        # No probability is 2, so the first round finds the curvature out of date.
        shares=np.full((len(targets) + 1, len(weights)), 2.0),
        row_starts=penalty.starts if explicit else design.layout.starts,
        all_rows=np.arange(size),
        ones=ones,
        scratch=aligned_zeros((1, width) if explicit else shape),
    )
    return Loss(LOSSES.index(name), design.columns, targets, weights, np.zeros(shape)), model


def _allowance(loss_name: str, design: Design, response: Response, penalty: Penalty) -> Allowance:
    def largest(squares: Floats) -> float:
        return float(np.max(design.group_norms(squares) / penalty.units))

    # Least squares has its intercept exactly, and orthonormal groups are centred by definition.
    leverage = 0.0 if loss_name == "squared" or design.bases else largest(design.means**2)
    if not design.columns.packed.size:
        return Allowance(leverage, 0.0, 0.0)
    spread = largest(design.squares * response.weights.max())
    return Allowance(leverage, largest(design.columns.steps**2), spread + leverage)
