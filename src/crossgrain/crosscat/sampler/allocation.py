"""Grow a partition of the rows that fits some columns, by seating the rows one after another.

The importance weight of that allocation estimates the columns' evidence over all partitions.
Unseating the rows of an existing partition gives the weight that it would have had, which makes a
Metropolis–Hastings ratio exact.
"""

import math

import numpy as np

from crossgrain.core.arrays import Ints
from crossgrain.core.draws import below, choose
from crossgrain.core.kernels import helper, pasted
from crossgrain.crosscat.sampler.evidence import weigh
from crossgrain.crosscat.sampler.seating import furnish, guess_hyperparameters, renumber, walk
from crossgrain.crosscat.sampler.state import (
    MAX_CLUSTERS,
    UNSEATED,
    Chain,
    Data,
    Hints,
    Prior,
    Room,
    Scratch,
)


@pasted
def allocate(
    data: Data,
    prior: Prior,
    hints: Hints,
    chain: Chain,
    room: Room,
    scratch: Scratch,
    columns: Ints,
    clusters: np.ndarray,
    growing: bool,
) -> float:
    """Grow `clusters`, or else unseat them, and return log(posterior / proposal).

    Rows are seated under guessed hyperparameters, so the weight includes the ratio of the real
    posterior to that one, at the full partition.
    """
    rows, steps = scratch.all_rows, scratch.steps
    start = below(chain.stream, len(rows))  # The rows are in random order already.
    for position in range(len(rows)):
        row = start + position if start + position < len(rows) else start + position - len(rows)
        if growing:
            steps[position], clusters[row] = row, UNSEATED
        else:
            steps[len(rows) - 1 - position] = ~row
    concentration = guess_hyperparameters(hints, room, columns, len(rows))
    log_weight = 0.0
    if growing:
        furnish(data, room, columns, rows, clusters, np.int64(0), concentration)
        log_weight += walk(data, room, columns, steps, clusters, chain.stream)
    n_clusters = renumber(clusters, scratch.labels)
    log_weight += prior.clusters[n_clusters] - n_clusters * math.log(concentration)
    for column in columns:
        log_weight += weigh(data, room, column, rows, clusters, n_clusters)
        log_weight -= room.evidence[room.widths[column]]
    if not growing:
        furnish(data, room, columns, rows, clusters, n_clusters, concentration)
        log_weight += walk(data, room, columns, steps, clusters, chain.stream)
    return log_weight


@pasted
def appraise(
    data: Data,
    prior: Prior,
    chain: Chain,
    room: Room,
    scratch: Scratch,
    columns: Ints,
    clusters: np.ndarray,
    refining: bool,
) -> float:
    """Estimate the columns' log evidence from `clusters`, after a Gibbs sweep if `refining`.

    The estimate is the weight of unseating a copy, under hyperparameters that fit it. That varies
    by a few nats, where the weight of growing a partition varies by a hundred.
    """
    rows, steps, log_weight = scratch.all_rows, scratch.steps, 0.0
    for sweeps_left in range(refining, -1, -1):
        n_clusters = renumber(clusters, scratch.labels)
        fewer = n_clusters - (n_clusters == MAX_CLUSTERS)
        log_concentration = prior.clusters[fewer + 1] - prior.clusters[fewer]
        log_weight = prior.clusters[n_clusters] - n_clusters * log_concentration
        for column in columns:
            log_weight += weigh(data, room, column, rows, clusters, n_clusters)
            room.widths[column] = choose(chain.stream, room.evidence)
            log_weight -= room.evidence[room.widths[column]]
        furnish(data, room, columns, rows, clusters, n_clusters, math.exp(log_concentration))
        for row in rows:
            steps[row] = row if sweeps_left else ~row
        seats = clusters if sweeps_left else scratch.clusters[-1]
        copy_clusters(clusters, seats)
        log_weight += walk(data, room, columns, steps, seats, chain.stream)
    return log_weight


@helper
def copy_clusters(source: np.ndarray, target: np.ndarray) -> None:
    for row in range(len(source)):
        target[row] = source[row]
