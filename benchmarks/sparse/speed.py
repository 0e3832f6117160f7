"""Time `group_lasso_path` beside adelie: 100 penalties down to 0.01·α_max, on one thread.

Both must pass the same check of the optimality conditions on the raw data. Ours starts from a
row-major array. adelie gets the column-major one that it prefers, and its penalties, for free.

    python -m benchmarks.sparse.speed [--quick | --largest]
"""

import sys
import tempfile
from pathlib import Path
from statistics import geometric_mean

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.harness import best_time, print_table, run_peer
from benchmarks.sparse.problems import LARGEST, STANDARD, TUNED, UNSEEN
from crossgrain import group_lasso_path
from tests.naive.sparse import kkt_violations

TOLERANCE = 1e-3
# The seconds after which one of adelie's runs is stopped.
PATIENCE = 10
UNFINISHED = "stopped unconverged"


def time_ours(shape):
    X, y, groups = shape.draw()
    with threadpool_limits(1):
        seconds, path = best_time(
            lambda: group_lasso_path(X, y, groups, loss=shape.loss, min_ratio=0.01), 9, 2.0
        )
    violation = kkt_violations(path, X, y, groups, shape.loss).max()
    assert violation <= TOLERANCE, f"the path misses its tolerance on {shape}"
    return seconds, {"X": X, "y": y, "groups": groups, "alphas": path.alphas}


def compare(shape):
    seconds, arrays = time_ours(shape)
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "problem.npz"
        np.savez(file, **arrays)
        script = Path(__file__).with_name("run_adelie.py")
        peer = run_peer("adelie", script, file, shape.loss, TOLERANCE, PATIENCE)
    return {
        "problem": shape,
        "crossgrain, s": seconds,
        "adelie, s": peer["seconds"],
        "its mode": peer["mode"] if peer["violation"] <= TOLERANCE else UNFINISHED,
        "ratio": peer["seconds"] / seconds,
    }


def report(title, shapes):
    rows = [compare(shape) for shape in shapes]
    ratios = [row["ratio"] for row in rows if row["its mode"] != UNFINISHED]
    mean = {"problem": "geometric mean where both converge", "ratio": geometric_mean(ratios)}
    print_table(title, [*rows, mean])


def main(quick: bool = False) -> None:
    X, y, groups = TUNED[0].draw()
    group_lasso_path(X, y, groups)
    if quick:
        report("Group lasso path", [STANDARD[0], STANDARD[5]])
        return
    report("Group lasso path: standard shapes", STANDARD)
    report("Group lasso path: other shapes used in tuning", TUNED)
    report("Group lasso path: shapes not tuned to", UNSEEN)


if __name__ == "__main__":
    if "--largest" in sys.argv:
        time_ours(TUNED[0])
        print_table("The largest path", [{"problem": LARGEST, "seconds": time_ours(LARGEST)[0]}])
    else:
        main("--quick" in sys.argv)
