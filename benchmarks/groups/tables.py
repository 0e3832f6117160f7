"""The tables of the study."""

import numpy as np
import pandas as pd

from benchmarks.groups import planted
from benchmarks.harness import DATA

# File, target, and a pattern for the columns that are identifiers or parts of the target.
REAL = {
    "gapminder": ("crosscat/gapminder.csv", "life expectancy at birth", "country$"),
    "dha": ("crosscat/dha.csv", "TTL_MDCR_SPND", "NAME|MDCR_SPND_"),
    "communities": (
        "regression/communities.csv.gz",
        "ViolentCrimesPerPop",
        "(state|county|community|communityname|fold)$",
    ),
    "residential_building": ("regression/residential_building.csv", "sale_price", "construction_"),
    "bardet": ("regression/bardet.csv", "y", "$"),
    "ames": ("regression/ames.csv", "price", "(Order|PID)$"),
}
PLANTED = ("curves", "blocks")


def read(file: str, target: str, unwanted: str) -> tuple[pd.DataFrame, np.ndarray]:
    frame = pd.read_csv(DATA / file, keep_default_na=False, na_values=["", "NaN"])
    X = frame.loc[:, ~frame.columns.str.match(unwanted)].drop(columns=target)
    return X, frame[target].to_numpy()


def load(name: str) -> tuple[pd.DataFrame, np.ndarray]:
    if name in REAL:
        X, y = read(*REAL[name])
        return X, y.astype(float)
    random = np.random.default_rng(1)
    X, labels = planted.curves(0) if name == "curves" else planted.blocks(15, 0, n_rows=600)
    relevant = labels < 2
    signal = np.nan_to_num(X[:, relevant]) @ random.uniform(0.5, 1.5, relevant.sum())
    y = signal + 0.5 * signal.std() * random.normal(size=len(X))
    return pd.DataFrame(X).add_prefix("x"), y
