"""Local search: from a search's candidate to the nearby description of the highest value."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from crossgrain.core.workers import Workers
from crossgrain.subgroups.bits import Bits, count
from crossgrain.subgroups.conditions import (
    Condition,
    Missing,
)
from crossgrain.subgroups.search.problem import Problem
from crossgrain.subgroups.search.strategy import Search
from crossgrain.subgroups.selection.drafts import Draft, Drafts, in_order, joined
from crossgrain.subgroups.selection.objective import DISCOUNT, MINORITY, Listing, value
from crossgrain.subgroups.targets.base import Outcome

# Jaccard's index, above which two findings are one.
MAX_OVERLAP = 0.5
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
    """

    def __init__(
        self,
        problem: Problem,
        outcome: Outcome,
        listing: Listing,
        fine: bool,
        drafts: Drafts,
    ) -> None:
        self.problem, self._outcome, self.listing, self._fine = problem, outcome, listing, fine
        self._language, self._drafts = problem.language, drafts
        self.cover, self.cost = drafts.cover, drafts.cost
        self._part_totals = cache(self._sum_part)
        self._worth, self._is_allowed = cache(self._find_worth), cache(self._check)

    def score(self, cover: Bits) -> float:
        sample = self.problem.samples[-1]
        return float(sample.scores(sample.totals(cover[None]))[0])

    def value(self, candidate: Candidate) -> float:
        """A candidate's value, or −∞ if it cannot be listed."""
        return self._worth(candidate) if self._is_allowed(candidate) else -math.inf

    def best(self, options: list[Candidate]) -> Candidate:
        """The option of the highest value. The first wins a tie, or if none can be listed."""
        ranked = sorted(options, key=self._worth, reverse=True)
        return next(filter(self._is_allowed, ranked), options[0])

    def prune(self, candidate: Candidate) -> Candidate:
        """Move to the best neighbour for as long as that is better."""
        while True:
            options = [candidate, *(parent for parent, _ in self.parents(candidate))]
            if len(candidate.new) == 1:
                sides = self._drafts.opposites(*candidate.new)
                options += [
                    candidate._replace(draft=joined(candidate.draft - candidate.new, [side]))
                    for side in sides
                ]
            if not self._is_allowed(candidate):
                options += self._set_apart(candidate)
            if (best := self.best(options)) is candidate:
                return candidate
            candidate = best

    def parents(self, candidate: Candidate) -> Iterator[tuple[Candidate, Condition]]:
        """Each candidate that is one step simpler, with the condition that the step changes."""
        for condition in in_order(candidate.draft):
            others = candidate.draft - {condition}
            for draft in (others, *(others | {wider} for wider in self._drafts.simpler(condition))):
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
            options.sort(key=self._sharpness, reverse=True)
            best = next(filter(self._is_allowed, options), candidate)
            # A rounder cut stays unless another is clearly better.
            if self._sharpness(best) > self._sharpness(candidate) + max(1, price / 10):
                candidate = best
        return candidate

    def _sharpness(self, candidate: Candidate) -> float:
        """An edge shows in all of a target's samples."""
        others = set(range(len(self.problem.samples))) - {candidate.sample}
        cover = self.cover(candidate.draft)
        return self._worth(candidate) + sum(self.listing.gain_in(cover, i) for i in others) / 2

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
            for opposite in self._drafts.opposites(condition)
            if (self.cover(candidate.draft) & self._language.select(opposite)).any()
        ]

    def _overlaps(self, cover: Bits) -> np.ndarray:
        return count(self.listing.covers & cover) / count(self.listing.covers | cover)

    def _find_worth(self, candidate: Candidate) -> float:
        """Of equal values, the smaller subgroup's is the higher."""
        cover, cost = self.cover(candidate.draft), self.cost(candidate.draft)
        if cost == math.inf or not candidate.new:
            return -math.inf
        return value(self.listing.gain(cover, candidate.sample), cost) - 1e-6 * self.listing.share(
            cover
        )

    def _check(self, candidate: Candidate) -> bool:
        problem, cover = self.problem, self.cover(candidate.draft)
        return bool(
            self._worth(candidate) > -math.inf
            and problem.min_rows <= problem.samples[0].support(cover) <= problem.max_rows
            and self._overlaps(cover).max(initial=0) <= MAX_OVERLAP
            and self._reads_true(candidate, cover, self.score(cover))
        )

    def _sum_part(self, scope: Draft, index: int) -> np.ndarray:
        covers = np.stack([self.listing.parts[scope], self.cover(scope)])
        return self._outcome.reported[index].totals(covers)

    def _reads_true(self, candidate: Candidate, cover: Bits, score: float) -> bool:
        """Whether rows differ from the reference in the way that they differ from their part."""
        sample, scope = (
            self._outcome.reported[candidate.sample],
            self.listing.parts[candidate.scope],
        )
        totals = sample.totals(np.stack([cover, cover & scope]))
        of_part, of_parent = self._part_totals(candidate.scope, candidate.sample)
        totals = np.array([*totals, of_part - totals[1], of_parent])
        whole, inside, outside, parent = sample.gaps(totals)
        way, wanted = int(whole.argmax()), self._outcome.of_interest
        if whole[way] <= max(0, parent[way] * bool(candidate.scope)) or (
            sample.is_one_sided and way == 0
        ):
            return False
        if wanted not in (None, way):
            would_lead = any(score > first.selected.score for first in self.listing.findings[:1])
            if would_lead or self.listing.share(cover) > MINORITY:
                return False
        splits = (cover & scope).any() and (scope & ~cover).any()
        return bool(splits and inside[way] > outside[way]) and not self.listing.turns(
            cover, score, candidate.sample
        )
