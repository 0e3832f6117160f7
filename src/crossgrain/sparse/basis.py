"""A column as small tables of features: a straight line, smooth bends, and a value for each label.

A table has a row for each of the column's *points*: its labels, or else its knots and special
values; and last an unseen label and a missing cell. A number between two knots reads a mix of both,
and one beyond them reads the nearest. Nothing here sees the target.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from crossgrain.core.arrays import Floats, Ints, Mask
from crossgrain.core.records import require, require_shape, saved
from crossgrain.sparse.design import standardise, winsorise
from crossgrain.table import MISSING, Column
from crossgrain.table.binning import distinct_values, mid_ranks, nearest_places
from crossgrain.table.knots import between_knots

_MAX_KNOTS = 128
_MAX_LABELS = 200
_N_BENDS, _N_DETAILS, _N_SHAPES = 4, 28, 8
# A curve's prior: a trend, and cosines whose amplitudes fall as this power of their frequency.
_N_COSINES = 48
_PARABOLA = 4.0
_DECAY = 1.25


class Places(NamedTuple):
    """The point at or below each cell, and how far the cell lies towards the next, if any does."""

    point: Ints
    fraction: Floats | None

    def read(self, table: Floats) -> Floats:
        """Return a table's row for each cell."""
        rows = table.take(self.point, axis=0)
        if self.fraction is not None:
            rises = (table[1:] - table[:-1]).take(self.point, axis=0, mode="clip")
            rises *= self.fraction.astype(table.dtype, copy=False)[:, None]
            rows += rises
        return rows

    def total(self, values: Floats, n_points: int) -> Floats:
        """Add each cell's value to its points. This is the transpose of `read`."""
        totals = np.bincount(self.point, values, n_points).astype(float, copy=False)
        if self.fraction is not None:
            passed = np.bincount(self.point, values * self.fraction, n_points)
            totals -= passed
            totals[1:] += passed[:-1]
        return totals

    def take(self, rows: Ints | slice) -> "Places":
        return Places(self.point[rows], None if self.fraction is None else self.fraction[rows])


@saved("points")
@dataclass(frozen=True, eq=False)
class Points:
    """A column and its knots, which are none for labels."""

    column: Column
    knots: Floats

    def check_loaded(self) -> None:
        require_shape(self.knots, (None,), "knots")
        require(np.all(np.diff(self.knots) > 0), "knots")
        require(bool(len(self.knots)) == self.column.is_numeric, "knots")

    def __len__(self) -> int:
        column = self.column
        n_own = len(column.levels) if column.is_labelled else len(self.knots) + len(column.special)
        return n_own + 2

    @property
    def cells(self) -> np.ndarray:
        """The encoded cell at each point, leaving out the unseen label."""
        if self.column.is_labelled:
            return np.append(np.arange(len(self.column.levels)), MISSING).astype(np.int16)
        return np.r_[self.knots, self.column.special, np.nan]

    def locate(self, cells: np.ndarray) -> Places:
        if self.column.is_labelled:  # UNSEEN and MISSING are negative, and so come last.
            return Places(cells.astype(np.int64) % len(self), None)
        point, fraction = between_knots(cells, self.knots)
        point[np.isnan(cells)] = len(self) - 1
        for own, value in enumerate(self.column.special, len(self.knots)):
            is_special = cells == value
            point[is_special], fraction[is_special] = own, 0
        return Places(point, fraction if fraction.any() else None)


@dataclass(frozen=True, eq=False)
class Basis:
    """The features of one column, each with mean 0. Any of the tables may have no features.

    Attributes
    ----------
    shares, amounts
        The share of the rows at each point, and its amount, or NaN if it has none.
    straight
        The standardised amount, rank of an ordered label, or second of two labels.
    labels
        An indicator for each label, special value and missing cell.
    curve, detail
        Broad and narrow bends, uncorrelated with the line and each other, each as large as likely.
    """

    points: Points
    shares: Floats
    amounts: Floats
    straight: Floats
    labels: Floats
    curve: Floats
    detail: Floats

    @classmethod
    def of(cls, column: Column, cells: np.ndarray, weights: Floats | None = None) -> Self:
        points = Points(column, _knots(column.amounts(cells)) if column.is_numeric else np.empty(0))
        weights = np.ones(len(cells)) if weights is None else weights
        shares = points.locate(cells).total(weights / weights.sum(), len(points))
        amounts = np.full(len(points), np.nan)
        if column.is_numeric:
            amounts[: len(points.knots)] = points.knots
        elif len(column.levels) == 2:
            amounts[:2] = 0, 1
        elif column.ordered:
            amounts[:-2] = column.amounts(points.cells[:-1])
        amounts[shares <= 0] = np.nan
        known = ~np.isnan(amounts)

        straight = np.zeros((len(points), int(known.sum() > 1)))
        if straight.size:
            standardise(amounts, shares, out=straight[:, 0])
        # An order may mean nothing, so ordered labels have values of their own too.
        named = (shares > 0) & (~known | (column.is_labelled and len(column.levels) > 2))
        commonest = np.argsort(-shares * named, kind="stable")[: min(named.sum(), _MAX_LABELS)]
        labels = (np.arange(len(points))[:, None] == commonest) - shares[commonest]
        labels[shares <= 0] = 0
        curve = np.zeros((len(points), min(max(known.sum() - 2, 0), _N_BENDS + _N_DETAILS)))
        if curve.size:
            curve[known] = _bends(straight[known, 0], shares[known])[:, : curve.shape[1]]
        return cls(
            points,
            shares,
            amounts,
            straight,
            labels,
            curve[:, :_N_BENDS],
            principal_shapes(curve[:, _N_BENDS:], shares),
        )

    @property
    def line(self) -> Floats:
        """The features of a linear model."""
        return np.hstack([self.straight, self.labels])

    @cached_property
    def is_amount(self) -> Mask:
        return ~np.isnan(self.amounts)

    @cached_property
    def smooth(self) -> Floats:
        """A constant, the line and the broad bends, at the points that have an amount."""
        return np.hstack([self.is_amount[:, None], self.straight, self.curve])[self.is_amount]

    def locate(self, cells: np.ndarray) -> Places:
        return self.points.locate(cells)

    @cached_property
    def outline(self) -> Floats:
        """The broadest shapes of the column, from which pairs of columns are made."""
        known, shapes = self.is_amount, self.labels[:, : 2 * _N_SHAPES]
        if self.straight.size:
            smooth = np.zeros((len(known), _N_COSINES + 1))
            smooth[known] = _waves(self.straight[known, 0], self.shares[known])
            shapes = np.hstack([smooth, shapes[:, ~known[shapes.argmax(axis=0)]]])
        return principal_shapes(shapes, self.shares)[:, :_N_SHAPES]


def principal_shapes(table: Floats, shares: Floats) -> Floats:
    """Rotate features to be uncorrelated, the largest first, and scale that one to variance 1."""
    variances, axes = np.linalg.eigh((table.T * shares) @ table / shares.sum())
    kept = variances > 1e-10 * variances.max(initial=0)
    shapes = table @ axes[:, kept][:, ::-1] / np.sqrt(variances.max(initial=0) or 1)
    return shapes * np.where(shapes[:1] > 0, -1, 1)


def _knots(amounts: Floats) -> Floats:
    amounts = amounts.copy()
    winsorise(amounts)
    values, counts = distinct_values(amounts)
    if len(values) <= _MAX_KNOTS:
        return values if len(values) else np.zeros(1)
    chosen = nearest_places(_positions(values, counts), np.linspace(0, 1, _MAX_KNOTS))
    return values[np.unique(chosen)]


def _positions(values: Floats, shares: Floats) -> Floats:
    """Place rising values from 0 to 1, midway between their ranks and their sizes.

    Ranks give room to where the rows are, and sizes to the tails, where a curve moves the most.
    """
    scales = (mid_ranks(shares), values / 2)
    return np.mean([(scale - scale[0]) / (scale[-1] - scale[0]) for scale in scales], axis=0)


def _waves(values: Floats, shares: Floats) -> Floats:
    positions, frequencies = _positions(values, shares)[:, None], np.arange(1, _N_COSINES + 1)
    cosines = np.cos(np.pi * positions * frequencies) / frequencies**_DECAY
    waves = np.hstack([2 * positions, cosines])
    return waves - shares @ waves / shares.sum()


def _bends(line: Floats, shares: Floats) -> Floats:
    parabola = _PARABOLA * (line / np.ptp(line)) ** 2
    waves = np.column_stack([_waves(line, shares), parabola - shares @ parabola / shares.sum()])
    waves -= np.outer(line, (shares * line) @ waves / shares.sum())
    shapes = principal_shapes(waves, shares)
    return np.pad(shapes, ((0, 0), (0, _N_BENDS + _N_DETAILS)))
