"""The group lasso at one given penalty."""

from typing import Any, Self

import numpy as np

from crossgrain.core.errors import InputError
from crossgrain.core.seeds import Seed
from crossgrain.core.workers import one_blas_thread
from crossgrain.sparse.base import GroupClassifier, GroupRegressor
from crossgrain.sparse.linear import LinearModel
from crossgrain.table import ColumnTypes


class FixedPenalty(LinearModel):
    """The parameters and the fit that all losses share."""

    def __init__(
        self,
        groups: Any = "auto",
        alpha: float = 0.05,
        *,
        l1_ratio: float = 0.0,
        group_weights: Any = None,
        orthonormalize: bool = False,
        clip: bool = False,
        tol: float = 1e-4,
        column_types: ColumnTypes = None,
        random_state: Seed = 0,
        n_jobs: int | None = -1,
    ) -> None:
        self.groups = groups
        self.alpha = alpha
        self.l1_ratio = l1_ratio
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
        X_unlabeled: Any = None,
        *,
        exposure: Any = None,
    ) -> Self:
        """Fit the model.

        Parameters
        ----------
        X, y
            The features and the target. Rows whose target is missing count as unlabelled.
        sample_weight
            The relative weight of each row.
        X_unlabeled
            More rows of the same columns, which only help to learn the groups.
        exposure
            For Poisson loss, the time or size in which each row's count arose, or that column.
        """
        if not 0 < self.alpha < np.inf:
            raise InputError(f"alpha must be positive, not {self.alpha!r}.")
        training = self._design(self._read(X, y, sample_weight, X_unlabeled, exposure))
        alphas = np.array([self.alpha / training.target_scale])
        with one_blas_thread():
            path = training.problem(self.orthonormalize).path(alphas, self.l1_ratio, tol=self.tol)
        path.warn_if_unconverged()
        self._keep(training, path.coefs[0], path.intercepts[0])
        return self


class GroupLasso(FixedPenalty, GroupRegressor):
    """Least squares with a penalty that keeps or drops whole groups of columns.

    The objective is RSS / 2n + alpha · [(1 - l1_ratio) · Σ √p_g ‖b_g‖ + l1_ratio · ‖b‖₁], on
    features of unit variance, where group g has p_g features.

    Parameters
    ----------
    groups
        "auto" learns them from the features with `FeatureGroups`. Or a label for each column;
        or lists of column names, where an unlisted column is a group of its own; or a
        `FeatureGroups`, which is fitted here unless it is wrapped in `FrozenEstimator`.
        None puts every column on its own.
    alpha
        The strength of the penalty, in the target's units.
    loss
        "squared"; "poisson" for counts, with an `exposure`; or "cox" for (event, time).
    l1_ratio
        From 0, which keeps groups whole, to 1, which is the plain lasso.
    group_weights
        {column: weight} multiplies the penalty of that column's group; 0 leaves it unpenalised.
    orthonormalize
        Penalise ‖X_g b_g‖ / √n in place of ‖b_g‖, as Yuan and Lin do. It needs `l1_ratio=0`.
    clip
        Guard against extreme cells. In the fit, a cell that lies over ten ranges from the rest
        of its column, or of the target, is winsorised to them. In new rows, a number counts as at
        most one range beyond the fitted ones.
    tol
        The worst violation of the optimality conditions, relative to the penalty.
    column_types
        Kinds of column, by name, in place of the inferred ones.
    random_state, n_jobs
        The seed and the number of threads for learning the groups.

    Attributes
    ----------
    coef_, coef_names_
        The coefficient of each feature in the data's units, and its name.
    intercept_
        The prediction where every feature is zero.
    features_
        How each feature is made from its column.
    groups_
        The names of each group's columns.
    selected_groups_, importances_
        The groups with a non-zero coefficient, most important first, and the standard deviation
        of each one's part of the prediction.
    selected_columns_
        The columns with a non-zero coefficient, most important first.
    feature_importances_
        The same standard deviation for each input column.
    wild_cells_
        How many cells `clip` winsorised, by the name of their feature or of the target.
    """

    def __init__(
        self,
        groups: Any = "auto",
        alpha: float = 0.05,
        *,
        loss: str = "squared",
        l1_ratio: float = 0.0,
        group_weights: Any = None,
        orthonormalize: bool = False,
        clip: bool = False,
        tol: float = 1e-4,
        column_types: ColumnTypes = None,
        random_state: Seed = 0,
        n_jobs: int | None = -1,
    ) -> None:
        super().__init__(
            groups,
            alpha,
            l1_ratio=l1_ratio,
            group_weights=group_weights,
            orthonormalize=orthonormalize,
            clip=clip,
            tol=tol,
            column_types=column_types,
            random_state=random_state,
            n_jobs=n_jobs,
        )
        self.loss = loss


class LogisticGroupLasso(FixedPenalty, GroupClassifier):
    """Logistic or multinomial regression with a penalty that keeps or drops whole groups.

    The parameters and attributes are those of `GroupLasso`, with the mean log loss in place of
    RSS / 2n, and coefficients and importances in log-odds.

    Attributes
    ----------
    classes_
        The classes, in the order of `predict_proba`.
    coef_, intercept_
        With two classes, those of the second; with more, a row and an entry for each class.
    """
