"""selection="diverse": a short list in which each finding says something that the others do not.

The findings so far split the rows into *scopes*: the rows of each finding, and those of none. Each
scope is searched against its own distribution, so what a finding explains cannot be found again.
The best candidate of any scope that passes every test becomes the next finding, and splits that
scope in two.
"""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from crossgrain.core.progress import stage
from crossgrain.core.seeds import Seed
from crossgrain.subgroups.bits import Bits, count
from crossgrain.subgroups.conditions import Condition
from crossgrain.subgroups.inference.evidence import Evidence, against_reference, against_rest
from crossgrain.subgroups.inference.permutations import HOPELESS, PermutationTest
from crossgrain.subgroups.search.parallel import LazyWorkers
from crossgrain.subgroups.search.problem import Problem
from crossgrain.subgroups.search.strategy import Search
from crossgrain.subgroups.selection.novelty import LARGE_EFFECT, Strata, agree
from crossgrain.subgroups.selection.pruning import Draft, Role, Scope, Trimmer
from crossgrain.subgroups.selection.top import USUAL_LEVEL, Selected

MAX_OVERLAP = 0.5

# In a large table everything is significant. So a later finding also needs this share of the
# first one's evidence, or else a large effect on its own rows.
_LEAST_SHARE = 0.05

_BEAM_WIDTH = 10
# A scope is given up after this many of its candidates prove to be noise.
_PATIENCE = 4
_WORK = 0.4e9
_WORK_PER_CELL = 250


class _Candidate(NamedTuple):
    """A draft and its penalised score. Once trimmed, it has the margin of its weakest condition."""

    value: float
    draft: Draft
    margin: float | None = None


@dataclass
class _Queue:
    """A scope's candidates, best last, and the drafts that have been trimmed already."""

    scope: Scope
    candidates: list[_Candidate]
    patience: int = _PATIENCE
    seen: set[frozenset[Condition]] = field(default_factory=set)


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
        seed: Seed,
    ) -> None:
        self._workers, self._problem, self._trimmer = workers, workers.shared, trimmer
        self._sample, self._level = self._problem.sample, level
        self._test = None if level is None else PermutationTest(workers, level, True, seed)
        self._work_left = effort * (_WORK + _WORK_PER_CELL * self._problem.language.bins.cells.size)
        self._findings: list[tuple[Draft, Selected]] = []
        self.optimal = True

    def run(self, top_k: int) -> list[Selected]:
        """Return at most `top_k` findings, best first."""
        with stage("Searching for subgroups", top_k) as advance:
            queues = [self._search(Scope(self._sample.known, {}, {}))]
            while queues := [queue for queue in queues if queue.candidates and queue.patience]:
                queue = max(queues, key=lambda queue: queue.candidates[-1].value)
                candidate = queue.candidates.pop()
                if candidate.margin is None:
                    self._trim(candidate.draft, queue)
                elif selected := self._judge(candidate.draft, candidate.margin, queue):
                    self._findings.append((candidate.draft, selected))
                    advance()
                    if len(self._findings) == top_k:
                        break
                    queue.candidates = []
                    queues += map(self._search, queue.scope.split(candidate.draft, selected.cover))
        return self._best_first()

    def _search(self, scope: Scope) -> _Queue:
        problem, language = self._problem, self._problem.language
        depth = language.max_depth - len(scope.clauses)
        if depth == 0 or np.count_nonzero(self._sample.observed(scope.rows[None])) < 2:
            return _Queue(scope, [])
        goal = problem.goal(scope.rows, penalty=1.0)
        search = Search(self._workers, goal, scope.rows, depth, n_best=1)
        runners_up = search.beam(_BEAM_WIDTH)
        spent = search.work
        proven = self._work_left > 0 and search.exact(self._work_left)
        # A search that was too large once will be again, so later ones get less to waste.
        self._work_left = (self._work_left - (search.work - spent)) / (1 if proven else 2)
        self.optimal = self.optimal and proven
        candidates = [
            _Candidate(value, self._trimmer.draft(scope, language.decode_all(description)))
            for description, value in (runners_up | search.best).items()
        ]
        return _Queue(scope, sorted(candidates, key=lambda candidate: -candidate.value)[::-1])

    def _trim(self, draft: Draft, queue: _Queue) -> None:
        """Shorten and sharpen a draft, and queue it again with the value that it then has."""
        trimmer, scope = self._trimmer, queue.scope
        if self._level is not None:
            evidence = self._against_scope(draft, scope)
            if evidence.margins(self._cost(draft) - HOPELESS, self._level)[0] < 0:
                queue.patience -= 1
                return
            if not self._matters(evidence, benefit=2.0):  # Trimming may yet strengthen it.
                return
        draft = trimmer.prune(draft, scope)[0]
        conditions = frozenset(clause.condition for clause in draft.values())
        if conditions in queue.seen:
            return
        queue.seen.add(conditions)
        draft = trimmer.sharpen(draft, scope)
        for other, selected in self._findings:
            if _overlap(trimmer.cover(draft), selected.cover) > MAX_OVERLAP:
                draft = trimmer.set_apart(draft, other, scope)
        if self._is_new(draft, scope):
            draft, margin = trimmer.prune(draft, scope)
            queue.candidates.append(_Candidate(trimmer.value(draft, scope), draft, margin))
            queue.candidates.sort(key=lambda candidate: candidate.value)

    def _judge(self, draft: Draft, margin: float, queue: _Queue) -> Selected | None:
        """Accept a draft that differs, in the same way, from its scope and from the reference."""
        trimmer, scope, level = self._trimmer, queue.scope, self._level or USUAL_LEVEL
        if not self._is_new(draft, scope):
            return None
        cover, inner_cost, outer_cost = trimmer.cover(draft), self._cost(draft), trimmer.cost(draft)
        inner = self._against_scope(draft, scope)
        outer = against_reference(self._sample, cover[None])
        wrong_way = self._sample.only_up and outer.statistic[0] == 0
        if wrong_way or not agree(inner.gaps[0], outer.gaps[0]):
            return None
        if self._level is not None and not (self._matters(inner) and self._matters(outer)):
            return None
        p_values = np.maximum(inner.p_values(inner_cost), outer.p_values(outer_cost))
        if self._test is not None and not self._findings:
            p_values = self._test.free_p_values(p_values)
            if p_values[0] > level and outer.p_values(0.0)[0] <= level:
                # It must stand out from a stated reference too, and not only from the other rows.
                shortfall = max(0.0, trimmer.score(cover, scope.rows) - trimmer.score(cover))
                value = trimmer.value(draft, scope) - shortfall
                p_values = np.minimum(p_values, self._test.p_value(value))
        if self._level is not None and p_values[0] > level:
            queue.patience -= int(inner.p_values(inner_cost)[0] > level)
            return None
        return Selected(
            [clause.condition for clause in draft.values()],
            cover,
            trimmer.score(cover),
            float(p_values[0]),
            math.sqrt(outer.statistic[0]),
            min(margin, inner.margins(inner_cost, level)[0], outer.margins(outer_cost, level)[0]),
        )

    def _matters(self, evidence: Evidence, benefit: float = 1.0) -> bool:
        first = self._findings[0][1].strength ** 2 if self._findings else 0.0
        is_large = benefit * np.linalg.norm(evidence.gaps[0]) >= LARGE_EFFECT
        return bool(is_large or benefit * evidence.statistic[0] >= _LEAST_SHARE * first)

    def _cost(self, draft: Draft) -> float:
        """The cost of a draft's new conditions, and of the choice of its scope."""
        return self._trimmer.cost(draft, only_new=True) + math.log(1 + len(self._findings))

    def _against_scope(self, draft: Draft, scope: Scope) -> Evidence:
        cover = self._trimmer.cover(draft)[None]
        return against_rest(self._sample, cover, scope.rows, self._sample.only_up)

    def _is_new(self, draft: Draft, scope: Scope) -> bool:
        """Whether a draft splits its scope, has the right support and repeats no finding."""
        cover = self._trimmer.cover(draft)
        return (
            any(clause.role is Role.NEW for clause in draft.values())
            and 0 < count(cover & scope.rows) < count(scope.rows)
            and self._problem.min_rows <= self._sample.support(cover) <= self._problem.max_rows
            and all(_overlap(cover, other.cover) <= MAX_OVERLAP for _, other in self._findings)
        )

    def _best_first(self) -> list[Selected]:
        """Sort by score, and drop what adds nothing to the findings that now stand before it."""
        ranked = sorted(enumerate(self._findings), key=lambda entry: -entry[1][1].score)
        if self._level is None or len(ranked) < 2:
            return [selected for _, (_, selected) in ranked]
        kept: list[Selected] = []
        scopes, latest, strata = [self._sample.known], -1, Strata(self._sample)
        for index, (draft, selected) in ranked:
            cover = selected.cover
            if index < latest:
                cost = self._trimmer.cost(draft, only_new=True) + math.log(len(scopes))
                tests = (against_rest(self._sample, cover[None], rows) for rows in scopes)
                if not any(test.p_values(cost)[0] <= self._level for test in tests):
                    continue
            if kept and not strata.is_news(cover):
                continue
            kept.append(selected)
            latest = max(latest, index)
            scopes = [scopes[0] & ~cover, *scopes[1:], scopes[0] & cover]
            strata.add(cover)
        return kept


def _overlap(first: Bits, second: Bits) -> float:
    return count(first & second) / count(first | second)
