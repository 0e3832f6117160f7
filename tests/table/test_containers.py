from datetime import date, datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from crossgrain import InputError
from crossgrain.table import MISSING, UNSEEN, encode, infer_table
from crossgrain.table.containers import rows_like

CELLS = {
    "number": [0.5, None, -2.25, 4.0],
    "count": [3, 7, None, 3],
    "label": ["pear", None, "apple", "fig"],
    "flag": [True, False, None, True],
    "day": [date(2020, 1, 1), None, date(1969, 12, 31), date(2021, 5, 6)],
}
POLARS = pl.DataFrame(CELLS)
PANDAS = pd.DataFrame(CELLS)


def assert_same_cells(table, expected):
    for cells, wanted in zip(table.cells, expected.cells, strict=True):
        assert cells.dtype == wanted.dtype
        assert_array_equal(cells, wanted)


def test_cells_are_encoded_and_decoded():
    table = infer_table(POLARS)
    assert_array_equal(table.cells[2], [2, MISSING, 0, 1])
    assert_array_equal(table.cells[4][[0, 2]], [1_577_836_800, -86_400])
    assert {column.name: [column.decode(c) for c in cells] for column, cells in table} == CELLS


@pytest.mark.parametrize(
    "frame",
    [
        PANDAS,
        PANDAS.convert_dtypes(),
        PANDAS.astype(object),
        PANDAS.astype({"label": pd.CategoricalDtype(["pear", "unused", "fig", "apple"])}),
        POLARS.to_pandas(use_pyarrow_extension_array=True),
        POLARS.to_pandas(),
        POLARS.lazy(),
        POLARS.cast({"label": pl.Categorical, "number": pl.Decimal(9, 2), "count": pl.UInt8}),
        POLARS.cast({"day": pl.String, "number": pl.Float32}),
        pa.table(CELLS),
    ],
)
def test_every_container_gives_the_same_table(frame):
    expected = infer_table(POLARS)
    assert infer_table(frame).schema == expected.schema
    assert_same_cells(infer_table(frame), expected)
    assert_same_cells(encode(frame, expected.schema), expected)


def test_arrays_of_any_layout_give_the_same_cells():
    array = np.random.default_rng(0).normal(size=(20, 6))[::2, ::2]
    array.flags.writeable = False
    expected = infer_table(pl.DataFrame(array))
    for data in (array, np.asfortranarray(array), array.astype(object), array.tolist()):
        assert_same_cells(infer_table(data), expected)
    assert_same_cells(infer_table(PANDAS.to_numpy()), infer_table(POLARS))
    assert np.isnan(infer_table(np.ma.masked_less(array, 0)).cells[0]).any()


def test_ordered_categories_keep_their_order():
    order, values = ["low", "mid", "high"], ["high", "low", "mid"]
    for frame in (
        pl.DataFrame({"a": pl.Series(values, dtype=pl.Enum(order))}),
        pd.DataFrame({"a": pd.Categorical(values, order, ordered=True)}),
    ):
        column = infer_table(frame).columns[0]
        assert (column.levels, column.ordered) == (tuple(order), True)


def test_a_moment_is_the_same_in_any_time_zone():
    paris = pd.DataFrame({"at": pd.to_datetime(["2020-06-01 09:00", "2020-12-01 18:30"])})
    paris["at"] = paris["at"].dt.tz_localize("Europe/Paris")
    table = infer_table(paris)
    assert table.columns[0].decode(table.cells[0][0]) == datetime(2020, 6, 1, 9)
    tokyo = paris.assign(at=paris["at"].dt.tz_convert("Asia/Tokyo"))
    for frame in (tokyo, pl.from_pandas(tokyo), tokyo.convert_dtypes(dtype_backend="pyarrow")):
        assert_same_cells(encode(frame, table.schema), table)


def test_long_integers_stay_apart():
    values = [2**62, 2**62 + 1, 2**62]
    for data in (pl.DataFrame({"a": values}), pd.DataFrame({"a": values}, dtype="Int64")):
        assert infer_table(data).columns[0].levels == (2**62, 2**62 + 1)


def test_names_become_unique_text():
    frame = pd.DataFrame(np.eye(4), columns=[2019, "a", "a", "a.1"])
    assert infer_table(frame).schema.names == ["2019", "a", "a.2", "a.1"]


def test_new_rows_are_matched_by_name():
    schema = infer_table(POLARS.select("label", "count")).schema
    new = pd.DataFrame({"other": 1, "count": [1, 2], "label": ["kiwi", "Fig "]})
    assert [cells.tolist() for cells in encode(new, schema).cells] == [[UNSEEN, 1], [1, 2]]
    with pytest.raises(InputError, match="no column 'count'"):
        encode(new.drop(columns="count"), schema)


def test_rows_come_back_as_they_came():
    new = {"a": np.arange(4)}
    assert list(rows_like(PANDAS.set_axis(list("wxyz")), new).index) == list("wxyz")
    assert rows_like(POLARS, new).equals(pl.DataFrame(new))
    assert rows_like(np.eye(4), new).shape == (4, 1)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (np.empty((0, 3)), "no rows"),
        (pl.DataFrame(), "no columns"),
        (np.arange(3), "rows and columns"),
        ("table.csv", "read_table"),
        (pl.DataFrame({"ratio": [1.5, np.inf]}), "'ratio' holds infinity in row 2"),
        (np.broadcast_to(1.0, (600_000_000, 1)), "the limit is 500,000,000"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_table_is_refused(data, message):
    with pytest.raises(InputError, match=message):
        infer_table(data)
