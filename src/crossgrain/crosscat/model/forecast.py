"""The distribution of a cell given the rest of its row, over the bins of its column's marginal."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from crossgrain.core.arrays import Floats, Ints
from crossgrain.crosscat.model.joint import Joint
from crossgrain.crosscat.model.marginals import NO_BIN, LabelMarginal, Marginal
from crossgrain.crosscat.model.mixture import Conditioned, Ellipsoids, Mixture, Rows

Members = Sequence[tuple[Mixture, float]]

_LOGISTIC_SLOPE = np.pi / np.sqrt(3)
_LEAST_CHANCE, _LEAST_MEMBERSHIP = 1e-12, 0.004
_LEAST_LABEL_RATIO = 0.005


class Forecast(NamedTuple):
    """`chances` is (cell, bin).

    Correlated columns can place a number more closely than a bin: near `center`, within about
    1 / `sharpness`. Both count in bins, and the sharpness is 0 where only tables speak.
    """

    marginal: Marginal
    chances: Floats
    center: Floats
    sharpness: Floats

    def quantiles(self, levels: Floats) -> np.ndarray:
        """Return the cells at `levels`, whose last axis is the cells'. Labels go in their order."""
        chances, each = self.chances, np.arange(len(self.chances))
        if isinstance(self.marginal, LabelMarginal):
            chances, levels = chances[:, :-1], levels * (1 - chances[:, -1])
        cumulative = np.cumsum(chances, axis=1)
        levels = np.minimum(levels, cumulative[:, -1])
        bins = (cumulative >= levels[..., None]).argmax(axis=-1)
        fractions = 1 - (cumulative[each, bins] - levels) / chances[each, bins]
        if not self.sharpness.any():
            return self.marginal.cells_at(bins, fractions)
        # Inside the bin, follow a t distribution with two degrees of freedom.
        rate = np.clip(self.sharpness, 1e-3, 1e3)
        low, high = (np.sin(np.arctan((bins + end - self.center) * rate)) for end in (0, 1))
        inside = np.tan(np.arcsin(low + fractions * (high - low))) / rate + self.center - bins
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
        self.joint, self.rows, self._options = joint, rows, (leave_out, least_size)
        self._conditioned: dict[Mixture, Conditioned] = {}

    def forecast(
        self, column: int, chosen: Ints, members: Members | None = None, alone: bool = False
    ) -> Forecast:
        """Pool the members' forecasts. `alone` says that no other column's will be asked for."""
        marginal = self.joint.marginals[column]
        masses, ratios = marginal.masses, np.zeros((len(chosen), len(marginal.masses)))
        centers, sharpness, total = np.zeros(len(chosen)), np.zeros(len(chosen)), 0.0
        weights, tables = [], []
        for mixture, share in members or self.joint.members[column]:
            total += share
            given, at = self._given(mixture, chosen, alone)
            shape = mixture.ellipsoids
            if shape is None or column not in shape.place_of:
                weights.append(share * self._without(column, chosen, mixture, given, at))
                tables.append(mixture.tables.ratios[:, mixture.tables.slots_of[column][:-1]])
            elif marginal.is_scaled:
                memberships, means, spreads, knots = self._normals(column, shape, given, at)
                chances = np.zeros(ratios.shape, np.float32)
                for weight, mean, spread in zip(memberships, means, spreads, strict=True):
                    some = np.flatnonzero(weight > self._least_membership)
                    masses_of = _logistic_masses(knots, mean[some, None], spread[some, None])
                    chances[some] += weight[some, None] * masses_of
                chances *= shape.gains[shape.place_of[column], : len(masses)].astype(np.float32)
                chances += _LEAST_CHANCE * masses
                ratios += share / chances.sum(axis=1, keepdims=True) * chances / masses
                places = np.interp(means, knots, np.arange(1, len(masses)))
                widths = np.diff(knots, prepend=knots[0], append=knots[-1])[places.astype(int)]
                rates = share * memberships * widths / spreads
                centers += (rates * places).sum(axis=0)
                sharpness += rates.sum(axis=0)
            else:
                ratios += share * self._label_ratios(column, shape, given, at)
        if tables:
            ratios += np.vstack(weights).T @ np.vstack(tables)
        ratios *= masses
        ratios /= ratios.sum(axis=1, keepdims=True)
        return Forecast(marginal, ratios, centers / (sharpness + 1e-300), sharpness / total)

    def own_ratios(self, column: int, members: Members) -> Floats:
        """Return about the chance of each row's own bin over its mass, at the cost of one bin."""
        bins, masses = self.rows.bins[column], self.joint.marginals[column].masses
        every, ratios = np.arange(len(bins)), np.zeros(len(bins))
        for mixture, share in members:
            given, shape = self._given(mixture, every, alone=False)[0], mixture.ellipsoids
            if shape is None or column not in shape.place_of:
                own = mixture.tables.ratios.take(mixture.tables.slots_of[column][bins], axis=1)
                ratios += share / np.divide(given.memberships, own, out=own).sum(axis=0)
            else:
                weights, means, spreads, knots = self._normals(column, shape, given, slice(None))
                ends = np.r_[-np.inf, knots, np.inf][np.column_stack([bins, bins + 1])]
                chances = _logistic_masses(ends, means[..., None], spreads[..., None])[..., 1]
                gains = shape.gains[shape.place_of[column], : len(masses)] / masses
                ratios += (
                    share * (weights * chances).sum(axis=0) * gains[bins] + share * _LEAST_CHANCE
                )
        return ratios / sum(share for _, share in members)

    def _given(self, mixture: Mixture, chosen: Ints, alone: bool) -> tuple[Conditioned, Ints]:
        """Condition a mixture, and say where the chosen rows stand in the result."""
        if alone or len(mixture.targets) == 1:
            return mixture.condition(self.rows, chosen, *self._options), np.arange(len(chosen))
        if mixture not in self._conditioned:
            every = np.arange(self.rows.bins.shape[1])
            self._conditioned[mixture] = mixture.condition(self.rows, every, *self._options)
        return self._conditioned[mixture], chosen

    def _without(
        self, column: int, chosen: Ints, mixture: Mixture, given: Conditioned, at: Ints
    ) -> np.ndarray:
        """Take a tabulated cell out of the memberships, by dividing by its likelihood."""
        memberships, bins = given.memberships.take(at, axis=1), self.rows.bins[column, chosen]
        if (bins != NO_BIN).any():
            memberships /= mixture.tables.ratios.take(mixture.tables.slots_of[column][bins], axis=1)
            memberships /= memberships.sum(axis=0)
        return memberships

    def _normals(
        self, column: int, shape: Ellipsoids, given: Conditioned, at: Ints | slice
    ) -> tuple[np.ndarray, Floats, Floats, Floats]:
        """Return a number's (cluster, cell) weights, means and spreads, and its bins' edges."""
        assert given.normal is not None
        line = shape.starts[shape.place_of[column]]
        means, variances = given.normal.means[:, at, line], given.normal.variances[:, at, line]
        distances, n_known = given.normal.distances[:, at], given.n_known[at]
        weights, own = given.memberships[:, at], given.points[at, line]
        if (known := own == own).any():
            log_odds = np.log(weights) - shape.log_kernels(distances, n_known)
            own_part = np.where(known, (own - means) ** 2 / variances, 0)
            distances, n_known = np.maximum(distances - own_part, 0), n_known - known
            log_odds += shape.log_kernels(distances, n_known) + known * np.log(variances) / 2
            weights = np.exp(log_odds - log_odds.max(axis=0)).astype(np.float32)
            weights /= weights.sum(axis=0)
        spreads = np.sqrt(variances * (shape.freedom + distances) / (shape.freedom + n_known - 2))
        return weights, means, spreads, self.joint.knots(column, shape.coordinates[line])

    def _label_ratios(self, column: int, shape: Ellipsoids, given: Conditioned, at: Ints) -> Floats:
        """Read the expected indicators as probabilities. Such a mixture has one cluster."""
        assert given.normal is not None
        place, marginal = shape.place_of[column], self.joint.marginals[column]
        chances = given.normal.means[0, at, shape.starts[place] : shape.starts[place + 1]]
        chances = np.column_stack([chances, 1 - chances.sum(axis=1)])
        groups = np.vstack([self.joint.scales[column], 1 - self.joint.scales[column].sum(axis=0)])
        ratios = np.maximum(chances / (groups @ marginal.masses), _LEAST_LABEL_RATIO) @ groups
        ratios /= (ratios @ marginal.masses)[:, None]
        return np.where(marginal.counts > 0, ratios, 1)


def _logistic_masses(edges: Floats, means: Floats, spreads: Floats) -> np.ndarray:
    """Cut logistic distributions at the edges, which lie on the last axis.

    Each side is measured from its own end, so that float32 keeps the far tails.
    """
    distances = np.subtract(edges, means, dtype=np.float32, casting="same_kind")
    distances *= (_LOGISTIC_SLOPE / spreads).astype(np.float32)
    is_above = distances > 0
    tails = np.exp(-np.minimum(np.abs(distances), 60))
    tails /= 1 + tails
    np.negative(tails, out=tails, where=is_above)
    masses = np.empty((*tails.shape[:-1], tails.shape[-1] + 1), np.float32)
    masses[..., 0], masses[..., -1] = (
        tails[..., 0] + is_above[..., 0],
        ~is_above[..., -1] - tails[..., -1],
    )
    np.subtract(tails[..., 1:], tails[..., :-1], out=masses[..., 1:-1])
    masses[..., 1:-1] += is_above[..., 1:] != is_above[..., :-1]
    return masses
