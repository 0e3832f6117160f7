"""Densities, imputations, samples and similarities, on encoded cells in the sampler's order."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from crossgrain.core.arrays import Floats, Ints
from crossgrain.crosscat.margins import NO_BIN, LabelMargin, Margin
from crossgrain.crosscat.predictive import Predictive

Cells = Sequence[np.ndarray]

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


def bin_rows(predictive: Predictive, cells: Cells, rows: slice | Ints) -> Ints:
    """Return (column, row)."""
    pairs = zip(predictive.margins, cells, strict=True)
    return np.array([margin.bins_of(column[rows]) for margin, column in pairs])


def log_densities(predictive: Predictive, cells: Cells) -> Floats:
    """Return each row's log density."""
    result = np.empty(len(cells[0]))
    for rows in predictive.chunks(len(result)):
        bins = bin_rows(predictive, cells, rows)
        by_state = predictive.condition(bins)[1]
        result[rows] = logsumexp(by_state, axis=0) - np.log(len(by_state))
        for column in range(len(cells)):
            result[rows] += _log_margin(predictive, column, cells[column][rows], bins[column])
    return result


def surprisals(predictive: Predictive, cells: Cells) -> Floats:
    """Return (column, row): −log density of each cell given the rest of its row, or NaN."""
    result = np.empty((len(cells), len(cells[0])))
    for rows in predictive.chunks(result.shape[1]):
        bins = bin_rows(predictive, cells, rows)
        memberships = predictive.condition(bins)[0]
        for column, own in enumerate(bins):
            log_density = np.log(predictive.ratios_given_rest(column, memberships, own))
            log_density += _log_margin(predictive, column, cells[column][rows], own)
            result[column, rows] = np.where(own == NO_BIN, np.nan, -log_density)
    return result


def guess_missing(predictive: Predictive, cells: Cells) -> dict[int, Guesses]:
    """Guess every missing cell, by column."""
    parts: dict[int, list[Guesses]] = {}
    for rows in predictive.chunks(len(cells[0])):
        bins = bin_rows(predictive, cells, rows)
        incomplete = np.flatnonzero((bins == NO_BIN).any(axis=0))
        bins = bins.take(incomplete, axis=1)
        memberships = predictive.condition(bins)[0]
        for column in np.flatnonzero((bins == NO_BIN).any(axis=1)).tolist():
            gaps = np.flatnonzero(bins[column] == NO_BIN)
            chances = predictive.distributions(column, memberships, gaps)
            guesses = guess(predictive.margins[column], chances, rows.start + incomplete[gaps])
            parts.setdefault(column, []).append(guesses)
    return {
        column: Guesses(*map(np.concatenate, zip(*pieces, strict=True)))
        for column, pieces in parts.items()
    }


def guess(margin: Margin, chances: Floats, rows: Ints) -> Guesses:
    """Summarise distributions over a margin's bins, one for each of `rows`."""
    nothing, each = np.full(len(rows), np.nan), np.arange(len(rows))
    if isinstance(margin, LabelMargin):
        best = chances[:, :-1].argmax(axis=1)
        return Guesses(rows, margin.cells_at(best, nothing), nothing, nothing, chances[each, best])
    cumulative = np.cumsum(chances, axis=1)
    bins = (cumulative >= _LEVELS[:, :, None]).argmax(axis=2)
    quantiles = margin.cells_at(bins, 1 - (cumulative[each, bins] - _LEVELS) / chances[each, bins])
    return Guesses(rows, quantiles[0], quantiles[1], quantiles[2], nothing)


def draw_rows(
    predictive: Predictive,
    n_rows: int,
    given: dict[int, np.ndarray],
    generator: np.random.Generator,
) -> list[np.ndarray]:
    """Draw a state, a cluster in each of its views, and then each cell that is not given."""
    bins = np.full((len(predictive.margins), 1), NO_BIN)
    for column, cell in given.items():
        bins[column] = predictive.margins[column].bins_of(cell)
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
    for column, margin in enumerate(predictive.margins):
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
        table = table[:, :-1] if isinstance(margin, LabelMargin) else table
        drawn = _draw_from_rows(table, components[order], generator)
        columns.append(margin.cells_at(drawn, generator.random(n_rows)))
    return columns


def cluster_memberships(predictive: Predictive, cells: Cells, column: int) -> np.ndarray:
    """Return (component, row): the chance of each cluster of a column's view, in each state."""
    clusters = predictive.mixture(column).clusters
    pieces = [
        predictive.condition(bin_rows(predictive, cells, rows))[0][clusters]
        for rows in predictive.chunks(len(cells[0]))
    ]
    return np.hstack([np.empty((len(clusters), 0)), *pieces])


def _log_margin(predictive: Predictive, column: int, cells: np.ndarray, bins: Ints) -> Floats:
    """The log density of cells under their margin alone, and 0 for a missing cell."""
    log_masses = np.log(predictive.mixture(column).masses)[bins]
    return np.where(
        bins == NO_BIN, 0, log_masses - predictive.margins[column].log_sizes(cells, bins)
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
