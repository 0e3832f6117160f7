"""Each column's own distribution, which turns the model's scale back into the data's.

A marginal cuts a column into bins: its labels, or about a hundred intervals in which a value that
is often tied stands alone. Queries work on bins, so they treat all kinds of column alike.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from crossgrain.core.arrays import Floats, Ints
from crossgrain.core.records import saved
from crossgrain.table import MISSING, UNSEEN, Column, Kind, pool_rare_levels
from crossgrain.table.schema import SECONDS_PER_DAY

NO_BIN = -1

_MAX_CODES = 128
# A numeric column with no more values than this is modelled as labels.
_FEW_VALUES = 3
_MAX_INTERVALS = 96
_MAX_DECIMALS = 6
_WIDEST_GAPS = 4
_ROWS_IN_A_TIE = 5
_ROWS_IN_A_TAIL = 60
# Smoothing may move an edge past this many rows, per root of the rows between two knots.
_SMOOTHING = 0.7


@saved("tail")
class Tail(NamedTuple):
    """One end of a numeric column, with values negated for the lower end.

    Past `threshold`, log(distance from `center`) is taken to fall exponentially: a Pareto tail.
    `n_rows` and `log_excess` are the evidence on its rate, and `share` is its share of all rows.
    `spacing` is the typical gap between the outermost values. No value short of `fence` is
    suspect: ties can make a tail look far steeper than it is.
    """

    center: float
    threshold: float
    share: float
    n_rows: int
    log_excess: float
    spacing: float
    fence: float

    def chance_beyond(self, values: Floats) -> Floats:
        """The chance of a value this far out, or 1 for a value that is not in the tail."""
        chances = np.ones(len(values))
        if self.log_excess > 0:
            far = values > max(self.threshold, self.fence)
            excess = np.log(values[far] - self.center) - np.log(self.threshold - self.center)
            chances[far] = self.share * (1 + excess / self.log_excess) ** -self.n_rows
        return chances


@saved("label marginal")
@dataclass(frozen=True)
class LabelMarginal:
    """A bin for each level, and a last one for labels that the fit never saw.

    A tick box has one level and blanks. Its blanks are a second level, and never missing.

    Attributes
    ----------
    counts
        The rows in each bin.
    code_of_bin
        The level that the sampler sees, in which rare labels are pooled.
    """

    counts: Ints
    code_of_bin: Ints
    is_tick_box: bool

    def bins_of(self, cells: np.ndarray) -> Ints:
        bins = np.where(cells == UNSEEN, len(self.counts) - 1, cells).astype(np.int64)
        return np.where(cells == MISSING, 1, bins) if self.is_tick_box else bins

    def masses(self) -> Floats:
        return _with_room_for_new_values(self.counts)

    def log_sizes(self, cells: np.ndarray, bins: Ints) -> Floats:
        return np.zeros(len(cells))

    def cells_at(self, bins: Ints, fractions: Floats) -> np.ndarray:
        return np.where(self.is_tick_box & (bins == 1), MISSING, bins)


@saved("number marginal")
@dataclass(frozen=True)
class NumberMarginal:
    """The intervals between `edges`, with a first and a last bin for values beyond all seen.

    Attributes
    ----------
    counts
        The rows in each bin.
    code_of_bin
        None, unless the column has so few values that the sampler sees them as labels.
    lowest, highest
        The extreme values seen in each bin or, for an empty one, a value next to it.
    unit
        What every value is a multiple of, or 0.
    decimals
        The places that values were rounded to, if any. Guesses and samples keep to them.
    """

    counts: Ints
    code_of_bin: Ints | None
    edges: Floats
    lowest: Floats
    highest: Floats
    unit: float
    decimals: int | None
    tails: tuple[Tail, Tail]

    def bins_of(self, cells: Floats) -> Ints:
        return np.where(np.isnan(cells), NO_BIN, np.searchsorted(self.edges, cells, side="right"))

    def masses(self) -> Floats:
        """Each bin's probability, smoothed between the edges where the counts show a real bend."""
        masses = _with_room_for_new_values(self.counts)
        if self.code_of_bin is not None:
            return masses
        n_rows, below = self.counts.sum(), np.cumsum(masses)[:-1]
        scores = ndtri(below)
        tied = (self.lowest == self.highest) & (self.counts >= _ROWS_IN_A_TIE)
        is_knot = tied[:-1] | tied[1:]
        is_knot[[0, -1]] = True
        while True:
            knots = np.flatnonzero(is_knot)
            piece = np.minimum(np.cumsum(is_knot) - 1, len(knots) - 2)
            start, end = knots[piece], knots[piece + 1]
            along = (self.edges - self.edges[start]) / (self.edges[end] - self.edges[start])
            smooth = ndtr(scores[start] + along * (scores[end] - scores[start]))
            error = np.abs(smooth - below) * np.sqrt(n_rows / (below[end] - below[start]))
            worst = (error > _SMOOTHING) & (error == np.maximum.reduceat(error, knots[:-1])[piece])
            if not worst.any():
                return np.maximum(np.diff(smooth, prepend=0, append=1), 1e-15)
            is_knot |= worst

    def log_sizes(self, cells: Floats, bins: Ints) -> Floats:
        """Return log(bin's probability / density at the cell): within the range, its log width."""
        inner = np.clip(bins, 1, len(self.edges) - 1)
        sizes = np.log(np.diff(self.edges))[inner - 1]
        for side, tail, edge in zip(
            (0, len(self.edges)), self.tails, self.edges[[0, -1]], strict=True
        ):
            # The chance of lying further than d past the edge is spacing / (spacing + d).
            reach = np.abs(cells[bins == side] - edge) + tail.spacing
            ends = np.log(reach - self.unit / 2) + np.log(reach + self.unit / 2)
            sizes[bins == side] = ends - np.log(tail.spacing)
        return sizes - np.log(self.unit or 1)

    def cells_at(self, bins: Ints, fractions: Floats) -> Floats:
        """Return the value that lies a fraction of the way through each bin."""
        lowest, highest = self.lowest[bins], self.highest[bins]
        offsets = fractions * (highest - lowest + self.unit)
        cells = lowest + (offsets - offsets % self.unit if self.unit else offsets)
        return np.clip(
            cells if self.decimals is None else cells.round(self.decimals), lowest, highest
        )


Marginal = LabelMarginal | NumberMarginal


def label_marginal(column: Column, cells: np.ndarray) -> LabelMarginal:
    is_tick_box = len(column.levels) == 1 and bool((cells == MISSING).any())
    levels = np.where(cells == MISSING, 1, cells) if is_tick_box else cells
    n_levels = len(column.levels) + is_tick_box
    counts = np.bincount(levels[levels >= 0], minlength=n_levels + 1)
    codes = pool_rare_levels(levels, n_levels, _MAX_CODES, min_count=2).astype(np.int64)
    return LabelMarginal(counts, np.append(codes, codes.max()), is_tick_box)


def number_marginal(column: Column, ordered: Floats, starts: Ints) -> NumberMarginal:
    """Describe sorted values, of which each distinct one first occurs at one of `starts`."""
    unit = float(column.whole) * (SECONDS_PER_DAY if column.kind is Kind.DATE else 1)
    distinct = ordered[starts]
    gaps = np.diff(distinct)
    step = unit or (float(gaps.min()) if len(gaps) else 1.0)
    edges = _edges(ordered, starts, gaps, unit, step)
    ends = np.append(np.searchsorted(ordered, edges), len(ordered))
    counts = np.diff(ends, prepend=0)
    highest = ordered[np.maximum(ends - 1, 0)]
    lowest = np.where(counts > 0, ordered[np.minimum(ends - counts, len(ordered) - 1)], highest)
    codes = np.searchsorted(distinct, lowest) if len(distinct) <= _FEW_VALUES else None
    tails = (_tail(-ordered[::-1], gaps[::-1], step), _tail(ordered, gaps, step))
    return NumberMarginal(counts, codes, edges, lowest, highest, unit, _decimals(distinct), tails)


def _decimals(distinct: Floats) -> int | None:
    some = distinct[:: 1 + len(distinct) // 1000]
    if max(-distinct[0], distinct[-1]) > 1e12:
        return None
    return next((n for n in range(_MAX_DECIMALS + 1) if (some.round(n) == some).all()), None)


def _edges(ordered: Floats, starts: Ints, gaps: Floats, unit: float, step: float) -> Floats:
    """Cut at evenly spaced normal scores, in the widest gaps, and closely round tied values."""
    n_rows, distinct = len(ordered), ordered[starts]
    reach = min(3.5, -ndtri(1 / (n_rows + 1)))
    ranks = n_rows * ndtr(np.linspace(-reach, reach, min(_MAX_INTERVALS, n_rows)))
    chosen = np.searchsorted(starts, ranks, side="right") - 1
    sizes = np.diff(starts, append=n_rows)
    is_tied = sizes >= max(_ROWS_IN_A_TIE, n_rows / 200)
    tied = distinct[is_tied | (len(distinct) <= _FEW_VALUES)]
    widest = np.flatnonzero(gaps > np.sort(np.append(gaps, 0))[-_WIDEST_GAPS - 1 :][0])
    cuts = np.append(chosen[~is_tied[chosen] & (chosen < len(gaps))], widest).astype(np.int64)
    middles = distinct[cuts] + gaps[cuts] / 2
    if unit:
        middles += unit / 2 - middles % unit
    lower, upper = np.append(tied, distinct[0]), np.append(tied, distinct[-1])
    lower = np.minimum(lower - step / 2, np.nextafter(lower, -np.inf))
    upper = np.maximum(upper + step / 2, np.nextafter(upper, np.inf))
    return np.unique(np.concatenate([middles, lower, upper]))


def _tail(ordered: Floats, gaps: Floats, step: float) -> Tail:
    """Fit the upper tail. Its top sixth is censored, so that wrong values cannot widen it."""
    center = float(ordered[len(ordered) // 2])
    outer = ordered[-2 * _ROWS_IN_A_TAIL :]
    outer = outer[outer > center]
    spacing = max(float(np.sort(gaps[-3:])[len(gaps[-3:]) // 2]), step) if len(gaps) else step
    threshold = float(outer[len(outer) // 2]) if len(outer) else center
    fence = center + float(ordered[-1 - len(ordered) // 20] - ordered[len(ordered) // 20])
    far = outer[outer > threshold]
    n_rows = len(far) - (len(far) + 5) // 6
    if n_rows < 1:
        return Tail(center, threshold, 0.0, 0, 0.0, spacing, fence)
    excess = np.log(np.minimum(far, far[n_rows - 1]) - center) - np.log(threshold - center)
    share = len(far) / len(ordered)
    return Tail(center, threshold, share, n_rows, float(excess.sum()), spacing, fence)


def _with_room_for_new_values(counts: Ints) -> Floats:
    """Give the empty bins two rows' worth of probability between them, and at most one each."""
    weights = np.where(counts > 0, counts, min(1, 2 / np.count_nonzero(counts == 0)))
    return weights / weights.sum()
