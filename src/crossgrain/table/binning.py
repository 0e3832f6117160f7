"""Ranks, normal scores, quantile bins and the pooling of rare labels. NaN is missing."""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtri

from crossgrain.core.arrays import Codes, Floats, Ints


def distinct_values(values: Floats, weights: Floats | None = None) -> tuple[Floats, np.ndarray]:
    """Return the values that occur, in order, and the count or weight of each."""
    known = ~np.isnan(values)
    if weights is None:
        return np.unique(values[known], return_counts=True)
    distinct, inverse = np.unique(values[known], return_inverse=True)
    return distinct, np.bincount(inverse, weights[known])


def mid_ranks(counts: np.ndarray) -> Floats:
    """Return the share of rows below the middle of each of some ordered classes."""
    return (np.cumsum(counts) - counts / 2) / counts.sum()


def ranks(values: np.ndarray) -> Floats:
    """Return ranks between 0 and 1. Equal values share the middle of theirs, and NaN stays."""
    known = values == values
    _, inverse, counts = np.unique(values[known], return_inverse=True, return_counts=True)
    shares = np.full(len(values), np.nan)
    shares[known] = mid_ranks(counts)[inverse]
    return shares


def centred_ranks(values: np.ndarray) -> Floats:
    """Return ranks between -1/2 and 1/2, whose mean is 0."""
    return ranks(values) - 0.5


def normal_scores(values: np.ndarray) -> Floats:
    """Return the standard normal's quantile at each value's rank."""
    return ndtri(ranks(values))


def class_scores(counts: np.ndarray) -> Floats:
    """Return the normal score of each of some ordered classes. An empty class has one too."""
    return ndtri((np.cumsum(counts) - counts / 2 + 0.5) / (counts.sum() + 1))


def normal_moments(cumulative: Floats) -> Floats:
    """Return the mean and variance of a standard normal between each two of its quantiles.

    A value owns the interval of its ranks, so tied values share a wide one. Using both moments is
    the same as averaging the log likelihood over every way to break the ties.
    """
    edges = np.clip(ndtri(cumulative), -40, 40)
    heights, masses = np.exp(-edges * edges / 2) / np.sqrt(2 * np.pi), np.diff(cumulative)
    means = -np.diff(heights) / masses
    variances = 1 - np.diff(edges * heights) / masses - means * means
    return np.column_stack([means, np.maximum(variances, 0)])


def nearest_places(rising: Floats, targets: Floats) -> Ints:
    """Return the index of the element of `rising` that is nearest to each target."""
    return np.searchsorted((rising[:-1] + rising[1:]) / 2, targets)


def quantile_cuts(
    values: Floats, quantiles: Sequence[float] | Floats, weights: Floats | None = None
) -> Floats:
    """Cut as near to the quantiles as ties allow. Each cut is the highest value of its bin."""
    distinct, mass = distinct_values(values, weights)
    if len(distinct) <= len(quantiles) + 1:
        return distinct[:-1]
    places = nearest_places(np.cumsum(mass)[:-1] / mass.sum(), np.asarray(quantiles))
    return distinct[np.unique(places)]


def quantile_bins(values: Floats, n_bins: int) -> Ints:
    """Put each value in the one of `n_bins` equal bins that holds its rank, and NaN in bin -1.

    Equal values share a bin, so some bins may be empty.
    """
    return np.nan_to_num(ranks(values) * n_bins, nan=-1).astype(np.int64)


def pool_rare_levels(codes: Codes, n_levels: int, max_levels: int, min_count: int = 1) -> Codes:
    """Map each level to a pooled code below `max_levels`.

    The commonest levels with at least `min_count` rows keep their order and a code of their own.
    All the others share the last code.
    """
    counts = np.bincount(codes[codes >= 0], minlength=n_levels)
    common = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts >= min_count)]
    if len(common) >= n_levels - 1 and n_levels <= max_levels:
        return np.arange(n_levels, dtype=np.int16)
    kept = np.sort(common[: max_levels - 1])
    pooled = np.full(n_levels, len(kept), dtype=np.int16)
    pooled[kept] = np.arange(len(kept))
    return pooled
