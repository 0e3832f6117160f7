"""Time adelie's best mode at the loosest tolerance that passes our check. Runs in its own venv.

A mode is a way to fit, a precision and a screening rule. Single precision is often the fastest.
Its one thread is timed on the CPU clock, so that a busy machine does not count against it.
"""

import logging
import pickle
import sys
import time
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple

import adelie
import numpy as np

sys.path.append(str(Path(__file__).parents[2]))
from tests.naive.sparse import kkt_violations


class Run(NamedTuple):
    failed: bool
    seconds: float
    violation: float
    tol: float
    mode: tuple
    gap: float


def rank(run):
    return run.failed, run.seconds


def fit_columns(X, y, loss, alphas, irls_slack=1, **options):
    if loss == "multinomial":
        # adelie divides this loss by the number of classes.
        indicators = np.equal.outer(y, np.unique(y)).astype(X.dtype)
        glm, alphas = adelie.glm.multinomial(indicators), alphas / indicators.shape[1]
    elif loss == "cox":
        glm = adelie.glm.cox(np.full_like(y[:, 1], -1), y[:, 1].copy(), y[:, 0].copy())
        options["intercept"] = False
    else:
        name = {"squared": "gaussian", "logistic": "binomial"}.get(loss, loss)
        glm = getattr(adelie.glm, name)(y)
    irls_tol = irls_slack * options["tol"]
    state = adelie.grpnet(X, glm, lmda_path=alphas, irls_tol=irls_tol, **options)
    return state.betas, state.intercepts


def fit_columns_with_few_reweightings(X, y, loss, alphas, **options):
    return fit_columns(X, y, loss, alphas, irls_slack=1e5, **options)


def fit_gram(X, y, loss, alphas, **options):
    means = X.mean(axis=0)
    gram = X.T @ X / len(y) - np.outer(means, means)
    state = adelie.gaussian_cov(gram.T, (y - y.mean()) @ X / len(y), lmda_path=alphas, **options)
    return state.betas, y.mean() - state.betas @ means


def measure(problem, mode, tol, patience):
    """Adjust the tolerance until the path is just accurate, or until a run outlasts `patience`."""
    fit, dtype, rule = mode
    X, y, alphas = (
        np.asarray(array, dtype, order="F") for array in (problem.X, problem.y, problem.alphas)
    )
    sizes = np.bincount(problem.groups)
    options = {"groups": np.cumsum(sizes) - sizes, "penalty": np.sqrt(sizes).astype(dtype)}
    options |= {"early_exit": False, "progress_bar": False, "max_iters": 10**6, "screen_rule": rule}
    # Single precision cannot reach the default tolerance of the update of a group.
    options["newton_tol"] = 1e-5 if dtype == "float32" else 1e-12

    gaps = {}

    def timed(tol):
        start = time.process_time()

        def out_of_time(_):
            return time.process_time() - start > patience

        result = fit(X, y, problem.loss, alphas, tol=tol, exit_cond=out_of_time, **options)
        return time.process_time() - start, *result

    def attempt(tol):
        seconds, coefs, intercepts = timed(tol)
        if coefs.shape[0] < len(alphas):
            return seconds, np.inf
        coefs = coefs.toarray().reshape(len(alphas), X.shape[1], -1).astype(float)
        path = SimpleNamespace(alphas=problem.alphas, coefs=coefs, intercepts=np.array(intercepts))
        violations = kkt_violations(path, problem.X, problem.y, problem.groups, problem.loss)
        # How far its scores are from ours, as a share of their spread. Constants do not count.
        ours = problem.X @ problem.coefs[-1].reshape(X.shape[1], -1)
        gaps[tol] = float(np.std(problem.X @ coefs[-1] - ours) / np.std(ours))
        return seconds, float(violations.max())

    # Its tolerance bounds a squared change, so the violation goes as the square root.
    target = problem.target
    seconds, violation = attempt(tol)
    while target < violation < np.inf and tol > 1e-16:
        tol *= np.clip(0.8 * (target / violation) ** 2, 1e-2, 0.5)
        seconds, violation = attempt(tol)
    while violation < target / 2 and tol < 1e-3 and (looser := attempt(3 * tol))[1] <= target:
        tol, (seconds, violation) = 3 * tol, looser
    for _ in range(min(int(0.6 / seconds), 8) if violation <= target else 0):
        seconds = min(seconds, timed(tol)[0])
    return Run(violation > target, seconds, violation, tol, mode, gaps.get(tol, np.nan))


def main(file, loss, target, patience, result):
    logging.disable()  # A mode that fails logs an error and returns a short path.
    problem = SimpleNamespace(**np.load(file), loss=loss, target=float(target))
    fits = [fit_gram] * (loss == "squared" and problem.X.shape[1] <= 5000)
    fits += [fit_columns_with_few_reweightings] * (loss not in ("squared", "multinomial")) + [
        fit_columns
    ]
    runs = []

    def run(*mode):
        """Start from the best mode's tolerance, and give up when clearly slower than it."""
        best = min(runs, key=rank, default=None)
        if best is None or best.failed:
            runs.append(measure(problem, mode, 1e-10, float(patience)))
        else:
            runs.append(measure(problem, mode, best.tol, 1.3 * best.seconds + 0.01))

    for dtype in ("float32", "float64"):
        for fit in fits:
            run(fit, dtype, "pivot")
    if not min(runs, key=rank).failed:
        run(*min(runs, key=rank).mode[:2], "strong")
    best = min(runs, key=rank)
    name = best.mode[0].__name__.removeprefix("fit_").replace("_", " ")
    summary = best._asdict() | {"tol": float(best.tol), "mode": ", ".join([name, *best.mode[1:]])}
    Path(result).write_bytes(pickle.dumps(summary))


if __name__ == "__main__":
    main(*sys.argv[1:])
