"""What all estimators that select groups share: reading the input, and ranking the groups."""

from dataclasses import replace
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import Tags

from crossgrain.core.arrays import Floats, Ints
from crossgrain.core.display import Summarised
from crossgrain.core.errors import InputError, check_choice
from crossgrain.core.records import require, require_shape
from crossgrain.core.seeds import Seed, sample_rows
from crossgrain.core.text import list_names, number, plural
from crossgrain.sparse.design import standardise, winsorise
from crossgrain.sparse.families import FAMILIES, Family, for_classes
from crossgrain.sparse.folds import runs_forward
from crossgrain.sparse.grouping import label_columns
from crossgrain.sparse.training import Outcomes
from crossgrain.table import (
    MISSING,
    Column,
    Kind,
    Table,
    TableEstimator,
    Target,
    encode_target,
    encode_weights,
)
from crossgrain.table.convert import to_values
from crossgrain.table.roles import find_structure
from crossgrain.table.survival import read_survival
from crossgrain.table.vectors import read_vector

_FEW_CLASSES = 20
_MAX_CLASSES = 500
_LEVEL = 0.05
_MAX_SCORED_EVENTS = 5000
ERROR_NAMES = {"squared": "mean squared error", "poisson": "deviance", "cox": "partial log loss"}


class Labelled(NamedTuple):
    """The rows to fit, with the parts of their columns, and the group of each input column."""

    table: Table
    outcomes: Outcomes
    labels: Ints


class GroupModel(Summarised, TableEstimator):
    """A model of a target that keeps or drops whole groups of columns."""

    groups: Any
    clip: bool
    random_state: Seed
    n_jobs: int | None
    groups_: list[list[str]]
    selected_groups_: list[list[str]]
    selected_columns_: list[str]
    importances_: Floats
    wild_cells_: dict[str, int]
    feature_importances_: Floats | None
    p_values_: Floats | None
    significant_groups_: list[list[str]] | None

    def check_loaded(self) -> None:
        super().check_loaded()
        require_shape(self.importances_, (len(self.selected_groups_),), "importances_")
        require(all(group in self.groups_ for group in self.selected_groups_), "selected_groups_")
        sizes = {"feature_importances_": self.n_features_in_, "p_values_": len(self.groups_)}
        for name, size in sizes.items():
            if (values := getattr(self, name, None)) is not None:
                require_shape(values, (size,), name)

    def _read_target(self, y: Any, table: Table) -> tuple[Target, Family, Ints | None]:
        """Encode the target, and choose its family. Ordered classes come with their ranks."""
        raise NotImplementedError

    def _scores(self, X: Any) -> Floats:
        """Return each row's linear predictor, or one for each of several classes."""
        raise NotImplementedError

    def _read(
        self,
        X: Any,
        y: Any,
        sample_weight: Any,
        X_unlabeled: Any,
        exposure: Any,
        units: Any = False,
        time: Any = False,
    ) -> Labelled:
        """Read the input, and find the rows' structure and the columns' groups."""
        table = self._read_table(X, y)
        target, family, ranks = self._read_target(y, table)
        self._target_name = target.column.name
        weights, cv = encode_weights(sample_weight, table), getattr(self, "cv", None)
        if units is None and not isinstance(cv, Integral):  # The caller's splits know best.
            units = False
        plain = target if family.name != "cox" else None
        structure = find_structure(table, units, time, plain)
        table, times = structure.table, structure.time
        if times is None and time is None and runs_forward(cv):
            times = np.arange(float(table.n_rows))
        known = target.known.reshape(table.n_rows, -1).all(axis=1)
        if weights is not None:
            known &= weights > 0
        offset = read_offset(exposure, table, family.name)
        if offset is not None:
            if (impossible := known & (offset == -np.inf) & (target.cells > 0)).any():
                raise InputError(f"Row {impossible.argmax() + 1} has a count but no exposure.")
            known &= np.isfinite(offset)
            if isinstance(exposure, str):
                table = table.without({exposure})
        self.schema_, self.set_aside_ = table.schema, table.schema.set_aside
        rows = np.flatnonzero(known)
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

        found = replace(structure, table=table, time=times)
        weighted, seed = getattr(self, "group_weights", None), self.random_state
        labels = label_columns(self.groups, weighted, found, X_unlabeled, seed, self.n_jobs)
        self.groups_ = [[] for _ in range(labels.max() + 1)]
        for column in table.schema.used:
            self.groups_[labels[column.position]].append(column.name)

        weights = None if weights is None else weights[rows] / weights[rows].max()
        values, unclipped, mean, scale = target.cells[rows], None, 0.0, 1.0
        self.wild_cells_ = {}
        if family.name == "squared":
            if self.clip and (count := winsorise(values)):
                self.wild_cells_[target.column.name] = count
            is_outlier = values != (raw := target.cells[rows])
            mean, scale = standardise(values, weights, out=values)
            if self.clip:
                unclipped = np.where(is_outlier, raw / scale - mean / scale, values)
        elif not family.n_classes:
            family.read(np.nan_to_num(target.cells), table.n_rows)
        outcomes = Outcomes(
            family=family,
            target=values.astype(np.int64) if family.n_classes else values,
            unclipped_target=unclipped,
            target_mean=mean,
            target_scale=scale,
            weights=weights,
            offset=None if offset is None else offset[rows],
            units=None if structure.units is None else structure.units[rows],
            time=None if times is None else times[rows],
            rows=rows,
            n_input_rows=table.n_rows,
            class_ranks=ranks,
        )
        has_time = any(column.name == structure.time_name for column in table.columns)
        if has_time and outcomes.is_curve_of_time:  # Given that column, the rows are independent.
            outcomes = replace(outcomes, time=None)
        labelled = table if len(rows) == table.n_rows else table.take(rows)
        return Labelled(labelled.with_parts(), outcomes, labels)

    def _rank(self, used: set[int], labels: Ints, by_group: Floats, by_column: Floats) -> list[int]:
        """Record the importances and the input columns in use. Return their groups, in order."""
        selected = sorted({int(labels[at]) for at in used}, key=lambda g: (-by_group[g], g))
        self.selected_groups_ = [self.groups_[group] for group in selected]
        self.importances_ = by_group[selected]
        self.feature_importances_ = np.pad(by_column, (0, len(labels) - len(by_column)))
        names = self.schema_.names
        self.selected_columns_ = [
            names[at] for at in sorted(used, key=lambda p: (-by_column[p], p))
        ]
        return selected

    def _keep_p_values(self, p_values: Floats, selected: list[int]) -> None:
        level = getattr(self, "significance", None) or _LEVEL
        self.p_values_ = p_values
        self.significant_groups_ = [self.groups_[g] for g in selected if p_values[g] <= level]

    def _summary(self) -> tuple[str, list[tuple[str, ...]]]:
        rank, rows = {name: rank for rank, name in enumerate(self.selected_columns_)}, []
        claimed = getattr(self, "significant_groups_", None)
        for names, importance in zip(self.selected_groups_, self.importances_, strict=True):
            used = sorted((name for name in names if name in rank), key=rank.__getitem__)
            share = f" ({len(used):,} of the group's {len(names):,})" * (len(used) < len(names))
            if claimed is None or names in claimed:
                rows.append((number(importance), list_names(used) + share))
        headline = (
            f"{len(self.selected_groups_):,} of {plural(len(self.groups_), 'group')} selected"
        )
        if claimed is not None and self.selected_groups_:
            headline += f", {len(claimed):,} significant"
        if (cv := getattr(self, "cv_", None)) is not None:
            if 0 < cv.baseline_error < np.inf:  # The square of a target may not fit a float.
                headline += f"; cross-validated {self._error_name} {number(cv.error)}"
                headline += f", against {number(cv.baseline_error)} for a constant"
            headline += "" if cv.beats_baseline else " (no significant gain)"
        if self.wild_cells_:
            headline += f"; {plural(sum(self.wild_cells_.values()), 'outlier')} clipped"
        return headline, [("importance", "columns"), *rows]

    @property
    def _error_name(self) -> str:
        return ERROR_NAMES.get(getattr(self, "loss", ""), "log loss")


def read_offset(exposure: Any, table: Table, loss: str) -> Floats | None:
    """Return the logarithm of each row's exposure, which is a vector or a column's name."""
    if exposure is None:
        return None
    if loss != "poisson":
        raise InputError("An exposure needs loss='poisson'.")
    if isinstance(exposure, str):
        cells = table.cells_of(table.schema.find(exposure))
    else:
        cells = read_vector(exposure, table, "exposure")
    values = to_values("exposure", cells, Kind.NUMBER)
    if (values < 0).any():
        raise InputError(f"The exposure of row {np.argmax(values < 0) + 1} is negative.")
    with np.errstate(divide="ignore"):
        return np.log(values)


class GroupRegressor(RegressorMixin, GroupModel):
    """A model of a number, a count or a time to an event."""

    loss = "squared"

    def predict(self, X: Any, exposure: Any = None) -> Floats:
        """Predict the target. Only the selected columns are read.

        With Poisson loss, it is the count in each row's `exposure`, or else in one unit of it.
        With Cox loss, it is the hazard against that of the average row.
        """
        predictions = self._mean(self._scores(X))
        if exposure is None:
            return predictions
        named = isinstance(exposure, str)
        position = self.schema_.find(exposure).position if named else -1
        table = self._encode(X, [Column(exposure, position, Kind.NUMBER)] if named else [])
        offset = read_offset(table.cells[0] if named else exposure, table, self.loss)
        return predictions if offset is None else predictions * np.exp(offset)

    def score(self, X: Any, y: Any, sample_weight: Any = None, exposure: Any = None) -> float:
        """Return R², or for Cox loss the share of pairs of rows whose risks are in order."""
        from sklearn.metrics import r2_score

        predictions = self.predict(X, exposure)
        if self.loss != "cox":
            return float(r2_score(y, predictions, sample_weight=sample_weight))
        events, times = read_survival(y, len(predictions)).T
        weights = encode_weights(sample_weight, len(times))
        weights = np.ones(len(times)) if weights is None else weights
        cases, totals = np.flatnonzero(events == 1), np.zeros(2)
        for case in cases[sample_rows(len(cases), _MAX_SCORED_EVENTS, 0)]:
            later = (times > times[case]) | ((times == times[case]) & (events == 0))
            pairs = weights[case] * weights[later]
            totals += pairs @ np.sign(predictions[case] - predictions[later]), pairs.sum()
        return float(0.5 + totals[0] / (2 * totals[1] or 1))

    def _mean(self, scores: Floats) -> Floats:
        return FAMILIES[self.loss]().predict(scores)

    def _read_target(self, y: Any, table: Table) -> tuple[Target, Family, Ints | None]:
        check_choice("loss", self.loss, ERROR_NAMES)
        family = FAMILIES[self.loss]()
        if self.loss == "cox":
            cells = read_survival(y, table.n_rows)
            return Target(Column("survival", -1, Kind.NUMBER), cells), family, None
        if isinstance(y, Target) and y.is_class:
            raise InputError(f"The target {y.column.name!r} holds classes, not numbers.")
        return encode_target(y, table, "number"), family, None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = self.loss == "poisson"
        return tags


class GroupClassifier(ClassifierMixin, GroupModel):
    """A model of two or more classes."""

    classes_: np.ndarray

    def decision_function(self, X: Any) -> Floats:
        """Return the log-odds of the second of two classes, or a score for each of several."""
        return self._scores(X)

    def predict_proba(self, X: Any) -> Floats:
        """Return each row's probability of each of `classes_`."""
        scores = self._scores(X)
        return for_classes(len(self.classes_)).predict(scores)

    def predict(self, X: Any) -> np.ndarray:
        """Return each row's most probable class."""
        probabilities = self.predict_proba(X)
        return self.classes_[probabilities.argmax(axis=1)]

    def _read_target(self, y: Any, table: Table) -> tuple[Target, Family, Ints | None]:
        target = encode_target(y, table, "class")
        levels = target.column.levels
        if not levels or (len(levels) > 2 and any(isinstance(v, float) and v % 1 for v in levels)):
            raise InputError(
                f"Unknown label type: the target {target.column.name!r} is continuous. "
                "Use a regressor for numbers."
            )
        if len(levels) > _MAX_CLASSES:
            raise InputError(
                f"The target has {len(levels):,} classes; the limit is {_MAX_CLASSES}."
            )
        if len(levels) > max(_FEW_CLASSES, np.count_nonzero(target.known) / 2):
            raise InputError(
                f"The target {target.column.name!r} has {len(levels):,} classes, with under two "
                "rows for each. Use a regressor for numbers, or merge the rare classes."
            )
        self.classes_ = np.array(levels, dtype=object if isinstance(levels[0], str) else None)
        ranks, is_scale = np.arange(len(levels)), target.column.ordered and len(levels) > 2
        if not isinstance(y, Target):  # scikit-learn's metrics take the classes to be sorted.
            self.classes_, code_of_level = np.unique(self.classes_, return_inverse=True)
            column = replace(target.column, levels=tuple(self.classes_.tolist()))
            target = Target(column, np.append(code_of_level, MISSING)[target.cells])
            ranks = code_of_level.argsort()
        return target, for_classes(len(levels)), ranks if is_scale else None
