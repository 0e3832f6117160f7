"""Pairwise-complete correlation between columns of any kind.

Two numbers get the absolute correlation of their ranks, a number and a category the correlation
ratio, and two categories Cramér's V. One formula gives all three: the sum over the two columns'
features of covariance² / (spread · spread), where an indicator's spread is its mean.
"""

import numpy as np
from scipy.special import chdtrc, stdtr

from crossgrain.core.arrays import Floats, Mask
from crossgrain.table import Column, Table
from crossgrain.table.binning import centred_ranks, pool_rare_levels

# The share of significant correlations that may be false, and so the share of tables of pure
# noise that have any (Benjamini and Hochberg 1995).
_FALSE_DISCOVERY_RATE = 0.02
_MIN_SHARED_ROWS = 5
_MAX_LEVELS = 16
_MIN_ROWS_PER_LEVEL = 5
# Columns go through in blocks, so that the temporaries stay far smaller than the result.
_BLOCK = 256


def correlations(table: Table) -> tuple[Floats, Mask]:
    """Return the correlation of each pair of columns, and whether it is more than chance."""
    blocks = [_features(column, cells) for column, cells in table]
    widths = np.array([len(block) for block in blocks])
    starts = np.concatenate([[0], np.cumsum(widths)])
    owner = np.repeat(np.arange(len(blocks)), widths)
    is_indicator = (widths > 1)[owner]
    features = np.concatenate(blocks)
    squares = features**2
    known = np.array([~table.is_missing(index) for index in range(len(blocks))], dtype=float)
    complete = bool(known.all())
    freedom = np.maximum(widths - 1, 1)

    def over_shared_rows(values: Floats, others: Floats) -> Floats:
        if complete:
            return np.broadcast_to(values.sum(axis=1)[:, None], (len(values), len(others)))
        return values @ others.T

    matrix, p_values = np.zeros((2, len(blocks), len(blocks)))
    for first in range(0, len(blocks), _BLOCK):
        these = slice(first, min(first + _BLOCK, len(blocks)))
        own = slice(starts[these.start], starts[these.stop])
        local = owner[own] - first
        shared = over_shared_rows(known[these], known)
        counts = np.maximum(shared, 1)[np.ix_(local, owner)]
        means = over_shared_rows(features[own], known)[:, owner] / counts
        spreads = over_shared_rows(squares[own], known)[:, owner] / counts
        spreads -= means**2 * ~is_indicator[own, None]
        other_means = over_shared_rows(features, known[these]).T[local] / counts
        other_spreads = over_shared_rows(squares, known[these]).T[local] / counts
        other_spreads -= other_means**2 * ~is_indicator
        covariances = features[own] @ features.T / counts - means * other_means
        varies = np.minimum(spreads, other_spreads) > 1e-12
        terms = varies * covariances**2 / np.where(varies, spreads * other_spreads, 1)
        total = np.add.reduceat(terms, starts[these] - own.start, axis=0)
        total = np.add.reduceat(total, starts[:-1], axis=1) * (shared >= _MIN_SHARED_ROWS)
        matrix[these] = np.sqrt(np.minimum(total / np.minimum.outer(freedom[these], freedom), 1))
        p_values[these] = _p_values(total, shared, np.outer(freedom[these], freedom))
    matrix = np.maximum(matrix, matrix.T)
    np.fill_diagonal(matrix, 1)
    return matrix, _discoveries(p_values)


def anchored(likely: Mask, certain: Mask) -> Mask:
    """Keep the likely links between columns that each have a certain link too.

    Among many true links a few false ones pass as likely, and would pair independent columns.
    """
    has_anchor = (certain & ~np.eye(len(certain), dtype=bool)).any(axis=1)
    return likely & np.outer(has_anchor, has_anchor)


def _features(column: Column, cells: np.ndarray) -> Floats:
    """One row of ranks, or one row for each level; zero where the cell is missing."""
    if column.is_labelled and len(column.levels) > 2 and not column.ordered:
        pooled = pool_rare_levels(cells, len(column.levels), _MAX_LEVELS, _MIN_ROWS_PER_LEVEL)
        codes = np.where(cells >= 0, pooled[cells], -1)
        return (codes == np.arange(pooled.max() + 1)[:, None]).astype(float)
    known = cells >= 0 if column.is_labelled else ~np.isnan(cells)
    ranks = np.zeros((1, len(cells)))
    ranks[0, known] = centred_ranks(cells[known])
    return ranks


def _p_values(total: Floats, n_rows: Floats, freedom: np.ndarray) -> Floats:
    """Student's test for a plain correlation, and the chi-square test for the rest."""
    statistic = total * np.maximum(n_rows - 1, 0)
    p_values = np.ones_like(total)
    # Tail probabilities are slow, and a statistic this small is never a discovery.
    plain, wide = (freedom == 1) & (statistic > 3), (freedom > 1) & (statistic > freedom)
    squared, residual = np.minimum(total[plain], 1 - 1e-12), n_rows[plain] - 2
    p_values[plain] = 2 * stdtr(residual, -np.sqrt(residual * squared / (1 - squared)))
    p_values[wide] = chdtrc(freedom[wide], statistic[wide])
    return p_values


def _discoveries(p_values: Floats) -> Mask:
    n_pairs = len(p_values) * (len(p_values) - 1) // 2
    ordered = np.sort(p_values[np.triu(p_values <= _FALSE_DISCOVERY_RATE, 1)])
    passing = ordered[ordered * n_pairs <= _FALSE_DISCOVERY_RATE * np.arange(1, len(ordered) + 1)]
    found = np.triu(p_values <= passing.max(initial=-1), 1)
    return anchored(found | found.T, p_values * n_pairs <= _FALSE_DISCOVERY_RATE)
