"""Survival: Cox's partial likelihood, with Efron's rule for events at the same time.

The l-th of d tied events (from 0) is set against the risk exp η of all who are still there, less
l / d of the tied rows' own. Each counts with the mean weight of those rows.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from crossgrain.core.arrays import Floats
from crossgrain.core.errors import InputError
from crossgrain.core.linking import linked
from crossgrain.core.records import saved
from crossgrain.sparse.families.base import Family, along_rows
from crossgrain.sparse.families.elementary import LARGEST_SCORE, exp, log
from crossgrain.table.survival import read_survival

# The rows of the kernel's data. Those from _ORDER on are in order of falling time.
_WEIGHT, _EVENT_WEIGHT, _ORDER, _TIES, _MEAN_WEIGHT, _SATURATED = range(6)


@linked(from_python=True)
def _cox(scores: Floats, curvature: Floats, data: Floats, first: int) -> float:
    """The curvature is each row's expected events, which bounds the Hessian from above."""
    length, top, total = scores.shape[1], -np.inf, 0.0
    risks, order, ties = curvature[0], data[_ORDER], data[_TIES]
    for i in range(length):
        top = max(top, scores[0, i] if data[_WEIGHT, i] > 0 else -np.inf)
    for i in range(length):
        score = max(scores[0, i] - top, -LARGEST_SCORE)
        risks[i] = data[_WEIGHT, i] * exp(score)
        total -= data[_EVENT_WEIGHT, i] * score

    # Back in time. A row joins the risk set at once, or with its ties in d equal parts.
    at_risk, part, sets = 0.0, 0.0, scores[0]
    for at in range(length):
        if ties[at]:
            part = 0.0
            for tied in range(at, at + int(ties[at])):
                part += risks[int(order[tied])] / ties[at]
        at_risk += part
        sets[at] = at_risk
    for at in range(length):
        size = max(sets[at], 1e-300)
        total += data[_MEAN_WEIGHT, at] * (log(size) - data[_SATURATED, at])
        sets[at] = data[_MEAN_WEIGHT, at] / size

    # Forwards, summing the hazard. Tied rows share the mean of its values among them.
    hazard = summed = 0.0
    for at in range(length - 1, -1, -1):
        hazard += sets[at]
        summed += hazard
        if ties[at]:
            for tied in range(at, at + int(ties[at])):
                risks[int(order[tied])] *= summed / ties[at]
            summed = 0.0
    for i in range(length):
        scores[0, i] = risks[i] - data[_EVENT_WEIGHT, i]
    return total


@saved("cox family")
@dataclass(frozen=True)
class Cox(Family):
    """Rows of (event, time). The score is the log hazard ratio, and there is no intercept.

    The held-out error is the partial likelihood's half deviance among the rows that are given.
    """

    name = "cox"
    kernel = _cox
    is_separable = False
    has_intercept = False

    @classmethod
    def read(cls, y: Any, n_rows: int) -> tuple[Self, np.ndarray]:
        survival = read_survival(y, n_rows)
        if (unknown := np.isnan(survival).any(axis=1)).any():
            raise InputError(f"y lacks the event or the time of row {np.argmax(unknown) + 1}.")
        if not survival[:, 0].any():
            raise InputError("loss='cox' needs an event, but every row of y is censored.")
        return cls(), survival

    def predict(self, scores: Floats) -> Floats:
        return np.exp(scores.clip(-LARGEST_SCORE, LARGEST_SCORE))

    def errors(
        self, y: np.ndarray, scores: Floats, weights: Floats | None = None, n_rows: float = np.inf
    ) -> Floats:
        # Each row also bears its expected less its observed events. Those add up to zero, and
        # make the rows' errors nearly independent, as a paired test needs.
        data = self.arrange(y, np.ones(len(y)) if weights is None else weights)
        order, starts = data[_ORDER].astype(np.int64), np.flatnonzero(data[_TIES])
        ties = data[_TIES, starts].astype(np.int64)

        def tied_mean(values: Floats) -> Floats:
            return np.repeat(np.add.reduceat(values, starts) / ties[:, None], ties, axis=0)

        flat = np.broadcast_to(scores, (len(y), *scores.shape[1:])).reshape(len(y), -1)[order]
        flat = (flat - flat[data[_WEIGHT, order] > 0].max(axis=0)).clip(-LARGEST_SCORE, 0)
        sets = tied_mean(data[_WEIGHT, order, None] * np.exp(flat)).cumsum(axis=0).clip(1e-300)
        hazards = (data[_MEAN_WEIGHT, :, None] / sets)[::-1].cumsum(axis=0)[::-1]
        own = tied_mean(np.log(sets) - data[_SATURATED, :, None]) - flat - 1
        errors = np.empty_like(flat)
        errors[order] = along_rows(data[_MEAN_WEIGHT] > 0, 2) * own
        errors[order] += tied_mean(hazards) * np.exp(flat)
        return errors.reshape(len(y), *scores.shape[1:])

    def intercept(
        self, y: np.ndarray, weights: Floats | None = None, offset: Floats | None = None
    ) -> Floats:
        return np.zeros(1)

    def arrange(self, y: np.ndarray, weights: Floats) -> Floats:
        """A run of tied events has its length at its first row. Other rows are runs of one."""
        event_weights = weights * y[:, 0]
        order = np.lexsort((event_weights > 0, -y[:, 1]))
        events, times = event_weights[order], y[order, 1]
        starts = np.flatnonzero(np.r_[True, (times[1:] != times[:-1]) | (events[:-1] == 0)])
        lengths, ties = np.diff(starts, append=len(y)), np.zeros(len(y))
        ties[starts] = lengths
        means = np.repeat(np.add.reduceat(events, starts) / lengths, lengths)
        least_sets = means * (np.arange(1, len(y) + 1) - np.repeat(starts, lengths))
        saturated = np.log(np.where(means > 0, least_sets, 1))
        return np.array([weights, event_weights, order, ties, means, saturated])
