"""Time zones by name: one from the IANA database, or a fixed offset such as UTC+05:30."""

import re
from datetime import timedelta, timezone, tzinfo
from zoneinfo import available_timezones

import polars as pl

_OFFSET = re.compile(r"(?:UTC)?([+-])(\d\d):(\d\d)")


def zone_name(zone: tzinfo | str) -> str | None:
    """Name the zone of any library, if it has a name."""
    if isinstance(zone, str):
        return zone
    if (offset := zone.utcoffset(None)) is not None:
        return str(timezone(offset))
    if name := getattr(zone, "key", None) or getattr(zone, "zone", None):
        return str(name)
    # dateutil tells only the file that it read.
    names = [name for name in available_timezones() if str(zone).endswith(f"{name}')")]
    return max(names, key=len, default=None)


def wall_clock(moments: pl.Series, zone: str) -> pl.Series:
    """Return what the zone's clocks show at some zoned moments."""
    offset = _offset(zone)
    clock = moments.dt.convert_time_zone("UTC" if offset else zone).dt.replace_time_zone(None)
    return clock + offset if offset else clock


def in_zone(clock: pl.Series, zone: str) -> pl.Series:
    """Undo `wall_clock`. A time that the zone skipped moves on by an hour."""
    clock = clock.cast(pl.Datetime("us"))
    if offset := _offset(zone):
        return (clock - offset).dt.replace_time_zone("UTC")
    moments = [
        shifted.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null")
        for shifted in (clock, clock.dt.offset_by("1h"))
    ]
    return moments[0].fill_null(moments[1])


def _offset(zone: str) -> timedelta | None:
    """polars knows no zone that is a mere offset."""
    if match := _OFFSET.fullmatch(zone):
        return int(f"{match[1]}1") * timedelta(hours=int(match[2]), minutes=int(match[3]))
    return None
