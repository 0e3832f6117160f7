"""The model's finest clusters, from which new rows are drawn: a few similar rows each.

A cluster keeps each column's bins in order, and so not which went together. One Gaussian copula
joins the columns inside all clusters. The dependence between clusters and that inside them add up
to the table's, whatever the clusters are.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from crossgrain.core.arrays import Floats, Ints
from crossgrain.core.records import require, require_indices, require_shape, saved
from crossgrain.crosscat.model.marginals import NO_BIN, LabelMarginal, Marginal
from crossgrain.table.binning import mid_ranks

_LEAST_ROWS = 5
_MOST_ROWS_IN_ALL, _MOST_TREES = 8_000, 4
_LABELS_THAT_SPLIT = 12
_POWER_STEPS = 6


@saved("leaves")
@dataclass(frozen=True, eq=False)
class Leaves:
    """The leaves of a few trees over the rows.

    Attributes
    ----------
    bins
        (column, row): leaf after leaf, rising within each.
    blocks, roots
        The columns of each block of the copula, and a square root of their correlations.
    """

    sizes: Ints
    bins: np.ndarray
    blocks: tuple[Ints, ...]
    roots: tuple[Floats, ...]

    def check_against(self, marginals: tuple[Marginal, ...]) -> None:
        require(self.sizes.ndim == 1 and self.sizes.min(initial=1) > 0 < len(self.sizes), "leaves")
        require_shape(self.bins, (len(marginals), self.sizes.sum()), "leaves")
        for bins, marginal in zip(self.bins, marginals, strict=True):
            require_indices(
                bins, len(marginal.masses) - isinstance(marginal, LabelMarginal), "leaves"
            )
        require(sorted(np.concatenate(self.blocks)) == list(range(len(marginals))), "blocks")
        require([root.shape for root in self.roots] == [2 * b.shape for b in self.blocks], "roots")

    def draw(
        self, marginals: tuple[Marginal, ...], given: Ints, n_rows: int, random: np.random.Generator
    ) -> list[np.ndarray]:
        """Draw rows whose bins are near the `given` ones, of which most are `NO_BIN`."""
        starts, odds = np.cumsum(self.sizes) - self.sizes, np.log(self.sizes)
        for column in np.flatnonzero(given != NO_BIN):
            likeness = self.bins[column] == given[column]
            if marginals[column].is_scaled:
                ranks = mid_ranks(marginals[column].masses)
                distances = np.abs(ranks - ranks[given[column]])[self.bins[column]]
                likeness = np.exp(-distances * 2 * np.sqrt(len(self.sizes)))
            odds += np.log(np.add.reduceat(likeness, starts, dtype=float) / self.sizes + 1e-9)
        chances = np.exp(odds - odds.max())
        leaves = random.choice(len(starts), n_rows, p=chances / chances.sum())
        sizes, drawn = self.sizes[leaves], {}
        for block, root in zip(self.blocks, self.roots, strict=True):
            noise, known = random.standard_normal((len(block), n_rows)), given[block] != NO_BIN
            if known.any():
                own, wanted = self.bins[block[known]], given[block[known], None]
                below, equal = (
                    np.add.reduceat(mask, starts, axis=1, dtype=int)[:, leaves]
                    for mask in (own < wanted, own == wanted)
                )
                places = below + equal * random.random(below.shape)
                scores = ndtri(np.clip(places, 0.25, sizes - 0.25) / sizes)
                noise += np.linalg.pinv(root[known], 0.05) @ (scores - root[known] @ noise)
            places, fractions = np.divmod(ndtr(root @ noise) * sizes * (1 - 1e-12), 1)
            for column, place, fraction in zip(block, places.astype(int), fractions, strict=True):
                bins = self.bins[column, starts[leaves] + place].astype(np.int64)
                drawn[column] = marginals[column].cells_at(bins, fraction)
        return [drawn[column] for column in range(len(marginals))]


def grow_leaves(
    marginals: tuple[Marginal, ...], bins: Ints, blocks: list[Ints], random: np.random.Generator
) -> Leaves:
    """Fit to (column, row) bins of complete rows."""
    lines = []
    for marginal, own in zip(marginals, bins, strict=True):
        common = np.argsort(-marginal.counts, kind="stable")[:_LABELS_THAT_SPLIT, None]
        lines.append(2 * mid_ranks(marginal.masses)[own] if marginal.is_scaled else own == common)
    features = np.ascontiguousarray(np.vstack(lines, dtype=np.float32).T)
    n_trees = np.clip(_MOST_ROWS_IN_ALL // len(features), 1, _MOST_TREES)
    leaves = [leaf for _ in range(n_trees) for leaf in _split(features, random)]
    sizes = np.array(list(map(len, leaves)))
    starts, leaf_of = np.cumsum(sizes) - sizes, np.repeat(np.arange(len(sizes)), sizes)
    keys = bins[:, np.concatenate(leaves)] + leaf_of * 2**16
    ordered = np.sort(keys, axis=1)

    # A cell's score is the mean of a standard normal over the ranks that its bin has in its leaf.
    places = np.array([np.searchsorted(a, [b, b + 1]) for a, b in zip(ordered, keys, strict=True)])
    low, high = (places.swapaxes(0, 1) - starts[leaf_of]) / sizes[leaf_of]
    scores = (np.exp(-(ndtri(low) ** 2) / 2) - np.exp(-(ndtri(high) ** 2) / 2)) / (high - low)
    scores /= np.sqrt(2 * np.pi)
    # To first order, such scores of two normals have their correlation times both variances.
    variances = np.add.reduceat(scores**2, starts, axis=1) / np.sqrt(sizes)
    # A leaf counts by its spread, as it does in the table's covariance.
    ranks = np.array([mid_ranks(m.masses)[b] for m, b in zip(marginals, keys % 2**16, strict=True)])
    spreads = np.abs(np.add.reduceat(ranks * scores, starts, axis=1)) / sizes
    spreads /= np.sqrt(np.mean(spreads**2, axis=1, keepdims=True)) + 1e-12
    scores, variances, roots = scores * spreads[:, leaf_of], variances * spreads, []
    for block in blocks:
        scaling = variances[block] @ variances[block].T + 3
        correlations = np.clip(scores[block] @ scores[block].T / scaling, -1, 1)
        np.fill_diagonal(correlations, 1)
        values, vectors = np.linalg.eigh(correlations)
        root = (vectors * np.sqrt(values.clip(1e-6))) @ vectors.T
        roots.append(root / np.linalg.norm(root, axis=1, keepdims=True))
    return Leaves(sizes, (ordered % 2**16).astype(np.uint16), tuple(blocks), tuple(roots))


def _split(features: np.ndarray, random: np.random.Generator) -> list[Ints]:
    """Halve the rows along about their first principal component, again and again."""
    leaves, nodes = [], [np.arange(len(features))]
    while nodes:
        rows = nodes.pop()
        if len(rows) < 2 * _LEAST_ROWS:
            leaves.append(rows)
            continue
        own, scores = features[rows], random.standard_normal(len(rows), np.float32)
        own -= own.mean(axis=0)
        for _ in range(_POWER_STEPS):
            scores = own @ (scores @ own) / (np.abs(scores).max() + np.float32(1e-20))
        cut = min(max(np.count_nonzero(scores < 0), _LEAST_ROWS), len(rows) - _LEAST_ROWS)
        rows = rows[np.argsort(scores, kind="stable")]
        nodes += [rows[:cut], rows[cut:]]
    return leaves
