"""CrossCat: which columns depend on each other, and the distribution of a row."""

from crossgrain.crosscat.audit import WrongCell, wrong_cells
from crossgrain.crosscat.estimator import CrossCat
from crossgrain.crosscat.imputer import Imputer
from crossgrain.crosscat.model.blanks import Blanks, explain_blanks
from crossgrain.crosscat.model.fitting import View
from crossgrain.crosscat.sampler.convergence import Convergence

__all__ = [
    "Blanks",
    "Convergence",
    "CrossCat",
    "Imputer",
    "View",
    "WrongCell",
    "explain_blanks",
    "wrong_cells",
]
