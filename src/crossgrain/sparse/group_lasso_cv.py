"""The group lasso with its penalty chosen by cross-validation."""

from functools import partial
from typing import Any, Self

import numpy as np

from crossgrain.core.arrays import Floats
from crossgrain.core.errors import InputError
from crossgrain.core.progress import stage
from crossgrain.core.seeds import Seed, spawn_generators
from crossgrain.core.workers import beside, one_blas_thread
from crossgrain.sparse.base import GroupClassifier, GroupRegressor, Labelled
from crossgrain.sparse.cross_validation import CrossValidation, cross_validate
from crossgrain.sparse.folds import search_size
from crossgrain.sparse.penalty_search import PenaltySearch, largest_alpha, leading
from crossgrain.sparse.plots import GroupPath, PathPlots
from crossgrain.sparse.significance import group_p_values
from crossgrain.sparse.solver import Path
from crossgrain.sparse.training import Training
from crossgrain.table import ColumnTypes

_L1_RATIOS = (0.0, 0.5, 1.0)
_FEW_CLASSES, _FEW_CELLS = 20, 10_000_000
_AMPLE_ROWS_PER_COEFFICIENT = 100
# Held-out errors need less precision than coefficients that are reported.
_SEARCH_TOL, _COSTLY_SEARCH_TOL = 0.03, 0.1
_POINTS_PAST_THE_CHOICE = 4


class CrossValidatedPenalty(PathPlots):
    """The parameters and the fit that all losses share."""

    cv_: CrossValidation
    l1_ratio_: float

    def __init__(
        self,
        groups: Any = "auto",
        *,
        cv: Any = 5,
        alphas: Any = None,
        l1_ratio: Any = "auto",
        significance: float | None = 0.05,
        group_weights: Any = None,
        orthonormalize: bool = False,
        clip: bool = True,
        tol: float = 1e-4,
        column_types: ColumnTypes = None,
        random_state: Seed = 0,
        n_jobs: int | None = -1,
    ) -> None:
        self.groups = groups
        self.cv = cv
        self.alphas = alphas
        self.l1_ratio = l1_ratio
        self.significance = significance
        self.group_weights = group_weights
        self.orthonormalize = orthonormalize
        self.clip = clip
        self.tol = tol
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
        exposure: Any = None,
    ) -> Self:
        """Choose the penalty, then fit on all labelled rows.

        Parameters
        ----------
        X, y
            The features and the target. Rows whose target is missing count as unlabelled.
        sample_weight
            The relative weight of each row, in the fits and in the held-out errors.
        units
            A label for each row, or that column's name. Rows of one unit stay together in the
            folds, and count as one piece of evidence. A splitter gets them as its `groups`.
            Without one they are found in X, unless this is False.
        X_unlabeled
            More rows of the same columns, which only help to learn the groups.
        time
            Each row's time, that column's name, or False; by default it is found in X. If the
            target follows its own past, the folds are stretches of time and the tests allow for it.
        exposure
            For Poisson loss, the time or size in which each row's count arose, or that column.
        """
        l1_ratios, alphas = self._l1_ratios(), self._alphas()
        labelled = self._read(X, y, sample_weight, X_unlabeled, exposure, units, time)
        sample, fit, selected = self._select(labelled, l1_ratios, alphas)
        self._test_groups(labelled, sample, fit, selected)
        return self

    def _select(
        self, labelled: Labelled, l1_ratios: list[float], alphas: Floats | None
    ) -> tuple[Training, Path, list[int]]:
        """Record the model. Return the rows of the search, the fit and the selected groups."""
        training = self._design(labelled)
        scale = training.target_scale
        if isinstance(self.l1_ratio, str) and _ratio_is_idle(training):
            l1_ratios = l1_ratios[:1]
        grid = None if alphas is None else alphas / scale
        search_tol = max(self.tol, _COSTLY_SEARCH_TOL if _is_costly(training) else _SEARCH_TOL)
        search = PenaltySearch(l1_ratios, grid, self.orthonormalize, search_tol, self.n_jobs)
        with one_blas_thread():
            random = spawn_generators(self.random_state, 1)[0]
            is_long = len(training) > search_size(training)
            prepare = partial(training.problem, self.orthonormalize)
            with beside(prepare, self.n_jobs if is_long else 1) as prepared:
                cv = cross_validate(training, self.cv, search.trace, self.significance, random)
                sample, self.cv_ = search.problems.split.training, cv
                problem = search.problems.of(None) if sample is training else prepared()
            with stage("Fitting the model"):
                row, column = cv.best
                self.l1_ratio_ = ratio = float(cv.l1_ratios[row])
                shown = cv.alphas[row, : column + _POINTS_PAST_THE_CHOICE + 1] / scale
                path = search.whole_path(ratio, shown[shown > 0])
                self.path_ = GroupPath.of(sample, path.alphas, path.coefs)
                alpha, start = shown[column], None
                if not cv.beats_baseline and self.significance is not None:
                    alpha = largest_alpha(problem, ratio)
                else:
                    start = leading([path], column + 1)
                final = problem.path(np.array([alpha]), ratio, tol=self.tol, start=start)
        final.warn_if_unconverged()
        self.alpha_ = float(alpha * scale)
        return sample, final, self._keep(training, final.coefs[0], final.intercepts[0])

    def _test_groups(
        self, labelled: Labelled, sample: Training, fit: Path, selected: list[int]
    ) -> None:
        def part_of(group: int) -> Floats:
            members = np.flatnonzero(sample.groups == group)
            return sample.matrix.T[members].T @ fit.coefs[0, members]

        table = labelled.table.take(labelled.outcomes.rows.searchsorted(sample.rows))
        with one_blas_thread():
            scores = sample.matrix @ fit.coefs[0] + fit.intercepts[0]
            p_values = group_p_values(table, labelled.labels, sample, scores, part_of, selected)
        self._keep_p_values(p_values, selected)

    def _l1_ratios(self) -> list[float]:
        if isinstance(self.l1_ratio, str) and self.l1_ratio == "auto":
            return [0.0] if self.orthonormalize else list(_L1_RATIOS)
        ratios = _numbers(self.l1_ratio)
        if not (len(ratios) and 0 <= ratios[0] <= ratios[-1] <= 1):
            raise InputError(f"l1_ratio must be 'auto' or from 0 to 1, not {self.l1_ratio!r}.")
        return ratios.tolist()

    def _alphas(self) -> Floats | None:
        if self.alphas is None:
            return None
        alphas = _numbers(self.alphas)
        if np.ndim(self.alphas) != 1 or not (len(alphas) and 0 < alphas[0] <= alphas[-1] < np.inf):
            raise InputError(f"alphas must be a list of positive numbers, not {self.alphas!r}.")
        return alphas[::-1].copy()


def _numbers(values: Any) -> Floats:
    """Sort the distinct numbers; none if they are not numbers."""
    try:
        return np.unique(np.asarray(values, dtype=float))
    except (TypeError, ValueError):
        return np.empty(0)


def _is_costly(training: Training) -> bool:
    """Whether there are many classes, or several on a large matrix."""
    n_classes, n_cells = training.family.n_classes, len(training) * training.n_coefficients
    return n_classes > _FEW_CLASSES or (n_classes > 2 and n_cells > _FEW_CELLS)


def _ratio_is_idle(training: Training) -> bool:
    """Whether no ratio can do much better than whole groups.

    Groups of one coefficient make both parts of the penalty the same. With ample rows, even
    fitting every coefficient costs under 1% in error. Where paths are costly, the ℓ₁ term
    triples their time, so it is searched only on request.
    """
    if _is_costly(training):
        return True
    if training.family.n_classes <= 2 and training.groups.max() + 1 == len(training.groups):
        return True
    n_rows = training.n_units
    if training.family.n_classes:
        n_rows = min(n_rows, 2 * (len(training) - np.bincount(training.target).max()))
    return n_rows >= _AMPLE_ROWS_PER_COEFFICIENT * training.n_coefficients


class GroupLassoCV(CrossValidatedPenalty, GroupRegressor):
    """`GroupLasso` with `alpha` and `l1_ratio` chosen by cross-validation.

    A model that does not beat a constant prediction selects nothing.

    Parameters
    ----------
    groups, loss, group_weights, orthonormalize, clip, tol, column_types
        As in `GroupLasso`, but `clip` is on.
    cv
        A number of shuffled folds, a scikit-learn splitter, or (train, test) pairs of indices.
    alphas
        The penalties to try. By default they fall from the one that selects nothing, until the
        error has turned.
    l1_ratio
        One value or several to try. "auto" is 0, 0.5 and 1; or only 0, with `orthonormalize`,
        with over 100 rows for each coefficient, or for many classes.
    significance
        The share of tables of pure noise on which something may be selected. None keeps the
        model that cross-validation chooses, however weak the evidence.
    random_state, n_jobs
        The seed and the number of threads, for the groups and the folds.

    Attributes
    ----------
    alpha_, l1_ratio_
        The penalty of the fitted model.
    cv_
        A `CrossValidation`: the curves, the baseline, the null test and out-of-fold predictions.
    path_
        A `GroupPath`: the groups' importances as the penalty falls.
    coef_, coef_names_, intercept_, features_, groups_
        As in `GroupLasso`.
    selected_groups_, importances_, selected_columns_, feature_importances_, wild_cells_
        As in `GroupLasso`.
    p_values_, significant_groups_
        For each of `groups_`, the p-value of its having no effect beside the others, corrected for
        all groups; and the groups that pass `significance`, most important first.
    """

    def __init__(
        self,
        groups: Any = "auto",
        *,
        loss: str = "squared",
        cv: Any = 5,
        alphas: Any = None,
        l1_ratio: Any = "auto",
        significance: float | None = 0.05,
        group_weights: Any = None,
        orthonormalize: bool = False,
        clip: bool = True,
        tol: float = 1e-4,
        column_types: ColumnTypes = None,
        random_state: Seed = 0,
        n_jobs: int | None = -1,
    ) -> None:
        super().__init__(
            groups,
            cv=cv,
            alphas=alphas,
            l1_ratio=l1_ratio,
            significance=significance,
            group_weights=group_weights,
            orthonormalize=orthonormalize,
            clip=clip,
            tol=tol,
            column_types=column_types,
            random_state=random_state,
            n_jobs=n_jobs,
        )
        self.loss = loss


class LogisticGroupLassoCV(CrossValidatedPenalty, GroupClassifier):
    """`LogisticGroupLasso` with `alpha` and `l1_ratio` chosen by cross-validated log loss.

    The parameters and attributes are those of `GroupLassoCV`, and folds are stratified.

    Attributes
    ----------
    classes_
        The classes, in the order of `predict_proba` and of `cv_.predictions`.
    coef_, intercept_
        With two classes, those of the second; with more, a row and an entry for each class.
    """
