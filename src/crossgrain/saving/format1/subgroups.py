"""Format 1 of the subgroup estimators."""

from collections.abc import Callable
from functools import partial
from typing import Any

from crossgrain.saving.objects import restore
from crossgrain.subgroups import SubgroupClassifier, SubgroupDiscovery, SubgroupRegressor
from crossgrain.subgroups.conditions import Missing, Range, Values
from crossgrain.subgroups.findings import Remainder, Subgroup
from crossgrain.subgroups.targets.classes import ClassCoding, ClassSummary
from crossgrain.subgroups.targets.number_summary import Band, NumberSummary
from crossgrain.subgroups.targets.numbers import NumberCoding


def _estimator(kind: type, /, **fields: Any) -> Any:
    return restore(kind, **fields, **({"notes_": []} if "subgroups_" in fields else {}))


BUILDERS: dict[str, Callable[..., Any]] = {
    "SubgroupClassifier": partial(_estimator, SubgroupClassifier),
    "SubgroupDiscovery": partial(_estimator, SubgroupDiscovery),
    "SubgroupRegressor": partial(_estimator, SubgroupRegressor),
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
