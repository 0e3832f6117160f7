"""The normal approximation to a fit: its Hessian, and the evidence that this gives each block.

Features are in single precision, which halves the time of the Hessian. It only steers the steps:
a fit ends where the gradient says.
"""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import lapack

from crossgrain.core.arrays import Floats, Ints

_ROWS_AT_ONCE = 2048
# This share of its diagonal outweighs the Hessian's rounding.
_RIDGE = 4e-6
# The Hessian is taken again when the rows' curvature has moved by this share.
_MAX_DRIFT = 0.2
# Any loss is nearly quadratic over a move of coefficients that is shorter than this.
_NEARLY_QUADRATIC = 0.3


class Hessian(NamedTuple):
    """That of a loss with the intercept at its best, at some curvature of the rows."""

    curvature: Floats
    means: Floats
    matrix: Floats

    @classmethod
    def of(cls, features: np.ndarray, curvature: Floats) -> Self:
        """`features` has a row for each feature."""
        shares = (curvature / (total := curvature.sum())).astype(np.float32)
        means, roots = features @ shares, np.sqrt(shares)
        matrix = np.zeros((len(means), len(means)))
        for first in range(0, len(shares), _ROWS_AT_ONCE):
            scaled = features[:, first : first + _ROWS_AT_ONCE] - means[:, None]
            scaled *= roots[first : first + _ROWS_AT_ONCE]
            matrix += scaled @ scaled.T
        matrix *= total
        matrix.flat[:: len(matrix) + 1] *= 1 + _RIDGE
        return cls(curvature, means.astype(float), matrix)

    def has_drifted(self, curvature: Floats) -> bool:
        return bool(np.abs(curvature - self.curvature).sum() > _MAX_DRIFT * curvature.sum())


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
    rise_between: Callable[[Floats, Floats], float] | None,
) -> Floats:
    """Zero, weakest first, the blocks whose evidence is below their cost. The others make up.

    The evidence is the Savage–Dickey ratio. The quadratic sees none in a block that parts the
    classes, so for a long move `rise_between` two vectors of coefficients asks the loss itself.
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
        if rise_between and coef[span] @ coef[span] > _NEARLY_QUADRATIC**2:
            rise = rise_between(coef, new) + (new**2 - coef**2) @ (1 / variances)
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
