"""Rare labels share one code, for models that spend a parameter on each."""

import numpy as np

from crossgrain.core.arrays import Codes


def pool_rare_levels(codes: Codes, n_levels: int, max_levels: int, min_count: int = 1) -> Codes:
    """Map each level to a pooled code below `max_levels`.

    The commonest levels with at least `min_count` rows keep their order and a code of their own.
    All the others share the last code.
    """
    counts = np.bincount(codes[codes >= 0], minlength=n_levels)
    common = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts >= min_count)]
    if len(common) >= n_levels - 1 and n_levels <= max_levels:
        return np.arange(n_levels, dtype=np.int16)
    kept = np.sort(common[: max_levels - 1])
    pooled = np.full(n_levels, len(kept), dtype=np.int16)
    pooled[kept] = np.arange(len(kept))
    return pooled
