"""exp and log for kernels. Unlike the C library's, they let a loop become SIMD."""

from math import factorial, log2

import numpy as np

from crossgrain.core.kernels import vectorized

# Scores are held within this range, so that products of their exponentials stay finite.
LARGEST_SCORE = 300.0
_LN2, _LOG2E = np.log(2), log2(np.e)
_EXP_SERIES = tuple(1 / factorial(power) for power in range(12, -1, -1))
_ARTANH_SERIES = tuple(2 / power for power in range(19, 0, -2))
_BITS_OF_ROOT_HALF = int(np.sqrt(0.5).view(np.int64))


@vectorized
def exp(x: float) -> float:
    """Return 2ⁿ·exp(x − n·ln 2), for the nearest whole n."""
    x = min(max(x, -LARGEST_SCORE), LARGEST_SCORE)
    power = np.rint(x * _LOG2E)
    rest, value = x - power * _LN2, 0.0
    for term in _EXP_SERIES:
        value = value * rest + term
    return value * np.int64((np.int32(power) + 1023) << 52).view(np.float64)


@vectorized
def log(x: float) -> float:
    """Return n·ln 2 + 2·artanh((m − 1) / (m + 1)), where x = m·2ⁿ > 0 and √½ ≤ m < √2."""
    bits = np.float64(x).view(np.int64)
    power = (bits - _BITS_OF_ROOT_HALF) >> 52
    mantissa = np.int64(bits - (power << 52)).view(np.float64)
    ratio, value = (mantissa - 1) / (mantissa + 1), 0.0
    for term in _ARTANH_SERIES:
        value = value * (ratio * ratio) + term
    return float(np.int32(power) * _LN2 + ratio * value)
