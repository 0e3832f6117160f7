"""From a typed table to what the sampler sees: normal scores, pooled labels and coarse bins."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from crossgrain.core.arrays import Floats, Ints
from crossgrain.core.workers import Workers
from crossgrain.crosscat.model.margins import NO_BIN, Margin, label_margin, number_margin
from crossgrain.crosscat.sampler.state import Data, make_data
from crossgrain.dependence.pairs import LABEL_BINS, NUMBER_BINS
from crossgrain.table import Column, Table

_CELLS_WORTH_THREADS = 500_000


class Prepared(NamedTuple):
    """A table in the sampler's order: numeric columns first, and rows shuffled.

    Attributes
    ----------
    columns, margins
        In the sampler's order.
    bins
        (column, row), as `judge_pairs` takes them.
    """

    columns: tuple[Column, ...]
    margins: tuple[Margin, ...]
    data: Data
    bins: np.ndarray


class _Encoded(NamedTuple):
    """`cells` are scores or codes, as in `Data`."""

    margin: Margin
    cells: np.ndarray
    bins: np.ndarray


def prepare(table: Table, row_order: Ints, n_jobs: int | None) -> Prepared:
    """Encode the rows in `row_order`. Any leading rows are then a random sample."""
    is_large = table.n_rows * len(table.columns) > _CELLS_WORTH_THREADS and table.n_rows > 10_000
    with Workers(row_order, n_jobs if is_large else 1) as workers:
        encoded = workers.map(_encode, table)
    order = sorted(range(len(encoded)), key=lambda i: encoded[i].margin.code_of_bin is not None)
    margins = tuple(encoded[index].margin for index in order)
    n_numeric = sum(margin.code_of_bin is None for margin in margins)
    cells = [encoded[index].cells for index in order]
    scores = np.array(cells[:n_numeric], np.float32).reshape(-1, table.n_rows, 2)
    codes = np.array(cells[n_numeric:], np.uint8).reshape(-1, table.n_rows)
    return Prepared(
        tuple(table.columns[index] for index in order),
        margins,
        make_data(scores, codes, [code_shares(margin) for margin in margins[n_numeric:]]),
        np.array([encoded[index].bins for index in order]),
    )


def code_shares(margin: Margin) -> Floats:
    """The observed frequency of each level that the sampler sees."""
    assert margin.code_of_bin is not None
    counts = np.maximum(np.bincount(margin.code_of_bin, margin.counts), 0.5)
    return counts / counts.sum()


def normal_scores(cumulative: Floats) -> Floats:
    """Return the mean and variance of a standard normal between each two of its quantiles.

    A value owns the interval of its ranks, so tied values share a wide one. Using both moments is
    the same as averaging the log likelihood over every way to break the ties.
    """
    edges = np.clip(ndtri(cumulative), -40, 40)
    heights, masses = np.exp(-edges * edges / 2) / np.sqrt(2 * np.pi), np.diff(cumulative)
    means = -np.diff(heights) / masses
    variances = 1 - np.diff(edges * heights) / masses - means * means
    return np.column_stack([means, np.maximum(variances, 0)])


def _encode(row_order: Ints, task: tuple[Column, np.ndarray]) -> _Encoded:
    column, cells = task[0], task[1][row_order]
    if column.is_labelled:
        return _encode_labels(label_margin(column, cells), cells)
    known = np.flatnonzero(~np.isnan(cells))
    known = known[np.argsort(cells[known])] if len(known) else known
    ordered = cells[known] if len(known) else np.zeros(1)
    starts = np.flatnonzero(np.append(True, ordered[1:] > ordered[:-1]))
    margin = number_margin(column, ordered, starts)
    if margin.code_of_bin is not None:
        return _encode_labels(margin, cells)
    cumulative = np.append(starts, len(known)) / len(known)
    value_of_row = np.full(len(cells), -1)
    value_of_row[known] = np.repeat(np.arange(len(starts)), np.diff(starts, append=len(known)))
    scores = np.vstack([normal_scores(cumulative), [np.nan, 0]], dtype=np.float32)
    bins = 1 + (cumulative[:-1] + cumulative[1:]) / 2 * NUMBER_BINS
    bins = np.append(bins, 0).astype(np.uint8)
    return _Encoded(margin, scores.take(value_of_row, axis=0), bins[value_of_row])


def _encode_labels(margin: Margin, cells: np.ndarray) -> _Encoded:
    assert margin.code_of_bin is not None
    bins = margin.bins_of(cells)
    codes = np.where(bins == NO_BIN, 0, margin.code_of_bin[bins] + 1).astype(np.uint8)
    ranks = np.argsort(np.argsort(-code_shares(margin), kind="stable"))
    coarse = np.append(0, np.minimum(ranks + 1, LABEL_BINS)).astype(np.uint8)
    return _Encoded(margin, codes, coarse[codes])
