"""Decide what kind of column some cells are. Nothing else in the package decides this."""

import re

import numpy as np

from crossgrain.core.arrays import Floats
from crossgrain.table.cells import Labels
from crossgrain.table.limits import MAX_LEVELS
from crossgrain.table.schema import Kind

# A few leading cells settle most columns without a pass over the rest.
_HEAD = 64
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
_TRUTH_WORDS = {("false", "true"), ("no", "yes"), ("n", "y"), ("f", "t"), ("0", "1")}


def kind_of_numbers(name: str, values: Floats) -> Kind:
    """Tell measurements from counts, flags and identifiers."""
    head = values[:_HEAD]
    if not is_whole(head) and np.fmin.reduce(head) < np.fmax.reduce(head):
        return Kind.NUMBER
    values = np.ascontiguousarray(values)  # Each pass over a column of an array reads all of it.
    lowest, highest = np.fmin.reduce(values), np.fmax.reduce(values)
    if lowest != lowest:
        return Kind.EMPTY
    if lowest == highest:
        return kind_of_one_value(np.isnan(values).any())
    if not is_whole(values):
        return Kind.NUMBER
    if (lowest, highest) == (0, 1):
        return Kind.BOOLEAN
    if _is_row_counter(name, values, lowest, highest):
        return Kind.IDENTIFIER
    if _IDENTIFIER_NAME.search(name) or _UNIT_NAME.search(name):
        known = values[~np.isnan(values)]
        if _is_named_identifier(name, len(np.unique(known)), len(known)):
            return Kind.IDENTIFIER
    return Kind.COUNT if lowest >= 0 else Kind.NUMBER


def kind_of_moments(values: Floats) -> Kind:
    lowest, highest = np.fmin.reduce(values), np.fmax.reduce(values)
    if lowest != lowest:
        return Kind.EMPTY
    return Kind.DATE if lowest < highest else kind_of_one_value(np.isnan(values).any())


def kind_of_labels(name: str, labels: Labels, n_known: int) -> Kind:
    """Tell categories from flags, identifiers and free text. Every level must occur."""
    n_levels = len(labels.levels)
    if n_levels == 0:
        return Kind.EMPTY
    if n_levels == 1:
        return kind_of_one_value(n_known < len(labels.codes))
    if n_levels == 2:
        words = str(labels.levels[0]).casefold(), str(labels.levels[1]).casefold()
        return Kind.BOOLEAN if words in _TRUTH_WORDS else Kind.CATEGORY
    if n_levels < _MIN_ROWS_FOR_IDENTIFIER:
        return Kind.CATEGORY
    mostly_distinct = n_levels > (0.5 if n_levels > _MAX_NAMED_GROUPS else 0.9) * n_known
    if mostly_distinct or n_levels > MAX_LEVELS:
        sample = labels.levels[:: n_levels // _HEAD + 1]
        wordy = sum(str(level).count(" ") for level in sample) >= 4 * len(sample)
        return Kind.TEXT if wordy else Kind.IDENTIFIER
    return Kind.IDENTIFIER if _is_named_identifier(name, n_levels, n_known) else Kind.CATEGORY


def kind_of_one_value(has_blanks: object) -> Kind:
    """A column of one value and blanks is a tick box: the blanks say something."""
    return Kind.CATEGORY if has_blanks else Kind.CONSTANT


def is_whole(values: Floats, unit: float = 1) -> bool:
    """Whether every known value is a multiple of `unit`."""
    for part in (values[:_HEAD], values[_HEAD:]):
        scaled = part if unit == 1 else part / unit
        if (np.floor(scaled) < scaled).any():
            return False
    return True


def _is_named_identifier(name: str, n_distinct: int, n_known: int) -> bool:
    """Whether the name says that the column labels rows or units, and its values bear that out."""
    many = n_distinct > _MAX_NAMED_GROUPS or n_distinct == n_known >= _MIN_ROWS_FOR_IDENTIFIER
    if _IDENTIFIER_NAME.search(name):
        return many or (n_distinct >= _MIN_ROWS_FOR_IDENTIFIER and bool(_UNIT_NAME.search(name)))
    return many and bool(_UNIT_NAME.search(name))


def _is_row_counter(name: str, values: Floats, lowest: float, highest: float) -> bool:
    """Whether the cells run 1, 2, 3, ... down the table, under a name that is not a quantity."""
    return bool(
        len(values) >= _MIN_ROWS_FOR_COUNTER
        and lowest in (0, 1)
        and highest - lowest == len(values) - 1
        and not _MEASURE_NAME.search(name)
        and (np.diff(values) == 1).all()
    )
