"""Local search: from a search's candidate to the nearby description of the highest value."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cache, reduce
from typing import NamedTuple

import numpy as np

from crossgrain.core.workers import Workers
from crossgrain.subgroups.bits import Bits, count, pack
from crossgrain.subgroups.conditions import (
    Condition,
    Missing,
    Range,
    Values,
    both,
    opposites,
    simpler,
)
from crossgrain.subgroups.search.codes import INTERVALS
from crossgrain.subgroups.search.language import Language
from crossgrain.subgroups.search.problem import Problem
from crossgrain.subgroups.search.strategy import Search
from crossgrain.subgroups.selection.objective import DISCOUNT, Draft, Listing, value
from crossgrain.subgroups.targets.base import Outcome

# Jaccard's index, above which two findings are one.
MAX_OVERLAP = 0.5
# More rows than this that lack the class of interest are the complement of those that have it.
_MAX_LACKING = 1 / 3
_N_CUTS, _N_LABELS = 3, 6


class Candidate(NamedTuple):
    """A draft, the sample in which it differs, and the finding in whose part it does."""

    draft: Draft
    sample: int
    scope: Draft

    @property
    def new(self) -> Draft:
        """The conditions that it does not inherit from its scope."""
        return self.draft - self.scope


class Editor:
    """Values and edits candidates for one list.

    Parameters
    ----------
    fine
        Whether cuts may move to a finer grid than the search's.
    cost_of
        Gives a condition's `reading_cost`.
    """

    def __init__(
        self,
        problem: Problem,
        outcome: Outcome,
        listing: Listing,
        fine: bool,
        cost_of: Callable[[Condition], float],
    ) -> None:
        self.problem, self._outcome, self.listing, self._fine = problem, outcome, listing, fine
        self._language, self._cost_of = problem.language, cost_of
        self._everything = pack(np.ones_like(outcome.design.known))
        self._part_totals = cache(self._sum_part)
        self._values: dict[Candidate, float] = {}

    def cover(self, draft: Draft) -> Bits:
        return reduce(np.bitwise_and, map(self._language.select, draft), self._everything)

    def cost(self, draft: Draft) -> float:
        if len(draft) > self._language.max_depth:
            return math.inf
        return math.fsum([self._language.depth_costs[len(draft)], *map(self._cost_of, draft)])

    def score(self, cover: Bits) -> float:
        sample = self.problem.samples[-1]
        return float(sample.scores(sample.totals(cover[None]))[0])

    def value(self, candidate: Candidate) -> float:
        """A candidate's value, or −∞ if it cannot be listed. Of equals, the more extreme wins."""
        if candidate not in self._values:
            cover, cost, worth = self.cover(candidate.draft), self.cost(candidate.draft), -math.inf
            if cost < math.inf and candidate.new and self._fits(cover):
                score = self.score(cover)
                if self._reads_true(candidate, cover, score):
                    worth = value(self.listing.gain(cover, candidate.sample), cost)
                    worth += 1e-6 * score - 1e-9 * count(cover)
            self._values[candidate] = worth
        return self._values[candidate]

    def prune(self, candidate: Candidate) -> Candidate:
        """Move to the best neighbour for as long as that is better."""
        while True:
            options = [candidate, *(parent for parent, _ in self.parents(candidate))]
            if len(candidate.new) == 1:
                sides = self.opposites(*candidate.new)
                options += [
                    candidate._replace(draft=joined(candidate.draft - candidate.new, [side]))
                    for side in sides
                ]
            if self.value(candidate) == -math.inf:
                options += self._set_apart(candidate)
            if (best := max(options, key=self.value)) is candidate:
                return candidate
            candidate = best

    def parents(self, candidate: Candidate) -> Iterator[tuple[Candidate, Condition]]:
        """Each candidate that is one step simpler, with the condition that the step changes."""
        for condition in in_order(candidate.draft):
            others = candidate.draft - {condition}
            for draft in (others, *(others | {wider} for wider in simpler(condition))):
                yield candidate._replace(draft=draft), condition

    def sharpen(self, candidate: Candidate) -> Candidate:
        """Choose each new condition again beside the others: as simple, and as exact, as pays."""
        scope = self.listing.parts[candidate.scope]
        sample = self.problem.samples[candidate.sample]
        cover = self.cover(candidate.draft)
        price = max(1.0, DISCOUNT * self.listing.gain(cover, candidate.sample))
        for condition in in_order(candidate.new):
            column, others = condition.column, candidate.draft - {condition}
            has_choice = self._fine if column.is_numeric else len(column.levels) > 2
            if isinstance(condition, Missing) or not has_choice:
                continue
            narrow = replace(self.problem, language=self._language.refined(column), min_rows=1e-9)
            task = narrow.task(candidate.sample, scope, price)
            search = Search(
                Workers(narrow, 1),
                task.toward(sample.direction(cover & scope, scope)),
                self.cover(others) & scope,
                max_depth=1,
                n_best=_N_CUTS if column.is_numeric else _N_LABELS,
            )
            search.exact(math.inf)
            inherited = [part for part in candidate.scope if part.column == column]
            options = [
                candidate._replace(draft=joined(others, [*inherited, part]))
                for part in self._language.choices(column, search.best)
            ]
            # A rounder cut stays unless another is clearly better.
            best = max(options, key=self._sharpness, default=candidate)
            if self._sharpness(best) > self._sharpness(candidate) + max(1, price / 10):
                candidate = best
        return candidate

    def opposites(self, condition: Condition) -> list[Condition]:
        """The opposites of a condition that the language allows."""
        return [
            each
            for each in opposites(condition)
            if self._language.grammar.sets
            or not isinstance(each, Values)
            or (len(each.values) == 1 and not each.negated)
        ]

    def _sharpness(self, candidate: Candidate) -> float:
        """An edge shows in all of a target's samples."""
        others = set(range(len(self.problem.samples))) - {candidate.sample}
        cover = self.cover(candidate.draft)
        return self.value(candidate) + sum(self.listing.gain_in(cover, i) for i in others) / 2

    def _set_apart(self, candidate: Candidate) -> list[Candidate]:
        """Add the opposite of a condition of the finding that a candidate is most like.

        The search sees only one part, so a candidate may take in a whole earlier finding.
        """
        if not self.listing.findings:
            return []
        overlaps = self._overlaps(self.cover(candidate.draft))
        return [
            candidate._replace(draft=joined(candidate.draft, [opposite]))
            for condition in in_order(self.listing.findings[overlaps.argmax()].draft)
            for opposite in self.opposites(condition)
            if (self.cover(candidate.draft) & self._language.select(opposite)).any()
        ]

    def _overlaps(self, cover: Bits) -> np.ndarray:
        return count(self.listing.covers & cover) / count(self.listing.covers | cover)

    def _fits(self, cover: Bits) -> bool:
        problem = self.problem
        fits = problem.min_rows <= problem.samples[0].support(cover) <= problem.max_rows
        return fits and self._overlaps(cover).max(initial=0) <= MAX_OVERLAP

    def _sum_part(self, scope: Draft, index: int) -> np.ndarray:
        return self._outcome.reported[index].totals(self.listing.parts[scope][None])[0]

    def _reads_true(self, candidate: Candidate, cover: Bits, score: float) -> bool:
        """Whether rows differ from the reference in the way that they differ from their part."""
        sample, scope = (
            self._outcome.reported[candidate.sample],
            self.listing.parts[candidate.scope],
        )
        totals = sample.totals(np.stack([cover, cover & scope]))
        totals = np.vstack(
            [totals, self._part_totals(candidate.scope, candidate.sample) - totals[1]]
        )
        whole, inside, outside = sample.gaps(totals)
        way, wanted = int(whole.argmax()), self._outcome.of_interest
        if whole[way] <= 0 or (sample.is_one_sided and way == 0):
            return False
        if wanted not in (None, way):
            would_lead = any(score > first.selected.score for first in self.listing.findings[:1])
            if would_lead or sample.support(cover) > _MAX_LACKING * sample.support(sample.known):
                return False
        splits = (cover & scope).any() and (scope & ~cover).any()
        return bool(splits and inside[way] > outside[way]) and not self.listing.turns(
            cover, score, candidate.sample
        )


def reading_cost(language: Language, condition: Condition) -> float:
    """The cost of a condition in a list's value, where a finer cut is as short as a usual one."""
    if isinstance(condition, Range):
        shape = 1 + (condition.low is not None) + (condition.high is not None)
        for view, costs in zip(language.views, language.costs, strict=True):
            if view.form == INTERVALS and view.column == condition.column:
                return float(costs[shape])
    return language.cost(condition)


def joined(draft: Draft, conditions: list[Condition]) -> Draft:
    """Add conditions to a draft, each merged with any that is on its column."""
    by_column = {part.column: part for part in draft}
    for part in conditions:
        by_column[part.column] = both(by_column.get(part.column, part), part)
    return Draft(by_column.values())


def in_order(conditions: Iterable[Condition]) -> list[Condition]:
    """Sort conditions as their columns stand, since a set's own order changes from run to run."""
    return sorted(conditions, key=lambda part: (part.column.position, part.name))
