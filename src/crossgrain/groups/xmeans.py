"""Cluster columns by k-means on the rows of their matrix of association, with k chosen by BIC.

One pass of X-means (Pelleg and Moore 2000) misses small groups in a wide table, because each
centre costs a parameter for every column. So unlinked parts are taken apart first, and each
cluster is clustered again on its own associations until none splits.
"""

import numpy as np
from scipy.sparse import csc_array
from scipy.sparse.csgraph import connected_components

from crossgrain.core.arrays import Floats, Ints
from crossgrain.groups.local_search import local_search

# The least variance that BIC credits, as a share of the mean squared association. Identical rows
# need a floor, and this one also keeps whole a factor with unequal loadings.
_VARIANCE_FLOOR = 0.05
_RESTARTS = 4
_MAX_POINTS_FOR_RESTARTS = 500
_MAX_ITERATIONS = 30


def cluster_columns(matrix: Floats, n_clusters: int | None, seed: int) -> Ints:
    """Label the columns of a symmetric matrix; clusters that split late get adjacent labels.

    With `n_clusters`, this is plain k-means. Without, a local search follows X-means.
    """
    random = np.random.RandomState(seed)
    if n_clusters is not None:
        return KMeans(profiles(matrix), n_clusters, random).fit(n_clusters)[0]
    labels = np.empty(len(matrix), dtype=np.int64)
    pending, n_found = [np.arange(len(matrix))], 0
    while pending:
        columns = pending.pop()
        parts = _split(profiles(matrix[np.ix_(columns, columns)]), random)
        if parts.any():
            pending += [columns[parts == part] for part in range(parts.max(), -1, -1)]
        else:
            labels[columns] = n_found
            n_found += 1
    return local_search(matrix, profiles(matrix).diagonal(), labels)


def profiles(matrix: Floats) -> Floats:
    """Put each column's strongest association on the diagonal.

    A diagonal of ones would set every column apart, however alike the rest of their rows.
    """
    points = matrix.copy()
    np.fill_diagonal(points, 0)
    np.fill_diagonal(points, points.max(axis=1))
    return points


def _split(points: Floats, random: np.random.RandomState) -> Ints:
    """Label the connected parts, or else run X-means. Unlinked columns share the last label."""
    if len(points) < 3 or not points.any():
        return np.zeros(len(points), dtype=np.int64)
    n_parts, parts = connected_components(csc_array(points), directed=False)
    if n_parts == 1:
        return xmeans(points, random)
    return np.unique(np.where(points.diagonal() > 0, parts, n_parts), return_inverse=True)[1]


def xmeans(points: Floats, random: np.random.RandomState) -> Ints:
    """Return the k-means labels with the least BIC: a coarse scan of k, then a local search."""
    most = len(points) // 2 + 1
    kmeans = KMeans(points, most, random)
    floor = _VARIANCE_FLOOR * float(np.mean(points**2))
    tried: dict[int, tuple[float, Ints]] = {}

    def attempt(k: int) -> None:
        labels, scatter = kmeans.fit(k)
        tried[k] = bic(np.bincount(labels), scatter, points.shape[1], floor), labels

    def best() -> int:
        return min(tried, key=lambda k: tried[k][0])

    k = 1
    while True:
        attempt(k)
        # Stop where even a perfect fit could not pay for its centres.
        sizes = np.append(np.ones(k, dtype=np.int64), len(points) - k)
        if k == most or bic(sizes, 0, points.shape[1], floor) > tried[best()][0]:
            break
        k = min(most, max(k + 1, int(1.4 * k)))
    while True:
        k = best()
        below = max((other for other in tried if other < k), default=k)
        above = min((other for other in tried if other > k), default=k)
        untried = sorted({(below + k) // 2, (k + above + 1) // 2} - set(tried))
        if not untried:
            return tried[k][1]
        for k in untried:
            attempt(k)


def bic(sizes: Ints, scatter: float, dimension: int, floor: float) -> float:
    """BIC, less a constant, of spherical Gaussian clusters that share one variance.

    `scatter` is the sum of squared distances from the points to their centres.
    """
    n_points, k = int(sizes.sum()), len(sizes)
    variance = max(scatter / (dimension * max(n_points - k, 1)), floor)
    deviance = n_points * dimension * np.log(variance) - dimension * k
    deviance -= 2 * sizes @ np.log(sizes / n_points)
    return float(deviance + k * (dimension + 1) * np.log(n_points))


class KMeans:
    """Lloyd's algorithm for any k up to `most`: a k-means++ seeding starts with a smaller one."""

    def __init__(self, points: Floats, most: int, random: np.random.RandomState) -> None:
        self._norms = np.einsum("ij,ij->i", points, points)
        self._products = points @ points.T
        restarts = _RESTARTS if len(points) <= _MAX_POINTS_FOR_RESTARTS else 1
        self._seedings = [self._seed(most, random) for _ in range(restarts)]

    def fit(self, k: int) -> tuple[Ints, float]:
        """Return the labels and the scatter of the best restart. Empty clusters are dropped."""
        starts = self._seedings if k > 1 else self._seedings[:1]
        return min((self._lloyd(seeds[:k]) for seeds in starts), key=lambda result: result[1])

    def _seed(self, most: int, random: np.random.RandomState) -> list[int]:
        """Greedy k-means++ (Arthur and Vassilvitskii 2007), on the products that are at hand."""
        norms, n_trials = self._norms, 2 + int(np.log(most))
        seeds = [int(random.randint(len(norms)))]
        nearest = np.maximum(norms + norms[seeds[0]] - 2 * self._products[seeds[0]], 0)
        while len(seeds) < most and nearest.sum() > 1e-12 * norms.sum():
            total = np.cumsum(nearest)
            trials = total.searchsorted(random.random_sample(n_trials) * total[-1])
            distances = norms + norms[trials, None] - 2 * self._products[trials]
            distances = distances.clip(0, nearest)
            winner = distances.sum(axis=1).argmin()
            seeds.append(int(trials[winner]))
            nearest = distances[winner]
        return seeds

    def _lloyd(self, seeds: list[int]) -> tuple[Ints, float]:
        everyone = np.arange(len(self._norms))
        labels = (self._norms[seeds, None] - 2 * self._products[seeds]).argmin(axis=0)
        for _ in range(_MAX_ITERATIONS):
            sizes = np.bincount(labels)
            labels, sizes = (np.cumsum(sizes > 0) - 1)[labels], sizes[sizes > 0]
            members = csc_array((np.ones(len(labels)), labels, np.arange(len(labels) + 1)))
            with_centres = members @ self._products / sizes[:, None]
            centre_norms = np.bincount(labels, with_centres[labels, everyone]) / sizes
            previous, labels = labels, (centre_norms[:, None] - 2 * with_centres).argmin(axis=0)
            if np.array_equal(labels, previous):
                break
        return previous, float(self._norms.sum() - sizes @ centre_norms)
