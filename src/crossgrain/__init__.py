"""Find a table's structure in both directions: subgroups of rows and groups of columns.

Names are imported on first use, so that a program pays only for the engines that it calls.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from crossgrain.core import forks  # noqa: F401  (it watches for forks from now on)

if TYPE_CHECKING:
    from crossgrain.additive import AdditiveClassifier, AdditiveRegressor, ColumnGraph
    from crossgrain.comparison import Comparison, compare
    from crossgrain.core.errors import InputError
    from crossgrain.crosscat import CrossCat, Imputer
    from crossgrain.groups import FeatureGroups
    from crossgrain.io import read_table
    from crossgrain.report import Report, analyze
    from crossgrain.saving import load, save
    from crossgrain.sparse import (
        GroupLars,
        GroupLasso,
        GroupLassoCV,
        LogisticGroupLasso,
        LogisticGroupLassoCV,
        group_lasso_path,
    )
    from crossgrain.subgroups import (
        SubgroupClassifier,
        SubgroupDiscovery,
        SubgroupRegressor,
        subgroup_score,
    )

__version__ = "0.2.0"

__all__ = [
    "AdditiveClassifier",
    "AdditiveRegressor",
    "ColumnGraph",
    "Comparison",
    "CrossCat",
    "FeatureGroups",
    "GroupLars",
    "GroupLasso",
    "GroupLassoCV",
    "Imputer",
    "InputError",
    "LogisticGroupLasso",
    "LogisticGroupLassoCV",
    "Report",
    "SubgroupClassifier",
    "SubgroupDiscovery",
    "SubgroupRegressor",
    "analyze",
    "compare",
    "group_lasso_path",
    "load",
    "read_table",
    "save",
    "subgroup_score",
]

_MODULE_OF_NAME = {
    "AdditiveClassifier": "additive",
    "AdditiveRegressor": "additive",
    "ColumnGraph": "additive",
    "Comparison": "comparison",
    "CrossCat": "crosscat",
    "FeatureGroups": "groups",
    "GroupLars": "sparse",
    "GroupLasso": "sparse",
    "GroupLassoCV": "sparse",
    "Imputer": "crosscat",
    "InputError": "core.errors",
    "LogisticGroupLasso": "sparse",
    "LogisticGroupLassoCV": "sparse",
    "Report": "report",
    "SubgroupClassifier": "subgroups",
    "SubgroupDiscovery": "subgroups",
    "SubgroupRegressor": "subgroups",
    "analyze": "report",
    "compare": "comparison",
    "group_lasso_path": "sparse",
    "load": "saving",
    "read_table": "io",
    "save": "saving",
    "subgroup_score": "subgroups",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF_NAME:
        raise AttributeError(f"module 'crossgrain' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"crossgrain.{_MODULE_OF_NAME[name]}"), name)
    return value


def __dir__() -> list[str]:
    return __all__
