"""Small vector operations and dense factorisations, in forms that compile quickly.

LAPACK is called directly: Numba's own `np.linalg` takes seconds to compile and cannot work in
place. Matrices are flat and stored row by row.
"""

from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import get_cython_function_address, intrinsic

from crossgrain.core.arrays import Floats, Ints
from crossgrain.core.kernels import vectorized


def _fortran(module: str, routine: str) -> Any:
    """Make one of SciPy's routines callable from cached kernels, with a tuple of arguments."""
    symbol = f"crossgrain_{routine}"
    binding.add_symbol(symbol, get_cython_function_address(f"scipy.linalg.{module}", routine))

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        pointers = []
        for kind, value in zip(
            signature.args[0], cgutils.unpack_tuple(builder, values[0]), strict=True
        ):
            if isinstance(kind, types.Array):
                pointer = context.make_array(kind)(context, builder, value).data
            elif isinstance(kind, types.Integer):
                narrow = context.cast(builder, value, kind, types.int32)
                pointer = cgutils.alloca_once_value(builder, narrow)
            else:
                pointer = cgutils.alloca_once_value(builder, value)
            pointers.append(builder.bitcast(pointer, cgutils.voidptr_t))
        prototype = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t] * len(pointers))
        builder.call(cgutils.get_or_insert_function(builder.module, prototype, symbol), pointers)

    return intrinsic(lambda _, arguments: (types.void(arguments), generate))


_dsyrk = _fortran("cython_blas", "dsyrk")
_dpotrf = _fortran("cython_lapack", "dpotrf")
_dsyevd = _fortran("cython_lapack", "dsyevd")
# Fortran sees our matrices transposed, so its upper triangle is our lower one.
_UPPER, _TRANSPOSE, _VECTORS = b"UTV"


# Each use of `np.empty` is compiled by itself, so all go through these two.
@vectorized(allocates=True)
def floats(length: int) -> Floats:
    return np.empty(length)


@vectorized(allocates=True)
def ints(length: int) -> Ints:
    return np.empty(length, np.int64)


@vectorized
def dot(left: Floats, right: np.ndarray) -> float:
    total = 0.0
    for i in range(len(left)):
        total += left[i] * right[i]
    return total


@vectorized
def add(scale: float, source: Floats, out: Floats) -> None:
    for i in range(len(source)):
        out[i] += scale * source[i]


@vectorized
def copy(source: Floats, out: Floats) -> None:
    for i in range(len(source)):
        out[i] = source[i]


@vectorized
def clear(out: Floats) -> None:
    for i in range(len(out)):
        out[i] = 0.0


@vectorized
def add_each(scale: float, source: Floats, out: Floats) -> None:
    """As `add`, for each row of a matrix."""
    for k in range(len(source)):
        add(scale, source[k], out[k])


@vectorized
def clear_rows(out: Floats) -> None:
    for k in range(len(out)):
        clear(out[k])


@vectorized
def add_gram(rows: Floats, length: int, out: Floats) -> None:
    """Add the products of the first `length` entries of `rows` to the lower triangle of `out`."""
    size, stride = rows.shape
    _dsyrk((_UPPER, _TRANSPOSE, size, length, 1.0, rows, stride, 1.0, out, size))


@vectorized(allocates=True)
def eigendecompose(matrix: Floats, values: Floats) -> None:
    """Replace a flat symmetric matrix by its eigenvectors, one to a row, smallest value first."""
    size = len(values)
    work = floats(2 * size * size + 40 * size + 1)
    pivots = ints(5 * size + 4)
    _dsyevd((_VECTORS, _UPPER, size, matrix, size, values, work, len(work), pivots, len(pivots), 0))


@vectorized
def factorise(matrix: Floats, size: int) -> None:
    """Replace the lower triangle of a flat matrix by its Cholesky factor."""
    if size == 1:
        matrix[0] = np.sqrt(matrix[0])
    else:
        _dpotrf((_UPPER, size, matrix, size, 0))


@vectorized
def unfactorise(factor: Floats, place: int, cosines: Floats, sines: Floats) -> None:
    """Make `factor` that of the matrix without one row and column, which become the identity's.

    The column is rotated into those after it. The other arguments are scratch, of the same size.
    """
    size = len(cosines)
    clear(factor[place * size : place * size + place])
    factor[place * size + place] = 1.0
    for i in range(place + 1, size):
        row = factor[i * size :]
        spill, row[place] = row[place], 0.0
        for j in range(place + 1, i):
            row[j], spill = (
                cosines[j] * row[j] + sines[j] * spill,
                cosines[j] * spill - sines[j] * row[j],
            )
        length = np.sqrt(row[i] ** 2 + spill**2)
        cosines[i], sines[i], row[i] = row[i] / length, spill / length, length


@vectorized
def solve_factorised(factor: Floats, vector: Floats) -> None:
    """Replace `vector` by (L·L')⁻¹·vector."""
    size = len(vector)
    for i in range(size):
        row = factor[i * size :]
        vector[i] = (vector[i] - dot(row[:i], vector)) / row[i]
    for i in range(size - 1, -1, -1):
        row = factor[i * size :]
        vector[i] /= row[i]
        add(-vector[i], row[:i], vector)
