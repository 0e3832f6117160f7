"""Turn each source of dependence into the matrices that clustering needs."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone

from crossgrain.core.arrays import Floats, Ints
from crossgrain.core.errors import InputError, check_choice
from crossgrain.dependence.correlation import anchored, correlations
from crossgrain.table import Column, Table
from crossgrain.table.containers import Frame
from crossgrain.table.schema import find_position

# Default thresholds: for associations on the scale of a correlation, and for probabilities.
_CORRELATION_THRESHOLD = 0.25
_PROBABILITY_THRESHOLD = 0.5
# A pair that is less sure than this to be dependent has no association.
_SURE = 0.9
# More rows than this change a correlation by less than 0.01.
_MAX_ROWS = 20_000
# Associations rest mostly on each pair's own rows, so a full run of the sampler would add little.
_SHORT_RUN: dict[str, Any] = {"n_chains": 8, "n_sweeps": 4, "init": "data"}
_SHORTER_RUN = _SHORT_RUN | {"n_chains": 4, "n_sweeps": 2}
_MAX_CELLS_FOR_SHORT_RUN = 30_000


@dataclass(frozen=True)
class Dependence:
    """How the columns in use depend on each other.

    Attributes
    ----------
    matrix
        What the source says of each pair, from 0 to 1.
    association
        How strongly each pair is associated, from 0 to 1. This is what is clustered.
    threshold
        The least mean association of a group, unless the user gives one.
    views
        Each chain's view of each column; None without a CrossCat.
    """

    matrix: Floats
    association: Floats
    threshold: float
    views: Ints | None = None


def measure_dependence(source: Any, table: Table, seed: int, n_jobs: int | None) -> Dependence:
    """Read `source`, the `dependence` parameter of `FeatureGroups`."""
    if isinstance(source, str):
        check_choice("dependence", source, ("crosscat", "same_view", "correlation"))
    elif not hasattr(source, "dependence_probability"):
        matrix = _given_matrix(source, table)
        return Dependence(matrix, matrix, _PROBABILITY_THRESHOLD)
    if len(table.columns) == 1:
        return Dependence(np.ones((1, 1)), np.ones((1, 1)), _PROBABILITY_THRESHOLD)
    sample = table.sample(_MAX_ROWS, seed)
    if source == "correlation":
        matrix, significant = correlations(sample)
        return Dependence(matrix, matrix * significant, _CORRELATION_THRESHOLD)

    model = _fitted_crosscat(source, sample if isinstance(source, str) else table, seed, n_jobs)
    positions = _positions_in(model, table)
    pairs, views = np.ix_(positions, positions), model.column_partitions_[:, positions]
    if source == "same_view":
        matrix = model.dependence_probability(kind="same_view")[pairs]
        return Dependence(matrix, matrix, _PROBABILITY_THRESHOLD, views)
    # With enough rows every faint link is certain, so probabilities cannot tell groups apart.
    # Information can, on the scale of a correlation (Linfoot 1957). It is estimated from bins,
    # which blur the tightest links, so the plain correlation sets a lower bound.
    matrix = model.dependence_probability()[pairs]
    information = model.mutual_information()[pairs]
    bits = np.array([_bits(column, cells) for column, cells in sample])
    information = information / np.maximum.outer(bits, bits)
    plain = correlations(sample)[0]
    n_dependent = max(np.triu(matrix, 1).sum(), 1)
    linked = anchored(matrix >= _SURE, (1 - matrix) * n_dependent <= 1 - _SURE)
    association = np.maximum(np.sqrt(-np.expm1(-2 * information)), plain) * linked
    return Dependence(matrix, association, _CORRELATION_THRESHOLD, views)


def _bits(column: Column, cells: np.ndarray) -> float:
    """How many yes-or-no questions a category amounts to; 1 for a number.

    Its information is divided by this, or a column of many labels would go with everything.
    """
    if len(column.levels) <= 2 or column.ordered:
        return 1.0
    counts = np.bincount(cells[cells >= 0])
    shares = counts[counts > 0] / counts.sum()
    return max(float(-shares @ np.log2(shares)), 1.0)


def _fitted_crosscat(source: Any, table: Table, seed: int, n_jobs: int | None) -> Any:
    if isinstance(source, str):
        from crossgrain.crosscat import CrossCat

        is_small = table.n_rows * len(table.columns) <= _MAX_CELLS_FOR_SHORT_RUN
        budget = {} if source == "same_view" else _SHORT_RUN if is_small else _SHORTER_RUN
        return CrossCat(**budget, random_state=seed, n_jobs=n_jobs).fit(table)
    return source if hasattr(source, "schema_") else clone(source).fit(table)


def _positions_in(model: Any, table: Table) -> list[int]:
    """Find the table's columns among those that a CrossCat was fitted on."""
    if model.schema_.named and table.schema.named:
        return [model.schema_.find(column.name).position for column in table.columns]
    if model.n_features_in_ != len(table.schema.columns):
        raise InputError(
            f"The CrossCat was fitted on {model.n_features_in_} columns, "
            f"but X has {len(table.schema.columns)}."
        )
    return [column.position for column in table.columns]


def _given_matrix(source: Any, table: Table) -> Floats:
    """Check the user's matrix. Signs are dropped, and a missing entry is no dependence."""
    try:
        matrix = np.abs(np.asarray(source, dtype=float))
    except (TypeError, ValueError):
        raise InputError(
            "dependence must be 'crosscat', 'same_view', 'correlation', a CrossCat or a matrix."
        ) from None
    n_columns = len(table.schema.columns)
    by_name = hasattr(source, "columns") and table.schema.named
    if matrix.shape != (len(source.columns) if by_name else n_columns,) * 2:
        raise InputError(
            f"The dependence matrix must have a row and a column for each of the {n_columns} "
            f"columns of X, not shape {matrix.shape}."
        )
    positions = [column.position for column in table.columns]
    if by_name and list(source.columns) != list(range(n_columns)):
        position_of_name = {name: position for position, name in enumerate(Frame(source).names)}
        positions = [find_position(position_of_name, column.name) for column in table.columns]
    matrix = matrix[np.ix_(positions, positions)]
    matrix[np.isnan(matrix)] = 0
    np.fill_diagonal(matrix, 1)
    if matrix.max() > 1 + 1e-6:
        raise InputError(f"The dependence matrix must lie from -1 to 1, but has {matrix.max():g}.")
    if not np.allclose(matrix, matrix.T, atol=1e-6):
        raise InputError("The dependence matrix must be symmetric.")
    return np.minimum((matrix + matrix.T) / 2, 1)
