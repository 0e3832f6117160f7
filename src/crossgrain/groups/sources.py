"""Turn each source of dependence into the matrices that clustering needs."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone

from crossgrain.core.arrays import Floats, Ints
from crossgrain.core.errors import InputError, check_choice
from crossgrain.core.seeds import sample_rows
from crossgrain.dependence.association import associate
from crossgrain.dependence.correlation import correlations, discoveries
from crossgrain.dependence.pairs import dependence_probability, judge_pairs
from crossgrain.dependence.serial import Serial
from crossgrain.table import Table
from crossgrain.table.containers import Frame
from crossgrain.table.schema import find_position

# Default thresholds: for associations on the scale of a correlation, and for probabilities.
_CORRELATION_THRESHOLD = 0.25
_PROBABILITY_THRESHOLD = 0.5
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
    signs
        1 where two columns rise together, -1 where one falls as the other rises, and else 0.
    threshold
        The least mean association of a group, unless the user gives one.
    views
        Each chain's view of each column; None without a CrossCat.
    """

    matrix: Floats
    association: Floats
    signs: np.ndarray
    threshold: float
    views: Ints | None = None


def measure_dependence(
    source: Any, table: Table, serial: Serial, seed: int, n_jobs: int | None
) -> Dependence:
    """Read `source`, the `dependence` parameter of `FeatureGroups`."""
    if isinstance(source, str):
        check_choice("dependence", source, ("crosscat", "information", "same_view", "correlation"))
    elif not hasattr(source, "dependence_probability"):
        signed = _given_matrix(source, table)
        return Dependence(np.abs(signed), np.abs(signed), np.sign(signed), _PROBABILITY_THRESHOLD)
    if len(table.columns) == 1:
        return Dependence(np.eye(1), np.eye(1), np.eye(1), _PROBABILITY_THRESHOLD)
    if isinstance(source, str):
        rows = sample_rows(table.n_rows, _MAX_ROWS, seed)
        table, serial = table.take(rows), serial.take(rows)
    if source == "correlation":
        found = correlations(table, serial)
        association = found.strengths * discoveries(found.p_values)
        signs = found.signs(association)
        return Dependence(found.strengths, association, signs, _CORRELATION_THRESHOLD)
    if source == "information":
        tested = judge_pairs(table, serial, n_jobs)
        matrix, information, views = dependence_probability(tested, 0.0), tested.information, None
    else:
        model = _fitted_crosscat(source, table, serial, seed, n_jobs)
        positions = _positions_in(model, table)
        pairs, views = np.ix_(positions, positions), model.column_partitions_[:, positions]
        if source == "same_view":
            matrix = model.dependence_probability(kind="same_view")[pairs]
            return Dependence(matrix, matrix, 0 * matrix, _PROBABILITY_THRESHOLD, views)
        matrix = model.dependence_probability()[pairs]
        information = model.mutual_information()[pairs]
    association, signs = associate(table.sample(_MAX_ROWS, seed), matrix, information)
    return Dependence(matrix, association, signs, _CORRELATION_THRESHOLD, views)


def _fitted_crosscat(
    source: Any, table: Table, serial: Serial, seed: int, n_jobs: int | None
) -> Any:
    if hasattr(source, "schema_"):
        return source
    if isinstance(source, str):
        from crossgrain.crosscat import CrossCat

        is_small = table.n_rows * len(table.columns) <= _MAX_CELLS_FOR_SHORT_RUN
        budget = {} if source == "same_view" else _SHORT_RUN if is_small else _SHORTER_RUN
        source = CrossCat(**budget, joint=False, random_state=seed, n_jobs=n_jobs)
    units, time = (False if part is None else part for part in (serial.units, serial.time))
    return clone(source).fit(table, units=units, time=time)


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
    """Check the user's matrix. A missing entry is no dependence."""
    try:
        matrix = np.array(source, dtype=float)
    except (TypeError, ValueError):
        raise InputError(
            "dependence must be the name of a measure, a CrossCat or a matrix."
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
    sizes = np.abs(matrix)
    if sizes.max() > 1 + 1e-6:
        raise InputError(f"The dependence matrix must lie from -1 to 1, but has {sizes.max():g}.")
    if not np.allclose(sizes, sizes.T, atol=1e-6):
        raise InputError("The dependence matrix must be symmetric.")
    return np.copysign(np.minimum((sizes + sizes.T) / 2, 1), matrix + matrix.T)
