"""Write a table back with cells filled or columns added, and write tables of results."""

import gzip
import json
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import Any, BinaryIO

import polars as pl

from crossgrain.core.atomic import atomic_write
from crossgrain.core.errors import InputError
from crossgrain.io.dates import spell_duration
from crossgrain.io.grid import ONE_COLUMN, Dialect, Grid
from crossgrain.io.json_lines import json_rows, leaves
from crossgrain.io.reading import Reading
from crossgrain.io.sheets import sheet_columns, write_sheet
from crossgrain.io.spelling import decimal_mark, spelled_like
from crossgrain.table.names import unique_names

Columns = pl.DataFrame | Mapping[str, Any]

_FORMAT_OF_SUFFIX = {
    **dict.fromkeys((".csv", ".csv.gz", ".txt", ".txt.gz"), "csv"),
    **dict.fromkeys((".tsv", ".tsv.gz"), "tsv"),
    **dict.fromkeys((".jsonl", ".jsonl.gz", ".ndjson"), "jsonl"),
    ".parquet": "parquet",
    ".xlsx": "xlsx",
}


def output_format(path: str | os.PathLike[str]) -> str:
    """Return the format that a file name asks for, or refuse it."""
    name = Path(path).name
    for suffix, form in _FORMAT_OF_SUFFIX.items():
        if name.lower().endswith(suffix):
            return form
    raise InputError(
        f"Cannot tell which format to write from the name {name!r}. "
        "End it in .csv, .tsv, .csv.gz, .tsv.gz, .parquet, .jsonl or .xlsx."
    )


def write_table(
    reading: Reading,
    path: str | os.PathLike[str],
    *,
    filled: Columns | None = None,
    appended: Columns | None = None,
) -> None:
    """Write the table of a file that was read, leaving its existing cells as they were.

    Parameters
    ----------
    reading
        The result of `read_file`.
    path
        Its extension gives the format. It is replaced only by a whole file.
    filled
        Some or all of the table's columns, for all of its rows. Only the values that stand where
        the table has a missing cell are used.
    appended
        New columns for the table's rows. A name that is taken is numbered: score, score.1.
    """
    form = output_format(path)
    frame, origin = reading.frame, reading.origin
    fills = {
        column.name: _only_gaps(frame[column.name], column)
        for column in _columns(filled, frame.height)
        if frame[column.name].has_nulls() and not frame[column.name].dtype.is_nested()
    }
    added = _columns(appended, frame.height)
    names = unique_names([*frame.columns, *(column.name for column in added)])[frame.width :]
    added = [column.alias(name) for column, name in zip(added, names, strict=True)]
    with _output(path) as file:
        if origin.grid is not None and form in ("csv", "tsv"):
            _write_grid(file, reading, origin.grid, form, fills, added)
        elif origin.grid is not None and form == "xlsx":
            write_sheet(file, sheet_columns(reading, origin.grid, fills, added))
        elif origin.json is not None and form == "jsonl":
            _write_json(file, reading, origin.json, fills, added)
        elif origin.arrow is not None and form == "parquet":
            from crossgrain.io.parquet import write_parquet

            write_parquet(file, origin.arrow, frame.columns, fills, added)
        else:
            is_text = form in ("csv", "tsv")
            stored = _stored_columns(reading, is_text)
            columns = [_filled(reading, column, fills.get(column.name)) for column in stored]
            added = [_inert(column) for column in added] if is_text else added
            _write_frame(file, pl.DataFrame([*columns, *added]), form)


def write_result(table: Columns, path: str | os.PathLike[str]) -> None:
    """Write a table of results, in which no text can run as a spreadsheet's formula."""
    form = output_format(path)
    frame = pl.DataFrame(table, strict=False)
    if form in ("csv", "tsv"):
        frame = pl.DataFrame([_inert(column) for column in frame])
    with _output(path) as file:
        _write_frame(file, frame, form)


@contextmanager
def _output(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Collect the bytes first: each format's library has its own way to fail on a full disk."""
    yield (buffer := BytesIO())
    content = buffer.getbuffer()
    with atomic_write(path) as file:
        is_packed = os.fspath(path).lower().endswith(".gz")
        file.write(gzip.compress(content, 6, mtime=0) if is_packed else content)


def _columns(columns: Columns | None, n_rows: int) -> list[pl.Series]:
    frame = pl.DataFrame(columns, strict=False)
    if frame.width and frame.height != n_rows:
        raise InputError(f"The table has {n_rows:,} rows, but the new cells have {frame.height:,}.")
    return [column.fill_nan(None) if column.dtype.is_float() else column for column in frame]


def _stored_columns(reading: Reading, as_text: bool) -> Iterator[pl.Series]:
    """Yield the columns as they were stored, but typed where a typed format gets them as text."""
    origin = reading.origin
    if origin.grid is not None:
        assert origin.rows is not None
        stored = origin.grid.spelled()[origin.rows, origin.positions]
    else:
        assert origin.stored is not None
        stored = origin.stored
    for cells, values in zip(stored, reading.frame, strict=True):
        yield cells.alias(values.name) if as_text or cells.dtype == values.dtype else values


def _only_gaps(column: pl.Series, values: pl.Series) -> pl.Series:
    """Return the values that fill a column's gaps, in its type if they fit it, and else null."""
    values = pl.select(pl.when(column.is_null()).then(values)).to_series().alias(column.name)
    if not column.count() or (
        column.dtype.is_integer() and values.dtype.is_float() and (values != values.round()).any()
    ):
        return values
    zone = getattr(column.dtype, "time_zone", None)
    if zone and values.dtype == pl.Datetime and getattr(values.dtype, "time_zone", None) is None:
        values = values.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null")
    if column.dtype == pl.Time and values.dtype == pl.String:
        return values.str.to_time()
    if column.dtype in (pl.Categorical, pl.Enum):
        values = values.cast(pl.String)
    return values.cast(column.dtype)


def _filled(reading: Reading, stored: pl.Series, fill: pl.Series | None) -> pl.Series:
    if fill is None:
        return stored
    if stored.dtype == pl.String and fill.dtype != pl.String:
        fill = spelled_like(reading, stored, fill)
    return pl.select(pl.coalesce(fill, stored)).to_series().alias(stored.name)


def _as_text(column: pl.Series) -> pl.Series:
    """Spell the values that have no place in a flat file, such as lists."""
    if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary, pl.Duration):
        spell: Callable[[Any], str] = spell_duration if column.dtype == pl.Duration else str
        if column.dtype.is_nested():
            spell = partial(json.dumps, default=str)
        spelled = [None if value is None else spell(value) for value in column.to_list()]
        return pl.Series(column.name, spelled, dtype=pl.String)
    return column


def _inert(column: pl.Series) -> pl.Series:
    """Put an apostrophe before text, the name too, that a spreadsheet would take for a formula."""

    def guard(text: pl.Series) -> pl.Series:
        risky = text.str.contains(r"^\s*[-=+@＝＋－＠]|^[\t\r]")
        is_number = text.str.contains(r"^[-+]?\d+([.,]\d+)?$")
        return ("'" + text).zip_with((risky & ~is_number).fill_null(False), text)

    column = _as_text(column)
    name = guard(pl.Series([column.name]))[0]
    if column.dtype in (pl.String, pl.Categorical, pl.Enum):
        column = guard(column.cast(pl.String))
    return column.alias(name)


def _write_frame(file: BinaryIO, frame: pl.DataFrame, form: str) -> None:
    if form == "parquet":
        frame.write_parquet(file)
    elif form == "jsonl":
        frame.write_ndjson(file)
    elif form == "xlsx":
        flat_columns = (c if c.dtype == pl.Duration else _as_text(c) for c in frame)
        write_sheet(file, ([column.name, *column] for column in flat_columns))
    else:
        flat = pl.DataFrame([_as_text(column) for column in frame])
        flat.write_csv(file, separator="\t" if form == "tsv" else ",")


def _write_grid(
    file: BinaryIO,
    reading: Reading,
    grid: Grid,
    form: str,
    fills: Mapping[str, pl.Series],
    added: list[pl.Series],
) -> None:
    """Write all of a grid, titles and footnotes too, with the new cells set into it."""
    origin, columns = reading.origin, grid.all_cells().get_columns()
    assert origin.rows is not None
    rows = origin.rows + len(grid.top)
    for name, position in zip(reading.frame.columns, origin.positions, strict=True):
        if name in fills:
            cells = _filled(reading, columns[position].gather(rows), fills[name])
            columns[position] = columns[position].scatter(rows, cells)
    if added:  # They follow the last column that holds anything.
        del columns[max(p for p, column in enumerate(columns) if column.count()) + 1 :]
    for column in map(_inert, added):
        text = column.cast(pl.String)
        if column.dtype.is_float():
            text = text.str.replace(".", decimal_mark(reading), literal=True)
        cells = columns[0].clear(len(columns[0])).scatter(rows, text)
        if grid.header.row is not None:
            cells = cells.scatter(grid.header.row, column.name)
        columns.append(cells.alias(str(len(columns))))
    separator = _separator(grid.dialect, form, origin.path)
    content = pl.DataFrame(columns).write_csv(
        include_header=False,
        separator=separator,
        null_value='""' if separator == " " else "",  # A run of blanks is one separator.
        line_terminator=grid.dialect.line_end,
    )
    try:  # In the source's encoding, the old cells keep their bytes even if it was misjudged.
        file.write(content.encode(grid.dialect.encoding))
    except UnicodeEncodeError:
        file.write(content.encode("utf-8-sig"))


def _separator(dialect: Dialect, form: str, source: Path) -> str:
    """Keep the source's separator, unless the new name asks for another."""
    if form == "tsv":
        return "\t"
    from_tsv = dialect.separator == "\t" and ".csv" not in source.name.lower()
    return "," if from_tsv or dialect.separator == ONE_COLUMN else dialect.separator or ","


def _write_json(
    file: BinaryIO,
    reading: Reading,
    text: bytes,
    fills: Mapping[str, pl.Series],
    added: list[pl.Series],
) -> None:
    """Set the new values into the objects as they were, with their nesting and their types."""
    stored = reading.origin.stored
    assert stored is not None
    rows = json_rows(text)
    for name, fill in fills.items():
        values = _filled(reading, stored[name], fill)
        for index in fill.is_not_null().arg_true():
            places = {path: (holder, key) for path, holder, key in leaves(rows[index])}
            holder, key = places.get(name, (rows[index], name))
            holder[key] = values[index]
    for column in added:
        for row, value in zip(rows, column.to_list(), strict=True):
            row[column.name] = value
    file.writelines(
        f"{json.dumps(row, ensure_ascii=False, default=str)}\n".encode() for row in rows
    )
