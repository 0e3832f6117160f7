"""The few descriptions that best explain a model's residuals, quickly and with no test."""

from typing import NamedTuple

import numpy as np

from crossgrain.core.arrays import Floats, Mask
from crossgrain.core.workers import Workers
from crossgrain.subgroups.bits import pack, unpack
from crossgrain.subgroups.conditions import Condition
from crossgrain.subgroups.cuts import AUTO_QUANTILES
from crossgrain.subgroups.search.language import Grammar, make_language
from crossgrain.subgroups.search.problem import Problem, rows_for_cuts
from crossgrain.subgroups.search.strategy import Description, Search
from crossgrain.subgroups.selection.drafts import in_order
from crossgrain.subgroups.statistics.design import Design
from crossgrain.subgroups.statistics.scores import ScoreSample
from crossgrain.table import Table

_BEAM_WIDTH = 6
_RULES_PER_SEARCH = 2


class Rule(NamedTuple):
    """Some conditions, the table's rows that meet them, and their gain and cost in nats."""

    conditions: tuple[Condition, ...]
    mask: Mask
    gain: float
    cost: float


class RuleSearch:
    """A table with at least one column, binned once for many searches."""

    def __init__(self, table: Table, max_depth: int = 3) -> None:
        everything = np.ones(table.n_rows, np.bool_)
        grammar = Grammar(True, True, AUTO_QUANTILES, rows_for_cuts(everything), None)
        self._language, self._all = make_language(table, grammar, max_depth, 1), pack(everything)

    def best(
        self, u: Floats, v: Floats, rows: Mask | None = None, n_best: int = 8, min_rows: int = 10
    ) -> list[Rule]:
        """Find the rules of the highest gain less cost, each on what the earlier ones leave.

        The gain is that of a `ScoreSample` of the residuals u and curvatures v in `rows`.
        """
        language = self._language
        design = Design(v > 0 if rows is None else rows & (v > 0))
        u, v = (np.where(design.known, part, 0.0) for part in (u, v))
        pool: list[Description] = []
        rules: list[Rule] = []
        while len(rules) < n_best and design.known.any():
            sample = ScoreSample(design, u, v)
            problem = Problem(language, (sample,), min_rows, design.known.sum() - min_rows)
            if len(rules) % _RULES_PER_SEARCH == 0:
                task = problem.task(0, None, 1.0)
                search = Search(Workers(problem, 1), task, design.bits, language.max_depth, 1)
                pool = list(search.beam(_BEAM_WIDTH) | search.best)
                covers, costs = language.covers(pool, self._all), problem.costs(pool)
            gains = sample.scores(sample.totals(covers))
            if not pool or not gains.max() > 1e-9:
                break
            best = int(np.argmax(np.where(gains > 1e-9, gains - costs, -np.inf)))
            conditions = in_order([condition for condition, _ in language.decode_all(pool[best])])
            mask = unpack(covers[best])[: len(u)]
            rules.append(Rule(tuple(conditions), mask, float(gains[best]), float(costs[best])))
            u = u - v * (np.bincount(mask, u, 2) / np.bincount(mask, v, 2))[mask.view(np.int8)]
        return rules
