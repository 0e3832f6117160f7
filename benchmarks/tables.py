"""Generated tables for the benchmarks and tests that run the whole product."""

from datetime import date, timedelta

import numpy as np
import polars as pl


def customers(n_rows: int, seed: int = 0) -> pl.DataFrame:
    """Customers with one of everything that a report should find.

    Churn is high on a monthly plan with many calls, and rises with spending. The three spending
    columns are a group; `north` and `east` lie on a ring; `cancelled_on` gives the target away;
    and the row at index 7 has a `spend_total` that its other spending contradicts.
    """
    rng = np.random.default_rng(seed)
    wealth, angle = rng.normal(size=n_rows), rng.uniform(0, 2 * np.pi, n_rows)
    wealth[7] = -1.5
    spend = 50 + 10 * (wealth + 0.25 * rng.normal(size=(3, n_rows)))
    spend[2, 7] = 75
    plan, calls = rng.choice(["monthly", "yearly", "trial"], n_rows), rng.poisson(2.5, n_rows)
    odds = np.exp(-2 + 0.8 * wealth + 3.5 * ((plan == "monthly") & (calls >= 3)))
    churned = rng.random(n_rows) < odds / (1 + odds)
    days = rng.integers(0, 365, n_rows).tolist()
    return pl.DataFrame(
        {
            "customer_id": rng.permutation(n_rows) + 1000,
            "plan": plan,
            "calls": calls,
            "spend_web": spend[0].round(2),
            "spend_app": spend[1].round(2),
            "spend_total": spend[2].round(2),
            "north": (np.sin(angle) + 0.05 * rng.normal(size=n_rows)).round(3),
            "east": (np.cos(angle) + 0.05 * rng.normal(size=n_rows)).round(3),
            "age": np.where(rng.random(n_rows) < 0.1, np.nan, rng.integers(18, 80, n_rows)),
            "cancelled_on": [
                date(2024, 1, 1) + timedelta(day) if left else None
                for day, left in zip(days, churned, strict=True)
            ],
            "churned": np.where(churned, "yes", "no"),
        }
    ).with_columns(pl.col("age").fill_nan(None).cast(pl.Int64))


def noise(seed: int) -> pl.DataFrame:
    """Independent columns of many shapes. The size and the kind of `target` follow the seed."""
    rng = np.random.default_rng(seed)
    n = (100, 300, 1000)[seed % 3]
    shapes = [
        lambda: rng.normal(size=n),
        lambda: rng.lognormal(size=n),
        lambda: rng.poisson(3, n),
        lambda: rng.choice(["a", "b", "c", "d"], n, p=[0.5, 0.3, 0.15, 0.05]),
        lambda: rng.random(n) < 0.3,
        lambda: rng.exponential(size=n) * (rng.random(n) < 0.3),
        lambda: np.where(rng.random(n) < 0.2, np.nan, rng.uniform(size=n)),
    ]
    columns = {f"noise {j}": shapes[j % len(shapes)]() for j in range(14)}
    return pl.DataFrame(columns | {"target": shapes[seed % 5]()})


def factors(n_rows: int, n_columns: int, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Numbers in correlated blocks of five, and a target with a slope and a subgroup in it."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n_rows, n_columns))
    for start in range(0, n_columns, 5):
        X[:, start : start + 5] += rng.standard_normal((n_rows, 1))
    y = 0.3 * X[:, 0] + ((X[:, 5] > 0.7) & (X[:, -1] < 0)) + rng.standard_normal(n_rows)
    return X, y
