"""Keep the clusters that are associated strongly enough, and describe the groups that result."""

import numpy as np

from crossgrain.core.arrays import Floats, Ints


def apply_threshold(matrix: Floats, clusters: Ints, threshold: float) -> list[Ints]:
    """Return the members of each group: the kept clusters, largest first, then single columns."""
    members = (np.flatnonzero(clusters == cluster) for cluster in np.unique(clusters))
    kept = [group for group in members if strength(matrix, group) >= threshold - 1e-12]
    kept.sort(key=lambda group: (-len(group), group[0]))
    single = np.ones(len(clusters), dtype=bool)
    for group in kept:
        single[group] = False
    return kept + list(np.flatnonzero(single)[:, None])


def strength(matrix: Floats, members: Ints) -> float:
    """The mean association between two different members; NaN for one column.

    The paper's mean includes the diagonal, by which two independent columns would score 1/2.
    """
    if len(members) < 2:
        return np.nan
    return float(_mean_with_the_rest(matrix, members).mean())


def stability(views: Ints | None, members: Ints) -> float:
    """The share of pairs of members that a chain puts in one view, averaged over the chains."""
    if views is None or len(members) < 2:
        return np.nan
    sizes = np.concatenate([np.bincount(chain[chain >= 0]) for chain in views[:, members]])
    return float(sizes @ (sizes - 1) / (len(views) * len(members) * (len(members) - 1)))


def representative(matrix: Floats, members: Ints, share_known: Floats) -> int:
    """The member that says most about the rest: close to them, and seldom missing."""
    if len(members) < 2:
        return int(members[0])
    return int(members[np.argmax(_mean_with_the_rest(matrix, members) * share_known[members])])


def _mean_with_the_rest(matrix: Floats, members: Ints) -> Floats:
    block = matrix[np.ix_(members, members)]
    return (block.sum(axis=1) - block.diagonal()) / (len(members) - 1)
