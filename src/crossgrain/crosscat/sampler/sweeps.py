"""One chain's work: sweeps of all the moves, and the summary of where it stands."""

import math
import time
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from crossgrain.core.arrays import Floats, Ints
from crossgrain.core.records import saved
from crossgrain.crosscat.sampler.column_moves import chain_log_marginal, move_columns
from crossgrain.crosscat.sampler.row_moves import move_rows
from crossgrain.crosscat.sampler.state import (
    MAX_CLUSTERS,
    NO_VIEW,
    Chain,
    Data,
    Hints,
    Prior,
    Scratch,
    Workspace,
    copy_chain,
    make_prior,
    make_scratch,
    make_workspace,
)
from crossgrain.crosscat.sampler.view_moves import Effort, move_views

_ROW_SPLITS_PER_VIEW = 3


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
        As in `Workspace`.
    """

    view_of_column: Ints
    cluster_sizes: Ints
    cluster_weights: Floats
    widths: Ints
    moments: Floats
    counts: np.ndarray


def run_segment(inputs: Inputs, segment: Segment) -> Outcome:
    """Advance a copy of the segment's chain."""
    data, hints = inputs
    n_rows, n_columns = segment.n_rows, len(hints.strength)
    chain = copy_chain(segment.chain, n_rows)
    prior, work = make_prior(n_rows, n_columns), make_workspace(data)
    scratch = make_scratch(n_rows, n_columns)
    partitions: list[np.ndarray] = []
    for _ in range(segment.n_sweeps):
        if time.time() > segment.deadline and (partitions or segment.chain.cluster_of_row.size):
            break
        sweep((data, prior, hints, chain, work, scratch), segment.searching)
        partitions.append(chain.view_of_column.astype(np.int16))
    if not partitions:
        return Outcome(segment.chain, partitions, -math.inf)
    log_joint = chain_log_marginal(data, chain, work, scratch)
    for view in np.flatnonzero(chain.view_sizes):
        sizes = np.bincount(chain.cluster_of_row[view])
        log_joint += prior.clusters[len(sizes)] + gammaln(sizes).sum()
    return Outcome(chain, partitions, log_joint)


def sweep(state: tuple[Data, Prior, Hints, Chain, Workspace, Scratch], searching: bool) -> None:
    """Make every move once: of rows, of views, and of columns.

    Thinning makes most proposals free, and these counts give each move a like share of time.
    """
    n_rows, n_columns = len(state[-1].all_rows), len(state[-1].columns[0])
    if searching:
        keeping, regrowing = max(3 * n_columns // 5, 4), min(3 * n_columns, 32)
    else:
        keeping, regrowing = max(n_columns // 3, 3), 10
    move_rows(*state, n_rows, _ROW_SPLITS_PER_VIEW)
    move_views(*state, Effort(3 * n_columns, 4, keeping, regrowing), searching)
    move_columns(*state)


def assign_all_rows(inputs: Inputs, chain: Chain) -> Chain:
    """Give a cluster to the rows that a chain did not reach before it was cut short."""
    data, hints = inputs
    n_rows, n_columns = data.codes.shape[1], len(hints.strength)
    n_unassigned = n_rows - chain.cluster_of_row.shape[1]
    if n_unassigned:
        chain, scratch = copy_chain(chain, n_rows), make_scratch(n_rows, n_columns)
        prior = make_prior(n_rows, n_columns)
        move_rows(data, prior, hints, chain, make_workspace(data), scratch, n_unassigned, 0)
    return chain


def summarize(inputs: Inputs, chain: Chain) -> State:
    """Reduce a chain to the statistics of its clusters."""
    n_rows, n_columns = chain.cluster_of_row.shape[1], len(chain.view_of_column)
    work = make_workspace(inputs.data)
    chain_log_marginal(inputs.data, chain, work, make_scratch(n_rows, n_columns))
    views = np.flatnonzero(chain.view_sizes)
    n_clusters = chain.n_clusters[views]
    depth = min(n_clusters.max(initial=0) + 1, MAX_CLUSTERS)
    sizes = np.zeros((len(views), depth), np.int64)
    for index, view in enumerate(views):
        sizes[index] = np.bincount(chain.cluster_of_row[view], minlength=depth)
    weights = sizes.astype(float)
    opening = np.exp(np.diff(make_prior(n_rows, n_columns).clusters))[n_clusters]
    weights[np.arange(len(views)), n_clusters % depth] += opening
    view_of_column = np.searchsorted(views, chain.view_of_column)
    return State(
        np.where(chain.view_of_column == NO_VIEW, NO_VIEW, view_of_column),
        sizes,
        weights / weights.sum(axis=1, keepdims=True),
        work.widths,
        work.moments[:, :depth].copy(),
        work.counts[:, :depth].copy(),
    )
