"""What a kind of column must say, and what it may look at to recognise one."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from crossgrain.core.arrays import Floats
from crossgrain.table.cells import Cells, Labels, Numbers
from crossgrain.table.convert import tidy_labels, to_labels
from crossgrain.table.names import is_code_name, is_unit_name
from crossgrain.table.schema import Column, Kind, Level, Value

_SAMPLE = 1024


@dataclass
class Profile:
    """One column as it came, with facts about it that are each worked out once.

    `declared` says that the user chose its kind, perhaps with an `order` or `special` values.
    `numbers_things` says that the rest of the table shows its numbers to be codes.
    """

    name: str
    position: int
    cells: Cells
    declared: bool = False
    order: list[Level] | None = None
    special: list[Any] | None = None
    numbers_things: bool = False

    def __post_init__(self) -> None:
        self.form = self.cells.kind if isinstance(self.cells, Numbers) else Kind.CATEGORY
        # One copy of a column of a wide array is quicker than each of several passes over it.
        self.values: np.ndarray = np.ascontiguousarray(self.cells[0])
        # An odd step does not fall in with the periods of most sorted tables.
        self.sample = self.values[:: len(self.values) // _SAMPLE | 1]

    def column(self, kind: Kind, **fields: Any) -> Column:
        known = self.sample >= 0 if self.form is Kind.CATEGORY else self.sample == self.sample
        filled = int(np.count_nonzero(known)) / len(known)
        return Column(self.name, self.position, kind, filled=filled, **fields)

    @cached_property
    def _tidy(self) -> tuple[Labels, int]:
        return tidy_labels(to_labels(self.cells))

    @property
    def labels(self) -> Labels:
        """The cells as labels, each of which occurs."""
        return self._tidy[0]

    @property
    def n_known(self) -> int:
        return self._tidy[1]

    @cached_property
    def range(self) -> tuple[float, float]:
        """The lowest and highest number or code; NaN if there is none."""
        if self.form is Kind.CATEGORY:
            return (0, len(self.labels.levels) - 1) if self.n_known else (np.nan, np.nan)
        return float(np.fmin.reduce(self.values)), float(np.fmax.reduce(self.values))

    @cached_property
    def is_integer(self) -> bool:
        return self.form is Kind.NUMBER and is_whole(self.values)

    @cached_property
    def is_code(self) -> bool:
        """Whether these are whole numbers that name things."""
        if not self.is_integer or self.numbers_things or is_code_name(self.name):
            return self.is_integer
        if not (is_unit_name(self.name) and self.range[0] > 0):
            return False
        # "School" and "household" also name amounts. Codes stand in runs, or count up from 1.
        n_codes, n_runs = len(self.labels.levels), 1 + np.count_nonzero(np.diff(self.labels.codes))
        return bool(n_runs == n_codes or self.range == (1, n_codes))


class ColumnKind:
    """How one kind of column is recognised, encoded, printed, cut into parts and written back.

    As it stands, this is a kind that is set aside. The others start from `Number` or `Category`.
    """

    kind: Kind

    def recognises(self, profile: Profile) -> bool:
        """Whether a column that no earlier kind took is of this kind."""
        return False

    def fit(self, profile: Profile) -> tuple[Column, np.ndarray | None]:
        """Describe and encode a column that was recognised or declared as this kind."""
        return Column(profile.name, profile.position, self.kind), None

    def encode(self, column: Column, cells: Cells) -> np.ndarray:
        """Encode new cells as the fitted ones were."""
        raise NotImplementedError

    def parse(self, text: pl.Series) -> Floats:
        """Read the numeric cells that some text spells, with NaN where it spells none."""
        raise NotImplementedError

    def decode(self, column: Column, cell: float) -> Value:
        """Return the user's value of a cell that is not missing."""
        raise NotImplementedError

    def format(self, column: Column, cell: float, digits: int | None) -> str:
        """Spell a cell that is not missing."""
        return str(self.decode(column, cell))

    def to_array(self, column: Column, cells: np.ndarray) -> np.ndarray:
        """Decode many cells, to be written back."""
        raise NotImplementedError

    def parts(self, column: Column) -> list[Column]:
        """List the columns that conditions and models see: itself, or parts of it, or both."""
        return [column]

    def derive(self, source: Column, cells: Cells, parts: list[Column]) -> list[np.ndarray]:
        """Work out the cells of some derived columns from those of their source."""
        raise NotImplementedError


def is_whole(values: Floats, unit: float = 1) -> bool:
    """Whether every known value is a multiple of `unit`. The first few settle most columns."""
    for part in (values[:64], values[64:]):
        scaled = part if unit == 1 else part / unit
        if (np.floor(scaled) < scaled).any():
            return False
    return True
