"""The solver's building blocks against NumPy."""

import numpy as np
import pytest
from numba import njit
from numpy.testing import assert_allclose
from scipy.optimize import brentq
from scipy.special import expit, log_softmax, softmax

from crossgrain.core.linking import call
from crossgrain.sparse.solver.algebra import factorise, solve_factorised, unfactorise
from crossgrain.sparse.solver.continuation import follow
from crossgrain.sparse.solver.penalty import entry_bound
from crossgrain.sparse.solver.products import COARSE_STEP, centre_and_pack
from crossgrain.sparse.solver.quadratic import push, read_gradient, read_hessian
from tests.sparse.test_solver import PACKED, TALL, WIDE, Problem, draw


@njit
def solve_without(matrix, place, vector):
    size = len(vector)
    factorise(matrix, size)
    unfactorise(matrix, place, np.empty(size), np.empty(size))
    solve_factorised(matrix, vector)


@njit
def bound(gradient, l2, l1):
    return entry_bound(gradient, l2, l1)


@njit
def derivatives(loss, model, point, step):
    """Return the loss, its gradient, its Hessian and the gradient after `step`."""
    size, rows = len(step), model.counting[: model.row_starts[-1]]
    gradient, product, hessian = np.empty(size), np.empty(size), np.empty(size * size)
    value = call(model.kernels.evaluate, (loss, model, point, True))
    read_gradient(model, rows, point.slope, gradient, False)
    read_hessian(model, model.counting, hessian, np.bool_(False))
    push(model, rows, step, point.slope)
    read_gradient(model, rows, point.slope, product, False)
    return value, gradient, hessian, product


def test_packed_and_coarse_rows_are_within_half_a_step():
    rng = np.random.default_rng(0)
    rows, weights = rng.standard_cauchy((4, 99)) + 1e6, rng.dirichlet(np.ones(99))
    rows[2] = 0.1
    centred = rows - (rows @ weights)[:, None]
    moments, packed, coarse = rows[:, :3].copy(), np.empty((4, 99), "i4"), np.empty((4, 99), "i2")
    centre_and_pack(rows, weights, moments, packed, coarse)
    steps = moments[:, 2:]
    assert_allclose(rows, centred, atol=1e-8)
    assert not rows[2].any()
    assert_allclose(moments[:, 1], np.sum(rows**2, axis=1))
    assert np.abs(packed - rows / steps).max() <= 0.5001
    assert np.abs(coarse - rows / steps / COARSE_STEP).max() <= 0.5001
    assert np.abs(coarse).max(axis=1).tolist() == [2**15 - 1, 2**15 - 1, 0, 2**15 - 1]


@pytest.mark.parametrize("place", [0, 4, 8])
def test_a_factor_without_one_entry(place):
    rng = np.random.default_rng(0)
    matrix, vector = np.cov(rng.normal(size=(9, 30))), rng.normal(size=9)
    kept = np.arange(9) != place
    expected = np.linalg.solve(matrix[np.ix_(kept, kept)], vector[kept])
    solve_without(matrix.ravel(), place, vector)
    assert_allclose(vector[kept], expected)


@pytest.mark.parametrize(("l2", "l1"), [(2.0, 0.0), (1.0, 0.5), (0.1, 1.0), (0.0, 1.0)])
def test_the_entry_bound_is_safe_and_close(l2, l1):
    def excess(alpha, gradient):
        norm = np.linalg.norm(np.maximum(np.abs(gradient) - alpha * l1, 0))
        return norm - alpha * (l2 + 1e-12)

    for gradient in np.random.default_rng(0).normal(size=(100, 6)):
        exact = brentq(excess, 0, 10, (gradient,), maxiter=1000)
        assert 1 - 1e-9 <= bound(gradient, l2, l1) / exact <= (1.15 if l1 and l2 else 1 + 1e-9)


@pytest.mark.parametrize("loss", ["logistic", "multinomial"])
@pytest.mark.parametrize("size", [TALL, WIDE, PACKED, (2500, 5)])
@pytest.mark.parametrize("spread", [0.1, 5.0])
def test_losses_and_their_derivatives(loss, size, spread):
    X, y, _ = draw(loss, *size)
    n_outputs = 1 if loss == "logistic" else 4
    coef, step = np.random.default_rng(0).normal(0, spread, (2, (size[1] + 1) * n_outputs))
    state = Problem(X, y, np.arange(size[1]), loss=loss)._state(0.0, coef)
    value, gradient, hessian, moved = derivatives(state.loss, state.model, state.point, step)

    Z = np.column_stack([X - X.mean(axis=0), np.ones(len(X))])
    predictors = Z @ coef.reshape(-1, n_outputs)
    if loss == "logistic":
        shares, targets = expit(predictors), y[:, None]
        expected = np.mean(np.logaddexp(0, predictors) - targets * predictors)
    else:
        shares, targets = softmax(predictors, axis=1), np.eye(4)[y]
        expected = -np.sum(targets * log_softmax(predictors, axis=1)) / len(X)
    bent = shares * (Z @ step.reshape(-1, n_outputs))
    product = Z.T @ (bent - shares * bent.sum(axis=1, keepdims=True)) / len(X)
    close = 1e-6 if size == PACKED else 1e-12
    assert value == pytest.approx(expected, rel=close)
    assert_allclose(gradient, (Z.T @ (shares - targets)).ravel() / len(X), atol=close)
    assert_allclose(moved - gradient, product.ravel(), atol=1e-5)
    assert_allclose(hessian.reshape(len(step), -1) @ step, product.ravel(), atol=1e-5)


def test_one_compilation_serves_every_problem():
    for loss, size in (("squared", TALL), ("logistic", WIDE), ("multinomial", PACKED)):
        X, y, groups = draw(loss, *size)
        X = np.asfortranarray(X, np.float32)
        X.flags.writeable = False
        Problem(X, y, groups, loss=loss).path([1, 0.1], 1, tol=1, max_iter=np.int32(9))
    assert len(follow.signatures) == 1
