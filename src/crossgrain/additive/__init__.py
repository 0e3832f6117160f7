"""Additive models: a curve for each column, with subgroups and pairs as interactions; the graph."""

from crossgrain.additive.estimator import AdditiveClassifier, AdditiveRegressor
from crossgrain.additive.graph import ColumnGraph

__all__ = ["AdditiveClassifier", "AdditiveRegressor", "ColumnGraph"]
