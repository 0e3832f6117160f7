"""Group LARS against a naive version, least squares, the group lasso and simulation."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_diabetes
from sklearn.linear_model import LinearRegression, lars_path

from benchmarks.sparse.accuracy import simulate_df
from crossgrain import InputError, group_lasso_path
from crossgrain.sparse.lars import group_lars_path
from tests.naive.sparse import group_lars
from tests.sparse.test_solver import draw


@pytest.mark.parametrize("size", [(100, 20), (30, 25), (25, 60)])
@pytest.mark.parametrize("kind", ["scattered", "single", "collinear"])
@pytest.mark.parametrize("seed", range(2))
def test_equals_the_naive_version(size, kind, seed):
    X, y, groups = draw("squared", *size, seed)
    if kind == "single":
        groups = np.arange(size[1])
    elif kind == "collinear":
        X, groups = np.column_stack([X, 2 * X[:, :5]]), np.append(groups, groups[:5])
    path = group_lars_path(X, y, groups)
    fits, order = group_lars(X, y, groups)
    assert path.entered.tolist() == order
    assert_allclose(path.linear_predictor(X).T, fits, atol=1e-7)
    assert_allclose(path.rss, np.sum((y - fits) ** 2, axis=1), atol=1e-7)


def test_single_columns_are_lars_until_a_coefficient_crosses_zero():
    X, y = load_diabetes(return_X_y=True)
    _, order, coefs = lars_path(X, y - y.mean(), method="lar")
    path = group_lars_path(X, y, np.arange(10))
    assert path.entered.tolist() == order
    assert_allclose(path.coefs[:10], coefs.T[:10], atol=1e-7)
    assert path.df.tolist() == list(range(11))
    assert np.argmin(path.cp) == 7


def test_ends_at_weighted_least_squares():
    X, y, groups = draw("squared", 80, 12)
    weights = np.arange(80.0) % 4
    path = group_lars_path(X, y, groups, sample_weight=weights)
    fit = LinearRegression().fit(X, y, weights)
    assert_allclose(path.coefs[-1], fit.coef_)
    assert path.intercepts[-1] == pytest.approx(fit.intercept_)
    assert path.alphas[-1] == 0
    assert path.df[-1] == pytest.approx(12)
    assert path.cp[-1] == pytest.approx(11)


def test_equals_the_group_lasso_on_an_orthonormal_design():
    X, y, groups = draw("squared", 60, 15)
    X = np.linalg.qr(X - X.mean(axis=0)).Q * np.sqrt(60)
    lasso = group_lasso_path(X, y, groups, n_alphas=20, tol=1e-9)
    coefs, intercepts = group_lars_path(X, y, groups).at(lasso.alphas)
    assert_allclose(coefs, lasso.coefs, atol=1e-8)
    assert_allclose(intercepts, lasso.intercepts)


def test_df_is_the_covariance_of_fit_and_target():
    for step in simulate_df(n_draws=600):
        assert abs(step["formula"] - step["simulated"]) < 3 * step["standard error"] + 0.1


def test_copies_and_constants_never_enter():
    X, y, _ = draw("squared", 50, 6)
    path = group_lars_path(np.column_stack([X, -X, np.full(50, 0.1)]), y, np.arange(13))
    expected = group_lars_path(X, y, np.arange(6))
    assert_allclose(path.coefs[:, :6] - path.coefs[:, 6:12], expected.coefs, atol=1e-9)
    assert_allclose(path.df, expected.df)


def test_exact_ties_all_enter():
    X = np.array([[1.0, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]])
    assert_allclose(group_lars_path(X, X.sum(axis=1), np.arange(3)).coefs[-1], 1)


def test_a_short_path_is_the_start_of_the_whole_one():
    X, y, groups = draw("squared", 80, 20)
    whole, short = (group_lars_path(X, y, groups, max_steps=steps) for steps in (None, 2))
    assert_allclose(short.coefs, whole.coefs[:3])
    assert_allclose(short.cp, whole.cp[:3])


def test_too_few_rows_give_no_cp():
    assert group_lars_path(*draw("squared", 30, 25)).cp is None


@pytest.mark.parametrize("scale", [1e-300, 1e300])
def test_any_scale(scale):
    X, y, groups = draw("squared", 80, 12)
    path, expected = group_lars_path(X * scale, y * scale, groups), group_lars_path(X, y, groups)
    assert_allclose(path.coefs, expected.coefs, atol=1e-10)
    assert_allclose(path.cp, expected.cp)


@pytest.mark.parametrize(
    ("X", "y"), [(np.ones((5, 2)), np.arange(5.0)), (np.eye(2), np.full(2, 2.0))]
)
def test_nothing_to_learn_gives_the_mean(X, y):
    path = group_lars_path(X, y, np.arange(2))
    assert path.intercepts.tolist() == [2]
    assert not path.at([0.1])[0].any()


def test_nan_is_refused():
    with pytest.raises(InputError, match="NaN"):
        group_lars_path(np.array([[np.nan], [1]]), np.ones(2), np.arange(1))
