"""All that a search needs, which is what goes to each worker, and the goals that it can be set."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from crossgrain.core.arrays import Floats, Ints, Mask
from crossgrain.subgroups.bits import Bits
from crossgrain.subgroups.conditions import Condition
from crossgrain.subgroups.search.language import Language
from crossgrain.subgroups.search.scanning import Goal
from crossgrain.subgroups.statistics.sample import Sample
from crossgrain.table import Column

_MAX_ROWS_FOR_CUTS = 50_000


@dataclass(frozen=True)
class Problem:
    """A language, the samples of a target, and the support that a description needs.

    Attributes
    ----------
    calendar
        The columns that tell a row's time.
    """

    language: Language
    samples: tuple[Sample, ...]
    min_rows: float
    max_rows: float
    calendar: frozenset[Column] = frozenset()

    def costs(self, descriptions: Sequence[Sequence[int]]) -> Floats:
        decoded, depth_costs = (
            map(self.language.decode_all, descriptions),
            self.language.depth_costs,
        )
        return np.array([depth_costs[len(parts)] + sum(c for _, c in parts) for parts in decoded])

    def is_calendar(self, conditions: Iterable[Condition]) -> bool:
        """Whether some conditions describe a period, and nothing else."""
        return bool(self.calendar) and all(part.column in self.calendar for part in conditions)

    def task(self, index: int, scope: Bits | None, prices: Floats | float = 0.0) -> "Task":
        """Aim at one of the samples.

        Parameters
        ----------
        scope
            Rows that are their own reference. None keeps the sample's.
        prices
            The nats of evidence that each nat of a description's cost must buy, by column.
        """
        sample, costs = self.samples[index], self.language.costs
        aim = sample.aim(scope)
        rates = aim.rate * np.reshape(prices, (-1, 1))
        goal = Goal(
            aim.measure,
            aim.bounds,
            aim.class_scores,
            sample.is_one_sided,
            float(self.min_rows),
            float(self.max_rows),
            np.where(costs < np.inf, rates * np.minimum(costs, 1e9), np.inf),
            rates.min() * self.language.depth_costs,
        )
        return Task(goal, index, aim.reference)


class Task(NamedTuple):
    """A goal, the index of its sample, and the reference from which that makes its outcomes."""

    goal: Goal
    sample: int
    reference: Floats | None

    def toward(self, class_scores: Floats) -> "Task":
        """Count only the descriptions that raise the mean of these scores."""
        return self._replace(goal=self.goal._replace(class_scores=class_scores, only_up=True))


def rows_for_cuts(known: Mask) -> Ints:
    """The seed is fixed: the cuts belong to the table, and a stride could meet a pattern."""
    rows = np.flatnonzero(known)
    if len(rows) <= _MAX_ROWS_FOR_CUTS:
        return rows
    return np.sort(np.random.default_rng(0).choice(rows, _MAX_ROWS_FOR_CUTS))
