import io

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import crossgrain as cg
from benchmarks.groups import graph, planted
from tests.dependence.test_formulas import STATED, business


def fit(X, **given):
    return cg.ColumnGraph(n_jobs=1).fit(X, **given)


@pytest.mark.parametrize("missing", [0, 0.2])
@pytest.mark.parametrize("generate", [graph.tree, graph.sparse])
def test_planted_graphs_are_recovered(generate, missing):
    assert graph.f1(*generate(30, seed=7), missing) >= 0.95


def test_strengths_and_signs_are_partial_correlations():
    random = np.random.default_rng(0)
    a, b, error, other = random.normal(size=(4, 4000))
    X = np.column_stack([a, b, a + b + error, np.ones(4000), a - other])
    found, used = fit(X), np.ix_([0, 1, 2, 4], [0, 1, 2, 4])
    precision = np.linalg.inv(np.cov(X[:, [0, 1, 2, 4]].T))
    partial = np.eye(4) - precision / np.sqrt(np.outer(*[precision.diagonal()] * 2))
    np.testing.assert_allclose((found.strengths_ * found.signs_)[used], partial, atol=0.04)
    assert found.signs_[0, 1] == -1
    assert found.links_.sum(axis=1).tolist() == [3, 2, 2, 0, 1]


def test_a_ring_is_a_link_without_a_sign():
    random = np.random.default_rng(0)
    angle = random.uniform(0, 7, 500)
    found = fit(np.column_stack([np.sin(angle), np.cos(angle)]) + random.normal(0, 0.1, (500, 2)))
    assert (found.links_[0, 1], found.signs_[0, 1]) == (True, 0)


def test_noise_seldom_has_a_link():
    found = graph.false_alarms(150, 10, 100)
    assert found["a link"] <= 0.05
    assert found["a formula"] == 0


def test_a_few_rows_make_no_link():
    X = pd.DataFrame(np.random.default_rng(0).choice(["Yes", "No"], (2000, 6)))
    X.iloc[:5] = "Refused"
    assert not fit(X).links_.any()


@pytest.mark.parametrize("kind", planted.SERIAL)
def test_serial_rows_make_no_link_and_hide_none(kind):
    tables = [planted.serial(kind, seed) for seed in range(20)]
    assert sum(fit(X).links_[:5, :5].any() for X in tables) <= 2
    assert sum(fit(X, units=False, time=False).links_[:5, :5].any() for X in tables[:8]) > 2
    assert all(fit(X.with_columns(x1=X["x0"] + X["x1"])).links_[0, 1] for X in tables[:4])


def test_formulas_are_printed_and_saved(tmp_path):
    found = fit(business())
    cg.save(found, tmp_path / "graph.crossgrain")
    loaded = cg.load(tmp_path / "graph.crossgrain")
    assert {str(formula) for formula in loaded.formulas_} == STATED
    assert "holds  total = a + b + c" in str(loaded) == str(found)
    pd.testing.assert_frame_equal(loaded.to_frame(), found.to_frame())
    assert found.to_frame()["strength"].is_monotonic_decreasing


def test_threads_change_nothing_and_a_wide_plot_keeps_the_strongest_links():
    X = graph.tree(60, seed=0, n_rows=1000)[0].rename({"x0": "$a_{b$ <i>"})
    found, ax = fit(X), Figure().subplots()
    np.testing.assert_array_equal(cg.ColumnGraph(n_jobs=2).fit(X).strengths_, found.strengths_)
    found.plot(ax).figure.savefig(io.BytesIO(), format="svg")
    assert len(ax.texts) == 48
    assert "<i>" not in found._repr_html_()


def test_a_bad_level_is_refused():
    with pytest.raises(cg.InputError, match="significance"):
        cg.ColumnGraph(significance=5).fit(np.eye(3))
