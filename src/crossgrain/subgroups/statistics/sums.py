"""Sum the statistics of the rows in each of some covers."""

import numpy as np

from crossgrain.core.arrays import Codes, Floats
from crossgrain.core.kernels import kernel
from crossgrain.subgroups.bits import Bits, lowest_bit


@kernel
def sum_classes(
    covers: Bits, known: Bits, labels: Codes, weights: Floats, baseline: Floats, totals: Floats
) -> None:
    """Add the observed weight of each class and then, from any baseline, the expected."""
    n_classes = totals.shape[1] // 2
    for i in range(len(covers)):
        for word in range(len(known)):
            rest = covers[i, word] & known[word]
            while rest:
                row = 64 * word + lowest_bit(rest)
                rest &= rest - np.uint64(1)
                weight = weights[row] if len(weights) else 1.0
                totals[i, labels[row]] += weight
                for j in range(len(baseline)):
                    totals[i, n_classes + j] += weight * baseline[j, row]


@kernel
def sum_scores(
    covers: Bits,
    known: Bits,
    terms: Floats,
    weights: Floats,
    counted: bool,
    totals: Floats,
) -> None:
    """Add the totals that `scores` lists. `terms` are u and v, times the weight."""
    for i in range(len(covers)):
        n = sum_u = sum_v = sum_uu = sum_uv = sum_vv = spread = 0.0
        for word in range(len(known)):
            rest = covers[i, word] & known[word]
            while rest:
                row = 64 * word + lowest_bit(rest)
                rest &= rest - np.uint64(1)
                u, v, weight = terms[row, 0], terms[row, 1], weights[row] if len(weights) else 1.0
                once = 1 / weight if counted else 1.0
                n += weight if counted else 1.0
                sum_u += u
                sum_v += v
                sum_uu += u * u * once
                sum_uv += u * v * once
                sum_vv += v * v * once
                spread += v * weight * once
        for place, value in enumerate((n, sum_u, sum_v, sum_uu, sum_uv, sum_vv, spread)):
            totals[i, place] = value
