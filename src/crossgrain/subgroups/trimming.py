"""From a search's candidate to a description in which every condition earns its place."""

import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import lru_cache, reduce
from typing import NamedTuple

import numpy as np

from crossgrain.subgroups.bits import Bits, count, pack
from crossgrain.subgroups.conditions import Condition, Missing, both
from crossgrain.subgroups.cuts import FINE_QUANTILES
from crossgrain.subgroups.evidence import against_rest
from crossgrain.subgroups.language import Grammar, Language, make_language
from crossgrain.subgroups.measures import score_counts
from crossgrain.subgroups.parallel import LazyWorkers
from crossgrain.subgroups.problem import Problem
from crossgrain.subgroups.search import Search
from crossgrain.table import Column, Table

# In a large table everything is significant. So a condition must also raise the score by this
# share, and each nat that a longer set or a finer cut costs must raise it by that one.
_LEAST_GAIN = 0.05
_LEAST_GAIN_PER_NAT = 0.004
# The fine cuts have a quarter of a column's prior, and the usual ones three quarters.
_FINE_COST = math.log(3)


class Clause(NamedTuple):
    """A condition of a draft: what it cost, and whether an earlier finding has it too."""

    condition: Condition
    cost: float
    inherited: bool


Draft = dict[Column, Clause]


class Scope(NamedTuple):
    """Rows that no finding tells apart yet, and the conditions that they have in common."""

    rows: Bits
    clauses: Draft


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
        self._cells = {column.name: cells for column, cells in table}
        self._everything = pack(np.ones(table.n_rows, dtype=np.bool_))
        self._rows_of: Callable[[Condition], Bits] = lru_cache(128)(self._select)
        self._language_of: Callable[[Column], Language] = lru_cache(8)(self._one_column_language)

    def draft(self, scope: Scope, parts: Iterable[tuple[Condition, float]]) -> Draft:
        """Join new conditions and their costs to those of the scope."""
        draft = dict(scope.clauses)
        for condition, cost in parts:
            if condition.column in draft:
                condition = both(draft[condition.column].condition, condition)
            draft[condition.column] = Clause(condition, cost, inherited=False)
        return draft

    def cover(self, draft: Draft, without: Column | None = None) -> Bits:
        kept = (clause.condition for column, clause in draft.items() if column != without)
        return reduce(np.bitwise_and, map(self._rows_of, kept), self._everything)

    def cost(self, draft: Draft, only_new: bool = False) -> float:
        costs = [clause.cost for clause in draft.values() if not (only_new and clause.inherited)]
        return float(self._problem.language.depth_costs[len(costs)]) + sum(costs)

    def score(self, cover: Bits, scope: Bits | None = None) -> float:
        """Score rows against the reference, or those in `scope` against all of `scope`."""
        sample = self._problem.sample
        covers = cover[None] if scope is None else np.stack([cover & scope, scope])
        observed = sample.observed(covers)
        expected = sample.expected(covers, observed)
        if scope is not None:  # With a baseline, this offset is near enough to the fitted one.
            expected *= observed[1] / np.maximum(expected[1], 1e-300)
            expected[0] *= observed[0].sum() / max(expected[0].sum(), 1e-300)
        return float(score_counts(self._problem.measure, observed, expected)[0])

    def support(self, cover: Bits) -> float:
        sample = self._problem.sample
        return sample.observed(cover[None]).sum() if sample.counted else count(cover & sample.known)

    def prune(self, draft: Draft, scope: Scope) -> tuple[Draft, float]:
        """Drop the weakest condition until all pass, and return the least margin of the rest."""
        while len(draft) > 1:
            margins = {column: self._margin(draft, column, scope) for column in draft}
            weakest = min(margins, key=margins.__getitem__)
            if margins[weakest] >= 0:
                return draft, margins[weakest]
            draft = {column: clause for column, clause in draft.items() if column != weakest}
        return draft, math.inf

    def sharpen(self, draft: Draft, scope: Scope) -> Draft:
        """Choose each new condition again beside the others: as simple, and as exact, as pays."""
        problem = self._problem
        nats = self.score(self.cover(draft), scope.rows) / (problem.rate(scope.rows) or math.inf)
        penalty = max(1.0, _LEAST_GAIN_PER_NAT * nats)
        price = penalty * problem.rate(scope.rows)

        def value(option: Draft) -> float:
            return self.score(self.cover(option), scope.rows) - price * self.cost(option, True)

        for column, clause in draft.items():
            if clause.inherited or isinstance(clause.condition, Missing):
                continue
            narrow = replace(problem, language=self._language_of(column))
            rows = self.cover(draft, without=column) & scope.rows
            goal = narrow.goal(scope.rows, penalty)
            search = Search(LazyWorkers(narrow, 1), goal, rows, 1, 1, True)
            search.exact(math.inf)
            for description in search.best:
                condition, cost = narrow.language.decode(description[0])
                cost += _FINE_COST * (self._fine and column.is_numeric)
                option = draft | {column: self.draft(scope, [(condition, cost)])[column]}
                allowed = self.support(self.cover(option)) <= problem.max_rows
                draft = option if allowed and value(option) > value(draft) else draft
        return draft

    def _margin(self, draft: Draft, column: Column, scope: Scope) -> float:
        """By how much a draft beats its parent, which lacks `column`. Negative if it does not."""
        problem, clause = self._problem, draft[column]
        cover, parent = self.cover(draft), self.cover(draft, without=column)
        judged = None if clause.inherited else scope.rows
        if self.support(parent) <= problem.max_rows:
            kept, score = self.score(parent, judged), self.score(cover, judged)
            if kept > (1 - _LEAST_GAIN) * score:
                return -1e6 - kept
        if self._level is None:
            return math.inf
        cost = clause.cost + math.log(len(problem.language.columns))
        parents = [parent & problem.sample.known]
        if not clause.inherited and (parents[0] != parent & scope.rows).any():
            parents.append(parent & scope.rows)
        tests = (against_rest(problem.sample, cover[None], rows) for rows in parents)
        return min(float(test.margins(cost, self._level)[0]) for test in tests)

    def _select(self, condition: Condition) -> Bits:
        return pack(condition.select(self._cells[condition.name]))

    def _one_column_language(self, column: Column) -> Language:
        table = replace(self._table, columns=(column,), cells=(self._cells[column.name],))
        grammar = self._grammar._replace(quantiles=FINE_QUANTILES) if self._fine else self._grammar
        return make_language(table, grammar, 1, n_jobs=1)
