import numpy as np
import pytest
from scipy import stats

from crossgrain.core.seeds import sample_rows
from crossgrain.table import binning

VALUES = np.r_[np.random.default_rng(0).poisson(3, 200), np.nan]


def test_ranks_and_scores_match_scipy():
    expected = (stats.rankdata(VALUES, nan_policy="omit") - 0.5) / 200
    np.testing.assert_allclose(binning.ranks(VALUES), expected)
    np.testing.assert_allclose(binning.normal_scores(VALUES), stats.norm.ppf(expected))


def test_normal_moments_are_those_of_a_truncated_normal():
    cumulative = np.array([0, 0.1, 0.7, 1])
    edges = stats.norm.ppf(cumulative)
    expected = np.transpose(stats.truncnorm.stats(edges[:-1], edges[1:]))
    assert binning.normal_moments(cumulative) == pytest.approx(expected)


def test_quantile_bins_are_equal_and_keep_ties_together():
    assert binning.quantile_bins(np.array([4, 1, np.nan, 3, 2]), 2).tolist() == [1, 0, -1, 1, 0]
    assert binning.quantile_bins(np.array([0.0, 0, 0, 5]), 4).tolist() == [1, 1, 1, 3]
    assert binning.quantile_cuts(np.arange(1.0, 101), [0.1, 0.5]).tolist() == [10, 50]


@pytest.mark.parametrize("seed", [0, None, np.random.RandomState(0), np.random.default_rng(0)])
def test_a_sample_of_rows_is_sorted_and_has_no_repeats(seed):
    rows = sample_rows(100, 90, seed)
    assert len(rows) == 90
    assert (np.diff(rows) > 0).all()
    assert sample_rows(3, 90, seed).tolist() == [0, 1, 2]
