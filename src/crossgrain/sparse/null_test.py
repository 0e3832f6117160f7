"""The global null test: does a cross-validated model beat a constant by more than chance?

Two tests share the level. A paired test of the out-of-fold losses sees any signal that the model
uses, but has little power on few rows. A permutation test of the features' covariances with the
target is exact at any size, and costs one matrix product where permuted fits would cost hundreds.
Rows in time cannot be permuted, so there the covariances are judged by Bartlett's variance. That
leaves little of two series that drift, and a third test asks whether their steps agree.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import betainc, stdtr

from crossgrain.core.arrays import Floats, Ints
from crossgrain.dependence.serial import variance_inflation
from crossgrain.sparse.training import Outcomes, Training
from crossgrain.table.binning import normal_scores

# With units there are no steps. Their share stays unspent, since no test is then exact.
_SHARE_OF_PAIRED_TEST, _SHARE_OF_STEPS = 0.05, 0.15
_SHARE_OF_PERMUTATIONS = 0.8
_DECISIVE = 1e-3
_PERMUTATIONS = 999
# Permutations stop once this many were as extreme as the data (Besag and Clifford 1991).
_ENOUGH_EXCEEDANCES = 20
_BATCH_CELLS = 2_000_000
# The signal that the test is best at: this many features or groups, each of which adds this much
# to its chi-square. Any stronger signal is plain anyway.
_N_SIGNALS = 3
_SIGNAL = 8
_STRETCHES = 8


def paired_p_value(gains: Floats, outcomes: Outcomes, rows: Ints) -> float:
    """One-sided t test that the drop in loss of `rows`, by unit or stretch of time, is positive."""
    if outcomes.units is not None:
        gains = outcomes.take(rows).unit_sums(gains)
    elif outcomes.time is not None and outcomes.is_serial:
        in_time = gains[np.argsort(outcomes.time[rows], kind="stable")]
        sums = np.array([part.sum() for part in np.array_split(in_time, _STRETCHES)])
        # A random walk is worth only a few independent rows, and its stretches are worth no more.
        memory = outcomes.serial.take(rows).correlograms(_outcomes(outcomes)[:, rows])
        count = len(rows) / variance_inflation(memory, memory).max()
        return _mean_p_value(sums, min(_STRETCHES, count))
    return _mean_p_value(gains, len(gains))


def steps_p_value(predictions: Floats, fold_of_row: Ints, outcomes: Outcomes) -> float:
    """One-sided t test that held-out predictions move from row to row as a series does."""
    earlier, later = outcomes.serial.neighbours()
    within = (fold_of_row[earlier] == fold_of_row[later]) & (fold_of_row[later] >= 0)
    if (count := float(within.sum())) < 3:
        return 1.0
    earlier, later, seen = earlier[within], later[within], outcomes.deviations().T
    lines = np.array([seen, predictions.reshape(len(outcomes), -1).T[-len(seen) :]])
    steps = np.apply_along_axis(normal_scores, 2, lines[..., later] - lines[..., earlier])
    steps -= steps.mean(axis=2, keepdims=True)
    count /= outcomes.serial.take(later).inflation(*steps).diagonal().max()
    return _mean_p_value(steps.prod(axis=0).sum(axis=0), count)


def _mean_p_value(values: Floats, count: float) -> float:
    """Student's test that the mean is positive, on an effective `count` of values."""
    if count < 2 or not values.std() > 0:
        return 1.0
    return float(stdtr(count - 1, -values.mean() / values.std(ddof=1) * np.sqrt(count)))


def combined_p_value(
    paired: float, steps: float, features: Callable[[], Training], random: np.random.Generator
) -> float:
    """The p-value of the tests together, by Bonferroni's rule."""
    p_value = min(paired / _SHARE_OF_PAIRED_TEST, steps / _SHARE_OF_STEPS, 1)
    if p_value <= _DECISIVE:
        return p_value
    training = features()
    # A drift too faint to be measured still lets features that wander pass a permutation test.
    in_time = training.time is not None and (training.units is None or training.is_serial)
    second = serial_p_value(training) if in_time else permutation_p_value(training, random)
    return min(p_value, second / _SHARE_OF_PERMUTATIONS)


def serial_p_value(training: Training) -> float:
    """Test each feature's correlation with the target on the rows' effective number."""
    outcomes, features = _outcomes(training), training.matrix.T
    features = features - features.mean(axis=1, keepdims=True)
    norms = np.outer(np.vecdot(features, features), np.vecdot(outcomes, outcomes))
    shares = (features @ outcomes.T) ** 2 / norms.clip(1e-300)
    freedom = (len(training) / training.serial.inflation(features, outcomes) - 2).clip(0.1)
    return float(betainc(freedom / 2, 0.5, (1 - shares).clip(0, 1)).min() * shares.size)


def permutation_p_value(training: Training, random: np.random.Generator) -> float:
    """Test that the target is independent of the features."""
    outcomes = _outcomes(training)
    units = None if training.units is None else training.unit_numbers
    batch = int(np.clip(_BATCH_CELLS // (max(training.matrix.shape) * len(outcomes)), 1, 100))
    log_factor = _BayesFactor(training, outcomes)
    observed = log_factor(outcomes[None])[0]
    exceedances = n_drawn = 1
    while n_drawn <= _PERMUTATIONS and exceedances <= _ENOUGH_EXCEEDANCES:
        count = min(batch, _PERMUTATIONS + 1 - n_drawn)
        shuffled = np.array([_shuffled(outcomes, units, random) for _ in range(count)])
        exceedances += int(np.sum(log_factor(shuffled) >= observed - 1e-9 * abs(observed)))
        n_drawn += count
    return exceedances / n_drawn


def _outcomes(training: Outcomes) -> Floats:
    """Centred class indicators, normal scores that no one target can dominate, or residuals."""
    if training.family.n_classes:
        classes = np.arange(training.family.n_classes == 2, training.family.n_classes)
        outcomes = (training.target == classes[:, None]).astype(float)
    elif training.family.name == "squared":
        outcomes = normal_scores(training.target)[None]
    else:
        outcomes = training.deviations().T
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


class _BayesFactor:
    """The evidence that a few features, or a few groups, covary with the target.

    It treats them as independent, which is only good enough to order the permutations.
    """

    def __init__(self, training: Training, outcomes: Floats) -> None:
        self._matrix = training.matrix
        self._sizes = sizes = np.bincount(training.groups)
        self._order = np.argsort(training.groups, kind="stable")
        self._starts = np.cumsum(sizes) - sizes
        self._unit = len(training) * outcomes.var(axis=1).sum()
        # Under the null, a group's sum of squares is near a scaled chi-square (Satterthwaite).
        squares = np.einsum("ij,ij->j", training.matrix, training.matrix)
        traces = np.bincount(training.groups, squares).clip(1e-12)
        self._means = traces / len(training)
        self._ranks = np.ones(len(sizes))
        for group in np.flatnonzero(sizes > 1):
            block = training.matrix.T[self._order[self._starts[group] :][: sizes[group]]]
            gram = block @ block.T if len(block) < len(training) else block.T @ block
            self._ranks[group] = 1 / max(np.sum(gram**2) / traces[group] ** 2, 1 / sizes[group])

    def __call__(self, outcomes: Floats) -> Floats:
        """Return its logarithm for each of a stack of outcomes."""
        n_outcomes, n_features = outcomes.shape[1], self._matrix.shape[1]
        products = outcomes.reshape(-1, len(self._matrix)) @ self._matrix
        squares = (products**2).reshape(-1, n_outcomes, n_features).sum(axis=1) / self._unit
        by_group = np.add.reduceat(squares[:, self._order], self._starts, axis=1) / self._means
        return np.logaddexp(
            _spike_and_slab(squares, n_outcomes, 1 / n_features),
            _spike_and_slab(by_group, n_outcomes * self._ranks, self._sizes / n_features),
        )


def _spike_and_slab(mean_squares: Floats, freedom: float | Floats, share: float | Floats) -> Floats:
    """The log Bayes factor for some of a row's chi-squares being inflated, against none."""
    gain, chance = _SIGNAL / freedom, np.minimum(_N_SIGNALS * share, 0.5)
    each = freedom / 2 * (mean_squares * gain / (1 + gain) - np.log1p(gain))
    return np.logaddexp(np.log1p(-chance), np.log(chance) + each).sum(axis=1)
