"""What every kind of formula can do, and the evidence that each must have."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from scipy.special import rel_entr

from crossgrain.core.arrays import Floats, Mask
from crossgrain.core.records import require
from crossgrain.core.text import printable
from crossgrain.table import Column, Table

Cells = Sequence[np.ndarray]

# The share of rows that may break a formula, beyond one row.
MOST_BROKEN = 0.03
# Shuffling a member must break this many times as many rows.
LEAST_CONTRAST = 15
# The evidence that a formula needs, in nats, beyond the cost of naming its columns.
MARGIN = 8
FEWEST_ROWS = 10


@dataclass(frozen=True, repr=False, eq=False)
class Formula:
    """A relation that all rows keep, but for rounding and a few wrong cells.

    Methods take `cells`: the encoded cells of the `members`, in their order.

    Attributes
    ----------
    members
        The columns. The first is the left side.
    n_rows, n_broken
        The fitted rows on which it can be checked, and those of them that break it.
    """

    members: tuple[Column, ...]
    n_rows: int = field(default=0, kw_only=True)
    n_broken: int = field(default=0, kw_only=True)

    @property
    def columns(self) -> list[str]:
        """The names of the columns that it relates."""
        return [member.name for member in self.members]

    def __repr__(self) -> str:
        return self._spell([printable(name) for name in self.columns])

    def cells(self, table: Table) -> list[np.ndarray]:
        """Pick the members' cells from a table."""
        cells_of = {column.name: cells for column, cells in table}
        return [cells_of[name] for name in self.columns]

    def check(self, cells: Cells) -> tuple[Mask, Mask]:
        """Return which rows can be checked, and which break the formula."""
        raise NotImplementedError

    def broken(self, cells: Cells) -> Mask:
        """Which rows break the formula. One with a missing or special member does not."""
        return self.check(cells)[1]

    def solve(self, index: int, cells: Cells) -> np.ndarray:
        """Work out one member from the others; it is missing where they do not decide it."""
        return self._encoded(index, np.full(len(cells[0]), np.nan))

    def bounds(self, index: int, cells: Cells) -> tuple[Floats, Floats]:
        """The least and the most that an ordering allows one member; infinite otherwise."""
        return np.full(len(cells[0]), -np.inf), np.full(len(cells[0]), np.inf)

    def refitted(self, table: Table) -> Self:
        """Count the rows of the whole table."""
        checked, broken = self.check(self.cells(table))
        return replace(self, n_rows=int(checked.sum()), n_broken=int(broken.sum()))

    def check_loaded(self) -> None:
        require(len(self.members) > 1 and all(c.is_used for c in self.members), "formula")

    def _spell(self, names: list[str]) -> str:
        raise NotImplementedError

    def _amounts(self, cells: Cells) -> Floats:
        return np.array([c.amounts(line) for c, line in zip(self.members, cells, strict=True)])

    def _encoded(self, index: int, values: Floats) -> np.ndarray:
        member = self.members[index]
        if member.is_numeric:
            return np.where(np.isfinite(values), values, np.nan)
        return np.where(np.isin(values, range(len(member.levels))), values, -1).astype(np.int16)


def evidence(n_rows: float, n_broken: float, by_chance: float) -> float:
    """The log likelihood ratio of so few broken rows, if chance breaks the share `by_chance`.

    It is 0 if the rows that break the formula are more than a few.
    """
    if not n_rows or n_broken > 1 + n_rows * min(MOST_BROKEN, by_chance / LEAST_CONTRAST):
        return 0.0
    by_chance = min(by_chance, n_rows / (n_rows + 1))
    share = min(n_broken / n_rows, by_chance)
    return float(n_rows * (rel_entr(share, by_chance) + rel_entr(1 - share, 1 - by_chance)))


class Reach:
    """Which columns lead to which, through the relations that have been kept so far."""

    def __init__(self, n_columns: int) -> None:
        self.leads = np.eye(n_columns, dtype=bool)

    def add(self, start: int, end: int) -> None:
        self.leads[self.leads[:, start].copy()] |= self.leads[end]
