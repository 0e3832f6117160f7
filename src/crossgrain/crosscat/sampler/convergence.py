"""Average the chains' partitions, and say whether chains from different starts agree."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from crossgrain.core.arrays import Floats
from crossgrain.core.records import saved
from crossgrain.core.text import plural
from crossgrain.crosscat.sampler.state import MAX_CLUSTERS, NO_VIEW, Chain

# Two same-view matrices agree if they differ by this share of their total at most,
# and by no more than this for any one pair.
_RELATIVE_TOLERANCE = 0.1
_PAIR_TOLERANCE = 0.5
# A pair is in doubt if it is together, and also apart, in more than this share of the states.
_DOUBT = 0.1
# Clusters are stationary once the log posterior gains less than this for each cell.
_GAIN_TOLERANCE = 0.01

_ENDINGS = {
    "agreement": "the chains agreed",
    "budget": "the budget of work ended",
    "n_sweeps": "n_sweeps was reached",
    "max_time": "max_time ran out",
}


@saved("convergence")
@dataclass(frozen=True)
class Convergence:
    """How far a fit can be trusted.

    Attributes
    ----------
    converged
        Whether chains from different kinds of start agree on the views, no pair is in doubt, no
        chain is trapped apart from the others, and their clusters have stopped improving and have
        not reached their limit. Never true for one kind of start.
    stopped_by
        "agreement", "budget", "n_sweeps" or "max_time".
    disagreement
        The mean absolute difference between the same-view matrices of two kinds of start, for the
        two that differ most. NaN with one kind of start.
    n_sweeps
        The sweeps over all rows that every chain finished.
    """

    converged: bool
    stopped_by: str
    disagreement: float
    n_sweeps: int
    n_chains: int

    def __str__(self) -> str:
        verdict = "Converged" if self.converged else "Not shown to have converged"
        work = f"{plural(self.n_sweeps, 'sweep')} of {plural(self.n_chains, 'chain')}"
        if math.isnan(self.disagreement):
            comparison = "All chains had the same kind of start"
        else:
            comparison = f"Different starts differ by {self.disagreement:.3f} on average"
        return f"{verdict}: {_ENDINGS[self.stopped_by]} after {work}. {comparison}."


def same_view_matrix(partitions: np.ndarray) -> Floats:
    """The share of partitions, over all leading axes, in which each two columns share a view."""
    n_columns = partitions.shape[-1]
    distinct, repeats = np.unique(partitions.reshape(-1, n_columns), axis=0, return_counts=True)
    counts = np.zeros((n_columns, n_columns), np.min_scalar_type(repeats.sum()))
    for views, repeat in zip(distinct, repeats.astype(counts.dtype), strict=True):
        counts += (np.where(views == NO_VIEW, NO_VIEW - 1, views)[:, None] == views) * repeat
    np.fill_diagonal(counts, repeats.sum())
    return counts / repeats.sum()


def same_view_error(partitions: np.ndarray) -> Floats:
    """The standard error of the same-view matrix, from the spread of (chain, sweep, column)."""
    mean, n_chains = same_view_matrix(partitions), len(partitions)
    if n_chains == 1:
        return np.full_like(mean, np.nan)
    squares = sum((same_view_matrix(chain) - mean) ** 2 for chain in partitions)
    return np.sqrt(squares / (n_chains * (n_chains - 1)))


def most_typical(partitions: np.ndarray, log_joints: Floats) -> int:
    """Return the chain whose last partition is nearest the mean, and among those the likeliest.

    The joint density alone would favour few views, since each view's clusters have to be named.
    """
    mean = same_view_matrix(partitions)
    distances = [((same_view_matrix(chain[-1]) - mean) ** 2).sum() for chain in partitions]
    return int(np.lexsort((-log_joints, distances))[0])


def compare_starts(partitions: np.ndarray, starts: Sequence[str]) -> tuple[float, bool]:
    """Return the disagreement between kinds of start, and whether it is small enough.

    The test is relative, because in a wide table nearly all pairs agree by being apart.
    """
    matrices = [same_view_matrix(partitions[np.equal(starts, k)]) for k in dict.fromkeys(starts)]
    if len(matrices) < 2:
        return math.nan, False
    n_pairs = max(matrices[0].size - len(matrices[0]), 1)
    disagreement, agree = 0.0, True
    for a, b in combinations(matrices, 2):
        gaps = np.abs(a - b)
        disagreement = max(disagreement, float(gaps.sum() / n_pairs))
        agree &= bool(gaps.sum() <= _RELATIVE_TOLERANCE * np.maximum(a, b).sum())
        agree &= bool(gaps.max() <= _PAIR_TOLERANCE)
    return disagreement, agree


def is_stuck(partitions: np.ndarray) -> bool:
    """Whether chains differ on many pairs about which no chain was seen to change its mind.

    All kinds of start can fall into the same few traps equally often. They then agree on average,
    but that average says how easy each trap is to fall into, and not how probable it is.
    """
    mean = same_view_matrix(partitions)
    frozen = (mean > 0) & (mean < 1)
    for chain in partitions:
        frozen &= same_view_matrix(chain) % 1 == 0
    return bool(frozen.sum() > _RELATIVE_TOLERANCE * mean.sum())


def is_in_doubt(partitions: np.ndarray) -> bool:
    """Whether some pair is often together and often apart, so that `views_` depends on the seed."""
    mean = same_view_matrix(partitions)
    return bool(((mean > _DOUBT) & (mean < 1 - _DOUBT)).any())


def is_full(chain: Chain) -> bool:
    """Whether a view that could split has run out of clusters.

    Its parts would have room for more, but proposals cannot refine them far enough to show it. So
    all chains can agree on such a view, and be wrong.
    """
    return bool(((chain.n_clusters == MAX_CLUSTERS) & (chain.view_sizes >= 4)).any())


def is_stationary(gains_per_cell: Floats) -> bool:
    """Whether the chains' gains in log posterior are small, or no more than noise."""
    if not np.isfinite(gains_per_cell).all():
        return False
    error = gains_per_cell.std() / math.sqrt(len(gains_per_cell))
    return bool(gains_per_cell.mean() <= _GAIN_TOLERANCE + 2 * error)
