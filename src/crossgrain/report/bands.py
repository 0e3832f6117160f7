"""Cut a column into a few named bands of rows, for a chart or a sentence."""

from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np

from crossgrain.core.arrays import Floats
from crossgrain.core.seeds import sample_rows
from crossgrain.subgroups.conditions import is_calendar
from crossgrain.subgroups.cuts import bin_values, choose_cuts
from crossgrain.table import Column, Kind
from crossgrain.table.binning import quantile_cuts
from crossgrain.table.schema import SECONDS_PER_DAY

_QUANTILES = (0.1, 0.25, 0.4, 0.6, 0.75, 0.9)
_FEW_ROWS, _QUANTILES_OF_FEW = 300, (0.25, 0.5, 0.75)
_MAX_LABELS, _MAX_ORDERED, _FEW_VALUES = 8, 12, 30
_ROWS_FOR_CUTS, _LEAST_ROWS = 20_000, 20
_STEPS = {Kind.DATE: SECONDS_PER_DAY, Kind.COUNT: 1, Kind.NUMBER: 1}
OTHERS = "any other"


class Bands(NamedTuple):
    """Each row's band. A label can follow "is", and the first `n_ordered` lie along a scale."""

    labels: list[str]
    codes: np.ndarray
    n_ordered: int


def cut(column: Column, cells: np.ndarray, priority: Floats | None = None) -> Bands:
    """Of many labels, those keep a band that are the commonest, or have the highest `priority`."""
    if column.is_numeric:
        labels, codes = _ranges(column, column.amounts(cells))
    elif column.ordered or column.kind is Kind.BOOLEAN:
        labels, codes = _runs(column, column.amounts(cells))
    else:
        labels, codes = _labels(column, cells, priority)
    n_ordered = len(labels) * (column.is_numeric or column.ordered or column.kind is Kind.BOOLEAN)
    for value in column.special:
        codes[cells == value] = len(labels)
        labels.append(column.format(value))
    codes[codes < 0] = len(labels)
    return Bands([*labels, "empty"], codes, n_ordered)


def _ranges(column: Column, amounts: Floats) -> tuple[list[str], np.ndarray]:
    known = amounts[~np.isnan(amounts)]
    some = np.sort(known[sample_rows(len(known), _ROWS_FOR_CUTS, 0)])
    values = np.unique(known) if len(np.unique(some)) <= _FEW_VALUES else None
    step = column.whole * _STEPS.get(column.kind, 0)
    is_large = len(some) and abs(some).max() >= 1e4  # A year has no comma.

    def show(*cells: float) -> str:
        texts = (column.format(float(cell)) for cell in cells)
        texts = (f"{int(t):,}" if is_large and t.removeprefix("-").isdigit() else t for t in texts)
        return " to ".join(dict.fromkeys(texts))

    def runs(values: Floats, cuts: Floats) -> list[str]:
        parts = np.split(values, values.searchsorted(cuts, "right"))
        return [show(part[0], part[-1]) for part in parts if len(part)]

    def between(low: float, high: float) -> str:
        """The band above `low`, named so that no cell at `low` seems to be in it."""
        if step or low not in known:
            return show(low + step, high)
        least = known[known > low].min()
        is_round = len(show(least)) <= len(show(low)) + 3
        return show(least, high) if is_round else f"over {show(low, high)}"

    if values is not None and len(values) <= _MAX_LABELS:
        cuts = _solid(some, values[:-1], "right")
        cuts = cuts if len(cuts) else values[:-1]
        return runs(values, cuts), bin_values(amounts, cuts, False)
    quantiles = _QUANTILES_OF_FEW if len(known) < _FEW_ROWS else _QUANTILES
    starts_band = is_calendar(column)
    cuts = choose_cuts(some, None, quantiles, column)
    if not len(cuts := _solid(some, cuts, "left" if starts_band else "right")):
        return ["known"], bin_values(amounts, cuts, False)
    if starts_band:
        inner = [show(start, end - step) for start, end in pairwise(cuts)]
        labels = [f"before {show(cuts[0])}", *inner, f"{show(cuts[-1])} or later"]
        return labels, bin_values(amounts, cuts, True)
    cuts = np.floor(cuts) if step else cuts
    first = show(cuts[0]) if cuts[0] == known.min() else f"at most {show(cuts[0])}"
    labels = [first, *(between(*ends) for ends in pairwise(cuts)), f"over {show(cuts[-1])}"]
    if values is not None:  # Halves, or steps of five years, are named as they are.
        labels = [
            label if place in (0, len(cuts)) and " to " in run else run
            for place, (label, run) in enumerate(zip(labels, runs(values, cuts), strict=False))
        ]
    return labels, bin_values(amounts, cuts, False)


def _solid(ordered: Floats, cuts: Floats, side: Literal["left", "right"]) -> Floats:
    """The cuts that leave neither end with a handful of rows."""
    below, n_rows = ordered.searchsorted(cuts, side), len(ordered)
    return cuts[np.minimum(below, n_rows - below) >= min(n_rows / 50, _LEAST_ROWS)]


def _runs(column: Column, places: Floats) -> tuple[list[str], np.ndarray]:
    last = len(column.levels) - len(column.special) - 1
    cuts = np.arange(float(last)) if last < _MAX_ORDERED else quantile_cuts(places, _QUANTILES)
    labels = [
        " to ".join(dict.fromkeys(map(column.format, (low + 1, high))))
        for low, high in pairwise([-1, *cuts.tolist(), last])
    ]
    return labels, bin_values(places, cuts, False)


def _labels(
    column: Column, cells: np.ndarray, priority: Floats | None
) -> tuple[list[str], np.ndarray]:
    n_levels = len(column.levels)
    if priority is None:
        priority = np.bincount(cells[cells >= 0], minlength=n_levels).astype(float)
    kept = np.argsort(-priority, kind="stable")[: _MAX_LABELS + (n_levels == _MAX_LABELS + 1)]
    band_of = np.full(n_levels, len(kept), np.int16)
    band_of[kept] = np.arange(len(kept))
    labels = [*map(column.format, kept.tolist()), OTHERS]
    return labels, np.where(cells >= 0, band_of[cells], np.int16(-1))
