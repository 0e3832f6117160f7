"""From a matrix of dependence between columns to groups of columns."""

from crossgrain.groups.estimator import FeatureGroups

__all__ = ["FeatureGroups"]
