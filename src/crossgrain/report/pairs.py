"""Pairs of columns that depend on each other although they are hardly correlated."""

from functools import partial
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np
from scipy.stats import rankdata

from crossgrain.core import plotting
from crossgrain.core.arrays import Floats
from crossgrain.report.section import Picture, Plain
from crossgrain.table import Column, Kind, Table

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MAX_PAIRS = 6
SURE_DEPENDENCE = 0.99
# In nats, beyond what the pair's own correlation explains: as much as a correlation of 0.3 carries.
_MIN_INFORMATION = 0.047
_MAX_CORRELATION = 0.25
_MIN_SHARED_ROWS = 30
_MAX_CANDIDATES = 20_000
_MAX_POINTS = 1_500


def uncorrelated_pairs(
    table: Table, dependence: Floats, information: Floats
) -> tuple[list[Plain], dict[str, Picture]]:
    """List such pairs of numeric columns, the most mutual information first, with their plots.

    A column is listed at most twice, so that one odd column does not fill the list.
    """
    numeric = [(column, cells) for column, cells in table if column.is_numeric]
    block = np.ix_(*[[column.position for column, _ in numeric]] * 2)
    dependence, information = dependence[block], information[block]
    likely = np.triu((dependence >= SURE_DEPENDENCE) & (information >= _MIN_INFORMATION), 1)
    candidates = np.argwhere(likely)[np.argsort(-information[likely], kind="stable")]
    pairs: list[Plain] = []
    pictures = {}
    times_listed = np.zeros(len(numeric), dtype=int)
    for i, j in islice(candidates, _MAX_CANDIDATES):
        if max(times_listed[i], times_listed[j]) == 2:
            continue
        (first, x), (second, y) = numeric[i], numeric[j]
        shared = ~(np.isnan(x) | np.isnan(y))
        x, y = x[shared], y[shared]
        if len(x) < _MIN_SHARED_ROWS or not abs(_correlation(x, y)) < _MAX_CORRELATION:
            continue
        if not abs(correlation := _correlation(rankdata(x), rankdata(y))) < _MAX_CORRELATION:
            continue
        if information[i, j] + np.log1p(-(correlation**2)) / 2 < _MIN_INFORMATION:
            continue
        pictures[f"pair-{len(pairs)}"] = Picture(partial(_scatter, first, second, x, y), (3.6, 3.1))
        pairs.append(
            {
                "columns": [first.name, second.name],
                "mutual_information": information[i, j],
                "dependence": dependence[i, j],
                "rank_correlation": correlation,
            }
        )
        times_listed[[i, j]] += 1
        if len(pairs) == _MAX_PAIRS:
            break
    return pairs, pictures


def _correlation(x: Floats, y: Floats) -> float:
    """Pearson's r, at any scale; NaN if either column is constant."""
    with np.errstate(invalid="ignore"):
        x, y = x / np.abs(x).max(), y / np.abs(y).max()
        x, y = x - x.mean(), y - y.mean()
        return float(x @ y / np.sqrt((x @ x) * (y @ y)))


def _scatter(first: Column, second: Column, x: Floats, y: Floats, ax: "Axes") -> None:
    shown = np.random.default_rng(0).permutation(len(x))[:_MAX_POINTS]
    points = [
        values[shown].astype("M8[s]") if column.kind is Kind.DATE else values[shown]
        for column, values in ((first, x), (second, y))
    ]
    ax.plot(*points, ".", color=plotting.COLORS[0], alpha=0.45, ms=5, mew=0, rasterized=True)
    ax.set(xlabel=plotting.label(first.name), ylabel=plotting.label(second.name, 34))
    for values, set_scale in ((x, ax.set_xscale), (y, ax.set_yscale)):
        if values.min() > 0 and values.max() > 30 * np.median(values):
            set_scale("log")
    if first.kind is Kind.DATE:
        ax.tick_params("x", labelrotation=30)
