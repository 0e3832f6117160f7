"""One shared offset to a baseline's log-probabilities, fitted to some rows.

A baseline has a line per row, but lies in memory class by class: NumPy is many times slower along
a short axis.
"""

import numpy as np

from crossgrain.core.arrays import Codes, Floats, Ints


def take_rows(baseline: Floats, rows: Ints) -> Floats:
    return baseline.T.take(rows, axis=1).T


def fit_offset(baseline: Floats, labels: Codes, weights: Floats) -> tuple[Floats, float]:
    """Return the class factors that lower the rows' log loss most, and that drop in nats.

    Newton's method, with short steps since a class that never occurs has no finite optimum.
    """
    n_classes = baseline.shape[1]
    observed = np.bincount(labels, weights, n_classes)
    factors = np.ones(n_classes)
    for _ in range(25):
        shares = shifted(baseline, factors).T
        weighted = shares * weights
        expected, products = weighted.sum(axis=1), weighted @ shares.T
        curvature = np.diag(expected * (1 + 1e-9) + 1e-300) - products
        step = np.linalg.solve(curvature, observed - expected)
        if step @ (observed - expected) < 1e-3:
            break
        step -= step.max()
        factors *= np.exp(step / max(1.0, -step.min() / 1.5))
        factors /= factors.max()
    drop = observed @ np.log(factors) - weights @ np.log(baseline @ factors)
    return factors, max(0.0, float(drop))


def shifted(baseline: Floats, factors: Floats) -> Floats:
    """Multiply each class's probability by its factor, and scale to a sum of 1."""
    shares = baseline * factors
    shares /= (baseline @ factors)[..., None]
    return shares
