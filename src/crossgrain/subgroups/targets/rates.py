"""Counts with an exposure: where are there more, or fewer, events for each unit of it?"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import stdtrit

from crossgrain.core.arrays import Floats, Ints
from crossgrain.core.errors import InputError
from crossgrain.core.records import saved
from crossgrain.core.text import apart, number, plural, printable
from crossgrain.subgroups.bits import Bits, rows_of
from crossgrain.subgroups.statistics.design import Design
from crossgrain.subgroups.statistics.hazards import log_rate
from crossgrain.subgroups.statistics.scores import ScoreSample
from crossgrain.subgroups.targets.base import Given, Headline, Outcome, Summary, corrected


@saved("rate summary")
@dataclass(frozen=True, slots=True)
class RateSummary(Summary):
    """The events of some rows, for each unit of their exposure.

    Attributes
    ----------
    events, exposure
        Their totals, on the scale of `sample_weight`.
    rate, reference
        Events over exposure, in these rows and in all.
    estimate, low, high
        The rate to expect of new rows, and its 95% interval. Both allow for the search.
    per
        The exposure's name.
    """

    events: float
    exposure: float
    rate: float
    reference: float
    estimate: float
    low: float
    high: float
    per: str

    @property
    def ratio(self) -> float:
        """The rate over that of all rows."""
        return self.rate / self.reference

    def headline(self) -> Headline:
        return Headline(self.rate, self.reference, self.estimate, self.low, self.high)

    def __str__(self) -> str:
        return "rate {}, against {}".format(*apart(self.rate, self.reference))

    def overall(self, target: str) -> str:
        interval = f"95% interval {number(self.low)} to {number(self.high)}"
        return f"Overall, {self.axis(target)} is {number(self.rate)} ({interval})."

    def columns(self) -> dict[str, Any]:
        return {"events": self.events, "exposure": self.exposure, "ratio": self.ratio}

    def amount_words(self) -> tuple[str, str]:
        return "all events", ""

    def axis(self, target: str) -> str:
        return f"{target} per unit of {printable(self.per)}"


@dataclass(frozen=True)
class RateOutcome(Outcome):
    counts: Floats
    exposure: Floats
    weights: Floats | None
    per: str

    @property
    def of_interest(self) -> int | None:
        """Findings are told as the rows with more events."""
        return None if self.samples[0].is_one_sided else 1

    def summarise(self, covers: Bits, pulls: Floats) -> list[Summary]:
        usual = np.divide(*self._totals(rows_of(self.design.bits)))
        summaries: list[Summary] = []
        for cover, pull in zip(covers, pulls.tolist(), strict=True):
            rows = rows_of(cover & self.design.bits)
            events, exposure = self._totals(rows)
            counts, spans = self.counts[rows], self.exposure[rows]
            level, error = log_rate(self.design, rows, counts, spans)
            influence = (counts / np.exp(level) - spans) / (self.design.weights_of(rows) @ spans)
            error = max(error, self.design.standard_error(rows, influence))
            quantile = stdtrit(max(self.samples[0].support(cover) - 1, 2), 0.975)
            interval = corrected(level, np.log(usual), error, pull, quantile)
            estimate, low, high = np.exp(interval).tolist()
            figures = events / exposure, float(usual), estimate, low if events else 0.0, high
            summaries.append(RateSummary(events, exposure, *figures, self.per))
        return summaries

    def amounts(self, covers: Bits, summary: Any) -> tuple[Floats, Floats]:
        totals = np.array([self._totals(rows_of(cover & self.design.bits)) for cover in covers])
        if self.weights is not None and not self.design.counted:  # To the design's scale.
            totals /= self.weights[self.design.known].mean()
        return totals[:, 0], totals[:, 1] * summary.reference

    def _totals(self, rows: Ints) -> tuple[float, float]:
        weights = np.ones(len(rows)) if self.weights is None else self.weights[rows]
        return float(weights @ self.counts[rows]), float(weights @ self.exposure[rows])


@saved("rate target")
@dataclass(frozen=True)
class RateCoding:
    """`per` is the exposure's name."""

    direction: str
    per: str
    needs = ("exposure",)

    def outcome(self, given: Given) -> Outcome:
        counts, exposure, design, notes = read_counts(given)
        sample = count_sample(design, counts, exposure, self.direction)
        return RateOutcome((sample,), counts, exposure, given.weights, self.per, notes=notes)


def read_counts(given: Given) -> tuple[Floats, Floats, Design, tuple[str, ...]]:
    """Return the counts and the exposure, both 0 where a row says nothing, with the design."""
    assert given.question.exposure is not None
    counts, exposure = given.y.cells, given.question.exposure.cells
    if (counts < 0).any():
        raise InputError(f"The count is negative in row {np.argmax(counts < 0) + 1:,}.")
    known = (counts >= 0) & (exposure > 0)
    if not known.any():
        raise InputError("No row has both a count and an exposure above zero.")
    design, notes = given.design(known), []
    if not counts[design.known].any():
        raise InputError("There are no events: every count is zero.")
    if n_lost := int(np.count_nonzero((counts > 0) & ~known)):
        notes.append(f"Left out: {plural(n_lost, 'row')} with events but no exposure.")
    return np.where(known, counts, 0.0), np.where(known, exposure, 0.0), design, tuple(notes)


def count_sample(design: Design, counts: Floats, exposure: Floats, direction: str) -> ScoreSample:
    """Set each row's events against those that its exposure leads one to expect."""
    weights = design.known if design.weights is None else design.weights
    expected = exposure * ((weights @ counts) / (weights @ exposure))
    if direction == "lower":
        return ScoreSample(design, expected - counts, expected, only_up=True)
    return ScoreSample(design, counts, expected, only_up=direction == "higher", counts=True)
