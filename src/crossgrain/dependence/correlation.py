"""Pairwise-complete correlation between columns of any kind.

Two numbers get the correlation of their ranks, a number and a category the correlation ratio, and
two categories the root of Goodman and Kruskal's τ. One formula gives all three: the share of the
variance of one column's features that the other's explain, whichever way round is larger. Unlike
Cramér's V, it weighs a label by its rows. Ordered labels are read both as ranks and as labels.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, stdtr

from crossgrain.core.arrays import Floats, Mask
from crossgrain.dependence.inflation import NOTABLE, changes, has_order, has_sign, pair_inflation
from crossgrain.dependence.serial import Serial
from crossgrain.table import Column, Table
from crossgrain.table.binning import centred_ranks, pool_rare_levels

# Fewer rows than this make no association.
FEW_ROWS = 5
# The share of significant correlations that may be false, and so the share of tables of pure
# noise that have any (Benjamini and Hochberg 1995).
_FALSE_DISCOVERY_RATE = 0.02
_MAX_LEVELS = 16
# A feature is rare if it marks under this share of the rows.
_RARE = 0.05
# An association has a direction if the rank correlation is this share of it.
_MONOTONE = 0.7
# Columns go through in blocks, so that the temporaries stay far smaller than the result.
_PAIRS_PER_BLOCK = 250_000


class Correlations(NamedTuple):
    """For each pair of columns: from 0 to 1; Spearman's ρ, or 0 without an order; and the test."""

    strengths: Floats
    trends: np.ndarray
    p_values: Floats

    def signs(self, association: Floats) -> np.ndarray:
        """The direction of each association that is mostly a trend, and 0 for the others."""
        is_trend = (association > 0) & (np.abs(self.trends) >= _MONOTONE * association)
        return np.sign(self.trends).astype(np.int8) * is_trend


def correlations(table: Table, serial: Serial | None = None) -> Correlations:
    """Correlate all pairs of columns. Where rows are serial, a pair's changes are tested too."""
    inflation = pair_inflation(table, serial) if serial else None
    found = _correlate(table, inflation)
    if serial and inflation is not None:
        either = 2 * np.minimum(found.p_values, p_values_of_changes(table, serial))
        np.copyto(found.p_values, np.minimum(either, 1), where=inflation > NOTABLE)
    return found


def p_values_of_changes(table: Table, serial: Serial) -> Floats:
    """Test whether two columns change together from one row to the next."""
    table, serial = changes(table, serial)
    if table.n_rows < FEW_ROWS:
        return np.ones((len(table.columns),) * 2)
    return _correlate(table, pair_inflation(table, serial, trends=False)).p_values


def discoveries(p_values: Floats) -> Mask:
    """Which pairs are correlated by more than chance."""
    n_pairs = len(p_values) * (len(p_values) - 1) // 2
    ordered = np.sort(p_values[np.triu(p_values <= _FALSE_DISCOVERY_RATE, 1)])
    passing = ordered[ordered * n_pairs <= _FALSE_DISCOVERY_RATE * np.arange(1, len(ordered) + 1)]
    found = np.triu(p_values <= passing.max(initial=-1), 1)
    return anchored(found | found.T, p_values * n_pairs <= _FALSE_DISCOVERY_RATE)


def anchored(likely: Mask, certain: Mask) -> Mask:
    """Keep the likely links between columns that each have a certain link too.

    Among many true links a few false ones pass as likely, and would pair independent columns.
    """
    has_anchor = (certain & ~np.eye(len(certain), dtype=bool)).any(axis=1)
    return likely & np.outer(has_anchor, has_anchor)


def _correlate(table: Table, inflation: np.ndarray | None) -> Correlations:
    readings = [_readings(column, cells) for column, cells in table]
    n_readings = np.array([len(own) for own in readings])
    column_of = np.repeat(np.arange(len(readings)), n_readings)
    if inflation is not None:
        inflation = inflation[np.ix_(column_of, column_of)]
    shares, trends, p_values = _compare([block for own in readings for block in own], inflation)
    if len(column_of) > len(readings):
        firsts = np.cumsum(n_readings) - n_readings
        shares = np.maximum.reduceat(np.maximum.reduceat(shares, firsts), firsts, axis=1)
        p_values = np.minimum.reduceat(np.minimum.reduceat(p_values, firsts), firsts, axis=1)
        p_values = np.minimum(p_values * np.outer(n_readings, n_readings), 1)
        trends = trends[np.ix_(firsts, firsts)]
    unsigned = [not has_sign(column) for column in table.columns]
    trends[unsigned] = trends[:, unsigned] = 0
    strengths = np.sqrt(np.maximum(shares, shares.T).clip(max=1, out=shares), out=shares)
    np.fill_diagonal(strengths, 1)
    return Correlations(strengths, trends, p_values)


def _readings(column: Column, cells: np.ndarray) -> list[Floats]:
    """A line of ranks, a line for each label, or both; NaN where the cell is missing or special."""
    readings = [centred_ranks(column.amounts(cells))[None]] if has_order(column) else []
    if len(column.levels) > 2:
        pooled = pool_rare_levels(cells, len(column.levels), _MAX_LEVELS, FEW_ROWS)
        indicators = pooled[cells] == np.arange(max(pooled.max() + 1, 2))[:, None]
        readings.append(np.where(cells >= 0, indicators, np.nan))
    return readings


def _compare(readings: list[Floats], inflation: np.ndarray | None) -> tuple[np.ndarray, ...]:
    """For each two readings: the share of the second that the first explains, ρ, and a p-value."""
    widths = np.array([len(reading) for reading in readings])
    starts = np.concatenate([[0], np.cumsum(widths)])
    owner = np.repeat(np.arange(len(readings)), widths)
    is_indicator, freedom = (widths > 1)[owner], np.maximum(widths - 1, 1)
    known = np.array([~np.isnan(reading[0]) for reading in readings], dtype=float)
    features = np.nan_to_num(np.concatenate(readings), copy=False)
    squares, complete = features**2, bool(known.all())
    # The most that one row adds to a covariance, for the features that few rows make up.
    peaks = squares.max(axis=1)
    peaks = np.sqrt(peaks) * (squares.sum(axis=1) < _RARE * peaks * known.sum(axis=1)[owner])

    def over_shared_rows(values: Floats, others: Floats) -> Floats:
        if complete:
            return np.broadcast_to(values.sum(axis=1)[:, None], (len(values), len(others)))
        return values @ others.T

    shares, p_values = np.zeros((2, len(readings), len(readings)))
    trends, size = np.zeros(shares.shape, np.float32), _PAIRS_PER_BLOCK // len(features) + 16
    for first in range(0, len(readings), size):
        these = slice(first, min(first + size, len(readings)))
        own = slice(starts[these.start], starts[these.stop])
        local, cuts = owner[own] - first, starts[these] - own.start
        shared = over_shared_rows(known[these], known)
        counts = np.maximum(shared, 1)[np.ix_(local, owner)]
        means = over_shared_rows(features[own], known)[:, owner] / counts
        spreads = over_shared_rows(squares[own], known)[:, owner] / counts
        spreads -= means**2 * ~is_indicator[own, None]
        other_means = over_shared_rows(features, known[these]).T[local] / counts
        other_squares = over_shared_rows(squares, known[these]).T[local] / counts
        other_spreads = other_squares - other_means**2 * ~is_indicator
        covariances = features[own] @ features.T / counts - means * other_means
        by_few_rows = (FEW_ROWS - 0.5) * np.outer(peaks[own], peaks)
        counted = (np.abs(covariances) * counts > by_few_rows) & (counts >= FEW_ROWS)
        counted &= np.minimum(spreads, other_spreads) > 1e-12
        explained = counted * covariances**2 / np.where(counted, spreads, 1)
        variances = _sums((other_squares - other_means**2)[cuts], np.arange(len(cuts)), starts)
        shares[these] = _sums(explained, cuts, starts) / np.maximum(variances, 1e-12)
        trends[these] = np.copysign(np.sqrt(shares[these]), covariances[np.ix_(cuts, starts[:-1])])
        total = _sums(explained / np.where(counted, other_spreads, 1), cuts, starts)
        n_rows = shared if inflation is None else shared / inflation[these]
        p_values[these] = _p_values(total, n_rows, np.outer(freedom[these], freedom))
    return shares, trends, p_values


def _sums(terms: Floats, cuts: np.ndarray, starts: np.ndarray) -> Floats:
    """Add up the terms of the features of each two readings."""
    if terms.shape == (len(cuts), len(starts) - 1):
        return terms
    return np.add.reduceat(np.add.reduceat(terms, cuts, axis=0), starts[:-1], axis=1)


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
