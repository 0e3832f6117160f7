"""How often the default search is wrong: on noise, on planted subgroups, and in its intervals.

python -m benchmarks.subgroups.calibration [RUNS [PART ...]]

The parts are false_alarms, dependence, periods, power, recovery, intervals and interactions.
"""

import sys
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.special import expit
from scipy.stats import pearsonr

from benchmarks.harness import print_table
from benchmarks.subgroups.tables import jaccard, mixed_noise, planted
from crossgrain import SubgroupDiscovery

# The defaults, but for the proof of each search, which takes most of the time.
search = partial(SubgroupDiscovery, effort=0.02, n_jobs=1)

# Each turns a standard normal into a target.
TARGETS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "two classes": lambda z: z > 0.5,
    "rare class": lambda z: z > 1.75,
    "four classes": lambda z: np.array(list("abcd"))[np.digitize(z, [-0.3, 0.6, 1.5])],
    "Gaussian": lambda z: z,
    "lognormal": lambda z: np.exp(1.2 * z),
    "heavily tied": lambda z: np.round(np.clip(z, -1, 2)) * 2.5,
    "70% zeros": lambda z: np.where(z > 0.524, np.exp(z), 0.0),
}
SETTINGS = ("plain", "weights", "baseline", "panel", "all three")
# The rows, whether the column has two arms, and the target at a column x and a strength s.
EFFECTS: dict[str, tuple[int, bool, Callable]] = {
    "shift": (200, True, lambda g, x, s: 0.6 * s * x + g.normal(size=len(x))),
    "trend": (200, False, lambda g, x, s: 0.3 * s * x + g.normal(size=len(x))),
    "rating": (
        300,
        True,
        lambda g, x, s: np.round(g.normal(4 + 0.65 * s * x, 1.3)).clip(1, 7),
    ),
    "count": (500, True, lambda g, x, s: g.poisson(0.7 * 1.5 ** (s * x))),
    "skewed amount": (200, True, lambda g, x, s: g.lognormal(0.6 * s * x)),
    "two classes, two arms": (500, True, lambda g, x, s: g.random(len(x)) < 0.25 + 0.18 * s * x),
    "two classes, a trend": (500, False, lambda g, x, s: g.random(len(x)) < expit(0.4 * s * x - 1)),
}
DEPENDENCE = ("AR(0.8)", "random walks", "40 clinics", "a panel")
# Series of days, from white noise z: those that only wander, and those with a course to find.
WANDERING: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "60 days of a random walk": lambda z: z[:60].cumsum(),
    "ten years of a random walk": lambda z: z.cumsum(),
    "AR(0.95)": lambda z: lfilter([1], [1, -0.95], z)[-400:],
    "a price": lambda z: np.exp(z[:400].cumsum() / 20),
    "a random walk under noise": lambda z: z[:400].cumsum() + 8 * z[-400:],
    "whether that is above its median": lambda z: (
        (y := z[:400].cumsum() + 8 * z[-400:]) > np.median(y)
    ),
}
DAYS = np.arange(400)
COURSES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "a step of 0.6 deviations": lambda z: z[:400] + 0.6 * (DAYS > 150),
    "80 days that are higher by 1": lambda z: z[:400] + (abs(DAYS - 190) < 40),
    "a trend of 1 in all": lambda z: z[:400] + DAYS / 400,
    "a season of ±3, seen once": lambda z: z[:400] + 3 * np.sin(DAYS / 58),
    "two Decembers that are higher by 1": lambda z: z[:730] + (np.arange(730) % 365 > 334),
    "a step of 2 in AR(0.8)": lambda z: lfilter([0.6], [1, -0.8], z)[-400:] + 2 * (DAYS > 150),
}
INTERACTIONS = ("numbers add", "log-odds add", "shares add", "numbers interact", "classes interact")


def null_problem(target: str, setting: str, seed: int, n_rows: int = 500):
    """A table, a target and the arguments of `fit`, with nothing to find."""
    generator, make = np.random.default_rng(seed), TARGETS[target]
    X, noise = mixed_noise(generator, n_rows, 10), generator.normal(size=n_rows)
    effect, arguments = np.zeros(n_rows), {}
    if setting in ("panel", "all three"):  # Half of the columns and of the noise are the unit's.
        units = arguments["units"] = np.arange(n_rows) // 10
        X = pd.concat([X.iloc[10 * units, :5].reset_index(drop=True), X.iloc[:, 5:]], axis=1)
        noise = (noise + generator.normal(size=n_rows)[units]) / np.sqrt(2)
    if setting in ("baseline", "all three"):
        effect = 0.6 * X["noise0"].to_numpy() + 0.8 * (X["noise6"] == "a").to_numpy() - 0.3
        draws = make(effect[:, None] + np.sort(generator.normal(size=20_000))[5::10])
        if draws.dtype.kind == "f":
            arguments["baseline"] = draws.mean(axis=1)
        else:
            shares = [(draws == label).mean(axis=1) for label in np.unique(draws)]
            arguments["baseline"] = np.stack(shares, axis=1)
    y = make(effect + noise)
    if setting in ("weights", "all three"):  # They follow a column, and in odd runs the target.
        weights = generator.lognormal(size=n_rows) * np.where(X["noise4"], 3, 1)
        follows_target = setting == "weights" and seed % 2
        arguments["sample_weight"] = weights * np.where((noise > 0.5) & follows_target, 4, 1)
    return X, y, arguments


def false_alarm_rate(target: str, setting: str, runs: int, first: int = 0) -> float:
    alarms = 0
    for seed in range(first, first + runs):
        X, y, arguments = null_problem(target, setting, seed)
        target_type = "number" if y.dtype.kind == "f" else "class"
        found = search(target_type=target_type, random_state=seed)
        alarms += bool(found.fit(X, y, **arguments).subgroups_)
    return alarms / runs


def dependent_problem(kind: str, seed: int, effect: float = 0.0):
    """Five columns and a target that follow time or units, each on its own, and a plain column."""
    generator = np.random.default_rng(seed)
    if kind == "40 clinics":
        clinics = np.arange(1000) // 25
        series, roles = (
            generator.normal(size=(40, 6))[clinics],
            {"clinic": [f"C{c}" for c in clinics]},
        )
        series[:, 5] = series[:, 5] / 2 + generator.normal(size=1000)
    else:
        n_units, n_days = (20, 40) if kind == "a panel" else (1, 400)
        steps = generator.normal(size=(n_units, 100 + n_days, 6))
        memory = {"AR(0.8)": 0.8, "random walks": 1.0, "a panel": 0.95}[kind]
        series = lfilter([1], [1, -memory], steps, axis=1)[:, 100:].reshape(-1, 6)
        roles = {"day": np.tile(pd.date_range("2020-01-01", periods=n_days), n_units)}
        if n_units > 1:
            roles["store_id"] = np.repeat([f"S{unit}" for unit in range(n_units)], n_days)
    plain = generator.normal(size=len(series))
    y = series[:, 5] + effect * series[:, 5].std() * (plain > 0.5)
    return pd.DataFrame(series[:, :5]).add_prefix("x").assign(plain=plain, **roles), y


def named_columns(kind: str, seed: int, effect: float = 0.0) -> set[str]:
    """The columns that the default search names, when it must find the units and the time."""
    found = search().fit(*dependent_problem(kind, seed, effect)).subgroups_
    return {part.column.source for subgroup in found for part in subgroup.conditions}


def finds_period(series: str, seed: int) -> bool:
    generator = np.random.default_rng(seed)
    y = (WANDERING | COURSES)[series](generator.normal(size=3650))
    X = mixed_noise(generator, len(y), 2).assign(day=pd.date_range("2020-01-01", periods=len(y)))
    return any("day" in found.description for found in search(top_k=1).fit(X, y).subgroups_)


def detections(effect: str, strength: float, runs: int) -> tuple[int, int]:
    """How often the search, and a t-test corrected for ten columns, find one column's effect."""
    (n_rows, has_arms, draw), ours, theirs = EFFECTS[effect], 0, 0
    for seed in range(runs):
        generator = np.random.default_rng(seed)
        X = generator.normal(size=(n_rows, 10))
        X[:, 0] = X[:, 0] > 0 if has_arms else X[:, 0]
        y = draw(generator, X[:, 0], strength)
        found = search().fit(X, y).subgroups_
        ours += any("x0" in subgroup.description for subgroup in found)
        theirs += 10 * pearsonr(X[:, 0], y.astype(float)).pvalue < 0.05
    return ours, int(theirs)


def recovery(seed: int) -> dict[str, float]:
    generator = np.random.default_rng(seed)
    X, y, first, second = planted(generator)
    found = search().fit(X, y).subgroups_
    spread = search().fit(X, generator.normal(size=len(y)) * (1 + 2 * first))

    def best(subgroups: list, truth: np.ndarray) -> float:
        return max((jaccard(subgroup.mask(X), truth) for subgroup in subgroups), default=0)

    return {
        "set and threshold at Jaccard ≥ 0.9": best(found, first) >= 0.9,
        '"is missing" at Jaccard ≥ 0.9': best(found, second) >= 0.9,
        "at most four findings": len(found) <= 4,
        "a noise column in a description": any("noise" in s.description for s in found),
        "tripled spread at Jaccard ≥ 0.85": best(spread.subgroups_, first) >= 0.85,
    }


def power(depth: int, runs: int, n_rows: int = 1000) -> float:
    """How often a tenth of the rows at a rate of 0.4, 0.45 or 0.5, against 0.2, gives a finding."""
    found = 0
    for seed in range(runs):
        generator = np.random.default_rng(seed)
        X = generator.random((n_rows, 10))
        inside = (X[:, :depth] < 0.1 ** (1 / depth)).all(axis=1)
        y = generator.random(n_rows) < np.where(inside, 0.4 + 0.05 * (depth - 1), 0.2)
        found += bool(search().fit(X, y).subgroups_)
    return found / runs


def interval_trials(
    kind: str, seed: int, n_rows: int = 1000
) -> list[tuple[bool, bool, float, float]]:
    """For each finding: whether its interval, and the usual one, covers; and the two errors.

    Effects run from too weak to find up to plain, and half of them have no sharp edge. Errors are
    measured away from the reference, in units of the usual standard error.
    """
    generator = np.random.default_rng(seed)
    X = mixed_noise(generator, 30 * n_rows, 10)
    shape = expit(2 * X["noise0"] - 1) if seed % 2 else (X["noise0"] > 0.4) & (X["noise1"] != "a")
    effect = generator.uniform(0.2, 1.2) * shape.to_numpy(float)
    noise, arguments = generator.normal(size=len(X)), {}
    if kind == "weighted":
        arguments["sample_weight"] = generator.lognormal(0, 0.7, n_rows)
    if kind == "panel":  # Five rows to a unit, which has the columns and half of the noise.
        units = np.arange(len(X)) // 5
        X, effect = X.iloc[units], effect[units]
        noise, arguments["units"] = (noise + noise[::-1][units]) / np.sqrt(2), units[:n_rows]
    truth, y = effect, effect + noise
    if kind == "classes":
        truth = expit(1.5 * effect - 1.2)
        y = generator.random(len(X)) < truth
    elif kind == "lognormal":
        truth, y = np.exp(effect + 0.5), np.exp(y)
    trials = []
    found = search().fit(X[:n_rows], y[:n_rows], **arguments)
    for subgroup in found.subgroups_:
        rows, figures = subgroup.mask(X), subgroup.summary.headline()
        true = truth[rows].mean()
        true = 1 - true if kind == "classes" and subgroup.summary.focus == 0 else true
        error = max(y[:n_rows][rows[:n_rows]].std(), 0.1) / np.sqrt(subgroup.size)
        away = np.sign(figures.observed - figures.reference) / error
        raw, adjusted = (figures.observed - true) * away, (figures.estimate - true) * away
        trials.append((figures.low <= true <= figures.high, abs(raw) <= 1.96, raw, adjusted))
    return trials


def is_called_interaction(kind: str, seed: int, n_rows: int = 3000) -> bool | None:
    """Whether a finding on two columns is an interaction, or None if there is no such finding."""
    generator = np.random.default_rng(seed)
    X = pd.DataFrame(generator.normal(size=(n_rows, 3))).add_prefix("x")
    X["x1"] = generator.choice(["drug", "placebo"], n_rows)
    arm, x = (X["x1"] == "drug").to_numpy(), X["x0"].to_numpy()
    y = {
        "numbers add": arm + x + generator.normal(size=n_rows),
        "log-odds add": generator.random(n_rows) < expit(1.5 * arm + x - 2),
        "shares add": generator.random(n_rows) < 0.05 + 0.3 * arm + 0.3 * (x > 0),
        "numbers interact": arm * (x > 0) + generator.normal(size=n_rows),
        "classes interact": generator.random(n_rows) < 0.15 + 0.4 * arm * (x > 0),
    }[kind]
    pairs = [s.interaction for s in search().fit(X, y).subgroups_ if len(s.conditions) > 1]
    return pairs[0] if pairs else None


def print_interactions(runs: int) -> None:
    rows = []
    for kind in INTERACTIONS:
        calls = [is_called_interaction(kind, seed) for seed in range(runs // 4)]
        found = len(calls) - calls.count(None)
        rows.append({"effects": kind, "called an interaction": f"{calls.count(True)} of {found}"})
    print_table("The first finding on two columns", rows)


def print_false_alarms(runs: int) -> None:
    rows = [
        {"target": target}
        | {s: f"{false_alarm_rate(target, s, runs, runs * index):.1%}" for s in SETTINGS}
        for index, target in enumerate(TARGETS)
    ]
    print_table(f"Runs that report anything when there is nothing, of {runs}", rows)


def print_dependence(runs: int) -> None:
    rows = []
    for kind in DEPENDENCE:
        named = [named_columns(kind, seed) for seed in range(runs)]
        real = ["plain" in named_columns(kind, seed, 0.7) for seed in range(runs // 4)]
        shares = {
            "anything": np.mean(list(map(bool, named))),
            "a column": np.mean([bool(columns - {"day"}) for columns in named]),
            "a period": np.mean(["day" in columns for columns in named]),
            "a real effect": np.mean(real),
        }
        rows.append({"rows": kind} | {name: f"{share:.1%}" for name, share in shares.items()})
    print_table(f"What is reported on dependent rows, in {runs} runs", rows)


def print_periods(runs: int) -> None:
    rates = {
        name: np.mean([finds_period(name, s) for s in range(runs // 2)])
        for name in WANDERING | COURSES
    }
    rows = [{"series": name, "a period is named": f"{rate:.0%}"} for name, rate in rates.items()]
    print_table(f"Periods, in {runs // 2} runs", rows)


def print_power(runs: int) -> None:
    rows = []
    for effect in EFFECTS:
        counts = {f"at {s:.0%}": detections(effect, s, runs // 2) for s in (1.0, 0.75)}
        rows.append({"effect": effect} | {s: "{} of {}".format(*n) for s, n in counts.items()})
    print_table(f"Our detections, of a corrected t-test's, in {runs // 2} runs", rows)


def print_recovery(runs: int) -> None:
    rates = pd.DataFrame(map(recovery, range(runs))).mean()
    rows = [{"outcome": name, "runs": f"{rate:.1%}"} for name, rate in rates.items()]
    print_table(f"Planted subgroups, in {runs} runs", rows)
    rows = [{"columns in the subgroup": d, "found": f"{power(d, 2 * runs):.1%}"} for d in (1, 2, 3)]
    print_table(f"Power for a weak subgroup, in {2 * runs} runs", rows)


def print_intervals(runs: int) -> None:
    rows = []
    for kind in ("classes", "Gaussian", "lognormal", "weighted", "panel"):
        trials = np.array([t for seed in range(2 * runs) for t in interval_trials(kind, seed)])
        ours, usual, raw, adjusted = trials.mean(axis=0)
        coverage = {"coverage": f"{ours:.1%}", "unadjusted coverage": f"{usual:.1%}"}
        bias = {"bias": f"{adjusted:+.2f}", "unadjusted bias": f"{raw:+.2f}"}
        rows.append({"target": kind, "findings": len(trials)} | coverage | bias)
    print_table("95% intervals, and bias in standard errors", rows)


if __name__ == "__main__":
    reports = print_false_alarms, print_dependence, print_power, print_recovery, print_intervals
    for report in (*reports, print_periods, print_interactions):
        if len(sys.argv) < 3 or report.__name__.removeprefix("print_") in sys.argv[2:]:
            report(int(sys.argv[1]) if sys.argv[1:] else 200)
