"""Classes, numbered from 0: ln Σ exp η_k − η_y. With two, the first one's score can stay at 0."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from crossgrain.core.arrays import Floats, Ints
from crossgrain.core.errors import InputError
from crossgrain.core.linking import linked
from crossgrain.core.records import require, saved
from crossgrain.sparse.families.base import ABSENT, Family, along_rows, read_values
from crossgrain.sparse.families.elementary import exp, log

# Every direction keeps some curvature, however sure the model is.
_LEAST_CURVATURE = 1e-12


class _Classes(Family):
    """The held-out error is the log loss."""

    def errors(
        self, y: np.ndarray, scores: Floats, weights: Floats | None = None, n_rows: float = np.inf
    ) -> Floats:
        # `n_rows` rows cannot vouch for a probability far below 1 / n_rows. That floor also keeps
        # the loss finite for a class that they lack.
        shares = self.predict(scores)
        own = np.take_along_axis(shares, along_rows(y.astype(np.int64), shares.ndim), -1)
        return -np.log(own[..., 0].clip(max(0.1 / n_rows, 1e-300)))

    def intercept(
        self, y: np.ndarray, weights: Floats | None = None, offset: Floats | None = None
    ) -> Floats:
        totals = np.bincount(y.astype(np.int64), weights, self.n_classes)
        logs = wanted = np.log(np.maximum(totals / totals.sum(), ABSENT))
        if offset is None:
            return self._scores_of(logs)
        for _ in range(1000):  # Iterative proportional fitting.
            shares = self.predict(np.add.outer(offset, self._scores_of(logs)).squeeze())
            step = wanted - np.log(np.average(shares, 0, weights))
            logs = logs + step
            if np.abs(step).max() < 1e-12:
                break
        return self._scores_of(logs)

    def _scores_of(self, logs: Floats) -> Floats:
        return logs if self.n_outputs > 1 else logs[1:] - logs[0]


@linked(from_python=True)
def _logistic(scores: Floats, curvature: Floats, data: Floats, first: int) -> float:
    weights, y, total = data[0, first:], data[1, first:], 0.0
    for i in range(scores.shape[1]):
        score = scores[0, i]
        odds = exp(-abs(score))
        larger = 1 / (1 + odds)
        total += weights[i] * (log(1 + odds) + max(score, 0.0) - y[i] * score)
        scores[0, i] = weights[i] * ((larger if score > 0 else odds * larger) - y[i])
        curvature[0, i] = weights[i] * max(odds * larger * larger, _LEAST_CURVATURE)
    return total


@saved("logistic family")
@dataclass(frozen=True)
class Logistic(_Classes):
    """Two classes. The score is the log-odds of the second."""

    name = "logistic"
    kernel = _logistic
    n_classes = 2

    @classmethod
    def read(cls, y: Any, n_rows: int) -> tuple[Self, np.ndarray]:
        classes, codes = _read_classes(y, n_rows)
        if len(classes) != 2:
            raise InputError(f"loss='logistic' needs two classes, but y has {len(classes):,}.")
        return cls(), codes

    def predict(self, scores: Floats) -> Floats:
        odds = np.exp(scores.clip(-700, 700))
        negative = 1 / (1 + odds)
        return np.stack([negative, odds * negative], axis=-1)


@linked(from_python=True)
def _multinomial(scores: Floats, curvature: Floats, data: Floats, first: int) -> float:
    """Go a class at a time, with two rows of `curvature` as scratch until they are written."""
    n_classes, length = scores.shape
    weights, y, total = data[0, first:], data[1, first:], 0.0
    mass, top = curvature[0], curvature[1]
    for i in range(length):
        mass[i], top[i] = 0.0, -np.inf
    for k in range(n_classes):
        for i in range(length):
            top[i] = max(top[i], scores[k, i])
    for k in range(n_classes):
        for i in range(length):
            gap = top[i] - scores[k, i]
            total += weights[i] * gap * (y[i] == k)
            scores[k, i] = exp(-gap)
            mass[i] += scores[k, i]
    for i in range(length):
        total += weights[i] * log(mass[i])
        mass[i] = weights[i] / mass[i]
    for k in range(n_classes - 1, -1, -1):
        for i in range(length):
            share = scores[k, i] * mass[i]
            scores[k, i] = share - weights[i] * (y[i] == k)
            curvature[k, i] = max(share, weights[i] * _LEAST_CURVATURE)
    return total


@saved("multinomial family")
@dataclass(frozen=True)
class Multinomial(_Classes):
    """Any number of classes, with a score for each."""

    name = "multinomial"
    kernel = _multinomial
    n_classes: int = field()

    @property
    def n_outputs(self) -> int:
        return self.n_classes

    @classmethod
    def read(cls, y: Any, n_rows: int) -> tuple[Self, np.ndarray]:
        classes, codes = _read_classes(y, n_rows)
        if len(classes) < 2:
            raise InputError("loss='multinomial' needs at least two classes, but y has 1.")
        if classes.dtype.kind == "f" and len(classes) > 2 and np.any(classes % 1):
            raise InputError("loss='multinomial' needs classes, but y holds fractions.")
        return cls(len(classes)), codes

    def predict(self, scores: Floats) -> Floats:
        odds = np.exp(scores - scores.max(axis=-1, keepdims=True))
        return odds / odds.sum(axis=-1, keepdims=True)

    def check_loaded(self) -> None:
        require(self.n_classes >= 2, "n_classes")


def for_classes(n_classes: int) -> Family:
    """Return the family with the fewest scores for this many classes."""
    return Logistic() if n_classes == 2 else Multinomial(n_classes)


def _read_classes(y: Any, n_rows: int) -> tuple[np.ndarray, Ints]:
    """Return the sorted classes, and each row's place among them."""
    try:
        classes, codes = np.unique(read_values(np.asarray(y), n_rows), return_inverse=True)
    except TypeError:
        raise InputError("y has missing classes, or mixes text and numbers.") from None
    if np.any(classes != classes):
        raise InputError("y has missing classes.")
    return classes, codes
