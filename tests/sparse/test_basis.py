import numpy as np
import pandas as pd
import pytest

from crossgrain.sparse.basis import Basis
from crossgrain.table import UNSEEN, infer_table


def basis_of(values, kind=None):
    table = infer_table(pd.DataFrame({"x": values}), kind and {"x": kind})
    return Basis.of(table.columns[0], table.cells[0]), table.cells[0]


@pytest.fixture(scope="module")
def skewed():
    values = np.random.default_rng(0).lognormal(size=2000)
    values[:100], values[100:200] = np.nan, -99
    return basis_of(values, {"special": [-99]})


def test_reading_is_interpolation_and_level_beyond_the_knots(skewed):
    basis, _ = skewed
    knots, new = basis.points.knots, np.linspace(-5, 500, 999)
    expected = np.interp(new, knots, basis.curve[: len(knots), 1])
    np.testing.assert_allclose(basis.locate(new).read(basis.curve)[:, 1], expected, atol=1e-12)


def test_totals_are_the_transpose_of_reading(skewed):
    basis, cells = skewed
    places, values = basis.locate(cells), np.random.default_rng(1).normal(size=len(cells))
    totals = places.total(values, len(basis.points))
    np.testing.assert_allclose(totals @ basis.curve, values @ places.read(basis.curve), atol=1e-9)


def test_the_line_is_the_amount_and_other_cells_have_their_own_features(skewed):
    basis, cells = skewed
    line = basis.locate(cells).read(basis.line)
    assert np.corrcoef(line[200:, 0], cells[200:])[0, 1] == pytest.approx(1)
    assert not line[:200, 0].any()
    assert sorted((line[:, 1:] > 0).argmax(axis=0)) == [0, 100]


def test_bends_are_centred_and_hold_no_line(skewed):
    basis, _ = skewed
    every = np.hstack([np.ones((len(basis.shares), 1)), basis.straight, basis.curve, basis.detail])
    products = (every.T * basis.shares) @ every
    np.testing.assert_allclose(products, np.diag(np.diag(products)), atol=1e-8)


def test_an_unseen_label_is_the_average_one():
    basis, _ = basis_of(list("aabbbc") * 10)
    assert basis.labels.shape[1] == 3
    assert not basis.locate(np.array([UNSEEN])).read(basis.labels).any()
