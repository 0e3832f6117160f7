"""Set up the solver's state for one path, and link the kernels that it needs and no others."""

import numpy as np

from crossgrain.core.arrays import Floats, Ints
from crossgrain.core.linking import address
from crossgrain.sparse.families import Family
from crossgrain.sparse.solver.blocks import Blocks, prepare_block, sweep
from crossgrain.sparse.solver.continuation import Allowance, SolverState
from crossgrain.sparse.solver.loss import Loss, evaluate_gram, evaluate_rows
from crossgrain.sparse.solver.newton import Newton, newton_step
from crossgrain.sparse.solver.penalty import Penalty
from crossgrain.sparse.solver.prepared import Prepared
from crossgrain.sparse.solver.products import (
    COARSE_STEP,
    NO_COARSE,
    NO_MATRIX,
    Matrix,
    add_cells,
    aligned_zeros,
    dot_cells,
    padded,
)
from crossgrain.sparse.solver.quadratic import (
    RUN,
    Point,
    Quadratic,
    begin_pushes,
    couple_rows,
    end_pushes,
    push_outputs,
    rough_gram,
    weighted_gram,
)
from crossgrain.sparse.solver.response import Response
from crossgrain.sparse.solver.screening import Screen, choose_groups
from crossgrain.sparse.solver.warm_start import History

_KERNELS = (
    "evaluate choose_groups prepare_block sweep newton_step begin_pushes end_pushes "
    "family weighted_gram rough_gram push_outputs couple_rows add_single dot_single"
)
_ADDRESSES = np.dtype([*((name, np.int64) for name in _KERNELS.split()), ("rough", bool)])
_NOTHING = np.empty(0)
# The loss is evaluated on about this many scores at a time.
_RUN_CELLS = 2048


def sweeping_budget(family: Family, n_rows: int, n_coefs: int) -> float:
    """Return the work at one penalty, in products with a column, from which a whole Hessian pays.

    It is 0 if that always pays, and ∞ if it never does. Only that of least squares never changes.
    """
    if family.is_quadratic:
        return 0 if n_coefs <= min(2 * n_rows, n_rows / 4 + 800, 3000) else np.inf
    if not family.is_separable or n_coefs > min(n_rows / 10 + 150, 700):
        return np.inf
    return 0 if n_coefs < 100 or n_rows * n_coefs < 1e6 else 2 * n_coefs


def state_of_gram(gram: Matrix, linear: Floats, penalty: Penalty, coef: Floats) -> SolverState:
    """Return the state of least squares, b'·gram·b / 2 − linear·b, starting from `coef`."""
    size, starts = len(coef), penalty.starts
    loss = Loss.blank(True, NO_MATRIX, _NOTHING, 0, size)
    model = _model(True, gram, (1, 0), starts, linear.reshape(1, -1), 0, size)
    state = _state(loss, model, penalty, coef, np.zeros(len(penalty.l2)), Allowance(0.0, 0.0, 0.0))
    model.kernels["evaluate"] = address(evaluate_gram, loss, model, state.point, True)
    return state


def state_of_rows(
    design: Prepared, response: Response, penalty: Penalty, coef: Floats, explicit: bool
) -> SolverState:
    """Return the state of any loss on the rows, starting from the flat coefficients `coef`."""
    family, data, columns, size = response.family, response.data, design.columns.link(), len(coef)
    shape = family.n_outputs, data.shape[1]
    run = padded(max(RUN, _RUN_CELLS // family.n_outputs)) if family.is_separable else shape[1]
    loss = Loss.blank(family.is_quadratic, columns, response.offset, run, size)
    if explicit:
        model = _model(True, Matrix.blank(size, size), shape, penalty.starts, data, run, size)
    else:
        model = _model(False, columns, shape, design.layout.starts, data, run, size)
    if not family.is_separable:
        model = model._replace(anchor=aligned_zeros((5, run)))
    if design.coarse.size and not explicit:
        single, steps = aligned_zeros((2, shape[1]), np.float32), COARSE_STEP * columns.steps
        cells = design.coarse, steps, model.counting, 0
        model.kernels["add_single"] = address(add_cells, *cells, _NOTHING, single[1], single)
        model.kernels["dot_single"] = address(dot_cells, *cells, single, _NOTHING)
        model = model._replace(single=single, coarse=design.coarse, coarse_steps=steps)
    norms = design.group_norms(design.squares)
    state = _state(loss, model, penalty, coef, norms, _allowance(design, response, penalty))
    kernels, rows, slope = model.kernels, model.counting, state.point.slope
    kernels["family"] = address(type(family).kernel, slope, slope, data, 0)
    kernels["evaluate"] = address(evaluate_rows, loss, model, state.point, True)
    of_gram = slope, _NOTHING, columns, rows, _NOTHING, 0, True
    kernels["weighted_gram"] = address(weighted_gram, *of_gram)
    if columns.packed.size and family.n_outputs == 1:
        kernels["rough_gram"] = address(rough_gram, *of_gram)
    if len(slope) > 1:
        kernels["push_outputs"] = address(push_outputs, model, rows, _NOTHING, slope)
    if not family.is_separable:
        kernels["couple_rows"] = address(couple_rows, model, slope)
    return state


def _model(
    explicit: bool,
    matrix: Matrix,
    shape: tuple[int, int],
    row_starts: Ints,
    data: Floats,
    run: int,
    size: int,
) -> Quadratic:
    n_outputs, n_rows = shape
    ones = aligned_zeros((max(run, matrix.plain.shape[1] * explicit),))
    ones[:] = 1
    return Quadratic(
        explicit,
        matrix.link(),
        curvature=aligned_zeros(shape),
        coupling=aligned_zeros((n_rows * (n_outputs > 1),)),
        row_starts=row_starts,
        counting=np.arange(size),
        ones=ones,
        scratch=aligned_zeros(((2 * n_outputs + 1) * run,)),
        data=data,
        anchor=np.empty((0, 0)),
        single=np.empty((0, 0), np.float32),
        coarse=NO_COARSE,
        coarse_steps=_NOTHING,
        kernels=np.zeros(1, _ADDRESSES)[0],
    )


def _state(
    loss: Loss, model: Quadratic, penalty: Penalty, coef: Floats, norms: Floats, allowed: Allowance
) -> SolverState:
    size = len(coef)
    shape = (1, model.matrix.plain.shape[1]) if model.explicit else model.curvature.shape
    # The slope is read far more often than the coefficients, so it starts on a cache line.
    both = aligned_zeros((-size % 8 + size + shape[0] * shape[1],))[-size % 8 :]
    both[:size] = coef
    point = Point(both, both[:size], both[size:].reshape(shape))
    screen, blocks = Screen.blank(penalty, point, norms), Blocks.blank(penalty)
    newton, kernels = Newton.blank(blocks, point), model.kernels
    kernels["choose_groups"] = address(choose_groups, model, penalty, screen, point, 0.0, True)
    kernels["prepare_block"] = address(prepare_block, model, penalty, blocks, 0)
    kernels["begin_pushes"] = address(begin_pushes, model, point.slope)
    kernels["end_pushes"] = address(end_pushes, model, point.slope)
    shared = model, penalty, blocks, point, screen.working, 0.0, 0.0
    kernels["sweep"] = address(sweep, *shared)
    kernels["newton_step"] = address(newton_step, *shared, newton)
    history = History.blank(point)
    return SolverState(loss, penalty, model, point, history, screen, blocks, newton, allowed)


def _allowance(design: Prepared, response: Response, penalty: Penalty) -> Allowance:
    def largest(squares: Floats) -> float:
        return float(np.max(design.group_norms(squares) / penalty.units))

    family = response.family
    # Least squares has its intercept exactly, and orthonormal groups are centred by definition.
    is_centred = family.is_quadratic or not family.has_intercept or design.bases
    leverage = 0.0 if is_centred else largest(design.means**2)
    if not design.columns.packed.size:
        return Allowance(leverage, 0.0, 0.0)
    # A Hessian that is not diagonal is at most twice its diagonal.
    spread = largest(design.squares) + leverage * np.sqrt(len(response.weights))
    spread *= 1 if family.n_outputs == 1 and family.is_separable else 2
    return Allowance(leverage, largest(design.columns.steps**2), spread)
