"""The tables of the study, and what is learned from their features before any target is seen."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

import crossgrain as cg
from benchmarks.groups import planted
from benchmarks.harness import DATA
from crossgrain.core.arrays import Floats, Ints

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


class Task(NamedTuple):
    """A table, and for a planted one its true groups and the columns that matter."""

    X: pd.DataFrame
    y: Floats
    true_labels: Ints | None = None
    relevant: np.ndarray | None = None


def read(file: str, target: str, unwanted: str) -> tuple[pd.DataFrame, np.ndarray]:
    frame = pd.read_csv(DATA / file, keep_default_na=False, na_values=["", "NaN"])
    X = frame.loc[:, ~frame.columns.str.match(unwanted)].drop(columns=target)
    return X, frame[target].to_numpy()


def load(name: str) -> Task:
    if name in REAL:
        X, y = read(*REAL[name])
        return Task(X, y.astype(float))
    random = np.random.default_rng(1)
    X, labels = planted.curves(0) if name == "curves" else planted.blocks(15, 0, n_rows=600)
    relevant = labels < 2
    signal = np.nan_to_num(X[:, relevant]) @ random.uniform(0.5, 1.5, relevant.sum())
    y = signal + 0.5 * signal.std() * random.normal(size=len(X))
    return Task(pd.DataFrame(X).add_prefix("x"), y, labels, relevant)


def learn(X: pd.DataFrame) -> dict[str, Any]:
    """Return each method's labels, and the table as CrossCat imputes it."""
    crosscat = cg.FeatureGroups(n_jobs=1).fit(X)
    correlation = cg.FeatureGroups("correlation").fit(X)
    tree = hierarchy.average(squareform(1 - correlation.dependence_, checks=False))
    return {
        "CrossCat": crosscat.labels_,
        "correlation": correlation.labels_,
        "hierarchical": hierarchy.fcluster(tree, 0.5, "distance"),
        "imputed": cg.CrossCat(n_jobs=1).fit(X).impute(X),
    }
