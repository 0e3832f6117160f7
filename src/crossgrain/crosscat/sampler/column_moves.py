"""The move that takes one column at a time to another view, or out of all views."""

import math

import numpy as np

from crossgrain.core.arrays import Floats
from crossgrain.core.draws import choose, log_sum, uniform
from crossgrain.core.kernels import helper, kernel
from crossgrain.crosscat.sampler.likelihood import log_marginal
from crossgrain.crosscat.sampler.state import (
    NO_VIEW,
    VIEW_CONCENTRATIONS,
    Chain,
    Data,
    Hints,
    Prior,
    Scratch,
    Stats,
)

_LOG_CONCENTRATIONS = np.log(VIEW_CONCENTRATIONS)
# A column considers the views of this many neighbours, and about this many of the other views.
_NEIGHBOURS_FOLLOWED = 6
_VIEWS_AT_RANDOM = 1.5


@kernel
def move_columns(
    data: Data, prior: Prior, hints: Hints, chain: Chain, stats: Stats, scratch: Scratch
) -> None:
    """Draw each column's view from its conditional distribution, with its width summed out.

    Trying every view would cost more than linear time in a wide table. So each view is a candidate
    with a chance that does not depend on where the column is, and its weight is divided by that
    chance, which keeps the draw exact. No view is made or ended: that is for `move_views`.
    """
    n_in_views, n_views = count_views(chain)
    candidates, log_weights = scratch.columns[0], scratch.numbers[0]
    for column in range(len(chain.view_of_column)):
        home = chain.view_of_column[column]
        if home != NO_VIEW:
            if chain.view_sizes[home] == 2:
                continue
            chain.view_sizes[home] -= 1
            n_in_views -= 1
        candidates[0] = NO_VIEW
        log_weights[0] = log_prior_of_views(prior, n_in_views, n_views, scratch.numbers[1])
        log_weights[0] -= log_prior_of_views(prior, n_in_views + 1, n_views, scratch.numbers[1])
        count = 1
        for view in range(len(chain.view_sizes)):
            if chain.view_sizes[view] == 0:
                continue
            chance = _VIEWS_AT_RANDOM / n_views if n_views > _VIEWS_AT_RANDOM else 1.0
            for neighbour in hints.neighbours[column][:_NEIGHBOURS_FOLLOWED]:
                if chain.view_of_column[neighbour] == view:
                    chance = 1.0
            if view == home or uniform(chain.stream) < chance:
                clusters, n_clusters = chain.cluster_of_row[view], chain.n_clusters[view]
                marginal = log_marginal(data, stats, column, scratch.all_rows, clusters, n_clusters)
                candidates[count] = view
                log_weights[count] = marginal + math.log(chain.view_sizes[view] / chance)
                count += 1
        home = chain.view_of_column[column] = candidates[choose(chain.stream, log_weights[:count])]
        if home != NO_VIEW:
            chain.view_sizes[home] += 1
            n_in_views += 1


@kernel
def chain_log_marginal(data: Data, chain: Chain, stats: Stats, scratch: Scratch) -> float:
    """Leave every column's tallies and likeliest width in `stats`; return the log marginal."""
    total = 0.0
    for column in range(len(chain.view_of_column)):
        view = chain.view_of_column[column]
        if view != NO_VIEW:
            clusters, n_clusters = chain.cluster_of_row[view], chain.n_clusters[view]
            total += log_marginal(data, stats, column, scratch.all_rows, clusters, n_clusters)
            for width in range(len(stats.by_width)):
                if stats.by_width[width] > stats.by_width[stats.widths[column]]:
                    stats.widths[column] = width
    return total


@helper
def count_views(chain: Chain) -> tuple[int, int]:
    """Return the number of columns that are in a view, and the number of views."""
    n_in_views = n_views = 0
    for size in chain.view_sizes:
        n_in_views += size
        n_views += size > 0
    return n_in_views, n_views


@helper
def log_prior_of_views(prior: Prior, n_in_views: int, n_views: int, terms: Floats) -> float:
    """The log prior of a partition of the columns, less Σ log Γ(size) and a constant."""
    for index in range(len(_LOG_CONCENTRATIONS)):
        terms[index] = n_views * _LOG_CONCENTRATIONS[index] + prior.views[n_in_views, index]
    return log_sum(terms[: len(_LOG_CONCENTRATIONS)])
