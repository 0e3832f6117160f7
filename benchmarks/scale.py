"""How each engine grows with the rows, gains from a second thread, and copes at full size.

python -m benchmarks.scale [growth] [threads] [largest]

"largest" needs 24 GB. Peak memory needs Linux.
"""

import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import crossgrain as cg
from benchmarks.calls import time_command
from benchmarks.harness import added_memory, best_time, print_table
from benchmarks.tables import factors

Engine = Callable[[np.ndarray, np.ndarray, int], object]


def subgroups(X: np.ndarray, y: np.ndarray, n_jobs: int) -> object:
    return cg.SubgroupDiscovery(n_jobs=n_jobs).fit(X, y > 0.5)


def crosscat(X: np.ndarray, y: np.ndarray, n_jobs: int) -> object:
    return cg.CrossCat(n_jobs=n_jobs).fit(X)


def crosscat_sweeps(X: np.ndarray, y: np.ndarray, n_jobs: int) -> object:
    return cg.CrossCat(n_chains=4, n_sweeps=10, joint=False, n_jobs=n_jobs).fit(X)


def path(X: np.ndarray, y: np.ndarray, n_jobs: int) -> object:
    return cg.group_lasso_path(X, y, np.arange(X.shape[1]) // 5)


def folds(X: np.ndarray, y: np.ndarray, n_jobs: int) -> object:
    return cg.LogisticGroupLassoCV(np.arange(X.shape[1]) // 5, n_jobs=n_jobs).fit(X, y > 0.5)


def additive(X: np.ndarray, y: np.ndarray, n_jobs: int) -> object:
    return cg.AdditiveRegressor(n_jobs=n_jobs).fit(X, y)


def imputer(X: np.ndarray, y: np.ndarray, n_jobs: int) -> object:
    return cg.Imputer(n_jobs=n_jobs).fit_transform(np.where(X > 2, np.nan, X))


def measure(engine: Engine, shape: tuple[int, int], n_jobs: int) -> tuple[float, float]:
    """Return the seconds of a warm run, and the MB that it adds at its peak."""
    engine(*factors(3000, 20), n_jobs)
    call = partial(engine, *factors(*shape, seed=21), n_jobs)
    seconds, memory = best_time(partial(added_memory, call), 5, 3)
    return seconds, memory / 1e6


def growth() -> None:
    rows = []
    for engine, n_rows in (
        (subgroups, 300_000),
        (crosscat_sweeps, 50_000),
        (path, 300_000),
        (folds, 100_000),
        (additive, 100_000),
        (imputer, 30_000),
    ):
        small, large = (measure(engine, (n, 20), 1) for n in (n_rows, 10 * n_rows))
        rows.append(
            {"engine": engine.__name__, "rows": f"{n_rows:,} → {10 * n_rows:,}"}
            | {
                unit: f"{before:.3g} → {after:.4g} ({after / before:.1f}×)"
                for unit, before, after in zip(("seconds", "MB"), small, large, strict=True)
            }
        )
    print_table("Ten times the rows, 20 columns, one thread", rows)


def threads() -> None:
    rows = []
    for engine, shape in (
        (subgroups, (2_000_000, 30)),
        (crosscat, (50_000, 50)),
        (folds, (30_000, 300)),
        (additive, (100_000, 30)),
        (imputer, (100_000, 25)),
    ):
        engine(*factors(3000, 20), 2)
        X, y = factors(*shape, seed=22)
        one, two = (best_time(partial(engine, X, y, n_jobs), 3, 10)[0] for n_jobs in (1, 2))
        table = f"{shape[0]:,} × {shape[1]:,}"
        rows.append(
            {"engine": engine.__name__, "table": table, "one": one, "two": two, "gain": one / two}
        )
    print_table("One thread against two, in seconds", rows)


def largest() -> None:
    rows = []
    for engine, shape in (
        (subgroups, (50_000_000, 20)),
        (crosscat, (1_000_000, 50)),
        (path, (1_000, 100_000)),
    ):
        seconds, memory = measure(engine, shape, -1)
        table = f"{shape[0]:,} × {shape[1]:,}"
        rows.append({"call": engine.__name__, "table": table, "seconds": seconds, "MB": memory})
    with tempfile.TemporaryDirectory() as folder:
        X, y = factors(1_000_000, 29, seed=23)
        pl.DataFrame(X.round(4)).with_columns(y=y).write_csv(Path(folder) / "table.csv")
        time_command("demo", folder)
        seconds, memory = time_command("report table.csv --target y", folder)
    rows.append({"call": "report", "table": "1,000,000 × 30", "seconds": seconds, "MB": memory})
    print_table("The largest tables, on every core", rows)


if __name__ == "__main__":
    for part in (growth, threads, largest):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
