"""The largest input that is accepted. Anything larger is refused before it takes memory."""

from crossgrain.core.errors import InputError

MAX_ROWS = 500_000_000
MAX_COLUMNS = 1_000_000
# A column with more labels than this is set aside as an identifier.
MAX_LEVELS = 32_000


def check_shape(n_rows: int, n_columns: int) -> None:
    """Refuse a table that is empty or past the limits."""
    shape = f"(shape=({n_rows}, {n_columns})) while a minimum of 1 is required."
    if n_columns == 0:
        raise InputError(f"The table has no columns: 0 feature(s) {shape}")
    if n_rows == 0:
        raise InputError("The table has no rows.")
    if n_rows > MAX_ROWS:
        raise InputError(f"The table has {n_rows:,} rows; the limit is {MAX_ROWS:,}.")
    if n_columns > MAX_COLUMNS:
        raise InputError(f"The table has {n_columns:,} columns; the limit is {MAX_COLUMNS:,}.")
