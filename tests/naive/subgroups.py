"""Subgroup scores straight from their definitions, and a search that tries everything."""

import itertools
import math

import numpy as np


def score(counts, reference, measure, prior=1.0, gamma=0.5):
    c, p = np.asarray(counts, dtype=float), np.asarray(reference, dtype=float)
    m, beta = c.sum(), np.broadcast_to(prior, c.shape)
    q = c / m
    if measure == "wracc":
        return m * abs(q - p).sum()
    if measure == "chi2":
        return m * ((q - p) ** 2 / p).sum()
    estimate, divergence = measure.split("_")
    if estimate != "ig":
        q = (c + beta) / (m + beta.sum())
    if estimate == "psr":
        factor = math.exp(min(700, _log_beta(c + beta) - _log_beta(beta) - c @ np.log(p)))
        a = gamma * factor / (gamma * factor + 1 - gamma)
        q = a * q + (1 - a) * p
    if divergence == "brier":
        return m * ((q - p) ** 2).sum()
    return m * sum(x * math.log(x / y) for x, y in zip(q, p, strict=True) if x > 0)


def _log_beta(alphas):
    return sum(map(math.lgamma, alphas)) - math.lgamma(sum(alphas))


def conditions(series, sets=True):
    """The rows of every condition on a pandas column, with a cut between all of its numbers."""
    missing = series.isna().to_numpy()
    values = sorted(series.dropna().unique())
    if series.dtype.kind == "f":
        runs = itertools.combinations(range(len(values) + 1), 2)
        groups = [values[start:stop] for start, stop in runs if stop - start < len(values)]
    else:
        sizes = range(1, max(2, len(values)) if sets else 2)
        groups = [group for size in sizes for group in itertools.combinations(values, size)]
    return [series.isin(group).to_numpy() for group in groups] + [missing] * int(missing.any())


def covers(frame, max_depth, sets=True):
    """The rows of every description."""
    options = [conditions(frame[name], sets) for name in frame]
    for depth in range(1, max_depth + 1):
        for columns in itertools.combinations(options, depth):
            for parts in itertools.product(*columns):
                yield np.logical_and.reduce(parts)


def all_scores(
    frame,
    labels,
    measure,
    max_depth,
    sets=True,
    weights=None,
    baseline=None,
    reference=None,
    support=(1, math.inf),
    only_class=None,
):
    """The score of every description, best first."""
    n_classes = labels.max() + 1
    weights = np.ones(len(labels)) if weights is None else weights / weights.mean()
    if reference is None:
        reference = np.bincount(labels, weights) / weights.sum()
    scores, prior = [], 1.0
    for rows in covers(frame, max_depth, sets):
        if support[0] <= rows.sum() <= support[1]:
            counts = np.bincount(labels[rows], weights[rows], n_classes)
            if baseline is not None:
                reference = weights[rows] @ baseline[rows] / counts.sum()
                prior = n_classes * reference
            if (
                only_class is None
                or counts[only_class] / counts.sum() > reference[only_class] + 1e-9
            ):
                scores.append(score(counts, reference, measure, prior))
    return sorted(scores, reverse=True)
