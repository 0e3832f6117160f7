"""Amounts and counts."""

from dataclasses import replace

import numpy as np
import polars as pl

from crossgrain.core.arrays import Floats
from crossgrain.core.errors import InputError
from crossgrain.core.text import listing, number, plural
from crossgrain.table.cells import Cells, Numbers
from crossgrain.table.containers import vector_cells
from crossgrain.table.convert import check_values, to_values
from crossgrain.table.kinds.base import ColumnKind, Profile, is_whole
from crossgrain.table.schema import LARGEST_EXACT_INTEGER, Column, Kind, Value
from crossgrain.table.special import find_special
from crossgrain.table.spellings import is_usual_code


class Number(ColumnKind):
    kind = Kind.NUMBER
    # What the cells of a `whole` column are multiples of.
    unit = 1

    def recognises(self, profile: Profile) -> bool:
        return profile.form is self.kind

    def fit(self, profile: Profile) -> tuple[Column, np.ndarray | None]:
        if isinstance(cells := profile.cells, Numbers):
            values, _, zone, storage = cells
            check_values(profile.name, cells._replace(values=profile.values), self.kind)
        else:
            values, zone, storage = (
                to_values(profile.name, cells, self.kind),
                None,
                "text with blanks",
            )
            profile = replace(profile, cells=Numbers(values, self.kind))
        whole = is_whole(profile.values, self.unit)
        column = profile.column(self.kind, whole=whole, time_zone=zone, storage=storage)
        if profile.special is not None:
            given = self.encode(column, vector_cells(profile.special))
            given = given.astype(np.float32 if storage == "float32" else float)
            return replace(column, special=tuple(sorted(set(given.tolist())))), values
        if not profile.declared and (
            found := find_special(
                profile.values, profile.sample, profile.range, self.is_placeholder
            )
        ):
            listed = listing([column.format(value) for value in found], len(found), str)
            note = (
                f"“{column.name}” holds {listed} in {plural(sum(found.values()), 'row')}, far from "
                "its other values, which is read as a state of its own and not as an amount."
            )
            column = replace(column, special=tuple(found), notes=(note,))
        return column, values

    def is_placeholder(self, cell: float) -> bool:
        """Whether a cell is spelled as placeholders are."""
        return is_usual_code(cell)

    def encode(self, column: Column, cells: Cells) -> np.ndarray:
        return to_values(column.name, cells, self.kind)

    def parse(self, text: pl.Series) -> Floats:
        return text.cast(pl.Float64, strict=False).to_numpy()

    def decode(self, column: Column, cell: float) -> Value:
        is_exact = column.whole and cell.is_integer() and abs(cell) <= LARGEST_EXACT_INTEGER
        return int(cell) if is_exact else cell

    def format(self, column: Column, cell: float, digits: int | None) -> str:
        if digits is not None:
            # Years read badly with a comma.
            return number(cell, digits).replace(",", "" if abs(cell) < 1e4 else ",")
        if cell.is_integer() and abs(cell) < 1e15:
            return str(int(cell))
        return str(np.float32(cell) if column.storage == "float32" else cell)

    def to_array(self, column: Column, cells: np.ndarray) -> np.ndarray:
        is_exact = column.whole and np.abs(cells).max(initial=0) <= LARGEST_EXACT_INTEGER
        return cells.astype(np.int64) if is_exact and is_whole(cells) else cells


class Count(Number):
    kind = Kind.COUNT

    def recognises(self, profile: Profile) -> bool:
        return profile.is_integer and profile.range[0] >= 0

    def fit(self, profile: Profile) -> tuple[Column, np.ndarray | None]:
        column, values = super().fit(profile)
        if profile.declared and (
            not column.whole or np.nanmin(self.encode(column, profile.cells)) < 0
        ):
            raise InputError(
                f"Column {column.name!r} is not a count: some cells are not 0, 1, 2, ..."
            )
        return column, values
