"""Give each column its role: feature, target, weight, unit, or set aside for a stated reason."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from crossgrain.core.arrays import Floats, Ints
from crossgrain.core.errors import InputError
from crossgrain.core.seeds import Seed, sample_rows, spawn_generators
from crossgrain.table import (
    ColumnTypes,
    Kind,
    Table,
    Target,
    encode_target,
    encode_units,
    encode_weights,
    infer_table,
)
from crossgrain.table.cells import Cells, Numbers
from crossgrain.table.containers import Frame
from crossgrain.table.leakage import find_copies
from crossgrain.table.limits import check_shape
from crossgrain.table.schema import find_position
from crossgrain.table.units import find_originals, find_unit
from crossgrain.table.vectors import number_units, read_vector, to_times

_TARGET_TYPES = {"category": "class", "boolean": "class", "number": "number", "count": "number"}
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
    unit_was_found
        Whether the unit was recognised rather than named by the user.
    distinct_rows
        Every row's index or, where `units` are the sets of exact copies, the first of each set.
    """

    frame: Frame
    features: Table
    target: Target | None
    weight: str | None
    weights: Floats | None
    unit: str | None
    units: Ints | None
    unit_was_found: bool
    distinct_rows: Ints
    copies: list[str]
    reasons: dict[str, str]

    def sample_rows(self, limit: int, random_state: Seed) -> Ints:
        """Return the distinct rows or, past `limit`, a random sample of them, in order."""
        (generator,) = spawn_generators(random_state, 1)
        return self.distinct_rows[sample_rows(len(self.distinct_rows), limit, generator)]


@dataclass(frozen=True)
class Structure:
    """How a table's rows depend on each other.

    Attributes
    ----------
    table
        The table without its unit column.
    units
        Each row's unit, numbered from 0, or None if the rows are independent.
    time
        Each row's time, never NaN, or None if the rows have no order.
    notes
        One sentence for each thing that was found and not given.
    """

    table: Table
    units: Ints | None
    unit_name: str | None
    time: Floats | None
    time_name: str | None
    notes: tuple[str, ...] = ()


def find_structure(
    table: Table, units: Any = None, time: Any = None, target: Target | None = None
) -> Structure:
    """Read the units and the time: each a vector, a column's name, None to find it, or False."""
    unit_name, unit_cells = _given(table, units, "units")
    time_name, time_cells = _given(table, time, "time")
    times = None if time_cells is None else to_times(time_cells)
    codes = None if unit_cells is None else number_units(unit_cells)
    rest = table.without({units}) if isinstance(units, str) else table
    return Structure(rest, codes, unit_name, times, time_name)


def _given(table: Table, given: Any, what: str) -> tuple[str | None, Cells | None]:
    if given is None or given is False:
        return None, None
    if isinstance(given, str):
        return given, table.cells_of(table.schema.find(given))
    return None, read_vector(given, table, what)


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
) -> Roles:
    """Encode a table for `analyze`, whose docstring explains the arguments."""
    frame = Frame(data)
    check_shape(frame.n_rows, len(frame.names))
    position_of = {name: position for position, name in enumerate(frame.names)}

    def name_of(key: object) -> str:
        return frame.names[find_position(position_of, key)]

    def vector(name: str | None) -> Any:
        return None if name is None else frame.column(position_of[name])

    named = {"target": target, "weight": weight, "unit": unit}
    role = {what: name_of(key) for what, key in named.items() if key is not None}
    ignored, kept = ({name_of(key) for key in _listed(keys)} for keys in (ignore, keep))
    _check_one_role_each(role, ignored, kept)
    kinds = {name_of(key): kind for key, kind in (column_types or {}).items()}
    others = dict.fromkeys([*ignored, *role.values()], "ignore")
    features = infer_table(frame.data, kinds | others)
    if rescued := _kinds_to_keep(frame, features, kept):
        features = infer_table(frame.data, kinds | rescued | others)
    reasons = {c.name: _REASONS[c.kind] for c in features.schema.columns if not c.is_used}

    unit_was_found = find_units and "unit" not in role
    if unit_was_found and (found := find_unit(frame, features, kept | set(kinds))) is not None:
        role["unit"] = found
        features = features.without({found})
    reasons |= {name: f"the {what}" for what, name in role.items()}

    outcome, copies = None, {}
    if (name := role.get("target")) is not None:
        target_type = _TARGET_TYPES.get(str(kinds.get(name)), "auto")
        outcome = encode_target(vector(name), frame.n_rows, target_type, name)
        _check_target(outcome)
        copies = {c: how for c, how in find_copies(features, outcome).items() if c not in kept}
        features = features.without(copies)
        reasons |= {c: f"all but copies the target, by its {how}" for c, how in copies.items()}
    _check_features(features, reasons)
    units = encode_units(vector(role.get("unit")), frame.n_rows)
    distinct_rows = np.arange(frame.n_rows)
    if units is None and find_units:
        originals = find_originals([*features.cells, *([outcome.cells] if outcome else [])])
        if originals is not None:
            distinct_rows, units = np.unique(originals, return_inverse=True)
    return Roles(
        frame,
        features,
        outcome,
        role.get("weight"),
        encode_weights(vector(role.get("weight")), frame.n_rows),
        role.get("unit"),
        units,
        unit_was_found,
        distinct_rows,
        list(copies),
        reasons,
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
