"""Scores and weights: the search against brute force, and the test against exact answers."""

import numpy as np
import pytest
from scipy import stats

from benchmarks.subgroups.tables import mixed_noise
from crossgrain.core.workers import Workers
from crossgrain.subgroups.bits import pack
from crossgrain.subgroups.rules import RuleSearch
from crossgrain.subgroups.search.language import Grammar, make_language
from crossgrain.subgroups.search.problem import Problem
from crossgrain.subgroups.selection.top import select_top
from crossgrain.subgroups.statistics.design import Design
from crossgrain.subgroups.statistics.scores import ScoreSample
from crossgrain.table import infer_table
from tests.naive import subgroups as naive
from tests.subgroups.test_search import random_table


@pytest.mark.parametrize("top_k", [1, 30])
@pytest.mark.parametrize("only_up", [False, True])
@pytest.mark.parametrize("counts", [False, True])
def test_top_equals_brute_force(counts, only_up, top_k):
    frame, labels, generator = random_table(2 + 3 * top_k, 2)
    v, weights = generator.lognormal(size=(2, len(frame)))
    u = generator.poisson(v * (3 - 2 * labels)).astype(float)
    language = make_language(
        infer_table(frame), Grammar(True, False, None, slice(None), None), 3, 1
    )
    sample = ScoreSample(Design(np.ones(len(u), bool), weights), u, v, only_up, counts)
    workers = Workers(Problem(language, (sample,), 1.0, np.inf), 1)
    found, optimal = select_top(workers, top_k, None, 1, 0)
    expected = naive.shift_scores(frame, weights * u, weights * v, 3, counts, only_up)[:top_k]
    assert optimal
    assert [finding.score for finding in found] == pytest.approx(expected)
    covers = np.array([finding.cover for finding in found])
    assert sample.scores(sample.totals(covers)) == pytest.approx(expected)


def test_the_test_of_normal_scores_is_the_t_test():
    x, u = np.random.default_rng(0).normal(size=(2, 4000))
    u += 0.05 * x
    sample = ScoreSample(Design(np.ones(4000, bool)), u)
    p_value = sample.test(pack(x > 0.5)[None], None).p_values(0.0)[0]
    assert p_value == pytest.approx(stats.ttest_ind(u[x > 0.5], u[x <= 0.5]).pvalue, rel=0.25)
    trend = sample.trend_p_value(x, sample.known, 1, False)
    assert trend == pytest.approx(stats.pearsonr(x, u).pvalue, rel=0.25)
    assert sample.trend_p_value(x, sample.known, 0, False) == 1


def test_a_few_rare_events_are_not_taken_for_a_normal_sum():
    """The normal tail would be below 1e-18."""
    u = (np.arange(5000) % 100 == 0).astype(float)
    inside = np.isin(np.arange(5000), [0, 100, 200, 300, *range(1, 15)])
    sample = ScoreSample(Design(np.ones(5000, bool)), u)
    exact = stats.hypergeom.sf(3, 5000, 50, 18)
    assert exact < sample.test(pack(inside)[None], None).p_values(0.0)[0] < 0.5


def test_a_wider_spread_does_not_pass_for_a_shift():
    inside, design = np.arange(1000) < 100, Design(np.ones(1000, bool))
    draws = np.random.default_rng(0).normal(size=(400, 1000)) * (1 + 2 * inside)
    tests = (ScoreSample(design, u).test(pack(inside)[None], None) for u in draws)
    assert np.mean([test.p_values(0.0)[0] < 0.05 for test in tests]) < 0.075


def test_counts_equal_repeated_rows():
    generator = np.random.default_rng(0)
    (x, u), counts = generator.normal(size=(2, 300)), generator.integers(1, 4, 300)
    rows = np.arange(300).repeat(counts)
    counted = ScoreSample(Design(np.ones(300, bool), counts.astype(float), True), u + x / 4)
    repeated = ScoreSample(Design(np.ones(len(rows), bool)), (u + x / 4)[rows])
    first, second = (
        s.test(pack(c > 0)[None], None) for s, c in ((counted, x), (repeated, x[rows]))
    )
    assert first.statistic == pytest.approx(second.statistic, rel=0.01)


def test_rules_each_explain_what_the_earlier_ones_leave():
    generator = np.random.default_rng(0)
    X, fold = mixed_noise(generator, 3000, 8), generator.random(3000) < 0.8
    first, second = ((X["noise0"] > 0) & X["noise4"]).to_numpy(), (X["noise1"] == "c").to_numpy()
    u = np.where(fold, 2 * first - second + generator.normal(size=3000), np.nan)
    rules = RuleSearch(infer_table(X)).best(u, np.ones(3000), fold, n_best=3)
    assert [rule.mask.tolist() for rule in rules[:1]] == [first.tolist()]
    assert (rules[1].mask == second).all() or (rules[1].mask != second).all()
    assert rules[2].gain < rules[2].cost + 5
