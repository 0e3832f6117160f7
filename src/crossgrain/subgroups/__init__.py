"""Subgroup discovery with proper scoring rules.

`base` leads through a fit: `target` prepares the rows' outcomes and `language` bins the columns;
`top` or `diverse` runs a `search` and tests what it finds with `evidence`; and `estimates` words
the result. The search's kernels are `expansion`, `counting` and `scanning`.
"""

from crossgrain.subgroups.conditions import Condition, Missing, Range, Values
from crossgrain.subgroups.discovery import SubgroupDiscovery
from crossgrain.subgroups.findings import Subgroup
from crossgrain.subgroups.measures import subgroup_score
from crossgrain.subgroups.predictors import SubgroupClassifier, SubgroupRegressor
from crossgrain.subgroups.summaries import ClassSummary, NumberSummary

__all__ = [
    "ClassSummary",
    "Condition",
    "Missing",
    "NumberSummary",
    "Range",
    "Subgroup",
    "SubgroupClassifier",
    "SubgroupDiscovery",
    "SubgroupRegressor",
    "Values",
    "subgroup_score",
]
