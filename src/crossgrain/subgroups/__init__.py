"""Subgroup discovery with proper scoring rules.

`base` leads through a fit. One of the `targets` turns y into `statistics` for each row, and
`search` finds the descriptions that `measures` scores highest. `selection` decides which of those
to report, with the help of `inference`, and they become `findings`.
"""

from crossgrain.subgroups.conditions import Condition, LabelRange, Missing, Range, Values
from crossgrain.subgroups.discovery import SubgroupDiscovery
from crossgrain.subgroups.findings import Sizes, Subgroup
from crossgrain.subgroups.measures import subgroup_score
from crossgrain.subgroups.predictors import SubgroupClassifier, SubgroupRegressor
from crossgrain.subgroups.targets.classes import ClassSummary
from crossgrain.subgroups.targets.effects import EffectSummary
from crossgrain.subgroups.targets.number_summary import Band, NumberSummary
from crossgrain.subgroups.targets.rates import RateSummary
from crossgrain.subgroups.targets.survival import SurvivalSummary

__all__ = [
    "Band",
    "ClassSummary",
    "Condition",
    "EffectSummary",
    "LabelRange",
    "Missing",
    "NumberSummary",
    "Range",
    "RateSummary",
    "Sizes",
    "Subgroup",
    "SubgroupClassifier",
    "SubgroupDiscovery",
    "SubgroupRegressor",
    "SurvivalSummary",
    "Values",
    "subgroup_score",
]
