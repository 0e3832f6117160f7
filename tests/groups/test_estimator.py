import io

import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.figure import Figure
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import adjusted_rand_score

import crossgrain as cg
from benchmarks.groups import planted
from crossgrain.groups.threshold import stability


@pytest.fixture(scope="module")
def frame():
    random = np.random.default_rng(0)
    hidden = random.normal(size=(200, 2))
    noisy = hidden[:, [0, 1, 0, 1, 0]] + 0.3 * random.normal(size=(200, 5))
    frame = pd.DataFrame(noisy, columns=["a1", "$b_{1$", "a2", "<b2>", "a3"], index=range(5, 205))
    frame["a3"] = np.where(frame["a3"] > 0, "high", "low")
    frame.loc[:60, "a1"] = np.nan
    frame.insert(0, "constant", 1.0)
    return frame.assign(alone=random.normal(size=200))


@pytest.fixture(scope="module")
def crosscat(frame):
    return cg.CrossCat(n_jobs=1).fit(frame)


GROUPS = [["a1", "a2", "a3"], ["$b_{1$", "<b2>"], ["alone"]]


@pytest.mark.parametrize("dependence", ["crosscat", "correlation"])
def test_results_cover_every_input_column(frame, dependence):
    found = cg.FeatureGroups(dependence, n_jobs=1).fit(frame)
    assert found.groups_ == GROUPS
    assert found.labels_.tolist() == [-1, 0, 1, 0, 1, 0, 2]
    assert found.clusters_[0] == -1
    assert found.dependence_[0].tolist() == [1, 0, 0, 0, 0, 0, 0]
    assert found.representatives_[0] == "a2"
    assert (found.strengths_[:2] > 0.7).all()
    assert np.isnan(found.stabilities_[0]) == (dependence == "correlation")
    assert found.to_frame()["size"].tolist() == [3, 2, 1]


@pytest.mark.parametrize("wrap", [lambda model: model, FrozenEstimator])
def test_a_fitted_crosscat_is_reused_and_matched_by_name(frame, crosscat, wrap, monkeypatch):
    monkeypatch.setattr(cg.CrossCat, "fit", lambda *_: pytest.fail("it was fitted again"))
    found = cg.FeatureGroups(wrap(crosscat)).fit(frame[["alone", "a2", "a1"]])
    assert found.groups_ == [["a2", "a1"], ["alone"]]
    expected = crosscat.dependence_probability()[np.ix_([6, 3, 1], [6, 3, 1])]
    np.testing.assert_array_equal(found.dependence_, expected)


def test_an_unfitted_crosscat_is_left_unfitted(frame):
    model = cg.CrossCat(n_jobs=1)
    assert cg.FeatureGroups(model).fit(frame).groups_ == GROUPS
    assert not hasattr(model, "schema_")


@pytest.mark.parametrize(
    ("dependence", "n_blocks"), [("correlation", 10), ("correlation", 20), ("crosscat", 10)]
)
def test_planted_blocks_are_recovered_and_independent_columns_stay_single(dependence, n_blocks):
    X, truth = planted.blocks(n_blocks, seed=0)
    labels = cg.FeatureGroups(dependence, n_jobs=1).fit(X).labels_
    assert adjusted_rand_score(truth, labels) >= 0.95
    assert (np.bincount(labels)[labels[truth >= n_blocks]] == 1).all()


def test_the_scales_of_a_questionnaire_come_apart():
    X, truth = planted.questionnaire(seed=0, n_rows=600)
    assert adjusted_rand_score(truth, cg.FeatureGroups(n_jobs=1).fit(X).labels_) >= 0.7


def test_uncorrelated_curves_are_grouped():
    X, truth = planted.curves(seed=0, n_rows=300, n_groups=3, n_single=5)
    assert adjusted_rand_score(truth, cg.FeatureGroups(n_jobs=1).fit(X).labels_) >= 0.9


@pytest.mark.parametrize(("dependence", "n_tables"), [("correlation", 100), ("crosscat", 20)])
def test_noise_seldom_has_a_group(dependence, n_tables):
    finder = cg.FeatureGroups(dependence, n_jobs=1)
    largest = [len(finder.fit(planted.noise(s, 40, 10)).groups_[0]) for s in range(n_tables)]
    assert np.mean(np.array(largest) > 1) <= 0.05


def test_the_threshold_leaves_out_the_diagonal():
    X = np.random.default_rng(0).normal(size=(10, 4))
    matrix = np.eye(4)
    matrix[0, 1] = matrix[1, 0] = -0.9
    matrix[2, 3] = matrix[3, 2] = 0.4
    found = cg.FeatureGroups(matrix).fit(X)
    assert found.clusters_.tolist() == [0, 0, 1, 1]
    assert found.labels_.tolist() == [0, 0, 1, 2]
    assert cg.FeatureGroups(matrix, threshold=0.4).fit(X).strengths_ == pytest.approx([0.9, 0.4])
    assert cg.FeatureGroups(matrix, n_clusters=1, threshold=0).fit(X).labels_.tolist() == [0] * 4


def test_a_matrix_with_names_is_matched_by_them(frame):
    numbers = frame.drop(columns="a3")
    found = cg.FeatureGroups(numbers.iloc[:, ::-1].corr()).fit(numbers)
    assert found.groups_ == [["a1", "a2"], *GROUPS[1:]]


def test_its_own_column_types_count_inside_a_model(frame):
    finder = cg.FeatureGroups("correlation", column_types={"a2": "ignore"}, n_jobs=1)
    model = cg.GroupLasso(finder, n_jobs=1).fit(frame, frame["alone"])
    assert ["a1", "a3"] in model.groups_


def test_stability_is_the_share_of_pairs_that_share_a_view():
    views = np.array([[0, 0, 0], [1, 1, 0], [-1, -1, -1]])
    assert stability(views, np.arange(3)) == pytest.approx((1 + 1 / 3 + 0) / 3)


def test_transform_keeps_the_container_and_the_cells(frame):
    found = cg.FeatureGroups("correlation").fit(frame)
    names = found.get_feature_names_out().tolist()
    assert names == found.representatives_
    pd.testing.assert_frame_equal(found.transform(frame.iloc[:, ::-1]), frame[names])
    assert found.transform(pl.from_pandas(frame)).equals(pl.from_pandas(frame[names]))
    np.testing.assert_array_equal(found.transform(frame.to_numpy()), frame[names].to_numpy())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dependence": "pearson"}, "must be one of"),
        ({"dependence": np.eye(2)}, "each of the 3 columns"),
        ({"dependence": np.triu(np.ones((3, 3)))}, "symmetric"),
        ({"dependence": np.full((3, 3), 2.0)}, "from -1 to 1"),
        ({"n_clusters": 4}, "n_clusters"),
        ({"threshold": 2}, "threshold"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(cg.InputError, match=message):
        cg.FeatureGroups(**options).fit(np.random.default_rng(0).normal(size=(9, 3)))


def test_names_stay_text_in_plots_and_notebooks(frame):
    found = cg.FeatureGroups("correlation").fit(frame)
    assert "&lt;b2&gt;" in found._repr_html_()
    assert "2 groups and 1 single column" in str(found)
    figure = Figure()
    for kind, ax in zip(("given", "clustered", "thresholded"), figure.subplots(1, 3), strict=True):
        assert found.plot(kind, ax=ax) is ax
    figure.savefig(io.BytesIO(), format="svg")
