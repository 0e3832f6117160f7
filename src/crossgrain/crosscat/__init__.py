"""CrossCat: which columns depend on each other, and the distribution of a row."""

from crossgrain.crosscat.convergence import Convergence
from crossgrain.crosscat.estimator import CrossCat
from crossgrain.crosscat.fitting import View

__all__ = ["Convergence", "CrossCat", "View"]
