"""Products with some of a matrix's rows: where the solver spends its time.

They wait on memory, not on arithmetic. So they read four rows at a time, rows start on cache
lines, and a large matrix is packed into 32-bit integers, which are half the size of doubles and
keep seven more bits of a column's range than single-precision numbers do.
"""

from math import prod
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from crossgrain.core.arrays import Floats, Ints
from crossgrain.core.kernels import vectorized
from crossgrain.core.linking import address, call, linked

_CACHE_LINE = 64
# The cells that one turn of a vectorised loop takes. A shorter last turn costs several whole ones.
_STRIDE = 32
_NO_PLAIN, _NO_PACKED = np.empty((0, 0)), np.empty((0, 0), np.int32)
_NO_ROWS = np.empty(0, np.int64)


class Matrix(NamedTuple):
    """Row r is steps[r] times that of `plain` or of `packed`, whichever is not empty."""

    plain: Floats
    packed: NDArray[np.int32]
    steps: Floats
    add_rows: int = 0  # the addresses of its kernels, which hold in one process only
    dot_rows: int = 0

    @classmethod
    def blank(cls, n_rows: int, length: int, *, packed: bool = False) -> Self:
        """Return zeros, with rows padded to whole strides."""
        cells = aligned_zeros((n_rows, padded(length)), np.int32 if packed else np.float64)
        plain, whole = (_NO_PLAIN, cells) if packed else (cells, _NO_PACKED)
        return cls(plain, whole, np.ones(n_rows))

    def link(self) -> Self:
        """Return the matrix with the addresses of its kernels."""
        steps = self.steps
        first = self.packed if self.packed.size else self.plain, steps, _NO_ROWS, 0
        add = address(_add_rows, *first, steps, steps, _NO_PLAIN)
        return type(self)(*self[:3], add, address(_dot_rows, *first, _NO_PLAIN, steps))

    def store(self, part: slice, rows: Floats) -> None:
        """Write these rows, which are overwritten meanwhile."""
        if self.packed.size:
            peaks = np.maximum(rows.max(axis=1), -rows.min(axis=1))
            self.steps[part] = np.maximum(peaks / np.iinfo(np.int32).max, 1e-300)
            rows *= 1 / self.steps[part, None]
            self.packed[part, : rows.shape[1]] = np.rint(rows, out=rows)
        else:
            self.plain[part, : rows.shape[1]] = rows


NO_MATRIX = Matrix(_NO_PLAIN, _NO_PACKED, np.empty(0))


def padded(length: int) -> int:
    return length + -length % _STRIDE


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike = np.float64) -> np.ndarray:
    """Return zeros that start on a cache line."""
    raw = np.zeros(np.dtype(dtype).itemsize * prod(shape) + _CACHE_LINE, np.uint8)
    return np.ndarray(shape, dtype, raw, -raw.ctypes.data % _CACHE_LINE)


@vectorized
def add_rows(
    matrix: Matrix, rows: Ints, first: int, scales: Floats, weights: Floats, out: Floats
) -> None:
    """out[k] += weights·Σ scales[row, k]·matrix[row, first:], with `scales` flat."""
    plain, packed, steps, kernel, _ = matrix
    if len(packed):
        call(kernel, (packed, steps, rows, first, scales, weights, out))
    else:
        call(kernel, (plain, steps, rows, first, scales, weights, out))


@vectorized
def dot_rows(matrix: Matrix, rows: Ints, first: int, vectors: Floats, out: Floats) -> None:
    """out[row, k] = matrix[row, first:]·vectors[k], with `out` flat."""
    plain, packed, steps, _, kernel = matrix
    if len(packed):
        call(kernel, (packed, steps, rows, first, vectors, out))
    else:
        call(kernel, (plain, steps, rows, first, vectors, out))


@linked
def _add_rows(
    cells: np.ndarray,
    steps: Floats,
    rows: Ints,
    first: int,
    scales: Floats,
    weights: Floats,
    out: Floats,
) -> float:
    width, length = out.shape
    last = len(rows) - 1
    for at in range(0, len(rows), 4):
        # If the list ends first, its last row is repeated, with no scale.
        a, b = rows[at], rows[min(at + 1, last)]
        c, d = rows[min(at + 2, last)], rows[min(at + 3, last)]
        xa, xb, xc, xd = cells[a, first:], cells[b, first:], cells[c, first:], cells[d, first:]
        for k in range(width):
            target = out[k]
            sa, sb = steps[a] * scales[a * width + k], steps[b] * scales[b * width + k]
            sc, sd = steps[c] * scales[c * width + k], steps[d] * scales[d * width + k] * (d != c)
            if a == d:
                for i in range(length):
                    target[i] += weights[i] * (sa * xa[i])
            elif b == d:
                for i in range(length):
                    target[i] += weights[i] * (sa * xa[i] + sb * xb[i])
            else:
                for i in range(length):
                    target[i] += weights[i] * (sa * xa[i] + sb * xb[i] + sc * xc[i] + sd * xd[i])
    return 0.0


@linked
def _dot_rows(
    cells: np.ndarray, steps: Floats, rows: Ints, first: int, vectors: Floats, out: Floats
) -> float:
    width, length = vectors.shape
    last = len(rows) - 1
    for at in range(0, len(rows), 4):
        a, b = rows[at], rows[min(at + 1, last)]
        c, d = rows[min(at + 2, last)], rows[min(at + 3, last)]
        xa, xb, xc, xd = cells[a, first:], cells[b, first:], cells[c, first:], cells[d, first:]
        for k in range(width):
            vector = vectors[k]
            sa = sb = sc = sd = 0.0
            if a == d:
                for i in range(length):
                    sa += xa[i] * vector[i]
            elif b == d:
                for i in range(length):
                    sa += xa[i] * vector[i]
                    sb += xb[i] * vector[i]
            else:
                for i in range(length):
                    sa += xa[i] * vector[i]
                    sb += xb[i] * vector[i]
                    sc += xc[i] * vector[i]
                    sd += xd[i] * vector[i]
            # Backwards, so that a repeated row ends with its first sum.
            out[d * width + k], out[c * width + k] = steps[d] * sd, steps[c] * sc
            out[b * width + k], out[a * width + k] = steps[b] * sb, steps[a] * sa
    return 0.0
