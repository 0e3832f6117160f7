import numpy as np
import pytest
from sklearn.datasets import load_diabetes, load_wine
from sklearn.linear_model import Lasso
from sklearn.metrics import log_loss
from sklearn.model_selection import GroupKFold, KFold, PredefinedSplit, TimeSeriesSplit

import crossgrain as cg
from benchmarks.groups import calibration
from crossgrain.sparse import cross_validation, folds


@pytest.fixture(scope="module")
def diabetes():
    X, y = load_diabetes(return_X_y=True)
    return X / X.std(axis=0), y


def test_curve_baseline_and_predictions_equal_a_plain_loop(diabetes):
    (X, y), alphas = diabetes, [20.0, 5.0, 1.0]
    X, y = X[:440] / X[:440].std(axis=0), y[:440]
    splits = list(KFold(4).split(X))
    cv = cg.GroupLassoCV([], cv=splits, alphas=alphas).fit(X, y).cv_
    predicted = np.empty((4, 440))
    for train, test in splits:
        predicted[3, test] = y[train].mean()
        for row, alpha in enumerate(alphas):
            predicted[row, test] = Lasso(alpha, tol=1e-10).fit(X[train], y[train]).predict(X[test])
    errors = ((predicted - y) ** 2).reshape(4, 4, 110).mean(axis=2)
    np.testing.assert_allclose(cv.errors[0], errors[:3].mean(axis=1), rtol=2e-3)
    np.testing.assert_allclose(cv.standard_errors[0], errors[:3].std(axis=1, ddof=1) / 2, rtol=0.02)
    assert cv.baseline_error == pytest.approx(errors[3].mean())
    np.testing.assert_allclose(cv.predictions, predicted[cv.best[1]], rtol=0.01)


def test_the_fit_is_the_fixed_model_at_the_chosen_point(diabetes):
    groups = np.arange(10) // 4
    tuned = cg.GroupLassoCV(groups, tol=1e-7).fit(*diabetes)
    fixed = cg.GroupLasso(groups, tuned.alpha_, l1_ratio=tuned.l1_ratio_, tol=1e-7).fit(*diabetes)
    np.testing.assert_allclose(tuned.coef_, fixed.coef_, atol=1e-3)
    assert tuned.cv_.errors[:, 0] == pytest.approx(tuned.cv_.baseline_error)


def test_the_ratio_follows_the_shape_of_the_signal():
    random = np.random.default_rng(0)
    X, noise = random.normal(size=(120, 100)), random.normal(size=120)
    model = cg.GroupLassoCV(np.arange(100) // 10)
    assert model.fit(X, X[:, :10].sum(axis=1) + noise).l1_ratio_ == 0
    assert model.fit(X, X[:, ::10].sum(axis=1) + noise).l1_ratio_ == 1


@pytest.mark.parametrize("estimator", [cg.GroupLassoCV, cg.GroupLars])
@pytest.mark.parametrize("wild", [False, True])
def test_held_out_targets_do_not_reach_a_folds_fit(diabetes, monkeypatch, estimator, wild):
    X, y = diabetes
    y = np.where(wild & (np.arange(442) == 7), 1e6, y)
    fits, score = [], cross_validation.Split.score
    monkeypatch.setattr(cross_validation.Split, "score", lambda *a: fits.append(a) or score(*a))
    model = estimator([], cv=[(np.arange(300), np.arange(300, 442))])
    seen = []
    for target in (y, np.concatenate([y[:300], -9 * y[300:]])):
        fits.clear()
        model.fit(X, target)
        split, _, coefs, _ = fits[0]
        seen.append(coefs * split.training.target_scale)
    assert seen[0].any()
    np.testing.assert_allclose(*seen, atol=1e-6)


def test_held_out_classes_do_not_reach_a_folds_fit(monkeypatch):
    X, y = load_wine(return_X_y=True)
    test = np.arange(178) % 3 == 0
    fits, score = [], cross_validation.Split.score
    monkeypatch.setattr(cross_validation.Split, "score", lambda *a: fits.append(a[2]) or score(*a))
    model = cg.LogisticGroupLassoCV([], cv=[(~test, test)], l1_ratio=0.5)
    seen = []
    for target in (y, np.where(test, 0, y)):
        fits.clear()
        model.fit(X, target)
        seen.append(fits[0])
    np.testing.assert_allclose(*seen, atol=1e-9)


def test_a_fold_limits_only_the_features_that_leave_its_range():
    X = np.random.default_rng(0).normal(size=(600, 3))
    X[-1, 1], y = 25, X[:, 1] + X[:, 2]
    splits = [(np.arange(500), np.arange(500, 600))]
    predicted = cg.GroupLassoCV([], cv=splits, alphas=[1e-4]).fit(X, y).cv_.predictions
    reach = X[:500, 1].max() + np.ptp(X[:500, 1])
    np.testing.assert_allclose(
        predicted[500:], (X[:, 1].clip(None, reach) + X[:, 2])[500:], atol=0.01
    )


@pytest.mark.parametrize("l1_ratio", [0.5, [0, 1]])
def test_the_path_passes_through_the_fitted_model(diabetes, l1_ratio):
    model = cg.GroupLassoCV(np.arange(10) // 4, l1_ratio=l1_ratio).fit(*diabetes)
    at = model.cv_.best[1]
    assert model.path_.alphas[at] == pytest.approx(model.alpha_)
    np.testing.assert_allclose(np.sort(model.path_.importances[at])[::-1], model.importances_, 0.05)


def test_probabilities_are_out_of_fold_and_a_class_may_have_one_row():
    X, y = load_wine(return_X_y=True)
    cv = cg.LogisticGroupLassoCV([]).fit(X, y).cv_
    assert cv.error == pytest.approx(log_loss(y, cv.predictions))
    y = np.concatenate([[3], y[1:]])
    model = cg.LogisticGroupLassoCV([]).fit(X, y)
    assert model.cv_.predictions[0, 3] < 1e-3
    assert model.cv_.error < 0.3
    assert model.to_frame().columns[-1] == "coefficient[3]"


def test_rows_that_are_never_tested_have_no_prediction(diabetes):
    X, y = diabetes
    y = np.where(np.arange(442) == 441, np.nan, y)
    predictions = (
        cg.GroupLassoCV([], cv=TimeSeriesSplit(3, test_size=100)).fit(X, y).cv_.predictions
    )
    assert np.flatnonzero(~np.isnan(predictions)).tolist() == list(range(141, 441))
    fold_of_row = np.where(np.arange(442) < 400, -1, 0)
    predictions = cg.GroupLassoCV([], cv=PredefinedSplit(fold_of_row)).fit(X, y).cv_.predictions
    assert np.flatnonzero(~np.isnan(predictions)).tolist() == list(range(400, 441))
    with pytest.raises(cg.InputError, match="as units"):
        cg.GroupLassoCV([], cv=GroupKFold()).fit(X, y)


@pytest.mark.parametrize("cv", [5, GroupKFold(5)])
def test_units_keep_a_model_from_learning_who_is_who(cv):
    random = np.random.default_rng(0)
    units = np.repeat(np.arange(30), 10)
    X, y = random.normal(size=(30, 40))[units], random.normal(size=30)[units]
    assert cg.GroupLassoCV([]).fit(X, y, units=False).selected_groups_
    assert not cg.GroupLassoCV([], cv=cv).fit(X, y, units=units).selected_groups_
    with pytest.raises(cg.InputError, match="both sides"):
        cg.GroupLassoCV([], cv=list(KFold(4).split(X))).fit(X, y, units=units)


def test_one_extreme_cell_changes_little(diabetes):
    X, y = diabetes
    clean = cg.GroupLassoCV([]).fit(X, y)
    spoiled = X.copy()
    spoiled[7, 2] = 1e9
    model = cg.GroupLassoCV([]).fit(spoiled, y)
    assert model.cv_.error == pytest.approx(clean.cv_.error, rel=0.03)
    assert model.coef_[2] == pytest.approx(clean.coef_[2], rel=0.1)
    assert clean.predict(spoiled)[7] < 2 * y.max()
    assert (clean.wild_cells_, model.wild_cells_) == ({}, {"x2": 1})
    model.fit(X, np.where(np.arange(442) == 7, 1e9, y))
    assert model.cv_.error == pytest.approx(clean.cv_.error, rel=0.1)
    assert model.wild_cells_ == {"target": 1}


@pytest.mark.parametrize("case", ["skewed numbers", "two classes", "units"])
def test_noise_seldom_selects_anything(case):
    assert calibration.selection_rate(case, 30, 15, signal=0, n_tables=100) <= 0.07


def test_signal_in_thirty_rows_passes():
    assert calibration.selection_rate("numbers", 30, 15, signal=1.5, n_tables=20) >= 0.85


@pytest.mark.parametrize("classes", [False, True])
def test_a_search_on_a_sample_still_fits_and_predicts_every_row(classes, monkeypatch):
    random = np.random.default_rng(0)
    X = random.normal(size=(6000, 5))
    y = X[:, 0] + random.logistic(size=6000)
    model, y = (cg.LogisticGroupLassoCV([]), y > 3) if classes else (cg.GroupLassoCV([]), y)
    whole = model.fit(X, y).cv_
    monkeypatch.setattr(folds, "_SEARCH_ROWS", 2000)
    sampled = model.fit(X, y).cv_
    assert 1000 < sampled.n_rows < 2200
    assert sampled.error == pytest.approx(whole.error, rel=0.1)
    assert np.abs(sampled.predictions - whole.predictions).mean() < (0.02 if classes else 0.1)


def test_threads_change_nothing():
    random = np.random.default_rng(0)
    X = random.normal(size=(600, 40))
    y = X[:, 0] + random.normal(size=600) > 0
    one, two = (cg.LogisticGroupLassoCV(np.arange(40) // 4, n_jobs=n).fit(X, y) for n in (1, 2))
    np.testing.assert_array_equal(one.coef_, two.coef_)
    np.testing.assert_array_equal(one.cv_.errors, two.cv_.errors)


@pytest.mark.parametrize("estimator", [cg.GroupLassoCV, cg.LogisticGroupLassoCV])
def test_threads_change_nothing_on_a_long_table(estimator):
    random = np.random.default_rng(0)
    X = random.normal(size=(70_000, 3))
    y = 1.0 * (X[:, 0] + random.normal(size=len(X)) > 0)
    one, two = (estimator(None, n_jobs=n_jobs).fit(X, y) for n_jobs in (1, 2))
    assert one.cv_.n_rows < len(X)
    assert one.features_ == two.features_
    assert np.array_equal(one.coef_, two.coef_)
    assert np.array_equal(one.p_values_, two.p_values_)
