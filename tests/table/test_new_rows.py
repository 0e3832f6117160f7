import warnings
from dataclasses import replace
from datetime import UTC, datetime, time, timedelta, timezone

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from dateutil import tz
from numpy.testing import assert_array_equal

from crossgrain import InputError
from crossgrain.core.records import MisfitError
from crossgrain.table import (
    UNSEEN,
    Column,
    Kind,
    encode,
    encode_target,
    encode_weights,
    infer_table,
)
from crossgrain.table.output import fill


def codes(fitted, new, **changes):
    schema = infer_table(pd.DataFrame({"a": fitted})).schema
    columns = [replace(schema.columns[0], **changes)]
    return encode(pd.DataFrame({"a": new}), schema, columns).cells[0].tolist()


@pytest.mark.parametrize(
    ("fitted", "new", "expected"),
    [
        (["007", "012"], [12, 7, 8], [1, 0, UNSEEN]),
        (["no", "yes"], ["Y", "FALSE", "1", "maybe"], [1, 0, 1, UNSEEN]),
        ([0, 1], ["yes", "n"], [1, 0]),
        ([False, True], ["1.0", "No"], [1, 0]),
        (["007", "07", "8"], ["07", "7"], [1, UNSEEN]),
    ],
)
def test_a_retyped_label_matches(fitted, new, expected):
    assert codes(fitted, new) == expected


def test_a_literal_column_matches_by_spelling_alone():
    assert codes(["007", "yes"], ["7", "Y", "YES "], literal=True) == [UNSEEN, UNSEEN, 1]


def test_a_flag_read_as_a_number_may_meet_a_2():
    table = infer_table(np.array([[0.0], [1], [np.nan]]))
    numbers = [table.columns[0].as_number()]
    assert_array_equal(encode(table, table.schema, numbers).cells[0], [0, 1, np.nan])
    assert_array_equal(encode([[2], [0.9]], table.schema, numbers).cells[0], [2, 0.9])


def test_a_column_that_is_mostly_unseen_or_empty_is_named():
    old = pd.DataFrame(
        {"plan": ["a", "b"] * 20, "x": np.arange(40) / 2, "rare": [1.5, 2] + [None] * 38}
    )
    schema = infer_table(old).schema
    with pytest.warns(UserWarning, match="“plan” and “x” are"):
        encode(old.assign(plan="p1", x=np.nan, rare=np.nan), schema)
    with warnings.catch_warnings(action="error"):
        encode(old.assign(plan=["a", "b", "a", "new"] * 10), schema)
        encode(old.assign(plan="p1")[:1], schema)
        encode(old.assign(x=np.nan), schema, warn=False)


def test_a_pandas_vector_in_another_order_is_refused():
    X = pd.DataFrame({"x": [3.5, 1.5, 2.5]})
    table = infer_table(X.sort_values("x"))
    for read in (encode_target, encode_weights):
        with pytest.raises(InputError, match="index in another order"):
            read(X.x, table)
        read(X.x.sort_values(), table)
        read(X.x.set_axis(list("abc")), table)


def test_an_arrow_column_is_a_vector():
    for y in (pa.array([1.5, None]), pa.table({"y": [1.5, None]})["y"]):
        assert_array_equal(encode_target(y, 2, "number").cells, [1.5, np.nan])


def test_numbers_beside_words_for_missing_are_numbers():
    ((column, cells),) = infer_table(
        pd.DataFrame({"a": pd.Series([" NA", 1.5, 2.5, "?"], dtype=object)})
    )
    assert column.kind == "number"
    assert_array_equal(cells, [np.nan, 1.5, 2.5, np.nan])


@pytest.mark.parametrize(
    "zone",
    [tz.tzoffset(None, 19800), timezone(timedelta(hours=-3)), tz.gettz("Asia/Tokyo"), tz.UTC],
)
def test_any_zone_object_keeps_its_clock(zone):
    moments = [datetime(2020, month, 1, 9, tzinfo=zone) for month in (1, 7)]
    table = infer_table(pd.DataFrame({"at": moments}))
    assert table.columns[0].decode(table.cells[0][1]) == datetime(2020, 7, 1, 9)
    for frame in (pd.DataFrame, pl.DataFrame):
        new = frame({"at": [moment.astimezone(UTC) for moment in moments]})
        assert_array_equal(encode(new, table.schema).cells, table.cells)


@pytest.mark.parametrize("frame", [pl.DataFrame, pd.DataFrame])
@pytest.mark.parametrize(
    "values",
    [
        [time(9, 30), time(17)],
        ["09:30:10", "17:00:00"],
        [timedelta(days=2), timedelta(seconds=1.5)],
        [datetime.max, datetime(2020, 1, 1)],
        [datetime(2020, 1, day, tzinfo=timezone(timedelta(hours=2))) for day in (1, 2)],
        ["low", "high", "medium"],
        [["a", "b"], ["b"], ["c", "a"]],
    ],
)
def test_cells_are_written_back_as_they_were_read(frame, values):
    gappy, whole = (frame({"a": [*values, last]}) for last in (None, values[0]))
    table = infer_table(gappy)
    gaps = {table.columns[0]: (np.array([len(values)]), table.cells[0][:1])}
    assert fill(gappy, table.schema, gaps).equals(whole)


@pytest.mark.parametrize(
    "column",
    [
        Column("a", 0, Kind.CATEGORY),
        Column("a", 0, Kind.BOOLEAN, (0, 1, 2)),
        Column("a", 0, Kind.MULTI, ("x;y",)),
        Column("a", 0, Kind.NUMBER, special=(np.nan,)),
    ],
)
def test_a_damaged_column_is_refused(column):
    with pytest.raises(MisfitError):
        column.check_loaded()
