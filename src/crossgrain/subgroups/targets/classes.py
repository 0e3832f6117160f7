"""A target of labels as classes, with a stated reference or a model's probabilities."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from crossgrain.core.arrays import Floats, Mask
from crossgrain.core.errors import InputError, unknown_name
from crossgrain.core.records import require, require_indices, saved
from crossgrain.core.text import apart, percents
from crossgrain.subgroups.bits import Bits, rows_of
from crossgrain.subgroups.measures import check_distribution
from crossgrain.subgroups.statistics.counts import ClassSample
from crossgrain.subgroups.statistics.design import Z_95
from crossgrain.subgroups.statistics.scores import ScoreSample
from crossgrain.subgroups.targets.base import (
    Given,
    Headline,
    Outcome,
    Scale,
    Summary,
    corrected,
    kept_shares,
)
from crossgrain.table import Target, encode_target
from crossgrain.table.binning import class_scores
from crossgrain.table.cells import look_up, plain_level
from crossgrain.table.schema import Level

MAX_CLASSES = 1_000

_MUCH_MORE = 1.5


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
    ordered
        Whether the labels have an order, so that a shift along it is tested too.
    """

    levels: tuple[Level, ...]
    focus: int | None
    reference: tuple[float, ...] | None
    ordered: bool = False

    def check_loaded(self) -> None:
        require_indices([self.focus or 0], len(self.levels), "focus")
        require(self.reference is None or len(self.reference) == len(self.levels), "reference")

    @classmethod
    def fit(cls, target: Target, target_class: Any, reference: Any, ordered: bool) -> "ClassCoding":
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
            return cls(levels, focus, None, ordered and focus is None and len(levels) > 2)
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

    def outcome(self, given: Given) -> "ClassOutcome":
        if given.baseline is not None and self.reference is not None:
            raise InputError("Give a reference or a baseline, not both.")
        target = encode_target(given.y, given.table, "class")
        design = given.design(target.known)
        labels = target.cells
        if self.focus is not None and target.column.levels == self.levels:
            labels = labels == self.focus
        elif target.column.levels != self.levels:
            codes = [self._code(level) for level in target.column.levels]
            labels = look_up(np.array(codes, dtype=np.int16), labels, -1)
        sample = ClassSample(
            design,
            np.where(design.known, labels, np.int16(-1)),
            given.measure(len(self.classes), given.baseline is not None),
            only_up=self.focus is not None,
            reference=None if self.reference is None else self._merged(np.array(self.reference)),
            baseline=None
            if given.baseline is None
            else self._baseline(given.baseline, design.known),
        )
        if not self.ordered or sample.is_stated:
            return ClassOutcome((sample,), sample, self.classes)
        scores = class_scores(sample.observed(design.bits[None])[0])
        shift = ScoreSample(design, scores[sample.labels])
        return ClassOutcome((shift, sample), sample, self.classes)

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


@dataclass(frozen=True)
class ClassOutcome(Outcome):
    """The rows' classes. If those are ordered, the first sample is of their normal scores."""

    counts: ClassSample
    classes: tuple[Level, ...]

    @property
    def subject(self) -> int | None:
        """Of two classes, the one to speak of: the `target_class`, or else the rarer."""
        if len(self.classes) != 2:
            return None
        return int(self.counts.only_up or self.counts.shares[1] <= self.counts.shares[0])

    @property
    def of_interest(self) -> int | None:
        return None if self.counts.is_stated or self.counts.only_up else self.subject

    def summarise(self, covers: Bits, pulls: Floats) -> list[Summary]:
        """An interval spans Wilson's around the observed share and around the near end."""
        totals = self.counts.totals(covers)
        observed, expected = self.counts.halves(totals)
        weights = observed.sum(axis=1, keepdims=True)
        shares, reference = observed / weights, expected / weights
        sizes, n_rows = np.broadcast_to(weights, shares.shape), weights[:, 0]
        if self.design.is_dependent or self.design.weighting_effect != 1:
            sizes = np.array(list(map(self._sizes, covers, shares))).reshape(shares.shape)
            n_rows = np.array(
                [self.design.kish_size(rows_of(c)) for c in covers & self.design.bits]
            )
        focus = self.counts.gaps(totals).argmax(axis=1)
        focus = np.ones_like(focus) if self.counts.only_up else focus
        gaps, at_focus = shares - reference, (np.arange(len(covers)), focus)
        smoothed = (shares[at_focus] * n_rows + 1) / (n_rows + 2)
        errors = np.sqrt(smoothed * (1 - smoothed) / n_rows)
        kept = np.array(kept_shares(gaps[at_focus], errors, pulls))
        estimates, near = shares - (1 - kept[:, :, None]) * gaps
        centres, pad = np.array([shares, near]), Z_95**2 / sizes
        widths = np.sqrt(pad * abs(centres * (1 - centres)) + pad**2 / 4)
        lows = ((centres + pad / 2 - widths) / (1 + pad)).min(axis=0).clip(0, estimates)
        highs = ((centres + pad / 2 + widths) / (1 + pad)).max(axis=0).clip(estimates, 1)
        figures = np.stack([shares, reference, estimates, lows, highs], axis=1).tolist()
        means = map(self._mean, shares, reference, sizes, n_rows, pulls)
        subject = self.subject
        return [
            ClassSummary(self.classes, *map(tuple, lines), index, subject, mean)  # type: ignore[call-arg, arg-type]
            for lines, index, mean in zip(figures, focus.tolist(), means, strict=True)
        ]

    def amounts(self, covers: Bits, summary: "ClassSummary") -> tuple[Floats, Floats] | None:
        observed, expected = self.counts.halves(self.counts.totals(covers))
        if summary.counted is not None:
            return observed[:, summary.counted], expected[:, summary.counted]
        values = np.array(self.classes, float)
        return (observed @ values, expected @ values) if values.min() >= 0 else None

    def scales(self, summary: "ClassSummary") -> list[Scale]:
        if summary.mean is not None:
            values = np.array(self.classes, float)[self.counts.labels]
            return [*super().scales(summary), Scale(values)]
        cases = (self.counts.labels == summary.focus).astype(float)
        if self.counts.baseline is not None:
            return [Scale(cases - self.counts.baseline[:, summary.focus])]
        return [Scale(cases), Scale(cases, link="logit")]

    def _sizes(self, cover: Bits, shares: Floats) -> list[float]:
        """The effective number of rows for each class's share.

        Rows that are all of one class say nothing of how alike a unit's rows are, so each unit then
        counts once.
        """
        rows = rows_of(cover & self.design.bits)
        labels = self.counts.labels[rows]
        residuals = (
            (labels == j) - share if 0 < share < 1 else np.ones(len(rows))
            for j, share in enumerate(shares)
        )
        return [self.design.effective_size(rows, residual) for residual in residuals]

    def _mean(
        self, shares: Floats, usual: Floats, sizes: Floats, n_rows: float, pull: float
    ) -> Headline | None:
        """The mean of ordered numbers, unless it is within two standard errors of the reference."""
        if len(self.samples) == 1 or any(isinstance(label, str) for label in self.classes):
            return None
        values, size = np.array(self.classes, float), sizes[shares > 0].min()
        mean, reference = float(shares @ values), float(usual @ values)
        variances = (np.array([shares, usual]) * (values - [[mean], [reference]]) ** 2).sum(axis=1)
        if 0 < (mean - reference) ** 2 * n_rows < 4 * variances[1]:
            return None
        # The reference lends one row's variance, lest a few equal rows seem certain.
        error = np.sqrt((variances[0] + variances[1] / size) / max(size - 1, 1))
        return Headline(
            mean, reference, *corrected(mean, reference, error, pull * (size / n_rows) ** 0.5)
        )


@saved("class summary")
@dataclass(frozen=True, slots=True)
class ClassSummary(Summary):
    """The classes of some rows. Each tuple has one entry for each class.

    Attributes
    ----------
    classes
        Their names. With a `target_class` there are two, and it is the second.
    shares
        What was observed.
    reference
        What was expected: with a baseline, its mean prediction for these rows.
    estimates, lows, highs
        What to expect of new rows, and its 95% interval. Both allow for the search.
    focus
        The index of the class that stands out most by being frequent.
    subject
        Of two classes, the index of the one that the words always speak of.
    mean
        The figures of the mean, if the classes are ordered numbers and have shifted.
    """

    classes: tuple[Level, ...]
    shares: tuple[float, ...]
    reference: tuple[float, ...]
    estimates: tuple[float, ...]
    lows: tuple[float, ...]
    highs: tuple[float, ...]
    focus: int
    subject: int | None = None
    mean: Headline | None = None

    def check_loaded(self) -> None:
        require({len(line) for line in self._lines} == {len(self.classes)}, "shares")
        require_indices([self.focus, self.subject or 0], len(self.classes), "focus")

    def headline(self) -> Headline:
        """The figures of the class that stands out."""
        return Headline(*(line[self.focus] for line in self._lines))

    def named_classes(self) -> list[int]:
        """The classes to speak of: the focus, then any other whose share has changed more."""
        if self.subject is not None:
            return [self.subject]
        gaps = abs(np.subtract(self.shares, self.reference))
        is_wider = len(gaps) > 2 and gaps.max() > _MUCH_MORE * gaps[self.focus]
        return [self.focus, int(gaps.argmax())] if is_wider else [self.focus]

    def __str__(self) -> str:
        named, clauses = self.named_classes(), []
        if self.mean:  # Beside a mean, the class that has changed most says enough.
            named, clauses = named[-1:], ["mean {}, against {}".format(*apart(*self.mean[:2]))]
        for j in named:
            share, usual = percents(self.shares[j], self.reference[j])
            clauses.append(f"{share} in class {self.classes[j]!r}, against {usual}")
        return "; ".join(clauses)

    def columns(self) -> dict[str, Any]:
        means = {"mean": self.mean[0], "reference_mean": self.mean[1]} if self.mean else {}
        return {"class": self.classes[self.focus]} | means

    @property
    def counted(self) -> int | None:
        return None if self.mean else self.named_classes()[0]

    def amount_words(self) -> tuple[str, str]:
        if self.counted is None:
            return "the total", " in all"
        return f"all rows in class {self.classes[self.counted]!r}", ""

    def axis(self, target: str) -> str:
        return f"share of {target} = {self.classes[self.focus]}"

    def compare(self, new: "ClassSummary") -> tuple[float, float, bool]:
        share, reference = new.shares[self.focus], new.reference[self.focus]
        if self.mean is None:
            return share, reference, share > reference
        shift = np.subtract(new.shares, new.reference) @ np.array(self.classes, float)
        return share, reference, shift * (self.mean.observed - self.mean.reference) > 0

    @property
    def _lines(self) -> tuple[tuple[float, ...], ...]:
        return self.shares, self.reference, self.estimates, self.lows, self.highs


def _find(label: Any, levels: tuple[Level, ...]) -> int | None:
    """Find a label by value or else by its spelling."""
    label = plain_level(label)
    if label in levels:
        return levels.index(label)
    spellings = [str(level) for level in levels]
    return spellings.index(str(label)) if str(label) in spellings else None
