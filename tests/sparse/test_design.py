import numpy as np
import pandas as pd
import pytest

from crossgrain.sparse.design import build_design, standardise
from crossgrain.table import encode, infer_table


@pytest.fixture
def frame():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "size": random.normal(5, 2, 300),
            "flag": random.integers(0, 2, 300),
            "colour": random.choice(["red", "green", "blue"], 300),
            "smoker": random.choice(["no", "yes"], 300),
            "ticked": random.choice(["x", None], 300),
            "joined": pd.Timestamp("2020-01-01")
            + pd.to_timedelta(random.integers(0, 99, 300), "D"),
        }
    )
    frame.loc[:19, "size"] = np.nan
    frame.loc[:1, "colour"] = ["white", None]
    return frame


def test_features_are_named_and_keep_the_order_of_the_columns(frame):
    features, _ = build_design(infer_table(frame), None, clip=False)
    assert [feature.name for feature in features] == [
        "size",
        "size is missing",
        "flag",
        "colour=blue",
        "colour=green",
        "colour=red",
        "colour=white",
        "smoker=yes",
        "ticked=x",
        "joined (days)",
    ]


def test_the_matrix_is_the_features_centred_and_scaled(frame):
    table, weights = infer_table(frame), np.random.default_rng(1).random(300)
    features, matrix = build_design(table, weights, clip=False)
    np.testing.assert_allclose(weights @ matrix, 0, atol=1e-9)
    for feature, scaled in zip(features, matrix.T, strict=True):
        values = feature.values(table.columns[feature.position], table.cells[feature.position])
        expected = np.nan_to_num((values - feature.mean) / feature.scale)
        np.testing.assert_allclose(scaled, expected, atol=1e-9)
    assert np.average(matrix[:, 2] ** 2, weights=weights) == pytest.approx(1)


def test_the_rare_ones_among_many_labels_share_an_indicator():
    towns = ["big"] * 99 + ["small"] * 5 + [f"hamlet {index}" for index in range(40)]
    features, _ = build_design(infer_table(pd.DataFrame({"town": towns})), None, clip=False)
    assert [f.name for f in features] == ["town=big", "town=small", "town=(40 rare labels)"]
    assert features[2].mean == pytest.approx(40 / 144)


def test_an_unseen_label_is_unknown(frame):
    table = infer_table(frame)
    blue = build_design(table, None, clip=False)[0][3]
    new = encode(frame[:3].assign(colour=["blue", "red", "mauve"]), table.schema)
    np.testing.assert_array_equal(blue.values(new.columns[2], new.cells[2]), [1, 0, np.nan])


@pytest.mark.parametrize("scale", [1e-300, 1, 1e300])
def test_any_scale_standardises(scale):
    values, out = np.array([1.0, 2, np.nan, 3, 6]), np.empty(5)
    mean, deviation = standardise(values * scale, None, out)
    assert mean / scale == pytest.approx(3)
    np.testing.assert_allclose(out * deviation / scale, [-2, -1, 0, 0, 3], atol=1e-12)


@pytest.mark.parametrize("n_rows", [50, 5000])
def test_only_a_wild_cell_is_pulled_in(n_rows):
    X = np.random.default_rng(0).lognormal(size=(n_rows, 1)).repeat(2, axis=1)
    X[-1] = X[:-1].max(), 1e12
    _, matrix = build_design(infer_table(X), None, clip=True)
    np.testing.assert_allclose(matrix[:, 1], (X[:, 0] - X[:, 0].mean()) / X[:, 0].std())
    np.testing.assert_allclose(matrix[:, 0], matrix[:, 1])
    assert X[-1, 1] == 1e12
