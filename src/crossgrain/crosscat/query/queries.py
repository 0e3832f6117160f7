"""Densities, imputations, samples and similarities, on encoded cells in the sampler's order."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np
from scipy.special import logsumexp

from crossgrain.core.arrays import Floats, Ints
from crossgrain.core.workers import Workers
from crossgrain.crosscat.model.marginals import NO_BIN, LabelMarginal, Marginal
from crossgrain.crosscat.query.predictive import Predictive

Cells = Sequence[np.ndarray]
Result = TypeVar("Result")

_NUMBERS_PER_BLOCK = 1_000_000
_BLOCKS_WORTH_THREADS = 16
# The median, and the ends of the interval.
_LEVELS = np.array([[0.5], [0.05], [0.95]])


class Guesses(NamedTuple):
    """Guesses at some cells of a column, encoded.

    A number has its median and a 90% interval. A label has the likeliest and its probability.
    """

    rows: Ints
    cells: np.ndarray
    low: Floats
    high: Floats
    probability: Floats


class Block(NamedTuple):
    """Some rows' cells, from the row `start` on."""

    start: int
    cells: Cells


def in_blocks(
    function: Callable[[Predictive, Block], Result],
    predictive: Predictive,
    cells: Cells,
    n_jobs: int | None,
) -> list[Result]:
    """Apply a function to blocks of rows whose memberships fit in the processor's cache."""
    step = max(_NUMBERS_PER_BLOCK // len(predictive.weights), 256)
    starts = range(0, max(len(cells[0]), 1), step)
    blocks = (Block(i, [column[i : i + step] for column in cells]) for i in starts)
    is_large = len(starts) >= _BLOCKS_WORTH_THREADS
    for column in range(len(cells) if is_large else 0):
        predictive.mixture(column)  # Built once, and not by every worker.
    with Workers(predictive, n_jobs if is_large else 1) as workers:
        return workers.map(function, blocks)


def bin_rows(predictive: Predictive, cells: Cells) -> Ints:
    """Return (column, row)."""
    pairs = zip(predictive.marginals, cells, strict=True)
    return np.array([marginal.bins_of(column) for marginal, column in pairs])


def log_densities(predictive: Predictive, block: Block) -> Floats:
    """Return each row's log density."""
    bins = bin_rows(predictive, block.cells)
    by_state = predictive.condition(bins)[1]
    result = np.logaddexp.reduce(by_state) - np.log(len(by_state))
    for column, cells in enumerate(block.cells):
        result += _log_marginal(predictive, column, cells, bins[column])
    return result


def surprisals(predictive: Predictive, block: Block) -> Floats:
    """Return (column, row): −log density of each cell given the rest of its row, or NaN."""
    bins = bin_rows(predictive, block.cells)
    memberships, result = predictive.condition(bins)[0], np.empty(bins.shape)
    for column, own in enumerate(bins):
        log_ratios = np.log(predictive.ratios_given_rest(column, memberships, own))
        result[column] = -log_ratios - _log_marginal(predictive, column, block.cells[column], own)
    result[bins == NO_BIN] = np.nan
    return result


def guess_missing(predictive: Predictive, cells: Cells, n_jobs: int | None) -> dict[int, Guesses]:
    """Guess every missing cell, by column."""
    parts: dict[int, list[Guesses]] = {}
    for found in in_blocks(_guess_block, predictive, cells, n_jobs):
        for column, guesses in found.items():
            parts.setdefault(column, []).append(guesses)
    return {
        column: Guesses(*map(np.concatenate, zip(*pieces, strict=True)))
        for column, pieces in parts.items()
    }


def _guess_block(predictive: Predictive, block: Block) -> dict[int, Guesses]:
    bins = bin_rows(predictive, block.cells)
    incomplete = np.flatnonzero((bins == NO_BIN).any(axis=0))
    bins = bins.take(incomplete, axis=1)
    memberships, found = predictive.condition(bins)[0], {}
    for column in np.flatnonzero((bins == NO_BIN).any(axis=1)).tolist():
        gaps = np.flatnonzero(bins[column] == NO_BIN)
        chances = predictive.distributions(column, memberships, gaps)
        found[column] = guess(predictive.marginals[column], chances, block.start + incomplete[gaps])
    return found


def guess(marginal: Marginal, chances: Floats, rows: Ints) -> Guesses:
    """Summarise distributions over a marginal's bins, one for each of `rows`."""
    nothing, each = np.full(len(rows), np.nan), np.arange(len(rows))
    if isinstance(marginal, LabelMarginal):
        best = chances[:, :-1].argmax(axis=1)
        return Guesses(
            rows, marginal.cells_at(best, nothing), nothing, nothing, chances[each, best]
        )
    cumulative = np.cumsum(chances, axis=1)
    bins = (cumulative >= _LEVELS[:, :, None]).argmax(axis=2)
    quantiles = marginal.cells_at(
        bins, 1 - (cumulative[each, bins] - _LEVELS) / chances[each, bins]
    )
    return Guesses(rows, quantiles[0], quantiles[1], quantiles[2], nothing)


def draw_rows(
    predictive: Predictive,
    n_rows: int,
    given: dict[int, np.ndarray],
    generator: np.random.Generator,
) -> list[np.ndarray]:
    """Draw a state, a cluster in each of its views, and then each cell that is not given."""
    bins = np.full((len(predictive.marginals), 1), NO_BIN)
    for column, cell in given.items():
        bins[column] = predictive.marginals[column].bins_of(cell)
    memberships, by_state = predictive.condition(bins)
    chances = np.exp(by_state[:, 0] - logsumexp(by_state))
    counts = generator.multinomial(n_rows, chances / chances.sum())
    # Rows are drawn state by state, and shuffled at the end.
    views = np.split(memberships[:, 0].astype(float), predictive.first_cluster[1:-1])
    n_draws = np.repeat(counts, np.diff(predictive.first_view))
    clusters = [
        np.searchsorted(np.cumsum(view[:-1]), generator.random(n))
        for view, n in zip(views, n_draws, strict=True)
    ]
    order, columns = generator.permutation(n_rows), []
    for column, marginal in enumerate(predictive.marginals):
        if column in given and bins[column, 0] != NO_BIN:
            columns.append(np.repeat(given[column], n_rows))
            continue
        mixture = predictive.mixture(column)
        components = np.concatenate(
            [
                first + clusters[predictive.view_in(state, column)]
                for state, first in enumerate(np.unique(mixture.state_of, return_index=True)[1])
            ]
        )
        table = mixture.ratios[:, :-1] * mixture.masses
        table = table[:, :-1] if isinstance(marginal, LabelMarginal) else table
        drawn = _draw_from_rows(table, components[order], generator)
        columns.append(marginal.cells_at(drawn, generator.random(n_rows)))
    return columns


def cluster_memberships(predictive: Predictive, block: Block, column: int) -> Floats:
    """Return (component, row): the chance of each cluster of a column's view, in each state."""
    memberships = predictive.condition(bin_rows(predictive, block.cells))[0]
    return memberships[predictive.mixture(column).clusters].astype(float)


def _log_marginal(predictive: Predictive, column: int, cells: np.ndarray, bins: Ints) -> Floats:
    """The log density of cells under their marginal alone, and 0 for a missing cell."""
    log_masses = np.log(predictive.mixture(column).masses)[bins]
    return np.where(
        bins == NO_BIN, 0, log_masses - predictive.marginals[column].log_sizes(cells, bins)
    )


def _draw_from_rows(table: Floats, rows: Ints, generator: np.random.Generator) -> Ints:
    """Draw an index from each of the given rows of a table of weights, by binary search."""
    width = 1 << (table.shape[1] - 1).bit_length()
    cumulative = np.full((len(table), width), np.inf)
    cumulative[:, : table.shape[1] - 1] = (np.cumsum(table, axis=1) / table.sum(axis=1)[:, None])[
        :, :-1
    ]
    position, target, step = rows * width, generator.random(len(rows)), width
    while step := step // 2:
        position += step * (cumulative.take(position + (step - 1)) <= target)
    return position - rows * width
