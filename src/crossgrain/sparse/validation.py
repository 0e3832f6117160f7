"""Choose a point on a family of paths by cross-validation, and judge it against a constant."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from crossgrain.core.arrays import Floats
from crossgrain.core.errors import InputError
from crossgrain.core.records import saved
from crossgrain.sparse.folds import (
    Fold,
    Limits,
    fold_limits,
    make_folds,
    restrict,
    sample_for_search,
)
from crossgrain.sparse.training import Training, predictions_of
from crossgrain.sparse.verdict import combined_p_value, paired_p_value

# The sparsest model wins whose error is within one standard error, and this share, of the least.
_TOLERANCE = 0.005
_BLOCK_CELLS = 500_000


@saved("cross-validation")
@dataclass(frozen=True)
class CrossValidation:
    """What cross-validation found. Errors are mean squared errors, or log losses for classes.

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
            scores = self.limits[fold].applied(training.features_of(rows)) @ flat
            scores = scores.reshape(len(rows), *intercepts.shape) + intercepts
            predictions = predictions_of(scores, training.n_classes)
            total += training.weights_of(rows) @ training.losses(rows, predictions, len(training))
        return FoldPath(coefs, intercepts, total / training.weights_of(test).sum())

    def pool(self, errors: Floats) -> tuple[Floats, Floats]:
        """The mean over the folds, which are the first axis, and its standard error."""
        shares = np.array([self.training.weights_of(fold.test).sum() for fold in self.folds])
        shares /= shares.sum()
        mean = shares @ errors
        return mean, np.sqrt(shares @ (errors - mean) ** 2 / ((len(shares) - 1) or np.nan))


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
    if significance is not None and not 0 < significance <= 1:
        raise InputError(f"significance must be above 0 and at most 1, not {significance!r}.")
    folds = make_folds(cv, training, random)
    sample, rows = sample_for_search(training, random)
    sampled = restrict(folds, rows, len(training))
    if len(sampled) < len(folds):
        sample, sampled = training, folds
    split = Split(sample, sampled, fold_limits(sample, sampled))
    curves = search(split)

    shape = len(curves), max(len(curve.alphas) for curve in curves)
    alphas, errors, deviations = np.full((3, *shape), np.nan)
    for row, curve in enumerate(curves):
        reached = row, slice(len(curve.alphas))
        alphas[reached] = curve.alphas
        errors[reached], deviations[reached] = split.pool(np.array([f.errors for f in curve.folds]))
    row, column = best = point or _choose(errors, deviations, curves, split)

    constants = [sample.constant_prediction(fold.train) for fold in sampled]
    baseline, baseline_deviation = split.pool(
        np.array([_mean_loss(sample, f, c) for f, c in zip(sampled, constants, strict=True)])
    )
    models = [(path.coefs[column], path.intercepts[column]) for path in curves[row].folds]
    predictions, paired = _out_of_fold(training, folds, split.limits, models, constants)
    better = bool(errors[best] < baseline * (1 - 1e-6))
    p_value = combined_p_value(paired, sample, random) if better else 1.0

    scale = training.target_scale
    with np.errstate(over="ignore"):  # The squared error of a huge target may not fit a float.
        return CrossValidation(
            l1_ratios=np.array([curve.l1_ratio for curve in curves]),
            alphas=alphas * scale,
            errors=errors * scale * scale,
            standard_errors=deviations * scale * scale,
            best=best,
            baseline_error=float(baseline) * scale * scale,
            baseline_standard_error=float(baseline_deviation) * scale * scale,
            p_value=p_value,
            beats_baseline=better and p_value <= (significance or 1),
            predictions=predictions * scale + training.target_mean,
            n_folds=len(folds),
            n_rows=len(sample),
        )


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
    errors = errors + np.nan_to_num(split.pool((by_fold - by_fold[-1]).T)[1])[:, None]
    least = np.nanargmin(errors)
    slack = np.fmin(deviations.flat[least], _TOLERANCE * errors.flat[least])
    near = errors <= errors.flat[least] + slack

    def n_groups(point: tuple[int, int]) -> int:
        coefs = (fold.coefs[point[1]] for fold in curves[point[0]].folds)
        return sum(len(np.unique(split.training.groups[np.nonzero(coef)[0]])) for coef in coefs)

    points = [(row, int(own.argmax())) for row, own in enumerate(near) if own.any()]
    return min(points, key=n_groups)


def _mean_loss(training: Training, fold: Fold, prediction: Floats) -> float:
    losses = training.losses(fold.test, prediction, len(training))
    return float(np.average(losses, weights=training.weights_of(fold.test)))


def _out_of_fold(
    training: Training,
    folds: list[Fold],
    limits: list[Limits],
    models: list[tuple[Floats, Floats]],
    constants: list[Floats],
) -> tuple[Floats, float]:
    """Predict every tested row, and test the model's losses against the constant's."""
    n_rows = len(training)
    sums = np.zeros((n_rows, training.n_classes) if training.n_classes else n_rows)
    gains, times = np.zeros((2, n_rows))
    for (_, test), limit, (coef, intercept), constant in zip(
        folds, limits, models, constants, strict=True
    ):
        scores = limit.applied(training.features_of(test)) @ coef + intercept
        predicted = predictions_of(scores, training.n_classes)
        sums[test] += predicted
        times[test] += 1
        gains[test] += training.losses(test, constant, n_rows)
        gains[test] -= training.losses(test, predicted, n_rows)
    tested = np.flatnonzero(times)
    predictions = np.full((training.n_input_rows, *sums.shape[1:]), np.nan)
    predictions[training.rows[tested]] = (sums[tested].T / times[tested]).T
    gains = gains[tested] / times[tested] * training.weights_of(tested)
    units = None if training.units is None else training.units[tested]
    return predictions, paired_p_value(gains, units)
