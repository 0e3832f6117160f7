"""Group-sparse linear models: the design matrix, the solver, group LARS and model selection."""

from crossgrain.sparse.group_lars import GroupLars
from crossgrain.sparse.group_lasso import GroupLasso, LogisticGroupLasso
from crossgrain.sparse.group_lasso_cv import GroupLassoCV, LogisticGroupLassoCV
from crossgrain.sparse.path import group_lasso_path

__all__ = [
    "GroupLars",
    "GroupLasso",
    "GroupLassoCV",
    "LogisticGroupLasso",
    "LogisticGroupLassoCV",
    "group_lasso_path",
]
