"""selection="diverse": a short list in which each finding says something that the others do not.

The findings so far split the rows into *scopes*: the rows of each finding, and those of none. Each
scope is searched against its own distribution, so what a finding explains cannot be found again.
The best candidate of any scope that passes every test becomes the next finding, and splits that
scope in two.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from crossgrain.core.progress import stage
from crossgrain.subgroups.bits import Bits, count
from crossgrain.subgroups.evidence import Evidence, against_reference, against_rest
from crossgrain.subgroups.parallel import LazyWorkers
from crossgrain.subgroups.permutations import HOPELESS, PermutationTest
from crossgrain.subgroups.problem import Problem
from crossgrain.subgroups.search import Description, Search
from crossgrain.subgroups.top import USUAL_LEVEL, Selected
from crossgrain.subgroups.trimming import Draft, Scope, Trimmer

MAX_OVERLAP = 0.5

_BEAM_WIDTH = 12
_CANDIDATES = 24
# A scope is given up after this many of its candidates prove to be noise.
_PATIENCE = 4
_WORK = 0.5e9
_WORK_PER_CELL = 300


@dataclass
class _Queue:
    """A scope's candidates with their values, best last."""

    scope: Scope
    candidates: list[tuple[Description, float]]
    patience: int = _PATIENCE


class _Finding(NamedTuple):
    draft: Draft
    selected: Selected


class DiverseSelection:
    """One run of the selection.

    Attributes
    ----------
    optimal
        Whether each search so far has proven its best candidate.
    """

    def __init__(
        self,
        workers: LazyWorkers[Problem],
        trimmer: Trimmer,
        level: float | None,
        effort: float,
        seed: np.random.SeedSequence,
    ) -> None:
        self._workers, self._problem, self._trimmer = workers, workers.shared, trimmer
        self._sample, self._level = self._problem.sample, level
        self._test = None if level is None else PermutationTest(workers, level, True, seed)
        self._work_left = effort * (_WORK + _WORK_PER_CELL * self._problem.language.bins.cells.size)
        self._findings: list[_Finding] = []
        self.optimal = True

    def run(self, top_k: int) -> list[Selected]:
        """Return at most `top_k` findings, best first."""
        with stage("Searching for subgroups", top_k) as advance:
            queues = [self._search(Scope(self._sample.known, {}))]
            while queues := [queue for queue in queues if queue.candidates and queue.patience]:
                queue = max(queues, key=lambda queue: queue.candidates[-1][1])
                finding = self._judge(queue)
                if finding is None:
                    continue
                self._findings.append(finding)
                advance()
                if len(self._findings) == top_k:
                    break
                (rows, shared), cover = queue.scope, finding.selected.cover
                inherited = {
                    c: clause._replace(inherited=True) for c, clause in finding.draft.items()
                }
                queue.candidates = []
                queues.append(self._search(Scope(rows & ~cover, shared)))
                queues.append(self._search(Scope(rows & cover, inherited)))
        return self._best_first()

    def _search(self, scope: Scope) -> _Queue:
        problem = self._problem
        depth = problem.language.max_depth - len(scope.clauses)
        n_classes = np.count_nonzero(self._sample.observed(scope.rows[None]))
        if depth == 0 or n_classes < 2:
            return _Queue(scope, [])
        goal = problem.goal(scope.rows, penalty=1.0)
        search = Search(self._workers, goal, scope.rows, depth, _CANDIDATES, best_only=True)
        search.best_first(_BEAM_WIDTH)
        spent = search.work
        proven = self._work_left > 0 and search.exact(self._work_left)
        # A search that was too large once will be again, so later ones get less to waste.
        self._work_left = (self._work_left - (search.work - spent)) / (1 if proven else 2)
        self.optimal = self.optimal and proven
        return _Queue(scope, list(search.best.items())[::-1])

    def _judge(self, queue: _Queue) -> _Finding | None:
        """Take a scope's best candidate, and make a finding of it if it passes every test."""
        trimmer, scope, level = self._trimmer, queue.scope, self._level or USUAL_LEVEL
        draft = trimmer.draft(scope, self._problem.language.decode_all(queue.candidates.pop()[0]))
        if self._level is not None:
            inner = self._against_scope(draft, scope)
            if inner.margins(self._cost(draft) - HOPELESS, level)[0] < 0:
                queue.patience -= 1
                return None
        draft = trimmer.prune(draft, scope)[0]
        if not self._is_new(draft, scope):
            return None
        draft, margin = trimmer.prune(trimmer.sharpen(draft, scope), scope)
        if not self._is_new(draft, scope):
            return None

        cover, cost = trimmer.cover(draft), self._cost(draft)
        inner, outer = (
            self._against_scope(draft, scope),
            against_reference(self._sample, cover[None]),
        )
        if inner.gaps[0] @ outer.gaps[0] <= 0 or (
            self._sample.only_up and not self._leans_up(cover)
        ):
            return None
        p_value = float(max(inner.p_values(cost)[0], outer.p_values(trimmer.cost(draft))[0]))
        if self._test is not None and not self._findings:
            p_value = float(self._test.free_p_values(np.array(p_value)))
            if p_value > level and outer.p_values(0.0)[0] <= level:
                value = trimmer.score(cover, scope.rows) - self._problem.rate(scope.rows) * cost
                p_value = min(p_value, self._test.p_value(value))
        if self._level is not None and p_value > level:
            queue.patience -= int(inner.p_values(cost)[0] > level)
            return None
        margin = min(
            margin, inner.margins(cost, level)[0], outer.margins(trimmer.cost(draft), level)[0]
        )
        conditions = [clause.condition for clause in draft.values()]
        strength = math.sqrt(outer.statistic[0])
        return _Finding(
            draft, Selected(conditions, cover, trimmer.score(cover), p_value, strength, margin)
        )

    def _cost(self, draft: Draft) -> float:
        """The cost of a draft's new conditions, and of the choice of its scope."""
        return self._trimmer.cost(draft, only_new=True) + math.log(1 + len(self._findings))

    def _against_scope(self, draft: Draft, scope: Scope) -> Evidence:
        cover = self._trimmer.cover(draft)[None]
        return against_rest(self._sample, cover, scope.rows, self._sample.only_up)

    def _leans_up(self, cover: Bits) -> bool:
        observed = self._sample.observed(cover[None])
        return bool(
            (observed - self._sample.expected(cover[None], observed))[0] @ self._sample.tilt > 0
        )

    def _is_new(self, draft: Draft, scope: Scope) -> bool:
        """Whether a draft splits its scope, has the right support and repeats no finding."""
        cover = self._trimmer.cover(draft)
        return (
            0 < count(cover & scope.rows) < count(scope.rows)
            and self._problem.min_rows <= self._trimmer.support(cover) <= self._problem.max_rows
            and all(
                count(cover & other.cover) <= MAX_OVERLAP * count(cover | other.cover)
                for _, other in self._findings
            )
        )

    def _best_first(self) -> list[Selected]:
        """Sort by score, and drop what adds nothing to the findings that now stand before it."""
        order = sorted(range(len(self._findings)), key=lambda i: -self._findings[i].selected.score)
        kept: list[Selected] = []
        scopes, latest = [self._sample.known], -1
        for index in order:
            draft, selected = self._findings[index]
            cover, cost = selected.cover, self._trimmer.cost(draft, True) + math.log(len(scopes))
            if self._level is not None and index < latest:
                tests = (against_rest(self._sample, cover[None], rows) for rows in scopes)
                if not any(test.p_values(cost)[0] <= self._level for test in tests):
                    continue
            kept.append(selected)
            latest = max(latest, index)
            scopes = [scopes[0] & ~cover, *scopes[1:], scopes[0] & cover]
        return kept
