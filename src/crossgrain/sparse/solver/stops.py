"""Drive the kernels along a path, a stretch of penalties at a time."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from crossgrain.core.arrays import Floats, Ints
from crossgrain.sparse.solver.continuation import SolverState, follow

# A penalty far below the last is reached through stops this far apart in ln α, solved roughly.
_STRIDE = 0.3
_STOP_TOLERANCE = 0.02
_MAX_STOPS = 50
# One call solves about this many cells × penalties: few calls, yet Ctrl-C is prompt.
_CELLS_PER_CALL = 3e7
# While a whole Hessian may yet pay, the work is looked at after this many penalties.
_TRIAL = 4


class Solutions(NamedTuple):
    """One row for each penalty, in the kernels' coordinates."""

    coefs: Floats
    violations: Floats
    passes: Ints
    losses: Floats


def solve_along(
    state: SolverState,
    restart: Callable[..., SolverState],
    budget: float,
    top: float,
    alphas: Floats,
    tol: float,
    max_iter: int,
) -> Solutions:
    """Solve at each of `alphas`, from a state that stands at the solution for `top`.

    `restart(coef, unpacked=...)` gives the state that goes on if a packed matrix becomes too
    coarse, or if sweeps over the columns exceed their `budget` of work.
    """
    stops, places = _plan_stops(top, alphas)
    tolerances = np.full(len(stops), max(tol, _STOP_TOLERANCE), np.float64)
    tolerances[places] = tol
    size = len(state.point.coef)
    coefs, records = np.empty((len(stops), size)), np.empty((len(stops), 3))
    length = max(state.model.curvature.shape[1], state.point.slope.size)
    stretch, done = int(_CELLS_PER_CALL / size / length) + 1, 0
    while done < len(stops):
        is_on_trial = budget < np.inf and not state.model.explicit
        end = min(done + (min(stretch, _TRIAL) if is_on_trial else stretch), len(stops))
        part = slice(done, end)
        done += follow(state, stops[part], tolerances[part], max_iter, coefs[part], records[part])
        if done < end or (
            is_on_trial and sweeping_work(coefs[done - 1], records[part, 1].mean()) > budget
        ):
            state = restart(state.point.coef, unpacked=done < end)
    if not np.array_equal(stops, alphas):
        coefs, records = coefs[places], records[places]
    violations, passes, losses = records.T.copy()
    return Solutions(coefs, violations, passes.astype(np.int64), losses)


def sweeping_work(coef: Floats, passes: float) -> float:
    """Count the products with a column that these passes and their check take."""
    return np.count_nonzero(coef) * (passes + 1)


def solve_at(state: SolverState, alpha: float, tol: float, max_iter: int) -> Floats:
    """Return the solution at one penalty, from wherever the state stands."""
    coefs, records = np.empty((1, len(state.point.coef))), np.empty((1, 3))
    follow(state, np.array([alpha], float), np.array([tol], float), max_iter, coefs, records)
    return coefs[0]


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
