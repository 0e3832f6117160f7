"""A file's bytes and text, within the limits on size."""

import codecs
import gzip
import io
import re
import zlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from crossgrain.core.errors import InputError
from crossgrain.core.read_options import option
from crossgrain.io.notes import Notes, quoted
from crossgrain.table.limits import check_shape

MAX_BYTES = 8 * 2**30
MAX_CELLS = 2_000_000_000
# A gzip file does not state its true size. Past this much, it is measured before it is kept.
_UNPACKED_ON_TRUST = 2**28
_UNPACKING_STEP = 2**24
BLOCK = 2**17


def check_size(n_bytes: int) -> None:
    if n_bytes > MAX_BYTES:
        raise InputError(
            f"The file holds more than the limit of {MAX_BYTES / 2**30:g} GiB once unpacked. "
            "Save it as Parquet, or pass a data frame."
        )


def check_cells(n_rows: int, n_columns: int) -> None:
    """Refuse a table that is empty or past the limits."""
    if n_columns == 0:
        raise InputError("The file holds no table.")
    check_shape(n_rows, n_columns)
    if n_rows * n_columns > MAX_CELLS:
        raise InputError(
            f"The table has {n_rows:,} × {n_columns:,} cells; the limit is {MAX_CELLS:,}."
        )


def read_content(path: Path) -> bytes:
    """Return a file's content, unpacked if it is gzipped."""
    check_size(path.stat().st_size)
    content = path.read_bytes()
    if not content.startswith(b"\x1f\x8b"):
        return content
    try:
        with gzip.GzipFile(fileobj=(unread := io.BytesIO(content))) as packed:
            start = packed.read(_UNPACKED_ON_TRUST)
            if len(start) < _UNPACKED_ON_TRUST:
                return start
            while packed.read(_UNPACKING_STEP):
                # At the rate so far, a file that is far too large need not be unpacked to its end.
                expected = packed.tell() * len(content) // unread.tell()
                check_size(max(packed.tell(), expected * 2 // 3))
            packed.seek(0)
            return packed.read()
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise InputError(f"The gzip file is damaged or cut short: {error}.") from None


def blocks(content: bytes | memoryview, overlap: int = 0) -> Iterator[np.ndarray]:
    """Yield the bytes in pieces that fit the processor's cache."""
    codes = np.frombuffer(content, dtype=np.uint8)
    return (codes[start : start + BLOCK + overlap] for start in range(0, len(codes), BLOCK))


def to_utf8(content: bytes, encoding: str | None, notes: Notes) -> tuple[bytes, str]:
    """Return text as UTF-8 with no byte-order mark, and the encoding that it had."""
    name = encoding or _detected(content)
    try:
        name = codecs.lookup(name).name.replace("ascii", "utf-8")
        text = content.decode(name)
    except LookupError:
        raise InputError(f"There is no encoding {name!r}. Try utf-8, cp1252 or gbk.") from None
    except UnicodeError as error:
        if encoding is None:
            raise not_text() from None
        line = content.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise InputError(f"Line {line} is not valid in the encoding {name}.") from None
    if not name.startswith("utf-8") and encoding is None:
        at = first.start() if (first := re.search(r"[^\0-\x7f]", text)) else 0
        word = re.search(r"\w*[^\0-\x7f][^\s,;|\"]*", text[max(0, at - 20) : at + 20])
        notes.add(
            f"The text is read as {name}{f', which gives {quoted(word[0])}' if word else ''}. "
            f"If that is wrong, name the encoding, as in {option('encoding', 'cp1252')}.",
            doubt=not name.startswith("utf"),
        )
    if name.startswith("utf-8"):
        has_mark = content.startswith(codecs.BOM_UTF8)
        return content.removeprefix(codecs.BOM_UTF8), "utf-8-sig" if has_mark else "utf-8"
    return text.removeprefix("\ufeff").encode(), name


def _detected(content: bytes) -> str:
    import chardet

    era = chardet.EncodingEra.MODERN_WEB  # Those of DOS and old Macs would win many Windows files.
    found = chardet.detect_all(
        content,
        ignore_threshold=True,
        max_bytes=len(content) + 1,
        encoding_era=era,
    )
    # A table has few words to judge by, so the commonest encoding gets odds of two to one.
    best = max(
        found, key=lambda guess: guess["confidence"] * (1 + (guess["encoding"] == "Windows-1252"))
    )
    return best["encoding"] or "utf-8"


def not_text() -> InputError:
    return InputError(
        "The file is not a workbook, Parquet, or text in a known encoding. Save it again as CSV "
        f"in UTF-8, or name the encoding, as in {option('encoding', 'utf-16-le')}."
    )
