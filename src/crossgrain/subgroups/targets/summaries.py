"""A subgroup's target beside the reference, in the target's own units."""

from dataclasses import dataclass
from typing import NamedTuple

from crossgrain.core.records import saved
from crossgrain.core.text import apart, number, percent
from crossgrain.table.schema import Level

SUMMARY_QUANTILES = (0.1, 0.25, 0.5, 0.75, 0.9)

_MUCH_MORE = 1.5


class Headline(NamedTuple):
    """The one figure that sums a subgroup up: the share of a class, or the mean."""

    observed: float
    reference: float
    estimate: float
    low: float
    high: float


@saved("class summary")
@dataclass(frozen=True, slots=True)
class ClassSummary:
    """The classes of some rows. Each tuple has one entry for each class.

    Attributes
    ----------
    classes
        Their names. With a `target_class` there are two, and it is the second.
    shares
        What was observed.
    reference
        What was expected: with a baseline, its mean prediction for these rows.
    estimates, lows, highs
        What to expect of new rows, and its 95% interval. Both allow for the search.
    focus
        The index of the class that stands out most by being frequent.
    """

    classes: tuple[Level, ...]
    shares: tuple[float, ...]
    reference: tuple[float, ...]
    estimates: tuple[float, ...]
    lows: tuple[float, ...]
    highs: tuple[float, ...]
    focus: int

    def headline(self) -> Headline:
        """The figures of the class that stands out."""
        lines = (self.shares, self.reference, self.estimates, self.lows, self.highs)
        return Headline(*(line[self.focus] for line in lines))

    def named_classes(self) -> list[int]:
        """The classes to speak of: the focus, then any other whose share has changed more."""
        gaps = [
            abs(share - usual) for share, usual in zip(self.shares, self.reference, strict=True)
        ]
        widest = gaps.index(max(gaps))
        is_wider = len(gaps) > 2 and gaps[widest] > _MUCH_MORE * gaps[self.focus]
        return [self.focus, widest] if is_wider else [self.focus]

    def __str__(self) -> str:
        return "; ".join(
            f"{percent(self.shares[j])} in class {self.classes[j]!r}, "
            f"against {percent(self.reference[j])}"
            for j in self.named_classes()
        )


@saved("band")
class Band(NamedTuple):
    """The share of some rows whose number is above `low` and at most `high`, and that of all.

    An open end is None.
    """

    low: float | None
    high: float | None
    share: float
    reference: float

    def __str__(self) -> str:
        ends = (("above", self.low), ("at most", self.high))
        place = " and ".join(f"{word} {number(end, 4)}" for word, end in ends if end is not None)
        return f"{percent(self.share)} {place}, against {percent(self.reference)}"


@saved("number summary")
@dataclass(frozen=True, slots=True)
class NumberSummary:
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
        "wider" or "narrower" if their middle 80% clearly is, else None.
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

    def headline(self) -> Headline:
        """The figures of the mean."""
        return Headline(self.mean, self.reference, self.estimate, self.low, self.high)

    def __str__(self) -> str:
        noun = " error" if self.of_errors else ""
        text = "mean{} {}, against {}".format(noun, *apart(self.mean, self.reference))
        if self.spread_change and (self.of_errors or not self.shift):
            text += "; spread {}, against {}".format(*apart(self.spread, self.reference_spread))
        return f"{text}; {self.band}" if self.band else text


Summary = ClassSummary | NumberSummary
