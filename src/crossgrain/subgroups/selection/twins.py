"""Columns that put the rows in the same order, such as minutes and their charge."""

import numpy as np

from crossgrain.core.text import listing
from crossgrain.table import Table
from crossgrain.table.binning import centred_ranks

_LEAST_CORRELATION = 0.998
# All pairs are compared on the first number of rows, and the likely twins again on the second.
_SAMPLES = (300, 20_000)


def without_twins(table: Table) -> tuple[Table, list[str]]:
    """Leave out each twin of an earlier column, whose findings would repeat, and say so."""
    if not (twins := _find_twins(table)):
        return table, []
    pairs = listing([f"“{twin}” as “{first}”" for twin, first in twins.items()], quote=str)
    note = f"Some columns rank the rows as another does, which stands for both: {pairs}."
    return table.select([column for column in table.columns if column.name not in twins]), [note]


def _find_twins(table: Table) -> dict[str, str]:
    """Name each numeric column that ranks the rows as an earlier one does, and that column."""
    numbers = table.select([c for c in table.columns if c.is_numeric and c.part is None])
    for limit in _SAMPLES:
        if len(numbers.columns) < 2:
            return {}
        ranks = np.array([centred_ranks(cells) for cells in numbers.sample(limit, 0).cells])
        # A twin is also empty in the same rows.
        lines = np.hstack([np.nan_to_num(ranks), np.isnan(ranks)]).astype(np.float32)
        lines /= np.maximum(np.linalg.norm(lines, axis=1, keepdims=True), 1e-30)
        earlier, later = np.nonzero(np.triu(lines @ lines.T > _LEAST_CORRELATION, 1))
        names = [column.name for column in numbers.columns]
        numbers = numbers.select([numbers.columns[index] for index in np.union1d(earlier, later)])
    twins: dict[str, str] = {}
    for first, second in zip(earlier, later, strict=True):
        if names[first] not in twins:
            twins.setdefault(names[second], names[first])
    return twins
