"""The kinds that are set aside: identifiers, free text, and columns that say nothing."""

import numpy as np

from crossgrain.table.kinds.base import ColumnKind, Profile
from crossgrain.table.limits import MAX_LEVELS
from crossgrain.table.names import is_key_name, is_measure_name, is_subject_name
from crossgrain.table.schema import Kind

# With fewer rows than this, values that never repeat are no sign of an identifier.
_MIN_ROWS_FOR_IDENTIFIER = 10
_MIN_ROWS_FOR_COUNTER = 50
# A code with more values than this, and fewer rows for each, labels units and not groups.
_MAX_NAMED_GROUPS = 30
_MIN_ROWS_PER_GROUP = 10
# An amount whose sorted values lay this close together would have ties.
_MAX_MEAN_STEP = 5


class Ignore(ColumnKind):
    kind = Kind.IGNORE


class Empty(ColumnKind):
    kind = Kind.EMPTY

    def recognises(self, profile: Profile) -> bool:
        return profile.range[0] != profile.range[0]


class Constant(ColumnKind):
    kind = Kind.CONSTANT

    def recognises(self, profile: Profile) -> bool:
        return profile.range[0] == profile.range[1] and profile.n_known == len(profile.values)


class Text(ColumnKind):
    kind = Kind.TEXT

    def recognises(self, profile: Profile) -> bool:
        if profile.form is not Kind.CATEGORY or not _is_mostly_distinct(profile):
            return False
        levels = profile.labels.levels
        sample = levels[:: len(levels) // 64 + 1]
        return sum(str(level).count(" ") for level in sample) >= 4 * len(sample)


class Identifier(ColumnKind):
    kind = Kind.IDENTIFIER

    def recognises(self, profile: Profile) -> bool:
        if profile.form is not Kind.CATEGORY and not profile.is_code:
            return profile.is_integer and _is_row_counter(profile)
        if _is_mostly_distinct(profile):
            return True
        n_levels, name = len(profile.labels.levels), profile.name
        if is_subject_name(name):
            return n_levels > (
                _MIN_ROWS_FOR_IDENTIFIER - 1 if is_key_name(name) else _MAX_NAMED_GROUPS
            )
        is_sparse = n_levels > max(_MAX_NAMED_GROUPS, profile.n_known / _MIN_ROWS_PER_GROUP)
        return is_sparse and (profile.is_code or is_key_name(name))


def _is_mostly_distinct(profile: Profile) -> bool:
    n_levels = len(profile.labels.levels)
    most = (0.5 if n_levels > _MAX_NAMED_GROUPS else 0.9) * profile.n_known
    return n_levels >= _MIN_ROWS_FOR_IDENTIFIER and n_levels > min(most, MAX_LEVELS)


def _is_row_counter(profile: Profile) -> bool:
    """Whether the cells run 1, 2, 3, ... down the table, perhaps with small, uneven gaps."""
    (lowest, highest), n_rows = profile.range, len(profile.values)
    if (
        n_rows < _MIN_ROWS_FOR_COUNTER
        or not n_rows - 1 <= highest - lowest <= _MAX_MEAN_STEP * n_rows
    ):
        return False
    if is_measure_name(profile.name) or not (np.diff(profile.sample) > 0).all():
        return False
    steps = np.diff(profile.values)
    return bool(steps.min() == 1 and (lowest in (0, 1) or steps.max() > 1))
