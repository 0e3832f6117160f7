import numpy as np
import pandas as pd
import pytest

from benchmarks.groups import planted
from crossgrain.dependence.formulas import find_formulas, formula_of_target
from crossgrain.table import encode_target, infer_table

STATED = {
    "total = a + b + c",
    "revenue = cost + profit",
    "amount = price * quantity",
    "bmi = 10000 * weight / height^2",
    "fahrenheit = 1.8 * celsius + 32",
    "leave = arrive + nights, in days",
    "end >= start",
    "zip decides city",
    "city decides state",
}


def business(n=1000, seed=0):
    r = np.random.default_rng(seed)
    X = pd.DataFrame(r.poisson([20, 35, 8], (n, 3)).astype(float), columns=list("abc"))
    X["total"] = X.sum(axis=1)
    X["revenue"] = r.lognormal(8, 1, n).round(2)
    X["cost"] = (X.revenue * r.normal(0.9, 0.1, n)).round(2)
    X["profit"] = X.revenue - X.cost
    X["price"], X["quantity"] = r.lognormal(3, 0.5, n).round(2), r.poisson(3, n)
    X["amount"] = X.price * X.quantity
    X["weight"], X["height"] = r.normal(75, 12, n).round(1), r.normal(170, 9, n).round()
    X["bmi"] = (X.weight / (X.height / 100) ** 2).round(1)
    X["celsius"] = r.normal(15, 9, n).round(1)
    X["fahrenheit"] = (X.celsius * 1.8 + 32).round(1)
    X["arrive"] = pd.Timestamp("2020") + pd.to_timedelta(r.integers(0, 900, n), unit="D")
    X["nights"] = r.integers(1, 15, n)
    X["leave"] = X.arrive + pd.to_timedelta(X.nights, unit="D")
    X["start"] = r.uniform(0, 1000, n)
    X["end"] = X.start + r.exponential(60, n)
    zips = r.integers(40, size=n)
    labels = {"zip": zips, "city": zips // 4, "state": zips // 12}
    return X.assign(**{name: [f"{name} {k}" for k in codes] for name, codes in labels.items()})


def stated(X):
    return {str(formula) for formula in find_formulas(infer_table(X))}


@pytest.mark.parametrize("n_rows", [300, 30_000])
def test_each_kind_is_found_and_nothing_else(n_rows):
    assert stated(business(n_rows)) == STATED


@pytest.mark.parametrize("seed", range(3))
def test_gaps_and_slips_hide_nothing_and_the_slips_are_named(seed):
    X, r = business(1500, seed), np.random.default_rng(9)
    X = X.mask(r.random(X.shape) < 0.15)
    slips = r.choice(np.flatnonzero(X[["a", "b", "c", "total"]].notna().all(axis=1)), 12, False)
    X.loc[slips, ["b", "bmi", "cost", "start", "celsius"]] *= 10
    X.loc[slips, "city"] = [f"city {k % 10}" for k in range(12)]
    table = infer_table(X)
    found = {str(formula): formula for formula in find_formulas(table)}
    assert set(found) == STATED
    total = found["total = a + b + c"]
    assert np.flatnonzero(total.broken(total.cells(table))).tolist() == sorted(slips)
    assert (total.columns, total.n_broken) == (["total", "a", "b", "c"], 12)


def test_each_member_is_solved_from_the_others():
    table = infer_table(business())
    for formula in find_formulas(table):
        cells = formula.cells(table)
        for index, truth in enumerate(cells):
            hidden = [*cells[:index], truth[::-1], *cells[index + 1 :]]
            solved, (low, high) = formula.solve(index, hidden), formula.bounds(index, hidden)
            decided = solved >= 0 if formula.members[index].is_labelled else ~np.isnan(solved)
            assert (
                decided.mean() > 0.9 or index or ">=" in str(formula) or "decides" in str(formula)
            )
            slack = 0.3 if "bmi" in formula.columns else 1e-9
            np.testing.assert_allclose(solved[decided], truth[decided], atol=slack * 4)
            assert ((low <= truth) & (truth <= high)).all()
            assert np.isfinite([low, high]).any() == (">=" in str(formula))


def test_long_sums_shares_and_terms_that_are_nearly_always_zero():
    r = np.random.default_rng(0)
    items = pd.DataFrame(r.integers(1, 6, (800, 20))).add_prefix("q")
    assert stated(items.assign(score=items.sum(axis=1))) == {"score = " + " + ".join(items)}
    few = items.iloc[:, :7]
    (mean,) = stated(few.assign(mean=few.mean(axis=1).round(2)))
    assert mean.count("0.1429 * ") + mean.count("0.143 * ") == 7
    shares = pd.DataFrame(100 * r.dirichlet([3, 2, 4], 500), columns=list("abc")).round(1)
    assert stated(shares) == {"a + b + c = 100"}
    X = pd.DataFrame({"a": r.integers(500, 2000, 2000), "b": r.integers(0, 900, 2000)})
    X["extra"] = r.integers(50, 500, 2000) * (r.random(2000) < 0.015)
    assert stated(X.assign(area=X.sum(axis=1))) == {"area = a + b + extra"}


def test_a_sum_is_found_among_more_columns_than_rows():
    X = np.random.default_rng(0).normal(size=(100, 600)).round(3)
    X[:, 7] = X[:, 100] + X[:, 200] - X[:, 300]
    assert [sorted(f.columns) for f in find_formulas(infer_table(X))] == [
        ["x100", "x200", "x300", "x7"]
    ]


@pytest.mark.parametrize("shape", [(5, 200), (12, 60), (30, 30), (500, 15)])
def test_noise_has_no_formula(shape):
    assert not any(stated(planted.noise(seed, *shape)) for seed in range(10))


@pytest.mark.parametrize("shift", [1, 2, 2.5, 3])
def test_close_relations_are_no_formulas(shift):
    r = np.random.default_rng(1)
    x, errors = r.normal(50, 10, 2000), r.normal(size=(5, 2000))
    kind = r.integers(5, size=2000)
    X = {
        "x": x,
        "higher": x + shift + errors[0],
        "close": x + errors[1] / 100,
        "rating": np.rint(x / 10 + errors[2] / 5),
        "again": np.rint(x / 10 + errors[3] / 5),
        "rare": errors[4] > 2.3,
        "rarer": errors[3] > 2.5,
        "kind": np.array(list("abcde"))[kind],
        "nearly": (kind < 2) | ((kind == 4) & (errors[0] > 1.4)),
    }
    assert not stated(pd.DataFrame(X))


def test_a_target_that_is_a_formula_is_exposed():
    X = business()
    for name, expected in [("cost", "cost = revenue - profit"), ("start", "None")]:
        table = infer_table(X.drop(columns=name))
        assert str(formula_of_target(table, encode_target(X[name], table))) == expected


def test_a_tendency_is_no_ordering():
    r = np.random.default_rng(0)
    X = pd.DataFrame({"cards": r.poisson(3, 9000)})
    X["accounts"] = X.cards + r.geometric(0.25, 9000) - 1
    assert [str(f) for f in find_formulas(infer_table(X))] == ["accounts >= cards"]
    X.loc[:9, "cards"] = X.accounts[:10] + 1
    assert find_formulas(infer_table(X)) == []


def test_small_slips_leave_a_tight_ordering_standing():
    r = np.random.default_rng(0)
    X = pd.DataFrame({"start": r.integers(1000, size=2000)})
    X["end"] = X.start + r.geometric(1 / 60, 2000)
    X.loc[:5, "end"] = X.start[:6] - 1
    (found,) = find_formulas(infer_table(X))
    assert (str(found), found.n_broken) == ("end >= start", 6)


def test_equal_columns_share_one_ordering():
    X = business()[["start", "end"]].assign(finish=lambda X: X.end)
    assert sum(">=" in str(f) for f in find_formulas(infer_table(X))) == 1


def test_steady_growth_is_no_power_of_the_year():
    r = np.random.default_rng(0)
    X = pd.DataFrame({"year": r.integers(1993, 1999, 2000), "real": r.normal(4000, 600, 2000)})
    X["spent"] = (X.real * (X.year / 1998) ** 49.5).round()
    assert not any("^" in str(f) for f in find_formulas(infer_table(X)))
