"""Move single columns between clusters until each sits with the columns that it is associated with.

k-means compares whole rows of associations. So it can part two near-copies, and it joins columns
that are alike only in being loosely associated with a third group.
"""

import numpy as np

from crossgrain.core.arrays import Floats, Ints

# Two columns attract each other by what their association exceeds this share of their strongest
# associations. At 0.6, one factor with loadings from 0.5 to 0.95 just stays whole.
_NEUTRAL = 0.6
_MAX_PASSES = 20


def local_search(matrix: Floats, strongest: Floats, labels: Ints) -> Ints:
    """Let each column join the cluster that attracts it most, or stand alone if all repel it.

    `strongest` is each column's strongest association to another.
    """
    labels, bars = labels.copy(), np.sqrt(_NEUTRAL * strongest)
    sizes = np.bincount(labels, minlength=len(labels) + 1)
    loosest_first = np.argsort(strongest, kind="stable")[np.count_nonzero(strongest == 0) :]
    for _ in range(_MAX_PASSES):
        before = labels.copy()
        for column in loosest_first:
            attractions, own = matrix[column] - bars[column] * bars, labels[column]
            attractions[column] = 0
            sizes[own] -= 1
            # The mean counts the column itself, or one close partner would outbid a whole group.
            pulls = np.bincount(labels, attractions, len(sizes)) / (sizes + 1)
            best = pulls.argmax()
            if pulls[best] > pulls[own] + 1e-9:
                labels[column] = best if pulls[best] > 0 else len(sizes) - 1 - sizes[::-1].argmin()
            sizes[labels[column]] += 1
        if np.array_equal(labels, before):
            break
    return np.unique(labels, return_inverse=True)[1]
