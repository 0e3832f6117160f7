"""Each family against its formula, and the reader of survival targets."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numba import njit
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import log_softmax, xlogy

from crossgrain import InputError, group_lasso_path
from crossgrain.sparse.families import FAMILIES, Cox
from crossgrain.sparse.families.elementary import exp, log
from crossgrain.table.survival import read_survival
from tests.naive.sparse import efron
from tests.sparse.test_solver import TALL, draw


def naive_loss(loss, y, scores, weights):
    if loss == "cox":
        return efron(y, scores[:, None], weights)[0][0]
    if loss == "multinomial":
        return -weights @ log_softmax(scores, axis=1)[np.arange(len(y)), y]
    if loss == "logistic":
        return weights @ (np.logaddexp(0, scores) - y * scores)
    if loss == "poisson":
        return weights @ (np.exp(scores) - y * scores + xlogy(y, y) - y)
    return weights @ (scores - y) ** 2 / 2


@pytest.fixture(params=FAMILIES)
def case(request):
    rng = np.random.default_rng(0)
    family, y = FAMILIES[request.param].read(draw(request.param, 70, 12)[1], 70)
    scores = rng.normal(size=(70, family.n_outputs)).squeeze()
    return family, y, scores, rng.exponential(size=70) * (rng.random(70) < 0.9)


def test_derivatives_are_those_of_the_loss(case):
    family, y, scores, weights = case
    gradient, curvature = family.derivatives(y, scores, weights)
    steps = 1e-3 * np.eye(scores.size).reshape(-1, *scores.shape)
    up, down, here = (
        np.array([naive_loss(family.name, y, scores + sign * step, weights) for step in steps])
        for sign in (1, -1, 0)
    )
    assert_allclose(gradient.ravel(), (up - down) / 2e-3, atol=1e-5)
    excess = curvature.ravel() - (up + down - 2 * here) / 1e-6
    assert excess.min() > -1e-5
    assert excess.max() < 1e-5 or not family.is_separable


def test_held_out_errors_add_up_to_the_loss(case):
    family, y, scores, weights = case
    errors = weights @ family.errors(y, np.stack([scores, scores / 2], axis=1), weights)
    errors /= 2 if family.name in ("squared", "poisson") else 1
    expected = [naive_loss(family.name, y, scores / k, weights) for k in (1, 2)]
    assert errors[0] - errors[1] == pytest.approx(expected[0] - expected[1])
    assert errors[0] == pytest.approx(family.evaluate(family.arrange(y, weights), scores)[0])


def test_the_intercept_leaves_no_gradient(case):
    family, y, scores, weights = case
    offset = scores[:, :1] if family.n_outputs > 1 else scores
    fitted = offset + family.intercept(y, weights, offset.ravel())
    assert_allclose(family.derivatives(y, fitted, weights)[0].sum(axis=0), 0, atol=1e-9)


def test_exp_and_log():
    both = njit(lambda x: (exp(x), log(np.exp(x))))
    points = np.r_[np.linspace(-300, 300, 501), np.linspace(-1, 1, 501)]
    exps, logs = np.transpose([both(x) for x in points])
    assert_allclose(exps, np.exp(points), rtol=1e-13)
    assert_allclose(logs, points, rtol=1e-15, atol=1e-15)


def test_exposure_turns_counts_into_rates():
    X, y, groups = draw("poisson", *TALL)
    years = np.random.default_rng(0).uniform(0.1, 9, len(y))
    years[np.flatnonzero(y == 0)[:5]] = 0
    path = group_lasso_path(X, y, groups, loss="poisson", exposure=years, tol=1e-8, n_alphas=9)
    alphas, rates = path.alphas * np.sum(years > 0) / years.sum(), y / years.clip(0.01)
    same = group_lasso_path(X, rates, groups, alphas, "poisson", 1e-8, sample_weight=years)
    assert_allclose(path.linear_predictor(X), same.linear_predictor(X), atol=1e-5)
    assert np.exp(path.intercepts[0]) == pytest.approx(y.sum() / years.sum())


def test_cox_by_hand_with_a_tie():
    # Efron's likelihood is r / ((r + 2)·((r + 1) / 2 + 1)), which is greatest at r = √6.
    y = np.array([(True, 1.0), (True, 1.0), (False, 2.0)], [("event", "?"), ("time", "f8")])
    path = group_lasso_path([[1.0], [0.0], [0.0]], y, alphas=1e-9, loss="cox")
    assert path.coefs[0, 0] == pytest.approx(np.log(6) / 2)
    assert path.intercepts[0] == 0


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("events", [[True, False, None], [1, 0, None]])
def test_a_survival_frame_in_either_order(frame, events):
    expected = [[1, 5], [0, 0.5], [np.nan, 2]]
    assert_array_equal(read_survival(frame({"e": events, "t": [5.0, 0.5, 2.0]}), 3), expected)
    assert_array_equal(read_survival(frame({"t": [5.0, 0.5, 2.0], "e": events}), 3), expected)
    with pytest.raises(InputError, match="lacks the event or the time of row 3"):
        Cox.read(frame({"e": events, "t": [5.0, 0.5, 2.0]}), 3)


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        ([1, -1, 2], {"loss": "poisson"}, "negative in row 2"),
        ([0, 0, 0], {"loss": "poisson"}, "above zero"),
        ([1, 0, 2], {"loss": "poisson", "exposure": [1, 1, 0]}, "Row 3 has a count"),
        ([1, 0, 2], {"loss": "poisson", "exposure": [1, -1, 1]}, "not negative"),
        ([1, 0, 2], {"exposure": [1, 1, 1]}, "exposure needs loss='poisson'"),
        ([1, 0, 2], {"loss": "cox"}, "two columns"),
        (np.array([[0, 1], [0, 2], [0, 3]]), {"loss": "cox"}, "every row of y is censored"),
        (np.array([[1, 1], [2, 2], [2, 3]]), {"loss": "cox"}, "tells the events"),
        (np.array([[1, 1], [0, -2], [1, 3]]), {"loss": "cox"}, "negative in row 2"),
    ],
)
def test_bad_targets_are_refused(y, options, message):
    with pytest.raises(InputError, match=message):
        group_lasso_path(np.eye(3), y, **options)
