"""What the columns predict of an outcome or of a treatment: a small regression on chosen terms.

Terms are chosen by forward selection among every column's labels, steps and hinges, and then among
the products of the first few. Sums over a column's bins score all of its terms in one pass. The
k-th of q candidates must explain 2·ln(q / k) times the noise, which holds the share of false terms
down (Foster and Stine).
"""

from collections.abc import Sequence
from itertools import combinations
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy import sparse

from crossgrain.core.arrays import Floats, Ints
from crossgrain.table import Column, Table
from crossgrain.table.binning import pool_rare_levels

if TYPE_CHECKING:
    from crossgrain.sparse.families import Family

# Bin 0 holds the cells that are no amount or label.
_N_BINS = 64
_MAX_TERMS = 100
_ROWS_PER_TERM = 8
_MAX_MULTIPLIED = 8
_RIDGE = 0.01
_LABEL, _STEP, _HINGE = range(3)


class Factor(NamedTuple):
    """A function of a column: whether its bin is `place`, or from it on, or by how much."""

    shape: int
    column: int
    place: int


Term = tuple[Factor, ...]


class _Bins(NamedTuple):
    """A column's bins. Numbers have `edges`, the least value of each bin, and labels `pooled`."""

    column: Column
    edges: Floats
    pooled: np.ndarray
    top: float = 0.0

    @classmethod
    def of(cls, column: Column, cells: np.ndarray) -> "_Bins":
        if column.is_labelled:
            pooled = pool_rare_levels(cells, len(column.levels), _N_BINS - 1)
            return cls(column, np.empty(0), np.r_[pooled + 1, 0, 0])
        values = np.sort(column.amounts(cells))
        values = np.r_[values[values == values], np.zeros(int(values[0] != values[0]))]
        edges = np.unique(values)
        if len(edges) >= _N_BINS:
            edges = np.unique(values[np.arange(_N_BINS - 1) * len(values) // (_N_BINS - 1)])
        return cls(column, edges, np.empty(0), values[-1])

    def place(self, cells: np.ndarray) -> Ints:
        if self.column.is_labelled:
            return self.pooled[cells]
        amounts = self.column.amounts(cells)
        return (np.searchsorted(self.edges[1:], amounts, "right") + 1) * (amounts == amounts)

    def rise(self, cells: np.ndarray, place: int = 1) -> Floats:
        """How far each amount is above a bin's start, as a share of the column's range."""
        if self.column.is_labelled:
            return np.zeros(len(cells))
        low, scale = self.edges[place - 1], (self.top - self.edges[0]) or 1.0
        return np.fmax(np.minimum(self.column.amounts(cells), self.top) - low, 0.0) / scale

    def read(self, cells: np.ndarray, factor: Factor) -> np.ndarray:
        if factor.shape == _HINGE:
            return self.rise(cells, factor.place)
        if factor.shape == _STEP:
            return self.column.amounts(cells) >= self.edges[factor.place - 1]
        if self.column.is_labelled:
            return (self.pooled == factor.place)[cells]
        return np.isnan(self.column.amounts(cells))


class Regression:
    """Chooses and fits terms on some `rows` of a table, and predicts all of its rows.

    Parameters
    ----------
    weights, units
        Of those rows. Terms must stand out from the noise that the units share.
    counted
        Whether a row of weight w stands for w rows.
    """

    def __init__(
        self, table: Table, rows: Ints, weights: Floats, units: Ints | None, counted: bool
    ) -> None:
        self._table, self._own = table, table.take(rows)
        self.weights, self._units, self._counted = weights, units, counted
        self._bins = [_Bins.of(*pair) for pair in self._own]
        n_rows, n_columns = len(rows), len(self._bins)
        places, rises = np.empty((n_rows, n_columns), np.int32), np.empty((n_rows, n_columns))
        self._knots = np.zeros((n_columns, _N_BINS))
        self._offered = np.zeros((3, n_columns, _N_BINS), dtype=np.bool_)
        for j, (bins, cells) in enumerate(zip(self._bins, self._own.cells, strict=True)):
            places[:, j], rises[:, j] = bins.place(cells) + j * _N_BINS, bins.rise(cells)
            edges = slice(1, 1 + len(bins.edges))
            self._knots[j, edges] = bins.rise(bins.edges)
            self._offered[_LABEL, j, : 1 + int(bins.pooled.max(initial=0))] = True
            self._offered[_STEP:, j, edges] = True
        layout = places.ravel(), np.arange(n_rows + 1) * n_columns
        shape = n_columns * _N_BINS, n_rows
        self._powers = [sparse.csc_array((rises.ravel() ** k, *layout), shape) for k in range(3)]

    def select(
        self,
        residuals: Floats,
        curvatures: Floats,
        given: Floats | None = None,
        level: float = 1.0,
    ) -> list[Term]:
        """Choose the terms that explain a model's residuals, beside a constant and `given`.

        A `level` below 1 bounds the chance that anything is chosen when nothing should be.
        """
        root = np.sqrt(self.weights * curvatures)
        left = np.divide(self.weights * residuals, root, out=np.zeros(len(root)), where=root > 0)
        norms = self._sums(root**2, squared=True)
        unspanned, floor = norms.copy(), 1e-6 * norms + 1e-12 * (root @ root)
        n_offered = max(int((self._offered & (norms > 0)).sum()), 1)
        n_rows = self.weights.sum() if self._counted else len(root)
        most = int(min(_MAX_TERMS, n_rows / _ROWS_PER_TERM, len(root) - 3))
        basis, size = np.empty((max(most, 0) + 2, len(root))), 0
        least_noise = 1e-12 * (left @ left) / len(left)
        terms: list[Term] = []

        def unexplained(values: np.ndarray) -> Floats:
            vector = values * root
            rest = vector - (vector @ basis[:size].T) @ basis[:size]
            length = np.linalg.norm(rest, axis=-1, keepdims=True)
            is_new = length > 1e-4 * np.linalg.norm(vector, axis=-1, keepdims=True)
            return rest / np.where(is_new, length, np.inf)

        def take(values: np.ndarray) -> None:
            nonlocal size
            basis[size] = direction = unexplained(values)
            size += 1
            left[:] -= direction * (direction @ left)
            unspanned[:] -= self._sums(root * direction) ** 2

        def needed(n_candidates: int) -> float:
            odds = n_candidates / (len(terms) + 1) / level
            noise = self._noise(left, root) * n_rows / (n_rows - size)
            return 2 * max(np.log(odds), 2.0) * max(noise, least_noise)

        for values in (np.ones(len(root)), *(() if given is None else (given,))):
            take(values)
        while len(terms) < most:
            gains = self._sums(root * left) ** 2 / np.maximum(unspanned, floor)
            gains *= self._offered & (unspanned > floor)
            if gains.max(initial=0) <= needed(n_offered):
                break
            factor = Factor(*map(int, np.unravel_index(gains.argmax(), gains.shape)))
            terms.append((factor,))
            take(self._read(self._own, (factor,)))
        firsts = [factor for (factor,) in terms[:_MAX_MULTIPLIED]]
        products = [(a, b) for a, b in combinations(firsts, 2) if a.column != b.column]
        while products and len(terms) < most:
            candidates = np.array([self._read(self._own, term) for term in products])
            gains = (unexplained(candidates) @ left) ** 2
            if gains.max() <= needed(len(products) * len(terms)):
                break
            take(candidates[gains.argmax()])
            terms.append(products.pop(gains.argmax()))
        return terms

    def select_for(
        self, family: "Family", y: Floats, given: Floats, offset: Floats | None = None
    ) -> list[Term]:
        """Choose the terms that predict `y`, beside `given`."""
        start = family.intercept(y, self.weights, offset) + (0 if offset is None else offset)
        gradient, curvature = family.derivatives(y, start + np.zeros(len(y)), self.weights)
        return self.select(-gradient / self.weights, curvature / self.weights, given)

    def features(self, terms: Sequence[Term]) -> Floats:
        """A line for each term, on the rows of the fit."""
        lines = np.array([self._read(self._own, term) for term in terms], dtype=np.float64)
        return lines.reshape(len(terms), self._own.n_rows)

    def fit(
        self, family: "Family", y: Floats, features: Floats, offset: Floats | None = None
    ) -> Floats:
        """Return the intercept and the coefficients, by Newton's method with a faint ridge."""
        weights = self.weights
        means = features @ weights / weights.sum()
        centred = features - means[:, None]
        scales = np.sqrt(centred**2 @ weights / weights.sum()) + 1e-300
        lines = np.vstack([np.ones(len(y)), centred / scales[:, None]])
        ridge = np.r_[1e-9, np.full(len(features), _RIDGE)]
        coef = np.r_[family.intercept(y, weights, offset), np.zeros(len(features))]
        for _ in range(30):
            scores = coef @ lines + (0 if offset is None else offset)
            gradient, curvature = family.derivatives(y, scores, weights)
            slope = lines @ gradient + ridge * coef
            step = np.linalg.solve((lines * curvature) @ lines.T + np.diag(ridge), slope)
            if family.name == "squared":
                coef -= step
                break
            coef -= step / max(1.0, np.abs(step @ lines).max() / 4)
            if step @ slope < 1e-2:
                break
        coef[1:] /= scales
        coef[0] -= coef[1:] @ means
        return coef

    def predict(self, terms: Sequence[Term], coef: Floats) -> Floats:
        """The intercept and these terms' part of the score, for all the table's rows."""
        scores = np.full(self._table.n_rows, coef[0])
        for term, weight in zip(terms, coef[1:], strict=False):
            scores += weight * self._read(self._table, term)
        return scores

    def names(self, terms: Sequence[Term]) -> tuple[str, ...]:
        """The input's columns that the terms use, in their order."""
        columns = (self._bins[factor.column].column for term in terms for factor in term)
        return tuple(dict.fromkeys(column.source for column in columns))

    def _read(self, table: Table, term: Term) -> np.ndarray:
        first, *others = (self._bins[f.column].read(table.cells[f.column], f) for f in term)
        return first * others[0] if others else first

    def _sums(self, vector: Floats, squared: bool = False) -> Floats:
        """Σ term × vector, or Σ term² × vector, for every label, step and hinge."""
        sums = [(power @ vector).reshape(-1, _N_BINS) for power in self._powers[: 2 + squared]]
        above = [np.cumsum(line[:, ::-1], axis=1)[:, ::-1] for line in sums]
        hinges = above[1] - self._knots * above[0]
        if squared:
            hinges = above[2] - self._knots * (above[1] + hinges)
        return np.stack([sums[0], above[0], hinges])

    def _noise(self, left: Floats, root: Floats) -> float:
        """The variance of a sum of weighted residuals, for each unit of curvature."""
        parts = left * root
        by_row = parts @ (parts / np.maximum(self.weights, 1e-300) if self._counted else parts)
        by_unit = 0.0 if self._units is None else np.square(np.bincount(self._units, parts)).sum()
        return float(max(by_row, by_unit) / (root @ root))
