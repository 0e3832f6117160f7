"""Time adelie's best mode at the loosest tolerance that passes our check. Runs in its own venv."""

import pickle
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import adelie
import numpy as np

sys.path.append(str(Path(__file__).parents[2]))
from tests.naive.sparse import kkt_violations


def fit_columns(X, y, loss, alphas, irls_slack=1, **options):
    if loss == "multinomial":
        # adelie divides this loss by the number of classes.
        glm, alphas = adelie.glm.multinomial(np.eye(y.max() + 1)[y]), alphas / (y.max() + 1)
    else:
        glm = adelie.glm.gaussian(y) if loss == "squared" else adelie.glm.binomial(y)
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


def measure(fit, X, y, groups, loss, alphas, target, patience):
    """Tighten the tolerance until the path is accurate, or until a run outlasts `patience`."""
    sizes = np.bincount(groups)
    options = {"groups": np.cumsum(sizes) - sizes, "penalty": np.sqrt(sizes), "max_iters": 10**8}
    options |= {"early_exit": False, "progress_bar": False}

    def timed(tol):
        start = time.perf_counter()

        def out_of_time(_):
            return time.perf_counter() - start > patience

        result = fit(X, y, loss, alphas, tol=tol, exit_cond=out_of_time, **options)
        return time.perf_counter() - start, *result

    def attempt(tol):
        seconds, coefs, intercepts = timed(tol)
        if coefs.shape[0] < len(alphas):
            return seconds, np.inf
        coefs = coefs.toarray().reshape(len(alphas), X.shape[1], -1)
        path = SimpleNamespace(alphas=alphas, coefs=coefs, intercepts=np.array(intercepts))
        return seconds, float(kkt_violations(path, X, y, groups, loss).max())

    # Its tolerance bounds a squared change, so the violation goes as the square root.
    tol = 1e-9
    seconds, violation = attempt(tol)
    while target < violation < np.inf and tol > 1e-20:
        tol *= np.clip((target / violation) ** 2, 1e-3, 0.5)
        seconds, violation = attempt(tol)
    while violation < target / 2 and tol < 1e-3 and (looser := attempt(3 * tol))[1] <= target:
        tol, (seconds, violation) = 3 * tol, looser
    for _ in range(min(int(1 / seconds), 8)):
        seconds = min(seconds, timed(tol)[0])
    mode = fit.__name__.removeprefix("fit_").replace("_", " ")
    return {"seconds": seconds, "violation": violation, "mode": mode}


def main(file, loss, target, patience, result):
    arrays = np.load(file)
    X, y, groups, alphas = (arrays[name] for name in ("X", "y", "groups", "alphas"))
    X, runs = np.asfortranarray(X), []
    target, patience = float(target), float(patience)
    modes = [fit_gram] * (loss == "squared" and X.shape[1] <= 5000) + [fit_columns]
    for fit in modes + [fit_columns_with_few_reweightings] * (loss == "logistic"):
        runs.append(measure(fit, X, y, groups, loss, alphas, target, patience))
        if runs[-1]["violation"] <= target:
            patience = runs[-1]["seconds"]
    best = min(runs, key=lambda run: (run["violation"] > target, run["seconds"]))
    Path(result).write_bytes(pickle.dumps(best))


if __name__ == "__main__":
    main(*sys.argv[1:])
