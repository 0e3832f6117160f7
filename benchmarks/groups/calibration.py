"""How often groups are recovered and models pass, and how often noise gives either.

Run `python -m benchmarks.groups.calibration [groups | threshold | null_test | noise]`.
"""

import sys
from functools import partial

import numpy as np
from sklearn.metrics import adjusted_rand_score

import crossgrain as cg
from benchmarks import tables
from benchmarks.groups import planted
from benchmarks.harness import print_table

PLANTED = {
    "10 blocks": partial(planted.blocks, 10),
    "20 blocks": partial(planted.blocks, 20),
    "questionnaire": planted.questionnaire,
    "questionnaire, 200 rows": partial(planted.questionnaire, n_rows=200),
    "questionnaire, scales correlate at 0.5": partial(planted.questionnaire, between=0.5),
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
    drawn = (planted.noise(seed, n_rows, n_columns) for seed in range(n_tables))
    return float(np.mean([len(finder.fit(X).groups_[0]) > 1 for X in drawn]))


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
    rows = [{"table": name} | {s: recovery(s, name, 20) for s in sources} for name in PLANTED]
    print_table(
        "Adjusted Rand index of 20 tables: mean / least / independent columns grouped", rows
    )
    rows = [
        {"noise": f"{n} × {p}"} | {s: grouping_rate(s, n, p, 200) for s in sources}
        for n, p in ((30, 30), (200, 15))
    ]
    print_table("Share of 200 tables of noise with a group", rows)


def threshold() -> None:
    rows = []
    for name, generate in (PLANTED | {"blocks on a faint background": planted.faint}).items():
        scores = dict.fromkeys((0.1, 0.2, 0.25, 0.3, 0.4, 0.5), 0.0)
        for X, truth in map(generate, range(5)):
            crosscat = cg.CrossCat(n_chains=4, n_sweeps=2, n_jobs=1).fit(X)
            for value in scores:
                labels = cg.FeatureGroups(crosscat, threshold=value).fit(X).labels_
                scores[value] += adjusted_rand_score(truth, labels) / 5
        rows.append({"table": name} | {f"{value}": f"{s:.2f}" for value, s in scores.items()})
    print_table("Mean adjusted Rand index of 5 tables, by threshold", rows)


def null_test() -> None:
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


def noise(n_tables: int = 1000) -> None:
    """The defaults on tables of 100 to 1,000 rows, with labels and five kinds of target."""
    claims = np.zeros(2)
    for seed in range(n_tables):
        X = tables.noise(seed)
        y = X.drop_in_place("target")
        estimator = cg.GroupLassoCV if y.dtype.is_numeric() else cg.LogisticGroupLassoCV
        model = estimator(random_state=seed, n_jobs=1).fit(X, y)
        claims += max(map(len, model.groups_)) > 1, bool(model.selected_groups_)
    shares = dict(zip(("a group", "a selection"), claims / n_tables, strict=True))
    print_table(f"Share of {n_tables:,} tables of noise with a claim", [shares])


if __name__ == "__main__":
    for part in (groups, threshold, null_test, noise):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
