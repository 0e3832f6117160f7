"""Run the commands that write a user's table back with more in it."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

import crossgrain
from crossgrain.cli import terminal
from crossgrain.cli.options import ColumnOptions, RunOptions
from crossgrain.cli.session import check_destinations, read_input, running
from crossgrain.core.errors import InputError
from crossgrain.core.read_options import ReadOptions
from crossgrain.core.text import plural
from crossgrain.io import output_format, read_file, write_table
from crossgrain.report.reading import describe_table
from crossgrain.table.roles import assign_roles


def run_impute(
    file: Path,
    output: Path,
    columns: ColumnOptions,
    reading: ReadOptions,
    run: RunOptions,
    draws: int | None = None,
) -> None:
    if draws is not None and draws < 1:
        raise InputError(f"--draws must be at least 1, not {draws}.")
    numbers = [str(number + 1).zfill(len(str(draws))) for number in range(draws or 0)]
    outputs = [output.with_name(f"{output.stem}-{n}{output.suffix}") for n in numbers] or [output]
    check_destinations(outputs, [file])
    output_format(output)
    with running(run):
        read, columns = read_input(file, reading, columns)
        nested = [name for name, dtype in read.frame.schema.items() if dtype.is_nested()]
        roles = assign_roles(
            read.frame,
            weight=columns.weight,
            unit=columns.unit,
            ignore=[*columns.ignore, *nested],
            keep=columns.keep,
            column_types=columns.column_types(),
            find_units=False,
        )
        model = crossgrain.Imputer(blanks="keep", random_state=run.seed, n_jobs=run.jobs)
        model.fit(roles.features)
        tables = model.draws(read.frame, draws) if draws else [model.transform(read.frame)]
        for path, filled in zip(outputs, tables, strict=True):
            write_table(read, path, filled=filled)
    terminal.print_notes({"table": describe_table(roles, read.notes)})
    for blanks in model.blanks_:
        terminal.note(f"{blanks} Those cells stay empty." if blanks.inapplicable else str(blanks))
    if not draws:
        terminal.note("Best guesses make relations look too strong: for estimates, use --draws 20.")
    _announce_filled(read.frame, tables[0], outputs, run)


def run_apply(saved: Path, file: Path, output: Path, reading: ReadOptions, run: RunOptions) -> None:
    check_destinations([output], [file, saved])
    output_format(output)
    with running(run):
        model = crossgrain.load(saved)
        read = read_file(file, reading, fitted=getattr(model, "schema_", None))
        filled = model.transform(read.frame) if hasattr(model, "draws") else None
        added = _new_columns(model, read.frame) if filled is None else {}
        write_table(read, output, filled=filled, appended=added)
    for sentence in read.notes:
        terminal.note(sentence)
    if filled is not None:
        return _announce_filled(read.frame, filled, [output], run)
    done = f"Added {plural(len(added), 'column')} to {plural(read.frame.height, 'row')}."
    _announce(done, {"added": list(added), "n_rows": read.frame.height}, [output], run)


def _new_columns(model: Any, frame: pl.DataFrame) -> dict[str, Any]:
    if hasattr(model, "predict"):
        added = {"prediction": np.asarray(model.predict(frame)).tolist()}
        if hasattr(model, "predict_proba"):
            probabilities = np.asarray(model.predict_proba(frame)).T
            names = (f"probability of {label}" for label in model.classes_)
            added |= dict(zip(names, probabilities, strict=True))
        return added
    if hasattr(model, "segments_"):
        return {segment.description: segment.mask(frame) for segment in model.segments_}
    if hasattr(model, "subgroups_"):
        if not model.subgroups_:
            raise InputError("The model holds no subgroups, so there is nothing to add.")
        return {subgroup.description: subgroup.mask(frame) for subgroup in model.subgroups_}
    raise InputError(f"A {type(model).__name__} gives neither subgroups nor predictions.")


def _announce_filled(old: pl.DataFrame, new: Any, outputs: list[Path], run: RunOptions) -> None:
    counts = {column.name: column.null_count() - new[column.name].null_count() for column in old}
    counts = {name: count for name, count in counts.items() if count}
    done = f"Filled {plural(sum(counts.values()), 'cell')} in {plural(len(counts), 'column')}."
    _announce(done, {"filled": counts}, outputs, run)


def _announce(sentence: str, result: dict[str, Any], outputs: list[Path], run: RunOptions) -> None:
    if len(outputs) > 1:
        result["outputs"] = list(map(str, outputs))
    if run.json:
        print(json.dumps({"output": str(outputs[0]), **result}, indent=1))
    else:
        terminal.print_sentences([sentence])
    terminal.note(f"Wrote {outputs[0]}" + (f" to {outputs[-1]}" if len(outputs) > 1 else ""))
