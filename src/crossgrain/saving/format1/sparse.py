"""Format 1 of the linear models."""

from collections.abc import Callable
from functools import partial
from typing import Any

from crossgrain.saving.objects import restore
from crossgrain.sparse import (
    GroupLars,
    GroupLasso,
    GroupLassoCV,
    LogisticGroupLasso,
    LogisticGroupLassoCV,
)
from crossgrain.sparse.cross_validation import CrossValidation
from crossgrain.sparse.design import Feature
from crossgrain.sparse.plots import GroupPath

BUILDERS: dict[str, Callable[..., Any]] = {
    "GroupLars": partial(restore, GroupLars),
    "GroupLasso": partial(restore, GroupLasso),
    "GroupLassoCV": partial(restore, GroupLassoCV),
    "LogisticGroupLasso": partial(restore, LogisticGroupLasso),
    "LogisticGroupLassoCV": partial(restore, LogisticGroupLassoCV),
    "sparse.design.Feature": lambda n_wild, **fields: Feature(n_outliers=n_wild, **fields),
    "sparse.plots.GroupPath": GroupPath,
    "sparse.validation.CrossValidation": CrossValidation,
}
