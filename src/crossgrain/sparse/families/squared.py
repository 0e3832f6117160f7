"""Least squares: (y − η)² / 2."""

from dataclasses import dataclass

import numpy as np

from crossgrain.core.arrays import Floats
from crossgrain.core.linking import linked
from crossgrain.core.records import saved
from crossgrain.sparse.families.base import Family, along_rows


@linked(from_python=True)
def _squared(scores: Floats, curvature: Floats, data: Floats, first: int) -> float:
    weights, y, total = data[0, first:], data[1, first:], 0.0
    for i in range(scores.shape[1]):
        error = scores[0, i] - y[i]
        total += weights[i] * error * error
        scores[0, i], curvature[0, i] = weights[i] * error, weights[i]
    return total / 2


@saved("squared family")
@dataclass(frozen=True)
class Squared(Family):
    """Numbers, with the identity link. The held-out error is the squared error."""

    name = "squared"
    kernel = _squared
    is_quadratic = True

    def predict(self, scores: Floats) -> Floats:
        return scores

    def errors(
        self, y: np.ndarray, scores: Floats, weights: Floats | None = None, n_rows: float = np.inf
    ) -> Floats:
        return (scores - along_rows(y, scores.ndim)) ** 2

    def intercept(
        self, y: np.ndarray, weights: Floats | None = None, offset: Floats | None = None
    ) -> Floats:
        return np.array([np.average(y if offset is None else y - offset, weights=weights)])
