import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import PoissonRegressor

import crossgrain as cg

MODELS = [cg.GroupLassoCV, cg.AdditiveRegressor]


@pytest.fixture(scope="module")
def claims():
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(1500, 3)), columns=["age", "power", "size"])
    X["years"] = np.exp(0.5 * X["size"]) * random.uniform(0.5, 1.5, 1500)
    return X, random.poisson(X.years * np.exp(0.5 * X.age))


def test_a_faint_penalty_gives_plain_poisson_regression(claims):
    X, y = claims
    model = cg.GroupLasso(None, 1e-6, loss="poisson", tol=0.01).fit(X, y, exposure="years")
    plain = PoissonRegressor(alpha=0, tol=1e-9).fit(X.iloc[:, :3], y / X.years, X.years)
    np.testing.assert_allclose(model.predict(X), plain.predict(X.iloc[:, :3]), rtol=1e-3)


@pytest.mark.parametrize("estimator", MODELS)
def test_exposure_is_no_effect(claims, estimator):
    X, y = claims
    model = estimator(None, loss="poisson", n_jobs=1).fit(X, y, exposure="years")
    assert model.significant_groups_ == [["age"]]
    assert np.median(np.abs(np.log(model.predict(X)) - 0.5 * X.age)) < 0.06
    np.testing.assert_allclose(model.predict(X, "years"), model.predict(X) * X.years)
    assert np.corrcoef(model.cv_.predictions, model.predict(X, X.years))[0, 1] > 0.98
    with pytest.raises(cg.InputError, match="no exposure"):
        model.fit(X, y + 1, exposure=np.arange(1500))
    with pytest.raises(cg.InputError, match="negative"):
        model.fit(X, y - 1)
    with pytest.raises(cg.InputError, match="needs loss='poisson'"):
        model.set_params(loss="squared").fit(X, y, exposure="years")


@pytest.mark.parametrize("estimator", MODELS)
def test_survival(estimator):
    random = np.random.default_rng(0)
    X = random.normal(size=(800, 3))
    times, ends = random.exponential(np.exp(-X[:, 0])), random.exponential(np.exp(X[:, 1]))
    y = np.rec.fromarrays([times < ends, np.minimum(times, ends)], names="died,days")
    model = estimator(None, loss="cox", n_jobs=1).fit(X, y)
    assert model.significant_groups_ == [["x0"]]
    assert np.median(np.abs(np.log(model.predict(X)) - X[:, 0] + X[:, 0].mean())) < 0.12
    pairs = y.died[:, None] & (y.days[:, None] < y.days)
    risks = model.predict(X)
    assert model.score(X, y) == pytest.approx((risks[:, None] > risks)[pairs].mean(), abs=1e-3)
