"""One report of each kind, made once for all the tests."""

from functools import cache

import numpy as np
import polars as pl
import pytest

import crossgrain as cg
from benchmarks.tables import customers
from crossgrain.cli.demo import members
from tests.hostile import hostile_table


def trial(n=1500):
    """An outcome of each kind, all of which depend on age; the offer works on the old alone."""
    rng = np.random.default_rng(0)
    age, arm = rng.integers(18, 80, n), rng.choice(["control", "offer"], n)
    region, years = rng.choice(["north", "south", "west"], n), rng.uniform(0.2, 3, n).round(2)
    lasts, seen = rng.exponential(np.where(age > 60, 200, 700)), rng.uniform(300, 900, n)
    return pl.DataFrame(
        {
            "age": age,
            "region": region,
            "arm": arm,
            "bought": rng.random(n) < 0.2 + 0.45 * (arm == "offer") * (age > 50),
            "years": years,
            "claims": rng.poisson(years * np.where(age < 30, 0.9, 0.3)),
            "days": np.minimum(lasts, seen).round(),
            "died": lasts < seen,
            "spend": (100 + 2 * age + 60 * (region == "west") + rng.normal(0, 30, n)).round(2),
            "band": np.array(["bronze", "gold", "iron", "tin"])[
                (age + rng.integers(0, 15, n)) // 24
            ],
        }
    )


def wide(n=120, p=300):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(n, p // 10)).repeat(10, axis=1) + 0.6 * rng.normal(size=(n, p))
    return pl.DataFrame(values, schema=[f"a rather long name of question {j}" for j in range(p)])


def damaged():
    """One of each problem: copied rows, empty and wrong cells, codes and a broken formula."""
    table = trial(900).select("age", "region", "spend", "years", "claims")
    row, rng = pl.int_range(pl.len()), np.random.default_rng(1)
    table = table.with_columns(net=rng.integers(100, 900, 900), tax=rng.integers(10, 90, 900))
    table = table.with_columns(
        gross=pl.col("net") + pl.col("tax") + 300 * row.is_in([40, 50]),
        age=pl.when(row == 11).then(430).otherwise("age"),
        years=pl.when(row % 30 == 0).then(-999).otherwise("years"),
        region=pl.when(row % 4 > 0).then("region"),
        spend=pl.when(row % 41 > 0).then("spend"),
    )
    return pl.concat([table, table.slice(100, 300)])


def _of_trial(target, *names, **roles):
    return lambda: (trial().select("age", "region", target, *names, *roles.values()), target, roles)


CASES = {
    "classes": lambda: (customers(1500), "churned", {}),
    "demo": lambda: (members(2000), "quit", {}),
    "numbers": _of_trial("spend"),
    "many classes": _of_trial("band"),
    "experiment": _of_trial("bought", treatment="arm"),
    "rate": _of_trial("claims", exposure="years"),
    "survival": _of_trial("died", duration="days"),
    "survival trial": _of_trial("died", duration="days", treatment="arm"),
    "wrong cells": lambda: (damaged(), "spend", {}),
    "comparison": None,
    "no target": lambda: (customers(600), None, {}),
    "300 columns": lambda: (wide(), None, {}),
    "hostile": lambda: (hostile_table(), "<b>target</b>", {"title": "</title><script>1</script>"}),
}


@cache
def case(name):
    """Return a table and its report."""
    if name == "comparison":
        table = trial(4000).select("age", "region", "spend")
        after = table[2000:].filter((pl.col("region") == "west") | (pl.col("age") % 2 == 0))
        after = after.with_columns(pl.col("spend") - 40 * (pl.col("age") > 60))
        return table, cg.compare(table[:2000].to_pandas(), after.to_pandas(), "spend", n_jobs=1)
    table, target, options = CASES[name]()
    return table, cg.analyze(table, target, **options, n_jobs=1)


@pytest.fixture
def table():
    return case("classes")[0]


@pytest.fixture
def report():
    return case("classes")[1]
