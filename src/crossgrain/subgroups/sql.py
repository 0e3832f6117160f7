"""A column's cells and values as SQL, so that a database selects the rows that `mask` does.

sqlglot quotes names and text. What it does not carry between databases with the same meaning, such
as the number of a weekday or a cast of text, is spelled out here for each.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from crossgrain.core.errors import check_choice
from crossgrain.table import Column, Kind
from crossgrain.table.schema import Level

# With no dialect, what SQLite and DuckDB both run. Dates and times compare as text in SQLite, which
# has no type for them. Weekdays count from Sunday, as 0.
_PLAIN = {
    "number": "CAST({x} AS DOUBLE PRECISION)",
    "date": "REPLACE(CAST({x} AS VARCHAR), 'T', ' ')",
    "time": "CASE WHEN SUBSTR({x}, 2, 1) = ':' THEN '0' || {x} ELSE {x} END",
    "hour": "CAST(SUBSTR(CAST({x} AS VARCHAR) || ' 00', 12, 2) AS INTEGER)",
    "month": "CAST(SUBSTR(CAST({x} AS VARCHAR), 6, 2) AS INTEGER)",
    "weekday": "CAST(STRFTIME('%w', DATE(SUBSTR(CAST({x} AS VARCHAR), 1, 10))) AS INTEGER)",
    "has digit": "SUBSTR(LTRIM(CAST({x} AS VARCHAR), ' +-.'), 1, 1) BETWEEN '0' AND '9'",
    "seconds": "{x}",
    "zone": "{x}",
    "offset": "{x}",
    "nan": "{x}",
    "moment": "{x}",
    "padded": "{separator} || {x} || {separator}",
    "position": "INSTR({x}, {item})",
    "in list": "LIST_CONTAINS({x}, {item})",
}
_TYPED = _PLAIN | {
    "date": "CAST({x} AS TIMESTAMP)",
    "time": "CAST({x} AS TIME)",
    "hour": "EXTRACT(HOUR FROM {x})",
    "month": "EXTRACT(MONTH FROM {x})",
}
_POSTGRES = _TYPED | {
    "weekday": "EXTRACT(DOW FROM {x})",
    "has digit": "{x} ~ '.*[0-9].*'",
    "seconds": "EXTRACT(EPOCH FROM {x})",
    "zone": "({x} AT TIME ZONE {zone})",
    "offset": "(({x} AT TIME ZONE 'UTC') + INTERVAL '{minutes} minutes')",
    "nan": "NULLIF({x}, 'NaN')",
    "position": "STRPOS({x}, {item})",
}
_SPELLINGS: dict[str | None, dict[str, str]] = {
    None: _PLAIN,
    "sqlite": _PLAIN
    | {
        "number": "CAST({x} AS REAL)",
        "date": "REPLACE({x}, 'T', ' ')",
        "has digit": "{x} GLOB '*[0-9]*'",
        "in list": "EXISTS (SELECT 1 FROM JSON_EACH({x}) WHERE value = {item})",
        "hour": "CAST(SUBSTR({x}, 12, 2) AS INTEGER)",
        "month": "CAST(SUBSTR({x}, 6, 2) AS INTEGER)",
        "weekday": "CAST(STRFTIME('%w', SUBSTR({x}, 1, 10)) AS INTEGER)",
    },
    "duckdb": _POSTGRES,
    "postgres": _POSTGRES | {"in list": "{item} = ANY({x})"},
    "mysql": _TYPED
    | {
        "number": "CAST({x} AS DOUBLE)",
        "date": "CAST({x} AS DATETIME(6))",
        "time": "CAST({x} AS TIME(6))",
        "weekday": "(DAYOFWEEK({x}) - 1)",
        "seconds": "TIME_TO_SEC({x})",
        "zone": "CONVERT_TZ({x}, @@session.time_zone, {zone})",
        "offset": "CONVERT_TZ({x}, @@session.time_zone, {zone})",
        "has digit": "{x} REGEXP '[0-9]'",
        "padded": "CONCAT({separator}, {x}, {separator})",
        "in list": "JSON_CONTAINS({x}, JSON_QUOTE({item}))",
    },
    "bigquery": _TYPED
    | {
        "number": "CAST({x} AS FLOAT64)",
        "date": "CAST({x} AS DATETIME)",
        "weekday": "(EXTRACT(DAYOFWEEK FROM {x}) - 1)",
        "seconds": "DATETIME_DIFF(DATETIME '1970-01-01' + {x}, '1970-01-01', MICROSECOND) / 1e6",
        "zone": "DATETIME({x}, {zone})",
        "offset": "DATETIME({x}, {zone})",
        "nan": "IF(IS_NAN({x}), NULL, {x})",
        "has digit": "REGEXP_CONTAINS({x}, '[0-9]')",
        "in list": "{item} IN UNNEST({x})",
        "position": "STRPOS({x}, {item})",
    },
    "snowflake": _TYPED
    | {
        "date": "CAST({x} AS TIMESTAMP_NTZ)",
        "weekday": "MOD(DAYOFWEEKISO({x}), 7)",
        "zone": "CAST(CONVERT_TIMEZONE({zone}, {x}) AS TIMESTAMP_NTZ)",
        "offset": "DATEADD(MINUTE, {minutes}, CAST(CONVERT_TIMEZONE('UTC', {x}) AS TIMESTAMP_NTZ))",
        "nan": "NULLIF({x}, 'NaN')",
        "has digit": "REGEXP_LIKE({x}, '.*[0-9].*')",
        "position": "POSITION({item}, {x})",
        "in list": "ARRAY_CONTAINS(TO_VARIANT({item}), {x})",
    },
    "tsql": _TYPED
    | {
        "number": "CAST({x} AS FLOAT)",
        "date": "CAST({x} AS DATETIME2)",
        "moment": "CAST({x} AS DATETIME2)",
        "hour": "DATEPART(HOUR, {x})",
        "month": "DATEPART(MONTH, {x})",
        "weekday": "(DATEPART(WEEKDAY, {x}) + @@DATEFIRST - 1) % 7",
        "zone": "CAST({x} AS DATETIME2)",  # SQL Server does not know the zones' usual names.
        "offset": "CAST(SWITCHOFFSET({x}, {zone}) AS DATETIME2)",
        "padded": "{separator} + {x} + {separator}",
        "has digit": "{x} LIKE '%[0-9]%'",
        "position": "CHARINDEX({item}, {x})",
        "in list": "EXISTS (SELECT 1 FROM OPENJSON({x}) WHERE value = {item})",
    },
}
_END_OF_9999 = 253_402_300_799.9999
_OFFSET = re.compile(r"(?:UTC)?([+-])(\d\d):(\d\d)")


@dataclass(frozen=True)
class Dialect:
    """The SQL of one database, by sqlglot's name for it."""

    name: str | None

    def __post_init__(self) -> None:
        if self.name is not None:
            check_choice("dialect", self.name, [name for name in _SPELLINGS if name])

    def identifier(self, name: str) -> str:
        if self.name is None:
            return '"' + name.replace('"', '""') + '"'
        from sqlglot import exp

        return exp.to_identifier(name, quoted=True).sql(self.name)

    def cell(self, column: Column) -> str:
        """A column's cell as the value that crossgrain reads: NULL wherever that is missing."""
        if column.origin is not None:
            whole = self.cell(column.origin)
            return whole if column.part == "item" else self._spell(str(column.part), whole)
        cell = self.identifier(column.name)
        if column.storage == "text with blanks":
            cell = f"CASE WHEN {self._spell('has digit', cell)} THEN {cell} END"
        if _is_text(column) and column.kind is Kind.DATE and column.whole and self._compares_text:
            return cell
        if _is_text(column):
            is_moment = column.kind in (Kind.DATE, Kind.TIME)
            return self._spell(column.kind.value if is_moment else "number", cell)
        if column.kind is Kind.DURATION:
            return self._spell("seconds", cell)
        if offset := _OFFSET.fullmatch(column.time_zone or ""):
            sign, hours, minutes = offset.groups()
            zone, shift = f"'{sign}{hours}:{minutes}'", f"{sign}{60 * int(hours) + int(minutes)}"
            return self._spell("offset", cell, zone=zone, minutes=shift)
        if column.time_zone:
            return self._spell("zone", cell, zone=self._literal(column.time_zone))
        return self._spell("nan", cell) if column.storage in ("nan", "float32") else cell

    def compare(self, column: Column, sign: str, end: float) -> str:
        return f"{self.cell(column)} {sign} {self._value(column, end)}"

    def among(self, column: Column, values: Sequence[Level], negated: bool = False) -> str:
        cell, no = self.cell(column), "NOT " if negated else ""
        if column.kind in (Kind.DATE, Kind.TIME) and self._compares_text:
            # Text for one moment may stop at the day, or run on to decimals and a zone.
            ends = [(self._value(column, v), self._moment(column, float(v) + 0.5)) for v in values]
            tests = [f"{cell} {no}BETWEEN {first} AND '{last}'" for first, last in ends]
            return " AND ".join(tests) if negated or len(tests) == 1 else f"({' OR '.join(tests)})"
        if column.storage == "float32":  # A database may hold the decimal, or the nearest float32.
            narrow = np.array(values, np.float32)
            values = list(dict.fromkeys([*map(float, map(str, narrow)), *narrow.tolist()]))
        listed = ", ".join(self._value(column, value) for value in values)
        if len(values) == 1:
            return f"{cell} {'<>' if negated else '='} {listed}"
        return f"{cell} {no}IN ({listed})"

    def includes(self, column: Column, negated: bool) -> str:
        """Look for an item in a list, or between two separators, whatever its case and blanks."""
        cell, separator = self.cell(column), str(column.separator).strip()
        if column.storage == "list":
            test = self._spell("in list", cell, item=self._literal(str(column.item)))
            return f"{cell} IS NOT NULL AND NOT ({test})" if negated else test
        cell = f"LOWER(REPLACE({cell}, ' ', ''))"
        padded = self._spell("padded", cell, separator=self._literal(separator))
        item = f"{separator}{column.item}{separator}".replace(" ", "")
        item = self._literal(item.lower()) if item.isascii() else f"LOWER({self._literal(item)})"
        return f"{self._spell('position', padded, item=item)} {'=' if negated else '>'} 0"

    @property
    def _compares_text(self) -> bool:
        return self.name in (None, "sqlite")

    def _spell(self, what: str, x: str, **others: str) -> str:
        return _SPELLINGS[self.name][what].format(x=x, **others)

    def _value(self, column: Column, value: Level) -> str:
        if column.part in ("weekday", "month"):
            return str((column.levels.index(value) + 1) % (7 if column.part == "weekday" else 13))
        if column.kind not in (Kind.DATE, Kind.TIME):
            is_whole = isinstance(value, float) and value.is_integer() and abs(value) < 1e15
            return self._literal(int(value) if is_whole else value)
        text = self._moment(column, float(value)).removesuffix(" 00:00:00")
        if self._compares_text and _is_text(column):  # The shortest spelling sorts first.
            text = re.sub(r"(?<=:\d\d):00$", "", text)
        return self._spell("moment", f"'{text}'") if column.kind is Kind.DATE else f"'{text}'"

    @staticmethod
    def _moment(column: Column, seconds: float) -> str:
        moment = np.datetime64(round(min(seconds, _END_OF_9999) * 1e6), "us")
        day, time = str(moment).rstrip("0").removesuffix(".").split("T")
        return f"{day} {time}" if column.kind is Kind.DATE else time

    def _literal(self, value: Level) -> str:
        if isinstance(value, bool):
            return str(int(value)) if self.name == "tsql" else str(value).upper()
        if not isinstance(value, str):
            return repr(value)
        if self.name is None:
            return "'" + value.replace("'", "''") + "'"
        from sqlglot import exp

        national = "N" if self.name == "tsql" and not value.isascii() else ""
        return national + exp.Literal.string(value).sql(self.name)


def _is_text(column: Column) -> bool:
    """Whether the input spelled a column's numbers, dates or times as text."""
    return column.is_numeric and str(column.storage).startswith("text")
