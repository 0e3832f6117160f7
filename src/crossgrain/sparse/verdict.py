"""Does a cross-validated model beat the constant prediction by more than chance?

Two tests share the level. A paired test of the out-of-fold losses sees any signal that the model
uses, but has little power on few rows. A permutation test of the features' covariances with the
target is exact at any size, and costs one matrix product where permuted fits would cost hundreds.
"""

import numpy as np
from scipy.special import ndtri, stdtr

from crossgrain.core.arrays import Floats, Ints
from crossgrain.groups.correlation import centred_ranks
from crossgrain.sparse.training import Training

_SHARE_OF_PAIRED_TEST = 0.1
_DECISIVE = 1e-3
_PERMUTATIONS = 999
# Permutations stop once this many were as extreme as the data (Besag and Clifford 1991).
_ENOUGH_EXCEEDANCES = 20
_BATCH_CELLS = 2_000_000


def paired_p_value(gains: Floats, units: Ints | None) -> float:
    """One-sided t test that the weighted drop in loss, summed over each unit, is positive."""
    if units is not None:
        gains = np.bincount(np.unique(units, return_inverse=True)[1], gains)
    if len(gains) < 2 or not gains.std() > 0:
        return 1.0
    return float(stdtr(len(gains) - 1, -gains.mean() / gains.std(ddof=1) * np.sqrt(len(gains))))


def combined_p_value(paired: float, training: Training, random: np.random.Generator) -> float:
    """The p-value of both tests together, by Bonferroni's rule."""
    p_value = min(paired / _SHARE_OF_PAIRED_TEST, 1)
    if p_value <= _DECISIVE:
        return p_value
    return min(p_value, permutation_p_value(training, random) / (1 - _SHARE_OF_PAIRED_TEST))


def permutation_p_value(training: Training, random: np.random.Generator) -> float:
    """Test that the target is independent of the features.

    Signal may sit in one feature, in one group or thinly in all, so there are three statistics,
    and the most extreme of them counts.
    """
    outcomes = _outcomes(training)
    units = None if training.units is None else np.unique(training.units, return_inverse=True)[1]
    batch = int(np.clip(_BATCH_CELLS // (max(training.matrix.shape) * len(outcomes)), 1, 100))
    statistics = _statistics(training, outcomes[None])
    while len(statistics) <= _PERMUTATIONS:
        count = min(batch, _PERMUTATIONS + 1 - len(statistics))
        shuffled = np.array([_shuffled(outcomes, units, random) for _ in range(count)])
        statistics = np.concatenate([statistics, _statistics(training, shuffled)])
        as_high = [len(s) - np.sort(s).searchsorted(s * (1 - 1e-9)) for s in statistics.T]
        extremity = np.min(as_high, axis=0)
        exceedances = np.count_nonzero(extremity <= extremity[0])
        if exceedances > _ENOUGH_EXCEEDANCES:
            break
    return float(exceedances / len(statistics))


def _outcomes(training: Training) -> Floats:
    """Centred class indicators, or normal scores, which no single target can dominate."""
    if training.n_classes:
        classes = np.arange(training.n_classes == 2, training.n_classes)
        outcomes = (training.target == classes[:, None]).astype(float)
    else:
        outcomes = ndtri(centred_ranks(training.target) + 0.5)[None]
    return outcomes - outcomes.mean(axis=1, keepdims=True)


def _shuffled(outcomes: Floats, units: Ints | None, random: np.random.Generator) -> Floats:
    """Permute the rows. Units trade their means, and flip their deviations all at once."""
    if units is None:
        return outcomes[:, random.permutation(outcomes.shape[1])]
    sizes = np.bincount(units)
    means = np.array([np.bincount(units, outcome) for outcome in outcomes]) / sizes
    signs = random.choice([-1.0, 1.0], len(sizes))[units]
    shuffled = means[:, random.permutation(len(sizes))[units]]
    shuffled += signs * (outcomes - means[:, units])
    return shuffled - shuffled.mean(axis=1, keepdims=True)


def _statistics(training: Training, outcomes: Floats) -> Floats:
    """The largest squared covariance of a feature and of a group, and the sum of them all."""
    products = outcomes.reshape(-1, len(training)) @ training.matrix
    squares = (products**2).reshape(*outcomes.shape[:2], -1).sum(axis=1)
    sizes = np.bincount(training.groups)
    by_group = squares[:, np.argsort(training.groups)]
    by_group = np.add.reduceat(by_group, np.cumsum(sizes) - sizes, axis=1) / np.sqrt(sizes)
    return np.column_stack([squares.max(axis=1), by_group.max(axis=1), squares.sum(axis=1)])
