"""The migration from format 1, which named each class by the module that it then stood in.

Each file here maps an engine's old names to functions that take the old fields as keywords, and
return today's object. Inner objects are built first.
"""

from importlib import import_module
from typing import Any

from crossgrain.saving import objects

_ENGINE_OF_ESTIMATOR = {
    "CrossCat": "crosscat",
    "FeatureGroups": "groups",
    "GroupLars": "sparse",
    "GroupLasso": "sparse",
    "GroupLassoCV": "sparse",
    "LogisticGroupLasso": "sparse",
    "LogisticGroupLassoCV": "sparse",
    "SubgroupClassifier": "subgroups",
    "SubgroupDiscovery": "subgroups",
    "SubgroupRegressor": "subgroups",
}


def class_of(name: str) -> Any:
    """Find what builds the object that format 1 called `name`."""
    if name.startswith("sklearn."):
        return objects.class_of(_foreign_tag(name))
    short = name.removeprefix("crossgrain.")
    engine = _ENGINE_OF_ESTIMATOR.get(short, short.partition(".")[0])
    if engine in ("table", *_ENGINE_OF_ESTIMATOR.values()):
        builders = import_module(f"{__name__}.{engine}").BUILDERS
        if short in builders:
            return builders[short]
    raise objects.unknown_class(name)


def build(name: str, fields: dict[str, Any]) -> Any:
    """Build today's object from the fields of format 1, and check it."""
    if name.startswith("sklearn."):
        return objects.build(_foreign_tag(name), fields)
    return objects.checked(class_of(name)(**fields))


def _foreign_tag(name: str) -> str:
    return objects.FOREIGN + name.rpartition(".")[2]
