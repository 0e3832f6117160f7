"""Fit the kinds of mixture by expectation–maximisation, with missing cells summed out."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from crossgrain.core.arrays import Floats, Ints
from crossgrain.crosscat.model.joint import Joint
from crossgrain.crosscat.model.kernels import LogTables, padded
from crossgrain.crosscat.model.marginals import NO_BIN, LabelMarginal, Marginal
from crossgrain.crosscat.model.mixture import Ellipsoids, Mixture, Rows, Tables, memberships_of

_NUMBER_GROUPS = 32
# A view's own column counts this many times when its rows are clustered.
_TARGET_WEIGHT = 4.0
_KEYED_PRIOR = 0.5
# Variances that are added to an indicator's and to a number's.
_INDICATOR_RIDGE, _NUMBER_RIDGE = 0.0125, 1e-5


class Grouping(NamedTuple):
    """A column's bins in coarse groups: its labels, or about equal shares of its numbers.

    Attributes
    ----------
    of_bin
        The group of each bin and then of a missing cell, which is -1 as an unseen label's is.
    smoother
        (group, group): spreads a count over the groups beside its own, relative to their masses.
    """

    of_bin: Ints
    masses: np.ndarray
    smoother: np.ndarray


def group_bins(marginal: Marginal) -> Grouping:
    masses, codes = marginal.masses, marginal.code_of_bin
    if codes is None:
        middles = (np.cumsum(masses) - masses / 2) * _NUMBER_GROUPS
        codes = np.unique(middles.astype(int).clip(0, _NUMBER_GROUPS - 1), return_inverse=True)[1]
    of_bin = np.append(codes, -1)
    if isinstance(marginal, LabelMarginal):
        of_bin[-2] = -1
    masses = np.bincount(of_bin[:-1] + 1, masses)[1:].astype(float) + 1e-9
    smoother = np.eye(len(masses))
    if marginal.is_scaled:
        middles = (np.cumsum(masses) - masses / 2) * _NUMBER_GROUPS
        smoother = np.exp(-np.abs(middles[:, None] - middles)) * masses
        smoother /= smoother.sum(axis=1, keepdims=True)
    masses /= masses.sum()
    return Grouping(of_bin, masses, (smoother / masses).T.astype("f4", "C"))


class Tabulator:
    """Turns (slot, cluster) counts into the `Tables` of some columns. The last slot is for gaps."""

    def __init__(self, groupings: list[Grouping], columns: Ints) -> None:
        own = [groupings[column] for column in columns]
        starts = np.cumsum([0] + [len(grouping.masses) for grouping in own]).tolist()
        self.columns, self.n_slots = columns, starts[-1] + 1
        self.parts = list(map(slice, starts, starts[1:]))
        self._smoothers = [grouping.smoother for grouping in own]
        self._owners = np.repeat(np.arange(len(own) + 1), np.diff([*starts, self.n_slots]))
        self._totals = (self._owners == np.arange(len(own) + 1)[:, None]).astype("f4")
        self.slots = [
            np.where(grouping.of_bin < 0, starts[-1], start + grouping.of_bin)
            for grouping, start in zip(own, starts, strict=False)
        ]

    def indicators(self, bins: Ints) -> np.ndarray:
        """Return (slot, row) for (column, row) bins."""
        found, every = np.zeros((self.n_slots, bins.shape[1]), "f4"), np.arange(bins.shape[1])
        for column, slots in zip(self.columns, self.slots, strict=True):
            found[slots[bins[column]], every] = 1
        found[-1] = 0
        return found

    def ratios(self, counts: np.ndarray) -> np.ndarray:
        """Smooth the counts, and add one row that follows the marginals."""
        ratios = np.empty_like(counts)
        for part, smoother in zip(self.parts, self._smoothers, strict=True):
            np.dot(smoother, counts[part], out=ratios[part])
        ratios[-1] = counts[-1]
        ratios += 1
        ratios /= (self._totals @ counts + 1)[self._owners]
        return ratios

    def tables(self, ratios: np.ndarray) -> Tables:
        return Tables.of(self.columns, self.slots, ratios.T)


class LocalView:
    """Many small clusters over a column and its neighbours, fitted to forecast that column."""

    def __init__(self, rows: Rows, tabulator: Tabulator, seeds: Ints) -> None:
        """Start each cluster at a row."""
        self._bins, self._tabulator, self._sizes = rows.bins, tabulator, np.ones(len(seeds))
        self._known = np.flatnonzero(rows.bins[tabulator.columns[0]] != NO_BIN)
        self._ratios = tabulator.ratios(padded(2 * tabulator.indicators(rows.bins[:, seeds])))
        self._layout = tabulator.tables(self._ratios[:, :0])  # Its columns and slots never change.

    def fit(self, n_rows: int, n_steps: int) -> Mixture:
        """Go on fitting, to the leading rows."""
        chosen, own = self._known[: self._known.searchsorted(n_rows)], self._tabulator.parts[0]
        layout, size = self._layout, len(self._sizes)
        for _ in range(n_steps):
            logs, counts = np.log(self._ratios), np.zeros_like(self._ratios)
            logs[own] *= _TARGET_WEIGHT
            step = LogTables(layout.columns, layout.starts, layout.slots, logs)
            memberships_of(step, self._bins, chosen, np.log(self._sizes)[:, None], counts)
            self._sizes = counts[own, :size].sum(axis=0, dtype=float) + 0.1
            self._ratios = self._tabulator.ratios(counts)
        sizes, tables = self._sizes, replace(layout, ratios=self._ratios[:, :size].T.copy())
        return Mixture(sizes / sizes.sum(), sizes, tables, None, tables.columns[:1], np.ones(1))


class KeyedView:
    """A cluster for each value of a column, for tables in which whole records repeat."""

    def __init__(self, joint: Joint, rows: Rows, groupings: list[Grouping], columns: Ints) -> None:
        self._columns, self._bins, self._groups, self._masses = columns, rows.bins[columns], [], []
        for column in columns:
            marginal, of_bin = joint.marginals[column], groupings[column].of_bin
            masses = marginal.masses if marginal.is_scaled else groupings[column].masses
            self._groups.append(
                np.append(np.arange(len(masses)), -1) if marginal.is_scaled else of_bin
            )
            self._masses.append(masses)

    def fit(self, n_rows: int, n_steps: int) -> Mixture:
        """Count the leading rows. One step is all that it takes."""
        cells = np.array(
            [of[bins[:n_rows]] for of, bins in zip(self._groups, self._bins, strict=True)]
        )
        cells = cells[:, cells[0] >= 0]
        _, keys, sizes = np.unique(cells[0], return_inverse=True, return_counts=True)
        slots, parts, start = [], [], 0
        for own, of_bin, masses in zip(cells, self._groups, self._masses, strict=True):
            counts = np.zeros((len(sizes), len(masses) + 1))
            np.add.at(counts, (keys, own), 1)
            totals = counts[:, :-1].sum(axis=1, keepdims=True) + _KEYED_PRIOR
            parts += [(counts[:, :-1] / masses + _KEYED_PRIOR) / totals, np.ones_like(totals)]
            slots.append(start + of_bin % (len(masses) + 1))
            start += len(masses) + 1
        tables = Tables.of(self._columns, slots, np.hstack(parts))
        return Mixture(
            sizes / sizes.sum(), sizes.astype(float), tables, None, self._columns[:1], np.ones(1)
        )


class CorrelatedView:
    """A few clusters with full covariances, which are shrunk towards the one that they share."""

    def __init__(
        self,
        joint: Joint,
        rows: Rows,
        tabulator: Tabulator,
        lines: dict[int, Ints],
        n_clusters: int,
        freedom: float,
        generator: np.random.Generator,
    ) -> None:
        """Start from k-means. `lines` gives the coordinates of each correlated column."""
        self._rows, self._tabulator = rows, tabulator
        self._indicators = tabulator.indicators(rows.bins)
        columns = np.array(list(lines), np.int64)
        coordinates = np.concatenate([np.empty(0, np.int64), *lines.values()])
        starts = np.cumsum([0, *map(len, lines.values())])
        points = rows.points[coordinates].T
        gaps = np.isnan(points)
        self._center = np.where(gaps, 0, points).sum(axis=0) / np.maximum((~gaps).sum(axis=0), 1)
        points = np.clip(np.where(gaps, 0, points - self._center), -6, 6)
        self._floors = np.repeat([_floor(joint, *item) for item in lines.items()], np.diff(starts))
        self._noise = 0.3 * points.var(axis=0) + self._floors
        gains = np.ones(
            (len(lines), max((len(joint.marginals[c].masses) for c in lines), default=0))
        )
        self._shape = Ellipsoids(columns, starts, coordinates, points, points, freedom, gains)

        features = np.hstack([points, self._indicators.T]).astype("f4")
        features *= np.sqrt(generator.exponential(size=features.shape[1])).astype("f4")
        centers = features[generator.integers(len(features), size=n_clusters)]
        for _ in range(3):
            nearest = (features @ centers.T - (centers**2).sum(axis=1) / 2).argmax(axis=1)
            self._weights = (nearest == np.arange(n_clusters)[:, None]).astype("f4")
            centers = self._weights @ features / (self._weights.sum(axis=1)[:, None] + 1e-9)
        unknown = (self._weights @ gaps * self._noise)[:, :, None] * np.eye(len(coordinates))
        self.mixture = self._maximise([points] * n_clusters, self._weights, unknown)

    def fit(self, n_rows: int, n_steps: int) -> Mixture:
        """Go on fitting, to the leading rows.

        The gaps' covariances are weighted by the step before's memberships, to take one pass.
        """
        for _ in range(n_steps):
            given = self.mixture.condition(
                self._rows, np.arange(n_rows), weights=self._weights[:, :n_rows]
            )
            self._weights[:, :n_rows] = given.memberships
            if (normal := given.normal) is None:
                self.mixture = self._maximise([], given.memberships, np.empty(0))
                continue
            freedom, points = self._shape.freedom, given.points - self._center
            pulls = given.memberships * (freedom + given.n_known) / (freedom + normal.distances)
            gaps = np.flatnonzero(np.isnan(points))
            guesses = normal.means - self._center[gaps % len(self._center)]
            self.mixture = self._maximise(_filled(points, gaps, guesses), pulls, normal.covariances)
        return self.mixture

    def _maximise(self, points: Iterable[Floats], pulls: np.ndarray, unknown: Floats) -> Mixture:
        """Take each cluster's completed rows, and the covariance of their gaps.

        `pulls` are the memberships times the Student t's weights, which discount outliers.
        """
        n_rows, size = pulls.shape[1], len(self._center)
        weights, shape = self._weights[:, :n_rows], None
        sizes = weights.sum(axis=1, dtype=float) + 0.1
        if size:
            means, scatter = np.empty((len(sizes), size)), unknown.copy()
            for k, (own, pull) in enumerate(zip(points, pulls, strict=True)):
                total, weighted = pull @ own, own * np.sqrt(pull, dtype=float)[:, None]
                means[k] = total / (pull.sum() + 0.5)
                scatter[k] += weighted.T @ weighted - np.outer(total, means[k])
            # The ridge follows each coordinate's own residual variance, so tight relations stay.
            ridge = (size + 1) / 2 * self._noise / n_rows
            pooled = scatter.sum(axis=0) / n_rows + np.diag(ridge + self._floors)
            self._noise = np.clip(1 / np.linalg.inv(pooled).diagonal() - ridge, self._floors, 1e6)
            prior, counts = size + 5, sizes[:, None, None]
            scatter += prior * pooled + counts * np.diag(self._floors)
            precisions = np.linalg.inv(
                scatter / (counts + prior) if len(sizes) > 1 else pooled[None]
            )
            precisions = (precisions + precisions.mT) / 2
            shape = replace(self._shape, means=means + self._center, precisions=precisions)
        ratios = self._tabulator.ratios(self._indicators[:, :n_rows] @ weights.T)
        tables, nothing = self._tabulator.tables(ratios), np.empty(0, np.int64)
        return Mixture(sizes / sizes.sum(), sizes, tables, shape, nothing, np.empty(0))


def _filled(points: Floats, gaps: Ints, guesses: Floats) -> Iterator[Floats]:
    """Yield the one array with each cluster's guesses in its gaps in turn, so it stays in cache."""
    for own in guesses:
        points.put(gaps, own)
        yield points


def _floor(joint: Joint, column: int, lines: Ints) -> float:
    """The least variance of a coordinate. A whole number is only known to within its unit."""
    marginal = joint.marginals[column]
    if isinstance(marginal, LabelMarginal) or not marginal.is_scaled:
        return _INDICATOR_RIDGE
    steps = np.diff(joint.knots(column, lines[0])) * (marginal.unit / np.diff(marginal.edges))
    return _NUMBER_RIDGE + float(np.minimum(steps, 2) ** 2 @ marginal.masses[1:-1]) / 24
