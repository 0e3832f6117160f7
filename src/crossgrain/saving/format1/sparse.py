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
from crossgrain.sparse.design import Feature
from crossgrain.sparse.plots import GroupPath
from crossgrain.sparse.validation import CrossValidation

BUILDERS: dict[str, Callable[..., Any]] = {
    "GroupLars": partial(restore, GroupLars),
    "GroupLasso": partial(restore, GroupLasso),
    "GroupLassoCV": partial(restore, GroupLassoCV),
    "LogisticGroupLasso": partial(restore, LogisticGroupLasso),
    "LogisticGroupLassoCV": partial(restore, LogisticGroupLassoCV),
    "sparse.design.Feature": Feature,
    "sparse.plots.GroupPath": GroupPath,
    "sparse.validation.CrossValidation": CrossValidation,
}
