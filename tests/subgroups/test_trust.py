"""Small versions of the calibration benchmarks, and the tests that they rest on."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import chi2_contingency
from sklearn.datasets import load_iris

from benchmarks.subgroups import calibration
from benchmarks.subgroups.tables import jaccard, mixed_noise, real
from crossgrain import SubgroupDiscovery
from crossgrain.subgroups.bits import pack
from crossgrain.subgroups.inference import permutations
from crossgrain.subgroups.measures import make_measure
from crossgrain.subgroups.statistics.counts import ClassSample
from crossgrain.subgroups.statistics.design import Design
from crossgrain.subgroups.statistics.offsets import fit_offset


def test_noise_seldom_gives_a_finding():
    """Of these 210 runs, a true rate of 10% would give more than 12 alarms 98 times in 100."""
    cells = itertools.product(calibration.TARGETS, calibration.SETTINGS)
    rates = [calibration.false_alarm_rate(*cell, 6, 6 * index) for index, cell in enumerate(cells)]
    assert round(6 * sum(rates)) <= 12


def test_series_and_clusters_seldom_give_a_finding():
    """Untreated, nearly every one of these runs gives one."""
    runs = itertools.product(calibration.DEPENDENCE, range(8))
    assert sum(bool(calibration.named_columns(*run)) for run in runs) <= 2


@pytest.mark.parametrize("kind", calibration.DEPENDENCE)
def test_a_real_effect_among_dependent_rows_is_found(kind):
    assert "plain" in calibration.named_columns(kind, 0, effect=0.7)


def test_a_change_in_time_is_found_and_a_sorted_table_loses_nothing():
    generator = np.random.default_rng(0)
    X = mixed_noise(generator, 600, 4).assign(day=pd.date_range("2020-01-01", periods=600))
    y = generator.normal(size=600) + (X["day"] >= "2021-01-01") + (X["noise1"] == "a")
    found = calibration.search().fit(X, y)
    assert {part.name for s in found.subgroups_ for part in s.conditions} == {"day", "noise1"}
    X, order = X.drop(columns="day"), np.argsort(y)
    shuffled, ordered = (
        calibration.search().fit(X.iloc[rows], y[rows]) for rows in (X.index, order)
    )
    assert ordered.subgroups_[0].p_value == pytest.approx(shuffled.subgroups_[0].p_value)
    assert ordered.notes_ == []


@pytest.mark.parametrize("course", calibration.COURSES)
def test_a_course_in_time_is_found(course):
    assert sum(calibration.finds_period(course, seed) for seed in range(3)) >= 2


@pytest.mark.parametrize("series", ["ten years of a random walk", "a price"])
def test_a_stretch_of_a_wandering_series_is_no_finding(series):
    assert sum(calibration.finds_period(series, seed) for seed in range(8)) <= 1


def test_a_few_large_units_do_not_drown_the_others():
    generator = np.random.default_rng(0)
    units = np.repeat(np.arange(80), [400] * 4 + [5] * 76)
    X = pd.DataFrame({"maker": np.array(["a", "b"])[units % 2]})
    y = (3 * (np.arange(80) % 2) + generator.normal(size=80))[units]
    assert calibration.search().fit(X, y, units=units).subgroups_


def test_series_without_a_time_are_named_as_such():
    X, y = calibration.dependent_problem("random walks", 0)
    X, day = X.drop(columns="day"), X["day"]
    assert "as in a time series" in str(calibration.search().fit(X, y))
    assert calibration.search().fit(X, y, time=day).subgroups_ == []


def test_power_is_near_that_of_a_corrected_t_test():
    ours, theirs = np.sum([calibration.detections(e, 1.0, 4) for e in calibration.EFFECTS], axis=0)
    assert ours >= 0.8 * theirs > 15


@pytest.mark.parametrize("kind", calibration.INTERACTIONS)
def test_effects_that_merely_add_are_no_interaction(kind):
    assert calibration.is_called_interaction(kind, 0) is kind.endswith("interact")


def test_planted_subgroups_are_recovered():
    for seed in range(2):
        outcomes = calibration.recovery(seed)
        assert not outcomes.pop("a noise column in a description")
        assert all(outcomes.values())


def test_intervals_cover_and_estimates_lose_their_optimism():
    trials = np.array(
        [t for seed in range(40) for t in calibration.interval_trials("classes", seed)]
    )
    coverage, usual_coverage, raw_bias, bias = trials.mean(axis=0)
    assert coverage >= 0.9 > usual_coverage
    assert abs(bias) < raw_bias


@pytest.mark.parametrize("name", ["haberman", "breast-cancer"])
def test_weak_real_effects_are_found(data, name):
    assert SubgroupDiscovery().fit(*real(name)).subgroups_


def test_a_clear_finding_is_cut_at_its_true_edge():
    X, y = load_iris(return_X_y=True)
    assert (SubgroupDiscovery().fit(X, y).subgroups_[0].mask(X) == (y == 0)).all()


def test_the_test_is_the_g_test_with_yates_correction():
    labels = np.repeat([0, 1, 0, 1], [30, 20, 120, 30]).astype(np.int16)
    sample = ClassSample(Design(np.ones(200, bool)), labels, make_measure("psr_log", 1, 0.5, 2))
    evidence = sample.test(pack(np.arange(200) < 50)[None], None)
    expected = chi2_contingency([[30, 20], [120, 30]], lambda_="log-likelihood")
    assert evidence.p_values(0.0)[0] == pytest.approx(expected.pvalue)


def test_an_offset_is_recovered():
    generator = np.random.default_rng(0)
    logits = generator.normal(size=20_000) * 2
    labels = (generator.random(20_000) < expit(logits + 1)).astype(np.int16)
    factors, _ = fit_offset(np.c_[expit(-logits), expit(logits)], labels, np.ones(20_000))
    assert np.log(factors[1] / factors[0]) == pytest.approx(1, abs=0.06)


def test_permutations_find_what_the_union_bound_misses(monkeypatch):
    def n_found():
        total = 0
        for seed in range(16):
            generator = np.random.default_rng(seed)
            X = generator.normal(size=(300, 1)) + 0.05 * generator.normal(size=(300, 30))
            y = generator.random(300) < np.where(abs(X[:, 0]) < 0.4, 0.52, 0.3)
            total += bool(SubgroupDiscovery(max_depth=1).fit(X, y).subgroups_)
        return total

    with_permutations = n_found()
    monkeypatch.setattr(permutations, "_MAX_CELLS", 0)
    assert with_permutations >= n_found() + 2


def test_copies_of_a_unit_are_no_extra_evidence():
    generator = np.random.default_rng(1)
    X, y = mixed_noise(generator, 60, 5), generator.random(60) < 0.4
    units = np.arange(1200) // 20
    assert SubgroupDiscovery().fit(X.iloc[units], y[units], units=False).subgroups_
    assert not SubgroupDiscovery().fit(X.iloc[units], y[units], units=units).subgroups_


@pytest.fixture
def flawed():
    """A table, the logit that a model knows, and the rows where the truth is higher."""
    generator = np.random.default_rng(0)
    X = mixed_noise(generator, 3000, 6)
    return X, 1.5 * X["noise0"].to_numpy(), (X["noise1"] == "c").to_numpy(), generator


@pytest.mark.parametrize("kind", ["classes", "numbers"])
@pytest.mark.parametrize("weighted", [False, True])
def test_a_baseline_leaves_only_the_models_flaw(flawed, kind, weighted):
    X, known, flaw, generator = flawed
    y, baseline = known + flaw + generator.normal(size=3000), known
    if kind == "classes":
        y, baseline = generator.random(3000) < expit(known + 1.5 * flaw), expit(known)
    y = pd.Series(y, dtype=float).mask(np.arange(3000) % 10 == 0)
    extras = {"sample_weight": generator.uniform(1, 5, 3000), "units": np.arange(3000) // 3}
    found = SubgroupDiscovery().fit(X, y, baseline=baseline, **extras if weighted else {})
    assert [subgroup.description for subgroup in found.subgroups_] == ["noise1 = 'c'"]
    observed, reference, _, low, high = found.subgroups_[0].summary.headline()
    assert reference < low < observed < high


def test_an_effect_that_a_model_invents_is_found(flawed):
    X, known, flaw, generator = flawed
    y = known / 10 + generator.normal(size=3000)
    found = SubgroupDiscovery().fit(X, y, baseline=known / 10 + 3 * flaw)
    assert found.subgroups_[0].description == "noise1 = 'c'"
    assert found.subgroups_[0].summary.shift == "lower"


def test_a_reference_that_is_wrong_everywhere_names_no_subgroup(flawed):
    X, _, _, generator = flawed
    found = SubgroupDiscovery(reference={False: 0.8, True: 0.2}).fit(
        X, generator.random(3000) < 0.4
    )
    assert found.subgroups_ == []
    assert found.reference_.reference == (0.8, 0.2)


def test_rows_that_fit_the_baseline_are_no_finding_because_the_others_do_not():
    sure = np.arange(1000) < 430
    X = mixed_noise(np.random.default_rng(0), 1000, 10).assign(sure=sure)
    y = np.where(sure, np.arange(1000) % 100 < 96, np.arange(1000) % 100 < 55)
    found = SubgroupDiscovery(target_class=True).fit(X, y, baseline=np.where(sure, 0.938, 0.7))
    assert found.subgroups_ == []


def test_a_known_reference_picks_the_side_that_departs_from_it(flawed):
    X, _, flaw, generator = flawed
    y = generator.random(3000) < np.where(flaw, 0.2, 0.5)
    found = SubgroupDiscovery(reference={False: 0.8, True: 0.2}).fit(X, y)
    assert [subgroup.description for subgroup in found.subgroups_] == ["noise1 != 'c'"]


def test_an_exception_inside_a_finding_is_found(flawed):
    X, _, flaw, generator = flawed
    y = generator.random(3000) < np.where(X["noise4"], np.where(flaw, 0.0, 0.9), 0.3)
    found = SubgroupDiscovery().fit(X, y)
    assert max(jaccard(s.mask(X), X["noise4"] & flaw) for s in found.subgroups_) == 1


def test_an_extreme_cut_does_not_borrow_its_columns_trend(monkeypatch):
    """Most of these cuts are significant alone, at a third of the level."""
    monkeypatch.setattr(permutations, "_MAX_CELLS", 0)
    generator, search = np.random.default_rng(0), calibration.search(max_support=0.04)
    X = pd.DataFrame(generator.normal(size=(1000, 10))).add_prefix("x")
    targets = 0.22 * X["x0"].to_numpy() + generator.normal(size=(8, 1000))
    assert sum(bool(search.fit(X, y).subgroups_) for y in targets) <= 2
