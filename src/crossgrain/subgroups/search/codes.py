"""A condition as one integer, which is how kernels see it.

Bin 0 of a column holds its missing cells, and bins 1, 2, ... its values. A condition is a run of
bins or a set of bins. Its column takes the highest bits, so that a sorted line of conditions,
padded with NONE, is the one spelling of a description.

These functions run as plain Python too.
"""

import numpy as np

from crossgrain.core.kernels import shared

NONE = 2**62

# The conditions that a column offers, beside "is missing".
EQUALS, INTERVALS, SETS = range(3)

# A set draws on this many bins; the rarer labels of a column stand only alone.
SET_BINS = 39

# See `shape_of`.
IS_MISSING, IS_NOT_MISSING, ONE_TERM = range(3)
N_SHAPES = SET_BINS + 2

_IS_SET = 1 << (SET_BINS + 1)
_COLUMN_SHIFT = SET_BINS + 2
_BIN_BITS = 20
_BIN_MASK = (1 << _BIN_BITS) - 1


@shared
def run_code(column: int, first: int, last: int) -> int:
    return column << _COLUMN_SHIFT | first << _BIN_BITS | last


@shared
def set_code(column: int, members: int) -> int:
    """Bit b of `members` stands for bin b."""
    return column << _COLUMN_SHIFT | _IS_SET | members


@shared
def column_of(code: int) -> int:
    return code >> _COLUMN_SHIFT


@shared
def has_bin(code: int, index: int) -> bool:
    if code & _IS_SET:
        return index <= SET_BINS and code >> index & 1 == 1
    return code >> _BIN_BITS & _BIN_MASK <= index <= code & _BIN_MASK


@shared
def first_bin(code: int) -> int:
    return next_bin(code, np.int64(-1))


@shared
def next_bin(code: int, after: int) -> int:
    """The condition's first bin above `after`, or -1."""
    index = after + 1
    if not code & _IS_SET:
        index = max(index, code >> _BIN_BITS & _BIN_MASK)
        return index if index <= code & _BIN_MASK else -1
    rest = (code & (_IS_SET - 1)) >> index
    while rest and not rest & 1:
        rest >>= 1
        index += 1
    return index if rest else -1


@shared
def contains(code: int, other: int) -> bool:
    """Whether `code` is `other` with more bins, both being sets or runs with the same start."""
    if code & _IS_SET:
        return (
            column_of(code) == column_of(other) and other & _IS_SET != 0 and code & other == other
        )
    return code >> _BIN_BITS == other >> _BIN_BITS and code >= other


@shared
def shape_of(code: int, form: int, n_values: int) -> int:
    """Class a condition by what it takes to write down: its cost depends on nothing else.

    0 is "is missing", 1 is "is not missing", and 1 + t has t values or cut points. A set is
    written as its complement if that is shorter.
    """
    if code & _IS_SET:
        size, members = 0, code & (_IS_SET - 1)
        while members:
            members &= members - 1
            size += 1
        return 1 + min(size, n_values - size)
    first, last = code >> _BIN_BITS & _BIN_MASK, code & _BIN_MASK
    if first == 0:
        return 0
    if form == INTERVALS:
        return 1 + (first > 1) + (last < n_values)
    return 2 if first == last else 1


@shared
def last_of_run(code: int) -> int:
    return code & _BIN_MASK


def bins_of(code: int) -> list[int]:
    if code & _IS_SET:
        return [index for index in range(1, SET_BINS + 1) if code >> index & 1]
    return list(range(code >> _BIN_BITS & _BIN_MASK, (code & _BIN_MASK) + 1))
