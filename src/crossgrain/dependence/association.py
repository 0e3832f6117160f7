"""How strongly two columns are associated, on the scale of a correlation, and in which direction.

With enough rows every faint link is certain, so a probability cannot tell close from loose.
Information can, as √(1 − exp(−2 MI)), which is |r| for a normal pair (Linfoot 1957). It is
estimated from bins, which blur the tightest links, so the plain correlation sets a lower bound.
"""

import numpy as np

from crossgrain.core.arrays import Floats
from crossgrain.dependence.correlation import anchored, correlations
from crossgrain.table import Column, Table

# A pair that is less sure than this to be dependent has no association.
_SURE = 0.9


def linfoot(information: np.ndarray) -> np.ndarray:
    """Put mutual information in nats on the scale of a correlation."""
    return np.sqrt(-np.expm1(-2 * information))


def associate(table: Table, probability: Floats, information: Floats) -> tuple[Floats, np.ndarray]:
    """Return each pair's strength from 0 to 1, and its sign, or 0 if it has no direction."""
    bits = np.array([_bits(column, cells) for column, cells in table])
    linked = anchored(
        probability >= _SURE,
        probability >= 1 - (1 - _SURE) / max((probability.sum() - len(bits)) / 2, 1),
    )
    plain = correlations(table)
    strengths = linfoot((information / np.maximum.outer(bits, bits)).astype(np.float32))
    # The correlation of two labels misses no shape, and a few rows can hold much information.
    is_labelled = [column.is_labelled for column in table.columns]
    strengths[np.logical_and.outer(is_labelled, is_labelled)] = 0
    strengths = np.maximum(strengths, plain.strengths, out=plain.strengths)
    strengths *= linked
    return strengths, plain.signs(strengths)


def _bits(column: Column, cells: np.ndarray) -> float:
    """How many yes-or-no questions a category amounts to; 1 for a number.

    Its information is divided by this, or a column of many labels would go with everything.
    """
    if len(column.levels) <= 2 or column.ordered:
        return 1.0
    counts = np.bincount(cells[cells >= 0])
    shares = counts[counts > 0] / counts.sum()
    return max(float(-shares @ np.log2(shares)), 1.0)
