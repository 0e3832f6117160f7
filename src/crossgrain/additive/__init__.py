"""Additive models: a curve for each column, with subgroups and pairs as interactions."""

from crossgrain.additive.estimator import AdditiveClassifier, AdditiveRegressor

__all__ = ["AdditiveClassifier", "AdditiveRegressor"]
