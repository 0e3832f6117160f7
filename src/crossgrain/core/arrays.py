"""The array types that kernels see, declared once."""

import numpy as np
from numpy.typing import DTypeLike, NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Codes = NDArray[np.int16]
Mask = NDArray[np.bool_]


def for_kernel(array: np.ndarray, dtype: DTypeLike | None = None) -> np.ndarray:
    """Return `array` contiguous and writeable, copying it only if it is not.

    Numba compiles a kernel again for strided and for read-only arrays.
    """
    return np.require(array, dtype, ("C", "W", "A"))
