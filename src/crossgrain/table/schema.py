"""What a table's columns are: everything that a fitted model remembers of its input."""

from dataclasses import dataclass, field, replace
from datetime import date, time, timedelta
from enum import StrEnum
from functools import cached_property
from typing import TYPE_CHECKING, Literal

import numpy as np

from crossgrain.core.arrays import Floats
from crossgrain.core.errors import unknown_name
from crossgrain.core.records import require, saved

if TYPE_CHECKING:
    from crossgrain.table.kinds.base import ColumnKind

Level = str | int | float | bool
Value = Level | date | time | timedelta

# The codes of a labelled cell that is empty, and of one whose label the fit never saw.
MISSING = -1
UNSEEN = -2

# Beyond this, float64 cannot tell neighbouring integers apart.
LARGEST_EXACT_INTEGER = 2**53

SECONDS_PER_DAY = 86_400


@saved("kind")
class Kind(StrEnum):
    """The kinds of column that the engines use, then those that are set aside."""

    NUMBER = "number"
    COUNT = "count"
    DATE = "date"
    TIME = "time"
    DURATION = "duration"
    CATEGORY = "category"
    BOOLEAN = "boolean"
    ORDINAL = "ordinal"
    MULTI = "multi"
    IDENTIFIER = "identifier"
    TEXT = "text"
    CONSTANT = "constant"
    EMPTY = "empty"
    IGNORE = "ignore"


NUMERIC_KINDS = frozenset({Kind.NUMBER, Kind.COUNT, Kind.DATE, Kind.TIME, Kind.DURATION})
LABELLED_KINDS = frozenset({Kind.CATEGORY, Kind.BOOLEAN, Kind.ORDINAL, Kind.MULTI})

# What each kind does, in the order in which the kinds are tried. The `kinds` package fills it.
KINDS: dict[Kind, "ColumnKind"] = {}


@saved("column")
@dataclass(frozen=True, slots=True)
class Column:
    """One column of the input, or a part derived from one.

    Numeric cells are float64 with NaN for missing. Times and durations are seconds, and a date is
    seconds since 1970 on the wall clock of `time_zone`. Labelled cells are int16 indices into
    `levels`, MISSING or UNSEEN.

    Attributes
    ----------
    name
        Unique in the table. An array's columns are x0, x1, ...
    position
        Its index among all of the input's columns, set-aside ones included.
    levels
        The labels that occur, sorted unless `ordered`. A boolean has two, the false one first.
    ordered
        Whether the order of `levels` means something.
    whole
        Whether every number is an integer, or every date a midnight.
    special
        The cells that are states and not amounts: numbers such as -200, or the codes of the last
        levels of an ordinal column, which are off its scale.
    items, separator
        What the cells of a multiple choice list, and what stands between two items.
    parts
        The parts that a date has, of "hour", "weekday" and "month".
    part, source, item, origin
        For a derived column: which part it is, of which input column (by name, and in `origin`
        whole), and for which item.
    storage
        How the input held the cells, if a query must know: "text", "float32", or "nan" for floats
        with NaN beside null.
    filled
        About what share of the fitted cells had a value.
    literal
        Whether new cells are only ever labels of the same spelling: 7 is not 007, nor 2 a number.
    notes
        One sentence for each decision that a reader might not expect.
    """

    name: str
    position: int
    kind: Kind
    levels: tuple[Level, ...] = ()
    ordered: bool = False
    whole: bool = False
    time_zone: str | None = None
    special: tuple[float, ...] = ()
    items: tuple[str, ...] = ()
    separator: str | None = None
    parts: tuple[Literal["hour", "weekday", "month"], ...] = ()
    part: Literal["hour", "weekday", "month", "item"] | None = None
    source: str = ""
    item: str | None = None
    origin: "Column | None" = field(default=None, compare=False, repr=False)
    storage: str | None = field(default=None, compare=False)
    filled: float = field(default=0.0, compare=False)
    literal: bool = False
    notes: tuple[str, ...] = field(default=(), compare=False)

    def __post_init__(self) -> None:
        if self.part is None:
            object.__setattr__(self, "source", self.name)

    def __hash__(self) -> int:
        """Hashing every field, the levels too, would slow each look-up of a condition."""
        return hash(self.name)

    def check_loaded(self) -> None:
        require(self.is_labelled == bool(self.levels), "levels")
        require(len(set(self.levels)) == len(self.levels), "levels")
        require(self.kind is not Kind.BOOLEAN or len(self.levels) <= 2, "levels")
        require(all(map(np.isfinite, self.special)), "special")
        require((self.part == "item") == (self.item is not None), "item")
        require(self.separator or not (self.kind is Kind.MULTI or self.item), "separator")

    @property
    def is_numeric(self) -> bool:
        return self.kind in NUMERIC_KINDS

    @property
    def is_labelled(self) -> bool:
        return self.kind in LABELLED_KINDS

    @property
    def is_used(self) -> bool:
        return self.is_numeric or self.is_labelled

    def amounts(self, cells: np.ndarray) -> Floats:
        """Return the numbers, or a label's place in its order, with NaN for special cells."""
        values = np.where(cells >= 0, cells, np.nan) if self.is_labelled else cells
        return np.where(np.isin(values, self.special), np.nan, values) if self.special else values

    def as_number(self) -> "Column":
        """Take a column of 0 and 1 as numbers, so that a new row may hold a 2."""
        is_flag = self.kind is Kind.BOOLEAN and list(map(repr, self.levels)) == ["0", "1"]
        return (
            replace(self, kind=Kind.COUNT, levels=(), whole=True)
            if is_flag and not self.literal
            else self
        )

    def decode(self, cell: float) -> Value | None:
        """Turn one encoded cell back into the value that the user would write."""
        is_known = cell >= 0 if self.is_labelled else cell == cell
        return KINDS[self.kind].decode(self, float(cell)) if is_known else None

    def format(self, cell: float, digits: int | None = None) -> str:
        """Spell one cell in the column's own units: exactly, or rounded to about `digits`."""
        if self.decode(cell) is None:
            return "a new label" if cell == UNSEEN else "empty"
        return KINDS[self.kind].format(self, float(cell), digits)


@saved("schema")
@dataclass(frozen=True)
class Schema:
    """All of the input's columns, in order. `named` is False for an array."""

    columns: tuple[Column, ...]
    named: bool

    def check_loaded(self) -> None:
        positions = [column.position for column in self.columns]
        require(positions == list(range(len(positions))), "order of columns")
        require(len(self._position_of_name) == len(positions), "names of columns")

    @cached_property
    def used(self) -> tuple[Column, ...]:
        """The columns that the engines see."""
        return tuple(column for column in self.columns if column.is_used)

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def set_aside(self) -> dict[str, str]:
        """The kind of each column that the engines do not see, by name."""
        return {column.name: column.kind.value for column in self.columns if not column.is_used}

    def find(self, key: object) -> Column:
        """Look a column up by name or, failing that, by position."""
        return self.columns[find_position(self._position_of_name, key)]

    @cached_property
    def _position_of_name(self) -> dict[str, int]:
        return {column.name: column.position for column in self.columns}


def find_position(position_of_name: dict[str, int], key: object) -> int:
    """Resolve a user's reference to a column: its name or, failing that, its position."""
    if str(key) in position_of_name:
        return position_of_name[str(key)]
    if hasattr(key, "__index__") and 0 <= key.__index__() < len(position_of_name):
        return key.__index__()
    raise unknown_name("column", key, position_of_name)
