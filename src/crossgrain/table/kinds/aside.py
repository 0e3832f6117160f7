"""The kinds that are set aside: identifiers, free text, and columns that say nothing."""

import re

import numpy as np

from crossgrain.table.kinds.base import ColumnKind, Profile
from crossgrain.table.limits import MAX_LEVELS
from crossgrain.table.schema import Kind

# With fewer rows than this, values that never repeat are no sign of an identifier.
_MIN_ROWS_FOR_IDENTIFIER = 10
_MIN_ROWS_FOR_COUNTER = 50
# A column named like an identifier, with more values than this, labels units and not groups.
_MAX_NAMED_GROUPS = 30

_IDENTIFIER_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uuid|guid|key)$|^(id|uuid)[\W_]|^(pid|uid|index|rowid|unnamed: 0|)$)"
    r"|^__index_level_\d+__$|[a-z](ID|Id)$"
)
_UNIT_NAME = re.compile(
    r"(?i)^(account|client|customer|employee|household|member|participant|patient|person"
    r"|respondent|student|subject|user)([\W_]?(id|no|nr|number|code|name))?$"
)
_MEASURE_NAME = re.compile(
    r"(?i)^[a-z]\d*$|time|date|year|quarter|month|week|day|hour|minute|second|age|period|step|rank"
)


class Ignore(ColumnKind):
    kind = Kind.IGNORE


class Empty(ColumnKind):
    kind = Kind.EMPTY

    def recognises(self, profile: Profile) -> bool:
        return bool(np.isnan(profile.range[0]))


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
        if profile.form is Kind.CATEGORY:
            return _is_mostly_distinct(profile) or _is_named_identifier(profile)
        return profile.is_integer and (_is_row_counter(profile) or _is_named_identifier(profile))


def _is_mostly_distinct(profile: Profile) -> bool:
    n_levels = len(profile.labels.levels)
    most = (0.5 if n_levels > _MAX_NAMED_GROUPS else 0.9) * profile.n_known
    return n_levels >= _MIN_ROWS_FOR_IDENTIFIER and n_levels > min(most, MAX_LEVELS)


def _is_named_identifier(profile: Profile) -> bool:
    """Whether the name says that the column labels rows or units, and its values bear that out."""
    is_key, is_unit = _IDENTIFIER_NAME.search(profile.name), _UNIT_NAME.search(profile.name)
    if (
        not (is_key or is_unit)
        or (n_levels := len(profile.labels.levels)) < _MIN_ROWS_FOR_IDENTIFIER
    ):
        return False
    return bool(
        n_levels > _MAX_NAMED_GROUPS or (is_key and (is_unit or n_levels == profile.n_known))
    )


def _is_row_counter(profile: Profile) -> bool:
    """Whether the cells run 1, 2, 3, ... down the table, under a name that is not a quantity."""
    (lowest, highest), values = profile.range, profile.values
    return bool(
        len(values) >= _MIN_ROWS_FOR_COUNTER
        and lowest in (0, 1)
        and highest - lowest == len(values) - 1
        and not _MEASURE_NAME.search(profile.name)
        and (np.diff(values) == 1).all()
    )
