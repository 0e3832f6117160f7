"""A file's cells as they were spelled, and where the table lies among them."""

from collections.abc import Callable
from dataclasses import dataclass, field

import polars as pl

from crossgrain.io.header import Header, Row

# The separator of a file with one column, whose cells may hold any of the usual ones.
ONE_COLUMN = "\x1f"


@dataclass(frozen=True)
class Dialect:
    """How a text file was written."""

    separator: str | None = None
    line_end: str = "\n"
    encoding: str = "utf-8"


@dataclass(frozen=True)
class Grid:
    """The cells of a text file or a sheet.

    Attributes
    ----------
    top
        The rows down to the last row of the header.
    body
        All the rows after those. Columns are text, unless they were quicker to read as numbers.
    place
        Words where a row of `body` stands in the file, such as "line 12".
    spelled
        Returns `body` with every column as text.
    number_cells
        For a sheet, returns which cells of `top` and `body` hold a number or a truth value.
    durations
        For a sheet, the positions of the columns that are formatted as durations.
    decimal
        The decimal mark of the columns that were read as numbers.
    """

    header: Header
    top: list[Row]
    body: pl.DataFrame
    place: Callable[[int], str]
    spelled: Callable[[], pl.DataFrame]
    number_cells: Callable[[], pl.DataFrame] | None = None
    dialect: Dialect = field(default_factory=Dialect)
    durations: frozenset[int] = frozenset()
    decimal: str = "."

    def all_cells(self) -> pl.DataFrame:
        """Return `top` and `body` together, as text."""
        return pl.concat([text_frame(self.top, self.body.width), self.spelled()])


def text_frame(rows: list[Row], width: int) -> pl.DataFrame:
    """Make rows of any length a frame of text, with null for an empty cell."""
    padded = [[*row[:width], *[""] * (width - len(row))] for row in rows]
    columns = zip(*padded, strict=True) if rows else [()] * width
    return pl.DataFrame(
        [
            pl.Series(str(position), [cell or None for cell in column], dtype=pl.String)
            for position, column in enumerate(columns)
        ]
    )
