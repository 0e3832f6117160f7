"""Rows that each have a score u and a weight v: a shift, a rate, a hazard or an effect.

A set of rows has the level Σu / Σv. With u centred in a scope, a subgroup's score is z² / 2, where
z² = (Σu)² / (φ·Σv·(1 − Σv / all v)) and the dispersion φ is Σu² / all v.

The test starts from z too, and then allows for what would let noise pass: a subgroup whose rows
vary more than the others, and a sum of skewed or heavy-tailed terms that is too short to be normal.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import chdtrc, xlogy

from crossgrain.core.arrays import Floats, Ints
from crossgrain.subgroups.bits import Bits, rows_of, unpack
from crossgrain.subgroups.measures import CHI2, PLAIN, POISSON, Bounds, Measure
from crossgrain.subgroups.search.counting import Outcomes
from crossgrain.subgroups.statistics.sample import Aim, Evidence, Sample
from crossgrain.subgroups.statistics.sums import sum_classes, sum_scores

# The totals: the rows, Σu and Σv; Σu², Σuv, Σv² and Σv as they enter a variance.
ROWS, U, V, UU, UV, VV, SPREAD = range(7)

_N_BINS = 24
_SADDLEPOINTS = np.geomspace(1 / 256, 1, 33)
_TINY = 1e-300


@dataclass(frozen=True)
class ScoreSample(Sample):
    """A score and a weight for each row, before the design's weights.

    Attributes
    ----------
    only_up
        Whether only a higher level is of interest.
    counts
        Whether u is a count and v what was expected of it. The score is then Poisson's likelihood
        ratio over φ, since z² would favour small expected counts.
    """

    u: Floats
    v: Floats | float = 1.0
    only_up: bool = False
    counts: bool = False

    @property
    def is_one_sided(self) -> bool:
        return self.only_up

    @cached_property
    def _terms(self) -> Floats:
        """Each row's weighted u and v."""
        terms = np.zeros((len(self.u), 2))
        for line, given in zip(terms.T, (self.u, self.v), strict=True):
            np.copyto(line, given, where=self.design.known)
        if not self.counts:  # Centred scores lose no digits in their squares.
            terms[:, 0] -= terms[:, 1] * (terms[:, 0].sum() / (terms[:, 1].sum() or 1))
        return terms if self.design.weights is None else terms * self.design.weights[:, None]

    @cached_property
    def _histogram(self) -> tuple[np.ndarray, Floats]:
        """Each row's bin, and each bin's mean residual."""
        u, v = self._terms.T
        residuals = u - v * (u.sum() / (v.sum() or 1))
        if self.design.counted and self.design.weights is not None:
            residuals /= np.maximum(self.design.weights, _TINY)
        return _compress(residuals)

    @cached_property
    def _overall(self) -> Floats:
        return self.totals(self.known[None])[0]

    def totals(self, covers: Bits) -> Floats:
        totals, weights = np.empty((len(covers), SPREAD + 1)), self.design.weights
        weights = np.empty(0) if weights is None else weights
        sum_scores(covers, self.known, self._terms, weights, self.design.counted, totals)
        return totals

    def varies(self, scope: Bits) -> bool:
        totals = self.totals(scope[None])[0]
        return bool(_squares(totals, _level(totals)) > 1e-10 * totals[UU])

    def scores(self, totals: Floats) -> Floats:
        return self._explained(np.stack([totals, self._overall - totals], axis=1))

    def gaps(self, totals: Floats) -> Floats:
        return self._gaps(totals, self._overall)

    def likelihood(self, totals: Floats) -> Floats:
        explained = self._explained(totals)
        if self.counts:
            return explained
        # What the parts explain is no longer noise, so each further step counts for more.
        half = totals[..., ROWS].sum(axis=-1) / self.design.weighting_effect / 2
        return -half * np.log(np.maximum(1 - explained / np.maximum(half, _TINY), 1e-9))

    def _explained(self, parts: Floats) -> Floats:
        """Half of the χ² between some parts, by the dispersion of their own rows."""
        u, v, whole = parts[..., U], parts[..., V], parts.sum(axis=-2)
        level, is_filled = _level(whole)[..., None], v > 1e-12 * self._overall[V]
        if self.counts:
            ratios = np.divide(u, level * v, out=np.ones(u.shape), where=is_filled & (u > 0))
            gains = xlogy(u, ratios) * level
        else:
            gains = (u - level * v) ** 2 / np.where(is_filled, 2 * v, np.inf)
        return gains.sum(axis=-1) / _dispersion(whole)

    def _gaps(self, totals: Floats, scope: Floats) -> Floats:
        weight = _dispersion(scope) / self.design.weighting_effect
        deviation = np.sqrt(weight * totals[:, V] * totals[:, ROWS])
        gaps = (totals[:, U] - _level(scope) * totals[:, V]) / np.maximum(deviation, _TINY)
        return np.column_stack([-gaps, gaps])

    def test(
        self, covers: Bits, scope: Bits | None, one_way: bool = False, calendar: bool = False
    ) -> Evidence:
        whole = self._overall if scope is None else self.totals(scope[None])[0]
        scope = self.known if scope is None else scope
        inside = self.totals(covers & scope)
        level, share = _level(whole), inside[:, V] / max(whole[V], _TINY)
        sides, contrasts = np.stack([inside, whole - inside]), np.stack([1 - share, -share])
        usual = _squares(whole, level) / max(whole[SPREAD], _TINY) * sides[..., SPREAD]
        variances = (contrasts**2 * np.stack([usual, _squares(sides, _level(sides))])).sum(axis=1)
        splits = (sides[..., ROWS] > 0).all(axis=0) & (variances[0] > 1e-12 * whole[UU])
        excess = np.where(splits, inside[:, U] - level * inside[:, V], 0)
        z = excess / np.sqrt(np.maximum(variances.max(axis=0), _TINY))
        z = np.maximum(z, 0) if one_way else z
        shares = np.column_stack([share, 1 - share]).clip(0, 1)
        statistics = _saddlepoint(z, self._histogram[1], self._count(scope), contrasts.T, shares)
        inflation = np.ones(len(covers))
        if self.design.is_dependent:
            rows = rows_of(scope)
            u, v = self._terms[rows].T
            for i in np.flatnonzero(statistics):
                side = 1 - unpack(covers[i])[rows].astype(np.int8)
                errors = u - _level(sides[:, i])[side] * v
                inflation[i] = self.design.inflation(
                    rows, contrasts[side, i], u - level * v, errors, statistics[i], calendar
                )
        return Evidence(statistics / inflation, 1, self._gaps(inside, whole), inflation)

    def _count(self, scope: Bits) -> Floats:
        """The rows of a scope in each bin of the histogram."""
        counts, weights = np.zeros((1, 2 * _N_BINS)), self.design.weights
        repeats = weights if self.design.counted and weights is not None else np.empty(0)
        sum_classes(scope[None], self.known, self._histogram[0], repeats, np.empty((0, 0)), counts)
        return counts[0, :_N_BINS]

    def trend_p_value(self, values: Floats, scope: Bits, way: int, calendar: bool) -> float:
        rows = rows_of(scope)
        rows = rows[~np.isnan(values[rows])]
        (u, v), x, weights = self._terms[rows].T, values[rows], self.design.weights_of(rows)
        if not v.any() or (x := x - x @ v / v.sum()) ** 2 @ v <= 0:
            return 1.0
        residuals = u - v * (u.sum() / v.sum())
        errors = residuals - v * x * (x @ residuals / (x**2 @ v))
        repeats = weights if self.design.counted else np.ones(len(rows))
        spread = v * weights / repeats
        usual = (residuals**2 / repeats).sum() / spread.sum() * (x**2 @ spread)
        z = x @ residuals / np.sqrt(max(usual, x**2 @ (errors**2 / repeats), _TINY))
        if (z > 0) != way:
            return 1.0
        (bins, terms), (places, contrasts) = _compress(residuals / repeats), _compress(x)
        counts, shares = (
            np.bincount(each, repeats, _N_BINS).astype(float) for each in (bins, places)
        )
        (statistic,) = _saddlepoint(z[None], terms, counts, contrasts[None], shares[None])
        if self.design.is_dependent:
            statistic /= self.design.inflation(rows, x, residuals, errors, statistic, calendar)
        return float(chdtrc(1, statistic)) / (1 + self.only_up)

    def residuals(self) -> list[Floats]:
        u, v = self._terms.T
        return [u - _level(self._overall) * v]

    def direction(self, cover: Bits, scope: Bits) -> Floats:
        return np.sign(np.diff(_level(self.totals(np.stack([scope, cover])))))

    def aim(self, scope: Bits | None) -> Aim:
        whole = self._overall if scope is None else self.totals(scope[None])[0]
        level, dispersion = _level(whole), _dispersion(whole)
        if self.counts:
            mix = [level / dispersion, 0, level**2 / dispersion]
        else:
            scale = 1 / np.sqrt(2 * dispersion)
            mix = [scale, 1 - level * scale, 1]
        one, weight = np.ones(1), float(mix[2] * whole[V]) or 1.0
        measure = Measure(POISSON if self.counts else CHI2, PLAIN, one, 0.0, True, weight)
        return Aim(
            measure, Bounds(one, one, 1.0, 0.0), one, 1.0, np.array([*mix, 1.0 - self.only_up])
        )

    def outcomes(self, reference: Floats | None) -> Outcomes:
        assert reference is not None
        weights = self.design.weights if self.design.counted else None
        return Outcomes(
            np.empty(0, np.int16),
            np.empty((0, len(self.known)), np.uint64),
            np.empty(0) if weights is None else weights,
            False,
            self._terms,
            reference,
        )

    def redrawn(self, generator: np.random.Generator) -> Self:
        rows = rows_of(self.known)
        order: Ints = np.arange(len(self.u))
        order[rows] = generator.permutation(rows)
        weights = None if self.design.weights is None else self.design.weights[order]
        v = np.broadcast_to(self.v, self.u.shape)[order]
        sample = replace(self, design=replace(self.design, weights=weights), u=self.u[order], v=v)
        bins, means = self._histogram
        vars(sample).update(_terms=self._terms[order], _histogram=(bins[order], means))
        return sample


def _level(totals: Floats) -> Floats:
    return totals[..., U] / np.maximum(totals[..., V], 1e-100)


def _squares(totals: Floats, level: Floats) -> Floats:
    """Σ (u − level·v)²."""
    return totals[..., UU] - level * (2 * totals[..., UV] - level * totals[..., VV])


def _dispersion(totals: Floats) -> Floats:
    return np.maximum(_squares(totals, _level(totals)) / np.maximum(totals[..., V], _TINY), 1e-100)


def _compress(values: Floats) -> tuple[np.ndarray, Floats]:
    """Put values in bins that widen toward the tails, and give each bin's mean."""
    scaled = np.arcsinh((values / (np.sqrt(values @ values / len(values)) or 1)).astype(np.float32))
    scaled -= scaled.min()
    bins = (scaled * ((_N_BINS - 0.5) / (scaled.max() or 1))).astype(np.int16)
    counts = np.bincount(bins, minlength=_N_BINS)
    return bins, np.bincount(bins, values, _N_BINS) / np.maximum(counts, 1)


def _saddlepoint(
    z: Floats, terms: Floats, counts: Floats, contrasts: Floats, shares: Floats
) -> Floats:
    """Turn each z into a likelihood ratio G = 2·max(t·z − K(t)), which is at most z².

    K is the cumulant generating function of Σ term × contrast, at unit variance, if each of the
    rows drew its contrast at random: from a line of `contrasts`, in proportion to `shares`.
    """
    terms, counts = terms[counts > 0], counts[counts > 0]
    terms = terms - terms @ counts / max(counts.sum(), _TINY)
    shares = shares / shares.sum(axis=1, keepdims=True)
    variances = (terms**2 @ counts) * (shares * contrasts**2).sum(axis=1)
    t = z[:, None] * _SADDLEPOINTS
    scaled = t / np.sqrt(np.maximum(variances, 1e-100))[:, None]
    powers = scaled[:, :, None, None] * terms[:, None] * contrasts[:, None, None]
    moments = (np.exp(powers.clip(-300, 300)) * shares[:, None, None]).sum(axis=-1)
    return (2 * (t * z[:, None] - np.log(moments) @ counts)).max(axis=1).clip(0, z**2)
