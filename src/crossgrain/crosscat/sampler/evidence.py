"""The column models: how well a partition of the rows explains one column.

Evidence is always a log ratio against the column being in no view, where a numeric column is
standard normal and a labelled one has its observed frequencies.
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
    Room,
)

_LOG_ROOT_TWO_PI = math.log(2 * math.pi) / 2


@helper
def weigh(
    data: Data, room: Room, column: int, rows: np.ndarray, clusters: np.ndarray, n_clusters: int
) -> float:
    """Tally the seated ones of `rows`, and return the evidence averaged over the widths.

    The tallies and the evidence at each width stay in the room.
    """
    for width in range(N_WIDTHS):
        room.evidence[width] = 0.0
    if column < len(data.scores):
        _tally_numbers(data, room, column, rows, clusters, n_clusters)
        _weigh_numbers(data, room, column, n_clusters)
    else:
        _tally_labels(data, room, column - len(data.scores), rows, clusters, n_clusters)
        _weigh_labels(data, room, column - len(data.scores), n_clusters)
    return log_sum(room.evidence) - math.log(N_WIDTHS)


@inlined
def _tally_numbers(
    data: Data, room: Room, column: int, rows: np.ndarray, clusters: np.ndarray, n_clusters: int
) -> None:
    scores, moments = data.scores[column], room.moments[column]
    for cluster in range(n_clusters):
        moments[cluster, COUNT] = moments[cluster, SUM] = moments[cluster, SQUARES] = 0.0
    for signed_row in rows:
        row = np.uint32(signed_row)  # Unsigned, so that Numba skips its test for negative indices.
        if clusters[row] >= 0:
            seat = np.uint8(clusters[row])
            known = scores[row, 0] == scores[row, 0]
            score = np.float64(scores[row, 0]) if known else 0.0
            moments[seat, COUNT] += known
            moments[seat, SUM] += score
            moments[seat, SQUARES] += score * score + scores[row, 1]


@inlined
def _weigh_numbers(data: Data, room: Room, column: int, n_clusters: int) -> None:
    """The normal-inverse-gamma marginal likelihood."""
    for cluster in range(n_clusters):
        count = room.moments[column, cluster, COUNT]
        total = room.moments[column, cluster, SUM]
        squares = room.moments[column, cluster, SQUARES]
        for width in range(N_WIDTHS):
            rate = RATES[width] + (squares - total * total / (KAPPAS[width] + count)) / 2
            term = data.normal_terms[int(count), width] - (SHAPE + count / 2) * math.log(rate)
            room.evidence[width] += term + squares / 2


@inlined
def _tally_labels(
    data: Data, room: Room, column: int, rows: np.ndarray, clusters: np.ndarray, n_clusters: int
) -> None:
    codes = data.codes[column]
    counts = room.counts[data.first_slot[column] : data.first_slot[column + 1]]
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


@inlined
def _weigh_labels(data: Data, room: Room, column: int, n_clusters: int) -> None:
    """The Dirichlet-multinomial marginal likelihood."""
    first = data.first_slot[column]
    for slot in range(first, data.first_slot[column + 1]):
        sign = -1.0 if slot == first else 1.0
        for cluster in range(n_clusters):
            count = int(room.counts[slot, cluster])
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
                room.evidence[width] += sign * rising - count * data.log_shares[slot]
