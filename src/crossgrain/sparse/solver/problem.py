"""A regression problem, prepared once and then solved for any penalties."""

import copy
from functools import cached_property, partial
from numbers import Real
from typing import Self

import numpy as np

from crossgrain.core.arrays import Floats, Ints
from crossgrain.core.errors import InputError
from crossgrain.sparse.families import Family, Squared
from crossgrain.sparse.solver.continuation import SolverState
from crossgrain.sparse.solver.penalty import Penalty, least_alpha_at_zero
from crossgrain.sparse.solver.prepared import CrossProducts, Layout, Prepared, take_rows
from crossgrain.sparse.solver.products import Matrix
from crossgrain.sparse.solver.response import Response
from crossgrain.sparse.solver.results import Path
from crossgrain.sparse.solver.state import state_of_gram, state_of_rows, sweeping_budget
from crossgrain.sparse.solver.stops import solve_along, solve_at, sweeping_work

MAX_ITER = 10_000

# Columns whose squares lie outside this range are rescaled, so that no product overflows.
_SAFE_SQUARES = (1e-60, 1e60)
# Beside its column's size, a gradient this small is what remains of a perfect unpenalised fit.
_LEFTOVER = 1e-9
# Unpenalised groups that explain this much part the classes, and the loss has no minimum.
_SEPARATED = 1 - 1e-6
# A penalty that no group can overcome, and whose square is still finite.
_PROHIBITIVE = 1e60
# Fewer cells than this stay in the cache as they are.
_PACK_FROM = 2**16


class Problem:
    """A matrix, a target and groups, with all the work that no penalty changes.

    Solving does not change it, so threads may share one.

    Parameters
    ----------
    X
        Finite numbers. They are centred, since there is always an intercept, but not scaled.
    y
        As the family takes it.
    groups
        Each column's group, numbered from 0 with none skipped.
    family
        The loss: least squares by default.
    offset
        A known part of each row's score, such as the logarithm of its exposure.
    sample_weight, group_weights, orthonormalize
        As in `group_lasso_path`.
    """

    def __init__(
        self,
        X: Floats,
        y: np.ndarray,
        groups: Ints,
        *,
        family: Family | None = None,
        offset: Floats | None = None,
        sample_weight: Floats | None = None,
        group_weights: Floats | None = None,
        orthonormalize: bool = False,
    ) -> None:
        self._X, self._y = np.asarray(X, np.float64), np.asarray(y, np.float64)
        if not np.isfinite(self._y).all():
            raise InputError("y holds NaN or infinity.")
        self._family, self._offset = family or Squared(), offset
        self._orthonormalize = orthonormalize
        self._layout = Layout.of(groups)
        n_groups = len(self._layout.starts) - 2
        self._group_weights = np.ones(n_groups) if group_weights is None else group_weights
        self._x_scale = 1.0
        self._kept: Ints | None = None  # A fold holds no copy of its rows of X.
        weights = np.ones(len(y)) if sample_weight is None else sample_weight
        self._prepare(weights)
        if orthonormalize:
            self._design.orthonormalise(self._weights)

    def without(self, rows: Ints) -> Self:
        """Return the problem with these distinct rows left out, by subtraction if it can."""
        fold = copy.copy(self)
        fold.__dict__.pop("_null_fit", None)
        if not len(rows):
            return fold
        if not fold._subtract(rows):
            kept = np.delete(np.arange(len(self._y)), rows)
            fold._kept = kept if self._kept is None else self._kept[kept]
            fold._y = self._y[kept]
            fold._offset = None if self._offset is None else self._offset[kept]
            fold._prepare(self._weights[kept])
        if self._orthonormalize:
            fold._design.orthonormalise(fold._weights)
        return fold

    def alpha_max(self, l1_ratio: float = 0.0) -> float:
        """Return the least penalty that leaves every penalised group at zero."""
        return self._alpha_scale * least_alpha_at_zero(self._penalty(l1_ratio), self._null_fit[1])

    def alpha_grid(
        self, l1_ratio: float = 0.0, n_alphas: int = 100, min_ratio: float | None = None
    ) -> Floats:
        """Return penalties that fall geometrically from `alpha_max`, or from 1 if that is 0."""
        if min_ratio is None:
            min_ratio = 1e-2 if np.count_nonzero(self._weights) < self._X.shape[1] else 1e-4
        return (self.alpha_max(l1_ratio) or 1.0) * min_ratio ** np.linspace(0, 1, n_alphas)

    def path(
        self,
        alphas: Floats,
        l1_ratio: float = 0.0,
        *,
        tol: float = 1e-3,
        max_iter: int = MAX_ITER,
        start: Path | None = None,
    ) -> Path:
        """Solve at each positive penalty, going on from the last fit of `start` if there is one.

        This never warns: see `Path.converged` and `Path.warn_if_unconverged`.
        """
        family, response, alphas = self._family, self._response, np.array(alphas, np.float64)
        coef_scale = response.scale / self._x_scale
        if start is None:
            solved, top, passes = self._null_fit[0], self.alpha_max(l1_ratio), 0
        else:
            coef = start.coefs[-1].reshape(-1, family.n_outputs) / coef_scale
            intercept = (start.intercepts[-1] - response.centre) / response.scale
            solved, top = self._design.arrange(coef, intercept).ravel(), start.alphas[-1]
            passes = start.n_iter[-1]
        solutions, violations, n_iter, losses = solve_along(
            self._state(l1_ratio, solved, sweeping_work(solved, passes)),
            partial(self._state, l1_ratio),
            self._budget,
            top / self._alpha_scale,
            alphas / self._alpha_scale,
            tol,
            int(max_iter),
        )
        coefs, intercepts = self._design.restore(
            solutions.reshape(len(alphas), -1, family.n_outputs)
        )
        coefs *= coef_scale
        intercepts = response.centre + response.scale * intercepts
        if family.n_outputs > 1:
            intercepts -= intercepts.mean(axis=1, keepdims=True)
        else:
            coefs, intercepts = coefs[..., 0], intercepts[:, 0] * family.has_intercept + 0.0
        explained = response.explained(losses)
        if family.n_classes and not self._group_weights.all():
            violations[explained > _SEPARATED] = np.inf
        return Path(alphas, coefs, intercepts, violations, violations <= tol, n_iter, explained)

    def _prepare(self, weights: Floats) -> None:
        """Work out the response and the design from the rows."""
        weights = weights / weights.max()
        self._response = Response.of(self._family, self._y, weights / weights.sum(), self._offset)
        # NaN, infinity and extreme scales all show in the squares, so most input is read once.
        with np.errstate(all="ignore"):
            np.setbufsize(64)  # Until the block ends. NumPy would copy each strided row twice.
            self._build_design()
            if _SAFE_SQUARES[0] < self._design.squares[:-1].max(initial=0) < _SAFE_SQUARES[1]:
                return
        if not np.isfinite(self._X).all():
            row, column = np.argwhere(~np.isfinite(self._X))[0] + 1
            raise InputError(f"X holds NaN or infinity, first in row {row}, column {column}.")
        scale = np.abs(self._X / 2 - self._X[0] / 2).max(initial=0) or 1.0
        self._X, self._x_scale = self._X / scale, self._x_scale * scale
        self._build_design()

    def _build_design(self) -> None:
        self._products: CrossProducts | None = None
        if self._family.is_quadratic and not self._budget:
            X, y = self._rows(), self._response.data[1, : len(self._y)]
            self._use(CrossProducts.of(X, y, self._weights, X[np.argmax(self._weights)].copy()))
        else:
            null_loss, gradient = self._response.null_fit()
            self._response = self._response._replace(null_loss=null_loss)
            packed = len(self._y) * self._X.shape[1] > _PACK_FROM and not self._orthonormalize
            self._design = self._columns(gradient, packed=packed)

    def _use(self, products: CrossProducts) -> None:
        """Take the design and the null fit of least squares from its cross-products."""
        self._products, self._design = products, Prepared.of_products(products, self._layout)
        mean, square = products.sums[-1, -2:]
        self._response = self._response._replace(
            intercept=np.array([mean]), null_loss=(square - mean**2) / 2, constant=square / 2
        )

    def _rows(self) -> Floats:
        return self._X if self._kept is None else take_rows(self._X, self._kept)

    def _columns(self, gradient: Floats, *, packed: bool) -> Prepared:
        is_swept = self._family.n_outputs == 1 and self._budget > 0
        bits = 64 if not packed else 16 if is_swept else 32
        return Prepared.of_columns(self._rows(), gradient, self._weights, self._layout, bits)

    def _state(
        self, l1_ratio: float, coef: Floats, work: float = np.inf, *, unpacked: bool = False
    ) -> SolverState:
        """Start from `coef`, with the whole Hessian if sweeps of this much `work` would pay it."""
        design, penalty = self._design, self._penalty(l1_ratio)
        if self._products is not None:
            return state_of_gram(design.gram, design.with_target, penalty, coef)
        if unpacked and design.columns.packed.size:
            design = self._columns(self._response.null_fit()[1], packed=False)
        explicit = self._budget <= work and self._budget < np.inf
        return state_of_rows(design, self._response, penalty, coef, explicit)

    def _subtract(self, rows: Ints) -> bool:
        """Take these rows out of the cross-products and the weights, if that is cheap and safe."""
        whole, response, weights = self._products, self._response, self._weights.copy()
        if whole is None or self._kept is not None or 2 * len(rows) > len(weights):
            return False
        part = CrossProducts.of(
            take_rows(self._X, rows), response.data[1, rows], weights[rows], whole.origin
        )
        weights[rows] = 0
        if not weights.any() or not whole.can_spare(part):
            return False
        self._response = response._replace(weights=weights / weights.sum())
        self._use(CrossProducts((whole.sums - part.sums) / weights.sum(), whole.origin))
        return True

    @property
    def _weights(self) -> Floats:
        return self._response.weights

    @property
    def _budget(self) -> float:
        n_coefs = (self._X.shape[1] + 1) * self._family.n_outputs
        return sweeping_budget(self._family, len(self._y), n_coefs)

    @property
    def _alpha_scale(self) -> float:
        """One unit of the kernels' α, in the caller's."""
        return self._response.gradient_scale * (1.0 if self._orthonormalize else self._x_scale)

    def _penalty(self, l1_ratio: float) -> Penalty:
        if not (isinstance(l1_ratio, Real) and 0 <= l1_ratio <= 1):
            raise InputError(f"l1_ratio must be between 0 and 1, not {l1_ratio!r}.")
        if self._orthonormalize and l1_ratio != 0:
            raise InputError("orthonormalize=True has no meaning for the ℓ₁ term: set l1_ratio=0.")
        roots, weights = np.sqrt(np.diff(self._layout.starts)), np.append(self._group_weights, 0.0)
        # A lightly penalised group is held to a tolerance that is as much tighter.
        units = roots * np.where(weights > 0, np.clip(weights, 1e-3, 1), 1)
        starts = self._layout.starts * self._family.n_outputs
        return Penalty(starts, (1 - l1_ratio) * weights * roots, l1_ratio * weights, units)

    @cached_property
    def _null_fit(self) -> tuple[Floats, Floats]:
        """The solution with every penalised group at zero, and the gradient there."""
        design, n_outputs = self._design, self._family.n_outputs
        solved = np.append(np.zeros(self._X.shape[1] * n_outputs), self._response.intercept)
        if self._group_weights.all():
            return solved, -design.with_target.ravel()
        state = self._state(0.0, solved, unpacked=True)
        sizes = np.repeat(np.sqrt(np.abs(design.squares)), n_outputs)
        solved = solve_at(state, _PROHIBITIVE, 1e-12 * sizes.max() / _PROHIBITIVE, 1000)
        gradient = state.point.slope[0, : len(solved)]
        if not state.model.explicit:
            gradient = (state.loss.columns.plain @ state.point.slope.T).ravel()
        return solved, np.where(np.abs(gradient) > _LEFTOVER * sizes, gradient, 0)


def minimise_quadratic(
    gram: Floats, linear: Floats, sizes: Ints, penalties: Floats, start: Floats, tol: float
) -> Floats:
    """Minimise b'·gram·b / 2 − linear·b + Σ penalties[g]·‖b_g‖ over groups of adjacent entries.

    The tolerance is relative to each group's penalty, which is positive.
    """
    size = len(linear)
    # The kernels expect an intercept last. This one has nothing to do.
    matrix, vectors = Matrix.blank(size + 1, size + 1), np.zeros((2, size + 1))
    matrix.plain[:size, :size], matrix.plain[size, size] = gram, 1
    vectors[:, :size] = linear, start
    l2, l1, units = np.zeros((3, len(sizes) + 1))
    l2[:-1] = units[:-1] = penalties
    penalty = Penalty(np.concatenate(([0], sizes, [1])).cumsum(), l2, l1, units)
    return solve_at(state_of_gram(matrix, vectors[0], penalty, vectors[1]), 1, tol, MAX_ITER)[:-1]
