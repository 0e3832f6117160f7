"""Format 1 of the groups of columns."""

from collections.abc import Callable
from functools import partial
from typing import Any

from crossgrain.groups import FeatureGroups
from crossgrain.saving.objects import restore

BUILDERS: dict[str, Callable[..., Any]] = {
    "FeatureGroups": partial(restore, FeatureGroups),
}
