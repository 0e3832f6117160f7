"""Score every way to add one condition to a description, from the description's histogram."""

from typing import NamedTuple

import numpy as np

from crossgrain.core.arrays import Floats, Ints
from crossgrain.core.kernels import helper, inlined
from crossgrain.subgroups.measures import (
    Bounds,
    Measure,
    against_rest,
    ceiling,
    optimistic_estimate,
    score,
    total,
)
from crossgrain.subgroups.search.codes import (
    INTERVALS,
    NONE,
    SET_BINS,
    SETS,
    first_bin,
    next_bin,
    run_code,
    set_code,
    shape_of,
)
from crossgrain.subgroups.search.heap import Heap, offer

# Bounds are widened by this share, so that rounding cannot prune a tie.
ROUNDING = 1e-9
# The most classes by which a column's values are sorted into sets.
SORTING_CLASSES = 8

# The places of `Findings.counters`.
WORK, N_CHILDREN, INCOMPLETE = range(3)


class Goal(NamedTuple):
    """What a search maximises: a description's *value* is its score less its penalties.

    Attributes
    ----------
    class_scores
        A number per class. Rows trend up if their mean of it is above the reference's.
    only_up
        Whether only descriptions that trend up count.
    min_rows, max_rows
        The support that a description needs.
    penalties
        By column and shape, then the column's least. They are infinite outside the language.
    depth_penalties
        By number of conditions, never falling.
    """

    measure: Measure
    bounds: Bounds
    class_scores: Floats
    only_up: bool
    min_rows: float
    max_rows: float
    penalties: Floats
    depth_penalties: Floats


class Findings(NamedTuple):
    """Where a scan writes, and how.

    Attributes
    ----------
    best_only
        Whether to offer the heap only a column's best condition that trends up, and down.
    max_set_bins
        Every set is tried in a column with at most this many values. Beyond, the likely ones are.
    children, child_bounds
        The descriptions that may have refinements good enough for the heap, and how good.
    totals, sets, order, residuals, weights
        Room to work in.
    """

    heap: Heap
    best_only: bool
    max_set_bins: int
    children: Ints
    child_bounds: Floats
    counters: Ints
    totals: Floats
    sets: Ints
    order: Ints
    residuals: Floats
    weights: Floats


class Site(NamedTuple):
    """One column of one description's histogram, in which line i starts at `i * stride`."""

    parent: Ints
    depth: int
    penalty: float
    column: int
    form: int
    n_values: int
    histogram: Floats
    stride: int
    n_lines: int


@helper
def fill_ceilings(measure: Measure, reference: Floats, histogram: Floats, ceilings: Floats) -> None:
    """Bound the plain score of each bin. No union of bins scores more than their bounds' sum.

    The second half of `ceilings` gets each bin's weight.
    """
    width, n_classes = len(ceilings) // 2, len(reference)
    weights = ceilings[width:]
    for place in range(len(ceilings)):
        ceilings[place] = 0.0
    for j in range(n_classes):
        line = histogram[(1 + j + n_classes * measure.has_baseline) * width :]
        for place in range(width):
            weights[place] += line[place]
    for j in range(n_classes):
        observed = histogram[(1 + j) * width :]
        expected = histogram[(1 + n_classes + j) * width :] if measure.has_baseline else weights
        share = 1.0 if measure.has_baseline else reference[j]
        for place in range(width):
            ceilings[place] += ceiling(
                measure.divergence, observed[place], share * expected[place], weights[place]
            )


@helper
def scan(goal: Goal, site: Site, findings: Findings, scoring: bool, branching: bool) -> None:
    """Try each condition of a column: offer it to the heap, and list it as a child."""
    totals, heap, n_values = findings.totals, findings.heap, site.n_values
    n_classes = len(goal.class_scores)
    observed, expected = totals[1 : 1 + n_classes], totals[1 + n_classes : 1 + 2 * n_classes]
    n_runs = 1 + (n_values * (n_values + 1) // 2 if site.form == INTERVALS else n_values)
    n_sets = _list_sets(goal, site, findings) if site.form == SETS else 0
    findings.counters[WORK] += (n_runs + 3 * n_sets) * (6 + 2 * site.n_lines)
    best_up = best_down = -np.inf
    code_up = code_down = np.int64(NONE)
    first = last = 0

    for index in range(n_runs + n_sets):
        if index < n_runs:
            code, new_bin, fresh = run_code(site.column, first, last), last, first == last
            last += 1
            if site.form != INTERVALS or first == 0 or last > n_values:
                first = last = first + 1
        else:
            code = findings.sets[index - n_runs]
            new_bin, fresh = first_bin(code), True
        while new_bin >= 0:
            for line in range(site.n_lines):
                so_far = 0.0 if fresh else totals[line]
                totals[line] = so_far + site.histogram[line * site.stride + new_bin]
            new_bin, fresh = next_bin(code, new_bin), False

        penalty = site.penalty + goal.penalties[site.column, shape_of(code, site.form, n_values)]
        if totals[0] < goal.min_rows or penalty == np.inf:
            continue
        if branching:
            reach = optimistic_estimate(goal.measure, goal.bounds, totals) * (1 + ROUNDING)
            reach -= penalty + goal.depth_penalties[site.depth + 2]
            if reach >= heap.values[0]:
                _list_child(site, code, reach, findings)
        if not scoring or totals[0] > goal.max_rows:
            continue

        weight, trend, plain = total(expected if goal.measure.has_baseline else observed), 0.0, 0.0
        for j in range(n_classes):
            if not goal.measure.has_baseline:
                expected[j] = weight * goal.bounds.reference[j]
            trend += goal.class_scores[j] * (observed[j] - expected[j])
            plain += ceiling(goal.measure.divergence, observed[j], expected[j], weight)
        plain *= against_rest(goal.measure, weight)
        is_up = trend > ROUNDING * weight
        penalty += goal.depth_penalties[site.depth + 1]
        needed = max(heap.values[0], best_up if is_up else best_down) + penalty
        needed -= ROUNDING * abs(needed)
        if plain + goal.bounds.slack < needed or (goal.only_up and not is_up):
            continue
        value = score(goal.measure, observed, expected, weight, needed) - penalty
        findings.counters[WORK] += 30 * n_classes
        if not findings.best_only:
            offer(heap, value, site.parent, code)
        elif is_up and value > best_up:
            best_up, code_up = value, code
        elif not is_up and value > best_down:
            best_down, code_down = value, code

    for value, code in ((best_up, code_up), (best_down, code_down)):
        if code != NONE:
            offer(heap, value, site.parent, code)


@inlined
def _list_child(site: Site, code: int, reach: float, findings: Findings) -> None:
    place = findings.counters[N_CHILDREN]
    if place == len(findings.children):
        findings.counters[INCOMPLETE] = 1
        return
    for position in range(len(site.parent)):
        findings.children[place, position] = site.parent[position]
    findings.children[place, site.depth] = code
    findings.child_bounds[place] = reach
    findings.counters[N_CHILDREN] += 1


@helper
def _list_sets(goal: Goal, site: Site, findings: Findings) -> int:
    """List the sets of two or more values to try, and return how many there are.

    With too many values to try all, sort them by their excess of a class, and take the sets at
    either end of that order with their complements. For two classes and a plain score, the best set
    is among those. Of many classes, those that differ most between the values each take a turn.
    """
    n_values, n_classes, sets = site.n_values, len(goal.class_scores), findings.sets
    if n_values < 2:
        return 0
    sets[0] = run_code(site.column, 1, n_values)
    n_sets, n_bins = 1, min(n_values, SET_BINS)
    everything = (2 << n_bins) - 2
    if n_values <= findings.max_set_bins:
        for members in range(2, everything, 2):
            if members & (members - 1):
                sets[n_sets] = set_code(site.column, members)
                n_sets += 1
        return n_sets

    findings.counters[INCOMPLETE] = 1
    order, residuals, by_class = findings.order, findings.residuals, findings.totals[:n_classes]
    weights = findings.weights[: n_bins + 1]
    for index in range(1, n_bins + 1):
        weights[index] = 0.0
        for j in range(n_classes):
            line = 1 + j + n_classes * goal.measure.has_baseline
            weights[index] += site.histogram[line * site.stride + index]
    for j in range(n_classes):
        by_class[j] = 0.0
        for index in range(1, n_bins + 1):
            seen, expected = _class_in_bin(goal, site, j, index, weights[index])
            by_class[j] += ceiling(goal.measure.divergence, seen, expected, weights[index])
    for _ in range(min(n_classes, SORTING_CLASSES) if n_classes > 2 else 1):
        best = n_filled = 0
        for j in range(n_classes if n_classes > 2 else 1):
            best = j if by_class[j] > by_class[best] else best
        by_class[best] = -1.0
        for index in range(1, n_bins + 1):
            if weights[index] == 0:
                continue
            seen, expected = _class_in_bin(goal, site, best, index, weights[index])
            residuals[index] = (seen - expected) / (weights[index] + 1)
            place = n_filled
            while place > 0 and residuals[order[place - 1]] > residuals[index]:
                order[place] = order[place - 1]
                place -= 1
            order[place] = index
            n_filled += 1
        low = high = 0
        for place in range(n_filled - 1):
            low |= 1 << order[place]
            high |= 1 << order[n_filled - 1 - place]
            for members in (low, high, everything - low, everything - high):
                shape = shape_of(set_code(0, members), SETS, n_values)
                if members & (members - 1) and goal.penalties[site.column, shape] < np.inf:
                    sets[n_sets] = set_code(site.column, members)
                    n_sets += 1
    return n_sets


@inlined
def _class_in_bin(goal: Goal, site: Site, j: int, index: int, weight: float) -> tuple[float, float]:
    """The observed and the expected weight of one class in a bin of this weight."""
    seen = site.histogram[(1 + j) * site.stride + index]
    if goal.measure.has_baseline:
        return seen, site.histogram[(1 + len(goal.class_scores) + j) * site.stride + index]
    return seen, weight * goal.bounds.reference[j]
