import numpy as np
import pytest
from scipy import stats
from scipy.spatial.distance import squareform
from sklearn.metrics import adjusted_rand_score

from crossgrain.groups.local_search import local_search
from crossgrain.groups.xmeans import KMeans, bic, cluster_columns, profiles, xmeans


def blobs(k, seed=0):
    random = np.random.default_rng(seed)
    labels = np.repeat(np.arange(k), 6)
    return np.eye(k, 40)[labels] + 0.02 * random.normal(size=(6 * k, 40)), labels


def test_bic_is_the_gaussian_likelihood_plus_the_parameters():
    points, truth = blobs(4)
    n, d = points.shape
    gaps = []
    for labels in (truth, truth // 2, truth * 0):
        sizes = np.bincount(labels)
        k = len(sizes)
        residuals = points - np.array([points[labels == c].mean(axis=0) for c in labels])
        scatter = (residuals**2).sum()
        deviation = np.sqrt(scatter / (d * (n - k)))
        likelihood = stats.norm.logpdf(residuals, scale=deviation).sum()
        likelihood += np.log(sizes[labels] / n).sum()
        n_parameters = (k - 1) + k * d + 1
        gaps.append(bic(sizes, scatter, d, 0) + 2 * likelihood - n_parameters * np.log(n))
    np.testing.assert_allclose(gaps, gaps[0])


def test_kmeans_ends_at_a_fixed_point_and_reports_its_scatter():
    points = np.random.default_rng(0).random((60, 5))
    labels, scatter = KMeans(points, 7, np.random.RandomState(0)).fit(7)
    centres = np.array([points[labels == c].mean(axis=0) for c in range(7)])
    distances = ((points[:, None] - centres) ** 2).sum(axis=2)
    assert (distances.argmin(axis=1) == labels).all()
    assert scatter == pytest.approx(distances.min(axis=1).sum())


@pytest.mark.parametrize("k", [2, 10, 20])
def test_xmeans_finds_the_number_of_clean_clusters(k):
    points, truth = blobs(k)
    assert adjusted_rand_score(truth, xmeans(points, np.random.RandomState(0))) == 1


def test_pairs_are_found_in_a_wide_table():
    truth = np.arange(600) // 2
    association = 0.8 * (truth[:, None] == truth)
    assert adjusted_rand_score(truth, cluster_columns(association, None, 0)) == 1


def test_one_factor_with_unequal_loadings_stays_whole():
    loadings = np.linspace(0.5, 0.95, 80)
    assert not cluster_columns(np.outer(loadings, loadings), None, 0).any()


def test_many_small_groups_on_a_common_background_come_apart():
    truth = np.arange(200) // 5
    noise = np.random.default_rng(0).normal(0, 0.02, (200, 200))
    association = 0.3 + 0.35 * (truth[:, None] == truth) + noise + noise.T
    assert adjusted_rand_score(truth, cluster_columns(association, None, 0)) == 1


def test_a_weak_chain_of_few_columns_keeps_its_strong_links():
    association = squareform([0.12, 0.41, 0.16, 0, 0, 0.18, 0.24, 0.33, 0.47, 0.44])
    labels = cluster_columns(association, None, 0)
    assert labels[3] == labels[4] != labels[1]


def test_a_stray_column_joins_only_a_cluster_that_it_fits():
    association = squareform([0.8, 0.7, 0.2, 0.7, 0.2, 0.1])
    assert local_search(
        association, profiles(association).diagonal(), np.array([0, 0, 1, 1])
    ).tolist() == [0, 0, 0, 1]


def test_columns_that_only_hang_on_to_a_group_are_not_a_group():
    loadings = np.array([0.98] * 6 + [0.52] * 4)
    association = np.outer(loadings, loadings)
    labels = cluster_columns(association, None, 0)
    assert len(set(labels[:6])) == 1
    assert all(label == labels[0] or (labels == label).sum() == 1 for label in labels[6:])
