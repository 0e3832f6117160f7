"""Spreadsheets: choose a sheet, and spell its cells as text with nothing lost."""

import io
import re
import zipfile
from collections.abc import Callable
from functools import cache, reduce
from typing import Any, NamedTuple
from xml.etree import ElementTree

import numpy as np
import polars as pl

from crossgrain.core.errors import InputError, unknown_name
from crossgrain.core.read_options import ReadOptions, option
from crossgrain.io.dates import spell_duration
from crossgrain.io.grid import Grid
from crossgrain.io.header import HEAD_ROWS, find_header, parse_header_option
from crossgrain.io.notes import Notes, listed, quoted
from crossgrain.io.numbers import EITHER_MARK
from crossgrain.io.source import check_size

# A sheet is held whole, from its first cell to its last, at 32 bytes a cell.
MAX_SHEET_CELLS = 200_000_000


class _Merged(NamedTuple):
    """A cell that spans the rows from `first` up to `end` of the column at `position`."""

    position: int
    first: int
    end: int


def read_workbook(content: bytes, options: ReadOptions, notes: Notes) -> Grid:
    import fastexcel

    try:
        if content.startswith(b"PK"):
            _check_archive(content)
        try:
            name, cells = _choose_sheet(book := fastexcel.read_excel(content), options.sheet, notes)
        except fastexcel.FastExcelError as error:
            if "cell error value" not in str(error):
                raise
            book = fastexcel.read_excel(_with_known_errors(content))
            name, cells = _choose_sheet(book, options.sheet, notes)
        number_cells = cache(lambda: _load(book, name, "boolean").select(pl.all().is_not_null()))
        merged = _merged_cells(content, book, name) if content.startswith(b"PK") else []
        durations = _duration_columns(book, name, cells)
        if durations:
            cells = _with_durations(cells, _load(book, name, "duration"), durations)
        cells = _respell(cells, _load(book, name, "float"))
    except (fastexcel.FastExcelError, zipfile.BadZipFile) as error:
        raise InputError(
            "The file is no workbook that can be read: it is damaged, cut short, locked with a "
            f"password, or an archive to unpack first ({str(error).splitlines()[0]})."
        ) from None
    chosen = parse_header_option(options.header)
    rows = cells.head(HEAD_ROWS + (chosen.stop if chosen else 0)).fill_null("").rows()
    head = [list(row) for row in rows]
    header = find_header(head, range(1, len(head) + 1), "row", chosen, notes)
    body = cells.slice(header.end)
    if merged := [block for block in merged if block.first >= header.end]:
        body = _fill_merged(cells, merged).slice(header.end)
        notes.add("Cells that are merged over several rows give their value to each row.")

    def place(row: int) -> str:
        return f"row {header.end + row + 1}"

    def is_number(column: pl.Series) -> pl.Series:
        return number_cells()[column.name].slice(header.end)

    marked = pl.DataFrame([_show_point(column, is_number) for column in body])
    return Grid(
        header, head[: header.end], marked, place, lambda: body, number_cells, durations=durations
    )


def _show_point(cells: pl.Series, is_number: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """Add a zero to true numbers such as 1.234, which as text might group thousands."""
    has_point = cells.str.contains(r"^-?\d+\.\d+$")
    if not has_point.any() or not cells.filter(has_point).str.contains(EITHER_MARK).all():
        return cells
    return (cells + "0").zip_with((has_point & is_number(cells)).fill_null(False), cells)


def _check_archive(content: bytes) -> None:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        check_size(sum(member.file_size for member in archive.infolist()))
        for name in archive.namelist():
            if re.fullmatch(r"xl/worksheets/[^/]+\.xml", name):
                with archive.open(name) as sheet:
                    corner = re.findall(rb'<dimension ref="\w+:([A-Z]+)(\d+)"', sheet.read(4096))
                if _n_cells(corner) > MAX_SHEET_CELLS:  # Formatting alone also stretches a sheet.
                    filled = re.findall(rb'<c r="([A-Z]+)(\d+)"[^>/]*>', archive.read(name))
                    if (n_cells := _n_cells(filled)) > MAX_SHEET_CELLS:
                        raise InputError(
                            f"A sheet spans {n_cells:,} cells; the limit is {MAX_SHEET_CELLS:,}. "
                            "Delete any stray cells far from the table."
                        )


def _with_known_errors(content: bytes) -> bytes:
    """Make every error cell #N/A: fastexcel refuses a sheet with a newer one, such as #SPILL!."""
    with (
        zipfile.ZipFile(io.BytesIO(content)) as old,
        zipfile.ZipFile(file := io.BytesIO(), "w") as new,
    ):
        for name in old.namelist():
            new.writestr(name, re.sub(rb"<v>#[A-Z_]+!?</v>", b"<v>#N/A</v>", old.read(name)))
    return file.getvalue()


def _n_cells(references: list[tuple[bytes, bytes]]) -> int:
    """Count the cells from A1 to the last row and column among references such as (AB, 12)."""
    n_columns = max(map(_column_number, {column for column, _ in references}), default=0)
    return n_columns * max((int(row) for _, row in references), default=0)


def _column_number(letters: bytes) -> int:
    return reduce(lambda number, letter: 26 * number + letter - ord("A") + 1, letters, 0)


def _merged_cells(content: bytes, book: Any, name: str) -> list[_Merged]:
    """List the cells of an xlsx sheet that are merged down one column. fastexcel does not."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            return []
        sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        sheet = next(sheet for sheet in sheets if sheet.get("name") == name)
        link_id = next(value for key, value in sheet.items() if key.endswith("}id"))
        target = next(link.attrib["Target"] for link in links if link.get("Id") == link_id)
        markup = archive.read(target[1:] if target.startswith("/") else f"xl/{target}")
    blocks = re.findall(rb'mergeCell ref="([A-Z]+)(\d+):\1(\d+)"', markup)
    if not blocks:
        return []
    # fastexcel leaves out the empty columns on the left.
    skipped = book.load_sheet(name, dtypes="string").available_columns()[0].absolute_index
    return [
        _Merged(_column_number(column) - 1 - skipped, int(first) - 1, int(last))
        for column, first, last in blocks
    ]


def _fill_merged(cells: pl.DataFrame, merged: list[_Merged]) -> pl.DataFrame:
    sources = {position: np.arange(cells.height) for position in {m.position for m in merged}}
    for position, first, end in merged:
        sources[position][first:end] = first
    return pl.DataFrame(
        [
            column.gather(sources[position]) if position in sources else column
            for position, column in enumerate(cells)
        ]
    )


def _load(book: Any, name: str, dtype: str) -> pl.DataFrame:
    cells = book.load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype).to_polars()
    return cells.rename({old: str(position) for position, old in enumerate(cells.columns)})


def _choose_sheet(book: Any, wanted: str | None, notes: Notes) -> tuple[str, pl.DataFrame]:
    """Load the wanted sheet, or else the first visible one that is more than a page of notes."""
    names: list[str] = book.sheet_names
    if wanted is not None:
        if wanted in names:
            name = wanted
        elif wanted.isdecimal():
            if not 1 <= int(wanted) <= len(names):
                raise InputError(f"There is no sheet {wanted}: they count from 1 to {len(names)}.")
            name = names[int(wanted) - 1]
            notes.add(f"Sheet {wanted}, counted from 1, is {quoted(name)}.")
        else:
            raise unknown_name("sheet", wanted, names)
        return name, _load(book, name, "string")
    found = None
    for name in names:
        if len(names) > 1 and book.load_sheet(name, n_rows=0).visible != "visible":
            continue
        cells = _load(book, name, "string")
        if cells.width > 1 and cells.height > 1:
            found = name, cells
            break
        found = found or ((name, cells) if cells.width else None)
    if found is None:
        raise InputError("The file holds no table.")
    if others := [name for name in names if name != found[0]]:
        notes.add(
            f"Read sheet {quoted(found[0])}, and not {listed(others)}; "
            f"{option('sheet', others[0])} chooses another.",
            doubt=True,
        )
    return found


def _duration_columns(book: Any, name: str, cells: pl.DataFrame) -> frozenset[int]:
    """Find the columns of durations, which fastexcel's text shows as moments around 1900."""

    @cache
    def types_in(row: int) -> list[str]:
        sheet = book.load_sheet(name, header_row=None, skip_rows=row, n_rows=1)
        return [column.dtype for column in sheet.available_columns()]

    found = set()
    for position, column in enumerate(cells):
        early = column.str.contains(r"^(1899|190\d)-\d\d-\d\d \d\d:")
        if early.any():
            first_day = column.filter(early).str.starts_with("1899-12-31")
            overruns = first_day.any() and not first_day.all()
            if overruns or types_in(early.arg_true()[0])[position] == "duration":
                found.add(position)
    return frozenset(found)


def _with_durations(
    text: pl.DataFrame, lengths: pl.DataFrame, found: frozenset[int]
) -> pl.DataFrame:
    columns = text.get_columns()
    for position in found:
        spelled = [None if v is None else spell_duration(v) for v in lengths.to_series(position)]
        columns[position] = pl.Series(str(position), spelled, pl.String).fill_null(
            columns[position]
        )
    return pl.DataFrame(columns)


def _respell(text: pl.DataFrame, floats: pl.DataFrame) -> pl.DataFrame:
    """Mend fastexcel's text: it rounds numbers to nine decimals, and gives every date a time."""
    columns = []
    for cells, exact in zip(text, floats, strict=True):
        rounded = (cells.cast(pl.Float64, strict=False) != exact) & exact.is_not_nan()
        cells = exact.cast(pl.String).zip_with(rounded.fill_null(False), cells).alias(cells.name)
        moments = cells.filter(cells.str.contains(r"^\d{4}-\d\d-\d\d \d\d:"))
        if len(moments) and moments.str.starts_with("1899-12-31").all():
            cells = cells.str.strip_prefix("1899-12-31 ")
        elif len(moments) and moments.str.ends_with(" 00:00:00").all():
            cells = cells.str.strip_suffix(" 00:00:00")
        columns.append(cells)
    return pl.DataFrame(columns)
