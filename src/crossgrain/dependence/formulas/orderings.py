"""One column is never below another, as an end is never before its start."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import bdtr

from crossgrain.core.arrays import Floats, Mask
from crossgrain.core.records import require, saved
from crossgrain.dependence.formulas.base import (
    FEWEST_ROWS,
    MARGIN,
    MOST_BROKEN,
    Cells,
    Formula,
    Reach,
    evidence,
)
from crossgrain.dependence.formulas.equations import Sum, is_time
from crossgrain.table import Column, Kind, Table

_ROWS_TO_SCREEN = 96
# Under a bell-shaped gap that has this share of its rows just above 0, those just below 0 are at
# least this share of both together.
_NEAR_SHARE, _BELOW_SHARE = 0.08, 0.2
# An ordering is weak if fewer shuffled rows than this break it.
_WEAK = 1 / 3


@saved("ordering")
@dataclass(frozen=True, repr=False, eq=False)
class Ordering(Formula):
    """The first member is at least the second."""

    def check(self, cells: Cells) -> tuple[Mask, Mask]:
        high, low = self._amounts(cells)
        return ~np.isnan(high) & ~np.isnan(low), high < low

    def bounds(self, index: int, cells: Cells) -> tuple[Floats, Floats]:
        (least, most), other = super().bounds(index, cells), self._amounts(cells)[1 - index]
        return (least, np.fmin(most, other)) if index else (np.fmax(least, other), most)

    def _spell(self, names: list[str]) -> str:
        return " >= ".join(names)

    def check_loaded(self) -> None:
        require([member.is_numeric for member in self.members] == [True, True], "ordering")


def find_orderings(table: Table, whole: Table, equations: Sequence[Formula]) -> list[Ordering]:
    """List the orderings that neither the others nor one of the `equations` imply.

    They are sought in `table`, a sample of the `whole`, whose broken rows then have to be slips.
    """
    columns = [column for column in table.columns if column.is_numeric]
    if len(columns) < 2 or table.n_rows < 2 * FEWEST_ROWS:
        return []
    values = np.array([column.amounts(cells) for column, cells in table if column.is_numeric])
    scales = np.array([column.kind.value if is_time(column) else "" for column in columns])
    random, cost = np.random.default_rng(0), 2 * np.log(len(columns))
    shuffled = values[:, random.permutation(table.n_rows)]
    few = shuffled[:, :_ROWS_TO_SCREEN].copy()
    others = shuffled[:, -_ROWS_TO_SCREEN:][:, ::-1].copy()
    stated = [set(equation.columns) for equation in equations]
    found = []
    for high, column in enumerate(columns):
        n_broken = np.count_nonzero(few[high] < few, axis=1)
        is_kept = n_broken <= 3 * MOST_BROKEN * few.shape[1]
        lows = np.flatnonzero(is_kept & (scales == scales[high]))
        lows = lows[(others[high] < few[lows]).sum(axis=1) > 2 * n_broken[lows]]
        for low in lows[lows != high]:
            pair = values[[high, low]]
            above, below = _records(pair[:, ~np.isnan(pair).any(axis=0)], column, columns[low])
            n_kept = np.sort(below).searchsorted(above, "right").sum()
            by_chance = 1 - n_kept / max(len(above), 1) ** 2
            if (
                evidence(len(above), (above < below).sum(), by_chance) > cost + MARGIN
                and (above > below).sum() > (above < below).sum()
                and (column.kind is Kind.DATE or _stops_short(above, below, len(columns)))
                and not any({column.name, columns[low].name} <= names for names in stated)
            ):
                found.append((np.mean(above - below), high, low, by_chance))
    reach, orderings = Reach(len(columns)), []
    for same in (e.members for e in equations if isinstance(e, Sum) and e.is_equality):
        if set(same) <= set(columns):
            reach.add(*map(columns.index, same))
            reach.add(*map(columns.index, same[::-1]))
    for _, high, low, by_chance in sorted(found):
        ordering = Ordering((columns[high], columns[low]))
        if not reach.leads[high, low] and not _is_tendency(ordering, whole, by_chance, stated):
            reach.add(high, low)
            orderings.append(ordering)
    return orderings


def _records(pair: Floats, high: Column, low: Column) -> Floats:
    """Count repeated records once. Counts also meet again by chance, but amounts seldom do."""
    if (high.whole and low.whole) or high.kind is Kind.DATE:
        return pair
    distinct = np.unique(pair[0] + 1j * pair[1])
    return np.array([distinct.real, distinct.imag]) if 2 * len(distinct) < len(pair[0]) else pair


def _is_tendency(
    ordering: Ordering, table: Table, by_chance: float, stated: list[set[str]]
) -> bool:
    """Whether the rows that break an ordering of numbers are real, so that it is no law.

    They are if equations confirm both of their cells; or if the columns' sizes alone keep it in
    most rows, and several rows pass it by less than the usual gap, where slips would land anywhere.
    """
    high, low = map(Column.amounts, ordering.members, ordering.cells(table))
    gaps = high - low
    passed = -gaps[gaps < 0]
    if not len(passed) or ordering.members[0].kind is Kind.DATE:
        return False
    n_small = np.count_nonzero(passed <= np.median(gaps[gaps > 0]))
    is_soft = by_chance < _WEAK and n_small > max(len(passed) / 2, 2)
    return bool(is_soft) or set(ordering.columns) <= set[str]().union(*stated)


def _stops_short(high: Floats, low: Floats, n_columns: int) -> bool:
    """Whether the gaps crowd up to 0 and stop there, as at a limit, and do not merely thin out."""
    gaps = (high - low) / (np.abs(high) + np.abs(low))
    # Equal cells lie at the limit, unless both are 0 or other rows pass it.
    gaps = gaps[np.abs(gaps) > 0 if (gaps < 0).any() else gaps >= 0]
    near = gaps[np.abs(gaps) <= np.median(gaps[gaps > 0]) / 3]
    p_value = bdtr(np.count_nonzero(near < 0), len(near), _BELOW_SHARE)
    return bool(len(near) >= _NEAR_SHARE * len(gaps) and p_value * n_columns < 0.01)
