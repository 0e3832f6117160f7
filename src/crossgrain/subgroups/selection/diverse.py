"""selection="diverse": a short list in which each finding says something that the others do not.

The candidate of the highest value, as `objective` defines it, becomes the next finding if it is
significant and of weight.
"""

import math

from crossgrain.core.progress import stage
from crossgrain.core.seeds import Seed
from crossgrain.core.workers import Workers
from crossgrain.subgroups.inference.significance import Significance
from crossgrain.subgroups.search.problem import Problem
from crossgrain.subgroups.selection.candidates import Candidates
from crossgrain.subgroups.selection.drafts import Candidate, Draft, Drafts
from crossgrain.subgroups.selection.objective import Finding, Listing
from crossgrain.subgroups.selection.pruning import pruned, sharpened
from crossgrain.subgroups.selection.testing import margin_over_parent, significance_of
from crossgrain.subgroups.selection.top import Selected
from crossgrain.subgroups.targets.base import Outcome

# A finer cut seldom makes up for more than this factor in a p-value, or that one in a gain.
_FINER_CUTS, _SHARPER = 2_000, 1.25
# Nor does pruning for more than this factor in a gain.
_PRUNED = 2.0


class DiverseSelection:
    """One run of the selection. Cuts move to a finer grid than the search's only if `fine`."""

    def __init__(
        self,
        workers: Workers[Problem],
        outcome: Outcome,
        level: float | None,
        effort: float,
        fine: bool,
        seed: Seed,
    ) -> None:
        self._level, self._fine, self._drafts = level, fine, Drafts(workers.shared, outcome)
        self._significance = Significance(workers, level, True, seed, outcome.of_interest)
        self._candidates = Candidates(workers, Listing(self._drafts), level, effort)
        self._judged: set[Candidate] = set()

    @property
    def optimal(self) -> bool:
        """Whether the exact searches fitted their budget."""
        return self._candidates.optimal

    def run(self, top_k: int) -> list[Selected]:
        """Return at most `top_k` findings, best first."""
        candidates, drafts = self._candidates, self._drafts
        with stage("Searching for subgroups", top_k) as advance:
            for index in range(len(drafts.problem.samples)):
                candidates.search(Draft(), index)
            candidates.prove(Draft())
            while len(candidates.listing.findings) < top_k and (best := candidates.pop()):
                candidate, is_exact = best
                if not is_exact:
                    self._requeue(candidate)
                elif (new := self._judge(candidate)) and (longer := candidates.listing.added(new)):
                    candidates.listing, self._judged = longer, set()
                    advance()
                    for index in sorted({0, new.sample}) if len(longer.findings) < top_k else ():
                        candidates.search(candidate.scope, index)
                        candidates.search(new.draft, index)
        return [
            Selected(drafts.spelt(draft), drafts.cover(draft), drafts.score(draft), *test)
            for draft, _, *test in candidates.listing.findings
        ]

    def _requeue(self, candidate: Candidate) -> None:
        """Queue the best description near a candidate, at its value beside the present list."""
        listing = self._candidates.listing
        if self._drafts.way(candidate) is not None and not self._has_weight(candidate, _PRUNED):
            return
        # A first finding may be significant only with a condition that its value would drop.
        first = [] if listing.findings else [candidate]
        for each in filter(listing.admits, dict.fromkeys([pruned(candidate, listing), *first])):
            self._candidates.push(listing.value(each), each, is_exact=True)

    def _judge(self, candidate: Candidate) -> Finding | None:
        """Test a candidate, drop the conditions that it does not need, and place its cuts."""
        listing, significance = self._candidates.listing, self._significance
        if candidate in self._judged or not self._has_weight(candidate, _SHARPER):
            return None
        self._judged.add(candidate)
        level = math.inf if self._level is None else self._level
        p_value, margin = significance_of(candidate, listing, significance)
        if p_value > _FINER_CUTS * level:
            return None
        # A condition that keeps a candidate apart from a finding need not matter in its part.
        listed = (condition for finding in listing.findings for condition in finding.draft)
        tested = candidate.new.difference(*map(self._drafts.opposites, listed))
        for draft, condition in self._drafts.parents(candidate.draft) if self._level else ():
            parent = candidate.edited(draft)
            if parent.new and condition in (candidate.new if listing.admits(parent) else tested):
                own = margin_over_parent(candidate, draft, condition, listing, level)
                if own < 0 and significance_of(parent, listing, significance).p_value <= level:
                    self._requeue(parent)
                    return None
                margin = min(margin, own)
        sharper = sharpened(candidate, listing, self._fine)
        final = pruned(sharper, listing)
        if final != sharper or (p_value > level and sharper != candidate):
            test = significance_of(final, listing, significance)
            if test.p_value <= level:
                p_value, margin = test
            else:
                final = sharper
        if p_value > level or not self._has_weight(final, 1.0):
            return None
        if sharper != candidate:  # The cut that it had is a rival, which it beat narrowly.
            margin = min(margin, 1.0)
        return Finding(final.draft, final.sample, min(p_value, 1.0), margin)

    def _has_weight(self, candidate: Candidate, benefit: float) -> bool:
        least = self._candidates.listing.least_gain(candidate) if self._level else 0
        return benefit * self._candidates.listing.gain(candidate) > least
