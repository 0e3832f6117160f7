"""Find the groups worth working on, without reading all of a wide matrix each time.

A group's gradient is X_g'·slope, so it moves by at most ‖X_g‖ times the move of the slope. A
group at zero is read again only when that bound no longer proves that it stays there.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from crossgrain.core.arrays import Floats, Ints
from crossgrain.sparse.solver.algebra import LEAF, copy, dot
from crossgrain.sparse.solver.penalty import Penalty, shrunk_norm, violation
from crossgrain.sparse.solver.quadratic import Point, Quadratic, read_gradient


class Screen(NamedTuple):
    """Each group's gradient at `slope`, known to within `doubts`."""

    slope: Floats
    gradient: Floats
    doubts: Floats
    norms: Floats  # at least ‖X_g‖
    working: Ints  # the groups chosen come first


@njit(**LEAF)
def survey(
    model: Quadratic, penalty: Penalty, screen: Screen, point: Point, alpha: float, margin: float
) -> tuple[Ints, float]:
    """Return the groups that are non-zero or within `margin` of it, and the worst violation."""
    slope = point.both[len(point.coef) :]
    # Along a path the slope mostly just shrinks, and the gradients with it.
    squares = dot(screen.slope, screen.slope)
    scale = max(dot(slope, screen.slope) / squares, 0.0) if squares > 0 else 0.0
    moved = 0.0
    for i in range(len(slope)):
        moved += (slope[i] - scale * screen.slope[i]) ** 2
    moved = np.sqrt(moved)
    copy(slope, screen.slope)
    for j in range(len(screen.gradient)):
        screen.gradient[j] *= scale

    count, worst = 0, 0.0
    for group in range(len(screen.doubts)):
        start, stop = penalty.starts[group], penalty.starts[group + 1]
        coef, gradient = point.coef[start:stop], screen.gradient[start:stop]
        l2, l1 = alpha * penalty.l2[group], alpha * penalty.l1[group]
        near_l2, near_l1 = (1 - margin) * l2, (1 - margin) * l1
        doubt = screen.doubts[group] = scale * screen.doubts[group] + moved * screen.norms[group]
        at_zero = dot(coef, coef) == 0
        if at_zero and not model.explicit and _stays_at_zero(gradient, doubt, near_l2, near_l1):
            continue
        rows = model.all_rows[model.row_starts[group] : model.row_starts[group + 1]]
        read_gradient(model, rows, point.slope, screen.gradient)
        screen.doubts[group] = 0.0
        if not at_zero or l2 + l1 == 0 or shrunk_norm(gradient, near_l1) > near_l2:
            screen.working[count] = group
            count += 1
            worst = max(worst, violation(coef, gradient, l2, l1) / (alpha * penalty.units[group]))
    return count, worst


@njit(**LEAF)
def _stays_at_zero(gradient: Floats, doubt: float, l2: float, l1: float) -> bool:
    """Tell whether every gradient within `doubt` of this one leaves the group at zero."""
    spare = max(doubt - l2, 0.0)
    return spare < l1 + (doubt < l2) and shrunk_norm(gradient, l1 - spare) <= l2 - doubt + spare
