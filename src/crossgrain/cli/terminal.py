"""Print a report's summary: results to standard output, notes to standard error."""

import sys
from collections.abc import Iterable

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from crossgrain.core.text import listing, printable
from crossgrain.report import tables
from crossgrain.report.section import Plain

_MAX_NAMES = 12


class _Console(Console):
    def on_broken_pipe(self) -> None:
        raise BrokenPipeError


def console(stderr: bool = False) -> Console:
    """Return a console that reads nothing in the text as markup."""
    stream = sys.stderr if stderr else sys.stdout
    if hasattr(stream, "reconfigure"):
        stream.reconfigure(errors="backslashreplace")
    return _Console(file=stream, markup=False, emoji=False, highlight=False)


def note(sentence: str) -> None:
    print(printable(sentence), file=sys.stderr)


def print_notes(summary: Plain) -> None:
    """Say how the table was read, and what qualifies the results."""
    table = summary["table"]
    for names, reason in tables.set_aside(table).rows:
        note(f"Set aside {listing(names, _MAX_NAMES)}: {reason}.")
    parts = [
        summary[name] for name in ("table", "subgroups", "columns", "model") if name in summary
    ]
    for sentence in dict.fromkeys([*table["warnings"], *(s for p in parts for s in p["notes"])]):
        note(sentence)


def print_sentences(sentences: Iterable[str]) -> None:
    out = console()
    for sentence in sentences:
        out.print(printable(sentence), soft_wrap=not out.is_terminal)


def print_part(name: str, part: Plain) -> None:
    """Print a part's first sentence, then its tables."""
    print_sentences(part["headlines"][:1])
    if name == "subgroups":
        grids = [tables.findings(part["findings"])]
    elif name == "columns":
        grids = [
            tables.groups(part),
            tables.uncorrelated_pairs(part),
            tables.surprising_cells(part),
        ]
    else:
        grids = [
            tables.selected_groups(part),
            tables.findings(part["failures"], "Model fails where"),
        ]
    for grid in grids:
        if grid.rows:
            console().print("", _to_table(grid))
    if part.get("remainder"):
        print_sentences(["", part["remainder"]])


def _to_table(grid: tables.Grid) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for header in grid.headers:
        is_figure = header in grid.figures
        table.add_column(
            header, justify="right" if is_figure else "left", no_wrap=is_figure, overflow="fold"
        )
    for row in grid.rows:
        cells = (cell if isinstance(cell, str) else listing(cell, _MAX_NAMES) for cell in row)
        table.add_row(*(Text(printable(cell)) for cell in cells))
    return table
