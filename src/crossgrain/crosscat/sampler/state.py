"""The model's priors, and the arrays that the sampler's kernels read and write.

Kernels number the columns with the numeric ones first. docs/methods/crosscat.md has the formulas.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from crossgrain.core.arrays import Floats, Ints

MAX_CLUSTERS = 64
NO_VIEW = -1
UNASSIGNED = -1

# A column's width is the share of its variance that stays within a cluster: its one
# hyperparameter, uniform on this grid. Each width fixes the conjugate prior of a cluster.
WIDTHS = np.array([0.006, 0.02, 0.06, 0.15, 0.3, 0.5, 0.75])
N_WIDTHS = len(WIDTHS)
KAPPAS = WIDTHS / (1 - WIDTHS)
SHAPE = 2.0
RATES = SHAPE * WIDTHS
DIRICHLET_MASSES = 4 * KAPPAS

# The concentrations of the Chinese restaurant processes are uniform on these grids, and summed out.
ROW_CONCENTRATIONS = np.geomspace(0.125, 32, 17)
VIEW_CONCENTRATIONS = np.geomspace(0.25, 64, 9)

# Smaller counts have their log-gamma terms in a table; larger ones use Stirling's series.
TABULATED_COUNTS = 16
# The fields of `Stats.moments`, and of `Stats.predictive`.
COUNT, SUM, SQUARES = range(3)
SIZE, MEAN, PRECISION, HEIGHT_IF_JOINING, HEIGHT_IF_MEMBER = range(5)


class Data(NamedTuple):
    """The cells, and the tables that their likelihoods use.

    Attributes
    ----------
    scores
        (numeric column, row, 2): the mean and variance of the cell's normal score, or NaN.
        The variance is 0 unless the value is tied.
    codes
        (labelled column, row): the level counted from 1, or 0 for a missing cell.
    first_slot
        Each labelled column has a slot for its total and then one for each level.
    shares
        The observed frequency of each slot, and `log_shares` its logarithm.
    log_gammas
        (slot, count, width): log Γ(mass × share + count).
    normal_terms
        (count, width): the part of a numeric cluster's log marginal likelihood that only its size
        decides.
    normal_steps
        (count, width): exp(the next term − this one).
    """

    scores: np.ndarray
    codes: np.ndarray
    first_slot: Ints
    shares: Floats
    log_shares: Floats
    log_gammas: Floats
    normal_terms: Floats
    normal_steps: np.ndarray


class Prior(NamedTuple):
    """The priors on partitions, less the factor Π Γ(size) that they share.

    Attributes
    ----------
    clusters
        The log prior of a view's rows by their number of clusters; −∞ past `MAX_CLUSTERS`.
    views
        (columns in views, concentration α): log Γ(α) − log Γ(α + columns).
    """

    clusters: Floats
    views: Floats


class Hints(NamedTuple):
    """What pairs and triples suggest. Proposals use it; the posterior does not depend on it.

    Attributes
    ----------
    strength
        (column, column): √(1 − exp(−2 MI)), which is |r| for a normal pair, or 0 for a pair
        that is more likely independent than not.
    neighbours
        (column, rank): the other columns with the most evidence of dependence, best first.
    triples
        (triple, 3): columns that are dependent together but not in pairs, each line sorted.
    """

    strength: np.ndarray
    neighbours: Ints
    triples: Ints


class Chain(NamedTuple):
    """One state of the sampler. Views have fixed slots, of which the unused have size 0.

    Attributes
    ----------
    view_of_column
        A slot, or `NO_VIEW`. A view has at least two columns.
    cluster_of_row
        (view, row): 0 to the view's `n_clusters` − 1, or `UNASSIGNED` for a row just added.
    """

    view_of_column: Ints
    view_sizes: Ints
    cluster_of_row: np.ndarray
    n_clusters: Ints
    stream: np.ndarray


class Stats(NamedTuple):
    """The sufficient statistics of the clusters under consideration. None outlasts a move.

    Attributes
    ----------
    moments
        (numeric column, cluster, field).
    predictive
        (numeric column, field, cluster): the Student t that the moments imply.
    counts
        (slot, cluster).
    widths
        For each column, an index into `WIDTHS`.
    by_width
        For each width, the log marginal likelihood of the column that was last tallied.
    opening
        The weight of a new cluster, by the number that there are. The last stays 0.
    """

    moments: Floats
    predictive: np.ndarray
    counts: np.ndarray
    sizes: np.ndarray
    widths: Ints
    by_width: Floats
    opening: Floats
    odds: np.ndarray


class Scratch(NamedTuple):
    """The moves' workspace, allocated once. `all_rows` is 0, 1, 2, ... and stays so."""

    all_rows: np.ndarray
    rows: np.ndarray
    steps: np.ndarray
    clusters: np.ndarray
    labels: Ints
    columns: Ints
    numbers: Floats


def make_data(scores: np.ndarray, codes: np.ndarray, level_shares: list[Floats]) -> Data:
    """Add the likelihoods' tables to the cells."""
    first_slot = np.cumsum([0] + [1 + len(shares) for shares in level_shares])
    shares = np.concatenate([np.empty(0)] + [np.append(1.0, shares) for shares in level_shares])
    masses = shares[:, None, None] * DIRICHLET_MASSES
    log_gammas = gammaln(masses + np.arange(TABULATED_COUNTS)[:, None])
    counts = np.arange(scores.shape[1] + 2 if len(scores) else 2)[:, None]
    terms = gammaln(SHAPE + counts / 2) - np.log(KAPPAS + counts) / 2
    steps = np.exp(np.diff(terms, axis=0)).astype(np.float32)
    terms += SHAPE * np.log(RATES) - terms[0]
    return Data(scores, codes, first_slot, shares, np.log(shares), log_gammas, terms, steps)


def make_prior(n_rows: int, n_columns: int) -> Prior:
    """Tabulate the priors for a table of this shape."""
    alpha = ROW_CONCENTRATIONS
    terms = np.arange(MAX_CLUSTERS + 1)[:, None] * np.log(alpha)
    terms += gammaln(alpha) - gammaln(alpha + n_rows) - np.log(len(alpha))
    clusters = np.append(np.logaddexp.reduce(terms, axis=1), -np.inf)
    alpha = VIEW_CONCENTRATIONS
    return Prior(clusters, gammaln(alpha) - gammaln(alpha + np.arange(n_columns + 1)[:, None]))


def make_chain(view_of_column: Ints, seed: int) -> Chain:
    """Start a chain that has no rows yet. A column with a label of its own is in no view."""
    n_slots = max(len(view_of_column) // 2, 1)
    _, group, sizes = np.unique(view_of_column, return_inverse=True, return_counts=True)
    views = np.where(sizes > 1, np.cumsum(sizes > 1) - 1, NO_VIEW)[group]
    return Chain(
        views,
        np.bincount(views[views != NO_VIEW], minlength=n_slots),
        np.empty((n_slots, 0), np.int8),
        np.zeros(n_slots, np.int64),
        np.array([seed], np.uint64),
    )


def copy_chain(chain: Chain, n_rows: int) -> Chain:
    """Copy a chain, adding unassigned rows up to `n_rows`."""
    clusters = np.zeros((len(chain.view_sizes), n_rows), np.int8)
    n_assigned = chain.cluster_of_row.shape[1]
    for view in np.flatnonzero(chain.view_sizes):
        clusters[view, :n_assigned] = chain.cluster_of_row[view]
        clusters[view, n_assigned:] = UNASSIGNED
    views, sizes, _, n_clusters, stream = chain
    return Chain(views.copy(), sizes.copy(), clusters, n_clusters.copy(), stream.copy())


def make_stats(data: Data) -> Stats:
    n_numeric = len(data.scores)
    return Stats(
        np.zeros((n_numeric, MAX_CLUSTERS, 3)),
        np.zeros((n_numeric, 5, MAX_CLUSTERS), np.float32),
        np.zeros((len(data.shares), MAX_CLUSTERS), np.float32),
        np.zeros(MAX_CLUSTERS, np.float32),
        np.zeros(n_numeric + len(data.codes), np.int64),
        np.zeros(N_WIDTHS),
        np.zeros(MAX_CLUSTERS + 1),
        np.zeros(MAX_CLUSTERS, np.float32),
    )


def make_scratch(n_rows: int, n_columns: int) -> Scratch:
    return Scratch(
        np.arange(n_rows, dtype=np.int32),
        np.empty(n_rows + 1, np.int32),
        np.empty(n_rows, np.int32),
        np.empty((4, n_rows), np.int8),
        np.empty(MAX_CLUSTERS, np.int64),
        np.empty((3, n_columns), np.int64),
        np.empty((2, max(n_columns, len(VIEW_CONCENTRATIONS)))),
    )
