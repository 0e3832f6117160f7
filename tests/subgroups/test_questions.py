"""Effects, rates and survival: their figures against oracles, their errors, and every interface."""

import itertools

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.optimize import minimize_scalar
from scipy.special import expit, xlogy

import crossgrain as cg
from benchmarks.subgroups.questions import NULLS, censored, false_alarms, jaccard, mixed_table
from crossgrain import InputError, SubgroupDiscovery
from crossgrain.sparse.families import Squared
from crossgrain.subgroups.statistics.regression import Regression
from crossgrain.table import infer_table

N_ROWS = 3000
QUESTIONS = ("number", "share", "rate", "survival", "effect on a rate", "effect on survival")


def fit(X, y, options=None, **given):
    return SubgroupDiscovery(n_jobs=1, **options or {}).fit(X, y, **given)


def planted(question, seed=0, n_rows=N_ROWS):
    """A table, a target and fit's other arguments, the planted rows, and their true headline."""
    generator = np.random.default_rng(seed)
    X = mixed_table(generator, n_rows, 3)
    rows, treated = ((X.x1 > 0) & X.member).to_numpy(), generator.random(n_rows) < 0.5
    arm = pd.Series(np.where(treated, "offer", "placebo"), name="arm")
    years, hit = generator.uniform(0.5, 3, n_rows), rows & treated
    if question == "number":
        y = 5 * X.x0 + treated + 2 * hit + generator.normal(size=n_rows)
        return X, y, {"treatment": arm}, rows, 3
    if question == "share":
        y = generator.random(n_rows) < 0.1 + 0.2 * (X.x0 > 0) + 0.5 * hit
        return X, y, {"treatment": arm}, rows, 0.5
    if question == "rate":
        return X, generator.poisson(years * 0.2 * 3**rows), {"exposure": years}, rows, 0.6
    if question == "survival":
        return X, censored(generator, 3.0**rows, years), {}, rows, 3
    risk = np.exp(X.x0.to_numpy() / 2) * 4**hit
    if question == "effect on a rate":
        return X, generator.poisson(years * risk), {"treatment": arm, "exposure": years}, rows, 4
    return X, censored(generator, risk, years), {"treatment": arm}, rows, 4


@pytest.mark.parametrize("question", QUESTIONS)
def test_a_planted_subgroup_is_found_told_checked_and_saved(question, tmp_path):
    X, y, given, rows, truth = planted(question)
    found = fit(X, y, **given)
    best = found.subgroups_[0]
    assert (best.mask(X) == rows).mean() > 0.99
    _, reference, estimate, low, high = best.summary.headline()
    assert reference < low < estimate < high
    assert abs(estimate - truth) < high - low < truth
    assert str(found).startswith("Overall")
    assert found.to_frame()["estimate"][0] == estimate
    assert found.plot().get_xlabel()
    if "survival" in question:
        assert len(found.plot_curves().lines) == 2

    cg.save(found, tmp_path / "found.crossgrain")
    loaded = cg.load(tmp_path / "found.crossgrain")
    assert str(loaded) == str(found)
    X, y, given, *_ = planted(question, seed=1)
    checked = loaded.evaluate(X, y, **given)
    assert checked["held"][0]
    assert checked["observed"][0] == pytest.approx(truth, rel=0.25)


@pytest.mark.parametrize("question", QUESTIONS)
def test_a_row_of_weight_two_counts_as_two_rows(question):
    X, y, given, *_ = planted(question, n_rows=1200)
    counts = np.random.default_rng(0).integers(1, 4, len(X))
    copies = np.repeat(np.arange(len(X)), counts)
    given = {name: np.asarray(vector) for name, vector in given.items()}
    counted = fit(X, y, {"weights": "counts"}, sample_weight=counts, **given).reference_
    repeated = {name: vector[copies] for name, vector in given.items()}
    whole = fit(X.iloc[copies], np.asarray(y, float)[copies], units=False, **repeated).reference_
    assert counted.headline() == pytest.approx(whole.headline(), rel=0.05, abs=0.005)
    figures = [{**summary.columns(), "arm": 0} for summary in (counted, whole)]
    assert figures[0] == pytest.approx(figures[1], nan_ok=True, rel=1e-3)


def test_noise_seldom_gives_a_finding():
    # At a true rate of 10%, 17 or fewer in 260 runs has a chance of 4%.
    assert sum(false_alarms(name, 20, n_rows=400) for name in NULLS) <= 17


@pytest.mark.parametrize("question", ["number", "rate", "survival"])
def test_the_top_scores_are_those_of_brute_force(question):
    generator = np.random.default_rng(3)
    X = pd.DataFrame(generator.integers(0, 3, (400, 5))).add_prefix("c").astype(str)
    arm, years = generator.random(400) < 0.5, generator.uniform(0.2, 2, 400)
    if question == "number":
        y, given = generator.normal(size=400), {"treatment": arm}
        contrast = arm - arm.mean()
        u, v = contrast * (y - np.where(arm, y[arm].mean(), y[~arm].mean())), contrast**2
    elif question == "rate":
        u, given = generator.poisson(years), {"exposure": years}
        y, v = u, years * u.sum() / years.sum()
    else:
        y, given = censored(generator, np.ones(400), years), {}
        u, time = y.event.to_numpy(float), y.time.to_numpy()
        v = (time[:, None] >= time) @ (u / (time[:, None] <= time).sum(axis=1))

    def score(rows):
        sums = [(u[side].sum(), v[side].sum()) for side in (rows, ~rows)]
        if question == "number":
            return sum(a**2 / b / 2 for a, b in sums) / (u @ u / v.sum())
        return sum(xlogy(a, a / b) for a, b in sums) / ((u - v) @ (u - v) / v.sum())

    descriptions = (
        (X[list(names)] == list(values)).all(axis=1).to_numpy()
        for depth in (1, 2, 3)
        for names in itertools.combinations(X, depth)
        for values in itertools.product("012", repeat=depth)
    )
    expected = sorted(map(score, descriptions), reverse=True)[:10]
    options = {"selection": "top", "significance": None, "nominal": "equals"}
    found = fit(X, y, options, **given)
    assert found.optimal_
    assert [s.score for s in found.subgroups_] == pytest.approx(expected)


@pytest.mark.parametrize("question", QUESTIONS)
@pytest.mark.parametrize("seed", range(3))
def test_no_bound_cuts_off_a_better_description(question, seed):
    X, y, given, *_ = planted(question, seed, n_rows=300)
    given["sample_weight"] = np.random.default_rng(seed).lognormal(0, seed, 300)
    options = {"selection": "top", "significance": None, "cut_points": 1}
    X = X[["x0", "x1", "visits", "member"]]
    every = fit(X, y, options | {"top_k": 1000}, **given).subgroups_
    assert len(every) == 4 * 2 + 6 * 4 + 4 * 8
    best = fit(X, y, options | {"top_k": 2}, **given).subgroups_
    assert [s.score for s in best] == pytest.approx([s.score for s in every[:2]])


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_an_effect_follows_the_scale_of_its_outcome(scale):
    X, y, given, *_ = planted("number", n_rows=800)
    usual, scaled = (fit(X, y * factor, **given).subgroups_[0].summary for factor in (1, scale))
    assert np.array(scaled.headline()) / scale == pytest.approx(usual.headline(), rel=1e-6)


def test_the_regression_finds_steps_bends_labels_and_their_products():
    generator = np.random.default_rng(0)
    X = mixed_table(generator, N_ROWS)
    truth = 2 * (X.x0 > 0.5) + abs(X.x1) + X.member * (1 + 2 * (X.region == "c"))
    y = (truth + 0.3 * generator.normal(size=N_ROWS)).to_numpy()
    regression = Regression(infer_table(X), np.arange(0, N_ROWS, 2), np.ones(1500), None, False)
    terms = regression.select(y[::2] - y[::2].mean(), np.ones(1500), level=0.01)
    assert set(regression.names(terms)) == {"x0", "x1", "member", "region"}
    predicted = regression.predict(
        terms, regression.fit(Squared(), y[::2], regression.features(terms))
    )
    assert np.median(abs(predicted - truth)[1::2]) < 0.05


def test_the_hazard_ratio_maximises_efrons_likelihood():
    X, y, *_ = planted("survival", n_rows=600)
    event, time = y.event.to_numpy(), y.time.round(1).to_numpy()
    best = fit(X, event, duration=time).subgroups_[0]
    rows = best.mask(X)

    def loss(log_ratio):
        risks, total = np.exp(log_ratio * rows), -log_ratio * (rows & event).sum()
        for moment in set(time[event]):
            tied = risks[event & (time == moment)]
            gone = np.arange(len(tied)) * tied.mean()
            total += np.log(risks[time >= moment].sum() - gone).sum()
        return total

    assert np.log(best.summary.hazard_ratio) == pytest.approx(minimize_scalar(loss).x, rel=1e-5)


@pytest.mark.filterwarnings("ignore:Starting with pandas")
@pytest.mark.parametrize("digits", [1, 6])
def test_survival_agrees_with_lifelines(digits):
    lifelines = pytest.importorskip("lifelines", reason="lifelines holds pandas below 3")
    X, y, *_ = planted("survival", n_rows=600)
    y = y.round(digits)
    best = fit(X, y).subgroups_[0]
    rows, summary = best.mask(X), best.summary
    model = lifelines.CoxPHFitter().fit(y.assign(inside=rows), "time", "event")
    assert summary.hazard_ratio == pytest.approx(model.hazard_ratios_["inside"], rel=1e-4)
    ends = np.exp(model.confidence_intervals_.to_numpy()[0])
    assert summary.high == pytest.approx(ends[1], rel=1e-3)
    assert summary.low <= ends[0]  # The near end allows for the search.
    test = lifelines.statistics.multivariate_logrank_test(y.time, rows, y.event)
    assert summary.log_rank == pytest.approx(test.test_statistic)
    curve = lifelines.KaplanMeierFitter().fit(y.time[rows], y.event[rows])
    times, shares, median = summary.curve
    assert shares[1:] == pytest.approx(curve.survival_function_at_times(times[1:]).tolist())
    assert median == curve.median_survival_time_


def test_every_form_of_a_survival_target_gives_the_same_answer():
    X, y, *_ = planted("survival", n_rows=600)
    expected = fit(X, y).subgroups_[0].summary
    words, days = np.where(y.event, "dead", "alive"), pd.to_timedelta(y.time, "D")
    forms = [
        fit(X, y.to_records(index=False)),
        fit(X, pl.from_pandas(y[["time", "event"]])),
        fit(X, y.assign(time=days)),
        fit(X.assign(days=y.time), words, duration="days"),
        fit(X, y.event + 1, duration=y.time),
    ]
    for found in forms:
        assert found.subgroups_[0].summary.headline() == pytest.approx(expected.headline())
        assert found.reference_.horizon == expected.horizon


def test_an_experiment_is_told_by_the_arms_own_figures():
    X, y, given, *_ = planted("share")
    shares = y.groupby(given["treatment"]).mean()
    first = str(fit(X, y.rename("bought"), **given)).splitlines()[0]
    told = f"{shares.placebo:.1%} with arm = 'placebo' against {shares.offer:.1%} with 'offer'"
    assert first.startswith(f"Overall, the share of bought = True is {told}: an effect of +")


def test_confounding_is_adjusted_for_and_named():
    generator = np.random.default_rng(0)
    X = mixed_table(generator, N_ROWS)
    treated = generator.random(N_ROWS) < expit(1.5 * X.x0)
    found = fit(X, 3 * X.x0 - treated + generator.normal(size=N_ROWS), treatment=treated)
    (effect,) = found.effects_
    assert effect.low < -1 < effect.high < 0 < effect.unadjusted
    assert effect.treated.figure - effect.control.figure == pytest.approx(-1, abs=0.15)
    assert effect.adjusted_for == ("x0",)
    assert "“x0” can predict the arm" in str(found)


def test_each_arm_is_set_against_the_control():
    generator = np.random.default_rng(0)
    X = mixed_table(generator, N_ROWS, 3).assign(arm=generator.choice(["a", "b", "none"], N_ROWS))
    y = generator.normal(size=N_ROWS) + X.member * (2.0 * (X.arm == "a") + 1.0 * (X.arm == "b"))
    found = fit(X, y, treatment="arm")
    assert [(e.treated.label, e.control.label) for e in found.effects_] == [
        (a, "none") for a in "ab"
    ]
    assert list(found.transform(X)) == ["member = True → a", "member = True → b"]
    assert found.evaluate(X, y, treatment="arm")["observed"].tolist() == pytest.approx([2, 1], 0.2)
    assert fit(X, y, treatment="arm", control="B").effects_[0].control.label == "b"


@pytest.mark.parametrize(
    "arms", [(0, -1), (False, True), ("regular", "aide+regular", "a"), ("z_placebo", "no drug")]
)
def test_the_control_is_known_by_its_label(arms):
    treatment = [arms[i % len(arms)] for i in range(60)]
    found = fit(np.arange(60.0)[:, None] % 7, np.arange(60.0), treatment=treatment)
    assert found.reference_.control.label == arms[0]


def test_columns_that_only_tell_the_arm_are_set_aside():
    X, y, given, rows, _ = planted("number")
    treated, draws = given["treatment"] == "offer", np.random.default_rng(5).integers(1, 20, N_ROWS)
    X = X.assign(dose=treated * draws, letter=[f"{t}{chr(97 + d)}" for t, d in zip(treated, draws)])  # noqa: B905
    found = fit(X, y, units=False, **given)
    assert (found.coding_.recorded, found.coding_.clusters) == (("dose",), ("letter",))
    assert jaccard([found.subgroups_[0].mask(X)], rows) > 0.95


def test_a_few_unusual_rows_in_one_arm_are_no_effect():
    generator = np.random.default_rng(0)
    X = pd.DataFrame(generator.integers(0, 12, (6000, 2)), columns=["a", "b"]).astype("category")
    unusual = (X.a == 3) & (X.b == 5)
    treated = (generator.random(6000) < 0.1) & ~unusual
    assert not fit(X, 4 * unusual + generator.normal(size=6000), treatment=treated).subgroups_


@pytest.mark.parametrize("question", ["number", "rate", "survival"])
def test_a_direction_keeps_only_the_findings_that_point_that_way(question):
    X, y, given, *_ = planted(question)
    for direction, sign in (("higher", 1), ("lower", -1)):
        lines = fit(X, y, {"direction": direction}, **given).to_frame()
        assert len(lines)
        assert (sign * (lines.observed - lines.reference) > 0).all()


def test_bad_input_gets_one_line_that_names_the_cause():
    X, y, given, *_ = planted("number", n_rows=400)
    arm, ones, counts = given["treatment"], np.ones(400), np.arange(400) % 3
    cases = {
        "2 to 12 arms, but has 1": (y, {"treatment": ones}),
        "2 to 12 arms, but has 400": (y, {"treatment": X.x1}),
        "no arm 'sugar'": (y, {"treatment": arm, "control": "sugar"}),
        "arm 'offer' has no rows": (y.where(arm != "offer"), {"treatment": arm}),
        "do not overlap: “x1”": (y, {"treatment": X.x1 > 0.3}),
        "3 classes": (np.array(list("abc"))[counts], {"treatment": arm}),
        "no treatment": (y, {"control": 0}),
        "not for effects": (y, {"treatment": arm, "baseline": y}),
        "exposure is negative in row 1": (counts, {"exposure": -ones}),
        "count is negative": (-counts, {"exposure": ones}),
        "no events: every count": (0 * ones, {"exposure": ones}),
        "no events in the arm 'offer'": (arm != "offer", {"exposure": ones, "treatment": arm}),
        "no events: every row": (0 * ones, {"duration": ones}),
        "duration is negative": (counts > 0, {"duration": -ones}),
        "Name the event's label": (counts, {"duration": ones}),
        "not both": (counts > 0, {"duration": ones, "exposure": ones}),
    }
    for cause, (target, arguments) in cases.items():
        with pytest.raises(InputError, match=cause) as refusal:
            fit(X, target, **arguments)
        assert "\n" not in str(refusal.value)
    with pytest.raises(InputError, match="needs the treatment"):
        fit(X, y, **given).evaluate(X, y)


def test_what_an_experiment_recorded_later_does_not_erase_its_effect():
    generator = np.random.default_rng(0)
    arm, before = generator.choice(["regular", "small"], 6000), generator.normal(size=6000)
    skill = before + 0.4 * (arm == "small") + generator.normal(size=6000)
    reading, maths = skill + 0.4 * generator.normal(size=(2, 6000))
    next_arm = np.where(generator.random(6000) < 0.9, arm, "regular")
    X = pd.DataFrame({"before": before, "maths": maths, "class0": arm, "class1": next_arm})
    found = cg.SubgroupDiscovery().fit(X, reading, treatment="class0")
    assert found.reference_.effect == pytest.approx(0.4, abs=0.08)
    assert "recorded after the treatment: “maths”." in str(found)
    assert found.subgroups_ == []
