"""Follow the solution from one penalty to the next: predict, screen, minimise and check."""

import numpy as np
from numba import njit

from crossgrain.core.arrays import Floats, Ints
from crossgrain.sparse.solver.algebra import LEAF, copy, dot
from crossgrain.sparse.solver.blocks import sweep
from crossgrain.sparse.solver.losses import SQUARED, curvature_drift, evaluate, take_curvature
from crossgrain.sparse.solver.newton import newton_step
from crossgrain.sparse.solver.penalty import penalty_value, worst_violation
from crossgrain.sparse.solver.quadratic import push
from crossgrain.sparse.solver.screening import choose_groups
from crossgrain.sparse.solver.state import Walk

# Groups that may enter above this share of α are worked on: at the predicted point, and later.
_FIRST_REACH, _LATER_REACH = 0.98, 0.995
# The curvature is taken again when it has drifted by this share, and after any poor round.
_MAX_DRIFT = 0.2
# Newton steps start when this many more sweeps, at their present rate, would not be enough.
_PATIENCE = 6
_MAX_SWEEPS = 50
_MAX_HALVINGS = 28
_MAX_STALLS = 10
# The rounding errors of an objective and of the intercept's gradient, for targets within ±1.
_OBJECTIVE_NOISE, _GRADIENT_NOISE = 1e-13, 1e-15
# The share of the tolerance that the rounding of a packed matrix may use up.
_MAX_BLUR = 0.3


@njit(cache=True, nogil=True, error_model="numpy", no_cfunc_wrapper=True, _nrt=False)
def follow(
    walk: Walk, alphas: Floats, tolerances: Floats, max_iter: int, coefs: Floats, records: Floats
) -> int:
    """Solve at each alpha, and write its coefficients and (violation, passes, loss).

    Returns how many are done, which is fewer than all if a packed matrix is too coarse to go on.
    """
    if walk.alphas[0] == 0:
        walk.memo.loss = evaluate(walk.loss, walk.model, walk.point)
        walk.memo.penalty = penalty_value(walk.penalty, walk.screen.working, walk.point.coef)
    for at in range(len(alphas)):
        worst, passes = _solve(walk, alphas[at], tolerances[at], max_iter)
        if passes < 0:
            return at
        copy(walk.point.coef, coefs[at])
        records[at, 0], records[at, 1], records[at, 2] = worst, passes, walk.memo.loss
    return len(alphas)


@njit(**LEAF, inline="always")
def _solve(walk: Walk, alpha: float, tol: float, max_iter: int) -> tuple[float, int]:
    """Return the violation reached and the passes spent, or −1 for those if packing is in the way.

    Each round minimises the quadratic model and then checks every group against the true loss.
    """
    loss, penalty, model, point, memo = walk.loss, walk.penalty, walk.model, walk.point, walk.memo
    # The intercept is held close enough to leave the uncentred columns their tolerance.
    penalty.units[-1] = max(1 / (1 + 20 * walk.allowance.leverage), _GRADIENT_NOISE / (alpha * tol))
    copy(point.both, walk.accepted)
    # Among collinear groups, a sweep would spread the gap left by one over all the others.
    newton_first = _predict(walk, alpha) and memo.hardness > 0
    count = choose_groups(model, penalty, walk.screen, point, _FIRST_REACH * alpha, model.explicit)
    passes, stalls, worst, best, stale = 0, 0, np.inf, np.inf, False
    target = aim = (0.9 if loss.kind == SQUARED else 0.5) * tol
    while worst > tol and passes < max_iter and stalls < _MAX_STALLS:
        if loss.kind != SQUARED and (stale or curvature_drift(loss, model) > _MAX_DRIFT):
            take_curvature(loss, model)
            for group in range(len(penalty.l2)):
                walk.blocks.ready[group] = False
        groups, objective = walk.screen.working[:count], memo.loss + alpha * memo.penalty
        passes += _minimise(walk, groups, alpha, target, max_iter - passes, newton_first)
        overshot = _accept(walk, groups, alpha)

        blur = _blur(walk) / alpha
        if blur > _MAX_BLUR * tol:
            return np.inf, -1
        count = choose_groups(
            model, penalty, walk.screen, point, _LATER_REACH * alpha, np.bool_(True)
        )
        groups, before = walk.screen.working[:count], worst
        worst = worst_violation(penalty, groups, point.coef, walk.screen.gradient, alpha)
        worst += blur + _shift(walk) / alpha

        fell = memo.loss + alpha * memo.penalty < objective - _OBJECTIVE_NOISE
        stalls, best = 0 if fell or worst < 0.9 * best else stalls + 1, min(best, worst)
        newton_first = worst > before / 2
        stale = overshot or newton_first
        # Far from the solution, an inexact model is not worth minimising closely.
        aim = max(0.7 * aim, 0.05 * tol)
        target = aim if loss.kind == SQUARED else max(aim, 0.02 * worst)
    return worst, passes


@njit(**LEAF)
def _predict(walk: Walk, alpha: float) -> bool:
    """Extend the curve through the last solutions. Tell whether anything had to stop at zero.

    Least squares follows nearly a line in α, and the other losses nearly a parabola in ln α. The
    slope is extended with the coefficients, which saves a pass over the rows.
    """
    last, second, third = walk.alphas[0], walk.alphas[1], walk.alphas[2]
    walk.alphas[0], walk.alphas[1], walk.alphas[2] = alpha, last, second
    reach = lag = 0.0
    if second > last > alpha and walk.loss.kind == SQUARED:
        reach = min((last - alpha) / (second - last), 2.0)
    elif second > last > alpha:
        reach = min(np.log(last / alpha) / np.log(second / last), 2.0)
        lag = min(np.log(second / last) / np.log(third / second), 2.0) if third > second else 0.0
    bow = reach * (1 + reach) * lag / (1 + lag)
    both, earlier, earliest = walk.point.both, walk.trail[0], walk.trail[1]
    for j in range(len(both)):
        now, then = both[j], earlier[j]
        both[j] += reach * (now - then) + bow * (now - then - lag * (then - earliest[j]))
        earlier[j], earliest[j] = now, then

    penalty, model, coef, step = walk.penalty, walk.model, walk.point.coef, walk.blocks.step
    stopped = False
    for group in range(len(penalty.l2)):
        start, stop = penalty.starts[group], penalty.starts[group + 1]
        if stop - start == 1 and coef[start] == 0:
            continue
        crossed = penalty.l2[group] > 0 and dot(coef[start:stop], earlier[start:stop]) <= 0
        moved = False
        for j in range(start, stop):
            step[j] = 0.0
            if crossed or (penalty.l1[group] > 0 and coef[j] * earlier[j] <= 0):
                step[j], coef[j] = -coef[j], 0.0
                moved |= step[j] != 0
        if moved:
            rows = model.all_rows[model.row_starts[group] : model.row_starts[group + 1]]
            push(model, rows, step, walk.point.slope)
            stopped = True
    return stopped


@njit(**LEAF, inline="always")
def _minimise(
    walk: Walk, groups: Ints, alpha: float, target: float, budget: int, use_newton: bool
) -> int:
    """Minimise the penalised model over `groups`, and return the number of passes spent."""
    model, penalty, blocks, point = walk.model, walk.penalty, walk.blocks, walk.point
    passes, before = 0, np.inf
    for _ in range(_MAX_SWEEPS):
        if use_newton:
            passes += newton_step(walk, groups, alpha, 0.7 * target)
        worst = sweep(model, penalty, blocks, point, groups, alpha, 0.3 * target)
        passes += 1
        if model.explicit and worst > target:
            # Here the gradient is at hand, so what the sweep has achieved is free to read.
            worst = sweep(model, penalty, blocks, point, groups, alpha, np.inf)
        if worst <= target or passes >= budget:
            break
        use_newton |= worst * (worst / before) ** _PATIENCE > target
        before = worst
    return passes


@njit(**LEAF, inline="always")
def _accept(walk: Walk, groups: Ints, alpha: float) -> bool:
    """Halve the last move until the true objective has not risen. Tell whether that was needed."""
    coef, memo = walk.point.coef, walk.memo
    ceiling = memo.loss + alpha * memo.penalty + _OBJECTIVE_NOISE * (1 + abs(memo.loss))
    for halvings in range(_MAX_HALVINGS + 2):
        memo.loss = evaluate(walk.loss, walk.model, walk.point)
        memo.penalty = penalty_value(walk.penalty, groups, coef)
        if memo.loss + alpha * memo.penalty <= ceiling:
            break
        for j in range(len(coef)):
            halfway = (coef[j] + walk.accepted[j]) / 2
            coef[j] = halfway if halvings < _MAX_HALVINGS else walk.accepted[j]
    copy(walk.point.both, walk.accepted)
    return halvings > 0


@njit(**LEAF, inline="always")
def _shift(walk: Walk) -> float:
    """Bound what the intercept's gradient adds to those of the uncentred columns."""
    gradient = walk.screen.gradient[walk.penalty.starts[-2] :]
    return walk.allowance.leverage * max(np.sqrt(dot(gradient, gradient)) - _GRADIENT_NOISE, 0.0)


@njit(**LEAF, inline="always")
def _blur(walk: Walk) -> float:
    """Bound the error in the gradients that comes from packing: half a step in each cell."""
    steps, n_outputs, error = walk.loss.columns.steps, len(walk.loss.targets), 0.0
    for k in range(n_outputs):
        for column in range(len(walk.loss.columns.packed)):
            error += abs(walk.point.coef[column * n_outputs + k]) * steps[column] / 2
    return walk.allowance.grain + walk.allowance.spread * error
