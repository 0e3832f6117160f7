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
from crossgrain.core.kernels import inlined, vectorized
from crossgrain.core.linking import address, call, linked

_CACHE_LINE = 64
# The cells that one turn of a vectorised loop takes. A shorter last turn costs several whole ones.
_STRIDE = 64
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
        add = address(add_cells, *first, steps, steps, _NO_PLAIN)
        return type(self)(*self[:3], add, address(dot_cells, *first, _NO_PLAIN, steps))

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


@inlined
def _block(rows: Ints, width: int, turn: int) -> tuple[int, int, int, int, int]:
    """Return the four rows and the output of one turn. The smaller of the two sets stays cached.

    If the list ends first, its last row is repeated.
    """
    last = len(rows) - 1
    at, k = turn, 0
    if width > len(rows):
        k, at = divmod(turn, last // 4 + 1)
    elif width > 1:
        at, k = divmod(turn, width)
    at *= 4
    return rows[at], rows[min(at + 1, last)], rows[min(at + 2, last)], rows[min(at + 3, last)], k


@linked
def add_cells(
    cells: np.ndarray,
    steps: Floats,
    rows: Ints,
    first: int,
    scales: Floats,
    weights: np.ndarray,
    out: np.ndarray,
) -> float:
    """`add_rows`, in the precision of `out`."""
    (width, length), real = out.shape, out.dtype.type
    for turn in range((len(rows) + 3) // 4 * width):
        a, b, c, d, k = _block(rows, width, turn)
        xa, xb, xc, xd = cells[a, first:], cells[b, first:], cells[c, first:], cells[d, first:]
        sa, sb = real(steps[a] * scales[a * width + k]), real(steps[b] * scales[b * width + k])
        sc, sd = real(steps[c] * scales[c * width + k]), real(steps[d] * scales[d * width + k])
        target, sd = out[k], real(sd * (d != c))
        if a == d:
            for i in range(length):
                target[i] += weights[i] * (sa * real(xa[i]))
        elif b == d:
            for i in range(length):
                target[i] += weights[i] * (sa * real(xa[i]) + sb * real(xb[i]))
        else:
            for i in range(length):
                pair = sa * real(xa[i]) + sb * real(xb[i])
                target[i] += weights[i] * (pair + sc * real(xc[i]) + sd * real(xd[i]))
    return 0.0


@linked
def dot_cells(
    cells: np.ndarray, steps: Floats, rows: Ints, first: int, vectors: np.ndarray, out: Floats
) -> float:
    """`dot_rows`, in the precision of `vectors`."""
    (width, length), real = vectors.shape, vectors.dtype.type
    for turn in range((len(rows) + 3) // 4 * width):
        a, b, c, d, k = _block(rows, width, turn)
        xa, xb, xc, xd = cells[a, first:], cells[b, first:], cells[c, first:], cells[d, first:]
        vector = vectors[k]
        sa = sb = sc = sd = real(0)
        if a == d:
            for i in range(length):
                sa += real(xa[i]) * vector[i]
        elif b == d:
            for i in range(length):
                sa += real(xa[i]) * vector[i]
                sb += real(xb[i]) * vector[i]
        else:
            for i in range(length):
                sa += real(xa[i]) * vector[i]
                sb += real(xb[i]) * vector[i]
                sc += real(xc[i]) * vector[i]
                sd += real(xd[i]) * vector[i]
        # Backwards, so that a repeated row ends with its first sum.
        out[d * width + k], out[c * width + k] = steps[d] * sd, steps[c] * sc
        out[b * width + k], out[a * width + k] = steps[b] * sb, steps[a] * sa
    return 0.0
