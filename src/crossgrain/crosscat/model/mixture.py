"""One view of the joint model: clusters of rows over some of the columns.

Inside a cluster a column is either independent of the others, with a table over its bins, or has
coordinates in a Student t distribution with a full covariance.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from crossgrain.core.arrays import Floats, Ints
from crossgrain.core.records import require, require_indices, require_shape, saved
from crossgrain.crosscat.model.kernels import (
    Conditionals,
    LogTables,
    NormalRows,
    condition_normal,
    condition_tables,
    padded,
)

_SMALL_CLUSTER_PENALTY = 30.0
# So many coordinates of rows stay in the processor's cache while all clusters read them.
_POINTS_IN_CACHE = 40_000


class Rows(NamedTuple):
    """Rows as mixtures read them: (column, row) bins, and (coordinate, row) points or NaN."""

    bins: Ints
    points: Floats


@saved("cluster tables")
@dataclass(frozen=True, eq=False)
class Tables:
    """The columns that are independent inside a cluster.

    Attributes
    ----------
    slots
        For each column, the slot of each bin and then of a missing cell. Bins may share a slot.
    ratios
        (cluster, slot): a bin's probability in the cluster, over its marginal probability.
    """

    columns: Ints
    starts: Ints
    slots: np.ndarray
    ratios: np.ndarray

    @classmethod
    def of(cls, columns: Ints | list[int], slots: list[Ints], ratios: np.ndarray) -> "Tables":
        starts = np.cumsum([0, *map(len, slots)])
        joined = np.concatenate([np.empty(0, np.uint32), *slots]).astype(np.uint32)
        return cls(np.array(columns, np.int64), starts, joined, np.ascontiguousarray(ratios, "f4"))

    def check_loaded(self) -> None:
        require(self.ratios.ndim == 2 and self.ratios.dtype == np.float32, "ratios")
        require((self.ratios > 0).all() and np.isfinite(self.ratios).all(), "ratios")
        require_shape(self.starts, (len(self.columns) + 1,), "starts")
        require(self.starts[0] == 0, "starts")
        require_shape(self.slots, (self.starts[-1],), "slots")
        require_indices(self.slots, self.ratios.shape[1], "slots")

    @cached_property
    def slots_of(self) -> dict[int, np.ndarray]:
        ends = zip(self.columns.tolist(), pairwise(self.starts.tolist()), strict=True)
        return {column: self.slots[start:end] for column, (start, end) in ends}

    @cached_property
    def logs(self) -> LogTables:
        indices = (self.columns.astype(np.int64), self.starts.astype(np.int64))
        return LogTables(*indices, self.slots.astype(np.uint32), padded(np.log(self.ratios.T)))


def memberships_of(
    tables: LogTables,
    bins: Ints,
    chosen: Ints,
    priors: np.ndarray,
    counts: np.ndarray | None = None,
) -> tuple[np.ndarray, Floats]:
    """Return the chosen rows' (cluster, row) memberships and log densities, given log `priors`.

    With (slot, cluster) `counts`, the memberships are added to those, and not kept.
    """
    lines = padded(priors.T, -np.inf)
    found = np.empty((len(chosen) if counts is None else 1, lines.shape[1]), np.float32)
    log_densities, slots = np.empty(len(chosen)), np.empty(len(tables.columns), np.int64)
    counts = found[:0] if counts is None else counts
    condition_tables(tables, bins, chosen, lines, found, log_densities, counts, slots)
    return found[:, : len(priors)].T, log_densities


@saved("cluster ellipsoids")
@dataclass(frozen=True, eq=False)
class Ellipsoids:
    """The columns that are correlated inside a cluster: a Student t distribution for each cluster.

    Attributes
    ----------
    coordinates
        The lines of `Rows.points` that it reads. Each column's begin at one of `starts`.
    gains
        (column, bin): what calibrates a number's forecasts to its ties, skew and range.
    """

    columns: Ints
    starts: Ints
    coordinates: Ints
    means: Floats
    precisions: Floats
    freedom: float
    gains: Floats

    def check_loaded(self) -> None:
        size = len(self.coordinates)
        require_shape(self.starts, (len(self.columns) + 1,), "starts")
        require(self.starts[0] == 0 and self.starts[-1] == size, "starts")
        require((np.diff(self.starts) > 0).all() and self.freedom > 2, "starts")
        require_shape(self.means, (None, size), "means")
        require_shape(self.precisions, (len(self.means), size, size), "precisions")
        require(np.isfinite(self.means).all() and np.isfinite(self.precisions).all(), "precisions")
        require((np.linalg.eigvalsh(self.precisions) > 0).all(), "precisions")
        require_shape(self.gains, (len(self.columns), None), "gains")
        require((self.gains > 0).all(), "gains")

    @cached_property
    def place_of(self) -> dict[int, int]:
        return {column: place for place, column in enumerate(self.columns.tolist())}

    @cached_property
    def log_determinants(self) -> Floats:
        return np.linalg.slogdet(self.precisions)[1]

    def condition(
        self, points: Floats, leave_out: bool = False, weights: np.ndarray | None = None
    ) -> Conditionals:
        """Condition each cluster on (row, coordinate) points."""
        gaps = np.ascontiguousarray(np.isnan(points))
        n_clusters, (n_rows, size) = len(self.means), points.shape
        places = np.arange(gaps.size) if leave_out else np.cumsum(gaps) - 1
        means, variances = np.empty((2, n_clusters, places[-1] + 1 if n_rows else 0), np.float32)
        distances, logs = np.empty((2, n_clusters, n_rows))
        covariances = np.zeros((n_clusters, size, size))
        found = Conditionals(
            places.reshape(gaps.shape), means, variances, distances, logs, covariances
        )
        weights = np.empty((n_clusters, 0)) if weights is None else weights.astype(float, "C")
        starts, step = (
            np.array(self.starts if leave_out else [], np.int64),
            _POINTS_IN_CACHE // size,
        )
        missing, work = np.zeros(size, np.int64), np.empty((4, size, size))
        clusters = list(zip(self.means.copy(), self.precisions.copy(), strict=True))
        for first in range(0, n_rows, step):
            own = gaps[first : first + step]
            order = np.argsort(own @ np.sqrt(np.arange(size) + np.pi), kind="stable")
            filled = np.where(own, 0, points[first : first + step]).astype(float, "C", copy=False)
            for k, (mean, precision) in enumerate(clusters):
                centred = filled - mean
                rows = NormalRows(first, order, own, centred, centred @ precision, starts)
                condition_normal(k, mean, precision, rows, weights[k], found, missing, work)
        return found

    def cell_densities(self, given: "Conditioned") -> np.ndarray:
        """Return (row, coordinate): each point's density given the rest, once all are left out."""
        assert given.normal is not None
        points, freedom = given.points.astype(np.float32), self.freedom + given.n_known[:, None]
        powers, total = (-freedom / 2).astype(np.float32), np.zeros_like(points)
        sizes = (self.freedom + given.normal.distances[:, :, None]).astype(np.float32)
        for k, size in enumerate(sizes):
            variances = given.normal.variances[k].reshape(points.shape) * size
            # The share of the row's distance, with the degrees of freedom, that the others leave.
            left = 1 - np.square(points - given.normal.means[k].reshape(points.shape)) / variances
            left = np.log(np.maximum(left, 1e-7, out=left), out=left)
            left *= powers + np.float32(0.5)
            left += np.log(given.memberships[k, :, None])
            np.exp(np.minimum(left, 60, out=left), out=left)
            total += left * np.sqrt(variances, out=variances)
        return np.sqrt((freedom - 1.5) / (2 * np.pi), dtype=np.float32) / total

    def cluster(self, k: int) -> "Ellipsoids":
        return replace(self, means=self.means[k : k + 1], precisions=self.precisions[k : k + 1])

    def log_kernels(self, distances: Floats, n_known: Ints) -> Floats:
        """The part of the log density that depends on a row's distance."""
        return -(self.freedom + n_known) / 2 * np.log1p(distances / self.freedom)


class Conditioned(NamedTuple):
    """A mixture given some rows: P[cluster | row], and the log density of each row.

    `points` is (row, coordinate), and `n_known` counts each row's known coordinates.
    """

    memberships: np.ndarray
    log_density: Floats
    points: Floats
    n_known: Ints
    normal: Conditionals | None


@saved("mixture")
@dataclass(frozen=True, eq=False)
class Mixture:
    """Clusters, with the chance that a new row joins each, and the fitted rows in it.

    Attributes
    ----------
    targets, shares
        The columns that it forecasts, and its weight in each one's forecast.
    """

    weights: Floats
    sizes: Floats
    tables: Tables
    ellipsoids: Ellipsoids | None
    targets: Ints
    shares: Floats

    def check_loaded(self) -> None:
        shape = (len(self.tables.ratios),)
        require_shape(self.weights, shape, "weights")
        require_shape(self.sizes, shape, "sizes")
        require(self.ellipsoids is None or (len(self.ellipsoids.means),) == shape, "ellipsoids")
        require_shape(self.shares, self.targets.shape, "shares")
        require(len(self.weights) and (self.weights > 0).all(), "weights")
        require((self.shares > 0).all() and np.isin(self.targets, self.columns).all(), "targets")

    @cached_property
    def columns(self) -> Ints:
        correlated = [] if self.ellipsoids is None else [self.ellipsoids.columns]
        return np.concatenate([self.tables.columns, *correlated])

    def condition(
        self,
        rows: Rows,
        chosen: Ints,
        leave_out: bool = False,
        least_size: int = 0,
        weights: np.ndarray | None = None,
    ) -> Conditioned:
        """Condition on the chosen rows. Clusters of under `least_size` rows all but drop out.

        The density is over the marginals' for tabulated columns, and in coordinates for the rest.
        """
        priors = np.log(self.weights) - _SMALL_CLUSTER_PENALTY * (self.sizes < least_size)
        if (shape := self.ellipsoids) is None:
            found = memberships_of(self.tables.logs, rows.bins, chosen, priors[:, None])
            return Conditioned(*found, np.empty((len(chosen), 0)), chosen[:0], None)
        points = rows.points[shape.coordinates, chosen[:, None]]
        normal = shape.condition(points, leave_out, weights)
        n_known, half = np.count_nonzero(points == points, axis=1), shape.freedom / 2
        odds = (priors + shape.log_determinants / 2)[:, None] - normal.log_determinants / 2
        odds += shape.log_kernels(normal.distances, n_known)
        peak, sizes = odds.max(axis=0), np.arange(points.shape[1] + 1) / 2
        memberships, log_density = memberships_of(self.tables.logs, rows.bins, chosen, odds - peak)
        constants = gammaln(half + sizes) - gammaln(half) - sizes * np.log(2 * np.pi * half)
        log_density += peak + constants[n_known]
        return Conditioned(memberships.copy(), log_density, points, n_known, normal)
