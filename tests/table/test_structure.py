import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from crossgrain import InputError
from crossgrain.table import infer_table
from crossgrain.table.structure import find_structure

N = 1200
rng = np.random.default_rng(0)
NOISE = rng.normal(size=N)
GROUP = rng.integers(40, size=N)
LABEL = np.array([f"L{group}" for group in GROUP])
DAY = pd.date_range("2020-01-01", periods=N)


def structure(units=None, time=None, **columns):
    return find_structure(infer_table(pd.DataFrame(columns | {"noise": NOISE})), units, time)


@pytest.mark.parametrize(
    ("name", "columns"),
    [
        ("user_id", {"user_id": GROUP}),
        ("place", {"place": LABEL, "altitude": NOISE[GROUP]}),
        ("clinic", {"clinic": LABEL, "arm": GROUP % 2}),
        ("childid", {"childid": GROUP, "weight": NOISE[GROUP]}),
        (None, {"zone_id": GROUP}),
        (None, {"zone": LABEL, "borough": GROUP // 8, "borough name": LABEL[GROUP // 8]}),
        (None, {"education": LABEL, "education number": GROUP}),
        (None, {"first_name": LABEL, "popularity": NOISE[GROUP]}),
        (None, {"title": LABEL, "sex": GROUP % 2}),
        (None, {"index": GROUP}),
        (None, {"clinic": LABEL, "rare": np.arange(N) < 2}),
    ],
)
def test_units_are_found(name, columns):
    found = structure(**columns)
    assert found.unit_name == name
    if name is None:
        assert found.units is None
    else:
        assert len(set(zip(found.units, GROUP, strict=True))) == found.units.max() + 1 == 40
        assert name not in [column.name for column in found.table.columns]
        assert f"“{name}” is taken as the unit" in found.notes[0]


def test_of_two_units_the_outer_one_counts_unless_they_cross():
    pupil = np.arange(N) // 4
    for school, name in ((pupil // 10, "school"), (GROUP, "pupil_id")):
        assert structure(pupil_id=pupil, school=school + 1, size=NOISE[school]).unit_name == name


def test_units_are_found_in_a_sample_of_a_long_table():
    unit = rng.permutation(100_000) // 2
    frame = pd.DataFrame({"ticket": unit.astype(str).astype(object) + "x", "fare": np.sin(unit)})
    assert find_structure(infer_table(frame)).units.max() == 49_999


def test_copies_of_rows_are_units_unless_chance_explains_them():
    frame = pd.DataFrame(rng.normal(size=(100, 3)))
    found = find_structure(infer_table(pd.concat([frame, frame[:50]])))
    assert_array_equal(found.units, np.r_[:100, :50])
    assert find_structure(infer_table(rng.integers(4, size=(N, 3)))).units is None


@pytest.mark.parametrize(
    ("name", "columns"),
    [
        ("day", {"day": DAY}),
        ("sold", {"joined": DAY[GROUP], "sold": DAY}),
        ("Year", {"Year": 1980 + GROUP}),
        ("t", {"t": np.arange(N)}),
        ("quarter", {"quarter": [f"{2000 + group // 4} Q{group % 4 + 1}" for group in GROUP]}),
        (None, {"year_built": 1980 + GROUP}),
        (None, {"birth date": DAY}),
        (None, {"time": np.sort(rng.exponential(size=N))}),
        (None, {"year": 2020 + GROUP % 2}),
    ],
)
def test_time_is_found(name, columns):
    assert structure(**columns).time_name == name


def test_a_month_and_a_day_refine_the_year():
    found = structure(year=DAY.year, month=DAY.month, day=DAY.day)
    assert (np.diff(found.time) > 0).all()


def test_units_and_time_can_be_given_or_turned_off():
    columns = {"user_id": GROUP, "shop": LABEL, "day": DAY.where(np.arange(N) > 0)}
    off = structure(False, False, **columns)
    assert (off.units, off.time, off.notes) == (None, None, ())
    named = structure("shop", "day", **columns)
    assert (named.unit_name, named.time_name, named.notes) == ("shop", "day", ())
    assert np.isfinite(named.time).all()
    given = structure(GROUP // 2, np.arange(N), **columns)
    assert_array_equal(given.units, GROUP // 2)
    assert_array_equal(given.time, np.arange(N))
    with pytest.raises(InputError, match="labels with an order"):
        structure(time="shop", **columns)
