"""Find the groups worth working on, without reading all of a wide matrix each time.

A group's gradient is X_g'·slope, so it moves by at most ‖X_g‖ times the move of the slope. That
bounds the α at which a group could leave zero, and it is read only when the bound comes close.
"""

from typing import NamedTuple, Self

import numpy as np

from crossgrain.core.arrays import Floats, Ints
from crossgrain.core.kernels import vectorized
from crossgrain.core.linking import linked
from crossgrain.sparse.solver.algebra import copy, dot, short_dot
from crossgrain.sparse.solver.penalty import Penalty, entry_bound
from crossgrain.sparse.solver.quadratic import Point, Quadratic, read_gradient


class Screen(NamedTuple):
    """What is known of the groups at one slope."""

    slope: Floats
    entries: Floats  # group g stays at zero for any α above entries[g]; ∞ while it is working
    speeds: Floats  # the most that this can rise when the slope moves by 1
    gradient: Floats  # of the groups last read
    rows: Ints  # scratch
    working: Ints  # the groups chosen come first

    @classmethod
    def blank(cls, penalty: Penalty, point: Point, group_norms: Floats) -> Self:
        levels = penalty.l2 + penalty.l1
        return cls(
            slope=np.zeros(point.slope.size),
            entries=np.full(len(levels), np.inf),
            speeds=group_norms / np.where(levels > 0, levels, 1),
            gradient=np.zeros_like(point.coef),
            rows=np.empty(len(point.coef), np.int64),
            working=np.arange(len(levels)),
        )


@linked
def choose_groups(
    model: Quadratic, penalty: Penalty, screen: Screen, point: Point, limit: float, afresh: bool
) -> float:
    """List the groups that are not zero or may enter above α = `limit`, and return their number.

    Those on the list already stay on it unread, unless `afresh`.
    """
    _loosen(screen, point.both[len(point.coef) :])
    count = n_rows = 0
    rough = model.kernels.rough and not afresh
    for group in range(len(screen.entries)):
        if model.explicit or screen.entries[group] > limit:
            screen.working[count] = group
            count += 1
            if afresh or screen.entries[group] < np.inf:
                for row in range(model.row_starts[group], model.row_starts[group + 1]):
                    screen.rows[n_rows] = row
                    n_rows += 1
    read_gradient(model, screen.rows[:n_rows], point.slope, screen.gradient, rough)

    kept = 0
    for group in screen.working[:count]:
        start, stop = penalty.starts[group], penalty.starts[group + 1]
        l2, l1, entry = penalty.l2[group], penalty.l1[group], np.inf
        if l2 + l1 > 0 and (afresh or screen.entries[group] < np.inf):
            coef = point.coef[start:stop]
            if short_dot(coef, coef) == 0:
                entry = entry_bound(screen.gradient[start:stop], l2, l1)
        screen.entries[group] = np.inf if entry > limit else entry
        if entry > limit:
            screen.working[kept] = group
            kept += 1
    return kept


@vectorized
def _loosen(screen: Screen, slope: Floats) -> None:
    """Carry the bounds over to a new slope. Along a path it mostly just shrinks, which is free."""
    squares = dot(screen.slope, screen.slope)
    scale = max(dot(slope, screen.slope) / squares if squares > 0 else 1.0, 1e-3)
    moved = 0.0
    for i in range(len(slope)):
        moved += (slope[i] - scale * screen.slope[i]) ** 2
    moved = np.sqrt(moved)
    for group in range(len(screen.entries)):
        screen.entries[group] = scale * screen.entries[group] + moved * screen.speeds[group]
    copy(slope, screen.slope)
