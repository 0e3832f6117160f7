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


def shift_scores(frame, u, v, max_depth, counts=False, only_up=False):
    """The score of every description for scores u and weights v, best first."""
    expected = v * u.sum() / v.sum()
    scores = []
    for rows in covers(frame, max_depth):
        gap = (u - expected)[rows].sum()
        if rows.any() and (gap > 1e-9 or not only_up):
            sides = [side for side in (rows, ~rows) if side.any()]
            if counts:
                seen = [(u[side].sum(), expected[side].sum()) for side in sides]
                gain = sum(o * math.log(o / e) for o, e in seen if o) * expected.sum()
            else:
                gain = sum(gap**2 / v[side].sum() for side in sides) / 2 * v.sum()
            scores.append(gain / ((u - expected) ** 2).sum())
    return sorted(scores, reverse=True)


def list_likelihood(masks, labels):
    """The log likelihood of classes, if each row follows the smallest mask that it is in."""
    parts = np.full(len(labels), -1)
    for index in sorted(range(len(masks)), key=lambda i: (masks[i].sum(), i), reverse=True):
        parts[masks[index]] = index
    counts = [np.bincount(labels[parts == part]) for part in set(parts)]
    return sum(c * math.log(c / line.sum()) for line in counts for c in line if c)


def greedy_list(frame, labels, length):
    """The default list on a few yes-or-no columns, where the class 1 is wanted.

    Each step tries every description, and takes the one of the highest value.
    """
    n_columns, reference, chosen = frame.shape[1], np.bincount(labels) / len(labels), []

    def reads_true(masks):
        ranked = sorted(
            masks, key=lambda m: -score(np.bincount(labels[m], None, 2), reference, "psr_log")
        )
        own = [mask & ~np.any(ranked[:i], axis=0) for i, mask in enumerate(ranked)]
        overlaps = [(a & b).sum() / (a | b).sum() for a, b in itertools.combinations(masks, 2)]
        rich = all(labels[rows].mean() > reference[1] for rows in masks + own if rows.any())
        return rich and max(overlaps, default=0) <= 0.5

    def value(rows, depth):
        cost = math.log(2 ** min(depth, 2) * math.comb(n_columns, depth) * 2**depth)
        gain = list_likelihood([*chosen, rows], labels) - list_likelihood(chosen, labels)
        return gain * math.exp(-0.015 * cost) - cost

    options = [
        (np.logical_and.reduce(parts), depth)
        for depth in (1, 2, 3)
        for names in itertools.combinations(frame, depth)
        for parts in itertools.product(*(conditions(frame[name]) for name in names))
    ]
    for _ in range(length):
        allowed = [option for option in options if reads_true([*chosen, option[0]])]
        chosen.append(max(allowed, key=lambda option: value(*option))[0])
    return chosen
