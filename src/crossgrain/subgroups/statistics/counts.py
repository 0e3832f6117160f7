"""Rows that each have a class, scored by the paper's measures.

The test is the likelihood ratio G of a table of classes, with a continuity correction. Uneven
weights shrink each side to its effective size.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.special import xlogy

from crossgrain.core.arrays import Codes, Floats, Ints
from crossgrain.subgroups.bits import Bits, count_shared, n_words, pack_codes, rows_of, unpack
from crossgrain.subgroups.measures import (
    Measure,
    make_bounds,
    row_losses,
    score_counts,
    score_per_nat,
)
from crossgrain.subgroups.search.counting import Outcomes
from crossgrain.subgroups.statistics.offsets import fit_offset, shifted, take_rows
from crossgrain.subgroups.statistics.sample import Aim, Evidence, Sample
from crossgrain.subgroups.statistics.scores import ScoreSample
from crossgrain.subgroups.statistics.sums import sum_classes

# Counts are discrete, so a tail begins half a row before the count that was seen.
_CONTINUITY = 0.5
_MAX_RESIDUALS = 6
_BLOCK_ROWS = 1 << 14
_TINY = 1e-300


@dataclass(frozen=True)
class ClassSample(Sample):
    """The rows' classes. Their totals are the observed weight of each class, then the expected.

    Attributes
    ----------
    labels
        Each row's class, or -1 if it is not known.
    only_up
        Whether only an excess of the second of two classes is of interest.
    reference
        The class distribution, if the user stated one.
    baseline
        A class distribution for each row, if the user gave predictions of classes.
    """

    labels: Codes
    measure: Measure
    only_up: bool = False
    reference: Floats | None = None
    baseline: Floats | None = None

    @property
    def n_classes(self) -> int:
        return len(self.measure.prior)

    @property
    def is_one_sided(self) -> bool:
        return self.only_up

    @property
    def is_stated(self) -> bool:
        return self.reference is not None or self.baseline is not None

    @cached_property
    def shares(self) -> Floats:
        """The class distribution of all the rows."""
        return self._shares(self.known)

    def observed(self, covers: Bits) -> Floats:
        """The weight of each class among the known rows of each cover."""
        if self.design.weights is None:
            return count_shared(covers, self._class_bits)
        return self._sum_rows(covers, None)[:, : self.n_classes]

    def totals(self, covers: Bits) -> Floats:
        if self.baseline is not None:
            return self._sum_rows(covers, self.baseline)
        observed = self.observed(covers)
        shares = self.shares if self.reference is None else self.reference
        return np.concatenate([observed, observed.sum(axis=1, keepdims=True) * shares], axis=1)

    def halves(self, totals: Floats) -> tuple[Floats, Floats]:
        """Part totals into the observed and the expected weights."""
        return totals[..., : self.n_classes], totals[..., self.n_classes :]

    def varies(self, scope: Bits) -> bool:
        return bool(np.count_nonzero(self.observed(scope[None])) > 1)

    def scores(self, totals: Floats) -> Floats:
        return score_counts(self.measure, *self.halves(totals))

    def gaps(self, totals: Floats) -> Floats:
        return _gaps(*self.halves(totals))

    def likelihood(self, totals: Floats) -> Floats:
        return _divergence(*self.halves(totals)) / self.design.weighting_effect

    def test(
        self, covers: Bits, scope: Bits | None, one_way: bool = False, calendar: bool = False
    ) -> Evidence:
        design, stated = self.design, scope is None and self.is_stated
        scope = self.known if scope is None else scope
        observed = np.zeros((len(covers), 2, self.n_classes))
        factors, inflation = np.ones((2, len(covers)))
        if (design.weights is None or design.counted) and self.baseline is None:
            observed[:, 0], shares = self.observed(covers & scope), self.reference
            if not stated:
                totals = self.observed(scope[None])
                observed[:, 1], shares = totals - observed[:, 0], totals / (totals.sum() or 1)
            expected = observed.sum(axis=2, keepdims=True) * shares
        else:
            expected = observed.copy()
            for i, cover in enumerate(covers):
                if len(rows := rows_of(cover & scope if stated else scope)):
                    observed[i], expected[i], factors[i] = self._tabulate(rows, cover, stated)
        excess = observed - expected
        widest = np.maximum(abs(excess[:, :1]).max(axis=2, keepdims=True), _CONTINUITY)
        statistics = 2 * factors * _divergence(observed - excess * _CONTINUITY / widest, expected)
        gaps = _gaps(observed[:, 0], expected[:, 0])
        if one_way:
            statistics *= gaps[:, -1] > 0
        for i in np.flatnonzero(statistics * design.is_dependent).tolist():
            direction = excess[i, 0] / np.maximum(expected[i, 0], _TINY)
            arguments = self._contrast(rows_of(scope), covers[i], direction, stated)
            inflation[i] = design.inflation(*arguments, statistics[i], calendar)
        freedom = max(1, int(np.count_nonzero(expected.sum(axis=(0, 1)))) - 1)
        return Evidence(statistics / inflation, freedom, gaps, inflation)

    def trend_p_value(self, values: Floats, scope: Bits, way: int, calendar: bool) -> float:
        # Of two classes, one's rise is the other's fall, and the test has both sides.
        focus = 1 if self.n_classes == 2 else way
        p_value = self._against_rest(focus).trend_p_value(
            values, scope, int(way == focus), calendar
        )
        return p_value if self.n_classes == 2 else p_value * self.n_classes

    def residuals(self) -> list[Floats]:
        commonest = np.argsort(-self.shares)[: 1 if self.n_classes == 2 else _MAX_RESIDUALS]
        return [line for focus in commonest for line in self._against_rest(focus).residuals()]

    def direction(self, cover: Bits, scope: Bits) -> Floats:
        observed, expected = self.halves(self.totals(np.stack([scope, cover])))
        return np.diff(np.log((observed + 0.5) / (expected + 0.5)), axis=0)[0]

    def aim(self, scope: Bits | None) -> Aim:
        reference, baseline = self.shares if self.reference is None else self.reference, None
        if scope is not None:
            reference = self._shares(scope)
            if self.baseline is not None:
                rows = rows_of(scope)
                weights = self.design.weights_of(rows)
                factors, _ = fit_offset(take_rows(self.baseline, rows), self.labels[rows], weights)
                baseline = self._with_losses(shifted(self.baseline, factors))
        bounds = make_bounds(self.measure, reference)
        if self.only_up:  # Rows of the other class cannot help.
            bounds.pure_scores[0] = 0.0
        rate = score_per_nat(self.measure, reference) * self.design.weighting_effect
        return Aim(self.measure, bounds, np.arange(float(self.n_classes)), rate, baseline)

    def outcomes(self, reference: Floats | None) -> Outcomes:
        weights = self.design.weights
        return Outcomes(
            self.labels,
            self._class_bits,
            np.empty(0) if weights is None else weights,
            weights is None or self.design.counted,
            self._own_baseline if reference is None else reference,
            np.empty(0),
        )

    def redrawn(self, generator: np.random.Generator) -> Self:
        """A row keeps its weight, but for the part that comes with its class."""
        rows, labels, design = rows_of(self.known), self.labels.copy(), self.design
        if self.is_stated:
            stated: Any = self.reference if self.baseline is None else self.baseline[rows]
            bounds = np.cumsum(stated / self._class_weights, axis=-1)
            draws = generator.random((len(rows), 1)) * bounds[..., -1:]
            labels[rows] = (draws >= bounds[..., :-1]).sum(axis=1)
        else:
            labels[rows] = generator.permutation(labels[rows])
        if design.weights is not None:
            change = self._class_weights[labels] / self._class_weights[self.labels]
            design = replace(design, weights=design.weights * change)
        return replace(self, design=design, labels=labels)

    @cached_property
    def _class_bits(self) -> Bits:
        width = n_words(len(self.labels))
        padded = np.full((1, 64 * width), -1, dtype=np.int16)
        padded[0, : len(self.labels)] = self.labels
        bitsets = np.empty((self.n_classes, width), dtype=np.uint64)
        pack_codes(padded, np.array([0, self.n_classes]), 0, bitsets)
        return bitsets

    @cached_property
    def _class_weights(self) -> Floats:
        """The mean weight of a row in each class: the part of the weights that is the target's."""
        if self.design.weights is None or self.design.counted:
            return np.ones(self.n_classes)
        everything = self.known[None]
        totals, counts = self.observed(everything), count_shared(everything, self._class_bits)
        return np.divide(totals, counts, out=np.ones_like(totals), where=counts > 0)[0]

    @cached_property
    def _own_baseline(self) -> Floats:
        return np.empty((0, 0)) if self.baseline is None else self._with_losses(self.baseline)

    def _against_rest(self, focus: int) -> ScoreSample:
        predicted: Any = 0.5 if self.baseline is None else self.baseline[:, focus]
        u, v = (self.labels == focus) - predicted, predicted * (1 - predicted)
        return ScoreSample(self.design, u, v, self.only_up)

    def _with_losses(self, baseline: Floats) -> Floats:
        lines = np.empty((len(baseline), baseline.shape[1] + 1))
        lines[:, :-1] = baseline
        for start in range(0, len(lines), _BLOCK_ROWS):
            block = slice(start, start + _BLOCK_ROWS)
            lines[block, -1] = row_losses(self.measure, self.labels[block], baseline[block])
        return lines

    def _shares(self, scope: Bits) -> Floats:
        totals = self.observed(scope[None])[0]
        return totals / totals.sum()

    def _sum_rows(self, covers: Bits, baseline: Floats | None) -> Floats:
        totals = np.zeros((len(covers), 2 * self.n_classes))
        weights = np.empty(0) if self.design.weights is None else self.design.weights
        by_class = np.empty((0, 0)) if baseline is None else np.ascontiguousarray(baseline.T)
        sum_classes(covers, self.known, self.labels, weights, by_class, totals)
        return totals

    def _tabulate(self, rows: Ints, cover: Bits, stated: bool) -> tuple[Floats, Floats, float]:
        """Effective observed and expected counts inside and outside a cover, and a factor for G.

        Weights are taken without the part that comes with the class. That changes no null
        hypothesis, and makes weights that balance the classes harmless.
        """
        labels, inside = self.labels[rows], unpack(cover)[rows]
        weights = self.design.weights_of(rows) / self._class_weights[labels]
        sides = np.stack([weights * inside, weights * ~inside])
        totals = sides.sum(axis=1, keepdims=True)
        observed = np.array([np.bincount(labels, side, self.n_classes) for side in sides], float)
        squares = np.maximum((sides**2).sum(axis=1, keepdims=True), _TINY)
        effective = np.ones((2, 1)) if self.design.counted else totals / squares
        if self.baseline is None:
            if self.reference is not None and stated:
                shares = shifted(self.reference, 1 / self._class_weights)
            else:
                shares = (effective * observed).sum(axis=0) / (effective * totals).sum()
            return effective * observed, effective * totals * shares, 1.0
        shares = shifted(take_rows(self.baseline, rows), 1 / self._class_weights)
        if not stated:
            shares = shifted(shares, fit_offset(shares, labels, weights)[0])
        expected = sides @ shares
        # The table alone ignores that the baseline tells the rows apart, and so understates G.
        drop = sum(
            fit_offset(take_rows(shares, side), labels[side], weights[side])[1]
            for side in (np.flatnonzero(inside), np.flatnonzero(~inside))
            if len(side)
        )
        factor = max(1.0, drop / max(float(_divergence(observed, expected)), 0.5))
        return effective * observed, effective * expected, factor

    def _contrast(
        self, rows: Ints, cover: Bits, direction: Floats, stated: bool
    ) -> tuple[Ints, Floats, Floats, Floats]:
        """The test as a comparison of means, along the difference that was observed."""
        labels, side = self.labels[rows], unpack(cover)[rows].view(np.int8)
        weights = self.design.weights_of(rows) / self._class_weights[labels]
        residuals = direction[labels]
        if self.baseline is not None:
            residuals -= take_rows(self.baseline, rows) @ direction
        sizes, sums = (np.bincount(side, terms, 2) for terms in (weights, weights * residuals))
        if stated:
            residuals -= 0 if self.reference is None else self.reference @ direction
            return rows, weights * side, residuals, residuals
        errors = residuals - (sums / np.maximum(sizes, _TINY))[side]
        contrast = weights * (side - sizes[1] / sizes.sum())
        return rows, contrast, residuals - sums.sum() / sizes.sum(), errors


def _divergence(observed: Floats, expected: Floats) -> Floats:
    """Σ o·ln(o / e) over the last two axes: half of G."""
    present = (observed > 1e-9) & (expected > 0)
    ratios = np.divide(observed, expected, out=np.ones_like(observed), where=present)
    return np.maximum(xlogy(observed, ratios).sum(axis=(-2, -1)), 0)


def _gaps(observed: Floats, expected: Floats) -> Floats:
    scales = np.sqrt(expected * observed.sum(axis=1, keepdims=True))
    return np.divide(observed - expected, scales, out=np.zeros_like(scales), where=scales > 0)
