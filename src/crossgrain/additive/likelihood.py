"""The loss of some rows, as the scores of one output move and those of the others are held."""

from typing import NamedTuple

import numpy as np

from crossgrain.core.arrays import Floats
from crossgrain.sparse.families import Logistic
from crossgrain.sparse.training import Outcomes

_MAX_SCORE = 300


class Loss(NamedTuple):
    """Half the deviance, and each row's weighted residual and curvature."""

    value: float
    residual: Floats
    curvature: Floats


class Likelihood:
    """The rows' scores, with a row for each output, and the loss of the output whose turn it is.

    Of several classes, one is logistic against the logarithm of the others' odds.
    """

    def __init__(self, outcomes: Outcomes, intercept: Floats) -> None:
        self._family, self._target = outcomes.family, outcomes.target
        self.weights = outcomes.weights_of(slice(None))
        self.scores = np.repeat(intercept[:, None], len(outcomes), axis=1)
        self._offset = 0.0 if outcomes.offset is None else outcomes.offset
        self._output = 0
        if len(intercept) == 1:
            self._data = self._family.arrange(self._target, self.weights)
            self.loss = self.after(0.0)
        else:
            self._family = Logistic()
            self.turn_to(0)

    def turn_to(self, output: int) -> None:
        if len(self.scores) == 1:
            return
        if output <= self._output:  # Each sweep begins afresh, so rounding does not build up.
            self._odds = np.exp(self.scores.clip(-_MAX_SCORE, _MAX_SCORE))
            self._total = self._odds.sum(axis=0)
        else:
            last = self._odds[self._output]
            self._total = (self._total - last).clip(0)
            last[:] = np.exp(self.scores[self._output].clip(-_MAX_SCORE, _MAX_SCORE))
            self._total += last
        own, self._output = self._odds[output], output
        self._offset = -np.log(np.maximum(self._total - own, 1e-12 * own))
        self._data = self._family.arrange(self._target == output, self.weights)
        self.loss = self.after(0.0)

    def after(self, change: Floats | float) -> Loss:
        """The loss, were the scores changed."""
        scores = self.scores[self._output] + change + self._offset
        value, gradient, curvature = self._family.evaluate(self._data, scores)
        return Loss(value, -gradient[0], curvature[0] + 1e-12 * self.weights)

    def move(self, change: Floats, loss: Loss) -> None:
        """Make a change, `after` which there is this loss."""
        self.scores[self._output] += change
        self.loss = loss
