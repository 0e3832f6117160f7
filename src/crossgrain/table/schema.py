"""What a table's columns are: everything that a fitted model remembers of its input."""

from dataclasses import dataclass
from datetime import date, datetime, timedelta
from enum import StrEnum
from functools import cached_property

from crossgrain.core.errors import unknown_name
from crossgrain.core.records import require, saved

Level = str | int | float | bool

# The codes of a labelled cell that is empty, and of one whose label the fit never saw.
MISSING = -1
UNSEEN = -2

# Beyond this, float64 cannot tell neighbouring integers apart.
LARGEST_EXACT_INTEGER = 2**53

EPOCH = datetime(1970, 1, 1)
SECONDS_PER_DAY = 86_400


@saved("kind")
class Kind(StrEnum):
    """The five kinds of column that the engines use, then those that are set aside."""

    NUMBER = "number"
    COUNT = "count"
    DATE = "date"
    CATEGORY = "category"
    BOOLEAN = "boolean"
    IDENTIFIER = "identifier"
    TEXT = "text"
    CONSTANT = "constant"
    EMPTY = "empty"
    IGNORE = "ignore"


NUMERIC_KINDS = frozenset({Kind.NUMBER, Kind.COUNT, Kind.DATE})
LABELLED_KINDS = frozenset({Kind.CATEGORY, Kind.BOOLEAN})


@saved("column")
@dataclass(frozen=True, slots=True)
class Column:
    """One column of the input.

    Numeric cells are float64 with NaN for missing; a date is seconds since 1970 on the wall
    clock of `time_zone`. Labelled cells are int16 indices into `levels`, MISSING or UNSEEN.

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
    """

    name: str
    position: int
    kind: Kind
    levels: tuple[Level, ...] = ()
    ordered: bool = False
    whole: bool = False
    time_zone: str | None = None

    @property
    def is_numeric(self) -> bool:
        return self.kind in NUMERIC_KINDS

    @property
    def is_labelled(self) -> bool:
        return self.kind in LABELLED_KINDS

    @property
    def is_used(self) -> bool:
        return self.kind in NUMERIC_KINDS or self.kind in LABELLED_KINDS

    def decode(self, cell: float) -> Level | date | None:
        """Turn one encoded cell back into the value that the user would write."""
        if self.is_labelled:
            return self.levels[int(cell)] if cell >= 0 else None
        if cell != cell:
            return None
        if self.kind is Kind.DATE:
            moment = EPOCH + timedelta(seconds=float(cell))
            return moment if cell % SECONDS_PER_DAY else moment.date()
        is_exact = self.whole and float(cell).is_integer() and abs(cell) <= LARGEST_EXACT_INTEGER
        return int(cell) if is_exact else float(cell)


@saved("schema")
@dataclass(frozen=True)
class Schema:
    """All of the input's columns, in order. `named` is False for an array."""

    columns: tuple[Column, ...]
    named: bool

    def check_loaded(self) -> None:
        positions = [column.position for column in self.columns]
        require(positions == list(range(len(positions))), "order of columns")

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
