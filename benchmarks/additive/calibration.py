"""How often a false group is called significant, and how often a true one.

python -m benchmarks.additive.calibration [RUNS [SETTING ...]]
"""

import sys
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.signal import lfilter

import crossgrain as cg
from benchmarks.harness import DATA, print_table

SETTINGS = (
    "lines",
    "200 rows",
    "wide",
    "curves",
    "rule",
    "uneven noise",
    "classes",
    "counts",
    "survival",
    "units",
    "time",
    "real columns",
    "real columns, classes",
    "noise",
    "random walks",
)
MODELS = {
    "linear": (cg.GroupLassoCV, cg.LogisticGroupLassoCV),
    "additive": (cg.AdditiveRegressor, cg.AdditiveClassifier),
}


class Case(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    groups: np.ndarray
    truth: set[int]
    loss: str
    given: dict[str, Any]


@cache
def real_columns():
    """Thirty strongly correlated columns of a census, and the groups that they fall into."""
    frame = pd.read_csv(DATA / "regression" / "communities.csv.gz").select_dtypes(float)
    X = frame.dropna(axis=1).to_numpy()[:, :30]
    return (X - X.mean(axis=0)) / X.std(axis=0), cg.FeatureGroups("correlation").fit(X).labels_


def draw(setting, seed, n_rows=1000, n_groups=None):
    """Three groups each add 0.25 to 0.5 times the noise, through one column or through all."""
    random = np.random.default_rng(seed)
    n = {"200 rows": 200, "wide": 80, "random walks": 300}.get(setting, n_rows)
    n_groups = n_groups or (40 if setting in ("lines", "200 rows", "wide") else 10)
    groups, given, loss = np.arange(2 * n_groups) // 2, {}, "squared"

    def normal(*shape):
        values = random.normal(size=(n, *shape))
        if setting == "units":
            given["units"] = np.arange(n) // 10
            return 0.6 * values + 0.8 * random.normal(size=(n, *shape))[given["units"]]
        if setting in ("time", "random walks"):
            given["time"], memory = np.arange(n), 0.8 if setting == "time" else 1
            return lfilter([0.6], [1, -memory], values, axis=0)
        return values

    X = 0.77 * normal(n_groups)[:, groups] + 0.63 * normal(len(groups))
    if setting.startswith("real"):
        X, groups = real_columns()
        X = X[random.permutation(len(X))[:n]]
    truth = random.permutation(groups.max() + 1)[:3]
    a, b, c = (X[:, groups == group] for group in truth)
    signal = 0.25 * a[:, 0] + 0.25 * b.mean(axis=1) - 0.25 * c[:, -1]
    if setting == "curves" or setting.startswith("real"):
        signal = 0.3 * a[:, 0].clip(-3, 3) ** 2 + 0.5 * np.sin(2 * b[:, 0]) + (c[:, 0] > 0.5)
    if setting == "rule":
        signal = 1.5 * ((a[:, 0] > 0) & (b[:, 0] > 0)) + 0.25 * c[:, 0]
    signal *= {"200 rows": 2, "wide": 4, "units": 2, "time": 2}.get(setting, 1)
    if setting in ("noise", "random walks"):
        signal, truth = 0, []
    y = signal + normal() * (np.exp(X[:, 0] / 2) if setting == "uneven noise" else 1)
    if setting.endswith("classes"):
        y, loss = 2 * signal + random.logistic(size=n) > 1.5, "classes"
    elif setting == "counts":
        given["exposure"] = random.uniform(0.1, 2, n)
        y, loss = (
            random.poisson(given["exposure"] * np.exp(signal) * random.gamma(3, 1 / 2, n)),
            "poisson",
        )
    elif setting == "survival":
        times, ends = (
            random.exponential(np.exp(-signal)),
            random.exponential(2 * np.exp(X[:, 0] / 2)),
        )
        y, loss = np.column_stack([times < ends, np.minimum(times, ends)]), "cox"
    return Case(X, y, groups, set(truth), loss, given)


def fit(kind, case, **parameters):
    regressor, classifier = MODELS[kind]
    model = classifier() if case.loss == "classes" else regressor(loss=case.loss)
    model.set_params(**{"groups": case.groups, "n_jobs": 1} | parameters)
    return model.fit(case.X, case.y, **case.given)


def run(kind, case, **parameters):
    """Return whether a false group is significant, and the share of the true ones that are."""
    model = fit(kind, case, **parameters)
    found = {case.groups[int(names[0][1:])] for names in model.significant_groups_}
    return bool(found - case.truth), len(found & case.truth) / 3, model.cv_.beats_baseline


def main(n_runs=100, *settings):
    rows = []
    for setting in settings or SETTINGS:
        rows.append({"setting": setting})
        for kind in MODELS:
            runs = [run(kind, draw(setting, seed), cv=2) for seed in range(int(n_runs))]
            shares = zip(("false", "found", "beats a constant"), np.mean(runs, axis=0), strict=True)
            rows[-1] |= {f"{kind}: {what}": f"{share:.0%}" for what, share in shares}
        print(rows[-1], file=sys.stderr, flush=True)
    print_table(f"Significant groups, in {n_runs} runs", rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
