"""Categories and truth values."""

from typing import Any

import numpy as np

from crossgrain.core.errors import InputError
from crossgrain.table.cells import Cells, Labels
from crossgrain.table.convert import to_codes
from crossgrain.table.kinds.base import ColumnKind, Profile
from crossgrain.table.limits import MAX_LEVELS
from crossgrain.table.schema import Column, Kind, Value

_TRUTH_WORDS = {("false", "true"), ("no", "yes"), ("n", "y"), ("f", "t"), ("0", "1")}


class Category(ColumnKind):
    kind = Kind.CATEGORY
    max_levels = MAX_LEVELS

    def recognises(self, profile: Profile) -> bool:
        # A column of one value and blanks is a tick box: the blanks say something.
        is_tick_box = profile.range[0] == profile.range[1]
        return profile.form is Kind.CATEGORY or is_tick_box or profile.is_code

    def fit(self, profile: Profile) -> tuple[Column, np.ndarray | None]:
        labels = profile.labels
        note = f"“{profile.name}” holds codes, so its numbers are read as labels and not amounts."
        is_code = not profile.declared and profile.is_code and len(labels.levels) > 2
        # Between two labels, an order only says which comes first.
        labels = labels._replace(ordered=labels.ordered and len(labels.levels) <= 2)
        return self._fitted(profile, labels, notes=(note,) * is_code)

    def _fitted(self, profile: Profile, labels: Labels, **fields: Any) -> tuple[Column, np.ndarray]:
        if len(labels.levels) > self.max_levels:
            raise InputError(
                f"Column {profile.name!r} is not a {self.kind}: it has {len(labels.levels):,} "
                f"values, and the limit is {self.max_levels:,}."
            )
        levels = tuple(labels.levels)
        return profile.column(
            self.kind,
            levels=levels,
            ordered=labels.ordered,
            storage=profile.cells.storage,
            **fields,
        ), labels.codes

    def encode(self, column: Column, cells: Cells) -> np.ndarray:
        return to_codes(cells, column.levels, column.literal)

    def decode(self, column: Column, cell: float) -> Value:
        return column.levels[int(cell)]

    def to_array(self, column: Column, cells: np.ndarray) -> np.ndarray:
        levels = [*column.levels, None] if (cells < 0).any() else list(column.levels)
        is_plain = {type(level) for level in levels} in ({bool}, {int}, {float}, {int, float})
        return np.array(levels, dtype=None if is_plain else object)[np.maximum(cells, -1)]


class Boolean(Category):
    kind = Kind.BOOLEAN
    max_levels = 2

    def recognises(self, profile: Profile) -> bool:
        if profile.range != (0, 1) or profile.form is not Kind.CATEGORY:
            return profile.range == (0, 1) and profile.is_integer
        return tuple(str(level).casefold() for level in profile.labels.levels) in _TRUTH_WORDS
