"""Time `group_lasso_path` beside adelie: 100 penalties down to 0.01·α_max, on one thread.

Both must pass the same check of the optimality conditions on the raw data. Ours starts from a
row-major array. adelie gets the layout and precision that it prefers, and its penalties, for free.

python -m benchmarks.sparse.speed [--quick | --paths | --families | --growth | --classes]
python -m benchmarks.sparse.speed --largest
"""

import signal
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import numpy as np
from sklearn.linear_model import LogisticRegressionCV

from benchmarks.harness import added_memory, print_table, run_peer
from benchmarks.sparse.problems import COUNTS_AND_SURVIVAL, LARGEST, STANDARD, UNSEEN, Shape
from crossgrain import LogisticGroupLassoCV, group_lasso_path
from crossgrain.sparse.families import FAMILIES
from tests.naive.sparse import kkt_violations

TOLERANCE = 1e-3
# The seconds after which one of adelie's runs is stopped.
PATIENCE = 8
CLASSES = [(2000, 20, 1), (5000, 40, 1), (3000, 20, 3), (2000, 100, 0.5), (10_000, 10, 0.5)]


def cpu_time(call):
    """The least of a few runs on the CPU clock, as adelie is timed."""
    times = []
    while len(times) < 2 or (len(times) < 9 and sum(times) < 0.6):
        start = time.process_time()
        call()
        times.append(time.process_time() - start)
    return min(times)


def compare(shape):
    X, y, groups = shape.draw()
    fit = partial(group_lasso_path, X, y, groups, loss=shape.loss, min_ratio=0.01)
    path, before = fit(), cpu_time(fit)
    violation = kkt_violations(path, X, y, groups, shape.loss).max()
    assert violation <= TOLERANCE, f"the path misses its tolerance on {shape}"
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "problem.npz"
        np.savez(file, X=X, y=y, groups=groups, alphas=path.alphas, coefs=path.coefs[-1:])
        script = Path(__file__).with_name("run_adelie.py")
        peer = run_peer("adelie", script, file, shape.loss, TOLERANCE, PATIENCE)
    seconds = min(before, cpu_time(fit))
    ratio = peer["seconds"] / seconds
    return {
        "problem": shape,
        "crossgrain, s": seconds,
        "adelie, s": peer["seconds"],
        "ratio": f"over {ratio:.0f}" if peer["failed"] else ratio,
        "its mode": "stopped unconverged" if peer["failed"] else peer["mode"],
        "gap in the scores": peer["gap"],
        "violations × 1,000": f"{1e3 * violation:.2f}, {1e3 * peer['violation']:.2f}",
    }


def report(title, shapes):
    rows = []
    for shape in shapes:
        rows.append(compare(shape))
        print(*rows[-1].values(), file=sys.stderr, flush=True)
    ratios = [row["ratio"] for row in rows if isinstance(row["ratio"], float)]
    mean = {"problem": "geometric mean where both converge", "ratio": geometric_mean(ratios)}
    print_table(title, [*rows, mean])


def cost(shape):
    """Return the seconds and the added MB of the default path."""
    fit = partial(group_lasso_path, *shape.draw(), loss=shape.loss)
    return cpu_time(fit), added_memory(fit) / 1e6


def growth(loss):
    small, large = (cost(Shape(loss, n_rows, 20, 5, 0.5)) for n_rows in (50_000, 500_000))
    return {
        "loss": loss,
        "500,000 rows, s": large[0],
        "time ratio": large[0] / small[0],
        "500,000 rows, MB": large[1],
        "memory ratio": large[1] / small[1],
    }


def largest():
    """Time the largest path, and the longest that a signal such as Ctrl-C waits meanwhile."""
    X, y, groups = LARGEST.draw()
    heard, paths = [time.perf_counter()], []
    signal.signal(signal.SIGALRM, lambda *_: heard.append(time.perf_counter()))
    signal.setitimer(signal.ITIMER_REAL, 0.01, 0.01)
    memory = added_memory(lambda: paths.append(group_lasso_path(X, y, groups)))
    signal.setitimer(signal.ITIMER_REAL, 0)
    return {
        "problem": LARGEST,
        "seconds": heard[-1] - heard[0],
        "added MB": memory / 1e6,
        "longest wait for Ctrl-C, s": np.diff(heard).max(),
        "violation": kkt_violations(paths[0], X, y, groups).max(),
    }


def many_classes(n_rows, n_columns, spread):
    """Time both defaults on 100 classes whose means differ in half of the columns."""
    rng = np.random.default_rng(0)
    y, X = rng.integers(100, size=n_rows), rng.normal(size=(n_rows, n_columns))
    X[:, ::2] += spread * rng.normal(size=(100, n_columns // 2))[y]
    ours = LogisticGroupLassoCV(groups=list(range(n_columns)), n_jobs=1, random_state=0)
    row = {"table": f"{n_rows:,} × {n_columns}", "spread of the means": spread}
    for name, model in (("crossgrain, s", ours), ("scikit-learn, s", LogisticRegressionCV())):
        row[name] = cpu_time(partial(model.fit, X, y))
    return row


def paths():
    report("Group lasso path: standard shapes", STANDARD)
    report("Group lasso path: shapes not tuned to", UNSEEN)


PARTS = {
    "--paths": paths,
    "--families": lambda: report("Group lasso path: counts and survival", COUNTS_AND_SURVIVAL),
    "--growth": lambda: print_table("500,000 × 20 against 50,000 × 20", [*map(growth, FAMILIES)]),
    "--classes": lambda: print_table("100 classes", [many_classes(*shape) for shape in CLASSES]),
}


def main(quick: bool = False) -> None:
    group_lasso_path(*STANDARD[0].draw())
    if quick:
        report("Group lasso path", [STANDARD[0], STANDARD[5]])
        return
    for part in PARTS.values():
        part()


if __name__ == "__main__":
    if "--largest" in sys.argv:
        group_lasso_path(*STANDARD[0].draw())
        print_table("The largest path", [largest()])
    elif sys.argv[-1] in PARTS:
        PARTS[sys.argv[-1]]()
    else:
        main("--quick" in sys.argv)
