"""Guess the solution at the next penalty from those at the last ones."""

from typing import Any, NamedTuple, Self

import numpy as np

from crossgrain.core.arrays import Floats, Ints
from crossgrain.core.kernels import vectorized
from crossgrain.sparse.solver.algebra import copy, short_dot
from crossgrain.sparse.solver.penalty import Penalty
from crossgrain.sparse.solver.quadratic import Point, Quadratic, push

_TERMS = np.dtype([("loss", float), ("penalty", float)])


class History(NamedTuple):
    """Where the point has been. Each place is a copy of `point.both`."""

    accepted: Floats  # where the objective was last seen to fall
    terms: Any  # the objective's there, as a record of _TERMS, with the penalty for α = 1
    earlier: Floats  # the solutions at the two penalties before
    alphas: Floats  # of the point and of those two; 0 where there is none yet

    @classmethod
    def blank(cls, point: Point) -> Self:
        earlier = np.zeros((2, len(point.both)))
        return cls(point.both.copy(), np.zeros(1, _TERMS)[0], earlier, np.zeros(3))


@vectorized
def extrapolate(history: History, both: Floats, alpha: float, is_quadratic: bool) -> None:
    """Extend the curve through the last solutions to `alpha`.

    Least squares follows nearly a line in α, and the other losses nearly a parabola in ln α. The
    slope is extended with the coefficients, which saves a pass over the rows.
    """
    copy(both, history.accepted)
    last, second, third = history.alphas[0], history.alphas[1], history.alphas[2]
    history.alphas[0], history.alphas[1], history.alphas[2] = alpha, last, second
    reach = lag = 0.0
    if second > last > alpha and is_quadratic:
        reach = min((last - alpha) / (second - last), 2.0)
    elif second > last > alpha:
        reach = min(np.log(last / alpha) / np.log(second / last), 2.0)
        lag = min(np.log(second / last) / np.log(third / second), 2.0) if third > second else 0.0
    bow = reach * (1 + reach) * lag / (1 + lag)
    earlier, earliest = history.earlier[0], history.earlier[1]
    for j in range(len(both)):
        now, then = both[j], earlier[j]
        both[j] += reach * (now - then) + bow * (now - then - lag * (then - earliest[j]))
        earlier[j], earliest[j] = now, then


@vectorized
def list_young(history: History, penalty: Penalty, groups: Ints, out: Ints) -> int:
    """List those of `groups` that were still zero two penalties ago, and return their number."""
    count, earliest = 0, history.earlier[1]
    for group in groups:
        then = earliest[penalty.starts[group] : penalty.starts[group + 1]]
        out[count] = group
        count += history.alphas[2] > 0 and short_dot(then, then) == 0
    return count


@vectorized
def stop_at_zero(
    model: Quadratic, penalty: Penalty, point: Point, earlier: Floats, step: Floats
) -> bool:
    """Put back at zero whatever has passed it since `earlier`. Tell whether anything had."""
    coef, stopped = point.coef, False
    for group in range(len(penalty.l2)):
        start, stop = penalty.starts[group], penalty.starts[group + 1]
        if stop - start == 1 and coef[start] == 0:
            continue
        crossed = penalty.l2[group] > 0 and short_dot(coef[start:stop], earlier[start:stop]) <= 0
        moved = False
        for j in range(start, stop):
            step[j] = 0.0
            if crossed or (penalty.l1[group] > 0 and coef[j] * earlier[j] <= 0):
                step[j], coef[j] = -coef[j], 0.0
                moved |= step[j] != 0
        if moved:
            rows = model.counting[model.row_starts[group] : model.row_starts[group + 1]]
            push(model, rows, step, point.slope)
            stopped = True
    return stopped
