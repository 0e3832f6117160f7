"""From a description to its rows, and from rows to a histogram of every column.

A *histogram* is a flat array with a line for each of the totals that `measures` lists, and in each
line a place for every bin from some first column on. Without a baseline, it ends after the
observed weights.

Rows that count alike are counted 64 at a time, by popcount. Weighted rows, and covers with too few
rows to repay a pass over every word, are visited one by one.
"""

from typing import Any, NamedTuple

import numpy as np

from crossgrain.core.arrays import Codes, Floats, Ints, Mask
from crossgrain.core.kernels import helper, inlined, kernel, shared
from crossgrain.subgroups.bits import (
    Bits,
    count_both,
    empty_bitsets,
    lowest_bit,
    n_words,
    pack,
    pack_codes,
    popcount,
)
from crossgrain.subgroups.search.codes import NONE, column_of, first_bin, has_bin, next_bin

# Words are read in blocks that stay in the fastest cache.
BLOCK_WORDS = 1024
BLOCK_ROWS = 4096


class Bins(NamedTuple):
    """A table's cells, binned.

    Attributes
    ----------
    cells
        Each cell's bin less one, with a line per column.
    starts
        Where each column's bins start among all bins, and where the last column's end.
    bitsets
        The rows of each bin, for the first `n_packed` columns. The others have too many bins.
    forms
        EQUALS, INTERVALS or SETS, by column.
    sources
        Columns here that are views of one column of the table have the same number.
    """

    cells: Codes
    starts: Ints
    bitsets: Bits
    n_packed: int
    forms: Ints
    sources: Ints


class Outcomes(NamedTuple):
    """What each row adds to the totals.

    Attributes
    ----------
    labels, class_bits
        Each row's class, and each class's rows.
    weights
        Empty if all are 1.
    weights_are_rows
        Whether a row of weight w stands for w rows.
    baseline
        A line per row: the probability of each class, then the loss. Empty if there is none.
    mix
        Empty for classes. Otherwise there are none, and `baseline` holds each row's u and v. It
        adds mix₀·u + mix₁·v to the observed weight and mix₂·v to the expected. Its loss is χ²,
        times mix₃ if it lies below what was expected.
    """

    labels: Codes
    class_bits: Bits
    weights: Floats
    weights_are_rows: bool
    baseline: Floats
    mix: Floats


class Scratch(NamedTuple):
    cover: Bits
    by_class: Bits
    rows: np.ndarray
    places: np.ndarray
    amounts: Floats


def make_scratch(outcomes: Outcomes) -> Scratch:
    n_classes, width = outcomes.class_bits.shape
    rows, places = np.empty((2, BLOCK_ROWS + 64), dtype=np.uint32)
    by_class = empty_bitsets(n_classes, min(width, BLOCK_WORDS))
    return Scratch(
        np.empty(width, np.uint64), by_class, rows, places, np.empty(4 * (BLOCK_ROWS + 64))
    )


def restricted(bins: Bins, outcomes: Outcomes, rows: Ints) -> tuple[Bins, Outcomes]:
    """The bins and the outcomes of some rows alone."""
    width = n_words(len(rows))
    cells = bins.cells.take(np.pad(rows, (0, 64 * width - len(rows))), axis=1)
    bitsets = empty_bitsets(len(bins.bitsets), width)
    pack_codes(cells, bins.starts[: bins.n_packed + 1], -1, bitsets)
    taken: Any = (
        part[rows] if len(part) else part
        for part in (outcomes.labels, outcomes.weights, outcomes.baseline)
    )
    labels, weights, baseline = taken
    class_bits = np.array([pack(labels == j) for j in range(len(outcomes.class_bits))], np.uint64)
    return bins._replace(cells=cells, bitsets=bitsets), outcomes._replace(
        labels=labels, class_bits=class_bits.reshape(-1, width), weights=weights, baseline=baseline
    )


@kernel
def fill_covers(bins: Bins, scope: Bits, descriptions: Ints, covers: Bits) -> None:
    """Write the rows of `scope` that meet each description."""
    for i in range(len(descriptions)):
        fill_cover(bins, scope, descriptions[i], covers[i])


@helper
def fill_cover(bins: Bins, scope: Bits, description: Ints, cover: Bits) -> None:
    for word in range(len(cover)):
        cover[word] = scope[word]
    for position in range(len(description)):
        code = description[position]
        if code == NONE:
            break
        column = column_of(code)
        if column >= bins.n_packed:
            _keep_matching_rows(bins.cells[column], code, cover)
            continue
        start, first = bins.starts[column], first_bin(code)
        single = next_bin(code, first) < 0
        flip = np.uint64(0) if single else ~np.uint64(0)
        for index in range(bins.starts[column + 1] - start):
            # One bin is kept; of several, every other bin is removed.
            if index == first if single else not has_bin(code, index):
                bitset = bins.bitsets[start + index]
                for word in range(len(cover)):
                    cover[word] &= bitset[word] ^ flip


@inlined
def _keep_matching_rows(cells: Codes, code: int, cover: Bits) -> None:
    for word in range(len(cover)):
        rest = cover[word]
        while rest:
            bit = lowest_bit(rest)
            rest &= rest - np.uint64(1)
            cover[word] ^= np.uint64(not has_bin(code, cells[64 * word + bit] + 1)) << np.uint64(
                bit
            )


@helper
def fill_histograms(
    bins: Bins,
    outcomes: Outcomes,
    wanted: Mask,
    first: int,
    split: Ints,
    scratch: Scratch,
    histograms: Floats,
) -> int:
    """Count `scratch.cover` in the columns from `first` on, and return the work that it took.

    There is one histogram for each combination of bins of the columns of the conditions `split`.
    A bin that is not `wanted` may stay empty.
    """
    n_classes, n_columns, length = len(outcomes.class_bits), len(bins.forms), len(scratch.cover)
    width = bins.starts[n_columns] - bins.starts[first]
    for place in range(len(histograms)):
        histograms[place] = 0.0
    n_rows = count_both(scratch.cover, scratch.cover)
    work = length + len(histograms) // 4
    if n_rows == 0 or width == 0:
        return work

    # Each cell that is read from a sparse cover of a long table is a cache miss.
    cell_work = 3 if length > 4096 and n_rows < 4 * length else 1
    alike = len(outcomes.weights) == 0 and len(outcomes.baseline) == 0
    if alike and len(split) == 0 and first < bins.n_packed:
        n_wanted = 0
        for index in range(bins.starts[first], bins.starts[bins.n_packed]):
            n_wanted += wanted[index]
        popcount_work = n_wanted * n_classes * (3 + length // 12)
        if popcount_work < n_rows * cell_work * (bins.n_packed - first + 3):
            _count_words(bins, outcomes.class_bits, wanted, first, scratch, histograms)
            first = bins.n_packed
            work += popcount_work
    if first < n_columns:
        n_passes = _visit_rows(bins, outcomes, first, width, split, scratch, histograms)
        work += n_rows * n_passes * cell_work * (n_columns - first + 3)

    if outcomes.weights_are_rows:
        for start in range(0, len(histograms), n_lines(outcomes) * width):
            for j in range(n_classes):
                add(histograms[start : start + width], histograms[start + (1 + j) * width :])
    return work


@shared
def n_lines(outcomes: Outcomes) -> int:
    """The number of lines in a histogram."""
    return 4 if len(outcomes.mix) else 1 + len(outcomes.class_bits) + outcomes.baseline.shape[1]


@inlined
def add(target: Floats, source: Floats) -> None:
    for place in range(len(target)):
        target[place] += source[place]


@inlined
def _count_words(
    bins: Bins, class_bits: Bits, wanted: Mask, first: int, scratch: Scratch, histogram: Floats
) -> None:
    base, n_classes = bins.starts[first], len(class_bits)
    width = len(wanted) - base
    for block in range(0, len(scratch.cover), BLOCK_WORDS):
        cover = scratch.cover[block : block + BLOCK_WORDS]
        for j in range(n_classes):
            members, part = class_bits[j][block:], scratch.by_class[j]
            for word in range(len(cover)):
                part[word] = cover[word] & members[word]
        for index in range(base, bins.starts[bins.n_packed]):
            if not wanted[index]:
                continue
            bitset = bins.bitsets[index][block:]
            for j in range(0, n_classes, 2):  # Two classes to a pass; an odd last one twice.
                other = min(j + 1, n_classes - 1)
                left, right = scratch.by_class[j], scratch.by_class[other]
                n_left = n_right = 0
                for word in range(len(cover)):
                    n_left += popcount(left[word] & bitset[word])
                    n_right += popcount(right[word] & bitset[word])
                histogram[(1 + j) * width + index - base] += n_left
                histogram[(1 + other) * width + index - base] += n_right * (other - j)


@inlined
def _visit_rows(
    bins: Bins,
    outcomes: Outcomes,
    first: int,
    width: int,
    split: Ints,
    scratch: Scratch,
    histogram: Floats,
) -> int:
    """Add each row to the bins that it falls in, and return the number of passes that took.

    Pass 0 adds the weights to their classes, pass 1 counts rows, and later ones add the baseline.
    Scores and weights take one pass, which is about as long as two others.
    """
    rows, places, amounts = scratch.rows, scratch.places, scratch.amounts
    n_classes, base = len(outcomes.class_bits), bins.starts[len(bins.forms)] - width
    mix = outcomes.mix
    n_passes = 1 if len(mix) else 2 + outcomes.baseline.shape[1]
    word = 0
    while word < len(scratch.cover):
        n_rows = 0
        while word < len(scratch.cover) and n_rows < BLOCK_ROWS:
            rest = scratch.cover[word]
            while rest:
                rows[n_rows] = 64 * word + lowest_bit(rest)
                rest &= rest - np.uint64(1)
                n_rows += 1
            word += 1
        for step in range(n_passes):
            if step == 1 and outcomes.weights_are_rows:
                continue
            for i in range(n_rows):
                weight = outcomes.weights[rows[i]] if len(outcomes.weights) else 1.0
                if len(mix):
                    u, v = outcomes.baseline[rows[i], 0], outcomes.baseline[rows[i], 1]
                    seen, usual = mix[0] * u + mix[1] * v, mix[2] * v
                    loss = (seen - usual) ** 2 / max(usual, 1e-100)
                    places[i], amounts[4 * i], amounts[4 * i + 1] = 0, weight, seen
                    amounts[4 * i + 2] = usual
                    amounts[4 * i + 3] = loss if seen > usual else loss * mix[3]
                elif step == 0:
                    places[i], amounts[i] = (1 + outcomes.labels[rows[i]]) * width, weight
                elif step == 1:
                    places[i], amounts[i] = 0, 1.0
                else:
                    places[i] = (n_classes + step - 1) * width
                    amounts[i] = weight * outcomes.baseline[rows[i], step - 2]
            stride = n_lines(outcomes) * width
            for position in range(len(split) - 1, -1, -1):
                column = column_of(split[position])
                cells = bins.cells[column]
                for i in range(n_rows):
                    places[i] += (cells[rows[i]] + 1) * stride
                stride *= bins.starts[column + 1] - bins.starts[column]
            for column in range(first, len(bins.forms)):
                cells, part = bins.cells[column], histogram[bins.starts[column] - base :]
                if len(mix):
                    for i in range(n_rows):
                        place = np.uint32(places[i] + cells[rows[i]] + 1)
                        for line in range(4):
                            part[np.uint32(place + line * width)] += amounts[4 * i + line]
                else:
                    for i in range(n_rows):
                        part[np.uint32(places[i] + cells[rows[i]] + 1)] += amounts[i]
    return 2 if len(mix) else n_passes - outcomes.weights_are_rows
