"""Densities, imputations, samples, surprises and similarities."""

import pickle
from datetime import date, time, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy import stats

from benchmarks.crosscat.tables import one_wrong_cell, public
from crossgrain import CrossCat, InputError
from crossgrain.crosscat.query import queries

BRIEF = {"n_chains": 8, "n_sweeps": 16}


def customers(n_rows, seed):
    generator = np.random.default_rng(seed)
    level = generator.normal(size=n_rows)

    def near():
        return level + generator.normal(0, 0.3, n_rows)

    return pl.DataFrame(
        {
            "level": level,
            "income": np.exp(near()),
            "claims": np.maximum(near() - 0.5, 0),
            "visits": generator.poisson(np.exp(near() / 2)),
            "plan": np.array(["basic", "plus", "top"])[np.digitize(near(), [-0.3, 0.8])],
            "loyal": near() > 0,
            "joined": [date(2020, 1, 1) + timedelta(int(100 * days)) for days in near()],
        }
    )


@pytest.fixture(scope="module")
def model():
    return CrossCat(**BRIEF).fit(customers(800, seed=0))


def only(model, **columns):
    """Rows in which the other cells are missing."""
    frame = pl.DataFrame(columns)
    return frame.with_columns(**{name: None for name in model.schema_.names if name not in columns})


@pytest.mark.parametrize("given", [{}, {"level": 1.0, "loyal": True}])
def test_densities_integrate_to_one(model, given):
    base = model.score_samples(only(model, **{"plan": [None]} | given))[0]

    def density(name, values):
        return np.exp(model.score_samples(only(model, **{name: values}, **given)) - base)

    grid = np.linspace(-20, 100, 60_001)
    assert np.trapezoid(density("income", grid), grid) == pytest.approx(1, abs=0.01)
    assert density("visits", np.arange(-200, 200)).sum() == pytest.approx(1, abs=0.001)
    assert density("plan", ["basic", "plus", "top", "unheard of"]).sum() == pytest.approx(
        1, abs=1e-4
    )
    days = [date(2018, 1, 1) + timedelta(day) for day in range(1500)]
    assert density("joined", days).sum() == pytest.approx(1, abs=0.002)


def test_density_of_new_rows_is_near_the_truth():
    truth = stats.multivariate_normal([5, 0], [[100, 8], [8, 1]], seed=0)
    train, new = truth.rvs(1000), truth.rvs(4000)
    gap = truth.logpdf(new).mean() - CrossCat(**BRIEF).fit(train).score(new)
    assert 0 < gap < 0.1


def test_surprisal_under_one_state_is_the_drop_in_log_density():
    new, single = (
        customers(50, seed=1),
        CrossCat(n_chains=1, joint=False).fit(customers(300, seed=0)),
    )
    surprisal = single.surprisal(new)
    for index, name in enumerate(new.columns):
        without = new.with_columns(**{name: None})
        drop = single.score_samples(without) - single.score_samples(new)
        np.testing.assert_allclose(surprisal[:, index], drop, atol=1e-3)
        assert np.isnan(single.surprisal(without)[:, index]).all()


def test_samples_respect_the_data(model):
    data, drawn = customers(800, seed=0), model.sample(20_000)
    assert drawn.schema == data.schema
    assert drawn["income"].min() > 0
    assert drawn["visits"].min() == drawn["claims"].min() == 0
    assert (drawn["claims"] == 0).mean() == pytest.approx((data["claims"] == 0).mean(), abs=0.015)
    assert set(drawn["plan"]) == {"basic", "plus", "top"}
    assert stats.spearmanr(drawn["level"], drawn["income"]).statistic > 0.88
    assert_frame_equal(model.sample(5), model.sample(5))
    assert not model.sample(5).equals(model.sample(5, random_state=1))


def test_conditional_samples_follow_the_conditional_density(model):
    drawn = model.sample(20_000, given={"level": 0.7})
    assert set(drawn["level"]) == {0.7}
    chances = np.exp(model.score_samples(only(model, plan=["basic", "plus", "top"], level=0.7)))
    shares = [(drawn["plan"] == plan).mean() for plan in ("basic", "plus", "top")]
    truth = np.diff(stats.norm(0.7, 0.3).cdf([-np.inf, -0.3, 0.8, np.inf]))
    np.testing.assert_allclose([shares, chances / chances.sum()], [truth, truth], atol=0.04)
    with pytest.raises(InputError, match="Did you mean 'plus'"):
        model.sample(given={"plan": "pluss"})


def test_imputations_are_accurate_and_their_uncertainty_is_honest(model):
    new = customers(1000, seed=1)
    filled, doubt = model.impute(new.with_columns(level=None, plan=None), return_uncertainty=True)
    assert (filled["level"] - new["level"]).abs().mean() < 0.2
    numbers, labels = (doubt.filter(column=name) for name in ("level", "plan"))
    covered = (numbers["low"] <= new["level"]) & (new["level"] <= numbers["high"])
    assert 0.88 < covered.mean() < 0.99
    accuracy = (filled["plan"] == new["plan"]).mean()
    assert accuracy == pytest.approx(labels["probability"].mean(), abs=0.05)


def awkward_frame():
    frame = customers(120, seed=0).with_row_index("id")
    moment = pl.col("joined").cast(pl.Datetime("ns")) + pl.duration(seconds=pl.col("income") * 99)
    frame = frame.with_columns(
        pl.col("level").cast(pl.Float32),
        pl.col("visits").cast(pl.UInt8),
        tier=pl.col("plan").cast(pl.Enum(["top", "plus", "basic"])),
        kind=pl.col("plan").cast(pl.Categorical),
        moment=moment.dt.replace_time_zone("UTC").dt.convert_time_zone("Europe/Oslo"),
        wait=pl.duration(minutes="visits"),
        price=pl.col("income").cast(pl.Decimal(8, 2)),
        spelt=pl.col("joined").cast(pl.String),
        ticked=pl.when("loyal").then(pl.lit("x")),
    )
    known = np.random.default_rng(0).random((frame.width, 120)) > 0.1
    return frame.select(
        pl.when(pl.Series(k)).then(n) for k, n in zip(known, frame.columns, strict=True)
    )


@pytest.mark.parametrize("container", ["polars", "pandas", "nullable", "arrow"])
def test_impute_changes_only_the_gaps(container):
    frame = awkward_frame()
    if container != "polars":
        frame = frame.to_pandas(use_pyarrow_extension_array=container == "arrow")
        frame = frame.convert_dtypes() if container == "nullable" else frame
        frame.index = [7, 3] * 60
    before = pickle.dumps(frame)
    filled = CrossCat(n_chains=2, n_sweeps=4).fit(frame).impute(frame)
    assert list(filled.dtypes) == list(frame.dtypes)
    for name in frame.columns:
        old, new, original = (list(table[name]) for table in (frame, filled, pickle.loads(before)))
        gaps = pd.isna(np.array(original, object))
        assert pd.isna(np.array(old, object)).tolist() == gaps.tolist()
        assert np.array(new, object)[~gaps].tolist() == np.array(old, object)[~gaps].tolist()
        assert pd.isna(np.array(new, object)).sum() == (
            gaps.sum() if name in ("id", "ticked") else 0
        )
    if container != "polars":
        assert filled.index.equals(frame.index)


@pytest.mark.parametrize("library", [pl, pd])
@pytest.mark.parametrize("kind", [None, "category"])
@pytest.mark.parametrize(
    "values",
    [(time(1), time(2, 30)), (date(2020, 1, 1), date(2021, 5, 9)), (Decimal("1.25"), Decimal(7))],
)
def test_filled_cells_have_the_type_of_the_others(library, kind, values):
    frame = library.DataFrame({"a": [None, *values * 30], "b": [1.5] + [0.5, 1.5] * 30})
    model = CrossCat(n_chains=2, n_sweeps=4, column_types=kind and {"a": kind}).fit(frame)
    cell = model.impute(frame)["a"][0]
    assert (cell, type(cell)) == (values[1], type(values[1]))


def test_guesses_and_samples_keep_the_decimals():
    cells = customers(300, seed=0).select("level", "income").to_numpy().round(2)
    model = CrossCat(**BRIEF).fit(cells)
    for found in (model.sample(200), model.impute(cells * [1, np.nan])):
        np.testing.assert_array_equal(found, found.round(2))


def test_arrays_come_back_as_arrays():
    cells = customers(100, seed=0).select("level", "visits", "loyal").to_numpy().astype(np.float32)
    cells[:3] = np.where(np.eye(3), np.nan, cells[:3])
    model = CrossCat(**BRIEF).fit(cells)
    filled = model.impute(cells)
    assert filled.dtype == np.float32
    assert np.isnan(cells).sum() == (filled != cells).sum() == 3
    assert filled[1, 1] % 1 == 0
    assert filled[2, 2] in (0, 1)
    assert model.sample(4).shape == (4, 3)
    mixed = np.array([["a", Decimal(1)], ["b", Decimal(9)]] * 20 + [[None, Decimal(9)]], object)
    assert CrossCat(**BRIEF).fit(mixed).impute(mixed)[-1].tolist() == ["b", 9]


def test_new_labels_stay_and_tell_nothing(model):
    new = only(model, plan=["unheard of", None], loyal=True)
    filled = model.impute(new)
    assert filled["plan"][0] == "unheard of"
    assert filled["level"][0] == pytest.approx(filled["level"][1])


def test_a_cell_that_contradicts_its_row_is_found():
    cells, row = one_wrong_cell(np.random.default_rng(0))
    ((found, column, value, expected, p_value),) = (
        CrossCat().fit(cells).surprising_cells(cells).rows()
    )
    assert (found, column, value) == (row, "x0", "1.5")
    assert float(expected) == pytest.approx(-1, abs=0.4)
    assert p_value < 0.05


def test_two_columns_are_enough_to_contradict_a_third():
    cells, row = one_wrong_cell(np.random.default_rng(1), n_rows=1500)
    listed = CrossCat(**BRIEF).fit(cells[:, :3]).surprising_cells(cells[:, :3])
    assert listed.select("row", "column").rows() == [(row, "x0")]


@pytest.mark.usefixtures("data")
def test_a_wrong_cell_does_not_make_the_rest_of_its_row_suspect():
    table = public("satellites").select("Class_of_Orbit", "Period_minutes", "Perigee_km")
    listed = CrossCat(**BRIEF).fit(table).surprising_cells(table[10:11])  # A period in hours.
    assert listed.select("column", "value").rows() == [("Period_minutes", "23.94")]


def test_ties_beside_the_median_do_not_make_ordinary_values_wild():
    values = [1590.5, 1612.5, 1657.5, 1750, 1751.5, 1755, 5000, 9000]
    cells = np.repeat(values, [1, 4, 1, 23, 5, 160, 90, 88])[:, None]
    assert len(CrossCat(**BRIEF).fit(cells).surprising_cells(cells)) == 0


def test_a_wild_value_is_found_in_a_column_of_noise():
    frame = pd.DataFrame(np.random.default_rng(0).normal(50, 10, (500, 4)), columns=list("abcd"))
    frame.loc[17, "c"] = -999
    model = CrossCat(**BRIEF).fit(frame)
    assert model.surprising_cells(frame)[["row", "column"]].to_numpy().tolist() == [[17, "c"]]
    assert len(model.surprising_cells(frame, top_k=7, significance=None)) == 7


def test_wild_values_that_agree_are_compared_with_their_column():
    generator = np.random.default_rng(0)
    cells = generator.normal(50, 10, (500, 1)) + generator.normal(size=(500, 4))
    cells[:6] = 5000 + generator.normal(size=(6, 4))
    listed = CrossCat(**BRIEF).fit(cells).surprising_cells(cells)
    assert len(listed) == 10
    assert set(listed["row"]) <= set(range(6))
    np.testing.assert_allclose(listed["expected"].cast(float), 50, atol=3)


def test_rows_are_similar_only_in_the_view_that_they_share():
    generator = np.random.default_rng(0)
    groups = generator.integers(2, size=(200, 2))
    groups[:2] = [[0, 0], [0, 1]]
    cells = np.repeat(groups, 6, axis=1).astype(bool) ^ (generator.random((200, 12)) < 0.03)
    model = CrossCat(**BRIEF).fit(cells)
    assert model.row_similarity(cells, 0)[0, 1] > 0.6
    assert model.row_similarity(cells[:1], 11, other=cells)[0, 1] < 0.05


@pytest.mark.parametrize(
    ("cells", "types"),
    [
        ([[0.5], [1.5]], None),
        ([[0.5, 2.0], [1.5, np.nan], [1e300, -1e300]], None),
        ([[3.5, 1.0]], {0: "number", 1: "category"}),
        (np.arange(40).reshape(20, 2) * 1e-300, None),
        (1e15 + np.arange(40).reshape(20, 2) / 8, None),
        (2.0**60 + np.arange(40).reshape(20, 2) * 256, None),
    ],
)
def test_degenerate_tables_give_finite_answers(cells, types):
    cells = np.array(cells)
    with np.errstate(all="raise", under="ignore"):
        model = CrossCat(column_types=types, **BRIEF).fit(cells)
        assert np.isfinite(model.dependence_probability()).all()
        assert np.isfinite(model.score_samples(cells)).all()
        assert model.sample(50)[:, 0].min() >= cells[:, 0].min()
        assert len(model.surprising_cells(cells)) == 0
        assert model.impute(cells[:0]).shape == cells[:0].shape


def test_blocks_and_threads_change_no_answer(model, monkeypatch):
    new = customers(4200, seed=1).with_columns(pl.when(pl.col("level") > 0).then("plan"))
    new[4100, "income"] = 1e9
    expected = model.score_samples(new), model.impute(new), model.surprising_cells(new)
    monkeypatch.setattr(queries, "_NUMBERS_PER_BLOCK", 1)
    monkeypatch.setattr(model, "n_jobs", 2)
    np.testing.assert_allclose(model.score_samples(new), expected[0])
    assert_frame_equal(model.impute(new), expected[1])
    assert_frame_equal(model.surprising_cells(new), expected[2])
    assert 4100 in expected[2]["row"]


def test_a_pickled_model_answers_alike(model):
    new = customers(20, seed=1)
    copy = pickle.loads(pickle.dumps(model))
    np.testing.assert_array_equal(copy.score_samples(new), model.score_samples(new))
