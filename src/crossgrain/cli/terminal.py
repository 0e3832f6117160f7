"""Print a report's summary: results to standard output, notes to standard error."""

import sys
from collections.abc import Iterable

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from crossgrain.core.text import listing, printable
from crossgrain.report import tables
from crossgrain.report.plain import Plain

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
    searched = summary.get("subgroups", {}).get("notes", ())
    problems = [
        problem["sentence"] for problem in table.get("problems", ()) if not problem["items"]
    ]
    for sentence in (*problems, *table["notes"], *searched):
        note(sentence)


def print_sentences(sentences: Iterable[str]) -> None:
    out = console()
    for sentence in sentences:
        out.print(printable(sentence), soft_wrap=not out.is_terminal)


def print_part(name: str, summary: Plain) -> None:
    """Print a part's first sentences, then its tables."""
    part = summary[name]
    print_sentences([effect["sentence"] for effect in part.get("effects", ())])
    print_sentences(part["headlines"][: None if name == "columns" else 1])
    if name == "subgroups":
        listings = [tables.findings(part["findings"])]
    elif name == "columns":
        problems = (p for p in summary["table"]["problems"] if p["items"])
        listings = [tables.groups(part), *map(tables.problem, problems)]
    else:
        failures = tables.findings(part["failures"], "The model is wrong where")
        listings = [tables.drivers(summary["drivers"]), failures]
    print_listings(listings)
    if part.get("remainder"):
        print_sentences(["", part["remainder"]])


def print_listings(listings: Iterable[tables.Listing]) -> None:
    for each in listings:
        if each.rows:
            console().print("", _to_table(each))


def _to_table(listed: tables.Listing) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for header in listed.headers:
        is_figure = header in listed.figures
        table.add_column(
            header, justify="right" if is_figure else "left", no_wrap=is_figure, overflow="fold"
        )
    for row in listed.rows:
        cells = (cell if isinstance(cell, str) else listing(cell, _MAX_NAMES) for cell in row)
        table.add_row(*(Text(printable(cell)) for cell in cells))
    return table
