"""Follow the solution from one penalty to the next: predict, screen, minimise and check."""

from typing import Any, NamedTuple

import numpy as np

from crossgrain.core.arrays import Floats
from crossgrain.core.kernels import inlined, kernel, vectorized
from crossgrain.core.linking import call
from crossgrain.sparse.solver.algebra import copy, dot
from crossgrain.sparse.solver.blocks import Blocks
from crossgrain.sparse.solver.loss import Loss
from crossgrain.sparse.solver.newton import Newton
from crossgrain.sparse.solver.penalty import Penalty, penalty_value, worst_violation
from crossgrain.sparse.solver.products import COARSE_STEP, Matrix
from crossgrain.sparse.solver.quadratic import Point, Quadratic
from crossgrain.sparse.solver.screening import Screen
from crossgrain.sparse.solver.warm_start import History, extrapolate, list_young, stop_at_zero

# Groups that may enter above this share of α are worked on: at the predicted point, and later.
_FIRST_REACH, _LATER_REACH = 0.98, 0.995
# A whole Hessian is taken again when the curvature has drifted by this share, and after any poor
# round. The groups' blocks only steer the sweeps, and last longer.
_HESSIAN_DRIFT, _BLOCK_DRIFT = 0.2, 0.45
# Newton steps start when this many more sweeps, at their present rate, would not be enough.
_PATIENCE = 5
# A sweep is trusted to leave this share of the violation, at the least.
_BEST_RATE = 0.4
_MAX_SWEEPS = 50
_MAX_HALVINGS = 28
_MAX_STALLS = 10
# The rounding errors of an objective and of the intercept's gradient, for targets within ±1.
_OBJECTIVE_NOISE, _GRADIENT_NOISE = 1e-13, 1e-15
# The share of the tolerance that the rounding of a packed matrix may use up.
_MAX_BLUR = 0.3
# The model is rough while packing uses less than this share, and the tolerance is at least this.
_ROUGH_BLUR, _ROUGH_TOL = 0.05, 1e-5
# Rounding to coarse steps has this deviation in packed ones. Its errors add up as noise does.
_COARSE_NOISE = COARSE_STEP / 12**0.5


class Allowance(NamedTuple):
    """How much the gradients of the caller's matrix may differ from those of ours."""

    leverage: float  # for each unit of the intercept's gradient, because ours is centred
    grain: float  # if ours is packed: this much,
    spread: float  # and this much for each unit of error in the scores and of curvature


class SolverState(NamedTuple):
    """All that a path carries from penalty to penalty. The kernels change its arrays in place."""

    loss: Loss
    penalty: Penalty
    model: Quadratic
    point: Point
    history: History
    screen: Screen
    blocks: Blocks
    newton: Newton
    allowance: Allowance


@kernel
def follow(
    state: SolverState, alphas: Floats, tols: Floats, max_iter: int, coefs: Floats, records: Floats
) -> int:
    """Solve at each alpha, and write its coefficients and (violation, passes, loss).

    Each round minimises the quadratic model and then checks every group against the true loss.
    Returns how many are done, which is fewer than all if a packed matrix is too coarse to go on.
    """
    # Each `state.field` would compile to a load of the whole tuple.
    loss, penalty, model, point, history, screen, blocks, newton, allowance = state
    (both, coef, slope), (leverage, grain, spread) = point, allowance
    kernels, explicit, is_quadratic = model.kernels, model.explicit, loss.is_quadratic
    (accepted, terms, _, _), curvature, working = history, loss.curvature, screen.working
    gradient, max_drift = screen.gradient, _HESSIAN_DRIFT if explicit else _BLOCK_DRIFT
    if history.alphas[0] == 0:
        kernels.rough = kernels.rough_gram and tols[0] >= _ROUGH_TOL
        terms.loss = call(kernels.evaluate, (loss, model, point, True))
        terms.penalty = penalty_value(penalty, working, coef)
    for at in range(len(alphas)):
        alpha, tol = alphas[at], tols[at]
        # The intercept is held close enough to leave the uncentred columns their tolerance.
        penalty.units[-1] = max(1 / (1 + 20 * leverage), _GRADIENT_NOISE / (alpha * tol))
        blur = grain + spread * curvature.norm * _packing_error(loss.columns, coef)
        kernels.rough = (
            kernels.rough_gram and tol >= _ROUGH_TOL and blur < _ROUGH_BLUR * tol * alpha
        )
        if len(model.coarse):
            noise = _COARSE_NOISE * grain * np.sqrt(dot(slope[0], slope[0]))
            kernels.rough &= noise < _MAX_BLUR * tol * alpha
        extrapolate(history, both, alpha, is_quadratic)
        call(kernels.begin_pushes, (model, slope))
        stopped = stop_at_zero(model, penalty, point, history.earlier[0], blocks.step)
        if stopped:
            call(kernels.end_pushes, (model, slope))
        # Among collinear groups, a sweep would spread the gap left by one over all the others.
        use_newton = stopped and newton.factor.ledger.hardness > 0
        reach = _FIRST_REACH * alpha
        count = int(call(kernels.choose_groups, (model, penalty, screen, point, reach, explicit)))
        # The guess is worst for groups that are just entering, and they would upset the others.
        young = screen.rows[: list_young(history, penalty, working[:count], screen.rows)]
        call(kernels.begin_pushes, (model, slope))
        call(kernels.sweep, (model, penalty, blocks, point, young, alpha, tol))
        call(kernels.end_pushes, (model, slope))
        passes, stalls, worst, best, stale = 0.0, 0, np.inf, np.inf, False
        # An inexact model needs a margin. With its Hessian, sweeps cost far less than rounds.
        target = aim = (0.9 if is_quadratic else 0.2 if explicit else 0.8) * tol
        while worst > tol and passes < max_iter and stalls < _MAX_STALLS:
            if not is_quadratic and (stale or curvature.drift > max_drift):
                call(kernels.evaluate, (loss, model, point, True))
                ready = blocks.ready
                for group in range(len(ready)):
                    ready[group] = False
            groups, objective = working[:count], terms.loss + alpha * terms.penalty

            shared = model, penalty, blocks, point, groups, alpha
            passes += _minimise_model(shared, newton, target, use_newton, max_iter - passes)

            # Halve the move until the true objective has not risen.
            ceiling = objective + _OBJECTIVE_NOISE * (1 + abs(terms.loss))
            for halvings in range(_MAX_HALVINGS + 2):
                terms.loss = call(kernels.evaluate, (loss, model, point, False))
                terms.penalty = penalty_value(penalty, groups, coef)
                if terms.loss + alpha * terms.penalty <= ceiling:
                    break
                for j in range(len(coef)):
                    halfway = (coef[j] + accepted[j]) / 2
                    coef[j] = halfway if halvings < _MAX_HALVINGS else accepted[j]
            copy(both, accepted)

            blur = grain + spread * curvature.norm * _packing_error(loss.columns, coef)
            if blur > _MAX_BLUR * tol * alpha:
                return at
            reach, before = _LATER_REACH * alpha, worst
            count = int(call(kernels.choose_groups, (model, penalty, screen, point, reach, True)))
            of_intercept = gradient[penalty.starts[-2] :]
            shift = leverage * max(np.sqrt(dot(of_intercept, of_intercept)) - _GRADIENT_NOISE, 0.0)
            worst = worst_violation(penalty, working[:count], coef, gradient, alpha)
            worst += (blur + shift) / alpha

            fell = terms.loss + alpha * terms.penalty < objective - _OBJECTIVE_NOISE
            stalls, best = 0 if fell or worst < 0.9 * best else stalls + 1, min(best, worst)
            stale, use_newton = halvings > 0 or worst > before / 2, False
            kernels.rough &= not stale
            # Far from the solution, an inexact model is not worth minimising closely.
            aim = max(0.7 * aim, 0.05 * tol)
            target = aim if is_quadratic else max(aim, 0.02 * worst)
        copy(coef, coefs[at])
        records[at, 0], records[at, 1], records[at, 2] = worst, passes, terms.loss
    return len(alphas)


@inlined
def _minimise_model(
    shared: tuple[Any, ...], newton: Newton, target: float, use_newton: bool, most: float
) -> float:
    """Sweep, with Newton steps too if the sweeps crawl. Return the passes, which stop at `most`."""
    model, slope = shared[0], shared[3].slope
    kernels, passes, last = model.kernels, 0.0, np.inf
    for _ in range(_MAX_SWEEPS):
        if use_newton:
            passes += call(kernels.newton_step, (*shared, target, newton))
        call(kernels.begin_pushes, (model, slope))
        met = call(kernels.sweep, (*shared, 0.5 * target))
        call(kernels.end_pushes, (model, slope))
        passes += 1
        # A sweep meets each violation before it mends it, so less is left than was met.
        rate, last = met / last, met
        if met * min(max(rate, _BEST_RATE), 1.0) <= target or passes >= most:
            break
        use_newton |= met * rate**_PATIENCE > target
    return passes


@vectorized
def _packing_error(columns: Matrix, coef: Floats) -> float:
    """Bound the error in a row's scores that comes from packing: half a step in each cell."""
    error, steps = 0.0, columns.steps
    n_outputs = len(coef) // max(len(steps), 1)
    for k in range(n_outputs if len(columns.packed) else 0):
        for column in range(len(steps)):
            error += abs(coef[column * n_outputs + k]) * steps[column]
    return error / 2
