"""The conditions of a description. Each one prints, selects rows and writes SQL alike.

A missing cell meets no condition but "is missing", as in SQL. A special value is no amount: no
range holds it, and a range that might seem to says that it does not.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from crossgrain.core.arrays import Mask
from crossgrain.core.records import require, saved
from crossgrain.core.text import printable
from crossgrain.subgroups.sql import Dialect
from crossgrain.table import MISSING, Column, Kind
from crossgrain.table.schema import Level

# A name that would read as a number, or as part of a condition, is shown in quotes.
_MISREAD = re.compile(r"^[\d\W]*$|[<>=]| and | includes ")


@dataclass(frozen=True, slots=True)
class _OnColumn:
    column: Column

    @property
    def name(self) -> str:
        """The column's name."""
        return self.column.name

    def __str__(self) -> str:
        return " and ".join(part._text() for part in (self, *self._provisos()))

    @property
    def words(self) -> str:
        """The condition in plain words, such as "tenure is at most 12"."""
        left_out = (" or ".join(part._listed(words=True)) for part in self._provisos())
        return printable(self._words() + "".join(f" (but not {each})" for each in left_out))

    def to_sql(self, dialect: str | None = None) -> str:
        """The condition as an expression to follow WHERE."""
        return " AND ".join(part._sql(Dialect(dialect)) for part in (self, *self._provisos()))

    def _provisos(self) -> list["Values"]:
        """The special values that the condition leaves out, though its text would take them in."""
        origin = self.column.origin
        return [Values(origin, origin.special, True)] if origin and origin.special else []

    def _text(self) -> str:
        raise NotImplementedError

    def _words(self) -> str:
        raise NotImplementedError

    def _sql(self, dialect: Dialect) -> str:
        raise NotImplementedError

    @property
    def _symbol(self) -> str:
        name, part = self.column.source, self.column.part
        name = printable(Dialect(None).identifier(name) if _MISREAD.search(name) else name)
        return name if part in (None, "item") else f"{part}({name})"

    @property
    def _subject(self) -> str:
        name, part = self.column.source, self.column.part
        return name if part in (None, "item") else f"the {part} of {name}"

    def _shown(self, cell: float, words: bool = False) -> str:
        text = self.column.format(cell)
        return f"{int(text):,}" if words and re.fullmatch(r"-?\d{5,}", text) else text


@saved("range")
@dataclass(frozen=True, slots=True)
class Range(_OnColumn):
    """low < amount <= high, or low <= moment < high for dates, times and hours.

    An open end is None. In a column of whole numbers, a range that holds only one of them means
    that number. The ends are in the column's encoding: `column.decode` turns them into values.
    """

    low: float | None
    high: float | None

    def check_loaded(self) -> None:
        require(self.column.is_numeric and (self.low, self.high) != (None, None), "range")

    def select(self, cells: np.ndarray) -> Mask:
        """Say which of the column's encoded cells meet the condition."""
        return self._holds(self.column.amounts(cells))

    def _holds(self, cells: np.ndarray) -> Mask:
        if self._one_value is not None:
            return cells == self._one_value
        is_moment = is_calendar(self.column)
        above = self.low is None or (cells >= self.low if is_moment else cells > self.low)
        below = self.high is None or (cells < self.high if is_moment else cells <= self.high)
        return np.logical_and(above, below)

    def _provisos(self) -> list["Values"]:
        special = np.array(self.column.special)
        inside = tuple(special[self._holds(special)].tolist())
        return [Values(self.column, inside, True)] if inside else _OnColumn._provisos(self)

    def _text(self) -> str:
        ends = [(sign, self._shown(end)) for sign, end in self._ends]
        if len(ends) == 1:
            return f"{self._symbol} {' '.join(ends[0])}"
        (low_sign, low), (high_sign, high) = ends
        return f"{low} {low_sign.replace('>', '<')} {self._symbol} {high_sign} {high}"

    def _words(self) -> str:
        phrases = {
            "=": "{}",
            ">": "over {}",
            "<=": "at most {}",
            ">=": "{} or later",
            "<": "before {}",
        }
        ends = [phrases[sign].format(self._shown(end, words=True)) for sign, end in self._ends]
        return f"{self._subject} is {' but '.join(ends)}"

    def _sql(self, dialect: Dialect) -> str:
        if self._one_value is not None:
            return dialect.among(self.column, [self._one_value])
        return " AND ".join(dialect.compare(self.column, *end) for end in self._ends)

    @property
    def _ends(self) -> list[tuple[str, float]]:
        if self._one_value is not None:
            return [("=", self._one_value)]
        signs = (">=", "<") if is_calendar(self.column) else (">", "<=")
        ends = zip(signs, (self.low, self.high), strict=True)
        return [(sign, end) for sign, end in ends if end is not None]

    @property
    def _one_value(self) -> float | None:
        column, is_hour = self.column, self.column.part == "hour"
        low = float(is_hour - 1) if self.low is None and column.kind is Kind.COUNT else self.low
        is_whole = column.whole and column.kind in (Kind.NUMBER, Kind.COUNT)
        if is_whole and low is not None and low.is_integer() and self.high == low + 1:
            return low if is_hour else self.high
        return None


@saved("values")
@dataclass(frozen=True, slots=True)
class Values(_OnColumn):
    """The cell is one of `values` or, if `negated`, any other: one that the fit never saw too.

    The values are labels, or the special values of a numeric column in its encoding.
    """

    values: tuple[Level, ...]
    negated: bool = False

    def check_loaded(self) -> None:
        require(self.values and set(self.values) <= set(states(self.column)), "values")

    def select(self, cells: np.ndarray) -> Mask:
        """Say which of the column's encoded cells meet the condition."""
        listed = np.zeros(len(cells), dtype=np.bool_)
        for value in self.values:
            listed |= cells == (self.column.levels.index(value) if self.column.levels else value)
        return ~listed & Missing(self.column, True).select(cells) if self.negated else listed

    def _text(self) -> str:
        if self.column.part == "item":
            return f"{self._symbol} {self._includes} {self.column.item!r}"
        listed = ", ".join(self._listed(words=False))
        if len(self.values) == 1:
            return f"{self._symbol} {'!=' if self.negated else '='} {listed}"
        return f"{self._symbol} {'not in' if self.negated else 'in'} {{{listed}}}"

    def _words(self) -> str:
        if self.column.part == "item":
            return f"{self._subject} {self._includes} {self.column.item}"
        *others, last = self._listed(words=True)
        if not others:
            return f"{self._subject} is {'not ' * self.negated}{last}"
        lead, joint = ("neither ", "nor") if self.negated else ("", "or")
        return f"{self._subject} is {lead}{', '.join(others)} {joint} {last}"

    def _sql(self, dialect: Dialect) -> str:
        if self.column.part == "item":
            return dialect.includes(self.column, negated=self._includes != "includes")
        return dialect.among(self.column, self.values, self.negated)

    def _listed(self, words: bool) -> list[str]:
        if self.column.is_numeric:
            return [self._shown(float(value), words) for value in self.values]
        # Plain words drop the quotes, but for a label that would then run into its neighbours.
        is_plain = [words and not re.search(r", | n?or | and |^\s*$", str(v)) for v in self.values]
        return [str(v) if p else repr(v) for v, p in zip(self.values, is_plain, strict=True)]

    @property
    def _includes(self) -> str:
        return "includes" if bool(self.values[0]) != self.negated else "does not include"


@saved("label range")
@dataclass(frozen=True, slots=True)
class LabelRange(Values):
    """The label is one of `values`, which follow each other on the column's scale."""

    def _text(self) -> str:
        first, last, scale = self.values[0], self.values[-1], scale_of(self.column)
        if last == scale[-1]:
            return f"{self._symbol} >= {first!r}"
        return f"{'' if first == scale[0] else f'{first!r} <= '}{self._symbol} <= {last!r}"

    def _words(self) -> str:
        if len(listed := self._listed(words=True)) <= 3:
            return Values._words(self)
        return f"{self._subject} is from {listed[0]} to {listed[-1]}"


@saved("missing")
@dataclass(frozen=True, slots=True)
class Missing(_OnColumn):
    """The cell is empty or, if `negated`, it is not."""

    negated: bool = False

    def select(self, cells: np.ndarray) -> Mask:
        """Say which of the column's encoded cells meet the condition."""
        return (np.isnan(cells) if self.column.is_numeric else cells == MISSING) != self.negated

    def _text(self) -> str:
        return f"{self._symbol} is {'not ' if self.negated else ''}missing"

    def _words(self) -> str:
        return f"{self._subject} is {'known' if self.negated else 'missing'}"

    def _sql(self, dialect: Dialect) -> str:
        return f"{dialect.cell(self.column)} IS {'NOT ' if self.negated else ''}NULL"


Condition = Range | Values | Missing


def is_calendar(column: Column) -> bool:
    """Whether a value at a cut lies above it, as a day or an hour starts there."""
    return column.kind in (Kind.DATE, Kind.TIME) or column.part == "hour"


def scale_of(column: Column) -> tuple[Level, ...]:
    """The labels that have an order. Those that are off the scale come after them."""
    return column.levels[: len(column.levels) - len(column.special)] if column.ordered else ()


def states(column: Column) -> tuple[Level, ...]:
    """A column's labels. A numeric column's are its special values, then NaN for any amount."""
    return column.levels or (*column.special, np.nan)


def among(column: Column, codes: Sequence[int]) -> Values:
    """The condition that a cell is in one of these `states`, in its shortest spelling."""
    codes, every = sorted(codes), states(column)
    if 2 < len(codes) == codes[-1] - codes[0] + 1 < len(scale_of(column)) > codes[-1]:
        return LabelRange(column, every[codes[0] : codes[-1] + 1])
    negated = max(len(every), 2) < 2 * len(codes) < 2 * len(every)
    negated = codes[-1] == len(column.special) if column.is_numeric else negated
    listed = sorted(set(range(len(every))).difference(codes)) if negated else codes
    return Values(column, tuple(every[code] for code in listed), negated)


def codes_of(condition: Values) -> set[int]:
    """The indices of the `states` that a condition holds."""
    every = states(condition.column)
    listed = set(map(every.index, condition.values))
    return set(range(len(every))) - listed if condition.negated else listed


def both(first: Condition, second: Condition) -> Condition:
    """Merge two conditions on one column that some rows meet together."""
    if isinstance(first, Range) and isinstance(second, Range):
        lows = [end for end in (first.low, second.low) if end is not None]
        highs = [end for end in (first.high, second.high) if end is not None]
        return replace(first, low=max(lows, default=None), high=min(highs, default=None))
    if isinstance(first, Values) and isinstance(second, Values):
        return among(first.column, list(codes_of(first) & codes_of(second)))
    return second if isinstance(first, Missing) or isinstance(second, Range) else first


def opposites(condition: Condition) -> list[Condition]:
    """The conditions that select what `condition` does not, missing cells aside."""
    column = condition.column
    if isinstance(condition, Range):
        sides = ((None, condition.low), (condition.high, None))
        return [Range(column, *ends) for ends in sides if ends != (None, None)]
    if isinstance(condition, Missing):
        return [Missing(column, not condition.negated)]
    others = set(range(len(states(column)))) - codes_of(condition)
    return [among(column, list(others))] if others else []


def simpler(condition: Condition) -> list[Condition]:
    """The wider conditions that have one end, or one excluded value, fewer."""
    column = condition.column
    if isinstance(condition, Range) and None not in (condition.low, condition.high):
        return [replace(condition, low=None), replace(condition, high=None)]
    if isinstance(condition, LabelRange):
        codes, n_labels = codes_of(condition), len(scale_of(column))
        runs = range(max(codes) + 1), range(min(codes), n_labels)
        return [among(column, run) for run in runs if min(codes) and max(codes) + 1 < n_labels]
    if isinstance(condition, Values) and condition.negated:
        fewer = combinations(condition.values, len(condition.values) - 1)
        return [replace(condition, values=v) if v else Missing(column, True) for v in fewer]
    return []
