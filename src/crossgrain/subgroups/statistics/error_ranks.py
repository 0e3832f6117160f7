"""A model's errors as ranks, which leave out what even a right model's errors show."""

from dataclasses import replace

import numpy as np

from crossgrain.core.arrays import Floats, Ints
from crossgrain.core.seeds import Seed, seed_sequence
from crossgrain.subgroups.bits import rows_of
from crossgrain.subgroups.statistics.design import Design

# Errors are ranked among this many rows with similar predictions, or a thousandth of the table.
_NEIGHBOURS = 40
# A tenth of the predictions whose mean error is this many standard errors from 0 is biased.
_BIAS = 4.5


def error_ranks(values: Floats, predictions: Floats, design: Design, seed: Seed) -> Floats:
    """Rank each error among the errors of rows with similar predictions.

    A right model's errors often grow with its prediction, and are discrete where the target is.
    Neither is a failure, and neither shows in these ranks. Nor would a bias that comes with the
    prediction, so where there is one, all errors are ranked together.
    """
    generator, n_rows = np.random.default_rng(seed_sequence(seed)), int(design.known.sum())
    shuffled = generator.permutation(rows_of(design.bits))  # Stable sorts break ties at random.
    order = shuffled[np.argsort(predictions[shuffled], kind="stable")]
    values, errors = values[order], values[order] / 2 - predictions[order] / 2
    errors /= max(abs(errors).max(), 1e-300)
    if n_rows < 2 * _NEIGHBOURS or _is_biased(errors, order, design):
        blocks = np.zeros(n_rows, dtype=np.int64)
    else:
        blocks = np.arange(n_rows) * min(n_rows // _NEIGHBOURS, 1000) // n_rows
        distinct, tied = np.unique(values, return_inverse=True)
        tied = np.unique(blocks * len(distinct) + tied, return_inverse=True)[1]
        errors = (np.bincount(tied, errors) / np.bincount(tied))[tied]
    ranked = np.lexsort((generator.permutation(n_rows), errors, blocks))
    sizes = np.bincount(blocks)
    ranks = (np.arange(n_rows) - (np.cumsum(sizes) - sizes)[blocks] + 0.5) / sizes[blocks]
    by_row = np.full(len(design.known), 0.5)
    by_row[order[ranked]] = ranks
    return by_row


def _is_biased(errors: Floats, rows: Ints, design: Design) -> bool:
    """Whether some rows' errors, in the order of their predictions, stray from 0 in a stretch."""
    spread, design = errors.std(), replace(design, weights=None)
    for n_parts in (2, 10):
        for places in np.array_split(np.arange(len(rows)), n_parts):
            part = errors[places]
            size = design.effective_size(rows[places], part - part.mean())
            if abs(part.mean()) * np.sqrt(size) > _BIAS * max(part.std(), spread):
                return True
    return False
