"""What each measure of association makes of a few odd rows, of orders, and of time and units."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import crossgrain as cg
from benchmarks.groups import planted

pytestmark = pytest.mark.parametrize("source", ["correlation", "information"])


def fit(source, X, **given):
    return cg.FeatureGroups(source, n_jobs=1).fit(X, **given)


@pytest.mark.parametrize(("n_rows", "n_refusals"), [(5000, 2), (5000, 40), (300, 4)])
def test_refusals_make_no_group(source, n_rows, n_refusals):
    X = pd.DataFrame(np.random.default_rng(0).choice(["Yes", "No"], (n_rows, 6)))
    X.iloc[:n_refusals] = "Refused"
    found = fit(source, X)
    assert len(found.groups_) == 6
    assert n_refusals > 4 or found.dependence_[0, 1] < 0.2


@pytest.mark.parametrize(("n_marked", "n_groups"), [(3, 2), (12, 1)])
def test_rare_flags_are_associated_only_by_more_than_a_few_rows(source, n_marked, n_groups):
    X = np.arange(2000)[:, None].repeat(2, axis=1) < n_marked
    assert len(fit(source, X).groups_) == n_groups


def test_a_shared_code_for_missing_is_no_association(source):
    random = np.random.default_rng(0)
    X = np.where(random.random((2000, 1)) < 0.15, -200, random.normal(20, 3, (2000, 3)))
    assert len(fit(source, X).groups_) == 3


def test_an_order_gives_a_sign_and_hides_nothing(source):
    random = np.random.default_rng(0)
    level, errors = random.integers(5, size=1500), 0.3 * random.normal(size=(2, 1500))
    labels = np.array(list("abcde"))[level]
    X = {
        "grade": pl.Series(labels, dtype=pl.Enum(list("abcde"))),
        "bent": np.array([0, 1, -2, 1, 0])[level] + errors[0],
        "falling": errors[1] - level,
        "name": np.array(["ox", "ant", "yak", "bee", "cat"])[level],
    }
    found = fit(source, pl.DataFrame(X))
    assert found.ties_[0].min() > 0.8
    assert found.signs_[0].tolist() == [1, 0, -1, 0]


@pytest.mark.parametrize("kind", planted.SERIAL)
def test_unrelated_serial_columns_are_not_associated(source, kind):
    def n_alarms(n_tables, **given):
        fits = (fit(source, planted.serial(kind, seed), **given) for seed in range(n_tables))
        return sum(np.triu(found.ties_[:5, :5], 1).any() for found in fits)

    assert n_alarms(30) <= 2
    assert n_alarms(15, units=False, time=False) >= 3


@pytest.mark.parametrize("kind", ["AR(0.8)", "random walks", "a panel of walks"])
def test_related_serial_columns_are_still_found(source, kind):
    for seed in range(5):
        X = planted.serial(kind, seed)
        X = X.with_columns(x1=X["x0"] + X["x1"] / 2)
        assert fit(source, X).ties_[0, 1] > 0.5


def test_columns_that_grow_steadily_are_one_group(source):
    steps = np.random.default_rng(0).normal(1, 0.5, (20, 3))
    X = pd.DataFrame(steps.cumsum(axis=0)).add_prefix("x").assign(year=range(1990, 2010))
    assert len(fit(source, X, time="year").groups_) == 1
