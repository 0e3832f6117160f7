"""Products with some of a matrix's rows: where the solver spends its time.

They wait on memory, not on arithmetic. So they read four rows at a time, rows start on cache
lines, and a large matrix is packed into 32-bit integers, which are half the size of doubles and
keep seven more bits of a column's range than single-precision numbers do. Rough products read a
coarse copy of 16 bits.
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
NO_COARSE = np.empty((0, 0), np.int16)
# A step of the coarse copy is this many of the packed one, whose cells are at most _MOST_STEPS.
COARSE_STEP = 2**16
_MOST_STEPS = (2**15 - 1) * COARSE_STEP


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


NO_MATRIX = Matrix(_NO_PLAIN, _NO_PACKED, np.empty(0))


def padded(length: int) -> int:
    return length + -length % _STRIDE


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike = np.float64) -> np.ndarray:
    """Return zeros that start on a cache line."""
    raw = np.zeros(np.dtype(dtype).itemsize * prod(shape) + _CACHE_LINE, np.uint8)
    return np.ndarray(shape, dtype, raw, -raw.ctypes.data % _CACHE_LINE)


@linked(from_python=True)
def centre_and_pack(
    rows: Floats, weights: Floats, moments: Floats, packed: np.ndarray, coarse: np.ndarray
) -> float:
    """Centre `rows` in place, and copy them to `packed` and `coarse` unless those are empty.

    Each row of `moments` comes with one of that row's cells first, which keeps a constant row at
    exactly zero. It leaves with the row's mean, sum of squares and step.
    """
    for j in range(len(rows)):
        row, origin, shift, squares, peak = rows[j], moments[j, 0], 0.0, 0.0, 0
        for i in range(len(row)):
            shift += weights[i] * (row[i] - origin)
        mean = moments[j, 0] = origin + shift
        for i in range(len(row)):
            row[i] -= mean
            squares += row[i] * row[i]
            # Magnitudes are in the order of their bits, and only a maximum of integers is SIMD.
            peak = max(peak, int(np.float64(abs(row[i])).view(np.int64)))
        step = max(np.int64(peak).view(np.float64) / _MOST_STEPS, 1e-300)
        moments[j, 1], moments[j, 2] = squares, step
        for i in range(len(row) if len(packed) else 0):
            packed[j, i] = np.rint(row[i] / step)
        for i in range(len(row) if len(coarse) else 0):
            coarse[j, i] = (packed[j, i] + COARSE_STEP // 2) // COARSE_STEP
    return 0.0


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
