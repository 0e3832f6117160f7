"""A matrix made ready for the kernels: centred, with each group's columns side by side.

It comes as columns, or as a Gram matrix when that is all that least squares needs. Either way
the intercept's column is last.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from crossgrain.core.arrays import Floats, Ints

# Copies go through pieces of about this many cells, which stay in the cache.
_TILE = 256
_GRAM_ROWS = 2048
# A direction in a group of unit columns with less variance than this is rounding.
_RANK_TOLERANCE = 1e-11


class Design(NamedTuple):
    """One of `columns` and `gram` is empty."""

    columns: Floats  # (n_columns + 1, n_rows)
    gram: Floats  # (n_columns + 1, n_columns + 1)
    with_target: Floats  # X'Wy, beside a Gram matrix
    means: Floats
    squares: Floats  # each column's sum of squares, which also betrays NaN and overflow


def centred_columns(X: Floats, order: Ints, weights: Floats) -> Design:
    """Copy the columns of `X` in this order, less their weighted means."""
    n_rows, n_columns = X.shape
    columns = np.empty((n_columns + 1, n_rows))
    columns[-1] = 1
    means, squares = np.zeros(n_columns + 1), np.full(n_columns + 1, float(n_rows))
    in_place = np.array_equal(order, np.arange(n_columns))
    anchor = np.argmax(weights)
    width = max(_TILE**2 // n_rows, 32)
    for first in range(0, n_columns, width):
        part = slice(first, min(first + width, n_columns))
        block, chosen = columns[part], part if in_place else order[part]
        height = n_rows if X.flags.f_contiguous else _TILE**2 // width
        for top in range(0, n_rows, height):
            block[:, top : top + height] = X[top : top + height, chosen].T
        centre = block @ weights
        # Rounding in the mean must not leave a constant column with a spread of its own.
        close = np.abs(centre - block[:, anchor]) <= 1e-9 * np.abs(centre)
        if close.any():
            centre[close] = block[close, anchor] + (block[close].T - block[close, anchor]).T @ weights
        block -= centre[:, None]
        means[part], squares[part] = centre, np.vecdot(block, block)
    return Design(columns, np.empty((0, 0)), np.empty(0), means, squares)


def moments(X: Floats, y: Floats, weights: Floats, origin: Floats) -> Floats:
    """Return Z'WZ for Z = [X − origin, 1, y]. Those of separate rows add up.

    With a row of `X` as the origin, constant columns are exactly zero and large means cost no
    digits.
    """
    n_rows, n_columns = X.shape
    total = np.zeros((n_columns + 2, n_columns + 2))
    order = "F" if X.flags.f_contiguous else "C"
    buffer = np.empty((min(n_rows, max(_GRAM_ROWS, 4 * n_columns)), n_columns + 2), order=order)
    equal = (weights == weights[0]).all()
    for first in range(0, n_rows, len(buffer)):
        rows = slice(first, first + len(buffer))
        run = buffer[: len(y[rows])]
        np.subtract(X[rows], origin, out=run[:, :-2])
        run[:, -2], run[:, -1] = 1, y[rows]
        if not equal:
            run *= np.sqrt(weights[rows, None])
        total += run.T @ run
    if equal:
        total *= weights[0]
    return total


def centred_gram(moments: Floats, origin: Floats, order: Ints) -> Design:
    """Turn `moments` into the covariances of the columns in this order."""
    n_columns = len(order)
    weight = moments[-2, -2]
    shift = moments[-2] / weight
    shift[-2] = 0
    gram = moments[:-1, :-1] / weight
    gram -= np.outer(shift[:-1], shift[:-1])
    gram[-1, :-1] = gram[:-1, -1] = 0
    with_target = moments[-1, :-1] / weight - shift[-1] * shift[:-1]
    with_target[-1] = 0
    order = np.append(order, n_columns)
    if not np.array_equal(order, np.arange(n_columns + 1)):
        gram = gram.take(order, axis=0).take(order, axis=1)
    means = (np.append(origin, 0) + shift[:-1])[order]
    return Design(np.empty((0, 0)), gram, with_target[order], means, gram.diagonal().copy())


def orthonormalise(design: Design, starts: Ints, weights: Floats) -> list[tuple[Ints, Floats]]:
    """Give each group uncorrelated columns of variance 1, or 0 beyond its rank, in place.

    Returns, for each size of group, the groups' columns and the matrices that turn new
    coefficients into old ones.
    """
    bases = []
    for members in _groups_by_size(starts):
        if design.gram.size:
            basis = whitening(design.gram[members[:, :, None], members[:, None, :]])
            for array in (design.gram, design.gram.T, design.with_target[:, None]):
                array[members] = basis.mT @ array[members]
        else:
            columns = design.columns[members]
            basis = whitening((columns * weights) @ columns.mT)
            design.columns[members] = columns = basis.mT @ columns
            design.squares[members] = np.vecdot(columns, columns)
        bases.append((members, basis))
    return bases


def whitening(covariances: Floats) -> Floats:
    """Return B with B'CB = I for each C of a stack, and zero columns beyond its rank."""
    spreads = np.sqrt(np.maximum(np.diagonal(covariances, axis1=1, axis2=2), 0))[:, :, None]
    inverse = 1 / np.where(spreads > 0, spreads, np.inf)
    values, vectors = np.linalg.eigh(inverse * covariances * inverse.mT)
    kept = values > _RANK_TOLERANCE * values[:, -1:]
    return inverse * vectors / np.sqrt(np.where(kept, values, np.inf))[:, None, :]


def _groups_by_size(starts: Ints) -> Iterator[Ints]:
    """Yield, for each size, the columns of the groups of that size: one group to a row."""
    sizes = np.diff(starts)
    for size in np.unique(sizes):
        yield starts[:-1][sizes == size, None] + np.arange(size)
