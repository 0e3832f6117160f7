"""Counts: exp η − y·η, where η includes the logarithm of the row's exposure."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from crossgrain.core.arrays import Floats
from crossgrain.core.errors import InputError
from crossgrain.core.linking import linked
from crossgrain.core.records import saved
from crossgrain.sparse.families.base import ABSENT, Family, along_rows
from crossgrain.sparse.families.elementary import LARGEST_SCORE, exp


@linked(from_python=True)
def _poisson(scores: Floats, curvature: Floats, data: Floats, first: int) -> float:
    weights, y, logs, total = data[0, first:], data[1, first:], data[2, first:], 0.0
    for i in range(scores.shape[1]):
        score = min(scores[0, i], LARGEST_SCORE)
        mean = exp(score)
        total += weights[i] * (mean - y[i] - y[i] * (score - logs[i]))
        scores[0, i], curvature[0, i] = weights[i] * (mean - y[i]), weights[i] * mean
    return total


@saved("poisson family")
@dataclass(frozen=True)
class Poisson(Family):
    """Counts or other amounts, with the log link. The held-out error is the deviance."""

    name = "poisson"
    kernel = _poisson

    @classmethod
    def read(cls, y: Any, n_rows: int) -> tuple[Self, np.ndarray]:
        family, counts = super().read(y, n_rows)
        if counts.min() < 0:
            row = np.argmax(counts < 0) + 1
            raise InputError(f"loss='poisson' needs counts, but y is negative in row {row}.")
        if not counts.any():
            raise InputError("loss='poisson' needs a count above zero, but y has none.")
        return family, counts

    def predict(self, scores: Floats) -> Floats:
        return np.exp(scores.clip(-LARGEST_SCORE, LARGEST_SCORE))

    def errors(
        self, y: np.ndarray, scores: Floats, weights: Floats | None = None, n_rows: float = np.inf
    ) -> Floats:
        y, means = along_rows(y, scores.ndim), self.predict(scores)
        return 2 * (means - y + y * np.log(np.where(y > 0, y, 1) / means))

    def intercept(
        self, y: np.ndarray, weights: Floats | None = None, offset: Floats | None = None
    ) -> Floats:
        exposure = 1.0 if offset is None else np.average(np.exp(offset), weights=weights)
        return np.log([(np.average(y, weights=weights) or ABSENT) / exposure])

    def arrange(self, y: np.ndarray, weights: Floats) -> Floats:
        return np.array([weights, y, np.log(np.where(y > 0, y, 1))], np.float64)

    def scale(self, y: np.ndarray, weights: Floats) -> float:
        return float(np.average(y, weights=weights)) or 1.0
