"""Sixteen float32 numbers that Numba treats as one value.

A row is scored against all clusters of a view, or a forecast is cut into all bins of a column. Such
loops are too short for LLVM's vectoriser, so they are written on explicit vectors, which LLVM maps
to whatever registers the processor has. Arithmetic mixes vectors and scalars freely.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from crossgrain.core.kernels import inlined

VECTOR_SIZE = 16


_FLOATS = ir.VectorType(ir.FloatType(), VECTOR_SIZE)
_INTEGERS = ir.VectorType(ir.IntType(32), VECTOR_SIZE)
_LOG_2 = 0.6931471805599453
_BITS_OF_ROOT_HALF = 0x3F3504F3
_MANTISSA_BITS = 23
_EXPONENT_BIAS = 127


class _VectorType(types.Type):
    pass


_vector = _VectorType("SIMD")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _FLOATS)


def _elementwise(build: Callable[..., Any]) -> Callable[..., Any]:
    """Turn `build(builder, *vectors)` into Numba's code generator, spreading any scalars."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vectors = []
        for kind, value in zip(signature.args, arguments, strict=True):
            if kind != _vector:
                number = context.cast(builder, value, kind, types.float32)
                first = builder.insert_element(_FLOATS(None), number, ir.IntType(32)(0))
                value = builder.shuffle_vector(first, first, _INTEGERS(None))
            vectors.append(value)
        return build(builder, *vectors)

    return generate


def _define_operator(function: Any, instruction: str) -> None:
    type_callable(function)(lambda _: lambda a, b: _vector if _vector in (a, b) else None)
    generate = _elementwise(
        lambda builder, a, b: getattr(builder, instruction)(a, b, "", ["contract"])
    )
    for pair in (
        (_VectorType, _VectorType),
        (_VectorType, types.Number),
        (types.Number, _VectorType),
    ):
        lower_builtin(function, *pair)(generate)


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    kind = signature.args[0]
    array = context.make_array(kind)(context, builder, arguments[0])
    index = cgutils.unpack_tuple(builder, arguments[1])
    pointer = cgutils.get_item_pointer(context, builder, kind, array, index)
    return builder.bitcast(pointer, _FLOATS.as_pointer())


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """Read the vector that starts at a tuple `index` of a contiguous float32 array."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=4)

    return _vector(array, index), generate


@intrinsic
def store(_: Any, array: Any, index: Any, value: Any) -> Any:
    """Write the vector that `load` would read."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=4)

    return types.void(array, index, value), generate


@intrinsic
def count_from(_: Any, first: Any) -> Any:
    """Return first, first + 1, ..."""
    steps = _FLOATS([float(slot) for slot in range(VECTOR_SIZE)])
    return _vector(first), _elementwise(lambda builder, start: builder.fadd(start, steps))


@intrinsic
def if_equal(_: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    """Return `then` where left == right, and `otherwise` in the rest."""

    def build(builder: Any, a: Any, b: Any, yes: Any, no: Any) -> Any:
        return builder.select(builder.fcmp_ordered("==", a, b), yes, no)

    return _vector(left, right, then, otherwise), _elementwise(build)


def _larger(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


@intrinsic
def larger(_: Any, left: Any, right: Any) -> Any:
    """Return the larger of each two elements."""
    return _vector(left, right), _elementwise(_larger)


def _reduction(combine: Callable[[Any, Any, Any], Any]) -> Callable[..., Any]:
    def build(builder: Any, vector: Any) -> Any:
        for distance in (8, 4, 2, 1):
            partners = _INTEGERS([slot ^ distance for slot in range(VECTOR_SIZE)])
            vector = combine(builder, vector, builder.shuffle_vector(vector, vector, partners))
        return builder.extract_element(vector, ir.IntType(32)(0))

    return _elementwise(build)


@intrinsic
def highest(_: Any, value: Any) -> Any:
    """Return the largest element."""
    return types.float32(value), _reduction(_larger)


@intrinsic
def total(_: Any, value: Any) -> Any:
    """Return the sum of the elements."""
    return types.float32(value), _reduction(ir.IRBuilder.fadd)


@intrinsic
def _floor(_: Any, value: Any) -> Any:
    """Round down to an exponent that float32 can hold. Values must be below 128."""

    def build(builder: Any, vector: Any) -> Any:
        bias = _FLOATS(float(_EXPONENT_BIAS))
        biased = builder.fptosi(
            _larger(builder, builder.fadd(vector, bias), _FLOATS(0.0)), _INTEGERS
        )
        return builder.fsub(builder.sitofp(biased, _FLOATS), bias)

    return _vector(value), _elementwise(build)


@intrinsic
def _power_of_two(_: Any, exponent: Any) -> Any:
    """Return 2 to a whole power; -127 gives exactly 0."""

    def build(builder: Any, vector: Any) -> Any:
        biased = builder.add(builder.fptosi(vector, _INTEGERS), _INTEGERS(_EXPONENT_BIAS))
        return builder.bitcast(builder.shl(biased, _INTEGERS(_MANTISSA_BITS)), _FLOATS)

    return _vector(exponent), _elementwise(build)


@intrinsic
def _exponent(_: Any, value: Any) -> Any:
    """Return the whole number nearest to log₂ of a positive value."""

    def build(builder: Any, vector: Any) -> Any:
        shifted = builder.sub(builder.bitcast(vector, _INTEGERS), _INTEGERS(_BITS_OF_ROOT_HALF))
        return builder.sitofp(builder.ashr(shifted, _INTEGERS(_MANTISSA_BITS)), _FLOATS)

    return _vector(value), _elementwise(build)


@inlined
def log(value: Any, excess: Any) -> Any:
    """Return log(value), given also excess = value − 1, which keeps its digits near 1."""
    exponent = _exponent(value)
    rest = if_equal(exponent, 0.0, excess, value * _power_of_two(0.0 - exponent) - 1.0)
    s = rest / (rest + 2.0)
    square = s * s
    series = 2.0 + square * (2 / 3 + square * (2 / 5 + square * (2 / 7 + square * (2 / 9))))
    return s * series + exponent * _LOG_2


@inlined
def exp(value: Any) -> Any:
    """Return e to a power of at most 88; below −88 that is exactly 0."""
    exponent = _floor(value * (1 / _LOG_2) + 0.5)
    x = if_equal(exponent, -127.0, 0.0, value - exponent * _LOG_2)
    series = 1.0 + x * (
        1.0 + x * (1 / 2 + x * (1 / 6 + x * (1 / 24 + x * (1 / 120 + x * (1 / 720)))))
    )
    return series * _power_of_two(exponent)
