"""What every estimator owes its users, whatever it computes."""

import copy
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone, is_classifier
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import crossgrain as cg
from tests.fixtures.models import NAMES, fit, outputs, quick_model, small_table

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

EXEMPTIONS = {
    "check_sample_weight_equivalence_on_dense_data": (
        "Weights are relative, not counts of rows: tests of significance, folds and learned "
        "groups all count the rows themselves."
    ),
    "check_sample_weight_equivalence_on_sparse_data": (
        "scikit-learn 1.6 runs it although the tags say that sparse matrices are refused."
    ),
}
TRANSFORMERS = [name for name in NAMES if hasattr(getattr(cg, name), "transform")]


@pytest.fixture(params=NAMES)
def model(request):
    return quick_model(request.param)


@pytest.fixture(scope="module", params=NAMES)
def fitted(request):
    return fit(quick_model(request.param), *small_table())


def numbers(n_rows=80):
    random = np.random.default_rng(0)
    X = random.normal(size=(n_rows, 4))
    X[:, 1] = X[:, 0] + 0.2 * X[:, 1]
    return X, 3 * X[:, 0] + 0.3 * random.normal(size=n_rows)


def findings(model, X):
    """Return what a model says of each row and pair of columns, in a form that no container has."""
    if isinstance(model, cg.CrossCat):
        return np.append(model.dependence_probability(), model.score_samples(X))
    if isinstance(model, cg.FeatureGroups):
        return np.append(model.dependence_, model.labels_)
    if isinstance(model, cg.ColumnGraph):
        return model.strengths_.ravel()
    if isinstance(model, cg.Imputer):
        return np.array(model.surprising_cells(X, significance=None)["row"], dtype=float)
    method = next(m for m in ("predict_proba", "predict", "transform") if hasattr(model, m))
    return np.asarray(getattr(model, method)(X), dtype=float)


@pytest.mark.filterwarnings("ignore")
def test_scikit_learn_checks(model):
    results = check_estimator(model, expected_failed_checks=EXEMPTIONS, on_fail=None)
    assert sum(result["status"] == "passed" for result in results) > 30
    assert {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"} == {}


def test_pipeline_and_grid_search(model):
    if isinstance(model, cg.ColumnGraph):
        pytest.skip("A graph neither predicts nor transforms.")
    steps = [StandardScaler(), model, *([Ridge()] if hasattr(model, "transform") else [])]
    pipeline = make_pipeline(*steps)
    grid = {f"{pipeline.steps[1][0]}__random_state": [0, 1]}
    search = fit(GridSearchCV(pipeline, grid, cv=2, error_score="raise"), *numbers())
    assert search.best_score_ > (-10 if isinstance(model, cg.CrossCat) else 0.4)


@pytest.mark.parametrize("name", TRANSFORMERS)
@pytest.mark.parametrize(("library", "kind"), [("pandas", pd.DataFrame), ("polars", pl.DataFrame)])
def test_set_output(name, library, kind):
    X, y = small_table()
    for data in (X, X.to_pandas(), X.select("size", "weight", "visits").to_numpy()):
        model = quick_model(name).set_output(transform=library)
        rows = model.fit_transform(data, y)
        assert isinstance(rows, kind)
        assert list(rows.columns) == list(model.get_feature_names_out()) != []
        assert len(rows) == len(X)


def test_copies_give_the_same_bits(fitted, tmp_path):
    X, y = small_table()
    expected = outputs(fitted, X)
    cg.save(fitted, path := tmp_path / "model.crossgrain")
    loaded = cg.load(path)
    cg.save(loaded, again := tmp_path / "again.crossgrain")
    assert again.read_bytes() == path.read_bytes()
    for twin in (loaded, pickle.loads(pickle.dumps(fitted)), fit(clone(loaded), X, y)):
        assert outputs(twin, X) == expected
        assert repr(twin) == repr(fitted)


def test_every_frame_gives_the_same_findings(fitted):
    X, y = small_table()
    expected = findings(fitted, X)
    plain = X.to_pandas()
    frames = [
        plain.set_axis(np.arange(len(X))[::-1]),
        plain.convert_dtypes(),
        plain.astype(object),
        plain.astype({"colour": "category"}),
        X.to_pandas(use_pyarrow_extension_array=True),
        X.cast({"colour": pl.Categorical, "visits": pl.UInt8, "day": pl.Datetime}),
    ]
    for frame in frames:
        before = copy.deepcopy(frame)
        np.testing.assert_array_equal(findings(fit(clone(fitted), frame, y), frame), expected)
        np.testing.assert_array_equal(findings(fitted, frame), expected)
        assert frame.equals(before)


def test_every_array_gives_the_same_findings(model):
    X, y = numbers()
    X[::7, 2] = np.nan
    expected = findings(fit(model, pl.DataFrame(X), y), pl.DataFrame(X))
    for array in (X, np.asfortranarray(X), np.repeat(X, 2, axis=1)[:, ::2], X.astype(object)):
        array.flags.writeable = y.flags.writeable = False
        np.testing.assert_array_equal(findings(fit(model, array, y), array), expected)


def test_columns_are_matched_by_name_and_new_labels_are_taken(fitted):
    X, _ = small_table()
    shuffled = X.select(pl.lit(1).alias("extra"), *reversed(X.columns))
    np.testing.assert_array_equal(findings(fitted, shuffled), findings(fitted, X))
    assert np.isfinite(findings(fitted, X.with_columns(colour=pl.lit("mauve")))).all()


def test_useless_columns_change_nothing(fitted):
    X, y = small_table()
    wider = X.with_columns(empty=pl.lit(None, dtype=pl.Float64), constant=7.5)
    model = fit(clone(fitted), wider, y)
    assert model.set_aside_ == {"id": "identifier", "empty": "empty", "constant": "constant"}
    for method, expected in outputs(fitted, X).items():
        if isinstance(model, cg.Imputer):
            assert outputs(model, wider)[method].items() >= expected.items()
        elif method in ("predict", "transform", "score_samples"):
            assert outputs(model, wider)[method] == expected


@pytest.mark.parametrize("case", ["one row", "two rows", "one class", "all missing", "constant"])
def test_a_degenerate_table_gives_finite_results_or_a_clear_error(model, case):
    X, y = numbers()
    X, y = {
        "one row": (X[:1], y[:1]),
        "two rows": (X[:2], y[:2]),
        "one class": (X, np.ones(len(X))),
        "all missing": (np.full_like(X, np.nan), y),
        "constant": (np.ones_like(X), y),
    }[case]
    try:
        fit(model, X, y)
    except cg.InputError as error:
        message = str(error)
    else:
        assert np.isfinite(findings(model, X)).all()
        if hasattr(model, "predict") and case != "two rows":  # There is nothing to learn.
            assert len(set(model.predict(X))) == 1
        return
    assert len(message.splitlines()) == 1


def test_one_column_is_enough(model):
    X, y = numbers()
    fit(model, X[:, :1], y)
    assert np.isfinite(findings(model, X[:, :1])).all()
    if hasattr(model, "predict"):
        classes = np.where(y > np.median(y), "high", "low")
        assert model.score(X[:, :1], classes if is_classifier(model) else y) > 0.6


def test_infinity_is_refused_by_name(model):
    X, y = numbers()
    X[5, 2] = -np.inf
    with pytest.raises(cg.InputError, match="'x2' holds infinity in row 6"):
        fit(model, X, y)


@pytest.mark.parametrize("exponent", [-300, -150, 150, 300])
def test_the_scale_of_the_columns_does_not_matter(model, exponent):
    X, y = numbers()
    expected = findings(fit(model, X, y), X)
    scaled = X * 10.0**exponent
    found = findings(fit(model, scaled, y), scaled)
    if isinstance(model, cg.CrossCat):  # A density is in the data's units.
        found[-len(X) :] += X.shape[1] * exponent * np.log(10)
    np.testing.assert_allclose(found, expected, atol=2e-3)


@pytest.mark.parametrize("exponent", [-300, 300])
@pytest.mark.parametrize("name", ["SubgroupRegressor", "GroupLassoCV", "GroupLars"])
def test_predictions_follow_the_scale_of_the_target(name, exponent):
    X, y = numbers()
    expected = quick_model(name).fit(X, y).predict(X)
    found = quick_model(name).fit(X, y * 10.0**exponent).predict(X)
    np.testing.assert_allclose(found / 10.0**exponent, expected, atol=2e-3)
