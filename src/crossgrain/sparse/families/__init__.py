"""The families of losses. One more is one more file, and its name in `FAMILIES`."""

from crossgrain.sparse.families.base import Family
from crossgrain.sparse.families.classes import Logistic, Multinomial, for_classes
from crossgrain.sparse.families.cox import Cox
from crossgrain.sparse.families.poisson import Poisson
from crossgrain.sparse.families.squared import Squared

FAMILIES: dict[str, type[Family]] = {
    family.name: family for family in (Squared, Logistic, Multinomial, Poisson, Cox)
}

__all__ = [
    "FAMILIES",
    "Cox",
    "Family",
    "Logistic",
    "Multinomial",
    "Poisson",
    "Squared",
    "for_classes",
]
