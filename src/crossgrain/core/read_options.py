"""The options of the file reader. They stand apart so that `--help` need not import polars."""

import shlex
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """How to read a file. Each is needed only where the file itself does not tell.

    Attributes
    ----------
    sheet
        The sheet of a workbook: its name, or its number counted from 1.
    encoding
        The encoding of the text, such as utf-8, cp1250 or gbk.
    separator
        The character between cells, or "tab".
    decimal
        The decimal mark, which settles numbers such as 1,234.
    date_order
        The order of day, month and year, which settles dates such as 01/02/2024.
    header
        The line that holds the column names, counted from 1; a range such as 3-4; or "none".
    missing
        A value that stands for a missing cell, such as -200; or COLUMN=VALUE for one column.
    not_missing
        A label that is real although it is a usual spelling of missing, such as N/A.
    flagged
        How to read cells such as "78 b" or "about 12" among numbers or dates: keep the "number"
        in them, make them "missing", or keep the whole column as "text".
    """

    sheet: str | None = None
    encoding: str | None = None
    separator: str | None = None
    decimal: Literal[".", ","] | None = None
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    header: str | None = None
    missing: tuple[str, ...] = ()
    not_missing: tuple[str, ...] = ()
    flagged: Literal["number", "missing", "text"] | None = None


def option(name: str, value: str | int) -> str:
    """Spell an option for a message, as both Python and the command line take it."""
    joint = "=" if str(value).startswith("-") else " "
    return f"{name}={value!r} (--{name.replace('_', '-')}{joint}{shlex.quote(str(value))})"
