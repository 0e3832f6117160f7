"""Judge each pair of columns on the rows where both are known.

Views must partition the columns, so they cut through real dependence, and they join columns that
are only both related to a third. The pairs' own evidence mends both faults.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import expit, ndtri, xlogy

from crossgrain.core.arrays import Floats
from crossgrain.core.progress import stage
from crossgrain.core.records import require, require_shape, saved
from crossgrain.core.seeds import sample_rows
from crossgrain.core.workers import Workers
from crossgrain.dependence import contingency
from crossgrain.dependence.correlation import FEW_ROWS, p_values_of_changes
from crossgrain.dependence.inflation import NOTABLE, pair_inflation
from crossgrain.dependence.serial import Serial
from crossgrain.table import Column, Table
from crossgrain.table.binning import pool_rare_levels, quantile_bins

# More rows than this make only fainter dependence certain.
_MAX_ROWS = 100_000
# Numbers with at most this many values are tested as labels.
_FEW_VALUES = 3
# A bin of a few rows is left out if it holds less than this share of the column.
_RARE_BIN = 0.02
# The prior odds that no pair is dependent. Some pair then passes ½ in under 2% of tables of noise.
_ODDS_OF_NONE = 2
# The prior probability of dependence for two columns that are sure to share a view.
_PRIOR_IN_VIEW = 0.9
_CELLS_PER_TASK = 20_000_000


@saved("pairs")
class Pairs(NamedTuple):
    """For each pair of columns, the log Bayes factor for dependence and the information in nats.

    `log_prior_odds` is that of a pair being dependent, learned from all the pairs.
    `inflation` is each pair's variance inflation, if time or units make a difference.
    """

    log_factors: np.ndarray
    information: np.ndarray
    log_prior_odds: float
    inflation: np.ndarray | None = None

    def check_loaded(self) -> None:
        for matrix in (self.log_factors, self.information, self.inflation):
            if matrix is not None:
                require_shape(matrix, (len(self.log_factors),) * 2, "pairs")
                require(matrix.dtype.kind == "f", "pairs")


def judge_pairs(table: Table, serial: Serial, n_jobs: int | None) -> Pairs:
    """Test all pairs of the table's columns."""
    rows = sample_rows(table.n_rows, _MAX_ROWS, 0)
    table, serial, n_columns = table.take(rows), serial.take(rows), len(table.columns)
    if math.lgamma(len(rows) + 1) < math.log(max(n_columns * (n_columns - 1) // 2, 1)):
        # There are more pairs than orders of the rows, so chance would match some perfectly.
        nothing = np.zeros((n_columns, n_columns), np.float32)
        return Pairs(nothing, nothing, -2 * math.log(n_columns))
    bins, is_labelled = map(np.array, zip(*(_bins(*column) for column in table), strict=True))
    inflation, counts = pair_inflation(table, serial), np.arange(len(rows) + 1)
    binned = contingency.Binned(
        bins,
        np.maximum(bins.max(axis=1), 1).astype(np.int64),
        is_labelled,
        np.empty((0, 0), np.float32) if inflation is None else inflation,
        xlogy(counts, counts),
    )
    work = np.cumsum(np.arange(n_columns)) * (len(rows) + 1000) // _CELLS_PER_TASK
    tasks = np.split(np.arange(n_columns), np.flatnonzero(np.diff(work)) + 1)
    with (
        stage("Comparing pairs of columns", len(tasks)) as advance,
        Workers(binned, n_jobs) as workers,
    ):
        results = np.concatenate(workers.map(contingency.judge_columns, tasks, advance), axis=1)
    log_factors, information = results + results.mT
    is_tested = np.tri(n_columns, k=-1, dtype=bool)
    if inflation is not None:
        changes = np.square(ndtri(p_values_of_changes(table, serial) / 2 + 1e-300))
        of_changes = contingency.log_factor(changes, 1, contingency.EFFECTS[0], len(rows) / 2)
        either = np.logaddexp(log_factors, of_changes) - math.log(2)
        np.copyto(log_factors, either, where=inflation > NOTABLE)
        # That columns drift with the time says nothing of how many are related to each other.
        is_tested &= np.logical_and.outer(*[[not serial.is_given_by(*c) for c in table]] * 2)
    log_odds = _log_prior_odds(log_factors[is_tested])
    information *= expit(log_factors + log_odds)
    return Pairs(log_factors.copy(), information.copy(), log_odds, inflation)


def _bins(column: Column, cells: np.ndarray) -> tuple[np.ndarray, bool]:
    """Return the bins, as `Binned` has them, and whether they are labels."""
    if column.is_numeric:
        amounts = column.amounts(cells)
        known = amounts[~np.isnan(amounts)]
        is_labelled = all(len(np.unique(some)) <= _FEW_VALUES for some in (known[:99], known))
        if is_labelled:
            bins = np.where(np.isnan(amounts), -1, np.unique(known).searchsorted(amounts))
        else:
            bins = quantile_bins(amounts, contingency.NUMBER_BINS)
    else:
        pooled = pool_rare_levels(cells, len(column.levels), contingency.LABEL_BINS, min_count=2)
        bins, is_labelled = np.where(cells >= 0, pooled[cells], -1), True
    counts = np.bincount(bins[bins >= 0])
    numbers = np.argsort(np.argsort(-counts, kind="stable")) if is_labelled else range(len(counts))
    is_kept = counts >= min(FEW_ROWS, _RARE_BIN * counts.sum())
    return np.append(np.add(numbers, 1) * is_kept, 0).astype(np.uint8)[bins], is_labelled


def dependence_probability(pairs: Pairs, same_view: Floats | float) -> Floats:
    """P[MI > 0]: the views give each pair its prior, and its own rows update that.

    Views count only between columns that each depend on some third column by the pairs alone.
    Otherwise their view would rest on the pair's own rows, which would then count twice.
    The sampler takes rows to be independent, so its views count for less where they are not.
    """
    links = pairs.log_factors > -np.float64(pairs.log_prior_odds)
    np.fill_diagonal(links, False)
    has_other_link = links.sum(axis=1, keepdims=True) > links
    in_view = _PRIOR_IN_VIEW * (has_other_link & has_other_link.T)
    in_view *= same_view
    if pairs.inflation is not None:
        in_view /= pairs.inflation
    log_odds = np.log(math.exp(pairs.log_prior_odds) + in_view)
    log_odds -= np.log1p(np.negative(in_view, out=in_view), out=in_view)
    log_odds += pairs.log_factors
    probability = expit(log_odds, out=log_odds)
    np.fill_diagonal(probability, 1)
    return probability


def _log_prior_odds(log_factors: np.ndarray) -> float:
    """Learn the share of dependent pairs: none, or log-uniform from one pair up to a half.

    Return the odds that give the strongest pair its posterior under that prior, which are the
    odds that all the other pairs predict for it.
    """
    if len(log_factors) == 0:
        return -math.log(_ODDS_OF_NONE)
    shares = np.geomspace(0.5 / len(log_factors), 0.5, 24)
    # Rounding to a grid makes this cheap for millions of pairs.
    others = np.delete(log_factors, log_factors.argmax())
    counts = np.bincount(np.rint(20 * (np.clip(others, -30, 30) + 30)).astype(np.intp))
    factors = np.exp(np.arange(len(counts)) / 20 - 30)
    log_weights = np.log1p(shares[:, None] * (factors - 1)) @ counts - math.log(len(shares))
    dependent = np.logaddexp.reduce(log_weights + np.log(shares))
    independent = np.logaddexp.reduce(log_weights + np.log1p(-shares))
    return float(dependent - np.logaddexp(independent, math.log(_ODDS_OF_NONE)))
