"""A numeric target, in which a shift counts, and so does a change of spread or shape.

A shift is one of the normal scores. For the shape, the numbers become five classes that hold 10,
20, 40, 20 and 10% of the rows. Both depend on ranks alone, so skew and outliers cannot invent a
finding.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri, stdtrit

from crossgrain.core.arrays import Floats, Ints, Mask
from crossgrain.core.errors import InputError
from crossgrain.core.records import require, saved
from crossgrain.core.seeds import Seed, seed_sequence
from crossgrain.core.text import apart, number, percents
from crossgrain.subgroups.bits import Bits, rows_of
from crossgrain.subgroups.cuts import bin_values
from crossgrain.subgroups.statistics.counts import ClassSample
from crossgrain.subgroups.statistics.design import Z_95, Design
from crossgrain.subgroups.statistics.sample import Sample
from crossgrain.subgroups.statistics.scores import ScoreSample
from crossgrain.subgroups.targets.base import (
    Given,
    Headline,
    Outcome,
    Scale,
    Summary,
    corrected,
    outliers,
    rows_with,
)
from crossgrain.table import Kind, Target, encode_target
from crossgrain.table.binning import class_scores, quantile_cuts
from crossgrain.table.convert import to_values
from crossgrain.table.vectors import read_vector

QUANTILES = (0.1, 0.3, 0.7, 0.9)
SUMMARY_QUANTILES = (0.1, 0.25, 0.5, 0.75, 0.9)

# Normal scores are those of fine classes, which spares sorting the rows.
_SCORE_QUANTILES = ndtr(np.linspace(-3, 3, 61))
_MAX_ROWS_FOR_CUTS = 1_000_000
# Errors are ranked among this many rows with similar predictions, or a thousandth of the table.
_NEIGHBOURS = 40
# A tenth of the predictions whose mean error is this many standard errors from 0 is biased.
_BIAS = 4.5
# A change of spread is named when it is this many standard errors, and this ratio.
_CLEAR = 3.0
_CLEAR_RATIO = 1.25


@saved("number target")
@dataclass(frozen=True)
class NumberCoding:
    """The `cuts` between the five classes, or None for a baseline's errors, which are ranked.

    `special` are the fitted target's special values, which new rows keep.
    """

    cuts: tuple[float, ...] | None
    direction: str
    special: tuple[float, ...] = ()

    def check_loaded(self) -> None:
        require(len(self.cuts or ()) <= len(QUANTILES), "cuts")
        require(self.direction in ("any", "higher", "lower"), "direction")

    @classmethod
    def fit(cls, given: Given, direction: str) -> "NumberCoding":
        if given.baseline is not None:
            return cls(None, direction, given.y.column.special)
        design = given.design(given.y.known)
        cuts = _cuts(given.y.cells, design.known, design.weights, QUANTILES)
        return cls(tuple(cuts.tolist()), direction, given.y.column.special)

    def outcome(self, given: Given) -> "NumberOutcome":
        target = encode_target(given.y, given.table, "number")
        known, notes = usable_amounts(target)
        design, values = given.design(known), target.cells
        known = design.known
        if self.cuts is None:
            predictions = _read_predictions(given, known)
            ranks = _error_ranks(values, predictions, design, given.seed)
            values, scores = values - predictions, ndtri(ranks)
            cuts, ranked = np.array(QUANTILES), ranks
        else:
            fine = bin_values(values, _cuts(values, known, design.weights, _SCORE_QUANTILES), False)
            mass = np.bincount(fine[known], design.weights_of(np.flatnonzero(known)))
            scores = class_scores(mass).take(fine, mode="clip")
            cuts, ranked = np.array(self.cuts), values
        way = -1 if self.direction == "lower" else 1
        samples: list[Sample] = [ScoreSample(design, way * scores, only_up=self.direction != "any")]
        measure = given.measure(1 + len(cuts), False)
        if self.direction == "any":
            labels = np.where(known, bin_values(ranked, cuts, False), np.int16(-1))
            samples.append(ClassSample(design, labels, measure))
        return NumberOutcome(tuple(samples), values, scores, self.cuts is None, notes=notes)


class _Moments(NamedTuple):
    """What is known of some rows' numbers. `size` is their effective number."""

    mean: float
    spread: float
    skew: float
    quantiles: tuple[float, ...]
    size: float


@dataclass(frozen=True)
class NumberOutcome(Outcome):
    """The rows' numbers or, if `of_errors`, a baseline's errors; and their normal scores."""

    values: Floats
    scores: Floats
    of_errors: bool

    @cached_property
    def reported(self) -> tuple[Sample, ...]:
        if self.of_errors:  # Errors are ranked among neighbours, whose bias is not theirs.
            return self.samples
        shift: Any = self.samples[0]
        way = 1 if shift.u @ self.scores >= 0 else -1
        return replace(shift, u=self.values * (way / self._unit)), *self.samples[1:]

    def summarise(self, covers: Bits, pulls: Floats) -> list[Summary]:
        return list(map(self._summarise, covers & self.design.bits, pulls.tolist()))

    def amounts(self, covers: Bits, summary: "NumberSummary") -> tuple[Floats, Floats] | None:
        if self.of_errors or self.values.min(where=self.design.known, initial=0) < 0:
            return None
        observed, weights = np.zeros((2, len(covers)))
        for index, rows in enumerate(map(rows_of, covers & self.design.bits)):
            each = self.design.weights_of(rows)
            observed[index], weights[index] = each @ self.values[rows], each.sum()
        return observed, weights * summary.reference

    def scales(self, summary: "NumberSummary") -> list[Scale]:
        if summary.shift:
            return [Scale(self.scores), Scale(self.values / self._unit)]
        return [Scale(summary.band.holds(self.values) if summary.band else abs(self.scores))]

    @cached_property
    def _unit(self) -> float:
        """Squares of the values over this neither overflow nor vanish."""
        largest = abs(self.values).max(where=self.design.known, initial=0)
        return float(2.0 ** (np.frexp(largest)[1] - 1))

    @cached_property
    def _all(self) -> _Moments:
        return self._describe(rows_of(self.design.bits))

    @cached_property
    def _usual_scores(self) -> tuple[float, float]:
        rows = rows_of(self.design.bits)
        scores = self.scores[rows]
        return float(np.average(scores, weights=self.design.weights_of(rows))), scores.std() or 1.0

    def _summarise(self, cover: Bits, pull: float) -> "NumberSummary":
        rows, usual = rows_of(cover), self._all
        is_all = np.array_equal(cover, self.design.bits)
        mean, spread, skew, quantiles, size = usual if is_all else self._describe(rows)
        # The words describe these rows, and a selection acts on less than what units share.
        freedom, n_rows = max(size - 1, 1), self.design.kish_size(rows)
        pull *= math.sqrt(size / n_rows)
        # All the rows lend one row's variance, lest a few equal rows seem certain.
        error = math.hypot(spread, usual.spread / math.sqrt(size)) / math.sqrt(freedom)
        quantile = float(stdtrit(freedom, 0.975))
        estimate, low, high = corrected(mean, usual.mean, error, pull, quantile)
        # A skewed sample's mean errs most toward its long tail (Hall's first-order term).
        stretch = quantile * error * skew * (2 * Z_95**2 + 1) / (6 * Z_95 * math.sqrt(size))

        middle, whole = quantiles[-1] - quantiles[0], usual.quantiles[-1] - usual.quantiles[0]
        ratio, change = max(_CLEAR_RATIO, math.exp(_CLEAR / math.sqrt(n_rows))), None
        if middle > ratio * whole and spread > usual.spread:
            change = "wider"
        elif ratio * middle < whole and spread < usual.spread:
            change = "narrower"
        centre, deviation = self._usual_scores
        gap, shift = (
            np.average(self.scores[rows], weights=self.design.weights_of(rows)) - centre,
            None,
        )
        z = gap / deviation * math.sqrt(n_rows)
        if abs(z) > (_CLEAR if change else Z_95) and np.sign(z) * (
            mean - usual.mean
        ) > error * math.sqrt(size / n_rows):
            shift = "higher" if z > 0 else "lower"
        return NumberSummary(
            mean,
            quantiles[2],
            spread,
            quantiles,
            usual.mean,
            usual.quantiles[2],
            usual.spread,
            estimate,
            low + min(stretch, 0),
            high + max(stretch, 0),
            shift,
            change,
            None if shift or change or is_all else self._band(rows),
            self.of_errors,
        )

    def _band(self, rows: Ints) -> "Band":
        """The run of values, between two of the table's quantiles, that is most in excess."""
        cuts = np.unique([float(f"{cut:.4g}") for cut in self._all.quantiles])
        bins = bin_values(self.values, cuts, False)
        sides = rows, rows_of(self.design.bits)
        mass = np.array(
            [np.bincount(bins[r], self.design.weights_of(r), len(cuts) + 1) for r in sides]
        )
        below = np.pad(mass.cumsum(axis=1), ((0, 0), (1, 0))) / mass.sum(axis=1, keepdims=True)
        starts, stops = np.triu_indices(len(cuts) + 2, 1)
        shares, usual = below[:, stops] - below[:, starts]
        best = ((shares - usual) / np.sqrt(abs(usual * (1 - usual)) + 1e-6)).argmax()
        ends = [None, *cuts.tolist(), None]
        return Band(ends[starts[best]], ends[stops[best]], shares.item(best), usual.item(best))

    def _describe(self, rows: Ints) -> _Moments:
        design, unit = self.design, self._unit
        values = self.values[rows] / unit
        weights = None if design.weights is None else design.weights[rows]
        mean, size = float(np.average(values, weights=weights)), float(len(rows))
        if weights is not None or design.is_dependent:
            size = design.effective_size(rows, values - mean)
        if weights is None:  # Sorting is several times as fast as selecting five places.
            values.sort()
            places = np.multiply(SUMMARY_QUANTILES, len(values) - 1)
            under, over = values[np.floor(places).astype(int)], values[np.ceil(places).astype(int)]
            quantiles = under + places % 1 * (over - under)
        else:
            quantiles = np.quantile(
                values, SUMMARY_QUANTILES, weights=weights, method="inverted_cdf"
            )
        values -= mean
        powers = values * values
        spread = math.sqrt(np.average(powers, weights=weights))
        powers *= values
        skew = float(np.average(powers, weights=weights)) / (spread**3 or 1.0)
        return _Moments(mean * unit, spread * unit, skew, tuple((quantiles * unit).tolist()), size)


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


def usable_amounts(target: Target) -> tuple[Mask, tuple[str, ...]]:
    """The rows whose target is an amount that a mean can hold, and a word on the others."""
    known, cells, notes = target.known, target.cells, []
    amounts = cells[known]
    distances = np.where(
        known, abs(cells / 2 - np.median(amounts[:: len(amounts) // 1000 + 1]) / 2), 0
    )
    if len(far := outliers(distances, len(amounts))):
        notes.append(
            f"{rows_with(far, cells, 'target')}, far from the rest, so that it would decide every "
            "mean. It is left out."
        )
        known[far] = False
    return known, tuple(notes)


def _cuts(values: Floats, known: Mask, weights: Floats | None, quantiles: Any) -> Floats:
    rows = np.flatnonzero(known)[:: len(values) // _MAX_ROWS_FOR_CUTS + 1]
    return quantile_cuts(values[rows], quantiles, None if weights is None else weights[rows])


def _read_predictions(given: Given, known: Mask) -> Floats:
    cells = read_vector(given.baseline, given.table, "baseline")
    predictions = to_values("baseline", cells, Kind.NUMBER)
    absent = np.isnan(predictions) & known
    if absent.any():
        raise InputError(f"The baseline of row {absent.argmax() + 1} is missing.")
    return predictions


def _error_ranks(values: Floats, predictions: Floats, design: Design, seed: Seed) -> Floats:
    """Rank each error among the errors of rows with similar predictions.

    A right model's errors often grow with its prediction, and are discrete where the target is.
    Neither is a failure, and neither shows in these ranks. Nor would a bias that comes with the
    prediction, so where there is one, all errors are ranked together.
    """
    generator, n_rows = np.random.default_rng(seed_sequence(seed)), int(design.known.sum())
    shuffled = generator.permutation(rows_of(design.bits))  # Stable sorts break ties at random.
    order = shuffled[np.argsort(predictions[shuffled], kind="stable")]
    values, errors = values[order], values[order] / 2 - predictions[order] / 2
    errors /= max(abs(errors).max(), 1e-300)
    if n_rows < 2 * _NEIGHBOURS or _is_biased(errors, order, design):
        blocks = np.zeros(n_rows, dtype=np.int64)
    else:
        blocks = np.arange(n_rows) * min(n_rows // _NEIGHBOURS, 1000) // n_rows
        distinct, tied = np.unique(values, return_inverse=True)
        tied = np.unique(blocks * len(distinct) + tied, return_inverse=True)[1]
        errors = (np.bincount(tied, errors) / np.bincount(tied))[tied]
    ranked = np.lexsort((generator.permutation(n_rows), errors, blocks))
    sizes = np.bincount(blocks)
    ranks = (np.arange(n_rows) - (np.cumsum(sizes) - sizes)[blocks] + 0.5) / sizes[blocks]
    by_row = np.full(len(design.known), 0.5)
    by_row[order[ranked]] = ranks
    return by_row


def _is_biased(errors: Floats, rows: Ints, design: Design) -> bool:
    """Whether some rows' errors, in the order of their predictions, stray from 0 in a stretch."""
    spread, design = errors.std(), replace(design, weights=None)
    for n_parts in (2, 10):
        for places in np.array_split(np.arange(len(rows)), n_parts):
            part = errors[places]
            size = design.effective_size(rows[places], part - part.mean())
            if abs(part.mean()) * np.sqrt(size) > _BIAS * max(part.std(), spread):
                return True
    return False
