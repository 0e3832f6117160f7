"""Whether a target is like itself in neighbouring rows: in time, or in the order of the file."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from crossgrain.core.arrays import Floats
from crossgrain.dependence.serial import in_time, is_serial
from crossgrain.table import Column, Kind, Table, Target
from crossgrain.table.binning import centred_ranks

# The correlation of neighbouring rows, in both the target and a column, that is worth a note.
_SERIAL = 0.3

SERIAL_NOTE = (
    "Neighbouring rows are alike, as in a time series, but the tests take them as independent. "
    "Unless the file is merely sorted, name its time or its units, or chance may pass for a "
    "finding."
)


def serial_time(target: Target, time: Floats | None) -> Floats | None:
    """Return the time, unless it makes no difference to the target and so none to any test."""
    if time is None:
        return None
    return time if is_serial(centred_ranks(target.cells[in_time(target.known, time)])) else None


def calendar_columns(columns: Iterable[Column], time_name: str | None) -> frozenset[Column]:
    """The columns that tell when a row was: the time, any date, and their parts."""
    return frozenset(
        column
        for column in columns
        if column.source == time_name or (column.origin or column).kind is Kind.DATE
    )


def serial_note(target: Target, table: Table, findings: Sequence[Any]) -> list[str]:
    """Say so if the target, and a column of some finding, both drift down the file."""
    rows = np.flatnonzero(target.known)[:5_000]
    steps = np.diff(target.cells[rows])
    is_sorted = np.count_nonzero(steps) < max(3, len(target.column.levels))
    if is_sorted or (steps >= 0).all() or (steps <= 0).all() or not _drifts(target.cells[rows]):
        return []
    used = {part.name for finding in findings for part in finding.conditions}
    if not any(_drifts(cells[rows]) for column, cells in table if column.name in used):
        return []
    return [SERIAL_NOTE]


def _drifts(cells: np.ndarray) -> bool:
    series = np.nan_to_num(centred_ranks(cells))
    least = max(_SERIAL, 4 / np.sqrt(len(series)))
    return bool(series[1:] @ series[:-1] > least * (series @ series))
