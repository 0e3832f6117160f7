"""The loops in which the joint model spends its time.

Clusters and bins are scored sixteen at a time, so those axes are `padded` to whole vectors.
"""

import math
from typing import NamedTuple

import numpy as np

from crossgrain.core.arrays import Floats, Ints, Mask
from crossgrain.core.kernels import helper, kernel
from crossgrain.crosscat import simd
from crossgrain.crosscat.simd import VECTOR_SIZE, load, store

# These keep float32 clear of underflow.
_LEAST_LOG_MEMBERSHIP, _FURTHEST_LOGIT = -50.0, 40.0
_LOGISTIC_SLOPE = math.pi / math.sqrt(3)


def padded(values: np.ndarray, filler: float = 0.0) -> np.ndarray:
    """Copy to float32, with the last axis filled up to whole vectors."""
    *shape, size = values.shape
    result = np.empty((*shape, size + -size % VECTOR_SIZE), np.float32)
    result[..., :size], result[..., size:] = values, filler
    return result


class LogTables(NamedTuple):
    """`Tables` as the kernel reads them: `log_ratios` is (slot, cluster)."""

    columns: Ints
    starts: Ints
    slots: np.ndarray
    log_ratios: np.ndarray


@kernel
def condition_tables(
    tables: LogTables,
    bins: Ints,
    chosen: Ints,
    priors: np.ndarray,
    memberships: np.ndarray,
    log_densities: Floats,
    counts: np.ndarray,
    slots: Ints,
) -> None:
    """Update (row, cluster) log `priors` by the chosen rows' bins.

    One line of `priors` or of `memberships` serves all rows. The memberships are added to
    (slot, cluster) `counts`, unless that is empty. `slots` is workspace.
    """
    width = memberships.shape[1]
    for index in range(len(chosen)):
        for place in range(len(slots)):
            own = bins[tables.columns[place], chosen[index]]
            slots[place] = tables.slots[tables.starts[place + (own < 0)] + own]
        line, prior = index * (len(memberships) > 1), index * (len(priors) > 1)
        peak, total = np.float32(-np.inf), np.float32(0)
        for first in range(0, width, VECTOR_SIZE):
            odds = load(priors, (prior, first))
            for slot in slots:
                odds = odds + load(tables.log_ratios, (slot, first))
            store(memberships, (line, first), odds)
            top = simd.highest(odds)
            peak = top if top > peak else peak
        for first in range(0, width, VECTOR_SIZE):
            odds = simd.larger(load(memberships, (line, first)) - peak, _LEAST_LOG_MEMBERSHIP)
            odds = simd.exp(odds)
            store(memberships, (line, first), odds)
            total += simd.total(odds)
        log_densities[index] = peak + math.log(total)
        for first in range(0, width, VECTOR_SIZE):
            shares = load(memberships, (line, first)) * (1 / total)
            store(memberships, (line, first), shares)
            for place in range(len(slots) if len(counts) else 0):
                store(counts, (slots[place], first), load(counts, (slots[place], first)) + shares)


class Conditionals(NamedTuple):
    """What the normal distributions of some clusters say of rows with gaps.

    Attributes
    ----------
    places
        (row, coordinate): where a gap, or a known cell that is left out, stands in the next two.
    means, variances
        (cluster, place), given the row's known cells in other columns.
    distances
        (cluster, row): the squared Mahalanobis distance of the known cells.
    log_determinants
        (cluster, row): of the precision of the gaps.
    covariances
        For each cluster, the weighted sum of the gaps' covariance matrices, which EM needs.
    """

    places: Ints
    means: np.ndarray
    variances: np.ndarray
    distances: Floats
    log_determinants: Floats
    covariances: Floats


class NormalRows(NamedTuple):
    """Rows for one cluster, from row `first` on, to be taken in an `order` that joins equal gaps.

    `points` are less the cluster's mean, with anything in the gaps, and `pulls` are those times its
    precision. The known columns whose coordinates begin at `starts` are left out in turn.
    """

    first: int
    order: Ints
    gaps: Mask
    points: Floats
    pulls: Floats
    starts: Ints


@kernel
def condition_normal(
    cluster: int,
    mean: Floats,
    precision: Floats,
    rows: NormalRows,
    weights: np.ndarray,
    found: Conditionals,
    missing: Ints,
    work: Floats,
) -> None:
    """Marginalise each row's gaps out of a precision matrix. The cost is cubic in the gaps alone.

    A row with the gaps of the row before reuses its inverse. Without `weights` for the rows, the
    covariances are skipped.
    """
    inverse, slopes, block, shifts = work[0], work[1], work[2], work[3, 0]
    means, variances = found.means[cluster], found.variances[cluster]
    n_gaps, log_determinant, size = -1, 0.0, len(precision)
    for index in rows.order:
        gaps, point, pull = rows.gaps[index], rows.points[index], rows.pulls[index]
        row, count, is_same, distance = rows.first + index, 0, True, 0.0
        for i in range(size):
            distance += point[i] * pull[i]
            if gaps[i]:
                is_same &= missing[count] == i
                missing[count] = i
                count += 1
        if not is_same or count != n_gaps:
            n_gaps = count
            for a in range(n_gaps):
                for b in range(n_gaps):
                    inverse[a, b] = precision[missing[a], missing[b]]
            log_determinant = _invert(inverse, n_gaps)
            for a in range(n_gaps if len(rows.starts) else 0):
                for i in range(size):
                    slopes[a, i] = 0
                for b in range(n_gaps):
                    _add_multiple(slopes[a], inverse[a, b], precision[missing[b]], size)
        places = found.places[row]
        for a in range(n_gaps):
            i, shift = missing[a], 0.0
            for b in range(n_gaps):
                shift -= inverse[a, b] * pull[missing[b]]
            for b in range(n_gaps if len(weights) else 0):
                found.covariances[cluster, i, missing[b]] += weights[row] * inverse[a, b]
            means[places[i]], variances[places[i]] = mean[i] + point[i] + shift, inverse[a, a]
            shifts[a] = shift
            distance += shift * pull[i]
        found.distances[cluster, row] = distance if distance > 0 else 0.0
        found.log_determinants[cluster, row] = log_determinant
        for a in range(n_gaps if len(rows.starts) else 0):
            _add_multiple(pull, shifts[a], precision[missing[a]], size)
        for column in range(len(rows.starts) - 1):
            first = rows.starts[column]
            width = 0 if gaps[first] else rows.starts[column + 1] - first
            if width == 1:  # Nearly all are, and this is four times as quick.
                own = precision[first, first]
                for a in range(n_gaps):
                    own -= precision[missing[a], first] * slopes[a, first]
                variances[places[first]] = variance = 1 / own
                means[places[first]] = mean[first] + point[first] - variance * pull[first]
                continue
            for j in range(width):
                for i in range(width):
                    block[j, i] = precision[first + j, first + i]
                    for a in range(n_gaps):
                        block[j, i] -= precision[missing[a], first + j] * slopes[a, first + i]
            _invert(block, width)
            for j in range(width):
                value = mean[first + j] + point[first + j]
                for i in range(width):
                    value -= block[j, i] * pull[first + i]
                means[places[first + j]], variances[places[first + j]] = value, block[j, j]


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


@kernel
def add_logistics(
    edges: np.ndarray, parts: np.ndarray, gains: np.ndarray, chances: np.ndarray, work: np.ndarray
) -> None:
    """Cut a mixture of logistic distributions at the `edges`, and add it to (cell, bin) `chances`.

    `parts` holds the (cluster, cell) weights, means and standard deviations. The edges begin with
    −∞, and ∞ pads them to one vector more than the bins. Each bin's mass is multiplied by its gain,
    and the masses are rescaled to the sum of the weights. The mass between a and b is
    σ(b)σ(−a) − σ(a)σ(−b), which keeps its digits in both far tails.
    """
    below, above, masses = work[0], work[1], work[2]
    for cell in range(len(chances)):
        weight = 0.0
        for first in range(0, len(gains), VECTOR_SIZE):
            store(masses, (first,), 0.0 * load(gains, (first,)))
        for cluster in range(parts.shape[1]):
            own, slope = parts[0, cluster, cell], _LOGISTIC_SLOPE / parts[2, cluster, cell]
            if own == 0:
                continue
            weight += own
            for first in range(0, len(edges), VECTOR_SIZE):
                logits = (load(edges, (first,)) - parts[1, cluster, cell]) * slope
                logits = simd.larger(0.0 - simd.larger(logits, -_FURTHEST_LOGIT), -_FURTHEST_LOGIT)
                odds = simd.exp(logits)
                shares = 1.0 / (1.0 + odds)
                store(below, (first,), shares)
                store(above, (first,), shares * odds)
            for first in range(0, len(gains), VECTOR_SIZE):
                mass = load(below, (first + 1,)) * load(above, (first,))
                mass = simd.larger(mass - load(below, (first,)) * load(above, (first + 1,)), 0.0)
                store(masses, (first,), load(masses, (first,)) + own * mass * load(gains, (first,)))
        total = np.float32(1e-30)
        for first in range(0, len(gains), VECTOR_SIZE):
            total += simd.total(load(masses, (first,)))
        for first in range(0, len(gains), VECTOR_SIZE):
            added = load(masses, (first,)) * (weight / total)
            store(chances, (cell, first), load(chances, (cell, first)) + added)


@kernel
def find_quantiles(chances: np.ndarray, n_bins: int, levels: Floats, bins: Ints) -> None:
    """Find the bin that holds each of (cell, level) rising `levels`, among the first `n_bins`.

    Each level is overwritten with the share of its bin that lies below it.
    """
    for cell in range(len(chances)):
        own, below = 0, 0.0
        for index in range(levels.shape[1]):
            level = levels[cell, index]
            while own < n_bins - 1 and below + chances[cell, own] < level:
                below += chances[cell, own]
                own += 1
            share = (level - below) / chances[cell, own]
            bins[cell, index], levels[cell, index] = own, share if share < 1 else 1.0
