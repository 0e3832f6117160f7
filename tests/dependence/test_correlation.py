import numpy as np
import pandas as pd
import pytest

from crossgrain.dependence import correlation
from crossgrain.dependence.correlation import correlations, discoveries
from crossgrain.table import infer_table


@pytest.fixture
def mixed():
    random = np.random.default_rng(0)
    hidden = random.normal(size=400)
    noisy = hidden[:, None] + random.normal(size=(400, 4))
    return pd.DataFrame(
        {
            "a": np.exp(noisy[:, 0]),
            "b": -noisy[:, 1].round(),
            "c": np.array(list("xzy"))[np.digitize(noisy[:, 2], [-1, 1])],
            "d": np.array(list("pqrs"))[np.digitize(noisy[:, 3], [-1, 0, 1])],
            "e": random.normal(size=400),
        }
    )


def tau(shares):
    """Goodman and Kruskal's: how much of the columns' Gini impurity the rows remove."""
    by_chance = np.square(shares.sum(axis=0)).sum()
    return ((shares.T**2 / shares.sum(axis=1)).sum() - by_chance) / (1 - by_chance)


def naive(first, second):
    first, second = (c.rank() if c.dtype == float else c for c in (first, second))
    both = first.notna() & second.notna()
    first, second = first[both], second[both]
    if first.dtype == float and second.dtype == float:
        return abs(np.corrcoef(first, second)[0, 1])
    if first.dtype != float and second.dtype != float:
        counts = pd.crosstab(first, second, normalize=True).to_numpy()
        return np.sqrt(max(tau(counts), tau(counts.T)))
    numbers, labels = (first, second) if first.dtype == float else (second, first)
    return numbers.groupby(labels).transform("mean").std() / numbers.std()


@pytest.mark.parametrize("missing", [0, 0.3])
@pytest.mark.parametrize("block", [-14, 256])
def test_every_pair_equals_its_textbook_statistic(mixed, missing, block, monkeypatch):
    monkeypatch.setattr(correlation, "_PAIRS_PER_BLOCK", 10 * block)
    frame = mixed.mask(np.random.default_rng(1).random(mixed.shape) < missing)
    matrix, trends, p_values = correlations(infer_table(frame))
    assert trends[0].tolist() == pytest.approx([1, -matrix[0, 1], 0, 0, trends[4, 0]])
    expected = [[naive(frame[a], frame[b]) for b in frame] for a in frame]
    np.testing.assert_allclose(matrix, expected, atol=1e-10)
    assert discoveries(p_values).sum(axis=1).tolist() == [3, 3, 3, 3, 0]


def test_columns_that_hardly_overlap_are_not_correlated():
    X = np.arange(40.0)[:, None].repeat(2, axis=1) + 0.5
    X[:18, 0] = X[21:, 1] = np.nan
    matrix, _, p_values = correlations(infer_table(X))
    assert matrix[0, 1] == 0
    assert not discoveries(p_values).any()
