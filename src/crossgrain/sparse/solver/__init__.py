"""The sparse group lasso for any family of losses.

docs/methods/solver.md gives the method. From the outside in:

- `problem` is what callers hold. It has a `prepared` matrix and a `response`, and gives `results`.
- `state` sets up the kernels' arrays, and `stops` drives them along a path.
- `continuation` is their main loop. From a `warm_start`, it replaces the `loss` by a `quadratic`
  model, and lets `screening` choose the groups to work on.
- `blocks` and `newton` (with `active_set` and `preconditioner`) minimise model plus `penalty`.
- `products` and `algebra` do the arithmetic.
"""

from crossgrain.sparse.solver.problem import MAX_ITER, Problem, minimise_quadratic
from crossgrain.sparse.solver.results import Path

__all__ = ["MAX_ITER", "Path", "Problem", "minimise_quadratic"]
