"""One view of the joint model: clusters of rows over some of the columns.

Inside a cluster a column is either independent of the others, with a table over its bins, or has
coordinates in a Student t distribution with a full covariance.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from crossgrain.core.arrays import Floats, Ints
from crossgrain.core.records import require, require_indices, require_shape, saved
from crossgrain.crosscat.model.kernels import Conditionals, add_looked_up, condition_normal

_SMALL_CLUSTER_PENALTY = 30.0
# This keeps float32 clear of underflow.
_LEAST_LOG_MEMBERSHIP = -50.0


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
        require_shape(self.slots, (self.starts[-1],), "slots")
        require_indices(self.slots, self.ratios.shape[1], "slots")

    @cached_property
    def slots_of(self) -> dict[int, np.ndarray]:
        parts = np.split(self.slots, self.starts[1:])
        return dict(zip(self.columns.tolist(), parts, strict=False))

    @cached_property
    def log_ratios(self) -> np.ndarray:
        return np.log(self.ratios)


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
        """Condition each cluster on (row, coordinate) points. Results have clusters first."""
        gaps = np.ascontiguousarray(np.isnan(points))
        n_clusters, (n_rows, size) = len(self.means), points.shape
        means = np.ascontiguousarray(np.where(gaps, 0, points - self.means[:, None]))
        pulls = means @ self.precisions
        found = Conditionals(
            means,
            np.ones_like(means),
            np.einsum("kri,kri->kr", means, pulls),
            np.empty((n_clusters, n_rows)),
            np.zeros((n_clusters, size, size)),
        )
        starts = self.starts if leave_out else self.starts[:0]
        missing, work = np.zeros(size, np.int64), np.empty((3, size, size))
        for k, precision in enumerate(np.ascontiguousarray(self.precisions)):
            own = Conditionals(*(field[k] for field in found))
            weight = np.zeros(n_rows) if weights is None else weights[k].astype(float)
            condition_normal(precision, starts, gaps, pulls[k], weight, own, missing, work)
        np.add(means, self.means[:, None], out=means)
        np.maximum(found.distances, 0, out=found.distances)
        return found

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
        shape, normal = self.ellipsoids, None
        if shape is None:
            points, n_known = np.empty((len(chosen), 0)), np.zeros(len(chosen), np.int64)
            odds = np.repeat(priors.astype(np.float32)[:, None], len(chosen), axis=1)
        else:
            points = rows.points[shape.coordinates[:, None], chosen].T
            normal = shape.condition(points, leave_out, weights)
            n_known, half = np.count_nonzero(points == points, axis=1), shape.freedom / 2
            odds = (priors + shape.log_determinants / 2)[:, None] - normal.log_determinants / 2
            odds += shape.log_kernels(normal.distances, n_known)
            odds += gammaln(half + n_known / 2) - gammaln(half)
            odds -= n_known / 2 * np.log(2 * np.pi * half)
        tabulated = odds if shape is None else np.zeros(odds.shape, np.float32)
        for column, slots in self.tables.slots_of.items():
            add_looked_up(tabulated, self.tables.log_ratios, slots[rows.bins[column, chosen]])
        odds = odds if shape is None else odds + tabulated
        peak = odds.max(axis=0)
        odds -= peak
        np.exp(np.maximum(odds, _LEAST_LOG_MEMBERSHIP, out=odds), out=odds)
        total = odds.sum(axis=0)
        odds /= total
        memberships = odds.astype(np.float32, copy=False)
        return Conditioned(memberships, peak + np.log(total, dtype=float), points, n_known, normal)
