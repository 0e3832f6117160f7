"""The search's one step: take descriptions, count their rows, and scan their refinements."""

from typing import NamedTuple

import numpy as np

from crossgrain.core.arrays import Floats, Ints, Mask
from crossgrain.core.kernels import inlined, kernel
from crossgrain.subgroups.bits import Bits
from crossgrain.subgroups.measures import against_rest, total
from crossgrain.subgroups.search.cells import (
    MIN_SHARING_NODES,
    add_cells,
    cells_to_share,
    has_same_columns,
    widens,
)
from crossgrain.subgroups.search.codes import (
    EQUALS,
    N_SHAPES,
    NONE,
    SET_BINS,
    column_of,
    shape_of,
)
from crossgrain.subgroups.search.counting import (
    Bins,
    Outcomes,
    Scratch,
    fill_cover,
    fill_histograms,
    make_scratch,
    n_lines,
)
from crossgrain.subgroups.search.heap import make_heap
from crossgrain.subgroups.search.scanning import (
    N_CHILDREN,
    ROUNDING,
    SORTING_CLASSES,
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
    n_classes, depth, n_bins = len(goal.class_scores), step.nodes.shape[1], len(step.wanted)
    max_set_bins = EXACT_SET_BINS if step.exact else _BEAM_SET_BINS
    findings = Findings(
        make_heap(step.n_best, depth, step.floor),
        step.best_only,
        max_set_bins,
        np.empty((step.max_children, depth), dtype=np.int64),
        np.empty(step.max_children),
        np.zeros(3, dtype=np.int64),
        np.empty(2 * n_classes + 2),
        np.empty(2**max_set_bins + 4 * SET_BINS * SORTING_CLASSES, dtype=np.int64),
        np.empty(SET_BINS, dtype=np.int64),
        np.empty(SET_BINS + 1),
        np.empty(SET_BINS + 1),
    )
    may_share = step.exact and len(step.nodes) > MIN_SHARING_NODES and bins.forms.any()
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


@kernel
def _expand(
    bins: Bins,
    outcomes: Outcomes,
    goal: Goal,
    step: Step,
    findings: Findings,
    scratch: Scratch,
    room: _Room,
) -> int:
    n_columns, counters, nodes = len(bins.forms), findings.counters, step.nodes
    previous, n_cells = 0, 0
    for i in range(len(nodes)):
        if step.node_bounds[i] < findings.heap.values[0]:
            continue
        node = nodes[i]
        depth, penalty = _depth_and_penalty(bins, goal, node)
        first = column_of(node[depth - 1]) + 1 if step.exact and depth > 0 else 0
        width = bins.starts[n_columns] - bins.starts[first]
        histogram = room.histogram[: n_lines(outcomes) * width]

        # Stopping among the nodes of the same columns would waste their cells.
        counted = n_cells > 0 and has_same_columns(node, nodes[previous])
        tired = counters[WORK] > (step.work_limit if counted else step.max_work)
        if tired or 2 * counters[N_CHILDREN] > step.max_children:
            return i
        if not counted:
            n_cells = cells_to_share(bins, nodes[i:], depth, len(histogram), len(room.cells))
            conditions, split = (node[:0], node[:depth]) if n_cells else (node[:depth], node[:0])
            counts = room.cells[: n_cells * len(histogram)] if n_cells else histogram
            fill_cover(bins, step.scope, conditions, scratch.cover)
            counters[WORK] += fill_histograms(
                bins, outcomes, step.wanted, first, split, scratch, counts
            )
        if n_cells:
            widened = counted and widens(node[:depth], nodes[previous])
            added = nodes[previous, depth - 1] if widened else NONE
            counters[WORK] += add_cells(bins, node[:depth], added, room.cells, room.cell, histogram)
        previous = i

        ceilings = room.ceilings[: 2 * width]
        fill_ceilings(goal.measure, goal.bounds.reference, histogram, ceilings)
        counters[WORK] += 50 + len(histogram) // 2
        has_children = step.max_children > 0
        for column in range(first, n_columns):
            if _has_source(bins, node[:depth], column):
                continue
            start, form = bins.starts[column] - bins.starts[first], bins.forms[column]
            n_values = bins.starts[column + 1] - bins.starts[column] - 1
            reach = _column_ceiling(ceilings[start : start + 1 + n_values], form)
            reach *= against_rest(goal.measure, total(ceilings[width + start :][: 1 + n_values]))
            reach = (reach + goal.bounds.slack) * (1 + ROUNDING)
            reach -= penalty + goal.penalties[column, N_SHAPES] + goal.depth_penalties[depth + 1]
            scoring = reach >= findings.heap.values[0]
            # The root lists all equalities, for the search to learn which of them are wanted.
            branching = has_children and (column + 1 < n_columns or (depth == 0 and form == EQUALS))
            if scoring or branching:
                lines = histogram[start:], width, n_lines(outcomes)
                site = Site(node, depth, penalty, column, form, n_values, *lines)
                scan(goal, site, findings, scoring, branching)
    return len(nodes)


@inlined
def _depth_and_penalty(bins: Bins, goal: Goal, node: Ints) -> tuple[int, float]:
    depth, penalty = 0, 0.0
    while node[depth] != NONE:
        column = column_of(node[depth])
        n_values = bins.starts[column + 1] - bins.starts[column] - 1
        penalty += goal.penalties[column, shape_of(node[depth], bins.forms[column], n_values)]
        depth += 1
    return depth, penalty


@inlined
def _column_ceiling(ceilings: Floats, form: int) -> float:
    """Bound the plain score of every condition on a column, from those of its bins."""
    reach = 0.0
    for index in range(1, len(ceilings)):
        reach = max(reach, ceilings[index]) if form == EQUALS else reach + ceilings[index]
    return max(reach, ceilings[0])


@inlined
def _has_source(bins: Bins, node: Ints, column: int) -> bool:
    found = False
    for position in range(len(node)):
        found |= bins.sources[column_of(node[position])] == bins.sources[column]
    return found
