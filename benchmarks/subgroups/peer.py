"""Runs in a peer's environment: time its top-10 search of some tables of codes.

Arguments: the peer, a JSON list of workloads, and the file for the results.
"""

import contextlib
import json
import pickle
import signal
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd


def pysubgroup_searches(frame, depth):
    import pysubgroup as ps

    def search(algorithm):
        is_class = frame["y"].dtype == bool
        task = ps.SubgroupDiscoveryTask(
            frame,
            ps.BinaryTarget("y", True) if is_class else ps.NumericTarget("y"),
            ps.create_selectors(frame, ignore=["y"]),
            ps.WRAccQF() if is_class else ps.StandardQFNumeric(1.0),
            result_set_size=10,
            depth=depth,
        )
        return [float(result[0]) * len(frame) for result in algorithm.execute(task).results]

    searches = [lambda: search(ps.DFS(ps.BitSetRepresentation))]
    if len(frame) < 50_000:  # Beyond, it takes gigabytes.
        searches.append(lambda: search(ps.Apriori()))
    return searches


def vikamine_searches(frame, depth):
    import sd4py

    def search():
        found = sd4py.discover_subgroups(
            frame, "y", method="bsd", qf="ps", k=10, max_selectors=depth
        )
        return [float(subgroup.quality) for subgroup in found.subgroups]

    return [search]


def give_up(*_):
    raise TimeoutError


def best_time(search, limit):
    """The least time of several runs, and the scores; or None once a run takes `limit` seconds.

    A slow run is not repeated: warming up is nothing to it.
    """
    times = []
    while len(times) < 50 and sum(times) < 1 + 2 * (len(times) == 1):
        start = time.perf_counter()
        try:
            signal.alarm(limit)
            scores = search()
        except TimeoutError:
            return None
        finally:
            signal.alarm(0)
        times.append(time.perf_counter() - start)
    return min(times), sorted(scores, reverse=True)


def main(peer, workloads, output):
    results = []
    signal.signal(signal.SIGALRM, give_up)
    for workload in json.loads(workloads):
        arrays = np.load(workload["path"])
        columns = {
            f"x{j}": pd.Categorical.from_codes(codes, [f"v{i}" for i in range(codes.max() + 1)])
            for j, codes in enumerate(arrays["codes"])
        }
        frame = pd.DataFrame(columns).assign(y=arrays["y"])
        searches = {"pysubgroup": pysubgroup_searches, "vikamine": vikamine_searches}[peer]
        runs = searches(frame, workload["depth"])
        results.append([best_time(run, workload["limit"]) for run in runs])
    Path(output).write_bytes(pickle.dumps(results))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with contextlib.redirect_stdout(None):  # The peers print as they go.
        main(*sys.argv[1:])
