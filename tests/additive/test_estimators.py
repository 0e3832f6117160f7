import io

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy.signal import lfilter
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

import crossgrain as cg
from benchmarks.additive import calibration
from crossgrain.additive import fitting, rules, terms
from crossgrain.sparse.folds import make_folds
from crossgrain.subgroups.conditions import Range

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def regressor(**parameters):
    return cg.AdditiveRegressor(None, **{"cv": 2, "n_jobs": 1} | parameters)


def classifier(**parameters):
    return cg.AdditiveClassifier(None, **{"cv": 2, "n_jobs": 1} | parameters)


def noise(n_rows, n_columns, seed=0):
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.normal(size=(n_rows, n_columns))).add_prefix("x")
    return X, random.normal(size=n_rows), random


@pytest.fixture(scope="module")
def shop():
    X, error, random = noise(2000, 5)
    X["<$town$>"] = random.choice(["north", "south", "west"], 2000)
    signal = X.x0**2 + 0.5 * X.x1 + (X["<$town$>"] == "west") + 3 * ((X.x2 > 0.5) & (X.x3 < 0))
    return X, signal, regressor().fit(X, (signal + 0.5 * error).rename("sales"))


def test_curves_lines_labels_and_rules_are_recovered(shop):
    X, signal, model = shop
    assert np.mean((model.predict(X) - signal) ** 2) < 0.1
    assert model.selected_columns_[0] == "x0"
    assert sorted(np.ravel(model.significant_groups_)) == ["<$town$>", "x0", "x1", "x2", "x3"]
    bend, line, town = (model.effects_[name] for name in ("x0", "x1", "<$town$>"))
    inner = np.abs(bend.cells) < 2
    np.testing.assert_allclose(bend.change[inner, 0], bend.cells[inner] ** 2 - 1, atol=0.2)
    np.testing.assert_allclose(np.diff(line.change[:, 0]) / np.diff(line.cells), 0.5, atol=0.05)
    assert (bend.direction, line.direction) == ("varies", "rises")
    assert town.labels[town.change.argmax()] == "west"
    rule, truth = model.rules_[0], (X.x2 > 0.5) & (X.x3 < 0)
    assert np.mean(rule.mask(X) == truth) > 0.98
    assert rule.low[0] < rule.change[0] < rule.high[0]
    assert rule.description in str(model)
    assert "x4" not in str(model)


def test_an_effect_is_the_average_change_in_the_predictions(shop):
    X, _, model = shop
    effect = model.effects_["x2"]
    means = np.array([model.predict(X.assign(x2=value)).mean() for value in effect.cells[::20]])
    np.testing.assert_allclose(np.diff(effect.change[::20, 0]), np.diff(means), atol=0.25)
    assert np.ptp(means) > 1


def test_curves_are_level_beyond_the_fitted_range(shop):
    X, _, model = shop
    np.testing.assert_allclose(*(model.predict(X.assign(x1=x)) for x in (X.x1.max(), 1e9)))


def test_a_fold_is_level_beyond_its_own_training_rows():
    X, error, random = noise(500, 1)
    X["x0"] = random.uniform(18, 79, 500)
    y = X.x0 + error
    X.loc[7, "x0"] = 430
    assert regressor().fit(X, y).cv_.predictions[7] == pytest.approx(79, abs=2)


def test_the_stated_error_is_that_of_new_rows():
    stated, found = [], []
    for seed in range(6):
        X, error, _ = noise(3200, 12, seed)
        y = X.x0 + np.sin(2 * X.x1) + error
        model = regressor(cv=5).fit(X[:200], y[:200])
        stated.append(model.cv_.error - np.mean(error[:200] ** 2))
        found.append(np.mean((model.predict(X[200:]) - y[200:]) ** 2 - error[200:] ** 2))
        assert model.cv_.error == pytest.approx(np.mean((model.cv_.predictions - y[:200]) ** 2))
    assert np.mean(stated) == pytest.approx(np.mean(found), abs=0.05)


def test_held_out_targets_do_not_reach_their_predictions(shop):
    X, signal, _ = shop
    model, test = regressor(cv=[(np.arange(1500), np.arange(1500, 2000))]), slice(1500, None)
    y = signal + noise(2000, 1, 1)[1]
    first = model.fit(X, y).cv_.predictions[test]
    second = model.fit(X, np.r_[y[:1500], y[test][::-1]]).cv_.predictions[test]
    np.testing.assert_allclose(first, second, atol=1e-6)


def test_bands_cover_the_truth():
    covered = []
    for seed in range(15):
        X, error, _ = noise(400, 2, seed)
        effect = regressor().fit(X, np.sin(2 * X.x0) + 0.5 * error).effects_["x0"]
        truth = np.sin(2 * effect.cells) - np.sin(2 * X.x0).mean()
        covered.append(effect.shares @ ((effect.low[:, 0] < truth) & (truth < effect.high[:, 0])))
    assert 0.85 < np.mean(covered) < 0.995


def test_the_band_of_a_rate_covers_the_truth_where_the_curve_crosses_the_average():
    covered = []
    for seed in range(60):
        random = np.random.default_rng(seed)
        x = random.uniform(-1, 1, 1000)
        model = cg.AdditiveRegressor(loss="poisson", cv=2, n_jobs=1)
        effect = model.fit(x[:, None], random.poisson(np.exp(2 * x))).effects_["x0"]
        truth = np.exp(2 * effect.cells) - np.exp(2 * x).mean()
        covered.append((effect.low[:, 0] < truth) & (truth < effect.high[:, 0]))
    assert np.mean(covered, axis=0).min() > 0.8


@pytest.mark.parametrize("rows", ["units", "time", "uneven noise"])
def test_bands_cover_the_truth_where_rows_are_less_evidence(rows):
    covered, units = [], np.repeat(np.arange(50), 16)
    for seed in range(25):
        x, error = both = np.random.default_rng(seed).normal(size=(2, 800))
        structure = {}
        if rows == "units":
            (x, error), structure = both[:, units], {"units": units}
        elif rows == "time":
            (x, error), structure = lfilter([0.44], [1, -0.9], both), {"time": np.arange(800)}
        else:
            error = error * x**2
        effect = regressor().fit(x[:, None], 2 * x + error, **structure).effects_["x0"]
        truth = 2 * (effect.cells - x.mean())
        covered.append(effect.shares @ ((effect.low[:, 0] < truth) & (truth < effect.high[:, 0])))
    assert np.mean(covered) > 0.88


@pytest.mark.parametrize("unit", [1e5, 1e-300])
def test_effects_that_multiply_get_the_log_link_and_still_add_up(unit):
    X, error, _ = noise(1000, 3)
    price = unit * np.exp(0.5 * X.x0 + 0.4 * X.x1)
    model = regressor().fit(X, price * np.exp(0.1 * error))
    assert model.link_ == "log"
    assert np.median(np.abs(model.predict(X) / price - 1)) < 0.03
    np.testing.assert_allclose(model.explain(X).sum(axis=1), model.predict(X))
    assert regressor().fit(X, 20 + 3 * X.x0 + 3 * X.x1 + error).link_ == "identity"


def test_straight_lines_seldom_get_an_interaction():
    count = 0
    for seed in range(10):
        X, error, random = noise(300, 10, seed)
        model = regressor().fit(X, X @ random.normal(size=10) + error)
        count += len(model.pairs_) + len(model.rules_)
    assert count <= 3


def test_a_smooth_interaction_is_a_pair_and_the_limit_holds():
    X, error, _ = noise(1000, 6)
    y = X.x1 * X.x4 + 0.5 * error
    model = regressor().fit(X, y)
    assert model.pairs_[0].name == "x1 × x4"
    assert sorted(model.significant_groups_) == [["x1"], ["x4"]]
    model = regressor(max_interactions=1).fit(X, y + X.x0 * X.x2)
    assert len(model.pairs_) + len(model.rules_) == 1


@pytest.mark.parametrize("n_classes", [2, 3])
def test_classes(n_classes):
    X, _, random = noise(1500, 3)
    X.index += 7
    scores = np.column_stack([0 * X.x0, X.x0**2 - 1, 2 * X.x1])[:, :n_classes]
    y = np.array(list("abc"))[(scores + random.gumbel(size=scores.shape)).argmax(axis=1)]
    model, truth = classifier().fit(X, y), np.exp(scores)
    assert np.abs(model.predict_proba(X) - truth / truth.sum(axis=1)[:, None]).mean() < 0.04
    assert model.explain(X).index.equals(X.index)
    if n_classes == 3:
        parts = model.explain(X, "c")
        np.testing.assert_allclose(parts.sum(axis=1), model.decision_function(X)[:, 2])
        return
    np.testing.assert_allclose(model.explain(X).sum(axis=1), model.decision_function(X))
    parts = model.explain(X, probability=True)
    np.testing.assert_allclose(parts.sum(axis=1), model.predict_proba(X)[:, 1])
    effect = model.effects_["x0"]
    expected = expit(effect.cells**2 - 1) - expit(scores[:, 1]).mean()
    assert effect.shares @ np.abs(effect.change[:, 0] - expected) < 0.03


def test_many_classes_are_fitted_about_as_well_as_by_logistic_regression():
    X, _, random = noise(3000, 4)
    y = random.integers(0, 15, 3000)
    X += random.normal(size=(15, 4))[y]
    ours, plain = (m.fit(X[:600], y[:600]) for m in (classifier(), LogisticRegression()))
    losses = [log_loss(y[600:], model.predict_proba(X[600:])) for model in (ours, plain)]
    assert losses[0] < 1.08 * losses[1]


def test_many_classes_get_an_interaction():
    X, _, random = noise(2000, 3)
    y = 2 * random.integers(0, 7, 2000) + (X.x0 * X.x1 + 0.2 * random.normal(size=2000) > 0)
    X["x2"] = y // 2 + 0.1 * X.x2
    model = classifier().fit(X, y)
    assert model.pairs_[0].name == "x0 × x1"
    assert model.cv_.error < 0.6  # Without it, each row has two classes left: ln 2 = 0.69.


def test_a_drift_in_time_does_not_hide_what_predicts_other_periods(data):
    table = cg.read_table(data / "messy" / "air_quality_semicolon.csv")
    model = cg.AdditiveRegressor(None).fit(table.drop("CO(GT)"), table["CO(GT)"])
    assert model.cv_.beats_baseline
    assert model.cv_.error < 0.3 * model.cv_.baseline_error


def test_near_twins_do_not_bend_against_each_other():
    X, error, _ = noise(2000, 3)
    X["x1"], X["x2"] = X.x0 + 0.05 * X.x1, X.x0 + 0.05 * X.x2
    model = regressor(link="identity").fit(X, np.tanh(2 * X.x0) + np.tanh(2 * X.x1) + 0.1 * error)
    assert len({term.name for term in model.predictor_.terms if term.size > 1}) == 1


def test_the_band_of_a_class_allows_for_the_others_and_stays_a_probability():
    X, _, random = noise(600, 1)
    y = (np.outer(X.x0, [0, 0, 3]) + random.gumbel(size=(600, 3))).argmax(axis=1)
    effect, shares = classifier().fit(X, y).effects_["x0"], np.bincount(y) / 600
    assert (effect.shares @ (effect.high - effect.low)).min() > 0.02
    assert -0.02 < (shares + effect.low).min() < (shares + effect.high).max() < 1.02


def test_a_rule_has_no_end_in_a_far_tail():
    X, error, _ = noise(1000, 2)
    table = regressor()._read(X, error, None, None, None).table
    conditions = [Range(table.columns[0], 0.0, None), Range(table.columns[1], -2.8, 0.0)]
    u = error + (X.x0 > 0) * (X.x1 <= 0)
    trimmed = rules._trimmed(conditions, terms.Rows.of(table), u.to_numpy(), np.ones(1000), 8)
    assert list(map(str, trimmed)) == ["x0 > 0", "x1 <= 0"]


def test_ticks_have_enough_digits_to_differ():
    X, error, random = noise(300, 1)
    X["x0"] = random.uniform(2016.2, 2017.4, 300)
    axes = regressor().fit(X, 9 * X.x0 + error).plot_effects(figure=Figure()).axes[0]
    ticks = [tick.get_text() for tick in axes.get_xticklabels()]
    assert len(set(ticks)) == len(ticks) > 2


def test_every_kind_of_column_has_its_effect():
    X, error, random = noise(3000, 1)
    grade, tools = random.integers(0, 5, 3000), random.random((3000, 4)) < 0.4
    X["when"] = pd.Timestamp("2023-01-01") + pd.to_timedelta(random.random(3000) * 700, "D")
    X["grade"] = pd.Categorical.from_codes(grade, list("vwxyz"), ordered=True)
    X["tools"] = [";".join(np.compress(row, ["R", "SQL", "Go", "C"])) or None for row in tools]
    X.loc[:199, "x0"], X.loc[200:399, "x0"] = np.nan, -999
    amount = np.select([X.x0.isna(), X.x0 == -999], [2, -2], X.x0)
    signal = amount + (X.when.dt.hour >= 17) + 0.3 * grade + tools[:, 1]
    model = regressor(column_types={"tools": "multi"}).fit(X, signal + 0.3 * error)
    assert np.mean((model.predict(X) - signal) ** 2) < 0.01
    assert model.effects_["grade"].direction == "rises"
    assert "hour(when)" in model.effects_
    assert model.feature_importances_.shape == (4,)
    model.plot_effects(figure=Figure()).savefig(io.BytesIO())


def test_weights_choose_whose_effect_counts_and_unlabelled_rows_get_no_prediction():
    X, error, _ = noise(600, 2)
    first = np.arange(600) < 300
    y = np.where(first, X.x0, -X.x0) + 0.3 * error
    y[0] = np.nan
    model = regressor().fit(X, y, np.where(first, 1, 1e-3))
    assert model.effects_["x0"].direction == "rises"
    assert np.flatnonzero(np.isnan(model.cv_.predictions)).tolist() == [0]


def test_units_keep_a_model_from_learning_who_is_who():
    X, error, random = noise(40, 20)
    units = np.arange(800) // 20
    X = X.iloc[units].assign(own=random.normal(size=800))
    y = error[units] + X.own + 0.3 * random.normal(size=800)
    model = regressor(cv=5).fit(X, y, units=units)
    assert model.significant_groups_ == [["own"]]
    assert model.cv_.error < error.var() + 0.09 + 0.5  # Half of what its own column explains.


@pytest.mark.parametrize("link", ["identity", "log"])
def test_a_long_table_is_searched_on_a_sample_and_fitted_in_pieces(link, monkeypatch):
    monkeypatch.setattr(fitting, "_SEARCH_ROWS", 500)
    monkeypatch.setattr(terms, "_ROWS_AT_ONCE", 3000)
    X, error, random = noise(20_000, 1)
    X["x0"] = random.uniform(-2, 2, 20_000)
    signal = np.exp(2 + 0.2 * X.x0) if link == "log" else X.x0
    model = regressor(link=link).fit(X, signal + error)
    assert model.cv_.n_rows < 600
    assert not np.isnan(model.cv_.predictions).any()
    assert np.mean((model.predict(X) - signal) ** 2) < 1.5e-3


@pytest.mark.parametrize(("share", "n_searches"), [(0.5, 2), (0.02, 6)])
def test_folds_share_a_search_only_on_rows_that_all_of_them_may_use(share, n_searches, monkeypatch):
    monkeypatch.setattr(fitting, "_SEARCH_ROWS", 500)
    X, _, random = noise(2000, 1)
    outcomes = classifier()._read(X, random.random(2000) < share, None, None, None).outcomes
    allowed = [np.arange(2000), *(fold.train for fold in make_folds(5, outcomes, random))]
    searches, search_of = fitting._share_searches(outcomes, allowed)
    assert len(searches) == n_searches  # The model of all rows needs every row of a rare class.
    for rows, search in zip(allowed, search_of, strict=True):
        assert set(searches[search]) <= set(rows)


def test_a_weak_signal_in_uneven_noise_beats_the_constant():
    cases = [calibration.draw("uneven noise", seed) for seed in range(8)]
    assert all(calibration.fit("additive", case, cv=2).cv_.beats_baseline for case in cases)


def test_plots_and_frames(shop):
    model = shop[2]
    figure = model.plot_effects(figure=Figure())
    assert figure.axes[0].get_ylabel() == "change in sales"
    figure.savefig(io.BytesIO(), format="svg")
    frame = model.to_frame()
    assert frame["group"].is_monotonic_increasing
    assert {"<$town$>=west", model.rules_[0].description} <= set(frame["feature"])
    with pytest.raises(cg.InputError, match="no effect of 'x9'"):
        model.plot_effects("x9")


@pytest.mark.parametrize(
    "parameters", [{"link": "log"}, {"link": "root"}, {"max_interactions": -1}, {"loss": "huber"}]
)
def test_bad_options_are_refused(parameters):
    with pytest.raises(cg.InputError, match=next(iter(parameters))):
        regressor(**parameters).fit(*noise(50, 2)[:2])
