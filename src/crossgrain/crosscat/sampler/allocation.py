"""Grow a partition of the rows that fits some columns, by assigning the rows one after another.

The importance weight of that allocation estimates the columns' marginal likelihood over all
partitions. Unassigning the rows of an existing partition gives the weight that it would have had,
which makes a Metropolis–Hastings ratio exact.
"""

import math

import numpy as np

from crossgrain.core.arrays import Ints
from crossgrain.core.draws import below, choose
from crossgrain.core.kernels import helper, inlined
from crossgrain.crosscat.sampler.gibbs import complete_stats, guess_hyperparameters, renumber, scan
from crossgrain.crosscat.sampler.likelihood import log_marginal
from crossgrain.crosscat.sampler.state import (
    MAX_CLUSTERS,
    UNASSIGNED,
    Chain,
    Data,
    Hints,
    Prior,
    Scratch,
    Stats,
)


@inlined
def allocate(
    data: Data,
    prior: Prior,
    hints: Hints,
    chain: Chain,
    stats: Stats,
    scratch: Scratch,
    columns: Ints,
    clusters: np.ndarray,
    growing: bool,
) -> float:
    """Grow `clusters`, or else unassign them, and return log(posterior / proposal).

    Rows are assigned under guessed hyperparameters, so the weight includes the ratio of the real
    posterior to that one, at the full partition.
    """
    rows, steps = scratch.all_rows, scratch.steps
    start = below(chain.stream, len(rows))  # The rows are in random order already.
    for position in range(len(rows)):
        row = start + position if start + position < len(rows) else start + position - len(rows)
        if growing:
            steps[position], clusters[row] = row, UNASSIGNED
        else:
            steps[len(rows) - 1 - position] = ~row
    concentration = guess_hyperparameters(hints, stats, columns, len(rows))
    log_weight = 0.0
    if growing:
        complete_stats(data, stats, columns, rows, clusters, np.int64(0), concentration)
        log_weight += scan(data, stats, columns, steps, clusters, chain.stream)
    n_clusters = renumber(clusters, scratch.labels)
    log_weight += prior.clusters[n_clusters] - n_clusters * math.log(concentration)
    for column in columns:
        log_weight += log_marginal(data, stats, column, rows, clusters, n_clusters)
        log_weight -= stats.by_width[stats.widths[column]]
    if not growing:
        complete_stats(data, stats, columns, rows, clusters, n_clusters, concentration)
        log_weight += scan(data, stats, columns, steps, clusters, chain.stream)
    return log_weight


@inlined
def estimate_marginal(
    data: Data,
    prior: Prior,
    chain: Chain,
    stats: Stats,
    scratch: Scratch,
    columns: Ints,
    clusters: np.ndarray,
    refining: bool,
) -> float:
    """Estimate the columns' log marginal from `clusters`, after a Gibbs sweep if `refining`.

    The estimate is the weight of unassigning a copy, under hyperparameters that fit it. That varies
    by a few nats, where the weight of growing a partition varies by a hundred.
    """
    rows, steps, log_weight = scratch.all_rows, scratch.steps, 0.0
    for sweeps_left in range(refining, -1, -1):
        n_clusters = renumber(clusters, scratch.labels)
        fewer = n_clusters - (n_clusters == MAX_CLUSTERS)
        log_concentration = prior.clusters[fewer + 1] - prior.clusters[fewer]
        log_weight = prior.clusters[n_clusters] - n_clusters * log_concentration
        for column in columns:
            log_weight += log_marginal(data, stats, column, rows, clusters, n_clusters)
            stats.widths[column] = choose(chain.stream, stats.by_width)
            log_weight -= stats.by_width[stats.widths[column]]
        complete_stats(
            data, stats, columns, rows, clusters, n_clusters, math.exp(log_concentration)
        )
        for row in rows:
            steps[row] = row if sweeps_left else ~row
        target = clusters if sweeps_left else scratch.clusters[-1]
        copy_clusters(clusters, target)
        log_weight += scan(data, stats, columns, steps, target, chain.stream)
    return log_weight


@helper
def copy_clusters(source: np.ndarray, target: np.ndarray) -> None:
    for row in range(len(source)):
        target[row] = source[row]
