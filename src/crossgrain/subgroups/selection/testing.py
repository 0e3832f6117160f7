"""Whether a candidate for the diverse list is real."""

import math
from typing import NamedTuple

import numpy as np

from crossgrain.subgroups.bits import Bits
from crossgrain.subgroups.conditions import Condition
from crossgrain.subgroups.inference.significance import Significance
from crossgrain.subgroups.selection.drafts import Candidate, Draft
from crossgrain.subgroups.selection.objective import Listing
from crossgrain.subgroups.statistics.sample import Evidence


class Test(NamedTuple):
    """A search-wide p-value, and by how many standard errors the union bound is passed."""

    p_value: float
    margin: float


def significance_of(candidate: Candidate, listing: Listing, significance: Significance) -> Test:
    """Test a candidate against the rest of its part, and against the reference."""
    index, level, n_parts = candidate.sample, significance.level, len(listing.parts)
    rows, is_stated = (
        listing.parts[candidate.scope],
        listing.drafts.problem.samples[index].is_stated,
    )
    tries = listing.tries(candidate.scope)
    inner = _evidence(candidate, listing, candidate.new, rows)
    tests, floor = [(inner, _cost(listing, candidate.new) + math.log(tries))], 0.0
    if n_parts > 1 or is_stated:
        # The search has been paid for, unless it is a stated reference that must be shown wrong.
        outer = _evidence(candidate, listing, candidate.draft, None)
        tests.append((outer, _cost(listing, candidate.draft) if is_stated else math.log(n_parts)))
        floor = float(outer.p_values(tests[-1][1])[0])
    bounds = np.max([evidence.p_values(cost) for evidence, cost in tests], axis=0)
    p_value = float(significance.of_bound(index, bounds)[0])
    if index == 0 and p_value > 1e-4 * level:
        cover = listing.drafts.cover(candidate.draft)
        of_column = tries * significance.of_column(candidate.new, cover, rows, inner)
        p_value = min(p_value, max(of_column, floor))
    if index == 0 and n_parts == 1 and p_value > level:
        way = int(inner.gaps[0].argmax())
        p_value = min(p_value, significance.of_permutations(bounds[0], len(candidate.new), way))
    return Test(p_value, min(float(evidence.margins(cost, level)[0]) for evidence, cost in tests))


def margin_over_parent(
    candidate: Candidate, parent: Draft, condition: Condition, listing: Listing, level: float
) -> float:
    """By how many standard errors one condition is more than significant beside the others."""
    language = listing.drafts.problem.language
    rows = listing.drafts.cover(parent) & listing.parts[candidate.scope]
    evidence = _evidence(candidate, listing, Draft([condition]), rows)
    return float(
        evidence.margins(language.cost(condition) + math.log(language.n_columns), level)[0]
    )


def _cost(listing: Listing, draft: Draft) -> float:
    """A test pays for finer cuts, which cost a reader nothing."""
    language = listing.drafts.problem.language
    return math.fsum([language.depth_costs[len(draft)], *map(language.cost, draft)])


def _evidence(
    candidate: Candidate, listing: Listing, tested: Draft, scope: Bits | None
) -> Evidence:
    problem = listing.drafts.problem
    sample, is_period = problem.samples[candidate.sample], problem.is_calendar(tested)
    evidence = sample.test(
        listing.drafts.cover(candidate.draft)[None], scope, sample.is_one_sided, is_period
    )
    # Once the target is known to change with time, other periods only describe that change.
    listed = (part for finding in listing.findings for part in finding.draft)
    is_known = is_period and any(problem.is_calendar([part]) for part in listed)
    if is_known and sample.design.units is None:
        return evidence._replace(statistic=evidence.statistic * evidence.inflation)
    return evidence
