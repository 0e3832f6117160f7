"""A regression problem, prepared once and then solved for any penalties."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from crossgrain.core.arrays import Floats, Ints
from crossgrain.core.errors import InputError, check_choice
from crossgrain.sparse.solver import design
from crossgrain.sparse.solver.blocks import Blocks
from crossgrain.sparse.solver.continuation import Walk, follow
from crossgrain.sparse.solver.losses import SQUARED, Loss
from crossgrain.sparse.solver.penalty import Penalty, least_alpha_at_zero
from crossgrain.sparse.solver.quadratic import Point, Quadratic
from crossgrain.sparse.solver.results import Path, Solution
from crossgrain.sparse.solver.screening import Screen

LOSSES = ("squared", "logistic", "multinomial")
MAX_ITER = 10_000
TUNE = np.array([0.2, 0.02, 0.9, 0.5, 0.02, 0.005, 0.01, 0.5, 0.3, 4, 0.7, 0, 0, 0, 0, 0])
STATS = np.zeros(8)
FORM = [None]


class Problem:
    """A matrix, a target and groups, with all the work that no penalty changes."""

    def __init__(
        self,
        X: Floats,
        y: Any,
        groups: Ints,
        *,
        loss: str = "squared",
        sample_weight: Floats | None = None,
        group_weights: Floats | None = None,
        orthonormalize: bool = False,
        n_classes: int | None = None,
        _moments: Any = None,
    ) -> None:
        check_choice("loss", loss, LOSSES)
        X = np.asarray(X, np.float64)
        n_rows, n_columns = X.shape
        self.X, self.y, self.groups, self.loss = X, np.asarray(y), groups, loss
        self.row_weights = np.ones(n_rows) if sample_weight is None else sample_weight
        self.orthonormalize = orthonormalize
        weights = self.row_weights / self.row_weights.max()
        self._weights = weights = weights / weights.sum()
        sizes = np.bincount(groups)
        self.group_weights = np.ones(len(sizes)) if group_weights is None else group_weights
        self._order = np.argsort(groups, kind="stable")
        self._starts = np.concatenate([[0], np.cumsum(sizes), [n_columns + 1]])
        self._y_scale, self._y_mean, self._x_scale = 1.0, 0.0, 1.0
        y = np.asarray(y, np.float64)
        if not np.isfinite(y).all():
            raise InputError("y holds NaN or infinity.")
        if loss == "squared":
            anchor = y[np.argmax(weights)]
            self._y_mean = anchor + weights @ (y - anchor)
            self._y_scale = np.abs(y - self._y_mean).max() or 1.0
            targets = ((y - self._y_mean) / self._y_scale)[None]
            self._null_loss = weights @ targets[0] ** 2 / 2
            self._start = np.zeros(1)
        else:
            n_classes = 2 if loss == "logistic" else n_classes or int(y.max()) + 1
            targets = (y == np.arange(n_classes)[:, None]).astype(float)
            shares = targets @ weights
            logs = np.log(np.maximum(shares, 1e-20))
            self._null_loss = -shares @ logs
            self._start = logs[1:] - logs[0] if loss == "logistic" else logs
            targets = targets[1:] if loss == "logistic" else targets
        self.n_classes, self._targets = n_classes, targets
        size = n_columns * len(targets)
        if loss == "squared":
            self._explicit = size <= min(2 * n_rows, 3000)
        else:
            self._explicit = size <= min(n_rows / 3, 1000)
        if FORM[0] is not None:
            self._explicit = FORM[0]
        with np.errstate(all="ignore"):
            self._design = self._prepare(X)
            if not 1e-60 < self._design.squares[:-1].max(initial=0) < 1e60:
                if not np.isfinite(X).all():
                    raise InputError("X holds NaN or infinity.")
                self._x_scale = np.abs(X - X[0]).max(initial=0) or 1.0
                self._design = self._prepare(X / self._x_scale)
        self._bases = []
        if orthonormalize:
            self._bases = design.orthonormalise(self._design, self._starts[:-1], weights)
        self._alpha_scale = self._y_scale * (1.0 if orthonormalize else self._x_scale)

    def _prepare(self, X: Floats) -> design.Design:
        if self.loss == "squared" and self._explicit:
            origin = X[np.argmax(self._weights)]
            moments = design.moments(X, self._targets[0], self._weights, origin)
            return design.centred_gram(moments, origin, self._order)
        return design.centred_columns(X, self._order, self._weights)

    def without(self, rows: Ints) -> "Problem":
        kept = np.delete(np.arange(len(self.X)), rows)
        return Problem(
            self.X[kept],
            self.y[kept],
            self.groups,
            loss=self.loss,
            sample_weight=self.row_weights[kept],
            group_weights=self.group_weights,
            orthonormalize=self.orthonormalize,
            n_classes=self.n_classes,
        )

    def alpha_max(self, l1_ratio: float = 0.0) -> float:
        return self._alpha_scale * least_alpha_at_zero(self._penalty(l1_ratio), self._null[1])

    def alpha_grid(
        self, l1_ratio: float = 0.0, n_alphas: int = 100, min_ratio: float | None = None
    ) -> Floats:
        if min_ratio is None:
            min_ratio = 1e-2 if self.X.shape[0] < self.X.shape[1] else 1e-4
        return (self.alpha_max(l1_ratio) or 1.0) * min_ratio ** np.linspace(0, 1, n_alphas)

    def path(
        self, alphas: Any, l1_ratio: float = 0.0, *, tol: float = 1e-3, max_iter: int = MAX_ITER
    ) -> Path:
        return Path.of(list(self.solutions(alphas, l1_ratio, tol=tol, max_iter=max_iter)))

    def solutions(
        self, alphas: Any, l1_ratio: float = 0.0, *, tol: float = 1e-3, max_iter: int = MAX_ITER
    ) -> Iterator[Solution]:
        penalty = self._penalty(l1_ratio)
        walk = self._walk(penalty, self._null[0])
        last = self.alpha_max(l1_ratio)
        for alpha in alphas:
            steps = max(int(np.log(max(last, alpha) / alpha) / 0.3), 1)
            stops = alpha * (max(last, alpha) / alpha) ** (np.arange(steps - 1, -1, -1) / steps)
            tolerances = np.full(steps, max(tol, 0.02))
            tolerances[-1] = tol
            last = min(alpha, last)
            coefs, records = np.empty((steps, len(walk.point.coef))), np.empty((steps, 3))
            follow(walk, stops / self._alpha_scale, tolerances, max_iter, coefs, records)
            violation, n_iter, value = records[-1]
            coef = coefs[-1].reshape(-1, len(self._targets))
            for members, basis in self._bases:
                coef[members] = basis @ coef[members]
            intercept = self._y_mean + self._y_scale * (coef[-1] - self._design.means @ coef)
            out = np.empty_like(coef[:-1])
            out[self._order] = coef[:-1] * (self._y_scale / self._x_scale)
            if self.loss == "multinomial":
                intercept -= intercept.mean()
            else:
                out, intercept = out[:, 0], intercept[0]
            explained = (self.loss != "squared") - value / (self._null_loss or np.inf)
            yield Solution(
                alpha, out, intercept, violation, violation <= tol, int(n_iter), explained
            )

    def _penalty(self, l1_ratio: float) -> Penalty:
        if self.orthonormalize and l1_ratio:
            raise InputError("orthonormalize=True needs l1_ratio=0.")
        roots = np.sqrt(np.diff(self._starts))
        weights = np.append(self.group_weights, 0.0)
        units = roots * np.where(weights > 0, np.clip(weights, 1e-3, 1), 1)
        starts = self._starts * len(self._targets)
        return Penalty(starts, (1 - l1_ratio) * weights * roots, l1_ratio * weights, units)

    @cached_property
    def _null(self) -> tuple[Floats, Floats]:
        coef = np.zeros(self._starts[-1] * len(self._targets))
        coef[-len(self._start) :] = self._start
        walk = self._walk(self._penalty(0.0), coef)
        scale = np.sqrt(self._design.squares.max())
        huge = 1e60
        coefs, records = np.empty((1, len(coef))), np.empty((1, 3))
        follow(walk, np.array([huge]), np.array([1e-12 * scale / huge]), 1000, coefs, records)
        slope = walk.point.slope
        return coefs[0], slope[0] if self._explicit else (self._design.columns @ slope.T).ravel()

    def _walk(self, penalty: Penalty, coef: Floats) -> Walk:
        made, kind = self._design, LOSSES.index(self.loss)
        size, n_groups = len(coef), len(penalty.l2)
        if made.gram.size:
            loss = Loss(kind, made.columns, made.with_target[None], np.empty(0), np.empty((1, 0)))
        else:
            loss = Loss(kind, made.columns, self._targets, self._weights, self._targets * 0)
        n_outputs, n_rows = loss.fitted.shape
        shape = (1, size) if self._explicit else (n_outputs, n_rows)
        matrix = made.columns
        if self._explicit:
            matrix = made.gram if kind == SQUARED else np.empty((size, size))
        model = Quadratic(
            self._explicit,
            matrix,
            np.tile(loss.weights, (n_outputs, 1)),
            np.full((n_outputs + 1, n_rows), 1e6),
            penalty.starts if self._explicit else self._starts,
            np.arange(size),
            np.zeros(shape),
        )
        offsets = np.append(0, np.cumsum(np.diff(penalty.starts) ** 2))
        blocks = Blocks(
            np.zeros(n_groups, bool), offsets, *np.empty((2, offsets[-1])), *np.zeros((4, size))
        )
        norms = np.sqrt(np.add.reduceat(np.abs(made.squares), self._starts[:-1]))
        screen = Screen(
            np.zeros(shape).ravel(), np.zeros(size), np.zeros(n_groups), norms, np.arange(n_groups)
        )
        both = np.append(coef, np.zeros(shape))
        point = Point(both, both[:size], both[size:].reshape(shape))
        leverage = 0.0
        if kind != SQUARED and not self.orthonormalize:
            shifts = np.sqrt(np.add.reduceat(made.means**2, self._starts[:-1]))
            leverage = float(np.max(shifts / penalty.units))
        return Walk(
            loss, penalty, model, blocks, screen, point, both.copy(), both.copy(), np.zeros(3),
            np.zeros(1), leverage, TUNE, STATS,
        )  # fmt: skip
