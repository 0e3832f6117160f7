"""In a row that breaks a formula, decide which cell is wrong and what it should be."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import bdtrc

from crossgrain.core.arrays import Floats, Ints
from crossgrain.crosscat.model.joint import Cells
from crossgrain.crosscat.model.marginals import Marginal, NumberMarginal
from crossgrain.crosscat.model.special import with_states
from crossgrain.crosscat.query.completion import Model
from crossgrain.crosscat.query.queries import log_densities
from crossgrain.dependence.formulas import Formula, Lookup, Ordering
from crossgrain.table import Column

# A label is an exception to a formula if this share of its rows break it, beyond chance.
_EXCEPTIONAL, _SIGNIFICANCE = 0.25, 0.05


class Blamed(NamedTuple):
    """`expected` is an encoded cell."""

    row: int
    column: int
    expected: float
    formula: Formula


def blame_cells(
    model: Model, cells: Cells, guess: Callable[[Ints, Ints], Floats], count: int
) -> list[Blamed]:
    """Blame a cell in each of the `count` worst rows of each formula, the grossest first.

    It is the cell in most of the row's broken formulas and, of those, the one whose mending makes
    the row likeliest. A lookup blames its answer. `guess` gives what no formula decides.
    """
    if not (suspects := _suspects(model, cells, count)):
        return []
    rows, columns = np.array([*suspects]).T
    mended, options, preferences = [values[rows] for values in cells], list[Blamed](), []
    for (cell, *others), guessed in zip(
        suspects.values(), guess(rows, columns).tolist(), strict=True
    ):
        column, formula, value = (
            model.columns[cell.column],
            cell.formula,
            cells[cell.column][cell.row],
        )
        if isinstance(formula, Ordering):  # It only gives a bound.
            cell = cell._replace(
                expected=(max if cell.expected > value else min)(cell.expected, guessed)
            )
        elif column.decode(cell.expected) is None:
            cell = cell._replace(expected=guessed)
        is_key = isinstance(formula, Lookup) and not formula.mutual and column == formula.members[1]
        mended[cell.column][len(options)] = cell.expected
        options.append(cell)
        preferences.append((cell.expected != value, len(others), not is_key))
    densities = log_densities(model.joint, with_states(model.columns, mended))
    order = sorted(range(len(options)), key=lambda index: (preferences[index], densities[index]))
    blamed = {rows[index]: options[index] for index in order}.values()

    def size(cell: Blamed) -> float:
        marginal, value = model.joint.marginals[cell.column], cells[cell.column][[cell.row]]
        return _sizes(marginal, value, np.array([cell.expected])).item()

    return sorted(blamed, key=lambda cell: (-size(cell), cell.row))


def _suspects(model: Model, cells: Cells, count: int) -> dict[tuple[int, int], list[Blamed]]:
    """By row and column, what each broken formula would have the cell be."""
    suspects: dict[tuple[int, int], list[Blamed]] = {}
    for formula, places in model.relations():
        rows = np.flatnonzero(formula.broken([cells[place] for place in places]))
        rows = _without_exceptions(rows, model.columns, cells)
        own = [cells[place][rows] for place in places]
        # An ordering asks for the other member's value, at the least or at the most.
        dues = (
            own[::-1]
            if isinstance(formula, Ordering)
            else [formula.solve(i, own) for i in range(len(own))]
        )
        sizes = _sizes(model.joint.marginals[places[0]], own[0], dues[0])
        worst = np.argsort(-sizes, kind="stable")[:count]
        for place, values in zip(places, dues, strict=True):
            for row, due in zip(rows[worst].tolist(), values[worst].tolist(), strict=True):
                suspects.setdefault((row, place), []).append(Blamed(row, place, due, formula))
    return suspects


def _sizes(marginal: Marginal, values: np.ndarray, dues: np.ndarray) -> Floats:
    """How wrong cells are, in widths of their column's middle 80%. A wrong label counts as one."""
    if not isinstance(marginal, NumberMarginal):
        return np.ones(len(values))
    low, high = np.interp([0.1, 0.9], np.cumsum(marginal.masses)[:-1], marginal.edges)
    return np.abs(values - dues) / (high - low)


def _without_exceptions(rows: Ints, columns: Sequence[Column], cells: Cells) -> Ints:
    """Slips fall anywhere. Broken rows that gather under one label follow a rule of their own."""
    labelled = [values for column, values in zip(columns, cells, strict=True) if column.is_labelled]
    p_values = np.ones(len(rows))
    for values in labelled if len(rows) > 1 else []:
        codes = values.astype(np.int64) - values.min()
        sizes, own = np.bincount(codes), codes[rows]
        n_broken = np.bincount(own)[own]
        # The chance that so many of the other broken rows share a row's label.
        chances = bdtrc(n_broken - 2, len(rows) - 1, (sizes[own] - 1) / (len(values) - 1))
        is_common = n_broken >= _EXCEPTIONAL * sizes[own]
        p_values = np.minimum(p_values, np.where(is_common, chances * len(rows) / n_broken, 1))
    return rows[p_values > _SIGNIFICANCE]
