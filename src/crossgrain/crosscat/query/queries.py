"""Densities and similarities, on encoded cells in the model's order of columns."""

import math
from collections.abc import Callable
from typing import TypeVar

import numpy as np

from crossgrain.core.arrays import Floats, Ints
from crossgrain.core.workers import Workers
from crossgrain.crosscat.model.forecast import Forecaster
from crossgrain.crosscat.model.joint import Cells, Joint
from crossgrain.crosscat.model.marginals import NO_BIN, NumberMarginal
from crossgrain.crosscat.model.mixture import Conditioned, Rows

Shared = TypeVar("Shared")
Result = TypeVar("Result")

_ROWS_PER_BLOCK, _NUMBERS_PER_BLOCK = 16_384, 12_000_000


def in_blocks(
    function: Callable[[Shared, Cells], Result],
    shared: Shared,
    cells: Cells,
    step: int,
    n_jobs: int | None,
) -> dict[int, Result]:
    """Apply a function to equal blocks of at most `step` rows; key the results by first rows."""
    n_rows = max(len(cells[0]), 1)
    step = math.ceil(n_rows / math.ceil(n_rows / step))
    starts = range(0, n_rows, step)
    blocks = ([column[start : start + step] for column in cells] for start in starts)
    with Workers(shared, n_jobs) as workers:
        return dict(zip(starts, workers.map(function, blocks), strict=True))


def block_rows(joint: Joint) -> int:
    """As many rows as leave little to Python's overhead, and fit in memory."""
    width = sum(
        len(mixture.weights) if mixture.ellipsoids is None else 2 * mixture.ellipsoids.means.size
        for mixture in joint.mixtures
        if len(mixture.targets) != 1
    )
    return int(np.clip(_NUMBERS_PER_BLOCK // (width + 1), 256, _ROWS_PER_BLOCK))


def condition_states(
    joint: Joint, cells: Cells, rows: Rows
) -> tuple[list[list[Conditioned]], Floats]:
    """Condition each view of each state, and return (state, row) log densities too.

    Those are over the density of independent marginals.
    """
    every, states, ratios = np.arange(rows.bins.shape[1]), [], []
    for state in joint.states:
        views = [joint.mixtures[index] for index in state]
        states.append([view.condition(rows, every) for view in views])
        ratios.append(np.sum([given.log_density for given in states[-1]], axis=0))
        for shape in (view.ellipsoids for view in views if view.ellipsoids is not None):
            for column, coordinate in zip(shape.columns, shape.coordinates, strict=True):
                marginal, knots = joint.marginals[column], joint.knots(column, coordinate)
                assert isinstance(marginal, NumberMarginal)
                inner = np.log(np.maximum(np.diff(knots), 1e-300)) - np.log(np.diff(marginal.edges))
                outer = np.log(knots[-1] - knots[0]) - np.log(np.ptp(marginal.edges))
                slopes = np.r_[outer, inner, outer] + np.log(marginal.unit or 1)
                ratios[-1] += np.append(slopes, 0)[rows.bins[column]]
                ratios[-1] -= _log_marginal(joint, column, cells[column], rows.bins[column])
    return states, np.array(ratios)


def log_densities(joint: Joint, cells: Cells) -> Floats:
    """Return each row's log density."""
    rows, weights = joint.encode(cells), joint.state_weights
    ratios = condition_states(joint, cells, rows)[1] + np.log(weights)[:, None]
    result = np.logaddexp.reduce(ratios) - np.log(weights.sum())
    for column, values in enumerate(cells):
        result += _log_marginal(joint, column, values, rows.bins[column])
    return result


def surprisals(joint: Joint, cells: Cells) -> Floats:
    """Return (column, row): −log density of each cell given the rest of its row, or NaN."""
    rows = joint.encode(cells)
    forecaster, result = Forecaster(joint, rows, leave_out=True), np.full(rows.bins.shape, np.nan)
    for column, (marginal, bins) in enumerate(zip(joint.marginals, rows.bins, strict=True)):
        known = np.flatnonzero(bins != NO_BIN)
        chances = forecaster.forecast(column, known).chances[np.arange(len(known)), bins[known]]
        sizes = marginal.log_sizes(cells[column][known], bins[known])
        result[column, known] = sizes - np.log(chances)
    return result


def cluster_memberships(joint: Joint, cells: Cells, column: int) -> Floats:
    """Return (cluster, row): the chance of each cluster of a column's view, in each state."""
    rows, every = joint.encode(cells), np.arange(len(cells[0]))
    views = [view.condition(rows, every) for view, _ in joint.state_members[column]]
    return np.vstack([view.memberships for view in views], dtype=float)


def _log_marginal(joint: Joint, column: int, cells: np.ndarray, bins: Ints) -> Floats:
    """The log density of cells under their marginal alone, and 0 for a missing cell."""
    marginal = joint.marginals[column]
    log_masses = np.log(marginal.masses)[bins]
    return np.where(bins == NO_BIN, 0, log_masses - marginal.log_sizes(cells, bins))
