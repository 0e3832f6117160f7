"""One column of any container, reduced to one of three plain forms."""

from collections.abc import Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from crossgrain.core.arrays import Floats
from crossgrain.table.schema import MISSING, Level

# Beyond this, float64 cannot tell neighbouring integers apart.
LARGEST_EXACT_INTEGER = 2**53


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


def from_pandas(series: Any, time_zone: str | None = None) -> Cells:
    """Read a pandas series. Moments that have a time zone move to `time_zone`, if it is given."""
    dtype = series.dtype
    if isinstance(dtype, np.dtype) and dtype.kind != "O":
        return from_numpy(series.to_numpy())
    if dtype.name == "category":
        levels = [plain_level(level) for level in dtype.categories.tolist()]
        return Labels(series.array.codes, levels, True, bool(dtype.ordered))
    if dtype.kind == "f":
        return Numbers(series.to_numpy(dtype=np.float64, na_value=np.nan))
    if dtype.name.startswith("period"):
        return from_pandas(series.dt.to_timestamp())
    if (zone := getattr(getattr(dtype, "pyarrow_dtype", dtype), "tz", None)) is not None:
        clock = series.dt.tz_convert(time_zone or zone).dt.tz_localize(None)
        moments = from_numpy(clock.to_numpy(dtype="M8[us]", na_value=np.datetime64("NaT")))
        return Moments(moments[0], time_zone or str(zone))
    try:
        codes, distinct = series.factorize()
    except (TypeError, NotImplementedError):  # Lists and dictionaries have no hash.
        return from_objects(series.tolist())
    return _spread(from_objects(distinct.tolist(), time_zone), codes)


def from_polars(series: pl.Series, time_zone: str | None = None) -> Cells:
    """Read a polars series. Moments that have a time zone move to `time_zone`, if it is given."""
    dtype = series.dtype
    if dtype.is_integer() and _beyond_floats(series.min() or 0, series.max() or 0):
        codes, levels = _factorize(series.cast(pl.String))
        return Labels(codes, [int(level) for level in levels])
    if dtype.is_numeric() or dtype == pl.Null:
        return Numbers(series.cast(pl.Float64).to_numpy())
    if dtype == pl.Boolean:
        return Labels(series.cast(pl.Int8).fill_null(MISSING).to_numpy(), (False, True))
    if isinstance(dtype, pl.Enum):
        return Labels(_enum_codes(series), dtype.categories.to_list(), True, True)
    if dtype in (pl.String, pl.Categorical):
        return Labels(*_factorize(series.cast(pl.String)), declared=dtype != pl.String)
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
    if types <= {int, float} and exact:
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
        exact = abs(value) < LARGEST_EXACT_INTEGER and value == int(value)
        return int(value) if exact else float(value)
    return value if type(value) in (bool, int) else str(value)


def as_labels(values: np.ndarray) -> Labels:
    """Make each distinct number a label; NaN is missing."""
    distinct, codes = np.unique(values, return_inverse=True)
    known = int(np.count_nonzero(distinct == distinct))
    codes[codes >= known] = MISSING
    return Labels(codes, [plain_level(level) for level in distinct[:known].tolist()])


def look_up(table: Any, codes: np.ndarray, missing: float) -> np.ndarray:
    """Return `table[codes]`, with `missing` where a code is MISSING."""
    return np.append(table, np.array(missing, dtype=np.asarray(table).dtype)).take(codes)


def _spread(distinct: Cells, codes: np.ndarray) -> Cells:
    """Expand the cells of a column's distinct values to all of its rows."""
    if isinstance(distinct, Labels):
        return distinct._replace(codes=look_up(distinct.codes, codes, MISSING))
    return distinct._replace(values=look_up(distinct.values, codes, np.nan))


def _factorize(strings: pl.Series) -> tuple[np.ndarray, list[Level]]:
    distinct = strings.unique().drop_nulls()
    return _enum_codes(strings.cast(pl.Enum(distinct))), distinct.to_list()


def _enum_codes(series: pl.Series) -> np.ndarray:
    return series.to_physical().cast(pl.Int32).fill_null(MISSING).to_numpy()


def _beyond_floats(lowest: Any, highest: Any) -> bool:
    return max(-int(lowest), int(highest)) > LARGEST_EXACT_INTEGER


def _is_missing(value: Any) -> bool:
    if isinstance(value, float | np.floating | Decimal | np.datetime64):
        return bool(value != value)
    return value is None or type(value).__name__ in ("NAType", "NaTType")


def _midnight(day: date) -> datetime:
    return datetime.combine(day, time())
