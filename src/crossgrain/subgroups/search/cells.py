"""Histograms of descriptions as sums of the histograms of their cells.

A description is a union of *cells*, each of which takes one bin from each of its columns. All the
intervals and sets on the same columns share those cells. So the exact search counts each cell
once and adds histograms, and reads the rows once per set of columns, not once per description.
"""

from crossgrain.core.arrays import Floats, Ints
from crossgrain.core.kernels import inlined
from crossgrain.subgroups.search.codes import (
    EQUALS,
    NONE,
    column_of,
    contains,
    first_bin,
    has_bin,
    next_bin,
)
from crossgrain.subgroups.search.counting import Bins, add

MIN_SHARING_NODES = 12


@inlined
def has_same_columns(node: Ints, other: Ints) -> bool:
    same = True
    for position in range(len(node)):
        same &= column_of(node[position]) == column_of(other[position])
    return same


@inlined
def widens(node: Ints, other: Ints) -> bool:
    same = contains(node[len(node) - 1], other[len(node) - 1])
    for position in range(len(node) - 1):
        same &= node[position] == other[position]
    return same


@inlined
def cells_to_share(bins: Bins, nodes: Ints, depth: int, size: int, memory: int) -> int:
    """The number of cells on the first node's columns, or 0 if sharing them would not pay."""
    if len(nodes) <= MIN_SHARING_NODES or not has_same_columns(nodes[0], nodes[MIN_SHARING_NODES]):
        return 0
    n_cells, compound = 1.0, False
    for position in range(depth):
        column = column_of(nodes[0, position])
        n_cells *= bins.starts[column + 1] - bins.starts[column]
        compound |= bins.forms[column] != EQUALS
    return int(n_cells) if compound and 0 < n_cells * size <= memory else 0


@inlined
def add_cells(
    bins: Bins, node: Ints, added: int, cells: Floats, cell: Ints, histogram: Floats
) -> int:
    """Sum a node's cells, and return the work that it took.

    Unless `added` is NONE, `histogram` holds the same node with that narrower last condition.
    `cell` is room for one cell's bins.
    """
    last, work = len(node) - 1, 0
    if added == NONE:
        for place in range(len(histogram)):
            histogram[place] = 0.0
    cell[last] = first_bin(node[last])
    while cell[last] >= 0:
        turning = -1 if added != NONE and has_bin(added, cell[last]) else 0
        for position in range(last):
            cell[position] = first_bin(node[position])
        while turning >= 0:  # The other conditions' bins turn as an odometer does.
            index = 0
            for position in range(len(node)):
                column = column_of(node[position])
                index = index * (bins.starts[column + 1] - bins.starts[column]) + cell[position]
            add(histogram, cells[index * len(histogram) :])
            work += 10 + len(histogram) // 8
            turning = last - 1
            while turning >= 0 and next_bin(node[turning], cell[turning]) < 0:
                cell[turning] = first_bin(node[turning])
                turning -= 1
            if turning >= 0:
                cell[turning] = next_bin(node[turning], cell[turning])
        cell[last] = next_bin(node[last], cell[last])
    return work
