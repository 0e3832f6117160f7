"""One column of any container, reduced to one of two plain forms."""

import sys
from collections.abc import Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from crossgrain.core.arrays import Floats
from crossgrain.core.forks import require_polars
from crossgrain.table.schema import LARGEST_EXACT_INTEGER, MISSING, Kind, Level
from crossgrain.table.zones import wall_clock, zone_name


class Numbers(NamedTuple):
    """Numbers, or the seconds of dates, times or durations, as `Column` describes them.

    The values may be a view of the caller's data, so never write to them.
    """

    values: Floats
    kind: Kind = Kind.NUMBER
    time_zone: str | None = None
    storage: str | None = None


class Labels(NamedTuple):
    """Indices into `levels`, or MISSING. `declared` says that the container calls it a category."""

    codes: np.ndarray
    levels: Sequence[Level]
    declared: bool = False
    ordered: bool = False
    storage: str | None = None


Cells = Numbers | Labels


def from_numpy(array: np.ndarray) -> Cells:
    """Read a one-dimensional array."""
    if isinstance(array, np.ma.MaskedArray):
        return from_objects(array.tolist())
    match array.dtype.kind:
        case "f":
            return Numbers(array.astype(np.float64, copy=False), storage=_width(array.dtype))
        case "i" | "u":
            if array.itemsize == 8 and _beyond_floats(array.min(initial=0), array.max(initial=0)):
                return as_labels(array)
            return Numbers(array.astype(np.float64))
        case "b":
            return Labels(array.view(np.int8), (False, True))
        case "M" | "m":
            ticks = array.astype(f"{array.dtype.kind}8[us]", copy=False)
            seconds = np.where(np.isnat(ticks), np.nan, ticks.view(np.int64) / 1e6)
            return Numbers(seconds, Kind.DATE if array.dtype.kind == "M" else Kind.DURATION)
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
        levels = [plain_level(level) for level in dtype.categories.tolist()]
        return Labels(getattr(column, "array", column).codes, levels, True, bool(dtype.ordered))
    pandas = sys.modules["pandas"]
    if dtype.kind == "f":
        return Numbers(column.to_numpy(dtype=np.float64, na_value=np.nan), storage=_width(dtype))
    if dtype.name.startswith("period"):
        return from_pandas(pandas.Series(column).dt.to_timestamp())
    if (zone := getattr(getattr(dtype, "pyarrow_dtype", dtype), "tz", None)) is not None:
        moments = pandas.Series(column).astype("datetime64[us, UTC]")
        clock = moments.dt.tz_convert(time_zone or zone).dt.tz_localize(None)
        return Numbers(from_pandas(clock)[0], Kind.DATE, time_zone or zone_name(zone))
    try:
        codes, distinct = pandas.factorize(column)
    except (TypeError, NotImplementedError):  # Lists and dictionaries have no hash.
        return from_objects(column.tolist())
    values = distinct.tolist()
    if set(map(type, values)) == {str}:
        return Labels(codes, values)
    return spread(from_objects(values, time_zone), codes)


def from_polars(series: pl.Series, time_zone: str | None = None) -> Cells:
    """Read a polars series. Moments that have a time zone move to `time_zone`, if it is given."""
    require_polars()
    dtype = series.dtype
    if dtype.is_integer() and _beyond_floats(series.min() or 0, series.max() or 0):
        labels = _factorize(series.cast(pl.String))
        return labels._replace(levels=[int(level) for level in labels.levels])
    if dtype.is_float():
        storage = "float32" if dtype == pl.Float32 else "nan" if series.is_nan().any() else None
        return Numbers(series.cast(pl.Float64).to_numpy(), storage=storage)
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
        return Numbers(series.to_physical().cast(pl.Float64).to_numpy() // 1e3 / 1e6, Kind.TIME)
    if dtype == pl.Duration:
        microseconds = series.dt.total_microseconds().cast(pl.Float64)
        return Numbers(microseconds.to_numpy() / 1e6, Kind.DURATION)
    if dtype in (pl.Date, pl.Datetime):
        if (zone := getattr(dtype, "time_zone", None)) is not None:
            zone = time_zone or zone
            series = wall_clock(series, zone)
        return Numbers(series.dt.epoch("us").cast(pl.Float64).to_numpy() / 1e6, Kind.DATE, zone)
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
    is_lists = bool(types) and types <= {list, tuple, set, np.ndarray}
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
    return Labels(
        np.array(codes, dtype=np.int64), list(code_of_level), storage="list" if is_lists else None
    )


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
    known = values == values
    distinct = np.unique(values[known])
    places = values > distinct[0] if len(distinct) == 2 else distinct.searchsorted(values)
    return Labels(np.where(known, places, MISSING), list(map(plain_level, distinct.tolist())))


def look_up(table: np.ndarray, codes: np.ndarray, missing: float) -> np.ndarray:
    """Return `table[codes]`, with `missing` where a code is MISSING."""
    padded = np.empty(len(table) + 1, dtype=table.dtype)
    padded[:-1], padded[-1] = table, missing
    return padded.take(codes)


def spread(distinct: Cells, codes: np.ndarray) -> Cells:
    """Expand the cells of a column's distinct values to all of its rows."""
    if isinstance(distinct, Labels):
        return distinct._replace(codes=look_up(distinct.codes, codes, MISSING))
    return distinct._replace(values=look_up(distinct.values, codes, np.nan))


def _width(dtype: Any) -> str | None:
    return "float32" if getattr(dtype, "itemsize", 8) == 4 else None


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
