from datetime import date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest

from crossgrain import InputError
from crossgrain.table import infer_table, pool_rare_levels

ROWS = range(100)


@pytest.mark.parametrize("frame", [pl.DataFrame, pd.DataFrame])
@pytest.mark.parametrize(
    ("name", "values", "kind"),
    [
        ("height", [1.5 + i / 7 for i in ROWS], "number"),
        ("late fraction", [1.0] * 99 + [1.5], "number"),
        ("change", [i % 7 - 3 for i in ROWS], "number"),
        ("price", [Decimal(i) / 4 for i in ROWS], "number"),
        ("price as text", [f"{i / 4}" for i in ROWS], "number"),
        ("visits", [i % 7 if i else None for i in ROWS], "count"),
        ("wait", [timedelta(seconds=i % 9) for i in ROWS], "duration"),
        ("week", [i + 1 for i in ROWS], "count"),
        ("paid", [i * 7 for i in ROWS], "count"),
        ("region_id", [i % 5 for i in ROWS], "category"),
        ("flag", [i % 2 for i in ROWS], "boolean"),
        ("flag", [i % 2 == 0 if i else None for i in ROWS], "boolean"),
        ("flag", ["Yes", "No"] * 50, "boolean"),
        ("country", ["NA", "None", "DE", None] * 25, "category"),
        ("postcode", [f"0{i % 25}00" for i in ROWS], "category"),
        ("hour", [time(i % 24) for i in ROWS], "time"),
        ("ticked", ["x", None] * 50, "category"),
        ("day", [date(2020, 1, 1) + timedelta(i) for i in ROWS], "date"),
        ("day", [f"2020-03-{i % 28 + 1:02}" for i in ROWS], "date"),
        ("moment", [datetime(2020, 1, 1, i % 24) for i in ROWS], "date"),
        ("Order", [i + 1 for i in ROWS], "identifier"),
        ("customerID", [i * 37 for i in ROWS], "identifier"),
        ("__index_level_0__", [i * 3 for i in ROWS], "identifier"),
        ("patient", [f"P{i // 3}" for i in ROWS], "identifier"),
        ("patient_id", [i // 5 for i in ROWS], "identifier"),
        ("name", [f"name {i}" for i in ROWS], "identifier"),
        ("card", [2**60 + i for i in ROWS], "identifier"),
        ("comment", [f"this is what {i} said" for i in ROWS], "text"),
        ("version", [1.5] * 100, "constant"),
        ("source", ["web"] * 100, "constant"),
        ("nothing", [None] * 100, "empty"),
    ],
)
def test_kind(frame, name, values, kind):
    assert infer_table(frame({name: values})).schema.columns[0].kind == kind


def test_column_types_override_what_was_inferred():
    frame = pl.DataFrame({"code": [3, 1, 2], "size": ["1", "2", "2"], "x": [0.5, 1.0, 2.0]})
    table = infer_table(frame, {"code": "category", "size": "count", 2: "ignore"})
    assert table.columns[0].levels == (1, 2, 3)
    assert [cells.tolist() for cells in table.cells] == [[2, 0, 1], [1, 2, 2]]
    assert table.schema.set_aside == {"x": "ignore"}


@pytest.mark.parametrize(
    ("column_types", "message"),
    [
        ({"colur": "category"}, "Did you mean 'colour'"),
        ({"colour": "float"}, "must be one of 'number'"),
        ({"colour": "number"}, "should hold a number, but holds 'blue'"),
        ({"colour": "boolean"}, "it has 3 values"),
        ({"x": "count"}, "is not a count"),
        ({"x": "date"}, "should hold a date"),
    ],
)
def test_an_impossible_kind_is_refused(column_types, message):
    frame = pl.DataFrame({"colour": ["red", "blue", "green"], "x": [0.5, 1.0, 2.0]})
    with pytest.raises(InputError, match=message):
        infer_table(frame, column_types)


def test_rare_levels_share_the_last_code():
    codes = np.repeat(np.arange(-1, 5, dtype=np.int16), [9, 1, 5, 2, 7, 1])
    assert pool_rare_levels(codes, 5, max_levels=3).tolist() == [2, 0, 2, 1, 2]
    assert pool_rare_levels(codes, 5, max_levels=9, min_count=2).tolist() == [3, 0, 1, 2, 3]
    assert pool_rare_levels(codes, 5, max_levels=5).tolist() == [0, 1, 2, 3, 4]
