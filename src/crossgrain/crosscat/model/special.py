"""A special value is no amount. The model sees a gap there, and its kind in one more column."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from crossgrain.crosscat.model.joint import Cells
from crossgrain.crosscat.model.marginals import LabelMarginal, label_marginal
from crossgrain.table import MISSING, Column, Kind, Table


def has_states(column: Column) -> bool:
    return column.is_numeric and bool(column.special)


def with_states(columns: Sequence[Column], cells: Cells) -> list[np.ndarray]:
    """Return the amounts, and then the states: 0 for an amount, 1 for the first special value..."""
    amounts, states = list(cells), []
    for place, column in enumerate(columns):
        if has_states(column):
            amounts[place] = column.amounts(cells[place])
            is_special = cells[place][:, None] == column.special
            codes = is_special @ np.arange(1, len(column.special) + 1)
            states.append(np.where(np.isnan(cells[place]), MISSING, codes).astype(np.int16))
    return amounts + states


def without_states(columns: Sequence[Column], amounts: Cells, states: Cells) -> list[np.ndarray]:
    """Put the special values in place of the amounts."""
    cells = list(amounts)
    places = [place for place, column in enumerate(columns) if has_states(column)]
    for place, codes in zip(places, states, strict=True):
        cells[place] = np.where(codes > 0, np.take(columns[place].special, codes - 1), cells[place])
    return cells


def state_table(table: Table) -> Table:
    """Add the columns of states to a table."""
    added = [
        Column(f"{c.name}\0", c.position, Kind.CATEGORY, tuple(range(len(c.special) + 1)))
        for c in filter(has_states, table.columns)
    ]
    cells = with_states(table.columns, table.cells)
    return replace(table, columns=(*table.columns, *added), cells=tuple(cells))


def state_marginals(table: Table) -> tuple[LabelMarginal, ...]:
    added = list(state_table(table))[len(table.columns) :]
    return tuple(label_marginal(column, cells) for column, cells in added)
