import json
import sqlite3

import numpy as np
import pandas as pd
import polars as pl
import pytest

import crossgrain as cg
from crossgrain.cli.main import main


def visits(seed, n=6000, mobile=0.3, rates=(0.05, 0.19)):
    rng = np.random.default_rng(seed)
    is_mobile = rng.random(n) < mobile
    return pd.DataFrame(
        {
            "device": np.where(is_mobile, "mobile", "desktop"),
            "region": rng.choice(["north", "south", "east", "west"], n),
            "age": np.where(rng.random(n) < 0.05, np.nan, rng.integers(18, 80, n)),
            "spend": rng.normal(50, 10, n),
            "days": rng.uniform(1, 5, n),
            "converted": (rng.random(n) < np.where(is_mobile, *rates)).astype(int),
        }
    )


def simpson():
    return visits(0, 20_000), visits(1, 20_000, 0.7, (0.065, 0.215))


def planted(seed=2):
    """Spending falls among the old in two regions, and mobile users, who spend more, multiply."""
    tables = visits(seed), visits(seed + 1, mobile=0.6)
    for table in tables:
        table["spend"] += 10 * (table.device == "mobile")
    is_hit = (tables[1].age > 50) & tables[1].region.isin(["north", "east"])
    tables[1].loc[is_hit, "spend"] -= 12
    return *tables, is_hit.to_numpy()


def told(*arguments, **options):
    return cg.compare(*arguments, n_jobs=1, **options).to_dict()["comparison"]


def total(result):
    return sum(segment["mix"] + segment["rate"] for segment in result["segments"])


def sentences(result):
    return {shift["column"]: shift["sentence"] for shift in result["shifts"]}


def test_a_fall_while_both_devices_improve_is_a_change_of_mix():
    before, after = simpson()
    report = cg.compare(before, after, "converted", n_jobs=1)
    result, summary = (report.to_dict()[key] for key in ("comparison", "summary"))
    assert "fell from 15% to 11%" in summary[0]
    assert "change of mix" in summary[1]
    assert "rose in every segment" in summary[1]
    assert [s["description"] for s in result["segments"]] == ["device = 'mobile'", "all other rows"]
    old, new = (
        table.groupby("device").converted.agg(["mean", "size"]) for table in (before, after)
    )
    shares = old["size"] / len(before), new["size"] / len(after)
    assert result["mix"] == pytest.approx((shares[1] - shares[0]) @ (old["mean"] + new["mean"]) / 2)
    assert result["rate"] == pytest.approx((new["mean"] - old["mean"]) @ sum(shares) / 2)
    assert list(sentences(result)) == ["device"]


@pytest.mark.parametrize("weight", [None, "w"])
@pytest.mark.parametrize("exposure", [None, "days"])
def test_the_parts_add_up_to_the_change(weight, exposure):
    tables, figures, rng = planted()[:2], [], np.random.default_rng(0)
    for table in tables:
        table["w"] = rng.uniform(0.2, 3, len(table))
        table["y"] = rng.poisson(table.spend * (table.days if exposure else 1)).astype(float)
        table.loc[::50, "y"] = np.nan
        del table["spend"]
        known = table.dropna(subset="y")
        w = known.w if weight else np.ones(len(known))
        figures.append(w @ known.y / (w @ known.days if exposure else w.sum()))
    result = told(*tables, "y", weight=weight, exposure=exposure)
    assert [segment["reason"] for segment in result["segments"]].count("rate") == 1
    assert result["change"] == pytest.approx(figures[1] - figures[0], rel=1e-9)
    assert total(result) == pytest.approx(result["change"], rel=1e-9)


def test_planted_segments_are_disjoint_and_their_sql_selects_their_rows():
    before, after, is_hit = planted()
    segments = cg.compare(before, after, "spend", n_jobs=1).comparison.segments_
    assert [segment.reason for segment in segments] == ["rate", "mix", None]
    masks = np.array([segment.mask(after) for segment in segments])
    assert (masks[0] & is_hit).sum() / (masks[0] | is_hit).sum() > 0.9
    assert "device = 'mobile'" in segments[1].description
    assert (masks.sum(axis=0) == 1).all()
    database = sqlite3.connect(":memory:")
    after.to_sql("t", database)
    for segment, mask in zip(segments, masks, strict=True):
        rows = database.execute(f'SELECT "index" FROM t WHERE {segment.to_sql()}').fetchall()
        assert [row for (row,) in rows] == np.flatnonzero(mask).tolist()
        assert segment.after.value == pytest.approx(after.spend[mask].mean())
    database.close()


def test_segments_are_saved_applied_and_evaluated(tmp_path):
    before, after, _ = planted()
    fitted = cg.compare(before, after, "spend", n_jobs=1).comparison
    cg.save(fitted, tmp_path / "model")
    loaded = cg.load(tmp_path / "model")
    assert loaded.transform(after).equals(fitted.transform(after))
    assert loaded.evaluate(before, after).mix.tolist() == pytest.approx(fitted.to_frame().mix)
    assert loaded.evaluate(*planted(10)[:2]).held.tolist() == [True, True, None]
    assert loaded.evaluate(visits(10), visits(11)).held.tolist() == [False, False, None]


def test_two_samples_of_one_table_seldom_raise_any_alarm():
    alarms = 0
    for seed in range(100):
        table, rng = visits(seed, 600), np.random.default_rng(seed)
        table["w"] = rng.lognormal(0, 0.7, 600)
        weight = "w" if seed % 2 else None
        result = told(
            table[:200], table[200:], ("converted", "spend")[seed % 3 == 0], weight=weight
        )
        alarms += result["is_clear"] or len(result["segments"]) > 1 or bool(result["shifts"])
    assert alarms <= 5


def test_rows_of_one_unit_count_as_one():
    alarms = {"shop": 0, False: 0}
    for seed in range(20):
        shops = visits(seed, 80).assign(shop=range(80))
        table = shops.loc[shops.index.repeat(15)]
        table["spend"] += np.random.default_rng(seed).normal(size=len(table))
        for unit in alarms:
            result = told(table[:600], table[600:], "spend", unit=unit)
            alarms[unit] += result["is_clear"] or bool(result["shifts"])
    assert alarms["shop"] <= 2
    assert alarms[False] >= 15


def test_the_shift_of_a_number_leaves_no_change_among_like_rows():
    tables = visits(0), visits(1)
    for t, table in enumerate(tables):
        table["spend"] += 5 * t
        table["y"] = table.spend + np.random.default_rng(t + 5).normal(0, 3, len(table))
    report = cg.compare(*tables, "y")
    assert report.to_dict()["comparison"]["adjusted"] == pytest.approx(0, abs=0.2)
    assert "mostly a change of mix" in repr(report)


def test_a_few_totals_are_split_with_no_claim_on_chance():
    before = pl.DataFrame({"device": ["m", "d"], "visits": [3000, 7000], "sales": [150, 1330]})
    after = pl.DataFrame({"device": ["m", "d"], "visits": [7000, 3000], "sales": [455, 645]})
    report = cg.compare(before, after, "sales", exposure="visits")
    assert report.to_dict()["comparison"]["rate"] == pytest.approx(0.02)
    assert "rose in every segment" in repr(report)
    assert "within chance" not in repr(report)


def test_a_small_change_is_within_chance():
    assert "within chance" in repr(cg.compare(visits(0), visits(1), "converted"))


def test_shifts_name_labels_empty_cells_and_columns():
    before, after = visits(0).assign(old=1.0), visits(1).assign(fresh="x")
    after["region"] = after.region.replace("west", "abroad")
    after.loc[::3, "age"] = np.nan
    after["spend"] *= 100
    result = told(before, after)
    moved = sentences(result)
    assert moved.keys() == {"old", "fresh", "region", "age", "spend"}
    assert "“abroad” is new" in moved["region"]
    assert "“west” is gone" in moved["region"]
    assert f"empty cells went from {before.age.isna().mean():.1%}" in moved["age"]
    assert "median" in moved["spend"]
    assert "only in “before”" in moved["old"]
    assert list(moved)[-1] == "region"
    assert (result["change"], result["segments"]) == (None, [])


def test_a_new_label_is_all_mix():
    before, after = visits(0), visits(1)
    after.loc[:1500, "region"] = "abroad"
    after.loc[:1500, "spend"] += 20
    first = told(before, after, "spend")["segments"][0]
    assert (first["description"], first["rate"]) == ("region = 'abroad'", 0)


def test_what_only_tells_the_periods_apart_is_no_segment_and_no_shift():
    tables = visits(0), visits(1)
    for t, table in enumerate(tables):
        table["spend"] += 5 * t
        table["day"] = pd.Timestamp(2024, 3 + t, 1) + pd.to_timedelta(table.index // 200, "D")
        table["ticket"] = np.random.default_rng(t).permutation(6000) + 70_000 + 6000 * t
        table["year"], table["late_days"] = 2020 + t, t * table.days
    result = told(*tables, "spend")
    assert [segment["description"] for segment in result["segments"]] == ["all rows"]
    assert result["shifts"] == []


def test_text_beside_numbers_is_one_column():
    before, after = visits(0), visits(1)
    expected = told(before, after, "converted")
    text = pl.DataFrame(
        {name: [None if v != v else str(v) for v in x] for name, x in after.items()}
    )
    result = told(before, text, "converted")
    assert (result["change"], result["shifts"]) == (expected["change"], [])
    result = told(before, after.assign(age="unasked"), "converted")
    assert any("'unasked'" in note for note in result["notes"])


def test_the_share_is_of_the_yes_or_of_the_class_that_moved():
    before, after = visits(0, rates=(0.7, 0.7)), visits(1, rates=(0.8, 0.8))
    assert told(before, after, "converted")["change"] == pytest.approx(0.1, abs=0.02)
    after.loc[:2000, "region"] = "south"
    assert "south" in told(before, after, "region")["subject"]


@pytest.mark.parametrize("n_rows", [1, 2, 5])
def test_a_few_rows_give_a_plain_answer(n_rows):
    report = cg.compare(visits(0, n_rows), visits(1, 30), "spend")
    assert not report.to_dict()["comparison"]["is_clear"]
    assert "nan" not in repr(report)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda table: table.add_prefix("x"), "share no column"),
        (lambda table: table.assign(spend="free"), "should hold a number, but holds 'free'"),
        (lambda table: table[:0], "no rows in “after”"),
        (lambda table: table.drop(columns="spend"), "no column 'spend' in “after”"),
        (lambda table: table.assign(spend=np.nan), "No row of “after”"),
    ],
)
def test_bad_input_gets_one_line(change, message):
    with pytest.raises(cg.InputError, match=message):
        cg.compare(visits(0, 50), change(visits(1, 50)), "spend")


def test_the_command_line(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    before, after = (table.replace("mobile", "<i>mobile") for table in simpson())
    before.to_csv("a.csv", index=False)
    after.to_csv("b.csv", index=False)
    pd.concat([after.assign(when="after"), before.assign(when="before")]).to_csv(
        "c.csv", index=False
    )
    assert main(["compare", "a.csv", "b.csv", "-t", "converted", "--save", "model"]) == 0
    assert "change of mix" in capsys.readouterr().out
    page = (tmp_path / "comparison.html").read_text("utf-8")
    assert "&lt;i&gt;mobile" in page
    assert "<i>mobile" not in page
    assert main(["compare", "c.csv", "--by", "when", "-t", "converted", "--json"]) == 0
    change = json.loads(capsys.readouterr().out)["comparison"]["change"]
    assert change == pytest.approx(after.converted.mean() - before.converted.mean())
    assert main(["apply", "model", "b.csv", "-o", "d.csv"]) == 0
    assert pd.read_csv("d.csv")["all other rows"].sum() == (after.device == "desktop").sum()
    capsys.readouterr()
    for arguments, message in (["c.csv", "--by", "region"], "4 values"), (["c.csv"], "two files"):
        assert main(["compare", *arguments]) == 2
        (line,) = capsys.readouterr().err.splitlines()
        assert message in line
