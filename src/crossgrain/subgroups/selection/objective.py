"""What a list of findings is worth.

A row belongs to the smallest finding that it is in, or to the remainder, and each such *part*
predicts its own rows. A finding's *gain* is the log likelihood that it adds to that prediction, and
its *value* is the gain less the cost of its description. The selection adds the finding of the
highest value, again and again.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from crossgrain.core.arrays import Ints
from crossgrain.subgroups.bits import Bits, count
from crossgrain.subgroups.selection.drafts import Draft
from crossgrain.subgroups.selection.top import Selected
from crossgrain.subgroups.targets.base import Outcome

# In a large table any condition repays its nats, so each of them also takes this share of the gain.
DISCOUNT = 0.015
# A change of shape is harder to read than a shift. What it gains beyond one counts this much.
_LATER_SAMPLES = 0.25
# Rows that leave out less than this share of the table are the complement of a subgroup.
MINORITY = 1 / 3
# In a large table everything is significant. So a finding is of weight only if its gain is this
# share of the list's and that share of its own, or else Cohen's large effect in each of its rows.
_OF_LIST, _OF_OWN, _LARGE_EFFECT = 0.02, 0.2, 0.125


class Finding(NamedTuple):
    """A listed description and the sample in which it differs."""

    selected: Selected
    sample: int

    @property
    def draft(self) -> Draft:
        return frozenset(self.selected.conditions)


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

    def __init__(self, outcome: Outcome, findings: Sequence[Finding] = ()) -> None:
        self._outcome, known = outcome, outcome.design.bits
        self.findings = sorted(findings, key=lambda finding: -finding.selected.score)
        self.covers = np.array([finding.selected.cover for finding in self.findings], np.uint64)
        self.covers = self.covers.reshape(len(findings), len(known))
        parts = partition(self.covers, known)
        self.parts = dict(zip([*(f.draft for f in self.findings), Draft()], parts, strict=True))
        self._parts, self._sizes = parts, np.append(count(self.covers), np.inf)
        self._n_rows = outcome.samples[0].support(known)
        self._totals = [sample.totals(parts) for sample in outcome.samples]
        self.likelihoods = [
            float(sample.likelihood(totals))
            for sample, totals in zip(outcome.samples, self._totals, strict=True)
        ]

    def tries(self, scope: Draft) -> int:
        """Later findings have half the level in the remainder, and a quarter in all other parts."""
        return 4 * len(self.findings) if scope else min(len(self.parts), 2)

    def share(self, cover: Bits) -> float:
        return self._outcome.samples[0].support(cover) / self._n_rows

    def gain(self, cover: Bits, index: int) -> float:
        """The gain of one more finding that differs in the sample `index`.

        A large majority is a roundabout way to tell of the other rows, so it counts for less.
        """
        gain = self.gain_in(cover, 0)
        if index:
            gain = _LATER_SAMPLES * (self.gain_in(cover, index) - max(gain, 0))
        return gain * min(1.0, (1 - self.share(cover)) / MINORITY)

    def least_gain(self, cover: Bits, index: int, refines: bool) -> float:
        """What a finding must gain. One that mostly repeats another would outrank its betters."""
        sample, least = self._outcome.samples[index], _OF_LIST * self.likelihoods[index]
        if refines:
            own = float(sample.likelihood(sample.totals(np.stack([cover, ~cover]))))
            least = max(least, _OF_OWN * own)
        return emphasis(index) * min(least, _LARGE_EFFECT * float(count(cover)))

    def gain_in(self, cover: Bits, index: int) -> float:
        """The log likelihood that one more finding adds to one sample."""
        sample, totals = self._outcome.samples[index], self._totals[index]
        yielding = np.flatnonzero(self._sizes > count(cover))
        taken = sample.totals(self._parts[yielding] & cover)
        totals = np.concatenate([totals, taken.sum(axis=0, keepdims=True)])
        totals[yielding] -= taken
        return float(sample.likelihood(totals)) - self.likelihoods[index]

    def added(self, new: Finding) -> "Listing | None":
        """The list with one more finding, unless that would make one below it turn."""
        listing = Listing(self._outcome, [*self.findings, new])
        place = next(rank for rank, finding in enumerate(listing.findings) if finding is new)
        for rank, finding in enumerate(listing.findings[place + 1 :], place + 1):
            if listing._turns(finding.selected.cover, rank, finding.sample):
                return None
        return listing

    def turns(self, cover: Bits, score: float, index: int) -> bool:
        """Whether a cover's own rows, outside the findings above it, point the other way."""
        return self._turns(cover, sum(f.selected.score >= score for f in self.findings), index)

    def _turns(self, cover: Bits, rank: int, index: int) -> bool:
        """A change of shape is also told as a shift if it has a clear one, so that counts too."""
        cover = cover & self._outcome.design.bits
        own = cover & ~np.bitwise_or.reduce(self.covers[:rank])
        for each in {0, index} if own.any() and (own != cover).any() else ():
            sample = self._outcome.reported[each]
            whole, part = sample.gaps(sample.totals(np.stack([cover, own])))
            is_told = each == index or whole.max() ** 2 * count(cover) > 1
            if is_told and part[whole.argmax()] <= 0:
                return True
        return False
