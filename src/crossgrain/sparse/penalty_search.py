"""Trace the group lasso's paths on the folds, a stretch of penalties at a time."""

from dataclasses import fields
from typing import NamedTuple

import numpy as np

from crossgrain.core.arrays import Floats
from crossgrain.core.progress import stage
from crossgrain.core.workers import Workers
from crossgrain.sparse.cross_validation import Curve, FoldPath, Split, pool
from crossgrain.sparse.solver import Path, Problem

# Features and targets have a spread near 1, so a smaller covariance is none.
_ROUNDING = 1e-12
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


class PenaltySearch:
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
