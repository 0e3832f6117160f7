"""CrossCat's joint distribution, written the obvious way, to enumerate and to simulate.

A numeric column is an array (row, 2) of means and variances. A labelled one is `Labels`.
A state is a tuple of views, each a pair: its columns, and a cluster for each row.
"""

import math
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np

from crossgrain.crosscat.sampler.state import ROW_CONCENTRATIONS, VIEW_CONCENTRATIONS, WIDTHS


class Labels(NamedTuple):
    """Codes from 1, with 0 for a missing cell."""

    codes: np.ndarray
    shares: np.ndarray


@cache
def partitions(size):
    if size == 0:
        return [()]
    return [(*head, last) for head in partitions(size - 1) for last in range(len(set(head)) + 1)]


def chance_of_sizes(sizes, concentrations):
    """The Chinese restaurant process, one customer at a time, averaged over its concentration."""
    chances = np.ones(len(concentrations))
    for table, size in enumerate(sizes):
        for seated in range(size):
            chances *= (seated or concentrations) / (sum(sizes[:table]) + seated + concentrations)
    return chances.mean()


def log_evidence(column, clusters, width):
    """Multiply each cell's predictive density, over its density in no view, given those before."""
    kappa, total = width / (1 - width), 0.0
    for cluster in set(clusters):
        rows = [row for row, label in enumerate(clusters) if label == cluster]
        if isinstance(column, Labels):
            counts = 4 * kappa * column.shares
            for code in column.codes[rows][column.codes[rows] > 0] - 1:
                total += math.log(counts[code] / counts.sum() / column.shares[code])
                counts[code] += 1
            continue
        mean, weight, shape, rate = 0.0, kappa, 2.0, 2 * width
        for score, variance in column[rows].tolist():
            if not math.isnan(score):
                new_rate = rate + (weight / (weight + 1) * (score - mean) ** 2 + variance) / 2
                total += math.lgamma(shape + 0.5) - math.lgamma(shape)
                total += shape * math.log(rate) - (shape + 0.5) * math.log(new_rate)
                total += (math.log(weight / (weight + 1)) + score**2 + variance) / 2
                mean = (weight * mean + score) / (weight + 1)
                weight, shape, rate = weight + 1, shape + 0.5, new_rate
    return total


def enumerate_posterior(columns, n_rows):
    """Return every state, and its posterior probability."""
    ways = partitions(n_rows)
    priors = np.array([chance_of_sizes(np.bincount(way), ROW_CONCENTRATIONS) for way in ways])
    evidence = np.array(
        [[[log_evidence(c, way, width) for width in WIDTHS] for way in ways] for c in columns]
    )
    evidence = np.exp(evidence).mean(axis=2)
    states, weights = [], []
    for labels in partitions(len(columns)):
        views = _views_of(labels)
        prior = chance_of_sizes([len(view) for view in views], VIEW_CONCENTRATIONS)
        fits = [priors * evidence[list(view)].prod(axis=0) for view in views]
        for choice in product(range(len(ways)), repeat=len(views)):
            states.append(tuple((view, ways[way]) for view, way in zip(views, choice, strict=True)))
            weights.append(prior * math.prod(f[way] for f, way in zip(fits, choice, strict=True)))
    return states, np.array(weights) / sum(weights)


def draw_state(n_rows, n_columns, generator):
    """Draw from the prior, which is conditioned on no view having a single column."""
    while True:
        inside = np.flatnonzero(generator.random(n_columns) < 0.5)
        labels = np.array(_draw_partition(len(inside), VIEW_CONCENTRATIONS, generator), int)
        if 1 not in np.bincount(labels):
            views = [tuple(inside[labels == label].tolist()) for label in sorted(set(labels))]
            return tuple((v, _draw_partition(n_rows, ROW_CONCENTRATIONS, generator)) for v in views)


def draw_numbers(clusters, width, generator):
    n_clusters = max(clusters) + 1
    variances = 2 * width / generator.gamma(2.0, size=n_clusters)
    means = generator.normal(0, np.sqrt(variances * (1 - width) / width))
    return generator.normal(means[list(clusters)], np.sqrt(variances)[list(clusters)])


def draw_codes(clusters, width, shares, generator):
    chances = generator.dirichlet(4 * width / (1 - width) * shares, size=max(clusters) + 1)
    bounds = chances.cumsum(axis=1)[list(clusters), :-1]
    return 1 + (generator.random((len(clusters), 1)) > bounds).sum(axis=1)


def _views_of(labels):
    groups = [tuple(np.flatnonzero(np.equal(labels, label)).tolist()) for label in set(labels)]
    return sorted(group for group in groups if len(group) > 1)


def _draw_partition(size, concentrations, generator):
    concentration, labels = generator.choice(concentrations), []
    for seated, draw in enumerate(generator.random(size).tolist()):
        copied = int(draw * (seated + concentration))
        labels.append(labels[copied] if copied < seated else len(set(labels)))
    return tuple(labels)
