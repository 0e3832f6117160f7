"""From a typed table to what the sampler sees: the copula transform, and pooled labels."""

from typing import NamedTuple

import numpy as np

from crossgrain.core.arrays import Ints
from crossgrain.core.workers import Workers
from crossgrain.crosscat.model.marginals import (
    NO_BIN,
    Marginal,
    code_shares,
    label_marginal,
    number_marginal,
)
from crossgrain.crosscat.sampler.state import Data, make_data
from crossgrain.table import Column, Table
from crossgrain.table.binning import normal_moments

_CELLS_WORTH_THREADS = 500_000


class Prepared(NamedTuple):
    """A table in the sampler's order: numeric columns first, and rows shuffled."""

    columns: tuple[Column, ...]
    marginals: tuple[Marginal, ...]
    data: Data


class _Encoded(NamedTuple):
    """`cells` are scores or codes, as in `Data`."""

    marginal: Marginal
    cells: np.ndarray


def prepare(table: Table, row_order: Ints, n_jobs: int | None) -> Prepared:
    """Encode the rows in `row_order`. Any leading rows are then a random sample."""
    with Workers(row_order, n_jobs if _is_large(table) else 1) as workers:
        encoded = workers.map(_encode, table)
    order = sorted(range(len(encoded)), key=lambda i: encoded[i].marginal.code_of_bin is not None)
    marginals = tuple(encoded[index].marginal for index in order)
    n_numeric = sum(marginal.code_of_bin is None for marginal in marginals)
    cells = [encoded[index].cells for index in order]
    scores = np.array(cells[:n_numeric], np.float32).reshape(-1, table.n_rows, 2)
    codes = np.array(cells[n_numeric:], np.uint8).reshape(-1, table.n_rows)
    return Prepared(
        tuple(table.columns[index] for index in order),
        marginals,
        make_data(scores, codes, [code_shares(marginal) for marginal in marginals[n_numeric:]]),
    )


def describe(table: Table, n_jobs: int | None) -> tuple[list[Column], tuple[Marginal, ...]]:
    """Return the columns in the sampler's order, with their marginals."""
    with Workers(None, n_jobs if _is_large(table) else 1) as workers:
        marginals = workers.map(_describe, table)
    order = sorted(range(len(marginals)), key=lambda index: not marginals[index].is_scaled)
    return [table.columns[index] for index in order], tuple(marginals[index] for index in order)


def _is_large(table: Table) -> bool:
    return table.n_rows * len(table.columns) > _CELLS_WORTH_THREADS and table.n_rows > 10_000


def _describe(_: None, task: tuple[Column, np.ndarray]) -> Marginal:
    column, cells = task
    if column.is_labelled:
        return label_marginal(column, cells)
    cells = column.amounts(cells)
    return number_marginal(column, np.sort(cells[~np.isnan(cells)]))


def _encode(row_order: Ints, task: tuple[Column, np.ndarray]) -> _Encoded:
    column, cells = task[0], task[1][row_order]
    if column.is_labelled:
        return _encode_labels(label_marginal(column, cells), cells)
    cells = column.amounts(cells)
    known = np.flatnonzero(~np.isnan(cells))
    known = known[np.argsort(cells[known])]
    marginal = number_marginal(column, ordered := cells[known])
    if marginal.code_of_bin is not None:
        return _encode_labels(marginal, cells)
    starts = np.flatnonzero(np.append(True, ordered[1:] > ordered[:-1]))
    cumulative = np.append(starts, len(known)) / len(known)
    value_of_row = np.full(len(cells), -1)
    value_of_row[known] = np.repeat(np.arange(len(starts)), np.diff(starts, append=len(known)))
    scores = np.vstack([normal_moments(cumulative), [np.nan, 0]], dtype=np.float32)
    return _Encoded(marginal, scores.take(value_of_row, axis=0))


def _encode_labels(marginal: Marginal, cells: np.ndarray) -> _Encoded:
    assert marginal.code_of_bin is not None
    bins = marginal.bins_of(cells)
    codes = np.where(bins == NO_BIN, 0, marginal.code_of_bin[bins] + 1).astype(np.uint8)
    return _Encoded(marginal, codes)
