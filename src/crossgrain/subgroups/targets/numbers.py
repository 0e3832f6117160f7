"""A numeric target, in which a shift counts, and so does a change of spread or shape.

A shift is one in the sum of a row's normal score and its winsorised standard score: the first has
power under any skew, and the second follows the mean that a finding reports. For the shape, the
numbers become five classes that hold 10, 20, 40, 20 and 10% of the rows.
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
from crossgrain.subgroups.bits import Bits, rows_of
from crossgrain.subgroups.cuts import bin_values
from crossgrain.subgroups.statistics.counts import ClassSample
from crossgrain.subgroups.statistics.design import Z_95, Design
from crossgrain.subgroups.statistics.error_ranks import error_ranks
from crossgrain.subgroups.statistics.sample import Sample
from crossgrain.subgroups.statistics.scores import ScoreSample
from crossgrain.subgroups.targets.base import (
    Given,
    Outcome,
    Scale,
    Summary,
    corrected,
    outliers,
    rows_with,
)
from crossgrain.subgroups.targets.number_summary import SUMMARY_QUANTILES, Band, NumberSummary
from crossgrain.table import Kind, Target, encode_target
from crossgrain.table.binning import class_scores, quantile_cuts
from crossgrain.table.convert import to_values
from crossgrain.table.vectors import read_vector

QUANTILES = (0.1, 0.3, 0.7, 0.9)

# Normal scores are those of fine classes, which spares sorting the rows.
_SCORE_QUANTILES = ndtr(np.linspace(-3, 3, 61))
_MAX_ROWS_FOR_CUTS = 1_000_000
# In standard deviations.
_WINSORISED = 4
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
            ranks = error_ranks(values, predictions, design, given.seed)
            values, scores = values - predictions, ndtri(ranks)
            shifts = scores
            cuts, ranked = np.array(QUANTILES), ranks
        else:
            fine = bin_values(values, _cuts(values, known, design.weights, _SCORE_QUANTILES), False)
            lines = _scores_of_bins(fine[known], values[known], design)
            scores, shifts = (line.take(fine, mode="clip") for line in lines)
            cuts, ranked = np.array(self.cuts), values
        way = -1 if self.direction == "lower" else 1
        samples: list[Sample] = [ScoreSample(design, way * shifts, only_up=self.direction != "any")]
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

    def amounts(self, covers: Bits, summary: NumberSummary) -> tuple[Floats, Floats] | None:
        if self.of_errors or self.values.min(where=self.design.known, initial=0) < 0:
            return None
        observed, weights = np.zeros((2, len(covers)))
        for index, rows in enumerate(map(rows_of, covers & self.design.bits)):
            each = self.design.weights_of(rows)
            observed[index], weights[index] = each @ self.values[rows], each.sum()
        return observed, weights * summary.reference

    def scales(self, summary: NumberSummary) -> list[Scale]:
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

    def _summarise(self, cover: Bits, pull: float) -> NumberSummary:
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

    def _band(self, rows: Ints) -> Band:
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


def _scores_of_bins(bins: np.ndarray, values: Floats, design: Design) -> tuple[Floats, Floats]:
    """Each fine bin's normal score, and the sum of that and its winsorised standard score."""
    weights = design.weights_of(rows_of(design.bits))
    mass = np.bincount(bins, weights)
    sums = np.bincount(bins, weights * (values / (abs(values).max() or 1)))
    gaps = sums / np.maximum(mass, 1e-300) - sums.sum() / mass.sum()
    standard = gaps / (math.sqrt(gaps**2 @ mass / mass.sum()) or 1)
    scores = class_scores(mass)
    return scores, scores + standard.clip(-_WINSORISED, _WINSORISED)


def _read_predictions(given: Given, known: Mask) -> Floats:
    cells = read_vector(given.baseline, given.table, "baseline")
    predictions = to_values("baseline", cells, Kind.NUMBER)
    absent = np.isnan(predictions) & known
    if absent.any():
        raise InputError(f"The baseline of row {absent.argmax() + 1} is missing.")
    return predictions
