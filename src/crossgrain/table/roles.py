"""Give each column its role: feature, target, weight, unit, or set aside for a stated reason."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from crossgrain.core.arrays import Floats, Ints
from crossgrain.core.errors import InputError
from crossgrain.core.seeds import Seed, sample_rows, spawn_generators
from crossgrain.table.cells import Numbers
from crossgrain.table.containers import Frame
from crossgrain.table.leakage import find_copies
from crossgrain.table.limits import check_shape
from crossgrain.table.schema import Kind, Schema, find_position
from crossgrain.table.structure import Structure as Structure
from crossgrain.table.structure import find_structure as find_structure
from crossgrain.table.table import ColumnTypes, Table, infer_table
from crossgrain.table.vectors import Target, encode_target, encode_weights

_REASONS = {
    Kind.IDENTIFIER: "an identifier",
    Kind.TEXT: "free text",
    Kind.CONSTANT: "the same in every row",
    Kind.EMPTY: "empty",
    Kind.IGNORE: "ignored on request",
}


@dataclass(frozen=True)
class Roles:
    """A table ready for the analyses.

    Attributes
    ----------
    features
        Every column that has no other role.
    reasons
        Why each other column is not a feature, by name.
    copies
        The columns that were left out because they all but copy the target.
    distinct_rows
        Every row's index or, where `units` are the sets of exact copies, the first of each set.
    names
        The column that has each role.
    notes
        One sentence for the unit and one for the time, if they were found and not given.
    """

    frame: Frame
    features: Table
    target: Target | None
    weight: str | None
    weights: Floats | None
    unit: str | None
    units: Ints | None
    distinct_rows: Ints
    copies: list[str]
    reasons: dict[str, str]
    time: Floats | None
    time_name: str | None
    names: dict[str, str]
    notes: tuple[str, ...]

    def with_target(self) -> Table:
        """Return the features and the target as one table."""
        if self.target is None:
            return self.features
        name, features = self.target.column.name, self.features
        column = replace(self.target.column, position=self.frame.names.index(name))
        every = tuple(column if other.name == name else other for other in features.schema.columns)
        schema = Schema(every, features.schema.named)
        cells_of = {other.name: cells for other, cells in features} | {name: self.target.cells}
        cells = tuple(cells_of[other.name] for other in schema.used)
        return replace(features, schema=schema, columns=schema.used, cells=cells)

    def vector(self, role: str) -> Any:
        """Return the column that has a role, such as "treatment", as the caller holds it."""
        name = self.names.get(role)
        return None if name is None else self.frame.column(self.frame.names.index(name))

    def sample_rows(self, limit: int, random_state: Seed) -> Ints:
        """Return the distinct rows or, past `limit`, a random sample of them, in order."""
        (generator,) = spawn_generators(random_state, 1)
        return self.distinct_rows[sample_rows(len(self.distinct_rows), limit, generator)]


def assign_roles(
    data: Any,
    target: object = None,
    *,
    weight: object = None,
    unit: object = None,
    ignore: Iterable[object] = (),
    keep: Iterable[object] = (),
    column_types: ColumnTypes = None,
    find_units: bool = True,
    time: object = None,
    others: Mapping[str, object] | None = None,
) -> Roles:
    """Encode a table for `analyze`, whose docstring explains the arguments.

    `others` names the columns with further roles, such as "treatment". They are no features.
    """
    frame = Frame.of(data)
    check_shape(frame.n_rows, len(frame.names))
    position_of = {name: position for position, name in enumerate(frame.names)}

    def name_of(key: object) -> str:
        return frame.names[find_position(position_of, key)]

    named = {"target": target, "weight": weight, "unit": unit, **(others or {})}
    role = {
        what: name_of(key) for what, key in named.items() if key is not None and key is not False
    }
    ignored, kept = ({name_of(key) for key in _listed(keys)} for keys in (ignore, keep))
    _check_one_role_each(role, ignored, kept)
    kinds = {name_of(key): kind for key, kind in (column_types or {}).items()}
    aside = dict.fromkeys([*ignored, *role.values()], "ignore")
    features = infer_table(frame.data, kinds | aside)
    if rescued := _kinds_to_keep(frame, features, kept):
        features = infer_table(frame.data, kinds | rescued | aside)
    reasons = {c.name: _REASONS[c.kind] for c in features.schema.columns if not c.is_used}

    outcome = None
    if (name := role.get("target")) is not None:
        y = frame.column(position_of[name])
        outcome = encode_target(y, frame.n_rows, name=name, chosen=kinds.get(name))
        _check_target(outcome)
    # What the user keeps is never taken as the unit.
    features = replace(features, declared={**dict.fromkeys(kept), **features.declared})
    units = role.get("unit", None if find_units and unit is not False else False)
    clock = time if time is None or time is False else name_of(time)
    structure = find_structure(features, units, clock, outcome)
    if structure.unit_name is not None:
        role["unit"] = structure.unit_name
    reasons |= {name: f"the {what}" for what, name in role.items()}

    copies = find_copies(structure.table, outcome) if outcome else {}
    # A trend is no leak, and copies that are all there is hide nothing.
    copies = {n: how for n, how in copies.items() if n not in kept and n != structure.time_name}
    if len(copies) == len(structure.table.columns):
        copies = {}
    features = structure.table.without(copies)
    reasons |= {c: f"all but copies the target, by its {how}" for c, how in copies.items()}
    _check_features(features, reasons)
    weights = frame.column(position_of[role["weight"]]) if "weight" in role else None
    return Roles(
        frame,
        features,
        outcome,
        role.get("weight"),
        encode_weights(weights, frame.n_rows),
        structure.unit_name,
        structure.units,
        np.arange(frame.n_rows) if structure.originals is None else structure.originals,
        list(copies),
        reasons,
        structure.time,
        structure.time_name,
        role,
        structure.notes,
    )


def _listed(keys: Iterable[object]) -> Iterable[object]:
    return [keys] if isinstance(keys, str) else keys


def _kinds_to_keep(frame: Frame, table: Table, kept: set[str]) -> dict[str, str]:
    """Choose a kind for each identifier or text that the user wants analysed after all."""
    return {
        column.name: "number" if isinstance(frame.cells(column.position), Numbers) else "category"
        for column in table.schema.columns
        if column.name in kept and column.kind in (Kind.IDENTIFIER, Kind.TEXT)
    }


def _check_one_role_each(role: dict[str, str], ignored: set[str], kept: set[str]) -> None:
    role_of = dict.fromkeys(ignored, "ignored")
    claims = [(name, f"the {what}") for what, name in role.items()]
    for name, claim in claims + [(name, "kept") for name in sorted(kept - set(role.values()))]:
        if role_of.setdefault(name, claim) != claim:
            raise InputError(f"Column {name!r} cannot be both {role_of[name]} and {claim}.")


def _check_target(target: Target) -> None:
    known, name = target.cells[target.known], target.column.name
    if known.min() == known.max():
        value = target.column.decode(known[0])
        raise InputError(
            f"The target {name!r} is always {value!r}, so there is nothing to explain."
        )
    if len(target.column.levels) > max(10, len(known) / 2):
        raise InputError(
            f"The target {name!r} has {len(target.column.levels):,} different labels in "
            f"{len(known):,} rows. Choose a column of classes or numbers."
        )


def _check_features(features: Table, reasons: dict[str, str]) -> None:
    if features.n_rows < 2:
        raise InputError("The table has one row, which is too few to analyse.")
    if not features.columns:
        listed = "; ".join(f"{name!r}: {reason}" for name, reason in list(reasons.items())[:5])
        raise InputError(f"No column is left to analyse ({listed}).")
