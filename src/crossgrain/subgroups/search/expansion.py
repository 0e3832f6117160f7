"""The search's one step: take descriptions, count their rows, and scan their refinements.

A description is a union of *cells*, each of which takes one bin from each of its columns. All the
intervals and sets on the same columns share those cells. So the exact search counts each cell
once and adds histograms, and reads the rows once per set of columns, not once per description.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from crossgrain.core.arrays import Floats, Ints, Mask
from crossgrain.subgroups.bits import INLINE, KERNEL, Bits
from crossgrain.subgroups.search.codes import (
    EQUALS,
    N_SHAPES,
    NONE,
    SET_BINS,
    column_of,
    contains,
    has_bin,
    next_bin,
    shape_of,
)
from crossgrain.subgroups.search.counting import (
    Bins,
    Outcomes,
    Scratch,
    add,
    fill_cover,
    fill_histograms,
    make_scratch,
    n_lines,
)
from crossgrain.subgroups.search.heap import make_heap
from crossgrain.subgroups.search.scanning import (
    N_CHILDREN,
    ROUNDING,
    WORK,
    Findings,
    Goal,
    Site,
    fill_ceilings,
    scan,
)

# The most values of a column for which every set is tried: in the exact search, and in the beam.
EXACT_SET_BINS = 16
_BEAM_SET_BINS = 5

_CELL_MEMORY = 1 << 22
_MIN_SHARING_NODES = 12


class Step(NamedTuple):
    """What to expand, and what to keep.

    Attributes
    ----------
    scope
        The rows to search.
    wanted
        The bins that may still be part of a good description.
    nodes, node_bounds
        The descriptions to expand, and the best value that each one's refinements can have.
    exact
        Whether to add only later columns, so that each description is met once, or any column.
    n_best, floor, best_only
        How many descriptions to keep, the least value that they need, and see `Findings`.
    max_children
        The most children to list for the next step.
    max_work, work_limit
        Stop at a convenient node after the first, and at any node after the second. Work is
        roughly nanoseconds.
    """

    scope: Bits
    wanted: Mask
    nodes: Ints
    node_bounds: Floats
    n_best: int
    floor: float = -np.inf
    best_only: bool = False
    exact: bool = False
    max_children: int = 0
    max_work: int = 0
    work_limit: int = 0


class Expansion(NamedTuple):
    """What a step found. It is `complete` if it passed over no set and no child that mattered."""

    n_done: int
    work: int
    complete: bool
    best: dict[tuple[int, ...], float]
    children: Ints
    child_bounds: Floats


class _Room(NamedTuple):
    """A node's histogram and ceilings; the histograms of its columns' cells, and a cell's bins."""

    histogram: Floats
    ceilings: Floats
    cells: Floats
    cell: Ints


def expand(bins: Bins, outcomes: Outcomes, goal: Goal, step: Step) -> Expansion:
    """Expand the step's nodes in order, until they or the allowance of work run out."""
    n_classes, depth, n_bins = len(goal.tilt), step.nodes.shape[1], len(step.wanted)
    max_set_bins = EXACT_SET_BINS if step.exact else _BEAM_SET_BINS
    findings = Findings(
        make_heap(step.n_best, depth, step.floor),
        step.best_only,
        max_set_bins,
        np.empty((step.max_children, depth), dtype=np.int64),
        np.empty(step.max_children),
        np.zeros(3, dtype=np.int64),
        np.empty(2 * n_classes + 2),
        np.empty(2**max_set_bins + 4 * SET_BINS * n_classes, dtype=np.int64),
        np.empty(SET_BINS, dtype=np.int64),
        np.empty(SET_BINS + 1),
    )
    may_share = step.exact and len(step.nodes) > _MIN_SHARING_NODES and bins.forms.any()
    room = _Room(
        np.empty(n_lines(outcomes) * n_bins),
        np.empty(2 * n_bins),
        np.empty(_CELL_MEMORY if may_share else 0),
        np.empty(depth, dtype=np.int64),
    )
    n_done = _expand(bins, outcomes, goal, step, findings, make_scratch(outcomes), room)
    work, n_children, incomplete = findings.counters.tolist()
    kept = zip(
        findings.heap.descriptions[:-1].tolist(), findings.heap.values.tolist(), strict=False
    )
    best = {tuple(description): value for description, value in kept if description[0] != NONE}
    children = findings.children[:n_children].copy()
    bounds = findings.child_bounds[:n_children].copy()
    return Expansion(n_done, work, not incomplete, best, children, bounds)


@njit(**KERNEL)
def _expand(
    bins: Bins,
    outcomes: Outcomes,
    goal: Goal,
    step: Step,
    findings: Findings,
    scratch: Scratch,
    room: _Room,
) -> int:
    n_columns, counters = len(bins.forms), findings.counters
    previous, n_cells = 0, 0
    for i in range(len(step.nodes)):
        if step.node_bounds[i] < findings.heap.values[0]:
            continue
        node = step.nodes[i]
        depth, penalty = _depth_and_penalty(bins, goal, node)
        first = column_of(node[depth - 1]) + 1 if step.exact and depth > 0 else 0
        width = bins.starts[n_columns] - bins.starts[first]
        histogram, ceilings = (
            room.histogram[: n_lines(outcomes) * width],
            room.ceilings[: 2 * width],
        )

        # Stopping among the nodes of the same columns would waste their cells.
        counted = n_cells > 0 and _has_same_columns(node, step.nodes[previous])
        tired = counters[WORK] > (step.work_limit if counted else step.max_work)
        if tired or 2 * counters[N_CHILDREN] > step.max_children:
            return i
        if not counted:
            n_cells = _cells_to_share(bins, step.nodes[i:], depth, len(histogram), len(room.cells))
            conditions, split = (node[:0], node[:depth]) if n_cells else (node[:depth], node[:0])
            counts = room.cells[: n_cells * len(histogram)] if n_cells else histogram
            fill_cover(bins, step.scope, conditions, scratch.cover)
            counters[WORK] += fill_histograms(
                bins, outcomes, step.wanted, first, split, scratch, counts
            )
        if n_cells:
            widens = counted and _widens(node[:depth], step.nodes[previous])
            added = step.nodes[previous, depth - 1] if widens else NONE
            counters[WORK] += _add_cells(bins, node[:depth], added, room, histogram)
        previous = i

        fill_ceilings(goal.measure, goal.bounds.reference, histogram, ceilings)
        counters[WORK] += 50 + len(histogram) // 2
        for column in range(first, n_columns):
            if not step.exact and _has_column(node, column):
                continue
            start, form = bins.starts[column] - bins.starts[first], bins.forms[column]
            n_values = bins.starts[column + 1] - bins.starts[column] - 1
            reach = (
                _column_ceiling(ceilings[start : start + 1 + n_values], form) + goal.bounds.slack
            )
            reach = reach * (1 + ROUNDING) - penalty - goal.penalties[column, N_SHAPES]
            scoring = reach - goal.depth_penalties[depth + 1] >= findings.heap.values[0]
            # The root lists all equalities, for the search to learn which of them are wanted.
            listed = column + 1 < n_columns or (depth == 0 and form == EQUALS)
            branching = listed and step.max_children > 0
            if scoring or branching:
                lines = histogram[start:], width, n_lines(outcomes)
                site = Site(node, depth, penalty, column, form, n_values, *lines)
                scan(goal, site, findings, scoring, branching)
    return len(step.nodes)


@njit(**INLINE)
def _depth_and_penalty(bins: Bins, goal: Goal, node: Ints) -> tuple[int, float]:
    depth, penalty = 0, 0.0
    while node[depth] != NONE:
        column = column_of(node[depth])
        n_values = bins.starts[column + 1] - bins.starts[column] - 1
        penalty += goal.penalties[column, shape_of(node[depth], bins.forms[column], n_values)]
        depth += 1
    return depth, penalty


@njit(**INLINE)
def _column_ceiling(ceilings: Floats, form: int) -> float:
    """Bound the plain score of every condition on a column, from those of its bins."""
    reach = 0.0
    for index in range(1, len(ceilings)):
        reach = max(reach, ceilings[index]) if form == EQUALS else reach + ceilings[index]
    return max(reach, ceilings[0])


@njit(**INLINE)
def _has_column(node: Ints, column: int) -> bool:
    found = False
    for position in range(len(node)):
        found |= column_of(node[position]) == column
    return found


@njit(**INLINE)
def _has_same_columns(node: Ints, other: Ints) -> bool:
    same = True
    for position in range(len(node)):
        same &= column_of(node[position]) == column_of(other[position])
    return same


@njit(**INLINE)
def _widens(node: Ints, other: Ints) -> bool:
    same = contains(node[len(node) - 1], other[len(node) - 1])
    for position in range(len(node) - 1):
        same &= node[position] == other[position]
    return same


@njit(**INLINE)
def _cells_to_share(bins: Bins, nodes: Ints, depth: int, size: int, memory: int) -> int:
    """The number of cells on the first node's columns, or 0 if sharing them would not pay."""
    if len(nodes) <= _MIN_SHARING_NODES or not _has_same_columns(
        nodes[0], nodes[_MIN_SHARING_NODES]
    ):
        return 0
    n_cells, compound = 1.0, False
    for position in range(depth):
        column = column_of(nodes[0, position])
        n_cells *= bins.starts[column + 1] - bins.starts[column]
        compound |= bins.forms[column] != EQUALS
    return int(n_cells) if compound and 0 < n_cells * size <= memory else 0


@njit(**INLINE)
def _add_cells(bins: Bins, node: Ints, added: int, room: _Room, histogram: Floats) -> int:
    """Sum a node's cells, and return the work that it took.

    Unless `added` is NONE, `histogram` holds the same node with that narrower last condition.
    """
    cell, last, work = room.cell, len(node) - 1, 0
    if added == NONE:
        for place in range(len(histogram)):
            histogram[place] = 0.0
    cell[last] = next_bin(node[last], -1)
    while cell[last] >= 0:
        turning = -1 if added != NONE and has_bin(added, cell[last]) else 0
        for position in range(last):
            cell[position] = next_bin(node[position], -1)
        while turning >= 0:  # The other conditions' bins turn as an odometer does.
            index = 0
            for position in range(len(node)):
                column = column_of(node[position])
                index = index * (bins.starts[column + 1] - bins.starts[column]) + cell[position]
            add(histogram, room.cells[index * len(histogram) :])
            work += 10 + len(histogram) // 8
            turning = last - 1
            while turning >= 0 and next_bin(node[turning], cell[turning]) < 0:
                cell[turning] = next_bin(node[turning], -1)
                turning -= 1
            if turning >= 0:
                cell[turning] = next_bin(node[turning], cell[turning])
        cell[last] = next_bin(node[last], cell[last])
    return work
