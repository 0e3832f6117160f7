"""A subgroup's target beside the reference, in the target's own units."""

from dataclasses import dataclass
from typing import NamedTuple

from crossgrain.core.text import number, percent, printable
from crossgrain.table.schema import Level

SUMMARY_QUANTILES = (0.1, 0.25, 0.5, 0.75, 0.9)


class Headline(NamedTuple):
    """The one figure that sums a subgroup up: the share of a class, or the mean."""

    observed: float
    reference: float
    estimate: float
    low: float
    high: float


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

    def __str__(self) -> str:
        observed, reference = map(percent, self.headline()[:2])
        name = printable(self.classes[self.focus])
        name = f"in class {name}" if name[:1].isdigit() else name
        return f"{observed} {name}, against {reference}"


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
        "higher" or "lower" if the rows clearly rank so, else None.
    spread_change
        "wider" or "narrower" if their middle 80% clearly is, else None. Where neither changes,
        it is the shape that differs.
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
    of_errors: bool

    def headline(self) -> Headline:
        """The figures of the mean."""
        return Headline(self.mean, self.reference, self.estimate, self.low, self.high)

    def __str__(self) -> str:
        noun = " error" if self.of_errors else ""
        text = f"mean{noun} {number(self.mean)}, against {number(self.reference)}"
        if self.spread_change and not self.shift:
            text += f"; spread {number(self.spread)}, against {number(self.reference_spread)}"
        return text


Summary = ClassSummary | NumberSummary
