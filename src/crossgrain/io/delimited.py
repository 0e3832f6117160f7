"""CSV and its kin: find the separator, and split the text into cells."""

import re
from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from crossgrain.core.errors import InputError
from crossgrain.core.read_options import ReadOptions, option
from crossgrain.core.text import plural
from crossgrain.io.columns import shows_point
from crossgrain.io.grid import ONE_COLUMN, Dialect, Grid, text_frame
from crossgrain.io.header import HEAD_ROWS, Header, Row, find_header, parse_header_option
from crossgrain.io.notes import Notes
from crossgrain.io.numbers import could_be_picks, looks_like_number
from crossgrain.io.records import Record, escapes_quotes, holds_rows, records
from crossgrain.io.source import BLOCK, MAX_CELLS, blocks, check_cells, not_text, to_utf8

# Of two separators that fit equally well, the earlier is the less likely to be part of the text.
_SEPARATORS = "\t;|,"
_HEAD_CELLS = 30_000
# What polars would split wrongly: a lone carriage return, or a quotation mark after a separator
# (here a tab) and a blank.
_IRREGULAR = re.compile(rb'\r[^\n]|\t +"')
_ONE_NUMBER = re.compile(r"[-$€£]*([\d.]+,\d+|\d{1,3}(,\d{3})+(\.\d+)?) ?[%€]?")
_PLAIN_NUMBER = re.compile(r"(-?(0|[1-9]\d*)?(\.\d+)?([eE][-+]?\d+)?)|NaN|nan")


def read_delimited(content: bytes, options: ReadOptions, as_text: bool, notes: Notes) -> Grid:
    """Split a text file into cells. `as_text` forbids reading any of them as numbers."""
    text, encoding = to_utf8(content, options.encoding, notes)
    start = text[: 2**16]
    if start.count(b"\0") > len(start) / 3 or re.search(rb"\A[^\n]*[\x01-\x08]", start):
        raise not_text()
    line_end = "\r\n" if b"\r\n" in start else "\n"
    separator = _chosen_separator(options.separator) or _find_separator(text)
    check_cells(1, text.count(separator.encode(), 0, _first_line_length(text)) + 1)
    chosen = parse_header_option(options.header)
    head = _head(text, separator, chosen.stop if chosen else 0)
    lines, cells = [record.line for record in head], [record.cells for record in head]
    if cells and re.fullmatch(r"(?i)sep=.?", cells[0][0] if cells[0] else ""):
        cells[0] = []
    header = find_header(cells, lines, "line", chosen, notes)
    if header.end == len(head):
        raise InputError("The table has no rows.")
    top, sample, first_line = cells[: header.end], cells[header.end :], lines[header.end]
    if _lacks_first_name(text, separator, header, top, sample):
        header = replace(header, names=["", *header.names[:-1]])
        top[-1] = ["", *top[-1]]
        notes.add("The header is one name short, so the first column holds row names.", doubt=True)
    n_named = max(map(len, top if header.row is not None else sample))
    width = max(n_named, *map(len, sample))
    header = replace(header, names=[*header.names, *[""] * width][:width])
    n_bytes = sum(len(cell) + 1 for row in sample for cell in row or [""])
    if 2 * width * len(sample) * len(text) / n_bytes > MAX_CELLS:  # Count only near the limit.
        check_cells(max(1, _count(text, "\n") - first_line + 1), width)
    mark = options.decimal or _likely_mark(sample, separator)
    numbers = {} if as_text else _number_columns(text, sample, width, mark)
    body = _split_quickly(text, separator, first_line, width, numbers, mark) if numbers else None
    if body is None:
        body, numbers = _split(text, separator, first_line, width, notes), {}

    def spelled() -> pl.DataFrame:
        return _split(text, separator, first_line, width, Notes()) if numbers else body

    def place(row: int) -> str:
        n_breaks = _count_in_cells(body.head(row), "\n")
        return f"line {first_line + row + n_breaks}"

    _check_lengths(text, separator, first_line, body, n_named, notes)
    dialect = Dialect(separator, line_end, encoding)
    return Grid(header, top, body, place, spelled, dialect=dialect, decimal=mark)


def _first_line_length(text: bytes) -> int:
    match = re.search(rb"[\r\n]", text)
    return match.start() if match else len(text)


def _chosen_separator(separator: str | None) -> str | None:
    separator = "\t" if separator in ("tab", "\\t") else separator
    if separator is not None and (len(separator.encode()) != 1 or separator in '"\r\n'):
        raise InputError(f"separator must be one character or 'tab', not {separator!r}.")
    return separator


def _head(text: bytes, separator: str, past_line: int = 0) -> list[Record]:
    """Return enough of the first rows to find the header: fewer where they are long."""
    head: list[Record] = []
    n_cells = 0
    for record in records(text, separator):
        head.append(record)
        line, row, _ = record
        n_cells += len(row) if line > past_line else 0
        if line > past_line + HEAD_ROWS or (n_cells > _HEAD_CELLS and len(head) > past_line + 20):
            break
    return head


def _find_separator(text: bytes) -> str:
    start = text[: max(2**15, 3 * _first_line_length(text))]
    if match := re.match(rb'(?i)"?sep=([ -~\t])"?[\r\n]', start):
        return match[1].decode()
    if len(start) < len(text):
        start = start[: start.rfind(b"\n") + 1] or start
    start = re.sub(rb"(?m)^#[^\r\n]*\r?\n", b"", start) or start
    start = start.decode(errors="ignore").encode()
    fits = {separator: _fit(start, separator) for separator in _SEPARATORS}
    best = max(fits, key=fits.__getitem__)
    if fits[best] > 0:
        return best
    words = [record.cells for record in records(start, " ") if record.cells]
    width = len(words[-1]) if words else 0
    # R writes no name above the row names.
    is_aligned = width > 2 and any(map(looks_like_number, words[-1])) and len(words[0]) >= width - 1
    is_aligned = is_aligned and len(words[0]) <= width and all(len(w) == width for w in words[1:])
    return " " if is_aligned else ONE_COLUMN


def _fit(start: bytes, separator: str) -> float:
    """Score a separator by how evenly it splits the lines, into cells free of other separators."""
    if separator.encode() not in start:
        return 0
    rows = [row for _, row, _ in records(start, separator) if len(row) > 1 or "".join(row).strip()]
    split = [index for index, row in enumerate(rows) if len(row) > 1]
    if not split:
        return 0
    if split[0] > 0:
        gaps = split[-1] - split[0] + 1 - len(split)
        if len(split) == 1 or (gaps and len(split) < 0.8 * (len(rows) - split[0])):
            return 0
        if separator == "," and all(_ONE_NUMBER.fullmatch(",".join(rows[i])) for i in split):
            return 0
    n_even = max(Counter(len(rows[index]) for index in split).values())
    cells = [cell for index in split[:20] for cell in rows[index][:50]]
    n_clean = sum(not re.search(r"[\t;|]|,\S", cell) or looks_like_number(cell) for cell in cells)
    return (n_even + len(split)) * (0.25 + n_clean / len(cells))


def _lacks_first_name(
    text: bytes, separator: str, header: Header, top: list[Row], sample: list[Row]
) -> bool:
    """Whether the file is as R writes a table: each row starts with its name, under no header."""
    rows = [row for row in sample if row]
    if header.row is None or not rows or any(len(row) != len(top[-1]) + 1 for row in rows):
        return False
    distinct = len({row[0] for row in rows}) == len(rows)
    quoted = b'\n"' + rows[0][0].encode() + b'"' in text[: 2**20]
    return distinct and any(row[-1].strip() for row in rows) and (quoted or separator != ",")


def _likely_mark(sample: list[Row], separator: str) -> str:
    cells = (cell for row in sample[:20] for cell in row[:100])
    has_comma = separator != "," and any(re.fullmatch(r"-?\d+,\d+", cell) for cell in cells)
    return "," if has_comma else "."


def _number_columns(text: bytes, sample: list[Row], width: int, mark: str) -> dict[str, Any]:
    """Find the columns that start with plain numbers, which polars reads quicker than text."""
    rows = [row for row in sample[:100] if len(row) == width]
    floats, integers = {}, {}
    swap = str.maketrans(".,", ",.")
    for position, spelled in enumerate(zip(*rows, strict=True)):
        cells = spelled if mark == "." else [cell.translate(swap) for cell in spelled]
        if all(map(_PLAIN_NUMBER.fullmatch, cells)):
            # Short numbers with a comma may be lists of picks, which the whole column tells.
            if shows_point(cells) and (mark == "." or not could_be_picks(spelled)):
                floats[str(position)] = pl.Float64
            elif "".join(cells).replace("-", "").isdecimal():
                integers[str(position)] = pl.Int64
    # Reading integers would hide a later 007. A search of the file rules that out, at a cost
    # that pays where a good part of a line is integers.
    line_length = sum(map(len, rows[0])) + width if rows else 0
    pays = len(text) > BLOCK and 30 * len(integers) > line_length
    return floats | integers if pays and not _has_padded_cell(text) else floats


def _has_padded_cell(text: bytes) -> bool:
    """Whether a zero and a digit follow anything but a digit, a letter or the marks -./:"""
    for block in blocks(text, overlap=2):
        before = block[:-2]
        starts = (before < ord("-")) | (before == ord(";")) | (before == ord("|"))
        if (starts & (block[1:-1] == ord("0")) & (block[2:] - ord("0") < 10)).any():
            return True
    return False


def _split(text: bytes, separator: str, first_line: int, width: int, notes: Notes) -> pl.DataFrame:
    """Split the rows from `first_line` on into cells of text."""
    if (body := _split_quickly(text, separator, first_line, width, {}, ".")) is not None:
        return body
    rows = list(records(text, separator, first_line))
    for line, row, _ in rows:
        _check_length(line, row, width)
    if strays := [record.line for record in rows if record.has_stray_quote]:
        notes.add(
            f"A quotation mark that does not enclose a cell is read as text on "
            f"{plural(len(strays), 'line')}, from line {strays[0]}.",
            doubt=True,
        )
    return text_frame([record.cells for record in rows], width)


def _split_quickly(
    text: bytes, separator: str, first_line: int, width: int, numbers: dict[str, Any], mark: str
) -> pl.DataFrame | None:
    """Split with polars, the columns in `numbers` as such, or return None if it cannot."""
    start = text[: 2**16].replace(separator.encode(), b"\t")
    if separator == " " or _IRREGULAR.search(start) or escapes_quotes(start, "\t"):
        return None
    try:
        body = pl.read_csv(
            text,
            has_header=False,
            separator=separator,
            skip_lines=first_line - 1,
            schema={str(position): pl.String for position in range(width)} | numbers,
            missing_columns="insert",
            decimal_comma=mark == ",",
        )
    except (pl.exceptions.PolarsError, OSError):
        return None
    offset = 0
    for _ in range(first_line - 1):
        offset = text.find(b"\n", offset) + 1
    # polars reads 1.234 as a number beside decimal commas too, where it is a thousand times more.
    has_points = mark == "," and text.find(b".", offset) >= 0
    if has_points and _count_in_cells(body, ".") != _count(text, ".", offset):
        return None
    if text.find(b'"', offset) >= 0:
        n_joined = _count(text, "\n", offset) + (text[-1:] != b"\n") - body.height
        if n_joined and (n_joined != _count_in_cells(body, "\n") or _hides_rows(body, separator)):
            return None
    return body


def _count(text: bytes, character: str, offset: int = 0) -> int:
    pieces = blocks(memoryview(text)[offset:])
    return sum(int(np.count_nonzero(block == ord(character))) for block in pieces)


def _count_in_cells(body: pl.DataFrame, character: str) -> int:
    counts = body.select(pl.col(pl.String).str.count_matches(character, literal=True).sum())
    return sum(counts.row(0)) if counts.width else 0


def _hides_rows(body: pl.DataFrame, separator: str) -> bool:
    """Whether some cell of several lines is really rows between two stray quotes."""
    for position, column in enumerate(body):
        if column.dtype == pl.String:
            n_breaks = column.str.count_matches("\n", literal=True)
            n_separators = column.str.count_matches(separator, literal=True)
            suspect = (n_breaks > 0) & (2 * n_separators >= n_breaks * (body.width - 1))
            rows = body.filter(suspect).cast(pl.String).fill_null("").iter_rows()
            if any(holds_rows(list(row), position, separator) for row in rows):
                return True
    return False


def _check_length(line: int, row: Row, n_named: int) -> None:
    if any(map(str.strip, row[n_named:])):
        raise InputError(
            f"Line {line} has {len(row)} cells, but the header has {n_named}. Put quotes around "
            f"a cell that holds the separator, or name the right line with header= (--header), "
            f"or the right separator, as in {option('separator', ';')}."
        )


def _check_lengths(
    text: bytes, separator: str, first_line: int, body: pl.DataFrame, n_named: int, notes: Notes
) -> None:
    """Refuse rows with more cells than the header, and point out those with fewer."""
    if any(column.null_count() < len(column) for column in body[:, n_named:]):
        for line, row, _ in records(text, separator, first_line):
            _check_length(line, row, n_named)
    last = body.to_series(n_named - 1)
    if n_named < 3 or not last.null_count():
        return
    # Most rows whose last cell is empty end in a separator. Only if some do not is it worth a look.
    n_ended = int(text[-1:] == separator.encode())
    for block in blocks(text, overlap=1):
        ends = (block[1:] == ord("\n")) | (block[1:] == ord("\r"))
        n_ended += int(np.count_nonzero(ends & (block[:-1] == ord(separator))))
    if n_ended >= last.null_count():
        return
    others = body.filter(last.is_null()).select(pl.sum_horizontal(pl.all().is_not_null()) > 1)
    if n_ended >= others.to_series().sum():
        return
    short = [
        line
        for line, row, _ in records(text, separator, first_line)
        if 1 < len(row) < n_named and any(row[1:])
    ]
    if short:
        notes.add(
            f"{plural(len(short), 'line')} with fewer cells than the header, from line {short[0]}, "
            "had the last cells read as missing.",
            doubt=True,
        )
