"""Group-sparse linear models: the design matrix, the solver, group LARS and model selection."""

from crossgrain.sparse.fixed import GroupLasso, LogisticGroupLasso
from crossgrain.sparse.path import group_lasso_path
from crossgrain.sparse.stepwise import GroupLars
from crossgrain.sparse.tuned import GroupLassoCV, LogisticGroupLassoCV

__all__ = [
    "GroupLars",
    "GroupLasso",
    "GroupLassoCV",
    "LogisticGroupLasso",
    "LogisticGroupLassoCV",
    "group_lasso_path",
]
