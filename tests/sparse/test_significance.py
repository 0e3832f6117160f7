import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.model_selection import TimeSeriesSplit

import crossgrain as cg
from benchmarks.additive import calibration
from crossgrain.sparse import significance


def test_the_test_of_a_line_is_the_f_test_or_more_careful():
    random = np.random.default_rng(0)
    X = random.normal(size=(300, 3))
    y = 0.25 * X[:, 0] + random.normal(size=300)
    table, outcomes, labels = cg.GroupLassoCV(None)._read(X[:, :1], y, None, None, None)
    zero = np.zeros(300)
    found = significance.group_p_values(table, labels, outcomes, zero, lambda _: zero, [0])[0]
    exact = stats.linregress(X[:, 0], y).pvalue
    assert 0.8 * np.log(exact) > np.log(found) > 1.05 * np.log(exact)


@pytest.mark.parametrize(("kind", "n_runs"), [("linear", 30), ("additive", 8)])
def test_false_groups_are_rare_and_true_ones_are_found(kind, n_runs):
    settings = ("curves", "uneven noise", "classes", "units", "time")
    runs = [
        calibration.run(kind, calibration.draw(setting, seed, 400, 8), cv=2, significance=0.2)
        for setting, seed in itertools.product(settings, range(n_runs))
    ]
    # At a level of a fifth, few runs are enough to tell a rate that is twice too high.
    false, found, _ = np.mean(runs, axis=0)
    assert false <= 0.24
    assert found > 0.6


def test_a_shift_along_ordered_classes_is_tested_as_one():
    labels, found = list("hdagbfce"), {True: [], False: []}
    for seed, ordered in itertools.product(range(20), found):
        random = np.random.default_rng(seed)
        X = random.normal(size=(500, 8))
        ranks = stats.rankdata(X[:, 0] + 0.2 * X[:, 1] + random.normal(size=500)) - 1
        y = pd.Series(pd.Categorical.from_codes(ranks.astype(int) * 8 // 500, labels, ordered))
        model = cg.AdditiveClassifier(None, cv=2, max_interactions=0, n_jobs=1).fit(X, y)
        found[ordered].append(model.p_values_ <= 0.05)
    assert np.mean(found[True], axis=0)[1] > np.mean(found[False], axis=0)[1] + 0.3
    assert np.array(found[True])[:, 2:].any(axis=1).sum() <= 2


@pytest.mark.parametrize("estimator", [cg.GroupLassoCV, cg.AdditiveRegressor])
def test_unrelated_random_walks_predict_nothing(estimator):
    alarms = 0
    for seed in range(20):
        X = pd.DataFrame(np.random.default_rng(seed).normal(size=(200, 4)).cumsum(axis=0))
        y, days = X.pop(0), pd.date_range("2020-01-01", periods=200)
        cv, X = (TimeSeriesSplit(3), X) if seed % 2 else (3, X.assign(day=days))
        alarms += estimator(None, cv=cv, n_jobs=1).fit(X, y).cv_.beats_baseline
    assert alarms <= 2


def test_halves_of_a_random_walk_are_not_many_stretches():
    alarms = 0
    for seed in range(100):
        y, *walks = np.random.default_rng(seed).normal(size=(21, 300)).cumsum(axis=1)
        model = cg.GroupLassoCV(None, cv=2, n_jobs=1)
        alarms += model.fit(np.transpose(walks), y, time=np.arange(300)).cv_.beats_baseline
    assert alarms <= 5


@pytest.mark.parametrize("kind", ["number", "class", "rate"])
def test_a_slow_drift_under_noise_is_a_series(kind):
    alarms = 0
    for seed in range(30):
        random, time = np.random.default_rng(seed), np.arange(400)
        drift, *walks = random.normal(size=(6, 400)).cumsum(axis=1)
        drift -= drift.mean()
        model, given = cg.GroupLassoCV(None, n_jobs=1), {}
        y = 0.04 * drift + random.normal(size=400)
        if kind == "class":
            model, y = cg.LogisticGroupLassoCV(None, n_jobs=1), y > 0
        elif kind == "rate":
            model.loss, given = "poisson", {"exposure": random.lognormal(0, 1.5, 400)}
            y = random.poisson(given["exposure"] * np.exp(2 + 0.05 * drift))
        alarms += model.fit(np.transpose(walks), y, time=time, **given).cv_.beats_baseline
    assert alarms <= 4


def test_a_walk_is_predicted_by_one_that_takes_its_steps():
    found = 0
    for seed in range(20):
        own, *walks = np.random.default_rng(seed).normal(size=(4, 300)).cumsum(axis=1)
        model = cg.GroupLassoCV(None, n_jobs=1)
        model.fit(np.transpose(walks), walks[0] + 0.7 * own, time=np.arange(300))
        found += model.cv_.beats_baseline
    assert found >= 18


@pytest.mark.parametrize("estimator", [cg.GroupLassoCV, cg.AdditiveRegressor])
def test_an_unpatterned_column_is_found_beside_random_walks(estimator):
    found = 0
    for seed in range(10):
        X = np.random.default_rng(seed).normal(size=(300, 5))
        X[:, 1:] = X[:, 1:].cumsum(axis=0)
        model = estimator(None, n_jobs=1).fit(X[:, :4], 5 * X[:, 0] + X[:, 4], time=np.arange(300))
        found += ["x0"] in model.significant_groups_
    assert found >= 8


@pytest.mark.parametrize("estimator", [cg.GroupLassoCV, cg.AdditiveRegressor])
@pytest.mark.parametrize("shape", [lambda t: t / 300, lambda t: 3 * (t > 200)])
def test_a_curve_of_time_with_independent_noise_is_an_effect(estimator, shape):
    X = pd.DataFrame({"day": pd.date_range("2021-01-01", periods=365)})
    y = shape(np.arange(365)) + np.random.default_rng(0).normal(size=365)
    assert estimator(None, cv=2).fit(X, y).significant_groups_ == [["day"]]


@pytest.mark.parametrize("slope", [0.02, 0.5])
def test_a_long_table_gives_a_faint_effect_all_its_rows(slope):
    random = np.random.default_rng(1)
    X = random.normal(size=(48_000, 1))
    y = slope * X[:, 0] + random.normal(size=len(X))
    table, outcomes, labels = cg.GroupLassoCV(None)._read(X, y, None, None, None)
    zero = np.zeros(len(X))
    found = significance.group_p_values(table, labels, outcomes, zero, lambda _: zero, [0])[0]
    exact = stats.linregress(X[:, 0], y).pvalue
    assert found == pytest.approx(exact, rel=0.3, abs=1e-100)


def test_the_last_of_many_classes_is_heard():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(1500, 3)), np.arange(1500) % 15
    X[:, 1] += 1.5 * (y == 14)
    assert cg.LogisticGroupLassoCV(None).fit(X, y).significant_groups_ == [["x1"]]


def test_a_count_that_is_zero_without_work_still_depends_on_the_hours():
    random = np.random.default_rng(0)
    works, noise = random.random(600) < 0.5, random.gamma(1, 1, 600)
    hours = works * random.normal(40, 10, 600)
    X, y = np.column_stack([hours, works]), random.poisson(works * np.exp(hours / 20) * noise)
    table, outcomes, labels = cg.GroupLassoCV(None, loss="poisson")._read(X, y, None, None, None)
    # Either column could carry the zeros, and this model has given them to the hours.
    scores = np.where(works, hours / 20, -8)
    part = scores - scores.mean()
    assert (
        significance.group_p_values(table, labels, outcomes, scores, lambda _: part, [0])[0] < 1e-4
    )


def test_a_printed_model_claims_only_the_significant_groups():
    random = np.random.default_rng(0)
    X = random.normal(size=(200, 30))
    model = cg.GroupLassoCV(None).fit(X, X[:, 7] + random.normal(size=200))
    assert len(model.selected_groups_) > 1
    assert model.significant_groups_ == [["x7"]]
    assert np.flatnonzero(model.p_values_ <= 0.05).tolist() == [7]
    assert [line.split()[-1] for line in str(model).splitlines()[2:]] == ["x7"]


def test_a_balanced_design_selects_nothing():
    for n_labels, n_rows in itertools.product((2, 3, 6), (10, 26, 80)):
        X = pd.DataFrame({"g": np.repeat(list("abcdef"[:n_labels]), n_rows)})
        assert not cg.LogisticGroupLassoCV(None).fit(X, np.arange(len(X)) % 2).selected_groups_
