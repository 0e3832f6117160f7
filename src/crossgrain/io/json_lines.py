"""JSON Lines, and arrays of JSON objects."""

import json
from collections.abc import Iterator
from typing import Any

import polars as pl

from crossgrain.core.errors import InputError
from crossgrain.io.source import check_cells
from crossgrain.table.names import unique_names

_NOT_ROWS = (
    "The JSON is one object, not an object for each row. Save it as JSON Lines or as an array of "
    "records."
)


def read_json(text: bytes) -> pl.DataFrame:
    """Read one object a line, or one array of objects. A nested key becomes the column a.b."""
    try:
        frame = pl.read_ndjson(text, infer_schema_length=None)
        if not any(dtype.is_nested() for dtype in frame.dtypes) and not _has_long_floats(frame):
            return frame
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
        pass
    # polars has no NaN, rounds long integers, and cannot name the line of an error.
    objects = json_rows(text)
    if len(objects) == 1 and all(isinstance(value, list | dict) for value in objects[0].values()):
        raise InputError(_NOT_ROWS)
    rows = [{path: holder[key] for path, holder, key in leaves(row)} for row in objects]
    paths = list(dict.fromkeys(path for row in rows for path in row))
    check_cells(len(rows), len(paths))
    return pl.DataFrame(
        [
            _column(name, [row.get(path) for row in rows])
            for name, path in zip(unique_names(paths), paths, strict=True)
        ]
    )


def json_rows(text: bytes) -> list[dict[str, Any]]:
    is_array = text[:100].lstrip().startswith(b"[")
    rows = []
    for number, line in enumerate([text] if is_array else text.splitlines(), 1):
        try:
            found = json.loads(line) if line.strip() else []
        except json.JSONDecodeError as error:
            if line.strip() == b"{":
                raise InputError(_NOT_ROWS) from None
            where = error.lineno if is_array else number
            raise InputError(f"Line {where} is not valid JSON: {error.msg}.") from None
        for row in found if isinstance(found, list) else [found]:
            if not isinstance(row, dict):
                raise InputError(f"Line {number} does not hold a JSON object for each row.")
            rows.append(row)
    return rows


def leaves(row: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, dict[str, Any], str]]:
    """Yield the column name of each value, with the object and the key that hold it."""
    for key, value in row.items():
        if isinstance(value, dict):
            yield from leaves(value, f"{prefix}{key}.")
        else:
            yield prefix + key, row, key


def _has_long_floats(frame: pl.DataFrame) -> bool:
    return any(column.dtype.is_float() and (column.abs() > 2**53).any() for column in frame)


def _column(name: str, values: list[Any]) -> pl.Series:
    values = [None if value != value else value for value in values]
    types = set(map(type, values)) - {type(None)}
    if types == {bool} or (types == {int} and all(abs(v or 0) < 2**63 for v in values)):
        return pl.Series(name, values)
    if types <= {int, float} and types != {int}:
        return pl.Series(name, values, dtype=pl.Float64, strict=False)
    spelled = [
        value if value is None or isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        for value in values
    ]
    return pl.Series(name, spelled, dtype=pl.String)
