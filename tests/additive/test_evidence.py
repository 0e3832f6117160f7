from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import minimize
from sklearn.linear_model import LogisticRegression

import crossgrain as cg
from crossgrain.additive import evidence, posterior
from crossgrain.additive.terms import write_features
from crossgrain.additive.vocabulary import Vocabulary


def start(X, y, model=cg.AdditiveRegressor):
    table, outcomes, labels = model(None)._read(X, y, None, None, None)
    words = Vocabulary(table, labels)
    return evidence.Fit(outcomes, words.rows), words


def features_of(terms, rows):
    features = np.empty((sum(term.size for term in terms), rows.count))
    write_features(terms, rows, features)
    return features.T


def test_reweighting_maximises_the_marginal_likelihood():
    random = np.random.default_rng(0)
    X = random.normal(size=(150, 2))
    fit, words = start(X, X[:, 0] + np.sin(2 * X[:, 1]) + 0.5 * random.normal(size=150))
    blocks = [block for block in words.blocks if block.size < 20]
    fit.offer([replace(block, cost=-np.inf) for block in blocks], [60], -np.inf)
    each = [features_of(block.terms, words.rows) for block in blocks]
    kernels, y = np.array([own @ own.T for own in each]), fit.outcomes.target
    noise = fit.dispersion * np.eye(150)
    means = np.array([block.share for block in blocks]) * fit.expected_variance(0)

    def objective(variances):
        covariance = noise + np.tensordot(variances, kernels, 1)
        prior = 2 * variances @ (1 / means)
        return y @ np.linalg.solve(covariance, y) + np.linalg.slogdet(covariance)[1] + prior

    found = {block.terms: variance[0] for block, variance in fit.variances.items()}
    ours = np.array([found.get(block.terms, 0) for block in blocks])
    best = minimize(lambda roots: objective(roots**2), np.full(len(blocks), 0.3))
    assert objective(ours) < best.fun + 0.1 < objective(ours / 4) - 1


def test_a_block_is_dropped_at_the_cost_that_equals_its_evidence():
    random = np.random.default_rng(0)
    X = random.normal(size=(200, 1))
    y = X[:, 0] + 0.3 * X[:, 0] ** 2 + random.normal(size=200)

    def fitted(cost):
        fit, words = start(X, y)
        curve, _, line = words.blocks
        fit.offer([line, replace(curve, cost=cost)], [30])
        return fit

    fit = fitted(0)
    each = [features_of(b.terms, fit.rows) * v**0.5 for b, v in fit.variances.items()]

    def deviance(features):
        covariance = fit.dispersion * np.eye(200) + features @ features.T
        target = fit.outcomes.target
        return target @ np.linalg.solve(covariance, target) + np.linalg.slogdet(covariance)[1]

    gain = deviance(each[0]) - deviance(np.hstack(each))
    # The rows in the tails are noisier before the curve is fitted, which can only raise its cost.
    assert [len(fitted(share * gain).coefs) for share in (0.3, 1.01)] == [2, 1]


def test_the_fit_of_classes_is_ridge_regression_at_its_variances():
    random = np.random.default_rng(0)
    X = random.normal(size=(500, 2))
    y = X[:, 0] + X[:, 1] ** 2 + random.logistic(size=500) > 1
    fit, words = start(X, y, cg.AdditiveClassifier)
    fit.offer(words.blocks, [8])
    fit.offer([], [8])
    each = [features_of(b.terms, words.rows) * v**0.5 for b, v in fit.variances.items()]
    plain = LogisticRegression(C=1, tol=1e-9, max_iter=1000).fit(np.hstack(each), y)
    assert fit.likelihood.scores[0] == pytest.approx(
        plain.decision_function(np.hstack(each)), abs=0.05
    )


def test_the_information_left_to_each_feature_is_that_of_the_marginal_covariance():
    features = np.random.default_rng(0).normal(size=(30, 6)).cumsum(axis=1)
    variances = np.array([0.5, 0, 2, 0.01, 0, 1])
    covariance = np.eye(30) + features * variances @ features.T
    expected = np.diag(features.T @ np.linalg.solve(covariance, features))
    assert posterior.unexplained(features.T @ features, variances) == pytest.approx(expected)
