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
from crossgrain.subgroups.codes import (
    EQUALS,
    N_SHAPES,
    NONE,
    SET_BINS,
    column_of,
    contains,
    has_bin,
    next_bin,
    run_code,
    shape_of,
)
from crossgrain.subgroups.counting import (
    Bins,
    Outcomes,
    Scratch,
    add,
    fill_cover,
    fill_histogram,
    make_scratch,
)
from crossgrain.subgroups.heap import make_heap
from crossgrain.subgroups.scanning import (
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
_MAX_CELLS = 1 << 16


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


class _Cells(NamedTuple):
    """The histograms of the cells met so far, and the cell in hand."""

    histograms: Floats
    counted: Mask
    cell: Ints


def expand(bins: Bins, outcomes: Outcomes, goal: Goal, step: Step) -> Expansion:
    """Expand the step's nodes in order, until they or the allowance of work run out."""
    n_classes, depth, n_bins = len(goal.tilt), step.nodes.shape[1], len(step.wanted)
    n_lines = 1 + n_classes + outcomes.baseline.shape[1]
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
    shared = step.exact and step.nodes[0, 0] != NONE and bins.forms.max() != EQUALS
    cells = _Cells(
        np.empty(_CELL_MEMORY if shared else 0),
        np.empty(_MAX_CELLS if shared else 0, dtype=np.bool_),
        np.empty(depth, dtype=np.int64),
    )
    room = np.empty((n_lines + 2) * n_bins)
    n_done = _expand(bins, outcomes, goal, step, findings, make_scratch(outcomes), cells, room)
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
    cells: _Cells,
    room: Floats,
) -> int:
    n_columns, counters = len(bins.forms), findings.counters
    n_lines = 1 + len(goal.tilt) + outcomes.baseline.shape[1]
    previous, sharing = -1, False
    for i in range(len(step.nodes)):
        if step.node_bounds[i] < findings.heap.values[0]:
            continue
        node = step.nodes[i]
        depth, penalty = _depth_and_penalty(bins, goal, node)
        first = column_of(node[depth - 1]) + 1 if step.exact and depth > 0 else 0
        width = bins.starts[n_columns] - bins.starts[first]
        histogram, ceilings = room[: n_lines * width], room[n_lines * width : (n_lines + 2) * width]

        # Stopping among the nodes of the same columns would waste the cells counted so far.
        same_columns = sharing and _has_same_columns(node, step.nodes[previous])
        tired = counters[WORK] > (step.work_limit if same_columns else step.max_work)
        if tired or 2 * counters[N_CHILDREN] > step.max_children:
            return i
        if not same_columns:
            sharing = depth > 0 and _clear_cells(bins, node[:depth], len(histogram), cells)

        # A node that only widens the last condition of the one before adds to its histogram.
        done = NONE
        if same_columns and _widens(node[:depth], step.nodes[previous]):
            done = step.nodes[previous, depth - 1]
        elif sharing:
            for place in range(len(histogram)):
                histogram[place] = 0.0
        previous = i
        for position in range(len(node)):
            cells.cell[position] = node[position]
        more = not sharing or _first_cell(node[:depth], cells.cell)
        while more:
            if done == NONE or not has_bin(done, next_bin(cells.cell[depth - 1], -1)):
                index = _cell_index(bins, cells.cell[:depth]) if sharing else 0
                part = histogram
                if sharing:
                    part = cells.histograms[index * len(histogram) : (index + 1) * len(histogram)]
                if not sharing or not cells.counted[index]:
                    fill_cover(bins, step.scope, cells.cell, scratch.cover)
                    counters[WORK] += fill_histogram(
                        bins, outcomes, step.wanted, first, scratch, part
                    )
                if sharing:
                    cells.counted[index] = True
                    add(histogram, part)
                    counters[WORK] += 5 + len(histogram) // 8
            more = sharing and _next_cell(node[:depth], cells.cell)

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
                site = Site(
                    node, depth, penalty, column, form, n_values, histogram[start:], width, n_lines
                )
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
def _clear_cells(bins: Bins, node: Ints, size: int, cells: _Cells) -> bool:
    """Prepare to share cells among the nodes on these columns, if that helps and they fit."""
    n_cells, compound = 1.0, False
    for position in range(len(node)):
        column = column_of(node[position])
        n_cells *= bins.starts[column + 1] - bins.starts[column]
        compound |= bins.forms[column] != EQUALS
    if not compound or n_cells > len(cells.counted) or n_cells * size > len(cells.histograms):
        return False
    for index in range(int(n_cells)):
        cells.counted[index] = False
    return True


@njit(**INLINE)
def _cell_index(bins: Bins, cell: Ints) -> int:
    index = 0
    for position in range(len(cell)):
        column = column_of(cell[position])
        index *= bins.starts[column + 1] - bins.starts[column]
        index += next_bin(cell[position], -1)
    return index


@njit(**INLINE)
def _first_cell(node: Ints, cell: Ints) -> bool:
    for position in range(len(node)):
        index = next_bin(node[position], -1)
        cell[position] = run_code(column_of(node[position]), index, index)
    return True


@njit(**INLINE)
def _next_cell(node: Ints, cell: Ints) -> bool:
    """Turn the cell on as an odometer turns, and say whether there was a next one."""
    for position in range(len(node) - 1, -1, -1):
        following = next_bin(node[position], next_bin(cell[position], -1))
        index = following if following >= 0 else next_bin(node[position], -1)
        cell[position] = run_code(column_of(node[position]), index, index)
        if following >= 0:
            return True
    return False
