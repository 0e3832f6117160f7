"""Format 1 of the subgroup estimators."""

from collections.abc import Callable
from functools import partial
from typing import Any

from crossgrain.saving.objects import restore
from crossgrain.subgroups import SubgroupClassifier, SubgroupDiscovery, SubgroupRegressor
from crossgrain.subgroups.conditions import Missing, Range, Values
from crossgrain.subgroups.findings import Remainder, Subgroup
from crossgrain.subgroups.targets.classes import ClassCoding
from crossgrain.subgroups.targets.numbers import NumberCoding
from crossgrain.subgroups.targets.summaries import Band, ClassSummary, NumberSummary

BUILDERS: dict[str, Callable[..., Any]] = {
    "SubgroupClassifier": partial(restore, SubgroupClassifier),
    "SubgroupDiscovery": partial(restore, SubgroupDiscovery),
    "SubgroupRegressor": partial(restore, SubgroupRegressor),
    "subgroups.classes.ClassCoding": ClassCoding,
    "subgroups.conditions.Range": Range,
    "subgroups.conditions.Values": Values,
    "subgroups.conditions.Missing": Missing,
    "subgroups.findings.Remainder": Remainder,
    "subgroups.findings.Subgroup": Subgroup,
    "subgroups.numbers.NumberCoding": NumberCoding,
    "subgroups.summaries.ClassSummary": ClassSummary,
    "subgroups.summaries.NumberSummary": NumberSummary,
    "subgroups.summaries.Band": Band,
}
