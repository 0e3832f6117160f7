"""Each column's own distribution, which turns the model's scale back into the data's.

A marginal cuts a column into bins: its labels, or about a hundred intervals in which a value that
is often tied stands alone. Queries work on bins, so they treat all kinds of column alike.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from crossgrain.core.arrays import Floats, Ints, Mask
from crossgrain.core.records import require, require_indices, require_shape, saved
from crossgrain.crosscat.model.tails import Slips, Tail, fit_slips, fit_tail
from crossgrain.table import MISSING, UNSEEN, Column, Kind, pool_rare_levels
from crossgrain.table.knots import between_knots
from crossgrain.table.schema import LARGEST_EXACT_INTEGER, SECONDS_PER_DAY

NO_BIN = -1
# A label that is still to be drawn. MISSING cannot say so, since a tick box reads it as unticked.
UNDRAWN = -3

_MAX_CODES = 128
# A numeric column with no more values than this is modelled as labels.
_FEW_VALUES = 3
_MAX_INTERVALS = 96
_MAX_DECIMALS = 6
_WIDEST_GAPS = 4
_ROWS_IN_A_TIE = 5
# Smoothing may move an edge past this many rows, per root of the rows between two knots.
_SMOOTHING = 0.7


@saved("label marginal")
@dataclass(frozen=True)
class LabelMarginal:
    """A bin for each level, and a last one for labels that the fit never saw.

    A tick box has one level and blanks. Its blanks are a second level, and never missing.

    Attributes
    ----------
    counts, masses
        The rows in each bin, and its probability.
    code_of_bin
        The level that the sampler sees, in which rare labels are pooled.
    """

    counts: Ints
    masses: Floats
    code_of_bin: Ints
    is_tick_box: bool
    is_scaled = False

    def check_loaded(self) -> None:
        _check_bins(self)

    def bins_of(self, cells: np.ndarray) -> Ints:
        bins = np.where(cells == UNSEEN, len(self.counts) - 1, cells).astype(np.int64)
        bins = np.maximum(bins, NO_BIN)
        return np.where(cells == MISSING, 1, bins) if self.is_tick_box else bins

    def log_sizes(self, cells: np.ndarray, bins: Ints) -> Floats:
        return np.zeros(len(cells))

    def cells_at(self, bins: Ints, fractions: Floats, freely: Mask | bool = False) -> np.ndarray:
        return np.where(self.is_tick_box & (bins == 1), MISSING, bins)

    def outlier_chances(self, cells: np.ndarray) -> Floats:
        return np.ones(len(cells))


@saved("number marginal")
@dataclass(frozen=True)
class NumberMarginal:
    """The intervals between `edges`, with a first and a last bin for values beyond all seen.

    Attributes
    ----------
    counts, masses
        The rows in each bin, and its probability.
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
    masses: Floats
    code_of_bin: Ints | None
    edges: Floats
    lowest: Floats
    highest: Floats
    unit: float
    decimals: int | None
    tails: tuple[Tail, Tail]
    slips: tuple[Slips, ...] = ()

    def check_loaded(self) -> None:
        _check_bins(self)
        require_shape([self.lowest, self.highest], (2, len(self.edges) + 1), "edges")
        require(len(self.lowest) == len(self.counts) and (np.diff(self.edges) > 0).all(), "edges")

    @property
    def is_scaled(self) -> bool:
        """Whether it is modelled on a scale, and not as labels."""
        return self.code_of_bin is None

    def bins_of(self, cells: Floats) -> Ints:
        bins = between_knots(cells, self.edges)[0] + (cells >= self.edges[0])
        bins[np.isnan(cells)] = NO_BIN
        return bins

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

    def cells_at(self, bins: Ints, fractions: Floats, freely: Mask | bool = False) -> Floats:
        """Return the value that lies a fraction of the way through each bin's values.

        `freely` takes the whole bin, and not only the part in which values were seen.
        """
        ends = np.r_[-np.inf, self.edges, np.inf]
        freely = freely & ((self.lowest < self.highest) | (self.counts < _ROWS_IN_A_TIE))[bins]
        lowest, highest = (
            np.where(freely, np.clip(free, self.lowest[0], self.highest[-1])[bins], seen[bins])
            for free, seen in zip(
                (self._rounded(ends[:-1] + self.unit / 2), self._rounded(ends[1:] - self.unit / 2)),
                (self.lowest, self.highest),
                strict=True,
            )
        )
        offsets = fractions * (highest - lowest + self.unit)
        cells = lowest + (offsets - offsets % self.unit if self.unit else offsets)
        return np.clip(self._rounded(cells), lowest, highest)

    def outlier_chances(self, cells: Floats) -> Floats:
        """The two-sided chance of numbers this far out in their column."""
        lower, upper = self.tails
        chances = 2 * np.minimum(lower.chance_beyond(-cells), upper.chance_beyond(cells))
        for slips in self.slips:
            np.minimum(chances, slips.chance_beyond(cells, self.decimals), out=chances)
        return np.minimum(chances, 1)

    def _rounded(self, cells: Floats) -> Floats:
        return cells if self.decimals is None else cells.round(self.decimals)


Marginal = LabelMarginal | NumberMarginal


def _check_bins(marginal: Marginal) -> None:
    require_shape(marginal.masses, (len(marginal.counts),), "masses")
    require((marginal.masses > 0).all() and abs(marginal.masses.sum() - 1) < 1e-6, "masses")
    if marginal.code_of_bin is not None:
        require_shape(marginal.code_of_bin, marginal.masses.shape, "code_of_bin")
        require_indices(marginal.code_of_bin, len(marginal.masses), "code_of_bin")


def label_marginal(column: Column, cells: np.ndarray) -> LabelMarginal:
    is_tick_box = len(column.levels) == 1 and bool((cells == MISSING).any())
    levels = np.where(cells == MISSING, 1, cells) if is_tick_box else cells
    n_levels = len(column.levels) + is_tick_box
    counts = np.bincount(levels[levels >= 0], minlength=n_levels + 1)
    codes = pool_rare_levels(levels, n_levels, _MAX_CODES, min_count=2).astype(np.int64)
    return LabelMarginal(counts, plain_masses(counts), np.append(codes, codes.max()), is_tick_box)


def number_marginal(column: Column, ordered: Floats) -> NumberMarginal:
    """Describe sorted values."""
    ordered = ordered if len(ordered) else np.zeros(1)
    starts = np.flatnonzero(np.append(True, ordered[1:] > ordered[:-1]))
    unit = float(column.whole) * (SECONDS_PER_DAY if column.kind is Kind.DATE else 1)
    unit *= bool(max(-ordered[0], ordered[-1]) <= LARGEST_EXACT_INTEGER)
    distinct = ordered[starts]
    gaps = np.diff(distinct)
    step = unit or (float(gaps.min()) if len(gaps) else 1.0)
    edges = _edges(ordered, starts, gaps, unit, step)
    ends = np.append(np.searchsorted(ordered, edges), len(ordered))
    counts = np.diff(ends, prepend=0)
    highest = ordered[np.maximum(ends - 1, 0)]
    lowest = np.where(counts > 0, ordered[np.minimum(ends - counts, len(ordered) - 1)], highest)
    codes = np.searchsorted(distinct, lowest) if len(distinct) <= _FEW_VALUES else None
    tails = (fit_tail(-ordered[::-1], gaps[::-1], step), fit_tail(ordered, gaps, step))
    tied, decimals = lowest == highest, _decimals(distinct)
    masses = smoothed_masses(counts, edges, tied) if codes is None else plain_masses(counts)
    return NumberMarginal(
        counts,
        masses,
        codes,
        edges,
        lowest,
        highest,
        unit,
        decimals,
        tails,
        fit_slips(ordered, tails, decimals),
    )


def smoothed_masses(counts: Ints, edges: Floats, tied: Mask) -> Floats:
    """Each bin's probability, smoothed between the edges where the counts show a real bend."""
    n_rows, below = counts.sum(), np.cumsum(plain_masses(counts))[:-1]
    scores, tied = ndtri(below), tied & (counts >= _ROWS_IN_A_TIE)
    is_knot = tied[:-1] | tied[1:]
    is_knot[[0, -1]] = True
    while True:
        knots = np.flatnonzero(is_knot)
        piece = np.minimum(np.cumsum(is_knot) - 1, len(knots) - 2)
        start, end = knots[piece], knots[piece + 1]
        along = (edges - edges[start]) / (edges[end] - edges[start])
        smooth = ndtr(scores[start] + along * (scores[end] - scores[start]))
        error = np.abs(smooth - below) * np.sqrt(n_rows / (below[end] - below[start]))
        worst = (error > _SMOOTHING) & (error == np.maximum.reduceat(error, knots[:-1])[piece])
        if not worst.any():
            return np.maximum(np.diff(smooth, prepend=0, append=1), 1e-15)
        is_knot |= worst


def code_shares(marginal: Marginal) -> Floats:
    """The observed frequency of each level that the sampler sees."""
    assert marginal.code_of_bin is not None
    counts = np.maximum(np.bincount(marginal.code_of_bin, marginal.counts), 0.5)
    return counts / counts.sum()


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
    chosen = np.arange(len(starts)) if len(starts) <= _MAX_INTERVALS else chosen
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


def plain_masses(counts: Ints) -> Floats:
    """Give the empty bins two rows' worth of probability between them, and at most one each."""
    weights = np.where(counts > 0, counts, min(1, 2 / np.count_nonzero(counts == 0)))
    return weights / weights.sum()
