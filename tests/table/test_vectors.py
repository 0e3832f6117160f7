import numpy as np
import pandas as pd
import polars as pl
import pytest

from crossgrain import InputError
from crossgrain.table import encode_target, encode_weights
from crossgrain.table.containers import vector_cells
from crossgrain.table.vectors import number_units


@pytest.mark.parametrize(
    ("y", "classes"),
    [
        (["b", "a", None], ("a", "b")),
        (np.array([0.0, 1.0, np.nan]), (0, 1)),
        (pd.Series([True, False, None], dtype="boolean"), (False, True)),
        (pl.Series([1, 2, 3] * 5), (1, 2, 3)),
        ([1, 2, 3], ()),
        ([0.5, 1.5, 2.5] * 5, ()),
        (np.arange(500) % 28, ()),
    ],
)
def test_a_target_is_read_as_classes_or_numbers(y, classes):
    target = encode_target(y, len(y))
    assert target.column.levels == classes
    assert target.is_class == bool(classes)
    assert target.known.tolist() == pd.notna(list(y)).tolist()


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([1, 2], "one value for each of 3 rows"),
        ([None] * 3, "missing in every row"),
        ([1, 2, np.inf], "infinity"),
        (np.arange(3).astype("M8[D]"), "holds dates"),
    ],
)
def test_an_unusable_target_is_refused(y, message):
    with pytest.raises(InputError, match=message):
        encode_target(y, 3)


@pytest.mark.parametrize(
    ("weights", "message"),
    [([1, -1], "row 2 is negative"), ([None, 1], "row 1 is missing"), ([0, 0], "zero")],
)
def test_unusable_weights_are_refused(weights, message):
    with pytest.raises(InputError, match=message):
        encode_weights(weights, 2)


def test_a_row_without_a_label_is_its_own_unit():
    assert number_units(vector_cells(["b", None, "a", "b", None])).tolist() == [1, 2, 0, 1, 3]
