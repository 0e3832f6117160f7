"""One chain's work: sweeps of all the moves, and the summary of where it stands."""

import math
import time
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from crossgrain.core.arrays import Floats, Ints
from crossgrain.core.records import saved
from crossgrain.crosscat.sampler.column_moves import move_columns, weigh_chain
from crossgrain.crosscat.sampler.row_moves import move_rows
from crossgrain.crosscat.sampler.state import (
    MAX_CLUSTERS,
    NO_VIEW,
    Chain,
    Data,
    Hints,
    copy_chain,
    make_prior,
    make_room,
    make_scratch,
)
from crossgrain.crosscat.sampler.view_moves import Effort, move_views

_ROW_SPLITS_PER_VIEW = 3


class Problem(NamedTuple):
    """What all chains share."""

    data: Data
    hints: Hints


class Leg(NamedTuple):
    """Sweeps to run on the first `n_rows` rows.

    Only a chain's very first sweep may start after `deadline`, which is in Unix time.
    """

    chain: Chain
    n_rows: int
    n_sweeps: int
    searching: bool = False
    deadline: float = math.inf


class Arrival(NamedTuple):
    """The chain after a leg, its views after each sweep, and how well its rows' clusters fit."""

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
        As in `Room`.
    """

    view_of_column: Ints
    cluster_sizes: Ints
    cluster_weights: Floats
    widths: Ints
    moments: Floats
    counts: np.ndarray


def run_leg(problem: Problem, leg: Leg) -> Arrival:
    """Advance a copy of the leg's chain."""
    data, hints = problem
    n_rows, n_columns = leg.n_rows, len(hints.strength)
    chain = copy_chain(leg.chain, n_rows)
    prior, room = make_prior(n_rows, n_columns), make_room(data)
    scratch = make_scratch(n_rows, n_columns)
    effort = _effort(n_columns, leg.searching)
    partitions: list[np.ndarray] = []
    for _ in range(leg.n_sweeps):
        if time.time() > leg.deadline and (partitions or leg.chain.cluster_of_row.size):
            break
        move_rows(data, prior, hints, chain, room, scratch, n_rows, _ROW_SPLITS_PER_VIEW)
        move_views(data, prior, hints, chain, room, scratch, effort, leg.searching)
        move_columns(data, prior, hints, chain, room, scratch)
        partitions.append(chain.view_of_column.astype(np.int16))
    if not partitions:
        return Arrival(leg.chain, partitions, -math.inf)
    log_joint = weigh_chain(data, chain, room, scratch)
    for view in np.flatnonzero(chain.view_sizes):
        sizes = np.bincount(chain.cluster_of_row[view])
        log_joint += prior.clusters[len(sizes)] + gammaln(sizes).sum()
    return Arrival(chain, partitions, log_joint)


def _effort(n_columns: int, searching: bool) -> Effort:
    """Thinning makes most proposals free, and these counts give each move a like share of time."""
    if searching:
        keeping, regrowing = max(3 * n_columns // 5, 4), min(3 * n_columns, 32)
    else:
        keeping, regrowing = max(n_columns // 3, 3), 10
    return Effort(3 * n_columns, 4, keeping, regrowing)


def seat_all_rows(problem: Problem, chain: Chain) -> Chain:
    """Give a cluster to the rows that a chain did not reach before it was cut short."""
    data, hints = problem
    n_rows, n_columns = data.codes.shape[1], len(hints.strength)
    n_unseated = n_rows - chain.cluster_of_row.shape[1]
    if n_unseated:
        chain, scratch = copy_chain(chain, n_rows), make_scratch(n_rows, n_columns)
        prior = make_prior(n_rows, n_columns)
        move_rows(data, prior, hints, chain, make_room(data), scratch, n_unseated, 0)
    return chain


def summarize(problem: Problem, chain: Chain) -> State:
    """Reduce a chain to the statistics of its clusters."""
    n_rows, n_columns = chain.cluster_of_row.shape[1], len(chain.view_of_column)
    room = make_room(problem.data)
    weigh_chain(problem.data, chain, room, make_scratch(n_rows, n_columns))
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
        room.widths,
        room.moments[:, :depth].copy(),
        room.counts[:, :depth].copy(),
    )
