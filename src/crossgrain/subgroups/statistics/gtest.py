"""The likelihood-ratio statistic G of small tables of observed and expected counts."""

import math

import numpy as np

from crossgrain.core.arrays import Floats
from crossgrain.core.kernels import inlined, kernel
from crossgrain.subgroups.measures import total

# Counts are discrete, so a tail begins half a row before the count that was seen.
CONTINUITY = 0.5


def g_statistics(
    observed: Floats, expected: Floats, correction: float, class_scores: Floats | None = None
) -> tuple[Floats, Floats]:
    """Return G for each table of sides by classes, and the gaps of each first side.

    A gap is a class's observed less its expected share, over the root of the expected.

    Parameters
    ----------
    correction
        All gaps are first narrowed in proportion, the widest by this many rows.
    class_scores
        If given, only the part of G that leans this way counts.
    """
    statistics, gaps = np.zeros(len(observed)), np.zeros((len(observed), observed.shape[2]))
    _g_statistics(
        observed,
        expected,
        correction,
        _ANY if class_scores is None else class_scores,
        statistics,
        gaps,
    )
    return statistics, gaps


_ANY = np.empty(0)


@kernel
def _g_statistics(
    observed: Floats,
    expected: Floats,
    correction: float,
    class_scores: Floats,
    statistics: Floats,
    gaps: Floats,
) -> None:
    n_tables, n_sides, n_classes = observed.shape
    for i in range(n_tables):
        weight, widest = total(expected[i, 0]), 0.0
        for j in range(n_classes):
            if expected[i, 0, j] > 0:
                gap = observed[i, 0, j] - expected[i, 0, j]
                gaps[i, j] = gap / math.sqrt(expected[i, 0, j] * weight)
                widest = max(widest, abs(gap))
        if widest <= correction:
            continue
        for side in range(n_sides):
            for j in range(n_classes):
                usual = expected[i, side, j]
                seen = usual + (observed[i, side, j] - usual) * (1 - correction / widest)
                if seen > 0 and usual > 0:
                    statistics[i] += 2 * seen * math.log(seen / usual)
        statistics[i] = max(statistics[i], 0.0)
        if len(class_scores):
            statistics[i] *= _upward_share(gaps[i], expected[i, 0], class_scores)
            if n_classes > 2:
                statistics[i] /= max(
                    1.0, _variance(observed[i], class_scores) / _variance(expected[i], class_scores)
                )


@inlined
def _upward_share(gaps: Floats, expected: Floats, class_scores: Floats) -> float:
    """The squared cosine between the gaps and the way up, or 0 if they point down."""
    centre = 0.0
    for j in range(len(class_scores)):
        centre += class_scores[j] * expected[j] / total(expected)
    along = gaps_length = up_length = 0.0
    for j in range(len(class_scores)):
        up = (class_scores[j] - centre) * math.sqrt(expected[j])
        along += gaps[j] * up
        gaps_length += gaps[j] ** 2
        up_length += up**2
    return along**2 / (gaps_length * up_length) if along > 0 else 0.0


@inlined
def _variance(table: Floats, class_scores: Floats) -> float:
    """The variance of the gap in mean score: a wider spread must not pass for a shift."""
    variance = 1e-300
    for side in range(len(table)):
        weight, first, second = max(total(table[side]), 1e-100), 0.0, 0.0
        for j in range(len(class_scores)):
            first += table[side, j] * class_scores[j] / weight
            second += table[side, j] * class_scores[j] ** 2 / weight
        variance += (second - first**2) / weight
    return variance
