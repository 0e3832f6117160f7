"""A second chance for a finding that the union bound is too cautious to accept.

That bound treats near-copies of a description as separate tries. Searching tables whose target
has been redrawn (Westfall and Young) measures what the search can really find in noise.
"""

import math
from dataclasses import replace

import numpy as np

from crossgrain.core.arrays import Floats
from crossgrain.core.progress import stage
from crossgrain.core.seeds import Seed, seed_sequence
from crossgrain.subgroups.search.parallel import LazyWorkers
from crossgrain.subgroups.search.problem import Problem
from crossgrain.subgroups.search.strategy import Search

# The share of the significance level that the union bound keeps; the permutations have the rest.
FREE_SHARE = 0.5

_BEAM_WIDTH = 4
_MAX_PERMUTATIONS = 999
# Beyond this many cells, the permutations would cost more than the rest of the fit many times over.
_MAX_CELLS = 5_000_000
# Where the union bound overshoots the level by more than e to this power, permuting cannot help.
HOPELESS = 6.0


class PermutationTest:
    """The null distribution of the best penalised score that a beam search finds.

    Parameters
    ----------
    centred
        Whether scores compare with the table's own distribution even if a reference was stated.
    """

    def __init__(
        self,
        workers: LazyWorkers[Problem],
        level: float,
        centred: bool,
        seed: Seed,
    ) -> None:
        self._workers, self._level, self._centred = workers, level, centred
        self._seed = seed_sequence(seed)
        # The fewest with which a finding may be outdone once.
        self._n_permutations = math.ceil(round(2 / (level * (1 - FREE_SHARE)), 6)) - 1
        self._observed: float | None = None
        self._null: list[float] = []
        problem = workers.shared
        self.is_available = (
            problem.sample.units is None
            and not problem.sample.counted
            # A wider spread also raises the score, and must not pass for a shift.
            and not (problem.sample.only_up and problem.sample.n_classes > 2)
            and self._n_permutations <= _MAX_PERMUTATIONS
            and problem.language.bins.cells.size <= _MAX_CELLS
        )

    def free_p_values(self, p_values: Floats) -> Floats:
        """Charge the union bound's p-values for sharing the level with this test."""
        return np.minimum(1.0, p_values / FREE_SHARE) if self.is_available else p_values

    def p_value(self, value: float) -> float:
        """Test a description by its value. The result is 1 as soon as it cannot reach the level."""
        if not self.is_available:
            return 1.0
        if self._observed is None:
            self._observed = _best_value(self._workers.shared, (self._centred, None))
        # The permuted searches are beam searches, so they vouch only for what that search finds.
        value = min(value, self._observed)
        value -= 1e-9 * abs(value)
        with stage("Testing against chance"):
            while (n_outdone := sum(null >= value for null in self._null)) <= 1:
                if len(self._null) == self._n_permutations:
                    p_value = (1 + n_outdone) / (1 + self._n_permutations) / (1 - FREE_SHARE)
                    return min(p_value, self._level)
                self._permute(min(max(2, len(self._null)), self._n_permutations - len(self._null)))
        return 1.0

    def _permute(self, count: int) -> None:
        tasks = [(self._centred, seed) for seed in self._seed.spawn(count)]
        if self._workers.shared.language.bins.cells.size < 100_000:
            self._null += [_best_value(self._workers.shared, task) for task in tasks]
        else:
            self._null += self._workers.map(_best_value, tasks)


def _best_value(problem: Problem, task: tuple[bool, np.random.SeedSequence | None]) -> float:
    centred, seed = task
    if seed is not None:
        problem = replace(problem, sample=problem.sample.redrawn(np.random.default_rng(seed)))
    known = problem.sample.known
    goal = problem.goal(known if centred else None, penalty=1.0)
    search = Search(LazyWorkers(problem, 1), goal, known, problem.language.max_depth, n_best=1)
    search.beam(_BEAM_WIDTH)
    return next(iter(search.best.values()), -np.inf)
