"""Choose a point on the folds' paths, and judge it against a constant."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from crossgrain.core.arrays import Floats
from crossgrain.core.errors import InputError
from crossgrain.core.records import require_indices, require_shape, saved
from crossgrain.sparse.folds import (
    Fold,
    Limits,
    fold_limits,
    make_folds,
    sample_for_search,
    search_size,
)
from crossgrain.sparse.null_test import combined_p_value, paired_p_value, steps_p_value
from crossgrain.sparse.training import Outcomes, Training

# The sparsest model wins whose error is within one standard error, and this share, of the least.
_TOLERANCE = 0.005
_BLOCK_CELLS = 500_000


@saved("cross-validation")
@dataclass(frozen=True)
class CrossValidation:
    """What cross-validation found. Errors are mean squared errors, log losses or deviances.

    Attributes
    ----------
    l1_ratios
        One for each row of the next three arrays.
    alphas, errors, standard_errors
        The curves. A curve is NaN past the point where its error had turned.
    best
        The row and column of the chosen point.
    baseline_error, baseline_standard_error
        Of predicting each fold by the mean, or the class shares, of its training rows.
    p_value
        The chance of evidence as strong as this, were the target independent of the features.
    beats_baseline
        Whether the chosen point has less error than the baseline, and significantly so.
    predictions
        The out-of-fold prediction at the chosen point for each input row: a number, or a
        probability for each class. NaN for a row that no fold tested.
    n_folds, n_rows
        What the curves rest on. On very large tables, the rows are a sample.
    """

    l1_ratios: Floats
    alphas: Floats
    errors: Floats
    standard_errors: Floats
    best: tuple[int, int]
    baseline_error: float
    baseline_standard_error: float
    p_value: float
    beats_baseline: bool
    predictions: Floats
    n_folds: int
    n_rows: int

    def check_loaded(self) -> None:
        for curves in (self.alphas, self.errors, self.standard_errors):
            require_shape(curves, (len(self.l1_ratios), self.alphas.shape[-1]), "curves")
        for index, stop in zip(self.best, self.alphas.shape, strict=True):
            require_indices(index, stop, "best")

    @property
    def error(self) -> float:
        """The error at the chosen point."""
        return float(self.errors[self.best])

    @property
    def standard_error(self) -> float:
        return float(self.standard_errors[self.best])


class FoldPath(NamedTuple):
    """One fold's models along a path, and their mean losses on its test rows."""

    coefs: Floats
    intercepts: Floats
    errors: Floats


class Split(NamedTuple):
    """The rows on which a search runs, their folds, and each fold's limits on the features."""

    training: Training
    folds: list[Fold]
    limits: list[Limits]

    def score(self, fold: int, coefs: Floats, intercepts: Floats) -> FoldPath:
        """Test a fold's models on its held-out rows."""
        training, test = self.training, self.folds[fold].test
        flat = np.moveaxis(coefs, 0, 1).reshape(coefs.shape[1], -1)
        total = np.zeros(len(coefs))
        for rows in np.array_split(test, 1 + len(test) * flat.shape[1] // _BLOCK_CELLS):
            scores = self.limits[fold].scores(training.matrix, rows, flat)
            scores = scores.reshape(len(rows), *intercepts.shape) + intercepts
            total += training.weights_of(rows) @ training.errors(rows, scores)
        return FoldPath(coefs, intercepts, total / training.weights_of(test).sum())


class Curve(NamedTuple):
    """One path: its penalties on all rows of the split, and each fold's models at those points."""

    l1_ratio: float
    alphas: Floats
    folds: list[FoldPath]


def cross_validate(
    training: Training,
    cv: Any,
    search: Callable[[Split], list[Curve]],
    significance: float | None,
    random: np.random.Generator,
    point: tuple[int, int] | None = None,
) -> CrossValidation:
    """Split the rows, let `search` trace the curves, and judge `point`, or else the best one."""
    check_significance(significance)
    folds = make_folds(cv, training, random)
    sample, sampled = sample_for_search(training, folds, search_size(training), random)
    split = Split(sample, sampled, fold_limits(sample, sampled))
    curves = search(split)

    shape = len(curves), max(len(curve.alphas) for curve in curves)
    alphas, errors, deviations = np.full((3, *shape), np.nan)
    for row, curve in enumerate(curves):
        reached = row, slice(len(curve.alphas))
        alphas[reached] = curve.alphas
        errors[reached], deviations[reached] = pool(
            split.training, split.folds, np.array([f.errors for f in curve.folds])
        )
    row, column = best = point or _choose(errors, deviations, curves, split)
    scores = (
        limit.scores(training.matrix, test, path.coefs[column]) + path.intercepts[column]
        for (_, test), limit, path in zip(folds, split.limits, curves[row].folds, strict=True)
    )
    tried = Tried(np.array([curve.l1_ratio for curve in curves]), alphas, errors, deviations, best)
    return judge(
        training, folds, scores, (sample, sampled), lambda: sample, tried, significance, random
    )


class Tried(NamedTuple):
    """The first fields of a `CrossValidation`, for a target of variance 1."""

    l1_ratios: Floats
    alphas: Floats
    errors: Floats
    standard_errors: Floats
    best: tuple[int, int]


def judge(
    training: Outcomes,
    folds: list[Fold],
    scores: Iterable[Floats],
    scored: tuple[Outcomes, list[Fold]],
    features: Callable[[], Training],
    tried: Tried,
    significance: float | None,
    random: np.random.Generator,
) -> CrossValidation:
    """Set the chosen models, whose `scores` are of each fold's test rows, against a constant.

    `scored` are the rows and folds of `tried`'s errors. `features` serve a test of weak evidence.
    """
    sample, sampled = scored
    constants = [sample.constant(fold.train) for fold in sampled]
    baseline, baseline_deviation = pool(sample, sampled, fold_errors(sample, sampled, constants))
    predictions, paired, steps = _out_of_fold(training, folds, scores, constants)
    better = bool(tried.errors[tried.best] < baseline * (1 - 1e-6))
    p_value = combined_p_value(paired, steps, features, random) if better else 1.0
    scale = training.target_scale
    with np.errstate(over="ignore"):  # The squared error of a huge target may not fit a float.
        return CrossValidation(
            l1_ratios=tried.l1_ratios,
            alphas=tried.alphas * scale,
            errors=tried.errors * scale * scale,
            standard_errors=tried.standard_errors * scale * scale,
            best=tried.best,
            baseline_error=float(baseline) * scale * scale,
            baseline_standard_error=float(baseline_deviation) * scale * scale,
            p_value=p_value,
            beats_baseline=better and p_value <= (significance or 1),
            predictions=predictions * scale + training.target_mean,
            n_folds=len(folds),
            n_rows=len(sample),
        )


def check_significance(significance: float | None) -> None:
    if significance is not None and not 0 < significance <= 1:
        raise InputError(f"significance must be above 0 and at most 1, not {significance!r}.")


def fold_errors(outcomes: Outcomes, folds: list[Fold], scores: Iterable[Floats]) -> Floats:
    """The mean error of each fold's scores on its test rows."""
    return np.array(
        [
            np.average(outcomes.errors(test, own), weights=outcomes.weights_of(test))
            for (_, test), own in zip(folds, scores, strict=True)
        ]
    )


def pool(outcomes: Outcomes, folds: list[Fold], errors: Floats) -> tuple[Floats, Floats]:
    """The mean over the folds, which are the first axis, and its standard error."""
    shares = np.array([outcomes.weights_of(fold.test).sum() for fold in folds])
    shares /= shares.sum()
    mean = shares @ errors
    return mean, np.sqrt(shares @ (errors - mean) ** 2 / ((len(shares) - 1) or np.nan))


def _choose(
    errors: Floats, deviations: Floats, curves: list[Curve], split: Split
) -> tuple[int, int]:
    """Of the points where a curve first comes near the least error, take that of fewest groups.

    Wrong groups cost far more than right ones gain. So each curve is first raised by the standard
    error of its lead over the last curve, which is the nearest to the plain lasso.
    """
    lowest = np.nanargmin(errors, axis=1)
    by_fold = np.array(
        [[f.errors[at] for f in c.folds] for c, at in zip(curves, lowest, strict=True)]
    )
    doubts = pool(split.training, split.folds, (by_fold - by_fold[-1]).T)[1]
    errors = errors + np.nan_to_num(doubts)[:, None]
    least = np.nanargmin(errors)
    # A partial likelihood grows with the number of rows at risk, so the events give its scale.
    is_cox = split.training.family.name == "cox"
    size = split.training.target[:, 0].mean() / 2 if is_cox else errors.flat[least]
    slack = np.fmin(deviations.flat[least], _TOLERANCE * size)
    near = errors <= errors.flat[least] + slack

    def n_groups(point: tuple[int, int]) -> int:
        coefs = (fold.coefs[point[1]] for fold in curves[point[0]].folds)
        return sum(len(np.unique(split.training.groups[np.nonzero(coef)[0]])) for coef in coefs)

    points = [(row, int(own.argmax())) for row, own in enumerate(near) if own.any()]
    return min(points, key=n_groups)


def _out_of_fold(
    training: Outcomes, folds: list[Fold], scores: Iterable[Floats], constants: list[Floats]
) -> tuple[Floats, float, float]:
    """Predict every tested row. Test the losses against the constant's, and a series' steps."""
    n_rows, n_classes = len(training), training.family.n_classes
    sums = np.zeros((n_rows, n_classes) if n_classes else n_rows)
    gains, times = np.zeros((2, n_rows))
    fold_of_row, rates = np.full(n_rows, -1), np.zeros_like(sums)
    for (_, test), own, constant in zip(folds, scores, constants, strict=True):
        fold_of_row[test], rates[test] = fold_of_row.max() + 1, training.family.predict(own)
        sums[test] += training.family.predict(training.with_offset(test, own))
        times[test] += 1
        gains[test] += training.errors(test, constant) - training.errors(test, own)
    tested = np.flatnonzero(times)
    predictions = np.full((training.n_input_rows, *sums.shape[1:]), np.nan)
    predictions[training.rows[tested]] = (sums[tested].T / times[tested]).T
    gains = gains[tested] / times[tested] * training.weights_of(tested)
    steps = steps_p_value(rates, fold_of_row, training) if training.is_series else 1.0
    return predictions, paired_p_value(gains, training, tested), steps
