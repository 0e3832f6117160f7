"""The best descriptions so far, under a total order, with the worst of them at the root."""

from typing import NamedTuple

import numpy as np

from crossgrain.core.arrays import Floats, Ints
from crossgrain.core.kernels import helper, inlined
from crossgrain.subgroups.search.codes import NONE


class Heap(NamedTuple):
    """A full heap whose empty places hold the least value that may enter, and no conditions.

    One more line at the end of `descriptions` holds the description on offer.
    """

    values: Floats
    descriptions: Ints


def make_heap(size: int, depth: int, floor: float) -> Heap:
    return Heap(np.full(size + 1, floor), np.full((size + 1, depth), NONE))


def rank(entry: tuple[tuple[int, ...], float]) -> tuple[float, int, tuple[int, ...]]:
    """The sort key of a (description, value) pair: higher value, then shorter, then by code."""
    description, value = entry
    return -value, -description.count(NONE), description


@helper
def offer(heap: Heap, value: float, parent: Ints, code: int) -> None:
    """Keep the description `parent` and `code` if it beats the worst one kept."""
    spare = len(heap.values) - 1
    heap.values[spare] = value
    line = heap.descriptions[spare]
    for position in range(len(line)):
        line[position] = min(code, parent[position])
        code = max(code, parent[position])
    place = np.int64(0)  # A literal would have the callee compiled twice.
    if not _is_worse(heap, place, spare):
        return
    while True:
        child = 2 * place + 1
        if child + 1 < spare and _is_worse(heap, child + 1, child):
            child += 1
        source = child if child < spare and _is_worse(heap, child, spare) else spare
        heap.values[place] = heap.values[source]
        for position in range(len(line)):
            heap.descriptions[place, position] = heap.descriptions[source, position]
        if source == spare:
            return
        place = child


@inlined
def _is_worse(heap: Heap, first: int, second: int) -> bool:
    """The order of `rank`, with an empty place worse than any description."""
    if heap.values[first] != heap.values[second]:
        return heap.values[first] < heap.values[second]
    left, right = heap.descriptions[first], heap.descriptions[second]
    if left[0] == NONE or right[0] == NONE:
        return left[0] == NONE
    longer, later = 0, 0
    for position in range(len(left)):
        longer += (left[position] != NONE) - (right[position] != NONE)
        if later == 0:
            later = (left[position] > right[position]) - (left[position] < right[position])
    return longer > 0 if longer else later > 0
