"""A target of labels as classes, with a stated reference or a model's probabilities."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from crossgrain.core.arrays import Floats, Mask
from crossgrain.core.errors import InputError, unknown_name
from crossgrain.core.records import saved
from crossgrain.subgroups.measures import check_distribution
from crossgrain.subgroups.statistics.counts import Sample
from crossgrain.table import Target
from crossgrain.table.cells import look_up, plain_level
from crossgrain.table.schema import Level

MAX_CLASSES = 1_000


@saved("class target")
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
        class_scores = np.zeros(len(self.classes))
        class_scores[-1] = 1.0
        return Sample(
            np.where(known, labels, np.int16(-1)),
            class_scores,
            only_up=self.focus is not None,
            reference=None if self.reference is None else self._merged(np.array(self.reference)),
            baseline=None if baseline is None else self._baseline(baseline, known),
        )

    @property
    def _sorted(self) -> list[int]:
        """The levels as scikit-learn lists them, which ignores any order of their own."""
        keys = [(isinstance(level, str), level) for level in self.levels]
        return sorted(range(len(keys)), key=keys.__getitem__)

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
            shares = shares if self.focus is not None else shares[:, np.argsort(self._sorted)]
        elif shares.shape == (n_rows, n_levels):
            named = [_find(name, self.levels) for name in getattr(baseline, "columns", ())]
            order: Any = named if set(named) == set(range(n_levels)) else self._sorted
            shares = shares[:, np.argsort(order)]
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
        return np.asfortranarray(shares / shares.sum(axis=1, keepdims=True))


def _find(label: Any, levels: tuple[Level, ...]) -> int | None:
    """Find a label by value or else by its spelling."""
    label = plain_level(label)
    if label in levels:
        return levels.index(label)
    spellings = [str(level) for level in levels]
    return spellings.index(str(label)) if str(label) in spellings else None
