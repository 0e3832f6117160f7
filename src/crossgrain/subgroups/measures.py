"""The eight measures, and the bounds that let a search skip most descriptions.

Each measure is m·d(x, p): a subgroup's weight, times a divergence from the reference p to the
subgroup's distribution x. That is the plain q, the smoothed q̂, or the model-averaged q̃.

All bounds rest on one fact. The plain score f(c) = m·d(q, p) is convex and grows in proportion to
the counts c, so f(a + b) ≤ f(a) + f(b). The smoothed scores are at most f(c + β) ≤ f(c) + f(β).

Kernels read a set of rows from its *totals*: the number of rows, the observed weight of each
class, the expected weight of each class, and the baseline's loss.

Rows with a score and a weight are one class with a baseline. They are set against the other rows,
which multiplies χ² by a factor that grows with their weight. Poisson's score is below that χ².
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from crossgrain.core.arrays import Floats
from crossgrain.core.errors import InputError, check_choice
from crossgrain.core.kernels import helper, inlined, kernel

LOG, BRIER, ABSOLUTE, CHI2, POISSON = range(5)
PLAIN, SMOOTHED, AVERAGED = range(3)

MEASURES = {
    "psr_log": (LOG, AVERAGED),
    "psr_brier": (BRIER, AVERAGED),
    "d_log": (LOG, SMOOTHED),
    "d_brier": (BRIER, SMOOTHED),
    "ig_log": (LOG, PLAIN),
    "ig_brier": (BRIER, PLAIN),
    "wracc": (ABSOLUTE, PLAIN),
    "chi2": (CHI2, PLAIN),
}


class Measure(NamedTuple):
    """A measure with its priors.

    Attributes
    ----------
    prior
        β, by class.
    log_odds
        ln(γ / (1 − γ)).
    has_baseline
        Whether each row has a reference of its own. A subgroup's p is then the mean of its rows',
        and the prior keeps its sum but is centred on that p.
    whole
        For scores and weights, the expected weight of all the rows that a subgroup is part of.
    """

    divergence: int
    estimate: int
    prior: Floats
    log_odds: float
    has_baseline: bool
    whole: float = math.inf


class Bounds(NamedTuple):
    """What the bounds need to know of a measure and a reference.

    Attributes
    ----------
    reference
        p, by class.
    pure_scores
        The plain score of one row of each class.
    per_ratio
        No part of a subgroup has a plain score above this times its largest cⱼ / pⱼ.
    slack
        f(β): how far a smoothed score can exceed the plain one.
    """

    reference: Floats
    pure_scores: Floats
    per_ratio: float
    slack: float


def subgroup_score(
    counts: ArrayLike,
    reference: ArrayLike,
    measure: str = "psr_log",
    *,
    prior: ArrayLike = 1.0,
    gamma: float = 0.5,
) -> float:
    """Score one subgroup.

    Parameters
    ----------
    counts
        The subgroup's rows, or their weight, in each class.
    reference
        The probability of each class.
    measure
        One of psr_log, psr_brier, d_log, d_brier, ig_log, ig_brier, wracc and chi2.
    prior
        The Dirichlet prior β on the subgroup's distribution: one number, or one for each class.
    gamma
        The prior probability γ that the subgroup has a distribution of its own.

    Examples
    --------
    >>> round(subgroup_score([30, 10], [0.4, 0.6], "psr_log"), 4)
    9.3976
    """
    observed, shares = np.asarray(counts, dtype=float), np.asarray(reference, dtype=float)
    if observed.ndim != 1 or observed.shape != shares.shape:
        raise InputError("counts and reference must each hold one number for each class.")
    if not (np.isfinite(observed) & (observed >= 0)).all():
        raise InputError("counts must be finite and not negative.")
    shares = check_distribution(shares, observed > 0)
    chosen = make_measure(measure, prior, gamma, len(observed))
    return float(score_counts(chosen, observed[None], observed.sum() * shares[None])[0])


def check_distribution(shares: Floats, occurs: np.ndarray) -> Floats:
    """Refuse a reference that is no distribution, or that rules out a class that occurs."""
    if not (shares >= 0).all() or abs(shares.sum() - 1) > 1e-3:
        raise InputError("reference must hold probabilities that add up to 1.")
    if (occurs & (shares == 0)).any():
        raise InputError("reference gives no probability to a class that occurs.")
    return shares / shares.sum()


def make_measure(
    name: str, prior: ArrayLike, gamma: float, n_classes: int, has_baseline: bool = False
) -> Measure:
    check_choice("measure", name, MEASURES)
    try:
        beta = np.full(n_classes, prior, dtype=float)
    except (TypeError, ValueError):
        beta = np.zeros(1)
    if not all(0 < value < math.inf for value in beta.tolist()):
        raise InputError(f"prior must be one positive number, or {n_classes}: one for each class.")
    if not isinstance(gamma, int | float | np.number) or not 0 < gamma <= 1:
        raise InputError(f"gamma must be above 0 and at most 1, not {gamma!r}.")
    log_odds = math.inf if gamma == 1 else math.log(gamma / (1 - gamma))
    return Measure(*MEASURES[name], beta, log_odds, has_baseline)


def make_bounds(measure: Measure, reference: Floats) -> Bounds:
    plain = measure._replace(estimate=PLAIN)
    counts = np.eye(len(reference) + 1, len(reference))
    counts[-1] = measure.prior * (reference > 0)
    scores = score_counts(plain, counts, counts.sum(axis=1, keepdims=True) * reference)
    per_ratio = (1 / math.e, float(reference.max()), 0.5, 1.0)[measure.divergence]
    smoothed = measure.estimate != PLAIN and not measure.has_baseline
    return Bounds(reference, scores[:-1], per_ratio, float(scores[-1]) if smoothed else 0.0)


def score_per_nat(measure: Measure, reference: Floats) -> float:
    """The score that one nat of evidence is worth. WRAcc has no such rate."""
    variance = (1 - reference @ reference) / max(1, int(np.count_nonzero(reference)) - 1)
    return (1.0, 2 * float(variance), 0.0, 2.0)[measure.divergence]


def score_counts(measure: Measure, observed: Floats, expected: Floats) -> Floats:
    """Score many subgroups, given a line of observed and of expected class weights for each."""
    return _assess(measure, observed, expected)[0]


def own_probability(measure: Measure, observed: Floats, expected: Floats) -> Floats:
    """The paper's a for many subgroups: the posterior weight of a distribution of their own."""
    return _assess(measure, observed, expected)[1]


def _assess(measure: Measure, observed: Floats, expected: Floats) -> Floats:
    results = np.zeros((2, len(observed)))
    _assess_each(measure, np.ascontiguousarray(observed), np.ascontiguousarray(expected), results)
    return results


@kernel
def _assess_each(measure: Measure, observed: Floats, expected: Floats, results: Floats) -> None:
    for i in range(len(observed)):
        weight = total(observed[i])
        if weight > 0:
            results[0, i] = score(measure, observed[i], expected[i], weight, -np.inf)
            results[1, i] = _own_probability(measure, observed[i], expected[i], weight)


@inlined
def total(values: Floats) -> float:
    result = 0.0
    for i in range(len(values)):
        result += values[i]
    return result


@helper
def score(
    measure: Measure, observed: Floats, expected: Floats, weight: float, needed: float
) -> float:
    """Score one subgroup. A result below `needed` may be an overestimate."""
    if measure.whole < np.inf:
        seen, usual, whole = observed[0], expected[0], measure.whole
        if not 0 < usual < whole * (1 - 1e-9):
            return 0.0
        if measure.divergence == CHI2:
            return (seen - usual) ** 2 / usual * against_rest(measure, usual)
        result = seen * math.log(seen / usual) if seen > 0 else 0.0
        seen, usual = whole - seen, whole - usual
        return max(0.0, result + (seen * math.log(seen / usual) if seen > 0 else 0.0))
    own = 1.0
    for averaged in (False, True):  # q̂ scores at least as much as q̃, and is cheaper.
        if averaged:
            own = _own_probability(measure, observed, expected, weight)
        strength = 0.0
        for j in range(len(observed)):
            strength += _prior(measure, expected, weight, j) if measure.estimate != PLAIN else 0.0
        result = 0.0
        for j in range(len(observed)):
            if expected[j] > 0:
                beta = _prior(measure, expected, weight, j) if measure.estimate != PLAIN else 0.0
                smoothed = (observed[j] + beta) * (weight / (weight + strength))
                x = own * smoothed + (1 - own) * expected[j]
                if measure.divergence != LOG:
                    result += ceiling(measure.divergence, x, expected[j], weight)
                elif x > 0:
                    result += x * math.log(x / expected[j])
        if measure.estimate != AVERAGED or result < needed:
            break
    return max(result, 0.0)


@inlined
def against_rest(measure: Measure, weight: float) -> float:
    """The most by which the other rows raise the score of any part of this expected weight."""
    return 1 / max(1 - weight / measure.whole, 1e-9)


@inlined
def ceiling(divergence: int, observed: float, expected: float, weight: float) -> float:
    """One class's part of the plain score: exact, but for the log a close bound from above."""
    gap = observed - expected
    if divergence == ABSOLUTE:
        return abs(gap)
    scale = weight if divergence == BRIER else expected
    if divergence == LOG:
        scale += min(observed, expected)
    return gap * gap / max(scale, 1e-300)


@inlined
def optimistic_estimate(measure: Measure, bounds: Bounds, totals: Floats) -> float:
    """Bound the score of every subset of some rows.

    No subset gains more than its rows would each gain alone, and the best subset leaves out at
    least one class. For two classes that is the exact maximum of the plain score.
    """
    if measure.has_baseline:
        return totals[len(totals) - 1] * against_rest(measure, totals[len(totals) - 2])
    alone, least, ratio = 0.0, np.inf, 0.0
    for j in range(len(bounds.reference)):
        if bounds.reference[j] > 0:
            gain = totals[1 + j] * bounds.pure_scores[j]
            alone += gain
            least = min(least, gain)
            ratio = max(ratio, totals[1 + j] / bounds.reference[j])
    return min(alone - least, ratio * bounds.per_ratio) + bounds.slack


def row_losses(measure: Measure, labels: np.ndarray, baseline: Floats) -> Floats:
    """The plain score of each row alone, against its own line of `baseline`."""
    return score_counts(
        measure._replace(estimate=PLAIN), np.eye(baseline.shape[1])[labels], baseline
    )


@helper
def _own_probability(measure: Measure, observed: Floats, expected: Floats, weight: float) -> float:
    log_odds, strength = measure.log_odds, 0.0
    for j in range(len(observed)):
        beta = _prior(measure, expected, weight, j)
        strength += beta
        if beta > 0 and observed[j] > 0:
            log_odds += math.lgamma(observed[j] + beta) - math.lgamma(beta)
            log_odds -= observed[j] * math.log(expected[j] / weight)
    log_odds += math.lgamma(strength) - math.lgamma(weight + strength)
    return 1 / (1 + math.exp(-log_odds))


@inlined
def _prior(measure: Measure, expected: Floats, weight: float, j: int) -> float:
    if measure.has_baseline:
        return total(measure.prior) * expected[j] / weight
    return measure.prior[j] if expected[j] > 0 else 0.0
