"""The findings as a predictor.

A row belongs to the smallest subgroup that it is in, or to none. Each such part of the table
predicts its own smoothed distribution q̃, or its own mean smoothed alike.
"""

from typing import Any, Self

import numpy as np
from scipy.special import expit, logit
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from crossgrain.core.arrays import Floats, Ints
from crossgrain.core.errors import InputError
from crossgrain.core.records import require_shape
from crossgrain.subgroups.base import SubgroupEstimator
from crossgrain.subgroups.bits import Bits, count, rows_of
from crossgrain.subgroups.findings import columns_of, masks
from crossgrain.subgroups.measures import own_probability
from crossgrain.subgroups.selection.objective import partition, smallest_first
from crossgrain.subgroups.statistics.counts import ClassSample
from crossgrain.subgroups.statistics.sample import Sample


class _SubgroupPredictor(SubgroupEstimator):
    def _parts(self, covers: Bits, known: Bits) -> Bits:
        """The fitted rows that belong to each subgroup, then those that belong to none."""
        parts = partition(covers, known)
        # A subgroup that smaller ones have used up speaks for its new rows with all its rows.
        emptied = np.flatnonzero(~parts[:-1].any(axis=1))
        parts[emptied] = covers[emptied] & known
        return parts

    def _part_of_rows(self, X: Any) -> Ints:
        check_is_fitted(self)
        selected = masks(self.subgroups_, self._encode(X, columns_of(self.subgroups_)))
        parts = np.full(selected.shape[1], -1)
        for index in smallest_first([subgroup.size for subgroup in self.subgroups_])[::-1]:
            parts[selected[index]] = index
        return parts

    def _own_probability(self, sample: Sample, parts: Bits) -> Floats:
        """The posterior weight of each part's own figure. For a shift, its prior is one row's."""
        totals = sample.totals(parts)
        if isinstance(sample, ClassSample):
            own = own_probability(sample.measure, *sample.halves(totals))
        else:
            own = expit(sample.scores(totals) - np.log1p(count(parts)) / 2 + logit(self.gamma))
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

    classes_: np.ndarray
    probabilities_: Floats
    _calls_for_classes = True

    def check_loaded(self) -> None:
        super().check_loaded()
        shape = len(self.subgroups_) + 1, len(self.classes_)
        require_shape(self.probabilities_, shape, "probabilities_")

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, units: Any = None, time: Any = None
    ) -> Self:
        """Find the subgroups and their distributions; see `SubgroupDiscovery.fit`."""
        table = self._read_table(X, y)
        target = self._read_target(y, table, "class")
        levels = target.column.levels
        if self.target_type != "class" and any(isinstance(level, float) for level in levels):
            raise InputError("Unknown label type: continuous. Use SubgroupRegressor for numbers.")
        outcome, covers = self._discover(table, target, sample_weight, None, units, time)
        sample = outcome.samples[-1]
        assert isinstance(sample, ClassSample)
        parts = self._parts(covers, sample.known)
        observed, prior = sample.observed(parts), sample.measure.prior
        smoothed = (observed + prior) / (observed + prior).sum(axis=1, keepdims=True)
        own = self._own_probability(sample, parts)[:, None]
        shares = own * smoothed + (1 - own) * (
            sample.shares if sample.reference is None else sample.reference
        )

        # A class of the search may hold several labels, which share it as they do in the table.
        rows = rows_of(sample.known)
        joint = np.zeros((sample.n_classes, len(levels)))
        np.add.at(joint, (sample.labels[rows], target.cells[rows]), sample.design.weights_of(rows))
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

    means_: Floats

    def check_loaded(self) -> None:
        super().check_loaded()
        require_shape(self.means_, (len(self.subgroups_) + 1,), "means_")

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, units: Any = None, time: Any = None
    ) -> Self:
        """Find the subgroups and their means; see `SubgroupDiscovery.fit`."""
        table = self._read_table(X, y)
        target = self._read_target(y, table, "number")
        outcome, covers = self._discover(table, target, sample_weight, None, units, time)
        sample, overall = outcome.samples[0], self.reference_.headline().observed
        parts = self._parts(covers, sample.known)
        own = np.max([self._own_probability(each, parts) for each in outcome.samples], axis=0)
        self.means_ = np.full(len(parts), overall)
        for index, rows in enumerate(map(rows_of, parts)):
            weights = sample.design.weights_of(rows)
            shares = weights / (weights.sum() + np.mean(np.asarray(self.prior, float)))
            self.means_[index] += own[index] * (shares * (target.cells[rows] - overall)).sum()
        return self

    def predict(self, X: Any) -> Floats:
        """Return each row's predicted number."""
        parts = self._part_of_rows(X)
        return self.means_[parts]
