"""One column of any container, reduced to one of three plain forms."""

import sys
from collections.abc import Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from crossgrain.core.arrays import Floats
from crossgrain.table.schema import LARGEST_EXACT_INTEGER, MISSING, Level


class Numbers(NamedTuple):
    """NaN is missing. The values may be a view of the caller's data, so never write to them."""

    values: Floats


class Moments(NamedTuple):
    """Seconds since 1970 on the wall clock of `time_zone`; NaN is missing."""

    values: Floats
    time_zone: str | None = None


class Labels(NamedTuple):
    """Indices into `levels`, or MISSING. `declared` says that the container calls it a category."""

    codes: np.ndarray
    levels: Sequence[Level]
    declared: bool = False
    ordered: bool = False


Cells = Numbers | Moments | Labels


def from_numpy(array: np.ndarray) -> Cells:
    """Read a one-dimensional array."""
    if isinstance(array, np.ma.MaskedArray):
        return from_objects(array.tolist())
    match array.dtype.kind:
        case "f":
            return Numbers(array.astype(np.float64, copy=False))
        case "i" | "u":
            if array.itemsize == 8 and _beyond_floats(array.min(initial=0), array.max(initial=0)):
                return as_labels(array)
            return Numbers(array.astype(np.float64))
        case "b":
            return Labels(array.view(np.int8), (False, True))
        case "M" | "m":
            return from_polars(pl.Series(array.astype(f"{array.dtype.kind}8[us]")))
        case "c":
            raise ValueError("Complex data not supported.")
        case _:
            return from_objects(array.tolist())


def from_pandas(column: Any, time_zone: str | None = None) -> Cells:
    """Read a pandas series, index or array. Zoned moments move to `time_zone`, if it is given."""
    dtype = column.dtype
    if isinstance(dtype, np.dtype) and dtype.kind != "O":
        return from_numpy(np.asarray(column))
    if dtype.name == "category":
        names = dtype.categories.array
        is_arrow = getattr(names.dtype, "storage", None) == "pyarrow"
        # Asking Arrow itself takes a fifth of the time, which counts on a small table.
        levels = names.__arrow_array__().to_pylist() if is_arrow else names.tolist()
        if set(map(type, levels)) not in ({str}, {int}):
            levels = [plain_level(level) for level in levels]
        return Labels(getattr(column, "array", column).codes, levels, True, bool(dtype.ordered))
    pandas = sys.modules["pandas"]
    if dtype.kind == "f":
        return Numbers(column.to_numpy(dtype=np.float64, na_value=np.nan))
    if dtype.name.startswith("period"):
        return from_pandas(pandas.Series(column).dt.to_timestamp())
    if (zone := getattr(getattr(dtype, "pyarrow_dtype", dtype), "tz", None)) is not None:
        clock = pandas.Series(column).dt.tz_convert(time_zone or zone).dt.tz_localize(None)
        moments = from_numpy(clock.to_numpy(dtype="M8[us]", na_value=np.datetime64("NaT", "us")))
        return Moments(moments[0], time_zone or str(zone))
    try:
        codes, distinct = pandas.factorize(column)
    except (TypeError, NotImplementedError):  # Lists and dictionaries have no hash.
        return from_objects(column.tolist())
    values = distinct.tolist()
    if set(map(type, values)) == {str}:
        return Labels(codes, values)
    return _spread(from_objects(values, time_zone), codes)


def from_polars(series: pl.Series, time_zone: str | None = None) -> Cells:
    """Read a polars series. Moments that have a time zone move to `time_zone`, if it is given."""
    dtype = series.dtype
    if dtype.is_integer() and _beyond_floats(series.min() or 0, series.max() or 0):
        labels = _factorize(series.cast(pl.String))
        return labels._replace(levels=[int(level) for level in labels.levels])
    if dtype.is_numeric() or dtype == pl.Null:
        return Numbers(series.cast(pl.Float64).to_numpy())
    if dtype == pl.Boolean:
        return Labels(series.cast(pl.Int8).fill_null(MISSING).to_numpy(), (False, True))
    if isinstance(dtype, pl.Enum):
        return Labels(_physical_codes(series), dtype.categories.to_list(), True, True)
    if isinstance(dtype, pl.Categorical):
        return _from_categorical(series, dtype.categories)
    if dtype == pl.String:
        return _factorize(series)
    if dtype == pl.Time:
        clock = series.dt.to_string("%H:%M:%S%.f")
        return from_polars(clock.cast(pl.Enum(clock.unique().drop_nulls().sort())))
    if dtype == pl.Duration:
        return Numbers(series.dt.total_microseconds().cast(pl.Float64).to_numpy() / 1e6)
    if dtype in (pl.Date, pl.Datetime):
        zone = getattr(dtype, "time_zone", None)
        if zone is not None:
            zone = time_zone or zone
            series = series.dt.convert_time_zone(zone).dt.replace_time_zone(None)
        return Moments(series.dt.epoch("us").cast(pl.Float64).to_numpy() / 1e6, zone)
    return from_objects(series.to_list())


def from_objects(values: list[Any], time_zone: str | None = None) -> Cells:
    """Read Python objects: as numbers or moments if all of them are, else as labels."""
    types = set(map(type, values))
    if types != {str}:
        values = [None if _is_missing(value) else value for value in values]
        types = set(map(type, values)) - {type(None)}
    if types == {str}:
        return from_polars(pl.Series(values, dtype=pl.String))
    if types and all(issubclass(kind, date) for kind in types):
        moments = [v if v is None or isinstance(v, datetime) else _midnight(v) for v in values]
        return from_polars(pl.Series(moments, strict=False), time_zone)
    if types and all(issubclass(kind, timedelta) for kind in types):
        return from_polars(pl.Series(values, dtype=pl.Duration))
    if types == {time}:
        return from_polars(pl.Series(values, dtype=pl.Time))
    plain = [None if value is None else plain_level(value) for value in values]
    types = set(map(type, plain)) - {type(None)}
    exact = not any(_beyond_floats(value, value) for value in plain if type(value) is int)
    if exact and types.issubset({int, float}):
        return Numbers(np.array(plain, dtype=np.float64))
    code_of_level: dict[Level, int] = {}
    codes = [
        MISSING if value is None else code_of_level.setdefault(value, len(code_of_level))
        for value in plain
    ]
    return Labels(np.array(codes, dtype=np.int64), list(code_of_level))


def plain_level(value: Any) -> Level:
    """Turn any value into the text, number or truth value that stands for it as a label."""
    if type(value) is str:
        return value
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float | Decimal):
        exact = abs(float(value)) < LARGEST_EXACT_INTEGER and value == int(value)
        return int(value) if exact else float(value)
    return value if type(value) in (bool, int) else str(value)


def as_labels(values: np.ndarray) -> Labels:
    """Make each distinct number a label; NaN is missing."""
    distinct, codes = np.unique(values, return_inverse=True)
    known = int(np.count_nonzero(distinct == distinct))
    codes[codes >= known] = MISSING
    return Labels(codes, [plain_level(level) for level in distinct[:known].tolist()])


def look_up(table: np.ndarray, codes: np.ndarray, missing: float) -> np.ndarray:
    """Return `table[codes]`, with `missing` where a code is MISSING."""
    padded = np.empty(len(table) + 1, dtype=table.dtype)
    padded[:-1], padded[-1] = table, missing
    return padded.take(codes)


def _spread(distinct: Cells, codes: np.ndarray) -> Cells:
    """Expand the cells of a column's distinct values to all of its rows."""
    if isinstance(distinct, Labels):
        return distinct._replace(codes=look_up(distinct.codes, codes, MISSING))
    return distinct._replace(values=look_up(distinct.values, codes, np.nan))


def _factorize(strings: pl.Series) -> Labels:
    own = pl.Categories.random()
    coded = strings.cast(pl.Categorical(own))
    return Labels(_physical_codes(coded), own.to_series().to_list())


def _from_categorical(series: pl.Series, categories: pl.Categories) -> Labels:
    """Pick out the labels in use: all of a process's categorical columns may share theirs."""
    codes = _physical_codes(series)
    used = np.flatnonzero(np.bincount(np.add(codes, 1, dtype=np.intp))[1:])
    new_code = np.zeros(used.max(initial=0) + 1, dtype=np.int32)
    new_code[used] = np.arange(len(used))
    levels = [str(categories[code]) for code in used.tolist()]
    return Labels(look_up(new_code, codes, MISSING), levels, declared=True)


def _physical_codes(series: pl.Series) -> np.ndarray:
    codes = series.to_physical().cast(pl.Int32)
    return (codes.fill_null(MISSING) if codes.has_nulls() else codes).to_numpy()


def _beyond_floats(lowest: Any, highest: Any) -> bool:
    return max(-int(lowest), int(highest)) > LARGEST_EXACT_INTEGER


def _is_missing(value: Any) -> bool:
    if isinstance(value, float | np.floating | Decimal | np.datetime64):
        return bool(value != value)
    return value is None or type(value).__name__ in ("NAType", "NaTType")


def _midnight(day: date) -> datetime:
    return datetime.combine(day, time())
