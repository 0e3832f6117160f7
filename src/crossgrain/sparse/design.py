"""Turn a table into a numeric matrix: indicators for labels, means for missing cells, one scale.

Nothing here sees the target, so all folds of a cross-validation share one matrix.
"""

from collections.abc import Iterator
from typing import NamedTuple, TypeVar

import numpy as np

from crossgrain.core.arrays import Floats
from crossgrain.core.errors import InputError
from crossgrain.core.records import saved
from crossgrain.core.workers import beside
from crossgrain.table import MISSING, UNSEEN, Column, Kind, Schema, Table, pool_rare_levels
from crossgrain.table.schema import SECONDS_PER_DAY

# Fewer rows than this share one indicator with other rare labels, or get none for being empty.
_MIN_ROWS_PER_INDICATOR = 5
# A few labels are not pooled: a rare one often marks an odd row, whose effect a pool would spread.
_FEW_LEVELS = 30
_MAX_LEVELS = 200
# On tall tables, fewer labels get an indicator, so that the indicators take at most about 1 GB.
_MAX_INDICATOR_CELLS = 125_000_000
_MAX_CELLS = 2_000_000_000
_ROWS_FOR_THREADS = 20_000
# A cell that is this many ranges away from the rest of its column is taken for an error.
_OUTLIER_RANGES = 10
# Unit variance would make the rarest labels and holes the cheapest to fit. So a label's scale lies
# midway, in logarithms, between its deviation and that of an even split. The flags of a table full
# of holes are as many as its values, so they count half as much as an even split.
_EVEN_SPLIT = 0.5
_FLAG_SCALE = 1.0

_AS_IT_IS = (1, "")
_UNITS = {
    Kind.DATE: (SECONDS_PER_DAY, " (days)"),
    Kind.TIME: (3600, " (hours)"),
    Kind.DURATION: (1, " (seconds)"),
    Kind.ORDINAL: (1, " (rank)"),
}

Bound = TypeVar("Bound", float, Floats)


@saved("feature")
class Feature(NamedTuple):
    """One column of the design matrix.

    Attributes
    ----------
    name
        What the user sees beside its coefficient.
    position
        The input column that it comes from.
    codes
        The codes that it indicates, with MISSING for an empty cell; none for a column's value.
    flags_missing
        Whether an empty cell counts as a label of the column, and not as unknown.
    mean
        Its mean in the fitted rows, which also stands for an unknown cell.
    scale
        It enters the penalty as (value - mean) / scale.
    low, high
        The limits to which its values are clipped.
    n_outliers
        How many fitted cells were winsorised.
    special
        The special value of a number that it indicates, if it does.
    column
        The column as the feature reads it, if that is a part of the input's or another kind.
    """

    name: str
    position: int
    codes: tuple[int, ...] = ()
    flags_missing: bool = False
    mean: float = 0.0
    scale: float = 1.0
    low: float = -np.inf
    high: float = np.inf
    n_outliers: int = 0
    special: float | None = None
    column: Column | None = None

    @property
    def is_amount(self) -> bool:
        return not self.codes and self.special is None

    def column_in(self, schema: Schema) -> Column:
        return self.column or schema.columns[self.position]

    def values(self, column: Column, cells: np.ndarray) -> Floats:
        """Return a new array of the feature in the data's units, with NaN where unknown."""
        if self.special is not None:
            return (cells == self.special).astype(float)
        if not self.codes:
            return np.clip(
                column.amounts(cells) / _UNITS.get(column.kind, _AS_IT_IS)[0], self.low, self.high
            )
        if column.is_numeric:
            return np.isnan(cells).astype(float)
        # UNSEEN and MISSING are negative, and so index the last two entries.
        value_of_code = np.zeros(len(column.levels) + 2)
        value_of_code[UNSEEN if self.flags_missing else [UNSEEN, MISSING]] = np.nan
        value_of_code[list(self.codes)] = 1
        return value_of_code[cells]


def build_design(
    table: Table, weights: Floats | None, clip: bool, n_jobs: int | None = 1
) -> tuple[list[Feature], Floats]:
    """Return the features of a table, in the order of its columns, and their scaled values.

    With `clip`, outliers are winsorised, and the features limit the values of new rows.
    """
    inputs, table = set(table.schema.columns), table.select([c.as_number() for c in table.columns])
    n_labelled = sum(len(column.levels) > 2 for column in table.columns)
    max_levels = min(_MAX_LEVELS, max(8, _MAX_INDICATOR_CELLS // (table.n_rows * n_labelled or 1)))
    plan = [
        (feature if column in inputs else feature._replace(column=column), column, cells)
        for column, cells in table
        for feature in _features(column, cells, max_levels)
    ]
    if len(plan) * table.n_rows > _MAX_CELLS:
        raise InputError(
            f"{table.n_rows:,} rows of {len(plan):,} features are more than the limit of "
            f"{_MAX_CELLS:,} cells. Fit on a sample of the rows."
        )
    matrix = np.empty((len(plan), table.n_rows))

    def fill(places: range) -> list[Feature]:
        return [_write(*plan[at], weights, clip, out=matrix[at]) for at in places]

    half, n_jobs = len(plan) // 2, n_jobs if table.n_rows > _ROWS_FOR_THREADS else 1
    with beside(lambda: fill(range(half)), n_jobs) as first:
        second = fill(range(half, len(plan)))
        return first() + second, matrix.T


def _write(
    feature: Feature,
    column: Column,
    cells: np.ndarray,
    weights: Floats | None,
    clip: bool,
    out: Floats,
) -> Feature:
    """Write a feature's scaled values, and return it with its mean, scale and limits."""
    values = feature.values(column, cells)
    if clip and feature.is_amount:
        n_outliers = winsorise(values)
        low, high = widened(*_range(values))
        feature = feature._replace(low=float(low), high=float(high), n_outliers=n_outliers)
    mean, scale = standardise(values, weights, out=out)
    is_flag = feature.codes == (MISSING,) or feature.special is not None
    if is_flag or (feature.codes and len(column.levels) > 2):
        fixed = _FLAG_SCALE if is_flag else (scale * _EVEN_SPLIT) ** 0.5
        out *= scale / fixed
        scale = fixed
    return feature._replace(mean=mean, scale=scale)


def standardise(values: Floats, weights: Floats | None, out: Floats) -> tuple[float, float]:
    """Write (values - mean) / deviation to `out`, 0 for NaN. Return the mean and deviation.

    Both are over the known values, so a column that is seldom known is not blown up.
    """
    low, high = _range(values)
    if not low < high:
        out[:] = 0
        return (low if low == low else 0.0), 1.0
    # A power of two divides exactly, and keeps squares clear of overflow and underflow.
    unit = float(np.ldexp(0.5, np.frexp(max(-low, high))[1]))
    np.divide(values, unit, out=out)
    unknown = np.flatnonzero(np.isnan(out))
    out[unknown] = 0
    total = len(out) - len(unknown) if weights is None else weights.sum() - weights[unknown].sum()
    mean = (out.sum() if weights is None else out @ weights) / total
    out -= mean
    out[unknown] = 0
    deviation = np.sqrt(out @ (out if weights is None else out * weights) / total)
    out /= deviation
    return float(mean * unit), float(deviation * unit)


def winsorise(values: Floats) -> int:
    """Clip, in place, the few cells that would flatten the rest, and count them."""
    low, high = _range(values)
    n_few = min(1 + len(values) // 1000, 10)
    # Some of the cells are enough to clear most columns.
    for part in (values[:1000], values) if len(values) > 1000 else (values,):
        known = part[~np.isnan(part)]
        if len(known) < 10 + 2 * n_few:
            continue
        inner_low, inner_high = _range(np.sort(known)[n_few:-n_few])
        reach = _OUTLIER_RANGES * (inner_high - inner_low)
        if inner_low - reach <= low and high <= inner_high + reach:
            break
        if part is values and reach > 0:
            ordinary = known[(inner_low - reach <= known) & (known <= inner_high + reach)]
            np.clip(values, *_range(ordinary), out=values)
            return len(known) - len(ordinary)
    return 0


def widened(low: Bound, high: Bound) -> tuple[Bound, Bound]:
    """How far a model may extrapolate: the fitted range, and as much again on either side."""
    return low - (high - low), high + (high - low)


def _features(column: Column, cells: np.ndarray, max_levels: int) -> Iterator[Feature]:
    name, position, levels = column.name, column.position, column.levels
    n_missing = np.count_nonzero(np.isnan(cells) if column.is_numeric else cells == MISSING)
    flagged = bool(n_missing >= _MIN_ROWS_PER_INDICATOR)
    if column.is_numeric or (column.kind is Kind.ORDINAL and len(levels) > 2):
        yield Feature(name + _UNITS.get(column.kind, _AS_IT_IS)[1], position)
    if column.is_numeric:
        for value in column.special:
            yield Feature(f"{name}={column.format(value)}", position, special=value)
    elif len(levels) == 1:
        yield Feature(f"{name}={levels[0]}", position, (0,), flags_missing=True)
        return
    elif len(levels) == 2:
        label = name if levels == (0, 1) or column.item else f"{name}={levels[1]}"
        yield Feature(label, position, (1,), flagged)
    else:
        least = _MIN_ROWS_PER_INDICATOR if len(levels) > _FEW_LEVELS else 1
        pooled = pool_rare_levels(cells, len(levels), max_levels, least)
        for shared_code in range(pooled.max() + 1):
            codes = tuple(np.flatnonzero(pooled == shared_code).tolist())
            label = str(levels[codes[0]]) if len(codes) == 1 else f"({len(codes)} rare labels)"
            yield Feature(f"{name}={label}", position, codes, flagged)
    if flagged:
        yield Feature(f"{name} is missing", position, (MISSING,), flags_missing=True)


def _range(values: Floats) -> tuple[float, float]:
    return float(np.fmin.reduce(values)), float(np.fmax.reduce(values))
