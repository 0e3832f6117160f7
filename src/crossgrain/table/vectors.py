"""The vectors that come with a table: its target, row weights and units."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from sklearn.exceptions import DataConversionWarning

from crossgrain.core.arrays import Floats, Ints, Mask
from crossgrain.core.errors import InputError, check_choice
from crossgrain.core.text import listing, plural
from crossgrain.table.cells import Cells, Numbers
from crossgrain.table.containers import Frame, vector_cells
from crossgrain.table.convert import promote_text, tidy_labels, to_labels, to_values
from crossgrain.table.kinds.base import Profile, is_whole
from crossgrain.table.schema import KINDS, NUMERIC_KINDS, Column, Kind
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
    y: Any, rows: Table | int, target_type: str = "auto", name: object = None, chosen: Any = None
) -> Target:
    """Encode `y` as classes ("class"), as numbers ("number"), or as whichever it looks like.

    `chosen` is the target's entry in `column_types`. A `Target` passes through.
    """
    check_choice("target_type", target_type, ("auto", "class", "number"))
    if isinstance(y, Target):
        return y
    if y is None:
        raise InputError("This estimator requires y to be passed, but the target y is None.")
    name = target_name(y) if name is None else str(name)
    cells = read_vector(y, rows, "The target")
    if chosen is None and isinstance(rows, Table) and name not in rows.schema.names:
        chosen = rows.declared.get(name)
    if target_type == "auto" and chosen is not None and not isinstance(chosen, Mapping):
        target_type = "number" if str(chosen) in NUMERIC_KINDS else "class"
    cells = promote_text(cells) if target_type == "auto" else cells
    if isinstance(cells, Numbers) and cells.kind is Kind.DATE:
        raise InputError(f"The target {name!r} holds dates; it must hold classes or numbers.")
    if (np.isnan(cells.values) if isinstance(cells, Numbers) else cells.codes < 0).all():
        raise InputError(f"The target {name!r} is missing in every row.")
    if target_type == "number" or (target_type == "auto" and isinstance(cells, Numbers)):
        numbers = _numbers(name, cells, chosen)
        if target_type == "number" or not _looks_like_classes(numbers.cells):
            return numbers
        classes = _classes(name, Numbers(numbers.cells), chosen)
        column = replace(classes.column, notes=numbers.column.notes)
        return Target(column, classes.cells, numbers.n_special)
    return _classes(name, cells, chosen)


def target_name(y: Any) -> str:
    name = getattr(y, "name", None)
    return "target" if name is None or name == "" else str(name)


def _numbers(name: str, cells: Cells, chosen: Any) -> Target:
    """Encode numbers, with the special ones as unknown."""
    kind = cells.kind if isinstance(cells, Numbers) else Kind.NUMBER
    values = to_values(name, cells, kind)
    special = list(chosen["special"]) if isinstance(chosen, Mapping) else None
    profile = Profile(name, -1, Numbers(values, kind), chosen is not None, special=special)
    column = KINDS[kind].fit(profile)[0]
    if not (n_special := int(np.count_nonzero(np.isin(values, column.special)))):
        return Target(column, values)
    listed = listing([column.format(value) for value in column.special], quote=str)
    note = (
        f"The target “{name}” holds {listed} in {plural(n_special, 'row')}. That is read as a code "
        "or a cap and not as an amount, so means and models leave those rows out."
    )
    return Target(replace(column, notes=(note,)), column.amounts(values), n_special)


def _classes(name: str, cells: Cells, chosen: Any) -> Target:
    profile = Profile(name, -1, cells)
    if chosen is None or isinstance(chosen, Mapping) or str(chosen) in (*NUMERIC_KINDS, "boolean"):
        is_scale = profile.is_integer and len(profile.labels.levels) > 2
        kind = (
            Kind.ORDINAL if is_scale or KINDS[Kind.ORDINAL].recognises(profile) else Kind.CATEGORY
        )
        column, codes = KINDS[kind].fit(
            replace(profile, cells=profile.labels, declared=profile.is_integer)
        )
    else:
        column, codes = infer_column(name, -1, cells, chosen)
    if codes is None:
        raise InputError(f"The target {name!r} cannot be of the kind {chosen!r}.")
    if np.inf in column.levels or -np.inf in column.levels:
        raise InputError(f"The target {name!r} holds infinity.")
    if column.special:  # Each class counts, so a scale with labels beside it is no scale.
        column = replace(column, kind=Kind.CATEGORY, ordered=False, special=(), notes=())
    return Target(column, codes)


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


def number_units(cells: Cells) -> Ints:
    """Number the units 0, 1, 2, ... A row with no label is a unit of its own."""
    labels, n_known = tidy_labels(to_labels(cells))
    codes = labels.codes.astype(np.int64)
    codes[codes < 0] = len(labels.levels) + np.arange(len(codes) - n_known)
    return codes


def read_vector(vector: Any, rows: Table | int, what: str) -> Cells:
    """Read one value for each row of a table."""
    if isinstance(vector, Cells):
        return vector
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
    if isinstance(rows, Table) and _is_reordered(getattr(vector, "index", None), rows.index):
        raise InputError(
            f"{what} has the table's index in another order. Match the rows by label with "
            ".loc[X.index], or by position with .to_numpy()."
        )
    return vector_cells(vector)


def _is_reordered(index: Any, wanted: Any) -> bool:
    """Either order may be right, since pandas numbers new rows from 0, so neither is taken."""
    if wanted is None or not hasattr(index, "equals") or index.equals(wanted):
        return False
    return bool(
        index.nlevels == wanted.nlevels and index.isin(wanted).all() and wanted.isin(index).all()
    )


def _looks_like_classes(values: Floats) -> bool:
    for part in (values[:256], values):
        distinct = np.unique(part[~np.isnan(part)])
        if len(distinct) > _MAX_CLASS_CODES:
            return False
    repeated = len(values) >= _MIN_ROWS_PER_CLASS_CODE * len(distinct)
    return len(distinct) <= 2 or (repeated and is_whole(distinct))
