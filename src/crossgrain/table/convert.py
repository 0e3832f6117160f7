"""Change cells from the form that their container gave to the form that their kind needs."""

from collections.abc import Callable, Sequence

import numpy as np
import polars as pl

from crossgrain.core.arrays import Floats
from crossgrain.core.errors import InputError
from crossgrain.core.forks import require_polars
from crossgrain.table.cells import Cells, Labels, Numbers, as_labels, look_up
from crossgrain.table.schema import KINDS, MISSING, UNSEEN, Column, Kind, Level
from crossgrain.table.spellings import folded, is_missing_word, meaning

_SAMPLE = 256
_MAX_SOUGHT = 16
_FEW_NUMBERS = 20


def to_labels(cells: Cells) -> Labels:
    """Read any cells as labels."""
    if isinstance(cells, Labels):
        return cells
    labels = as_labels(cells.values)
    if cells.kind in (Kind.DATE, Kind.TIME):
        column = Column("", 0, cells.kind)
        return labels._replace(levels=[str(column.decode(float(v))) for v in labels.levels])
    return labels


def tidy_labels(labels: Labels) -> tuple[Labels, int]:
    """Drop the levels that never occur and sort the rest, so that no container's order shows.

    Also return the number of cells that are not missing.
    """
    codes, levels = labels.codes, labels.levels
    kept = _codes_in_use(codes, len(levels))
    if not labels.ordered:
        try:
            kept.sort(key=levels.__getitem__)
        except TypeError:  # Text among numbers.
            kept.sort(key=lambda code: (type(levels[code]) is str, levels[code]))
    return reorder(labels, kept), int(np.count_nonzero(codes >= 0))


def _codes_in_use(codes: np.ndarray, n_levels: int) -> list[int]:
    """A sample shows most levels, and a few rare ones are quicker to look for than to count."""
    is_used = np.zeros(n_levels + 1, np.bool_)  # MISSING marks the last place.
    is_used[codes[:: len(codes) // _SAMPLE | 1]] = True
    unseen = (~is_used[:-1]).nonzero()[0].tolist()
    if len(unseen) > _MAX_SOUGHT:
        is_used[codes] = True
    else:
        for code in unseen:
            is_used[code] = (codes == code).any()
    return is_used[:-1].nonzero()[0].tolist()


def reorder(labels: Labels, kept: Sequence[int]) -> Labels:
    """Keep the levels with these codes, in this order. The others become missing."""
    if list(kept) == list(range(len(labels.levels))):
        codes: np.ndarray = np.ascontiguousarray(labels.codes, _code_type(len(kept)))
        return labels._replace(codes=codes, levels=list(labels.levels))
    new_code: np.ndarray = np.full(len(labels.levels), MISSING, dtype=_code_type(len(kept)))
    new_code[kept] = np.arange(len(kept))
    levels = [labels.levels[code] for code in kept]
    return labels._replace(codes=look_up(new_code, labels.codes, MISSING), levels=levels)


def to_codes(cells: Cells, levels: Sequence[Level], literal: bool = False) -> np.ndarray:
    """Encode cells against fitted levels.

    A label matches by value, or else by its spelling in any letter case and padding, or else by
    its `meaning`, unless two fitted levels share that.
    """
    labels = to_labels(cells)
    code_of = {level: code for code, level in enumerate(levels)}
    new_code = [code_of.get(level, UNSEEN) for level in labels.levels]
    keys: list[Callable[[Level], object]] = [folded] if literal else [folded, meaning]
    for key in keys:
        if UNSEEN in new_code:
            by_key: dict[object, int] = {}
            for code, spelling in enumerate(map(key, levels)):
                by_key[spelling] = UNSEEN if spelling in by_key else code
            pairs = zip(new_code, labels.levels, strict=True)
            new_code = [by_key.get(key(v), UNSEEN) if code < 0 else code for code, v in pairs]
    return look_up(np.array(new_code, dtype=_code_type(len(levels))), labels.codes, MISSING)


def to_values(name: str, cells: Cells, kind: Kind) -> Floats:
    """Read cells as the numbers, dates, times or durations that `kind` says they are."""
    if isinstance(cells, Labels):
        cells = tidy_labels(cells)[0]
        parsed, example = _parse(cells.levels, kind)
        if example is not None:
            raise InputError(f"Column {name!r} should hold a {kind}, but holds {example!r}.")
        cells = Numbers(look_up(parsed, cells.codes, np.nan), kind)
    check_values(name, cells, kind)
    return cells.values


def check_values(name: str, cells: Numbers, kind: Kind) -> None:
    """Refuse infinity, dates where numbers are due, and numbers where dates are."""
    values = cells.values
    if (cells.kind is Kind.DATE) != (kind is Kind.DATE) and not np.isnan(values).all():
        raise InputError(f"Column {name!r} should hold a {kind}, but holds {cells.kind}s.")
    if np.isinf(values).any():
        raise InputError(
            f"Column {name!r} holds infinity in row {np.isinf(values).argmax() + 1}. "
            "Replace it with a number, or declare it missing."
        )


def promote_text(cells: Cells) -> Cells:
    """Read text as the ISO dates, times or plain numbers that all of it spells, if it does.

    Frames often hold those as text, beside words such as NA. Codes with leading zeros, and few
    numbers, stay labels.
    """
    if isinstance(cells, Numbers) or cells.declared:
        return cells
    words = (str(level).strip() for level in cells.levels)
    first = next((word for word in words if not is_missing_word(word)), "")
    if not first.lstrip("-+. ")[:1].isdigit() or str not in map(type, cells.levels):
        return cells
    kind = Kind.DATE if first[4:5] == "-" else Kind.TIME if ":" in first else Kind.NUMBER
    parsed, unread = _parse(cells.levels, kind)
    if unread is not None or (kind is Kind.NUMBER and _are_codes(cells.levels, parsed)):
        return cells
    storage = "text with blanks" if np.isnan(parsed).any() else "text"
    return Numbers(look_up(parsed, cells.codes, np.nan), kind, storage=storage)


def _are_codes(levels: Sequence[Level], numbers: Floats) -> bool:
    """Whether some labels that spell numbers are few, or would lose digits as numbers."""
    if np.isinf(numbers).any() or (len(levels) <= _FEW_NUMBERS and float not in map(type, levels)):
        return True
    return bool(_spellings(levels).str.contains(r"^0\d|^\d{16,}$").any())


def _parse(levels: Sequence[Level], kind: Kind) -> tuple[Floats, Level | None]:
    """Read labels as cells. Also return the first that is neither a cell nor a word for missing."""
    parsed = KINDS[kind].parse(_spellings(levels))
    unread = (levels[code] for code in np.flatnonzero(np.isnan(parsed)).tolist())
    return parsed, next((level for level in unread if not is_missing_word(folded(level))), None)


def _spellings(levels: Sequence[Level]) -> pl.Series:
    """Return labels as trimmed text, with truth values as 0 and 1."""
    texts = [str(int(level) if type(level) is bool else level) for level in levels]
    require_polars()
    return pl.Series(texts, dtype=pl.String).str.strip_chars()


def _code_type(n_levels: int) -> type:
    return np.int16 if n_levels < 2**15 else np.int32
