"""Spreadsheets: choose a sheet, and spell its cells as text with nothing lost."""

import io
import re
import zipfile
from functools import cache
from typing import Any, Literal

import polars as pl

from crossgrain.core.errors import InputError, unknown_name
from crossgrain.core.read_options import ReadOptions, option
from crossgrain.table.files.grid import Grid
from crossgrain.table.files.header import HEAD_ROWS, find_header, parse_header_option
from crossgrain.table.files.notes import Notes, listed, quoted
from crossgrain.table.files.numbers import EITHER_MARK
from crossgrain.table.files.source import check_size

# A sheet is held whole, from its first cell to its last, at 32 bytes a cell.
MAX_SHEET_CELLS = 200_000_000


def read_workbook(content: bytes, options: ReadOptions, notes: Notes) -> Grid:
    import fastexcel

    try:
        if content.startswith(b"PK"):
            _check_archive(content)
        book = fastexcel.read_excel(content)
        name, cells = _choose_sheet(book, options.sheet, notes)
        number_cells = cache(lambda: _load(book, name, "boolean").select(pl.all().is_not_null()))
        cells = _respell(cells, _load(book, name, "float"), number_cells)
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

    def place(row: int) -> str:
        return f"row {header.end + row + 1}"

    return Grid(header, head[: header.end], body, place, lambda: body, number_cells)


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


def _n_cells(references: list[tuple[bytes, bytes]]) -> int:
    """Count the cells from A1 to the last row and column among references such as (AB, 12)."""
    n_columns = 0
    for letter in max((column for column, _ in references), key=lambda c: (len(c), c), default=b""):
        n_columns = 26 * n_columns + letter - ord("A") + 1
    return n_columns * max((int(row) for _, row in references), default=0)


def _load(book: Any, name: str, dtype: Literal["string", "float", "boolean"]) -> pl.DataFrame:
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


def _respell(text: pl.DataFrame, floats: pl.DataFrame, number_cells: Any) -> pl.DataFrame:
    """Mend fastexcel's text: it rounds numbers to nine decimals, and gives every date a time."""
    columns = []
    for cells, exact in zip(text, floats, strict=True):
        rounded = (cells.cast(pl.Float64, strict=False) != exact) & exact.is_not_nan()
        cells = exact.cast(pl.String).zip_with(rounded.fill_null(False), cells).alias(cells.name)
        fractions = cells.filter(exact != exact.floor())
        if len(fractions) and fractions.str.contains(EITHER_MARK).all():
            # A further zero shows that the point of a true number does not group thousands.
            is_number = number_cells()[cells.name] & cells.str.contains(".", literal=True)
            cells = (cells + "0").zip_with(is_number.fill_null(False), cells)
        moments = cells.filter(cells.str.contains(r"^\d{4}-\d\d-\d\d \d\d:"))
        if len(moments) and moments.str.starts_with("1899-12-31").all():
            cells = cells.str.strip_prefix("1899-12-31 ")
        elif len(moments) and moments.str.ends_with(" 00:00:00").all():
            cells = cells.str.strip_suffix(" 00:00:00")
        columns.append(cells)
    return pl.DataFrame(columns)
