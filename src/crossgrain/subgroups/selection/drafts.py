"""Descriptions as sets of conditions that can be edited, and what is true of them in any list."""

import math
from collections.abc import Iterable
from functools import cache, lru_cache, reduce
from typing import NamedTuple

import numpy as np

from crossgrain.core.arrays import Floats
from crossgrain.subgroups.bits import Bits, count, pack
from crossgrain.subgroups.conditions import Condition, Range, Values, both, opposites, simpler
from crossgrain.subgroups.search.codes import INTERVALS
from crossgrain.subgroups.search.problem import Problem
from crossgrain.subgroups.targets.base import Outcome
from crossgrain.table import Kind

Draft = frozenset[Condition]

# Rows that leave out less than this share of the table are the complement of a subgroup.
MINORITY = 1 / 3
_CACHED_BITS = 1 << 28


class Candidate(NamedTuple):
    """A draft, the sample in which it differs, and the finding in whose part it does."""

    draft: Draft
    sample: int
    scope: Draft

    @property
    def new(self) -> Draft:
        """The conditions that it does not inherit from its scope."""
        return self.draft - self.scope

    def edited(self, draft: Draft) -> "Candidate":
        return Candidate(draft, self.sample, self.scope)


class Drafts:
    """A selection asks the same of a draft again and again, so every answer is kept."""

    def __init__(self, problem: Problem, outcome: Outcome) -> None:
        self.problem, self.outcome, self._language = problem, outcome, problem.language
        n_rows = len(outcome.design.known)
        self._everything = pack(np.ones(n_rows, np.bool_))
        self.cover = lru_cache(max(16, _CACHED_BITS // n_rows))(self._cover)
        self.cost, self._cost_of = cache(self._cost), cache(self._reading_cost)
        self.size, self.score = cache(self._size), cache(self._score)
        self.gaps, self.way = cache(self._gaps), cache(self._way)
        self.opposites, self.parents = cache(self._opposites), cache(self._parents)

    def share(self, draft: Draft) -> float:
        return self.size(draft)[1] / self.size(Draft())[1]

    def spelt(self, draft: Draft) -> list[Condition]:
        """A draft's conditions in order, as users see them."""
        return list(map(self._by_value, in_order(draft)))

    def _by_value(self, condition: Condition) -> Condition:
        """Write a range of the least whole number alone, or of the other of two, as sex = 1."""
        column = condition.column
        is_whole = column.whole and column.kind in (Kind.NUMBER, Kind.COUNT) and not column.part
        if not (isinstance(condition, Range) and is_whole):
            return condition
        cells = next(cells for other, cells in self._language.table if other == column)
        amounts, inside = column.amounts(cells), condition.select(cells)
        held, others = amounts[inside], amounts[~inside & ~np.isnan(amounts)]
        is_alone = (condition.low is None or (others == others[:1]).all()) and not np.ptp(held)
        return Range(column, held.item(0) - 1, held.item(0)) if is_alone else condition

    def _cover(self, draft: Draft) -> Bits:
        return reduce(np.bitwise_and, map(self._language.select, draft), self._everything)

    def _size(self, draft: Draft) -> tuple[int, float]:
        """Its rows, and the known rows that they stand for."""
        cover = self.cover(draft)
        return int(count(cover)), self.problem.samples[0].support(cover)

    def _score(self, draft: Draft) -> float:
        sample = self.problem.samples[-1]
        return float(sample.scores(sample.totals(self.cover(draft)[None]))[0])

    def _gaps(self, draft: Draft, index: int) -> Floats:
        sample = self.outcome.reported[index]
        return sample.gaps(sample.totals(self.cover(draft)[None]))[0]

    def _way(self, candidate: Candidate) -> int | None:
        """How a candidate differs from the reference and from its scope, or None if it is unfit."""
        (draft, index, scope), problem = candidate, self.problem
        if not candidate.new or self.cost(draft) == math.inf:
            return None
        if not problem.min_rows <= self.size(draft)[1] <= problem.max_rows:
            return None
        gaps = self.gaps(draft, index)
        way = int(gaps.argmax())
        is_beyond = gaps[way] > max(0, self.gaps(scope, index)[way] if scope else 0)
        is_allowed = way or not problem.samples[index].is_one_sided
        is_lacking = self.outcome.of_interest not in (None, way) and self.share(draft) > MINORITY
        return way if is_beyond and is_allowed and not is_lacking else None

    def _parents(self, draft: Draft) -> list[tuple[Draft, Condition]]:
        """Each draft that is one step simpler, with the condition that the step changes."""
        return [
            (draft - {condition} | set(wider), condition)
            for condition in in_order(draft)
            for wider in ([], *([each] for each in simpler(condition)))
        ]

    def _cost(self, draft: Draft) -> float:
        if len(draft) > self._language.max_depth:
            return math.inf
        return math.fsum([self._language.depth_costs[len(draft)], *map(self._cost_of, draft)])

    def _reading_cost(self, condition: Condition) -> float:
        """To a reader, a finer cut is as short as a usual one."""
        language = self._language
        if isinstance(condition, Range):
            shape = 1 + (condition.low is not None) + (condition.high is not None)
            for view, costs in zip(language.views, language.costs, strict=True):
                if view.form == INTERVALS and view.column.name == condition.name:
                    return float(costs[shape])
        return language.cost(condition)

    def _opposites(self, condition: Condition) -> list[Condition]:
        """The opposites of a condition that the language allows."""
        return [
            each
            for each in opposites(condition)
            if self._language.grammar.sets
            or not isinstance(each, Values)
            or (len(each.values) == 1 and not each.negated)
        ]


def joined(draft: Draft, conditions: list[Condition]) -> Draft:
    """Add conditions to a draft, each merged with any that is on its column."""
    by_column = {part.name: part for part in draft}
    for part in conditions:
        by_column[part.name] = both(by_column[part.name], part) if part.name in by_column else part
    return Draft(by_column.values())


def in_order(conditions: Iterable[Condition]) -> list[Condition]:
    """Sort conditions as their columns stand, since a set's own order changes from run to run."""
    return sorted(conditions, key=lambda part: (part.column.position, part.name))
