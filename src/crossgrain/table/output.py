"""Encoded cells back into the caller's container: as new rows, or into the gaps of old ones."""

import sys
from collections.abc import Callable, Mapping
from datetime import date, time
from decimal import Decimal
from typing import Any

import numpy as np
import polars as pl

from crossgrain.core.arrays import Ints
from crossgrain.core.forks import require_polars
from crossgrain.table.cells import plain_level
from crossgrain.table.containers import Container, Frame
from crossgrain.table.schema import KINDS, Column, Schema
from crossgrain.table.table import locate
from crossgrain.table.zones import in_zone

# New cells in a pandas column of objects take the type of the old ones.
_FROM_TEXT: dict[str, Callable[[str], object]] = {
    "string": str,
    "date": lambda text: date.fromisoformat(text[:10]),
    "time": time.fromisoformat,
    "decimal": Decimal,
}


def new_rows(
    schema: Schema, container: Container, cells: Mapping[str, np.ndarray], n_rows: int
) -> Any:
    """Build a table with all the fitted columns. Those without cells are empty."""
    values = {
        column.name: _decode(column, cells[column.name])
        if column.is_used
        else np.full(n_rows, np.nan)
        for column in schema.columns
    }
    if container is Container.NUMPY:
        is_numeric = all(array.dtype.kind in "bif" for array in values.values())
        return np.column_stack(
            [array.astype(float if is_numeric else object) for array in values.values()]
        )
    if container is Container.POLARS:
        return pl.DataFrame([_to_polars(column, values[column.name]) for column in schema.columns])
    import pandas

    return pandas.DataFrame({c.name: _to_pandas(c, values[c.name]) for c in schema.columns})


def fill(data: Any, schema: Schema, gaps: Mapping[Column, tuple[Ints, np.ndarray]]) -> Any:
    """Copy `data` with the given rows of each column set to the given cells.

    Every other cell stays as it is. So does every dtype, unless it cannot hold the new cells.
    """
    frame = Frame(data)
    positions = locate(frame, schema, list(gaps))
    result = frame.data.clone() if frame.container is Container.POLARS else frame.data.copy()
    for position, (column, (rows, cells)) in zip(positions, gaps.items(), strict=True):
        values, old = _decode(column, cells), frame.column(position)
        if frame.container is Container.POLARS:
            result.replace_column(position, _fill_polars(old, rows, _to_polars(column, values)))
        elif frame.container is Container.PANDAS:
            result.isetitem(position, _fill_pandas(old, rows, _to_pandas(column, values)))
        else:
            fits = values.dtype.kind in ("M" if result.dtype.kind == "M" else "bif")
            if not fits or result.dtype.kind not in "bifuM":
                result = result.astype(object, copy=False)
            result[rows, position] = values
    return result


def _decode(column: Column, cells: np.ndarray) -> np.ndarray:
    return KINDS[column.kind].to_array(column, cells)


def _to_polars(column: Column, values: np.ndarray) -> pl.Series:
    require_polars()
    plain = values.tolist() if values.dtype == object else values
    series = pl.Series(column.name, plain, strict=False, nan_to_null=True)
    return series if column.time_zone is None else in_zone(series, column.time_zone)


def _to_pandas(column: Column, values: np.ndarray) -> Any:
    series = sys.modules["pandas"].Series(values)
    if column.time_zone is None:
        return series
    earliest = np.ones(len(values), bool)
    return series.dt.tz_localize(column.time_zone, ambiguous=earliest, nonexistent="shift_forward")


def _fill_polars(old: pl.Series, rows: Ints, new: pl.Series) -> pl.Series:
    if old.dtype == pl.Duration and new.dtype.is_numeric():
        new = (new * 1e6).cast(pl.Int64).cast(pl.Duration("us"))
    elif old.dtype in (pl.Categorical, pl.Enum):
        new = new.cast(pl.String)
    elif old.dtype == pl.Time and new.dtype.is_numeric():
        new = (new * 1e9).cast(pl.Int64).cast(pl.Time)
    elif old.dtype.is_temporal() and new.dtype == pl.String:  # Times and dates used as labels.
        new = new.str.strptime(old.dtype, strict=False)  # type: ignore[arg-type]
    if old.dtype == pl.Object:
        values = np.array(old.to_list(), dtype=object)
        values[rows] = new.to_list()
        return pl.Series(old.name, values, dtype=pl.Object)
    old = old.cast(new.dtype) if old.dtype == pl.Null else old
    fitted = new.cast(old.dtype, strict=False)
    if fitted.has_nulls() or (old.dtype.is_integer() and new.dtype.is_float()):
        old, fitted = old.cast(new.dtype), new
    return pl.concat([old, fitted]).gather(_sources(len(old), rows))


def _fill_pandas(old: Any, rows: Ints, new: Any) -> Any:
    pandas = sys.modules["pandas"]
    if old.dtype.name == "category":
        known = {plain_level(category): category for category in old.cat.categories}
        new = new.astype(object).map(lambda level: known.get(level, level))
        old = old.cat.add_categories(new[~new.isin(old.cat.categories)].unique())
    elif old.dtype.kind == "m" and new.dtype.kind != "m":
        new = pandas.to_timedelta(new, unit="s")
    elif (held := pandas.api.types.infer_dtype(old, skipna=True)) in _FROM_TEXT:
        new = new.astype(str).map(_FROM_TEXT[held])
    try:
        new = new.astype(old.dtype)
    except (TypeError, ValueError):
        old, new = old.astype(object), new.astype(object)
    return pandas.concat([old, new]).take(_sources(len(old), rows)).set_axis(old.index)


def _sources(n_rows: int, rows: Ints) -> Ints:
    """Where each cell of the result stands, when the new cells follow the old."""
    sources = np.arange(n_rows)
    sources[rows] = n_rows + np.arange(len(rows))
    return sources
