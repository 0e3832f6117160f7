"""What the solver returns: the fits along a path, and whether they converged."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from crossgrain.core.arrays import Floats, Ints, Mask
from crossgrain.core.errors import InputError


@dataclass(frozen=True, repr=False, eq=False)
class Path:
    """The fits along a sequence of penalties.

    Attributes
    ----------
    alphas
        The penalties.
    coefs
        Shape (n_alphas, n_columns), with a last axis of classes for multinomial loss.
    intercepts
        Shape (n_alphas,), with a last axis of classes, which sums to zero, for multinomial loss.
    violations
        The worst violation of the optimality conditions, relative to α·√p_g. It is infinite where
        unpenalised groups separate the classes.
    converged
        Whether that violation is within `tol`.
    n_iter
        The passes made over the groups in use.
    explained
        The share of the deviance that each fit explains on its own rows: R² for squared loss.
    """

    alphas: Floats
    coefs: Floats
    intercepts: Floats
    violations: Floats
    converged: Mask
    n_iter: Ints
    explained: Floats

    def linear_predictor(self, X: Any) -> Floats:
        """Return X·coef + intercept for every penalty, with shape (n_rows, n_alphas, ...)."""
        X = np.asarray(X, float)
        if X.shape[1:] != self.coefs.shape[1:2]:
            raise InputError(f"X must have {self.coefs.shape[1]:,} columns, not shape {X.shape}.")
        return np.tensordot(X, self.coefs, (1, 1)) + self.intercepts

    def warn_if_unconverged(self) -> None:
        """Raise scikit-learn's `ConvergenceWarning` if any fit missed its tolerance."""
        if self.converged.all():
            return
        from sklearn.exceptions import ConvergenceWarning

        worst = np.argmax(self.violations)
        cause = (
            f"the KKT violation is {self.violations[worst]:.2g} at alpha={self.alphas[worst]:.3g}. "
            "Raise max_iter, tol or the smallest alpha."
        )
        if self.violations[worst] == np.inf:
            cause = "the classes are separated, so unpenalised coefficients grow without end."
        warnings.warn(
            f"The solver did not converge at {np.sum(~self.converged)} of {len(self.alphas)} "
            f"penalties: {cause}",
            ConvergenceWarning,
            stacklevel=3,
        )

    def __repr__(self) -> str:
        used = self.coefs.reshape(*self.coefs.shape[:2], -1).any(axis=2).sum(axis=1)
        missed = np.sum(~self.converged)
        return (
            f"Path({len(self.alphas)} alphas from {self.alphas[0]:.3g} to {self.alphas[-1]:.3g}, "
            f"{used[0]} to {used[-1]} of {self.coefs.shape[1]} columns in use, "
            f"{f'{missed} not converged' if missed else 'converged'})"
        )
