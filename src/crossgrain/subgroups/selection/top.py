"""selection="top": the descriptions of the highest scores, however alike they are."""

from typing import NamedTuple

import numpy as np

from crossgrain.core.progress import stage
from crossgrain.core.seeds import Seed
from crossgrain.subgroups.bits import Bits, pack
from crossgrain.subgroups.conditions import Condition
from crossgrain.subgroups.inference.evidence import against_reference
from crossgrain.subgroups.inference.permutations import PermutationTest
from crossgrain.subgroups.search.parallel import LazyWorkers
from crossgrain.subgroups.search.problem import Problem
from crossgrain.subgroups.search.strategy import Search

# Without a significance level, estimates still allow for a selection this strict.
USUAL_LEVEL = 0.05

_BEAM_WIDTH = 30
_WORK = 10e9
_WORK_PER_CELL = 2_000


class Selected(NamedTuple):
    """A description that is to be reported.

    Attributes
    ----------
    cover
        Its rows, with or without a target.
    strength
        How many standard errors it lies from the reference.
    margin
        By how many standard errors it passed its closest test.
    """

    conditions: list[Condition]
    cover: Bits
    score: float
    p_value: float
    strength: float
    margin: float


def select_top(
    workers: LazyWorkers[Problem],
    top_k: int,
    level: float | None,
    effort: float,
    seed: Seed,
) -> tuple[list[Selected], bool]:
    """Return the significant ones among the `top_k` best, and whether those are proven best."""
    problem = workers.shared
    language, sample = problem.language, problem.sample
    search = Search(workers, problem.goal(), sample.known, language.max_depth, top_k)
    # Equalities alone are few enough to do without a head start.
    seeded, n_cells = language.bins.forms.any(), language.bins.cells.size
    with stage("Searching for subgroups"):
        if seeded:
            search.beam(_BEAM_WIDTH)
        optimal = search.exact(effort * (_WORK + _WORK_PER_CELL * n_cells))
        if not optimal and not seeded:
            search.beam(_BEAM_WIDTH)
    if not search.best:
        return [], optimal

    scores = list(search.best.values())
    decoded = [language.decode_all(description) for description in search.best]
    depth_costs = language.depth_costs.tolist()
    costs = np.array(
        [depth_costs[len(parts)] + sum(cost for _, cost in parts) for parts in decoded]
    )
    covers = language.covers(list(search.best), pack(np.ones(len(sample.labels), dtype=np.bool_)))
    evidence = against_reference(sample, covers)
    p_values = evidence.p_values(costs)
    if level is not None:
        test = PermutationTest(workers, level, False, seed)
        p_values = test.free_p_values(p_values)
        for i in np.flatnonzero(p_values > level):
            p_values[i] = min(p_values[i], test.p_value(scores[i] - problem.rate() * costs[i]))
    fields = (
        [[condition for condition, _ in parts] for parts in decoded],
        covers,
        scores,
        p_values.tolist(),
        np.sqrt(evidence.statistic).tolist(),
        evidence.margins(costs, level or USUAL_LEVEL).tolist(),
    )
    found = map(Selected, *fields)
    return [selected for selected in found if selected.p_value <= (level or 1)], optimal
