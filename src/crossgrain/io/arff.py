"""Weka's ARFF format, dense and sparse."""

import re
from collections.abc import Iterator

import polars as pl

from crossgrain.core.errors import InputError
from crossgrain.io.dates import parse_dates
from crossgrain.io.grid import text_frame
from crossgrain.io.notes import quoted
from crossgrain.io.source import check_cells
from crossgrain.table.names import unique_names

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ATTRIBUTE = re.compile(rf"(?i)@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.+)")
_VALUE = re.compile(rf"\s*({_QUOTED}|[^,%]*?)\s*(,|%.*|$)")
_SPARSE_VALUE = re.compile(rf"(\d+)\s+({_QUOTED}|[^,}}]+)")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}


def read_arff(text: str) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the table with its declared types, and as it was spelled."""
    lines = (
        (number, content)
        for number, line in enumerate(re.split(r"\r\n?|\n", text), 1)
        if (content := line.strip()) and not content.startswith("%")
    )
    names, types = _attributes(lines)
    records = list(lines)
    check_cells(len(records), len(names))
    # A sparse row leaves out zeros, and the first label of a nominal attribute.
    zeros = [_values(kind[1:].rpartition("}")[0])[0] if kind[0] == "{" else "0" for kind in types]
    spelled = text_frame([_row(number, line, zeros) for number, line in records], len(names))
    spelled.columns = unique_names(names)
    columns = []
    for cells, kind in zip(spelled, types, strict=True):
        values = _typed(cells, kind)
        if values.null_count() > cells.null_count():
            row = int((values.is_null() & cells.is_not_null()).arg_true()[0])
            raise InputError(
                f"Line {records[row][0]} has {quoted(cells[row])} in column {quoted(cells.name)}, "
                f"which is declared as {quoted(kind)}."
            )
        columns.append(values.alias(cells.name))
    return pl.DataFrame(columns), spelled


def _attributes(lines: Iterator[tuple[int, str]]) -> tuple[list[str], list[str]]:
    names: list[str] = []
    types: list[str] = []
    for number, line in lines:
        if line.casefold().startswith("@data"):
            return names, types
        if match := _ATTRIBUTE.fullmatch(line):
            if not re.match(r"(?i)\{.*\}|numeric|real|integer|string|date", match[2]):
                raise InputError(f"Line {number} declares the unsupported type {quoted(match[2])}.")
            names.append(_unquote(match[1]))
            types.append(match[2])
        elif not line.casefold().startswith("@relation"):
            raise InputError(f"Line {number} is not an ARFF declaration: {quoted(line)}.")
    raise InputError("The ARFF file has no @data line.")


def _row(number: int, line: str, zeros: list[str]) -> list[str]:
    if line.startswith("{"):
        row = zeros.copy()
        for position, value in _SPARSE_VALUE.findall(line):
            if int(position) >= len(row):
                raise InputError(
                    f"Line {number} names attribute {position}, which is not declared."
                )
            row[int(position)] = _unquote(value.strip())
        return row
    row = _values(line)
    if len(row) == 1 < len(zeros):
        row = [_unquote(value) for value in re.findall(rf"{_QUOTED}|\S+", line)]
    if len(row) != len(zeros):
        raise InputError(f"Line {number} has {len(row)} values for {len(zeros)} attributes.")
    return row


def _values(line: str) -> list[str]:
    if not re.search("['\"%]", line):
        return ["" if (value := cell.strip()) == "?" else value for cell in line.split(",")]
    values = []
    for match in _VALUE.finditer(line):
        values.append(_unquote(match[1]))
        if match[2] != ",":
            break
    return values


def _unquote(value: str) -> str:
    """Return a value's text, which is empty for a missing one."""
    if len(value) > 1 and value[0] == value[-1] and value[0] in "'\"":
        return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), value[1:-1])
    return "" if value == "?" else value


def _typed(cells: pl.Series, kind: str) -> pl.Series:
    if kind.startswith("{"):  # Not an Enum, whose order would be taken to mean something.
        return cells.cast(pl.Categorical)
    word = kind.casefold()
    if word.startswith("string") or (word.startswith("date") and not cells.count()):
        return cells
    if word.startswith("date"):
        order = "".join(dict.fromkeys(re.findall("[yMd]", kind[4:]))).lower()
        sample = cells.drop_nulls().head(100).to_list()
        readings = parse_dates(cells, sample, order if order in ("dmy", "mdy") else "ymd")
        values = next(iter(readings.values())).values
        return values if values.count() else cells
    whole = cells.cast(pl.Int64, strict=False)
    is_whole = whole.count() == cells.count() > 0
    return whole if is_whole else cells.cast(pl.Float64, strict=False)
