"""What the joint model keeps: dependence, formulas and blanks; and the cells that it doubts."""

from datetime import date, time, timedelta

import numpy as np
import polars as pl
import pytest
from matplotlib import pyplot
from polars.testing import assert_frame_equal

import crossgrain as cg
from benchmarks.joint.calibration import SLOPE, clean, pooled
from crossgrain.crosscat import explain_blanks, wrong_cells
from crossgrain.crosscat.model import learning
from crossgrain.dependence.formulas import find_formulas
from crossgrain.table import infer_table

BRIEF = {"n_chains": 4, "n_sweeps": 6, "n_jobs": 1}
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def hidden(frame, share=0.2):
    kept = np.random.default_rng(1).random((frame.width, frame.height)) > share
    return frame.select(
        pl.when(pl.Series(k)).then(n) for k, n in zip(kept, frame.columns, strict=True)
    )


def chain(n_rows, n_columns, seed=0):
    """Each column has a correlation of 0.9 with the one before, so no views can part them."""
    cells = np.random.default_rng(seed).normal(size=(n_rows, n_columns))
    for column in range(1, n_columns):
        cells[:, column] = 0.9 * cells[:, column - 1] + np.sqrt(0.19) * cells[:, column]
    return cells


def orders(n_rows=600):
    random = np.random.default_rng(0)
    parts, town = random.poisson([20, 35, 3], (n_rows, 3)), random.integers(12, size=n_rows)
    start = random.uniform(0, 1000, n_rows).round(1)
    frame = pl.DataFrame(parts, list("abc"), orient="row")
    return frame.with_columns(
        total=parts.sum(axis=1),
        town=pl.Series([f"town {t}" for t in town]),
        region=pl.Series([f"region {t // 3}" for t in town]),
        start=start,
        end=(start + random.exponential(60, n_rows)).round(1),
    )


def staff(n_rows=500):
    random = np.random.default_rng(0)
    age, left = random.integers(20, 65, n_rows), random.random(n_rows) < 0.35
    return pl.DataFrame(
        {
            "status": np.where(left, "left", "active"),
            "age": age,
            "notice": np.where(
                left & (random.random(n_rows) > 0.1), random.normal(40, 9, n_rows), np.nan
            ),
            "pay": np.where(
                random.random(n_rows) < 0.05 + 0.5 * (age > 50),
                np.nan,
                age * 99.5 + random.normal(0, 300, n_rows),
            ),
            "score": np.where(random.random(n_rows) < 0.2, np.nan, random.normal(size=n_rows)),
        }
    ).fill_nan(None)


def test_every_query_keeps_a_chain_of_dependence():
    cells, new = chain(600, 16), chain(1000, 16, seed=1)
    model = cg.CrossCat(**BRIEF).fit(cells)
    np.testing.assert_allclose(np.corrcoef(model.sample(5000).T).diagonal(1), 0.9, atol=0.05)
    given = model.sample(3000, given={7: 1.0})
    np.testing.assert_allclose(given[:, [6, 8]].mean(axis=0), 0.9, atol=0.15)
    best = -(16 * np.log(2 * np.pi * np.e) + 15 * np.log(0.19)) / 2
    assert best - 1.2 < model.score(new) < best + 0.2
    for column in (3, 8, 13):
        alone = np.where(np.arange(16) == column, new, np.nan)
        assert np.mean((model.impute(alone) - new)[:, column + 1] ** 2) < 0.23


def test_curves_and_interactions_of_labels_are_filled():
    random = np.random.default_rng(0)
    x, (a, b) = random.uniform(-2, 2, 1500), random.integers(3, size=(2, 1500))
    frame = pl.DataFrame({"x": x, "y": np.sin(3 * x) + random.normal(0, 0.1, 1500)})
    frame = frame.with_columns(a=np.array(list("pqr"))[a], b=np.array(list("stu"))[b], c=a == b)
    train, new = frame[:1000], frame[1000:]
    filled = cg.Imputer().fit(train).transform(new.with_columns(y=None, c=None))
    assert (filled["y"] - new["y"]).abs().mean() < 0.22
    assert (filled["c"] == new["c"]).mean() > 0.95


def test_a_wide_table_is_parted_into_blocks_of_related_columns(monkeypatch):
    monkeypatch.setattr(learning, "_BLOCK_COLUMNS", 4)
    monkeypatch.setattr(learning, "_CELLS_WORTH_THREADS", 0)
    cells = np.stack([chain(300, 4, seed) for seed in range(3)], axis=2).reshape(300, 12)
    gappy = np.where(np.random.default_rng(0).random(cells.shape) < 0.1, np.nan, cells)
    filled = [cg.Imputer(n_jobs=n_jobs).fit_transform(gappy) for n_jobs in (1, 2)]
    np.testing.assert_array_equal(*filled)
    assert np.abs(filled[0] - cells)[np.isnan(gappy)].mean() < 0.36
    drawn = cg.CrossCat(**BRIEF).fit(gappy).sample(3000)
    assert np.corrcoef(drawn.T).diagonal(3).min() > 0.8


def test_intervals_cover_nine_cells_in_ten_also_among_ties():
    cells = chain(2000, 6) * [1, 1, 1, 1.5, 1.5, 1.5]
    cells[:, :3], cells[:, 3:] = np.exp(cells[:, :3]), cells[:, 3:].round()
    gappy = np.where(np.random.default_rng(0).random(cells.shape) < 0.2, np.nan, cells)
    doubt = cg.Imputer().fit(gappy).intervals(gappy)
    truth = pl.Series(cells[np.isnan(gappy)])
    assert 0.87 < ((doubt["low"] <= truth) & (truth <= doubt["high"])).mean() < 0.95


def test_filled_and_drawn_rows_keep_the_formulas():
    gappy = hidden(orders())
    imputer, model = cg.Imputer().fit(gappy), cg.CrossCat(**BRIEF).fit(gappy)
    tables = [imputer.transform(gappy), *imputer.draws(gappy, 2), model.sample(2000)]
    for rows in [*tables, model.sample(300, given={"total": 50, "region": "region 1", "end": 99})]:
        assert rows.null_count().sum_horizontal().item() == 0
        assert (rows["a"] + rows["b"] + rows["c"] == rows["total"]).all()
        assert rows["c"].min() >= 0
        assert (rows["end"] >= rows["start"]).all()
        assert rows.select("town", "region").n_unique() == rows["town"].n_unique()


def test_the_cell_that_breaks_a_formula_is_listed_with_its_due_value():
    frame = orders()
    total, region = frame[5, "total"], frame[9, "region"]
    frame[5, "total"], frame[9, "region"] = (
        total + 40,
        "region 0" if region != "region 0" else "region 1",
    )
    listed = cg.Imputer().fit(frame).surprising_cells(frame)
    assert listed["row"].to_list() == [5, 9]
    assert listed.row(0)[1:] == ("total", str(total + 40), str(total), 0)


def test_several_slips_in_a_column_are_listed_on_any_row():
    random = np.random.default_rng(0)
    frame = pl.DataFrame(
        {"age": random.integers(18, 80, 60_000), "pay": random.lognormal(9, 0.2, 60_000)}
    )
    rows = np.arange(7, 60_000, 2000)
    frame[rows, "age"] = 10 * frame[rows, "age"].to_numpy()
    frame[59_999, "pay"] = 810.0
    table = infer_table(frame)
    listed = wrong_cells(table, find_formulas(table), 50, 0, 1)
    assert {(cell.row, cell.column.name) for cell in listed} == {
        (59_999, "pay"),
        *((row, "age") for row in rows),
    }


def listed(data, top_k=10):
    table = infer_table(data)
    return [(c.row, c.column.name) for c in wrong_cells(table, find_formulas(table), top_k, 0, 1)]


def test_real_but_rare_values_are_not_wrong():
    random = np.random.default_rng(0)
    nights, fees = random.choice([1, 2, 3, 4], 15_000, p=[0.4, 0.53, 0.04, 0.03]), np.zeros(15_000)
    nights[:12] = [5, 5, 6, 6, 7, 8, 9, 11, 12, 13, 16, 19]
    fees[100:160] = np.append(random.normal(30, 3, 59).round(2), 2)
    hours = np.append(random.choice([0, 6, 12, 18], 14_998), [1, 2])
    beds = np.append(random.normal(4, 0.4, 14_980).round(1), [0.1] * 20)
    assert listed(pl.DataFrame({"nights": nights, "fees": fees, "hour": hours, "beds": beds})) == []


def test_a_tied_value_at_the_centre_is_not_wrong():
    cells = chain(64, 3).round(2)
    cells[np.abs(cells[:, 0]).argsort()[:7], 0] = [-3e-18, 3e-18, *[0.01] * 5]
    assert listed(cells) == []


def test_a_height_and_a_weight_that_were_swapped_are_listed():
    height, weight = ([170, 65] + [9, 9] * chain(200, 2)).round().T
    height[11], weight[11] = 57, 166
    assert (11, "height") in listed(pl.DataFrame({"height": height, "weight": weight}))


def test_rows_that_break_a_formula_under_one_label_are_not_wrong():
    frame = orders().with_columns(status=pl.Series(["written off"] * 6 + ["open", "paid"] * 297))
    frame[list(range(6)), "total"], frame[50, "total"] = 0, 90
    assert listed(frame) == [(50, "total")]


def test_small_breaks_of_a_formula_do_not_crowd_out_gross_cells():
    frame = orders(2000).with_columns(age=np.random.default_rng(0).integers(20, 70, 2000))
    frame[list(range(30)), "total"] = frame["total"][:30] + 6
    frame[1900, "total"], frame[1950, "age"] = 600, 450
    assert {(1900, "total"), (1950, "age")} <= set(listed(frame, 5))


def test_what_is_expected_of_a_cell_keeps_its_ordering():
    frame = orders()
    rows = list(range(0, 600, 100))
    frame[rows, "end"] = frame["start"][rows] - 3
    table = infer_table(frame)
    found = wrong_cells(table, find_formulas(table), 10, 0, 1)
    assert sorted(cell.row for cell in found) == rows
    for cell in found:
        mended = frame.row(cell.row, named=True) | {cell.column.name: cell.expected}
        assert mended["end"] >= mended["start"]


def test_a_lookup_blames_its_answer():
    frame = orders().select("town", "region", "a")
    frame[[5, 6, 7], "town"], frame[[5, 6], "region"] = "hamlet", "region 0"
    frame[7, "region"] = "region 1"
    assert listed(frame) == [(7, "region")]


def test_clean_tables_list_nothing():
    assert not any(map(clean, range(8)))
    random, cells = np.random.default_rng(0), chain(3000, 5)
    cells[:, 0] = random.normal(1800, 300, 3000).round() * (random.random(3000) < 0.03)
    assert wrong_cells(infer_table(cells), [], 10, 0, 1) == []


def test_pooled_draws_give_the_true_slope():
    slopes, covered, _ = zip(*(pooled(seed, 0.3, True) for seed in range(40)), strict=True)
    assert np.mean(slopes) == pytest.approx(SLOPE, abs=0.03)
    assert sum(covered) >= 35


def test_draws_vary_as_much_as_the_model_is_in_doubt():
    cells = np.random.default_rng(0).normal(size=(5000, 2))
    cells[200:, 0] = np.nan
    means = [table[:, 0].mean() for table in cg.Imputer().fit(cells).draws(cells, 60)]
    assert np.std(means) == pytest.approx(1 / np.sqrt(200), rel=0.3)


def test_no_sample_copies_a_single_record():
    random = np.random.default_rng(0)
    cells = (random.normal(size=(400, 1)) + random.normal(0, 0.2, (400, 8))).round() + 0.0
    rows, counts = np.unique(cells, axis=0, return_counts=True)
    model = cg.CrossCat(**BRIEF).fit(cells)
    drawn = set(map(tuple, model.sample(3000).tolist()))
    assert not drawn & set(map(tuple, rows[counts == 1].tolist()))
    assert tuple(rows[counts.argmax()]) in drawn


def test_samples_of_a_full_design_stay_inside_it():
    a, b = np.mgrid[:12, :12].reshape(2, -1)
    drawn = cg.CrossCat(**BRIEF).fit(np.column_stack([a, b, a + b > 11])).sample(1000)
    assert np.mean(drawn[:, 2] == (drawn[:, 0] + drawn[:, 1] > 11)) > 0.85


def test_draws_differ_only_in_the_gaps_and_follow_the_seed():
    frame = staff().to_pandas()
    model = cg.Imputer().fit(frame)
    first, second = model.draws(frame, 2)
    assert first.notna().all(axis=None)
    assert ((first != second) == frame.isna()).mean(axis=None) > 0.999
    assert first.equals(model.draws(frame, 2)[0])
    assert not first.equals(model.draws(frame, 2, random_state=1)[0])
    assert model.draws(frame.dropna(), 1)[0].equals(frame.dropna())
    with pytest.raises(cg.InputError, match="n must be a positive"):
        model.draws(frame, 0)


def test_blanks_that_do_not_apply_stay_unless_every_cell_is_asked_for():
    frame = staff()
    is_active, model = frame["status"] == "active", cg.CrossCat(**BRIEF).fit(frame)
    with pytest.warns(UserWarning, match="“notice”: blanks that do not apply"):
        filled = model.impute(frame)
    keeper = cg.Imputer(blanks="keep").fit(frame)
    for rows in (filled, keeper.transform(frame), *keeper.draws(frame, 1), model.sample(300)):
        assert (rows["notice"].is_null() == (rows["status"] == "active")).all()
        assert rows["pay"].null_count() == 0
    assert cg.Imputer().fit_transform(frame).filter(is_active)["notice"].null_count() == 0


def test_blanks_are_explained_only_where_a_column_explains_them():
    notice, pay = explain_blanks(infer_table(staff()))
    assert str(notice) == "“notice” does not apply where “status” is active: it is empty."
    assert (pay.column, pay.by, pay.inapplicable) == ("pay", "age", ())
    assert pay.share > 0.45 > 0.15 > pay.share_elsewhere
    model = cg.Imputer().fit(staff())
    assert str(pay) in str(model)
    assert [tick.get_text() for tick in model.plot().get_yticklabels()] == [
        "notice",
        "pay",
        "score",
    ]
    pyplot.close("all")
    assert explain_blanks(infer_table(hidden(orders()))) == []


def test_special_values_are_no_amounts_and_are_never_overwritten():
    cells = (50 + 10 * chain(900, 3)).round(1)
    is_coded = cells[:, 2] > 58
    cells[is_coded, 0], cells[::10, 0], cells[5::10, 1] = -999, np.nan, np.nan
    model = cg.CrossCat(**BRIEF).fit(cells)
    assert model.schema_.columns[0].special == (-999,)
    for filled in (model.impute(cells), cg.Imputer().fit(cells).draws(cells, 1)[0]):
        np.testing.assert_array_equal(filled[:, 0] == -999, cells[:, 0] == -999)
        assert filled[np.isnan(cells)].min() > 10
    drawn = model.sample(3000)
    assert np.mean((drawn[:, 0] == -999) == (drawn[:, 2] > 58)) > 0.9
    assert len(model.surprising_cells(cells)) == 0
    assert np.isnan(model.surprisal(cells)[cells[:, 0] == -999, 0]).all()


def test_every_kind_of_column_is_filled_in_its_own_type():
    level = np.random.default_rng(0).integers(4, size=300).tolist()
    frame = pl.DataFrame(
        {
            "size": [["small", "medium", "large", "huge"][i] for i in level],
            "tools": [["SQL", "SQL;R", "R;Python", "Python"][i] for i in level],
            "at": [time(6 + 3 * i, row % 60) for row, i in enumerate(level)],
            "wait": [timedelta(hours=i, seconds=row) for row, i in enumerate(level)],
            "day": [date(2020 + i, 1 + row % 12, 1 + row % 28) for row, i in enumerate(level)],
        }
    )
    kinds = {"size": ["small", "medium", "large", "huge"], "tools": "multi"}
    model = cg.Imputer(column_types=kinds).fit(gappy := hidden(frame, 0.1))
    for filled in (model.transform(gappy), *model.draws(gappy, 1)):
        assert filled.schema == frame.schema
        assert filled.null_count().sum_horizontal().item() == 0
        assert_frame_equal(hidden(filled, 0.1), gappy)
        assert (filled["tools"] == frame["tools"]).mean() > 0.99


def test_a_tick_box_is_drawn_with_its_blanks():
    frame = staff().with_columns(senior=pl.when(pl.col("age") > 45).then(pl.lit("x")))
    drawn = cg.CrossCat(**BRIEF).fit(frame).sample(500)
    assert (drawn["senior"].is_not_null() == (drawn["age"] > 45)).mean() > 0.9


def test_the_imputer_fills_columns_of_one_value_or_none():
    cells = np.column_stack([chain(60, 2), np.full((60, 4), [7.5, 1, 3, np.nan])])
    cells[::3, 2:4] = np.nan
    model = cg.Imputer().fit(cells)
    assert model.transform(np.full((1, 6), np.nan))[0, 2:].tolist() == [7.5, 0, 3, 0]
