"""The default list: what it holds, in which terms, and whether its words are true."""

import itertools
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit

import crossgrain as cg
from benchmarks.subgroups.calibration import search
from benchmarks.subgroups.tables import jaccard, mixed_noise
from tests.naive import subgroups as naive
from tests.test_saving import rewrite


def busy_table(seed, n_rows=4000):
    """Many overlapping effects, and a column with a twin."""
    generator = np.random.default_rng(seed)
    X = mixed_noise(generator, n_rows, 6).rename(columns={"noise0": "minutes"})
    X["charge"] = (0.17 * X["minutes"]).round(2)
    effects = X["minutes"] + X["noise4"] * X["noise5"] + (X["noise1"] == "b") - X["noise3"] / 3
    return X, effects.to_numpy(), generator


@pytest.mark.parametrize("seed", range(4))
def test_the_list_equals_a_greedy_search_of_everything(seed):
    generator = np.random.default_rng(seed)
    X = pd.DataFrame(generator.random((3000, 6)) < 0.4, columns=list("abcdef"))
    rates = np.select([X.a & X.b, X.c & X.d & ~X.e, X.f & X.e], [0.9, 0.7, 0.45], 0.05)
    y = (generator.random(3000) < rates).astype(int)
    found = search(top_k=3, target_class=1).fit(X, y).subgroups_
    expected = naive.greedy_list(X, y, 3)
    assert {s.mask(X).tobytes() for s in found} == {mask.tobytes() for mask in expected}


@pytest.mark.parametrize("is_class", [True, False])
def test_findings_are_distinct_and_point_their_own_way(is_class):
    X, effects, generator = busy_table(0)
    y = effects + generator.logistic(size=len(X))
    y = y > 1 if is_class else y
    found = search().fit(X, y)
    masks = [subgroup.mask(X) for subgroup in found.subgroups_]
    overlaps = [jaccard(*pair) for pair in itertools.combinations(masks, 2)]
    assert len(masks) > 5
    assert 0 < max(overlaps) <= 0.5
    assert found.overlap_[np.triu_indices(len(masks), 1)] == pytest.approx(overlaps)
    scores = [subgroup.score for subgroup in found.subgroups_]
    assert scores == sorted(scores, reverse=True)
    for rank, mask in enumerate(masks):
        own = mask & ~np.any(masks[:rank], axis=0)
        assert not own.any() or (y[own].mean() > y.mean()) == (y[mask].mean() > y.mean())
    assert "charge" not in str(found.subgroups_)
    assert "“charge” as “minutes”" in str(found)


def test_the_list_goes_on_while_pure_groups_are_left():
    generator = np.random.default_rng(0)
    X = pd.DataFrame(generator.random((6000, 12)) < [0.4, *[0.15] * 11]).add_prefix("x")
    y = X["x0"] | (X["x1"] & X["x2"]) | (X["x3"] & X["x4"]) | (X["x5"] & X["x6"] & X["x7"])
    rest = ~np.any([subgroup.mask(X) for subgroup in search().fit(X, y).subgroups_], axis=0)
    assert y[rest].nunique() <= 1


def test_the_rarer_class_is_not_told_through_its_complement():
    generator = np.random.default_rng(0)
    X = pd.DataFrame(generator.random((5000, 4)) < 0.1, columns=list("abcd"))
    y = np.where(generator.random(5000) < np.where(X.a | X.b, 0.6, 0.03), "left", "stayed")
    found = search().fit(X, y).subgroups_
    assert {subgroup.description for subgroup in found} == {"a = True", "b = True"}


@pytest.mark.parametrize("is_class", [True, False])
def test_sizes_are_those_of_a_group_by(is_class):
    X, effects, generator = busy_table(1)
    y = generator.random(len(X)) < expit(effects - 1) if is_class else np.exp(effects / 3)
    weights, listed = generator.uniform(1, 9, len(X)), np.zeros(len(X), bool)
    found = search(top_k=3).fit(X, y, weights)
    amounts = weights * y
    for subgroup in found.subgroups_:
        listed |= (rows := subgroup.mask(X))
        excess = amounts[rows].sum() - weights[rows].sum() * np.average(y, weights=weights)
        shares = amounts[rows].sum() / amounts.sum(), amounts[listed].sum() / amounts.sum()
        expected = shares[0], excess, shares[1], weights[listed].sum() / weights.sum()
        assert subgroup.sizes == pytest.approx(expected)
    assert found.to_frame()["covered"].tolist() == [s.sizes.covered for s in found.subgroups_]


def test_a_shift_in_a_rating_is_told_by_its_mean_unless_the_numbers_are_codes():
    generator = np.random.default_rng(0)
    X = mixed_noise(generator, 2000, 5)
    y = np.round(generator.normal(3 + 0.5 * X["noise4"])).clip(1, 5)
    (best,) = search().fit(X, y).subgroups_
    assert best.summary.mean[:2] == pytest.approx((y[X["noise4"]].mean(), y.mean()))
    assert f"mean {y[X['noise4']].mean():.2f}" in str(best)
    assert search(target_type="class").fit(X, y).subgroups_[0].summary.mean is None


def test_a_direction_is_searched_by_its_own_score():
    x = np.random.default_rng(0).normal(size=1500)
    y = np.clip(np.round(3 + x), 1, 5)
    best = search(target_type="number", direction="higher").fit(x[:, None], y).subgroups_[0]
    assert best.summary.shift == "higher"


@pytest.mark.parametrize("huge", ["target", "weight"])
def test_one_huge_cell_is_named_and_turns_nothing(huge):
    generator = np.random.default_rng(0)
    X = mixed_noise(generator, 1000, 5)
    y, weights = 10 + 4 * X["noise4"].to_numpy() + generator.normal(size=1000), np.ones(1000)
    (y if huge == "target" else weights)[row := np.flatnonzero(~X["noise4"])[0]] = 1e6
    found = search().fit(X, y, weights)
    assert found.subgroups_[0].summary.headline()[:2] == pytest.approx((14, 11.2), abs=0.15)
    assert f"Row {row + 1} has a {huge} of 1,000,000" in str(found)


def test_a_targets_special_values_are_left_out_and_named():
    generator = np.random.default_rng(0)
    X = mixed_noise(generator, 1000, 5)
    y = np.where(np.arange(1000) % 25, generator.normal(10 + 4 * X["noise4"]), -999)
    found = search().fit(X, y)
    assert found.reference_.mean == pytest.approx(y[y > 0].mean())
    assert "-999 in 40 rows" in str(found)


NUMBER = r"(-?[\d,]*\.?\d+(?:e[-+]\d+)?)"


def assert_words_are_true(text):
    def figures(pattern):
        for word, *numbers in re.findall(pattern, text):
            yield word, *(float(number.replace(",", "")) for number in numbers)

    for word, inside, usual in figures(
        rf"varies (\w+), with a spread of {NUMBER} against {NUMBER}"
    ):
        assert inside > usual if word == "more" else inside < usual
    for _, low, high in figures(rf"(above) {NUMBER} and at most {NUMBER}"):
        assert low < high


@settings(max_examples=25, deadline=None)
@given(
    st.integers(0, 999),
    st.sampled_from(["skewed", "zeros", "tails", "classes"]),
    st.floats(-1, 1),
    st.floats(0.2, 3),
    st.booleans(),
)
def test_every_word_agrees_with_its_numbers(seed, kind, shift, spread, has_baseline):
    generator = np.random.default_rng(seed)
    X, weights = mixed_noise(generator, 400, 2), generator.lognormal(size=400)
    inside = (X["noise1"] == "a").to_numpy()
    z = shift * inside + generator.normal(size=400) * np.where(inside, spread, 1)
    tails = z / generator.random(400) ** 0.7
    y = {"skewed": np.exp(z), "zeros": np.exp(z) * (z > 1), "tails": tails, "classes": z > 1}[kind]
    baseline = np.full(400, 0.2) if has_baseline else None
    found = search(selection="top", significance=None, top_k=40, max_depth=1)
    for subgroup in found.fit(X, y, weights, baseline).subgroups_:
        summary, remarks = subgroup.summary, " ".join(subgroup.remarks)
        observed, reference, estimate, low, high = summary.headline()
        assert low <= estimate <= high
        assert min(observed, reference) - 1e-9 <= estimate <= max(observed, reference) + 1e-9
        if kind == "classes":
            observed, reference = (
                summary.shares[summary.subject],
                summary.reference[summary.subject],
            )
        else:
            assert_words_are_true(sentence := summary.sentence("y"))
            assert summary.shift in (None, "higher" if observed > reference else "lower")
            is_wider = summary.spread > summary.reference_spread
            assert summary.spread_change in (None, "wider" if is_wider else "narrower")
            assert ("too high" if observed > 0 else "too low") not in sentence
        assert ("more than expected" in remarks) == bool(subgroup.sizes and observed > reference)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (b'"focus":1', b'"focus":2'),
        (b'"subject":1', b'"subject":-3'),
        (b'"ordered":false', b'"ordered":7'),
    ],
)
def test_a_model_whose_parts_do_not_fit_is_refused(old, new, tmp_path):
    X, effects, _ = busy_table(0, 300)
    cg.save(search(top_k=1).fit(X, effects > 1), path := tmp_path / "model.crossgrain")
    rewrite(path, old, new)
    with pytest.raises(cg.InputError, match="does not fit"):
        cg.load(path)


@pytest.mark.parametrize(
    ("kind", "field"),
    [
        (cg.SubgroupClassifier, "probabilities_"),
        (cg.SubgroupRegressor, "means_"),
        (cg.SubgroupDiscovery, "overlap_"),
    ],
)
def test_an_array_of_another_length_is_refused(kind, field, tmp_path):
    X, effects, _ = busy_table(0, 300)
    model = kind(top_k=2, effort=0.01).fit(X, effects > 1)
    setattr(model, field, getattr(model, field)[1:])
    cg.save(model, path := tmp_path / "model.crossgrain")
    with pytest.raises(cg.InputError, match=field):
        cg.load(path)


def test_a_column_of_two_numbers_is_told_by_its_value():
    generator = np.random.default_rng(0)
    X = pd.DataFrame({"sex": generator.integers(1, 3, 500), "dose": generator.integers(1, 5, 500)})
    y = generator.normal(size=500) + 2 * ((X["sex"] == 1) & (X["dose"] > 3))
    best = search().fit(X, y).subgroups_[0]
    assert best.description == "sex = 1 and dose > 3"
    assert best.mask(X).sum() == best.size


def test_a_refinement_that_mostly_repeats_its_parent_is_left_out():
    generator = np.random.default_rng(0)
    X = pd.DataFrame(generator.random((20_000, 2)) < [0.2, 0.4], columns=["new", "fibre"])
    y = generator.random(len(X)) < np.where(X["new"], np.where(X["fibre"], 0.7, 0.52), 0.15)
    assert [s.description for s in search().fit(X, y).subgroups_] == ["new = True"]


def test_a_small_subgroup_of_a_large_table_survives_the_search_in_a_sample():
    generator = np.random.default_rng(0)
    X = pd.DataFrame(generator.random((200_000, 3)) < 0.3, columns=list("abc"))
    X["rare"] = (np.arange(len(X)) >= 300) & (np.arange(len(X)) < 400)
    y = X["rare"] | (generator.random(len(X)) < np.where(X["a"], 0.3, 0.1))
    assert {s.description for s in search().fit(X, y).subgroups_} == {"a = True", "rare = True"}


def test_a_printed_finding_says_how_many_of_its_rows_have_a_target():
    x = np.arange(400) % 2
    y = np.where(np.arange(400) % 8 == 1, np.nan, 3 * x + np.arange(400) % 7 / 7)
    found = cg.SubgroupDiscovery(direction="higher").fit(x[:, None], y)
    assert ": 200 rows (150 with a target), mean " in repr(found.subgroups_[0])


def test_a_finding_does_not_hide_behind_the_rows_of_an_opposite_one():
    for seed in range(5):
        random = np.random.default_rng(seed)
        size, kind = (
            random.choice(5, 8000, p=[0.3, 0.32, 0.36, 0.015, 0.005]),
            random.integers(0, 8, 8000),
        )
        sizes = pd.Categorical.from_codes(size, ["S", "M", "L", "XL", "XXL"], ordered=True)
        X = pd.DataFrame({"size": sizes, "kind": np.array(list("abcdefgh"))[kind]})
        y = 12 + 4.2 * size - 3 * (kind == 0) + 0.3 * random.normal(size=8000)
        for finding in cg.SubgroupDiscovery().fit(X, y).subgroups_:
            assert (
                not {"S", "L"} <= set(X["size"][finding.mask(X)])
                or "size" not in finding.description
            )
