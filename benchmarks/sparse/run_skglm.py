"""Fit skglm's group lasso at each penalty. Runs in its own venv."""

import pickle
import sys
from pathlib import Path

import numpy as np
from skglm import GeneralizedLinearEstimator
from skglm.datafits import LogisticGroup, QuadraticGroup
from skglm.penalties import WeightedGroupL2
from skglm.solvers import GroupBCD


def main(file, loss, result):
    arrays = np.load(file)
    X, y, sizes = arrays["X"], arrays["y"], np.bincount(arrays["groups"])
    layout = np.append(0, np.cumsum(sizes)).astype(np.int32), np.arange(X.shape[1], dtype=np.int32)
    fits = []
    for alpha in arrays["alphas"]:
        model = GeneralizedLinearEstimator(
            (QuadraticGroup if loss == "squared" else LogisticGroup)(*layout),
            WeightedGroupL2(alpha, np.sqrt(sizes), *layout),
            GroupBCD(tol=1e-6, max_iter=15, max_epochs=2_000, fit_intercept=True),
        ).fit(X, y)
        fits.append((model.coef_.ravel().tolist(), np.ravel(model.intercept_).item()))
    Path(result).write_bytes(pickle.dumps(fits))


if __name__ == "__main__":
    main(*sys.argv[1:])
