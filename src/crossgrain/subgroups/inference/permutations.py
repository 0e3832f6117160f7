"""A second chance for a finding that the union bound is too cautious to accept.

That bound treats near-copies of a description as separate tries. Searching tables whose target
has been redrawn (Westfall and Young) measures what the search can really find in noise.
"""

import math
from dataclasses import replace

import numpy as np

from crossgrain.core.progress import stage
from crossgrain.core.seeds import Seed, seed_sequence
from crossgrain.core.workers import Workers
from crossgrain.subgroups.search.codes import NONE
from crossgrain.subgroups.search.problem import Problem
from crossgrain.subgroups.search.strategy import Search

_BEAM_WIDTH = 6
# A bound counts this many times for a lone condition, which has its column's test too, and for a
# subgroup that differs in another way than the one of interest.
_HANDICAP = 4
# There are as many permutations as let a finding be outdone this often.
_MAX_OUTDONE = 2
_MAX_PERMUTATIONS = 1499
# Beyond this many cells, the permutations would cost more than the rest of the fit many times over.
_MAX_CELLS = 5_000_000
# The union bound never overshoots a level by more than this factor.
_HOPELESS = 200


class PermutationTest:
    """The null distribution of the least union-bound p-value that a beam search finds.

    It tests the first of a problem's samples.

    Parameters
    ----------
    centred
        Whether rows are compared with the other rows even if a reference was stated.
    wanted
        The way to differ that is of most interest, if any.
    """

    def __init__(
        self, workers: Workers[Problem], level: float, centred: bool, seed: Seed, wanted: int | None
    ) -> None:
        self._workers, self._level, self._centred, self._wanted = workers, level, centred, wanted
        self._seed = seed_sequence(seed)
        self._n_permutations = math.ceil(round((_MAX_OUTDONE + 1) / level, 6)) - 1
        self._observed: float | None = None
        self._null: list[float] = []
        design = workers.shared.samples[0].design
        self.is_available = (
            not (design.is_dependent or design.counted)
            and self._n_permutations <= _MAX_PERMUTATIONS
            and workers.shared.language.bins.cells.size <= _MAX_CELLS
        )

    def p_value(self, bound: float, n_conditions: int, way: int | None) -> float:
        """Test a description by its union bound. It is infinite if it cannot reach the level."""
        bound *= _handicap(n_conditions, way, self._wanted)
        if not self.is_available or bound > _HOPELESS * self._level:
            return math.inf
        if self._observed is None:
            self._observed = _least_bound(self._workers.shared, (self._centred, self._wanted, None))
        # The permuted searches are beam searches, so they vouch only for what that search finds.
        bound = max(bound, self._observed) * (1 + 1e-9)
        with stage("Testing against chance"):
            while (n_outdone := sum(null <= bound for null in self._null)) <= _MAX_OUTDONE:
                if len(self._null) == self._n_permutations:
                    return min((1 + n_outdone) / (1 + self._n_permutations), self._level)
                self._permute(min(max(2, len(self._null)), self._n_permutations - len(self._null)))
        return math.inf

    def _permute(self, count: int) -> None:
        tasks = [(self._centred, self._wanted, seed) for seed in self._seed.spawn(count)]
        if self._workers.shared.language.bins.cells.size < 100_000:
            self._null += [_least_bound(self._workers.shared, task) for task in tasks]
        else:
            self._null += self._workers.map(_least_bound, tasks)


def _handicap(n_conditions: int, way: int | None, wanted: int | None) -> int:
    return _HANDICAP if n_conditions == 1 or wanted not in (None, way) else 1


def _least_bound(
    problem: Problem, task: tuple[bool, int | None, np.random.SeedSequence | None]
) -> float:
    (centred, wanted, seed), sample, language = task, problem.samples[0], problem.language
    if seed is not None:
        sample = sample.redrawn(np.random.default_rng(seed))
    problem, scope = replace(problem, samples=(sample,)), sample.known if centred else None
    search = Search(
        Workers(problem, 1), problem.task(0, scope, 1.0), sample.known, language.max_depth, 1
    )
    found = list(search.beam(_BEAM_WIDTH) | search.best)
    evidence = sample.test(language.covers(found, sample.known), scope, sample.is_one_sided)
    factors = [
        _handicap(len(codes) - codes.count(NONE), way, wanted)
        for codes, way in zip(found, evidence.gaps.argmax(axis=1).tolist(), strict=True)
    ]
    return float((evidence.p_values(problem.costs(found)) * factors).min(initial=np.inf))
