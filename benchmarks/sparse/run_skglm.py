"""Fit skglm's group lasso at each penalty. Runs in its own venv."""

import pickle
import sys
from pathlib import Path

import numpy as np
from skglm.datafits import LogisticGroup, QuadraticGroup
from skglm.penalties import WeightedGroupL2
from skglm.solvers import GroupBCD, GroupProxNewton


def main(file, loss, result):
    arrays = np.load(file)
    X, y, sizes = arrays["X"], arrays["y"], np.bincount(arrays["groups"])
    layout = np.append(0, np.cumsum(sizes)).astype(np.int32), np.arange(X.shape[1], dtype=np.int32)
    if loss == "logistic":
        datafit, solver, y = LogisticGroup, GroupProxNewton, 2 * y - 1
    else:
        datafit, solver = QuadraticGroup, GroupBCD
    fits = []
    for alpha in arrays["alphas"]:
        solution = solver(tol=1e-8, max_iter=50, fit_intercept=True).solve(
            np.asfortranarray(X),
            y,
            datafit(*layout),
            WeightedGroupL2(alpha, np.sqrt(sizes), *layout),
        )[0]
        fits.append((solution[:-1].tolist(), float(solution[-1])))
    Path(result).write_bytes(pickle.dumps(fits))


if __name__ == "__main__":
    main(*sys.argv[1:])
