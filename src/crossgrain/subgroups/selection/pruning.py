"""Local search: from a search's candidate to the nearby description of the highest value."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from crossgrain.core.workers import Workers
from crossgrain.subgroups.conditions import Missing
from crossgrain.subgroups.search.strategy import Search
from crossgrain.subgroups.selection.drafts import Candidate, Draft, in_order, joined
from crossgrain.subgroups.selection.objective import DISCOUNT, Listing

_N_CUTS, _N_LABELS = 3, 6


def pruned(candidate: Candidate, listing: Listing) -> Candidate:
    """Move to the best neighbour for as long as that is better."""
    drafts = listing.drafts
    while True:
        options = [parent for parent, _ in drafts.parents(candidate.draft)]
        if len(new := candidate.new) == 1:
            options += [joined(candidate.draft - new, [side]) for side in drafts.opposites(*new)]
        if listing.findings and not listing.admits(candidate):
            options += _set_apart(candidate.draft, listing)
        best = _best(candidate, [candidate.draft, *options], listing, listing.value)
        if best == candidate:
            return candidate
        candidate = best


def sharpened(candidate: Candidate, listing: Listing, fine: bool) -> Candidate:
    """Choose each new condition again beside the others: as simple, and as exact, as pays.

    Cuts move to a finer grid than the search's only if `fine`.
    """
    drafts, scope = listing.drafts, listing.parts[candidate.scope]
    problem, sharpness = drafts.problem, partial(_sharpness, listing)
    way = problem.samples[candidate.sample].direction(drafts.cover(candidate.draft) & scope, scope)
    price = max(1.0, DISCOUNT * listing.gain(candidate))
    for condition in in_order(candidate.new):
        column, others = condition.column, candidate.draft - {condition}
        has_choice = fine if column.is_numeric else len(column.levels) > 2
        if isinstance(condition, Missing) or not has_choice:
            continue
        narrow = replace(problem, language=problem.language.refined(column), min_rows=1e-9)
        search = Search(
            Workers(narrow, 1),
            narrow.task(candidate.sample, scope, price).toward(way),
            drafts.cover(others) & scope,
            max_depth=1,
            n_best=_N_CUTS if column.is_numeric else _N_LABELS,
        )
        search.exact(math.inf)
        inherited = [part for part in candidate.scope if part.column == column]
        choices = problem.language.choices(column, search.best)
        options = [joined(others, [*inherited, part]) for part in choices]
        best = _best(candidate, options, listing, sharpness)
        # A rounder cut stays unless another is clearly better.
        if sharpness(best) > sharpness(candidate) + max(1, price / 10):
            candidate = best
    return candidate


def _best(
    candidate: Candidate, options: list[Draft], listing: Listing, key: Callable[[Candidate], float]
) -> Candidate:
    """The best edit that the list admits, or else the candidate itself."""
    edits = (
        each for each in map(candidate.edited, options) if listing.drafts.way(each) is not None
    )
    return next(filter(listing.admits, sorted(edits, key=key, reverse=True)), candidate)


def _sharpness(listing: Listing, candidate: Candidate) -> float:
    """An edge shows in all of a target's samples."""
    others = set(range(len(listing.drafts.problem.samples))) - {candidate.sample}
    return listing.value(candidate) + sum(listing.gain_in(candidate.draft, i) for i in others) / 2


def _set_apart(draft: Draft, listing: Listing) -> list[Draft]:
    """Add the opposite of a condition of the finding that a draft is most like.

    The search sees only one part, so a candidate may take in a whole earlier finding.
    """
    drafts, likest = listing.drafts, listing.findings[listing.overlaps(draft).argmax()]
    return [
        joined(draft, [opposite])
        for condition in in_order(likest.draft)
        for opposite in drafts.opposites(condition)
        if (drafts.cover(draft) & drafts.cover(Draft([opposite]))).any()
    ]
