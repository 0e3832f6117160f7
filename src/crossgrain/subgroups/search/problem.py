"""All that a search needs, which is what goes to each worker, and the goals that it can be set."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from crossgrain.core.arrays import Floats
from crossgrain.subgroups.bits import Bits, rows_of
from crossgrain.subgroups.measures import Measure, make_bounds, row_losses, score_per_nat
from crossgrain.subgroups.search.counting import Outcomes
from crossgrain.subgroups.search.language import Language
from crossgrain.subgroups.search.scanning import Goal
from crossgrain.subgroups.statistics.counts import Sample
from crossgrain.subgroups.statistics.offsets import fit_offset, shifted, take_rows

_BLOCK_ROWS = 1 << 14


@dataclass(frozen=True)
class Problem:
    """A language, a sample, a measure, and the support that a description needs."""

    language: Language
    sample: Sample
    measure: Measure
    min_rows: float
    max_rows: float

    def goal(self, scope: Bits | None = None, penalty: float = 0.0) -> tuple[Goal, Floats | None]:
        """Set a goal, and give the baseline that goes with it if that is not the sample's own.

        Parameters
        ----------
        scope
            Rows whose own distribution, or whose own offset to the baseline, is the reference.
            None keeps the sample's.
        penalty
            The nats of evidence that each nat of a description's cost must buy.
        """
        sample, language, baseline = self.sample, self.language, None
        reference = self._reference(scope)
        if scope is not None and sample.baseline is not None:
            rows = rows_of(scope)
            inside = take_rows(sample.baseline, rows), sample.labels[rows], sample.weights_of(rows)
            baseline = self._with_losses(shifted(sample.baseline, fit_offset(*inside)[0]))
        bounds = make_bounds(self.measure, reference)
        if sample.only_up and sample.n_classes == 2:  # Rows of the lower class cannot help.
            bounds.pure_scores[sample.class_scores.argmin()] = 0.0
        rate = penalty and penalty * self.rate(scope)
        goal = Goal(
            self.measure,
            bounds,
            sample.class_scores,
            sample.only_up,
            self.min_rows,
            self.max_rows,
            rate * language.costs if rate else np.where(language.costs < np.inf, 0.0, np.inf),
            rate * language.depth_costs,
        )
        return goal, baseline

    def rate(self, scope: Bits | None = None) -> float:
        """The score that one nat of evidence is worth."""
        return score_per_nat(self.measure, self._reference(scope)) * self._weighting_effect

    def outcomes(self, baseline: Floats | None) -> Outcomes:
        """What each row adds to the totals, given the baseline that came with a goal."""
        sample = self.sample
        return Outcomes(
            sample.labels,
            sample.class_bits,
            np.empty(0) if sample.weights is None else sample.weights,
            sample.weights is None or sample.counted,
            self._own_baseline if baseline is None else baseline,
        )

    @cached_property
    def _own_baseline(self) -> Floats:
        baseline = self.sample.baseline
        return np.empty((0, 0)) if baseline is None else self._with_losses(baseline)

    @cached_property
    def _weighting_effect(self) -> float:
        """Uneven weights inflate the scores of noise by this factor."""
        weights = self.sample.weights
        if weights is None or self.sample.counted:
            return 1.0
        return float((weights**2).sum() / weights.sum())

    def _reference(self, scope: Bits | None) -> Floats:
        if scope is None:
            return self.sample.shares if self.sample.reference is None else self.sample.reference
        totals = self.sample.observed(scope[None])[0]
        return totals / totals.sum()

    def _with_losses(self, baseline: Floats) -> Floats:
        lines = np.empty((len(baseline), baseline.shape[1] + 1))
        lines[:, :-1] = baseline
        for start in range(0, len(lines), _BLOCK_ROWS):
            block = slice(start, start + _BLOCK_ROWS)
            lines[block, -1] = row_losses(self.measure, self.sample.labels[block], baseline[block])
        return lines
