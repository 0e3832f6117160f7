"""Format 1 of the groups of columns."""

from collections.abc import Callable
from typing import Any

import numpy as np

from crossgrain.groups import FeatureGroups
from crossgrain.saving.objects import restore


def _groups(**fields: Any) -> Any:
    """Format 1 kept no signs."""
    if "ties_" in fields:
        fields["signs_"] = np.eye(len(fields["ties_"]), dtype=np.int8)
    return restore(FeatureGroups, **fields)


BUILDERS: dict[str, Callable[..., Any]] = {"FeatureGroups": _groups}
