"""Set up the kernels' state for one path, and call them a stretch of penalties at a time."""

import numpy as np

from crossgrain.core.arrays import Floats, Ints
from crossgrain.sparse.solver.blocks import Blocks
from crossgrain.sparse.solver.continuation import Walk, follow
from crossgrain.sparse.solver.design import Design
from crossgrain.sparse.solver.losses import Loss
from crossgrain.sparse.solver.penalty import Penalty
from crossgrain.sparse.solver.quadratic import Point, Quadratic
from crossgrain.sparse.solver.response import Response
from crossgrain.sparse.solver.screening import Screen

LOSSES = ("squared", "logistic", "multinomial")
TUNE = np.array([0.2, 0.02, 0.9, 0.5, 0.02, 0.005, 0.01, 0.5, 0.3, 4, 0.7, 0, 0, 0, 0, 0])
STATS = np.zeros(8)
FORM = [None]

# A penalty far below the last is reached through stops this far apart in ln α, solved roughly.
_STRIDE = 0.3
_STOP_TOLERANCE = 0.02
_MAX_STOPS = 50
# One call solves about this many cells × penalties: few calls, yet Ctrl-C is prompt.
_CELLS_PER_CALL = 2e7


def keeps_hessian(loss: str, n_rows: int, n_coefs: int) -> bool:
    """Tell whether the whole Hessian repays its cost. Only that of least squares never changes."""
    if FORM[0] is not None:
        return FORM[0]
    return n_coefs <= (min(2 * n_rows, 3000) if loss == "squared" else min(n_rows / 3, 1000))


def start_walk(
    loss: str, design: Design, response: Response, weights: Floats, penalty: Penalty, coef: Floats
) -> Walk:
    """Return the state of a path that starts from the flat coefficients `coef`."""
    size, n_groups, starts = len(coef), len(penalty.l2), design.layout.starts
    targets, matrix, explicit = response.targets, design.columns, True
    if design.gram.size:
        targets, weights, matrix = design.with_target[None], weights[:0], design.gram
    elif loss != "squared" and keeps_hessian(loss, len(weights), size):
        matrix = np.empty((size, size))
    else:
        explicit = False
    n_outputs, n_rows = len(targets), len(weights)
    shape = (1, size) if explicit else (n_outputs, n_rows)
    both = np.append(coef, np.zeros(shape))
    offsets = np.append(0, np.cumsum(np.diff(penalty.starts) ** 2))

    def group_norms(squares: Floats) -> Floats:
        return np.sqrt(np.add.reduceat(np.abs(squares), starts[:-1]))

    leverage = 0.0
    if loss != "squared" and not design.bases:
        leverage = float(np.max(group_norms(design.means**2) / penalty.units))
    return Walk(
        Loss(LOSSES.index(loss), design.columns, targets, weights, np.zeros((n_outputs, n_rows))),
        penalty,
        Quadratic(
            explicit,
            matrix,
            curvature=np.tile(weights, (n_outputs, 1)),
            shares=np.full((n_outputs + 1, n_rows), 1e6),
            row_starts=penalty.starts if explicit else starts,
            all_rows=np.arange(size),
            scratch=np.zeros(shape),
        ),
        Blocks(
            np.zeros(n_groups, bool), offsets, *np.empty((2, offsets[-1])), *np.zeros((4, size))
        ),
        Screen(
            slope=np.zeros(shape).ravel(),
            gradient=np.zeros(size),
            doubts=np.zeros(n_groups),
            norms=group_norms(design.squares),
            working=np.arange(n_groups),
        ),
        Point(both, both[:size], both[size:].reshape(shape)),
        earlier=both.copy(),
        accepted=both.copy(),
        alphas=np.zeros(3),
        hardness=np.zeros(1),
        leverage=leverage,
        tune=TUNE,
        stats=STATS,
    )


def solve_along(
    walk: Walk, top: float, alphas: Floats, tol: float, max_iter: int
) -> tuple[Floats, Floats, Ints, Floats]:
    """Go down from the solution at `top`. Return coefficients, violations, passes and losses."""
    stops, places = _plan_stops(top, alphas)
    tolerances = np.full(len(stops), max(tol, _STOP_TOLERANCE))
    tolerances[places] = tol
    coefs, records = np.empty((len(stops), len(walk.point.coef))), np.empty((len(stops), 3))
    stretch = int(_CELLS_PER_CALL / (walk.loss.columns.size + walk.model.matrix.size)) + 1
    for first in range(0, len(stops), stretch):
        part = slice(first, first + stretch)
        follow(walk, stops[part], tolerances[part], int(max_iter), coefs[part], records[part])
    if not np.array_equal(stops, alphas):
        coefs, records = coefs[places], records[places]
    violations, passes, losses = records.T.copy()
    return coefs, violations, passes.astype(np.int64), losses


def _plan_stops(top: float, alphas: Floats) -> tuple[Floats, Ints]:
    """Return falling penalties with no wide gap, and the place of each of `alphas` among them."""
    rising, ranks = np.unique(alphas, return_inverse=True)
    ends = rising[::-1]
    gaps = np.log(np.minimum(np.append(np.inf, ends[:-1]), top).clip(ends)) - np.log(ends)
    counts = np.clip(gaps / _STRIDE, 1, _MAX_STOPS).astype(np.int64)
    places = np.cumsum(counts) - 1
    to_go = np.repeat(places, counts) - np.arange(counts.sum())
    stops = np.repeat(ends, counts) * np.exp(to_go * np.repeat(gaps / counts, counts))
    return stops, places[::-1][ranks]
