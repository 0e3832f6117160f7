"""What a finding says that the findings before it do not.

Those split the rows into *strata*, one for each combination of them. A finding is news in so far
as its rows differ from what their strata would have led a reader to expect.
"""

import numpy as np
from scipy.special import xlogy

from crossgrain.core.arrays import Floats, Ints
from crossgrain.subgroups.bits import Bits, rows_of, unpack
from crossgrain.subgroups.statistics.counts import Sample
from crossgrain.subgroups.statistics.offsets import take_rows

# Cohen's w.
LARGE_EFFECT = 0.5
# The least share of a finding's G that the findings before it must leave unexplained.
_LEAST_NEWS = 0.1


class Strata:
    """The sample's rows, grouped by which of the covers added so far they are in."""

    def __init__(self, sample: Sample) -> None:
        self._sample = sample
        self._stratum = np.zeros(len(sample.labels), dtype=np.int32)
        self._n_strata = 1

    def add(self, cover: Bits) -> None:
        split = 2 * self._stratum + unpack(cover)[: len(self._stratum)]
        occurs = np.zeros(2 * self._n_strata, dtype=np.bool_)
        occurs[split] = True
        self._stratum = (np.cumsum(occurs, dtype=np.int32) - 1)[split]
        self._n_strata = int(occurs.sum())

    def is_news(self, cover: Bits) -> bool:
        """Whether enough is left of a cover's difference, and in the same direction.

        A large effect is enough, and so is a rule without exceptions.
        """
        known = self._sample.known
        inside, overall = self._totals(rows_of(cover & known)), self._totals(rows_of(known))
        left, gaps = _surprise(*inside, *overall)
        whole, plain_gaps = _surprise(*(t.sum(axis=0, keepdims=True) for t in (*inside, *overall)))
        is_rule = np.count_nonzero(inside[0].sum(axis=0)) == 1
        is_large = np.linalg.norm(gaps) >= LARGE_EFFECT
        return agree(gaps, plain_gaps) and bool(is_rule or is_large or left >= _LEAST_NEWS * whole)

    def _totals(self, rows: Ints) -> tuple[Floats, Floats]:
        """The observed weight by stratum and class, and one in proportion to the expected."""
        sample, strata = self._sample, self._stratum[rows]
        shape = self._n_strata, sample.n_classes
        weights = None if sample.weights is None else sample.weights[rows]
        places = strata * sample.n_classes + sample.labels[rows]
        observed = np.bincount(places, weights, shape[0] * shape[1]).reshape(shape).astype(float)
        if sample.baseline is None:
            return observed, observed.sum(axis=1, keepdims=True)
        shares = take_rows(sample.baseline, rows).T * sample.weights_of(rows)
        return observed, np.column_stack([np.bincount(strata, line, shape[0]) for line in shares])


def agree(first: Floats, second: Floats) -> bool:
    """Whether two gaps between class distributions point within 60° of each other."""
    return bool(first @ second > np.sqrt((first @ first) * (second @ second)) / 2)


def _surprise(
    observed: Floats, expected: Floats, all_observed: Floats, all_expected: Floats
) -> tuple[float, Floats]:
    """G of some rows against their strata, and their gaps as `Evidence` has them."""
    shares = expected * all_observed / np.maximum(all_expected, 1e-300)
    shares /= np.maximum(shares.sum(axis=1, keepdims=True), 1e-300)
    usual, seen = np.maximum(observed.sum(axis=1) @ shares, 1e-100), observed.sum(axis=0)
    return 2 * float(xlogy(seen, seen / usual).sum()), (seen - usual) / np.sqrt(usual * seen.sum())
