"""The normal approximation to a fit: its Hessian, and the evidence that this gives each block.

Features are in single precision, which halves the time of the Hessian. It only steers the steps:
a fit ends where the gradient says.
"""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import lapack

from crossgrain.additive.likelihood import Loss
from crossgrain.core.arrays import Floats, Ints

_ROWS_AT_ONCE = 2048
# This share of its diagonal outweighs the Hessian's rounding.
_RIDGE = 4e-6
# The Hessian is taken again when the rows' curvature has moved by this share.
_MAX_DRIFT = 0.2
# A sample aims at this many times the rows, over the square of the outputs, and at least that many.
_SAMPLE, _LEAST_SAMPLE = 30, 1500
# Any loss is nearly quadratic over a move of coefficients that is shorter than this.
_NEARLY_QUADRATIC = 0.3


class Hessian(NamedTuple):
    """That of a loss with the intercept at its best, at some curvature of the rows.

    `scatter` is its diagonal with the squared residuals in place of the curvature, if asked for.
    """

    curvature: Floats
    means: Floats
    matrix: Floats
    scatter: Floats
    n_outputs: int

    @classmethod
    def of(
        cls, features: np.ndarray, loss: Loss, n_outputs: int, with_scatter: bool = False
    ) -> Self:
        """`features` has a row for each feature."""
        total, squares = loss.curvature.sum(), loss.residual**2
        shares = loss.curvature / total
        means = features @ shares.astype(np.float32)
        ratios = (squares / loss.curvature).astype(np.float32)
        # One class of many hangs on few rows, so a systematic sample by their weight will do.
        n_rows = max(_SAMPLE * len(shares) / n_outputs**2, _LEAST_SAMPLE)
        chances = (n_rows / 2 * (shares + squares / (squares.sum() or 1))).clip(max=1)
        if chances.mean() < 0.5:
            rows = np.flatnonzero(np.diff(np.floor(chances.cumsum() + 0.5), prepend=0))
            features, ratios = features.take(rows, axis=1), ratios[rows]
            shares = shares[rows] / chances[rows]
        roots = np.sqrt(shares).astype(np.float32)
        matrix, scatter = np.zeros((len(means), len(means))), np.zeros(len(means))
        for first in range(0, len(shares), _ROWS_AT_ONCE):
            run = slice(first, first + _ROWS_AT_ONCE)
            scaled = features[:, run] - means[:, None]
            scaled *= roots[run]
            matrix += scaled @ scaled.T
            if with_scatter:
                scatter += np.square(scaled, out=scaled) @ ratios[run]
        matrix *= total
        matrix.flat[:: len(matrix) + 1] *= 1 + _RIDGE
        return cls(loss.curvature, means.astype(float), matrix, total * scatter, n_outputs)

    def at(self, features: np.ndarray, loss: Loss) -> Self:
        """Return this one, unless the curvature has moved too far."""
        drift = np.abs(loss.curvature - self.curvature).sum()
        is_stale = drift > _MAX_DRIFT * loss.curvature.sum()
        return self.of(features, loss, self.n_outputs) if is_stale else self


def unexplained(hessian: Floats, variances: Floats) -> Floats:
    """Each feature's information, less what the features with a prior variance can imitate."""
    used, idle, left = np.flatnonzero(variances), variances == 0, hessian.diagonal().copy()
    if len(used):
        rows, inner = hessian[used], variances[used]
        root = _inverse_root(rows[:, used], 1 / inner)
        imitated = root @ rows[:, idle]
        left[idle] -= np.einsum("ij,ij->j", imitated, imitated)
        left[used] = (1 - np.einsum("ij,ij->j", root, root) / inner) / inner
    return np.maximum(left, 1e-12 * hessian.diagonal().max() + 1e-100)


def prune(
    hessian: Floats,
    variances: Floats,
    coef: Floats,
    blocks: Ints,
    costs: Floats,
    deviance: Callable[[Floats], float] | None,
) -> Floats:
    """Zero, weakest first, the blocks whose evidence is below their cost. The others make up.

    The evidence is the Savage–Dickey ratio. The quadratic sees none in a block that parts the
    classes, so over a long move the `deviance` of some coefficients has the last word.
    """
    root = _inverse_root(hessian, 1 / variances)
    covariance = root.T @ root
    starts = np.flatnonzero(np.diff(blocks, prepend=-1))
    root = _inverse_root(covariance * (blocks[:, None] == blocks), 0)
    evidence = (root @ coef) ** 2 - np.log(variances * root.diagonal() ** 2)
    surpluses, ends = np.add.reduceat(evidence, starts) - costs[blocks[starts]], [*starts[1:], None]
    kept = np.ones(len(coef), bool)
    for at in np.argsort(surpluses, kind="stable")[: np.count_nonzero(surpluses < 0)]:
        span = slice(starts[at], ends[at])
        root = _inverse_root(covariance[span, span], 0)
        pull, own = root @ covariance[span], root @ coef[span]
        new, rise = coef - own @ pull, own @ own
        new[span] = 0
        if deviance and coef[span] @ coef[span] > _NEARLY_QUADRATIC**2:
            rise = deviance(new) - deviance(coef) + (new**2 - coef**2) @ (1 / variances)
        if rise - np.log(variances[span] * root.diagonal() ** 2).sum() < costs[blocks[span][0]]:
            coef, kept[span] = new, False
            covariance -= np.dot(pull.T, pull.copy())
    return coef * kept


def _inverse_root(matrix: Floats, ridge: Floats | float) -> Floats:
    """The inverse of the lower Cholesky factor of a matrix, with `ridge` added to its diagonal."""
    matrix = np.array(matrix.T, order="F")
    matrix.flat[:: len(matrix) + 1] += ridge
    factor = lapack.dpotrf(matrix, lower=True, overwrite_a=True)[0]
    return lapack.dtrtri(factor, lower=True, overwrite_c=True)[0]
