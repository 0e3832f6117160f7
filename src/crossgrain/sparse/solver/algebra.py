"""Vector operations and dense factorisations, in forms that compile quickly.

BLAS and LAPACK are called directly: Numba's own `np.linalg` takes seconds to compile and cannot
work in place, and each copy of even a small loop costs LLVM more than a call does. Matrices are
flat and stored row by row.
"""

from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import get_cython_function_address, intrinsic

from crossgrain.core.arrays import Floats
from crossgrain.core.kernels import inlined, vectorized


def _fortran(module: str, routine: str, result: Any = types.void) -> Any:
    """Make one of SciPy's routines callable from cached kernels, with a tuple of arguments."""
    symbol = f"crossgrain_{routine}"
    binding.add_symbol(symbol, get_cython_function_address(f"scipy.linalg.{module}", routine))

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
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
        returned = ir.VoidType() if result == types.void else ir.DoubleType()
        prototype = ir.FunctionType(returned, [cgutils.voidptr_t] * len(pointers))
        function = cgutils.get_or_insert_function(builder.module, prototype, symbol)
        answer = builder.call(function, pointers)
        return None if result == types.void else answer

    return intrinsic(lambda _, arguments: (result(arguments), generate))


_ddot = _fortran("cython_blas", "ddot", types.float64)
_daxpy = _fortran("cython_blas", "daxpy")
_dcopy = _fortran("cython_blas", "dcopy")
_dsyrk = _fortran("cython_blas", "dsyrk")
_ssyrk = _fortran("cython_blas", "ssyrk")
_dpotrf = _fortran("cython_lapack", "dpotrf")
_dsyev = _fortran("cython_lapack", "dsyev")
# Fortran sees our matrices transposed, so its upper triangle is our lower one.
_UPPER, _TRANSPOSE, _VECTORS = b"UTV"


@vectorized
def dot(left: Floats, right: Floats) -> float:
    return _ddot((len(left), left, 1, right, 1))


@inlined
def short_dot(left: Floats, right: Floats) -> float:
    """`dot` for a group's few entries, where a call would cost more than the sum."""
    total = 0.0
    for i in range(len(left)):
        total += left[i] * right[i]
    return total


@vectorized
def add(scale: float, source: Floats, out: Floats) -> None:
    _daxpy((source.size, scale, source, 1, out, 1))


@vectorized
def copy(source: Floats, out: Floats) -> None:
    _dcopy((source.size, source, 1, out, 1))


@vectorized
def clear(out: Floats) -> None:
    for i in range(len(out)):
        out[i] = 0.0


@vectorized
def add_gram(sign: float, rows: Floats, length: int, out: Floats, stride: int) -> None:
    """Add the products of the first `length` entries of `rows` to the lower triangle of `out`."""
    _dsyrk((_UPPER, _TRANSPOSE, len(rows), length, sign, rows, rows.shape[1], 1.0, out, stride))


@vectorized
def write_single_gram(rows: np.ndarray, length: int, out: np.ndarray) -> None:
    """As `add_gram` in single precision, but overwriting a square `out`."""
    (size, stride), one, zero = rows.shape, np.float32(1), np.float32(0)
    _ssyrk((_UPPER, _TRANSPOSE, size, length, one, rows, stride, zero, out, size))


@vectorized
def eigendecompose(matrix: Floats, values: Floats, work: Floats) -> None:
    """Replace a flat symmetric matrix by its eigenvectors, one to a row, smallest value first."""
    _dsyev((_VECTORS, _UPPER, len(values), matrix, len(values), values, work, len(work), 0))


@vectorized
def factorise(matrix: Floats, size: int) -> None:
    """Replace the lower triangle of a flat matrix by its Cholesky factor.

    The diagonal is kept inverted, since each step of a solution would wait for its division.
    """
    if size == 1:
        matrix[0] = np.sqrt(matrix[0])
    else:
        _dpotrf((_UPPER, size, matrix, size, 0))
    for i in range(size):
        matrix[i * size + i] = 1 / matrix[i * size + i]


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
        tangent = spill * row[i]
        cosine = 1 / np.sqrt(1 + tangent * tangent)
        cosines[i], sines[i], row[i] = cosine, cosine * tangent, cosine * row[i]


@vectorized
def solve_factorised(factor: Floats, vector: Floats) -> None:
    """Replace `vector` by (L·L')⁻¹·vector."""
    size = len(vector)
    for i in range(size):
        row, total = factor[i * size :], vector[i]
        for j in range(i):
            total -= row[j] * vector[j]
        vector[i] = total * row[i]
    for i in range(size - 1, -1, -1):
        row = factor[i * size :]
        value = vector[i] = vector[i] * row[i]
        for j in range(i):
            vector[j] -= value * row[j]
