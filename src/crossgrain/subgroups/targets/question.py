"""The vectors that turn a target into another question: a treatment, an exposure, a duration."""

import re
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from crossgrain.core.errors import InputError, unknown_name
from crossgrain.core.text import listing
from crossgrain.table import Column, Kind, Table, Target, encode_target
from crossgrain.table.cells import Cells, Labels, Numbers
from crossgrain.table.containers import Frame
from crossgrain.table.convert import promote_text, tidy_labels, to_codes, to_labels, to_values
from crossgrain.table.schema import SECONDS_PER_DAY, Level
from crossgrain.table.survival import is_survival, read_survival
from crossgrain.table.vectors import read_vector

_NO_EVENT = re.compile(r"[\d_ ]*(false|no|n|none|censored|alive|survived|active|stayed)|0", re.I)


class Question(NamedTuple):
    """Each vector is encoded as a target is. With a `duration`, the target is the event, 0 or 1."""

    treatment: Target | None = None
    control: Any = None
    exposure: Target | None = None
    duration: Target | None = None

    @property
    def is_plain(self) -> bool:
        return self.treatment is None and self.exposure is None and self.duration is None


PLAIN = Question()


def read_question(
    table: Table, y: Any, treatment: Any, control: Any, exposure: Any, duration: Any
) -> tuple[Table, Any, Question]:
    """Read vectors, or columns by name. Return the table without those, the target, and them."""
    vectors = {"treatment": treatment, "exposure": exposure, "duration": duration}
    if is_survival(y) and duration is None:
        y, vectors["duration"] = _event_and_time(y, table.n_rows)
    if exposure is not None and vectors["duration"] is not None:
        raise InputError("Give an exposure or a survival time, not both.")
    if control is not None and treatment is None:
        raise InputError("control names an arm of the treatment, but there is no treatment.")
    read = {what: _read(table, v, what) for what, v in vectors.items() if v is not None}
    named = [table.schema.find(v).name for v in vectors.values() if isinstance(v, str)]
    return table.without(named) if named else table, y, Question(control=control, **read)


def read_event(y: Any, table: Table, event: Any = None) -> Target:
    """Encode whether each row's event was seen, as 0 or 1. `event` is its label, if that is given.

    Of 1 and 2 the event is 2, as R's survival tables have it.
    """
    target = encode_target(y, table, "class")
    name, labels = target.column.name, target.column.levels
    if not target.is_class:
        target = _classes(name, Numbers(target.cells))
        labels = target.column.levels
    events = [label for label in labels if not _NO_EVENT.fullmatch(str(label))]
    if event is not None or labels == (1, 2):
        events = [find_label(2 if event is None else event, labels, "class")]
    if len(events) > 1:
        raise InputError(
            f"The event {name!r} must be True or 1 where it was seen and False or 0 elsewhere, but "
            f"holds {listing(labels, quote=repr)}. Name the event's label as target_class."
        )
    seen = np.array([*(label in events for label in labels), np.nan])[target.cells]
    notes = tuple(f"The event is {name} = {label!r}." for label in events if label != 1)
    return Target(Column(name, -1, Kind.COUNT, whole=True, notes=notes), seen)


def find_label(wanted: Any, labels: tuple[Level, ...], what: str) -> Level:
    """Find a label that the user named, by value or by spelling."""
    (code,) = to_codes(read_vector([wanted], 1, what), labels)
    if code < 0:
        raise unknown_name(what, wanted, labels)
    return labels[code]


def _event_and_time(y: Any, n_rows: int) -> tuple[Any, Any]:
    """The two fields or columns of a survival target, the event first."""
    events = read_survival(y, n_rows)[:, 0]
    if names := getattr(getattr(y, "dtype", None), "names", None):
        pair = [y[name].reshape(n_rows) for name in names]
    else:
        pair = [Frame(y).column(0), Frame(y).column(1)]
    cells = read_vector(pair[0], n_rows, "The target")
    is_first = isinstance(cells, Labels) or np.array_equal(cells.values, events, equal_nan=True)
    name = getattr(pair[not is_first], "name", None) or (names or ["event"] * 2)[not is_first]
    return Target(Column(str(name), -1, Kind.COUNT, whole=True), events), pair[is_first]


def _read(table: Table, vector: Any, what: str) -> Target:
    if isinstance(vector, str):
        column = table.schema.find(vector)
        name, cells = column.name, table.cells_of(column)
    elif isinstance(vector, Target):
        name, levels, kind = vector.column.name, vector.column.levels, vector.column.kind
        cells = Labels(vector.cells, levels) if levels else Numbers(vector.cells, kind)
    else:
        name = str(getattr(vector, "name", None) or what)
        cells = read_vector(vector, table, f"The {what}")
    if what == "treatment":
        return _classes(name, cells)
    cells = promote_text(cells)
    values, column = to_values(name, cells, Kind.NUMBER), Column(name, -1, Kind.NUMBER)
    if (values < 0).any():
        raise InputError(f"The {what} is negative in row {np.argmax(values < 0) + 1:,}.")
    if isinstance(cells, Numbers) and cells.kind is Kind.DURATION:
        notes = (f"“{name}” is counted in days.",)
        return Target(replace(column, notes=notes), values / SECONDS_PER_DAY)
    return Target(column, values)


def _classes(name: str, cells: Cells) -> Target:
    labels = tidy_labels(to_labels(cells))[0]
    return Target(Column(name, -1, Kind.CATEGORY, tuple(labels.levels)), labels.codes)


def as_numbers(target: Target) -> Target:
    """Take classes that are numbers as those numbers."""
    if not target.is_class:
        return target
    column = target.column
    values = to_values(column.name, Labels(target.cells, column.levels), Kind.NUMBER)
    return Target(Column(column.name, -1, Kind.NUMBER, notes=column.notes), values)
