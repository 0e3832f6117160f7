"""CSV and its kin: find the separator, and split the text into cells."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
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
from crossgrain.io.numbers import looks_like_number
from crossgrain.io.source import BLOCK, MAX_CELLS, blocks, check_cells, not_text, to_utf8

# Of two separators that fit equally well, the earlier is the less likely to be part of the text.
_SEPARATORS = "\t;|,"
_HEAD_CELLS = 30_000
# What polars would split wrongly: a lone carriage return, a quotation mark after a separator
# (here a tab) and a blank, or one that a backslash escapes.
_IRREGULAR = re.compile(rb'\r[^\n]|\t +"|\\"[^\t\r\n"]')
_ONE_NUMBER = re.compile(r"[-$€£]*([\d.]+,\d+|\d{1,3}(,\d{3})+(\.\d+)?) ?[%€]?")
_PLAIN_NUMBER = re.compile(r"(-?(0|[1-9]\d*)?(\.\d+)?([eE][-+]?\d+)?)|NaN|nan")

Record = tuple[int, Row]


def read_delimited(content: bytes, options: ReadOptions, as_text: bool, notes: Notes) -> Grid:
    """Split a text file into cells. `as_text` forbids reading any of them as numbers."""
    text = to_utf8(content)
    start = text[: 2**16]
    if start.count(b"\0") > len(start) / 3 or re.search(rb"\A[^\n]*[\x01-\x08]", start):
        raise not_text()
    line_end = "\r\n" if b"\r\n" in start else "\n"
    separator = _chosen_separator(options.separator) or _find_separator(text)
    check_cells(1, text.count(separator.encode(), 0, _first_line_length(text)) + 1)
    chosen = parse_header_option(options.header)
    head = _head(text, separator, chosen.stop if chosen else 0)
    lines, cells = [line for line, _ in head], [row for _, row in head]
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
        n_lines = sum(int(np.count_nonzero(block == ord("\n"))) for block in blocks(text))
        check_cells(max(1, n_lines - first_line + 1), width)
    numbers = {} if as_text else _number_columns(text, sample, width)
    body = _split(text, separator, first_line, width, numbers)

    def spelled() -> pl.DataFrame:
        return _split(text, separator, first_line, width, {}) if numbers else body

    def place(row: int) -> str:
        before = body.head(row).select(pl.col(pl.String).str.count_matches("\n").sum())
        return f"line {first_line + row + sum(before.row(0) if before.width else ())}"

    _check_lengths(text, separator, first_line, body, n_named, notes)
    dialect = Dialect(separator, line_end, bom=text is not content)
    return Grid(header, top, body, place, spelled, dialect=dialect)


def _first_line_length(text: bytes) -> int:
    match = re.search(rb"[\r\n]", text)
    return match.start() if match else len(text)


def _chosen_separator(separator: str | None) -> str | None:
    separator = "\t" if separator in ("tab", "\\t") else separator
    if separator is not None and (len(separator.encode()) != 1 or separator in '"\r\n'):
        raise InputError(f"separator must be one character or 'tab', not {separator!r}.")
    return separator


def _records(text: bytes, separator: str, first_line: int = 1, **quoting: Any) -> Iterator[Record]:
    """Yield each row with the line that it starts on. Unlike polars, this tells a row's length."""
    csv.field_size_limit(2**31 - 1)
    line = first_line
    try:
        with io.TextIOWrapper(io.BytesIO(text), "utf-8", newline="") as stream:
            lines = islice(stream, first_line - 1, None)
            reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, **quoting)
            for row in reader:
                yield line, row
                line = first_line + reader.line_num
    except csv.Error:
        raise InputError(
            f"Line {line} has a quotation mark that is never closed, or text after a closing one."
        ) from None


def _head(text: bytes, separator: str, past_line: int = 0) -> list[Record]:
    """Return enough of the first rows to find the header: fewer where they are long."""
    head: list[Record] = []
    n_cells = 0
    for line, row in _records(text, separator):
        head.append((line, row))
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
    words = [line.split() for line in start.decode().splitlines() if line.strip()]
    lengths = set(map(len, words))
    is_aligned = len(lengths) == 1 and min(lengths) > 2 and any(map(looks_like_number, words[-1]))
    return " " if is_aligned else ONE_COLUMN


def _fit(start: bytes, separator: str) -> float:
    """Score a separator by how evenly it splits the lines, into cells free of other separators."""
    if separator.encode() not in start:
        return 0
    rows = [row for _, row in _records(start, separator) if len(row) > 1 or "".join(row).strip()]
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


def _number_columns(text: bytes, sample: list[Row], width: int) -> dict[str, Any]:
    """Find the columns that start with plain numbers, which polars reads quicker than text."""
    rows = [row for row in sample[:100] if len(row) == width]
    floats, integers = {}, {}
    for position, cells in enumerate(zip(*rows, strict=True)):
        if all(map(_PLAIN_NUMBER.fullmatch, cells)):
            if shows_point(cells):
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


def _split(
    text: bytes, separator: str, first_line: int, width: int, numbers: dict[str, Any]
) -> pl.DataFrame:
    """Split the rows from `first_line` on into cells: text, but for the columns in `numbers`."""
    schema: dict[str, Any] = {str(position): pl.String for position in range(width)}
    if separator != " " and not _IRREGULAR.search(text[: 2**16].replace(separator.encode(), b"\t")):
        for numeric in [numbers, {}] if numbers else [{}]:
            with suppress(pl.exceptions.PolarsError, OSError):
                return pl.read_csv(
                    text,
                    has_header=False,
                    separator=separator,
                    skip_lines=first_line - 1,
                    schema=schema | numeric,
                    missing_columns="insert",
                )
    return text_frame(_irregular_rows(text, separator, first_line, width), width)


def _irregular_rows(text: bytes, separator: str, first_line: int, width: int) -> list[Row]:
    """Split what polars rejects: inch marks, escaped quotes, rows that end in separators."""
    quotings: list[dict[str, Any]] = [{}, {"escapechar": "\\"}]
    if separator in ("\t", ONE_COLUMN):
        quotings.append({"quoting": csv.QUOTE_NONE})
    errors = []
    for quoting in quotings:
        try:
            records = list(_records(text, separator, first_line, strict=True, **quoting))
        except InputError as error:
            errors.append(error)
            continue
        for line, row in records:
            _check_length(line, row, width)
        return [row for _, row in records]
    raise errors[0]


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
        for line, row in _records(text, separator, first_line):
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
        for line, row in _records(text, separator, first_line)
        if 1 < len(row) < n_named and any(row[1:])
    ]
    if short:
        notes.add(
            f"{plural(len(short), 'line')} with fewer cells than the header, from line {short[0]}, "
            "had the last cells read as missing.",
            doubt=True,
        )
