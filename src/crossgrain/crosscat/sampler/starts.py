"""Where chains begin, and the hints that steer their proposals."""

import numpy as np

from crossgrain.core.arrays import Ints
from crossgrain.crosscat.sampler.state import Hints
from crossgrain.dependence.association import linfoot
from crossgrain.dependence.pairs import Pairs
from crossgrain.dependence.triples import find_triples
from crossgrain.table import Table

_N_NEIGHBOURS = 16


def make_hints(table: Table, pairs: Pairs) -> Hints:
    strength = linfoot(pairs.information)
    strength[pairs.log_factors + pairs.log_prior_odds < 0] = 0
    doubt = -pairs.log_factors
    triples, correlations = find_triples(table, strength > 0)
    for triple, correlation in zip(triples, correlations, strict=True):
        block = np.ix_(triple, triple)
        strength[block] = np.maximum(strength[block], correlation * (1 - np.eye(3)))
        doubt[block] = np.minimum(doubt[block], -table.n_rows * correlation**2 / 2)
    np.fill_diagonal(doubt, np.inf)
    ranked = np.argsort(doubt, axis=1, kind="stable")[:, : min(_N_NEIGHBOURS, len(doubt) - 1)]
    return Hints(strength, ranked.copy(), triples)


def starting_views(start: str, hints: Hints, generator: np.random.Generator) -> Ints:
    """Return a label for each column.

    A start from the data takes random pivots in turn. Each gathers the free columns whose strength
    with it is above a share of its strongest, and that share differs from chain to chain.
    """
    n_columns = len(hints.strength)
    if start == "one_view":
        return np.zeros(n_columns, np.int64)
    labels = np.arange(n_columns)
    if start == "singletons":
        return labels
    bars = generator.uniform(0.3, 0.95) * hints.strength.max(axis=1)
    is_free = np.ones(n_columns, bool)
    for pivot in generator.permutation(n_columns):
        if is_free[pivot]:
            gathered = is_free & (hints.strength[pivot] > bars[pivot])
            labels[gathered] = pivot
            is_free[gathered] = is_free[pivot] = False
    return labels
