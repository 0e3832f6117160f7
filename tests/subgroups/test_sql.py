"""For every kind of column, SQL selects the rows that `mask` does, and that the search counted."""

import datetime as dt
import json
import sqlite3
from contextlib import closing
from dataclasses import replace

import duckdb
import numpy as np
import polars as pl
import pytest
import sqlglot

from crossgrain import InputError
from crossgrain.subgroups import Values
from crossgrain.subgroups.bits import pack
from crossgrain.subgroups.cuts import AUTO_QUANTILES
from crossgrain.subgroups.search import codes
from crossgrain.subgroups.search.language import Grammar, make_language
from crossgrain.table import Schema, encode, infer_table

N_ROWS = 300
NEVER = dt.datetime(9999, 12, 31)
TYPES = {"grade": "ordinal", "tools": "multi", "clock text": "time", "code": "category"}
SPECIAL = {
    "sensor": (-200.0, 999.0),
    "valid_to": ((NEVER - dt.datetime(1970, 1, 1)).total_seconds(),),
    "grade": (9,),
}


def every_kind(seed):
    generator = np.random.default_rng(seed)

    def pick(values, dtype=None):
        cells = [values[i] for i in generator.integers(len(values), size=N_ROWS)]
        return pl.Series([None if generator.random() < 0.1 else c for c in cells], dtype=dtype)

    steps = generator.integers(0, 30 * 48, 40).tolist() + list(range(0, 400 * 48, 1500))
    moments = [dt.datetime(2021, 3, 15) + dt.timedelta(minutes=30 * step) for step in steps]
    tenths, items = [k / 10 for k in range(12)], ["SQL", "NoSQL", "C%", "it's on", "Ünï"]
    lists = [generator.choice(items, 1 + k % 3, replace=False).tolist() for k in range(20)]
    columns = {
        "number": pick((generator.normal(size=50) * 10.0 ** generator.integers(-6, 9)).tolist()),
        "count": pick(range(6)),
        "narrow": pick([*tenths, np.nan], pl.Float32),
        "with nan": pick([*tenths, np.nan]),
        "number text": pick([str(k) for k in range(-5, 120)]),
        "gappy text": pick([*map(str, range(60)), " NA", "", "n/a", "NaN"]),
        "gappy day": pick([*(str(moment.date()) for moment in moments), "NA", ""]),
        "flag": pick([0.0, 1.0, np.nan]),
        "listed": pick([*lists, []], pl.List(pl.String)),
        "sensor": pick([*range(20), -200, -200, 999]),
        "day": pick([moment.date() for moment in moments]),
        "day text": pick([str(moment.date()) for moment in moments]),
        "moment": pick(moments),
        "iso text": pick([moment.isoformat() for moment in moments]),
        "minute text": pick([moment.isoformat(" ", "minutes") for moment in moments]),
        "zoned": pick(moments).dt.replace_time_zone("UTC").dt.convert_time_zone("Asia/Kolkata"),
        "valid_to": pick([*moments, *[NEVER] * 9]),
        "clock": pick([moment.time() for moment in moments]),
        "clock text": pick([f"{moment.hour}:{moment:%M}" for moment in moments]),
        "wait": pick([dt.timedelta(minutes=step) for step in steps]),
        'odd "name`]': pick(["it's", "a\\b", "<0", "naïve"]),
        "code": pick([3, 17, 40]),
        "member": pick([True, False]),
        "grade": pick([*(a + b for a in "ABC" for b in "123"), "Unrated"]),
        "tools": pick([("; " if len(row) > 2 else ";").join(row) for row in lists]),
    }
    return pl.DataFrame(columns)


def every_condition(frame):
    """Yield each view's runs of bins and a few sets, with the rows that the search would count."""
    table = infer_table(frame, TYPES)
    parts = {"day": ("weekday", "month"), "day text": ("weekday", "month"), "gappy day": ("month",)}
    columns = [
        replace(
            column,
            special=SPECIAL.get(column.name, ()),
            parts=parts.get(column.name, ("hour", "weekday", "month") * (column.kind == "date")),
        )
        for column in table.schema.columns
    ]
    schema = Schema(tuple(columns), named=True)
    table = encode(frame, schema).with_parts()
    language = make_language(table, Grammar(True, True, AUTO_QUANTILES, slice(None), None), 1, 1)
    everything = pack(np.ones(N_ROWS, dtype=bool))
    for index, view in enumerate(language.views):
        n = view.n_values
        runs = [(0, 0), (1, n), (1, 1), (n, n)]
        options = [codes.run_code(index, *run) for run in runs]
        if view.form == codes.INTERVALS:
            options += [codes.run_code(index, 1 + k, n) for k in range(1, n, 2)]
            options += [codes.run_code(index, 1 + k // 3, k) for k in range(1, n, 3)]
        elif n > 2:
            options += [codes.set_code(index, members) for members in (6, 2 ** (n + 1) - 4)]
        for code in options:
            condition, cost = language.decode(code)
            if cost < np.inf:
                rows = condition.select(encode(frame, schema, [condition.column]).cells[0])
                assert (pack(rows) == language.covers([[code]], everything)[0]).all(), condition
                assert language.cost(condition) <= cost
                yield condition, np.flatnonzero(rows).tolist()


def in_sqlite(frame):
    """SQLite holds dates and times as text, durations as seconds, and lists as JSON."""

    def plain(cell):
        if isinstance(cell, dt.timedelta):
            return cell.total_seconds()
        if isinstance(cell, list):
            return json.dumps(cell)
        return str(cell) if isinstance(cell, dt.date | dt.time) else cell

    database = sqlite3.connect(":memory:")
    names = ", ".join('"' + name.replace('"', '""') + '"' for name in frame.columns)
    database.execute(f"CREATE TABLE t ({names})")
    rows = [list(map(plain, row)) for row in frame.rows()]
    database.executemany(f"INSERT INTO t VALUES ({', '.join('?' * frame.width)})", rows)
    return closing(database)


def in_duckdb(frame):
    database = duckdb.connect(config={"threads": 1})
    database.register("given", frame)
    database.execute("CREATE TABLE t AS SELECT * FROM given; SET TimeZone = 'America/Lima'")
    return closing(database)


def selected(database, where):
    rows = database.execute(f"SELECT line FROM t WHERE {where} ORDER BY line").fetchall()
    return [line for (line,) in rows]


@pytest.mark.parametrize("seed", range(2))
def test_databases_select_the_rows_of_every_condition(seed):
    frame = every_kind(seed)
    numbered, seen = frame.with_row_index("line"), set()
    with in_sqlite(numbered) as lite, in_duckdb(numbered) as duck:
        for condition, rows in every_condition(frame):
            seen.add(condition.column.source)
            assert selected(lite, condition.to_sql("sqlite")) == rows, str(condition)
            assert selected(duck, condition.to_sql("duckdb")) == rows, str(condition)
            if condition.column.storage != "list":
                assert selected(lite, condition.to_sql()) == rows, str(condition)
            # Without a dialect there is no word for a NaN, an interval or a zone.
            if condition.column.source not in ("narrow", "with nan", "flag", "wait", "zoned"):
                assert selected(duck, condition.to_sql()) == rows, str(condition)
    assert seen == set(frame.columns)


@pytest.mark.parametrize("dialect", ["postgres", "mysql", "bigquery", "snowflake", "tsql"])
def test_other_dialects_parse_and_name_the_column(dialect):
    for condition, _ in list(every_condition(every_kind(0)))[::3]:
        tree = sqlglot.parse_one(f"SELECT 1 FROM t WHERE {condition.to_sql(dialect)}", dialect)
        named = {column.name for column in tree.find_all(sqlglot.exp.Column)} - {"value"}
        assert named == {condition.column.source}
        if type(condition) is Values and condition.name.startswith("odd"):
            texts = [literal.name for literal in tree.find_all(sqlglot.exp.Literal)]
            texts += [literal.name for literal in tree.find_all(sqlglot.exp.National)]
            assert set(condition.values) <= set(texts)


def test_an_unknown_dialect_is_refused():
    condition, _ = next(every_condition(every_kind(0)))
    with pytest.raises(InputError, match="duckdb"):
        condition.to_sql("oracle")
