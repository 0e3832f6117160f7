"""Column names: as unique text, and as a hint of what a column holds."""

import re
from collections.abc import Sequence
from functools import lru_cache

# What a code may stand for. The rows of one subject are never independent, and those of one
# cluster may not be. Some of these words also name counts, such as the years of "school".
_SUBJECTS = (
    "account|client|customer|cust|employee|household|hh|member|participant|patient|person"
    "|respondent|student|pupil|subject|subj|user|individual"
)
_CLUSTERS = (
    "clinic|hospital|school|sch|classroom|teacher|doctor|physician|site|cent(?:er|re)|firm|company"
    "|store|shop|branch|village|community|cluster|family|fam|child|mother|mom|herd|litter|farm|plot"
    "|team|player|plant|animal|country|county|state|city"
)
_THINGS = (
    "zone|department|dept|region|district|province|ward|zip|postcode|postal|fips|sku|product"
    "|station|route|industry|occupation|neighbou?rhood|batch"
)
_RECORDS = "case|order|invoice|study|session|record|item|class|group|trip|loan|policy|dist"
_SUFFIX = " ?(?:id|no|nr|num|number|code|name)"
_KEY = re.compile(
    rf"(.* )?(id|uuid|guid|key|nr|\w*code)|(id|uuid) .*|[pu]id|idnum|idno|index|rowid|rownames"
    rf"|unnamed 0|index level \d+"
    rf"|(.* )?({_SUBJECTS}|{_CLUSTERS}|{_THINGS}|{_RECORDS}){_SUFFIX}"
)
_CLOCK = re.compile(r"(.* )?(year|yr|quarter|qtr|month|week|day|wave|visit|period|time|date)( .*)?")
_MEASURE = re.compile(
    r"[a-z]( \d+)?|.*(time|date|year|quarter|month|week|day|hour|minute|second|period|step|rank).*"
    r"|(.* )?(age|yr|wave|visit|trial|dose|size|count|total|score|trend)( .*)?"
)


@lru_cache(maxsize=256)
def plain_name(name: str) -> str:
    """Spell a name in lower-case words: "DeptID" and "dept_id" are both "dept id"."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=ID$)", " ", name)
    return " ".join(re.findall(r"[^\W\d_]+|\d+", spaced)).casefold()


def is_key_name(name: str) -> bool:
    """Whether the name says outright that the column holds codes, as "order_id" does."""
    return not name or _KEY.fullmatch(plain_name(name)) is not None


def is_code_name(name: str) -> bool:
    return is_key_name(name) or _names(_THINGS, name)


def is_subject_name(name: str) -> bool:
    return plain_name(name) in ("id", "pid", "uid", "idcode") or _names(_SUBJECTS, name)


def is_unit_name(name: str) -> bool:
    return is_subject_name(name) or _names(_CLUSTERS, name)


def is_clock_name(name: str) -> bool:
    return _CLOCK.fullmatch(plain_name(name)) is not None


def is_measure_name(name: str) -> bool:
    return _MEASURE.fullmatch(plain_name(name)) is not None


def _names(nouns: str, name: str) -> bool:
    pattern = f"(id )?({nouns})|(.* )?({nouns}){_SUFFIX}"
    return re.fullmatch(pattern, plain_name(name)) is not None


def unique_names(names: Sequence[object]) -> list[str]:
    """Spell each name as text, and number the repeats as pandas does: a, a.1, a.2."""
    spelt = [name if type(name) is str else str(name) for name in names]
    taken = set(spelt)
    if len(taken) == len(spelt):
        return spelt
    repeats: dict[str, int] = {}
    unique = []
    for name in spelt:
        candidate = name
        if name in repeats:
            while candidate in taken:
                repeats[name] += 1
                candidate = f"{name}.{repeats[name]}"
            taken.add(candidate)
        else:
            repeats[name] = 0
        unique.append(candidate)
    return unique
