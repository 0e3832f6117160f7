"""Sets of rows as bitsets, 64 rows to a word."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from crossgrain.core.arrays import Codes, Floats, Ints, Mask
from crossgrain.core.kernels import inlined, kernel

Bits = NDArray[np.uint64]


def n_words(n_rows: int) -> int:
    """The length of a bitset: whole cache lines of eight words."""
    return (n_rows + 511) // 512 * 8


def empty_bitsets(n_lines: int, width: int) -> Bits:
    """Allocate bitsets that start on cache lines, which long ones are read much faster from."""
    words = np.empty(n_lines * width + 7, dtype=np.uint64)
    return words[-words.ctypes.data % 64 // 8 :][: n_lines * width].reshape(n_lines, width)


def pack(mask: Mask) -> Bits:
    """Turn one truth value per row into a bitset."""
    packed = np.zeros(8 * n_words(len(mask)), dtype=np.uint8)
    packed[: (len(mask) + 7) // 8] = np.packbits(mask, bitorder="little")
    return packed.view(np.uint64)


def unpack(bits: Bits) -> Mask:
    """Turn a bitset into one truth value per row, padded with False to whole words."""
    return np.unpackbits(bits.view(np.uint8), bitorder="little").view(np.bool_)


def rows_of(bits: Bits) -> Ints:
    return np.flatnonzero(unpack(bits))


def count(bits: Bits) -> Any:
    """Count the rows of a bitset, or of each in a stack."""
    return np.add.reduce(np.bitwise_count(bits), -1, np.int64)


def count_shared(first: Bits, second: Bits) -> Floats:
    """Count the rows that each bitset of one stack shares with each of another."""
    counts = np.empty((len(first), len(second)))
    _count_shared(first, second, counts)
    return counts


@intrinsic
def popcount(typing_context: Any, word: Any) -> Any:
    return types.int64(types.uint64), lambda _, builder, __, words: builder.ctpop(words[0])


@intrinsic
def lowest_bit(typing_context: Any, word: Any) -> Any:
    """The position of the lowest bit of a word that is not zero."""
    never_zero = ir.Constant(ir.IntType(1), 1)
    return types.int64(word), lambda _, builder, __, words: builder.cttz(words[0], never_zero)


@intrinsic
def _matches(typing_context: Any, codes: Any, word: Any, code: Any) -> Any:
    """One word of the bitset of `codes == code`.

    LLVM does not find this vector comparison in a loop, which takes six times as long.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        block = ir.VectorType(ir.IntType(16), 64)
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        address = builder.gep(builder.bitcast(data, block.as_pointer()), [arguments[1]])
        empty, lanes = ir.Constant(block, None), ir.VectorType(ir.IntType(32), 64)
        first = builder.insert_element(empty, arguments[2], ir.IntType(32)(0))
        wanted = builder.shuffle_vector(first, empty, ir.Constant(lanes, None))
        equal = builder.icmp_signed("==", builder.load(address, align=2), wanted)
        return builder.bitcast(equal, ir.IntType(64))

    return types.uint64(codes, types.int64, types.int16), generate


@kernel
def pack_codes(codes: Codes, starts: Ints, lowest: int, bitsets: Bits) -> None:
    """Write a bitset for each code of each column, from code `lowest` up.

    `codes` has a line per column, padded to whole words. Column j owns the lines of `bitsets`
    from `starts[j]` to `starts[j + 1]`.
    """
    width = bitsets.shape[1]
    for column in range(len(starts) - 1):
        cells = codes[column]
        for block in range(0, width, 128):  # 16 KB of cells, which stay in the cache.
            for line in range(starts[column], starts[column + 1]):
                code = np.int16(lowest + line - starts[column])
                words = bitsets[line][block : block + 128]
                for word in range(len(words)):
                    words[word] = _matches(cells, block + word, code)


@inlined
def count_both(first: Bits, second: Bits) -> int:
    total = 0
    for word in range(len(first)):
        total += popcount(first[word] & second[word])
    return total


@kernel
def _count_shared(first: Bits, second: Bits, counts: Floats) -> None:
    for i in range(len(first)):
        for j in range(len(second)):
            counts[i, j] = count_both(first[i], second[j])
