"""A made-up table with a story: who leaves a gym within the year, and why."""

import numpy as np
import polars as pl
from scipy.special import expit

TITLE = "Who leaves the gym? (made-up data)"


def members(n_rows: int = 6_000) -> pl.DataFrame:
    """Members leave if they seldom come, pay by the month, live far away or meet a crowded club.

    As in a real export, one column gives the answer away, 999 stands for an unknown age, some cells
    are empty, and one fee has lost its decimal point.
    """
    random = np.random.default_rng(7)
    plan = random.choice(["monthly", "yearly", "two-year"], n_rows, p=[0.45, 0.35, 0.2])
    club = random.choice(["Centre", "Harbour", "Hillside", "Station"], n_rows)
    comes = random.choice(["morning", "midday", "evening"], n_rows, p=[0.3, 0.2, 0.5])
    age = (18 + random.gamma(3, 7, n_rows)).astype(int)
    distance = random.lognormal(1.1, 0.6, n_rows).round(1)
    keenness = random.normal(size=n_rows)
    visits = random.poisson(np.exp(1.8 + 0.6 * keenness - 0.04 * distance))
    classes = random.binomial(visits, 0.3)
    fee = np.select([plan == "monthly", plan == "yearly"], [44, 39], 35)
    fee = (fee + random.normal(0, 4, n_rows)).round(2)
    fee[1_207] = round(100 * fee[1_207])
    is_crowded = (club == "Station") & (comes == "evening")
    risk = -0.6 + 1.4 * (plan == "monthly") - 0.7 * (plan == "two-year") + 2.2 * is_crowded
    left = random.random(n_rows) < expit(risk - 1.25 * np.log1p(visits) + 0.8 * np.log(distance))
    days = np.datetime64("2025-01-01") + random.integers(0, 365, n_rows).astype("m8[D]")
    return pl.DataFrame(
        {
            "member id": 10_000 + random.permutation(n_rows),
            "age": np.where(random.random(n_rows) < 0.02, 999, age),
            "club": club,
            "plan": plan,
            "monthly fee": fee,
            "km from club": np.where(random.random(n_rows) < 0.05, np.nan, distance),
            "usual time": comes,
            "visits a month": visits,
            "classes a month": classes,
            "cafe spend": (visits * random.gamma(4, 0.6, n_rows)).round(2),
            "card returned on": np.where(left, days, np.datetime64("NaT", "D")),
            "quit": np.where(left, "yes", "no"),
        }
    ).fill_nan(None)
