"""Place numbers between knots. This is `np.interp`, whose search is five times slower."""

import numpy as np

from crossgrain.core.arrays import Floats, Ints
from crossgrain.core.kernels import kernel

_RUN = 256


def between_knots(values: Floats, knots: Floats) -> tuple[Ints, Floats]:
    """Return the knot at or below each value, and how far the value lies towards the next.

    A value beyond the knots is at the nearest, and NaN at the first.
    """
    below, fractions = np.zeros(len(values), np.int64), np.array(values, np.float64)
    padded = np.full(1 << len(knots).bit_length(), np.nan)
    padded[: len(knots)] = knots
    _search(padded, below, fractions)
    return below, fractions


@kernel
def _search(knots: Floats, below: Ints, values: Floats) -> None:
    """Bisect a run of values at a time, without branches. NaN pads the knots to a power of 2."""
    for first in range(0, len(values), _RUN):
        run, own, step = values[first : first + _RUN], below[first : first + _RUN], len(knots) // 2
        while step:
            for i in range(len(run)):
                own[i] += step * (knots[np.uint64(own[i] + step)] <= run[i])
            step //= 2
        for i in range(len(run)):
            low, high = knots[np.uint64(own[i])] / 2, knots[np.uint64(own[i] + 1)] / 2
            fraction = (run[i] / 2 - low) / (high - low)
            run[i] = fraction if fraction > 0 else 0.0
