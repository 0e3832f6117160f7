"""Multiple choice: a cell lists items, and each item is a column of its own."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from crossgrain.table.cells import Cells, look_up
from crossgrain.table.convert import folded, to_labels
from crossgrain.table.kinds.base import Profile
from crossgrain.table.kinds.labels import Category
from crossgrain.table.schema import MISSING, Column, Kind, Level


class Multi(Category):
    kind = Kind.MULTI

    def recognises(self, profile: Profile) -> bool:
        return False

    def fit(self, profile: Profile) -> tuple[Column, np.ndarray | None]:
        levels = profile.labels.levels
        separator = max(";|,", key="".join(map(str, levels)).count)
        items = tuple(sorted(set().union(*_split(levels, separator))))
        return self._fitted(profile, profile.labels, items=items, separator=separator)

    def parts(self, column: Column) -> list[Column]:
        flag = replace(column, kind=Kind.BOOLEAN, levels=(False, True), ordered=False, part="item")
        return [
            replace(flag, name=f"{column.name} includes {item!r}", item=item, items=(), notes=())
            for item in column.items
        ]

    def derive(self, source: Column, cells: Cells, parts: list[Column]) -> list[np.ndarray]:
        labels = to_labels(cells)
        listed = [set(map(folded, items)) for items in _split(labels.levels, str(source.separator))]
        ticks = [[folded(str(part.item)) in items for items in listed] for part in parts]
        return [look_up(np.array(tick, np.int16), labels.codes, MISSING) for tick in ticks]


def _split(levels: Sequence[Level], separator: str) -> list[set[str]]:
    return [{item.strip() for item in str(level).split(separator)} - {""} for level in levels]
