"""The findings as a predictor.

A row belongs to the smallest subgroup that it is in, or to none. Each such part of the table
predicts its own smoothed distribution q̃, or its own mean smoothed alike.
"""

from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from crossgrain.core.arrays import Floats, Ints
from crossgrain.core.errors import InputError
from crossgrain.subgroups.base import SubgroupEstimator
from crossgrain.subgroups.bits import Bits, rows_of
from crossgrain.subgroups.findings import columns_of, masks
from crossgrain.subgroups.measures import own_probability
from crossgrain.subgroups.statistics.counts import Sample


class _SubgroupPredictor(SubgroupEstimator):
    def _smallest_first(self) -> Ints:
        return np.argsort([subgroup.size for subgroup in self.subgroups_], kind="stable")

    def _parts(self, covers: Bits, known: Bits) -> Bits:
        """The fitted rows that belong to each subgroup, then those that belong to none."""
        parts = np.tile(known, (len(covers) + 1, 1))
        for index in self._smallest_first():
            parts[index] = parts[-1] & covers[index]
            parts[-1] &= ~covers[index]
        # A subgroup that smaller ones have used up speaks for its new rows with all its rows.
        emptied = np.flatnonzero(~parts[:-1].any(axis=1))
        parts[emptied] = covers[emptied] & known
        return parts

    def _part_of_rows(self, X: Any) -> Ints:
        check_is_fitted(self)
        selected = masks(self.subgroups_, self._encode(X, columns_of(self.subgroups_)))
        parts = np.full(selected.shape[1], -1)
        for index in self._smallest_first()[::-1]:
            parts[selected[index]] = index
        return parts

    def _own_probability(self, sample: Sample, parts: Bits) -> Floats:
        observed = sample.observed(parts)
        own = own_probability(self._measure(sample), observed, sample.expected(parts, observed))
        return own if self.subgroups_ else np.zeros(1)


class SubgroupClassifier(ClassifierMixin, _SubgroupPredictor):
    """Predict classes from the subgroups that a row is in.

    The parameters and most attributes are those of `SubgroupDiscovery`. A `target_class` guides
    the search, but every class is still predicted.

    Attributes
    ----------
    classes_
        The classes, sorted.
    probabilities_
        The class distribution that each subgroup predicts, then that of all other rows.
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None, units: Any = None) -> Self:
        """Find the subgroups and their distributions; see `SubgroupDiscovery.fit`."""
        table = self._read_table(X)
        target = self._read_target(y, table.n_rows, "class")
        levels = target.column.levels
        if self.target_type != "class" and any(isinstance(level, float) for level in levels):
            raise InputError("Unknown label type: continuous. Use SubgroupRegressor for numbers.")
        outcome, covers = self._discover(table, target, sample_weight, None, units)
        sample = outcome.sample
        parts = self._parts(covers, sample.known)
        observed, prior = sample.observed(parts), self._measure(sample).prior
        smoothed = (observed + prior) / (observed + prior).sum(axis=1, keepdims=True)
        own = self._own_probability(sample, parts)[:, None]
        shares = own * smoothed + (1 - own) * np.array(self.reference_.reference)

        # A class of the search may hold several labels, which share it as they do in the table.
        rows = rows_of(sample.known)
        joint = np.zeros((sample.n_classes, len(levels)))
        np.add.at(joint, (sample.labels[rows], target.cells[rows]), sample.weights_of(rows))
        shares = shares @ (joint / np.maximum(joint.sum(axis=1, keepdims=True), 1e-300))
        classes = np.array(levels, dtype=object if len(set(map(type, levels))) > 1 else None)
        order = np.arange(len(levels)) if classes.dtype == object else np.argsort(classes)
        self.classes_ = classes[order]
        self.probabilities_ = (shares / shares.sum(axis=1, keepdims=True))[:, order]
        return self

    def predict_proba(self, X: Any) -> Floats:
        """Return each row's probability of each class, in the order of `classes_`."""
        parts = self._part_of_rows(X)
        return self.probabilities_[parts]

    def predict(self, X: Any) -> np.ndarray:
        """Return each row's most probable class."""
        parts = self._part_of_rows(X)
        return self.classes_[self.probabilities_.argmax(axis=1)][parts]


class SubgroupRegressor(RegressorMixin, _SubgroupPredictor):
    """Predict numbers from the subgroups that a row is in.

    The parameters and most attributes are those of `SubgroupDiscovery`.

    Attributes
    ----------
    means_
        The number that each subgroup predicts, then that of all other rows.
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None, units: Any = None) -> Self:
        """Find the subgroups and their means; see `SubgroupDiscovery.fit`."""
        table = self._read_table(X)
        target = self._read_target(y, table.n_rows, "number")
        outcome, covers = self._discover(table, target, sample_weight, None, units)
        sample, overall = outcome.sample, self.reference_.headline().observed
        parts = self._parts(covers, sample.known)
        own = self._own_probability(sample, parts)
        self.means_ = np.full(len(parts), overall)
        for index, rows in enumerate(map(rows_of, parts)):
            weights = sample.weights_of(rows)
            shares = weights / (weights.sum() + self._measure(sample).prior.mean())
            self.means_[index] += own[index] * (shares * (target.cells[rows] - overall)).sum()
        return self

    def predict(self, X: Any) -> Floats:
        """Return each row's predicted number."""
        parts = self._part_of_rows(X)
        return self.means_[parts]
