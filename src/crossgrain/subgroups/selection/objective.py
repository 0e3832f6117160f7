"""What a list of findings is worth.

A row belongs to the smallest finding that it is in, or to the remainder, and each such *part*
predicts its own rows. A finding's *gain* is the log likelihood that it adds to that prediction, and
its *value* is the gain less the cost of its description. The selection adds the finding of the
highest value that the list admits, again and again.
"""

import math
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from crossgrain.core.arrays import Floats, Ints
from crossgrain.subgroups.bits import Bits, count
from crossgrain.subgroups.selection.drafts import MINORITY, Candidate, Draft, Drafts

# In a large table any condition repays its nats, so each of them also takes this share of the gain.
DISCOUNT = 0.015
# A change of shape is harder to read than a shift. What it gains beyond one counts this much.
_LATER_SAMPLES = 0.25
# In a large table everything is significant. So a finding is of weight only if its gain is this
# share of the list's and that share of its own, or else Cohen's large effect in each of its rows.
_OF_LIST, _OF_OWN, _LARGE_EFFECT = 0.02, 0.2, 0.125
# Jaccard's index, above which two findings are one.
_MAX_OVERLAP = 0.5
# A finding's printed figure is of all its rows. It must show this share of the gap that earned it.
_LEAST_SHOWN = 1 / 3


class Finding(NamedTuple):
    """A listed description, the sample in which it differs, and its test's result."""

    draft: Draft
    sample: int
    p_value: float
    margin: float


def value(gain: float, cost: float) -> float:
    return min(gain, gain * math.exp(-DISCOUNT * cost)) - cost


def emphasis(sample: int) -> float:
    return _LATER_SAMPLES if sample else 1.0


def smallest_first(sizes: Sequence[int] | Ints) -> Ints:
    return np.argsort(sizes, kind="stable")


def partition(covers: Bits, known: Bits) -> Bits:
    """The rows that belong to each cover, then those that belong to none."""
    parts = np.tile(known, (len(covers) + 1, 1))
    for index in smallest_first(count(covers)):
        parts[index] = parts[-1] & covers[index]
        parts[-1] &= ~covers[index]
    return parts


class Listing:
    """Some findings, sorted by score, with their parts."""

    def __init__(self, drafts: Drafts, findings: Sequence[Finding] = ()) -> None:
        self.drafts, self._samples = drafts, drafts.outcome.samples
        self.findings = sorted(findings, key=lambda finding: -drafts.score(finding.draft))
        listed, known = [finding.draft for finding in self.findings], self._samples[0].known
        covers = np.array(list(map(drafts.cover, listed)), np.uint64)
        self._covers = covers.reshape(len(listed), len(known))
        self._parts = partition(self._covers, known)
        self.parts = dict(zip([*listed, Draft()], self._parts, strict=True))
        self._sizes = np.append(count(self._covers), np.inf)
        self._fit, self._reported = cache(self._fit_parts), cache(self._sum_part)
        self.gain_in, self.admits = cache(self._gain_in), cache(self._admits)

    def tries(self, scope: Draft) -> int:
        """Later findings have half the level in the remainder, and a quarter in all other parts."""
        return 4 * len(self.findings) if scope else min(len(self.parts), 2)

    def value(self, candidate: Candidate) -> float:
        """A candidate's value, if it is admitted. Of equals, the smaller subgroup wins."""
        worth = value(self.gain(candidate), self.drafts.cost(candidate.draft))
        return worth - 1e-6 * self.drafts.share(candidate.draft)

    def gain(self, candidate: Candidate) -> float:
        """A large majority is a roundabout way to tell of the other rows, so it counts for less."""
        draft, index, _ = candidate
        gain = self.gain_in(draft, 0)
        if index:
            gain = _LATER_SAMPLES * (self.gain_in(draft, index) - max(gain, 0))
        return gain * min(1.0, (1 - self.drafts.share(draft)) / MINORITY)

    def least_gain(self, candidate: Candidate) -> float:
        """What a finding must gain. One that mostly repeats another would outrank its betters."""
        draft, index, scope = candidate
        least, most = _OF_LIST * self._fit(index)[1], _LARGE_EFFECT * self.drafts.size(draft)[0]
        if scope:
            sample = self._samples[index]
            inside, whole = sample.totals(self.drafts.cover(draft)[None])[0], self._fit(index)[0]
            own = sample.likelihood(np.stack([inside, whole.sum(axis=0) - inside]))
            least = max(least, _OF_OWN * float(own))
        return emphasis(index) * min(least, most)

    def overlaps(self, draft: Draft) -> Floats:
        shared = count(self._covers & self.drafts.cover(draft))
        return shared / (self._sizes[:-1] + self.drafts.size(draft)[0] - shared)

    def added(self, new: Finding) -> "Listing | None":
        """The list with one more finding, unless that would make one below it turn."""
        listing = Listing(self.drafts, [*self.findings, new])
        below = list(enumerate(listing.findings))[listing.findings.index(new) + 1 :]
        turns = any(listing._turns(each.draft, each.sample, rank) for rank, each in below)
        return None if turns else listing

    def _fit_parts(self, index: int) -> tuple[Floats, float]:
        totals = self._samples[index].totals(self._parts)
        return totals, float(self._samples[index].likelihood(totals))

    def _gain_in(self, draft: Draft, index: int) -> float:
        """The log likelihood that one more finding adds to one sample."""
        sample, (totals, likelihood) = self._samples[index], self._fit(index)
        yielding = np.flatnonzero(self._sizes > self.drafts.size(draft)[0])
        taken = sample.totals(self._parts[yielding] & self.drafts.cover(draft))
        totals = np.concatenate([totals, taken.sum(axis=0, keepdims=True)])
        totals[yielding] -= taken
        return float(sample.likelihood(totals)) - likelihood

    def _sum_part(self, scope: Draft, index: int) -> Floats:
        return self.drafts.outcome.reported[index].totals(self.parts[scope][None])

    def _admits(self, candidate: Candidate) -> bool:
        """Whether a candidate neither repeats a finding nor misleads beside the list."""
        (draft, index, scope), drafts = candidate, self.drafts
        way = drafts.way(candidate)
        if way is None or self.overlaps(draft).max(initial=0) > _MAX_OVERLAP:
            return False
        rank = sum(drafts.score(each.draft) >= drafts.score(draft) for each in self.findings)
        if self.findings and not rank and drafts.outcome.of_interest not in (None, way):
            return False
        sample, rows = drafts.outcome.reported[index], drafts.cover(draft) & self.parts[scope]
        if not rows.any() or (rows == self.parts[scope]).all():
            return False
        inside = sample.totals(rows[None])
        gaps = sample.gaps(np.concatenate([inside, self._reported(scope, index) - inside]))
        is_shown = drafts.gaps(draft, index)[way] >= _LEAST_SHOWN * gaps[0, way]
        return is_shown and gaps[0, way] > gaps[1, way] and not self._turns(draft, index, rank)

    def _turns(self, draft: Draft, index: int, rank: int) -> bool:
        """Whether a draft's own rows, outside the findings above it, point the other way.

        A change of shape is also told as a shift if it has a clear one, so that counts too.
        """
        cover = self.drafts.cover(draft) & self._samples[0].known
        own = cover & ~np.bitwise_or.reduce(self._covers[:rank])
        for each in {0, index} if own.any() and (own != cover).any() else ():
            sample, whole = self.drafts.outcome.reported[each], self.drafts.gaps(draft, each)
            is_told = each == index or whole.max() ** 2 * count(cover) > 1
            if is_told and sample.gaps(sample.totals(own[None]))[0, whole.argmax()] <= 0:
                return True
        return False
