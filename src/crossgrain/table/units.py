"""Find the rows that are not independent: those of one customer or country, and copies."""

import re

import numpy as np
import polars as pl

from crossgrain.core.arrays import Ints
from crossgrain.table import Column, Kind, Table, encode_units
from crossgrain.table.containers import Frame

# An identifier with fewer repeats than this has a few namesakes, not repeated units.
_MIN_SHARE_OF_REPEATS = 0.1
_MIN_PANEL_UNITS = 20
# Rows repeat by chance in few or coarse columns, but not where one column tells most rows apart.
_MIN_COLUMNS_OF_COPIES = 3
_MIN_SHARE_TOLD_APART = 0.9
_TIME_NAME = re.compile(
    r"(?i)(^|[\W_])(year|quarter|month|week|day|wave|visit|period|time)($|[\W_])"
)


def find_unit(frame: Frame, table: Table, keep: set[str]) -> str | None:
    """Name a repeated identifier, or the category that a panel follows through time.

    Of several, take the one with the fewest units, which claims the least evidence.
    """
    n_units = {}
    for column in table.schema.columns:
        if column.kind is Kind.IDENTIFIER:
            units = encode_units(frame.column(column.position), table.n_rows)
            if units is not None and units.max() < (1 - _MIN_SHARE_OF_REPEATS) * table.n_rows:
                n_units[column.name] = int(units.max()) + 1
    clocks = [cells for column, cells in table if _is_clock(column)]
    for column, cells in table:
        many = len(column.levels) >= _MIN_PANEL_UNITS and not _is_clock(column)
        if many and column.name not in keep and any(_is_panel(cells, clock) for clock in clocks):
            n_units[column.name] = len(column.levels)
    return min(n_units, key=n_units.__getitem__, default=None)


def find_originals(columns: list[np.ndarray]) -> Ints | None:
    """If many rows are exact copies, as after a faulty join, return the first row like each row."""
    if len(columns) < _MIN_COLUMNS_OF_COPIES:
        return None
    hashes = pl.DataFrame({str(index): cells for index, cells in enumerate(columns)}).hash_rows()
    if not _MIN_PANEL_UNITS <= hashes.n_unique() < (1 - _MIN_SHARE_OF_REPEATS) * len(hashes):
        return None
    _, firsts, kind_of_row = np.unique(hashes.to_numpy(), return_index=True, return_inverse=True)
    enough = _MIN_SHARE_TOLD_APART * len(firsts)
    is_no_chance = any(len(np.unique(cells[firsts])) >= enough for cells in columns)
    return firsts[kind_of_row] if is_no_chance else None


def _is_clock(column: Column) -> bool:
    return column.kind is Kind.DATE or bool(_TIME_NAME.search(column.name))


def _is_panel(codes: np.ndarray, clock: np.ndarray) -> bool:
    """Whether each label has at most one row at each time, and a row at most of the times."""
    times, time_of_row = np.unique(clock, return_inverse=True)
    n_slots = (int(codes.max()) + 1) * len(times)
    if codes.min() < 0 or not n_slots / 2 <= len(codes) <= n_slots:
        return False
    return bool(np.bincount(codes.astype(np.int64) * len(times) + time_of_row).max() == 1)
