"""Run the commands that analyse a table and report on it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import polars as pl

import crossgrain
from crossgrain.cli import terminal
from crossgrain.cli.options import ColumnOptions, RunOptions
from crossgrain.cli.session import check_destination, running
from crossgrain.core import progress
from crossgrain.core.read_options import ReadOptions
from crossgrain.io import output_format, read_file, write_result
from crossgrain.report import Report, analyze

_DEMO_CREDIT = (
    "The table is the Breast Cancer Wisconsin (Diagnostic) data of Wolberg, Street and "
    "Mangasarian, as scikit-learn ships it: measurements of cell nuclei in 569 tumours."
)


def run_demo(output: Path, run: RunOptions) -> None:
    from sklearn.datasets import load_breast_cancer

    check_destination(output)
    tumours = load_breast_cancer()
    table = pl.DataFrame(tumours.data, schema=tumours.feature_names.tolist())
    with running(run):
        report = analyze(
            table.with_columns(diagnosis=tumours.target_names[tumours.target]),
            "diagnosis",
            title="Breast cancer diagnoses",
            notes=[_DEMO_CREDIT],
            random_state=run.seed,
            n_jobs=run.jobs,
        )
        report.save(output)
    _announce(report, output, run)


def run_report(
    file: Path,
    output: Path,
    columns: ColumnOptions,
    reading: ReadOptions,
    run: RunOptions,
    target: str | None,
    search: Mapping[str, Any],
) -> None:
    check_destination(output, file)
    with running(run):
        report = _analyze_file(file, columns, reading, run, target=target, search=search)
        report.save(output)
    _announce(report, output, run)


def run_part(
    part: str,
    file: Path,
    output: Path | None,
    columns: ColumnOptions,
    reading: ReadOptions,
    run: RunOptions,
    target: str | None = None,
    save: Path | None = None,
    search: Mapping[str, Any] | None = None,
) -> None:
    """Print one part of the analysis, and write its table and its estimator if asked to."""
    if output is not None:
        check_destination(output, file)
        output_format(output)
    if save is not None:
        check_destination(save, file)
    with running(run):
        report = _analyze_file(
            file, columns, reading, run, target=target, search=search, parts=[part]
        )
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
        terminal.print_part(part, summary[part])


def _analyze_file(
    file: Path, columns: ColumnOptions, reading: ReadOptions, run: RunOptions, **what: Any
) -> Report:
    with progress.stage("Reading the file"):
        read = read_file(file, reading, columns.kinds_to_read())
    return analyze(
        read.frame,
        weight=columns.weight,
        unit=columns.unit,
        ignore=columns.ignore,
        keep=columns.keep,
        column_types=columns.column_types(),
        title=file.name,
        notes=read.notes,
        random_state=run.seed,
        n_jobs=run.jobs,
        **what,
    )


def _announce(report: Report, output: Path, run: RunOptions) -> None:
    summary = report.to_dict()
    terminal.print_notes(summary)
    if run.json:
        print(report.to_json())
    else:
        terminal.print_sentences(f"- {sentence}" for sentence in summary["summary"])
    terminal.note(f"Wrote {output}")
