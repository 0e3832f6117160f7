"""Spell new values as the cells around them are spelled."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from datetime import date, datetime, time
from typing import Any

import polars as pl

from crossgrain.io.dates import SERIAL, SERIAL_OF_1970, spell_duration
from crossgrain.io.labels import tidy
from crossgrain.io.numbers import match_number
from crossgrain.io.reading import Reading

_NEIGHBOURS = 2000


def spelled_like(reading: Reading, cells: pl.Series, fill: pl.Series) -> pl.Series:
    """Spell a column's new values as its known `cells` are spelled."""
    values = reading.frame[fill.name]
    known = cells.filter(values.is_not_null())
    neighbours = list(map(tidy, known.gather_every(len(known) // _NEIGHBOURS + 1)))
    style = reading.origin.styles.get(fill.name)
    spell: Callable[[Any], str]
    if fill.dtype.is_numeric():
        spell = _number_speller(neighbours, style or decimal_mark(reading))
    elif fill.dtype == pl.Duration:
        spell = spell_duration
    elif fill.dtype.is_temporal() and style:
        spell = _date_speller(neighbours, style)
    elif fill.dtype == pl.Boolean and neighbours:
        spell = _truth_speller(neighbours[0])
    else:
        return fill.cast(pl.String)
    spellings = [spell(value) for value in fill.drop_nulls()]
    blank = pl.repeat(None, len(fill), dtype=pl.String, eager=True)
    return blank.scatter(fill.is_not_null().arg_true(), pl.Series(spellings, dtype=pl.String))


def decimal_mark(reading: Reading) -> str:
    return "," if "," in reading.origin.styles.values() else "."


def _truth_speller(neighbour: str) -> Callable[[Any], str]:
    case = str.upper if neighbour.isupper() else str.lower if neighbour.islower() else str.title
    return lambda value: case(str(value))


def _number_speller(neighbours: Sequence[str], mark: str) -> Callable[[Any], str]:
    """Return a function that spells a number as its neighbours in a column are spelled."""
    matches = [m for cell in neighbours if (m := match_number(cell))]
    if not matches:
        return lambda value: str(value).replace(".", mark)
    sides = Counter(
        (m.string[m.start("before") : m.start("digits")] if m["before"] else "", m["after"] or "")
        for m in matches
    )
    before, after = sides.most_common(1)[0][0]
    before = before.rstrip("-+(")
    parts = [match["digits"].partition(mark) for match in matches]
    decimals = {len(fraction) for _, _, fraction in parts}
    groupings = re.findall(r"\d([.,'’\s])\d{3}", "|".join(whole for whole, _, _ in parts))
    grouping = groupings[0] if groupings else ""
    unrounded = max(decimals) > 14 or any("e" in match["digits"].lower() for match in matches)
    brackets = any("(" in match.string for match in matches)

    def spell(value: Any) -> str:
        size = abs(value) * (100 if after.strip() == "%" else 1)
        if unrounded and not grouping:
            digits = repr(size)
        elif isinstance(size, int) and decimals == {0}:
            digits = f"{size:,}"
        else:
            digits = f"{size:,.{max(decimals)}f}"
            if len(decimals) > 1:
                digits = digits.rstrip("0").rstrip(".")
        shown = before + digits.translate({ord(","): grouping, ord("."): mark}) + after
        if value >= 0 or not digits.strip("0."):
            return shown
        return f"({shown})" if brackets else f"-{shown}"

    return spell


def _serial(value: date) -> float:
    elapsed = datetime.fromisoformat(value.isoformat()) - datetime(1970, 1, 1)
    return SERIAL_OF_1970 + elapsed.total_seconds() / 86_400


def _date_speller(neighbours: Sequence[str], form: str) -> Callable[[Any], str]:
    """Return a function that spells a date or a time of day as its neighbours are spelled."""
    if form == SERIAL:
        return lambda value: f"{_serial(value):.15g}"
    days = [re.split(r"[ T]\d\d?:", cell)[0] for cell in neighbours]
    unpadded = any(re.search(r"(?<![\d:])\d(?![\d:])", day) for day in days)
    zone = "Z" if any(cell.endswith("Z") for cell in neighbours) else "+00:00"
    form = form.replace("%.f", ".%f").replace("%#z", zone)

    def spell(value: date | datetime | time) -> str:
        if unpadded and isinstance(value, date):
            return value.strftime(
                form.replace("%d", str(value.day)).replace("%m", str(value.month))
            )
        return value.strftime(form)

    return spell
