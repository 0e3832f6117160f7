"""Dates with their hour, weekday and month; times of day; and durations. All are in seconds."""

import re
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any

import numpy as np
import polars as pl

from crossgrain.core.arrays import Floats
from crossgrain.core.text import listing, number
from crossgrain.table.cells import Cells, from_polars
from crossgrain.table.kinds.base import Profile
from crossgrain.table.kinds.numbers import Number
from crossgrain.table.schema import MISSING, SECONDS_PER_DAY, Column, Kind, Value

WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")

_EPOCH = datetime(1970, 1, 1)
# The last microsecond of the year 9999, a usual placeholder, rounds up to this in float64.
_END_OF_9999 = 253_402_300_800
_ISO_MOMENTS = (
    "%Y-%m-%d",
    "%Y-%m-%d %H:%M:%S%.f",
    "%Y-%m-%dT%H:%M:%S%.f",
    "%Y-%m-%d %H:%M",
    "%Y-%m-%dT%H:%M",
    "%Y-%m-%dT%H:%M:%S%.fZ",
)
_PLACEHOLDER = re.compile(
    r"(000\d|1753|1800|190[014]|1970|2[1-9]00)-01-01|(1899|\d[01]?9+)-12-3[01]|([3-9]|10)\d{3}-.*"
)
_UNITS = (("d", SECONDS_PER_DAY), ("h", 3600), ("min", 60), ("s", 1))


class Date(Number):
    kind = Kind.DATE
    unit = SECONDS_PER_DAY

    def fit(self, profile: Profile) -> tuple[Column, np.ndarray | None]:
        """A part must come round again to say more than the date, and must not be fixed by it."""
        column, seconds = super().fit(profile)
        assert seconds is not None
        known = column.amounts(seconds)
        some = np.unique(known[:: len(known) // 5000 | 1])
        some = some[~np.isnan(some)]
        days = np.unique(some // SECONDS_PER_DAY)
        span, step = (np.ptp(days), np.diff(days).min()) if len(days) > 1 else (0, 0)
        recurs = {"hour": span >= 2, "weekday": span >= 14 and step < 7, "month": span > 366}
        parts: Any = tuple(p for p in recurs if recurs[p] and np.ptp(_part(some, p)) > 0)
        note = f"“{column.name}” also counts by its {listing(parts, quote=str)}."
        return replace(column, parts=parts, notes=column.notes + (note,) * bool(parts)), seconds

    def is_placeholder(self, cell: float) -> bool:
        day = str(np.datetime64(int(cell // SECONDS_PER_DAY), "D"))
        return _PLACEHOLDER.fullmatch(day) is not None

    def parse(self, text: pl.Series) -> Floats:
        forms = [text.str.to_datetime(form, time_unit="us", strict=False) for form in _ISO_MOMENTS]
        return from_polars(pl.select(pl.coalesce(forms)).to_series())[0]

    def decode(self, column: Column, cell: float) -> Value:
        if cell == _END_OF_9999:
            return datetime.max
        try:
            moment = _EPOCH + timedelta(seconds=cell)
        except OverflowError:  # Python's years run from 1 to 9999 only.
            return str(np.datetime64(round(cell), "s"))
        return moment if cell % SECONDS_PER_DAY else moment.date()

    def format(self, column: Column, cell: float, digits: int | None) -> str:
        step = SECONDS_PER_DAY if column.whole else 1
        return str(self.decode(column, cell if digits is None else round(cell / step) * step))

    def to_array(self, column: Column, cells: np.ndarray) -> np.ndarray:
        moments = np.rint(cells * 1e6).astype("M8[us]")
        moments[is_last := cells == _END_OF_9999] = datetime.max
        return moments.astype("M8[D]") if column.whole and not is_last.any() else moments

    def parts(self, column: Column) -> list[Column]:
        derived = [column]
        for part in column.parts:
            levels = {"weekday": WEEKDAYS, "month": MONTHS}.get(part, ())
            kind = Kind.ORDINAL if levels else Kind.COUNT
            name, is_ordered = f"{part}({column.name})", bool(levels)
            plain = replace(column, special=(), parts=(), notes=(), part=part, name=name)
            derived.append(
                replace(plain, kind=kind, levels=levels, ordered=is_ordered, whole=not levels)
            )
        return derived

    def derive(self, source: Column, cells: Cells, parts: list[Column]) -> list[np.ndarray]:
        seconds = source.amounts(cells[0])
        return [_part(seconds, str(column.part)) for column in parts]


class Time(Number):
    kind = Kind.TIME

    def is_placeholder(self, cell: float) -> bool:
        return False

    def parse(self, text: pl.Series) -> Floats:
        forms = [text.str.to_time(form, strict=False) for form in ("%H:%M:%S%.f", "%H:%M")]
        return from_polars(pl.select(pl.coalesce(forms)).to_series())[0]

    def decode(self, column: Column, cell: float) -> Value:
        return (_EPOCH + timedelta(seconds=min(max(cell, 0), SECONDS_PER_DAY - 1e-6))).time()

    def format(self, column: Column, cell: float, digits: int | None) -> str:
        return str(self.decode(column, cell if digits is None else round(cell))).removesuffix(":00")

    def to_array(self, column: Column, cells: np.ndarray) -> np.ndarray:
        return np.array([column.decode(cell) for cell in cells], dtype=object)


class Duration(Number):
    kind = Kind.DURATION

    def decode(self, column: Column, cell: float) -> Value:
        return timedelta(seconds=cell)

    def format(self, column: Column, cell: float, digits: int | None) -> str:
        rest, words = abs(cell), []
        for name, size in _UNITS:
            if digits is not None and (rest >= size or size == 1):
                return f"{number(cell / size, digits)} {name}"
            count, rest = (round(rest, 6), 0) if size == 1 else divmod(rest, size)
            words += [f"{count:.15g} {name}"] if count else []
        return "-" * (cell < 0) + (" ".join(words) or "0 s")

    def to_array(self, column: Column, cells: np.ndarray) -> np.ndarray:
        return np.rint(cells * 1e6).astype("m8[us]")


def _part(seconds: Floats, part: str) -> np.ndarray:
    if part == "hour":
        hours = np.floor(seconds / 3600)
        return hours - 24 * np.floor(hours / 24)
    days = np.floor(np.nan_to_num(seconds) / SECONDS_PER_DAY).astype(np.int32)
    if part == "weekday":
        codes = (days + 3) % 7  # 1970 began on a Thursday.
    else:
        codes = days.astype("M8[D]").astype("M8[M]").astype(np.int32) % 12
    return np.where(np.isnan(seconds), MISSING, codes).astype(np.int16)
