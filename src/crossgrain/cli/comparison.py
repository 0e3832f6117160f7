"""Run the command that compares two tables, or two periods of one."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import polars as pl

import crossgrain
from crossgrain.cli import terminal
from crossgrain.cli.analyses import Source
from crossgrain.cli.options import RunOptions
from crossgrain.cli.session import check_destinations, running
from crossgrain.core.errors import InputError, unknown_name
from crossgrain.core.text import listing, plural
from crossgrain.report import tables
from crossgrain.report.report import check_page_name

_EARLIER = re.compile(r"\b(before|pre|old|prev|previous|prior|last|past|baseline|control)\b", re.I)
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]


def run_compare(
    sources: Sequence[Source],
    by: str | None,
    asked: Mapping[str, Any],
    output: Path,
    save: Path | None,
    run: RunOptions,
) -> None:
    files = [source.file for source in sources]
    if (by is None) == (len(files) == 1):
        raise InputError("Give two files, or one file and --by with the column of its two periods.")
    check_destinations([output, save], files)
    check_page_name(output)
    if save is not None and asked["target"] is None:
        raise InputError("--save keeps segments, and those need a --target.")
    with running(run):
        frames, each = map(list, zip(*(source.read(run) for source in sources), strict=True))
        arguments = each[0] | {
            key: [*dict.fromkeys(each[0][key] + each[-1][key])] for key in ("notes", "warnings")
        }
        if by is None:
            names = [file.name for file in files]
            periods = list(map(str, files)) if names[0] == names[1] else names
            title = " against ".join(periods[::-1])
        else:
            if by in (*asked.values(), arguments["weight"], arguments["unit"]):
                raise InputError(f"Column {by!r} cannot be the period and have another role too.")
            if n_empty := by in frames[0].columns and frames[0][by].null_count():
                arguments["warnings"].append(f"Left out: {plural(n_empty, 'row')} with no “{by}”.")
            arguments["column_types"].pop(by, None)
            (periods, frames), title = _split(frames[0], by), f"{files[0].name}, by {by}"
        title = sources[0].titled(title)
        report = crossgrain.compare(
            frames[0], frames[1], periods=periods, title=title, **asked, **arguments
        )
        report.save(output)
    told = report.to_dict()["comparison"]
    for sentence in told["notes"]:
        terminal.note(sentence)
    if run.json:
        print(report.to_json())
    else:
        terminal.print_sentences(repr(report).split("\n"))
        segments = told["segments"] * (len(told["segments"]) > 1)
        terminal.print_listings([tables.segments(segments), tables.shifts(told["shifts"])])
    terminal.note(f"Wrote {output}")
    if save is not None:
        crossgrain.save(report.comparison, save)
        terminal.note(f"Saved {save}")


def _split(frame: pl.DataFrame, by: str) -> tuple[list[str], list[pl.DataFrame]]:
    """The names and the rows of a column's two periods, the earlier first."""
    if by not in frame.columns:
        raise unknown_name("column", by, frame.columns)
    column = frame[by]
    values = column.drop_nulls().unique().sort().to_list()
    if len(values) != 2:
        has = f"{plural(len(values), 'value')}: {listing(values, quote=str)}".removesuffix(": ")
        remedy = " Choose two with --where." if len(values) > 2 else ""
        raise InputError(f"--by needs a column with two periods, but {by!r} has {has}.{remedy}")
    if column.dtype in (pl.String, pl.Categorical):
        values.sort(key=_place_in_time)
    return list(map(str, values)), [frame.filter(column == value).drop(by) for value in values]


def _place_in_time(label: str) -> tuple[Any, ...]:
    """Order such labels as "before", "Q4 2023", "March" and "week 9"."""
    words = re.findall(r"[^\W\d_]+|\d+", label.casefold())
    numbers = [int(word) for word in words if word.isdecimal()]
    months = [_MONTHS.index(word[:3]) for word in words if word[:3] in _MONTHS]
    years = [number for number in numbers if number > 1000]
    return not _EARLIER.search(" ".join(words)), years, months, numbers, label
