"""CrossCat: which columns depend on each other, and the distribution of a row."""

from crossgrain.crosscat.estimator import CrossCat
from crossgrain.crosscat.model.fitting import View
from crossgrain.crosscat.sampler.convergence import Convergence

__all__ = ["Convergence", "CrossCat", "View"]
