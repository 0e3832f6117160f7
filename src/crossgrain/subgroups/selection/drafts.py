"""Descriptions as sets of conditions that can be edited, with their rows and their costs."""

import math
from collections.abc import Iterable
from functools import cache, lru_cache, reduce

import numpy as np

from crossgrain.subgroups.bits import Bits, pack
from crossgrain.subgroups.conditions import Condition, Range, Values, both, opposites, simpler
from crossgrain.subgroups.search.codes import INTERVALS
from crossgrain.subgroups.search.language import Language

Draft = frozenset[Condition]

_CACHED_BITS = 1 << 26


class Drafts:
    """What a language says of drafts. A selection asks the same again and again, so it is kept."""

    def __init__(self, language: Language) -> None:
        self._language, n_rows = language, language.table.n_rows
        self._everything = pack(np.ones(n_rows, np.bool_))
        self.cover = lru_cache(max(16, _CACHED_BITS // n_rows))(self._cover)
        self.cost, self._cost_of = cache(self._cost), cache(self._reading_cost)
        self.opposites, self.simpler = cache(self._opposites), cache(simpler)

    def spelt(self, condition: Condition) -> Condition:
        """Write a side of a column of two whole numbers as the one that it holds: sex = 1."""
        column = condition.column
        if not (isinstance(condition, Range) and column.whole and not column.part):
            return condition
        cells = next(cells for other, cells in self._language.table if other == column)
        amounts = column.amounts(cells)
        ends = np.array([np.nanmin(amounts), np.nanmax(amounts)])
        if ((amounts > ends[0]) & (amounts < ends[1])).any():
            return condition
        value = float(ends[int(condition.high is None)])
        return Range(column, value - 1, value)

    def _cover(self, draft: Draft) -> Bits:
        return reduce(np.bitwise_and, map(self._language.select, draft), self._everything)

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
