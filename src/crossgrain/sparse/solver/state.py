"""Everything that one path carries from penalty to penalty, and how it starts."""

from typing import Any, NamedTuple

import numpy as np

from crossgrain.core.arrays import Floats, Ints
from crossgrain.core.errors import InputError
from crossgrain.sparse.solver.blocks import Blocks
from crossgrain.sparse.solver.design import Design
from crossgrain.sparse.solver.losses import LOSSES, Loss
from crossgrain.sparse.solver.penalty import Penalty
from crossgrain.sparse.solver.preconditioner import Factor
from crossgrain.sparse.solver.products import Matrix, aligned_zeros
from crossgrain.sparse.solver.quadratic import Point, Quadratic
from crossgrain.sparse.solver.response import Response
from crossgrain.sparse.solver.screening import Screen

_LARGEST_FACTOR = 5000
_MAX_BLOCK_CELLS = 2**29
_MEMO = np.dtype(
    [
        ("loss", float),  # at `Walk.accepted`
        ("penalty", float),  # there too, for α = 1
        ("hardness", float),  # a face that costs fewer products than this is factorised
        ("debt", float),  # the products spent since the last factorisation
    ]
)


class Allowance(NamedTuple):
    """How much the gradients of the caller's matrix may differ from those of ours."""

    leverage: float  # for each unit of the intercept's gradient, because ours is centred
    grain: float  # if ours is packed: this much,
    spread: float  # and this much for each unit of error in the predictions


class Walk(NamedTuple):
    """The kernels' state. They change its arrays in place."""

    loss: Loss
    penalty: Penalty
    model: Quadratic
    point: Point
    blocks: Blocks
    factor: Factor
    screen: Screen
    allowance: Allowance
    memo: Any  # a record of _MEMO
    accepted: Floats  # `point.both` where the objective was last seen to fall
    trail: Floats  # `point.both` at the two penalties before
    alphas: Floats  # of `point` and `trail`; 0 where there is none yet
    image: Floats  # scratch shaped like a slope, as is the next
    moved: Floats
    lists: Ints  # rows of scratch for Newton steps, as is the next
    values: Floats


def keeps_hessian(loss: str, n_rows: int, n_coefs: int) -> bool:
    """Tell whether the whole Hessian repays its cost. Only that of least squares never changes."""
    if loss == "squared":
        return n_coefs <= min(2 * n_rows, n_rows / 4 + 800, 3000)
    return n_coefs <= min(n_rows / 10 + 150, 700)


def start_walk(
    loss_name: str, design: Design, response: Response, penalty: Penalty, coef: Floats
) -> Walk:
    """Return the state of a path that starts from the flat coefficients `coef`."""
    size, n_groups = len(coef), len(penalty.l2)
    loss, model = _loss_and_model(loss_name, design, response, penalty)
    shape = model.scratch.shape
    # The slope is read far more often than the coefficients, so it starts on a cache line.
    both = aligned_zeros((-size % 8 + size + model.scratch.size,))[-size % 8 :]
    both[:size] = coef
    offsets = np.zeros(n_groups + 1, np.int64)
    np.cumsum(np.diff(penalty.starts) ** 2, out=offsets[1:])
    if offsets[-1] > _MAX_BLOCK_CELLS:
        raise InputError(
            f"The groups are too wide: the squares of their numbers of coefficients add up to "
            f"{offsets[-1]:,}, and the limit is {_MAX_BLOCK_CELLS:,}."
        )
    side, levels = min(size, _LARGEST_FACTOR), penalty.l2 + penalty.l1
    return Walk(
        loss,
        penalty,
        model,
        Point(both, both[:size], both[size:].reshape(shape)),
        Blocks(
            np.zeros(n_groups, bool), offsets, *np.empty((2, offsets[-1])), *np.zeros((4, size))
        ),
        Factor(
            size=np.zeros(1, np.int64),
            lower=np.empty(side * side),
            entries=np.empty(side, np.int64),
            places=np.full(size, -1),
            lacking=np.empty(n_groups, bool),
            parts=np.empty(offsets[-1]),
            work=np.empty((2, side)),
        ),
        Screen(
            slope=np.zeros(model.scratch.size),
            entries=np.full(n_groups, np.inf),
            speeds=design.group_norms(design.squares) / np.where(levels > 0, levels, 1),
            gradient=np.zeros(size),
            rows=np.empty(size, np.int64),
            working=np.arange(n_groups),
        ),
        _allowance(loss_name, design, response, penalty),
        memo=np.zeros(1, _MEMO)[0],
        accepted=both.copy(),
        trail=np.zeros((2, len(both))),
        alphas=np.zeros(3),
        image=aligned_zeros(shape),
        moved=np.zeros(shape),
        lists=np.empty((4, size + 1), np.int64),
        values=np.empty((8, size)),
    )


def _loss_and_model(
    name: str, design: Design, response: Response, penalty: Penalty
) -> tuple[Loss, Quadratic]:
    size, targets, weights = penalty.starts[-1], response.targets, response.weights
    matrix, explicit = design.columns, False
    if design.gram.size:
        targets, weights = design.with_target.reshape(1, -1), weights[:0]
        matrix, explicit = Matrix.of(design.gram), True
    elif name != "squared" and keeps_hessian(name, len(weights), size):
        matrix, explicit = Matrix.of(np.empty((size, size))), True
    shape = len(targets), len(weights)
    curvature, ones = aligned_zeros(shape), aligned_zeros((max(size, len(weights)),))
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
        scratch=aligned_zeros((1, size) if explicit else shape),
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
