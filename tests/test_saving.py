"""Saved models: the values that they may hold, damaged files, and those of every release."""

import io
import json
import zipfile
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge
from sklearn.model_selection import GroupKFold, KFold, PredefinedSplit, RepeatedKFold
from sklearn.pipeline import make_pipeline

import crossgrain as cg
from crossgrain.saving import FORMAT_VERSION
from crossgrain.table import Column, Kind
from tests.fixtures.models import NAMES, outputs, small_table

FIXTURES = Path(__file__).parent / "fixtures"
SAVED = sorted(FIXTURES.glob("format-*/*.crossgrain"))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.crossgrain"


def fitted(name, **parameters):
    return cg.load(FIXTURES / "format-1" / f"{name}.crossgrain").set_params(**parameters)


def round_trip(value, path):
    cg.save(fitted("GroupLassoCV", cv=value), path)
    return cg.load(path).cv


def rewrite(path, old, new):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    assert old in members["model.json"]
    members["model.json"] = members["model.json"].replace(old, new)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)


@pytest.mark.parametrize(
    "value",
    [
        [None, True, 10**30, 0.1 + 0.2, -0.0, 5e-324, float("inf"), float("nan"), "é\ud800"],
        {1: (2, [3]), "is": {4}, (5,): frozenset([6]), None: range(1, 9, 2)},
        [date(2024, 1, 31), datetime(2024, 1, 31, 1, tzinfo=UTC), time(1, 2), timedelta(1, 2, 3)],
        [np.float32(0.1), np.float64(0.1), np.int8(3), np.True_, np.datetime64("2024-01-31")],
        [np.str_("é"), np.str_(""), Decimal("1.50")],
        [Kind.DATE, Column("a", 0, Kind.CATEGORY, ("x", 1))],
        np.array([["a", None], [1, (2, 3)]], dtype=object),
        np.array(["a", "bc"]),
        np.empty((0, 3), dtype=np.int16),
    ],
)
def test_values_come_back_with_their_types(value, path):
    assert repr(round_trip(value, path)) == repr(value)


def test_arrays_of_any_layout(path):
    array = np.arange(24.0).reshape(4, 6)
    for layout in (array, array.T, array[::2, ::-3]):
        loaded = round_trip(layout, path)
        np.testing.assert_array_equal(loaded, layout, strict=True)
        assert loaded.flags.writeable
    assert round_trip(array.T, path).flags.f_contiguous


@pytest.mark.parametrize(
    "value",
    [
        pd.Series({"b": 1, "a": 0}, name="group"),
        pd.DataFrame([[1, 0.5], [0.5, 1]], ["a", "b"], ["a", "b"]),
        pl.Series("group", ["a", "b"]),
        pl.DataFrame({"a": [1, 0.5], "b": [0.5, 1]}, strict=False),
    ],
)
def test_frames_and_series_keep_their_labels(value, path):
    assert round_trip(value, path).equals(value)


def test_a_shared_object_stays_shared(path):
    array, groups = np.arange(3), cg.FeatureGroups()
    first, second, third, fourth = round_trip([array, groups, array, groups], path)
    assert first is third
    assert second is fourth


@pytest.mark.parametrize("make", [np.random.default_rng, np.random.RandomState])
def test_a_generator_goes_on_where_it_was(make, path):
    generator = make(1)
    generator.normal()
    assert round_trip(generator, path).normal() == generator.normal()


@pytest.mark.parametrize(
    "splitter",
    [
        KFold(3, shuffle=True, random_state=1),
        RepeatedKFold(n_splits=2, n_repeats=2, random_state=1),
        GroupKFold(2),
        PredefinedSplit([0, 0, 1, 1, -1, 0]),
    ],
)
@pytest.mark.filterwarnings("ignore:The groups parameter")
def test_splitters(splitter, path):
    def folds(cv):
        return [test.tolist() for _, test in cv.split(np.zeros(6), groups=[0, 0, 1, 1, 2, 2])]

    assert folds(round_trip(splitter, path)) == folds(splitter)


def test_frozen_groups(path):
    X, y = small_table()
    frozen = FrozenEstimator(cg.FeatureGroups("correlation").fit(X))
    cg.save(model := cg.GroupLasso(groups=frozen).fit(X, y), path)
    assert outputs(cg.load(path).fit(X, y), X) == outputs(model, X)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (make_pipeline(cg.GroupLasso()), "not a Pipeline"),
        (cg.GroupLassoCV(), "not fitted"),
        (fitted("GroupLassoCV", cv=Ridge()), "GroupLassoCV.cv: it holds a Ridge"),
        (fitted("GroupLassoCV", cv=iter([])), "GroupLassoCV.cv"),
    ],
)
def test_what_cannot_be_saved(model, message, path):
    with pytest.raises(cg.InputError, match=message):
        cg.save(model, path)
    assert not path.exists()


def test_an_interrupted_save_leaves_the_old_file(path, monkeypatch):
    def interrupt(*arguments, **options):
        raise KeyboardInterrupt

    cg.save(fitted("GroupLasso"), path)
    old = path.read_bytes()
    monkeypatch.setattr(np.lib.format, "write_array", interrupt)
    with pytest.raises(KeyboardInterrupt):
        cg.save(fitted("GroupLasso", groups=np.arange(3)), path)
    assert [file.read_bytes() for file in path.parent.iterdir()] == [old]


def test_a_cut_or_changed_file_is_refused_or_whole(path):
    cg.save(fitted("GroupLasso", groups=np.arange(3)), path)
    content = path.read_bytes()
    for index in range(0, len(content), 7):
        path.write_bytes(content[:index])
        with pytest.raises(cg.InputError, match="damaged or cut short"):
            cg.load(path)
        path.write_bytes(content[:index] + bytes([content[index] ^ 1]) + content[index + 1 :])
        try:
            groups = cg.load(path).groups
        except cg.InputError:
            continue
        assert groups.tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b'"format_version":2', b'"format_version":99', "format 99.*upgrade crossgrain"),
        (b"GroupLasso", b"pathlib.Path", "no part of a crossgrain model"),
        (b"GroupLasso", b"InputError", "no part"),
        (b"GroupLasso", b"load", "no part"),
        (b"GroupLasso", b"scikit-learn GridSearchCV", "no part"),
        (b'"n_features_in_":7', b'"n_features_in_":8', "n_features_in_ does not fit"),
        (b'"named":true', b'"named":"yes"', "named does not fit"),
    ],
)
def test_newer_formats_and_other_classes_are_refused(old, new, message, path):
    cg.save(fitted("GroupLasso"), path)
    rewrite(path, old, new)
    with pytest.raises(cg.InputError, match=message):
        cg.load(path)


def test_a_parameter_newer_than_the_file_takes_its_default(path):
    cg.save(fitted("GroupLasso", alpha=0.25), path)
    rewrite(path, b'"alpha":0.25,', b"")
    assert cg.load(path).alpha == cg.GroupLasso().alpha


def damaged_arrays(content):
    """Yield an array with one axis cut short, and one of integers with a wild index."""
    array = np.load(io.BytesIO(content))
    for axis in range(array.ndim):
        if array.shape[axis] > 1:
            yield np.delete(array, -1, axis)
    if array.dtype.kind == "i" and array.size:
        array.flat[0] = np.iinfo(array.dtype).max
        yield array


@pytest.mark.parametrize("name", NAMES)
def test_an_array_that_does_not_fit_is_refused_or_harmless(name, path):
    file = FIXTURES / f"format-{FORMAT_VERSION}" / f"{name}.crossgrain"
    rows = cg.read_table(file.parent / "rows.csv")
    with zipfile.ZipFile(file) as archive:
        members = {member: archive.read(member) for member in archive.namelist()}
    arrays = sorted(members.keys() - {"model.json"})
    for member in np.random.default_rng(0).permutation(arrays)[:40].tolist():
        for array in damaged_arrays(members[member]):
            np.save(content := io.BytesIO(), array)
            with zipfile.ZipFile(path, "w") as archive:
                for other, unchanged in members.items():
                    archive.writestr(other, content.getvalue() if other == member else unchanged)
            try:
                model = cg.load(path)
            except cg.InputError:
                continue
            assert outputs(model, rows).keys() == outputs(cg.load(file), rows).keys()


def assert_close(found, expected, rel=1e-9):
    """Compare outputs across machines. A later release may add to them."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert_close(
                found[key], value, 1e-6 if key == "score_samples" else rel
            )  # It is float32.
    elif isinstance(expected, list):
        for pair in zip(found, expected, strict=True):
            assert_close(*pair, rel)
    elif isinstance(expected, float):
        assert found == pytest.approx(expected, rel=rel, abs=1e-12)
    else:
        assert found == expected


@pytest.mark.parametrize("file", SAVED, ids=lambda file: f"{file.parent.name}-{file.stem}")
def test_the_models_of_every_release_open_and_save_again(file, path):
    expected = json.loads(file.with_suffix(".json").read_text())
    assert expected
    model, rows = cg.load(file), cg.read_table(file.parent / "rows.csv")
    assert_close(outputs(model, rows), expected)
    cg.save(model, path)
    assert_close(outputs(cg.load(path), rows), expected)
    assert b"crossgrain." not in zipfile.ZipFile(path).read("model.json")
