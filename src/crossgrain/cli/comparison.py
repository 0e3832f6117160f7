"""Run the command that compares two tables, or two periods of one."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import polars as pl

import crossgrain
from crossgrain.cli import terminal
from crossgrain.cli.analyses import Source, check_page, filter_rows
from crossgrain.cli.options import RunOptions
from crossgrain.cli.session import check_destination, read_input, running
from crossgrain.core.errors import InputError, unknown_name
from crossgrain.core.text import listing, plural
from crossgrain.report import tables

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
    files, rows = [source.file for source in sources], sources[0].rows
    if (by is None) == (len(files) == 1):
        raise InputError("Give two files, or one file and --by with the column of its two periods.")
    check_page(output, *files)
    if save is not None:
        check_destination(save, *files)
        if asked["target"] is None:
            raise InputError("--save keeps segments, and those need a --target.")
        if output.expanduser().resolve() == save.expanduser().resolve():
            raise InputError(f"-o and --save both name {str(save)!r}. Give each a file of its own.")
    with running(run):
        reads, options = zip(
            *(read_input(s.file, s.reading, s.columns) for s in sources), strict=True
        )
        frames, columns = [read.frame for read in reads], options[0]
        if rows.where is not None:
            frames = [filter_rows(frame, rows.where) for frame in frames]
        periods = [file.name for file in files]
        periods = list(map(str, files)) if len(set(periods)) < len(files) else periods
        title = " against ".join(periods[::-1]) if by is None else f"{periods[0]}, by {by}"
        doubts = list(dict.fromkeys(doubt for read in reads for doubt in read.doubts))
        notes = list(dict.fromkeys(n for read in reads for n in read.notes if n not in doubts))
        if by is not None:
            if by in (*asked.values(), columns.weight, columns.unit):
                raise InputError(f"Column {by!r} cannot be the period and have another role too.")
            if n_empty := by in frames[0].columns and frames[0][by].null_count():
                doubts.append(f"Left out: {plural(n_empty, 'row')} with no “{by}”.")
            periods, frames = _split(frames[0], by)
        report = crossgrain.compare(
            frames[0],
            frames[1],
            **asked,
            weight=columns.weight,
            unit=columns.unit,
            time=rows.time,
            ignore=columns.ignore,
            keep=columns.keep,
            column_types={k: kind for k, kind in columns.column_types().items() if k != by},
            periods=periods,
            title=title + (f", where {rows.where}" if rows.where else ""),
            notes=notes,
            warnings=doubts,
            random_state=run.seed,
            n_jobs=run.jobs,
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
        terminal.print_grids([tables.segments(segments), tables.shifts(told["shifts"])])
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
        raise InputError(
            f"--by needs a column with two periods, but {by!r} has {plural(len(values), 'value')}"
            f"{': ' * bool(values)}{listing(values, quote=str)}."
            + " Choose two with --where."
            * (len(values) > 2)
        )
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
