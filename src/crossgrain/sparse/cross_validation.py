"""Trace paths on the folds, choose a point on them, and judge it against a constant."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import numpy as np

from crossgrain.core.arrays import Floats
from crossgrain.core.errors import InputError
from crossgrain.core.progress import stage
from crossgrain.core.records import require_indices, require_shape, saved
from crossgrain.core.workers import Workers
from crossgrain.sparse.folds import (
    Fold,
    Limits,
    fold_limits,
    make_folds,
    sample_for_search,
    search_size,
)
from crossgrain.sparse.null_test import combined_p_value, paired_p_value
from crossgrain.sparse.solver import Path, Problem
from crossgrain.sparse.training import Outcomes, Training

# The sparsest model wins whose error is within one standard error, and this share, of the least.
_TOLERANCE = 0.005
# Features and targets have a spread near 1, so a smaller covariance is none.
_ROUNDING = 1e-12
_BLOCK_CELLS = 500_000
_STRETCH = 8
_SHARES = np.geomspace(1, 1e-4, 1 + 6 * _STRETCH)
# A path stops when this many points have not cut the error by this share. Collinear features can
# pay off after a long plateau, so only an error that has risen again ends it sooner.
_PATIENCE = 12
_MIN_PROGRESS = 1e-3
_PATIENCE_IF_RISEN = 4
_RISE = 0.02
# Below this many cells, threads cost more than they gain.
_MIN_CELLS_FOR_THREADS = 20_000
# Folds stay prepared between stretches if together they hold at most this many cells.
_MAX_KEPT_CELLS = 100_000_000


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
            scores = self.limits[fold].applied(training.features_of(rows)) @ flat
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
        limit.applied(training.features_of(test)) @ path.coefs[column] + path.intercepts[column]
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
    predictions, paired = _out_of_fold(training, folds, scores, constants)
    better = bool(tried.errors[tried.best] < baseline * (1 - 1e-6))
    p_value = combined_p_value(paired, features, random) if better else 1.0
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
    errors = (
        errors
        + np.nan_to_num(pool(split.training, split.folds, (by_fold - by_fold[-1]).T)[1])[:, None]
    )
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
) -> tuple[Floats, float]:
    """Predict every tested row, and test the model's losses against the constant's."""
    n_rows, n_classes = len(training), training.family.n_classes
    sums = np.zeros((n_rows, n_classes) if n_classes else n_rows)
    gains, times = np.zeros((2, n_rows))
    for (_, test), own, constant in zip(folds, scores, constants, strict=True):
        sums[test] += training.family.predict(training.with_offset(test, own))
        times[test] += 1
        gains[test] += training.errors(test, constant) - training.errors(test, own)
    tested = np.flatnonzero(times)
    predictions = np.full((training.n_input_rows, *sums.shape[1:]), np.nan)
    predictions[training.rows[tested]] = (sums[tested].T / times[tested]).T
    gains = gains[tested] / times[tested] * training.weights_of(tested)
    return predictions, paired_p_value(gains, training, tested)


class Stretch(NamedTuple):
    """A task: go on from `start` along `grid`, which holds penalties or shares of the largest.

    A `fold` of None stands for all rows.
    """

    fold: int | None
    l1_ratio: float
    grid: Floats
    relative: bool
    start: Path | None


class Problems:
    """The solver's problem for all rows of a split, and for the training rows of each fold."""

    def __init__(self, split: Split, orthonormalize: bool, tol: float) -> None:
        self.split, self.tol, self._orthonormalize = split, tol, orthonormalize
        self._kept: dict[int | None, Problem] = {None: split.training.problem(orthonormalize)}

    def of(self, fold: int | None) -> Problem:
        if fold is None or fold in self._kept:
            return self._kept[fold]
        training, rows = self.split.training, self.split.folds[fold].train
        if np.array_equal(training.own_target(rows), training.target[rows]):
            problem = self.of(None).without(np.delete(np.arange(len(training)), rows))
        else:
            problem = training.alone(rows).problem(self._orthonormalize)
        if len(self.split.folds) * training.matrix.size <= _MAX_KEPT_CELLS:
            self._kept[fold] = problem
        return problem

    def free_folds(self) -> None:
        self._kept = {None: self.of(None)}


class Search:
    """Traces the group lasso's curves, a stretch at a time, until each has turned.

    Small penalties cost the most and seldom win. Each fold's penalties are shares of its own
    largest one: a grid made from all rows would carry a little of the held-out targets into it.
    """

    def __init__(
        self,
        l1_ratios: list[float],
        alphas: Floats | None,
        orthonormalize: bool,
        tol: float,
        n_jobs: int | None,
    ) -> None:
        self._l1_ratios, self._alphas, self._n_jobs = l1_ratios, alphas, n_jobs
        self._orthonormalize, self._tol = orthonormalize, tol
        self._whole: list[Path] = []

    def trace(self, split: Split) -> list[Curve]:
        """Return a curve for each ratio: over all of `alphas`, or as far as it pays."""
        alphas, going = self._alphas, self._l1_ratios
        self.problems = Problems(split, self._orthonormalize, self._tol)
        grids = np.array_split(_SHARES, len(_SHARES) // _STRETCH) if alphas is None else [alphas]
        pieces: dict[float, list[list[FoldPath]]] = {r: [[] for _ in split.folds] for r in going}
        starts: dict[tuple[int | None, float], Path] = {}
        # A lone ratio is sure to be chosen, and its path on all rows evens out the threads' loads.
        folds: list[int | None] = [*[None] * (len(going) == 1), *range(len(split.folds))]
        n_jobs = self._n_jobs if split.training.matrix.size >= _MIN_CELLS_FOR_THREADS else 1
        with (
            stage("Cross-validating", len(grids) * len(going) * len(folds)) as advance,
            Workers(self.problems, n_jobs) as workers,
        ):
            for grid in grids:
                tasks = [
                    Stretch(fold, ratio, grid, alphas is None, starts.get((fold, ratio)))
                    for ratio in going
                    for fold in folds
                ]
                results = workers.map(_fit_stretch, tasks, advance)
                for task, (path, scored) in zip(tasks, results, strict=True):
                    starts[task.fold, task.l1_ratio] = path
                    if task.fold is None or scored is None:
                        self._whole.append(path)
                    else:
                        pieces[task.l1_ratio][task.fold].append(scored)
                going = [ratio for ratio in going if _still_falls(split, pieces[ratio])]
                if not going:
                    break
        self.problems.free_folds()
        curves = []
        for ratio, by_fold in pieces.items():
            paths = [FoldPath(*map(np.concatenate, zip(*parts, strict=True))) for parts in by_fold]
            top = largest_alpha(self.problems.of(None), ratio)
            grid = _SHARES * top if alphas is None else alphas
            curves.append(Curve(ratio, grid[: len(paths[0].errors)], paths))
        return curves

    def whole_path(self, l1_ratio: float, alphas: Floats) -> Path:
        """The fits on all rows of the split, at the first few penalties of a curve."""
        if not self._whole:
            return self.problems.of(None).path(alphas, l1_ratio, tol=self._tol)
        return leading(self._whole, len(alphas))


def leading(pieces: list[Path], count: int) -> Path:
    """The first `count` fits of a path that comes in pieces."""
    by_field = ([getattr(piece, field.name) for piece in pieces] for field in fields(Path))
    return Path(*(np.concatenate(parts)[:count] for parts in by_field))


def largest_alpha(problem: Problem, l1_ratio: float) -> float:
    """A positive penalty at which every penalised group is zero."""
    top = problem.alpha_max(l1_ratio)
    return top if top > _ROUNDING else 1.0


def _fit_stretch(problems: Problems, task: Stretch) -> tuple[Path, FoldPath | None]:
    problem = problems.of(task.fold)
    alphas = task.grid * largest_alpha(problem, task.l1_ratio) if task.relative else task.grid
    path = problem.path(alphas, task.l1_ratio, tol=problems.tol, start=task.start)
    if task.fold is None:
        return path, None
    return path, problems.split.score(task.fold, path.coefs, path.intercepts)


def _still_falls(split: Split, by_fold: list[list[FoldPath]]) -> bool:
    errors = np.array([np.concatenate([part.errors for part in parts]) for parts in by_fold])
    mean = pool(split.training, split.folds, errors)[0]
    least = mean.min()
    patience = _PATIENCE_IF_RISEN if mean[-1] > least * (1 + _RISE) else _PATIENCE
    return bool(least < mean[:-patience].min(initial=np.inf) * (1 - _MIN_PROGRESS))
