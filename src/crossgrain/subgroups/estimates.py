"""Estimates and intervals that allow for the selection of a finding.

A finding is reported because it passed its tests, so one that passed narrowly was probably lucky.
Its distance from the reference, in standard errors, is therefore treated as a normal draw that is
seen only above the point at which it would have failed. That tells how far to pull the estimate,
and the near end of the usual interval, back toward the reference.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import log_ndtr, stdtrit

from crossgrain.core.arrays import Floats, Ints
from crossgrain.subgroups.bits import Bits, rows_of
from crossgrain.subgroups.evidence import effective_size
from crossgrain.subgroups.sample import Sample
from crossgrain.subgroups.summaries import SUMMARY_QUANTILES, ClassSummary, NumberSummary
from crossgrain.table.schema import Level

_Z = 1.959964
_GRID = np.linspace(0, 1, 49)
# A change of level or spread is named when it is this many standard errors, and this ratio.
_CLEAR = 3.0
_CLEAR_RATIO = 1.25


class Shrinkage(NamedTuple):
    """The share of each finding's gap from the reference that its estimate and near end keep."""

    estimate: Floats
    near_end: Floats


def shrinkage(strengths: Floats, margins: Floats) -> Shrinkage:
    """Work out the shrinkage from each finding's `strength` and `margin`."""
    seen = np.maximum(strengths, 1e-6)[:, None]
    threshold = seen - np.clip(margins[:, None], 0, 10)
    lowest = np.maximum(seen - 10, 0)
    truths = lowest + (seen + 4 - lowest) * _GRID
    selected = log_ndtr(truths - threshold)
    likelihood = np.exp(-((seen - truths) ** 2) / 2 - selected)
    mean = (likelihood * truths).sum(axis=1) / likelihood.sum(axis=1)
    plausible = log_ndtr(truths - seen) - selected >= math.log(0.025)
    least = truths[np.arange(len(truths)), np.maximum(plausible.argmax(axis=1) - 1, 0)]
    # The usual interval already reaches _Z below its centre.
    near_end = np.where(least > 0, least + _Z, 0.0) / seen[:, 0]
    estimate = np.minimum(mean / seen[:, 0], 1)
    return Shrinkage(estimate, np.minimum(near_end, estimate))


def summarise_classes(
    sample: Sample, classes: tuple[Level, ...], covers: Bits, kept: Shrinkage
) -> list[ClassSummary]:
    """Summarise each cover. Intervals are Wilson's, on the effective number of rows."""
    observed = sample.observed(covers)
    weights = observed.sum(axis=1, keepdims=True)
    shares, reference = observed / weights, sample.expected(covers, observed) / weights
    sizes = weights
    if sample.units is not None or sample.weights is not None:
        sizes = np.array([_class_sizes(sample, *pair) for pair in zip(covers, shares, strict=True)])
    gaps = shares - reference
    centres = np.stack([shares, reference + kept.near_end[:, None] * gaps])
    widths = _Z * np.sqrt(abs(centres * (1 - centres)) / sizes + (_Z / (2 * sizes)) ** 2)
    centres, scale = centres + _Z**2 / (2 * sizes), 1 + _Z**2 / sizes
    estimates = reference + kept.estimate[:, None] * gaps
    lows = np.clip(((centres - widths) / scale).min(axis=0), 0, estimates)
    highs = np.clip(((centres + widths) / scale).max(axis=0), estimates, 1)
    focus = (gaps / np.sqrt(reference + 1e-300)).argmax(axis=1)
    focus = np.ones_like(focus) if sample.only_up else focus
    figures = np.stack([shares, reference, estimates, lows, highs], axis=1).tolist()
    return [
        ClassSummary(classes, *map(tuple, lines), index)  # type: ignore[call-arg, arg-type]
        for lines, index in zip(figures, focus.tolist(), strict=True)
    ]


def _class_sizes(sample: Sample, cover: Bits, shares: Floats) -> Floats:
    """The effective number of rows for each class's share.

    Rows that are all of one class say nothing of how alike a unit's rows are, so each unit then
    counts once.
    """
    rows = rows_of(cover & sample.known)
    labels = sample.labels[rows]
    residuals = ((labels == j) - share if 0 < share < 1 else 1.0 for j, share in enumerate(shares))
    return np.array([effective_size(sample, rows, residual) for residual in residuals])


class NumberSummariser:
    """Summarises the `values` of some rows beside those of all the sample's rows."""

    def __init__(self, sample: Sample, values: Floats, upward: bool, of_errors: bool) -> None:
        self._sample, self._values, self._of_errors = sample, values, of_errors
        self._ranks = (sample.tilt - sample.shares @ sample.tilt) * (1 if upward else -1)
        rows = rows_of(sample.known)
        # Squares of the scaled values neither overflow nor vanish.
        self._scale = float(2.0 ** (np.frexp(abs(values[rows]).max())[1] - 1))
        self._mean, self._spread, self._quantiles = self._describe(rows)

    def summarise(self, cover: Bits, kept: float = 1.0, near_end: float = 1.0) -> NumberSummary:
        """Summarise one cover, given its shrinkage."""
        sample = self._sample
        rows = rows_of(cover & sample.known)
        mean, spread, quantiles = self._describe(rows)
        size = effective_size(sample, rows, self._values[rows] / self._scale - mean / self._scale)
        unsure = spread if size >= 30 else max(spread, (1 - near_end) * self._spread)
        width = float(stdtrit(max(size - 1, 1), 0.975)) * unsure / math.sqrt(max(size - 1, 1))
        near = self._mean + near_end * (mean - self._mean)

        observed = sample.observed(cover[None])[0]
        lean = observed @ self._ranks / observed.sum() * math.sqrt(size)
        shifted = abs(lean) > _CLEAR * math.sqrt(sample.shares @ self._ranks**2)
        middle, usual = quantiles[-1] - quantiles[0], self._quantiles[-1] - self._quantiles[0]
        ratio = max(_CLEAR_RATIO, math.exp(_CLEAR / math.sqrt(size)))
        return NumberSummary(
            mean,
            quantiles[2],
            spread,
            quantiles,
            self._mean,
            self._quantiles[2],
            self._spread,
            self._mean + kept * (mean - self._mean),
            min(mean, near) - width,
            max(mean, near) + width,
            None if not shifted else "higher" if lean > 0 else "lower",
            "wider" if middle > ratio * usual else "narrower" if ratio * middle < usual else None,
            self._of_errors,
        )

    def _describe(self, rows: Ints) -> tuple[float, float, tuple[float, ...]]:
        values = self._values[rows] / self._scale
        weights = None if self._sample.weights is None else self._sample.weights[rows]
        mean = float(np.average(values, weights=weights))
        spread = math.sqrt(np.average((values - mean) ** 2, weights=weights))
        if weights is None:
            quantiles = np.quantile(values, SUMMARY_QUANTILES, overwrite_input=True)
        else:
            quantiles = np.quantile(
                values, SUMMARY_QUANTILES, weights=weights, method="inverted_cdf"
            )
        return mean * self._scale, spread * self._scale, tuple((quantiles * self._scale).tolist())
