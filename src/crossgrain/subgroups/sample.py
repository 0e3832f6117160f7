"""The target as the search sees it: a class for each row, with its weight, unit and baseline.

A numeric target is cut into classes too, so one search and one test serve both kinds.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from crossgrain.core.arrays import Codes, Floats, Ints, Mask
from crossgrain.core.errors import InputError, unknown_name
from crossgrain.subgroups.bits import Bits, count_shared, n_words, pack, pack_codes, rows_of
from crossgrain.subgroups.measures import check_distribution
from crossgrain.table import Target
from crossgrain.table.cells import look_up, plain_level
from crossgrain.table.schema import Level

MAX_CLASSES = 1_000


@dataclass(frozen=True)
class Sample:
    """The rows' outcomes.

    Attributes
    ----------
    labels
        Each row's class, or -1 if it has no target or no weight.
    tilt, only_up
        A number per class that says which way is up, and whether only that way is of interest.
    weights
        With a mean of 1 over the labelled rows, unless they are `counted`. None if all are equal.
    reference
        The class distribution, if the user stated one.
    baseline
        A class distribution for each row, if the user gave predictions of classes.
    """

    labels: Codes
    tilt: Floats
    only_up: bool
    weights: Floats | None = None
    counted: bool = False
    units: Ints | None = None
    reference: Floats | None = None
    baseline: Floats | None = None

    @property
    def n_classes(self) -> int:
        return len(self.tilt)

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
            line[:] = self.weights_of(rows) @ self.baseline[rows]
        return totals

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


@dataclass(frozen=True)
class ClassCoding:
    """How a target's labels become classes.

    Attributes
    ----------
    levels
        The fitted target's labels, then those that only the reference names.
    focus
        The index of the one label that stands against all the rest, if any.
    reference
        The stated probability of each label, if any.
    """

    levels: tuple[Level, ...]
    focus: int | None
    reference: tuple[float, ...] | None

    @classmethod
    def fit(cls, target: Target, target_class: Any, reference: Any) -> "ClassCoding":
        levels = target.column.levels
        if len(levels) > MAX_CLASSES and target_class is None:
            raise InputError(
                f"The target has {len(levels):,} classes; the limit is {MAX_CLASSES:,}."
            )
        if reference is not None and not hasattr(reference, "items"):
            raise InputError("reference must map each class to its probability.")
        stated: Mapping[Any, float] = {} if reference is None else dict(reference.items())
        levels += tuple(plain_level(key) for key in stated if _find(key, levels) is None)
        focus = None if target_class is None else _find(target_class, levels)
        if focus is None and target_class is not None:
            raise unknown_name("class", target_class, levels)
        if reference is None:
            return cls(levels, focus, None)
        shares = np.zeros(len(levels))
        for key, share in stated.items():
            shares[_find(key, levels)] = share
        if focus is not None and len(stated) == 1:  # The rest need not be spelt out.
            shares[np.arange(len(levels)) != focus] = (1 - shares[focus]) / max(1, len(levels) - 1)
        occurs = np.arange(len(levels)) < len(target.column.levels)
        return cls(levels, focus, tuple(check_distribution(shares, occurs).tolist()))

    @property
    def classes(self) -> tuple[Level, ...]:
        """The names of the classes. One label against the rest comes second."""
        if self.focus is None:
            return self.levels
        chosen = self.levels[self.focus]
        return self.levels[1 - self.focus] if len(self.levels) == 2 else f"not {chosen}", chosen

    def sample(self, target: Target, known: Mask, baseline: Any) -> Sample:
        labels = target.cells
        if self.focus is not None and target.column.levels == self.levels:
            labels = labels == self.focus
        elif target.column.levels != self.levels:
            codes = [self._code(level) for level in target.column.levels]
            labels = look_up(np.array(codes, dtype=np.int16), labels, -1)
        tilt = np.zeros(len(self.classes))
        tilt[-1] = 1.0
        return Sample(
            np.where(known, labels, np.int16(-1)),
            tilt,
            only_up=self.focus is not None,
            reference=None if self.reference is None else self._merged(np.array(self.reference)),
            baseline=None if baseline is None else self._baseline(baseline, known),
        )

    def _code(self, level: Level) -> int:
        index = _find(level, self.levels)
        if self.focus is not None:
            return int(index == self.focus)
        if index is None:
            raise InputError(f"The target has a class that the fit never saw: {level!r}.")
        return index

    def _merged(self, shares: Floats) -> Floats:
        if self.focus is None:
            return shares
        return np.stack([1 - shares[..., self.focus], shares[..., self.focus]], axis=-1)

    def _baseline(self, baseline: Any, known: Mask) -> Floats:
        """Check predicted probabilities, and keep them off 0, where one miss would be infinite."""
        n_rows, n_levels = len(known), len(self.levels)
        try:
            shares = np.array(baseline, dtype=float)
        except (TypeError, ValueError):
            raise InputError(
                "baseline must hold probabilities, since the target is a class."
            ) from None
        if shares.shape == (n_rows,) and len(self.classes) == 2:
            shares = np.stack([1 - shares, shares], axis=1)
        elif shares.shape == (n_rows, n_levels):
            named = [_find(name, self.levels) for name in getattr(baseline, "columns", ())]
            if set(named) == set(range(n_levels)):
                shares = shares[:, np.argsort(np.array(named))]
            if (abs(shares[known].sum(axis=1) - 1) > 0.01).any():
                raise InputError("Each row of baseline must add up to 1.")
            shares = self._merged(shares)
        else:
            raise InputError(
                f"baseline must have shape {n_rows, n_levels}, with a probability for each row "
                f"and class, not {shares.shape}."
            )
        shares[~known] = 1 / shares.shape[1]
        valid = ((shares >= -1e-6) & (shares <= 1 + 1e-6)).all(axis=1)
        if not valid.all():
            raise InputError(f"The baseline of row {valid.argmin() + 1} is not a probability.")
        shares = np.maximum(shares, min(1e-3, 0.1 / n_rows))
        return np.ascontiguousarray(shares / shares.sum(axis=1, keepdims=True))


def _find(label: Any, levels: tuple[Level, ...]) -> int | None:
    """Find a label by value or else by its spelling."""
    label = plain_level(label)
    if label in levels:
        return levels.index(label)
    spellings = [str(level) for level in levels]
    return spellings.index(str(label)) if str(label) in spellings else None
