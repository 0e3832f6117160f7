"""From a search's candidate to a description in which every condition earns its place."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from enum import Enum, auto
from functools import reduce
from typing import NamedTuple

import numpy as np

from crossgrain.core.arrays import Floats
from crossgrain.subgroups.bits import Bits, count, pack
from crossgrain.subgroups.conditions import (
    Condition,
    Missing,
    both,
    opposites,
    simpler,
)
from crossgrain.subgroups.inference.evidence import against_rest
from crossgrain.subgroups.measures import score_counts
from crossgrain.subgroups.search.language import Grammar, Language, make_language
from crossgrain.subgroups.search.parallel import LazyWorkers
from crossgrain.subgroups.search.problem import Problem
from crossgrain.subgroups.search.strategy import Search
from crossgrain.table import Column, Table

# In a large table everything is significant. So a condition must also raise the score by this
# share, and each nat that a longer set or a finer cut costs must raise it by that one.
_LEAST_GAIN = 0.05
_LEAST_GAIN_PER_NAT = 0.006
# Cohen's w.
_MEDIUM_EFFECT = 0.3


class Role(Enum):
    """Why a draft has a condition: the search chose it, its scope has it, or it parts it from
    an earlier finding."""

    NEW = auto()
    INHERITED = auto()
    PARTING = auto()


class Clause(NamedTuple):
    condition: Condition
    cost: float
    role: Role


Draft = dict[Column, Clause]


class Scope(NamedTuple):
    """Rows that no finding tells apart yet, and the conditions that they have in common.

    `pruned` remembers the drafts that have beaten their parents here, with their margins.
    """

    rows: Bits
    clauses: Draft
    pruned: dict[frozenset[Clause], tuple[Draft, float]]

    def split(self, draft: Draft, cover: Bits) -> tuple["Scope", "Scope"]:
        """The scopes outside and inside a new finding."""
        shared = {
            column: clause._replace(role=Role.INHERITED) if clause.role is Role.NEW else clause
            for column, clause in draft.items()
        }
        return Scope(self.rows & ~cover, self.clauses, {}), Scope(self.rows & cover, shared, {})


class Trimmer:
    """Drops and adjusts the conditions of drafts.

    Parameters
    ----------
    level
        The significance at which each condition must beat the description without it, or None.
    fine
        Whether cuts may move to a finer grid than the search's.
    """

    def __init__(
        self, problem: Problem, table: Table, grammar: Grammar, level: float | None, fine: bool
    ) -> None:
        self._problem, self._table, self._grammar = problem, table, grammar
        self._level, self._fine = level, fine
        self._everything = pack(np.ones(table.n_rows, dtype=np.bool_))
        self._rows_of: Callable[[Condition], Bits] = problem.language.select
        self._language_of: Callable[[Column], Language] = self._one_column_language

    def draft(self, scope: Scope, parts: Iterable[tuple[Condition, float]]) -> Draft:
        """Join new conditions and their costs to those of the scope."""
        draft = dict(scope.clauses)
        for condition, cost in parts:
            if condition.column in draft:
                condition = both(draft[condition.column].condition, condition)
            draft[condition.column] = Clause(condition, cost, Role.NEW)
        return draft

    def cover(self, draft: Draft, without: Column | None = None) -> Bits:
        kept = (clause.condition for column, clause in draft.items() if column != without)
        return reduce(np.bitwise_and, map(self._rows_of, kept), self._everything)

    def cost(self, draft: Draft, only_new: bool = False) -> float:
        costs = [
            clause.cost for clause in draft.values() if clause.role is Role.NEW or not only_new
        ]
        return float(self._problem.language.depth_costs[len(costs)]) + sum(costs)

    def score(self, cover: Bits, scope: Bits | None = None) -> float:
        """Score rows against the reference, or those in `scope` against all of `scope`."""
        return float(score_counts(self._problem.measure, *self._counts(cover, scope))[0])

    def value(self, draft: Draft, scope: Scope, penalty: float = 1.0) -> float:
        """A draft's score in its scope, less the price of its new conditions."""
        price = penalty * self._problem.rate(scope.rows) * self.cost(draft, only_new=True)
        return self.score(self.cover(draft), scope.rows) - price

    def prune(self, draft: Draft, scope: Scope) -> tuple[Draft, float]:
        """Simplify a draft until it beats all of its parents, and give the least margin too."""
        while parents := list(self._parents(draft)):
            # Most of a scope's candidates are near-copies, which soon shrink to the same draft.
            if (key := frozenset(draft.values())) in scope.pruned:
                return scope.pruned[key]
            scores = [self._rival_score(draft, parent, role, scope) for parent, role, _ in parents]
            if max(scores) > -math.inf:  # The first to go is the one that leaves the best parent.
                draft = parents[scores.index(max(scores))][0]
                continue
            margins = [self._margin(draft, *parent, scope) for parent in parents]
            if min(margins) >= 0:
                scope.pruned[key] = draft, min(margins)
                return draft, min(margins)
            draft = parents[margins.index(min(margins))][0]
        return draft, math.inf

    def set_apart(self, draft: Draft, finding: Draft, scope: Scope) -> Draft:
        """Add the opposite of one of a finding's conditions, losing as few rows as can be.

        The search sees only the scope, so a draft may take in a whole earlier finding.
        """
        best, inside = draft, self.cover(draft) & scope.rows
        most = 0.8 * count(inside)
        for column, (condition, cost, _) in finding.items():
            if column not in draft and len(draft) == self._problem.language.max_depth:
                continue
            for opposite in opposites(condition):
                if (n_rows := count(inside & self._rows_of(opposite))) > most:
                    clause = draft.get(column, Clause(opposite, cost, Role.PARTING))
                    clause = clause._replace(condition=both(clause.condition, opposite))
                    best, most = draft | {column: clause}, n_rows
        return best

    def sharpen(self, draft: Draft, scope: Scope) -> Draft:
        """Choose each new condition again beside the others: as simple, and as exact, as pays."""
        problem = self._problem
        nats = self.score(self.cover(draft), scope.rows) / (problem.rate(scope.rows) or math.inf)
        penalty = max(1.0, _LEAST_GAIN_PER_NAT * nats)
        observed, expected = self._counts(self.cover(draft), scope.rows)
        class_scores = np.log((observed[0] + 0.5) / (expected[0] + 0.5))
        for column, (condition, _, role) in draft.items():
            if role is not Role.NEW or isinstance(condition, Missing) or 0 < len(column.levels) < 3:
                continue
            narrow = replace(problem, language=self._language_of(column))
            rows = self.cover(draft, without=column) & scope.rows
            goal, baseline = narrow.goal(scope.rows, penalty)
            if not goal.only_up:  # The draft must not turn into its opposite.
                goal = goal._replace(class_scores=class_scores, only_up=True)
            search = Search(LazyWorkers(narrow, 1), (goal, baseline), rows, max_depth=1, n_best=1)
            search.exact(math.inf)
            for description in search.best:
                condition, cost = narrow.language.decode(description[0])
                option = draft | {column: self.draft(scope, [(condition, cost)])[column]}
                fits = problem.sample.support(self.cover(option)) <= problem.max_rows
                if fits and self._is_sharper(option, draft, scope, penalty, column.is_numeric):
                    draft = option
        return draft

    def _is_sharper(
        self, option: Draft, draft: Draft, scope: Scope, penalty: float, is_cut: bool
    ) -> bool:
        """True edges seldom lie on the coarse grid, so a clear finding gets a cut at half price."""
        new, old = (self.value(each, scope, penalty) for each in (option, draft))
        if is_cut and penalty == 1 and old >= new > (1 - _LEAST_GAIN) * old:
            new, old = (self.value(each, scope, 0.5) for each in (option, draft))
        return new > old

    def _parents(self, draft: Draft) -> Iterator[tuple[Draft, Role, float]]:
        """Each draft that is one step simpler, with the role and the cost of that step.

        A step drops a condition, one end of an interval, or one excluded value.
        """
        language = self._problem.language
        for column, (condition, cost, role) in draft.items():
            if len(draft) > 1:
                parent = {other: clause for other, clause in draft.items() if other != column}
                yield parent, role, cost + math.log(len(language.columns))
            for wider in simpler(condition) if role is Role.NEW else ():
                if (cost := language.cost(wider)) < math.inf:
                    step = math.log(len(column.levels)) if column.levels else cost
                    yield draft | {column: Clause(wider, cost, role)}, role, step

    def _rival_score(self, draft: Draft, parent: Draft, role: Role, scope: Scope) -> float:
        """A parent's score if that is about as high as the draft's, else −∞."""
        problem, wider = self._problem, self.cover(parent)
        if role is Role.PARTING or problem.sample.support(wider) > problem.max_rows:
            return -math.inf
        judged = scope.rows if role is Role.NEW else None
        kept, score = self.score(wider, judged), self.score(self.cover(draft), judged)
        return kept if kept > (1 - _LEAST_GAIN) * score else -math.inf

    def _margin(self, draft: Draft, parent: Draft, role: Role, cost: float, scope: Scope) -> float:
        """By how many standard errors a draft beats a parent. Negative if it does not."""
        if self._level is None:
            return math.inf
        problem, cover, wider = self._problem, self.cover(draft), self.cover(parent)
        places = [wider & problem.sample.known]
        if role is Role.NEW and (places[0] != wider & scope.rows).any():
            places.append(wider & scope.rows)
        tests = [against_rest(problem.sample, cover[None], rows) for rows in places]
        # What suits only the rows of the scope would mislead a reader, who sees the whole table.
        is_slight = len(tests) > 1 and np.linalg.norm(tests[0].gaps) < _MEDIUM_EFFECT
        if is_slight and self.score(wider) > self.score(cover):
            return -1.0
        return min(float(test.margins(cost, self._level)[0]) for test in tests)

    def _counts(self, cover: Bits, scope: Bits | None) -> tuple[Floats, Floats]:
        sample = self._problem.sample
        covers = cover[None] if scope is None else np.stack([cover & scope, scope])
        observed = sample.observed(covers)
        expected = sample.expected(covers, observed)
        if scope is not None:  # With a baseline, this offset is near enough to the fitted one.
            expected *= observed[1] / np.maximum(expected[1], 1e-300)
            expected[0] *= observed[0].sum() / max(expected[0].sum(), 1e-300)
        return observed[:1], expected[:1]

    def _one_column_language(self, column: Column) -> Language:
        if self._fine:
            return self._problem.language.refined(column)
        return make_language(self._table.select([column]), self._grammar, 1, n_jobs=1)
