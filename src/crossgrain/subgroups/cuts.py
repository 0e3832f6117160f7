"""Where to cut a column of numbers or dates: near its quantiles, at values that read well."""

import math
from collections.abc import Sequence

import numpy as np

from crossgrain.core.arrays import Codes, Floats
from crossgrain.subgroups.conditions import is_calendar
from crossgrain.table import Column, Kind
from crossgrain.table.binning import distinct_values, nearest_places

# The tails have cuts of their own, since that is where small subgroups lie.
AUTO_QUANTILES = (0.03, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.97)
# A list's tests have power only near a subgroup's true edges.
LIST_QUANTILES = (0.03, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.97)
FINE_QUANTILES = (0.002, 0.005, 0.01, *np.linspace(0.02, 0.98, 65).tolist(), 0.99, 0.995, 0.998)

_CALENDAR_UNITS = ("Y", "M", "D", "h", "15m", "m", "s", "ms", "us")
_DURATION_UNITS = (86_400, 3_600, 60)
_BLOCK = 1 << 16
# Comparing many values at a time with every cut beats a binary search, up to this many cuts.
_MAX_COMPARED = 126


def choose_cuts(
    values: Floats, counts: Floats | None, quantiles: Sequence[float] | None, column: Column
) -> Floats:
    """Return rising cuts, each between two of the values. No `quantiles` means every such cut.

    A number at a cut lies below it (x <= 40), and a date or hour above it (day >= 2020-01-01).
    """
    distinct, mass = distinct_values(values, counts)
    if len(distinct) < 2:
        return np.empty(0)
    if quantiles is None or len(distinct) <= len(quantiles) + 1:
        lowest = nearest = highest = np.arange(len(distinct) - 1)
    else:
        # One common value, such as zero, must not use up the cuts of all the others.
        mass = np.minimum(mass, (mass.sum() - mass.max()) / 2)
        below = np.cumsum(mass)[:-1] / mass.sum()
        gaps = np.diff([0, *quantiles, 1])
        leeway = np.minimum(gaps[:-1], gaps[1:]) * 0.45
        nearest = nearest_places(below, np.array(quantiles))
        lowest = np.minimum(np.searchsorted(below, quantiles - leeway), nearest)
        highest = np.maximum(np.searchsorted(below, quantiles + leeway) - 1, nearest)
    windows = np.stack([distinct[lowest], distinct[nearest], distinct[highest + 1]], axis=1)
    if column.part == "hour":
        return np.unique(distinct[nearest + 1])
    roundest = _ROUNDEST.get(column.kind, _roundest_number)
    cuts = np.array(sorted(roundest(*window) for window in windows.tolist()))
    n_below = np.searchsorted(distinct, cuts, side="left" if is_calendar(column) else "right")
    if column.storage == "float32":
        # A database may hold 0.2 or 0.200000003, so no cut may lie on such a value.
        sides, narrow = distinct[np.array([n_below - 1, n_below])], cuts.astype(np.float32)
        is_on_value = (sides.astype(np.float32) == narrow).any(axis=0)
        for i in np.flatnonzero(is_on_value & (cuts != narrow)):
            cuts[i] = _roundest_number(*np.linspace(sides[0, i], sides[1, i], 5)[1:-1].tolist())
    return cuts[np.diff(n_below, prepend=0) > 0]


def bin_values(values: Floats, cuts: Floats, is_date: bool) -> Codes:
    """Count the cuts below each value; a missing value gets -1."""
    cuts = np.nextafter(cuts, -np.inf) if is_date else cuts
    if len(cuts) > _MAX_COMPARED:
        return np.where(np.isnan(values), -1, np.searchsorted(cuts, values)).astype(np.int16)
    bins = np.empty(len(values), dtype=np.int8)
    for start in range(0, len(values), _BLOCK):  # Each block is copied: it may be strided.
        block, part = values[start : start + _BLOCK].copy(), bins[start : start + _BLOCK]
        part[:] = -np.isnan(block).view(np.int8)
        for cut in cuts:
            part += (block > cut).view(np.int8)
    return bins.astype(np.int16)


def _roundest_number(low: float, ideal: float, high: float) -> float:
    """The number in [low, high) with the fewest digits, and among those the nearest to `ideal`."""
    if low <= 0 < high:
        return 0.0
    magnitude = math.floor(math.log10(max(abs(low), abs(high))))
    for exponent in range(magnitude, max(magnitude - 16, -307), -1):
        for digit, power in ((1, exponent), (5, exponent - 1)):
            steps = ideal / (digit * 10.0**power)
            for multiple in (round(steps), math.floor(steps), math.ceil(steps)):
                cut = float(f"{multiple * digit}e{power}")
                if low <= cut < high:
                    return cut
    return ideal


def _roundest_duration(low: float, ideal: float, high: float) -> float:
    """A round number of days in [low, high), or failing that of hours, minutes or seconds."""
    for unit in _DURATION_UNITS:
        cut = _roundest_number(low / unit, ideal / unit, high / unit)
        if cut.is_integer() and low <= cut * unit < high:
            return cut * unit
    return _roundest_number(low, ideal, high)


def _roundest_moment(low: float, ideal: float, high: float) -> float:
    """The start of a year, or failing that a month, a day and so on, in (low, high]."""
    moment = np.datetime64(round(ideal * 1e6), "us")
    for unit in _CALENDAR_UNITS:
        start = moment.astype(f"M8[{unit}]")
        starts = (
            np.array([start, start + np.array(1, f"m8[{unit}]")]).astype("M8[us]").astype(np.int64)
            / 1e6
        )
        inside = [cut for cut in starts.tolist() if low < cut <= high]
        if inside:
            return min(inside, key=lambda cut: abs(cut - ideal))
    return high


_ROUNDEST = {
    Kind.DATE: _roundest_moment,
    Kind.TIME: _roundest_moment,
    Kind.DURATION: _roundest_duration,
}
