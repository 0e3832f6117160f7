"""A matrix made ready for the kernels: centred, with each group's columns side by side.

It is kept as columns, or as a Gram matrix when that is all that least squares needs. Either way
the intercept's column comes last, as a group of its own.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from crossgrain.core.arrays import Floats, Ints
from crossgrain.sparse.solver.products import (
    COARSE_STEP,
    NO_COARSE,
    NO_MATRIX,
    Matrix,
    aligned_zeros,
    centre_and_pack,
)

# Copies go through pieces that stay in the cache.
_TILE_CELLS = 2**16
_GRAM_ROWS = 2048
_PACKED_ONE = 2**30
# A direction in a group of unit columns with less variance than this is rounding.
_RANK_TOLERANCE = 1e-11


class Layout(NamedTuple):
    """Where the caller's columns go."""

    order: Ints
    starts: Ints  # group g holds the places starts[g]:starts[g + 1]

    @classmethod
    def of(cls, groups: Ints) -> Self:
        ends = np.cumsum(np.bincount(groups))
        return cls(np.argsort(groups, kind="stable"), np.r_[0, ends, len(groups) + 1])

    @property
    def is_unmoved(self) -> bool:
        return bool(np.all(self.order[1:] > self.order[:-1]))


class CrossProducts(NamedTuple):
    """Z'WZ for Z = [X − origin, 1, y]. Those of separate rows add up.

    With a row of X as the origin, constant columns are exactly zero and large means cost no digits.
    """

    sums: Floats
    origin: Floats

    @classmethod
    def of(cls, X: Floats, y: Floats, weights: Floats, origin: Floats) -> Self:
        n_rows, n_columns = X.shape
        shape = min(n_rows, max(_GRAM_ROWS, 4 * n_columns)), n_columns + 2
        buffer = np.empty(shape, order="F" if X.flags.f_contiguous else "C")
        equal = np.all(weights == weights[0])
        for first in range(0, n_rows, len(buffer)):
            rows = slice(first, first + len(buffer))
            run = buffer[: len(y[rows])]
            np.subtract(X[rows], origin, out=run[:, :-2])
            run[:, -2], run[:, -1] = 1, y[rows]
            if not equal:
                run *= np.sqrt(weights[rows, None])
            if first == 0:
                sums = run.T @ run
            else:
                sums += run.T @ run
        if equal:
            sums *= weights[0]
        return cls(sums, origin)

    def can_spare(self, part: Self) -> bool:
        """Tell whether every variance keeps most of its digits when `part` is subtracted."""
        means, squares = self.sums[-2] - part.sums[-2], np.diag(self.sums) - np.diag(part.sums)
        spreads = squares - means**2 / means[-2]
        spreads[-2] = squares[-2]
        return bool(np.all(spreads >= 1e-4 * np.diag(self.sums)))


class Whitening(NamedTuple):
    """The orthonormal coordinates of all the groups of one size."""

    places: Ints  # (n_groups, size)
    to_columns: Floats  # (n_groups, size, size)
    from_columns: Floats


@dataclass
class Prepared:
    """One of `columns` and `gram` is empty. The rows of both are padded with zeros."""

    layout: Layout
    columns: Matrix
    gram: Matrix
    with_target: Floats  # (n_columns + 1, n_outputs): the negative gradient at the null fit
    means: Floats
    squares: Floats  # each column's sum of squares, or its variance in a Gram matrix
    coarse: NDArray[np.int16] = field(default_factory=lambda: NO_COARSE)  # of packed columns
    bases: list[Whitening] = field(default_factory=list)

    @classmethod
    def of_columns(
        cls, X: Floats, gradient: Floats, weights: Floats, layout: Layout, bits: int
    ) -> Self:
        """Keep the columns in 64 bits, in 32, or in 32 with a coarse copy in 16."""
        n_rows, n_columns = X.shape
        columns = Matrix.blank(n_columns + 1, n_rows, packed=bits < 64)
        coarse = aligned_zeros(columns.packed.shape, np.int16) if bits == 16 else NO_COARSE
        with_target, moments = np.zeros((n_columns + 1, len(gradient))), np.empty((n_columns, 3))
        moments[:, 0] = X[np.argmax(weights), layout.order]
        for part, block in _transposed_blocks(X, layout):
            centre_and_pack(block, weights, moments[part], columns.packed[part], coarse[part])
            with_target[part] = -(block @ gradient.T)
            if bits == 64:
                columns.plain[part, :n_rows] = block
        means, squares, steps = np.vstack([moments, [0, n_rows, 1 / _PACKED_ONE]]).T.copy()
        if bits == 64:
            columns.plain[-1, :n_rows] = 1
        else:
            columns.steps[:], columns.packed[-1, :n_rows] = steps, _PACKED_ONE
            coarse[-1:, :n_rows] = _PACKED_ONE // COARSE_STEP
        return cls(layout, columns, NO_MATRIX, with_target, means, squares, coarse)

    @classmethod
    def of_products(cls, products: CrossProducts, layout: Layout) -> Self:
        sums, weight = products.sums, products.sums[-2, -2]
        shift = sums[-2] / weight
        order, size = np.append(layout.order, len(layout.order)), len(sums) - 1
        padded = Matrix.blank(size, size)
        gram = np.multiply.outer(shift[order], -sums[-2, order], out=padded.plain[:, :size])
        gram += sums[:-1, :-1] if layout.is_unmoved else sums.take(order, 0).take(order, 1)
        gram /= weight
        with_target = sums[-1, :-1] / weight - shift[-1] * shift[:-1]
        gram[-1] = gram[:, -1] = 0
        gram[-1, -1], with_target[-1] = 1, shift[-1]
        means = np.append(products.origin + shift[:-2], 0)[order]
        return cls(layout, NO_MATRIX, padded, with_target[order, None], means, np.diag(gram).copy())

    def group_norms(self, squares: Floats) -> Floats:
        """Return the root of each group's sum."""
        return np.sqrt(np.add.reduceat(np.abs(squares), self.layout.starts[:-1]))

    def orthonormalise(self, weights: Floats) -> None:
        """Give each group uncorrelated columns of variance 1, and of 0 beyond its rank."""
        starts, sizes = self.layout.starts[:-2], np.diff(self.layout.starts[:-1])
        for size in np.unique(sizes):
            places = starts[sizes == size, None] + np.arange(size)
            if (gram := self.gram.plain).size:
                covariances = gram[places[:, :, None], places[:, None, :]]
                whiten = _whitening(covariances)
                for array in (gram, gram.T):
                    array[places] = whiten.mT @ array[places]
                self.squares[places] = gram[places, places]
            else:
                columns = self.columns.plain[places, : len(weights)]
                covariances = (columns * weights) @ columns.mT
                whiten = _whitening(covariances)
                self.columns.plain[places, : len(weights)] = columns = whiten.mT @ columns
                self.squares[places] = np.vecdot(columns, columns)
            self.with_target[places] = whiten.mT @ self.with_target[places]
            self.bases.append(Whitening(places, whiten, whiten.mT @ covariances))

    def restore(self, solved: Floats) -> tuple[Floats, Floats]:
        """Turn solutions (n_alphas, n_places, n_outputs) into coefficients and intercepts."""
        for basis in self.bases:
            solved[:, basis.places] = basis.to_columns @ solved[:, basis.places]
        coefs, intercepts = solved[:, :-1], solved[:, -1] - self.means @ solved
        if not self.layout.is_unmoved:
            coefs = coefs.take(np.argsort(self.layout.order), axis=1)
        return coefs, intercepts

    def arrange(self, coef: Floats, intercept: Floats) -> Floats:
        """Undo `restore` for one solution."""
        solved = np.vstack([coef[self.layout.order], intercept])
        solved[-1] += self.means @ solved
        for basis in self.bases:
            solved[basis.places] = basis.from_columns @ solved[basis.places]
        return solved


def take_rows(X: Floats, rows: Ints) -> Floats:
    """Return `X[rows]` in the memory order of X, which for columns is several times quicker."""
    return X.T.take(rows, axis=1).T if X.flags.f_contiguous else X[rows]


def _transposed_blocks(X: Floats, layout: Layout) -> Iterator[tuple[slice, Floats]]:
    """Yield the columns in their new order, a few at a time, as the rows of a reused buffer."""
    n_rows, n_columns = X.shape
    width = min(max(_TILE_CELLS // n_rows, 8), n_columns)
    height = n_rows if X.flags.f_contiguous else _TILE_CELLS // width
    buffer, is_unmoved = np.empty((width, n_rows)), layout.is_unmoved
    for first in range(0, n_columns, width):
        part = slice(first, min(first + width, n_columns))
        block, chosen = buffer[: part.stop - first], part if is_unmoved else layout.order[part]
        for top in range(0, n_rows, height):
            block[:, top : top + height] = X[top : top + height, chosen].T
        yield part, block


def _whitening(covariances: Floats) -> Floats:
    """Return B with B'CB = I for each C of a stack, but with zero columns beyond its rank."""
    spreads = np.sqrt(np.maximum(np.diagonal(covariances, axis1=1, axis2=2), 0))[:, :, None]
    inverse = 1 / np.where(spreads > 0, spreads, np.inf)
    values, vectors = np.linalg.eigh(inverse * covariances * inverse.mT)
    kept = values > _RANK_TOLERANCE * values[:, -1:]
    return inverse * vectors / np.sqrt(np.where(kept, values, np.inf))[:, None, :]
