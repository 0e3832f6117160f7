"""What a cell's spelling means: that it is missing, a code for missing, or the same as another."""

import re
from decimal import Decimal

from crossgrain.table.schema import Level

# These are missing among numbers, dates and truth values. Among labels they may be real.
_MISSING_WORD = re.compile(
    r"[-–—.:*?_/#…]*|: [a-z]{1,3}|0000-00-00( 00:00:00)?|#[a-z/0]+[!?]?|-?1\.#(ind|qnan)|-nan|\\n"
    r"|[(\[<]?(n[./]?[ad]\.?|nan|nat|none|null|nil|missing|unknown|undefined|blank|empty|no data"
    r"|not (available|applicable)|k\. ?a\.)[)\]>]?|[(\[]x[)\]]",
    re.IGNORECASE,
)
_USUAL_CODE = re.compile(r"9|-?9{2,}(\.9+)?|-?9+[5-8]|-?(8{2,}|7{2,})|-\d|-[1-9]0{2,}|-3276[78]")
_NUMERAL = re.compile(r"[-+]?\d+(\.\d*)?")
_TRUTH = dict.fromkeys(("true", "t", "yes", "y"), 1) | dict.fromkeys(("false", "f", "no", "n"), 0)


def is_missing_word(text: str) -> bool:
    """Whether a trimmed cell says "missing" where a number, date or truth value is due."""
    return _MISSING_WORD.fullmatch(text) is not None


def is_usual_code(value: float) -> bool:
    """Whether a number is spelled as codes for missing are."""
    # Six digits undo the error of float32.
    return _USUAL_CODE.fullmatch(f"{value:.15g}" if value % 1 == 0 else f"{value:.6g}") is not None


def folded(level: Level) -> str:
    return str(level).strip().casefold()


def meaning(level: Level) -> object:
    """Return what a spreadsheet would keep of a label: 7 of "007", and 1 of yes, Y and TRUE."""
    text = folded(level)
    return Decimal(text) if _NUMERAL.fullmatch(text) else _TRUTH.get(text, text)
