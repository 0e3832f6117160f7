"""Guesses and surprising cells, laid out as tables of results."""

from collections.abc import Mapping, Sequence

import numpy as np

from crossgrain.crosscat.model.joint import Cells
from crossgrain.crosscat.query.completion import Guesses
from crossgrain.crosscat.query.surprise import Surprise
from crossgrain.table import UNSEEN, Column


def describe_guesses(guesses: Mapping[Column, Guesses]) -> dict[str, np.ndarray]:
    """Lay guesses out as a result table, by row and then by column."""
    parts = [
        (
            found.rows,
            np.full(len(found.rows), column.name),
            found.low,
            found.high,
            found.probability,
        )
        for column, found in sorted(guesses.items(), key=lambda item: item[0].position)
    ]
    empty = (np.empty(0, np.int64), np.empty(0, str), *[np.empty(0)] * 3)
    fields = [np.concatenate(field) for field in zip(empty, *parts, strict=True)]
    order = np.argsort(fields[0], kind="stable")
    names = ("row", "column", "low", "high", "probability")
    return {name: field[order] for name, field in zip(names, fields, strict=True)}


def describe_surprises(
    found: Sequence[Surprise], columns: Sequence[Column], cells: Cells
) -> dict[str, np.ndarray]:
    """Lay surprising cells out as a result table."""
    values = [_word(columns[cell.column], cells[cell.column][cell.row], 15) for cell in found]
    return {
        "row": np.array([cell.row for cell in found], np.int64),
        "column": np.array([columns[cell.column].name for cell in found], str),
        "value": np.array(values, str),
        "expected": np.array(
            [_word(columns[cell.column], cell.expected, 4) for cell in found], str
        ),
        "p_value": np.array([cell.p_value for cell in found], float),
    }


def _word(column: Column, cell: float, digits: int) -> str:
    value = column.decode(cell)
    if value is None:
        return "a new label" if cell == UNSEEN else "empty"
    return str(float(f"{value:.{digits}g}")) if isinstance(value, float) else str(value)
