"""The vectors that come with a table: its target, row weights and units."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from sklearn.exceptions import DataConversionWarning

from crossgrain.core.arrays import Floats, Ints, Mask
from crossgrain.core.errors import InputError, check_choice
from crossgrain.table.cells import Cells, Labels, Numbers
from crossgrain.table.containers import Frame, vector_cells
from crossgrain.table.convert import promote_text, tidy_labels, to_labels, to_values
from crossgrain.table.kinds.base import is_whole
from crossgrain.table.schema import Column, Kind
from crossgrain.table.table import Table, infer_column

# Whole numbers are class codes when there are at most this many of them, each used several times.
_MAX_CLASS_CODES = 10
_MIN_ROWS_PER_CLASS_CODE = 5


@dataclass(frozen=True)
class Target:
    """What is to be explained, encoded like a column: `column.levels` are the classes."""

    column: Column
    cells: np.ndarray
    n_special: int = 0

    @property
    def is_class(self) -> bool:
        return self.column.is_labelled

    @property
    def known(self) -> Mask:
        """Which rows have a target."""
        return self.cells >= 0 if self.is_class else ~np.isnan(self.cells)


def encode_target(
    y: Any, rows: Table | int, target_type: str = "auto", name: object = None
) -> Target:
    """Encode `y` as classes ("class"), as numbers ("number"), or as whichever it looks like.

    A `Target` passes through.
    """
    check_choice("target_type", target_type, ("auto", "class", "number"))
    if isinstance(y, Target):
        return y
    if y is None:
        raise InputError("This estimator requires y to be passed, but the target y is None.")
    name = name or getattr(y, "name", None)
    name = "target" if name in (None, "") else str(name)
    cells = read_vector(y, rows, "The target")
    if target_type == "auto":
        cells = promote_text(cells)
        target_type = "class" if _looks_like_classes(cells) else "number"
    if isinstance(cells, Numbers) and cells.kind is Kind.DATE:
        raise InputError(f"The target {name!r} holds dates; it must hold classes or numbers.")
    kind = Kind.CATEGORY if target_type == "class" else Kind.NUMBER
    column, encoded = infer_column(name, -1, cells, kind)
    if encoded is None:
        raise InputError(f"The target {name!r} is missing in every row.")
    if np.inf in column.levels or -np.inf in column.levels:
        raise InputError(f"The target {name!r} holds infinity.")
    return Target(column, encoded)


def encode_weights(sample_weight: Any, rows: Table | int) -> Floats | None:
    """Check row weights: known, not negative and not all zero."""
    if sample_weight is None:
        return None
    cells = read_vector(sample_weight, rows, "sample_weight")
    weights = to_values("sample_weight", cells, Kind.NUMBER)
    if not (weights >= 0).all():
        row = int(np.argmin(weights >= 0))
        problem = "missing" if np.isnan(weights[row]) else "negative"
        raise InputError(f"The weight of row {row + 1} is {problem}.")
    if not weights.any():
        raise InputError("Every weight is zero: at least one must be positive.")
    return weights


def encode_units(units: Any, rows: Table | int) -> Ints | None:
    """Number the units 0, 1, 2, ... A row with no label is a unit of its own."""
    return None if units is None else number_units(read_vector(units, rows, "units"))


def number_units(cells: Cells) -> Ints:
    labels, n_known = tidy_labels(to_labels(cells))
    codes = labels.codes.astype(np.int64)
    codes[codes < 0] = len(labels.levels) + np.arange(len(codes) - n_known)
    return codes


def to_times(cells: Cells) -> Floats:
    """Read dates, numbers or ordered labels as times. A row with none stands in the middle."""
    cells = promote_text(cells)
    times = (
        cells[0]
        if isinstance(cells, Numbers)
        else np.where(cells[0] < 0, np.nan, tidy_labels(cells)[0].codes)
    )
    if np.isnan(times).all():
        raise InputError("The time is missing in every row.")
    return np.where(np.isnan(times), np.nanmedian(times), times)


def read_vector(vector: Any, rows: Table | int, what: str) -> Cells:
    """Read one value for each row of a table."""
    n_rows = rows.n_rows if isinstance(rows, Table) else rows
    if hasattr(vector, "__arrow_c_array__") or hasattr(vector, "__arrow_c_stream__"):
        vector = vector if hasattr(vector, "shape") else pl.Series(vector)
    elif not hasattr(vector, "shape"):
        vector = np.array(vector, dtype=object if isinstance(vector, list | tuple) else None)
    shape = vector.shape
    if len(shape) == 2 and shape[1] == 1:
        warnings.warn(
            "A column-vector y was passed when a 1d array was expected.",
            DataConversionWarning,
            stacklevel=4,
        )
        vector, shape = Frame(vector).column(0), shape[:1]
    if shape != (n_rows,):
        raise InputError(f"{what} must have one value for each of {n_rows:,} rows, not {shape}.")
    return vector_cells(vector)


def _looks_like_classes(cells: Cells) -> bool:
    if isinstance(cells, Labels):
        return True
    values = cells.values
    for part in (values[:256], values):
        distinct = np.unique(part[~np.isnan(part)])
        if len(distinct) > _MAX_CLASS_CODES:
            return False
    repeated = len(values) >= _MIN_ROWS_PER_CLASS_CODE * len(distinct)
    return len(distinct) <= 2 or (repeated and is_whole(distinct))
