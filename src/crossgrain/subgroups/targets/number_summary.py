"""The figures and the words of a finding in a numeric target."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from crossgrain.core.arrays import Floats
from crossgrain.core.records import require, saved
from crossgrain.core.text import apart, number, percents
from crossgrain.subgroups.targets.base import Headline, Summary

SUMMARY_QUANTILES = (0.1, 0.25, 0.5, 0.75, 0.9)


@saved("band")
class Band(NamedTuple):
    """The share of some rows whose number is above `low` and at most `high`, and that of all.

    An open end is None.
    """

    low: float | None
    high: float | None
    share: float
    reference: float

    def holds(self, values: Floats) -> Floats:
        """Give 1 to each value in the band, and 0 to the others."""
        low, high = -np.inf if self.low is None else self.low, self.high
        return ((values > low) & (high is None or values <= high)).astype(float)

    def __str__(self) -> str:
        ends = (("above", self.low), ("at most", self.high))
        place = " and ".join(f"{word} {number(end, 4)}" for word, end in ends if end is not None)
        return "{1} {0}, against {2}".format(place, *percents(self.share, self.reference))


@saved("number summary")
@dataclass(frozen=True, slots=True)
class NumberSummary(Summary):
    """The numbers of some rows.

    Attributes
    ----------
    mean, median, spread
        What was observed. The spread is the standard deviation.
    quantiles
        At 10, 25, 50, 75 and 90%.
    reference, reference_median, reference_spread
        The mean, median and spread of all rows.
    estimate, low, high
        The mean to expect of new rows, and its 95% interval. Both allow for the search.
    shift
        "higher" or "lower" if the rows clearly rank so and their mean agrees, else None.
    spread_change
        "wider" or "narrower" if their middle 80% clearly is and their spread agrees, else None.
    band
        Where neither changes, it is the shape that differs: these numbers are the most in excess.
    of_errors
        Whether all these are of a baseline's errors: the target less the prediction.
    """

    mean: float
    median: float
    spread: float
    quantiles: tuple[float, ...]
    reference: float
    reference_median: float
    reference_spread: float
    estimate: float
    low: float
    high: float
    shift: str | None
    spread_change: str | None
    band: Band | None
    of_errors: bool

    def check_loaded(self) -> None:
        require(len(self.quantiles) == len(SUMMARY_QUANTILES), "quantiles")

    def headline(self) -> Headline:
        """The figures of the mean."""
        return Headline(self.mean, self.reference, self.estimate, self.low, self.high)

    def __str__(self) -> str:
        noun = " error" if self.of_errors else ""
        text = "mean{} {}, against {}".format(noun, *apart(self.mean, self.reference))
        if self.spread_change and (self.of_errors or not self.shift):
            text += "; spread {}, against {}".format(*apart(self.spread, self.reference_spread))
        return f"{text}; {self.band}" if self.band else text

    def sentence(self, target: str, reference: str = "overall") -> str:
        """Word what changed: the mean, the spread, or only the shape."""
        more = "more" if self.spread > self.reference_spread else "less"
        varies = "varies {}, with a spread of {} against {}".format(
            more, *apart(self.spread, self.reference_spread)
        )
        if self.of_errors:
            side = "low" if self.mean > 0 else "high"
            bias = f"the model is {number(abs(self.mean))} too {side} on average"
            if self.spread_change != "wider":
                return bias
            return (
                f"{bias}, and its error {varies}" if self.shift else f"the model's error {varies}"
            )
        if self.spread_change and not self.shift:
            return f"“{target}” {varies}"
        if self.band:
            return f"“{target}” is distributed differently: {self.band} {reference}"
        inside, usual = apart(self.mean, self.reference)
        return f"“{target}” averages {inside}, against {usual} {reference}"

    def columns(self) -> dict[str, Any]:
        return {
            name: getattr(self, name) for name in ("median", "spread", "shift", "spread_change")
        }

    def amount_words(self) -> tuple[str, str]:
        return "the total", " in all"

    def axis(self, target: str) -> str:
        return f"mean {'error in ' if self.of_errors else ''}{target}"

    def compare(self, new: "NumberSummary") -> tuple[float, float, bool]:
        if self.shift is None:
            agrees = (self.spread > self.reference_spread) == (new.spread > new.reference_spread)
        else:
            agrees = (self.shift == "higher") == (new.mean > new.reference)
        return new.mean, new.reference, agrees
