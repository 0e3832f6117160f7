"""What a family gives: a loss, its gradient and curvature, its link and its held-out error."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Self

import numpy as np

from crossgrain.core.arrays import Floats
from crossgrain.core.errors import InputError

# The mean of a class or a count that no row has.
ABSENT = 1e-20


class Family(ABC):
    """A loss, as a function of each row's scores: its linear predictors, with any offset.

    Rows are the first axis of `y` and of scores. Several outputs are the last axis of scores.

    Attributes
    ----------
    kernel
        A linked kernel `(scores, curvature, data, first)` for the rows of `arrange`'s data from
        `first` on. It returns half their weighted deviance, replaces their scores (n_outputs,
        length) by its gradient, and writes its curvature c. With several outputs, a row's Hessian
        is diag(c) − cc' / Σc.
    is_quadratic
        Whether it is least squares, for which a Gram matrix can stand in for the rows.
    is_separable
        Whether each row has a loss of its own. If not, the kernel gets all rows at once, and its
        curvature bounds the Hessian from above.
    has_intercept
        Whether a constant added to every score changes the loss.
    """

    name: ClassVar[str]
    kernel: ClassVar[Any]
    is_quadratic: ClassVar[bool] = False
    is_separable: ClassVar[bool] = True
    has_intercept: ClassVar[bool] = True
    n_classes: int = 0

    @property
    def n_outputs(self) -> int:
        return 1

    @classmethod
    def read(cls, y: Any, n_rows: int) -> tuple[Self, np.ndarray]:
        """Check a caller's target, and return its family and its values."""
        return cls(), read_values(read_numbers("y", y), n_rows)

    @abstractmethod
    def predict(self, scores: Floats) -> Floats:
        """Apply the inverse link. Classes get a last axis of probabilities."""

    @abstractmethod
    def errors(
        self, y: np.ndarray, scores: Floats, weights: Floats | None = None, n_rows: float = np.inf
    ) -> Floats:
        """Return each row's held-out error, for models that were fitted to `n_rows` rows.

        Scores may have further axes after the rows', such as one of penalties. The errors are not
        weighted: `weights` serve a loss that compares rows with each other.
        """

    @abstractmethod
    def intercept(
        self, y: np.ndarray, weights: Floats | None = None, offset: Floats | None = None
    ) -> Floats:
        """Return the best constant to add to the offset, for each output."""

    def arrange(self, y: np.ndarray, weights: Floats) -> Floats:
        """Return the kernel's data, with the weights as its first row."""
        return np.array([weights, y], np.float64)

    def scale(self, y: np.ndarray, weights: Floats) -> float:
        """Return the size of the loss's gradient, against which rounding is judged."""
        return 1.0

    def evaluate(self, data: Floats, scores: Floats) -> tuple[float, Floats, Floats]:
        """Run the kernel on all rows. Its gradient and curvature are (n_outputs, n_rows)."""
        gradient = np.array(scores.reshape(len(scores), -1).T, np.float64, order="C")
        if gradient.shape != (self.n_outputs, data.shape[1]):
            raise InputError(f"Scores of shape {scores.shape} do not fit the target.")
        curvature = np.empty_like(gradient)
        return type(self).kernel(gradient, curvature, data, 0), gradient, curvature

    def derivatives(
        self, y: np.ndarray, scores: Floats, weights: Floats | None = None
    ) -> tuple[Floats, Floats]:
        """Return the gradient of Σ weight·loss and its diagonal curvature, shaped as the scores."""
        data = self.arrange(y, np.ones(len(y)) if weights is None else weights)
        _, gradient, curvature = self.evaluate(data, scores)
        if self.n_outputs > 1:
            curvature *= 1 - curvature / curvature.sum(axis=0).clip(1e-300)
        return gradient.T.reshape(scores.shape), curvature.T.reshape(scores.shape)


def along_rows(values: np.ndarray, ndim: int) -> np.ndarray:
    """Shape one value for each row so that it broadcasts against `ndim` axes."""
    return values.reshape((-1,) + (1,) * (ndim - 1))


def read_numbers(name: str, values: Any) -> Floats:
    """Return a caller's array or frame as doubles."""
    if hasattr(values, "toarray"):
        raise InputError(f"{name} is sparse; pass {name}.toarray().")
    try:
        array = np.asarray(values)
        if array.dtype.kind in "biufO" and not (np.ma.isMaskedArray(values) and values.mask.any()):
            return array.astype(np.float64, copy=False)
    except (TypeError, ValueError):
        pass
    hint = " The estimators, such as GroupLassoCV, take any table." if name == "X" else ""
    raise InputError(f"{name} must hold only real numbers, with none missing.{hint}")


def read_values(y: np.ndarray, n_rows: int) -> np.ndarray:
    """Return a target of one finite value for each row."""
    if y.shape not in ((n_rows,), (n_rows, 1)):
        raise InputError(f"y must have one value for each of {n_rows:,} rows, not {y.shape}.")
    if y.dtype.kind == "f" and not np.isfinite(y).all():
        raise InputError(f"y holds NaN or infinity, first in row {np.argmin(np.isfinite(y)) + 1}.")
    return y.ravel()
