"""The typed, encoded table that every engine starts from."""

import warnings
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from crossgrain.core.arrays import Mask
from crossgrain.core.errors import InputError, check_choice
from crossgrain.core.seeds import Seed, sample_rows
from crossgrain.core.text import listing
from crossgrain.table.cells import Cells, Labels, Numbers, plain_level
from crossgrain.table.codes import find_codes
from crossgrain.table.containers import Container, Frame
from crossgrain.table.convert import promote_text
from crossgrain.table.kinds.base import Profile
from crossgrain.table.limits import check_shape
from crossgrain.table.schema import KINDS, MISSING, Column, Kind, Schema, find_position

ColumnTypes = Mapping[Any, Any] | None


@dataclass(frozen=True)
class Table:
    """The cells of the columns in use, encoded as `Column` describes.

    `cells[i]` belongs to `columns[i]`. It may be a strided, read-only view of the caller's data:
    never write to it.

    Attributes
    ----------
    raw
        The cells as they came, by name, of the columns that are set aside (one may be the unit)
        and of new rows of a multiple choice (whose items may come in new combinations).
    index
        The labels of the rows of a pandas frame.
    declared
        What the user chose in `column_types`, by name.
    """

    schema: Schema
    columns: tuple[Column, ...]
    cells: tuple[np.ndarray, ...]
    n_rows: int
    container: Container
    raw: Mapping[str, Cells] = field(default_factory=dict)
    index: Any = None
    declared: Mapping[str, Any] = field(default_factory=dict)

    def __iter__(self) -> Iterator[tuple[Column, np.ndarray]]:
        return zip(self.columns, self.cells, strict=True)

    def is_missing(self, index: int) -> Mask:
        """Which cells of `columns[index]` are empty. An unseen label is not."""
        cells = self.cells[index]
        return np.isnan(cells) if self.columns[index].is_numeric else cells == MISSING

    def take(self, rows: np.ndarray) -> "Table":
        """Keep the rows that an array of indices or a mask selects."""
        n_rows = int(np.count_nonzero(rows)) if rows.dtype == bool else len(rows)
        raw = {name: type(old)(old[0][rows], *old[1:]) for name, old in self.raw.items()}
        cells = tuple(cells[rows] for cells in self.cells)
        return replace(self, cells=cells, n_rows=n_rows, raw=raw, index=None)

    def sample(self, limit: int, random_state: Seed) -> "Table":
        """Keep at most `limit` rows, drawn at random."""
        if self.n_rows <= limit:
            return self
        return self.take(sample_rows(self.n_rows, limit, random_state))

    def without(self, names: Collection[str]) -> "Table":
        """Set the named input columns aside, as if the user had asked to ignore them."""
        every = tuple(
            Column(column.name, column.position, Kind.IGNORE) if column.name in names else column
            for column in self.schema.columns
        )
        raw = {c.name: self.cells_of(c) for c in self.columns if c.name in names}
        columns = tuple(column for column in self.columns if column.source not in names)
        cells = tuple(cells for column, cells in self if column.source not in names)
        schema = Schema(every, self.schema.named)
        return replace(self, schema=schema, columns=columns, cells=cells, raw={**self.raw, **raw})

    def with_parts(self) -> "Table":
        """Add each date's hour, weekday and month, and put its items in place of a multiple choice.

        Which parts there are depends on the fitted columns alone, and not on these rows.
        """
        return self if any(column.part for column in self.columns) else self._with_parts

    @cached_property
    def _with_parts(self) -> "Table":
        pairs = [(part, c) for c in self.columns for part in KINDS[c.kind].parts(c)]
        pairs = [(part, c) for part, c in pairs if part is c or part.name not in self._place_of]
        parted = self.select([replace(part, origin=c) if part.part else part for part, c in pairs])
        replaced = {c.name: self.cells_of(c) for c in self.columns if c.kind is Kind.MULTI}
        return replace(parted, raw={**self.raw, **replaced})

    def select(self, columns: Sequence[Column]) -> "Table":
        """Keep some columns, which may be derived from those here."""
        cells_of, parts_of = {}, defaultdict(list)
        for column in columns:
            if column.name in self._place_of:
                place = self._place_of[column.name]
                own, cells = self.columns[place], self.cells[place]
                cells_of[column.name] = (
                    own.amounts(cells) if own.is_labelled and column.is_numeric else cells
                )
            elif column.part is None:
                cells_of[column.name] = KINDS[column.kind].encode(column, self.raw[column.name])
            else:
                parts_of[self.schema.columns[column.position]].append(column)
        for source, parts in parts_of.items():
            derived = KINDS[source.kind].derive(source, self.cells_of(source), parts)
            cells_of |= {part.name: cells for part, cells in zip(parts, derived, strict=True)}
        return replace(self, columns=tuple(columns), cells=tuple(cells_of[c.name] for c in columns))

    def cells_of(self, column: Column) -> Cells:
        """Return the plain cells of an input column, also of one that is set aside."""
        if column.name in self.raw:
            return self.raw[column.name]
        cells = self.cells[self._place_of[column.name]]
        form = Kind.NUMBER if column.kind is Kind.COUNT else column.kind
        return Labels(cells, column.levels) if column.is_labelled else Numbers(cells, form)

    @cached_property
    def _place_of(self) -> dict[str, int]:
        return {column.name: place for place, column in enumerate(self.columns)}


def container_of(data: Any) -> Container:
    """Name the library of the caller's data, also once it has been encoded."""
    return data.container if isinstance(data, Table) else Container.of(data)


def infer_table(data: Any, column_types: ColumnTypes = None, target: str | None = None) -> Table:
    """Decide the kind of each column of an array or frame, and encode those in use.

    A `Table` passes through, so that one estimator can hand its table to another, except for the
    columns that `column_types` reads otherwise. That may also have an entry for the `target`, which
    `encode_target` then follows.
    """
    if isinstance(data, Table):
        chosen = _by_name(data.schema.names, column_types, [target, *data.declared])
        new = [
            c
            for c in data.schema.columns
            if not _is_same(chosen.get(c.name), data.declared.get(c.name))
        ]
        if not new:
            return data
        cells_of = {column.name: cells for column, cells in data}
        inferred = {c.name: (c, cells_of.get(c.name)) for c in data.schema.columns}
        raw = {**data.raw, **{column.name: data.cells_of(column) for column in new}}
        inferred |= {
            c.name: infer_column(c.name, c.position, raw[c.name], chosen[c.name]) for c in new
        }
        return _filled(replace(data, declared={**data.declared, **chosen}), inferred, raw)
    frame = Frame.of(data)
    check_shape(frame.n_rows, len(frame.names))
    chosen = _by_name(frame.names, column_types, [target])
    inferred, raw = {}, {}
    for position, (name, cells) in enumerate(zip(frame.names, frame.all_cells(), strict=True)):
        inferred[name] = infer_column(name, position, cells, chosen.get(name))
        if inferred[name][1] is None:
            raw[name] = cells
    for column, values in find_codes([(c, x) for c, x in inferred.values() if x is not None]):
        if column.name not in chosen:
            raw[column.name] = Numbers(values)
            profile = Profile(column.name, column.position, Numbers(values), numbers_things=True)
            inferred[column.name] = _recognise(profile)
    empty = Table(
        Schema((), frame.named), (), (), frame.n_rows, frame.container, {}, frame.index, chosen
    )
    return _filled(empty, inferred, raw)


def _is_same(chosen: Any, declared: Any) -> bool:
    return chosen is None or np.array_equal(chosen, declared)


def _filled(
    table: Table, inferred: Mapping[str, tuple[Column, np.ndarray | None]], raw: dict[str, Cells]
) -> Table:
    schema = Schema(tuple(column for column, _ in inferred.values()), table.schema.named)
    cells = tuple(cells for _, cells in inferred.values() if cells is not None)
    raw = {name: plain for name, plain in raw.items() if inferred[name][1] is None}
    return replace(table, schema=schema, columns=schema.used, cells=cells, raw=raw)


def encode(
    data: Any, schema: Schema, columns: Sequence[Column] | None = None, warn: bool = True
) -> Table:
    """Encode new rows as a fitted table was, for `columns` or all the columns in use.

    Frames are matched by name, and may lack the other columns or have more. Arrays are matched
    by position. `columns` may be derived ones.
    """
    wanted = schema.used if columns is None else tuple(columns)
    if isinstance(data, Table):
        return data.select(wanted)
    frame = Frame.of(data)
    sources = tuple(
        {c.source: schema.columns[c.position] if c.part else c for c in wanted}.values()
    )
    encoded, raw = [], {}
    for column, position in zip(sources, locate(frame, schema, sources), strict=True):
        cells = frame.cells(position, column.time_zone)
        encoded.append(KINDS[column.kind].encode(column, cells))
        if column.kind is Kind.MULTI:
            raw[column.name] = cells
    table = Table(schema, sources, tuple(encoded), frame.n_rows, frame.container, raw, frame.index)
    if warn and (strange := [column.name for column, cells in table if _is_strange(column, cells)]):
        warnings.warn(
            f"Most cells of {listing(strange, 6)} are empty or hold labels that the fit never saw.",
            stacklevel=2,
        )
    return table.select(wanted)


def _is_strange(column: Column, cells: np.ndarray) -> bool:
    """Whether under half as many new cells are usable as in the fit, in enough rows to tell."""
    some = cells[:: len(cells) // 1024 | 1]
    lost = np.isnan(some) if column.is_numeric else some == MISSING if column.items else some < 0
    expected = column.filled * len(some)
    return bool(expected >= 5 and np.count_nonzero(~lost) < expected / 2)


def locate(frame: Frame, schema: Schema, columns: Sequence[Column]) -> list[int]:
    """Find where fitted columns stand in new data."""
    if frame.named and schema.named:
        position_of_name = {name: position for position, name in enumerate(frame.names)}
        return [find_position(position_of_name, column.source) for column in columns]
    if len(frame.names) != len(schema.columns):
        raise InputError(
            f"X has {len(frame.names)} features, but the model is expecting "
            f"{len(schema.columns)} features as input."
        )
    return [column.position for column in columns]


def infer_column(
    name: str, position: int, cells: Cells, chosen: Any = None
) -> tuple[Column, np.ndarray | None]:
    """Describe and encode one column, as `chosen` says if the user gave it a type."""
    if chosen is None:
        return _recognise(Profile(name, position, promote_text(cells)))
    if (kind := _kind_of(name, chosen)) is None:
        profile = Profile(name, position, promote_text(cells), special=list(chosen["special"]))
        kind = Kind.NUMBER if profile.form is Kind.CATEGORY else profile.form
    else:
        order = None if isinstance(chosen, str) else list(map(plain_level, chosen))
        profile = Profile(name, position, cells, True, order)
    is_empty = Column(name, position, kind).is_used and KINDS[Kind.EMPTY].recognises(profile)
    return KINDS[Kind.EMPTY if is_empty else kind].fit(profile)


def _recognise(profile: Profile) -> tuple[Column, np.ndarray | None]:
    return next(rules for rules in KINDS.values() if rules.recognises(profile)).fit(profile)


def chosen_kinds(names: list[str], column_types: ColumnTypes) -> dict[str, Kind]:
    """Check the user's kinds, and key them by column name."""
    kinds = {name: _kind_of(name, chosen) for name, chosen in _by_name(names, column_types).items()}
    return {name: kind for name, kind in kinds.items() if kind is not None}


def _by_name(
    names: list[str], column_types: ColumnTypes, others: Collection[str | None] = ()
) -> dict[str, Any]:
    """Key the user's entries by column name. They may also speak of `others`."""
    position_of = {name: position for position, name in enumerate(names)}
    return {
        str(key) if str(key) in others else names[find_position(position_of, key)]: chosen
        for key, chosen in (column_types or {}).items()
    }


def _kind_of(name: str, chosen: Any) -> Kind | None:
    """Read one entry of `column_types`. One that only lists special values chooses no kind."""
    if isinstance(chosen, Mapping):
        if set(chosen) != {"special"} or not isinstance(chosen["special"], list | tuple):
            raise InputError(f"List the special values of {name!r} as {{'special': [-1, 999]}}.")
        return None
    if isinstance(chosen, list | tuple | np.ndarray):
        return Kind.ORDINAL
    check_choice(f"The kind of column {name!r}", chosen, [option.value for option in Kind])
    return Kind(chosen)
