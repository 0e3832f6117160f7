"""Write a workbook of one sheet, in which text is always text."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any, BinaryIO

import polars as pl

from crossgrain.core.errors import InputError
from crossgrain.io.dates import parse_durations
from crossgrain.io.grid import Grid
from crossgrain.io.reading import Reading
from crossgrain.io.spelling import spelled_like

_MAX_ROWS, _MAX_COLUMNS, _MAX_CHARACTERS = 1_048_576, 16_384, 32_767
# A spreadsheet keeps fifteen digits, and has no dates before its calendar is right.
_LONGEST_NUMBER = 10**15
_FIRST_DAY = date(1900, 3, 1)
_NUMBER_FORMATS = {
    datetime: "yyyy-mm-dd hh:mm:ss",
    date: "yyyy-mm-dd",
    time: "hh:mm:ss",
    timedelta: "[h]:mm:ss",
}


def write_sheet(file: BinaryIO, columns: Iterable[list[Any]]) -> None:
    """Write columns of cells, from the top row down."""
    import xlsxwriter  # type: ignore[import-untyped]

    table = list(columns)
    if len(table) > _MAX_COLUMNS or any(len(column) > _MAX_ROWS for column in table):
        raise InputError(
            f"A sheet holds at most {_MAX_ROWS:,} rows and {_MAX_COLUMNS:,} columns. "
            "Write CSV or Parquet instead."
        )
    with xlsxwriter.Workbook(
        file, {"remove_timezone": True, "use_zip64": True, "in_memory": True}
    ) as book:
        sheet = book.add_worksheet()
        formats = {kind: book.add_format({"num_format": f}) for kind, f in _NUMBER_FORMATS.items()}
        for position, column in enumerate(table):
            for row, cell in enumerate(column):
                if cell is None or cell != cell:
                    continue
                if isinstance(cell, bool):
                    sheet.write_boolean(row, position, cell)
                elif _is_number(cell):
                    sheet.write_number(row, position, cell)
                elif isinstance(cell, timedelta):
                    sheet.write_number(row, position, cell / timedelta(1), formats[timedelta])
                elif (type(cell) in formats and str(cell) >= str(_FIRST_DAY)) or type(cell) is time:
                    sheet.write_datetime(row, position, cell, formats[type(cell)])
                elif len(text := str(cell)) > _MAX_CHARACTERS:
                    raise InputError(
                        f"Row {row + 1} has more text in one cell than a sheet holds. "
                        "Write CSV or Parquet instead."
                    )
                elif text.startswith("<r>") and text.endswith("</r>"):
                    # xlsxwriter would copy this into the file as markup, unescaped.
                    sheet.write_rich_string(row, position, text[0], text[1], text[2:])
                else:
                    sheet.write_string(row, position, text)


def _is_number(cell: Any) -> bool:
    if isinstance(cell, int):
        return abs(cell) < _LONGEST_NUMBER
    return isinstance(cell, float | Decimal) and math.isfinite(cell)


def sheet_columns(
    reading: Reading, grid: Grid, fills: Mapping[str, pl.Series], added: list[pl.Series]
) -> Iterator[list[Any]]:
    """Yield all of a grid's columns as a sheet should hold them, with the new cells set in."""
    origin, text = reading.origin, grid.all_cells()
    assert origin.rows is not None
    rows = (origin.rows + len(grid.top)).tolist()
    name_at = dict(zip(origin.positions, reading.frame.columns, strict=True))
    for position, column in enumerate(text):
        cells: list[Any] = column.to_list()
        name = name_at.get(position)
        if grid.number_cells is not None:
            cells = list(map(_sheet_value, cells, grid.number_cells().to_series(position)))
            if position in grid.durations:
                lengths = parse_durations(column)[""].values
                cells = [c if v is None else v for c, v in zip(cells, lengths, strict=True)]
        elif name is not None and reading.frame[name].dtype != pl.String:
            for row, value in zip(rows, reading.frame[name], strict=True):
                # A sign, unit or flag would be lost in a number, so such a cell stays text.
                if value is not None and not (_is_number(value) and _has_affix(cells[row])):
                    cells[row] = value
        if name is not None and name in fills:
            fill, known = fills[name], column.gather(rows)
            spellings = known.filter(reading.frame[name].is_not_null()).head(100)
            if fill.dtype.is_numeric() and any(map(_has_affix, spellings)):
                fill = spelled_like(reading, known, fill)
            for row, value in zip(rows, fill, strict=True):
                cells[row] = cells[row] if value is None else value
        yield cells
    for column in added:
        cells = [None] * text.height
        if grid.header.row is not None:
            cells[grid.header.row] = column.name
        for row, value in zip(rows, column.to_list(), strict=True):
            cells[row] = value
        yield cells


def _has_affix(text: str) -> bool:
    return re.search(r"[^-+−\d\s.,'’()eE]|[eE]\s*$", text) is not None


def _sheet_value(text: str | None, is_number: bool) -> Any:
    """Turn the text of a sheet's cell back into its value."""
    if text is None:
        return None
    if is_number:
        return text == "true" if text in ("true", "false") else float(text)
    with suppress(ValueError):
        if re.fullmatch(r"\d{4}-\d\d-\d\d( \d\d:\d\d:\d\d(\.\d+)?)?", text):
            return datetime.fromisoformat(text) if " " in text else date.fromisoformat(text)
        if re.fullmatch(r"\d\d:\d\d:\d\d(\.\d+)?", text):
            return time.fromisoformat(text)
    return text
