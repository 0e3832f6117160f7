"""Time `fit` on one thread beside pysubgroup and VIKAMINE.

python -m benchmarks.subgroups.speed
"""

import json
import tempfile
import tracemalloc
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks.harness import DATA, best_time, print_table, run_peer
from benchmarks.subgroups.tables import as_categories, real, synthetic
from crossgrain import SubgroupDiscovery

REAL_TABLES = ("credit-g", "adult", "mushroom", "nursery", "contraceptive", "ionosphere")


class Workload(NamedTuple):
    name: str
    X: pd.DataFrame
    y: np.ndarray
    depth: int


def time_peer(peer: str, workloads: list[Workload]) -> list[dict[str, tuple[float, list[float]]]]:
    """Each algorithm's time and its top scores, as excess positives, on the binned tables."""
    with tempfile.TemporaryDirectory() as folder:
        jobs = []
        for index, workload in enumerate(workloads):
            path = str(Path(folder) / f"{index}.npz")
            codes = [column.cat.codes for _, column in as_categories(workload.X).items()]
            np.savez(path, codes=np.array(codes), y=workload.y)
            jobs.append({"path": path, "depth": workload.depth})
        return run_peer(peer, Path(__file__).with_name("peer.py"), peer, json.dumps(jobs))


def real_workload(name: str) -> Workload:
    """A real table, with its second commonest class as the target."""
    X, y = real(name)
    return Workload(name, X, (y == y.value_counts().index[1]).to_numpy(), 3)


def equal_workloads(quick: bool) -> list[Workload]:
    workloads = [
        real_workload(name) for name in REAL_TABLES[: 2 if quick else None] if DATA.is_dir()
    ]
    workloads.append(Workload("synthetic", *synthetic(100_000), 2 if quick else 3))
    if not quick:
        workloads.append(Workload("synthetic, no signal", *synthetic(100_000, signal=False), 3))
        workloads += [Workload("synthetic", *synthetic(1_000_000), depth) for depth in (2, 4)]
    return workloads


def peers_search(depth: int, measure: str = "wracc") -> SubgroupDiscovery:
    """The search that the peers run."""
    options = {"nominal": "equals", "selection": "top", "significance": None, "n_jobs": 1}
    return SubgroupDiscovery(measure, max_depth=depth, target_class=True, **options)


def time_fit(estimator: SubgroupDiscovery, X: pd.DataFrame, y: np.ndarray) -> float:
    sample = slice(None, None, len(y) // 5000 + 1)
    estimator.fit(X[sample], y[sample])
    return best_time(partial(estimator.fit, X, y), repeats=50, budget=1.0)[0]


def compare_equal_searches(quick: bool) -> None:
    workloads, rows = equal_workloads(quick), []
    peers = {peer: time_peer(peer, workloads) for peer in ("pysubgroup", "vikamine")}
    for index, (name, X, y, depth) in enumerate(workloads):
        X, found = as_categories(X), peers_search(depth)
        seconds = time_fit(found, X, y)
        assert found.optimal_
        excess = [subgroup.score / 2 for subgroup in found.subgroups_]
        row = {"table": name, "shape": f"{len(X):,} × {X.shape[1]}", "depth": depth}
        for peer, results in peers.items():
            right = [
                time for time, scores in results[index].values() if np.allclose(scores, excess)
            ]
            row[f"{peer} (s)"] = min(right, default="other scores")
        best = min(value for value in row.values() if isinstance(value, float))
        log_seconds = time_fit(peers_search(depth, "psr_log"), X, y)
        rows.append(
            row | {"ours (s)": seconds, "ratio": best / seconds, "psr_log (s)": log_seconds}
        )
    rows.append({"table": "geometric mean", "ratio": geometric_mean(row["ratio"] for row in rows)})
    print_table("Subgroups: the top 10 by WRAcc, with equality conditions", rows)


def default_workloads(quick: bool) -> list[Workload]:
    workloads = [real_workload("credit-g")] if DATA.is_dir() else []
    for numbers in (False, True)[: 1 if quick else 2]:
        for signal in (True, False)[: 1 if quick else 2]:
            name = f"{'numbers' if numbers else 'classes'}, {'signal' if signal else 'no signal'}"
            workloads.append(Workload(name, *synthetic(100_000, signal, numbers), 3))
    return workloads


def compare_default_search(quick: bool) -> None:
    workloads, rows = default_workloads(quick), []
    for (name, X, y, _), results in zip(workloads, time_peer("pysubgroup", workloads), strict=True):
        found = SubgroupDiscovery(n_jobs=1)
        seconds, peer = time_fit(found, X, y), min(time for time, _ in results.values())
        row = {"table": name, "shape": f"{len(X):,} × {X.shape[1]}", "pysubgroup (s)": peer}
        outcome = {"findings": len(found.subgroups_), "proven": found.optimal_}
        rows.append(row | {"ours (s)": seconds, "ratio": peer / seconds} | outcome)
    print_table("Subgroups: the default search beside pysubgroup's search of five bins", rows)


def measure_scaling(quick: bool) -> None:
    rows = []
    for numbers in (False, True):
        for n_rows in (10_000, 100_000) if quick else (100_000, 1_000_000):
            X, y = synthetic(n_rows, numbers=numbers)
            X, found = np.ascontiguousarray(X), SubgroupDiscovery(n_jobs=1)
            seconds = time_fit(found, X, y)
            tracemalloc.start()
            found.fit(X, y)
            share = tracemalloc.get_traced_memory()[1] / X.nbytes
            tracemalloc.stop()
            row = {"target": "numbers" if numbers else "classes", "rows": f"{n_rows:,}"}
            rows.append(row | {"seconds": seconds, "peak memory / input": share})
    print_table("Subgroups: the default search of 20 float64 columns", rows)


def main(quick: bool = False) -> None:
    compare_equal_searches(quick)
    compare_default_search(quick)
    measure_scaling(quick)


if __name__ == "__main__":
    main()
