"""How strongly some rows differ from other rows, or from what was expected of them.

There is one test: the likelihood ratio G of a table of classes, with a continuity correction.
Uneven weights shrink each side to its effective size, and repeated units divide G by their design
effect. A description of cost −ln π has the search-wide p-value p / π, which is valid by the union
bound however the description was found.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, chdtri, stdtrit

from crossgrain.core.arrays import Floats, Ints
from crossgrain.subgroups.bits import Bits, rows_of, unpack
from crossgrain.subgroups.inference.shrinkage import Z_95
from crossgrain.subgroups.statistics.counts import Sample
from crossgrain.subgroups.statistics.gtest import CONTINUITY, g_statistics
from crossgrain.subgroups.statistics.offsets import fit_offset, shifted, take_rows


class Evidence(NamedTuple):
    """The result of one test for each of several covers.

    Attributes
    ----------
    statistic, freedom
        G, and the degrees of freedom of its χ² distribution.
    gaps
        Observed less expected class shares in the cover, each over the root of the expected.
    """

    statistic: Floats
    freedom: int
    gaps: Floats

    def p_values(self, costs: Floats | float) -> Floats:
        """The p-values, corrected for the choice of descriptions of these costs."""
        return np.minimum(
            1.0, chdtrc(self.freedom, self.statistic) * np.exp(np.minimum(costs, 700))
        )

    def margins(self, costs: Floats | float, level: float) -> Floats:
        """By how many standard errors each cover is more than significant at `level`."""
        critical = chdtri(self.freedom, level * np.exp(-np.minimum(costs, 700)))
        return np.sqrt(self.statistic) - np.sqrt(critical)


def against_reference(sample: Sample, covers: Bits) -> Evidence:
    """Test each cover against the stated reference or baseline, or else against the other rows."""
    return _compare(sample, covers, sample.known, sample.is_stated, sample.only_up)


def against_rest(sample: Sample, covers: Bits, scope: Bits, one_way: bool = False) -> Evidence:
    """Test the rows of `scope` that are in each cover against those that are not."""
    return _compare(sample, covers & scope, scope, False, one_way)


def effective_size(sample: Sample, rows: Ints, residuals: Floats) -> float:
    """The number of independent, equal rows whose mean is as precise as that of these rows."""
    weights = sample.weights_of(rows)
    size = weights.sum() if sample.counted else weights.sum() ** 2 / (weights @ weights)
    if sample.units is None:
        return float(size)
    by_unit = np.bincount(sample.units[rows], weights)
    n_units = by_unit.sum() ** 2 / (by_unit @ by_unit)
    # Few units tell little of how much units differ, so their design effect gets Student's margin.
    freedom = max(n_units - 1, 1)
    caution = (1 + 1 / freedom) * (stdtrit(freedom, 0.975) / Z_95) ** 2
    return float(max(n_units, size / _design_effect(sample, rows, weights * residuals) / caution))


def _compare(sample: Sample, covers: Bits, scope: Bits, stated: bool, one_way: bool) -> Evidence:
    observed = np.zeros((len(covers), 2, sample.n_classes))
    factors = np.ones(len(covers))
    alike = sample.weights is None or sample.counted
    if alike and sample.units is None and sample.baseline is None:
        observed[:, 0], shares = sample.observed(covers), sample.reference
        if not stated:
            totals = sample.observed(scope[None])
            observed[:, 1], shares = totals - observed[:, 0], totals / (totals.sum() or 1)
        expected = observed.sum(axis=2, keepdims=True) * shares
    else:
        expected = observed.copy()
        for i, cover in enumerate(covers):
            rows = rows_of((cover if stated else scope) & sample.known)
            if len(rows):
                observed[i], expected[i], factors[i] = _tabulate(sample, rows, cover, stated)
    statistics, gaps = g_statistics(
        observed, expected, CONTINUITY, sample.class_scores if one_way else None
    )
    freedom = 1 if one_way else max(1, int(np.count_nonzero(expected.sum(axis=(0, 1)))) - 1)
    return Evidence(factors * statistics, freedom, gaps)


def _tabulate(
    sample: Sample, rows: Ints, cover: Bits, stated: bool
) -> tuple[Floats, Floats, float]:
    """Effective observed and expected counts inside and outside a cover, and a factor for G.

    Weights are taken without the part that comes with the class. That changes no null hypothesis,
    and makes weights that balance the classes harmless.
    """
    n_classes, labels = sample.n_classes, sample.labels[rows]
    inside = unpack(cover)[rows]
    weights = sample.weights_of(rows) / sample.class_weights[labels]
    sides = np.stack([weights * inside, weights * ~inside])
    totals = sides.sum(axis=1, keepdims=True)
    observed = np.array([np.bincount(labels, side, n_classes) for side in sides], dtype=float)
    squares = np.maximum((sides**2).sum(axis=1, keepdims=True), 1e-300)
    effective = np.ones((2, 1)) if sample.counted else totals / squares
    factor = 1.0

    if sample.baseline is not None:
        shares = shifted(take_rows(sample.baseline, rows), 1 / sample.class_weights)
        if not stated:
            shares = shifted(shares, fit_offset(shares, labels, weights)[0])
        expected = sides @ shares
        # The table alone ignores that the baseline tells the rows apart, and so understates G.
        drop = sum(
            fit_offset(take_rows(shares, side), labels[side], weights[side])[1]
            for side in (np.flatnonzero(inside), np.flatnonzero(~inside))
            if len(side)
        )
        factor = max(
            1.0, 2 * drop / max(g_statistics(observed[None], expected[None], 0.0)[0][0], 1.0)
        )
    else:
        if sample.reference is not None and stated:
            shares = shifted(sample.reference, 1 / sample.class_weights)
        else:
            shares = (effective * observed).sum(axis=0) / (effective * totals).sum()
        expected = totals * shares

    if sample.units is not None:
        direction = (observed[0] - expected[0]) / np.maximum(expected[0], 1e-300)
        contrast = inside - (0 if stated else totals[0] / totals.sum())
        residuals = weights * contrast * (direction[labels] - shares @ direction)
        factor /= _design_effect(sample, rows, residuals)
    return effective * observed, effective * expected, factor


def _design_effect(sample: Sample, rows: Ints, residuals: Floats) -> float:
    """How many times the variance of a sum of residuals exceeds that of independent rows."""
    if sample.units is None:
        return 1.0
    by_unit = np.bincount(sample.units[rows], residuals)
    by_row = residuals / sample.weights_of(rows) if sample.counted else residuals
    return max(1.0, float(by_unit @ by_unit) / (float(by_row @ residuals) or 1.0))
