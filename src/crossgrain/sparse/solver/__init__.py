"""The sparse group lasso for squared, logistic and multinomial loss.

docs/methods/solver.md gives the method. From the outside in:

- `problem` is what callers hold. It prepares a `design` and a `response`, and gives `results`.
- `walk` drives the kernels along a path, on the arrays of `state`.
- `continuation` is their main loop. It starts from a `prediction`, replaces the `losses` by a
  `quadratic` model, and lets `screening` choose the groups to work on.
- `blocks` and `newton` (with `face` and `preconditioner`) minimise model plus `penalty`.
- `products` and `algebra` do the arithmetic.
"""

from crossgrain.sparse.solver.losses import LOSSES
from crossgrain.sparse.solver.problem import MAX_ITER, Problem, minimise_quadratic
from crossgrain.sparse.solver.results import Path

__all__ = ["LOSSES", "MAX_ITER", "Path", "Problem", "minimise_quadratic"]
