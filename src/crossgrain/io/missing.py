"""How files spell a missing cell, and numbers that look like a code for one."""

import re
from collections.abc import Collection, Iterable

import numpy as np

from crossgrain.core.errors import unknown_name
from crossgrain.core.read_options import option
from crossgrain.io.notes import listed

# These are missing wherever they stand.
ALWAYS_MISSING = frozenset(
    [
        *("", "?", "N/A", "n/a", "NaN", "nan", "NaT", "NULL", "null", "(null)", "<NA>", "\\N"),
        *("#N/A", "#NA", "#DIV/0!", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!"),
        *("#SPILL!", "#CALC!"),
    ]
)
# These are missing among numbers, dates and truth values. Among labels they may be real.
_MISSING_AMONG_VALUES = re.compile(
    r"[-–—.:*?_/#…]+|: [a-z]{1,3}|0000-00-00( 00:00:00)?|#[a-z/0]+[!?]?|-?1\.#(ind|qnan)|-nan"
    r"|[(\[<]?(n[./]?[ad]\.?|nan|nat|none|null|nil|missing|unknown|undefined|blank|empty|no data"
    r"|not (available|applicable)|k\. ?a\.)[)\]>]?|[(\[]x[)\]]",
    re.IGNORECASE,
)
_USUAL_CODE = re.compile(r"-?9{2,}(\.9+)?|-?9{2,}[78]|-?(8{3,}|7{3,})|-[19]|-[1-9]0{2,}|-3276[78]")
_MIN_REPEATS = 3


def is_missing_word(text: str) -> bool:
    """Whether a trimmed cell says "missing" where a number, date or truth value is due."""
    return text in ALWAYS_MISSING or _MISSING_AMONG_VALUES.fullmatch(text) is not None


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


def is_usual_code(value: object) -> bool:
    """Whether a number is spelled as codes for missing are."""
    return value is not None and _USUAL_CODE.fullmatch(f"{value:.15g}") is not None


def code_warnings(columns: Iterable[tuple[str, np.ndarray]]) -> list[str]:
    """Point out each suspect code among some named columns of numbers."""
    names_of_code: dict[float, list[str]] = {}
    for name, values in columns:
        if (code := suspect_missing_code(values)) is not None:
            names_of_code.setdefault(code, []).append(name)
    return [
        f"{code:.15g} looks like a code for missing in {listed(names)}, but was read as a number. "
        f"If it is one, set {option('missing', f'{code:.15g}')}."
        for code, names in names_of_code.items()
    ]


def suspect_missing_code(values: np.ndarray) -> float | None:
    """Return a value, such as -200 or 999, that seems to stand for a missing cell.

    It is the column's least or greatest value, is spelled as such codes are, repeats, and lies
    far from all the other values.
    """
    values = np.asarray(values, dtype=np.float64)
    if not len(values):
        return None
    for code in (float(np.fmin.reduce(values)), float(np.fmax.reduce(values))):
        if not is_usual_code(code):
            continue
        is_code = values == code
        others = values[~is_code & np.isfinite(values)]
        # Surveys use several codes at once, such as 98 for "refused" beside 99 for "unknown".
        if abs(code) >= 99:
            others = others[np.abs(others - code) > 2]
        if len(others) < 5 or (lowest := others.min()) == (highest := others.max()):
            continue
        n_codes = np.count_nonzero(is_code)
        gap, spread = max(lowest - code, code - highest), highest - lowest
        if code == -1:  # An ordinary value of a scale, unless nothing else comes near zero.
            suspect = n_codes >= _MIN_REPEATS and lowest >= 5 and gap > spread / 10
        elif n_codes < _MIN_REPEATS:
            suspect = gap > 3 * spread
        else:
            suspect = gap > spread / 2 or code < 0 <= lowest
        if suspect:
            return code
    return None
