"""Dates and times of day as people spell them."""

import re
from collections.abc import Sequence
from datetime import date, timedelta
from itertools import pairwise

import polars as pl

from crossgrain.io.numbers import Parsed

_MONTH = (
    r"jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?"
)
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_YEAR = r"\d{4}|\d\d"
_CLOCK = r"\d\d?:\d\d(?P<seconds>:\d\d(?P<fraction>\.\d+)?)?(?P<half> ?[ap]m)?"
_TIME = re.compile(_CLOCK, re.IGNORECASE)
_WEEKDAY = r"(?:(?P<weekday>(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*)(?P<comma>,? ))?"
_TAIL = rf"(?:(?P<gap>T|,? +){_CLOCK}(?P<zone> ?(?:Z|UTC|GMT|[-+]\d\d(?::?\d\d)?))?)?"
# The three fields of a date and what stands between them. An empty order is the file's to tell.
_SHAPES = [
    (order, re.compile(rf"{_WEEKDAY}{shape}{_TAIL}", re.IGNORECASE))
    for order, shape in [
        ("ymd", rf"(?P<a>\d{{4}})(?P<s>[-/.])(?P<b>\d\d?|{_MONTH})(?P<t>(?P=s))(?P<c>\d\d?)"),
        ("", rf"(?P<a>\d\d?)(?P<s>[-/])(?P<b>\d\d?)(?P<t>(?P=s))(?P<c>{_YEAR})"),
        ("", r"(?P<a>\d\d?)(?P<s>\. ?)(?P<b>\d\d?)(?P<t>(?P=s))(?P<c>\d{4})"),
        ("", r"(?P<a>\d\d)(?P<s>\.)(?P<b>\d\d)(?P<t>\.)(?P<c>\d\d)"),
        ("dmy", rf"(?P<a>{_DAY})(?P<s>\.? |[-/]?)(?P<b>{_MONTH})(?P<t>[.,]? |[-/]?)(?P<c>{_YEAR})"),
        ("mdy", rf"(?P<a>{_MONTH})(?P<s>\.? |[-/])(?P<b>{_DAY})(?P<t>,? |[-/,])(?P<c>{_YEAR})"),
    ]
]
# A month stands for its first day. The format of each spelling has a gap for what parts its fields.
_MONTH_FORMATS = [
    (form, re.compile(shape, re.IGNORECASE))
    for form, shape in [
        ("%Y{}%m", r"(?:1[89]|20)\d\d([-/m])(?:0[1-9]|1[0-2])"),
        ("%m{}%Y", r"(?:0?[1-9]|1[0-2])([-/])(?:1[89]|20)\d\d"),
        ("%b{}%Y", rf"(?:{_MONTH})([.,]? |[-/]?)\d{{4}}"),
        ("%Y{}%b", rf"\d{{4}}([-/ ])(?:{_MONTH})"),
        ("%b{}%y", rf"(?:{_MONTH})([-/]| ?')\d\d"),
    ]
]
_DURATION = r"^(-)?(?:(\d{1,5}) days?,? )?(\d{1,6}):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?$"
_BIRTH = re.compile(r"(?i)(?<![a-z])(dob|born)(?![a-z])|birth|geburt|naissance|nacimiento")
_MAX_FORMATS = 12
# The style of dates that are a spreadsheet's count of days.
SERIAL = "serial"
SERIAL_OF_1970 = 25_569
# Two-digit years fall in the hundred years that end with this one, unless that splits them.
_LAST_SHORT_YEAR = 2039
_RUN_STEP = 5


def looks_like_date(text: str) -> bool:
    return any(shape.fullmatch(text) for _, shape in _SHAPES) or bool(_month_format(text))


def _month_format(text: str) -> str | None:
    for form, shape in _MONTH_FORMATS:
        if match := shape.fullmatch(text):
            is_season = form == "%Y{}%m" and int(text[2:4]) + 1 == int(text[5:])
            return None if is_season and match[1] in "-/" else form.format(match[1])
    return None


def are_days_of_months(text: pl.Series) -> bool:
    """Whether cells such as Jan-15 run through the days of a month, and so name no years."""
    days = text.str.extract(r"^[A-Za-z]+[-/](\d\d)$").cast(pl.Int8, strict=False)
    return bool(days.is_between(1, 31).all() and (days >= 28).any() and (days <= 7).any())


def looks_like_duration(text: str) -> bool:
    return bool(re.match(_DURATION, text))


def spell_duration(length: timedelta) -> str:
    hours, rest = divmod(abs(length), timedelta(hours=1))
    return f"{'-' if length < timedelta() else ''}{hours}{str(rest)[1:]}"


def parse_durations(text: pl.Series) -> dict[str, Parsed]:
    """Read trimmed cells such as 47:30, 47:30:00 and 1 day, 23:30:00."""
    sign, *fields = text.str.extract_groups(_DURATION).struct.unnest()
    days, hours, minutes, seconds = (field.cast(pl.Float64, strict=False) for field in fields)
    clock = 3600 * hours + 60 * minutes + seconds.fill_null(0)
    # In "-1 day, 23:00:00", as Python writes it, the sign belongs to the days alone.
    signs = 1 - 2 * sign.is_not_null().cast(pl.Float64)
    total = (signs * days * 86_400 + clock).fill_null(signs * clock)
    return {"": Parsed((total * 1e6).round().cast(pl.Int64).cast(pl.Duration("us")))}


def looks_like_time(text: str) -> bool:
    return bool(_TIME.fullmatch(text) or re.fullmatch(r"\d\d\.\d\d\.\d\d", text))


def iso_dates(text: pl.Series, sample: Sequence[str]) -> pl.Series | None:
    """Read a column quickly, if all of it is like 2024-01-31."""
    if not sample or not all(re.fullmatch(r"\d{4}-\d\d-\d\d", cell) for cell in sample):
        return None
    days = text.str.to_date("%Y-%m-%d", strict=False, cache=False)
    return days if days.count() == text.count() and (days > date(100, 1, 1)).all() else None


def parse_dates(text: pl.Series, sample: Sequence[str], chosen: str | None) -> dict[str, Parsed]:
    """Read trimmed cells in each order of day and month that may apply."""
    dates = [cell for cell in sample if looks_like_date(cell)]
    if any(re.search("[a-z]{3}", cell, re.IGNORECASE) for cell in dates):
        text = text.str.replace(r"(\d)(st|nd|rd|th)\b", "${1}").str.replace(r"(?i)\bsept\b", "Sep")
    if all(_format(cell, "dmy") == _format(cell, "mdy") for cell in dates):
        parsed = _read(text, dates, chosen or "")
        left = text.filter(parsed.values.is_null()).drop_nulls()
        if chosen or not left.str.contains(r"^\d\d?[-/.]\d").any():
            return {"": parsed}
    orders = [chosen] if chosen else ["dmy", "mdy"]
    if not chosen and re.match(r"\d\d-\d\d-\d\d\b", dates[0]):
        orders.append("ymd")
    return {order: _read(text, dates, order) for order in orders}


def parse_times(text: pl.Series, sample: Sequence[str]) -> dict[str, Parsed]:
    """Read trimmed cells as times of day."""
    matches = filter(None, map(_TIME.fullmatch, sample))
    formats = list(dict.fromkeys(map(_clock_format, matches))) or ["%H.%M.%S"]
    attempts = [text.str.to_time(form, strict=False) for form in formats]
    return {"": Parsed(pl.select(pl.coalesce(attempts)).to_series(), formats[0])}


def from_numbers(values: pl.Series, *, sure: bool) -> Parsed | None:
    """Read numbers as dates, if all are like 20240131 or are a spreadsheet's count of days.

    Unless the caller is `sure` that they are dates, a count must fall between 1980 and 2050.
    """
    if not values.count():
        return None
    if values.dtype.is_integer() and values.is_between(1700_01_01, 2200_12_31).all():
        days = values.cast(pl.String).str.to_date("%Y%m%d", strict=False)
        remark = "numbers such as 20240131 are read as dates"
        return Parsed(days, "%Y%m%d", remark) if days.count() == values.count() else None
    if not values.is_between(*((3_000, 110_000) if sure else (29_221, 54_789))).all():
        return None
    seconds = ((values.cast(pl.Float64) - SERIAL_OF_1970) * 86_400).round().cast(pl.Int64)
    moments = (seconds * 1_000_000).cast(pl.Datetime("us"))
    remark = "the numbers are read as a spreadsheet's dates, 45322 as 2024-01-31"
    return Parsed(moments if (seconds % 86_400).sum() else moments.dt.date(), SERIAL, remark)


def _read(text: pl.Series, dates: Sequence[str], order: str) -> Parsed:
    """Try the format of the first date, then those of the cells that are left."""
    values = pl.repeat(None, len(text), dtype=pl.Date, eager=True)
    formats: list[str] = []
    last_year = None
    while len(formats) < _MAX_FORMATS:
        untried = (form for cell in dates if (form := _format(cell, order)) and form not in formats)
        if (form := next(untried, None)) is None:
            break
        found = _read_format(text, form)
        if "%y" in form and found.count():
            last_year = last_year or _last_short_year(text.name, found)
            found = _in_century(found, last_year)
        if not formats:
            values = found
        elif ("%#z" in form) == ("%#z" in formats[0]):
            values = pl.select(pl.coalesce(values, found)).to_series()
        formats.append(form)
        if values.null_count() == text.null_count():
            break
        left = text.filter(values.is_null() & text.str.contains(r"\d")).unique(maintain_order=True)
        dates = left.gather_every(len(left) // 1000 + 1).to_list()
    remark = ""
    if last_year:
        remark = f"two-digit years are read as {last_year - 99} to {last_year}"
    elif formats and "%#z" in formats[0]:
        remark = "times are moved to UTC"
    return Parsed(values, formats[0] if formats else "%Y-%m-%d", remark)


def _last_short_year(name: str, dates: pl.Series) -> int:
    """Choose the century of two-digit years: no birth is to come, and a run of years is whole."""
    this_year = date.today().year
    if _BIRTH.search(name):
        return this_year
    years = (_in_century(dates, _LAST_SHORT_YEAR).dt.year().unique().drop_nulls().sort()).to_list()
    across = years[0] + 100 - years[-1]
    gap, first = max(((b - a, b) for a, b in pairwise(years)), default=(0, 0))
    if across > _RUN_STEP or gap <= 2 * across:
        return _LAST_SHORT_YEAR
    # The run starts at `first`. It may reach into the future only from the present, as loans do.
    is_ahead = first <= this_year + 1 and first + 100 - gap <= this_year + 40
    return first + 99 if is_ahead else first - 1


def _in_century(dates: pl.Series, last_year: int) -> pl.Series:
    years = dates.dt.year()
    dates = dates.zip_with(years <= last_year, dates.dt.offset_by("-100y"))
    return dates.zip_with(years > last_year - 100, dates.dt.offset_by("100y"))


def _read_format(text: pl.Series, form: str) -> pl.Series:
    repeats = text.head(2000).n_unique() < 1800
    # polars takes only the short names of months for %b, and either kind for %B.
    form = form.replace("%b", "%B")
    if form in ("%m/%Y", "%m-%Y"):
        text = text.str.zfill(7)
    if "%M" in form:
        if "%#z" in form:
            text = (
                text.str.replace(" ?(UTC|GMT)$", "Z") if text.str.contains("[CT]$").any() else text
            )
        values = text.str.to_datetime(form, time_unit="us", strict=False, cache=repeats)
    else:
        values = text.str.to_date(form, strict=False, cache=repeats)
    years = values.dt.year()
    if years.is_between(100, 9999).all():
        return values
    # %Y takes a short year as it stands.
    return values.set(
        ~years.is_between(1, 9999) | ((years < 100) & ~text.str.contains(r"\d{4}")), None
    )


def _format(text: str, file_order: str) -> str | None:
    """Return the strptime format of one date, or None if it is none or needs an order."""
    for order, shape in _SHAPES:
        if (match := shape.fullmatch(text)) and (order := order or file_order):
            break
    else:
        return _month_format(text)
    if order == "ymd" and len(match["c"]) == 4:
        return None
    first, second, third = map(_field_format, order, match.group("a", "b", "c"))
    form = first + match["s"] + second + match["t"] + third
    if match["weekday"]:
        form = ("%a" if len(match["weekday"]) == 3 else "%A") + match["comma"] + form
    if match["gap"]:
        form += match["gap"] + _clock_format(match) + ("%#z" if match["zone"] else "")
    return form.replace("%#z", " %#z") if re.search(r" [-+]\d+:?\d*$", text) else form


def _field_format(field: str, text: str) -> str:
    if field == "y":
        return "%Y" if len(text) == 4 else "%y"
    if text.isalpha():
        return "%b" if len(text) == 3 else "%B"
    return f"%{field}"


def _clock_format(match: re.Match[str]) -> str:
    seconds = "" if not match["seconds"] else ":%S%.f" if match["fraction"] else ":%S"
    return f"%I:%M{seconds}{match['half'][:-2]}%p" if match["half"] else f"%H:%M{seconds}"
