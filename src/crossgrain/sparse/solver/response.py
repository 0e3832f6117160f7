"""A target made ready for the kernels, with the fit that has only an intercept."""

from typing import NamedTuple, Self

import numpy as np

from crossgrain.core.arrays import Floats

# The probability given to a class that has no row.
_ABSENT = 1e-20


class Response(NamedTuple):
    """Numbers as (y − centre) / scale, within ±1, or classes as indicators."""

    targets: Floats  # (n_outputs, n_rows)
    weights: Floats  # they sum to 1
    intercept: Floats
    null_loss: float
    # What the kernels leave out of the loss, because no coefficient changes it.
    constant: float = 0.0
    centre: float = 0.0
    scale: float = 1.0

    @classmethod
    def of_numbers(cls, y: Floats, weights: Floats) -> Self:
        origin = y[np.argmax(weights)]
        centre = origin + weights @ (y - origin)
        deviations = np.where(weights > 0, y - centre, 0)
        scale = np.abs(deviations).max() or 1.0
        targets = deviations[None] / scale
        null_loss = weights @ targets[0] ** 2 / 2
        return cls(targets, weights, np.zeros(1), null_loss, null_loss, centre, scale)

    @classmethod
    def of_classes(cls, y: Floats, weights: Floats, n_classes: int, *, binary: bool) -> Self:
        targets = (y == np.arange(n_classes)[:, None]).astype(np.float64)
        shares = targets @ weights
        logs = np.log(np.maximum(shares, _ABSENT))
        null_loss = float(-shares @ logs)
        if binary:
            return cls(targets[1:], weights, logs[1:] - logs[0], null_loss)
        return cls(targets, weights, logs, null_loss)

    def explained(self, losses: Floats) -> Floats:
        """Return the share of the deviance that fits with these losses explain."""
        if self.null_loss < 1e-15 and not self.constant:
            return np.zeros_like(losses)
        return 1 - (losses + self.constant) / self.null_loss
