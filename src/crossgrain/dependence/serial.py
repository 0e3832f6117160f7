"""How much less rows say when they follow each other in time, or belong to one unit.

If two series are independent of each other, the variance of their covariance is that of independent
rows times 1 + Σ ρx(i, j)·ρy(i, j) / n, over all pairs of different rows (Bartlett 1935; Clifford,
Richardson and Hémon 1989). Pairs of rows fall into classes by their lag, and a series has one
autocorrelation for each class. So the inflation is a dot product of two series' correlograms.
"""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from scipy import fft
from scipy.special import chdtrc

from crossgrain.core.arrays import Floats, Ints, Mask
from crossgrain.core.seeds import sample_rows

if TYPE_CHECKING:
    from crossgrain.table import Column

_CELLS_PER_BATCH = 2_000_000
_COUNTED = _MAX_ROWS = 100_000
_LEVEL = 0.02


class Serial:
    """The lags between the rows of a table.

    A lag counts distinct times, so several rows may share one. In a panel there are lags within
    each unit, and lags between any rows, which catch the shocks and trends that all units share.

    Parameters
    ----------
    time, units
        Each row's time, in any order, and its unit. With neither, every inflation is 1.
    """

    def __init__(self, time: np.ndarray | None = None, units: Ints | None = None) -> None:
        self.time, self.units = time, units
        self._lags = []
        if units is not None:
            self._lags.append(_Lags(0 * units if time is None else time, units))
        if time is not None:
            self._lags.append(_Lags(time, np.zeros(len(time), np.int64)))

    def __bool__(self) -> bool:
        return bool(self._lags)

    def take(self, rows: np.ndarray) -> "Serial":
        """Keep the rows that an array of indices or a mask selects."""
        time, units = (None if part is None else part[rows] for part in (self.time, self.units))
        return Serial(time, units)

    def is_given_by(self, column: "Column", cells: np.ndarray) -> bool:
        """Whether a column holds these very times or units."""
        values = column.amounts(cells)
        known = ~np.isnan(values)
        if self.time is not None and np.array_equal(values[known], self.time[known]):
            return True
        if self.units is None or column.is_numeric:
            return False
        units, labels = self.units[known], cells[known]
        n_pairs = len(np.unique(units * len(column.levels) + labels))
        return n_pairs == len(np.unique(units)) == len(np.unique(labels))

    def correlograms(self, series: np.ndarray) -> Floats:
        """Turn (series, row), with NaN for missing, into (series, class of lag).

        Each autocorrelation is weighted by √(the class's pairs of rows / rows).
        """
        series = np.atleast_2d(series)
        if not self or not series.size:
            return np.zeros((len(series), sum(len(lags.n_pairs) for lags in self._lags)))
        step = max(_CELLS_PER_BATCH // series.shape[1], 1)
        batches = (_standardised(series[i : i + step]) for i in range(0, len(series), step))
        return np.vstack(
            [np.hstack([lags.correlograms(b) for lags in self._lags]) for b in batches]
        )

    def inflation(self, first: np.ndarray, second: np.ndarray) -> Floats:
        """The variance inflation of each of one stack of series with each of another."""
        return variance_inflation(self.correlograms(first), self.correlograms(second))

    def neighbours(self) -> tuple[Ints, Ints]:
        """Pair off rows that are next to each other in one unit: the earlier, and the later.

        Their differences have lost what the unit and the time gave to both.
        """
        return self._lags[0].neighbours


def variance_inflation(first: np.ndarray, second: np.ndarray) -> Floats:
    """Bartlett's factor for each pair of two stacks of correlograms. It is at least 1.

    Divide the number of rows by it, or a χ² statistic. Few rows may be left, so refer a
    correlation or a difference of means to Student's t with rows / factor − 2 degrees of freedom.
    """
    return np.maximum(1 + first @ second.T, 1)


def in_time(known: Mask, time: Floats) -> Ints:
    """The known rows, or a sample of them, in the order of time."""
    # Rows of one time are shuffled, since a file's order may follow any column.
    rows = np.random.default_rng(0).permutation(sample_rows(len(time), _MAX_ROWS, 0))
    rows = rows[known[rows]]
    return rows[np.argsort(time[rows], kind="stable")]


def is_serial(series: Floats) -> bool:
    """Whether runs of 2, 8, 32, ... rows differ from each other, in a series or any of a stack."""
    p_values = []
    for line in np.atleast_2d(series):
        if len(line) < 2 or not (variance := line.var()):
            continue
        sums = np.append(0, np.cumsum(line - line.mean()))
        for length in 2 * 4 ** np.arange(int(np.log2(len(line))) // 2):
            runs = np.diff(sums[::length])
            p_values.append(chdtrc(len(runs) - 1, runs @ runs / (length * variance)))
    return bool(p_values and min(p_values) * len(p_values) < _LEVEL)


class _Lags:
    """The units' times laid end to end, with gaps that no counted lag can cross.

    One long series' lags fade by Parzen's window over half its length, and what fades is one more
    class. An abrupt end could give a seasonal column and a wandering one a factor of any sign.
    """

    def __init__(self, time: np.ndarray, units: Ints) -> None:
        self.unit, step = dense_ranks(units), dense_ranks(time)
        cell = dense_ranks(self.unit * len(step) + step)
        n_cells = cell.max(initial=-1) + 1
        n_units = self.unit.max(initial=0) + 1
        self._longest = int(n_cells // n_units // (2 if n_units == 1 else 1))
        x = np.arange(self._longest + 1) / (self._longest + 1) * (n_units == 1)
        self._window = np.where(x < 0.5, 1 - 6 * x**2 * (1 - x), 2 * (1 - x) ** 3)
        self.slot = cell + self.unit * self._longest
        self._length = fft.next_fast_len(n_cells + n_units * self._longest + 1, real=True)
        self.n_pairs = self._products(np.ones((1, len(step))))[0].round(3)

    def correlograms(self, series: Floats) -> Floats:
        """`series` have mean 0 and variance 1."""
        weights = (self.n_pairs > 0) / np.sqrt(np.maximum(self.n_pairs, 1) * series.shape[1])
        return self._products(series) * weights

    @cached_property
    def neighbours(self) -> tuple[Ints, Ints]:
        # Rows of one time are shuffled, since a file's order may follow any column.
        shuffled = np.random.default_rng(0).permutation(len(self.slot))
        order = shuffled[np.argsort(self.slot[shuffled], kind="stable")]
        units = self.unit[order]
        later = np.flatnonzero((np.arange(len(order)) - units.searchsorted(units)) % 2)
        return order[later - 1], order[later]

    def _products(self, series: Floats) -> Floats:
        """Σ xᵢ·xⱼ over the ordered pairs of different rows in each class."""
        sums = np.array([np.bincount(self.slot, line, self._length) for line in series])
        products = fft.irfft(np.abs(fft.rfft(sums)) ** 2, self._length)[:, : self._longest + 2]
        products[:, 1:] *= 2
        products[:, :-1] *= self._window
        in_units = [np.square(np.bincount(self.unit, line)).sum() for line in series]
        products[:, -1] = in_units - products[:, :-1].sum(axis=1)
        products[:, 0] -= np.square(series).sum(axis=1)
        return products


def dense_ranks(values: np.ndarray) -> Ints:
    """Number the distinct values from 0, in their order. Small whole numbers need no sorting."""
    if values.dtype.kind == "i" and 0 <= values.min(initial=0) <= values.max(initial=0) < _COUNTED:
        return (np.cumsum(np.bincount(values) > 0) - 1)[values]
    return np.unique(values, return_inverse=True)[1]


def _standardised(series: np.ndarray) -> Floats:
    """Centre and scale each series. A missing cell, and all of a constant series, become 0."""
    known = ~np.isnan(series)
    values = np.where(known, series, 0).astype(float)
    values /= np.maximum(np.abs(values).max(axis=1, keepdims=True), np.finfo(float).tiny)
    values -= known * (values.sum(axis=1) / np.maximum(known.sum(axis=1), 1))[:, None]
    spread = values.std(axis=1, keepdims=True)
    return values / np.where(spread > 1e-14, spread, np.inf)
