"""What a kind of target gives the search.

A kind has three classes. Its `Coding` is what a fitted model remembers of the question. That turns
the arguments of `fit` or `evaluate` into an `Outcome`: statistics for each row, which bring their
score, bound and test. The outcome turns the rows of each finding into a `Summary`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Protocol, runtime_checkable

import numpy as np

from crossgrain.core.arrays import Floats, Ints, Mask
from crossgrain.core.errors import InputError
from crossgrain.core.records import saved
from crossgrain.core.seeds import Seed
from crossgrain.core.text import listing, number
from crossgrain.subgroups.bits import Bits
from crossgrain.subgroups.measures import Measure
from crossgrain.subgroups.statistics.design import Z_95, Design
from crossgrain.subgroups.statistics.hazards import Curve
from crossgrain.subgroups.statistics.sample import Sample
from crossgrain.subgroups.statistics.scores import ScoreSample
from crossgrain.subgroups.targets.question import PLAIN, Question
from crossgrain.table import Table, encode_weights

# Up to so many values are outliers if each is so many times as far out as all the others.
_MAX_OUTLIERS = 3
_OUTLIER_RATIO = 10
_MIN_ROWS_FOR_OUTLIERS = 30


@dataclass(frozen=True)
class Given:
    """The arguments of `fit` or `evaluate`, with the units and the time already read.

    Attributes
    ----------
    measure
        Makes the estimator's measure for so many classes, with or without a baseline.
    """

    table: Table
    y: Any
    sample_weight: Any
    counted: bool
    baseline: Any
    units: Ints | None
    time: Floats | None
    seed: Seed
    measure: Callable[[int, bool], Measure]
    question: Question = PLAIN

    @cached_property
    def weights(self) -> Floats | None:
        """The weights on the user's scale."""
        return encode_weights(self.sample_weight, self.table)

    def design(self, known: Mask) -> Design:
        """Leave out the rows that weigh nothing, and scale the others' weights to a mean of 1."""
        weights, notes = self.weights, []
        if weights is not None:
            known = known & (weights > 0)
            if not known.any():
                raise InputError("Every row that has a target has a weight of zero.")
            weights = np.where(known, weights, 0.0)
            if not self.counted and len(huge := outliers(weights, known.sum())):
                cap = np.delete(weights, huge).max()
                notes.append(
                    f"{rows_with(huge, weights, 'weight')}, far above the rest, so that no other "
                    f"row would count. It is taken as {number(cap)}, the next largest."
                )
                weights[huge] = cap
            least, most = weights[known].min(), weights.max()
            if least == most and (most == 1 or not self.counted):
                weights = None
            elif not self.counted:
                weights /= most
                weights /= weights[known].mean()
        return Design(known, weights, self.counted, self.units, self.time, tuple(notes))


@saved("headline")
class Headline(NamedTuple):
    """The one figure that sums a subgroup up, such as the share of a class or the mean."""

    observed: float
    reference: float
    estimate: float
    low: float
    high: float


class Summary(ABC):
    """A subgroup's target beside the reference, in the target's own units."""

    __slots__ = ()
    __dataclass_fields__: ClassVar[dict[str, Any]]

    @abstractmethod
    def headline(self) -> Headline:
        """The figure that sums the rows up."""

    def overall(self, target: str) -> str | None:
        """For a summary of all the rows, a sentence that must come before any finding."""
        return None

    def curves(self) -> dict[str, Curve]:
        """The Kaplan–Meier curves to draw, by name."""
        return {}

    def columns(self) -> dict[str, Any]:
        """What `to_frame` shows beside the headline."""
        return {}

    @property
    def counted(self) -> Any:
        """Summaries in which this is equal count the same `Outcome.amounts`."""
        return None

    def amount_words(self) -> tuple[str, str]:
        """What the whole of those amounts is called, and what their excess is counted in."""
        return "all cases", ""

    def axis(self, target: str) -> str:
        """The name of the headline's figure."""
        return target

    def compare(self, new: Any) -> tuple[float, float, bool]:
        """The observed and reference figures of new rows, and whether they differ the same way."""
        old, (observed, reference, *_) = self.headline(), new.headline()
        return observed, reference, (observed - reference) * (old.observed - old.reference) > 0


class Scale(NamedTuple):
    """A scale on which effects may add up: link(Σ values / Σ exposure)."""

    values: Floats
    exposure: Floats | float = 1.0
    link: str = "identity"


@dataclass(frozen=True)
class Outcome(ABC):
    """A target made ready for the search.

    Attributes
    ----------
    samples
        The ways in which a subgroup may differ. The first has most of the significance level, and
        the last gives the findings' `score`.
    notes
        A sentence for each thing that a reader of the findings must know.
    """

    samples: tuple[Sample, ...]
    notes: tuple[str, ...] = field(default=(), kw_only=True)

    @property
    def design(self) -> Design:
        return self.samples[0].design

    @property
    def reported(self) -> tuple[Sample, ...]:
        """The samples in the units that summaries give, which decide which way a finding points."""
        return self.samples

    @property
    def of_interest(self) -> int | None:
        """The way to differ, among a sample's `gaps`, in whose terms findings should be told."""
        return None

    @abstractmethod
    def summarise(self, covers: Bits, pulls: Floats) -> list[Summary]:
        """Summarise each cover, whose figure its selection has moved by `pulls` standard errors."""

    def tells_of(self, summary: Any) -> bool:
        """Whether a finding is about this outcome, where a fit had several."""
        return True

    def amounts(self, covers: Bits, summary: Any) -> tuple[Floats, Floats] | None:
        """The observed and the expected cases in each cover, of the kind that a summary counts."""
        return None

    def scales(self, summary: Any) -> list[Scale]:
        """The scales on each of which a finding must be more than its conditions' sum."""
        sample = self.samples[0]
        assert isinstance(sample, ScoreSample)
        links = ("identity", "log") if sample.counts else ("identity",)
        return [Scale(sample.u, sample.v, link) for link in links]


@runtime_checkable
class Coding(Protocol):
    """What a fitted model remembers of its question."""

    def outcome(self, given: Given) -> Outcome: ...


def kept_shares(gaps: Any, errors: Any, pulls: Any) -> tuple[Any, Any]:
    """The share of a gap from the reference that the estimate keeps, and the near end."""
    pulled = pulls * errors / np.maximum(abs(gaps), 1e-300)
    return 1 - np.minimum(pulled, 1 / 2), 1 - np.minimum(3 * pulled, 1)


def corrected(
    observed: float, reference: float, error: float, pull: float, quantile: float = Z_95
) -> tuple[float, float, float]:
    """The figure to expect of new rows and its 95% interval, after a selection's `pull`."""
    gap = observed - reference
    estimate, near = (
        observed - (1 - kept) * gap if pull else observed for kept in kept_shares(gap, error, pull)
    )
    width = quantile * error
    return float(estimate), float(min(observed, near) - width), float(max(observed, near) + width)


def outliers(distances: Floats, n_known: int) -> Ints:
    """The few rows, if any, that lie so far out that they would decide every mean."""
    if n_known < _MIN_ROWS_FOR_OUTLIERS:
        return np.empty(0, np.int64)
    top = np.sort(np.partition(distances, -_MAX_OUTLIERS - 1)[-_MAX_OUTLIERS - 1 :])
    limits = top[:-1][(top[:-1] > 0) & (top[1:] / _OUTLIER_RATIO > top[:-1])]
    return np.flatnonzero(distances > limits[0]) if len(limits) else np.empty(0, np.int64)


def rows_with(rows: Ints, values: Floats, what: str) -> str:
    """Word a few rows and their values, such as "Row 7 has a weight of 1,000"."""
    places = listing((rows + 1).tolist(), quote="{:,}".format)
    shown = listing([number(value, 6) for value in values[rows]], quote=str)
    subject = f"Row {places} has" if len(rows) == 1 else f"Rows {places} have"
    return f"{subject} a {what} of {shown}"
