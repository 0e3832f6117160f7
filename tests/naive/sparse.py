"""Slow, obvious versions of what the sparse solvers compute."""

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, softmax


def efron(y, scores, weights):
    """Return the negative log partial likelihood of each column of scores, and its gradient."""
    risks = weights[:, None] * np.exp(scores)
    gradient = -(weights * y[:, 0])[:, None] * np.ones_like(scores)
    loss = np.sum(gradient * scores, axis=0)
    for time in np.unique(y[y[:, 0] * weights > 0, 1]):
        there, tied = y[:, 1] >= time, (y[:, 1] == time) & (y[:, 0] * weights > 0)
        gone = np.arange(tied.sum())[:, None] / tied.sum()
        sets = risks[there].sum(axis=0) - gone * risks[tied].sum(axis=0)
        loss += weights[tied].mean() * np.log(sets).sum(axis=0)
        gradient[there] += weights[tied].mean() * risks[there] * np.sum(1 / sets, axis=0)
        gradient[tied] -= weights[tied].mean() * risks[tied] * np.sum(gone / sets, axis=0)
    return loss, gradient


def kkt_violations(
    path,
    X,
    y,
    groups,
    loss="squared",
    l1_ratio=0.0,
    sample_weight=None,
    group_weights=None,
    offset=None,
):
    """Return the worst violation at each penalty, relative to α·√p_g, from the raw data."""
    weights = np.ones(len(y)) if sample_weight is None else sample_weight
    weights = weights / weights.sum()
    coefs = path.coefs.reshape(*path.coefs.shape[:2], -1)
    predictors = np.tensordot(X, coefs, (1, 1)) + path.intercepts.reshape(len(coefs), -1)
    if offset is not None:
        predictors += offset[:, None, None]
    if loss == "cox":
        errors = efron(y, predictors[..., 0], weights)[1][..., None]
    elif loss == "multinomial":
        errors = softmax(predictors, axis=2) - np.eye(coefs.shape[2])[y.astype(int), None, :]
    else:
        means = {"squared": np.array, "logistic": expit, "poisson": np.exp}[loss](predictors)
        errors = means - y[:, None, None]
    if loss != "cox":
        errors *= weights[:, None, None]
    gradients = np.tensordot(X, errors, (0, 0)).transpose(1, 0, 2)
    worst = np.linalg.norm(errors.sum(axis=0), axis=1)
    for group in np.unique(groups):
        own = np.flatnonzero(groups == group)
        coef, gradient = (array[:, own].reshape(len(coefs), -1) for array in (coefs, gradients))
        level = path.alphas[:, None] * (1 if group_weights is None else group_weights[group])
        l1, l2 = level * l1_ratio, level * (1 - l1_ratio) * np.sqrt(len(own))
        norm = np.linalg.norm(coef, axis=1, keepdims=True)
        at_zero = np.maximum(np.abs(gradient) - l1, 0)
        elsewhere = gradient + l1 * np.sign(coef) + l2 * coef / np.where(norm > 0, norm, 1)
        distance = np.linalg.norm(np.where(coef == 0, at_zero, elsewhere), axis=1)
        distance -= np.where(norm > 0, 0, l2)[:, 0]
        worst = np.maximum(worst, distance / np.sqrt(len(own)))
    return worst / path.alphas


def group_lars(X, y, groups):
    """Return the fitted values at each knot and the order of entry, by projections and search."""
    X, residual = X - X.mean(axis=0), y - y.mean()

    def project(chosen, vector):
        columns = X[:, np.isin(groups, chosen)]
        return columns @ np.linalg.lstsq(columns, vector, rcond=1e-10)[0]

    def score(group, vector):
        rank = np.linalg.matrix_rank(X[:, groups == group])
        return np.linalg.norm(project([group], vector)) / np.sqrt(rank)

    def lead(step, group, start, fit):
        return score(group, start - step * fit) - score(active[0], start - step * fit)

    active = [max(np.unique(groups), key=lambda group: score(group, residual))]
    fits = [y - residual]
    while True:
        fit = project(active, residual)
        ties = [
            (brentq(lead, 0, 1, (group, residual, fit), xtol=1e-14), group)
            for group in np.setdiff1d(groups, active)
            if score(group, residual - fit) > 1e-9
        ]
        step, group = min(ties, default=(1, None))
        residual = residual - step * fit
        fits.append(y - residual)
        if group is None:
            return np.array(fits), active
        active.append(group)
