"""What all group-sparse estimators share: rows in, and named coefficients and predictions out."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin, is_classifier
from sklearn.utils.validation import check_is_fitted

from crossgrain.core.arrays import Floats
from crossgrain.core.errors import InputError
from crossgrain.core.records import require, require_indices, require_shape
from crossgrain.core.seeds import Seed
from crossgrain.core.text import list_names, number, plural
from crossgrain.groups.display import Summarised
from crossgrain.sparse.design import Feature, build_design, standardise, winsorise
from crossgrain.sparse.families import Family, Squared, for_classes
from crossgrain.sparse.grouping import label_columns, weigh_groups
from crossgrain.sparse.training import Training, group_importances
from crossgrain.table import (
    MISSING,
    TableEstimator,
    Target,
    encode_target,
    encode_units,
    encode_weights,
)

_FEW_CLASSES = 20
_MAX_CLASSES = 500


class GroupModel(Summarised, TableEstimator):
    """A linear model on a table's features, whose coefficients are zero group by group."""

    groups: Any
    clip: bool
    random_state: Seed
    n_jobs: int | None
    groups_: list[list[str]]
    features_: list[Feature]
    coef_: Floats
    coef_names_: list[str]
    intercept_: float | Floats
    selected_groups_: list[list[str]]
    selected_columns_: list[str]
    importances_: Floats
    wild_cells_: dict[str, int]

    def check_loaded(self) -> None:
        super().check_loaded()
        outputs = (n,) if (n := len(getattr(self, "classes_", ()))) > 2 else ()
        require_shape(self.coef_, (*outputs, len(self.features_)), "coef_")
        require_shape(self.coef_names_, (len(self.features_),), "coef_names_")
        require_shape(self.intercept_, outputs, "intercept_")
        require_shape(self.importances_, (len(self.selected_groups_),), "importances_")
        require_indices([f.position for f in self.features_], self.n_features_in_, "features_")
        for feature, coef in zip(self.features_, self.coef_.T, strict=True):
            column = self.schema_.columns[feature.position]
            require_indices(feature.codes, len(column.levels), "features_", MISSING)
            require(column.name in self.selected_columns_ or not coef.any(), "selected_columns_")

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

    def _read_target(self, y: Any, n_rows: int) -> tuple[Target, Family]:
        """Encode the target, and choose its family."""
        raise NotImplementedError

    def _prepare(
        self, X: Any, y: Any, sample_weight: Any, units: Any, X_unlabeled: Any
    ) -> Training:
        """Read the input, find the groups and build the design matrix."""
        table = self._read_table(X)
        n_rows = table.n_rows
        target, family = self._read_target(y, n_rows)
        weights, units = encode_weights(sample_weight, n_rows), encode_units(units, n_rows)
        rows = np.flatnonzero(target.known if weights is None else target.known & (weights > 0))
        if len(rows) < 2:
            raise InputError(
                f"A model needs 2 labelled rows, but has {plural(len(rows), 'sample')}."
            )
        if family.n_classes and np.ptp(target.cells[rows]) == 0:
            raise InputError(f"The target {target.column.name!r} has only one class.")
        if not table.columns:
            raise InputError(
                "No column can be used: each is constant, empty, text or an identifier."
            )

        labels = label_columns(self.groups, table, X_unlabeled, self.random_state, self.n_jobs)
        self.groups_ = [[] for _ in range(labels.max() + 1)]
        for column in table.columns:
            self.groups_[labels[column.position]].append(column.name)
        weights = None if weights is None else weights[rows] / weights[rows].max()
        labelled = table if len(rows) == n_rows else table.take(rows)
        self.features_, matrix = build_design(labelled, weights, self.clip)
        self.coef_names_ = [feature.name for feature in self.features_]

        values, unclipped, mean, scale = target.cells[rows], None, 0.0, 1.0
        outliers = {feature.name: feature.n_outliers for feature in self.features_}
        if not family.n_classes:
            outliers[target.column.name] = winsorise(values) if self.clip else 0
            is_outlier = values != (raw := target.cells[rows])
            mean, scale = standardise(values, weights, out=values)
            if self.clip:
                unclipped = np.where(is_outlier, raw / scale - mean / scale, values)
        self.wild_cells_ = {name: count for name, count in outliers.items() if count}
        return Training(
            matrix=matrix,
            target=values.astype(np.int64) if family.n_classes else values,
            unclipped_target=unclipped,
            family=family,
            target_mean=mean,
            target_scale=scale,
            weights=weights,
            units=None if units is None else units[rows],
            groups=labels[[feature.position for feature in self.features_]],
            group_weights=weigh_groups(getattr(self, "group_weights", None), labels, table.schema),
            clipped=np.flatnonzero([self.clip and not feature.codes for feature in self.features_]),
            rows=rows,
            n_input_rows=n_rows,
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

    def _keep(self, training: Training, coef: Floats, intercept: float | Floats) -> None:
        """Record the solution of the scaled problem."""
        self.coef_ = self._in_data_units(training, coef.T)
        shift = self.coef_ @ [feature.mean for feature in self.features_]
        self.intercept_ = training.target_mean + intercept * training.target_scale - shift
        in_use = np.flatnonzero(np.atleast_2d(self.coef_).any(axis=0))
        importances = group_importances(training, coef[None])[0]
        selected = sorted(np.unique(training.groups[in_use]), key=lambda g: -importances[g])
        self.selected_groups_ = [self.groups_[group] for group in selected]
        self.importances_ = importances[selected]
        positions = [feature.position for feature in self.features_]
        by_column = group_importances(replace(training, groups=np.array(positions)), coef[None])[0]
        used = sorted({positions[index] for index in in_use}, key=lambda p: (-by_column[p], p))
        self.selected_columns_ = [self.schema_.columns[position].name for position in used]

    def _linear_predictor(self, X: Any) -> Floats:
        check_is_fitted(self)
        table = self._encode(X, [self.schema_.find(name) for name in self.selected_columns_])
        cells_at = {column.position: (column, cells) for column, cells in table}
        scores = np.zeros((*self.coef_.shape[:-1], table.n_rows))
        for index in np.flatnonzero(np.atleast_2d(self.coef_).any(axis=0)):
            feature = self.features_[index]
            values = feature.values(*cells_at[feature.position])
            values[np.isnan(values)] = feature.mean
            scores += self.coef_[..., index, None] * values
        return scores.T + self.intercept_

    def _summary(self) -> tuple[str, list[tuple[str, ...]]]:
        rank, rows = {name: rank for rank, name in enumerate(self.selected_columns_)}, []
        for names, importance in zip(self.selected_groups_, self.importances_, strict=True):
            used = sorted((name for name in names if name in rank), key=rank.__getitem__)
            share = f" ({len(used):,} of the group's {len(names):,})" * (len(used) < len(names))
            rows.append((number(importance), list_names(used) + share))
        headline = f"{len(rows):,} of {plural(len(self.groups_), 'group')} selected"
        if (cv := getattr(self, "cv_", None)) is not None:
            if 0 < cv.baseline_error < np.inf:  # The square of a target may not fit a float.
                loss = "log loss" if is_classifier(self) else "mean squared error"
                headline += f"; cross-validated {loss} {number(cv.error)}"
                headline += f", against {number(cv.baseline_error)} for a constant"
            headline += "" if cv.beats_baseline else " (no significant gain)"
        if self.wild_cells_:
            headline += f"; {plural(sum(self.wild_cells_.values()), 'extreme cell')} pulled in"
        return headline, [("importance", "columns"), *rows]


class GroupRegressor(RegressorMixin, GroupModel):
    """A group-sparse model of a number."""

    def predict(self, X: Any) -> Floats:
        """Predict the target. Only the selected columns are read."""
        return self._linear_predictor(X)

    def _read_target(self, y: Any, n_rows: int) -> tuple[Target, Family]:
        if isinstance(y, Target) and y.is_class:
            raise InputError(f"The target {y.column.name!r} holds classes, not numbers.")
        return encode_target(y, n_rows, "number"), Squared()


class GroupClassifier(ClassifierMixin, GroupModel):
    """A group-sparse model of two or more classes."""

    classes_: np.ndarray

    def decision_function(self, X: Any) -> Floats:
        """Return the log-odds of the second of two classes, or a score for each of several."""
        return self._linear_predictor(X)

    def predict_proba(self, X: Any) -> Floats:
        """Return each row's probability of each of `classes_`."""
        return for_classes(len(self.classes_)).predict(self._linear_predictor(X))

    def predict(self, X: Any) -> np.ndarray:
        """Return each row's most probable class."""
        probabilities = self.predict_proba(X)
        return self.classes_[probabilities.argmax(axis=1)]

    def _read_target(self, y: Any, n_rows: int) -> tuple[Target, Family]:
        target = encode_target(y, n_rows, "class")
        levels = target.column.levels
        if not levels or (len(levels) > 2 and any(isinstance(v, float) and v % 1 for v in levels)):
            raise InputError(
                f"Unknown label type: the target {target.column.name!r} is continuous. "
                "Use GroupLassoCV for numbers."
            )
        if len(levels) > _MAX_CLASSES:
            raise InputError(
                f"The target has {len(levels):,} classes; the limit is {_MAX_CLASSES}."
            )
        if len(levels) > max(_FEW_CLASSES, np.count_nonzero(target.known) / 2):
            raise InputError(
                f"The target {target.column.name!r} has {len(levels):,} classes, with under two "
                "rows for each. Use GroupLassoCV for numbers, or merge the rare classes."
            )
        self.classes_ = np.array(levels, dtype=object if isinstance(levels[0], str) else None)
        if not isinstance(y, Target):  # scikit-learn's metrics take the classes to be sorted.
            self.classes_, code_of_level = np.unique(self.classes_, return_inverse=True)
            column = replace(target.column, levels=tuple(self.classes_.tolist()))
            target = Target(column, np.append(code_of_level, MISSING)[target.cells])
        return target, for_classes(len(levels))
