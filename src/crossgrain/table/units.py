"""Find the rows that are not independent: those of one customer or clinic, and copies."""

import re

import numpy as np

from crossgrain.core.arrays import Floats, Ints
from crossgrain.table.codes import (
    MAX_CANDIDATES,
    MIN_CODES,
    Columns,
    clocks_of,
    constant_within,
    is_panel,
    paired_sample,
)
from crossgrain.table.kinds.orders import evident_order
from crossgrain.table.names import (
    is_clock_name,
    is_key_name,
    is_subject_name,
    is_unit_name,
    plain_name,
)
from crossgrain.table.schema import Column, Kind
from crossgrain.table.table import Table
from crossgrain.table.vectors import number_units

# An identifier with fewer repeats than this has a few namesakes, not repeated units.
_MIN_SHARE_OF_REPEATS = 0.1
_MIN_NAMED_UNITS = 10
# The weight of constant columns that makes a label the unit. A name such as "clinic" counts 2.
_ENOUGH = 3
# Rows repeat by chance in few or coarse columns, but not where one column tells most rows apart.
_MIN_COLUMNS_OF_COPIES = 3
_MIN_SHARE_TOLD_APART = 0.9
# Namesakes are no unit, and nor are rows that had one number in frames that were then stacked.
_NO_UNIT = re.compile(
    r"(.* )?((first|given|fore|middle|last|sur|pet|animal|baby) ?names?|title|salutation)"
    r"|index( level \d+)?|unnamed 0|rownames|"
)


def find_unit(table: Table, columns: Columns) -> tuple[str, Ints, str] | None:
    """Return the name of the column whose values are the units, each row's unit, and the reason.

    `columns` are the table's and the target. Of several candidates, take the one with the fewest
    units, which claims the least evidence, unless it cuts across one that names subjects.
    """
    candidates = [column for column in table.schema.columns if _may_be_unit(column, table)]
    rows, clocks, found = paired_sample(table.n_rows), clocks_of(columns), []
    for column in candidates[:MAX_CANDIDATES]:
        cells = table.cells_of(column)
        codes, is_named = cells[0], is_unit_name(column.name)
        some = codes[rows][codes[rows] >= 0]
        if len(np.unique(some)) == len(some):
            continue
        if column.kind is Kind.IDENTIFIER and (is_named or is_key_name(column.name)):
            reason = "it repeats"
        elif len(some) == len(rows) and any(is_panel(codes, clock, rows) for clock in clocks):
            reason = "it has one row at each time"
        else:
            others = [pair for pair in columns if pair[0].name != column.name]
            traits = sorted(constant_within(codes, others, rows), key=lambda t: -_weight(*t))
            # Columns that split the codes in one way are one trait.
            weights = {_partition(values): _weight(c, values) for c, values in traits[::-1]}
            if sum(weights.values()) + 2 * is_named < _ENOUGH:
                continue
            reason = f"“{traits[0][0].name}” never changes within it"
        units = number_units(cells)
        if _MIN_NAMED_UNITS <= units.max() + 1 <= (1 - _MIN_SHARE_OF_REPEATS) * table.n_rows:
            found.append((column.name, units, reason))
    found.sort(key=lambda unit: unit[1].max())
    subjects = next((units for name, units, _ in found if is_subject_name(name)), None)
    return next((unit for unit in found if subjects is None or _nests(unit[1], subjects)), None)


def find_originals(columns: list[np.ndarray]) -> Ints | None:
    """If many rows are exact copies, as after a faulty join, return the first row like each row."""
    if len(columns) < _MIN_COLUMNS_OF_COPIES:
        return None
    for rows in (paired_sample(len(columns[0])), slice(None)):
        hashes = np.zeros(len(columns[0][rows]), np.uint64)
        for index, cells in enumerate(columns):
            bits = np.nan_to_num(cells[rows].astype(float), nan=np.inf).view(np.uint64)
            hashes = (hashes ^ bits ^ (bits >> 32)) * np.uint64(0x9E3779B97F4A7C15)
            hashes ^= hashes >> 29
            if index & (index + 1) == 0 and len(np.unique(hashes)) == len(hashes):
                return None
        _, firsts, kind_of_row = np.unique(hashes, return_index=True, return_inverse=True)
        enough = _MIN_SHARE_TOLD_APART * len(firsts)
        if len(firsts) == len(hashes) or not any(
            len(np.unique(cells[rows][firsts])) >= enough for cells in columns
        ):
            return None
    is_many = MIN_CODES <= len(firsts) < (1 - _MIN_SHARE_OF_REPEATS) * len(hashes)
    return firsts[kind_of_row] if is_many else None


def _nests(outer: Ints, inner: Ints) -> bool:
    """Whether nearly every inner unit lies in one outer unit, as pupils do in schools."""
    outer_of = np.empty(inner.max() + 1, np.int64)
    outer_of[inner] = outer
    return bool((outer_of[inner] != outer).mean() < _MIN_SHARE_OF_REPEATS)


def _may_be_unit(column: Column, table: Table) -> bool:
    name, levels = column.name, column.levels
    is_many = len(levels) >= (_MIN_NAMED_UNITS if is_unit_name(name) else MIN_CODES)
    if column.kind is not Kind.IDENTIFIER and (not is_many or name in table.declared):
        return False
    is_scale = column.ordered and type(levels[0]) is str and evident_order(name, levels)
    return not (
        is_scale or column.items or is_clock_name(name) or _NO_UNIT.fullmatch(plain_name(name))
    )


def _weight(column: Column, values: Floats) -> int:
    """How strongly a column that is constant within some labels, at `values`, makes them units.

    A measurement does so alone. A coarser label does not: zones lie in boroughs, and first names
    have a sex. A recoding, such as education's number, says nothing.
    """
    n_distinct = len(np.unique(values))
    is_numbering = column.is_labelled or (column.whole and np.ptp(values) < 2 * n_distinct)
    if is_numbering:
        return int(n_distinct < len(values))
    return _ENOUGH if n_distinct >= _MIN_NAMED_UNITS else 1


def _partition(values: Floats) -> bytes:
    _, firsts, places = np.unique(values, return_index=True, return_inverse=True)
    return bytes(firsts[places].tobytes())
