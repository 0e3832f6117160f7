"""Parquet, through Arrow: polars alone refuses some zones, and loses the order of categories."""

import json
import zoneinfo
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime, timedelta
from typing import Any, BinaryIO

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from crossgrain.core.errors import InputError
from crossgrain.io.source import check_cells
from crossgrain.table.names import unique_names

_MONTHS = ("JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC")
_WEEKDAYS = ("SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT")
_SECONDS = {"h": 3600, "H": 3600, "min": 60, "T": 60, "s": 1, "S": 1}


def read_parquet(file: BinaryIO) -> tuple[pl.DataFrame, pa.Table]:
    """Return the table, in which a struct's field is the column a.b, and the table as stored."""
    try:
        source = pq.ParquetFile(file)
        check_cells(source.metadata.num_rows, len(source.schema_arrow))
        stored = source.read()
    except (pa.ArrowException, OSError) as error:
        reason = str(error).strip().partition("\n")[0]
        raise InputError(f"The Parquet file is damaged or cut short ({reason}).") from None
    leaves = [
        leaf
        for field, cells in zip(stored.schema, stored.columns, strict=True)
        for leaf in _leaves(field, cells)
    ]
    names = unique_names([field.name for field, _ in leaves])
    columns = [_values(*leaf).alias(name) for leaf, name in zip(leaves, names, strict=True)]
    return pl.DataFrame(columns), stored


def write_parquet(
    file: BinaryIO,
    stored: pa.Table,
    names: list[str],
    fills: Mapping[str, pl.Series],
    added: list[pl.Series],
) -> None:
    """Write a table with its stored types and metadata. `names` are those it was read with."""
    in_order = (fills.get(name) for name in names)
    for position, field in enumerate(stored.schema):
        cells = _filled(field, stored.column(position).combine_chunks(), in_order)
        stored = stored.set_column(position, field.with_type(cells.type), cells)
    for column in added:
        stored = stored.append_column(column.name, column.to_arrow())
    pq.write_table(stored, file, compression="zstd")


def _leaves(field: pa.Field, cells: Any) -> Iterator[tuple[pa.Field, Any]]:
    if not pa.types.is_struct(field.type):
        yield field, cells
        return
    for inner, inner_cells in zip(field.flatten(), cells.flatten(), strict=True):
        yield from _leaves(inner, inner_cells)


def _values(field: pa.Field, cells: pa.ChunkedArray) -> pl.Series:
    kind = field.type
    if isinstance(kind, pa.BaseExtensionType):
        kind = kind.storage_type
        cells = pa.chunked_array([chunk.storage for chunk in cells.chunks], kind)
    values = pl.Series(cells.cast(plain) if (plain := _in_utc(kind)) != kind else cells)
    if pa.types.is_timestamp(kind) and kind.tz and kind.tz[0] in "+-":
        return values.dt.convert_time_zone(_zone_at(kind.tz, values))
    if pa.types.is_dictionary(kind) and values.dtype == pl.Categorical:
        if any(key.startswith(b"_PL_ENUM") for key in field.metadata or ()) or kind.ordered:
            return values.cast(pl.Enum(cells.combine_chunks().dictionary.to_pylist()))
    elif period := _period(field):
        unit, length, shift = period
        count = values * length + shift
        if unit == "months":
            months = pl.lit(count)
            return pl.select(pl.date(1970 + months // 12, months % 12 + 1, 1)).to_series()
        return count.cast(pl.Date) if unit == "days" else (count * 1000).cast(pl.Datetime("ms"))
    return values


def _in_utc(kind: pa.DataType) -> pa.DataType:
    """Replace each zone that is an offset, however deep it lies."""
    if pa.types.is_timestamp(kind) and kind.tz and kind.tz[0] in "+-":
        return pa.timestamp(kind.unit, "UTC")
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(_in_utc(field.type)) for field in kind])
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        inner = _in_utc(kind.value_type)
        return kind if inner == kind.value_type else pa.large_list(inner)
    return kind


def _zone_at(offset: str, moments: pl.Series) -> str:
    """Name a zone whose clocks showed `offset`, such as +05:30, throughout the moments."""
    wanted = datetime.strptime(offset, "%z").utcoffset() or timedelta()
    hours, rest = divmod(wanted, timedelta(hours=1))
    if not rest and -12 <= hours <= 14:
        return f"Etc/GMT{-hours:+}"
    days = moments.dt.date().drop_nulls().unique().sort()
    days = days.filter(days.dt.year().is_between(1970, 9000))
    noons = [datetime(d.year, d.month, d.day, 12, tzinfo=UTC) for d in days[:: len(days) // 99 + 1]]
    for name in sorted(zoneinfo.available_timezones()):
        if all(noon.astimezone(zoneinfo.ZoneInfo(name)).utcoffset() == wanted for noon in noons):
            return name
    return "UTC"


def _period(field: pa.Field) -> tuple[str, int, int] | None:
    """For pandas' periods: period n starts `n * length + shift` units after the start of 1970."""
    metadata = field.metadata or {}
    if getattr(field.type, "extension_name", None) == "pandas.period":
        frequency = field.type.freq
    elif metadata.get(b"ARROW:extension:name") == b"pandas.period":
        frequency = json.loads(metadata[b"ARROW:extension:metadata"])["freq"]
    else:
        return None
    unit, _, end = frequency.lstrip("0123456789").partition("-")
    if months := {"M": 1, "Q": 3, "Y": 12, "A": 12}.get(unit):
        return "months", months, _MONTHS.index(end or "DEC") - 11
    if unit in ("D", "W"):
        return ("days", 1, 0) if unit == "D" else ("days", 7, _WEEKDAYS.index(end or "SUN") - 10)
    return ("seconds", _SECONDS[unit], 0) if unit in _SECONDS else None


def _filled(field: pa.Field, cells: pa.Array, fills: Iterator[pl.Series | None]) -> pa.Array:
    """Set the next of `fills` into a column, or one into each field of a struct."""
    kind = field.type
    if pa.types.is_struct(kind):
        fields = [_filled(*inner, fills) for inner in zip(kind, cells.flatten(), strict=True)]
        absent = pl.Series(cells.is_null())
        for inner in fields:
            absent &= pl.Series(inner.is_null())
        # A struct that was absent stays so unless it can be whole.
        for inner, declared in zip(fields, kind, strict=True):
            absent |= pl.Series(inner.is_null()) & (not declared.nullable)
        return pa.StructArray.from_arrays(fields, fields=list(kind), mask=absent.to_arrow())
    if (fill := next(fills)) is None:
        return cells
    if isinstance(kind, pa.BaseExtensionType):
        storage = _with_values(cells.storage, _period_numbers(field, fill))
        return pa.ExtensionArray.from_storage(kind, storage)
    return _with_values(cells, _period_numbers(field, fill))


def _period_numbers(field: pa.Field, fill: pl.Series) -> pl.Series:
    if (period := _period(field)) is None:
        return fill
    unit, length, shift = period
    if unit == "months":
        count = (fill.dt.year() - 1970) * 12 + fill.dt.month() - 1
    else:
        count = fill.dt.epoch("d" if unit == "days" else "s")
    return (count - shift) // length


def _with_values(cells: pa.Array, fill: pl.Series) -> pa.Array:
    if pa.types.is_dictionary(cells.type):
        labels = cells.dictionary.to_pylist()
        codes = fill.cast(pl.String).replace_strict(labels, range(len(labels)), default=None)
        indices = _with_values(cells.indices, codes)
        return pa.DictionaryArray.from_arrays(indices, cells.dictionary, ordered=cells.type.ordered)
    if pa.types.is_null(cells.type):
        return fill.to_arrow()
    new = fill.to_arrow().cast(cells.type, safe=False)
    sources = pl.int_range(len(fill), eager=True) + fill.is_not_null().cast(pl.Int64) * len(fill)
    return pa.concat_arrays([cells, new]).take(sources.to_arrow())
