"""Held-out loss and CPU time on real tables, beside boosting, EBM and the released linear model.

python -m benchmarks.additive.accuracy [tuned | aside]

The model's constants were chosen on the tuned tables, and never on those kept aside.
"""

import sys
import time

import numpy as np

import crossgrain as cg
from benchmarks.additive.peers import boosting, cached, ebm, release
from benchmarks.additive.tables import ASIDE, TUNED, load
from benchmarks.harness import print_table


def measure(task):
    model = (cg.AdditiveClassifier if task.has_classes else cg.AdditiveRegressor)(n_jobs=1)
    start = time.process_time()
    model.fit(task.X, task.y)
    seconds = time.process_time() - start
    predict = model.predict_proba if task.has_classes else model.predict
    return task.loss(predict(task.X_test)), seconds, model


def compare(name):
    task = load(name)
    loss, seconds, model = measure(task)
    of_ebm, ebm_seconds = cached(ebm, name)
    return {
        "table": name,
        "rows × columns": "{:,} × {}".format(*task.X.shape),
        "loss": loss,
        "stated": model.cv_.error / (1 if task.has_classes else task.y.var()),
        "÷ boosting": loss / cached(boosting, name)[0],
        "÷ EBM": loss / of_ebm,
        "÷ linear": loss / cached(release, name)[0],
        "rules + pairs": f"{len(model.rules_)} + {len(model.pairs_)}",
        "seconds": seconds,
        "EBM ÷ ours": ebm_seconds / seconds,
    }


def main(halves):
    for name in ("credit_data", "concrete"):  # These compile the kernels.
        measure(load(name))
    every = []
    for half in halves:
        rows = [compare(name) for name in {"tuned": TUNED, "aside": ASIDE}[half]]
        print_table(f"Tables: {half}", [*rows, geometric_means(rows)])
        every += rows
    print_table("All", [geometric_means(every)])


def geometric_means(rows):
    ratios = {key: [row[key] for row in rows] for key in rows[0] if "÷" in key}
    return {"table": "geometric mean"} | {k: np.exp(np.log(v).mean()) for k, v in ratios.items()}


if __name__ == "__main__":
    main(sys.argv[1:] or ["tuned", "aside"])
