"""Change cells from the form that their container gave to the form that their kind needs."""

import numpy as np
import polars as pl

from crossgrain.core.arrays import Codes, Floats
from crossgrain.core.errors import InputError
from crossgrain.table.cells import Cells, Labels, Moments, Numbers, as_labels, look_up, plain_level
from crossgrain.table.schema import MISSING, UNSEEN, Column, Kind, Level

_BYTE_CODES = 128
_ISO_MOMENTS = ("%Y-%m-%d", "%Y-%m-%d %H:%M:%S%.f", "%Y-%m-%dT%H:%M:%S%.f", "%Y-%m-%d %H:%M")


def to_labels(cells: Cells) -> Labels:
    """Read any cells as labels."""
    if isinstance(cells, Labels):
        return cells
    labels = as_labels(cells.values)
    if isinstance(cells, Numbers):
        return labels
    calendar = Column("", 0, Kind.DATE)
    return labels._replace(levels=[str(calendar.decode(float(level))) for level in labels.levels])


def tidy_labels(labels: Labels) -> tuple[Labels, int]:
    """Drop the levels that never occur and sort the rest, so that no container's order shows.

    Also return the number of cells that are not missing.
    """
    codes, levels = labels.codes, labels.levels
    kept, n_missing = _occurring(codes, len(levels))
    if not labels.ordered:
        try:
            kept.sort(key=levels.__getitem__)
        except TypeError:  # Text among numbers.
            kept.sort(key=lambda code: (type(levels[code]) is str, levels[code]))
    if kept != list(range(len(levels))):
        codes, levels = _renumbered(codes, kept, len(levels)), [levels[code] for code in kept]
    return Labels(codes, levels, labels.declared, labels.ordered), len(codes) - n_missing


def _occurring(codes: np.ndarray, n_levels: int) -> tuple[list[int], int]:
    """List the codes that occur, and count the missing cells."""
    if n_levels < _BYTE_CODES:
        # A search of bytes stops at the first hit, so it beats counting many times over.
        raw = codes.astype(np.int8, copy=False).tobytes()
        n_missing = np.count_nonzero(codes < 0) if MISSING % 256 in raw else 0
        return [code for code in range(n_levels) if code in raw], int(n_missing)
    counts = np.bincount(np.add(codes, 1, dtype=np.intp))
    return np.flatnonzero(counts[1:]).tolist(), int(counts[0])


def _renumbered(codes: np.ndarray, kept: list[int], n_levels: int) -> np.ndarray:
    """Replace each code by its index in `kept`."""
    if n_levels < _BYTE_CODES:
        table = bytes.maketrans(bytes(kept), bytes(range(len(kept))))
        return np.frombuffer(codes.astype(np.int8, copy=False).tobytes().translate(table), np.int8)
    new_code = np.full(n_levels, MISSING, dtype=np.int16 if len(kept) < 2**15 else np.int64)
    new_code[kept] = np.arange(len(kept))
    return look_up(new_code, codes, MISSING)


def to_codes(cells: Cells, levels: tuple[Level, ...]) -> Codes:
    """Encode cells against fitted levels.

    A label matches by value or else by its spelling, whatever its letter case and padding, unless
    the fitted levels differ in just those.
    """
    labels = to_labels(cells)
    by_value = {level: code for code, level in enumerate(levels)}
    by_spelling: dict[str, int] = {}
    for code, spelling in enumerate(map(_folded, levels)):
        by_spelling[spelling] = UNSEEN if spelling in by_spelling else code
    new_code = [by_value.get(v, by_spelling.get(_folded(v), UNSEEN)) for v in labels.levels]
    return look_up(np.array(new_code, dtype=np.int16), labels.codes, MISSING)


def to_values(name: str, cells: Cells, kind: Kind) -> Floats:
    """Read cells as the numbers or the dates that `kind` says they are."""
    is_date = kind is Kind.DATE
    if isinstance(cells, Labels):
        cells = tidy_labels(cells)[0]
        parsed = _parse_moments(cells) if is_date else _parse_numbers(cells)
        if np.isnan(parsed).any():
            example = cells.levels[int(np.isnan(parsed).argmax())]
            raise InputError(f"Column {name!r} should hold a {kind}, but holds {example!r}.")
        values = look_up(parsed, cells.codes, np.nan)
    else:
        values = cells.values
        if isinstance(cells, Moments) != is_date and not np.isnan(values).all():
            found = "numbers" if is_date else "dates"
            raise InputError(f"Column {name!r} should hold a {kind}, but holds {found}.")
    if np.isinf(values).any():
        raise InputError(
            f"Column {name!r} holds infinity in row {np.isinf(values).argmax() + 1}. "
            "Replace it with a number, or declare it missing."
        )
    return values


def promote_text(labels: Labels) -> Cells:
    """Read text as the ISO dates or plain numbers that all of it spells, if it does.

    Frames often hold those as text. Codes with leading zeros, and few numbers, stay labels.
    """
    levels = labels.levels
    if labels.declared or not levels or type(levels[0]) is not str:
        return labels
    first = str(levels[0]).lstrip("-+. ")
    if not first[:1].isdigit():
        return labels
    if first[4:5] == "-" and not np.isnan(moments := _parse_moments(labels)).any():
        return Moments(look_up(moments, labels.codes, np.nan))
    if len(levels) > 20 and np.isfinite(numbers := _parse_numbers(labels)).all():
        codelike = _spellings(labels).str.contains(r"^0\d|^\d{16,}$").any()
        return labels if codelike else Numbers(look_up(numbers, labels.codes, np.nan))
    return labels


def _folded(level: Level) -> str:
    return str(level).strip().casefold()


def _spellings(labels: Labels) -> pl.Series:
    return pl.Series([str(level) for level in labels.levels], dtype=pl.String).str.strip_chars()


def _parse_numbers(labels: Labels) -> Floats:
    if all(type(level) is not str for level in labels.levels):
        return np.array([plain_level(level) for level in labels.levels], dtype=np.float64)
    return _spellings(labels).cast(pl.Float64, strict=False).to_numpy()


def _parse_moments(labels: Labels) -> Floats:
    text = _spellings(labels)
    attempts = [text.str.to_datetime(form, time_unit="us", strict=False) for form in _ISO_MOMENTS]
    moments = pl.select(pl.coalesce(attempts)).to_series()
    return moments.dt.epoch("us").cast(pl.Float64).to_numpy() / 1e6
