"""Numbers and users' text, worded for people."""

import math
import re
from collections.abc import Callable, Sequence
from functools import partial

# Control characters, and the marks that reorder the text around them.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: object, width: int | None = None) -> str:
    """Spell out control characters, and cut the middle from text that is longer than `width`."""
    shown = _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], str(text))
    if width is None or len(shown) <= width:
        return shown
    tail = (width - 1) // 3
    return f"{shown[: width - 1 - tail]}…{shown[len(shown) - tail :]}"


def number(value: float, digits: int = 3) -> str:
    """Round to `digits` significant digits, but keep every digit before the decimal point."""
    if value == 0 or not math.isfinite(value) or not 1e-4 <= abs(value) < 1e12:
        return f"{value + 0:.{digits}g}"
    decimals = max(0, digits - 1 - math.floor(math.log10(abs(value))))
    shown = f"{value:,.{decimals}f}"
    return shown.rstrip("0").rstrip(".") if decimals else shown


def apart(first: float, second: float) -> tuple[str, str]:
    """Word two numbers with enough digits to tell them apart."""
    digits = next((d for d in range(2, 12) if number(first, d) != number(second, d)), 2) + 1
    return number(first, digits), number(second, digits)


def percent(share: float) -> str:
    """Word a share so that only none reads as 0% and only all reads as 100%."""
    share = round(share, 12) + 0.0  # Sums of weights miss 0 and 1 by their rounding.
    if 0 < min(share, 1 - share) < 1e-6:
        return "over 99.9999%" if share > 0.5 else "under 0.0001%"
    for decimals in range(0 if 0.095 <= share <= 0.99 or share in (0, 1) else 1, 6):
        shown = f"{100 * share:.{decimals}f}"
        if float(shown) not in (0, 100) or share in (0, 1):
            break
    return f"{shown}%"


def percents(first: float, second: float) -> tuple[str, str]:
    """Word two shares with enough digits to tell them apart."""
    if percent(first) != percent(second) or math.isclose(first, second):
        return percent(first), percent(second)
    decimals = next((d for d in range(1, 6) if f"{first:.{d}%}" != f"{second:.{d}%}"), 6)
    return f"{first:.{decimals}%}", f"{second:.{decimals}%}"


def plural(count: int, noun: str) -> str:
    """Word a count, such as "1 row" or "1,200 rows"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listing(
    names: Sequence[object], limit: int = 3, quote: Callable[[object], str] = "“{}”".format
) -> str:
    """Word a list, such as “a”, “b” and 4 more."""
    limit += len(names) == limit + 1  # "1 more" is no shorter than the name.
    words = [quote(name) for name in names[:limit]]
    if len(names) > limit:
        words.append(f"{len(names) - limit:,} more")
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def list_names(names: Sequence[str]) -> str:
    """Word the first few of some column names for a printed model, without quotes."""
    return listing(names, 6, partial(printable, width=40))
