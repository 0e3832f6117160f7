"""Split text into rows of cells, where polars cannot: it tells neither a row's line nor its length.

The `csv` module would do, but its limit on a cell's size belongs to the whole process, and a
stray quotation mark makes it swallow rows.
"""

import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from crossgrain.io.header import Row, shape_of

_QUOTED = re.compile(r'"((?:[^"]++|"")*+)" *')
_ESCAPED = re.compile(r'"((?:[^"\\]++|\\.|"")*+)" *', re.DOTALL)
_LINE_END = re.compile(r"\r\n?|\n")
_BLANKS = re.compile(" *")
_LAST_BLANKS = re.compile(r" *([\r\n]|$)")
# Fewer lines than this may split like rows by chance, so their cells must also be alike.
_ROWS_BEYOND_CHANCE = 6


class Record(NamedTuple):
    """A row, the line that it starts on, and whether a cell opens a quote that is only text."""

    line: int
    cells: Row
    has_stray_quote: bool = False


def records(text: bytes, separator: str, first_line: int = 1) -> Iterator[Record]:
    """Yield each row. A quote that is not closed at the end of a cell is an ordinary character."""
    quotings = [_ESCAPED, _QUOTED] if escapes_quotes(text, separator) else [_QUOTED]
    stream = io.TextIOWrapper(io.BytesIO(text), "utf-8", newline="")
    lines, ahead = islice(stream, first_line - 1, None), list[str]()
    number = first_line

    def following() -> Iterator[str]:
        """Yield the next lines without using them up."""
        yield from ahead
        for line in lines:
            ahead.append(line)
            yield line

    while line := (ahead.pop(0) if ahead else next(lines, "")):
        if '"' in line:
            cells, n_further, is_stray = _quoted_row(line, following(), separator, quotings)
            yield Record(number, cells, is_stray)
            del ahead[:n_further]
            number += n_further
        else:
            yield Record(number, _plain_row(line.rstrip("\r\n"), separator))
        number += 1


def escapes_quotes(text: bytes, separator: str) -> bool:
    """Whether a backslash stands before a quote inside a cell, near the start of the text."""
    return bool(re.search(rb'\\"[^%s\r\n"]' % re.escape(separator.encode()), text[: 2**20]))


def holds_rows(cells: Row, position: int, separator: str) -> bool:
    """Whether the lines of a quoted cell are rows of the table, between two stray quotes."""
    rows = [line.split(separator) for line in _LINE_END.split(cells[position])]
    rows[0], rows[-1] = cells[:position] + rows[0], rows[-1] + cells[position + 1 :]
    rows = [row for row in rows if row != [""]]
    even = [row for row in rows if len(row) == len(rows[0]) > 1]
    if len(even) < max(2, 0.8 * len(rows)) or len(rows[-1]) != len(rows[0]):
        return False
    columns = zip(*even, strict=True)
    shapes = [Counter(filter(None, (shape_of(c.strip()) for c in column))) for column in columns]
    has_values = any(count.total() > 1 and count["text"] < count.total() / 10 for count in shapes)
    others = shapes[:position] + shapes[position + 1 :]
    is_mixed = any(0 < count["text"] < count.total() for count in others)
    if len(even) >= _ROWS_BEYOND_CHANCE:
        return has_values or not is_mixed
    return has_values and not is_mixed and len(rows[0]) == len(cells)


def _plain_row(line: str, separator: str) -> Row:
    if separator == " ":
        return line.split()
    cells = line.split(separator) if line else []
    return [cell.lstrip(" ") for cell in cells] if " " in line else cells


def _quoted_row(
    line: str, following: Iterator[str], separator: str, quotings: list[re.Pattern[str]]
) -> tuple[Row, int, bool]:
    """Split a row. Also count the further lines that it takes, and tell of a stray quote."""
    text, start, is_stray = line, 0, False
    cells: Row = []
    spanning = []
    while True:
        start = _BLANKS.match(text, start).end()  # type: ignore[union-attr]
        found = None
        if text.startswith('"', start):
            while not any(quoting.match(text, start) for quoting in quotings):
                more = []
                for later in following:
                    more.append(later)
                    if '"' in later:
                        break
                if not more:
                    break
                text += "".join(more)
            found = _closed_cell(text, start, separator, quotings)
            is_stray |= found is None
        if found is None:
            end = re.compile(f"[{re.escape(separator)}\r\n]|$").search(text, start).start()  # type: ignore[union-attr]
            found = text[start:end], end
        elif _LINE_END.search(found[0]):
            spanning.append(len(cells))
        cells.append(found[0])
        is_padding = separator == " " and _LAST_BLANKS.match(text, found[1])
        if is_padding or not text.startswith(separator, found[1]):
            break
        start = found[1] + 1
    if any(holds_rows(cells, position, separator) for position in spanning):
        return _quoted_row(line, iter(()), separator, quotings)
    return cells, len(_LINE_END.findall(text, 0, found[1])) if spanning else 0, is_stray


def _closed_cell(
    text: str, start: int, separator: str, quotings: list[re.Pattern[str]]
) -> tuple[str, int] | None:
    """Return the cell that a quote opens, and its end, if a quote also ends it."""
    for quoting in quotings:
        if match := quoting.match(text, start):
            end = match.end(1) + 1 if separator == " " else match.end()
            if text[end : end + 1] in ("", separator, "\r", "\n"):
                cell = match[1].replace('""', '"') if quoting is _QUOTED else _unescaped(match[1])
                return cell, end
    return None


def _unescaped(cell: str) -> str:
    return re.sub(r'\\(["\\])|"(")', r"\1\2", cell)
