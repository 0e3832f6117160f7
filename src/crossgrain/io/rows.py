"""Tell the rows of data below a header from empty rows, totals and footnotes."""

import math
import re
from collections.abc import Callable

import numpy as np
import polars as pl

from crossgrain.core.arrays import Mask
from crossgrain.core.text import plural
from crossgrain.io.header import shape_of
from crossgrain.io.labels import BLANKS, tidy
from crossgrain.io.notes import Notes, quoted
from crossgrain.io.numbers import parse_numbers

_MAX_FOOTER_ROWS = 200
_MAX_SUMMARY_ROWS = 4
_JUDGED_COLUMNS = 60
_FOOTNOTE = re.compile(
    r"(?i)(data )?(sources?|notes?|footnotes?|quelle|stand|fuente|legend)\b ?[:\d]"
    r"|[*†‡]|# |©|copyright\b|\(c\) |[-_=`~]{3}|[(\[]\w[)\]] |\d\) |\(\d+ rows?\b"
    r"|(generated|exported|downloaded|extracted|retrieved|printed|last updated?)"
    r"( on| at| by| from|:)"
)
_TOTAL = re.compile(
    r"(?i)((grand|overall) )?(totals?|sum|summe|gesamt|insgesamt|totale|totaal|somme|all"
    r"|mean|average|avg|mittelwert|durchschnitt) ?:?"
)


def data_rows(
    body: pl.DataFrame, names: list[str], place: Callable[[int], str], notes: Notes
) -> Mask:
    """Mark the rows that hold data, and note those that are left out."""
    keep = ~_empty_rows(body)
    used = np.flatnonzero(keep)
    if not len(used):
        return keep
    if sum(map(bool, names)) <= 1 == body.width:  # Here an empty row is a missing cell.
        keep[used[0] : used[-1]] = True
        return keep
    if n_empty := int(used[-1] + 1 - len(used)):
        notes.add(f"Skipped {plural(n_empty, 'empty row')} inside the table.")
    if len(used) > 1 and all(re.fullmatch("[-–—=]*", cell) for cell in _cells(body, used[0])):
        keep[used[0]] = False  # A rule under the header, or units that are all "none".
        notes.add(f"Skipped {place(used[0])}, which holds only dashes.")
        used = used[1:]
    if len(repeats := _repeated_headers(body, names)):
        keep[repeats] = False
        notes.add(
            f"Skipped {plural(len(repeats), 'repeat')} of the header, from {place(repeats[0])}."
        )
        used = np.flatnonzero(keep)
    if (start := _footer_start(body, used)) < len(used):
        keep[used[start] :] = False
        first = quoted(next(filter(None, _cells(body, used[start]))))
        count = plural(len(used) - start, "row")
        notes.add(
            f"Skipped {count} below the table, from {place(used[start])}: {first}.", doubt=True
        )
        used = used[:start]
    for end in range(len(used), max(2, len(used) - _MAX_SUMMARY_ROWS), -1):
        if (verdict := _is_summary(body, used[:end])) is None:
            break
        where = place(used[end - 1])
        if not verdict:
            notes.add(f"Kept {where} as data: it is named like a total, but is no sum.", doubt=True)
            break
        keep[used[end - 1]] = False
        notes.add(f"Skipped {where}, which sums up the rows above.", doubt=True)
    return keep


def is_blank(column: pl.Series) -> pl.Series:
    if column.dtype != pl.String:
        return column.is_null()
    return (column.str.strip_chars(BLANKS) == "").fill_null(True)


def _empty_rows(body: pl.DataFrame) -> Mask:
    empty = np.zeros(body.height, dtype=bool)
    # One column rules out most rows, cheaply if it holds numbers. The others narrow the rest.
    first = min(body, key=lambda column: (column.dtype == pl.String, column.null_count()))
    maybe = (first < "!").fill_null(True) if first.dtype == pl.String else first.is_null()
    rows = maybe.arg_true()
    for column in body:
        if not len(rows):
            break
        rows = rows.filter(is_blank(column.gather(rows)))
    empty[rows.to_numpy()] = True
    return empty


def _repeated_headers(body: pl.DataFrame, names: list[str]) -> np.ndarray:
    """Find the headers of further files that were joined to the first."""
    if any(dtype != pl.String for dtype in body.dtypes):
        return np.empty(0, dtype=int)
    last = max((position for position, name in enumerate(names) if name), default=None)
    if last is None:
        return np.empty(0, dtype=int)
    rows = body.to_series(last).str.starts_with(names[last]).arg_true()
    for column, name in zip(body, names, strict=True):
        if name and len(rows):
            rows = rows.filter(column.gather(rows).str.strip_chars(BLANKS) == name)
    return rows.to_numpy()


def _cells(body: pl.DataFrame, row: int) -> list[str]:
    return ["" if cell is None else tidy(str(cell)) for cell in body.row(int(row))]


def _above(body: pl.DataFrame, position: int, rows: np.ndarray) -> list[str]:
    """Return some filled cells from all over a column."""
    cells = body.to_series(position).gather(rows[:: len(rows) // 200 + 1]).drop_nulls()
    return [text for cell in cells if (text := tidy(str(cell)))]


def _holds_values(cells: list[str]) -> bool:
    return bool(cells) and all(shape_of(cell) != "text" for cell in cells)


def _footer_start(body: pl.DataFrame, used: np.ndarray) -> int:
    """Return the index in `used` of the first footnote. A name with no values is still data."""
    start, tail = len(used), []
    while start > max(1, len(used) - _MAX_FOOTER_ROWS):
        filled = [(p, cell) for p, cell in enumerate(_cells(body, used[start - 1])) if cell]
        label = filled[0][1] if filled else ""
        is_remark = _FOOTNOTE.match(label) or label.endswith(":")
        if not filled or len(filled) > (2 if is_remark else 1):
            break
        start -= 1
        tail.append(filled)
    if not tail:
        return len(used)
    leftmost = next(p for p, column in enumerate(body) if column.null_count() < len(column))
    above = _above(body, leftmost, used[:start])
    has_values = _holds_values(above)
    most_words = max((len(cell.split()) for cell in above), default=0)
    has_marks = any(_FOOTNOTE.match(cell) or cell.endswith(":") for cell in above)
    is_free_text = most_words > 8
    no_gaps = used[start - 1] - used[0] == start - 1
    for index, filled in enumerate(reversed(tail), start):
        position, cell = filled[0]
        apart = no_gaps and used[index] > used[index - 1] + 1
        is_marked = not has_marks and (_FOOTNOTE.match(cell) or cell.endswith(":"))
        is_prose = len(cell.split()) > (most_words if apart else 2 * most_words + 2)
        is_remark = (is_marked or is_prose) and (apart or not is_free_text)
        is_rule = re.fullmatch(r"[-_=*]{4,}", cell)
        if is_rule or (
            position == leftmost and (is_remark or (has_values and shape_of(cell) == "text"))
        ):
            return index
    return len(used)


def _is_summary(body: pl.DataFrame, used: np.ndarray) -> bool | None:
    """Whether the last row holds totals or means, or None if nothing suggests that it does."""
    cells = _cells(body, used[-1])
    labels = [p for p, cell in enumerate(cells[:_JUDGED_COLUMNS]) if shape_of(cell) == "text"]
    named = bool(labels) and bool(_TOTAL.fullmatch(cells[labels[0]]))
    if not named and (labels or cells[0] or body.to_series(0).gather(used[:-1]).null_count()):
        return None
    if named:
        label, column = cells[labels[0]], body.to_series(labels[0]).gather(used[:-1])
        if (column == label).any():  # A level of a breakdown, such as men, women and total.
            return None
        if _holds_values(_above(body, labels[0], used[:-1])):
            return True
    is_mean = named and bool(re.match(r"(?i)mean|av|mittel|durch", label))
    sums = [
        _ends_with_sum(body.to_series(position).gather(used), is_mean)
        for position, cell in enumerate(cells[:_JUDGED_COLUMNS])
        if shape_of(cell) == "number"
    ]
    if named:
        return any(sums) or (False if sums and not is_mean and label.casefold() != "all" else None)
    return (len(sums) > 1 and len(used) > 4 and all(sums)) or None


def _ends_with_sum(column: pl.Series, is_mean: bool) -> bool:
    text = column.cast(pl.String).str.strip_chars(BLANKS)
    for parsed in parse_numbers(text, [text[-1]]).values():
        values = parsed.values.cast(pl.Float64)
        parts, last = values.head(-1), values[-1]
        if last and (parts != 0).sum() > 1:
            whole = last * parts.count() if is_mean else last
            if math.isclose(parts.sum(), whole, rel_tol=2e-3):
                return True
    return False
