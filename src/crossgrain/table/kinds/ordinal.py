"""Labels in an order."""

import numpy as np

from crossgrain.core.errors import InputError
from crossgrain.core.text import listing
from crossgrain.table.cells import Labels
from crossgrain.table.convert import reorder, to_codes
from crossgrain.table.kinds.base import Profile
from crossgrain.table.kinds.labels import Category
from crossgrain.table.kinds.orders import evident_order
from crossgrain.table.limits import MAX_LEVELS
from crossgrain.table.schema import KINDS, Column, Kind


class Ordinal(Category):
    kind = Kind.ORDINAL

    def recognises(self, profile: Profile) -> bool:
        if profile.form is not Kind.CATEGORY or not 3 <= len(profile.labels.levels) <= MAX_LEVELS:
            return False
        # An Enum of names is ordered too.
        if profile.labels.ordered and not KINDS[Kind.IDENTIFIER].recognises(profile):
            return True
        return evident_order(profile.name, profile.labels.levels) is not None

    def fit(self, profile: Profile) -> tuple[Column, np.ndarray | None]:
        labels, off = profile.labels, []
        on = list(range(len(labels.levels)))
        if profile.order is not None:
            places = to_codes(Labels(np.array(on), labels.levels), profile.order)
            if places.min() < 0:
                absent = labels.levels[int(places.argmin())]
                raise InputError(f"The order of column {profile.name!r} leaves out {absent!r}.")
            on = np.argsort(places, kind="stable").tolist()
        elif found := evident_order(profile.name, labels.levels):
            # A declared order stands, unless it is merely the alphabet's.
            is_declared = labels.ordered and list(labels.levels) != sorted(labels.levels, key=str)
            off = found[1]
            on = [code for code in on if code not in off] if is_declared else found[0]
        labels = reorder(labels, on + off)._replace(ordered=True)
        first, last = labels.levels[0], labels.levels[len(on) - 1]
        note = f"“{profile.name}” is read as ordered, from “{first}” to “{last}”"
        note += f", with {listing(labels.levels[len(on) :])} off the scale." if off else "."
        special = tuple(map(float, range(len(on), len(labels.levels))))
        return self._fitted(
            profile, labels, special=special, notes=(note,) * (not profile.declared)
        )
