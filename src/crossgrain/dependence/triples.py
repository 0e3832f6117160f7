"""Find three columns that depend on each other although their pairs do not, as in exclusive or."""

import numpy as np
from scipy.special import ndtri

from crossgrain.core.arrays import Floats, Ints, Mask
from crossgrain.table import Column, Table

# The work is rows × columns³ / 3. Of a wider table, the columns with the fewest links are tried.
_MAX_ROWS, _MAX_COLUMNS, _MAX_WORK = 2_000, 256, 4e9
_MAX_TRIPLES = 32
_LEVEL = 0.01


def find_triples(table: Table, linked: Mask) -> tuple[Ints, Floats]:
    """Return the triples with at most one `linked` pair, and the strength of each, from 0 to 1.

    Each column is cut in two halves, and the product of three is tested for a mean of 0.
    """
    columns = np.sort(np.argsort(linked.sum(axis=1), kind="stable")[:_MAX_COLUMNS])
    table = table.sample(int(min(_MAX_ROWS, _MAX_WORK / len(columns) ** 3)), 0)
    halves = np.array([_halves(table.columns[i], table.cells[i]) for i in columns], np.float32)
    squares, linked = halves**2, linked[np.ix_(columns, columns)].astype(np.int8)
    bar, found = ndtri(_LEVEL / 2 / max(len(columns) ** 3 / 6, 1)) ** 2, []
    for first in range(len(columns) - 2 if table.n_rows > bar else 0):
        later = slice(first + 1, None)
        sums = np.square((halves[first] * halves[later]) @ halves[later].T)
        n_links = linked[first, later, None] + linked[first, later] + linked[later, later]
        # Missing cells lower a sum's variance, which is only worked out for the likely ones.
        likely = np.triu((sums > bar * table.n_rows / 2) & (n_links < 2), 1)
        places = np.argwhere(likely)[np.argsort(-sums[likely])[:_MAX_TRIPLES]]
        for second, third in places:
            triple = [first, first + 1 + second, first + 1 + third]
            terms = squares[triple].prod(axis=0)
            if sums[second, third] > bar * terms.sum():
                strength = np.sqrt(sums[second, third] / (terms.sum() * np.count_nonzero(terms)))
                found.append((strength, columns[triple].tolist()))
    found = sorted(found, reverse=True)[:_MAX_TRIPLES]
    triples = np.array([triple for _, triple in found], np.int64).reshape(-1, 3)
    return triples, np.array([strength for strength, _ in found])


def _halves(column: Column, cells: np.ndarray) -> Floats:
    """Standardise the indicator of one side of the median; a missing cell is 0."""
    values = column.amounts(cells)
    known = ~np.isnan(values)
    middle = np.median(values[known]) if known.any() else 0
    sides = max(values < middle, values > middle, key=np.count_nonzero)
    share = sides.sum() / max(known.sum(), 1)
    return known * (sides - share) / np.sqrt(share * (1 - share) or 1)
