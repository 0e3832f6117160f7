"""Run many chains side by side, in rounds, until they agree or their budget ends."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from crossgrain.core.arrays import Floats
from crossgrain.core.progress import stage
from crossgrain.core.workers import Workers
from crossgrain.crosscat.convergence import Convergence, compare_starts, has_settled, most_typical
from crossgrain.crosscat.model import Chain, make_chain
from crossgrain.crosscat.starts import starting_views
from crossgrain.crosscat.sweeps import Leg, Problem, State, run_leg, seat_all_rows, summarize

# Work is counted in cells × sweeps × chains, and seating a row costs as much as a few cells.
# A default fit has a number of sweeps to share between its chains, within these bounds on work.
_AUTO_SWEEPS_IN_ALL = 768
_LEAST_WORK, _MOST_WORK = 6_000_000, 30_000_000
_CELLS_PER_SEATING = 8
_WORK_PER_LEG = 4_000_000
_WORK_WORTH_THREADS = 2_000_000
_MAX_AUTO_SWEEPS = 32
_FIRST_CHECK = 8
# A long table is first sampled on a quarter of its rows, that on a quarter, and so on.
_MAX_FIRST_ROWS = 2048
_MIN_FIRST_ROWS = 200
_FIRST_SWEEPS = 16
_GROWING_SWEEPS = 3

_KEPT_PARTITIONS = 16
_KEPT_STATES = 16
_AUTO_STARTS = ("data", "singletons", "one_view", "data")


class Plan(NamedTuple):
    """The work of a fit.

    Attributes
    ----------
    starts
        The kind of start of each chain.
    warm_up
        The (rows, sweeps) of the stages on samples of the rows.
    checks
        The counts of sweeps over all rows at which rounds end. Each doubles the one before.
    """

    starts: list[str]
    warm_up: list[tuple[int, int]]
    checks: list[int]
    stops_early: bool


class Run(NamedTuple):
    """What the chains found.

    Attributes
    ----------
    partitions
        (chain, sweep, column): views from the second half of each chain, ending with its last.
    best
        The chain whose last views are closest to the same-view matrix.
    """

    partitions: np.ndarray
    states: tuple[State, ...]
    best: Chain
    convergence: Convergence


def make_plan(
    n_rows: int, n_columns: int, n_chains: int | None, n_sweeps: int | None, init: str
) -> Plan:
    """Choose what the user left open, from the table's shape alone."""
    row_work = n_columns + _CELLS_PER_SEATING
    work = n_rows * row_work
    affordable = min(max(_AUTO_SWEEPS_IN_ALL * work, _LEAST_WORK), _MOST_WORK) // work
    if n_chains is None:
        # With few columns, one view that wavers is much of the matrix, and needs many chains.
        wanted = min(max(1000 // n_columns, 12), affordable // _FIRST_SWEEPS, 48)
        n_chains = max(wanted // 4 * 4, 8 if affordable >= 4 else 4)
    kinds = _AUTO_STARTS if init == "auto" else (init,)
    starts = [kinds[chain % len(kinds)] for chain in range(n_chains)]

    sizes = [n_rows]
    most_rows = min(_MOST_WORK // (8 * _FIRST_SWEEPS * row_work), _MAX_FIRST_ROWS)
    while sizes[-1] > most_rows and sizes[-1] >= 4 * _MIN_FIRST_ROWS:
        sizes.append(sizes[-1] // 4)
    warm_up = [
        (size, _GROWING_SWEEPS if size > sizes[-1] else _FIRST_SWEEPS) for size in sizes[:0:-1]
    ]
    left = affordable // n_chains - sum(size * sweeps for size, sweeps in warm_up) // n_rows
    last = n_sweeps or min(max(left, 2 if warm_up else _FIRST_SWEEPS), _MAX_AUTO_SWEEPS)
    checks = [last]
    while checks[0] >= (_FIRST_CHECK if len(checks) > 1 else 2):
        checks.insert(0, checks[0] // 2)
    return Plan(starts, warm_up, checks, n_sweeps is None)


def run_chains(
    problem: Problem,
    plan: Plan,
    generators: Sequence[np.random.Generator],
    deadline: float,
    n_jobs: int | None,
) -> Run:
    """Follow a plan, with one generator for each chain."""
    n_rows, n_columns = problem.data.codes.shape[1], len(problem.hints.strength)
    chains = [
        make_chain(starting_views(start, problem.hints, generator), int(generator.integers(2**63)))
        for start, generator in zip(plan.starts, generators, strict=True)
    ]
    rounds = [(n_rows, int(n_sweeps)) for n_sweeps in np.diff(plan.checks, prepend=0)]
    n_legs = sum(len(_legs(*round_, n_columns)) for round_ in plan.warm_up + rounds)
    is_small = n_rows * n_columns * len(chains) * plan.checks[-1] < _WORK_WORTH_THREADS
    with (
        stage("Sampling column structure", n_legs * len(chains)) as advance,
        Workers(problem, 1 if is_small else n_jobs) as workers,
    ):
        team = _Team(chains, workers, deadline, advance)
        in_time = all(team.advance(*round_) for round_ in plan.warm_up)
        converged, disagreement = False, math.nan
        for index, round_ in enumerate(rounds if in_time else []):
            before = team.log_joints.copy()
            in_time = team.advance(*round_)
            if not in_time:
                break
            if index == len(rounds) - 1 or (index and plan.stops_early):
                disagreement, agree = compare_starts(team.partitions(), plan.starts)
                converged = agree and has_settled((team.log_joints - before) / (n_rows * n_columns))
                if converged and plan.stops_early:
                    break
        states = workers.map(summarize, team.chains[:_KEPT_STATES])

    if not in_time:
        disagreement, _ = compare_starts(team.partitions(), plan.starts)
        converged, stopped_by = False, "max_time"
    elif plan.stops_early:
        stopped_by = "agreement" if converged else "budget"
    else:
        stopped_by = "n_sweeps"
    n_sweeps = max(min(map(len, team.histories)) - sum(sweeps for _, sweeps in plan.warm_up), 0)
    convergence = Convergence(converged, stopped_by, disagreement, n_sweeps, len(chains))
    best = seat_all_rows(problem, team.chains[most_typical(team.partitions(), team.log_joints)])
    return Run(team.partitions(), tuple(states), best, convergence)


class _Team:
    """The chains, kept in step with each other."""

    def __init__(
        self,
        chains: list[Chain],
        workers: Workers[Problem],
        deadline: float,
        after_leg: Callable[[], object],
    ) -> None:
        self.chains = chains
        self.histories: list[list[np.ndarray]] = [[] for _ in chains]
        self.log_joints: Floats = np.full(len(chains), -math.inf)
        self._workers, self._deadline, self._after_leg = workers, deadline, after_leg
        self._n_recent = 1

    def advance(self, n_rows: int, n_sweeps: int) -> bool:
        """Run a round, and return whether it ended in time."""
        for length in _legs(n_rows, n_sweeps, len(self.chains[0].view_of_column)):
            tasks = [Leg(chain, n_rows, length, self._deadline) for chain in self.chains]
            arrivals = self._workers.map(run_leg, tasks, self._after_leg)
            for index, arrival in enumerate(arrivals):
                if arrival.partitions:
                    self.chains[index], self.log_joints[index] = arrival.chain, arrival.log_joint
                    self.histories[index] += arrival.partitions
            if any(len(arrival.partitions) < length for arrival in arrivals):
                return False
        self._n_recent = n_sweeps
        return True

    def partitions(self) -> np.ndarray:
        """Return (chain, sweep, column), evenly thinned from as many sweeps as the last round's."""
        step = math.ceil(self._n_recent / _KEPT_PARTITIONS)
        return np.array([history[-self._n_recent :][::-step][::-1] for history in self.histories])


def _legs(n_rows: int, n_sweeps: int, n_columns: int) -> list[int]:
    """Cut a round into legs that are short enough for Ctrl-C to be prompt."""
    longest = max(_WORK_PER_LEG // (n_rows * n_columns), 1)
    return [min(longest, n_sweeps - done) for done in range(0, n_sweeps, longest)]
