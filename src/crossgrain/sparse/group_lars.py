"""Group LARS as an estimator, with its step chosen by Cp or by cross-validation."""

from typing import Any, Self

import numpy as np

from crossgrain.core.arrays import Floats
from crossgrain.core.errors import InputError, check_choice
from crossgrain.core.progress import stage
from crossgrain.core.seeds import Seed, spawn_generators
from crossgrain.core.workers import Workers, one_blas_thread
from crossgrain.sparse.base import GroupRegressor
from crossgrain.sparse.cross_validation import Curve, FoldPath, Split, cross_validate
from crossgrain.sparse.lars import LarsPath, group_lars_path
from crossgrain.sparse.plots import GroupPath, PathPlots
from crossgrain.sparse.training import Training
from crossgrain.table import ColumnTypes

# Folds take different steps, so they are compared at shares of their first penalty.
_SHARES = np.geomspace(1, 1e-4, 81)


class GroupLars(PathPlots, GroupRegressor):
    """Least angle regression on whole groups of columns (Yuan and Lin 2006).

    Groups enter one at a time, each orthonormalised. That suits categories and basis expansions;
    on groups of nearly collinear columns, `GroupLassoCV` predicts better.

    Parameters
    ----------
    groups, clip, column_types
        As in `GroupLasso`, but `clip` is on.
    criterion
        What chooses the point on the path: "cp", "cv", or "last" for its end. "auto" is Cp where
        there are enough independent rows to estimate the noise, and else cross-validation.
    max_steps
        The most groups that may enter.
    cv, significance
        As in `GroupLassoCV`. With "auto" and "cv", a model that does not beat a constant selects
        nothing.
    random_state, n_jobs
        The seed and the number of threads, for the groups and the folds.

    Attributes
    ----------
    entered_
        The groups in the order in which they enter, as lists of names.
    alphas_, coef_path_, df_, cp_
        At each knot of the path: the active groups' common correlation with the residual, the
        coefficients in the data's units, the degrees of freedom, and Cp (None without it).
    alpha_, criterion_
        The chosen point, and what chose it.
    cv_
        A `CrossValidation`, or None with "cp" and "last".
    path_
        A `GroupPath`: the groups' importances at each knot, and between them.
    coef_, coef_names_, intercept_, features_, groups_
        As in `GroupLasso`.
    selected_groups_, importances_, selected_columns_, feature_importances_, wild_cells_
        As in `GroupLasso`.
    """

    entered_: list[list[str]]
    alphas_: Floats
    coef_path_: Floats
    df_: Floats
    cp_: Floats | None
    criterion_: str

    def __init__(
        self,
        groups: Any = "auto",
        *,
        criterion: str = "auto",
        max_steps: int | None = None,
        cv: Any = 5,
        significance: float | None = 0.05,
        clip: bool = True,
        column_types: ColumnTypes = None,
        random_state: Seed = 0,
        n_jobs: int | None = -1,
    ) -> None:
        self.groups = groups
        self.criterion = criterion
        self.max_steps = max_steps
        self.cv = cv
        self.significance = significance
        self.clip = clip
        self.column_types = column_types
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        units: Any = None,
        X_unlabeled: Any = None,
        *,
        time: Any = None,
    ) -> Self:
        """Trace the path and choose a point on it. The arguments are as in `GroupLassoCV.fit`."""
        check_choice("criterion", self.criterion, ("auto", "cp", "cv", "last"))
        if self.max_steps is not None and not self.max_steps >= 1:
            raise InputError(f"max_steps must be at least 1, not {self.max_steps!r}.")
        training = self._design(self._read(X, y, sample_weight, X_unlabeled, None, units, time))
        with one_blas_thread():
            path = _trace(training, self.max_steps)
            alpha = self._choose(training, path)
        self.entered_ = [self.groups_[group] for group in path.entered]
        self.alphas_ = path.alphas * training.target_scale
        self.coef_path_ = self._in_data_units(training, path.coefs)
        self.df_, self.cp_ = path.df, path.cp
        shown = np.union1d(path.alphas, _SHARES * path.alphas[0])[::-1]
        self.path_ = GroupPath.of(training, shown, path.at(shown)[0])
        self.alpha_ = float(alpha * training.target_scale)
        coefs, intercepts = path.at(np.array([alpha]))
        self._keep(training, coefs[0], intercepts[0])
        return self

    def _choose(self, training: Training, path: LarsPath) -> float:
        self.criterion_, self.cv_ = self.criterion, None
        if self.criterion == "last":
            return path.alphas[-1]
        if self.criterion == "cp" and path.cp is None:
            raise InputError("Cp needs many more rows than features. Use criterion='cv'.")
        top, by_cp = path.alphas[0], None if path.cp is None else path.alphas[np.argmin(path.cp)]
        if by_cp is not None and self.criterion == "cp":
            return by_cp
        if self.criterion == "cv" or training.units is not None or training.is_serial:
            by_cp = None
        self.criterion_ = "cv" if by_cp is None else "cp"

        def search(split: Split) -> list[Curve]:
            folds = range(len(split.folds))
            with (
                stage("Cross-validating", len(folds)) as advance,
                Workers((split, self.max_steps), self.n_jobs) as workers,
            ):
                return [Curve(0.0, _SHARES * top, workers.map(_fit_fold, folds, advance))]

        point = None if by_cp is None else (0, int(np.abs(_SHARES * top - by_cp).argmin()))
        random = spawn_generators(self.random_state, 1)[0]
        self.cv_ = cv = cross_validate(training, self.cv, search, self.significance, random, point)
        if not cv.beats_baseline and self.significance is not None:
            return top
        return top * _SHARES[cv.best[1]] if by_cp is None else by_cp


def _trace(training: Training, max_steps: int | None) -> LarsPath:
    return group_lars_path(
        training.matrix,
        training.target,
        training.groups,
        sample_weight=training.weights,
        max_steps=max_steps,
    )


def _fit_fold(shared: tuple[Split, int | None], fold: int) -> FoldPath:
    split, max_steps = shared
    path = _trace(split.training.alone(split.folds[fold].train), max_steps)
    return split.score(fold, *path.at(_SHARES * path.alphas[0]))
