"""One chain's work: sweeps of all the moves, and the summary of where it stands."""

import math
import time
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from crossgrain.core.arrays import Floats, Ints
from crossgrain.core.records import saved
from crossgrain.crosscat.sampler import state
from crossgrain.crosscat.sampler.column_moves import chain_log_marginal, move_columns
from crossgrain.crosscat.sampler.row_moves import move_rows
from crossgrain.crosscat.sampler.state import MAX_CLUSTERS, NO_VIEW, Chain, Data, Hints, copy_chain
from crossgrain.crosscat.sampler.view_moves import Effort, move_views

_ROW_SPLITS_PER_VIEW = 3
Arguments = tuple[Data, state.Prior, Hints, Chain, state.Stats, state.Scratch]


class Inputs(NamedTuple):
    """What all chains share."""

    data: Data
    hints: Hints


class Segment(NamedTuple):
    """Sweeps to run on the first `n_rows` rows.

    Only a chain's very first sweep may start after `deadline`, which is in Unix time.
    """

    chain: Chain
    n_rows: int
    n_sweeps: int
    searching: bool = False
    deadline: float = math.inf


class Outcome(NamedTuple):
    """The chain after a segment, its views after each sweep, and how well its clusters fit."""

    chain: Chain
    partitions: list[np.ndarray]
    log_joint: float


@saved("posterior state")
@dataclass(frozen=True)
class State:
    """All that queries need of one chain. Every cluster axis has room for one empty cluster.

    Attributes
    ----------
    view_of_column
        An index into the views, or `NO_VIEW`.
    cluster_sizes, cluster_weights
        (view, cluster): the rows in it, and the chance that a new row joins it.
    widths, moments, counts
        As in `Stats`.
    """

    view_of_column: Ints
    cluster_sizes: Ints
    cluster_weights: Floats
    widths: Ints
    moments: Floats
    counts: np.ndarray


def run_segment(inputs: Inputs, segment: Segment) -> Outcome:
    """Advance a copy of the segment's chain."""
    chain = copy_chain(segment.chain, segment.n_rows)
    data, prior, _, _, stats, scratch = arguments = move_arguments(inputs, chain)
    partitions: list[np.ndarray] = []
    is_growing = (
        0 < segment.chain.cluster_of_row.shape[1] < segment.n_rows and not segment.searching
    )
    for _ in range(segment.n_sweeps):
        if time.time() > segment.deadline and (partitions or segment.chain.cluster_of_row.size):
            break
        if is_growing and not partitions:  # New rows' clusters are too rough to judge a view by.
            move_rows(*arguments, segment.n_rows, 0)
        else:
            sweep(arguments, segment.searching)
        partitions.append(chain.view_of_column.astype(np.int16))
    if not partitions:
        return Outcome(segment.chain, partitions, -math.inf)
    log_joint = chain_log_marginal(data, chain, stats, scratch)
    for view in np.flatnonzero(chain.view_sizes):
        sizes = np.bincount(chain.cluster_of_row[view])
        log_joint += prior.clusters[len(sizes)] + gammaln(sizes).sum()
    return Outcome(chain, partitions, log_joint)


def move_arguments(inputs: Inputs, chain: Chain) -> Arguments:
    """Allocate what every move takes."""
    shape = chain.cluster_of_row.shape[1], len(chain.view_of_column)
    prior, stats = state.make_prior(*shape), state.make_stats(inputs.data)
    return inputs.data, prior, inputs.hints, chain, stats, state.make_scratch(*shape)


def sweep(arguments: Arguments, searching: bool) -> None:
    """Make every move once: of rows, of views, and of columns.

    Thinning makes most proposals free, and these counts give each move a like share of time.
    """
    n_rows, n_columns = len(arguments[-1].all_rows), len(arguments[-1].columns[0])
    if searching:
        keeping, regrowing = max(3 * n_columns // 5, 4), min(3 * n_columns, 32)
    else:
        keeping, regrowing = max(n_columns // 3, 3), 10
    # A proposal to split looks at every column, which outweighs the rows of a very short table.
    tripling, keeping = min(8 * len(arguments[2].triples), 64), min(keeping, 4 * n_rows)
    effort = Effort(3 * n_columns, tripling, 4, keeping, regrowing)
    move_rows(*arguments, n_rows, _ROW_SPLITS_PER_VIEW)
    move_views(*arguments, effort, searching)
    move_columns(*arguments)


def assign_all_rows(inputs: Inputs, chain: Chain) -> Chain:
    """Give a cluster to the rows that a chain did not reach before it was cut short."""
    n_rows = inputs.data.codes.shape[1]
    if n_unassigned := n_rows - chain.cluster_of_row.shape[1]:
        chain = copy_chain(chain, n_rows)
        move_rows(*move_arguments(inputs, chain), n_unassigned, 0)
    return chain


def summarize(inputs: Inputs, chain: Chain) -> State:
    """Reduce a chain to the statistics of its clusters."""
    data, prior, _, _, stats, scratch = move_arguments(inputs, chain)
    chain_log_marginal(data, chain, stats, scratch)
    views = np.flatnonzero(chain.view_sizes)
    n_clusters = chain.n_clusters[views]
    depth = min(n_clusters.max(initial=0) + 1, MAX_CLUSTERS)
    sizes = np.zeros((len(views), depth), np.int64)
    for index, view in enumerate(views):
        sizes[index] = np.bincount(chain.cluster_of_row[view], minlength=depth)
    weights = sizes.astype(float)
    opening = np.exp(np.diff(prior.clusters))[n_clusters]
    weights[np.arange(len(views)), n_clusters % depth] += opening
    view_of_column = np.searchsorted(views, chain.view_of_column)
    return State(
        np.where(chain.view_of_column == NO_VIEW, NO_VIEW, view_of_column),
        sizes,
        weights / weights.sum(axis=1, keepdims=True),
        stats.widths,
        stats.moments[:, :depth].copy(),
        stats.counts[:, :depth].copy(),
    )
