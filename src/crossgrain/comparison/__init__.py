"""Two tables, or two periods: why a figure changed, and which columns moved."""

from crossgrain.comparison.analysis import compare
from crossgrain.comparison.segments import Comparison, Segment

__all__ = ["Comparison", "Segment", "compare"]
