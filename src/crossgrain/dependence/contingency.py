"""Bayes factors for the dependence of two binned columns, from their contingency table."""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.special import gammaln, ndtri, xlogy

from crossgrain.core.arrays import Floats, Ints, Mask
from crossgrain.core.draws import log_sum
from crossgrain.core.kernels import helper, kernel, shared

# A number falls into one of 12 quantile bins, and a label into one of 31 by falling frequency.
NUMBER_BINS = 12
LABEL_BINS = 31
_SIDE = LABEL_BINS + 1
# (is labelled, resolution, bin): its coarser bin, for 3, 6 and 12 numeric ones.
_BINS = np.arange(LABEL_BINS)
_COARSE = np.array(
    [[_BINS // 4, _BINS // 2, _BINS], [np.minimum(_BINS, 3), np.minimum(_BINS, 11), _BINS]]
)
_BIN_SCORES = ndtri((np.arange(NUMBER_BINS) + 0.5) / NUMBER_BINS)
# A dependent pair's χ² statistic grows by about this much for each row.
EFFECTS = (0.1, 1.0)
_N_TESTS = 4

# The mean of a cell's term in the G statistic, by √(expected count), when counts are Poisson.
_STEPS_PER_ROOT = 64
_MEANS = ((np.arange(8 * _STEPS_PER_ROOT) + 0.5) / _STEPS_PER_ROOT)[:, None] ** 2
_COUNTS = np.arange(160)
_CHANCES = np.exp(xlogy(_COUNTS, _MEANS) - _MEANS - gammaln(_COUNTS + 1))
_CELL_FREEDOM = (_CHANCES * 2 * xlogy(_COUNTS, _COUNTS / _MEANS)).sum(axis=1)


class Binned(NamedTuple):
    """The columns to test.

    Attributes
    ----------
    bins
        (column, row), from 1, with 0 for a missing cell.
    inflation
        (column, column): the variance inflation of each pair; empty for independent rows.
    """

    bins: np.ndarray
    n_bins: Ints
    is_labelled: Mask
    inflation: np.ndarray
    count_log_count: Floats


@shared
def log_factor(statistic: Any, freedom: float, effect: float, n_rows: float) -> Any:
    """That of a χ² statistic against the same statistic scaled by 1 + g (Johnson 2005)."""
    g = 1 + effect * n_rows / freedom
    return (statistic * g / (1 + g) - freedom * math.log1p(g)) / 2


def judge_columns(binned: Binned, columns: Ints) -> np.ndarray:
    """Return (log factor or information, column, earlier column)."""
    results = np.zeros((2, len(columns), len(binned.bins)), np.float32)
    tables, tests = np.empty((2, _SIDE, _SIDE), np.int32), np.empty((2, _N_TESTS * len(EFFECTS)))
    _judge_columns(binned, columns, results, tables, np.empty((2, _SIDE), np.int64), tests)
    return results


@kernel
def _judge_columns(
    binned: Binned,
    columns: Ints,
    results: np.ndarray,
    tables: np.ndarray,
    margins: Ints,
    tests: Floats,
) -> None:
    """Average Bayes factors over three resolutions and a rank correlation.

    The information is the tests' estimates, weighted by their Bayes factors.
    """
    fine, coarse, log_factors, estimates = tables[0], tables[1], tests[0], tests[1]
    for index in range(len(columns)):
        a = columns[index]
        for b in range(a):
            n_a, n_b = binned.n_bins[a], binned.n_bins[b]
            for i in range(n_a + 1):
                for j in range(_SIDE):
                    fine[i, j] = 0
            bins_a, bins_b = binned.bins[a], binned.bins[b]
            for row in range(len(bins_a)):
                fine[bins_a[row], bins_b[row]] += 1

            count, inflation = 0, binned.inflation[a, b] if binned.inflation.size else 1.0
            for test in range(_N_TESTS):
                if test < 3:
                    merge_a = _COARSE[int(binned.is_labelled[a]), test][:n_a]
                    merge_b = _COARSE[int(binned.is_labelled[b]), test][:n_b]
                    n, statistic, freedom = _g_test(binned, fine, merge_a, merge_b, coarse, margins)
                    deflated = statistic / inflation
                elif binned.is_labelled[a] or binned.is_labelled[b]:
                    break
                else:
                    per_row, freedom = _correlation_test(coarse, margins, n_a, n_b, n)
                    statistic, deflated = (n - 3) * per_row, (n / inflation - 3) * per_row
                for effect in EFFECTS:
                    if freedom > 0:
                        at_least_one = freedom if freedom > 1 else 1.0
                        log_factors[count] = log_factor(deflated, at_least_one, effect, n)
                        estimates[count] = (statistic - freedom) / (2 * n)
                        count += 1
            if count:
                total, information = log_sum(log_factors[:count]), 0.0
                for test in range(count):
                    if estimates[test] > 0:
                        information += math.exp(log_factors[test] - total) * estimates[test]
                results[0, index, b], results[1, index, b] = total - math.log(count), information


@helper
def _g_test(
    binned: Binned,
    fine: np.ndarray,
    merge_a: Ints,
    merge_b: Ints,
    table: np.ndarray,
    margins: Ints,
) -> tuple[int, float, float]:
    """Merge bins into `table` and `margins`. Return the rows, G, and its mean under independence.

    That mean takes the place of the degrees of freedom, which misjudge a sparse table.
    """
    n_a, n_b = merge_a[-1] + 1, merge_b[-1] + 1
    for i in range(_SIDE):
        margins[0, i] = margins[1, i] = 0
    for i in range(n_a):
        for j in range(_SIDE):
            table[i, j] = 0
    for i in range(len(merge_a)):
        line = table[merge_a[i]]
        for j in range(len(merge_b)):
            line[np.uint64(merge_b[j])] += fine[i + 1, j + 1]
    n, half_g = 0, 0.0
    for i in range(n_a):
        total = 0
        for j in range(n_b):
            total += table[i, j]
            margins[1, j] += table[i, j]
            half_g += binned.count_log_count[np.uint32(table[i, j])]
        margins[0, i] = total
        n += total
    half_g += binned.count_log_count[n]
    freedom, filled_a, filled_b = _cell_freedom(float(n)), 0, 0
    for j in range(n_b):
        half_g -= binned.count_log_count[margins[1, j]]
        freedom -= _cell_freedom(float(margins[1, j]))
        filled_b += margins[1, j] > 0
    for i in range(n_a):
        if margins[0, i]:
            half_g -= binned.count_log_count[margins[0, i]]
            freedom -= _cell_freedom(float(margins[0, i]))
            filled_a += 1
            share = margins[0, i] / n
            for j in range(n_b):
                freedom += _cell_freedom(share * margins[1, j])
    return n, 2 * half_g, freedom if filled_a > 1 and filled_b > 1 else 0.0


@helper
def _cell_freedom(expected: float) -> float:
    step = int(math.sqrt(expected) * _STEPS_PER_ROOT)
    if step < len(_CELL_FREEDOM):
        return _CELL_FREEDOM[step] if expected > 0 else 0.0
    return 1 + 1 / (6 * expected)


@helper
def _correlation_test(
    table: np.ndarray, margins: Ints, n_a: int, n_b: int, n: int
) -> tuple[float, float]:
    """Return each row's part of the χ² of the bins' normal scores, and 1 degree of freedom.

    Where one bin holds most of a column, the statistic is far from χ², and there is no test.
    """
    mean_a = mean_b = square_a = square_b = product = 0.0
    for i in range(NUMBER_BINS):
        if n < 5 or 2 * margins[0, i] > n or 2 * margins[1, i] > n:
            return 0.0, 0.0
        score = _BIN_SCORES[i]
        mean_a, square_a = mean_a + margins[0, i] * score, square_a + margins[0, i] * score * score
        mean_b, square_b = mean_b + margins[1, i] * score, square_b + margins[1, i] * score * score
    for i in range(n_a):
        for j in range(n_b):
            product += table[i, j] * _BIN_SCORES[i] * _BIN_SCORES[j]
    covariance = product - mean_a * mean_b / n
    variances = (square_a - mean_a * mean_a / n) * (square_b - mean_b * mean_b / n)
    # Bins can agree perfectly where values would not.
    return -math.log1p(-0.99 * covariance * covariance / variances), 1.0
