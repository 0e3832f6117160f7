import io

import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.figure import Figure
from sklearn.datasets import load_diabetes, load_wine
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Lasso, LogisticRegression
from sklearn.preprocessing import StandardScaler

import crossgrain as cg
from benchmarks.groups import planted


@pytest.fixture(scope="module")
def houses():
    random = np.random.default_rng(0)
    area = random.normal(100, 20, 400)
    X = pd.DataFrame(
        {
            "house_id": [f"h{row}" for row in range(400)],
            "$noise_{$": random.normal(size=400),
            "area": area,
            "<town>": random.choice(["north", "south", "west"], 400),
            "rooms": (area / 25 + random.normal(0, 0.3, 400)).round(),
            "paint": random.choice(["red", "green", "blue"], 400),
        }
    )
    y = 3 * area + 40 * (X["<town>"] == "west") + random.normal(0, 5, 400)
    X.loc[::9, "rooms"] = np.nan
    return X, y


def test_single_columns_give_the_lasso_in_the_datas_units():
    X, y = load_diabetes(return_X_y=True, scaled=False)
    model = cg.GroupLasso(np.arange(10), alpha=2.0, tol=1e-8).fit(X, y)
    scaler = StandardScaler().fit(X)
    lasso = Lasso(alpha=2.0, tol=1e-12, max_iter=10**5).fit(scaler.transform(X), y)
    np.testing.assert_allclose(model.coef_, lasso.coef_ / scaler.scale_, atol=1e-5)
    np.testing.assert_allclose(model.predict(X), lasso.predict(scaler.transform(X)), atol=1e-4)
    np.testing.assert_allclose(model.predict(X), X @ model.coef_ + model.intercept_)


def test_birth_weights_match_the_coefficients_that_grpreg_publishes(data):
    frame = pd.read_csv(data / "regression" / "birthwt_grpreg.csv")
    labels = np.repeat(np.arange(8), [3, 3, 2, 1, 2, 1, 1, 3])
    model = cg.GroupLasso(labels, alpha=0.05, orthonormalize=True)
    model.fit(frame.drop(columns=["bwt", "low"]), frame["bwt"])
    published = [0.14045, 0.62608, 0.37684, 0.74715, -0.15826, 0.58291, 0.18345, -0.06108]
    published += [-0.18778, -0.17423, 0.05711, -0.29777, -0.38051, 0, 0, 0]
    np.testing.assert_allclose(model.coef_, published, atol=1e-3)
    assert model.intercept_ == pytest.approx(3.02892, abs=1e-3)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_faint_penalty_gives_plain_logistic_regression(n_classes):
    random = np.random.default_rng(0)
    X = random.normal(3, 2, (300, 3))
    y = np.array(list("abc"))[(X / 2 + random.gumbel(size=X.shape))[:, :n_classes].argmax(axis=1)]
    model = cg.LogisticGroupLasso([0, 0, 1], alpha=1e-6, tol=1e-2).fit(X, y)
    plain = LogisticRegression(C=np.inf, tol=1e-10).fit(X, y)
    np.testing.assert_allclose(model.predict_proba(X), plain.predict_proba(X), atol=1e-3)
    assert model.coef_.shape == {2: (3,), 3: (3, 3)}[n_classes]
    assert (model.predict(X) == plain.predict(X)).mean() > 0.99


def test_ordered_classes_are_sorted_as_the_metrics_expect():
    X, codes = load_wine(return_X_y=True)
    y = pd.Series(pd.Categorical.from_codes(codes, ["low", "mid", "high"], ordered=True))
    model = cg.LogisticGroupLasso(None).fit(X, y)
    assert model.classes_.tolist() == ["high", "low", "mid"]
    assert model.score(X, y) > 0.95


def test_a_raw_frame_gives_named_coefficients_and_whole_groups(houses):
    X, y = houses
    model = cg.GroupLasso([["rooms", "area"]], alpha=1.0).fit(X, y)
    assert model.selected_groups_ == [["area", "rooms"], ["<town>"]]
    assert model.set_aside_ == {"house_id": "identifier"}
    coefficient = dict(zip(model.coef_names_, model.coef_, strict=True))
    assert coefficient["area"] == pytest.approx(3, rel=0.1)
    assert coefficient["<town>=west"] - coefficient["<town>=north"] == pytest.approx(40, rel=0.15)
    town = sum(coefficient[f"<town>={name}"] * (X["<town>"] == name) for name in set(X["<town>"]))
    assert model.importances_[1] == pytest.approx(np.std(town))
    assert model.to_frame()["column"].tolist() == ["area", "rooms", "rooms", *["<town>"] * 3]


def test_a_printed_model_names_only_the_columns_in_use_and_the_weightiest_first():
    X = np.random.default_rng(0).normal(size=(200, 4))
    model = cg.GroupLasso([0, 0, 0, 0], alpha=0.3, l1_ratio=1).fit(X, X[:, 1] + 3 * X[:, 3])
    assert model.selected_columns_ == ["x3", "x1"]
    assert str(model).endswith("x3 and x1 (2 of the group's 4)")


def test_prediction_matches_columns_by_name_and_takes_unseen_labels(houses):
    X, y = houses
    model = cg.GroupLasso([], alpha=1.0).fit(X, y)
    np.testing.assert_array_equal(model.predict(pl.from_pandas(X.iloc[:, ::-1])), model.predict(X))
    moved = model.predict(X.assign(**{"<town>": "east"}))
    assert moved.mean() == pytest.approx(y.mean())


def test_whole_weights_equal_repeated_rows():
    X, y = load_diabetes(return_X_y=True)
    weights = np.random.default_rng(0).integers(0, 4, len(y))
    model = cg.GroupLasso(np.arange(10) // 3, alpha=3.0, tol=1e-8)
    repeated = model.fit(X.repeat(weights, axis=0), y.repeat(weights)).coef_
    np.testing.assert_allclose(model.fit(X, y, 10 * weights).coef_, repeated, rtol=1e-5)


def test_an_unpenalised_group_is_always_selected(houses):
    model = cg.GroupLasso([], alpha=1e3, group_weights={"paint": 0}).fit(*houses)
    assert model.selected_groups_ == [["paint"]]


def test_unlabelled_rows_teach_the_groups():
    X, truth = planted.blocks(3, seed=0, n_single=2, missing=0)
    y = X[:, 0].copy()
    y[6:] = np.nan
    model = cg.GroupLasso(cg.FeatureGroups("correlation"))
    assert len(model.fit(X[:6], y[:6]).groups_) > 5
    taught = model.fit(X[:6], y[:6], X_unlabeled=X[6:]).groups_
    assert sorted(map(len, taught)) == sorted(np.bincount(truth))
    assert model.fit(X, y).groups_ == taught


def test_groups_are_learned_by_default(houses):
    assert cg.GroupLassoCV(n_jobs=1).fit(*houses).selected_groups_[0] == ["area", "rooms"]


def test_frozen_groups_are_matched_by_name(houses):
    X, y = houses
    frozen = FrozenEstimator(cg.FeatureGroups("correlation").fit(X.iloc[:, ::-1]))
    assert ["area", "rooms"] in cg.GroupLasso(frozen).fit(X[:8].iloc[:, 1:], y[:8]).groups_


@pytest.mark.parametrize("model", [cg.GroupLassoCV([]), cg.GroupLars([])])
@pytest.mark.parametrize("scale", [1e-300, 1e300])
def test_the_scale_changes_nothing(model, scale):
    X, y = load_diabetes(return_X_y=True)
    expected = model.fit(X, y).predict(X)
    np.testing.assert_allclose(model.fit(X * scale, y * scale).predict(X * scale) / scale, expected)
    assert "error" not in str(model)
    with pytest.raises(cg.InputError, match="too far apart"):
        model.fit(X * scale, y / scale)


def test_group_lars_ends_at_least_squares_and_chooses_by_cp(houses):
    X, y = load_diabetes(return_X_y=True, scaled=False)
    model = cg.GroupLars(np.arange(10) // 2).fit(X, y)
    least_squares = np.linalg.lstsq(np.column_stack([X, np.ones(len(y))]), y)[0]
    np.testing.assert_allclose(model.coef_path_[-1], least_squares[:-1], rtol=1e-6)
    assert model.criterion_ == "cp"
    np.testing.assert_allclose(model.coef_, model.coef_path_[model.cp_.argmin()])
    assert cg.GroupLars([]).fit(*houses).entered_[:2] == [["area"], ["<town>"]]


def test_group_lars_judges_and_draws_the_point_that_cp_chose():
    model = cg.GroupLars(np.arange(10) // 2).fit(*load_diabetes(return_X_y=True))
    assert model.cv_.alphas[model.cv_.best] == pytest.approx(model.alpha_, rel=0.07, abs=0.01)
    X = np.random.default_rng(0).normal(size=(100, 4))
    lines = (
        cg.GroupLars([0, 0, 1, 1], criterion="last")
        .fit(X, X @ [4, 0, 1, 0])
        .plot_path(Figure().subplots())
        .lines
    )
    assert [line.get_ydata()[-1] for line in lines[:2]] == pytest.approx([4, 1], rel=0.15)


def test_group_lars_cross_validates_a_wide_table():
    random = np.random.default_rng(0)
    X = random.normal(size=(50, 120))
    y = X[:, :3].sum(axis=1) + 0.3 * random.normal(size=50)
    model = cg.GroupLars(np.arange(120) // 3).fit(X, y)
    assert model.criterion_ == "cv"
    assert model.selected_groups_[0] == ["x0", "x1", "x2"]
    with pytest.raises(cg.InputError, match="Cp needs"):
        model.set_params(criterion="cp").fit(X, y)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (cg.GroupLasso([["area", "rooms"], ["area"]]), "'area'"),
        (cg.GroupLasso([["aera"]]), "Did you mean 'area'"),
        (cg.GroupLasso([0, 1]), "6"),
        (cg.GroupLasso([], alpha=0), "alpha"),
        (cg.GroupLasso([], l1_ratio=0.5, orthonormalize=True), "l1_ratio"),
        (cg.GroupLasso([], group_weights={"area": -1}), "0 or more"),
        (cg.GroupLassoCV([], l1_ratio=[0, 2]), "l1_ratio"),
        (cg.GroupLassoCV([], alphas=[1, -1]), "alphas"),
        (cg.GroupLassoCV([], cv=1), "at least 2"),
        (cg.LogisticGroupLassoCV([]), "continuous"),
    ],
)
def test_bad_options_are_refused(houses, model, message):
    with pytest.raises(cg.InputError, match=message):
        model.fit(*houses)


def test_degenerate_tables_give_a_result_or_a_clear_error(houses):
    X, y = houses
    with pytest.raises(cg.InputError, match="2 labelled rows"):
        cg.GroupLassoCV().fit(X[:1], y[:1])
    with pytest.raises(cg.InputError, match="one class"):
        cg.LogisticGroupLassoCV().fit(X, ["a"] * 400)
    with pytest.raises(cg.InputError, match="under two rows for each"):
        cg.LogisticGroupLassoCV().fit(X, np.arange(400) % 300)
    with pytest.raises(cg.InputError, match="No column"):
        cg.GroupLassoCV().fit(X[["house_id"]], y)
    assert cg.GroupLassoCV().fit(X[["area"]], y).selected_columns_ == ["area"]
    for model in (cg.GroupLassoCV([]), cg.GroupLasso([]), cg.GroupLars([])):
        assert model.fit(X, np.full(400, 7.0)).predict(X[:2]).tolist() == [7, 7]
        assert len(model.to_frame()) == 0
    assert cg.GroupLassoCV([]).fit(X[1:3], y[1:3]).selected_groups_ == []


def test_names_stay_text_in_plots_and_notebooks(houses):
    X, y = houses
    models = [
        cg.GroupLassoCV([]).fit(X, y + 30 * X["$noise_{$"]),
        cg.GroupLassoCV([]).fit(X, np.ones(400)),
        cg.GroupLars([]).fit(X, y),
        cg.LogisticGroupLassoCV([]).fit(*load_wine(return_X_y=True)),
    ]
    assert "&lt;town&gt;" in models[0]._repr_html_()
    figure = Figure()
    for model, (left, right) in zip(models, figure.subplots(4, 2), strict=True):
        assert model.plot_path(left) is left
        assert model.plot_cv(right) is right
    figure.savefig(io.BytesIO(), format="svg")


def test_an_unpenalised_column_brings_no_learned_companion(houses):
    model = cg.GroupLasso(cg.FeatureGroups("correlation"), 1e3, group_weights={"area": 0})
    assert model.fit(*houses).selected_groups_ == [["area"]]


def test_there_is_an_importance_for_each_input_column(houses):
    X, y = houses
    model = cg.GroupLasso(pd.Series({"rooms": "size", "area": "size"}), 1.0).fit(X, y)
    assert model.selected_groups_[0] == ["area", "rooms"]
    slope = model.coef_[model.coef_names_.index("area")]
    assert model.feature_importances_[[0, 2]] == pytest.approx([0, slope * X["area"].std(ddof=0)])


def test_ranks_parts_special_values_and_flags_are_features():
    random = np.random.default_rng(0)
    grade, dose = random.integers(0, 5, 900), random.normal(10, 1, 900)
    X = pd.DataFrame({"grade": pd.Categorical.from_codes(grade, list("vwxyz"), ordered=True)})
    X["dose"], X["flag"] = np.where(np.arange(900) < 90, -200, dose), random.integers(0, 2, 900)
    X["day"] = pd.Timestamp("2023-01-01") + pd.to_timedelta(random.integers(0, 700, 900), "D")
    y = grade + np.where(X.dose < 0, 13, dose) + 2 * X.flag + (X.day.dt.day_of_week == 6)
    model = cg.GroupLasso(None, 1e-3, l1_ratio=1).fit(X, y)
    coef = dict(zip(model.coef_names_, model.coef_, strict=True))
    names = ["grade (rank)", "dose", "dose=-200", "weekday(day)=Sun"]
    assert [coef[name] for name in names] == pytest.approx([1, 1, 3, 1], abs=0.1)
    assert model.predict(X.assign(flag=2)) - model.predict(X.assign(flag=0)) == pytest.approx(
        4, 0.01
    )
