"""Time every public call and command, through each kind of input, on a small and a large table.

python -m benchmarks.calls [NAME ...]

Each call has a process of its own. Kernels are compiled beforehand, so a cold start is what every
run but the very first pays: imports, loading the kernels, and the call on the small table.
Peak memory needs Linux.
"""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
import psutil

import crossgrain as cg
from benchmarks.harness import added_memory, best_time, print_table
from benchmarks.tables import factors

SMALL, LARGE = (1_500, 15), (150_000, 25)
CONTAINERS = {
    "NumPy": lambda X: X,
    "pandas": lambda X: pd.DataFrame(X).add_prefix("x"),
    "polars": lambda X: pl.DataFrame(X, schema=[f"x{j}" for j in range(X.shape[1])]),
}
# A setup takes X, y and n_jobs, does what should not be timed, and returns the call.
Setup = Callable[[Any, np.ndarray, int], Callable[[], object]]


def fitting(name: str, classes: bool = False, **parameters: object) -> Setup:
    def setup(X: Any, y: np.ndarray, n_jobs: int) -> Callable[[], object]:
        estimator = getattr(cg, name)(n_jobs=n_jobs, **parameters)
        return partial(estimator.fit, X, y > 0.5 if classes else y)

    return setup


def querying(name: str, query: Callable[[Any, Any, np.ndarray], object]) -> Setup:
    """Fit on the first 1,500 rows, and time a query on all of them."""

    def setup(X: Any, y: np.ndarray, n_jobs: int) -> Callable[[], object]:
        model = getattr(cg, name)(n_jobs=n_jobs).fit(X[: SMALL[0]], y[: SMALL[0]])
        return partial(query, model, X, y)

    return setup


def path(X: Any, y: np.ndarray, n_jobs: int) -> Callable[[], object]:
    complete = np.nan_to_num(X) if isinstance(X, np.ndarray) else X.__class__(np.nan_to_num(X))
    return partial(cg.group_lasso_path, complete, y, np.arange(X.shape[1]) // 5)


def save_and_load(model: Any, X: Any, y: np.ndarray) -> object:
    with tempfile.TemporaryDirectory() as folder:
        cg.save(model, Path(folder) / "model")
        return cg.load(Path(folder) / "model")


def page(X: Any, y: np.ndarray, n_jobs: int) -> Callable[[], object]:
    return lambda: cg.analyze(X, X.shape[1] - 1, n_jobs=n_jobs).to_html()


CALLS: dict[str, Setup] = {
    "SubgroupDiscovery.fit": fitting("SubgroupDiscovery"),
    "SubgroupDiscovery.transform": querying("SubgroupDiscovery", lambda m, X, y: m.transform(X)),
    "SubgroupDiscovery.evaluate": querying("SubgroupDiscovery", lambda m, X, y: m.evaluate(X, y)),
    "SubgroupClassifier.fit": fitting("SubgroupClassifier", classes=True),
    "SubgroupRegressor.fit": fitting("SubgroupRegressor"),
    "SubgroupRegressor.predict": querying("SubgroupRegressor", lambda m, X, y: m.predict(X)),
    "CrossCat.fit": fitting("CrossCat"),
    "CrossCat.impute": querying("CrossCat", lambda m, X, y: m.impute(X)),
    "CrossCat.sample": querying("CrossCat", lambda m, X, y: m.sample(len(y))),
    "CrossCat.score_samples": querying("CrossCat", lambda m, X, y: m.score_samples(X)),
    "CrossCat.surprising_cells": querying("CrossCat", lambda m, X, y: m.surprising_cells(X)),
    "Imputer.fit": fitting("Imputer"),
    "ColumnGraph.fit": fitting("ColumnGraph"),
    "FeatureGroups.fit": fitting("FeatureGroups"),
    "FeatureGroups.transform": querying("FeatureGroups", lambda m, X, y: m.transform(X)),
    "group_lasso_path": path,
    "GroupLasso.fit": fitting("GroupLasso"),
    "GroupLassoCV.fit": fitting("GroupLassoCV"),
    "GroupLassoCV.predict": querying("GroupLassoCV", lambda m, X, y: m.predict(X)),
    "LogisticGroupLasso.fit": fitting("LogisticGroupLasso", classes=True),
    "LogisticGroupLassoCV.fit": fitting("LogisticGroupLassoCV", classes=True),
    "GroupLars.fit": fitting("GroupLars"),
    "AdditiveRegressor.fit": fitting("AdditiveRegressor"),
    "AdditiveRegressor.predict": querying("AdditiveRegressor", lambda m, X, y: m.predict(X)),
    "AdditiveClassifier.fit": fitting("AdditiveClassifier", classes=True),
    "save and load": querying("CrossCat", save_and_load),
    "analyze and to_html": page,
}
COMMANDS = {
    "demo": "demo",
    "report": "report table.csv --target y",
    "subgroups": "subgroups table.csv --target y",
    "columns": "columns table.csv",
    "select": "select table.csv --target y --save model",
    "impute": "impute table.csv -o out.csv",
    "apply": "apply model table.csv -o out.csv",
}


def table(shape: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    X, y = factors(*shape, seed=11)
    X[np.random.default_rng(12).random(X.shape) < 0.05] = np.nan
    return X.round(4), y.round(4)


def time_call(name: str, started: float) -> dict[str, object]:
    """Measure one call in this process, which began at `started` on the wall clock."""
    setup, (X, y) = CALLS[name], table(SMALL)
    setup(X, y, 1)()
    row: dict[str, object] = {"call": f"`{name}`", "cold": time.time() - started}
    for size, (X, y) in (("small", table(SMALL)), ("large", table(LARGE))):
        calls = [setup(contain(X), y, 1) for contain in CONTAINERS.values()]
        times = [best_time(call, 3, 2.0)[0] for call in calls]
        row[size] = " / ".join(f"{seconds:.2g}" for seconds in times)
    row["two threads"] = f"{times[0] / best_time(setup(X, y, 2), 3, 2.0)[0]:.1f}×"
    row["MB"] = round(added_memory(calls[0]) / 1e6)
    return row


def time_command(line: str, folder: str) -> tuple[float, int]:
    """Return a command's wall time and its peak memory in MB."""
    start = time.perf_counter()
    command = [sys.executable, "-m", "crossgrain", *line.split()]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    peak = 0
    # The peak that the system reports for a child is at least its parent's.
    with psutil.Popen(command, cwd=folder, **quiet) as process:
        while process.poll() is None:
            peak = max(peak, process.memory_info().rss)
            time.sleep(0.005)
    assert process.returncode == 0, line
    return time.perf_counter() - start, round(peak / 1e6)


def time_commands(names: list[str]) -> list[dict[str, object]]:
    rows: dict[str, dict[str, object]] = {name: {"command": f"`{name}`"} for name in names}
    with tempfile.TemporaryDirectory() as folder:
        for shape in (SMALL, LARGE):
            X, y = table(shape)
            frame = CONTAINERS["polars"](X).with_columns(y=y).fill_nan(None)
            frame.write_csv(Path(folder) / "table.csv")
            for name in names:
                line, run = COMMANDS[name], partial(time_command, folder=folder)
                if shape == SMALL:
                    rows[name]["small"] = min(run(line), run(line))[0]
                elif name != "demo":
                    rows[name]["large"], rows[name]["MB"] = run(line)
                    rows[name]["large, one thread"] = run(f"{line} --jobs 1")[0]
    return list(rows.values())


def main(names: list[str]) -> None:
    rows = []
    for name in (name for name in CALLS if name in names or not names):
        command = [sys.executable, "-m", "benchmarks.calls", "--one", name]
        subprocess.run(command, check=True)
        rows.append(json.loads(subprocess.check_output([*command, str(time.time())])))
    print_table("Calls, in seconds: NumPy / pandas / polars", rows)
    if commands := [name for name in COMMANDS if name in names or not names]:
        print_table("Commands, in seconds", time_commands(commands))


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["--one", name]:
            CALLS[name](*table(SMALL), 1)()
        case ["--one", name, started]:
            print(json.dumps(time_call(name, float(started))))
        case names:
            main(names)
