"""The distribution of a cell given the rest of its row, over the bins of its column's marginal."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from crossgrain.core.arrays import Floats, Ints
from crossgrain.crosscat.model.joint import Joint
from crossgrain.crosscat.model.kernels import add_logistics, find_quantiles, padded
from crossgrain.crosscat.model.marginals import NO_BIN, LabelMarginal, Marginal
from crossgrain.crosscat.model.mixture import Conditioned, Ellipsoids, Mixture, Rows
from crossgrain.crosscat.simd import VECTOR_SIZE

Members = Sequence[tuple[Mixture, float]]

_LEAST_CHANCE, _LEAST_MEMBERSHIP = 1e-12, 0.004
_LEAST_LABEL_RATIO = 0.005


class Forecast(NamedTuple):
    """`chances` is (cell, bin).

    Correlated columns can place a number more closely than a bin: near `center`, within about
    1 / `sharpness`. Both count in bins, and the sharpness is 0 where only tables speak.
    """

    marginal: Marginal
    chances: np.ndarray
    center: Floats
    sharpness: Floats

    def quantiles(self, levels: Floats) -> np.ndarray:
        """Return the cells at (level, cell) rising `levels`, or at one for each cell.

        Labels go in their order.
        """
        chances, is_label = self.chances, isinstance(self.marginal, LabelMarginal)
        levels = levels * (1 - is_label * chances[:, -1].astype(float))
        fractions = np.atleast_2d(levels).T.copy()
        bins, n_bins = np.empty(fractions.shape, np.int64), chances.shape[1] - is_label
        find_quantiles(np.ascontiguousarray(chances, np.float32), n_bins, fractions, bins)
        bins, fractions = bins.T.reshape(levels.shape), fractions.T.reshape(levels.shape)
        if not self.sharpness.any():
            return self.marginal.cells_at(bins, fractions)
        # Inside the bin, follow a t distribution with two degrees of freedom.
        rate = np.clip(self.sharpness, 1e-3, 1e3)
        ends = (bins - self.center) * rate, (bins + 1 - self.center) * rate
        low, high = (end / np.sqrt(1 + end * end) for end in ends)
        inside = low + fractions * (high - low)
        inside = inside / np.sqrt(1 - inside * inside) / rate + self.center - bins
        return self.marginal.cells_at(bins, np.clip(inside, 0, 1 - 1e-9), self.sharpness > 1)

    def take(self, chosen: np.ndarray) -> "Forecast":
        return Forecast(
            self.marginal, self.chances[chosen], self.center[chosen], self.sharpness[chosen]
        )

    def guess(self) -> np.ndarray:
        """Return a number's median, or the likeliest label."""
        if isinstance(self.marginal, LabelMarginal):
            return self.marginal.cells_at(self.chances[:, :-1].argmax(axis=1), self.center)
        return self.quantiles(np.array([0.5]))


def pool(forecasts: Sequence[Forecast], shares: Floats) -> Forecast:
    """Average forecasts of the same cells, with shares that sum to 1."""
    chances = sum(share * own.chances for own, share in zip(forecasts, shares, strict=True))
    rates = shares[:, None] * [own.sharpness for own in forecasts]
    center = (rates * [own.center for own in forecasts]).sum(axis=0) / (rates.sum(axis=0) + 1e-300)
    return Forecast(forecasts[0].marginal, np.asarray(chances), center, rates.sum(axis=0))


class Forecaster:
    """Forecasts cells of some rows. A mixture of several targets is conditioned once for them all.

    Known cells can be forecast only with `leave_out`, which takes each out of its own evidence.
    """

    def __init__(
        self, joint: Joint, rows: Rows, leave_out: bool = False, least_size: int = 0
    ) -> None:
        # Tests of far tails, which set `least_size`, need the unlikely clusters too.
        self._least_membership = 0.0 if least_size else _LEAST_MEMBERSHIP
        self.joint, self.rows, self._leave_out = joint, rows, leave_out
        self._options = leave_out, least_size
        self._conditioned: dict[Mixture, Conditioned] = {}

    def forecast(
        self, column: int, chosen: Ints, members: Members | None = None, alone: bool = False
    ) -> Forecast:
        """Pool the members' forecasts. `alone` says that no other column's will be asked for."""
        marginal = self.joint.marginals[column]
        masses, members = marginal.masses.astype(np.float32), members or self.joint.members[column]
        total = sum(share for _, share in members)
        correlated = np.zeros((len(chosen), len(padded(masses))), np.float32)
        centers, sharpness = np.zeros((2, len(chosen)))
        weights = [np.full((1, len(chosen)), _LEAST_CHANCE, np.float32)]
        tables = [np.ones((1, len(masses)), np.float32)]
        for mixture, share in ((mixture, share / total) for mixture, share in members):
            given, at = self._given(mixture, chosen, alone)
            shape = mixture.ellipsoids
            if shape is None or column not in shape.place_of:
                weights.append(share * self._without(column, chosen, mixture, given, at))
                tables.append(mixture.tables.ratios[:, mixture.tables.slots_of[column][:-1]])
            elif marginal.is_scaled:
                center, rate = self._add_numbers(correlated, share, column, shape, given, at)
                centers += rate * center
                sharpness += rate
            else:
                own = self._label_chances(column, shape, given, at)
                correlated[:, : len(masses)] += share * own
        chances = np.vstack(weights).T @ (np.vstack(tables) * masses)
        chances += correlated[:, : len(masses)]
        chances /= (chances @ np.ones_like(masses))[:, None]
        return Forecast(marginal, chances, centers / (sharpness + 1e-300), sharpness)

    def _given(
        self, mixture: Mixture, chosen: Ints, alone: bool
    ) -> tuple[Conditioned, Ints | slice]:
        """Condition a mixture, and say where the chosen rows stand in the result."""
        if alone or len(mixture.targets) == 1:
            return mixture.condition(self.rows, chosen, *self._options), slice(None)
        if mixture not in self._conditioned:
            every = np.arange(self.rows.bins.shape[1])
            self._conditioned[mixture] = mixture.condition(self.rows, every, *self._options)
        return self._conditioned[mixture], chosen

    def _without(
        self, column: int, chosen: Ints, mixture: Mixture, given: Conditioned, at: Ints | slice
    ) -> np.ndarray:
        """Take a tabulated cell out of the memberships, by dividing by its likelihood."""
        memberships = given.memberships[:, at]
        if self._leave_out and ((bins := self.rows.bins[column, chosen]) != NO_BIN).any():
            own = mixture.tables.ratios.take(mixture.tables.slots_of[column][bins], axis=1)
            memberships = memberships / own
            memberships /= memberships.sum(axis=0)
        return memberships

    def _add_numbers(
        self,
        chances: np.ndarray,
        share: float,
        column: int,
        shape: Ellipsoids,
        given: Conditioned,
        at: Ints | slice,
    ) -> tuple[Floats, Floats]:
        """Add a share of a correlated number's forecast, and return its centre and sharpness."""
        place = shape.place_of[column]
        knots = self.joint.knots(column, shape.coordinates[shape.starts[place]])
        weights, means, spreads = parts = self._normals(shape.starts[place], shape, given, at)
        weights *= weights > self._least_membership
        weights *= share / weights.sum(axis=0)
        edges = np.full(chances.shape[1] + VECTOR_SIZE, np.inf, np.float32)
        edges[0], edges[1 : len(knots) + 1] = -np.inf, knots
        gains = padded(shape.gains[place, : len(knots) + 1])
        add_logistics(edges, parts, gains, chances, np.empty((3, len(edges)), np.float32))
        rates = weights / spreads
        rate = rates.sum(axis=0)
        center = np.interp((rates * means).sum(axis=0) / rate, knots, np.arange(1, len(knots) + 1))
        return center, rate * np.concatenate([[0], knots[1:] - knots[:-1], [0]])[center.astype(int)]

    def _normals(
        self, line: int, shape: Ellipsoids, given: Conditioned, at: Ints | slice
    ) -> np.ndarray:
        """Return a coordinate's (cluster, cell) weights, means and standard deviations."""
        assert given.normal is not None
        places = given.normal.places[at, line]
        means, variances = given.normal.means[:, places], given.normal.variances[:, places]
        distances, n_known = given.normal.distances[:, at], given.n_known[at]
        weights, own = given.memberships[:, at], given.points[at, line]
        if (known := own == own).any():
            log_odds = np.log(weights) - shape.log_kernels(distances, n_known)
            own_part = np.where(known, (own - means) ** 2 / variances, 0)
            distances, n_known = np.maximum(distances - own_part, 0), n_known - known
            log_odds += shape.log_kernels(distances, n_known) + known * np.log(variances) / 2
            weights = np.exp(log_odds - log_odds.max(axis=0))
            weights /= weights.sum(axis=0)
        spreads = np.sqrt(variances * (shape.freedom + distances) / (shape.freedom + n_known - 2))
        return np.array([weights, means, spreads], np.float32, order="C")

    def _label_chances(
        self, column: int, shape: Ellipsoids, given: Conditioned, at: Ints | slice
    ) -> Floats:
        """Read the expected indicators as probabilities. Such a mixture has one cluster."""
        assert given.normal is not None
        place, marginal = shape.place_of[column], self.joint.marginals[column]
        places = given.normal.places[at, shape.starts[place] : shape.starts[place + 1]]
        chances = given.normal.means[0, places]
        chances = np.column_stack([chances, 1 - chances.sum(axis=1)])
        groups = np.vstack([self.joint.scales[column], 1 - self.joint.scales[column].sum(axis=0)])
        ratios = np.maximum(chances / (groups @ marginal.masses), _LEAST_LABEL_RATIO) @ groups
        ratios /= (ratios @ marginal.masses)[:, None]
        return np.where(marginal.counts > 0, ratios, 1) * marginal.masses
