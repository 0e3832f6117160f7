import numpy as np
import polars as pl
import pytest

from crossgrain import InputError
from crossgrain.report.leaks import find_leaks
from crossgrain.table.roles import assign_roles

N = 400
rng = np.random.default_rng(0)
PRICE = rng.lognormal(size=N)
LEFT = rng.random(N) < 0.25
FLIPPED = LEFT ^ (np.arange(N) < 4)
NOISE = rng.normal(size=N)


def roles_of(column, target, **options):
    frame = pl.DataFrame({"noise": NOISE, "column": column, "target": target})
    return assign_roles(frame, "target", **options)


@pytest.mark.parametrize(
    ("column", "target", "how"),
    [
        (np.where(FLIPPED, "closed", "open"), LEFT, "values"),
        (np.where(LEFT, PRICE, 0), LEFT, "values"),
        (np.where(FLIPPED, PRICE, np.nan), LEFT, "blanks"),
        (np.where(LEFT, np.nan, 1.0), LEFT, "blanks"),
        (-np.log(PRICE).round(1), PRICE, "values"),
        (np.where(PRICE > 2, "dear", np.where(PRICE > 1, "fair", "cheap")), PRICE, "values"),
        (PRICE, np.digitize(PRICE, [0.5, 1, 2]), "values"),
        (np.where(LEFT, NOISE, np.nan), PRICE * LEFT, "blanks"),
    ],
)
def test_a_copy_of_the_target_is_left_out_unless_it_is_kept(column, target, how):
    roles = roles_of(column, target)
    assert roles.reasons["column"] == f"all but copies the target, by its {how}"
    assert [c.name for c in roles.features.columns] == ["noise"]
    assert len(roles_of(column, target, keep="column").features.columns) == 2


@pytest.mark.parametrize(
    ("column", "target"),
    [
        (LEFT + 0.4 * NOISE, LEFT),
        (np.log(PRICE) + 0.3 * NOISE, PRICE),
        ([f"pair {row // 3}" for row in range(N)], LEFT),
        (np.arange(N) % 2, np.arange(N) < 2),
        (np.where(PRICE.max() == PRICE, np.nan, NOISE), PRICE),
    ],
)
def test_a_predictor_or_a_coincidence_is_no_copy(column, target):
    assert roles_of(column, target).copies == []


def test_a_repeated_identifier_is_the_unit():
    frame = pl.DataFrame({"row_id": np.arange(N), "patient_id": np.arange(N) // 8, "x": NOISE})
    roles = assign_roles(frame)
    assert (roles.unit, roles.units.max() + 1) == ("patient_id", 50)
    assert assign_roles(frame, ignore=["patient_id"]).unit is None
    assert assign_roles(frame, keep=["patient_id"]).features.columns[0].name == "patient_id"


def test_what_a_panel_follows_through_time_is_the_unit():
    lands = [f"land {row // 10}" for row in range(N)]
    panel = pl.DataFrame({"land": lands, "year": 2000 + np.arange(N) % 10, "x": NOISE})
    assert assign_roles(panel).reasons == {"land": "the unit"}
    assert assign_roles(panel.with_columns(year=rng.integers(2000, 2010, N))).unit is None


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "prise"}, "Did you mean 'price'"),
        ({"target": "same"}, "is always 'a'"),
        ({"target": "name"}, "400 different labels"),
        ({"target": "price", "weight": "price"}, "both the target and the weight"),
        ({"ignore": ["price"], "keep": ["price"]}, "both ignored and kept"),
        ({"target": "price"}, "No column is left"),
    ],
)
def test_impossible_roles_are_refused(options, message):
    frame = pl.DataFrame({"price": PRICE, "same": "a", "name": [f"n{row}" for row in range(N)]})
    with pytest.raises(InputError, match=message):
        assign_roles(frame, **options)


STATUS = rng.choice(["current", "late", "paid"], N)
PLANNED = rng.integers(300, 1400, N)
DELAY = rng.exponential(20, N).round()
DAYS = np.datetime64("2020-01-01") + PLANNED


def clock(minutes):
    return minutes % 1440 // 60 * 100 + minutes % 60


@pytest.mark.parametrize(
    ("columns", "target", "n_leaks"),
    [
        ({"balance": np.where(STATUS == "paid", 0, PRICE)}, STATUS, 1),
        ({"recovered": np.where(LEFT & (NOISE > -0.5), PRICE, 0)}, LEFT, 1),
        ({"closed": np.where(STATUS == "paid", "yes", "no")}, STATUS, 1),
        ({"due": clock(PLANNED), "left": clock(PLANNED + DELAY)}, DELAY, 1),
        ({"sent": DAYS + DELAY.astype(int), "promised": DAYS}, DELAY > 15, 1),
        ({"balance": np.where((STATUS == "paid") ^ (NOISE > 1), 0, PRICE)}, STATUS, 0),
        ({"usual": np.where(LEFT | (NOISE > 0), PRICE, 0)}, LEFT, 0),
        ({"width": PRICE, "length": PRICE + NOISE / 9}, PRICE + NOISE + NOISE[::-1] / 5, 0),
    ],
)
def test_a_near_tautology_is_flagged_and_stays(columns, target, n_leaks):
    frame = pl.DataFrame(columns | {"target": target})
    roles = assign_roles(frame, "target")
    leaks = find_leaks(roles.features, roles.target, keep=())
    assert len(leaks) == n_leaks
    assert all(name in leak.sentence for leak in leaks for name in columns)
    assert roles.with_target().schema.names == [c.name for c in roles.with_target().columns]
    assert not find_leaks(roles.features, roles.target, keep=columns)


@pytest.mark.parametrize("others", [{}, {"noise": np.random.default_rng(0).normal(size=60)}])
def test_the_year_of_a_trend_is_no_copy(others):
    table = pl.DataFrame({"year": np.arange(1950, 2010), "sales": np.arange(60) ** 1.5} | others)
    assert not assign_roles(table, "sales").copies


def test_a_copy_stays_if_it_is_the_only_column():
    income = np.random.default_rng(0).lognormal(size=60)
    roles = assign_roles(pl.DataFrame({"income": income, "spent": 0.9 * income}), "spent")
    assert [column.name for column in roles.features.columns] == ["income"]
