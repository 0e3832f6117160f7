"""The linear algebra that the kernels spend their time in.

The products take a list of rows, because the groups in use lie scattered through the matrix.
They read four rows at a time, which is what keeps up with the cache. LAPACK is called directly:
Numba's own `np.linalg` takes seconds to compile and cannot work in place.
"""

from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import get_cython_function_address, intrinsic

from crossgrain.core.arrays import Floats, Ints

# Kernels that only other kernels call are cached with their caller, and need no Python wrapper.
INNER: dict[str, Any] = {
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "nsz", "arcp"},
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
    "_nrt": True,
}
# Those that allocate nothing also skip reference counts, which cost more than a small group does.
LEAF: dict[str, Any] = INNER | {"_nrt": False}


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


@njit(**LEAF)
def dot(left: Floats, right: Floats) -> float:
    total = 0.0
    for i in range(len(left)):
        total += left[i] * right[i]
    return total


@njit(**LEAF)
def add(scale: float, source: Floats, out: Floats) -> None:
    for i in range(len(source)):
        out[i] += scale * source[i]


@njit(**LEAF)
def copy(source: Floats, out: Floats) -> None:
    for i in range(len(source)):
        out[i] = source[i]


@njit(**LEAF)
def clear(out: Floats) -> None:
    for i in range(len(out)):
        out[i] = 0.0


@njit(**LEAF)
def add_rows(matrix: Floats, rows: Ints, first: int, scales: Floats, out: Floats) -> None:
    """out[k] += Σ scales[row, k]·matrix[row, first:], with `scales` flat."""
    width, length = out.shape
    whole = len(rows) - len(rows) % 4
    for at in range(0, whole, 4):
        a, b, c, d = rows[at], rows[at + 1], rows[at + 2], rows[at + 3]
        xa, xb, xc, xd = matrix[a, first:], matrix[b, first:], matrix[c, first:], matrix[d, first:]
        for k in range(width):
            sa, sb = scales[a * width + k], scales[b * width + k]
            sc, sd = scales[c * width + k], scales[d * width + k]
            target = out[k]
            for i in range(length):
                target[i] += sa * xa[i] + sb * xb[i] + sc * xc[i] + sd * xd[i]
    for at in range(whole, len(rows)):
        for k in range(width):
            add(scales[rows[at] * width + k], matrix[rows[at], first : first + length], out[k])


@njit(**LEAF)
def dot_rows(matrix: Floats, rows: Ints, first: int, vectors: Floats, out: Floats) -> None:
    """out[row, k] = matrix[row, first:]·vectors[k], with `out` flat."""
    width, length = vectors.shape
    whole = len(rows) - len(rows) % 4
    for at in range(0, whole, 4):
        a, b, c, d = rows[at], rows[at + 1], rows[at + 2], rows[at + 3]
        xa, xb, xc, xd = matrix[a, first:], matrix[b, first:], matrix[c, first:], matrix[d, first:]
        for k in range(width):
            vector = vectors[k]
            sa = sb = sc = sd = 0.0
            for i in range(length):
                sa += xa[i] * vector[i]
                sb += xb[i] * vector[i]
                sc += xc[i] * vector[i]
                sd += xd[i] * vector[i]
            out[a * width + k], out[b * width + k] = sa, sb
            out[c * width + k], out[d * width + k] = sc, sd
    for at in range(whole, len(rows)):
        for k in range(width):
            out[rows[at] * width + k] = dot(vectors[k], matrix[rows[at], first:])


@njit(**LEAF)
def add_gram(rows: Floats, length: int, out: Floats) -> None:
    """Add the products of the first `length` entries of `rows` to the lower triangle of `out`."""
    size, stride = rows.shape
    _dsyrk((_UPPER, _TRANSPOSE, size, length, 1.0, rows, stride, 1.0, out, size))


@njit(**INNER)
def eigendecompose(matrix: Floats, values: Floats) -> None:
    """Replace a flat symmetric matrix by its eigenvectors, one to a row, smallest value first."""
    size = len(values)
    work = np.empty(2 * size * size + 40 * size + 1)
    pivots = np.empty(5 * size + 4, np.int64)
    _dsyevd((_VECTORS, _UPPER, size, matrix, size, values, work, len(work), pivots, len(pivots), 0))


@njit(**LEAF)
def factorise(matrix: Floats, size: int) -> None:
    """Replace the lower triangle of a flat matrix by its Cholesky factor."""
    if size == 1:
        matrix[0] = np.sqrt(matrix[0])
    else:
        _dpotrf((_UPPER, size, matrix, size, 0))


@njit(**LEAF)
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
