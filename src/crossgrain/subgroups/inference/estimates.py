"""Summaries of covers, with estimates and intervals that allow for their selection."""

import math
from functools import partial

import numpy as np
from scipy.special import stdtrit

from crossgrain.core.arrays import Floats, Ints
from crossgrain.subgroups.bits import Bits, rows_of
from crossgrain.subgroups.cuts import bin_values
from crossgrain.subgroups.inference.evidence import effective_size
from crossgrain.subgroups.inference.shrinkage import Z_95, estimate_shares
from crossgrain.subgroups.sample import Sample
from crossgrain.subgroups.summaries import SUMMARY_QUANTILES, Band, ClassSummary, NumberSummary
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


class NumberSummariser:
    """Summarises the `values` of some rows beside those of all the sample's rows."""

    def __init__(self, sample: Sample, values: Floats, upward: bool, of_errors: bool) -> None:
        self._sample, self._values, self._of_errors = sample, values, of_errors
        self._ranks = (sample.tilt - sample.shares @ sample.tilt) * (1 if upward else -1)
        rows = rows_of(sample.known)
        self._n_rows = len(rows)
        # Squares of the scaled values neither overflow nor vanish.
        self._scale = float(2.0 ** (np.frexp(abs(values[rows]).max())[1] - 1))
        self._mean, self._spread, self._quantiles = self._describe(rows)

    def summarise(self, cover: Bits, kept: float, near_end: float) -> NumberSummary:
        """Summarise one cover, given its shrinkage."""
        sample = self._sample
        rows = rows_of(cover & sample.known)
        mean, spread, quantiles = self._describe(rows)
        residuals = self._values[rows] / self._scale - mean / self._scale
        size = effective_size(sample, rows, residuals)
        unsure = spread if size >= 30 else max(spread, (1 - near_end) * self._spread)
        width = float(stdtrit(max(size - 1, 1), 0.975)) * unsure / math.sqrt(max(size - 1, 1))
        # A skewed sample's mean errs most toward its long tail (Hall's first-order term).
        standard = residuals / (spread / self._scale or 1.0)
        skew = float(np.average(standard * standard * standard, weights=sample.weights_of(rows)))
        stretch = width * skew * (2 * Z_95**2 + 1) / (6 * Z_95 * math.sqrt(size))
        near = self._mean + near_end * (mean - self._mean)

        observed = sample.observed(cover[None])[0]
        lean = observed @ self._ranks / observed.sum() * math.sqrt(size)
        shifted = abs(lean) > _CLEAR * math.sqrt(sample.shares @ self._ranks**2)
        middle, usual = quantiles[-1] - quantiles[0], self._quantiles[-1] - self._quantiles[0]
        ratio = max(_CLEAR_RATIO, math.exp(_CLEAR / math.sqrt(size)))
        shifted = shifted and lean * (mean - self._mean) > 0
        shift = None if not shifted else "higher" if lean > 0 else "lower"
        change = (
            "wider" if middle > ratio * usual else "narrower" if ratio * middle < usual else None
        )
        return NumberSummary(
            mean,
            quantiles[2],
            spread,
            quantiles,
            self._mean,
            self._quantiles[2],
            self._spread,
            self._mean + kept * (mean - self._mean),
            min(mean, near) - width + min(stretch, 0),
            max(mean, near) + width + max(stretch, 0),
            shift,
            change,
            None if shift or change or len(rows) == self._n_rows else self._band(rows),
            self._of_errors,
        )

    def _band(self, rows: Ints) -> Band:
        """The run of values, between two of the table's quantiles, that is most in excess."""
        cuts = np.unique([float(f"{cut:.4g}") for cut in self._quantiles])
        below = []
        for some in (rows, rows_of(self._sample.known)):
            bins = bin_values(self._values[some], cuts, is_date=False)
            mass = np.bincount(bins, self._sample.weights_of(some), len(cuts) + 1)
            below.append(np.cumsum([0, *mass]) / mass.sum())
        starts, stops = np.triu_indices(len(cuts) + 2, 1)
        shares, usual = (line[stops] - line[starts] for line in below)
        best = ((shares - usual) / np.sqrt(abs(usual * (1 - usual)) + 1e-6)).argmax()
        ends = [None, *cuts.tolist(), None]
        return Band(ends[starts[best]], ends[stops[best]], shares.item(best), usual.item(best))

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
