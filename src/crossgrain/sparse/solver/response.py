"""A target made ready for the kernels, with the fit that has only an intercept."""

from typing import NamedTuple, Self

import numpy as np

from crossgrain.core.arrays import Floats
from crossgrain.sparse.families import Family
from crossgrain.sparse.solver.products import padded

# A loss, or a sum of its derivatives, that is smaller than this is rounding.
_NOTHING_LEFT = 1e-15


class Response(NamedTuple):
    """Scaled to gradients of order 1. Least squares has (y − centre) / scale, within ±1."""

    family: Family
    data: Floats  # the family's, with the columns' padding as rows of no weight
    offset: Floats  # padded too, or empty
    weights: Floats  # they sum to 1
    intercept: Floats
    centre: float
    scale: float  # of the scores
    gradient_scale: float
    null_loss: float = 0.0
    # What the kernels leave out of the loss, because no coefficient changes it.
    constant: float = 0.0

    @classmethod
    def of(cls, family: Family, y: Floats, weights: Floats, offset: Floats | None) -> Self:
        centre, scale = 0.0, 1.0
        if family.is_quadratic:
            y, offset = y if offset is None else y - offset, None
            origin = y[np.argmax(weights)]
            centre = origin + weights @ (y - origin)
            y = np.where(weights > 0, y - centre, 0)
            scale = np.abs(y).max() or 1.0
            y /= scale
        intercept = np.zeros(1) if family.is_quadratic else family.intercept(y, weights, offset)
        size = family.scale(y, weights)
        data = family.arrange(_pad(y), _pad(weights / size))
        offset = np.empty(0) if offset is None else _pad(offset)
        return cls(family, data, offset, weights, intercept, centre, scale, scale * size)

    def null_fit(self) -> tuple[float, Floats]:
        """Return the loss of the intercept alone, and its gradient (n_outputs, n_rows)."""
        offset = self.offset if len(self.offset) else np.zeros(self.data.shape[1])
        loss, gradient, _ = self.family.evaluate(self.data, (self.intercept[:, None] + offset).T)
        if np.abs(gradient).max() * len(offset) < 100 * _NOTHING_LEFT:
            gradient[:] = 0
        return loss, gradient[:, : len(self.weights)]

    def explained(self, losses: Floats) -> Floats:
        """Return the share of the deviance that fits with these losses explain."""
        if self.null_loss < _NOTHING_LEFT and not self.constant:
            return np.zeros_like(losses)
        return 1 - (losses + self.constant) / self.null_loss


def _pad(values: Floats) -> Floats:
    longer = np.zeros((padded(len(values)), *values.shape[1:]))
    longer[: len(values)] = values
    return longer
