"""Summaries of covers, with estimates and intervals that allow for their selection."""

import math
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from crossgrain.core.arrays import Floats
from crossgrain.subgroups.bits import Bits, rows_of, unpack
from crossgrain.subgroups.cuts import bin_values
from crossgrain.subgroups.inference.evidence import effective_size
from crossgrain.subgroups.inference.shrinkage import Z_95, estimate_shares
from crossgrain.subgroups.statistics.counts import Sample
from crossgrain.subgroups.targets.summaries import (
    SUMMARY_QUANTILES,
    Band,
    ClassSummary,
    NumberSummary,
)
from crossgrain.table.schema import Level

# A change of level or spread is named when it is this many standard errors, and this ratio.
_CLEAR = 3.0
_CLEAR_RATIO = 1.25


def summarise_classes(
    sample: Sample, classes: tuple[Level, ...], covers: Bits, kept: Floats
) -> list[ClassSummary]:
    """Summarise each cover, given its line of `shrinkage`."""
    observed = sample.observed(covers)
    if sample.units is None and sample.weights is None:
        sizes = observed.sum(axis=1, keepdims=True).repeat(len(classes), axis=1)
    else:
        shares = observed / observed.sum(axis=1, keepdims=True)
        sizes = np.array(list(map(partial(_class_sizes, sample), covers, shares)))
    figures = np.empty((len(covers), 5, len(classes)))
    estimate_shares(
        observed, sample.expected(covers, observed), sizes.reshape(observed.shape), kept, figures
    )
    focus = [1] * len(covers)
    if not sample.only_up:
        shares, reference = figures[:, 0], figures[:, 1]
        focus = ((shares - reference) / np.sqrt(reference + 1e-300)).argmax(axis=1).tolist()
    return [
        ClassSummary(classes, *map(tuple, lines), index)  # type: ignore[call-arg, arg-type]
        for lines, index in zip(figures.tolist(), focus, strict=True)
    ]


def _class_sizes(sample: Sample, cover: Bits, shares: Floats) -> Floats:
    """The effective number of rows for each class's share.

    Rows that are all of one class say nothing of how alike a unit's rows are, so each unit then
    counts once.
    """
    rows = rows_of(cover & sample.known)
    labels = sample.labels[rows]
    residuals = (
        (labels == j) - share if 0 < share < 1 else np.ones(len(rows))
        for j, share in enumerate(shares)
    )
    return np.array([effective_size(sample, rows, residual) for residual in residuals])


class _Moments(NamedTuple):
    """What is known of some rows' numbers. `size` is their effective number."""

    mean: float
    spread: float
    skew: float
    quantiles: tuple[float, ...]
    size: float


class NumberSummariser:
    """Summarises the `values` of some rows beside those of all the sample's rows."""

    def __init__(self, sample: Sample, values: Floats, upward: bool, of_errors: bool) -> None:
        self._sample, self._values, self._of_errors = sample, values, of_errors
        self._ranks = (sample.class_scores - sample.shares @ sample.class_scores) * (
            1 if upward else -1
        )
        # Squares of the scaled values neither overflow nor vanish.
        known = unpack(sample.known)[: len(values)]
        largest = max(values.max(where=known, initial=0), -values.min(where=known, initial=0))
        self._scale = float(2.0 ** (np.frexp(largest)[1] - 1))
        self._all = self._describe(sample.known)

    def summarise(self, cover: Bits, kept: float, near_end: float) -> NumberSummary:
        """Summarise one cover, given its shrinkage."""
        cover, usual = cover & self._sample.known, self._all
        is_all = np.array_equal(cover, self._sample.known)
        mean, spread, skew, quantiles, size = usual if is_all else self._describe(cover)
        unsure = spread if size >= 30 else max(spread, (1 - near_end) * usual.spread)
        error = unsure / math.sqrt(max(size - 1, 1))
        width = float(stdtrit(max(size - 1, 1), 0.975)) * error
        # A skewed sample's mean errs most toward its long tail (Hall's first-order term).
        stretch = width * skew * (2 * Z_95**2 + 1) / (6 * Z_95 * math.sqrt(size))
        near = usual.mean + near_end * (mean - usual.mean)

        lean, shift = self._lean(cover) * math.sqrt(size), None
        if abs(lean) > _CLEAR and np.sign(lean) * (mean - usual.mean) > error:
            shift = "higher" if lean > 0 else "lower"
        middle, whole = quantiles[-1] - quantiles[0], usual.quantiles[-1] - usual.quantiles[0]
        ratio = max(_CLEAR_RATIO, math.exp(_CLEAR / math.sqrt(size)))
        change = (
            "wider" if middle > ratio * whole else "narrower" if ratio * middle < whole else None
        )
        return NumberSummary(
            mean,
            quantiles[2],
            spread,
            quantiles,
            usual.mean,
            usual.quantiles[2],
            usual.spread,
            usual.mean + kept * (mean - usual.mean),
            min(mean, near) - width + min(stretch, 0),
            max(mean, near) + width + max(stretch, 0),
            shift,
            change,
            None if shift or change or is_all else self._band(cover),
            self._of_errors,
        )

    def _lean(self, cover: Bits) -> float:
        """The rows' mean normal score, in standard deviations of one row's."""
        observed = self._sample.observed(cover[None])[0]
        deviation = math.sqrt(self._sample.shares @ self._ranks**2)
        return float(observed @ self._ranks / observed.sum()) / (deviation or 1.0)

    def _band(self, cover: Bits) -> Band:
        """The run of values, between two of the table's quantiles, that is most in excess."""
        cuts = np.unique([float(f"{cut:.4g}") for cut in self._all.quantiles])
        bins = bin_values(self._values, cuts, is_date=False)
        banded = replace(self._sample, labels=bins, class_scores=np.zeros(len(cuts) + 1))
        mass = banded.observed(np.stack([cover, self._sample.known]))
        below = np.pad(mass.cumsum(axis=1), ((0, 0), (1, 0))) / mass.sum(axis=1, keepdims=True)
        starts, stops = np.triu_indices(len(cuts) + 2, 1)
        shares, usual = below[:, stops] - below[:, starts]
        best = ((shares - usual) / np.sqrt(abs(usual * (1 - usual)) + 1e-6)).argmax()
        ends = [None, *cuts.tolist(), None]
        return Band(ends[starts[best]], ends[stops[best]], shares.item(best), usual.item(best))

    def _describe(self, cover: Bits) -> _Moments:
        sample, rows = self._sample, unpack(cover)[: len(self._values)]
        values = self._values[rows]
        values /= self._scale
        weights = None if sample.weights is None else sample.weights[rows]
        mean = float(np.average(values, weights=weights))
        if weights is None and sample.units is None:
            size = float(len(values))
        else:
            size = effective_size(sample, rows_of(cover), values - mean)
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
        scale = self._scale
        return _Moments(
            mean * scale, spread * scale, skew, tuple((quantiles * scale).tolist()), size
        )
