"""The typed, encoded table that every engine starts from."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from crossgrain.core.arrays import Mask
from crossgrain.core.errors import InputError, check_choice
from crossgrain.core.seeds import Seed, sample_rows
from crossgrain.table import kinds
from crossgrain.table.cells import Cells, Labels, Moments
from crossgrain.table.containers import Container, Frame
from crossgrain.table.convert import promote_text, tidy_labels, to_codes, to_labels, to_values
from crossgrain.table.limits import MAX_LEVELS, check_shape
from crossgrain.table.schema import (
    LABELLED_KINDS,
    NUMERIC_KINDS,
    SECONDS_PER_DAY,
    Column,
    Kind,
    Schema,
    find_position,
)

ColumnTypes = Mapping[Any, str] | None


@dataclass(frozen=True)
class Table:
    """The cells of the columns in use, encoded as `Column` describes.

    `cells[i]` belongs to `columns[i]`. It may be a strided, read-only view of the caller's data:
    never write to it.
    """

    schema: Schema
    columns: tuple[Column, ...]
    cells: tuple[np.ndarray, ...]
    n_rows: int
    container: Container

    def __iter__(self) -> Iterator[tuple[Column, np.ndarray]]:
        return zip(self.columns, self.cells, strict=True)

    def is_missing(self, index: int) -> Mask:
        """Which cells of `columns[index]` are empty. An unseen label is not."""
        cells = self.cells[index]
        return np.isnan(cells) if self.columns[index].is_numeric else cells == -1

    def take(self, rows: np.ndarray) -> "Table":
        """Keep the rows that an array of indices or a mask selects."""
        n_rows = int(np.count_nonzero(rows)) if rows.dtype == bool else len(rows)
        return replace(self, cells=tuple(cells[rows] for cells in self.cells), n_rows=n_rows)

    def sample(self, limit: int, random_state: Seed) -> "Table":
        """Keep at most `limit` rows, drawn at random."""
        if self.n_rows <= limit:
            return self
        return self.take(sample_rows(self.n_rows, limit, random_state))

    def without(self, names: Collection[str]) -> "Table":
        """Set the named columns aside, as if the user had asked to ignore them."""
        columns = tuple(
            Column(column.name, column.position, Kind.IGNORE) if column.name in names else column
            for column in self.schema.columns
        )
        schema = Schema(columns, self.schema.named)
        cells = tuple(cells for column, cells in self if column.name not in names)
        return replace(self, schema=schema, columns=schema.used, cells=cells)


def container_of(data: Any) -> Container:
    """Name the library of the caller's data, also once it has been encoded."""
    return data.container if isinstance(data, Table) else Container.of(data)


def infer_table(data: Any, column_types: ColumnTypes = None) -> Table:
    """Decide the kind of each column of an array or frame, and encode those in use.

    A `Table` passes through, so that one estimator can hand its table to another.
    """
    if isinstance(data, Table):
        return data
    frame = Frame(data)
    check_shape(frame.n_rows, len(frame.names))
    chosen = chosen_kinds(frame.names, column_types)
    inferred = [
        infer_column(name, position, frame.cells(position), chosen.get(name))
        for position, name in enumerate(frame.names)
    ]
    schema = Schema(tuple(column for column, _ in inferred), frame.named)
    cells = tuple(cells for _, cells in inferred if cells is not None)
    return Table(schema, schema.used, cells, frame.n_rows, frame.container)


def encode(data: Any, schema: Schema, columns: Sequence[Column] | None = None) -> Table:
    """Encode new rows as a fitted table was, for `columns` or all the columns in use.

    Frames are matched by name, and may lack the other columns or have more. Arrays are matched
    by position.
    """
    wanted = schema.used if columns is None else tuple(columns)
    if isinstance(data, Table):
        cells_of = {column.name: cells for column, cells in data}
        return replace(data, columns=wanted, cells=tuple(cells_of[c.name] for c in wanted))
    frame = Frame(data)
    cells: list[np.ndarray] = []
    for column, position in zip(wanted, locate(frame, schema, wanted), strict=True):
        raw = frame.cells(position, column.time_zone)
        if column.is_numeric:
            cells.append(to_values(column.name, raw, column.kind))
        else:
            cells.append(to_codes(raw, column.levels))
    return Table(schema, wanted, tuple(cells), frame.n_rows, frame.container)


def locate(frame: Frame, schema: Schema, columns: Sequence[Column]) -> list[int]:
    """Find where fitted columns stand in new data."""
    if frame.named and schema.named:
        position_of_name = {name: position for position, name in enumerate(frame.names)}
        return [find_position(position_of_name, column.name) for column in columns]
    if len(frame.names) != len(schema.columns):
        raise InputError(
            f"X has {len(frame.names)} features, but the model is expecting "
            f"{len(schema.columns)} features as input."
        )
    return [column.position for column in columns]


def infer_column(
    name: str, position: int, cells: Cells, kind: Kind | None
) -> tuple[Column, np.ndarray | None]:
    """Describe and encode one column, as `kind` if the user chose one."""
    if isinstance(cells, Labels) and kind is None:
        cells = promote_text(cells)
    is_chosen = kind is not None
    if kind is None and not isinstance(cells, Labels):
        is_date = isinstance(cells, Moments)
        values = cells.values
        kind = kinds.kind_of_moments(values) if is_date else kinds.kind_of_numbers(name, values)
    if kind in NUMERIC_KINDS:
        values = to_values(name, cells, kind)
        if np.isnan(values[0]) and np.isnan(values).all():
            return Column(name, position, Kind.EMPTY), None
        is_count = kind is Kind.COUNT
        if is_count and is_chosen and (not kinds.is_whole(values) or (values < 0).any()):
            raise InputError(f"Column {name!r} is not a count: some cells are not 0, 1, 2, ...")
        whole = is_count or kinds.is_whole(values, SECONDS_PER_DAY if kind is Kind.DATE else 1)
        time_zone = cells.time_zone if isinstance(cells, Moments) else None
        return Column(name, position, kind, whole=whole, time_zone=time_zone), values
    if kind is None or kind in LABELLED_KINDS:
        labels, n_known = tidy_labels(to_labels(cells))
        kind = kind if kind and n_known else kinds.kind_of_labels(name, labels, n_known)
        if kind in LABELLED_KINDS:
            _check_levels(name, kind, len(labels.levels))
            column = Column(name, position, kind, tuple(labels.levels), labels.ordered)
            return column, labels.codes.astype(np.int16, copy=False)
    return Column(name, position, kind), None


def _check_levels(name: str, kind: Kind, n_levels: int) -> None:
    if kind is Kind.BOOLEAN and n_levels > 2:
        raise InputError(f"Column {name!r} is not a boolean: it has {n_levels:,} values.")
    if n_levels > MAX_LEVELS:
        raise InputError(f"Column {name!r} has {n_levels:,} labels; the limit is {MAX_LEVELS:,}.")


def chosen_kinds(names: list[str], column_types: ColumnTypes) -> dict[str, Kind]:
    """Check the user's kinds, and key them by column name."""
    if not column_types:
        return {}
    position_of_name = {name: position for position, name in enumerate(names)}
    chosen = {}
    for key, kind in column_types.items():
        check_choice(f"The kind of column {key!r}", kind, [option.value for option in Kind])
        chosen[names[find_position(position_of_name, key)]] = Kind(kind)
    return chosen
