"""The conditions of a description. Each one prints, selects rows and writes SQL alike.

A missing cell meets no condition but "is missing", as in SQL.
"""

import re
from dataclasses import dataclass, replace

import numpy as np

from crossgrain.core.arrays import Mask
from crossgrain.core.records import saved
from crossgrain.core.text import printable
from crossgrain.table import MISSING, Column, Kind
from crossgrain.table.schema import Level, Value

# A name that would read as a number, or as part of a condition, is shown in quotes.
_MISREAD = re.compile(r"^[\d\W]*$|[<>=]| and ")


@dataclass(frozen=True, slots=True)
class _OnColumn:
    column: Column

    @property
    def name(self) -> str:
        """The column's name."""
        return self.column.name

    @property
    def _shown_name(self) -> str:
        return printable(self._identifier if _MISREAD.search(self.name) else self.name)

    @property
    def _identifier(self) -> str:
        return '"' + self.name.replace('"', '""') + '"'


@saved("range")
@dataclass(frozen=True, slots=True)
class Range(_OnColumn):
    """low < number <= high, or low <= date < high. An open end is None.

    In a column of whole numbers, a range that holds only one of them means that number.
    Dates are in the column's encoding: `column.decode` turns them into dates.
    """

    low: float | None
    high: float | None

    def __str__(self) -> str:
        name = self._shown_name
        low_sign, high_sign = self._signs
        if self._is_one_value:
            return f"{name} = {self._value(self.high)}"
        if self.low is None:
            return f"{name} {high_sign} {self._value(self.high)}"
        if self.high is None:
            return f"{name} {low_sign.replace('<', '>')} {self._value(self.low)}"
        return f"{self._value(self.low)} {low_sign} {name} {high_sign} {self._value(self.high)}"

    def to_sql(self) -> str:
        if self._is_one_value:
            return f"{self._identifier} = {self._value(self.high)}"
        low_sign, high_sign = self._signs
        ends = ((low_sign.replace("<", ">"), self.low), (high_sign, self.high))
        return " AND ".join(
            f"{self._identifier} {sign} {_literal(self._value(end))}"
            for sign, end in ends
            if end is not None
        )

    def select(self, cells: np.ndarray) -> Mask:
        """Say which of the column's encoded cells meet the condition."""
        if self._is_one_value:
            return cells == self.high
        is_date = self.column.kind is Kind.DATE
        above = self.low is None or (cells >= self.low if is_date else cells > self.low)
        below = self.high is None or (cells < self.high if is_date else cells <= self.high)
        return np.logical_and(above, below)

    @property
    def _is_one_value(self) -> bool:
        low = -1.0 if self.low is None and self.column.kind is Kind.COUNT else self.low
        is_whole = self.column.whole and self.column.kind is not Kind.DATE
        return is_whole and low is not None and low.is_integer() and self.high == low + 1

    @property
    def _signs(self) -> tuple[str, str]:
        return ("<=", "<") if self.column.kind is Kind.DATE else ("<", "<=")

    def _value(self, end: float | None) -> Value | None:
        assert end is not None
        if self.column.kind is Kind.DATE:
            return self.column.decode(end)
        return int(end) if end.is_integer() and abs(end) < 1e15 else end


@saved("values")
@dataclass(frozen=True, slots=True)
class Values(_OnColumn):
    """The label is one of `values` or, if `negated`, any other: one that the fit never saw too."""

    values: tuple[Level, ...]
    negated: bool = False

    def __str__(self) -> str:
        name, listed = self._shown_name, ", ".join(map(repr, self.values))
        if len(self.values) == 1:
            return f"{name} {'!=' if self.negated else '='} {listed}"
        return f"{name} {'not in' if self.negated else 'in'} {{{listed}}}"

    def to_sql(self) -> str:
        listed = ", ".join(map(_literal, self.values))
        if len(self.values) == 1:
            return f"{self._identifier} {'<>' if self.negated else '='} {listed}"
        return f"{self._identifier} {'NOT IN' if self.negated else 'IN'} ({listed})"

    def select(self, cells: np.ndarray) -> Mask:
        """Say which of the column's encoded cells meet the condition."""
        listed = np.zeros(len(cells), dtype=np.bool_)
        for value in self.values:
            listed |= cells == self.column.levels.index(value)
        return ~listed & (cells != MISSING) if self.negated else listed


@saved("missing")
@dataclass(frozen=True, slots=True)
class Missing(_OnColumn):
    """The cell is empty or, if `negated`, it is not."""

    negated: bool = False

    def __str__(self) -> str:
        return f"{self._shown_name} is {'not ' if self.negated else ''}missing"

    def to_sql(self) -> str:
        return f"{self._identifier} IS {'NOT ' if self.negated else ''}NULL"

    def select(self, cells: np.ndarray) -> Mask:
        """Say which of the column's encoded cells meet the condition."""
        return (np.isnan(cells) if self.column.is_numeric else cells == MISSING) != self.negated


Condition = Range | Values | Missing


def among(column: Column, codes: list[int]) -> Values:
    """The condition that a label has one of these codes, in its shorter spelling."""
    if len(codes) == 1:
        return Values(column, (column.levels[codes[0]],))
    negated = 2 * len(codes) > len(column.levels)
    listed = set(range(len(column.levels))).difference(codes) if negated else codes
    return Values(column, tuple(column.levels[code] for code in sorted(listed)), negated)


def both(first: Condition, second: Condition) -> Condition:
    """Merge two conditions on one column that some rows meet together."""
    if isinstance(first, Range) and isinstance(second, Range):
        lows = [end for end in (first.low, second.low) if end is not None]
        highs = [end for end in (first.high, second.high) if end is not None]
        return replace(first, low=max(lows, default=None), high=min(highs, default=None))
    if isinstance(first, Values) and isinstance(second, Values):
        codes = np.arange(len(first.column.levels))
        return among(first.column, codes[first.select(codes) & second.select(codes)].tolist())
    return second if isinstance(first, Missing) else first


def opposites(condition: Condition) -> list[Condition]:
    """The conditions that select what `condition` does not, missing cells aside."""
    if isinstance(condition, Range):
        sides = ((None, condition.low), (condition.high, None))
        return [Range(condition.column, *ends) for ends in sides if ends != (None, None)]
    return [replace(condition, negated=not condition.negated)]


def _literal(value: Value | None) -> str:
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):
        return repr(value)
    return "'" + str(value).replace("'", "''") + "'"
