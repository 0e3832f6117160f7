"""Target leakage short of a copy: a formula for the target, or a near-tautology.

One state of a column settles the class, as a balance of 0 says that a loan is paid. Or two columns
differ by the target, as a departure and its schedule do.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from crossgrain.core.arrays import Floats, Mask
from crossgrain.dependence.correlation import correlations
from crossgrain.dependence.formulas import Formula, Product, formula_of_target
from crossgrain.table import Column, Kind, Table, Target
from crossgrain.table.binning import distinct_values
from crossgrain.table.leakage import MIN_ROWS, copies_values, known_sample, tells_flag
from crossgrain.table.names import plain_name

# A state settles a class if this share of its rows have the class.
_SETTLED = 0.98
# A time and its schedule are this closely correlated.
_TWINS = 0.8
_ROWS_FOR_TWINS, _COLUMNS_FOR_TWINS = 2_000, 500
# Of a column's labels, or of the closest pairs.
_MAX_TRIED = 50


class Leak(NamedTuple):
    """The columns to leave out since they probably restate the target, and a sentence on how."""

    columns: tuple[str, ...]
    sentence: str


def find_leaks(table: Table, target: Target, keep: Iterable[object]) -> list[Leak]:
    """Find the leaks, but for those with a column that the user wants to `keep`."""
    leaks = [*_settling(table, target), *_differing(table, target)]
    if formula := formula_of_target(table, target):
        sentence = f"The target is a formula of other columns: {formula}."
        leaks.insert(0, Leak(_restating(formula, table, target), sentence))
    return [leak for leak in leaks if {*map(str, keep)}.isdisjoint(leak.columns)]


def _restating(formula: Formula, table: Table, target: Target) -> tuple[str, ...]:
    """The columns on a formula's right, or the one of them that was worked out from the target.

    A factor that has been rounded, or that alone has endless decimals, did not make the target. A
    price per square metre is such a factor, and the area may then stay.
    """
    names = formula.columns[1:]
    if not isinstance(formula, Product) or target.is_class:
        return tuple(names)
    is_derived = formula.rounded[1:] | ((formula.steps[1:] == 0) & (formula.steps[0] > 0))
    cells_of = {column.name: cells for column, cells in table}
    cells = [target.cells, *map(cells_of.__getitem__, names)]

    def likeness(index: int) -> tuple[bool, int, int]:
        """Its name, the cells that the formula gives to the last digit, and its distinct values."""
        n_exact = int((formula.solve(index, cells) == cells[index]).sum())
        return "per" in plain_name(names[index - 1]).split(), n_exact, len(np.unique(cells[index]))

    derived = max((np.flatnonzero(is_derived) + 1).tolist(), key=likeness, default=None)
    return (names[derived - 1],) if derived else tuple(names)


def _settling(table: Table, target: Target) -> Iterator[Leak]:
    if not target.is_class:
        return
    columns, outcome = known_sample(table, target)
    settling: dict[str, Mask] = {}
    for column, cells in columns:
        for state, rows, least_share in _states(column, cells):
            counts = np.bincount(outcome[rows], minlength=1)
            code, n_rows = int(counts.argmax()), int(counts.sum())
            n_class = int(np.count_nonzero(outcome == code))
            # Exceptions count against the rarer side, or a usual state would settle a usual class.
            rarer = min(n_class, len(outcome) - n_class)
            is_pure = n_rows - counts[code] <= (1 - _SETTLED) * min(n_rows, rarer)
            is_most = n_class - counts[code] <= (1 - least_share) * rarer
            if is_pure and is_most and min(n_rows, rarer) >= MIN_ROWS:
                says = f"“{target.column.name}” is {target.column.format(code)}"
                yield Leak(
                    (column.name,), f"That “{column.name}” is {state} all but says that {says}."
                )
                settling[column.name] = rows
                break
    for column, cells in columns:  # What is worked out from a leak, such as a ratio, is one too.
        if column.is_numeric and column.name not in settling:
            for source in [name for name, rows in settling.items() if tells_flag(cells, rows)][:1]:
                yield Leak((column.name,), f"“{column.name}” tells as much as “{source}”.")


def _states(column: Column, cells: np.ndarray) -> Iterator[tuple[str, Mask, float]]:
    """Yield a state's words, its rows, and the share of a class that it must hold to be suspect.

    Honest labels often settle part of a class. An amount's being empty, or at its floor or
    cap, seldom does.
    """
    if column.is_labelled:
        common = np.flatnonzero(np.bincount(cells[cells >= 0]) >= MIN_ROWS)
        for code in common[:_MAX_TRIED].tolist():
            yield column.format(code), cells == code, _SETTLED
        return
    distinct, counts = distinct_values(cells)
    if len(distinct) >= MIN_ROWS:
        yield "empty", np.isnan(cells), 0.5
        yield "filled in", ~np.isnan(cells), 0.5
        for end in distinct[[0, -1]][counts[[0, -1]] >= MIN_ROWS].tolist():
            yield column.format(end), cells == end, 0.5
            yield f"not {column.format(end)}", np.abs(cells - end) > 0, 0.5


def _differing(table: Table, target: Target) -> Iterator[Leak]:
    numeric = [column for column in table.columns if column.is_numeric][:_COLUMNS_FOR_TWINS]
    table = table.select(numeric)
    columns, outcome = known_sample(table, target)
    if len(columns) < 2:
        return
    closeness = np.triu(correlations(table.sample(_ROWS_FOR_TWINS, 0)).trends, 1)
    is_date = np.array([column.kind is Kind.DATE for column in numeric])
    is_twin = (closeness >= _TWINS) & (is_date == is_date[:, None])
    for pair in np.argwhere(is_twin)[np.argsort(-closeness[is_twin], kind="stable")][:_MAX_TRIED]:
        amounts = {numeric[i]: numeric[i].amounts(columns[i][1]) for i in pair}
        if copies_values(numeric[pair[0]], _difference(*amounts.values()), outcome, target):
            # What happened has more distinct values than what was planned, which may stay.
            actual, planned = sorted(amounts, key=lambda column: -len(np.unique(amounts[column])))
            gives = f"all but gives “{target.column.name}” away"
            yield Leak((actual.name,), f"“{actual.name}” against “{planned.name}” {gives}.")


def _difference(one: Floats, other: Floats) -> Floats:
    """Subtract, in minutes if both are clock times written as numbers, 1730 for 17:30."""
    hours, minutes = np.divmod([one, other], 100)
    if np.nanmax(minutes, initial=0) > 59 or not 12 <= np.nanmax(hours, initial=0) <= 24:
        return one - other
    # A time past midnight is late, and not a day early.
    return (60 * (hours[0] - hours[1]) + minutes[0] - minutes[1] + 720) % 1440 - 720
