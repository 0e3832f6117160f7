"""`group_lasso_path` against published figures and scikit-learn, and on bad input."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn.datasets import load_diabetes, load_wine
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Lasso, LogisticRegression
from sklearn.preprocessing import scale

from crossgrain import InputError, group_lasso_path
from tests.naive.sparse import kkt_violations
from tests.sparse.test_solver import PACKED, TALL, WIDE, draw

X, y = load_diabetes(return_X_y=True)
NAMES = list("abcdefghij")
LABELS = np.array([0, 1, 2, 2, 3, 3, 3, 3, 0, 4])


def test_birthwt_matches_grpreg(data):
    table = pl.read_csv(data / "regression/birthwt_grpreg.csv")
    columns, groups = table.drop("bwt", "low"), np.repeat(range(8), [3, 3, 2, 1, 2, 1, 1, 3])
    top = group_lasso_path(columns, table["bwt"], groups, orthonormalize=True).alphas[0]
    path = group_lasso_path(columns, table["bwt"], groups, [0.05], orthonormalize=True, tol=1e-4)
    published = [0.14045, 0.62608, 0.37684, 0.74715, -0.15826, 0.58291, 0.18345, -0.06108]
    published += [-0.18778, -0.17423, 0.05711, -0.29777, -0.38051, 0, 0, 0]
    assert top == pytest.approx(0.206495, abs=1e-6)
    assert path.intercepts[0] == pytest.approx(3.02892, abs=1e-3)
    assert_allclose(path.coefs[0], published, atol=1e-3)


@pytest.mark.parametrize("size", [TALL, WIDE])
@pytest.mark.parametrize("how", ["single columns", "l1_ratio"])
def test_equals_scikit_learns_lasso(size, how):
    X, y, groups = draw("squared", *size)
    weights = np.linspace(1, 3, len(y))
    options = {"groups": groups, "l1_ratio": 1} if how == "l1_ratio" else {}
    path = group_lasso_path(X, y, alphas=[0.5, 0.05], tol=1e-9, sample_weight=weights, **options)
    for alpha, coef, intercept in zip(path.alphas, path.coefs, path.intercepts, strict=True):
        lasso = Lasso(alpha, tol=1e-13, max_iter=10**6).fit(X, y, sample_weight=weights)
        assert_allclose(coef, lasso.coef_, atol=1e-7)
        assert intercept == pytest.approx(lasso.intercept_, abs=1e-6)


@pytest.mark.parametrize("loss", ["logistic", "multinomial"])
def test_equals_scikit_learns_sparse_logistic_regression(loss):
    X, y = load_wine(return_X_y=True)
    X, y = scale(X), np.array(["b", "a", "a" if loss == "logistic" else "c"])[y]
    path = group_lasso_path(X, y, alphas=0.03, loss=loss, l1_ratio=1, tol=1e-8)
    options = {"l1_ratio": 1, "solver": "saga", "tol": 1e-9, "max_iter": 10**5, "random_state": 0}
    if LogisticRegression().get_params().get("penalty") == "l2":  # Before scikit-learn 1.8.
        options["penalty"] = "elasticnet"
    model = LogisticRegression(C=1 / (0.03 * len(y)), **options).fit(X, y)
    assert_allclose(path.linear_predictor(X)[:, 0], model.decision_function(X), atol=1e-4)


@pytest.mark.parametrize(
    ("table", "groups"),
    [
        (np.asfortranarray(X), list("pqrrsssspt")),
        (np.repeat(X, 2, axis=1)[:, ::2], [[4, 5, 6, 7], [8, 0], [2, 3]]),
        (pd.DataFrame(X, columns=NAMES), [list("efgh"), ("a", "i"), {"c", "d"}]),
        (pl.DataFrame(X, schema=NAMES), pl.Series(LABELS)),
    ],
)
def test_every_spelling_of_the_input_gives_one_path(table, groups):
    expected = group_lasso_path(X, y, LABELS, tol=1e-9)
    path = group_lasso_path(table, list(y), groups, tol=1e-9)
    assert path.coefs.shape == (100, 10)
    assert_allclose(path.coefs, expected.coefs, atol=1e-4)


def test_group_weights_follow_the_order_of_the_groups():
    lists = group_lasso_path(X, y, [[9], [1, 0]], [50], group_weights=[0] + [1] * 8)
    labels = group_lasso_path(X, y, list("zzyyyyyyya"), [50], group_weights=[1, 1, 0])
    assert np.flatnonzero(lists.coefs).tolist() == np.flatnonzero(labels.coefs).tolist() == [9]


def test_alphas_keep_their_order():
    alphas = [0.01, 100, 0.5, 0.01]
    path = group_lasso_path(X, y, LABELS, alphas)
    assert_array_equal(path.alphas, alphas)
    assert kkt_violations(path, X, y, LABELS).max() <= 1e-3
    assert (
        repr(path) == "Path(4 alphas from 0.01 to 0.01, 10 to 10 of 10 columns in use, converged)"
    )


@pytest.mark.parametrize("size", [TALL, PACKED])
def test_input_is_left_alone(size):
    X, y, groups = draw("squared", *size)
    weights = np.linspace(1, 2, len(y))
    for array in (X, y, groups, weights):
        array.flags.writeable = False
    assert group_lasso_path(X, y, groups, sample_weight=weights, n_alphas=3).converged.all()


@pytest.mark.parametrize(
    ("X", "y"), [(X[:1], y[:1]), (X, np.full(len(y), 0.1)), (np.ones_like(X), y)]
)
def test_nothing_to_learn_gives_the_mean(X, y):
    path = group_lasso_path(X, y)
    assert not path.coefs.any()
    assert_allclose(path.intercepts, y.mean())


@pytest.mark.parametrize("options", [{"max_iter": 1, "tol": 1e-8}, {"tol": 1e-18}])
@pytest.mark.parametrize("loss", ["squared", "logistic"])
def test_a_solver_that_has_not_converged_says_so(options, loss):
    X, y, groups = draw(loss, *WIDE)
    with pytest.warns(ConvergenceWarning, match="did not converge at"):
        path = group_lasso_path(X, y, groups, loss=loss, n_alphas=5, **options)
    assert not path.converged[-1]
    assert np.all(kkt_violations(path, X, y, groups, loss) <= 1.01 * path.violations + 1e-10)


@pytest.mark.parametrize("loss", ["logistic", "multinomial"])
def test_classes_that_an_unpenalised_group_separates_have_no_best_fit(loss):
    with pytest.warns(ConvergenceWarning, match="classes are separated"):
        path = group_lasso_path(X, X[:, 2] > 0, [[2]], loss=loss, group_weights=[0] + [1] * 9)
    assert not path.converged.any()


def test_predicting_needs_the_same_columns():
    with pytest.raises(InputError, match="must have 10 columns"):
        group_lasso_path(X, y, n_alphas=2).linear_predictor(X[:, :3])


@pytest.mark.parametrize("size", [TALL, WIDE, PACKED])
@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_nan_and_infinity_are_located(size, value):
    X, y, _ = draw("squared", *size)
    X[3, 6] = value
    with pytest.raises(InputError, match="X holds NaN or infinity, first in row 4, column 7"):
        group_lasso_path(X, y)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"y": np.r_[np.nan, y[1:]]}, "y holds NaN or infinity, first in row 1"),
        ({"y": y[1:]}, "one value for each of 442 rows"),
        ({"X": X[:, 0]}, "must be a matrix"),
        ({"X": X[:0]}, "must be a matrix"),
        ({"X": X.astype(str)}, "only real numbers"),
        ({"X": X + 1j}, "only real numbers"),
        ({"X": np.ma.masked_greater(X, 0.1)}, "none missing"),
        ({"X": pd.DataFrame(X, columns=["a"] * 10), "groups": [["a"]]}, "share a name"),
        ({"X": csr_array(X)}, "toarray"),
        ({"groups": [["a", "b"], ["b"]]}, "Groups overlap: column 'b'"),
        ({"groups": [["A"]]}, "no column 'A'. Did you mean 'a'"),
        ({"groups": [[10]]}, "no column 10"),
        ({"groups": [[]]}, "Group 1 has no columns"),
        ({"groups": [["a"], "b"]}, "mixes labels and lists"),
        ({"groups": [0, 1]}, "2 labels for 10 columns"),
        ({"groups": [np.nan] * 10}, "missing label"),
        ({"groups": "auto"}, "a label per column"),
        ({"alphas": [0.1, 0]}, "positive, finite"),
        ({"alphas": []}, "one or more"),
        ({"loss": "hinge"}, "loss must be one of"),
        ({"loss": "logistic"}, "needs two classes, but y has 214"),
        ({"loss": "logistic", "y": np.ones(442)}, "but y has 1"),
        ({"loss": "logistic", "y": ["a", None] * 221}, "missing classes"),
        ({"loss": "multinomial", "y": y / 7}, "holds fractions"),
        ({"l1_ratio": 2}, "between 0 and 1"),
        ({"l1_ratio": 0.5, "orthonormalize": True}, "set l1_ratio=0"),
        ({"tol": 0}, "tol must be a positive"),
        ({"min_ratio": 0}, "min_ratio"),
        ({"max_iter": 0.5}, "max_iter"),
        ({"sample_weight": -np.ones(442)}, "not negative"),
        ({"group_weights": [1, 1]}, "each of 10 groups"),
        ({"X": np.ones((2, 30_000)), "y": [0, 1], "groups": [0] * 30_000}, "too wide"),
    ],
)
def test_bad_input_names_its_cause(change, message):
    with pytest.raises(InputError, match=message):
        group_lasso_path(**{"X": pl.DataFrame(X, schema=NAMES), "y": y} | change)
