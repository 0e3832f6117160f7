"""The sparse group penalty, and how far a point is from its optimality (KKT) conditions."""

from typing import NamedTuple

import numpy as np

from crossgrain.core.arrays import Floats, Ints
from crossgrain.core.kernels import inlined
from crossgrain.sparse.solver.algebra import short_dot


class Penalty(NamedTuple):
    """α·Σ (l2[g]·‖b_g‖ + l1[g]·‖b_g‖₁). The intercept is the last group, with both at zero."""

    starts: Ints  # group g holds the coefficients starts[g]:starts[g + 1]
    l2: Floats
    l1: Floats
    units: Floats  # a group's violation counts in multiples of α·units[g]


@inlined
def shrink(value: float, amount: float) -> float:
    """Soft-threshold."""
    return value - max(-amount, min(value, amount))


@inlined
def shrunk_norm(values: Floats, amount: float) -> float:
    total = 0.0
    for j in range(len(values)):
        total += shrink(values[j], amount) ** 2
    return np.sqrt(total)


@inlined
def violation(coef: Floats, gradient: Floats, l2: float, l1: float) -> float:
    """Return the distance of one group's negative gradient from the penalty's subdifferential."""
    if len(coef) == 1:
        pulled = gradient[0] + np.copysign(l2 + l1, coef[0])
        return abs(pulled if coef[0] else shrink(gradient[0], l2 + l1))
    norm = np.sqrt(short_dot(coef, coef))
    if norm == 0:
        return max(shrunk_norm(gradient, l1) - l2, 0.0)
    total = 0.0
    for j in range(len(coef)):
        if coef[j] == 0:
            total += shrink(gradient[j], l1) ** 2
        else:
            total += (gradient[j] + l2 / norm * coef[j] + np.copysign(l1, coef[j])) ** 2
    return np.sqrt(total)


@inlined
def worst_violation(
    penalty: Penalty, groups: Ints, coef: Floats, gradient: Floats, alpha: float
) -> float:
    """Return the largest violation among `groups`, each in its own units."""
    worst = 0.0
    for group in groups:
        start, stop = penalty.starts[group], penalty.starts[group + 1]
        l2, l1 = alpha * penalty.l2[group], alpha * penalty.l1[group]
        error = violation(coef[start:stop], gradient[start:stop], l2, l1) / penalty.units[group]
        worst = max(worst, error)
    return worst / alpha


@inlined
def entry_bound(gradient: Floats, l2: float, l1: float) -> float:
    """Return an α above which this gradient leaves its group at zero: the least, unless mixed."""
    norm, peak = np.sqrt(short_dot(gradient, gradient)), 0.0
    if l1 == 0:
        return norm / l2
    for value in gradient:
        peak = max(peak, abs(value))
    # No less will do, and from here the excess falls by at least l2 + l1 for each unit of α.
    least = max(peak / (l2 + l1), norm / (l2 + l1 * np.sqrt(len(gradient))))
    return least + (shrunk_norm(gradient, least * l1) - least * l2) / (l2 + l1)


@inlined
def penalty_value(penalty: Penalty, groups: Ints, coef: Floats) -> float:
    """Return the penalty on `groups` at α = 1."""
    total = 0.0
    for group in groups:
        squares = 0.0
        for j in range(penalty.starts[group], penalty.starts[group + 1]):
            squares += coef[j] ** 2
            total += penalty.l1[group] * abs(coef[j])
        total += penalty.l2[group] * np.sqrt(squares)
    return total


def least_alpha_at_zero(penalty: Penalty, gradient: Floats) -> float:
    """Return the least α at which this gradient leaves every penalised group at zero.

    For each group, ‖shrink(gradient, α·l1)‖ − α·l2 is convex and falls, so Newton's method
    climbs to its root without passing it. Every group starts each step from the best so far.
    """
    starts, l2, l1, _ = penalty
    sizes = np.diff(starts)
    l1_of_entry = np.repeat(l1, sizes)
    magnitudes = np.abs(gradient) * np.repeat(l2 + l1 > 0, sizes)
    alpha = 0.0
    while True:
        excess = np.maximum(magnitudes - alpha * l1_of_entry, 0)
        norms = np.sqrt(np.add.reduceat(excess**2, starts[:-1]))
        fall = l2 * norms + l1 * np.add.reduceat(excess, starts[:-1])
        step = np.max((norms - alpha * l2) * norms / np.where(fall > 0, fall, np.inf))
        if not step > 1e-15 * alpha:
            return alpha
        alpha += float(step)
