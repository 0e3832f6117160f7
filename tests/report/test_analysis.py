import json
import re
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import matplotlib
import numpy as np
import polars as pl
import pytest

import crossgrain as cg
from benchmarks.noise import false_claims
from benchmarks.tables import customers, factors, noise
from crossgrain.report import columns, prediction
from tests.report.conftest import CASES, case, trial

SPENDING = {"spend_web", "spend_app", "spend_total"}
MODEL = {"parts": "model", "n_jobs": 1}


def summarise(table, target=None, **options):
    return cg.analyze(pl.DataFrame(table), target, **{"n_jobs": 1} | options).to_dict()


def problems(summary):
    return {problem["title"]: problem for problem in summary["table"]["problems"]}


@pytest.mark.parametrize("name", CASES)
def test_the_first_screen_is_short_and_repeats_nothing(name):
    report = case(name)[1]
    sentences = report.to_dict()["summary"]
    assert 1 <= len(set(sentences)) == len(sentences) <= 6
    assert len(repr(report).splitlines()) == 1 + len(sentences)
    assert json.loads(report.to_json()) == report.to_dict()


def test_the_demo_tells_its_story():
    summary = case("demo")[1].to_dict()
    directions = {driver["column"]: driver["direction"] for driver in summary["drivers"]}
    assert set(list(directions)[:2]) == {"plan", "visits a month"}
    assert (directions["visits a month"], directions["km from club"]) == ("falls", "rises")
    assert "age" not in directions
    assert summary["summary"][-1] == (
        "“card returned on” all but copies the target and is left out; “age” holds 999, taken as a "
        "code."
    )
    found = problems(summary)
    assert found["Wrong cells"]["items"][0].startswith("Row 1,208 (")
    assert found["Empty cells"]["touches"][0] == "the driver “km from club”"


def test_drivers_have_their_shape_and_say_when_the_model_disagrees():
    rng = np.random.default_rng(0)
    size, curve, other = rng.normal(size=(3, 2000))
    grade = -size + 0.7 * rng.normal(size=2000)
    y = 3 * size + grade + curve**2 + 0.5 * rng.normal(size=2000)
    table = {"size": size, "grade": grade, "curve": curve, "other": other, "y": y}
    drivers = {driver["column"]: driver for driver in summarise(table, "y", **MODEL)["drivers"]}
    assert {name: (d["direction"], d["disagreement"]) for name, d in drivers.items()} == {
        "size": ("rises", None),
        "grade": ("falls", "reversed"),
        "curve": ("varies", None),
    }
    assert "rising again" in drivers["curve"]["sentence"]
    assert (drivers["size"]["stand_ins"], drivers["grade"]["leads"]) == (["grade"], False)
    low, *_, high = drivers["grade"]["bands"]
    ends = np.quantile(grade, [0.05, 0.95])
    assert high["adjusted"] - low["adjusted"] == pytest.approx(ends[1] - ends[0], rel=0.2)


def test_a_series_opens_with_its_course():
    days = np.datetime64("2020-01-01") + np.arange(400)
    sales = 10 + np.random.default_rng(0).normal(0.2, 1, 400).cumsum()
    first = summarise({"day": days, "sales": sales}, "sales", **MODEL)["summary"][0]
    cut = np.datetime64(first.split("“day” is before ")[1][:10])
    assert first.startswith(f"“sales” averages {sales[days < cut].mean():.3g} where")
    assert "rising to" in first


def test_the_rarer_or_the_chosen_class_leads(table, report):
    assert all("is no for" not in sentence for sentence in report.to_dict()["summary"])
    summary = summarise(table.head(600), "churned", search={"target_class": "no"})
    assert summary["summary"][0].startswith("“churned” is no for")
    assert "is no for" in summary["subgroups"]["findings"][0]["sentence"]


def test_a_year_has_no_comma_and_enough_digits():
    x = np.random.default_rng(0).random(300)
    table = {"x": x, "year": (2000 + 6 * x + np.arange(300) % 9).round()}
    summary = summarise(table, "year", column_types={"year": "number"}, parts="subgroups")
    assert f"against {table['year'].mean():.1f}".removesuffix(".0") in summary["summary"][0]


def test_a_leak_is_flagged_and_does_not_lead():
    rng = np.random.default_rng(0)
    income = rng.normal(size=1000)
    paid = rng.random(1000) < 1 / (1 + np.exp(1 - 1.5 * income))
    balance = np.where(paid & (rng.random(1000) < 0.8), 0, rng.uniform(1, 900, 1000).round())
    table = {"balance": balance, "income": income, "paid": paid}
    summary = summarise(table, "paid")
    assert [driver["column"] for driver in summary["drivers"]] == ["income"]
    assert summary["summary"][-1] == "“balance” is a likely leak (left out)."
    assert summarise(table, "paid", keep="balance", **MODEL)["drivers"][0]["column"] == "balance"


def test_what_is_worked_out_from_a_leak_is_one_too():
    rng = np.random.default_rng(0)
    income = rng.lognormal(size=1000).round(2)
    has_card = rng.random(1000) < income / (0.4 + income)
    spent = has_card * (rng.random(1000) < 0.97) * rng.uniform(5, 900, 1000).round(2)
    table = {"income": income, "spent": spent, "share": (spent + 0.1) / income, "card": has_card}
    summary = summarise(table, "card", **MODEL)
    assert problems(summary)["Likely leak"]["columns"] == ["spent", "share"]


def test_the_main_thing_is_a_driver_though_a_model_could_do_without_it():
    rng = np.random.default_rng(0)
    state = np.arange(600) // 30
    robbery = rng.lognormal(size=20)[state] * rng.uniform(0.9, 1.1, 600)
    crime = 3 * robbery + 0.5 * rng.normal(size=20)[state] + 0.1 * rng.normal(size=600)
    table = {"state": state, "robbery": robbery, "other": rng.normal(size=600), "crime": crime}
    drivers = summarise(table, "crime", unit="state", **MODEL)["drivers"]
    assert [(d["column"], d["direction"]) for d in drivers] == [("robbery", "rises")]


@pytest.mark.parametrize(("order", "is_averaged"), [([1, 2, 3], True), ([1, 3, 2], False)])
def test_a_targets_numbers_are_averaged_unless_the_columns_belie_their_order(order, is_averaged):
    rng = np.random.default_rng(0)
    x, other = rng.normal(size=(2, 1000))
    y = np.array(order)[np.digitize(x + rng.normal(size=1000), [-0.7, 0.7])]
    summary = summarise({"x": x, "other": other, "y": y}, "y")
    assert ("averages" in summary["summary"][0]) == is_averaged
    assert any("read as codes" in note for note in summary["table"]["notes"]) != is_averaged


def test_a_gap_within_chance_does_not_lead():
    rng = np.random.default_rng(0)
    a, b = np.arange(800) % 2, np.arange(800) // 2 % 2
    summary = summarise({"a": a, "b": b, "y": 2 * (a ^ b) + rng.normal(size=800)}, "y")
    assert [line["topic"] for line in summary["story"]][:2] == ["Drivers", "Who stands out"]
    assert "reversed" not in [driver["disagreement"] for driver in summary["drivers"]]


def test_a_twin_that_only_corrects_a_driver_is_not_shown():
    size, gap, error = np.random.default_rng(0).normal(size=(3, 2000))
    twin = size + 0.3 * gap
    summary = summarise({"size": size, "twin": twin, "y": 3 * size - twin + error}, "y", **MODEL)
    assert [driver["column"] for driver in summary["drivers"]] == ["size"]


@pytest.mark.parametrize("blur", [0, 0.25])
def test_a_driver_keeps_its_whole_effect_beside_its_copies(blur):
    price, shelf, error, *slips = np.random.default_rng(0).normal(size=(5, 300))
    table = {"price": price, "shelf": shelf, "y": price + 0.8 * shelf + error}
    copies = {f"copy {i}": (2 + i) * (price + blur * slip) for i, slip in enumerate(slips)}
    alone, (first, second) = (
        summarise(t, "y", **MODEL)["drivers"] for t in (table, table | copies)
    )
    assert {first["column"], *first["stand_ins"]} == {"price", *copies}
    assert (second["column"], first["disagreement"]) == ("shelf", None)
    assert first["effect"] == pytest.approx(alone[0]["effect"], rel=0.1)


def test_a_number_and_its_square_are_one_driver_under_the_first_name():
    age, error = np.random.default_rng(0).uniform(18, 80, (2, 1000))
    y = error / 10 - (age - 50) ** 2 / 100
    (driver,) = summarise({"age": age, "square": age**2, "y": y}, "y", **MODEL)["drivers"]
    assert (driver["column"], driver["stand_ins"]) == ("age", ["square"])
    assert all(abs(band["adjusted"] - band["value"]) < 0.5 for band in driver["bands"])


def test_a_shared_trend_is_told_as_one():
    x, y = np.random.default_rng(0).normal(0.3, 1, (2, 200)).cumsum(axis=1)
    summary = summarise({"year": np.arange(1800, 2000), "x": x, "y": y}, "y", **MODEL)
    assert "A model follows “y” over time, but unrelated trends could too." in summary["summary"]


def test_columns_that_cancel_do_not_lead():
    rng = np.random.default_rng(0)
    loan, term, gap = rng.normal(size=(3, 2000))
    y = term + 0.8 * gap + 0.3 * loan + 0.3 * rng.normal(size=2000)
    table = {"loan": loan, "payment": loan + gap / 15, "term": term, "y": y}
    assert summarise(table, "y", **MODEL)["drivers"][0]["column"] == "term"


@pytest.mark.parametrize(
    "values",
    [
        np.arange(1, 11).repeat(50) / 2,
        np.arange(50).repeat(10) / 10,
        np.repeat([0, 1, 2, 3], [300, 180, 15, 5]),
    ],
)
def test_bands_are_named_by_the_values_that_they_hold(values):
    (driver,) = summarise({"x": values, "y": values + np.arange(500) % 7 / 3}, "y", **MODEL)[
        "drivers"
    ]
    for band in driver["bands"]:
        ends = [float(end) for end in re.findall(r"[\d.]+", band["label"])]
        if band["label"][0].isdigit():
            assert band["n_rows"] == ((ends[0] <= values) & (values <= ends[-1])).sum() > 5


def test_a_label_of_a_few_rows_does_not_speak_for_its_column():
    job = np.repeat(["fixed", "part time", "juggler"], [2000, 400, 2])
    bad = np.r_[np.arange(2000) % 5 == 0, np.arange(400) % 5 < 3, True, True]
    (driver,) = summarise({"job": job, "bad": bad}, "bad", **MODEL)["drivers"]
    assert driver["sentence"].endswith("is part time, against 20% where it is fixed.")


def test_a_column_that_matters_by_being_empty_is_set_against_all_its_known_cells():
    rng = np.random.default_rng(0)
    income = np.where(np.arange(2000) % 4, rng.lognormal(size=2000), np.nan)
    y = 10 + 5 * np.isnan(income) + rng.normal(size=2000)
    (driver,) = summarise({"income": income, "y": y}, "y", **MODEL)["drivers"]
    assert (
        driver["sentence"]
        == "“y” averages 15 where “income” is empty, against 10 where it is known."
    )


def test_of_many_labels_the_lowest_is_named_too():
    rng = np.random.default_rng(0)
    film = rng.integers(0, 60, 6000)
    y = 3.0 * (film < 10) - 1.0 * (film == 59) + rng.normal(size=6000)
    (driver,) = summarise(
        {"film": [f"f{chr(97 + i % 26)}{chr(97 + i // 26)}" for i in film], "y": y}, "y", **MODEL
    )["drivers"]
    assert driver["sentence"].endswith("where it is fhc.")


def test_a_record_of_the_treatment_is_no_driver():
    rng = np.random.default_rng(0)
    arm, age = rng.integers(0, 2, 1500), rng.uniform(20, 70, 1500)
    table = {"arm": arm, "paid": arm * rng.uniform(1, 3, 1500), "age": age}
    summary = summarise(
        table | {"y": 3 * arm + age / 30 + rng.normal(size=1500)}, "y", treatment="arm"
    )
    assert [driver["column"] for driver in summary["drivers"]] == ["age"]


def test_a_curve_that_eases_off_is_told_by_its_height():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 100, 3000)
    y = -((x - 75) ** 2) / 100 + rng.normal(size=3000)
    (driver,) = summarise({"x": x, "y": y}, "y", **MODEL)["drivers"]
    highest = max(driver["bands"], key=lambda band: band["value"])
    assert driver["sentence"].endswith(
        f"rising to {highest['text']} where it is {highest['label']}."
    )


def test_an_extreme_target_that_is_left_out_is_said_at_once():
    table = trial(300).select("age", "spend")
    table[5, "spend"] = 1e7
    assert summarise(table, "spend")["summary"][-1] == "An extreme “spend” is left out."


@pytest.mark.parametrize("role", ["exposure", "duration"])
def test_failures_are_sought_for_rates_and_survival(role, monkeypatch):
    plain = partial(cg.AdditiveRegressor, max_interactions=0)
    monkeypatch.setattr(prediction, "AdditiveRegressor", plain)
    rng = np.random.default_rng(0)
    a, b, x = rng.random((3, 4000))
    for lift, n_failures in ((4, 1), (1, 0)):
        rate, span = np.exp(x) * np.where((a > 0.7) & (b > 0.7), lift, 1), rng.uniform(0.2, 1, 4000)
        y, lasts = rng.poisson(rate * span), rng.exponential(1 / rate)
        if role == "duration":
            y, span = lasts < span, np.minimum(lasts, span)
        table = {"a": a, "b": b, "x": x, "span": span, "y": y}
        failures = summarise(table, "y", **{role: "span"}, **MODEL)["model"]["failures"]
        assert bool(failures) == bool(n_failures)
        for failure in failures[:1]:
            assert set(failure["columns"]) == {"a", "b"}
            assert failure["contrast"].endswith(" as predicted")


def test_failures_among_many_classes_name_the_right_one(monkeypatch):
    plain = partial(cg.AdditiveClassifier, max_interactions=0)
    monkeypatch.setattr(prediction, "AdditiveClassifier", plain)
    rng = np.random.default_rng(0)
    a, b = rng.random((2, 4000))
    y = np.char.add("kind ", rng.integers(10, 40, 4000).astype(str))
    y[rng.random(4000) < np.where((a > 0.5) == (b > 0.5), 0.1, 0.5) + 0.3 * a] = "kind 17"
    failure = summarise({"a": a, "b": b, "y": y}, "y", **MODEL)["model"]["failures"][0]
    rows = pl.DataFrame({"a": a, "b": b}).select(pl.sql_expr(failure["sql"])).to_series().to_numpy()
    assert failure["contrast"].startswith(f"“y” is kind 17 for {(y[rows] == 'kind 17').mean():.0%}")
    assert len(failure["classes"]["classes"]) == 13


def test_a_formula_for_the_target_is_a_leak():
    rng = np.random.default_rng(0)
    staff = rng.integers(1, 30, 500)
    revenue, cost = (staff * 9 + rng.uniform(0, 200, 500)).round(), rng.uniform(0, 200, 500).round()
    table = {"staff": staff, "revenue": revenue, "cost": cost, "profit": revenue - cost}
    summary = summarise(table, "profit", **MODEL)
    assert "profit = revenue - cost" in problems(summary)["Likely leak"]["sentence"]
    assert [driver["column"] for driver in summary["drivers"]] == ["staff"]


@pytest.mark.parametrize("decimals", [0, 2, 12])
def test_a_rate_that_was_worked_out_from_the_target_leaves_its_size_in(decimals):
    rng = np.random.default_rng(0)
    area = rng.integers(400, 3000, 800)
    price = (area * rng.lognormal(5, 0.4, 800)).round(-2)
    table = {"area": area, "price": price, "price_per_sqft": (price / area).round(decimals)}
    summary = summarise(table, "price", **MODEL)
    assert problems(summary)["Likely leak"]["columns"] == ["price_per_sqft"]
    assert [driver["column"] for driver in summary["drivers"]] == ["area"]


def test_of_two_rounded_factors_the_leak_is_the_one_that_the_target_gives_exactly():
    rng = np.random.default_rng(0)
    area = rng.lognormal(5, 1, 400).round(2)
    people = (area * rng.lognormal(2.5, 1, 400)).round()
    table = {"area": area, "people": people, "density": (people / area).round(2)}
    assert problems(summarise(table, "people", **MODEL))["Likely leak"]["columns"] == ["density"]


def test_both_factors_of_a_target_that_was_worked_out_from_them_are_leaks():
    rng = np.random.default_rng(0)
    weight, price = rng.uniform(1, 5, 800).round(3), rng.uniform(10, 50, 800).round(2)
    table = {"weight": weight, "price": price, "bill": (weight * price).round(2)}
    summary = summarise(table | {"age": rng.integers(18, 80, 800)}, "bill", **MODEL)
    assert sorted(problems(summary)["Likely leak"]["columns"]) == ["price", "weight"]


def test_a_sorted_file_is_told_from_series_that_merely_wander_together():
    rng = np.random.default_rng(0)
    walks = dict(zip("abcdy", rng.normal(size=(5, 400)).cumsum(axis=1), strict=True))
    assert problems(summarise(walks, "y"))["Rows in time?"]["brief"]
    shelf, size = np.repeat(rng.permutation(40), 10), rng.normal(size=400)
    stock = {"a": shelf / 4, "b": size, "y": shelf / 4 + size + rng.normal(size=400) / 2}
    assert not problems(summarise(stock, "y"))["Rows in time?"]["brief"]


def test_a_model_that_seldom_leaves_the_commonest_class_is_told_by_how_it_ranks_another():
    rng = np.random.default_rng(0)
    x = rng.random(4000)
    y = np.where(rng.random(4000) < 0.3 * x, "late", rng.choice(["ok", "lost"], 4000, p=[0.9, 0.1]))
    report = cg.analyze(pl.DataFrame({"x": x, "y": y}), "y", **MODEL)
    late = report.model.cv_.predictions[:, report.model.classes_.tolist().index("late")]
    top = (y[np.argsort(-late)[:400]] == "late").mean()
    said = f"On unseen rows, “y” is late for {top:.0%} of the tenth that a model rates highest"
    assert report.to_dict()["model"]["headlines"][0].startswith(said)


def test_what_was_set_aside_is_named(report):
    assert report.to_dict()["table"]["set_aside"] == [
        {"name": "customer_id", "reason": "an identifier"},
        {"name": "cancelled_on", "reason": "all but copies the target, by its blanks"},
    ]


def test_the_planted_columns_and_cell_are_found(report, table):
    found = report.to_dict()["columns"]
    assert [set(group["columns"]) for group in found["groups"]] == [SPENDING, {"north", "east"}]
    assert [pair["columns"] for pair in found["uncorrelated_pairs"]] == [["north", "east"]]
    near = found["neighbours"]["spend_web"]
    assert {(c["column"], c["sign"]) for c in near["closest"]} == {
        ("spend_app", 1),
        ("spend_total", 1),
    }
    assert (set(near["direct"]), near["group"]) == ({"spend_app", "spend_total"}, 0)
    cell = found["surprising_cells"][0]
    assert (cell["row"], cell["column"]) == (8, "spend_total")
    assert cell["identifier"] == str(table["customer_id"][7])


def test_many_true_groups_bring_no_false_pair():
    found = case("300 columns")[1].to_dict()["columns"]
    assert (len(found["groups"]), found["uncorrelated_pairs"]) == (30, [])


def test_the_fitted_estimators_are_kept():
    report = case("numbers")[1]
    assert isinstance(report.model, cg.AdditiveRegressor)
    assert report.subgroups.subgroups_
    assert report.groups.groups_ == [["age"], ["region"]]
    assert report.crosscat.dependence_probability().shape == (3, 3)


def test_an_ordered_target_invents_no_failure():
    rng = np.random.default_rng(0)
    x = rng.normal(size=1000)
    risk = np.where(rng.random(1000) < 1 / (1 + np.exp(-2 * x)), "high", "low")
    table = {"x": x, "risk": pl.Series(risk, dtype=pl.Enum(["low", "high"]))}
    summary = summarise(table, "risk", **MODEL)
    assert summary["model"]["failures"] == []
    (driver,) = summary["drivers"]
    assert driver["disagreement"] is None


def test_only_rows_where_the_model_does_badly_are_failures():
    rng = np.random.default_rng(0)
    x, site = rng.normal(size=3000), rng.choice(list("abcdefghij"), 3000)
    y = x + np.select([site == "a", site == "b"], [0.1, 3], 1) * rng.normal(size=3000)
    failures = summarise({"x": x, "site": site, "y": y}, "y", **MODEL)["model"]["failures"]
    assert failures[0]["description"] == "site = 'b'"
    assert all(failure["numbers"]["spread"] > 0.9 for failure in failures)


def test_the_same_seed_gives_the_same_bytes_in_any_container_and_thread(report, table):
    settings, again = dict(matplotlib.rcParams), cg.analyze(table.to_pandas(), "churned", n_jobs=2)
    assert again.to_json() == report.to_json()
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(cg.Report.to_html, [again, report] * 4)) == {report.to_html()}
    assert dict(matplotlib.rcParams) == settings


def test_a_generator_gives_the_same_report_on_any_number_of_threads():
    table = trial(400).select("age", "region", "years", "spend")
    one, two = (
        summarise(table, "spend", random_state=np.random.default_rng(3), n_jobs=n) for n in (1, 2)
    )
    assert one == two


def test_an_array_and_a_numeric_target_with_gaps():
    X, y = factors(600, 10)
    y[:150] = np.nan
    summary = cg.analyze(np.column_stack([X, y]), target=10, n_jobs=1).to_dict()
    assert "“x10” averages" in summary["summary"][0]
    assert summary["summary"][-1] == "“x10” is empty in 25% of the rows."
    assert summary["columns"]["n_rows"] == 600


@pytest.mark.parametrize("with_key", [True, False])
def test_repeated_rows_are_no_evidence(with_key):
    people = noise(0).with_columns(person_id=pl.int_range(100)) if with_key else noise(0)
    summary = summarise(pl.concat([people] * 10), "target")
    assert (
        summary["subgroups"]["findings"] == summary["drivers"] == summary["columns"]["groups"] == []
    )
    said = "“person_id” is taken as the unit" if with_key else "900 rows are exact copies"
    assert said in summary["table"]["warnings"][0]


def test_a_part_that_cannot_run_says_why_and_leaves_the_others(table):
    huge = table.head(300).with_columns(pl.col("^spend.*$") * 1e298)
    report = cg.analyze(huge, "spend_total", n_jobs=1)
    assert report.model is None
    assert report.subgroups.subgroups_
    assert "The model could not run. The target" in report.to_html()
    with pytest.raises(cg.InputError, match="other units"):
        cg.analyze(huge, "spend_total", **MODEL)


def test_a_table_that_is_no_experiment_is_flagged():
    table = trial().select("age", "region", "spend")
    arm = np.random.default_rng(1).random(table.height) < table["age"].to_numpy() / 100
    summary = summarise(table.with_columns(arm=arm), "spend", treatment="arm", parts="subgroups")
    assert summary["summary"][-1].startswith("This is no simple experiment, since “age” can")
    assert "adjusted" in summary["table"]["warnings"][0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"treatment": "arm"}, "need a target"),
        ({"target": "bought", "control": "offer"}, "no treatment"),
        ({"target": "bought", "treatment": "arm", "control": "ofer"}, "'offer'"),
        ({"target": "claims", "exposure": "years", "duration": "days"}, "not both"),
        ({"target": "band", "duration": "days"}, "target_class"),
    ],
)
def test_a_question_that_cannot_be_asked_is_refused(options, message):
    with pytest.raises(cg.InputError, match=message):
        cg.analyze(trial(200), **options, n_jobs=1)


def test_nothing_found_is_said_in_words_and_leaves_no_empty_section():
    report = cg.analyze(noise(1), "target", n_jobs=1)
    assert [sentence[:8] for sentence in report.to_dict()["summary"]] == ["No subgr", "No model"]
    assert not any(f'id="{name}"' in report.to_html() for name in ("drivers", "subgroups", "model"))


def test_noise_rarely_gives_a_finding():
    assert false_claims(6)["the whole page"] <= 1


def test_sampling_is_said(monkeypatch):
    monkeypatch.setattr(columns, "_MAX_ROWS", 200)
    monkeypatch.setattr(prediction, "_MODEL_ROWS", 300)
    monkeypatch.setattr(prediction, "_MODEL_CELLS", 10)
    monkeypatch.setattr(prediction, "_MODEL_CASES", 10)
    summary = summarise(trial(500).select("age", "region", "spend"), "spend")
    assert "a random sample of 200 of the 500 rows" in summary["columns"]["notes"][0]
    assert "a random sample of 300 of the 500 rows" in summary["model"]["notes"][0]
    assert sum(bar["n_rows"] for bar in summary["model"]["bars"]) == 300
    assert sum(band["n_rows"] for band in summary["drivers"][0]["bands"]) == 500


@pytest.mark.parametrize("n_rows", [2, 3, 6, 12])
@pytest.mark.parametrize("target", ["churned", "north", None])
def test_a_tiny_table_gives_a_page_without_findings(n_rows, target):
    table = customers(20).head(n_rows).with_columns(churned=pl.int_range(n_rows) % 2)
    report = cg.analyze(table.select("calls", "age", "north", "churned"), target, n_jobs=1)
    assert report.to_dict()["summary"][0].startswith("No ")
    assert "Look up a column" in report.to_html()


def test_a_page_is_not_saved_under_a_tables_name(report, tmp_path):
    with pytest.raises(cg.InputError, match="misnamed"):
        report.save(tmp_path / "report.xlsx")
