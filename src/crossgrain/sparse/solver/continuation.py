"""Follow the solution from one penalty to the next: predict, screen, minimise and check."""

from typing import NamedTuple

import numpy as np
from numba import njit

from crossgrain.core.arrays import Floats, Ints
from crossgrain.sparse.solver.algebra import INNER, LEAF, copy, dot
from crossgrain.sparse.solver.blocks import Blocks, sweep
from crossgrain.sparse.solver.losses import (
    SQUARED,
    Loss,
    curvature_drift,
    evaluate,
    take_curvature,
)
from crossgrain.sparse.solver.newton import newton_step
from crossgrain.sparse.solver.penalty import Penalty, penalty_value
from crossgrain.sparse.solver.quadratic import Point, Quadratic, push
from crossgrain.sparse.solver.screening import Screen, survey


class Walk(NamedTuple):
    """Everything that one path carries from penalty to penalty."""

    loss: Loss
    penalty: Penalty
    model: Quadratic
    blocks: Blocks
    screen: Screen
    point: Point
    earlier: Floats  # `point.both` at the penalty before
    accepted: Floats  # `point.both` where the loss was last seen to fall
    alphas: Floats  # of `point` and `earlier`; 0 where there is none yet
    hardness: Floats
    leverage: float  # how far the intercept's gradient shifts the uncentred columns' gradients
    tune: Floats
    stats: Floats


@njit(cache=True, nogil=True, error_model="numpy", no_cfunc_wrapper=True)
def follow(
    walk: Walk, alphas: Floats, tolerances: Floats, max_iter: int, coefs: Floats, records: Floats
) -> None:
    """Solve at each alpha, and write its coefficients and (violation, passes, loss)."""
    loss, penalty, model, blocks, screen, point = walk[:6]
    tune = walk.tune
    for at in range(len(alphas)):
        alpha, tol = alphas[at], tolerances[at]
        if walk.alphas[0] == 0:
            walk.alphas[2] = evaluate(loss, model, point)
        value = walk.alphas[2]
        copy(point.both, walk.accepted)
        every = model.all_rows[: len(penalty.l2)]
        objective = value + alpha * penalty_value(penalty, every, point.coef)
        drift_limit = tune[0]
        _predict(walk, alpha)
        count, worst = survey(model, penalty, screen, point, alpha, tune[1])
        passes, stalls, best = 0, 0, np.inf
        while True:
            if curvature_drift(loss, model) > drift_limit:
                take_curvature(loss, model)
                for group in range(len(blocks.ready)):
                    blocks.ready[group] = False
                walk.stats[3] += 1
            target = tune[2] * tol if loss.kind == SQUARED else max(tune[3] * tol, tune[4] * worst)
            target = min(target, tune[2] * worst) if passes else target
            passes += _minimise(walk, screen.working[:count], alpha, target, max_iter - passes)
            for halving in range(30):
                value = evaluate(loss, model, point)
                walk.stats[2] += 1
                reached = value + alpha * penalty_value(penalty, every, point.coef)
                if reached <= objective + 1e-13 * (1 + abs(objective)):
                    break
                for j in range(len(point.coef)):
                    halfway = (point.coef[j] + walk.accepted[j]) / 2
                    point.coef[j] = halfway if halving < 28 else walk.accepted[j]
            copy(point.both, walk.accepted)
            before = worst
            count, worst = survey(model, penalty, screen, point, alpha, tune[5])
            intercept = screen.gradient[penalty.starts[-2] :]
            worst += walk.leverage * max(np.sqrt(dot(intercept, intercept)) - 1e-15, 0.0) / alpha
            stalls = 0 if worst < 0.9 * best or reached < objective - 1e-13 else stalls + 1
            objective, best = reached, min(best, worst)
            if worst <= tol or passes >= max_iter or stalls > 10:
                break
            drift_limit = tune[6] if halving > 0 or worst > tune[7] * before else tune[0]
        walk.alphas[2] = value
        copy(point.coef, coefs[at])
        records[at, 0], records[at, 1], records[at, 2] = worst, passes, value


@njit(**LEAF)
def _predict(walk: Walk, alpha: float) -> None:
    """Extend the line through the last two solutions, stopping groups and entries at zero."""
    penalty, model, point, step = walk.penalty, walk.model, walk.point, walk.blocks.step
    last, before = walk.alphas[0], walk.alphas[1]
    reach = min((last - alpha) / (before - last), 2.0) if before > last > alpha else 0.0
    if reach > 0 and walk.loss.kind != SQUARED and walk.tune[12] > 0:
        reach = min(np.log(last / alpha) / np.log(before / last), 2.0)
    walk.alphas[0], walk.alphas[1] = alpha, last
    for j in range(len(point.both)):
        now = point.both[j]
        point.both[j] += reach * (now - walk.earlier[j])
        walk.earlier[j] = now
    for group in range(len(penalty.l2) if reach > 0 else 0):
        start, stop = penalty.starts[group], penalty.starts[group + 1]
        crossed = dot(point.coef[start:stop], walk.earlier[start:stop]) <= 0
        crossed &= penalty.l2[group] > 0
        moved = False
        for j in range(start, stop):
            step[j] = 0.0
            if crossed or (penalty.l1[group] > 0 and point.coef[j] * walk.earlier[j] <= 0):
                step[j], point.coef[j] = -point.coef[j], 0.0
                moved |= step[j] != 0
        if moved:
            rows = model.all_rows[model.row_starts[group] : model.row_starts[group + 1]]
            push(model, rows, step, point.slope)


@njit(**INNER)
def _minimise(walk: Walk, groups: Ints, alpha: float, target: float, budget: int) -> int:
    """Minimise the penalised model over `groups`, and return the number of passes spent."""
    model, penalty, blocks, point, tune = (
        walk.model,
        walk.penalty,
        walk.blocks,
        walk.point,
        walk.tune,
    )
    passes, before, slow = 0, np.inf, False
    for _ in range(50):
        worst = sweep(model, penalty, blocks, point, groups, alpha, tune[8] * target)
        passes += 1
        walk.stats[0] += 1
        if model.explicit and worst > target:
            worst = sweep(model, penalty, blocks, point, groups, alpha, np.inf)
        if worst <= target or passes >= budget:
            break
        slow |= worst * (worst / before) ** tune[9] > target
        before = worst
        if slow:
            spent = newton_step(
                model, penalty, blocks, point, groups, alpha, tune[10] * target, walk.hardness
            )
            passes += spent
            walk.stats[1] += spent
            walk.stats[4] += 1
    return passes
