"""Follow the solution from one penalty to the next: predict, screen, minimise and check."""

import numpy as np

from crossgrain.core.arrays import Floats, Ints
from crossgrain.core.kernels import kernel, pasted, vectorized
from crossgrain.sparse.solver.algebra import copy, dot
from crossgrain.sparse.solver.blocks import sweep
from crossgrain.sparse.solver.losses import SQUARED, curvature_drift, evaluate, take_curvature
from crossgrain.sparse.solver.newton import newton_step
from crossgrain.sparse.solver.penalty import penalty_value, worst_violation
from crossgrain.sparse.solver.prediction import extrapolate, stop_at_zero
from crossgrain.sparse.solver.products import Matrix
from crossgrain.sparse.solver.screening import choose_groups
from crossgrain.sparse.solver.state import Allowance, Walk

# Groups that may enter above this share of α are worked on: at the predicted point, and later.
_FIRST_REACH, _LATER_REACH = 0.98, 0.995
# The curvature is taken again when it has drifted by this share, and after any poor round.
_MAX_DRIFT = 0.2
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


@kernel
def follow(
    walk: Walk, alphas: Floats, tolerances: Floats, max_iter: int, coefs: Floats, records: Floats
) -> int:
    """Solve at each alpha, and write its coefficients and (violation, passes, loss).

    Returns how many are done, which is fewer than all if a packed matrix is too coarse to go on.
    """
    loss, penalty, model, point, trail, screen, _, _, _ = walk
    terms = trail.terms
    if trail.alphas[0] == 0:
        terms.loss = evaluate(loss, model, point)
        terms.penalty = penalty_value(penalty, screen.working, point.coef)
    for at in range(len(alphas)):
        worst, passes = _solve(walk, alphas[at], tolerances[at], max_iter)
        if passes < 0:
            return at
        copy(point.coef, coefs[at])
        records[at, 0], records[at, 1], records[at, 2] = worst, passes, terms.loss
    return len(alphas)


@pasted
def _solve(walk: Walk, alpha: float, tol: float, max_iter: int) -> tuple[float, int]:
    """Return the violation reached and the passes spent, or −1 for those if packing is in the way.

    Each round minimises the quadratic model and then checks every group against the true loss.
    """
    loss, penalty, model, point, trail, screen, blocks, newton, allowance = walk
    terms, is_squared = trail.terms, loss.kind == SQUARED
    # The intercept is held close enough to leave the uncentred columns their tolerance.
    penalty.units[-1] = max(1 / (1 + 20 * allowance.leverage), _GRADIENT_NOISE / (alpha * tol))
    extrapolate(trail, point.both, alpha, is_squared)
    stopped = stop_at_zero(model, penalty, point, trail.earlier[0], blocks.step)
    # Among collinear groups, a sweep would spread the gap left by one over all the others.
    newton_first = stopped and newton.factor.ledger.hardness > 0
    count = choose_groups(model, penalty, screen, point, _FIRST_REACH * alpha, model.explicit)
    passes, stalls, worst, best, stale = 0, 0, np.inf, np.inf, False
    # An inexact model needs a margin. With its Hessian at hand, sweeps cost far less than rounds.
    target = aim = (0.9 if is_squared else 0.2 if model.explicit else 0.7) * tol
    while worst > tol and passes < max_iter and stalls < _MAX_STALLS:
        if not is_squared and (stale or curvature_drift(loss, model) > _MAX_DRIFT):
            take_curvature(loss, model)
            for group in range(len(blocks.ready)):
                blocks.ready[group] = False
        groups, objective = screen.working[:count], terms.loss + alpha * terms.penalty
        passes += _minimise(walk, groups, alpha, target, max_iter - passes, newton_first)
        overshot = _accept(walk, groups, alpha)

        blur = _blur(allowance, loss.columns, point.coef, len(loss.targets)) / alpha
        if blur > _MAX_BLUR * tol:
            return np.inf, -1
        count = choose_groups(model, penalty, screen, point, _LATER_REACH * alpha, np.bool_(True))
        groups, before = screen.working[:count], worst
        worst = worst_violation(penalty, groups, point.coef, screen.gradient, alpha)
        worst += blur + _shift(allowance, screen.gradient[penalty.starts[-2] :]) / alpha

        fell = terms.loss + alpha * terms.penalty < objective - _OBJECTIVE_NOISE
        stalls, best = 0 if fell or worst < 0.9 * best else stalls + 1, min(best, worst)
        stale, newton_first = overshot or worst > before / 2, False
        # Far from the solution, an inexact model is not worth minimising closely.
        aim = max(0.7 * aim, 0.05 * tol)
        target = aim if is_squared else max(aim, 0.02 * worst)
    return worst, passes


@pasted
def _minimise(
    walk: Walk, groups: Ints, alpha: float, target: float, budget: int, use_newton: bool
) -> int:
    """Minimise the penalised model over `groups`, and return the number of passes spent."""
    _, penalty, model, point, _, _, blocks, newton, _ = walk
    passes, before = 0, np.inf
    for _sweep in range(_MAX_SWEEPS):
        if use_newton:
            passes += newton_step(model, penalty, blocks, newton, point, groups, alpha, target)
        worst = sweep(model, penalty, blocks, point, groups, alpha, 0.5 * target)
        passes += 1
        # A sweep meets each violation before it mends it, so less is left than was met.
        rate = worst / before
        if worst * min(max(rate, _BEST_RATE), 1.0) <= target or passes >= budget:
            break
        use_newton |= worst * rate**_PATIENCE > target
        before = worst
    return passes


@pasted
def _accept(walk: Walk, groups: Ints, alpha: float) -> bool:
    """Halve the last move until the true objective has not risen. Tell whether that was needed."""
    loss, penalty, model, point, trail, _, _, _, _ = walk
    coef, terms = point.coef, trail.terms
    ceiling = terms.loss + alpha * terms.penalty + _OBJECTIVE_NOISE * (1 + abs(terms.loss))
    for halvings in range(_MAX_HALVINGS + 2):
        terms.loss = evaluate(loss, model, point)
        terms.penalty = penalty_value(penalty, groups, coef)
        if terms.loss + alpha * terms.penalty <= ceiling:
            break
        for j in range(len(coef)):
            halfway = (coef[j] + trail.accepted[j]) / 2
            coef[j] = halfway if halvings < _MAX_HALVINGS else trail.accepted[j]
    copy(point.both, trail.accepted)
    return halvings > 0


@vectorized
def _shift(allowance: Allowance, gradient: Floats) -> float:
    """Bound what the intercept's gradient adds to those of the uncentred columns."""
    return allowance.leverage * max(np.sqrt(dot(gradient, gradient)) - _GRADIENT_NOISE, 0.0)


@vectorized
def _blur(allowance: Allowance, columns: Matrix, coef: Floats, n_outputs: int) -> float:
    """Bound the error in the gradients that comes from packing: half a step in each cell."""
    error = 0.0
    for k in range(n_outputs):
        for column in range(len(columns.packed)):
            error += abs(coef[column * n_outputs + k]) * columns.steps[column] / 2
    return allowance.grain + allowance.spread * error
