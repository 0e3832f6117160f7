"""Run the commands that write a user's table back with more in it."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

import crossgrain
from crossgrain.cli import terminal
from crossgrain.cli.options import ColumnOptions, RunOptions
from crossgrain.cli.session import check_destination, running
from crossgrain.core.errors import InputError
from crossgrain.core.read_options import ReadOptions
from crossgrain.core.text import plural
from crossgrain.io import output_format, read_file, write_table
from crossgrain.report.reading import describe_table
from crossgrain.report.section import plain
from crossgrain.table.roles import assign_roles


def run_impute(
    file: Path, output: Path, columns: ColumnOptions, reading: ReadOptions, run: RunOptions
) -> None:
    check_destination(output, file)
    output_format(output)
    with running(run):
        read = read_file(file, reading, columns.kinds_to_read())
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
        model = crossgrain.CrossCat(random_state=run.seed, n_jobs=run.jobs).fit(roles.features)
        write_table(read, output, filled=model.impute(read.frame))
    table = describe_table(roles, read.notes).summary
    terminal.print_notes({"table": plain(table)})
    counts = {
        column.name: int(np.count_nonzero(roles.features.is_missing(index)))
        for index, column in enumerate(roles.features.columns)
    }
    counts = {name: count for name, count in counts.items() if count}
    done = f"Filled {plural(sum(counts.values()), 'cell')} in {plural(len(counts), 'column')}."
    _announce(done, {"filled": counts}, output, run)


def run_apply(saved: Path, file: Path, output: Path, reading: ReadOptions, run: RunOptions) -> None:
    check_destination(output, file, saved)
    output_format(output)
    with running(run):
        model = crossgrain.load(saved)
        read = read_file(file, reading, fitted=getattr(model, "schema_", None))
        added = _new_columns(model, read.frame)
        write_table(read, output, appended=added)
    for sentence in read.notes:
        terminal.note(sentence)
    done = f"Added {plural(len(added), 'column')} to {plural(read.frame.height, 'row')}."
    _announce(done, {"added": list(added), "n_rows": read.frame.height}, output, run)


def _new_columns(model: Any, frame: pl.DataFrame) -> dict[str, Any]:
    if hasattr(model, "predict"):
        added = {"prediction": np.asarray(model.predict(frame)).tolist()}
        if hasattr(model, "predict_proba"):
            probabilities = np.asarray(model.predict_proba(frame)).T
            names = (f"probability of {label}" for label in model.classes_)
            added |= dict(zip(names, probabilities, strict=True))
        return added
    if hasattr(model, "subgroups_"):
        if not model.subgroups_:
            raise InputError("The model holds no subgroups, so there is nothing to add.")
        return {subgroup.description: subgroup.mask(frame) for subgroup in model.subgroups_}
    raise InputError(f"A {type(model).__name__} gives neither subgroups nor predictions.")


def _announce(sentence: str, result: dict[str, Any], output: Path, run: RunOptions) -> None:
    if run.json:
        print(json.dumps({"output": str(output), **result}, indent=1))
    else:
        terminal.print_sentences([sentence])
    terminal.note(f"Wrote {output}")
