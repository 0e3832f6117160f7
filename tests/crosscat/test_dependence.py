"""What a fit says of the columns, and of its own convergence."""

import time
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn.metrics import homogeneity_score

import crossgrain as cg
from benchmarks.crosscat.calibration import false_alarms, strong_pairs
from benchmarks.crosscat.mixing import difference
from benchmarks.crosscat.tables import count_recovered, planted, public, shapes
from crossgrain import InputError
from crossgrain.core.heatmap import draw_heatmap
from crossgrain.core.progress import listening
from crossgrain.crosscat.sampler.plan import make_plan

CrossCat = partial(cg.CrossCat, joint=False)
BRIEF = {"n_chains": 8, "n_sweeps": 8}


@pytest.mark.parametrize("kind", ["mutual_information", "same_view"])
def test_shapes_are_dependent_and_noise_is_not(kind):
    matrix = CrossCat().fit(shapes(np.random.default_rng(0))).dependence_probability(kind)
    assert matrix[[0, 2, 4, 6], [1, 3, 5, 7]].min() >= 0.95
    assert np.tril(matrix, -1)[8:].sum() / 50 <= 0.05
    np.testing.assert_array_equal(matrix, matrix.T)


def test_noise_rarely_has_a_finding():
    assert false_alarms(100, 10, 100)["with a dependent pair"] <= 5


def test_columns_that_only_share_a_view_are_not_related():
    a, b, error = np.random.default_rng(0).normal(size=(3, 1000))
    model = CrossCat(**BRIEF).fit(np.column_stack([a, b, a + b + error / 5]))
    assert model.dependence_probability("same_view")[0, 1] > 0.9
    assert model.dependence_probability()[0, 1] < 0.5
    assert model.mutual_information(0, 1) < 0.005
    assert model.mutual_information("x0", "x2") == pytest.approx(-np.log(1 - 1 / 2.04) / 2, rel=0.2)
    assert model.mutual_information()[2, 0] == model.mutual_information(0, 2)


@pytest.mark.parametrize("init", ["auto", "singletons"])
@pytest.mark.parametrize("kind", ["flags", "labels", "numbers"])
def test_three_columns_that_are_independent_in_pairs_share_a_view(kind, init):
    generator, n_levels = np.random.default_rng(0), 3 if kind == "labels" else 2
    cells = generator.integers(n_levels, size=(600, 20))
    cells[:, 11] = (cells[:, 2] + cells[:, 7] + (generator.random(600) < 0.03)) % n_levels
    if kind == "numbers":
        cells = (2 * cells - 1) * np.abs(generator.normal(1, 0.4, cells.shape))
    model = CrossCat(init=init, n_chains=8).fit(cells)
    assert model.dependence_probability("same_view")[[2, 2, 7], [7, 11, 11]].min() > 0.9
    assert model.dependence_probability()[2, 7] < 0.5


def test_views_link_columns_that_are_never_seen_together():
    generator = np.random.default_rng(0)
    cells = 3 * generator.integers(3, size=(400, 1)) + generator.normal(size=(400, 5))
    cells[:200, 0] = cells[200:, 1] = np.nan
    assert CrossCat(**BRIEF).fit(cells).dependence_probability()[0, 1] > 0.85


@pytest.mark.parametrize("init", ["one_view", "singletons", "data", "auto"])
def test_planted_views_are_recovered_from_any_start(init):
    table, views = planted(500, 40, seed=1)
    model = CrossCat(n_chains=8, init=init, column_types=table.column_types).fit(table.cells)
    assert count_recovered(model.column_partitions_, views) >= 7
    assert model.convergence_.converged == (init == "auto")
    assert model.convergence_.stopped_by == ("agreement" if init == "auto" else "budget")
    assert np.isnan(model.convergence_.disagreement) == (init != "auto")


def test_a_view_opens_although_no_pair_could_pay_for_it():
    cells = np.arange(16)[:, None] + np.random.default_rng(0).normal(0, 0.2, (16, 10))
    model = CrossCat(init="singletons", n_chains=12, n_sweeps=8).fit(cells)
    assert model.dependence_probability("same_view").mean() > 0.9


@pytest.mark.parametrize("shape", [(50, 4), (1000, 50), (5000, 10), (10**6, 50)])
@pytest.mark.parametrize("n_sweeps", [None, 1, 2, 9, 500])
def test_only_exact_sweeps_over_all_rows_are_averaged(shape, n_sweeps):
    plan = make_plan(*shape, None, n_sweeps, "auto")
    assert {(round_.n_rows, round_.searching) for round_ in plan.rounds} == {(shape[0], False)}
    total = sum(r.n_sweeps for r in plan.burn_in + plan.rounds if r.n_rows == shape[0])
    assert total == (n_sweeps or total) <= 2 * plan.rounds[-1].n_sweeps
    assert sum(round_.n_sweeps for round_ in plan.burn_in if round_.n_rows == shape[0]) <= 32


def test_a_long_table_gets_clusters_for_all_its_rows_in_order():
    generator = np.random.default_rng(0)
    clusters = np.sort(generator.choice(3, 9000, p=[0.6, 0.3, 0.1]))
    cells = np.column_stack(
        [generator.normal(8 * clusters, size=(3, 9000)).T, generator.random(9000)]
    )
    (view,) = CrossCat(n_chains=4, n_sweeps=2).fit(cells).views_
    assert view.columns == ("x0", "x1", "x2")
    assert homogeneity_score(clusters, view.row_clusters) > 0.95
    assert (np.diff(np.bincount(view.row_clusters)) <= 0).all()


def test_a_view_that_is_out_of_clusters_is_not_called_converged():
    labels = np.repeat(np.arange(100), 6)[:, None] * np.ones(4)
    model = CrossCat(n_chains=4, column_types=dict.fromkeys(range(4), "category")).fit(labels)
    assert (model.convergence_.disagreement, model.convergence_.converged) == (0, False)
    assert model.views_[0].row_clusters.max() == 63


def test_fits_that_are_called_converged_have_the_same_views():
    generator, n_converged = np.random.default_rng(0), 0
    for loading in (0.5, 0.7, 0.9, 3):
        cells = generator.normal(size=(80, 4)) + loading * generator.normal(size=(80, 1))
        fits = [CrossCat(random_state=seed, n_chains=16).fit(cells) for seed in range(3)]
        if any(fit.convergence_.converged for fit in fits):
            assert len({tuple(view.columns for view in fit.views_) for fit in fits}) == 1
            n_converged += 1
    assert 0 < n_converged < 4


def test_too_few_sweeps_are_not_called_converged():
    model = CrossCat(n_chains=4, n_sweeps=1).fit(planted(300, 40, seed=1)[0].cells)
    assert not model.convergence_.converged
    assert model.convergence_.disagreement > 0.05
    assert "n_sweeps was reached after 1 sweep of 4 chains" in str(model.convergence_)


def test_max_time_leaves_a_usable_model(monkeypatch):
    ticks = iter(range(10**6))
    monkeypatch.setattr(time, "time", lambda: next(ticks))
    cells = planted(3000, 10, seed=1)[0].cells
    model = CrossCat(n_chains=4, n_sweeps=10**6, max_time=100, n_jobs=1, joint=True).fit(cells)
    assert (model.convergence_.stopped_by, model.convergence_.n_sweeps) == ("max_time", 0)
    assert model.views_[0].row_clusters.shape == (3000,)
    assert not np.isnan(model.impute(cells)).any()


def test_threads_containers_and_scales_change_nothing():
    cells = planted(400, 30, seed=2)[0].cells
    scales = np.where(np.arange(30) % 2, 1, np.geomspace(1e-300, 1e300, 30))
    fits = [(cells, 1), (pd.DataFrame(cells), 2), (cells * scales, 1)]
    types = dict.fromkeys(range(0, 30, 2), "number")
    models = [
        CrossCat(n_chains=12, n_sweeps=16, n_jobs=jobs, column_types=types, joint=True).fit(X)
        for X, jobs in fits
    ]
    for model in models[1:]:
        np.testing.assert_array_equal(model.column_partitions_, models[0].column_partitions_)
        np.testing.assert_array_equal(
            model.dependence_probability(), models[0].dependence_probability()
        )
    expected = models[0].score_samples(cells) - ~np.isnan(cells) @ np.log(scales)
    np.testing.assert_allclose(models[2].score_samples(cells * scales), expected, atol=0.01)


def test_standard_errors_predict_the_spread_between_seeds():
    generator = np.random.default_rng(0)
    cells = generator.normal(size=(40, 8)) + generator.normal(size=(40, 1)) * 0.7
    fits = [
        CrossCat(random_state=seed, n_chains=16, n_sweeps=8, init="data").fit(cells)
        for seed in range(12)
    ]
    matrices, errors = zip(
        *(fit.dependence_probability("same_view", True) for fit in fits), strict=True
    )
    assert np.var(matrices, axis=0, ddof=1).mean() == pytest.approx(
        np.square(errors).mean(), rel=0.4
    )


def test_set_aside_columns_keep_their_place():
    x = np.random.default_rng(0).normal(size=60)
    model = CrossCat(**BRIEF).fit(pd.DataFrame({"big": x > 0, "same": 1, "x": x}))
    assert model.dependence_probability().round(2).tolist() == [[1, 0, 1], [0, 1, 0], [1, 0, 1]]
    assert model.column_partitions_.tolist() == [[0, -1, 0]] * 8
    assert model.mutual_information("same", "x") == 0


@pytest.mark.parametrize(
    "options",
    [{"n_chains": 0}, {"n_sweeps": "many"}, {"n_sweeps": 2.5}, {"max_time": -1}, {"init": "flat"}],
)
def test_bad_options_are_named(options):
    with pytest.raises(InputError, match=next(iter(options))):
        CrossCat(**options).fit(np.eye(3))


def test_tables_with_nothing_or_too_much_to_model_are_refused():
    with pytest.raises(InputError, match="No column"):
        CrossCat().fit(np.ones((1, 3)))
    with pytest.raises(InputError, match="limit is 10,000"):
        CrossCat().fit(np.random.default_rng(0).random((3, 10_001)))


def test_plots_outline_converged_views_and_thin_their_names():
    ax = Figure().subplots()
    frame = shapes(np.random.default_rng(0)).rename({"ring_x": "$a_{b$"})
    model = CrossCat(**BRIEF).fit(frame)
    model.convergence_ = replace(model.convergence_, converged=False)
    assert not model.plot(ax=Figure().subplots()).patches
    model.convergence_ = replace(model.convergence_, converged=True)
    model.plot(ax=ax).figure.draw_without_rendering()
    assert (len(ax.patches), len(ax.get_yticks())) == (len(model.views_), 13)
    wide = Figure().subplots()
    draw_heatmap(wide, np.eye(320), [f"column {index}" for index in range(320)])
    assert 10 < len(wide.get_yticks()) < 60


@pytest.mark.usefixtures("data")
def test_the_search_frees_chains_from_their_starts():
    assert CrossCat().fit(public("titanic")).convergence_.disagreement < 0.1


@pytest.mark.usefixtures("data")
def test_dha():
    table = public("dha")
    assert strong_pairs("dha")["mean P[MI > 0]"] >= 0.95
    fits = [CrossCat(n_chains=8, init=init).fit(table) for init in ("one_view", "singletons")]
    assert difference(*fits) <= 0.1


def test_ctrl_c_stops_a_fit_between_short_legs():
    legs = []

    @contextmanager
    def interrupt(name, total):
        def advance():
            if name.startswith("Sampling"):
                legs.append(total)
                raise KeyboardInterrupt

        yield advance

    cells = planted(300, 20, seed=0)[0].cells
    with listening(interrupt), pytest.raises(KeyboardInterrupt):
        CrossCat(n_chains=2, n_sweeps=10**6, n_jobs=1).fit(cells)
    assert legs[0] > 1000
