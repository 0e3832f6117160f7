"""What the linear estimators share: a design matrix in, and named coefficients out."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from crossgrain.core.arrays import Floats
from crossgrain.core.errors import InputError
from crossgrain.core.records import require_indices, require_shape
from crossgrain.sparse.base import GroupModel, Labelled
from crossgrain.sparse.design import Feature, build_design
from crossgrain.sparse.grouping import weigh_groups
from crossgrain.sparse.training import Training, group_importances
from crossgrain.table import MISSING


class LinearModel(GroupModel):
    """A linear model on a table's features, whose coefficients are zero group by group."""

    features_: list[Feature]
    coef_: Floats
    coef_names_: list[str]
    intercept_: float | Floats

    def check_loaded(self) -> None:
        super().check_loaded()
        outputs = (n,) if (n := len(getattr(self, "classes_", ()))) > 2 else ()
        require_shape(self.coef_, (*outputs, len(self.features_)), "coef_")
        require_shape(self.coef_names_, (len(self.features_),), "coef_names_")
        require_shape(self.intercept_, outputs, "intercept_")
        require_indices([f.position for f in self.features_], self.n_features_in_, "features_")
        for feature in self.features_:
            column = feature.column_in(self.schema_)
            require_indices(feature.codes, len(column.levels), "features_", MISSING)

    def to_frame(self) -> Any:
        """Return a row for each non-zero coefficient, the most important group first.

        Its columns are `group` (the index in `selected_groups_`), `importance`, `column`,
        `feature` and `coefficient`, or one `coefficient[class]` for each of several classes.
        """
        check_is_fitted(self)
        rank = {name: rank for rank, names in enumerate(self.selected_groups_) for name in names}
        names = self.schema_.names
        columns = [names[feature.position] for feature in self.features_]
        coefs = np.atleast_2d(self.coef_)
        shown = sorted(np.flatnonzero(coefs.any(axis=0)), key=lambda index: rank[columns[index]])
        groups = np.array([rank[columns[index]] for index in shown], dtype=np.int64)
        headers = ["coefficient"]
        if len(coefs) > 1:
            headers = [f"coefficient[{label}]" for label in self.classes_]
        return self.container_.result_table(
            {
                "group": groups,
                "importance": self.importances_[groups],
                "column": np.array([columns[index] for index in shown], dtype=str),
                "feature": np.array([self.coef_names_[index] for index in shown], dtype=str),
                **dict(zip(headers, coefs[:, shown], strict=True)),
            }
        )

    def _design(self, labelled: Labelled) -> Training:
        """Build the design matrix."""
        table, outcomes, labels = labelled
        self.features_, matrix = build_design(table, outcomes.weights, self.clip, self.n_jobs)
        self.coef_names_ = [feature.name for feature in self.features_]
        outliers = {f.name: f.n_outliers for f in self.features_ if f.n_outliers}
        self.wild_cells_ = outliers | self.wild_cells_
        return Training.of(
            outcomes,
            matrix,
            groups=labels[[feature.position for feature in self.features_]],
            group_weights=weigh_groups(getattr(self, "group_weights", None), labels, table.schema),
            clipped=np.flatnonzero([self.clip and f.is_amount for f in self.features_]),
        )

    def _in_data_units(self, training: Training, coef: Floats) -> Floats:
        """Unscale coefficients whose last axis is the features."""
        with np.errstate(over="ignore"):
            unscaled = coef * training.target_scale / [feature.scale for feature in self.features_]
        lost = np.isinf(unscaled) | ((unscaled == 0) & (coef != 0))
        if lost.any():
            name = self.coef_names_[np.nonzero(lost)[-1][0]]
            raise InputError(
                f"The scales of {name!r} and the target are too far apart; rescale one."
            )
        return unscaled

    def _keep(self, training: Training, coef: Floats, intercept: float | Floats) -> list[int]:
        """Record the solution of the scaled problem, and return the selected groups."""
        self.coef_ = self._in_data_units(training, coef.T)
        shift = self.coef_ @ [feature.mean for feature in self.features_]
        self.intercept_ = training.target_mean + intercept * training.target_scale - shift
        positions = np.array([feature.position for feature in self.features_])
        labels = np.full(self.n_features_in_, -1)
        labels[positions] = training.groups
        return self._rank(
            set(positions[np.atleast_2d(self.coef_).any(axis=0)].tolist()),
            labels,
            group_importances(training, coef[None])[0],
            group_importances(replace(training, groups=positions), coef[None])[0],
        )

    def _scores(self, X: Any) -> Floats:
        check_is_fitted(self)
        used = np.flatnonzero(np.atleast_2d(self.coef_).any(axis=0))
        columns = [self.features_[index].column_in(self.schema_) for index in used]
        table = self._encode(X, list({column.name: column for column in columns}.values()))
        cells_of = {column.name: cells for column, cells in table}
        scores = np.zeros((*self.coef_.shape[:-1], table.n_rows))
        for index, column in zip(used, columns, strict=True):
            values = self.features_[index].values(column, cells_of[column.name])
            values[np.isnan(values)] = self.features_[index].mean
            scores += self.coef_[..., index, None] * values
        return scores.T + self.intercept_
