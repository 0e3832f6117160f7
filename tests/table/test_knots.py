import numpy as np
import pytest

from crossgrain.table.knots import between_knots


@pytest.mark.parametrize("n_knots", [1, 2, 7, 8, 128])
def test_places_are_those_of_linear_interpolation(n_knots):
    random = np.random.default_rng(n_knots)
    knots = np.sort(random.normal(size=n_knots))
    values = np.r_[2 * random.normal(size=700), knots, -np.inf, np.inf]
    below, fractions = between_knots(values[::-1], knots)
    np.testing.assert_allclose(
        below + fractions, np.interp(values[::-1], knots, np.arange(n_knots))
    )
    assert 0 <= fractions.min() <= fractions.max() < 1


def test_huge_knots_and_missing_values():
    below, fractions = between_knots(np.array([0, np.nan]), np.array([-1.5e308, 1.5e308]))
    assert (below.tolist(), fractions.tolist()) == ([0, 0], [0.5, 0])
