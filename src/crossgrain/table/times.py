"""Find when each row was observed: its date or its year."""

import re

import numpy as np

from crossgrain.core.arrays import Floats
from crossgrain.table.names import plain_name
from crossgrain.table.schema import Column, Kind
from crossgrain.table.table import Table

_MIN_TIMES = 8
_MIN_FILLED = 0.9
_YEAR = re.compile(r"(fiscal |calendar |survey |f)?(year|yr)( id)?|time|date|season")
_STEP = re.compile(r"t|time|date|period|year|yr|quarter|month|week|day|hour|step|year ?month")
# These dates describe a row's subject, and say nothing of when it was observed.
_TRAIT = re.compile(r"birth|born|\bdob\b|built|founded|expir|valid|\bdue\b|death|died")
_WITHIN_A_YEAR = (("quarter|qtr", 4), ("month|mon", 12), ("week", 53), ("day", 372))


@np.errstate(over="ignore", invalid="ignore")
def find_time(table: Table) -> tuple[str, Floats] | None:
    """Return the name of the column that orders the rows in time, and each row's time.

    Of several, take the finest by which the table is sorted, or else the first.
    """
    found = []
    for column, cells in table:
        name = plain_name(column.name)
        if column.part or column.filled < _MIN_FILLED or _TRAIT.search(name):
            continue
        if column.kind is not Kind.DATE and not (_YEAR.fullmatch(name) or _STEP.fullmatch(name)):
            continue
        times = column.amounts(cells)
        if _is_year(column, name, times):
            times = times + _fractions(table)
        elif column.kind is not Kind.DATE and not _is_counter(column, times):
            continue
        some = times[:: len(times) // 5000 | 1]
        known = some[~np.isnan(some)]
        n_times = len(np.unique(known))
        if n_times >= _MIN_TIMES and len(known) >= _MIN_FILLED * len(some):
            steps = np.diff(known)
            is_sorted = min((steps < 0).mean(), (steps > 0).mean()) <= 0.01
            found.append((is_sorted * n_times, column.name, times))
    return max(found, key=lambda time: time[0])[1:] if found else None


def _is_year(column: Column, name: str, times: Floats) -> bool:
    if column.kind not in (Kind.COUNT, Kind.NUMBER) or not _YEAR.fullmatch(name):
        return False
    return bool(np.fmin.reduce(times) >= 1500 and np.fmax.reduce(times) <= 2200)


def _is_counter(column: Column, times: Floats) -> bool:
    """Whether these are periods such as 2020-Q1, or numbers that step evenly down the table."""
    if column.is_labelled:
        return (
            column.ordered and re.search(r"(1[7-9]|2[01])\d\d", str(column.levels[0])) is not None
        )
    steps = np.diff(times)
    return bool(len(steps) and steps[0] > 0 and np.allclose(steps, steps[0]))


def _fractions(table: Table) -> Floats | float:
    """Return how far into its year each row lies, if the table has a column for that."""
    fractions: Floats | float = 0.0
    for pattern, per_year in _WITHIN_A_YEAR:
        for column, cells in table:
            if re.fullmatch(pattern, plain_name(column.name)) and (column.ordered or column.whole):
                steps = np.nan_to_num(column.amounts(cells) - column.is_numeric)
                if 0 <= steps.min() <= steps.max() < per_year:
                    fractions = (fractions if per_year == 372 else 0) + steps / per_year
    return fractions
