"""Find the cells that the model expected least, with a p-value that allows for the whole table."""

from functools import partial
from typing import NamedTuple

import numpy as np

from crossgrain.core.arrays import Floats, Ints
from crossgrain.crosscat.model.marginals import NO_BIN, NumberMarginal
from crossgrain.crosscat.query.predictive import Predictive
from crossgrain.crosscat.query.queries import Block, Cells, bin_rows, guess, in_blocks

# A wrong cell can make a cluster of its own, which must not vouch for it.
_LEAST_CLUSTER = 4
_CANDIDATES_PER_FINDING = 20
_TESTS_PER_CELL = 2


class Surprise(NamedTuple):
    p_value: float
    row: int
    column: int
    expected: float


def find_surprises(
    predictive: Predictive, cells: Cells, top_k: int, n_jobs: int | None
) -> list[Surprise]:
    """Return the `top_k` cells with the least p-values, Bonferroni-corrected.

    One wrong cell makes its neighbours look wrong too. So the other cells of a row are tested again
    without the most surprising one, and must fail both times.
    """
    count = _CANDIDATES_PER_FINDING * top_k
    blocks = in_blocks(partial(_candidates, count=count), predictive, cells, n_jobs)
    table, n_known = np.hstack([best for best, _ in blocks]), sum(n for _, n in blocks)
    rows, columns = table[1:, _least(table[0], count)].astype(np.int64)
    first = _test(predictive, cells, rows, columns, columns)
    worst = {cell.row: cell.column for cell in sorted(first, reverse=True)}
    hidden = np.array([worst[row] for row in rows.tolist()], np.int64)
    found = sorted(map(max, first, _test(predictive, cells, rows, columns, hidden)))[:top_k]
    return [c._replace(p_value=min(c.p_value * _TESTS_PER_CELL * n_known, 1.0)) for c in found]


def _test(
    predictive: Predictive, cells: Cells, rows: Ints, columns: Ints, hidden: Ints
) -> list[Surprise]:
    """Test cells against their rows less a `hidden` column, and numbers against their tails."""
    bins = bin_rows(predictive, [column[rows] for column in cells])
    each = np.arange(len(rows))
    own = bins[columns, each]
    bins[columns, each] = bins[hidden, each] = NO_BIN
    memberships = predictive.condition(bins, _LEAST_CLUSTER)[0]
    found = []
    for column in np.unique(columns).tolist():
        chosen = np.flatnonzero(columns == column)
        chances = predictive.distributions(column, memberships, chosen)
        # The chance of any bin that the rest of the row speaks against at least as strongly.
        ratios = chances / predictive.mixture(column).masses
        as_unlikely = ratios <= ratios[np.arange(len(chosen)), own[chosen], None] * (1 + 1e-4)
        in_tail = _tail_chances(predictive, column, cells[column][rows[chosen]])
        least = np.minimum((chances * as_unlikely).sum(axis=1), in_tail)
        marginal = predictive.marginals[column]
        expected = guess(marginal, chances, chosen).cells
        # Outliers may agree with each other. What is expected of them is then the median.
        is_outlier = _tail_chances(predictive, column, expected) < np.sqrt(in_tail)
        chances[is_outlier] = predictive.mixture(column).masses
        expected = guess(marginal, chances, chosen).cells
        for chance, row, cell in zip(least.tolist(), rows[chosen].tolist(), expected, strict=True):
            found.append(Surprise(chance, row, column, cell))
    return found


def _candidates(predictive: Predictive, block: Block, count: int) -> tuple[Floats, int]:
    """Return the (promise, row, column) of the most promising cells, and how many cells are known.

    A cell's p-value lies between its bin's probability and that over the bin's mass, both of which
    are cheap. Their geometric mean ranks the cells.
    """
    bins = bin_rows(predictive, block.cells)
    memberships, promise = predictive.condition(bins, _LEAST_CLUSTER)[0], np.empty(bins.shape)
    for column, own in enumerate(bins):
        ratios = predictive.ratios_given_rest(column, memberships, own)
        in_row = ratios * np.sqrt(predictive.mixture(column).masses[own])
        promise[column] = np.minimum(in_row, _tail_chances(predictive, column, block.cells[column]))
    known = np.flatnonzero(bins != NO_BIN)
    best = known[_least(promise.ravel()[known], count)]
    columns, offsets = np.divmod(best, bins.shape[1])
    return np.array([promise.ravel()[best], block.start + offsets, columns]), len(known)


def _least(values: Floats, count: int) -> Ints:
    return np.argpartition(values, count)[:count] if count < len(values) else np.arange(len(values))


def _tail_chances(predictive: Predictive, column: int, cells: np.ndarray) -> Floats:
    """The two-sided chance of numbers this far out in their column, and 1 for other cells."""
    marginal = predictive.marginals[column]
    if not isinstance(marginal, NumberMarginal):
        return np.ones(len(cells))
    lower, upper = marginal.tails
    return np.minimum(2 * np.minimum(lower.chance_beyond(-cells), upper.chance_beyond(cells)), 1)
