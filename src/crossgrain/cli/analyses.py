"""Run the commands that analyse a table and report on it."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

import crossgrain
from crossgrain.cli import demo, terminal
from crossgrain.cli.options import ColumnOptions, RowOptions, RunOptions
from crossgrain.cli.session import check_destinations, read_input, running
from crossgrain.core.errors import InputError
from crossgrain.core.read_options import ReadOptions
from crossgrain.io import output_format, write_result
from crossgrain.report import Report, analyze
from crossgrain.report.report import check_page_name


@dataclass(frozen=True)
class Source:
    """A file, and how to take its rows and columns."""

    file: Path
    reading: ReadOptions
    columns: ColumnOptions
    rows: RowOptions

    def read(self, run: RunOptions) -> tuple[pl.DataFrame, dict[str, Any]]:
        """Return the rows, and the arguments that `analyze` and `compare` share."""
        read, columns = read_input(self.file, self.reading, self.columns)
        frame, notes = read.frame, [note for note in read.notes if note not in read.doubts]
        if self.rows.where is not None:
            frame = _filter_rows(frame, self.rows.where)
            notes.append(
                f"--where keeps {frame.height:,} of the file's {read.frame.height:,} rows. Row "
                "numbers count those alone."
            )
        return frame, {
            "weight": columns.weight,
            "unit": columns.unit,
            "time": self.rows.time,
            "ignore": columns.ignore,
            "keep": columns.keep,
            "column_types": columns.column_types(),
            "notes": notes,
            "warnings": list(read.doubts),
            "random_state": run.seed,
            "n_jobs": run.jobs,
        }

    def titled(self, title: str) -> str:
        return title if self.rows.where is None else f"{title}, where {self.rows.where}"

    def analyze(self, run: RunOptions, **question: Any) -> Report:
        frame, arguments = self.read(run)
        return analyze(frame, title=self.titled(self.file.name), **arguments, **question)


def _filter_rows(frame: pl.DataFrame, where: str) -> pl.DataFrame:
    try:
        kept = frame.filter(pl.sql_expr(where))
    except pl.exceptions.PolarsError as error:
        raise InputError(f"--where cannot be used: {str(error).splitlines()[0]}") from None
    if kept.is_empty():
        raise InputError(f"No row meets --where {where!r}.")
    return kept


def run_demo(output: Path, run: RunOptions) -> None:
    check_destinations([output], [])
    check_page_name(output)
    with running(run, with_model=True):
        report = analyze(
            demo.members(), "quit", title=demo.TITLE, random_state=run.seed, n_jobs=run.jobs
        )
        report.save(output)
    _announce(report, output, run)


def run_report(source: Source, question: Mapping[str, Any], output: Path, run: RunOptions) -> None:
    check_destinations([output], [source.file])
    check_page_name(output)
    with running(run, with_model=question.get("target") is not None):
        report = source.analyze(run, **question)
        report.save(output)
    _announce(report, output, run)


def run_part(
    part: str,
    source: Source,
    question: Mapping[str, Any],
    output: Path | None,
    save: Path | None,
    run: RunOptions,
) -> None:
    """Print one part of the analysis, and write its table and its estimator if asked to."""
    check_destinations([output, save], [source.file])
    if output is not None:
        output_format(output)
    with running(run, with_model=part == "model"):
        report = source.analyze(run, parts=[part], **question)
    summary = report.to_dict()
    terminal.print_notes(summary)
    estimator = getattr(report, "groups" if part == "columns" else part)
    if output is not None:
        write_result(estimator.to_frame(), output)
        terminal.note(f"Wrote {output}")
    if save is not None:
        crossgrain.save(estimator, save)
        terminal.note(f"Saved {save}")
    if run.json:
        print(report.to_json())
    else:
        terminal.print_part(part, summary)


def _announce(report: Report, output: Path, run: RunOptions) -> None:
    """Print what a page opens with."""
    terminal.print_notes(report.to_dict())
    if run.json:
        print(report.to_json())
    else:
        terminal.print_sentences(repr(report).split("\n"))
    terminal.note(f"Wrote {output}")
