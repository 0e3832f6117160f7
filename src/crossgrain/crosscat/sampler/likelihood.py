"""The column models: how well a partition of the rows explains one column.

A marginal likelihood is always a log ratio against the column being in no view, where a numeric
column is standard normal and a labelled one has its observed frequencies.
"""

import math

import numpy as np

from crossgrain.core.draws import log_sum
from crossgrain.core.kernels import helper, inlined
from crossgrain.crosscat.sampler.state import (
    COUNT,
    DIRICHLET_MASSES,
    KAPPAS,
    N_WIDTHS,
    RATES,
    SHAPE,
    SQUARES,
    SUM,
    TABULATED_COUNTS,
    Data,
    Stats,
)

_LOG_ROOT_TWO_PI = math.log(2 * math.pi) / 2


@helper
def log_marginal(
    data: Data, stats: Stats, column: int, rows: np.ndarray, clusters: np.ndarray, n_clusters: int
) -> float:
    """Tally the assigned ones of `rows`, and return the log marginal averaged over the widths.

    The tallies and the log marginal at each width stay in `stats`.
    """
    for width in range(N_WIDTHS):
        stats.by_width[width] = 0.0
    if column < len(data.scores):
        _numbers(data, stats, column, rows, clusters, n_clusters)
    else:
        _labels(data, stats, column - len(data.scores), rows, clusters, n_clusters)
    return log_sum(stats.by_width) - math.log(N_WIDTHS)


@inlined
def _numbers(
    data: Data, stats: Stats, column: int, rows: np.ndarray, clusters: np.ndarray, n_clusters: int
) -> None:
    """The normal-inverse-gamma marginal likelihood."""
    scores, moments = data.scores[column], stats.moments[column]
    for cluster in range(n_clusters):
        moments[cluster, COUNT] = moments[cluster, SUM] = moments[cluster, SQUARES] = 0.0
    for signed_row in rows:
        row = np.uint32(signed_row)  # Unsigned, so that Numba skips its test for negative indices.
        if clusters[row] >= 0:
            own = np.uint8(clusters[row])
            known = scores[row, 0] == scores[row, 0]
            score = np.float64(scores[row, 0]) if known else 0.0
            moments[own, COUNT] += known
            moments[own, SUM] += score
            moments[own, SQUARES] += score * score + scores[row, 1]
    for cluster in range(n_clusters):
        count, total = moments[cluster, COUNT], moments[cluster, SUM]
        squares = moments[cluster, SQUARES]
        for width in range(N_WIDTHS):
            rate = RATES[width] + (squares - total * total / (KAPPAS[width] + count)) / 2
            term = data.normal_terms[int(count), width] - (SHAPE + count / 2) * math.log(rate)
            stats.by_width[width] += term + squares / 2


@inlined
def _labels(
    data: Data, stats: Stats, column: int, rows: np.ndarray, clusters: np.ndarray, n_clusters: int
) -> None:
    """The Dirichlet-multinomial marginal likelihood."""
    codes = data.codes[column]
    counts = stats.counts[data.first_slot[column] : data.first_slot[column + 1]]
    for code in range(len(counts)):
        for cluster in range(n_clusters):
            counts[code, cluster] = 0.0
    for signed_row in rows:
        row = np.uint32(signed_row)
        if clusters[row] >= 0:
            counts[codes[row], np.uint8(clusters[row])] += np.float32(1)
    for cluster in range(n_clusters):  # The missing cells fell into the total's slot.
        total = 0.0
        for code in range(1, len(counts)):
            total += counts[code, cluster]
        counts[0, cluster] = total
    first = data.first_slot[column]
    for slot in range(first, data.first_slot[column + 1]):
        sign = -1.0 if slot == first else 1.0
        for cluster in range(n_clusters):
            count = int(stats.counts[slot, cluster])
            if count == 0:
                continue
            for width in range(N_WIDTHS):
                if count < TABULATED_COUNTS:
                    log_gamma = data.log_gammas[slot, count, width]
                else:
                    x = DIRICHLET_MASSES[width] * data.shares[slot] + count
                    series = (1 / 12 - 1 / (360 * x * x)) / x
                    log_gamma = (x - 0.5) * math.log(x) - x + _LOG_ROOT_TWO_PI + series
                rising = log_gamma - data.log_gammas[slot, 0, width]
                stats.by_width[width] += sign * rising - count * data.log_shares[slot]
