"""How often groups are recovered and models pass, and how often noise gives either.

Run `python -m benchmarks.groups.calibration [groups | threshold | verdict]`.
"""

import sys
from functools import partial

import numpy as np
from sklearn.metrics import adjusted_rand_score

import crossgrain as cg
from benchmarks.groups import planted
from benchmarks.harness import print_table
from crossgrain.groups.threshold import apply_threshold

PLANTED = {
    "10 blocks": partial(planted.blocks, 10),
    "20 blocks": partial(planted.blocks, 20),
    "questionnaire": planted.questionnaire,
    "questionnaire, 200 rows": partial(planted.questionnaire, n_rows=200),
    "curves": planted.curves,
}
CASES = ("numbers", "skewed numbers", "two classes", "four classes", "weights", "units")


def recovery(dependence: str, name: str, n_tables: int) -> str:
    """Word the mean and the least adjusted Rand index, and any independent columns in groups."""
    scores, strays = [], 0
    for seed in range(n_tables):
        X, truth = PLANTED[name](seed)
        labels = cg.FeatureGroups(dependence, n_jobs=1).fit(X).labels_
        scores.append(adjusted_rand_score(truth, labels))
        strays += np.sum((np.bincount(truth)[truth] == 1) & (np.bincount(labels)[labels] > 1))
    return f"{np.mean(scores):.2f} / {min(scores):.2f} / {strays}"


def grouping_rate(dependence: str, n_rows: int, n_columns: int, n_tables: int) -> float:
    """The share of tables of noise that get a group of two or more columns."""
    finder = cg.FeatureGroups(dependence, n_jobs=1)
    tables = (planted.noise(seed, n_rows, n_columns) for seed in range(n_tables))
    return float(np.mean([len(finder.fit(X).groups_[0]) > 1 for X in tables]))


def selection_rate(case: str, n_rows: int, n_columns: int, signal: float, n_tables: int) -> float:
    """The share of tables on which anything is selected. The signal is in the first column."""
    selected = 0
    for seed in range(n_tables):
        random = np.random.default_rng([seed, 1])
        X, y, options = planted.noise(seed, n_rows, n_columns), random.normal(size=n_rows), {}
        if case == "units":
            units = np.repeat(np.arange(n_rows), random.integers(1, 9, n_rows))
            X = X[units] + 0.3 * random.normal(size=(len(units), n_columns))
            y, options = y[units] + 0.3 * random.normal(size=len(units)), {"units": units}
        elif case == "weights":
            options = {"sample_weight": random.lognormal(size=n_rows)}
        y += signal * np.nan_to_num(X[:, 0])
        if case == "skewed numbers":
            y = np.exp(y / y.std())
        elif case.endswith("classes"):
            y = np.digitize(y, np.quantile(y, [0.7] if case == "two classes" else [0.4, 0.7, 0.9]))
        estimator = cg.LogisticGroupLassoCV if case.endswith("classes") else cg.GroupLassoCV
        model = estimator(np.arange(n_columns) // 3, n_jobs=1).fit(X, y, **options)
        selected += bool(model.selected_groups_)
    return selected / n_tables


def groups() -> None:
    sources = ("crosscat", "correlation")
    rows = [{"table": name} | {s: recovery(s, name, 5) for s in sources} for name in PLANTED]
    print_table("Adjusted Rand index of 5 tables: mean / least / independent columns grouped", rows)
    rows = [
        {"noise": f"{n} × {p}"} | {s: grouping_rate(s, n, p, 100) for s in sources}
        for n, p in ((30, 30), (200, 15))
    ]
    print_table("Share of 100 tables of noise with a group", rows)


def threshold() -> None:
    rows = []
    for name, generate in (PLANTED | {"blocks on a faint background": planted.faint}).items():
        scores = dict.fromkeys((0.1, 0.2, 0.25, 0.3, 0.4, 0.5), 0.0)
        for X, truth in map(generate, range(5)):
            found = cg.FeatureGroups(n_jobs=1).fit(X)
            for value in scores:
                labels = np.empty(len(truth))
                for label, members in enumerate(
                    apply_threshold(found.ties_, found.clusters_, value)
                ):
                    labels[members] = label
                scores[value] += adjusted_rand_score(truth, labels) / 5
        rows.append({"table": name} | {f"{value}": f"{s:.2f}" for value, s in scores.items()})
    print_table("Mean adjusted Rand index of 5 tables, by threshold", rows)


def verdict() -> None:
    rows = [
        {
            "target": case,
            "noise, 30 × 30": selection_rate(case, 30, 30, 0, 500),
            "noise, 300 × 15": selection_rate(case, 300, 15, 0, 500),
            "signal, 30 × 30": selection_rate(case, 30, 30, 1.5, 100),
        }
        for case in CASES
    ]
    print_table("Share of tables on which a group is selected", rows)


if __name__ == "__main__":
    for part in sys.argv[1:] or ("groups", "threshold", "verdict"):
        {"groups": groups, "threshold": threshold, "verdict": verdict}[part]()
