"""From what `fit` and `evaluate` are given to a sample, and from covers back to summaries."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from crossgrain.core.arrays import Floats
from crossgrain.core.errors import InputError
from crossgrain.core.seeds import Seed
from crossgrain.subgroups.bits import Bits
from crossgrain.subgroups.inference.estimates import NumberSummariser, summarise_classes
from crossgrain.subgroups.statistics.counts import Sample, usable_weights
from crossgrain.subgroups.targets.classes import ClassCoding
from crossgrain.subgroups.targets.numbers import NumberCoding, read_predictions
from crossgrain.subgroups.targets.summaries import Summary
from crossgrain.table import Target, encode_units, encode_weights

Coding = ClassCoding | NumberCoding


@dataclass(frozen=True)
class Outcome:
    """A target made ready for the search.

    Attributes
    ----------
    values
        For a numeric target, its numbers or the baseline's errors.
    weight_unit
        What a weight of 1 in the sample is on the user's scale.
    """

    coding: Coding
    sample: Sample
    values: Floats | None
    weight_unit: float

    def summarise(self, covers: Bits, kept: Floats | None = None) -> list[Summary]:
        """Summarise each cover, shrinking nothing unless `kept` says so."""
        kept = np.ones((len(covers), 2)) if kept is None else kept
        if isinstance(self.coding, ClassCoding):
            return list(summarise_classes(self.sample, self.coding.classes, covers, kept))
        assert self.values is not None
        upward, of_errors = self.coding.direction != "lower", self.coding.cuts is None
        numbers = NumberSummariser(self.sample, self.values, upward, of_errors)
        return list(map(numbers.summarise, covers, *kept.T.tolist()))


def read_outcome(
    target: Target,
    coding: Coding | str,
    sample_weight: Any,
    counted: bool,
    baseline: Any,
    units: Any,
    seed: Seed,
) -> Outcome:
    """Prepare a target. For numbers that have no `coding` yet, pass the direction in its place."""
    n_rows = len(target.cells)
    given = encode_weights(sample_weight, n_rows)
    known, weights = usable_weights(target.known, given, counted)
    values = None
    if isinstance(coding, ClassCoding):
        if baseline is not None and coding.reference is not None:
            raise InputError("Give a reference or a baseline, not both.")
        sample = coding.sample(target, known, baseline)
    else:
        predictions = None if baseline is None else read_predictions(baseline, known)
        values = target.cells if predictions is None else target.cells - predictions
        if isinstance(coding, str) and predictions is None:
            coding = NumberCoding.fit(values, known, weights, coding)
        elif isinstance(coding, str):
            coding = NumberCoding(None, coding)
        sample = coding.sample(target, known, predictions, seed)
    sample = replace(sample, weights=weights, counted=counted, units=encode_units(units, n_rows))
    weight_unit = 1.0 if given is None or counted else float(given[known].mean())
    return Outcome(coding, sample, values, weight_unit)
