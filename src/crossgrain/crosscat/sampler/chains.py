"""Run many chains side by side, in rounds, until they agree or their budget ends."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from crossgrain.core.arrays import Floats
from crossgrain.core.progress import stage
from crossgrain.core.workers import Workers
from crossgrain.crosscat.sampler.convergence import (
    Convergence,
    compare_starts,
    is_full,
    is_in_doubt,
    is_stationary,
    is_stuck,
    most_typical,
)
from crossgrain.crosscat.sampler.plan import Plan, Round
from crossgrain.crosscat.sampler.starts import starting_views
from crossgrain.crosscat.sampler.state import Chain, make_chain
from crossgrain.crosscat.sampler.sweeps import (
    Inputs,
    Segment,
    State,
    assign_all_rows,
    run_segment,
    summarize,
)

_WORK_PER_SEGMENT = 2_000_000
_WORK_WORTH_THREADS = 1_000_000
_KEPT_PARTITIONS = 16
_KEPT_STATES = 16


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


def run_chains(
    inputs: Inputs,
    plan: Plan,
    generators: Sequence[np.random.Generator],
    deadline: float,
    n_jobs: int | None,
) -> Run:
    """Follow a plan, with one generator for each chain."""
    n_rows, n_columns = inputs.data.codes.shape[1], len(inputs.hints.strength)
    chains = [
        make_chain(starting_views(start, inputs.hints, generator), int(generator.integers(2**63)))
        for start, generator in zip(plan.starts, generators, strict=True)
    ]
    rounds = plan.burn_in + plan.rounds
    n_segments = sum(len(_segments(round_, n_columns)) for round_ in rounds)
    work = sum(round_.n_rows * round_.n_sweeps for round_ in rounds) * n_columns * len(chains)
    with (
        stage("Sampling column structure", n_segments * len(chains)) as advance,
        Workers(inputs, 1 if work < _WORK_WORTH_THREADS else n_jobs) as workers,
    ):
        ensemble = _Ensemble(chains, workers, deadline, advance)
        in_time = all(ensemble.advance(round_) for round_ in plan.burn_in)
        converged, disagreement = False, math.nan
        for round_ in plan.rounds if in_time else []:
            before = ensemble.log_joints.copy()
            in_time = ensemble.advance(round_)
            if not in_time:
                break
            if plan.stops_early or round_ is plan.rounds[-1]:
                partitions = ensemble.partitions()
                disagreement, agree = compare_starts(partitions, plan.starts)
                gains = (ensemble.log_joints - before) / (n_rows * n_columns)
                stationary = is_stationary(gains) and not any(map(is_full, ensemble.chains))
                converged = (
                    agree and stationary and not (is_in_doubt(partitions) or is_stuck(partitions))
                )
                if converged:
                    break
        states = workers.map(summarize, ensemble.chains[:_KEPT_STATES])

    if not in_time:
        disagreement, _ = compare_starts(ensemble.partitions(), plan.starts)
        converged, stopped_by = False, "max_time"
    elif plan.stops_early:
        stopped_by = "agreement" if converged else "budget"
    else:
        stopped_by = "n_sweeps"
    on_samples = sum(round_.n_sweeps for round_ in plan.burn_in if round_.n_rows < n_rows)
    n_sweeps = max(min(map(len, ensemble.histories)) - on_samples, 0)
    convergence = Convergence(converged, stopped_by, disagreement, n_sweeps, len(chains))
    partitions = ensemble.partitions()
    best = assign_all_rows(inputs, ensemble.chains[most_typical(partitions, ensemble.log_joints)])
    return Run(partitions, tuple(states), best, convergence)


class _Ensemble:
    """The chains, kept in step with each other."""

    def __init__(
        self,
        chains: list[Chain],
        workers: Workers[Inputs],
        deadline: float,
        after_segment: Callable[[], object],
    ) -> None:
        self.chains = chains
        self.histories: list[list[np.ndarray]] = [[] for _ in chains]
        self.log_joints: Floats = np.full(len(chains), -math.inf)
        self._workers, self._deadline, self._after_segment = workers, deadline, after_segment
        self._n_recent = 1

    def advance(self, round_: Round) -> bool:
        """Run a round, and return whether it ended in time."""
        for length in _segments(round_, len(self.chains[0].view_of_column)):
            tasks = [
                Segment(chain, round_.n_rows, length, round_.searching, self._deadline)
                for chain in self.chains
            ]
            outcomes = self._workers.map(run_segment, tasks, self._after_segment)
            for index, outcome in enumerate(outcomes):
                if outcome.partitions:
                    self.chains[index], self.log_joints[index] = outcome.chain, outcome.log_joint
                    self.histories[index] += outcome.partitions
            if any(len(outcome.partitions) < length for outcome in outcomes):
                return False
        self._n_recent = round_.n_sweeps
        return True

    def partitions(self) -> np.ndarray:
        """Return (chain, sweep, column), evenly thinned from as many sweeps as the last round's."""
        step = math.ceil(self._n_recent / _KEPT_PARTITIONS)
        return np.array([history[-self._n_recent :][::-step][::-1] for history in self.histories])


def _segments(round_: Round, n_columns: int) -> list[int]:
    """Cut a round into segments that are short enough for Ctrl-C to be prompt."""
    longest, n_sweeps = max(_WORK_PER_SEGMENT // (round_.n_rows * n_columns), 1), round_.n_sweeps
    return [min(longest, n_sweeps - done) for done in range(0, n_sweeps, longest)]
