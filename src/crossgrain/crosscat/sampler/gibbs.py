"""Collapsed Gibbs: assign rows one at a time, with the clusters' parameters integrated out.

Gibbs sweeps, sequential allocation and the reverse of an allocation are all one loop, `scan`,
over different lists of steps. It is where the sampler spends its time, so:

- Sixteen clusters are scored at once, by `simd`.
- A row is not taken out of its cluster to be scored. Its own cluster gets the leave-one-out form of
  the same formula, so the statistics change only when a row moves.
- Factors near 1 are multiplied, and their logarithm is taken once for several columns.
"""

import math
from typing import Any

import numpy as np

from crossgrain.core.arrays import Ints
from crossgrain.core.draws import uniform
from crossgrain.core.kernels import helper, inlined
from crossgrain.crosscat import simd
from crossgrain.crosscat.sampler.state import (
    COUNT,
    DIRICHLET_MASSES,
    HEIGHT_IF_JOINING,
    HEIGHT_IF_MEMBER,
    KAPPAS,
    MAX_CLUSTERS,
    MEAN,
    PRECISION,
    RATES,
    SHAPE,
    SIZE,
    SQUARES,
    SUM,
    UNASSIGNED,
    WIDTHS,
    Data,
    Hints,
    Stats,
)
from crossgrain.crosscat.simd import VECTOR_SIZE, if_equal, load

# How many columns' factors can be multiplied within the range of float32.
_NUMBERS_PER_LOG = 8
_LABELS_PER_LOG = 4


@helper
def complete_stats(
    data: Data,
    stats: Stats,
    columns: Ints,
    rows: np.ndarray,
    clusters: np.ndarray,
    n_clusters: int,
    concentration: float,
) -> None:
    """Complete the sufficient statistics for a scan, once `columns` are tallied and have widths."""
    for cluster in range(MAX_CLUSTERS):
        stats.sizes[cluster], stats.opening[cluster] = 0.0, concentration
    for row in rows:
        if clusters[row] != UNASSIGNED:
            stats.sizes[clusters[row]] += 1
    for column in columns:
        if column < len(data.scores):
            for cluster in range(n_clusters, MAX_CLUSTERS):
                for field in range(3):
                    stats.moments[column, cluster, field] = 0.0
            for cluster in range(n_clusters + (n_clusters < MAX_CLUSTERS)):
                _refresh(data, stats, column, cluster)
            for field in range(5):
                line = stats.predictive[column, field]
                for cluster in range(n_clusters + 1, MAX_CLUSTERS):
                    line[cluster] = line[n_clusters]
        else:
            labelled = column - len(data.scores)
            for slot in range(data.first_slot[labelled], data.first_slot[labelled + 1]):
                for cluster in range(n_clusters, MAX_CLUSTERS):
                    stats.counts[slot, cluster] = 0.0


@helper
def guess_hyperparameters(hints: Hints, stats: Stats, columns: Ints, n_rows: int) -> float:
    """Set widths for columns that have no clusters yet, and return a concentration to go with them.

    The more related the columns, the narrower their clusters, and the more of them, as far as
    the rows can fill them. The formulas are those that mixed best on planted and public tables.
    """
    mean_weakness, least_weakness = 0.0, 2 / math.sqrt(n_rows + 4)
    for column in columns:
        total, weight = 0.0, 1e-6
        for other in columns:
            strength = hints.strength[column, other]
            cube = strength * strength * strength
            total, weight = total + cube * strength, weight + cube
        weakness, width = 1 - total / weight, 0
        weakness = weakness if weakness > least_weakness else least_weakness
        while WIDTHS[width] < (0.4 if total > 0 else WIDTHS[-1]) * weakness * weakness:
            width += 1
        stats.widths[column] = width
        mean_weakness += weakness / len(columns)
    return 1 + 0.2 / (mean_weakness + 0.2) ** 3


@helper
def scan(
    data: Data,
    stats: Stats,
    columns: Ints,
    steps: np.ndarray,
    clusters: np.ndarray,
    stream: np.ndarray,
) -> float:
    """Take steps from ready statistics: `row` draws that row's cluster, and `~row` unassigns it.

    Return the sum of the log normalisers of the rows that were added or unassigned. That is the
    importance weight of an allocation, in either direction. `columns` must be sorted.
    """
    n_numeric = 0
    for column in columns:
        n_numeric += column < len(data.scores)
    numeric, labelled = columns[:n_numeric], columns[n_numeric:]
    n_clusters, spare, n_slots = _survey(stats.sizes)
    log_weight = 0.0
    for step in steps:
        row = step if step >= 0 else ~step
        old = np.int64(clusters[row])
        alone = old != UNASSIGNED and stats.sizes[old] == 1
        fresh, opening = old if alone else spare, stats.opening[n_clusters - alone]

        peak = np.float32(-np.inf)
        for first in range(0, n_slots, VECTOR_SIZE):
            cluster = simd.count_from(first)
            own = if_equal(cluster, old, 1.0, 0.0)
            prior = if_equal(cluster, fresh, opening, load(stats.sizes, (first,)) - own)
            log_odds = _score_numbers(data, stats, numeric, row, first, own, prior)
            log_odds = log_odds + _score_labels(data, stats, labelled, row, first, own)
            log_odds = if_equal(prior, 0.0, -np.inf, log_odds)
            simd.store(stats.odds, (first,), log_odds)
            top = simd.highest(log_odds)
            peak = top if top > peak else peak
        for first in range(0, n_slots, VECTOR_SIZE):
            simd.store(stats.odds, (first,), simd.exp(load(stats.odds, (first,)) - peak))
        total = 0.0
        for slot in range(n_slots):
            total += stats.odds[slot]

        if step < 0 or old == UNASSIGNED:
            log_weight += peak + math.log(total) + _log_ratio_to_no_view(data, numeric, row)
        new = UNASSIGNED
        if step >= 0:
            new, remaining = 0, uniform(stream) * total
            for slot in range(n_slots - 1):
                remaining -= stats.odds[slot]
                new += remaining > 0
        if new != old:
            clusters[row] = new
            for cluster_index, change in ((old, -1.0), (new, 1.0)):
                if cluster_index != UNASSIGNED:
                    _update(data, stats, columns, row, cluster_index, change)
            if alone or new == spare:
                n_clusters, spare, n_slots = _survey(stats.sizes)
    return log_weight


@helper
def renumber(clusters: np.ndarray, new_label: Ints) -> int:
    """Close the gaps that emptied clusters left, and return how many clusters there are."""
    for cluster in range(MAX_CLUSTERS):
        new_label[cluster] = UNASSIGNED
    n_clusters = 0
    for row in range(len(clusters)):
        if new_label[clusters[row]] == UNASSIGNED:
            new_label[clusters[row]] = n_clusters
            n_clusters += 1
        clusters[row] = new_label[clusters[row]]
    return n_clusters


@helper
def _survey(sizes: np.ndarray) -> tuple[int, int, int]:
    """Return the number of clusters, the first empty one, and how many slots cover them all."""
    n_clusters, spare, n_slots = 0, MAX_CLUSTERS, 0
    for cluster in range(MAX_CLUSTERS):
        if sizes[cluster] > 0:
            n_clusters, n_slots = n_clusters + 1, cluster + 1
        elif spare == MAX_CLUSTERS:
            spare, n_slots = cluster, cluster + 1
    return n_clusters, spare, n_slots


@inlined
def _score_numbers(
    data: Data, stats: Stats, columns: Ints, row: int, first: int, own: Any, product: Any
) -> Any:
    """Return log(product × the Student t densities of a row's numbers), without the 2π."""
    sign = 1.0 - 2.0 * own
    total = 0.0 * own
    for index in range(len(columns)):
        column = np.uint64(columns[index])
        score, variance = data.scores[column, row, 0], data.scores[column, row, 1]
        if score == score:
            fields = stats.predictive[column]
            size, kappa = load(fields, (SIZE, first)), KAPPAS[stats.widths[column]]
            distance = score - load(fields, (MEAN, first))
            square = distance * distance * ((size + kappa) / (size + sign + kappa)) + variance
            excess = sign * square * load(fields, (PRECISION, first))
            total = total - (sign * (SHAPE + 0.5 * size) + 0.5) * simd.log(1.0 + excess, excess)
            joining = load(fields, (HEIGHT_IF_JOINING, first))
            product = product * if_equal(own, 0.0, joining, load(fields, (HEIGHT_IF_MEMBER, first)))
        if index % _NUMBERS_PER_LOG == _NUMBERS_PER_LOG - 1:
            total, product = total + simd.log(product, product - 1.0), 1.0 + 0.0 * own
    return total + simd.log(product, product - 1.0)


@inlined
def _score_labels(data: Data, stats: Stats, columns: Ints, row: int, first: int, own: Any) -> Any:
    """Return the log probabilities of a row's labels, each relative to its frequency."""
    total = 0.0 * own
    product = 1.0 + total
    for index in range(len(columns)):
        labelled = np.uint64(columns[index] - len(data.scores))
        # A missing cell has the total's slot, and so a factor of 1.
        total_slot = np.uint64(data.first_slot[labelled])
        slot = total_slot + data.codes[labelled, row]
        mass = DIRICHLET_MASSES[stats.widths[columns[index]]]
        inside = own * np.float32(slot != total_slot)
        count = load(stats.counts, (np.int64(slot), first)) - inside
        size = load(stats.counts, (np.int64(total_slot), first)) - inside
        product = product * ((count * (1 / data.shares[slot]) + mass) / (size + mass))
        if index % _LABELS_PER_LOG == _LABELS_PER_LOG - 1 or index == len(columns) - 1:
            total, product = total + simd.log(product, product - 1.0), 1.0 + 0.0 * own
    return total


@inlined
def _log_ratio_to_no_view(data: Data, columns: Ints, row: int) -> float:
    """What `_score_numbers` lacks of being relative to the standard normal."""
    total = 0.0
    for column in columns:
        score = data.scores[column, row, 0]
        total += score * score + data.scores[column, row, 1] if score == score else 0.0
    return total / 2


@inlined
def _update(data: Data, stats: Stats, columns: Ints, row: int, cluster: int, change: float) -> None:
    """Add a row to a cluster's statistics, or with a change of −1 take it out."""
    stats.sizes[cluster] += change
    for column in columns:
        if column < len(data.scores):
            score = np.float64(data.scores[column, row, 0])
            if score == score:
                moments = stats.moments[column, cluster]
                moments[COUNT] += change
                moments[SUM] += change * score
                moments[SQUARES] += change * (score * score + data.scores[column, row, 1])
                _refresh(data, stats, column, cluster)
        else:
            labelled = column - len(data.scores)
            code, total_slot = data.codes[labelled, row], data.first_slot[labelled]
            if code != 0:
                stats.counts[total_slot, cluster] += change
                stats.counts[total_slot + code, cluster] += change


@inlined
def _refresh(data: Data, stats: Stats, column: int, cluster: int) -> None:
    """Derive a cluster's predictive distribution from its moments."""
    width, moments = stats.widths[column], stats.moments[column, cluster]
    fields = stats.predictive[column]
    count = int(moments[COUNT])
    mean = moments[SUM] / (KAPPAS[width] + count)
    inverse_rate = 1 / (RATES[width] + (moments[SQUARES] - mean * moments[SUM]) / 2)
    root = math.sqrt(inverse_rate)
    fields[SIZE, cluster] = count
    fields[MEAN, cluster] = mean
    fields[PRECISION, cluster] = inverse_rate / 2
    fields[HEIGHT_IF_JOINING, cluster] = root * data.normal_steps[count, width]
    fields[HEIGHT_IF_MEMBER, cluster] = root * data.normal_steps[count - (count > 0), width]
