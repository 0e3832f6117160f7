"""Descriptions: they read well, and their words, masks and SQL select the same rows."""

import sqlite3
from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from crossgrain import SubgroupDiscovery
from crossgrain.subgroups import Missing, Range, Values
from crossgrain.subgroups.cuts import AUTO_QUANTILES, bin_values, choose_cuts
from crossgrain.subgroups.search import codes
from crossgrain.subgroups.search.language import Grammar, make_language
from crossgrain.table import Column, Kind, infer_table

NUMBER = Column("x", 0, Kind.NUMBER)


@pytest.fixture
def frame():
    generator = np.random.default_rng(0)
    n_rows = 400
    hours = pd.to_timedelta(generator.integers(0, 900, n_rows), "h")
    columns = {
        "size": generator.lognormal(size=n_rows),
        "age": generator.integers(18, 90, n_rows),
        'odd "name"': generator.choice(["it's", "a, b", "<0", "plain"], n_rows),
        "day": pd.Timestamp("2019-01-01") + 24 * hours,
        "moment": pd.Timestamp("2019-01-01") + hours / 100,
        "member": pd.array(generator.random(n_rows) < 0.4, dtype="boolean"),
    }
    return pd.DataFrame(columns).mask(generator.random((n_rows, 6)) < 0.1)


def everything(frame, **parameters):
    y = np.arange(len(frame)) % 3 == 0
    options = {"selection": "top", "significance": None, "max_depth": 1, "top_k": 1000}
    options["nominal"] = "equals" if "day" in frame else "sets"  # Months make 4,094 sets.
    return SubgroupDiscovery(**options | parameters).fit(frame, y).subgroups_


def test_sql_and_masks_select_the_rows_that_the_search_counted(frame):
    subgroups = everything(frame) + everything(frame, max_depth=3, top_k=30, cut_points=4)
    kinds = {type(part) for subgroup in subgroups for part in subgroup.conditions}
    assert kinds == {Range, Values, Missing}
    database = sqlite3.connect(":memory:")
    frame.to_sql("people", database, index_label="line")
    for subgroup in subgroups:
        lines = database.execute(f"SELECT line FROM people WHERE {subgroup.to_sql()} ORDER BY line")
        rows = np.flatnonzero(subgroup.mask(frame)).tolist()
        assert rows == [line for (line,) in lines]
        assert len(rows) == subgroup.size
    database.close()


def test_the_printed_description_selects_the_same_rows(frame):
    numbers = frame[["size", "age"]]
    for subgroup in everything(numbers, max_depth=2, top_k=100):
        query = subgroup.description.replace(" is missing", ".isna()").replace(" = ", " == ")
        assert (
            numbers.query(query).index.tolist() == np.flatnonzero(subgroup.mask(numbers)).tolist()
        )


def test_cuts_are_round(frame):
    descriptions = {subgroup.description for subgroup in everything(frame)}
    assert "size > 1" in descriptions
    days = [d for d in descriptions if d.startswith("day <")]
    assert len(days) == len(AUTO_QUANTILES)
    assert all(day.endswith("-01") for day in days)


def test_a_range_of_one_whole_number_is_that_number_on_new_rows_too():
    fitted = {s.description: s for s in everything(pl.DataFrame({"n": [0, 1, 2, 3] * 9}))}
    new = pl.DataFrame({"n": [-1.0, 0.0, 1.5, 2.0]})
    assert fitted["n = 0"].mask(new).tolist() == [False, True, False, False]
    assert fitted["n = 2"].mask(new).tolist() == [False, False, False, True]
    assert fitted["n = 2"].to_sql() == '"n" = 2'


@pytest.mark.parametrize("name", ["1985", "a > b", "this and that"])
def test_a_name_that_could_be_misread_is_quoted(name):
    subgroups = everything(pl.DataFrame({name: ["u", "v"] * 9}))
    assert f"\"{name}\" = 'u'" in [subgroup.description for subgroup in subgroups]


def test_many_cuts_and_many_rows_are_binned_alike():
    values = np.random.default_rng(0).integers(400, size=140_000).astype(float)
    values[::7] = np.nan
    for cuts in (np.arange(5.0, 400, 50), np.arange(400.0)):
        for is_date, side in ((False, "left"), (True, "right")):
            expected = np.where(np.isnan(values), -1, np.searchsorted(cuts, values, side))
            assert (bin_values(values, cuts, is_date) == expected).all()


def test_a_missing_cell_meets_nothing_but_is_missing(frame):
    for subgroup in everything(frame):
        (condition,) = subgroup.conditions
        selected = subgroup.mask(frame)[frame[condition.column.source].isna()]
        assert selected.all() if isinstance(condition, Missing) else not selected.any()


def test_an_unseen_label_is_only_in_a_negated_set():
    fitted = {s.description: s for s in everything(pl.DataFrame({"c": list("abcd") * 9}))}
    new = pl.DataFrame({"c": ["a", "z", None]})
    assert (
        Values(fitted["c = 'a'"].conditions[0].column, ("a", "b"), True).words
        == "c is neither a nor b"
    )
    assert fitted["c != 'b'"].mask(new).tolist() == [True, True, False]
    assert fitted["c in {'a', 'b'}"].mask(new).tolist() == [True, False, False]


def test_a_common_value_leaves_cuts_for_the_others():
    values = np.r_[np.zeros(9500), np.linspace(100, 10_000, 500)]
    cuts = choose_cuts(values, None, AUTO_QUANTILES, NUMBER)
    assert cuts[0] == 0
    assert len(cuts) >= 6


@given(st.lists(st.floats(allow_infinity=False), min_size=1, max_size=60), st.booleans())
def test_every_bin_holds_values_at_any_scale(values, cut_everywhere):
    values = np.array(values)
    known = ~np.isnan(values)
    cuts = choose_cuts(values, None, None if cut_everywhere else AUTO_QUANTILES, NUMBER)
    codes = bin_values(values, cuts, is_date=False)
    assert (codes == np.where(known, np.searchsorted(cuts, values), -1)).all()
    assert len(set(codes[known])) == len(cuts) + known.any()
    assert not cut_everywhere or len(set(codes[known])) == len(set(values[known]))


@pytest.mark.parametrize("sets", [False, True])
def test_the_prior_over_descriptions_adds_up_to_at_most_one(frame, sets):
    frame = frame.assign(grade=np.resize(list("ABCDEFG"), 400), age=frame.age.replace(18, -200))
    table = with_special(infer_table(frame, {"grade": "ordinal"}), "age", -200.0)
    language = make_language(table, Grammar(sets, True, AUTO_QUANTILES, slice(None), None), 3, 1)
    priors = dict.fromkeys(frame, 0.0)
    for index, view in enumerate(language.views):
        n_bins = view.n_values + 1
        runs = [(a, b) for a in range(1, n_bins) for b in range(a, n_bins)]
        if view.form != codes.INTERVALS:
            runs = [(a, b) for a, b in runs if a == b or (sets and b - a == n_bins - 2)]
        options = [codes.run_code(index, *run) for run in [(0, 0), *runs]]
        if view.form == codes.SETS:
            members = [m for m in range(2, 2**n_bins - 2, 2) if m.bit_count() > 1]
            options += [codes.set_code(index, m) for m in members]
        shapes = [codes.shape_of(code, view.form, view.n_values) for code in options]
        priors[view.column.name] += np.exp(-language.costs[index, shapes]).sum()
    assert len(language.views) == 8 + sets
    assert all(0.75 < prior <= 1 + 1e-9 for prior in priors.values())
    assert np.exp(-language.depth_costs[1:]) @ [7, 21, 35] == pytest.approx(1)


def with_special(table, name, *values):
    columns = tuple(replace(c, special=values) if c.name == name else c for c in table.columns)
    return replace(table, columns=columns, schema=replace(table.schema, columns=columns))


def best_of(X, planted, **parameters):
    y = np.random.default_rng(1).random(len(planted)) < np.where(planted, 0.5, 0.1)
    return SubgroupDiscovery(target_class=True, **parameters).fit(X, y).subgroups_[0]


@pytest.mark.parametrize(
    ("planted", "description", "words"),
    [
        (range(9, 20), "grade >= 'B5'", "grade is from B5 to D5"),
        (range(3), "grade <= 'A3'", "grade is A1, A2 or A3"),
        (range(4, 13), "'A5' <= grade <= 'C3'", "grade is from A5 to C3"),
        ((18, 19), "grade in {'D4', 'D5'}", "grade is D4 or D5"),
        ((1, 8, 17), "grade in {'A2', 'B4', 'D3'}", "grade is A2, B4 or D3"),
    ],
)
def test_an_order_adds_ranges_and_hides_no_set(planted, description, words):
    grades = [letter + digit for letter in "ABCD" for digit in "12345"]
    places = np.arange(3000) % 20
    X = pl.DataFrame({"grade": np.array(grades)[places]})
    best = best_of(X, np.isin(places, planted), column_types={"grade": grades})
    assert (best.description, best.words) == (description, words)
    assert not best.mask(pl.DataFrame({"grade": ["Z9", None, *X["grade"]]}))[:2].any()


def test_no_range_holds_a_special_value_and_a_condition_may_name_it():
    frame = pd.DataFrame({"x": np.resize([-200.0, -200, *range(10), np.nan], 3000)})
    table = with_special(infer_table(frame), "x", -200.0)
    low = best_of(table, frame.x.between(0, 3))
    assert (low.description, low.words) == (
        "x <= 3 and x != -200",
        "x is at most 3 (but not -200)",
    )
    assert len(frame.query(low.description)) == low.size == frame.x.between(0, 3).sum()
    assert best_of(table, frame.x == -200).description == "x = -200"
    assert best_of(table, frame.x.isna()).description == "x is missing"
    assert best_of(table, frame.x > 6).description == "x > 6"


def test_a_description_uses_one_view_of_a_column():
    frame = pl.DataFrame({"x": np.resize([-200.0, *range(6)], 210), "b": np.arange(210) % 2})
    table = with_special(infer_table(frame), "x", -200.0)
    options = {"selection": "top", "significance": None, "top_k": 500}
    found = SubgroupDiscovery(**options).fit(table, np.arange(210) % 3 == 0).subgroups_
    assert len({s.description for s in found}) == len(found) > 50
    assert all(len({c.name for c in s.conditions}) == len(s.conditions) for s in found)


def test_times_durations_and_items_read_in_their_own_units():
    step = np.random.default_rng(0).integers(0, 1440, 4000)
    tools = np.array(["SQL;R", "NoSQL", "R;Go", "SQL"])[step % 4]
    for cells, planted, description, words in [
        (pl.Series(step * 60 * 10**9).cast(pl.Time), step >= 720, "x >= 12:00", "12:00 or later"),
        (
            pl.Series((step // 60 * 86_400_000).astype("m8[ms]")),
            step < 660,
            "x <= 10 d",
            "at most 10 d",
        ),
        (tools, step % 4 % 3 == 0, "x includes 'SQL'", "x includes SQL"),
    ]:
        types = {"x": "multi"} if cells is tools else None
        best = best_of(pl.DataFrame({"x": cells}), planted, column_types=types)
        assert best.description == description
        assert best.words.endswith(words)


def test_a_set_may_hold_labels_beyond_the_commonest():
    places = np.resize([*range(60), *range(45)], 8000)
    X = pl.DataFrame({"zone": [f"{chr(97 + k % 26)}{chr(97 + k // 26)}" for k in places]})
    assert best_of(X, np.isin(places, [3, 50, 57])).description == "zone in {'da', 'fc', 'yb'}"
