"""Labels in an order."""

import numpy as np

from crossgrain.core.errors import InputError
from crossgrain.table.cells import Labels
from crossgrain.table.convert import reorder, to_codes
from crossgrain.table.kinds.base import Profile
from crossgrain.table.kinds.labels import Category
from crossgrain.table.schema import Column, Kind


class Ordinal(Category):
    kind = Kind.ORDINAL

    def recognises(self, profile: Profile) -> bool:
        return False

    def fit(self, profile: Profile) -> tuple[Column, np.ndarray | None]:
        labels = profile.labels
        if profile.order is not None:
            places = to_codes(Labels(np.arange(len(labels.levels)), labels.levels), profile.order)
            if places.min() < 0:
                absent = labels.levels[int(places.argmin())]
                raise InputError(f"The order of column {profile.name!r} leaves out {absent!r}.")
            labels = reorder(labels, np.argsort(places, kind="stable").tolist())
        return self._fitted(profile, labels._replace(ordered=True))
