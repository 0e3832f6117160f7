"""The two loops in which the joint model spends its time."""

import math
from typing import NamedTuple

import numpy as np

from crossgrain.core.arrays import Floats, Ints, Mask
from crossgrain.core.kernels import helper, kernel


class Conditionals(NamedTuple):
    """What a normal distribution says of rows with gaps.

    Attributes
    ----------
    means, variances
        (row, coordinate), given the row's known cells in other columns. Means are centred.
    distances
        The squared Mahalanobis distance of each row's known cells.
    log_determinants
        Of the precision of each row's gaps.
    covariance
        The weighted sum of the gaps' covariance matrices, which EM needs.
    """

    means: Floats
    variances: Floats
    distances: Floats
    log_determinants: Floats
    covariance: Floats


@kernel
def add_looked_up(odds: np.ndarray, table: np.ndarray, slots: np.ndarray) -> None:
    """Add table[:, slots] to odds, in one pass."""
    for cluster in range(len(table)):
        line, entries = odds[cluster], table[cluster]
        for row in range(len(slots)):
            line[row] += entries[slots[row]]


@kernel
def condition_normal(
    precision: Floats,
    starts: Ints,
    gaps: Mask,
    pulls: Floats,
    weights: Floats,
    found: Conditionals,
    missing: Ints,
    work: Floats,
) -> None:
    """Marginalise each row's gaps out of a precision matrix. The cost is cubic in the gaps alone.

    `pulls` is the rows times the precision, and `found` starts with the rows and their distances,
    all with 0 in the gaps. The known columns whose coordinates begin at `starts` are also left out
    in turn. A row with the gaps of the row before reuses its inverse.
    """
    inverse, slopes, block = work[0], work[1], work[2]
    n_gaps, log_determinant, size = -1, 0.0, len(precision)
    for row in range(len(gaps)):
        count, is_same = 0, True
        for i in range(size):
            if gaps[row, i]:
                is_same &= missing[count] == i
                missing[count] = i
                count += 1
        if not is_same or count != n_gaps:
            n_gaps = count
            for a in range(n_gaps):
                for b in range(n_gaps):
                    inverse[a, b] = precision[missing[a], missing[b]]
            log_determinant = _invert(inverse, n_gaps)
            for a in range(n_gaps if len(starts) else 0):
                for i in range(size):
                    slopes[a, i] = 0
                for b in range(n_gaps):
                    _add_multiple(slopes[a], inverse[a, b], precision[missing[b]], size)
        found.log_determinants[row] = log_determinant
        means, variances, pull = found.means[row], found.variances[row], pulls[row]
        for a in range(n_gaps):
            i, mean = missing[a], 0.0
            for b in range(n_gaps):
                mean -= inverse[a, b] * pull[missing[b]]
                found.covariance[i, missing[b]] += weights[row] * inverse[a, b]
            means[i], variances[i] = mean, inverse[a, a]
            found.distances[row] += mean * pull[i]
        for column in range(len(starts) - 1):
            first = starts[column]
            width = 0 if gaps[row, first] else starts[column + 1] - first
            for j in range(width):
                for i in range(width):
                    block[j, i] = precision[first + j, first + i]
                for a in range(n_gaps):
                    link = precision[missing[a], first + j]
                    pull[first + j] += link * means[missing[a]]
                    for i in range(width):
                        block[j, i] -= link * slopes[a, first + i]
            _invert(block, width)
            for j in range(width):
                variances[first + j] = block[j, j]
                for i in range(width):
                    means[first + j] -= block[j, i] * pull[first + i]


@helper
def _invert(matrix: Floats, size: int) -> float:
    """Invert the top left corner in place (Gauss–Jordan), and return its log determinant."""
    log_determinant = 0.0
    for p in range(size):
        line, pivot = matrix[p], matrix[p, p]
        log_determinant += math.log(pivot)
        line[p], reciprocal = 1.0, 1 / pivot
        for i in range(size):
            line[i] *= reciprocal
        for a in range(size):
            if a != p:
                factor, matrix[a, p] = matrix[a, p], 0.0
                _add_multiple(matrix[a], -factor, line, size)
    return log_determinant


@helper
def _add_multiple(total: Floats, factor: float, line: Floats, size: int) -> None:
    for i in range(size):
        total[i] += factor * line[i]
