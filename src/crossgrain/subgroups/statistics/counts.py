"""The target as the search sees it: a class for each row, with its weight, unit and baseline.

A numeric target is cut into classes too, so one search and one test serve both kinds.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from crossgrain.core.arrays import Codes, Floats, Ints, Mask
from crossgrain.core.errors import InputError
from crossgrain.subgroups.bits import Bits, count, count_shared, n_words, pack, pack_codes, rows_of
from crossgrain.subgroups.statistics.offsets import take_rows


@dataclass(frozen=True)
class Sample:
    """The rows' outcomes.

    Attributes
    ----------
    labels
        Each row's class, or -1 if it has no target or no weight.
    class_scores, only_up
        A number per class that says which way is up, and whether only that way is of interest.
    weights
        With a mean of 1 over the labelled rows, unless they are `counted`. None if all are equal.
    reference
        The class distribution, if the user stated one.
    baseline
        A class distribution for each row, if the user gave predictions of classes.
    """

    labels: Codes
    class_scores: Floats
    only_up: bool
    weights: Floats | None = None
    counted: bool = False
    units: Ints | None = None
    reference: Floats | None = None
    baseline: Floats | None = None

    @property
    def n_classes(self) -> int:
        return len(self.class_scores)

    @property
    def is_stated(self) -> bool:
        """Whether the reference comes from the user, and not from the table."""
        return self.reference is not None or self.baseline is not None

    @cached_property
    def class_bits(self) -> Bits:
        width = n_words(len(self.labels))
        padded = np.full((1, 64 * width), -1, dtype=np.int16)
        padded[0, : len(self.labels)] = self.labels
        bitsets = np.empty((self.n_classes, width), dtype=np.uint64)
        pack_codes(padded, np.array([0, self.n_classes]), 0, bitsets)
        return bitsets

    @cached_property
    def known(self) -> Bits:
        """The rows that have a class."""
        return pack(self.labels >= 0)

    @cached_property
    def shares(self) -> Floats:
        """The class distribution of all the rows."""
        totals = self.observed(self.known[None])[0]
        return totals / totals.sum()

    def observed(self, covers: Bits) -> Floats:
        """The weight of each class among the labelled rows of each cover."""
        if self.weights is None:
            return count_shared(covers, self.class_bits)
        totals = np.empty((len(covers), self.n_classes))
        for line, cover in zip(totals, covers, strict=True):
            rows = rows_of(cover & self.known)
            line[:] = np.bincount(self.labels[rows], self.weights[rows], self.n_classes)
        return totals

    def expected(self, covers: Bits, observed: Floats) -> Floats:
        """What the reference or the baseline expects of `observed`."""
        if self.baseline is None:
            shares = self.shares if self.reference is None else self.reference
            return observed.sum(axis=1, keepdims=True) * shares
        totals = np.empty_like(observed)
        for line, cover in zip(totals, covers, strict=True):
            rows = rows_of(cover & self.known)
            line[:] = self.weights_of(rows) @ take_rows(self.baseline, rows)
        return totals

    def support(self, cover: Bits) -> float:
        """The number of labelled rows that a cover stands for."""
        return float(
            self.observed(cover[None]).sum() if self.counted else count(cover & self.known)
        )

    def weights_of(self, rows: Ints) -> Floats:
        return np.ones(len(rows)) if self.weights is None else self.weights[rows]

    @cached_property
    def class_weights(self) -> Floats:
        """The mean weight of a row in each class: the part of the weights that is the target's."""
        if self.weights is None or self.counted:
            return np.ones(self.n_classes)
        totals, counts = (
            self.observed(self.known[None]),
            count_shared(self.known[None], self.class_bits),
        )
        return np.divide(totals, counts, out=np.ones_like(totals), where=counts > 0)[0]

    def redrawn(self, generator: np.random.Generator) -> "Sample":
        """The same rows with classes that depend on nothing but the reference or the baseline.

        A row keeps its weight, but for the part that comes with its class.
        """
        rows, labels = rows_of(self.known), self.labels.copy()
        if self.is_stated:
            stated: Any = self.reference if self.baseline is None else self.baseline[rows]
            bounds = np.cumsum(stated / self.class_weights, axis=-1)
            draws = generator.random((len(rows), 1)) * bounds[..., -1:]
            labels[rows] = (draws >= bounds[..., :-1]).sum(axis=1)
        else:
            labels[rows] = generator.permutation(labels[rows])
        if self.weights is None:
            return replace(self, labels=labels)
        change = self.class_weights[labels] / self.class_weights[self.labels]
        return replace(self, labels=labels, weights=self.weights * change)


def usable_weights(
    known: Mask, weights: Floats | None, counted: bool
) -> tuple[Mask, Floats | None]:
    """Leave out the rows that weigh nothing, and scale the others' weights to a mean of 1."""
    if weights is None:
        return known, None
    known = known & (weights > 0)
    if not known.any():
        raise InputError("Every row that has a target has a weight of zero.")
    least, most = weights[known].min(), weights[known].max()
    if least == most and (most == 1 or not counted):
        return known, None
    weights = np.where(known, weights, 0.0)
    if not counted:
        weights /= most
        weights /= weights[known].mean()
    return known, weights
