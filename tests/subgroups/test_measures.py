import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st
from numba import njit

from crossgrain import InputError, subgroup_score
from crossgrain.subgroups import measures
from crossgrain.subgroups.measures import MEASURES, ceiling, optimistic_estimate
from tests.naive import subgroups as naive

NAMES = ["wracc", "chi2", "ig_brier", "ig_log", "d_brier", "d_log", "psr_brier", "psr_log"]
REFERENCE_VALUES = [
    ([30, 10], [0.4, 0.6], [28, 20.416667, 9.8, 10.103572, 9.144671, 9.402307, 9.140242, 9.397585]),
    ([3, 0], [0.1, 0.9], [5.4, 27, 4.86, 6.907755, 2.94, 4.088213, 2.916620, 4.058304]),
    (
        [12, 5, 3],
        [0.2, 0.3, 0.5],
        [16, 21.066667, 5.7, 8.659821, 4.824953, 7.341589, 4.805448, 7.312114],
    ),
]


@pytest.mark.parametrize(("counts", "reference", "expected"), REFERENCE_VALUES)
def test_scores_match_the_reference_values(counts, reference, expected):
    scores = [subgroup_score(counts, reference, name) for name in NAMES]
    assert scores == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("name", MEASURES)
def test_scores_follow_their_definitions_for_any_prior(name):
    generator = np.random.default_rng(0)
    for n_classes in range(2, 9):
        counts, prior = generator.gamma(1, 5, (2, n_classes))
        reference, gamma = generator.dirichlet(np.ones(n_classes)), generator.random()
        assert subgroup_score(counts, reference, name, prior=prior, gamma=gamma) == pytest.approx(
            naive.score(counts, reference, name, prior, gamma)
        )


def test_an_empty_subgroup_scores_nothing():
    assert subgroup_score([0, 0], [0.5, 0.5]) == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([1, 2], [0.5, 0.6]), "add up to 1"),
        (([1, 2], [0.0, 1.0]), "no probability"),
        (([1, -2], [0.5, 0.5]), "not negative"),
        (([1, 2, 3], [0.5, 0.5]), "each class"),
        (([1, 2], [0.5, 0.5], "lift"), "measure must be"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(InputError, match=message):
        subgroup_score(*arguments)


@njit
def both_bounds(measure, bounds, totals):
    """The bound on all subsets of some rows, and the cheap one on the rows themselves."""
    weight, cheap = totals[0], bounds.slack
    for j, share in enumerate(bounds.reference):
        cheap += ceiling(measure.divergence, totals[1 + j], weight * share, weight)
    return optimistic_estimate(measure, bounds, totals), cheap


@st.composite
def boxes(draw):
    n_classes = draw(st.integers(2, 8))

    def vector(elements):
        return np.array(draw(st.lists(elements, min_size=n_classes, max_size=n_classes)), float)

    counts = vector(st.integers(0, {2: 40, 3: 12, 4: 6}.get(n_classes, 2)))
    reference, prior = vector(st.floats(0.002, 1)), vector(st.floats(0.05, 5))
    return counts, draw(st.floats(0.1, 50)), reference / reference.sum(), prior


@hypothesis_settings(max_examples=300)
@given(boxes(), st.floats(0.01, 1))
def test_no_subset_exceeds_a_bound(box, gamma):
    counts, weight, reference, prior = box
    subsets = weight * np.array(list(itertools.product(*(range(int(c) + 1) for c in counts))))
    expected = subsets.sum(axis=1, keepdims=True) * reference
    totals = np.append(subsets[-1].sum(), subsets[-1])
    for name in MEASURES:
        measure = measures.make_measure(name, prior, gamma, len(counts))
        scores = measures.score_counts(measure, subsets, expected)
        for_subsets, cheap = both_bounds(measure, measures.make_bounds(measure, reference), totals)
        assert scores.max() <= for_subsets * (1 + 1e-9) + 1e-12
        assert scores[-1] <= cheap * (1 + 1e-9) + 1e-12


@given(st.integers(0, 2**32), st.integers(2, 5))
def test_no_subset_gains_more_than_the_baseline_loses(seed, n_classes):
    generator = np.random.default_rng(seed)
    labels, weights = generator.integers(n_classes, size=8), generator.gamma(1, 2, 8)
    baseline = generator.dirichlet(np.ones(n_classes), 8)
    subsets = np.array(list(itertools.product([0, 1], repeat=8))) * weights
    for name in MEASURES:
        measure = measures.make_measure(name, 1.0, 0.5, n_classes, has_baseline=True)
        scores = measures.score_counts(
            measure, subsets @ np.eye(n_classes)[labels], subsets @ baseline
        )
        assert (scores <= subsets @ measures.row_losses(measure, labels, baseline) + 1e-9).all()
