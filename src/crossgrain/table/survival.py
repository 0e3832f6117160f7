"""A survival target: for each row, whether the event was seen, and the time to it or to the end."""

from typing import Any

import numpy as np

from crossgrain.core.arrays import Floats
from crossgrain.core.errors import InputError
from crossgrain.table.cells import Cells, Labels
from crossgrain.table.containers import Frame, vector_cells
from crossgrain.table.convert import to_values
from crossgrain.table.schema import Kind

_FORMS = "scikit-survival's structured array, or a frame of two columns: the event and the time"


def is_survival(y: Any) -> bool:
    """Tell whether a target has the two fields or columns of a survival target."""
    fields = getattr(getattr(y, "dtype", None), "names", None)
    return len(fields) == 2 if fields else tuple(getattr(y, "shape", ()))[1:] == (2,)


def read_survival(y: Any, n_rows: int) -> Floats:
    """Return the columns (event as 0 or 1, time), with NaN where one is unknown.

    The event is the column of truth values, or of 0 and 1. If both are, it is the first.
    """
    if not is_survival(y):
        raise InputError(f"A survival target must be {_FORMS}.")
    if y.shape[0] != n_rows:
        raise InputError(f"The target must have {n_rows:,} rows, not {y.shape[0]:,}.")
    if names := getattr(getattr(y, "dtype", None), "names", None):
        columns = [_numbers(name, vector_cells(y[name].reshape(n_rows))) for name in names]
    else:
        frame = Frame(y)
        names = frame.names
        columns = [_numbers(name, frame.cells(at)) for at, name in enumerate(names)]
    is_event = [bool(np.all(np.isin(values, (0, 1)) | np.isnan(values))) for values in columns]
    if not any(is_event):
        raise InputError(
            f"Neither {names[0]!r} nor {names[1]!r} tells the events: one must be True or 1 where "
            "the event was seen, and False or 0 where the row is censored."
        )
    event = is_event.index(True)
    if (negative := columns[1 - event] < 0).any():
        raise InputError(
            f"The time {names[1 - event]!r} is negative in row {negative.argmax() + 1}."
        )
    return np.column_stack([columns[event], columns[1 - event]])


def _numbers(name: str, cells: Cells) -> Floats:
    if isinstance(cells, Labels) and all(isinstance(level, bool) for level in cells.levels):
        return np.append(np.array(cells.levels, float), np.nan)[cells.codes]
    return to_values(name, cells, Kind.NUMBER)
