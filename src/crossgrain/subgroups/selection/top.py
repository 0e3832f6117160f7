"""selection="top": the descriptions of the highest scores, however alike they are."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from crossgrain.core.progress import stage
from crossgrain.core.seeds import Seed
from crossgrain.core.workers import Workers
from crossgrain.subgroups.bits import Bits
from crossgrain.subgroups.conditions import Condition
from crossgrain.subgroups.inference.significance import Significance
from crossgrain.subgroups.search.problem import Problem
from crossgrain.subgroups.search.strategy import Search

_BEAM_WIDTH = 30
_WORK = 10e9
_WORK_PER_CELL = 2_000


class Selected(NamedTuple):
    """A description that is to be reported.

    Attributes
    ----------
    cover
        Its rows, with or without a target.
    margin
        By how many standard errors it passed its closest test.
    """

    conditions: Collection[Condition]
    cover: Bits
    score: float
    p_value: float
    margin: float


def select_top(
    workers: Workers[Problem], top_k: int, level: float | None, effort: float, seed: Seed
) -> tuple[list[Selected], bool]:
    """Return the significant ones among the `top_k` best, and whether those are proven best."""
    problem = workers.shared
    language, design = problem.language, problem.samples[0].design
    search = Search(workers, problem.task(-1, None), design.bits, language.max_depth, top_k)
    # Equalities alone are few enough to do without a head start.
    seeded, n_cells = language.bins.forms.any(), language.bins.cells.size
    with stage("Searching for subgroups"):
        if seeded:
            search.beam(_BEAM_WIDTH)
        optimal = search.exact(effort * (_WORK + _WORK_PER_CELL * n_cells))
        if not optimal and not seeded:
            search.beam(_BEAM_WIDTH)
    found = list(search.best)
    conditions = [[condition for condition, _ in language.decode_all(each)] for each in found]
    covers, costs = language.covers(found, language.all_rows), problem.costs(found)
    significance = Significance(workers, level, False, seed)
    p_values, margins = np.ones(len(found)), np.full(len(found), -np.inf)
    calendar = all(map(problem.is_calendar, conditions))
    for index, sample in reversed(list(enumerate(problem.samples))):
        evidence = sample.test(covers, None, sample.is_one_sided, calendar)
        bounds = evidence.p_values(costs)
        p_values = np.minimum(p_values, significance.of_bound(index, bounds))
        margins = np.maximum(margins, evidence.margins(costs, significance.level))
    for i in np.flatnonzero(p_values > significance.level):
        p_values[i] = min(p_values[i], significance.of_permutations(bounds[i], len(conditions[i])))
    fields = conditions, covers, search.best.values(), p_values.tolist(), margins.tolist()
    return [each for each in map(Selected, *fields) if each.p_value <= (level or 1)], optimal
