"""Products with some of a matrix's rows: where the solver spends its time.

They wait on memory, not on arithmetic. So they read four rows at a time, rows start on cache
lines, and a large matrix is packed into 32-bit integers, which are half the size of doubles and
keep seven more bits of a column's range than single-precision numbers do.
"""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from crossgrain.core.arrays import Floats, Ints
from crossgrain.core.kernels import pasted, vectorized
from crossgrain.sparse.solver.algebra import dot

_CACHE_LINE = 64
# The cells that one turn of a vectorised loop takes. A shorter last turn costs several whole ones.
_STRIDE = 32


class Matrix(NamedTuple):
    """Row r is steps[r] times that of `plain` or of `packed`, whichever is not empty."""

    plain: Floats
    packed: NDArray[np.int32]
    steps: Floats

    @classmethod
    def of(cls, plain: Floats) -> Self:
        return cls(plain, np.empty((0, 0), np.int32), np.ones(len(plain)))

    @classmethod
    def blank(cls, n_rows: int, length: int, *, packed: bool) -> Self:
        """Return zeros, with rows padded to whole strides."""
        shape = n_rows, length + -length % _STRIDE
        if packed:
            return cls(np.empty((0, 0)), aligned_zeros(shape, np.int32), np.ones(n_rows))
        return cls.of(aligned_zeros(shape))

    def store(self, part: slice, rows: Floats) -> None:
        """Write these rows, which are overwritten meanwhile."""
        if self.packed.size:
            peaks = np.maximum(rows.max(axis=1), -rows.min(axis=1))
            self.steps[part] = np.maximum(peaks / np.iinfo(np.int32).max, 1e-300)
            rows *= 1 / self.steps[part, None]
            np.rint(rows, out=self.packed[part, : rows.shape[1]], casting="unsafe")
        else:
            self.plain[part, : rows.shape[1]] = rows


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike = np.float64) -> np.ndarray:
    """Return zeros that start on a cache line."""
    size = np.dtype(dtype).itemsize * int(np.prod(shape))
    raw = np.zeros(size + _CACHE_LINE, np.uint8)
    return raw[-raw.ctypes.data % _CACHE_LINE :][:size].view(dtype).reshape(shape)


@pasted
def add_rows(
    matrix: Matrix, rows: Ints, first: int, scales: Floats, weights: Floats, out: Floats
) -> None:
    """out[k] += weights·Σ scales[row, k]·matrix[row, first:], with `scales` flat."""
    if len(matrix.packed):
        _add_rows(matrix.packed, matrix.steps, rows, first, scales, weights, out)
    else:
        _add_rows(matrix.plain, matrix.steps, rows, first, scales, weights, out)


@pasted
def dot_rows(matrix: Matrix, rows: Ints, first: int, vectors: Floats, out: Floats) -> None:
    """out[row, k] = matrix[row, first:]·vectors[k], with `out` flat."""
    if len(matrix.packed):
        _dot_rows(matrix.packed, matrix.steps, rows, first, vectors, out)
    else:
        _dot_rows(matrix.plain, matrix.steps, rows, first, vectors, out)


@pasted
def add_row(matrix: Matrix, row: int, scale: float, weights: Floats, out: Floats) -> None:
    """`add_rows` for one row and one output, without the cost of setting up for four."""
    if len(matrix.packed):
        _add_row(matrix.packed[row], matrix.steps[row] * scale, weights, out)
    else:
        _add_row(matrix.plain[row], scale, weights, out)


@pasted
def dot_row(matrix: Matrix, row: int, vector: Floats) -> float:
    """`dot_rows` for one row and one vector."""
    if len(matrix.packed):
        return matrix.steps[row] * dot(vector, matrix.packed[row])
    return dot(vector, matrix.plain[row])


@vectorized
def _add_row(cells: np.ndarray, scale: float, weights: Floats, out: Floats) -> None:
    for i in range(len(out)):
        out[i] += weights[i] * (scale * cells[i])


@vectorized
def weigh_row(matrix: Matrix, row: int, first: int, weights: Floats, out: Floats) -> None:
    """out = weights·matrix[row, first:], entry by entry."""
    step = matrix.steps[row]
    if len(matrix.packed):
        packed = matrix.packed[row, first:]
        for i in range(len(weights)):
            out[i] = step * weights[i] * packed[i]
    else:
        plain = matrix.plain[row, first:]
        for i in range(len(weights)):
            out[i] = weights[i] * plain[i]


@vectorized
def _four(rows: Ints, at: int) -> tuple[int, int, int, int]:
    """Return the next four rows, repeating the last one if the list ends first."""
    last = len(rows) - 1
    return rows[at], rows[min(at + 1, last)], rows[min(at + 2, last)], rows[min(at + 3, last)]


@vectorized
def _add_rows(
    cells: np.ndarray,
    steps: Floats,
    rows: Ints,
    first: int,
    scales: Floats,
    weights: Floats,
    out: Floats,
) -> None:
    width, length = out.shape
    for at in range(0, len(rows), 4):
        a, b, c, d = _four(rows, at)
        xa, xb, xc, xd = cells[a][first:], cells[b][first:], cells[c][first:], cells[d][first:]
        for k in range(width):
            target, sa = out[k], steps[a] * scales[a * width + k]
            if a == d:
                _add_row(xa, sa, weights, target)
                continue
            sb = steps[b] * scales[b * width + k]
            sc = steps[c] * scales[c * width + k] if c != b else 0.0
            sd = steps[d] * scales[d * width + k] if d != c else 0.0
            for i in range(length):
                target[i] += weights[i] * (sa * xa[i] + sb * xb[i] + sc * xc[i] + sd * xd[i])


@vectorized
def _dot_rows(
    cells: np.ndarray, steps: Floats, rows: Ints, first: int, vectors: Floats, out: Floats
) -> None:
    width, length = vectors.shape
    for at in range(0, len(rows), 4):
        a, b, c, d = _four(rows, at)
        xa, xb, xc, xd = cells[a][first:], cells[b][first:], cells[c][first:], cells[d][first:]
        for k in range(width):
            vector = vectors[k]
            sa = sb = sc = sd = 0.0
            if a == d:
                sa = dot(vector, xa)
            else:
                for i in range(length):
                    sa += xa[i] * vector[i]
                    sb += xb[i] * vector[i]
                    sc += xc[i] * vector[i]
                    sd += xd[i] * vector[i]
                out[b * width + k], out[c * width + k] = steps[b] * sb, steps[c] * sc
                out[d * width + k] = steps[d] * sd
            out[a * width + k] = steps[a] * sa
