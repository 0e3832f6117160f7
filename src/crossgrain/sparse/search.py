"""Trace the group lasso's cross-validation curves, a stretch at a time, until each has turned.

Small penalties cost the most and seldom win, so a path goes on only while its error still falls.
Each fold's penalties are shares of its own largest one: a grid made from all rows would carry a
little of the held-out targets into the fold's fit.
"""

from typing import NamedTuple

import numpy as np

from crossgrain.core.arrays import Floats
from crossgrain.core.progress import stage
from crossgrain.core.workers import Workers
from crossgrain.sparse.solver import Path, Problem
from crossgrain.sparse.validation import Curve, FoldPath, Split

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


class Shared(NamedTuple):
    split: Split
    problem: Problem
    tol: float


class Stretch(NamedTuple):
    """A task: go on from `start` along `grid`, which holds penalties or shares of the largest."""

    fold: int
    l1_ratio: float
    grid: Floats
    relative: bool
    start: Path | None


def trace_curves(
    split: Split,
    problem: Problem,
    l1_ratios: list[float],
    alphas: Floats | None,
    tol: float,
    n_jobs: int | None,
) -> list[Curve]:
    """Return a curve for each ratio: over all of `alphas`, or as far as it pays."""
    stretches = (
        [alphas] if alphas is not None else np.array_split(_SHARES, len(_SHARES) // _STRETCH)
    )
    folds = range(len(split.folds))
    pieces: dict[float, list[list[FoldPath]]] = {ratio: [[] for _ in folds] for ratio in l1_ratios}
    starts: dict[tuple[int, float], Path] = {}
    going = list(l1_ratios)
    n_jobs = n_jobs if split.training.matrix.size >= _MIN_CELLS_FOR_THREADS else 1
    with (
        stage("Cross-validating", len(stretches) * len(going) * len(folds)) as advance,
        Workers(Shared(split, problem, tol), n_jobs) as workers,
    ):
        for grid in stretches:
            tasks = [
                Stretch(fold, ratio, grid, alphas is None, starts.get((fold, ratio)))
                for ratio in going
                for fold in folds
            ]
            results = workers.map(_fit_stretch, tasks, advance)
            for task, (path, scored) in zip(tasks, results, strict=True):
                starts[task.fold, task.l1_ratio] = path
                pieces[task.l1_ratio][task.fold].append(scored)
            going = [ratio for ratio in going if _still_falls(split, pieces[ratio])]
            if not going:
                break
    curves = []
    for ratio, by_fold in pieces.items():
        paths = [FoldPath(*map(np.concatenate, zip(*parts, strict=True))) for parts in by_fold]
        grid = _SHARES * largest_alpha(problem, ratio) if alphas is None else alphas
        curves.append(Curve(ratio, grid[: len(paths[0].errors)], paths))
    return curves


def largest_alpha(problem: Problem, l1_ratio: float) -> float:
    """A positive penalty at which every penalised group is zero."""
    return problem.alpha_max(l1_ratio) or 1.0


def _fit_stretch(shared: Shared, task: Stretch) -> tuple[Path, FoldPath]:
    left_out = np.ones(len(shared.split.training), dtype=bool)
    left_out[shared.split.folds[task.fold].train] = False
    problem = shared.problem.without(np.flatnonzero(left_out))
    alphas = task.grid * largest_alpha(problem, task.l1_ratio) if task.relative else task.grid
    path = problem.path(alphas, task.l1_ratio, tol=shared.tol, start=task.start)
    return path, shared.split.score(task.fold, path.coefs, path.intercepts)


def _still_falls(split: Split, by_fold: list[list[FoldPath]]) -> bool:
    errors = np.array([np.concatenate([part.errors for part in parts]) for parts in by_fold])
    mean = split.pool(errors)[0]
    least = mean.min()
    patience = _PATIENCE_IF_RISEN if mean[-1] > least * (1 + _RISE) else _PATIENCE
    return bool(least < mean[:-patience].min(initial=np.inf) * (1 - _MIN_PROGRESS))
