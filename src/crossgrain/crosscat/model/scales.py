"""The coordinates in which columns are correlated: two for a number, and indicators for labels."""

import numpy as np

from crossgrain.core.arrays import Floats, Ints
from crossgrain.crosscat.model.marginals import Marginal, NumberMarginal
from crossgrain.table.binning import normal_moments

_BLOCK_INDICATORS, _COLUMN_INDICATORS = 100, 12
_LEAST_COUNT = 3


def make_scales(marginals: tuple[Marginal, ...], blocks: list[Ints]) -> tuple[Floats, ...]:
    """Return `Joint.scales`.

    A column's commonest label is what the others are set against. Its second has an indicator, and
    so have those further labels that are among the commonest of the block.
    """
    scales = {}
    for block in blocks:
        common = {}
        for column in block.tolist():
            marginal = marginals[column]
            if isinstance(marginal, NumberMarginal) and marginal.is_scaled:
                scales[column] = _number_scales(marginal)
            else:
                common[column] = np.argsort(-marginal.counts, kind="stable")[1:_COLUMN_INDICATORS]
        further = [marginals[column].counts[bins[1:]] for column, bins in common.items()]
        least = np.sort(np.hstack([_LEAST_COUNT, *further]))[-_BLOCK_INDICATORS:][0]
        for column, bins in common.items():
            counts = marginals[column].counts
            bins = bins[counts[bins] > np.where(np.arange(len(bins)), max(least, _LEAST_COUNT), 0)]
            scales[column] = (bins[:, None] == np.arange(len(counts))).astype(float)
    return tuple(scales[column] for column in range(len(marginals)))


def _number_scales(marginal: NumberMarginal) -> Floats:
    """The values over their winsorised spread; and their normal scores, made to rise strictly."""
    seen = marginal.counts > 0
    shares = marginal.counts[seen] / marginal.counts.sum()
    cumulative = np.append(0, np.cumsum(shares)).clip(max=1)
    middles = marginal.lowest[seen] / 2 + marginal.highest[seen] / 2
    low, median, high = middles[np.searchsorted(cumulative[1:], [0.01, 0.5, 0.99])]
    sizes = np.abs((np.clip(middles, low, high) if low < high else middles) - median)
    spread = sizes.max() * np.sqrt(shares @ (sizes / sizes.max()) ** 2)
    raw = (marginal.edges - median) / spread
    scores = np.interp(marginal.edges, middles, normal_moments(cumulative)[:, 0])
    return np.array([raw, 0.9 * scores + 0.1 * np.arcsinh(raw)])
