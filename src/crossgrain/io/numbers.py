"""Numbers as people spell them: either decimal mark, thousands, signs and units."""

import math
import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

import polars as pl

_CURRENCY = r"(?:[A-Z]{0,2}\$|[€£¥₹₩₽₺₪₫฿₴₦¢]|USD|EUR|GBP|CHF|JPY|CAD|AUD|CNY|INR|kr\.?|zł|Rs\.?)"
_UNIT = r"%|°[CF]?|[kmcµ]?[gm][²³]?|m[ls]| [^\W\d_][^\s\d]{0,11}"
_NUMBER = re.compile(
    rf"[-+(]? ?(?P<before>{_CURRENCY})? *[-+(]?"
    r"(?P<digits>(?:\d+(?:[.,'’]\d+| \d{3})*\.?|[.,]\d+)(?:[eE][-+]?\d+)?|(?i:inf(?:inity)?))"
    rf"\)?(?P<after> ?(?:{_CURRENCY}|%|°[CF]?)|{_UNIT})?[-)]?"
)
_WELL_FORMED = {
    ".": r"^[-+]?(\d*|[1-9]\d{0,2}([, '’]\d{3})+|[1-9]\d?(,\d\d)+,\d{3})(\.\d*)?([eE][-+]?\d+)?$",
    ",": r"^[-+]?(\d*|[1-9]\d{0,2}([. '’]\d{3})+)(,\d+)?([eE][-+]?\d+)?$",
}
_PICKS = re.compile(r"[1-9]\d?(,[1-9]\d?)*")
_LOOKALIKES = dict(
    zip("−–\u00a0\u202f\u2009０１２３４５６７８９．，－％", "--   0123456789.,-%", strict=True)
)
_TO_PLAIN = str.maketrans(_LOOKALIKES)
# A number that is a thousand times larger if its point groups thousands.
EITHER_MARK = r"^[-+]?([1-9]\d{0,2}\.\d{3}|\d{1,3})$"


class Parsed(NamedTuple):
    """One way to read a column. `values` is null where a cell cannot be read that way.

    `style` is the decimal mark of numbers, or the format of dates.
    """

    values: pl.Series
    style: str = "."
    remark: str = ""


def match_number(text: str) -> re.Match[str] | None:
    """Split a trimmed cell into its `digits` and the signs `before` and `after` them."""
    return _NUMBER.fullmatch(text.translate(_TO_PLAIN))


def looks_like_number(text: str) -> bool:
    return match_number(text) is not None


def plain_numbers(text: pl.Series) -> pl.Series | None:
    """Read a column quickly, if all of it is spelled as programs spell numbers."""
    for dtype in (pl.Int64, pl.Float64):
        if text.head(8).cast(dtype, strict=False).null_count() == text.head(8).null_count():
            values = text.cast(dtype, strict=False)
            if values.null_count() == text.null_count():
                return values
    return None


def has_leading_zeros(text: pl.Series) -> bool:
    """Whether a cell starts with a zero and another digit, as in the code 007."""
    return bool(text.filter(text.str.starts_with("0")).str.contains(r"^0\d").any())


def could_be_picks(cells: Iterable[str]) -> bool:
    """Whether each cell is empty, or lists different small whole numbers, as 1,4 does."""
    return all(
        _PICKS.fullmatch(cell) and len(set(cell.split(","))) > cell.count(",")
        for cell in cells
        if cell
    )


def are_picks(cells: Collection[str]) -> bool:
    """Whether a column's distinct cells are answers to "pick any", and no decimals.

    What follows a comma is then an option like the others: it is also picked alone, or the pairs
    are most of those that the options allow, each in rising order.
    """
    if not could_be_picks(cells):
        return False
    lists = [tuple(map(int, cell.split(","))) for cell in cells]
    pairs = [picks for picks in lists if len(picks) > 1]
    later = {pick for picks in pairs for pick in picks[1:]}
    if len(pairs) < 3 or len(later) < 2:
        return False
    n_alone = sum((pick,) in lists for pick in later)
    if any(list(picks) != sorted(picks) for picks in pairs):
        return n_alone == len(later) and len(pairs) >= 2 * len(later)
    return 2 * n_alone > len(later) or len(pairs) > 0.7 * math.comb(max(later), 2)


def parse_numbers(text: pl.Series, sample: Sequence[str]) -> dict[str, Parsed]:
    """Read trimmed cells with each decimal mark that may apply."""
    if any(re.fullmatch(r"-?\d+,(\d\d?|\d{4,})", cell) for cell in sample):
        values = text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
        if values.count() == text.count() and not text.str.contains(".", literal=True).any():
            return {",": Parsed(values, ","), ".": Parsed(values.clear(len(values)))}
    if not all(cell.isascii() for cell in sample) or text.str.contains("[^ -~]").any():
        text = text.str.replace_many(_LOOKALIKES)
    text, affix = _without_affix(text, sample)
    # Brackets around every whole number are the labels of a list, not an accountant's minus.
    if text.str.contains(r"[-)]$").any() and not text.str.contains(r"^\(\d+\)$").all():
        text = text.str.replace(r"^\( *(.*\d) *\)$|^(\d.*\d|\d)-$", "-${1}${2}")
    remark = f"the numbers are read without their '{affix}'" if affix else ""
    if affix == "%":
        remark = "percentages are read as shares, 12% as 0.12"
    marks = ".," if text.str.contains("[.,]").any() else "."
    return {mark: Parsed(_read(text, mark, affix == "%"), mark, remark) for mark in marks}


def without_flags(text: pl.Series) -> pl.Series:
    """Keep only the number of each cell that holds just one."""
    return text.str.extract(r"^[^\d]*?([-−]?[.,]?\d(?:[\d.,' ]*\d)?(?:[eE][-+]?\d+)?)[^\d]*$")


def _without_affix(text: pl.Series, sample: Sequence[str]) -> tuple[pl.Series, str]:
    """Remove the column's currency sign or unit. Cells with another one stay unreadable."""
    matches = filter(None, (match_number(cell) for cell in sample if cell != "0"))
    affixes = Counter((match["before"] or match["after"] or "").strip() for match in matches)
    currency = next((a for a, _ in affixes.most_common() if re.fullmatch(_CURRENCY, a)), None)
    affix = currency or max(affixes, key=affixes.__getitem__, default="")
    if not affix:
        return text, ""
    sign = pl.escape_regex(affix)
    if affix.isalpha() and len(affix) > 2:  # 1 day, 2 days
        sign = f"{sign.removesuffix('s')}s?"
    bare = text.str.replace(rf"^([-+(]?) *{sign} *| *{sign}([-)]?)$", "${1}${2}")
    if currency:  # Accountants write zero as a sign and a dash.
        return bare.set((bare == "-") & (text != "-"), "0"), affix
    # 12 among percentages or kilograms may be on another scale; zero is the same on all.
    return bare.set((bare == text) & (text != "0"), None), affix


def _read(text: pl.Series, mark: str, percent: bool) -> pl.Series:
    grouping = [",", " ", "'", "’"] if mark == "." else [".", " ", "'", "’"]
    formed = text.str.contains(_WELL_FORMED[mark] + r"|^[-+]?(?i:inf|infinity)$")
    digits = text.set(~formed, None)
    if digits.str.contains_any(grouping).any():
        digits = digits.str.replace_many(grouping, [""])
    if mark == ",":
        digits = digits.str.replace(",", ".", literal=True)
    values = digits.cast(pl.Float64, strict=False)
    if percent:  # Moving the point in the text is exact, and a division is not.
        return (digits + "e-2").cast(pl.Float64, strict=False).fill_null(values / 100)
    whole = digits.cast(pl.Int64, strict=False)
    return whole if whole.null_count() == values.null_count() else values
