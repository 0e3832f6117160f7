"""Time `fit` on one thread beside pysubgroup and VIKAMINE.

python -m benchmarks.subgroups.speed
"""

import json
import math
import tempfile
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks.harness import DATA, added_memory, best_time, print_table, run_peer
from benchmarks.subgroups.tables import CLASS_TARGETS, as_categories, real, synthetic
from crossgrain import SubgroupDiscovery

# The seconds after which pysubgroup is stopped, once it can no longer be the quickest.
_PATIENCE = 8


class Workload(NamedTuple):
    name: str
    X: pd.DataFrame
    y: np.ndarray
    depth: int

    def heading(self) -> dict[str, object]:
        return {"table": self.name, "shape": "{:,} × {}".format(*self.X.shape), "depth": self.depth}


def time_peer(peer: str, workloads: list[Workload], limits: list[int]) -> list[list]:
    """Each algorithm's time and top scores, as excess positives; None if it met its limit.

    The tables are binned. A limit of 0 is none.
    """
    with tempfile.TemporaryDirectory() as folder:
        jobs = []
        for index, (workload, limit) in enumerate(zip(workloads, limits, strict=True)):
            path = str(Path(folder) / f"{index}.npz")
            codes = [column.cat.codes for _, column in workload.X.items()]
            np.savez(path, codes=np.array(codes), y=workload.y)
            jobs.append({"path": path, "depth": workload.depth, "limit": limit})
        return run_peer(peer, Path(__file__).with_name("peer.py"), peer, json.dumps(jobs))


def binned(workload: Workload) -> Workload:
    return workload._replace(X=as_categories(workload.X))


def real_workload(name: str) -> Workload:
    """A real table, with its second commonest class as the target."""
    X, y = real(name)
    return Workload(name, X, (y == y.value_counts().index[1]).to_numpy(), 3)


def equal_workloads(quick: bool) -> list[Workload]:
    """Every real table, smallest first, and then the generated ones."""
    names = (["credit-g"] if quick else CLASS_TARGETS) if DATA.is_dir() else []
    workloads = sorted((binned(real_workload(name)) for name in names), key=lambda w: w.X.size)
    workloads.append(binned(Workload("synthetic", *synthetic(100_000), 2 if quick else 3)))
    if not quick:
        workloads.append(binned(Workload("no signal", *synthetic(100_000, signal=False), 3)))
        large = binned(Workload("synthetic", *synthetic(1_000_000), 2))
        workloads += [large, large._replace(depth=4)]
    return workloads


def peers_search(depth: int, measure: str = "wracc") -> SubgroupDiscovery:
    """The search that the peers run."""
    options = {"nominal": "equals", "selection": "top", "significance": None, "n_jobs": 1}
    return SubgroupDiscovery(measure, max_depth=depth, target_class=True, **options)


def time_fit(estimator: SubgroupDiscovery, X: pd.DataFrame, y: np.ndarray) -> float:
    sample = slice(None, None, len(y) // 5000 + 1)
    estimator.fit(X[sample], y[sample])
    return best_time(partial(estimator.fit, X, y), repeats=50, budget=1.0)[0]


def quickest(runs: list, scores: list[float] | None = None) -> float:
    """The least time of the runs that finished, which must have found `scores`."""
    finished = [run for run in runs if run is not None]
    assert all(scores is None or np.allclose(found, scores) for _, found in finished)
    return min((seconds for seconds, _ in finished), default=math.inf)


def compare_equal_searches(quick: bool) -> None:
    workloads, rows = equal_workloads(quick), []
    vikamine = time_peer("vikamine", workloads, [0] * len(workloads))
    limits = [max(_PATIENCE, math.ceil(quickest(runs))) for runs in vikamine]
    pysubgroup = time_peer("pysubgroup", workloads, limits)
    for workload, limit, *peers in zip(workloads, limits, pysubgroup, vikamine, strict=True):
        _, X, y, depth = workload
        found = peers_search(depth)
        seconds = time_fit(found, X, y)
        assert found.optimal_
        excess = [subgroup.score / 2 for subgroup in found.subgroups_]
        first, second = (quickest(runs, excess) for runs in peers)
        figures = {
            "pysubgroup (ms)": 1e3 * first if first < math.inf else f"over {1000 * limit:,}",
            "VIKAMINE (ms)": 1e3 * second,
            "ours (ms)": 1e3 * seconds,
            "ratio": min(first, second) / seconds,
            "ours, psr_log (ms)": 1e3 * time_fit(peers_search(depth, "psr_log"), X, y),
        }
        rows.append(workload.heading() | figures)
    ratios = [(len(w.y), row["ratio"]) for w, row in zip(workloads, rows, strict=True)]
    for name, least in (("geometric mean", 0), ("the same, from 1,000 rows", 1000)):
        rows.append({"table": name, "ratio": geometric_mean(r for n, r in ratios if n >= least)})
    print_table("Subgroups: the top 10 by WRAcc, with equality conditions", rows)


def default_workloads(quick: bool) -> list[Workload]:
    workloads = [real_workload("credit-g")] if DATA.is_dir() else []
    cases = [(100_000, False, True), (100_000, False, False)]
    cases += [(100_000, True, True), (100_000, True, False), (1_000_000, False, True)]
    for n_rows, numbers, signal in cases[: 1 if quick else None]:
        name = f"{'numbers' if numbers else 'classes'}, {'signal' if signal else 'no signal'}"
        workloads.append(Workload(name, *synthetic(n_rows, signal, numbers), 3))
    return workloads


def compare_default_search(quick: bool) -> None:
    workloads, rows = default_workloads(quick), []
    peer = time_peer("pysubgroup", list(map(binned, workloads)), [_PATIENCE] * len(workloads))
    for workload, runs in zip(workloads, peer, strict=True):
        found = SubgroupDiscovery(n_jobs=1)
        seconds, theirs = time_fit(found, workload.X, workload.y), quickest(runs)
        figures = {
            "pysubgroup (s)": theirs if theirs < math.inf else f"over {_PATIENCE}",
            "ours (s)": seconds,
            "findings": len(found.subgroups_),
            "proven": found.optimal_,
        }
        rows.append(workload.heading() | figures)
    print_table("Subgroups: the default search beside pysubgroup's search of five bins", rows)


def measure_scaling(quick: bool) -> None:
    rows = []
    for numbers in (False, True):
        for n_rows in (10_000,) if quick else (100_000, 1_000_000):
            X, y = synthetic(n_rows, numbers=numbers)
            X, found = np.ascontiguousarray(X), SubgroupDiscovery(n_jobs=1)
            seconds = time_fit(found, X, y)
            added = added_memory(partial(found.fit, X, y))
            row = {"target": "numbers" if numbers else "classes", "rows": f"{n_rows:,}"}
            memory = {"added memory (MB)": added / 1e6, "over the input's": added / X.nbytes}
            rows.append(row | {"seconds": seconds} | memory)
    print_table("Subgroups: the default search of 20 float64 columns", rows)


def main(quick: bool = False) -> None:
    compare_equal_searches(quick)
    compare_default_search(quick)
    measure_scaling(quick)


if __name__ == "__main__":
    main()
