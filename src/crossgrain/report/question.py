"""What a report asks of its table, and the one measure in which all its parts answer."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from crossgrain.core.arrays import Floats, Mask
from crossgrain.core.errors import InputError
from crossgrain.core.text import number, percent
from crossgrain.report.plain import Plain
from crossgrain.subgroups.inference.serial import serial_time
from crossgrain.subgroups.statistics.design import Design
from crossgrain.subgroups.targets import question as vectors
from crossgrain.subgroups.targets.base import Given
from crossgrain.subgroups.targets.numbers import usable_amounts
from crossgrain.table import Kind, Table, Target
from crossgrain.table.roles import Roles


def structure_of(roles: Roles, rows: Any = slice(None)) -> dict[str, Any]:
    """The `units` and `time` of some rows, which no engine need look for again."""
    found = {"units": roles.units, "time": roles.time}
    return {name: False if line is None else line[rows] for name, line in found.items()}


class GroupBy(NamedTuple):
    """The measure in some sets of rows, and its distance from all rows' in standard errors."""

    values: Floats
    masses: Floats
    n_rows: np.ndarray
    z: Floats


@dataclass(frozen=True)
class Metric:
    """A share, a mean or a rate: the sum of some rows' `amounts` over the sum of their `masses`.

    Attributes
    ----------
    subject
        Its name in a sentence, such as "the average “price”".
    clause
        What stands before and after a figure to make it a statement.
    total
        What the amounts add up to, such as "the total “price”".
    code
        The class whose share it is.
    """

    subject: str
    clause: tuple[str, str]
    total: str
    amounts: Floats
    masses: Floats
    known: Mask
    format: Callable[[float], str]
    code: int | None = None

    @cached_property
    def overall(self) -> float:
        return float(self.amounts.sum() / self.masses.sum())

    @cached_property
    def spread(self) -> float:
        errors = self.amounts - self.overall * self.masses
        unit = np.abs(errors).max() or 1.0
        return float(unit * np.sqrt(np.square(errors / unit).sum() / self.masses.sum())) or 1.0

    def says(self, value: float | str) -> str:
        """State a figure, as in "“price” averages 12"."""
        return (value if isinstance(value, str) else self.format(value)).join(self.clause)

    def by(self, codes: np.ndarray, n_sets: int) -> GroupBy:
        """Measure the rows of each code. A set with no target has NaN."""
        lines = self.amounts, self.masses, self.known
        amounts, masses, n_rows = (np.bincount(codes, line, n_sets).astype(float) for line in lines)
        values = amounts / np.where(masses > 0, masses, np.nan)
        z = np.nan_to_num((values - self.overall) / self.spread * np.sqrt(masses))
        return GroupBy(values, masses, n_rows.astype(int), z)


@dataclass(frozen=True)
class Question:
    """The target with all that qualifies it, ready for the engines.

    Attributes
    ----------
    features
        The columns that may explain it.
    chosen
        The class that the user asked for.
    asked
        The treatment, exposure and duration. With a duration, the target is the event, 0 or 1.
    """

    roles: Roles
    target: Target
    features: Table
    chosen: object
    asked: vectors.Question

    @classmethod
    def of(cls, roles: Roles, features: Table, chosen: object, control: object) -> "Question":
        assert roles.target is not None
        named = {role: roles.vector(role) for role in ("treatment", "exposure", "duration")}
        _, target, asked = vectors.read_question(features, roles.target, control=control, **named)
        if asked.duration is not None:
            target, chosen = vectors.read_event(target, features, chosen), None
        elif asked.exposure is not None:
            target = vectors.as_numbers(target)
        return cls(roles, target, features, chosen, asked)

    @property
    def name(self) -> str:
        return self.target.column.name

    @property
    def kind(self) -> str:
        """One of "survival", "rate", "classes" and "number"."""
        if self.asked.duration is not None:
            return "survival"
        if self.asked.exposure is not None:
            return "rate"
        return "classes" if self.target.is_class else "number"

    def arguments(self, rows: Any = slice(None)) -> dict[str, Any]:
        """The weights, units and time of some rows, as `fit` takes them."""
        weights = None if self.roles.weights is None else self.roles.weights[rows]
        return {"sample_weight": weights, **structure_of(self.roles, rows)}

    @property
    def spans(self) -> Floats:
        """Each row's exposure or duration."""
        spans = self.asked.duration or self.asked.exposure
        assert spans is not None
        return spans.cells

    @cached_property
    def design(self) -> Design:
        """The rows that say something of the target, with their weights, units and time."""
        known = usable_amounts(self.target)[0] if self.kind == "number" else self.target.known
        if self.kind in ("rate", "survival"):
            known = known & (self.spans > 0 if self.kind == "rate" else self.spans >= 0)
        roles, time = self.roles, serial_time(self.target, self.roles.time)
        given = Given(self.features, None, roles.weights, False, None, roles.units, time, 0, None)  # type: ignore[arg-type]
        return given.design(known)

    @cached_property
    def weights(self) -> Floats:
        """Each row's weight as the search takes it: 0 for a row that says nothing of the target."""
        weights = self.design.weights
        return self.design.known.astype(float) if weights is None else weights

    def unweighted(self, measure: Metric) -> tuple[Floats, Floats]:
        """A measure's amounts and masses before the weights."""
        weights = np.where(self.design.known, self.weights, 1)
        return measure.amounts / weights, measure.masses / weights

    @cached_property
    def measure(self) -> Metric:
        """The measure that leads: the asked-for class, else an average, else the rarest class."""
        column, weights = self.target.column, self.weights
        if self.kind in ("rate", "survival"):
            return self._rate()
        if self.kind == "classes" and not self.is_scale:
            return self.share(self._code)
        values = self.target.cells
        if self.is_scale:
            values = np.array(column.levels, float)[values]
        amounts = np.where(weights > 0, values, 0) * weights
        name = f"“{self.name}”"
        words = f"the average {name}", (f"{name} averages ", ""), f"the total {name}"
        mean = Metric(*words, amounts, weights, weights > 0, str)
        digits = 3 + max(0, math.floor(math.log10(abs(mean.overall) / mean.spread or 1)))
        is_year = 1800 < mean.overall < 2100 and mean.spread < 100
        has_units = column.kind in (Kind.TIME, Kind.DURATION)
        spell = column.format if has_units or (is_year and not self.is_scale) else number
        return replace(mean, format=partial(spell, digits=digits))

    @property
    def is_scale(self) -> bool:
        """Whether the classes are ordered numbers, such as ratings, and so have an average."""
        column = self.target.column
        are_numbers = not any(isinstance(level, str) for level in column.levels)
        return self.chosen is None and column.ordered and len(column.levels) > 2 and are_numbers

    @property
    def has_many_classes(self) -> bool:
        """Whether no one measure speaks for the target."""
        n_classes = len(self.target.column.levels)
        return (
            self.kind == "classes" and n_classes > 2 and self.chosen is None and not self.is_scale
        )

    def share(self, code: int) -> Metric:
        case = f"“{self.name}” is {self.target.column.format(code)}"
        words = f"how often {case}", (f"{case} for ", " of the rows"), f"those where {case}"
        amounts = (self.target.cells == code) * self.weights
        return Metric(*words, amounts, self.weights, self.weights > 0, percent, code)

    def _rate(self) -> Metric:
        amounts, masses = (
            np.where(self.weights > 0, line, 0) * self.weights
            for line in (self.target.cells, self.spans)
        )
        if not (amounts.any() and masses.any()):
            raise InputError(f"There are no events: {self.name!r} has none in the rows that count.")
        names = self.roles.names
        if self.kind == "rate":
            noun, per, units = f"“{self.name}”", 1, f"unit of “{names['exposure']}”"
        else:
            noun = f"“{self.name}” events"
            per = 10 ** max(0, math.ceil(math.log10(masses.sum() / amounts.sum())))
            units = f"{f'{per:,} units' if per > 1 else 'unit'} of “{names['duration']}”"
        words = f"{noun} per {units}", (f"the rate of {noun} is ", f" per {units}"), f"all {noun}"
        return Metric(*words, amounts, masses, self.weights > 0, lambda rate: number(rate * per))

    @property
    def _code(self) -> int:
        levels = self.target.column.levels
        if self.chosen is not None:
            return levels.index(vectors.find_label(self.chosen, levels, "class"))
        sizes = np.bincount(self.target.cells.clip(0), self.weights, len(levels))
        return len(levels) - 1 - int(sizes[::-1].argmin())

    def overall(self) -> Plain:
        """The one figure for the whole table, against which every other is set."""
        measure = self.measure
        if self.has_many_classes:
            sizes = np.bincount(self.target.cells.clip(0), self.weights)
            measure = self.share(int(sizes.argmax()))
        before, after = measure.clause
        if self.has_many_classes:
            after += f", the commonest of {len(self.target.column.levels):,} classes"
        text = measure.format(measure.overall)
        return {"before": before, "text": text, "after": after, "value": measure.overall}
