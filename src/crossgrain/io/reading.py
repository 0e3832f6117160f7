"""Read a file of any format into a typed frame, with notes on what was decided."""

import os
import re
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from io import BytesIO
from pathlib import Path
from typing import Any, BinaryIO, Literal, get_args

import numpy as np
import polars as pl

from crossgrain.core.errors import check_choice
from crossgrain.core.forks import require_polars
from crossgrain.core.read_options import ReadOptions
from crossgrain.io.arff import read_arff
from crossgrain.io.columns import ColumnReader
from crossgrain.io.delimited import read_delimited
from crossgrain.io.grid import Grid
from crossgrain.io.json_lines import read_json
from crossgrain.io.notes import Notes
from crossgrain.io.rows import data_rows, is_blank
from crossgrain.io.source import check_cells, read_content, to_utf8
from crossgrain.io.statistical import read_statistical, statistical_format
from crossgrain.io.workbook import read_workbook
from crossgrain.table.names import unique_names
from crossgrain.table.schema import Kind, Schema
from crossgrain.table.table import ColumnTypes, chosen_kinds

_WORKBOOK_MARKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_ARFF_START = re.compile(rb"(?i)(\xef\xbb\xbf)?(\s*+%[^\r\n]*+)*+\s*+@relation")
_JSON_START = re.compile(rb'(\xef\xbb\xbf)?\s*(\[\s*)?\{\s*"[^"\n]*"\s*:')


@dataclass(frozen=True)
class Origin:
    """What a writer needs to give the user's cells back as they were.

    A text file or sheet has a `grid`, in whose body the table is at `rows` and `positions`.
    Other formats have the table as it was `stored`, JSON also its text, and Parquet its
    Arrow table.
    """

    path: Path
    styles: Mapping[str, str]
    grid: Grid | None = None
    rows: np.ndarray | None = None
    positions: tuple[int, ...] = ()
    stored: pl.DataFrame | None = None
    json: bytes | None = None
    arrow: Any = None


@dataclass(frozen=True)
class Reading:
    """A table, and how it was read.

    Attributes
    ----------
    frame
        The typed table.
    notes
        Plain sentences on whatever was decided or skipped.
    doubts
        Those of the notes that the user should check, such as rows that were left out.
    """

    frame: pl.DataFrame
    notes: tuple[str, ...]
    doubts: tuple[str, ...]
    origin: Origin = field(repr=False)


def read_table(
    path: str | os.PathLike[str],
    *,
    sheet: str | int | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    decimal: Literal[".", ","] | None = None,
    date_order: Literal["dmy", "mdy", "ymd"] | None = None,
    header: str | int | None = None,
    missing: str | float | Iterable[str | float] = (),
    not_missing: str | Iterable[str] = (),
    flagged: Literal["number", "missing", "text"] | None = None,
    column_types: ColumnTypes = None,
) -> pl.DataFrame:
    """Read CSV or TSV (gzipped too), a workbook, Parquet, JSON Lines, ARFF, SPSS, Stata or SAS.

    No option is needed unless the file is ambiguous, and then the error names the one to set.
    A warning points out what to check, such as rows that were left out or a guessed encoding.

    Parameters
    ----------
    path
        The name of one local file. It is never a pattern or a URL.
    sheet
        The sheet of a workbook: its name, or its number counted from 1.
    encoding
        The encoding of the text, such as "cp1250". By default it is detected.
    separator
        The character between cells.
    decimal
        The decimal mark, which settles numbers such as 1,234.
    date_order
        The order of day, month and year, which settles dates such as 01/02/2024.
    header
        The line that holds the column names, counted from 1; a range such as "3-4"; or "none".
    missing
        Values that stand for a missing cell, such as -200; or "COLUMN=VALUE" for one column.
    not_missing
        Labels that are real although they are usual spellings of missing, such as "N/A".
    flagged
        How to read cells such as "78 b" or "about 12" among numbers or dates: keep the "number"
        in them, make them "missing", or keep the whole column as "text".
    column_types
        The kind of some columns, by name. "text", "identifier" and "ignore" keep a column as
        text, and "number" reads it despite leading zeros.
    """
    options = ReadOptions(
        sheet=None if sheet is None else str(sheet),
        encoding=encoding,
        separator=separator,
        decimal=decimal,
        date_order=date_order,
        header={"None": None, "True": None, "False": "none"}.get(str(header), str(header)),
        missing=_spellings(missing),
        not_missing=_spellings(not_missing),
        flagged=flagged,
    )
    reading = read_file(path, options, column_types)
    for doubt in reading.doubts:
        warnings.warn(doubt, stacklevel=2)
    return reading.frame


def read_file(
    path: str | os.PathLike[str],
    options: ReadOptions | None = None,
    column_types: ColumnTypes = None,
    fitted: Schema | None = None,
) -> Reading:
    """Read a file as `read_table` does, and keep the notes and what a writer needs.

    Columns that a `fitted` table had are read as they were then, whatever these rows suggest.
    """
    require_polars()
    options = options or ReadOptions()
    _check_options(options)
    file, notes = Path(path).expanduser(), Notes()
    known = {} if fitted is None else _kinds_of_cells(fitted)
    wanted = [*known.values(), *(column_types or {}).values()]
    source = _open(file, options, any(k not in (Kind.NUMBER, Kind.COUNT) for k in wanted), notes)
    if isinstance(source, Grid):
        cells, rows, positions = _table_of(source, notes)
        usual_mark = "." if source.dialect.separator == "," else None
        named = zip(cells.columns, positions, strict=True)
        formatted = {name: Kind.DURATION for name, at in named if at in source.durations}
        kinds = known | formatted | chosen_kinds(cells.columns, column_types)
        reader = ColumnReader(
            options, kinds, lambda row: source.place(rows[row]), usual_mark, notes
        )
        frame = reader.read(cells, mark=source.decimal)
        origin = Origin(file, reader.styles, source, rows, positions)
    else:
        cells, origin = source
        check_cells(*cells.shape)
        kinds = known | chosen_kinds(cells.columns, column_types)
        reader = ColumnReader(options, kinds, lambda row: f"row {row + 1}", ".", notes)
        frame = reader.read(cells, parse_text=origin.json is not None)
        origin = replace(origin, styles=reader.styles)
    notes.close()
    return Reading(frame, tuple(notes.sentences), tuple(notes.doubts), origin)


def _kinds_of_cells(schema: Schema) -> dict[str, Kind]:
    """Name the columns that held numbers, dates or text. Other labels read the same anyway."""
    return {
        column.name: column.kind
        for column in schema.used
        if column.is_numeric or (column.kind is not Kind.BOOLEAN and type(column.levels[0]) is str)
    }


def _check_options(options: ReadOptions) -> None:
    for name in ("decimal", "date_order", "flagged"):
        if (value := getattr(options, name)) is not None:
            check_choice(name, value, get_args(get_args(ReadOptions.__annotations__[name])[0]))


def _open(
    file: Path, options: ReadOptions, as_text: bool, notes: Notes
) -> Grid | tuple[pl.DataFrame, Origin]:
    """Tell the format by the content. Return a grid, or a table and its origin."""

    def parquet(stream: BinaryIO) -> tuple[pl.DataFrame, Origin]:
        from crossgrain.io.parquet import read_parquet  # Arrow is slow to import.

        frame, arrow = read_parquet(stream)
        return frame, Origin(file, {}, stored=frame, arrow=arrow)

    if file.is_file():
        with file.open("rb") as stream:
            if stream.read(5) == b"PAR1\x15":  # Parquet has no limit in bytes.
                return parquet(stream)
    content = read_content(file)
    suffix = Path(file.name.casefold().removesuffix(".gz")).suffix
    if content.startswith(_WORKBOOK_MARKS):
        return read_workbook(content, options, notes)
    if content.startswith(b"PAR1\x15") or suffix == ".parquet":
        return parquet(BytesIO(content))
    if form := statistical_format(content):
        frame = read_statistical(content, form, options.encoding, notes)
        return frame, Origin(file, {}, stored=frame)
    if suffix == ".arff" or _ARFF_START.match(content):
        frame, spelled = read_arff(to_utf8(content, options.encoding, notes)[0].decode())
        return frame, Origin(file, {}, stored=spelled)
    if suffix in (".jsonl", ".ndjson", ".json") or _JSON_START.match(content):
        text, _ = to_utf8(content, options.encoding, notes)
        return (frame := read_json(text)), Origin(file, {}, stored=frame, json=text)
    return read_delimited(content, options, as_text, notes)


def _table_of(grid: Grid, notes: Notes) -> tuple[pl.DataFrame, np.ndarray, tuple[int, ...]]:
    """Cut the table out of a grid. Also return the rows and columns that it came from."""
    names = grid.header.names
    keep = data_rows(grid.body, names, grid.place, notes)
    body = grid.body if keep.all() else grid.body.filter(keep)
    check_cells(body.height, body.width)
    is_named = grid.header.row is not None
    positions = tuple(
        position
        for position, column in enumerate(body)
        if (is_named and names[position]) or not is_blank(column).all()
    )
    cells = body if len(positions) == body.width else body[:, positions]
    unique = unique_names([names[position] or f"Unnamed: {position}" for position in positions])
    return (
        cells.rename(dict(zip(cells.columns, unique, strict=True))),
        np.flatnonzero(keep),
        positions,
    )


def _spellings(values: Any) -> tuple[str, ...]:
    many = isinstance(values, Iterable) and not isinstance(values, str)
    return tuple(map(str, values if many else [values]))
