"""Find the column names among the first rows of a sheet or text file."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

from crossgrain.core.errors import InputError
from crossgrain.core.read_options import option
from crossgrain.io.dates import looks_like_date, looks_like_duration, looks_like_time
from crossgrain.io.labels import BLANKS, tidy
from crossgrain.io.notes import Notes, quoted
from crossgrain.io.numbers import looks_like_number
from crossgrain.table.spellings import is_missing_word

Row = list[str]

# The header is sought among this many rows, and judged by this many columns and rows of data.
HEAD_ROWS = 500
_JUDGED_COLUMNS = 60
_JUDGED_ROWS = 40
# A group's name that is longer than this is a caption, and no part of its columns' names.
_LONGEST_BAND = 30
_MAY_BE_VALUE = re.compile(r"(?i)\d|inf|true|false")


@dataclass(frozen=True)
class Header:
    """A name, perhaps empty, for each column; the row of the names; and the first row after."""

    names: list[str]
    row: int | None
    end: int


def parse_header_option(header: str | None) -> range | None:
    """Return the lines that the option names, which are none for "none"."""
    if header is None:
        return None
    if header.casefold() == "none":
        return range(0)
    match = re.fullmatch(r"([1-9]\d*)(?:-(\d+))?", header)
    if match is None or not (lines := range(int(match[1]), int(match[2] or match[1]) + 1)):
        raise InputError(
            f"header must be a line counted from 1, a range such as '3-4', or 'none', "
            f"not {header!r}."
        )
    return lines


def find_header(
    cells: Sequence[Row], lines: Sequence[int], unit: str, chosen: range | None, notes: Notes
) -> Header:
    """Find the header among rows that start on `lines`; `unit` is the word for one of those."""
    head = _Head(cells, lines, unit)
    if chosen is None:
        rows = head.header_rows()
    else:
        rows = [index for index, line in enumerate(lines) if line in chosen]
        if chosen and not any(head.filled[index] for index in rows):
            raise InputError(f"There are no column names on {unit} {chosen[0]}.")
    start = rows[0] if rows else head.first_of_table()
    if titles := [index for index in range(start) if head.filled[index]]:
        first = quoted(next(filter(None, head.rows[titles[0]])))
        where = span(unit, lines[titles[0]], lines[titles[-1]])
        notes.add(f"Skipped {where}, above the table: {first}.")
    if not rows:
        return Header([f"x{position}" for position in range(head.width)], None, start)
    names, main = head.names(rows)
    if len(rows) > 1:
        where = span(unit, lines[rows[0]], lines[rows[-1]])
        notes.add(
            f"The header is on {where}; {option('header', lines[rows[0]])} reads the rest as data.",
            doubt=chosen is None and main == rows[0],
        )
    return Header([" ".join(tidy(name).splitlines()) for name in names], main, rows[-1] + 1)


def span(unit: str, first: int, last: int) -> str:
    return f"{unit} {first}" if first == last else f"{unit}s {first} to {last}"


def shape_of(cell: str) -> str | None:
    """Say what a trimmed cell looks like, or None if it may be missing."""
    if is_missing_word(cell):
        return None
    if cell.lstrip("-").replace(".", "", 1).isdecimal():
        return "number"
    if not _MAY_BE_VALUE.search(cell):
        return "text"
    if looks_like_date(cell) or looks_like_time(cell) or looks_like_duration(cell):
        return "date"
    if looks_like_number(cell):
        return "number"
    return "truth" if cell.casefold() in ("true", "false") else "text"


def _or_left(left: str, cell: str) -> str:
    return cell or left


def _patterns(cells: Row, *, loose: bool = False) -> set[str]:
    """Name the ways in which some cells run as numbers that head columns do."""
    if not all(re.fullmatch(r"-?\d+(\.\d+)?", cell) for cell in cells):
        return set()
    values = list(map(float, cells))
    steps = {round(right - left, 6) for left, right in pairwise(values)}
    earliest, latest = (1500, 2400) if loose else (1700, 2100)
    found = {
        "years": all(earliest <= value <= latest and value.is_integer() for value in values),
        "even steps": len(values) > 2 and len(steps) == 1 and 0 not in steps,
        "rising": len(values) >= 8 and min(steps) > 0,
    }
    return {pattern for pattern, holds in found.items() if holds}


class _Head:
    """The first rows of a file, and the shape of the data in each column."""

    def __init__(self, cells: Sequence[Row], lines: Sequence[int], unit: str) -> None:
        self.lines, self.unit = lines, unit
        self.width = max(map(len, cells), default=0)
        self.rows = [
            [*(c.strip(BLANKS) for c in row), *[""] * (self.width - len(row))] for row in cells
        ]
        self.filled = [self.width - row.count("") for row in self.rows]
        self.used = [index for index, count in enumerate(self.filled) if count]
        if not self.used:
            raise InputError("The file holds no table.")
        # One overlong row must not make a title of the header.
        counts = sorted(self.filled[index] for index in self.used)
        self.full = counts[-2] if len(counts) > 3 and counts[-2] > 1 else counts[-1]
        wide = [index for index in self.used if 2 * self.filled[index] > self.full]
        if len(wide) < 3:
            wide = self.used
        self.data = [self.rows[i] for i in wide[min(4, max(1, len(wide) // 2)) :][-_JUDGED_ROWS:]]
        self.shapes: dict[int, str] = {}
        for position in range(min(self.width, _JUDGED_COLUMNS)):
            shapes = Counter(filter(None, (shape_of(row[position]) for row in self.data)))
            for shape, count in shapes.most_common(1):
                if shape != "text" and count >= 0.9 * shapes.total() - (count > 2):
                    self.shapes[position] = shape

    def first_of_table(self) -> int:
        return next((index for index in self.used if not self._is_title(index)), self.used[0])

    def header_rows(self) -> list[int]:
        first = self.first_of_table()
        below = [index for index in self.used if index > first]
        if not below:
            return [first]
        rows = [first]
        for index in below[:3]:
            if not self._continues_header(rows[-1], index):
                break
            if self.is_complete(rows[-1]) and self._may_be_damaged_data(index):
                self._refuse_two_headers(first, index)
            rows.append(index)
        if len(rows) == 1 and self._is_data(first):
            line = self.lines[first]
            raise InputError(
                f"{self.unit.capitalize()} {line} looks like data, not like column names. Set "
                f"{option('header', 'none')} if there are no names, or {option('header', line)} "
                "if these are the names."
            )
        return rows

    def names(self, rows: list[int]) -> tuple[list[str], int]:
        """Name the columns from the header's rows, and return the row that gives most names.

        Names come from the first row, unless it is a band over a row that names every column.
        The other rows are added to a name for as long as it is empty or shared.
        """
        if len(rows) == 1:
            return self.rows[rows[0]], rows[0]
        top = self.rows[rows[0]]
        spread = list(accumulate(top, _or_left))
        is_named = [any(self.rows[index][p] for index in rows) for p in range(self.width)]
        counts = Counter(name for name, named in zip(spread, is_named, strict=True) if named)
        own = [p for p, name in enumerate(top) if name and counts[name] == 1]
        has_gaps = self.filled[rows[0]] + (not top[0]) < self.full
        if has_gaps or 2 * len(own) < self.full:
            for index in filter(self.is_complete, rows[1:]):
                lower, shared = self.rows[index], Counter(self.rows[index])
                # A row that leaves the first name to the row above only adds to the others too.
                if lower[0] or not top[0] or not any(lower[p] for p in own):
                    return [
                        f"{band} {name}".strip()
                        if name and shared[name] > 1 and len(band) <= _LONGEST_BAND
                        else name or above
                        for above, band, name in zip(top, spread, lower, strict=True)
                    ], index
        names = [name if named else "" for name, named in zip(spread, is_named, strict=True)]
        for index in rows[1:]:
            shared = Counter(names)
            names = [
                f"{name} {cell}".strip() if not name or shared[name] > 1 else name
                for name, cell in zip(names, self.rows[index], strict=True)
            ]
        return names, rows[0]

    def is_complete(self, index: int) -> bool:
        """Whether a row could name the columns by itself: few gaps, and no name over a run."""
        row = self.rows[index]
        runs = sum(bool(left) and left == right for left, right in pairwise(row))
        return self.filled[index] - runs + (not row[0]) >= self.full

    def _is_title(self, index: int) -> bool:
        row, count = self.rows[index], self.filled[index]
        later = [i for i in self.used if i > index]
        if not later:
            return False
        if row[0].startswith("#") and row[0] != "#":
            following = self.rows[later[0]][0]
            is_last = not following.startswith("#")
            if count < self.full or (is_last and self._names_values(later[0])):
                return True
            if following.startswith("# "):
                return True
        if count == 1 and self.full > 1:
            return self.full > 2 or bool(row[0])
        start = next(position for position, cell in enumerate(row) if cell)
        if count > max(2, self.full // 2) or not all(row[start : start + count]):
            return False
        if row[start].endswith(":") and not row[start + count - 1].endswith(":"):
            return True
        # Pairs such as "Exported:, 2024-01-31" end at an empty row, or at a row of names.
        ends = (i for i in later[:50] if self.filled[i] > count or self._names_values(i))
        if (fuller := next(ends, None)) is None:
            return False
        apart = not self.filled[fuller - 1]
        if self.filled[fuller] <= count:
            return apart and fuller - index < 10 and self.rows[fuller] != row
        return self._names_values(fuller) or (apart and not self.shapes)

    def _continues_header(self, upper: int, lower: int) -> bool:
        if self.rows[lower] == self.rows[upper]:
            return False
        fitting, foreign = self._among_labels(lower)
        if not self._typed(self.rows[lower])[0] and len(foreign) > 1 and not fitting:
            return True
        if len(fitting) > len(foreign) and self.is_complete(upper):
            return False
        if self.shapes:
            has_values = self._typed(self.rows[lower])[1] and self.rows[lower][0]
            return not (has_values and self.is_complete(upper)) and self._names_values(lower)
        is_band = 2 * len(set(self.rows[upper]) - {""}) <= self.full
        return is_band and self.is_complete(lower) and not self._recurs(lower)

    def _among_labels(self, index: int) -> tuple[list[int], list[int]]:
        """Find a row's cells in columns of a few labels: those that are such labels, and others."""
        fitting: list[int] = []
        foreign: list[int] = []
        below = [row for row in self.rows[index + 1 :] if row != self.rows[index]]
        for position, cell in enumerate(self.rows[index][:_JUDGED_COLUMNS]):
            if position in self.shapes or is_missing_word(cell):
                continue
            labels = Counter(row[position].casefold() for row in below[2:] if row[position])
            # By Good and Turing, the share of labels seen once is the chance of a new one.
            if labels.total() >= 20 * (1 + sum(count == 1 for count in labels.values())):
                is_known = cell.casefold() in labels or any(r[position] == cell for r in below[:2])
                (fitting if is_known else foreign).append(position)
        return fitting, foreign

    def _may_be_damaged_data(self, index: int) -> bool:
        """Whether a row's words above numbers could as well be remarks, such as "refused"."""
        row = self.rows[index]
        words = {row[position] for position in self._typed(row)[0]}
        return bool(row[0]) and len(words) + len(self._among_labels(index)[1]) < 2

    def _names_values(self, index: int) -> bool:
        """Whether the row has names, and no data, above the columns of numbers and dates."""
        row = self.rows[index]
        typed, alike = self._typed(row)
        if not typed:
            return False
        if alike:
            series = self._series(row, alike)
            return len(alike) > (1 if "years" in series else 3) and bool(series)
        # A word that comes again in its column, as X does among chromosomes, is a value.
        others = [other for other in self.rows[index + 1 :] if other != row]
        return not all(any(other[p] == row[p] for other in others) for p in typed)

    def _typed(self, row: Row) -> tuple[list[int], list[int]]:
        """Find a row's cells in columns of numbers and dates, and those that fit their column."""
        shapes = {p: shape for p in self.shapes if (shape := shape_of(row[p]))}
        return list(shapes), [p for p, shape in shapes.items() if shape == self.shapes[p]]

    def _series(self, row: Row, positions: list[int]) -> set[str]:
        """Name the ways in which a row's numbers run as names do, and the data's do not."""
        mine = _patterns([row[position] for position in positions])
        for data in self.data:
            if data is not row and mine:
                mine -= _patterns([data[position] for position in positions], loose=True)
        return mine

    def _is_data(self, index: int) -> bool:
        row = self.rows[index]
        typed, alike = self._typed(row)
        if not typed:
            return self._recurs(index)
        return alike == typed and not self._series(row, typed)

    def _recurs(self, index: int) -> bool:
        """Whether most of a row's cells occur again in their columns, as names do not."""
        row = self.rows[index]
        others = [other for other in self.rows[index + 1 :] if other != row]
        again = sum(bool(cell) and any(o[p] == cell for o in others) for p, cell in enumerate(row))
        return 2 * again > self.filled[index] > 1

    def _refuse_two_headers(self, upper: int, lower: int) -> None:
        last = lower
        while last + 1 < len(self.rows) and last < lower + 2 and self._names_values(last + 1):
            last += 1
        first, second = self.lines[upper], self.lines[lower]
        cell = next(filter(None, (self.rows[lower][p] for p in [*self.shapes, *range(self.width)])))
        raise InputError(
            f"The header may have two rows: {self.unit} {second} has {quoted(cell)} where data is "
            f"due. Set {option('header', f'{first}-{self.lines[last]}')} if it holds units or "
            f"descriptions, {option('header', second)} if it holds the names, or "
            f"{option('header', first)} if it is data."
        )
