"""A numeric target as five classes, so that a change of level, spread or shape all count.

The classes hold 10, 20, 40, 20 and 10% of the rows. They depend on ranks alone, so skew and
outliers cannot invent a finding.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from crossgrain.core.arrays import Codes, Floats, Mask
from crossgrain.core.errors import InputError
from crossgrain.core.records import saved
from crossgrain.core.seeds import Seed, seed_sequence
from crossgrain.subgroups.cuts import bin_values
from crossgrain.subgroups.statistics.counts import Sample
from crossgrain.table import Kind, Target
from crossgrain.table.binning import class_scores, quantile_cuts
from crossgrain.table.convert import to_values
from crossgrain.table.vectors import read_vector

QUANTILES = (0.1, 0.3, 0.7, 0.9)

_MAX_ROWS_FOR_CUTS = 1_000_000
# Errors are ranked among this many rows with similar predictions, or a thousandth of the table.
_NEIGHBOURS = 40
# A tenth of the predictions whose mean error is this many standard errors from 0 is biased.
_BIAS = 4.5


@saved("number target")
@dataclass(frozen=True)
class NumberCoding:
    """How numbers become classes: by `cuts`, or for a baseline's errors by their ranks."""

    cuts: tuple[float, ...] | None
    direction: str

    @classmethod
    def fit(
        cls, values: Floats, known: Mask, weights: Floats | None, direction: str
    ) -> "NumberCoding":
        rows = np.flatnonzero(known)[:: len(values) // _MAX_ROWS_FOR_CUTS + 1]
        cuts = quantile_cuts(values[rows], QUANTILES, None if weights is None else weights[rows])
        return cls(tuple(cuts.tolist()), direction)

    def sample(self, target: Target, known: Mask, predictions: Floats | None, seed: Seed) -> Sample:
        if predictions is None:
            assert self.cuts is not None
            labels = bin_values(target.cells, np.array(self.cuts), is_date=False)
            labels[~known] = -1
        else:
            labels = np.full(len(known), -1, dtype=np.int16)
            generator = np.random.default_rng(seed_sequence(seed))
            labels[known] = _error_classes(target.cells[known], predictions[known], generator)
        n_classes = 1 + len(QUANTILES if self.cuts is None else self.cuts)
        scores = class_scores(np.bincount(labels[known], minlength=n_classes))
        return Sample(
            labels,
            -scores if self.direction == "lower" else scores,
            self.direction != "any",
        )


def read_predictions(baseline: Any, known: Mask) -> Floats:
    predictions = to_values("baseline", read_vector(baseline, len(known), "baseline"), Kind.NUMBER)
    absent = np.isnan(predictions) & known
    if absent.any():
        raise InputError(f"The baseline of row {absent.argmax() + 1} is missing.")
    return predictions


def _error_classes(values: Floats, predictions: Floats, generator: np.random.Generator) -> Codes:
    """Class each error by its rank among the errors of rows with similar predictions.

    A right model's errors often grow with its prediction, and are discrete where the target is.
    Neither is a failure, and neither shows in these ranks. Nor would a bias that comes with the
    prediction, so where there is one, all errors are ranked together.
    """
    n_rows = len(values)
    shuffled = generator.permutation(n_rows)  # Stable sorts then break every tie at random.
    order = shuffled[np.argsort(predictions[shuffled], kind="stable")]
    values, errors = values[order], values[order] / 2 - predictions[order] / 2
    errors /= max(abs(errors).max(), 1e-300)
    if n_rows < 2 * _NEIGHBOURS or _is_biased(errors):
        blocks = np.zeros(n_rows, dtype=np.int64)
    else:
        blocks = np.arange(n_rows) * min(n_rows // _NEIGHBOURS, 1000) // n_rows
        distinct, tied = np.unique(values, return_inverse=True)
        tied = np.unique(blocks * len(distinct) + tied, return_inverse=True)[1]
        errors = (np.bincount(tied, errors) / np.bincount(tied))[tied]
    ranked = np.lexsort((generator.permutation(n_rows), errors, blocks))
    sizes = np.bincount(blocks)
    ranks = (np.arange(n_rows) - (np.cumsum(sizes) - sizes)[blocks] + 0.5) / sizes[blocks]
    labels = np.empty(n_rows, dtype=np.int16)
    labels[order[ranked]] = np.searchsorted(QUANTILES, ranks)
    return labels


def _is_biased(errors: Floats) -> bool:
    """Whether the errors, in the order of their predictions, stray from 0 in some stretch."""
    spread = errors.std()
    return any(
        abs(part.mean()) * np.sqrt(len(part)) > _BIAS * max(part.std(), spread)
        for n_parts in (2, 10)
        for part in np.array_split(errors, n_parts)
    )
