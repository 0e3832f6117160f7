import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.figure import Figure
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from crossgrain import (
    InputError,
    SubgroupClassifier,
    SubgroupDiscovery,
    SubgroupRegressor,
    subgroup_score,
)


def draw(seed, n_rows=1500):
    """A table, the rows of its one subgroup, and classes and numbers that are higher there."""
    generator = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "plan": generator.choice(["basic", "plus", "pro"], n_rows),
            "calls": generator.poisson(3, n_rows),
            "noise": generator.normal(size=n_rows),
        },
        index=np.arange(n_rows) + 100,
    )
    inside = ((X["plan"] == "plus") & (X["calls"] > 2)).to_numpy()
    classes = np.where(generator.random(n_rows) < np.where(inside, 0.8, 0.2), "left", "stayed")
    return X, inside, classes, 10 + 2 * inside + generator.normal(size=n_rows)


X, INSIDE, CLASSES, NUMBERS = draw(0)
TRUTH = "plan = 'plus' and calls > 2"


def descriptions(found):
    return [subgroup.description for subgroup in found.subgroups_]


def test_a_class_finding_states_what_was_counted():
    (subgroup,) = SubgroupDiscovery().fit(X, CLASSES).subgroups_
    left = CLASSES == "left"
    assert (subgroup.description, subgroup.size) == (TRUTH, INSIDE.sum())
    assert subgroup.summary.classes[subgroup.summary.focus] == "left"
    assert subgroup.summary.headline()[:2] == pytest.approx((left[INSIDE].mean(), left.mean()))
    counts = [left[INSIDE].sum(), (~left[INSIDE]).sum()]
    assert subgroup.score == pytest.approx(subgroup_score(counts, [left.mean(), 1 - left.mean()]))


@pytest.mark.parametrize("scale", [1e-300, 1, 1e300])
def test_a_numeric_finding_is_in_the_targets_units(scale):
    (subgroup,) = SubgroupDiscovery().fit(X, NUMBERS * scale).subgroups_
    summary, values = subgroup.summary, NUMBERS[INSIDE]
    assert (subgroup.description, summary.shift) == (TRUTH, "higher")
    figures = np.array([summary.mean, summary.median, summary.spread, summary.reference]) / scale
    assert figures == pytest.approx(
        [values.mean(), np.median(values), values.std(), NUMBERS.mean()]
    )
    assert (summary.high - summary.low) / scale == pytest.approx(
        2 * 1.97 * values.std(ddof=1) / np.sqrt(len(values)), rel=0.01
    )


def test_a_change_of_spread_is_named_and_has_no_direction():
    y = np.random.default_rng(1).normal(size=len(X)) * (1 + 2 * INSIDE)
    summary = SubgroupDiscovery().fit(X, y).subgroups_[0].summary
    assert (summary.shift, summary.spread_change) == (None, "wider")
    assert SubgroupDiscovery(direction="higher").fit(X, y).subgroups_ == []


def test_a_change_of_shape_names_the_values_in_excess():
    noise = NUMBERS - 10 - 2 * INSIDE
    y = np.where(INSIDE, np.sign(noise) * 1.2 + noise / 20, noise)
    summary = SubgroupDiscovery().fit(X, y).subgroups_[0].summary
    assert (summary.shift, summary.spread_change) == (None, None)
    low, high, share, reference = summary.band
    within = (y > (-np.inf if low is None else low)) & (y <= (np.inf if high is None else high))
    assert (share, reference) == pytest.approx((within[INSIDE].mean(), within.mean()))
    assert share > 1.5 * reference
    assert str(summary.band) in str(summary)


def test_a_class_that_changes_more_than_the_focus_is_named_too():
    y = np.where(INSIDE, np.arange(len(X)) % 4, 4)
    summary = SubgroupDiscovery().fit(X, y).subgroups_[0].summary
    assert summary.named_classes()[1:] == [4]
    assert "; 0% in class 4, against" in str(summary)


@pytest.mark.parametrize("y", [CLASSES == "left", NUMBERS])
def test_the_rows_in_no_subgroup_are_summarised(y):
    found = SubgroupDiscovery().fit(X, y)
    summary = found.remainder_.summary
    assert found.remainder_.n_known == (~INSIDE).sum()
    assert (summary.shares[1] if y.dtype == bool else summary.mean) == pytest.approx(
        y[~INSIDE].mean()
    )
    assert str(found).endswith(str(summary))


@pytest.mark.parametrize("selection", ["diverse", "top"])
@pytest.mark.parametrize("significance", [0.05, None])
def test_direction_and_target_class_keep_one_side(selection, significance):
    options = {"selection": selection, "significance": significance}
    lower = SubgroupDiscovery(direction="lower", **options).fit(X, NUMBERS).to_frame()
    stayed = SubgroupDiscovery(target_class="stayed", **options).fit(X, CLASSES).to_frame()
    assert len(lower) > 0 < len(stayed)
    assert (lower["observed"] < lower["reference"]).all()
    assert (stayed["observed"] > stayed["reference"]).all()


def test_every_container_gives_the_same_findings_and_gets_its_own_back():
    expected = SubgroupDiscovery().fit(X, CLASSES)
    assert expected.transform(X).equals(pd.DataFrame({TRUTH: INSIDE}, index=X.index))
    polars = SubgroupDiscovery().fit(pl.from_pandas(X), pl.Series(CLASSES))
    assert polars.to_frame().to_dicts() == expected.to_frame().to_dict("records")
    assert polars.transform(pl.from_pandas(X[["calls", "plan"]]))[TRUTH].to_list() == list(INSIDE)
    array = SubgroupDiscovery().fit(X.to_numpy(), CLASSES)
    assert (array.transform(X.to_numpy()) == INSIDE[:, None]).all()


def test_weights_are_relative():
    weights = np.random.default_rng(0).lognormal(size=len(X))
    one, ten = (SubgroupDiscovery().fit(X, NUMBERS, w).to_frame() for w in (weights, 10 * weights))
    assert one["weight"][0] == pytest.approx(weights[INSIDE].sum())
    pd.testing.assert_frame_equal(
        one.assign(weight=10 * one["weight"], excess=10 * one["excess"]), ten
    )


def test_counts_equal_repeated_rows():
    counts = np.random.default_rng(0).integers(4, size=len(X))
    rows = np.repeat(np.arange(len(X)), counts)
    options = {"selection": "top", "significance": None, "min_support": 50}
    counted = SubgroupDiscovery(weights="counts", **options).fit(X, CLASSES, counts).to_frame()
    repeated = SubgroupDiscovery(**options).fit(X.iloc[rows], CLASSES[rows]).to_frame()
    sizes = ["size", "n_known"]
    pd.testing.assert_frame_equal(counted.drop(columns=sizes), repeated.drop(columns=sizes))


def test_rows_without_a_target_count_only_in_size():
    known = np.arange(len(X)) % 4 > 0
    partly = SubgroupDiscovery().fit(X, np.where(known, NUMBERS, np.nan)).to_frame()
    dropped = SubgroupDiscovery().fit(X[known], NUMBERS[known]).to_frame()
    pd.testing.assert_frame_equal(partly, dropped.assign(size=INSIDE.sum()))


def test_support_limits_hold():
    found = SubgroupDiscovery(min_support=40, max_support=0.1).fit(X, CLASSES)
    assert found.subgroups_
    assert all(40 <= subgroup.size <= 150 for subgroup in found.subgroups_)


@pytest.mark.parametrize("which", [2, 3])
def test_evaluate_tells_what_held(which):
    found, new = SubgroupDiscovery().fit(X, draw(0)[which]), draw(1)
    again = found.evaluate(new[0], new[which])
    assert (again["held"].tolist(), again["size"].tolist()) == ([True], [new[1].sum()])
    assert not found.evaluate(new[0], new[which][::-1])["held"].any()
    reversed_target = -new[3] if which == 3 else np.where(new[2] == "left", "stayed", "left")
    assert not found.evaluate(new[0], reversed_target)["held"].any()
    absent = found.evaluate(new[0][~new[1]], new[which][~new[1]])
    assert (absent["held"].tolist(), absent["size"].tolist()) == ([False], [0])


def test_predictors_use_the_smoothed_distributions():
    left = CLASSES == "left"
    classifier = SubgroupClassifier().fit(X, CLASSES)
    smoothed = (left[INSIDE].sum() + 1) / (INSIDE.sum() + 2)
    assert classifier.predict_proba(X)[INSIDE, 0] == pytest.approx(smoothed)
    assert (classifier.predict(X) == np.where(INSIDE, "left", "stayed")).all()
    predicted = SubgroupRegressor().fit(X, NUMBERS).predict(X)
    assert predicted == pytest.approx(
        np.where(INSIDE, NUMBERS[INSIDE].mean(), NUMBERS[~INSIDE].mean()), abs=0.01
    )


def test_a_classifier_with_a_target_class_predicts_every_class():
    y = np.where((CLASSES == "stayed") & (np.arange(len(X)) % 3 == 0), "paused", CLASSES)
    classifier = SubgroupClassifier(target_class="left").fit(X, y)
    assert classifier.classes_.tolist() == ["left", "paused", "stayed"]
    assert classifier.predict_proba(X[INSIDE])[0] == pytest.approx([0.8, 0.07, 0.13], abs=0.05)


def test_pipelines_and_pickles():
    pipeline = make_pipeline(SubgroupDiscovery(), LogisticRegression()).set_output(
        transform="polars"
    )
    assert pickle.loads(pickle.dumps(pipeline.fit(X, CLASSES))).score(X, CLASSES) > 0.75


@pytest.mark.parametrize("selection", ["diverse", "top"])
@pytest.mark.parametrize(
    ("table", "y"),
    [
        (X[:1], NUMBERS[:1]),
        (X[:2], NUMBERS[:2]),
        (X, np.full(len(X), "same")),
        (X.assign(plan=None, calls=1, noise=np.nan), CLASSES),
    ],
)
def test_degenerate_tables_give_no_findings(table, y, selection):
    found = SubgroupDiscovery(selection=selection).fit(table, y)
    assert found.subgroups_ == []
    assert found.transform(table).shape == (len(table), 0)
    assert len(found.to_frame()) == len(found.evaluate(table, y)) == 0
    assert found.plot(Figure().subplots()).texts


@pytest.mark.parametrize(
    ("parameters", "arguments", "message"),
    [
        ({"measure": "lift"}, {}, "measure must be"),
        ({"max_depth": 0}, {}, "max_depth must be"),
        ({"cut_points": "some"}, {}, "cut_points must be"),
        ({"significance": 5}, {}, "significance must be"),
        ({"prior": [1, 2, 3]}, {}, "prior must be"),
        ({"min_support": 9, "max_support": 3}, {}, "above max_support"),
        ({"target_class": "Left"}, {}, "Did you mean 'left'"),
        ({"direction": "higher", "target_type": "class"}, {}, "use target_class"),
        ({"reference": {"left": 0.5, "stayed": 0.6}}, {}, "add up to 1"),
        ({}, {"baseline": np.full(len(X), 2.0)}, "row 1 is not a probability"),
        ({}, {"baseline": np.ones((len(X), 3))}, "must have shape"),
        ({"reference": {"left": 0.5, "stayed": 0.5}}, {"baseline": X["noise"]}, "not both"),
    ],
)
def test_bad_options_are_named(parameters, arguments, message):
    with pytest.raises(InputError, match=message):
        SubgroupDiscovery(**parameters).fit(X, CLASSES, **arguments)


@pytest.mark.parametrize("y", [CLASSES, NUMBERS])
def test_users_text_stays_text(y):
    table = X.rename(columns={"plan": "</table>$a_{b$\x1b[31m"})
    found = SubgroupDiscovery().fit(table, y)
    assert "\x1b" not in str(found)
    assert found._repr_html_().count("</table>") == 1
    for plot in (found.plot, found.plot_overlap):
        figure = Figure()
        assert r"\$a_{b\$" in plot(figure.subplots()).get_yticklabels()[0].get_text()
        figure.draw_without_rendering()


@pytest.mark.parametrize("form", ["vector", "sorted", "named"])
def test_a_baseline_is_read_in_sorted_order_whatever_the_targets_own(form):
    y, left = pd.Categorical(CLASSES, ["stayed", "left"], ordered=True), np.where(INSIDE, 0.8, 0.2)
    baseline = {
        "vector": 1 - left,
        "sorted": np.c_[left, 1 - left],
        "named": pd.DataFrame({"stayed": 1 - left, "left": left}),
    }[form]
    found = SubgroupDiscovery().fit(X, y, baseline=baseline)
    assert found.subgroups_ == []
    assert found.reference_.reference == pytest.approx(found.reference_.shares, abs=0.03)


def test_intervals_widen_when_a_units_rows_are_alike():
    units = np.arange(len(X)).repeat(5)
    once = SubgroupDiscovery().fit(X, CLASSES).subgroups_[0].summary.headline()
    copies = SubgroupDiscovery().fit(X.iloc[units], CLASSES[units], units=units)
    assert copies.subgroups_[0].summary.headline() == pytest.approx(once, abs=0.003)
