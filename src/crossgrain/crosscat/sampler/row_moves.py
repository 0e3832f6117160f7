"""Moves that change how a view's rows are clustered."""

import math

import numpy as np

from crossgrain.core.arrays import Ints
from crossgrain.core.draws import below, choose, other_than, uniform
from crossgrain.core.kernels import helper, inlined, kernel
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


@kernel
def move_rows(
    data: Data,
    prior: Prior,
    hints: Hints,
    chain: Chain,
    stats: Stats,
    scratch: Scratch,
    n_gibbs_rows: int,
    n_splits: int,
) -> None:
    """In each view: draw the widths, reassign the last `n_gibbs_rows` rows, then split or merge.

    The reassigning is collapsed Gibbs sampling (Neal 2000, Algorithm 3). It also assigns new rows.
    """
    rows = scratch.all_rows
    for view in range(len(chain.view_sizes)):
        if chain.view_sizes[view] == 0:
            continue
        columns = scratch.columns[0][: _list_columns(chain, view, scratch.columns[0])]
        clusters, n_clusters = chain.cluster_of_row[view], chain.n_clusters[view]
        for column in columns:
            log_marginal(data, stats, column, rows, clusters, n_clusters)
            stats.widths[column] = choose(chain.stream, stats.by_width)
        guess = 0.0 if n_clusters else guess_hyperparameters(hints, stats, columns, len(rows))
        complete_stats(data, stats, columns, rows, clusters, n_clusters, guess)
        for count in range(MAX_CLUSTERS if n_clusters else 0):
            stats.opening[count] = math.exp(prior.clusters[count + 1] - prior.clusters[count])
        scan(data, stats, columns, rows[len(rows) - n_gibbs_rows :], clusters, chain.stream)
        chain.n_clusters[view] = renumber(clusters, scratch.labels)
        for _ in range(n_splits if len(rows) > 1 else 0):
            if _split_or_merge(data, prior, chain, stats, scratch, view, columns):
                chain.n_clusters[view] = renumber(clusters, scratch.labels)


@helper
def _list_columns(chain: Chain, view: int, out: Ints) -> int:
    """List a view's columns in order, at the front of `out`, and count them."""
    count = 0
    for column in range(len(chain.view_of_column)):
        if chain.view_of_column[column] == view:
            out[count] = column
            count += 1
    return count


@inlined
def _split_or_merge(
    data: Data, prior: Prior, chain: Chain, stats: Stats, scratch: Scratch, view: int, columns: Ints
) -> bool:
    """Pick two rows; propose to split their cluster, or to merge their clusters (Dahl 2003).

    A split assigns the other rows one by one beside the first or the second. Return whether the
    proposal was accepted.
    """
    clusters, n_clusters, stream = chain.cluster_of_row[view], chain.n_clusters[view], chain.stream
    first = below(stream, len(clusters))
    second = other_than(stream, len(clusters), first)
    splitting = clusters[first] == clusters[second]
    start = below(stream, len(clusters))
    rows = scratch.rows[: _list_rows(clusters, first, second, start, scratch.rows)]
    sides, steps = scratch.clusters[0], scratch.steps[: len(rows) - 2]

    # The split state wins if its weight is above this bar.
    n_merged = n_clusters if splitting else n_clusters - 1
    for row in rows:
        sides[row] = 0
    bar = _marginal(data, stats, columns, rows, sides, np.int64(1)) + math.lgamma(len(rows))
    bar += prior.clusters[n_merged] - prior.clusters[n_merged + 1]
    bar += math.log(uniform(stream)) * (1 if splitting else -1)

    sides[second] = 1
    log_weight = _marginal(data, stats, columns, rows[:2], sides, np.int64(2))
    n_second = 1
    for index in range(len(steps)):
        row = rows[2 + index]
        if splitting:
            sides[row], steps[index] = UNASSIGNED, row
        else:
            sides[row], steps[len(steps) - 1 - index] = clusters[row] == clusters[second], ~row
            n_second += sides[row]
    if not splitting:
        # The weight is posterior / proposal, so at least the posterior: most merges end here.
        log_posterior = _marginal(data, stats, columns, rows, sides, np.int64(2))
        if log_posterior + math.lgamma(n_second) + math.lgamma(len(rows) - n_second) > bar:
            return False
    complete_stats(data, stats, columns, rows, sides, np.int64(2), np.float64(0))
    log_weight += scan(data, stats, columns, steps, sides, stream)
    if (log_weight > bar) != splitting:
        return False
    for row in rows:
        clusters[row] = n_clusters if splitting and sides[row] == 1 else clusters[first]
    return True


@helper
def _list_rows(clusters: np.ndarray, first: int, second: int, start: int, out: np.ndarray) -> int:
    """List two rows and then the rest of their clusters, going round from the row `start`."""
    out[0], out[1] = first, second
    one, other = clusters[first], clusters[second]
    count = 2
    for position in range(start, start + len(clusters)):
        row = position if position < len(clusters) else position - len(clusters)
        out[count] = row  # Kept only if the count moves on, which spares a branch.
        member = (clusters[row] == one) | (clusters[row] == other)
        count += member & (row != first) & (row != second)
    return count


@helper
def _marginal(
    data: Data, stats: Stats, columns: Ints, rows: np.ndarray, clusters: np.ndarray, n_clusters: int
) -> float:
    """Sum the columns' log marginal likelihoods at their present widths."""
    total = 0.0
    for column in columns:
        log_marginal(data, stats, column, rows, clusters, n_clusters)
        total += stats.by_width[stats.widths[column]]
    return total
