"""The sparse group lasso for squared, logistic and multinomial loss.

From the outside in: `problem` is what callers hold, and `design` prepares its matrix. The rest
are kernels. `continuation` moves from one penalty to the next and replaces the `losses` by a
`quadratic` model, which `blocks` and `newton` minimise together with the `penalty`, while
`screening` keeps most groups out of that work. docs/methods/solver.md gives the method.
"""

from crossgrain.sparse.solver.problem import MAX_ITER, Problem
from crossgrain.sparse.solver.results import Path
from crossgrain.sparse.solver.walk import LOSSES

__all__ = ["LOSSES", "MAX_ITER", "Path", "Problem"]
