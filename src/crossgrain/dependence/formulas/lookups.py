"""A label decides another column, as a postcode does its city."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import bdtrc

from crossgrain.core.arrays import Floats, Mask
from crossgrain.core.records import require, require_shape, saved
from crossgrain.dependence.formulas.base import MARGIN, MOST_BROKEN, Cells, Formula, Reach, evidence
from crossgrain.table import Column, Table

_PAIRS_TO_SCREEN = 96


@saved("lookup")
@dataclass(frozen=True, repr=False, eq=False)
class Lookup(Formula):
    """The second member, a label, decides the first.

    Attributes
    ----------
    answers
        For each label, the cell that most of its rows have, or NaN.
    mutual
        Whether the first member also decides the second.
    """

    answers: Floats
    mutual: bool

    def check(self, cells: Cells) -> tuple[Mask, Mask]:
        found, due = _values(self.members[0], cells[0]), self._due(cells[1])
        checked = ~np.isnan(found) & ~np.isnan(due)
        return checked, checked & (found != due)

    def solve(self, index: int, cells: Cells) -> np.ndarray:
        if index == 0:
            return self._encoded(0, self._due(cells[1]))
        answers, labels, counts = np.unique(self.answers, return_index=True, return_counts=True)
        found = _values(self.members[0], cells[0])
        places = answers.searchsorted(found).clip(max=len(answers) - 1)
        is_decided = (answers[places] == found) & (counts[places] == 1)
        return self._encoded(1, np.where(is_decided, labels[places], np.nan))

    def refitted(self, table: Table) -> Self:
        """Also learn the labels that the sample lacked."""
        cells, keys = self.cells(table)
        answers = _commonest(keys, _values(self.members[0], cells), len(self.answers))[0]
        return Formula.refitted(replace(self, answers=answers), table)

    def _due(self, keys: np.ndarray) -> Floats:
        return np.where(keys >= 0, self.answers[keys.clip(0)], np.nan)

    def _spell(self, names: list[str]) -> str:
        if self.mutual:
            return f"{names[1]} and {names[0]} decide each other"
        return f"{names[1]} decides {names[0]}"

    def check_loaded(self) -> None:
        require(len(self.members) == 2 and self.members[1].is_labelled, "lookup")
        require_shape(self.answers, (len(self.members[1].levels),), "answers")


def find_lookups(table: Table) -> list[Lookup]:
    """List what each label decides, but not what it decides only through another label."""
    if len(table.columns) < 2 or not any(column.is_labelled for column in table.columns):
        return []
    shuffled = np.random.default_rng(0).permutation(table.n_rows)
    values = np.array([_values(column, cells[shuffled]) for column, cells in table]).T.copy()
    found, cost = [], 2 * np.log(len(table.columns))
    by_chance = _share_unlike(values, np.arange(table.n_rows - 1)[: 4 * _PAIRS_TO_SCREEN], None)
    for key, column in enumerate(table.columns):
        if not column.is_labelled:
            continue
        keys = table.cells[key][shuffled]
        order = np.argsort(keys, kind="stable")
        places = np.flatnonzero((np.diff(keys[order]) == 0) & (keys[order[1:]] >= 0))
        places = places[:: len(places) // _PAIRS_TO_SCREEN + 1]
        unlike = _share_unlike(values, order[places], order[places + 1])
        for other in np.flatnonzero(unlike <= np.minimum(6 * MOST_BROKEN, by_chance / 2)).tolist():
            if other != key:
                answers, sizes, n_broken = _commonest(keys, values[:, other], len(column.levels))
                if _evidence(answers, sizes, n_broken) > cost + MARGIN:
                    n_answers = len(np.unique(answers[~np.isnan(answers)]))
                    found.append((np.count_nonzero(sizes), -n_answers, key, other, answers))
    reach, lookups = Reach(len(table.columns)), []
    for n_keys, n_answers, key, other, answers in sorted(found, key=lambda item: item[:4]):
        if not reach.leads[key, other]:
            mutual = bool(n_keys == -n_answers)
            lookups.append(Lookup((table.columns[other], table.columns[key]), answers, mutual))
            reach.add(key, other)
            if mutual:
                reach.add(other, key)
    return lookups


def _values(column: Column, cells: np.ndarray) -> Floats:
    return cells if column.is_numeric else np.where(cells >= 0, cells, np.nan)


def _share_unlike(values: Floats, rows: np.ndarray, others: np.ndarray | None) -> Floats:
    """For each column, the share of some pairs of rows that differ in it."""
    gaps = np.abs(values[rows] - values[rows + 1 if others is None else others])
    return (gaps > 0).sum(axis=0) / (gaps >= 0).sum(axis=0)


def _commonest(keys: np.ndarray, values: Floats, n_keys: int) -> tuple[np.ndarray, ...]:
    """For each key: the value of over half of its rows, its rows, and those with another value."""
    known = (keys >= 0) & ~np.isnan(values)
    distinct, codes = np.unique(values[known], return_inverse=True)
    pairs, counts = np.unique(codes * n_keys + keys[known], return_counts=True)
    codes, keys = np.divmod(pairs, n_keys)
    sizes = np.bincount(keys, counts, n_keys)
    most, answers = np.zeros(n_keys), np.full(n_keys, np.nan)
    np.maximum.at(most, keys, counts)
    wins = 2 * counts > sizes[keys]
    answers[keys[wins]] = distinct[codes[wins]]
    return answers, sizes, sizes - most


def _evidence(answers: Floats, sizes: Floats, n_broken: Floats) -> float:
    """Each label's first row only sets its answer, and wrong cells do not gather under one label.

    Where they do, that label has two answers.
    """
    n_rows, known = sizes.sum() - np.count_nonzero(sizes), ~np.isnan(answers)
    shares = np.bincount(np.unique(answers[known], return_inverse=True)[1], sizes[known])
    if not n_rows or len(shares) < 2:
        return 0.0
    p_values = bdtrc(n_broken - 1, sizes.astype(np.int64), n_broken.sum() / sizes.sum())
    if p_values.min() * len(sizes) < 1e-3:
        return 0.0
    return evidence(n_rows, n_broken.sum(), 1 - shares.max() / shares.sum())
