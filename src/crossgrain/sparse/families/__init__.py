"""The families of losses. One more is one more file, and its name in `FAMILIES`."""

from crossgrain.sparse.families.base import Family
from crossgrain.sparse.families.classes import Logistic, Multinomial, for_classes
from crossgrain.sparse.families.squared import Squared

FAMILIES: dict[str, type[Family]] = {
    family.name: family for family in (Squared, Logistic, Multinomial)
}

__all__ = [
    "FAMILIES",
    "Family",
    "Logistic",
    "Multinomial",
    "Squared",
    "for_classes",
]
