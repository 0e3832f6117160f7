"""An additive model as data: terms that turn rows into features, and their coefficients."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import DTypeLike

from crossgrain.core.arrays import Floats, Ints
from crossgrain.core.records import require, require_shape, saved
from crossgrain.sparse.basis import Places, Points
from crossgrain.sparse.families import Family
from crossgrain.subgroups.conditions import Condition
from crossgrain.table import Column, Table

_ROWS_AT_ONCE = 8192


class Rows:
    """The cells of some rows by column name. Each column is located among its points once."""

    def __init__(self, cells: dict[str, np.ndarray], count: int) -> None:
        self.cells, self.count = cells, count
        self._places: dict[str, Places] = {}

    @classmethod
    def of(cls, table: Table) -> "Rows":
        return cls({column.name: cells for column, cells in table}, table.n_rows)

    def take(self, rows: Ints | slice) -> "Rows":
        count = len(range(self.count)[rows] if isinstance(rows, slice) else rows)
        taken = Rows({name: cells[rows] for name, cells in self.cells.items()}, count)
        taken._places = {name: places.take(rows) for name, places in self._places.items()}
        return taken

    def only(self, names: Collection[str]) -> "Rows":
        kept = Rows({name: self.cells[name] for name in names}, self.count)
        kept._places = {name: own for name, own in self._places.items() if name in kept.cells}
        return kept

    def places(self, points: Points) -> Places:
        name = points.column.name
        if name not in self._places:
            self._places[name] = points.locate(self.cells[name])
        return self._places[name]


@saved("term")
@dataclass(frozen=True, eq=False)
class Term:
    """Features that are products: of a table for each of `points`, or of `conditions`.

    One table is a part of a column's effect, two are a pair, and conditions are a rule.
    """

    points: tuple[Points, ...] = ()
    tables: tuple[Floats, ...] = ()
    conditions: tuple[Condition, ...] = ()

    def check_loaded(self) -> None:
        require(bool(self.points) != bool(self.conditions), "term")
        require(len(self.points) == len(self.tables), "tables")
        for points, table in zip(self.points, self.tables, strict=True):
            require_shape(table, (len(points), self.size), "tables")

    @property
    def size(self) -> int:
        return self.tables[0].shape[-1] if self.tables else 1

    @property
    def columns(self) -> list[Column]:
        return [part.column for part in (*self.points, *self.conditions)]

    @cached_property
    def name(self) -> str:
        """The terms of one name are shown as one."""
        if self.conditions:
            return " and ".join(map(str, self.conditions))
        return " × ".join(column.name for column in self.columns)

    @cached_property
    def squares(self) -> Floats:
        """The sum of a column's squared features at each of its points."""
        return np.vecdot(self.tables[0], self.tables[0])

    @property
    def is_interaction(self) -> bool:
        return len(self.points) != 1

    def features(self, rows: Rows, dtype: DTypeLike = float) -> Floats:
        """Return a row of features for each row. A column that `rows` lack counts as 1."""
        factors = [
            rows.places(points).read(table.astype(dtype, copy=False))
            for points, table in zip(self.points, self.tables, strict=True)
            if points.column.name in rows.cells
        ]
        factors += [
            condition.select(rows.cells[condition.column.name])[:, None].astype(dtype)
            for condition in self.conditions
            if condition.column.name in rows.cells
        ]
        product = factors.pop() if factors else np.ones((rows.count, self.size))
        for factor in factors:
            product *= factor
        return product

    def scores(self, rows: Rows, coef: Floats) -> Floats:
        if self.is_interaction:
            return self.features(rows) @ coef
        return rows.places(self.points[0]).read(self.tables[0] @ coef)


@saved("additive predictor")
@dataclass(frozen=True, eq=False)
class Predictor:
    """Scores are the intercept plus each term's features times its coefficients.

    Scores, `coefs` and `intercept` have a last axis of the family's outputs. No
    prediction is made from a score above `ceiling`.
    """

    family: Family
    terms: tuple[Term, ...]
    coefs: tuple[Floats, ...]
    intercept: Floats
    ceiling: float = np.inf

    def check_loaded(self) -> None:
        require_shape(self.intercept, (self.family.n_outputs,), "intercept")
        require(len(self.terms) == len(self.coefs), "coefs")
        for term, coef in zip(self.terms, self.coefs, strict=True):
            require_shape(coef, (term.size, self.family.n_outputs), "coefs")

    def __iter__(self) -> Iterator[tuple[Term, Floats]]:
        return zip(self.terms, self.coefs, strict=True)

    @property
    def columns(self) -> list[Column]:
        return list({c.name: c for term in self.terms for c in term.columns}.values())

    def scores(self, rows: Rows) -> Floats:
        scores = np.tile(self.intercept, (rows.count, 1))
        for run in runs(rows.count):
            piece = rows if rows.count <= _ROWS_AT_ONCE else rows.take(run)
            for term, coef in self:
                scores[run] += term.scores(piece, coef)
        return scores

    def with_coefficients(self, stacked: Floats) -> "Predictor":
        """Replace the coefficients and, by the last row, the intercept."""
        *coefs, intercept = np.split(stacked, np.cumsum([term.size for term in self.terms]))
        return replace(self, coefs=tuple(coefs), intercept=intercept[0])

    @property
    def link(self) -> str:
        if self.family.n_classes:
            return "logit"
        return "identity" if self.family.is_quadratic else "log"

    def mean(self, scores: Floats) -> Floats:
        """Turn scores into a number or a probability for each output."""
        if self.family.n_classes:
            return self.family.predict(squeezed(scores))[..., -scores.shape[-1] :]
        return scores if self.family.is_quadratic else np.exp(np.minimum(scores, self.ceiling))

    def secants(self, scores: Floats) -> Floats:
        """How far each prediction is from the intercept's, for each unit of its score."""
        if self.family.is_quadratic:
            return np.ones_like(scores)
        gaps = scores - self.intercept
        gaps[np.abs(gaps) < 1e-9] = 1e-9
        return (self.mean(self.intercept + gaps) - self.mean(self.intercept[None])) / gaps

    def part_of(self, names: Collection[str], rows: Rows) -> Floats:
        """What some columns add to the scores, against their being drawn at random."""
        part = np.zeros((rows.count, len(self.intercept)))
        own, others = rows.only(names), rows.only(rows.cells.keys() - names)
        for term, coef in self:
            if any(column.name in names for column in term.columns):
                features = term.features(own)
                part += ((features - features.mean(axis=0)) * term.features(others)) @ coef
        return part

    def parts(self, rows: Rows) -> dict[str, Floats]:
        """What the terms of each name add to the scores."""
        parts: dict[str, Floats] = {}
        for term, coef in self:
            parts[term.name] = parts.get(term.name, 0) + term.scores(rows, coef)
        return parts


def runs(n_rows: int) -> list[slice]:
    """Cut rows into runs whose features are small enough to hold."""
    return [slice(first, first + _ROWS_AT_ONCE) for first in range(0, n_rows, _ROWS_AT_ONCE)]


def write_features(terms: Iterable[Term], rows: Rows, out: np.ndarray) -> None:
    """Write a row of `out` for each feature of some terms."""
    end = 0
    for term in terms:
        end += term.size
        out[end - term.size : end] = term.features(rows, out.dtype).T


def squeezed(scores: Floats) -> Floats:
    """Drop a last axis of one output, as the families expect."""
    return scores[..., 0] if scores.shape[-1] == 1 else scores
