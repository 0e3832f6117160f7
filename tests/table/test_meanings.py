"""Orders, parts of dates, multiple choice, codes and special values, each with its near misses."""

from datetime import date, datetime, time, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from crossgrain import InputError
from crossgrain.table import Kind, encode, encode_target, infer_table

N = 600
rng = np.random.default_rng(0)
NOISE = rng.normal(size=N)
DAYS = np.datetime64("2020-01-01") + rng.integers(900, size=N)


def read(values, name="column", kind=None):
    return infer_table(pd.DataFrame({name: values}), kind and {name: kind}).schema.columns[0]


def shuffled(labels):
    return np.random.default_rng(0).permutation(labels.split("|") * 10).tolist()


@pytest.mark.parametrize(
    "labels",
    [
        "<5|5-9|10-14|100+",
        "Under $9,999|$10,000 to $19,999|$20k–$50k|$50,000 or more",
        "(-inf, -5]|(-5, 0]|(0, 100]|(100,200]",
        "0-5yrs|6-11yrs|12+ yrs",
        "< 1 year|1 year|2 years|10+ years",
        "2 weeks|6 months|1 year|2-5 years",
        "none|1-4 a day|5-9 a day|10 or more a day",
        "5 mg|10 mg|100 mg",
        "Stage I|Stage II|Stage IV|Stage IX",
        "1st|2nd|10th",
        "two|four|twelve",
        "1 - Not at all|2|3|4|10 - Extremely",
        "A1|A2|B1|B5|C3",
        "A+|A|A-|B+|B",
        "CCC|B|BB+|BBB|AA-|AAA",
        "Monday|Tuesday|Friday|Sunday",
        "JAN|FEB|APR|SEPT|DEC",
        "Q4 2019|Q1 2020|Q2 2020",
        "Strongly disagree|Disagree|Neither agree nor disagree|Somewhat agree|Strongly agree",
        "Not at all important|Slightly important|Very important|Extremely important",
        "Never|Rarely|Sometimes|Often|Always",
        "Low risk|Medium risk|High risk|Very_high risk",
        "poor|fair|good|very good|excellent",
        "XS|S|M|L|XL",
        "1. < HS Grad|2. HS Grad|3. Some College|4. College Grad|5. Advanced Degree",
    ],
)
def test_an_evident_order_is_found(labels):
    column = read(shuffled(labels))
    assert (column.kind, column.levels) == ("ordinal", tuple(labels.split("|")))
    assert "ordered" in column.notes[0]


@pytest.mark.parametrize(
    "labels",
    [
        "store 1|store 2|store 10",
        "C1|C2|C3|C10",
        "A|B|C|D",
        "007|012|120",
        "12-345|13-100|20-900",
        "1-0|2-1|0-0",
        "1. White|2. Black|3. Asian",
        "May|June|Alice",
        "low|high|purple",
        "S|M|W",
    ],
)
def test_other_labels_have_no_order(labels):
    assert read(shuffled(labels)).kind == "category"


def test_answers_off_the_scale_come_last_and_are_no_amounts():
    column = read(shuffled("high|Don't know|low|medium"))
    assert column.levels == ("low", "medium", "high", "Don't know")
    assert_array_equal(column.amounts(np.array([0, 2, 3, -1])), [0, 2, np.nan, np.nan])


def test_an_order_can_be_given_or_turned_off():
    values = shuffled("low|medium|high")
    assert read(values, kind=["high", "unused", "LOW", "medium"]).levels == (
        "high",
        "low",
        "medium",
    )
    assert not read(values, kind="category").ordered
    assert read([3, 1, 20], kind="ordinal").levels == (1, 3, 20)
    assert read(shuffled("A|B|C"), "grade").ordered
    with pytest.raises(InputError, match="leaves out 'medium'"):
        read(values, kind=["low", "high"])


def test_the_parts_of_a_date_are_the_calendars():
    when = pd.Series(pd.Timestamp("1968-01-01") + pd.to_timedelta(NOISE * 500, "D").round("s"))
    when[0] = None
    table = infer_table(pd.DataFrame({"when": when})).with_parts()
    expected = [when.dt.hour, when.dt.strftime("%a"), when.dt.strftime("%b")]
    assert [c.name for c in table.columns[1:]] == ["hour(when)", "weekday(when)", "month(when)"]
    for (column, cells), values in zip(list(table)[1:], expected, strict=True):
        assert [column.decode(cell) for cell in cells] == [None, *values[1:]]
    new = encode(pd.DataFrame({"when": when[:9]}), table.schema, table.columns[2:])
    assert_array_equal(new.cells, np.array(table.cells[2:])[:, :9])


@pytest.mark.parametrize(
    ("step", "n", "parts"),
    [("D", 60, ("weekday",)), ("MS", 60, ("month",)), ("YS", 30, ()), ("h", 99, ("hour",))],
)
def test_a_part_must_come_round_again(step, n, parts):
    assert read(pd.date_range("2000", periods=n, freq=step)).parts == parts


@pytest.mark.parametrize(
    ("values", "texts"),
    [
        ([time(17, 30), time(9, 5, 7)], ["17:30", "09:05:07"]),
        (["17:30", "09:05"], ["17:30", "09:05"]),
        ([timedelta(days=3), timedelta(minutes=-90.5)], ["3 d", "-1 h 30 min 30 s"]),
        ([datetime.max, datetime(2020, 1, 1)], ["9999-12-31 23:59:59.999999", "2020-01-01"]),
    ],
)
def test_cells_print_in_their_own_units(values, texts):
    ((column, cells),) = infer_table(pl.DataFrame({"a": values}))
    assert [column.format(cell) for cell in cells] == texts


ITEMS = ["Chat", "E-mail", "Phone call", "Post", "SQL"]
TICKS = rng.random((N, 5)) < 0.4
LISTS = [np.compress(row, ITEMS).tolist() or None for row in TICKS]


@pytest.mark.parametrize("join", [";".join, ", ".join, " | ".join, list])
@pytest.mark.parametrize("frame", [pl.DataFrame, pd.DataFrame])
def test_each_item_of_a_multiple_choice_is_a_column(frame, join):
    cells = [items and join(items) for items in LISTS]
    table = infer_table(frame({"tools": cells})).with_parts()
    assert [column.item for column in table.columns] == ITEMS
    assert_array_equal(np.transpose(table.cells), np.where(TICKS.any(axis=1)[:, None], TICKS, -1))
    new = encode(frame({"tools": [join(["SQL", "Fax", "Chat"])]}), table.schema)
    assert np.ravel(new.with_parts().cells).tolist() == [1, 0, 0, 0, 1]


@pytest.mark.parametrize(
    "labels",
    [
        "Portland, OR|Portland, ME|Salem, OR|Salem, MA|Augusta, ME|Boston, MA|Bend, OR",
        "Smith, John|Smith, Ann|Jones, Ann|Jones, John|Brown, John|John, Ann",
        "Yes|No|Yes, often|Yes, rarely|No, never",
        "Home/Garden|Home/Kitchen|Toys|Sport/Garden|Sport/Kitchen",
        "Korea, Republic of|France|Chad|Peru",
    ],
)
def test_a_label_that_holds_a_comma_stays_a_label(labels):
    assert read(shuffled(labels)).kind == "category"


@pytest.mark.parametrize(
    ("name", "n_codes", "kind"),
    [
        ("DeptID", 4, "category"),
        ("zipcode", 30, "category"),
        ("store_no", 50, "category"),
        ("zone", 40, "category"),
        ("order_id", 200, "identifier"),
        ("respondent", 40, "identifier"),
        ("paid", 40, "count"),
        ("visit_number", 8, "count"),
        ("stores", 8, "count"),
        ("education_num", 16, "count"),
    ],
)
def test_the_name_tells_a_code(name, n_codes, kind):
    assert read(rng.integers(1, n_codes + 1, N), name).kind == kind


def test_the_other_columns_tell_a_code():
    def kind(**columns):
        return infer_table(pd.DataFrame(columns)).schema.columns[0].kind

    code = np.arange(N) // 15
    assert kind(fi=code * 7 + 100, year=2000 + np.arange(N) % 15) == "category"
    assert kind(brood=code, height=NOISE[code], wet=NOISE[code + 99] > 0) == "category"
    assert kind(tenure=code, squared=code**2, long=code > 20) == "count"
    assert kind(fi=code, year=rng.integers(2000, 2015, N)) == "count"
    assert kind(obs=np.cumsum(rng.integers(1, 4, N))) == "identifier"
    assert kind(people=np.cumsum(rng.integers(1, 900, N))) == "count"


def with_codes(values, *codes, n=20):
    return np.r_[np.repeat(codes, n), values]


@pytest.mark.parametrize(
    ("values", "special"),
    [
        (with_codes(NOISE + 10, -200), (-200,)),
        (with_codes(rng.integers(2, 1500, N), -200), (-200,)),
        (with_codes(rng.integers(1, 5, N), -1), (-1,)),
        (with_codes(rng.integers(1, 6, N), 9), (9,)),
        (with_codes(rng.integers(18, 90, N), -9, -8, 998, 999), (-9, -8, 998, 999)),
        (with_codes(rng.integers(0, 28, N), 999, n=9000), (999,)),
        (with_codes(NOISE.clip(-3, 3), 500), (500,)),
        (with_codes(NOISE, -999.9).astype("float32"), (float(np.float32(-999.9)),)),
        (np.r_[0.5, 99999, rng.normal(size=100_000)], (99999,)),
        (with_codes(NOISE + 100, 0, n=300), ()),
        (rng.integers(-1, 5, N), ()),
        (rng.integers(0, 100, N), ()),
        (rng.choice([1, 10, 100, 1000, 100_000], N), ()),
        (rng.choice([-1, 1], N), ()),
        (rng.choice([9, 19, 49, 99], N), ()),
        (np.r_[NOISE, 500], ()),
        (np.r_[18:90, 999], (999,)),
        (np.r_[18:90, [-1] * 5], (-1,)),
        (np.r_[rng.integers(3, size=N), 9], ()),
        (rng.lognormal(0, 2, N).round(), ()),
    ],
)
def test_special_values(values, special):
    column = read(values)
    assert column.special == special
    assert len(column.notes) == bool(special)
    assert np.isnan(column.amounts(values.astype(float))).sum() == np.isin(values, special).sum()


@pytest.mark.parametrize("day", ["9999-12-31", "1900-01-01", "1970-01-01", "0001-01-01"])
def test_a_placeholder_date_is_special_and_has_no_parts(day):
    table = infer_table(pl.DataFrame({"to": np.r_[[np.datetime64(day)] * 3, DAYS]})).with_parts()
    assert list(map(table.columns[0].format, table.columns[0].special)) == [day]
    assert np.flatnonzero(table.is_missing(1)).tolist() == [0, 1, 2]


def test_special_values_can_be_listed_or_turned_off():
    values = with_codes(NOISE + 10, -200, 0)
    assert read(values, kind="number").special == read(values, kind={"special": []}).special == ()
    assert read(values, kind={"special": [0, -200]}).special == (-200, 0)
    first = read(DAYS, kind={"special": [date(2020, 1, 5)]})
    assert (first.kind, first.decode(first.special[0])) == (Kind.DATE, date(2020, 1, 5))
    with pytest.raises(InputError, match="List the special values"):
        read(values, kind={"special": 0})


def test_a_targets_special_cells_are_unknown():
    y = pd.Series(with_codes(NOISE + 10, -200), name="ozone")
    target = encode_target(y, len(y))
    assert (target.n_special, target.known.sum()) == (20, N)
    assert "-200 in 20 rows" in target.column.notes[0]
    table = infer_table(pd.DataFrame({"x": range(len(y))}), {"ozone": "number"}, "ozone")
    assert encode_target(y, table).known.all()
    rating = with_codes(rng.integers(1, 6, N), 99)
    scale = encode_target(rating, N + 20).column
    assert (scale.levels, scale.ordered) == ((1, 2, 3, 4, 5), True)
    assert 99 in encode_target(rating, N + 20, "class").column.levels


def test_a_column_that_is_named_like_a_part_takes_its_place():
    table = infer_table(pl.DataFrame({"day": DAYS, "month(day)": NOISE})).with_parts()
    assert [column.part for column in table.columns] == [None, "weekday", None]
