"""The search against brute force."""

import numpy as np
import pandas as pd
import pytest

from crossgrain import SubgroupDiscovery
from crossgrain.subgroups.measures import MEASURES
from crossgrain.subgroups.search import strategy
from tests.naive import subgroups as naive


def random_table(seed, n_classes, n_rows=90):
    """A table with missing cells, ties and a copied column, whose classes depend on it a little."""
    generator = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "number": generator.integers(4, size=n_rows) * 0.7,
            "label": generator.choice(list("abcd"), n_rows),
            "flag": generator.choice(list("uv"), n_rows),
        }
    ).mask(generator.random((n_rows, 3)) < [0.1, 0.1, 0])
    frame["copy"] = frame["flag"]
    labels = generator.integers(n_classes, size=n_rows)
    labels[(frame["number"] > 1) & (generator.random(n_rows) < seed % 3 / 3)] = 0
    labels[:n_classes] = range(n_classes)
    return frame, labels, generator


def top(frame, labels, fit=None, **parameters):
    defaults = {"selection": "top", "significance": None, "cut_points": "all", "n_jobs": 1}
    found = SubgroupDiscovery(target_type="class", **defaults | parameters)
    return found.fit(frame, labels, **fit or {})


def assert_matches(found, expected):
    assert found.optimal_
    scores = [subgroup.score for subgroup in found.subgroups_]
    assert scores == pytest.approx(expected[: found.top_k], rel=1e-8, abs=1e-9)
    assert len({subgroup.description for subgroup in found.subgroups_}) == len(scores)


@pytest.mark.parametrize("n_classes", range(2, 9))
@pytest.mark.parametrize("measure", MEASURES)
def test_top_equals_brute_force(measure, n_classes):
    seed = 10 * list(MEASURES).index(measure) + n_classes
    frame, labels, generator = random_table(seed, n_classes)
    weights = generator.lognormal(size=len(labels)) if seed % 4 < 2 else None
    sets = seed % 5 > 0
    fit, nominal = {"sample_weight": weights}, "sets" if sets else "equals"
    found = top(frame, labels, fit, measure=measure, nominal=nominal, top_k=[1, 10, 60][seed % 3])
    assert_matches(found, naive.all_scores(frame, labels, measure, 3, sets, weights))

    weights = np.ones(len(labels)) if weights is None else weights / weights.mean()
    reference = np.bincount(labels, weights) / len(labels)
    for subgroup in found.subgroups_:
        rows = subgroup.mask(frame)
        counts = np.bincount(labels[rows], weights[rows], n_classes)
        assert subgroup.size == rows.sum()
        assert subgroup.score == pytest.approx(naive.score(counts, reference, measure))


@pytest.mark.parametrize("measure", MEASURES)
def test_top_equals_brute_force_with_a_baseline(measure):
    frame, labels, generator = random_table(4, 3)
    baseline, weights = generator.dirichlet([5, 5, 5], len(labels)), generator.random(len(labels))
    found = top(frame, labels, {"baseline": baseline, "sample_weight": weights}, measure=measure)
    assert_matches(found, naive.all_scores(frame, labels, measure, 3, True, weights, baseline))


@pytest.mark.parametrize("measure", MEASURES)
def test_top_equals_brute_force_under_constraints(measure):
    frame, labels, _ = random_table(5, 2)
    options = {"min_support": 5, "max_support": 20, "target_class": 1, "max_depth": 4}
    found = top(frame, labels, measure=measure, reference={0: 0.7, 1: 0.3}, **options)
    expected = naive.all_scores(
        frame, labels, measure, 4, reference=[0.7, 0.3], support=(5, 20), only_class=1
    )
    assert_matches(found, expected)


def test_every_description_is_met_once():
    frame, labels, _ = random_table(1, 2)
    assert_matches(top(frame, labels, top_k=10_000), naive.all_scores(frame, labels, "psr_log", 3))


@pytest.mark.parametrize("sets", [False, True])
def test_many_words_of_rows_are_counted_right(sets):
    frame, labels, _ = random_table(2, 3, n_rows=20_011)
    frame = frame.drop(columns="number")
    found = top(frame, labels, nominal="sets" if sets else "equals")
    assert_matches(found, naive.all_scores(frame, labels, "psr_log", 3, sets))


def test_columns_with_too_many_bins_for_bitsets():
    generator = np.random.default_rng(0)
    frame = pd.DataFrame({name: generator.integers(70, size=400).astype(str) for name in "ab"})
    frame, labels = "v" + frame.assign(c=generator.choice(list("xy"), 400)), np.arange(400) % 2
    found = top(frame, labels, nominal="equals", measure="ig_log", top_k=400)
    assert_matches(found, naive.all_scores(frame, labels, "ig_log", 3, sets=False))


@pytest.mark.parametrize("selection", ["top", "diverse"])
def test_rounds_and_threads_change_nothing(monkeypatch, selection):
    frame, labels, _ = random_table(2, 3, n_rows=400)
    whole = top(frame, labels, selection=selection, top_k=6)
    monkeypatch.setattr(strategy, "_FIRST_WORK", 1_000)
    monkeypatch.setattr(strategy, "_TASK_WORK", 20_000)
    for n_jobs in (1, 2):
        split = top(frame, labels, selection=selection, top_k=6, n_jobs=n_jobs)
        assert split.subgroups_ == whole.subgroups_


@pytest.mark.parametrize("depth", [1, 2, 4])
@pytest.mark.parametrize("measure", MEASURES)
def test_equalities_alone_equal_brute_force(measure, depth):
    frame, labels, generator = random_table(depth, 2 + depth)
    frame["number"] = generator.choice(list("pqr"), len(frame))
    found = top(frame, labels, measure=measure, nominal="equals", max_depth=depth, top_k=5)
    assert_matches(found, naive.all_scores(frame, labels, measure, depth, sets=False))


def test_a_search_beyond_its_budget_says_so_and_still_finds_the_best():
    generator = np.random.default_rng(0)
    X = generator.normal(size=(2000, 12))
    y = generator.random(2000) < 0.2 + 0.4 * ((X[:, 0] > 0) & (X[:, 1] < 0.5) & (X[:, 2] > -0.5))
    full, cut_short = (top(X, y, cut_points=9, min_support=2, effort=e) for e in (1, 1e-9))
    assert full.optimal_
    assert not cut_short.optimal_
    assert cut_short.subgroups_[0] == full.subgroups_[0]


def test_sets_of_many_labels_are_found_but_not_proven():
    generator = np.random.default_rng(0)
    codes = generator.integers(50, size=6000) // generator.integers(1, 3, size=6000)
    y = generator.random(6000) < np.where(np.isin(codes, [3, 9, 20]), 0.9, 0.1)
    found = top(pd.DataFrame({"shop": [f"s{code}" for code in codes]}), y)
    assert found.subgroups_[0].description == "shop in {'s20', 's3', 's9'}"
    assert not found.optimal_


def test_the_exact_search_finds_what_no_shorter_description_hints_at():
    generator = np.random.default_rng(0)
    X = generator.integers(2, size=(1000, 25))
    found = SubgroupDiscovery(top_k=1).fit(X, X[:, 3] ^ X[:, 11] ^ X[:, 19])
    assert [part.name for part in found.subgroups_[0].conditions] == ["x3", "x11", "x19"]


@pytest.mark.parametrize("weighted", [False, True])
def test_nodes_counted_among_their_first_conditions_rows(monkeypatch, weighted):
    frame, labels, generator = random_table(2, 3, n_rows=400)
    frame["number"] = generator.choice(list("pqr"), len(frame))
    weights = generator.lognormal(size=400) if weighted else None
    monkeypatch.setattr(strategy, "_MIN_RUN", 2)
    monkeypatch.setattr(strategy, "_MIN_RUN_WORDS", 0)
    found = top(frame, labels, {"sample_weight": weights}, nominal="equals", max_depth=4, top_k=50)
    assert_matches(found, naive.all_scores(frame, labels, "psr_log", 4, False, weights))


def test_a_set_among_many_labels_is_found_by_the_class_that_it_favours():
    generator = np.random.default_rng(0)
    labels, classes = generator.integers(30, size=6000), generator.integers(40, size=6000)
    classes[np.isin(labels, (4, 17, 23)) & (generator.random(6000) < 0.5)] = 33
    found = SubgroupDiscovery(selection="top", top_k=1, column_types={0: "category"})
    found.fit(labels[:, None], classes.astype(str))
    assert found.subgroups_[0].description == "x0 in {4, 17, 23}"
