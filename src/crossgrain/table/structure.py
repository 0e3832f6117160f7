"""How a table's rows depend on each other: through their units, and through time."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from crossgrain.core.arrays import Floats, Ints
from crossgrain.core.errors import InputError
from crossgrain.table.cells import Cells, Labels
from crossgrain.table.table import Table, infer_column
from crossgrain.table.times import find_time
from crossgrain.table.units import find_originals, find_unit
from crossgrain.table.vectors import Target, number_units, read_vector


@dataclass(frozen=True)
class Structure:
    """The units and the time of a table's rows.

    Attributes
    ----------
    table
        The table without its unit column.
    units
        Each row's unit, numbered from 0, or None if the rows are independent.
    time
        Each row's time, never NaN, or None if the rows have no order.
    notes
        One sentence for each thing that was found and not given.
    originals
        If the units are sets of exact copies, the first row of each set.
    """

    table: Table
    units: Ints | None
    unit_name: str | None
    time: Floats | None
    time_name: str | None
    notes: tuple[str, ...] = ()
    originals: Ints | None = None


def find_structure(
    table: Table, units: Any = None, time: Any = None, target: Target | None = None
) -> Structure:
    """Read the units and the time: each a vector, a column's name, None to find it, or False."""
    unit_name, unit_cells = _given(table, units, "units")
    time_name, time_cells = _given(table, time, "time")
    codes = None if unit_cells is None else number_units(unit_cells)
    times = None if time_cells is None else _as_times(time_cells)
    notes, originals = [], None
    if units is None:
        columns = [*([(target.column, target.cells)] if target else []), *table]
        if unit := find_unit(table, columns):
            unit_name, codes, reason = unit
            notes.append(
                f"“{unit_name}” is taken as the unit, since {reason}: the {table.n_rows:,} rows "
                f"count as {codes.max() + 1:,} independent units."
            )
        elif (firsts := find_originals([cells for _, cells in columns])) is not None:
            originals, codes = np.unique(firsts, return_inverse=True)
            notes.append(
                f"{table.n_rows - len(originals):,} rows are exact copies of others, which chance "
                "does not explain. Each set of copies counts as one piece of evidence."
            )
    if time is None and (found := find_time(table)):
        time_name, times = found
        notes.append(
            f"“{time_name}” is taken as the time, so nearby rows may count as less evidence."
        )
    if times is not None and np.isnan(times).any():
        times = np.where(np.isnan(times), np.nanmedian(times), times)
    if unit_name is not None and table.schema.find(unit_name).is_used:
        table = table.without({unit_name})
    return Structure(table, codes, unit_name, times, time_name, tuple(notes), originals)


def _given(table: Table, given: Any, what: str) -> tuple[str | None, Cells | None]:
    if given is None or given is False:
        return None, None
    if isinstance(given, str):
        column = table.schema.find(given)
        return column.name, table.cells_of(column)
    return None, read_vector(given, table, what)


def _as_times(cells: Cells) -> Floats:
    """Read dates, numbers or ordered labels. Placeholders are unknown times."""
    column, encoded = infer_column("t", -1, cells)
    if encoded is None and not isinstance(cells, Labels) and not np.isnan(cells.values).all():
        return cells.values
    if encoded is None or not (column.is_numeric or column.ordered or len(column.levels) == 2):
        raise InputError("time must hold dates, numbers or labels with an order.")
    return column.amounts(encoded)
