"""A file's bytes and text, within the limits on size."""

import gzip
import io
import math
import zlib
from collections.abc import Iterator
from pathlib import Path

import charset_normalizer
import numpy as np

from crossgrain.core.errors import InputError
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


def blocks(content: bytes, overlap: int = 0) -> Iterator[np.ndarray]:
    """Yield the bytes in pieces that fit the processor's cache."""
    codes = np.frombuffer(content, dtype=np.uint8)
    return (codes[start : start + BLOCK + overlap] for start in range(0, len(codes), BLOCK))


def to_utf8(content: bytes) -> bytes:
    """Return text in UTF-8, UTF-16 or Windows-1252 as UTF-8 with no byte-order mark."""
    # A table is not prose. Judged for "mess", UTF-8 that is rich in signs loses to Windows-1252,
    # so these settings leave only the test of which encoding the bytes are valid in.
    match = charset_normalizer.from_bytes(
        content,
        cp_isolation=["utf_8", "utf_16", "cp1252"],
        preemptive_behaviour=False,
        steps=1,
        chunk_size=1,
        threshold=math.inf,
    ).best()
    if match is None:
        raise not_text()
    return content if match.encoding == "utf_8" and not match.bom else match.output()


def not_text() -> InputError:
    return InputError(
        "The file is not a workbook, Parquet, or text in UTF-8, UTF-16 with a byte-order mark "
        "or Windows-1252. Save it again as CSV in UTF-8."
    )
