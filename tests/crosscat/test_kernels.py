"""Kernels against the naive oracle, and the plain-NumPy parts against exact answers."""

import numpy as np
import pytest
from numba import njit
from scipy import stats

from crossgrain.crosscat import simd
from crossgrain.crosscat.sampler.column_moves import chain_log_marginal
from crossgrain.crosscat.sampler.convergence import (
    compare_starts,
    is_stuck,
    same_view_error,
    same_view_matrix,
)
from crossgrain.crosscat.sampler.state import MAX_CLUSTERS, WIDTHS
from crossgrain.dependence.pairs import Pairs, dependence_probability, judge_pairs
from crossgrain.dependence.serial import Serial
from crossgrain.table import infer_table
from crossgrain.table.binning import normal_moments
from tests.crosscat.exactness import THIRDS, numbers
from tests.crosscat.rig import Rig
from tests.naive import crosscat as naive


@njit
def _apply(values, results):
    for first in range(0, values.shape[1], simd.VECTOR_SIZE):
        positive, excess = simd.load(values, (0, first)), simd.load(values, (1, first))
        simd.store(results, (0, first), simd.log(positive, positive - 1.0))
        simd.store(results, (1, first), simd.log(1.0 + excess, excess))
        simd.store(results, (2, first), simd.exp(simd.load(values, (2, first))))


def test_simd_log_and_exp_have_float32_accuracy():
    grids = [np.geomspace(1e-35, 1e35, 640), np.geomspace(1e-12, 9, 640), np.linspace(-30, 0, 640)]
    values = np.array(grids, np.float32)
    values[2, :2] = -np.inf, -100
    results, exact = np.empty_like(values), values.astype(float)
    _apply(values, results)
    np.testing.assert_allclose(results[:2], [np.log(exact[0]), np.log1p(exact[1])], rtol=5e-7)
    np.testing.assert_allclose(results[2, 2:], np.exp(exact[2, 2:]), rtol=3e-6)
    assert results[2, :2].tolist() == [0, 0]


def wide_columns(n_rows, generator):
    scores = np.where(
        generator.random((10, n_rows)) < 0.1, np.nan, generator.normal(size=(10, n_rows))
    )
    labelled = [naive.Labels(generator.integers(4, size=n_rows), THIRDS) for _ in range(6)]
    return [numbers(line, generator.random(n_rows) / 9) for line in scores] + labelled


@pytest.mark.parametrize("n_clusters", [1, 3, 40])
def test_evidence_equals_the_product_of_predictive_densities(n_clusters):
    columns = wide_columns(150, np.random.default_rng(n_clusters))
    rig, clusters = Rig(columns), tuple(np.arange(150) % n_clusters)
    rig.state = [(range(16), clusters)]
    by_width = [[naive.log_evidence(c, clusters, width) for width in WIDTHS] for c in columns]
    expected = (np.logaddexp.reduce(by_width, axis=1) - np.log(len(WIDTHS))).sum()
    assert chain_log_marginal(rig.data, rig.chain, rig.stats, rig.scratch) == pytest.approx(
        expected
    )
    assert rig.stats.widths.tolist() == np.argmax(by_width, axis=1).tolist()


def test_clusters_never_pass_the_cap():
    rig = Rig(wide_columns(150, np.random.default_rng(0)))
    rig.favour_clusters(12.0)
    rig.state = [(range(16), tuple(np.arange(150) % 60))]
    for _ in range(5):
        rig.row_gibbs()
        rig.row_split_merge()
    assert set(rig.state[0][1]) == set(range(MAX_CLUSTERS))


def test_normal_scores_are_the_moments_of_truncated_normals():
    cumulative = np.array([0, 0.69, 0.7, 0.95, 1])
    edges = stats.norm.ppf(cumulative)
    expected = np.transpose(stats.truncnorm.stats(edges[:-1], edges[1:]))
    np.testing.assert_allclose(normal_moments(cumulative), expected, atol=1e-9)


def test_pair_information_is_the_bias_corrected_g_statistic():
    generator = np.random.default_rng(0)
    a = generator.integers(1, 4, 5000)
    b = np.where(generator.random(5000) < 0.3, a, generator.integers(0, 4, 5000))
    table = stats.contingency.crosstab(a[b > 0], b[b > 0]).count
    g, n = stats.chi2_contingency(table, lambda_=0).statistic, table.sum()
    cells = np.column_stack([a, np.where(b > 0, b, np.nan)])
    pairs = judge_pairs(infer_table(cells, {0: "category", 1: "category"}), Serial(), 1)
    assert pairs.information[0, 1] == pytest.approx((g - 4) / (2 * n), rel=1e-3)
    scales = 1 + np.array([0.1, 1]) * n / 4
    factors = stats.chi2.logpdf(g, 4, scale=1 + scales) - stats.chi2.logpdf(g, 4)
    assert pairs.log_factors[0, 1] == pytest.approx(np.logaddexp(*factors) - np.log(2), rel=1e-3)


def test_a_view_raises_a_pair_only_through_a_third_column():
    factors, together = np.full((3, 3), -2.0), np.ones((3, 3))
    factors[0, 1] = factors[1, 0] = 7.1
    lone = dependence_probability(Pairs(factors, factors, -7.0), together)
    assert lone[0, 1] == pytest.approx(1 / (1 + np.exp(-0.1)))
    factors[2] = factors[:, 2] = 9
    assert dependence_probability(Pairs(factors, factors, -7.0), together)[0, 1] > 0.999


def test_same_view_matrix_and_its_error():
    partitions = np.array(
        [[[0, 0, -1, -1], [0, 0, 0, -1]], [[1, -1, 1, -1], [0, 0, 1, 1]]], np.int16
    )
    assert same_view_matrix(partitions)[0].tolist() == [1, 0.75, 0.5, 0]
    assert same_view_matrix(partitions)[2, 3] == 0.25
    assert same_view_error(partitions)[0].tolist() == [0, 0.25, 0, 0]
    assert compare_starts(partitions, ["data", "one_view"]) == (pytest.approx(0.25), False)
    assert compare_starts(partitions[[0, 0]], ["data", "one_view"]) == (0, True)
    assert not compare_starts(partitions[[0, 0]], ["data", "data"])[1]


def test_starts_that_fall_into_the_same_traps_agree_but_are_stuck():
    together, apart = [0, 0, 0, 0], [0, 0, 1, 1]
    trapped = np.array([[together] * 2, [apart] * 2] * 2, np.int16)
    assert compare_starts(trapped, ["data", "data", "one_view", "one_view"]) == (0, True)
    assert is_stuck(trapped)
    assert not is_stuck(trapped.swapaxes(0, 1))
    assert not is_stuck(trapped[::2])
