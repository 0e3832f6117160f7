"""How files spell a missing cell."""

import re
from collections.abc import Collection, Iterable

from crossgrain.core.errors import unknown_name

# These are missing wherever they stand.
ALWAYS_MISSING = frozenset(
    [
        *("", "?", "N/A", "n/a", "NaN", "nan", "NaT", "NULL", "null", "(null)", "<NA>", "\\N"),
        *("#N/A", "#NA", "#DIV/0!", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!"),
        *("#SPILL!", "#CALC!"),
    ]
)


def declared_for(name: str, names: Collection[str], declared: Iterable[str]) -> set[str]:
    """Pick the declared missing values, VALUE or COLUMN=VALUE, that apply to one column."""
    values = set()
    for entry in declared:
        column, _, value = entry.rpartition("=")
        if column[:1].isalpha() and column not in names and re.fullmatch(r"-?[\d.,]+", value):
            raise unknown_name("column", column, names)
        if column not in names:
            values.add(entry.strip())
        elif column == name:
            values.add(value.strip())
    return values
