"""Keep the clusters that are tied strongly enough, and describe the groups that result."""

import numpy as np

from crossgrain.core.arrays import Floats, Ints


def apply_threshold(ties: Floats, clusters: Ints, threshold: float) -> list[Ints]:
    """Return the members of each group: the kept clusters, largest first, then single columns."""
    members = (np.flatnonzero(clusters == cluster) for cluster in np.unique(clusters))
    kept = [group for group in members if strength(ties, group) >= threshold - 1e-12]
    kept.sort(key=lambda group: (-len(group), group[0]))
    single = np.ones(len(clusters), dtype=bool)
    for group in kept:
        single[group] = False
    return kept + list(np.flatnonzero(single)[:, None])


def strength(ties: Floats, members: Ints) -> float:
    """The mean tie between two different members; NaN for one column.

    The paper's mean includes the diagonal, by which two independent columns would score 1/2.
    """
    if len(members) < 2:
        return np.nan
    return float(_ties_to_the_rest(ties, members).mean())


def stability(views: Ints | None, members: Ints) -> float:
    """The share of pairs of members that a chain puts in one view, averaged over the chains."""
    if views is None or len(members) < 2:
        return np.nan
    sizes = np.concatenate([np.bincount(chain[chain >= 0]) for chain in views[:, members]])
    return float(sizes @ (sizes - 1) / (len(views) * len(members) * (len(members) - 1)))


def representative(ties: Floats, members: Ints, share_known: Floats) -> int:
    """The member that says most about the rest: strongly tied to them, and seldom missing."""
    if len(members) < 2:
        return int(members[0])
    return int(members[np.argmax(_ties_to_the_rest(ties, members) * share_known[members])])


def _ties_to_the_rest(ties: Floats, members: Ints) -> Floats:
    block = ties[np.ix_(members, members)]
    return (block.sum(axis=1) - block.diagonal()) / (len(members) - 1)
