"""CPU time and added memory of the default additive model as the rows grow tenfold.

python -m benchmarks.additive.scaling
"""

import time
from functools import partial

import crossgrain as cg
from benchmarks.harness import added_memory, print_table
from benchmarks.tables import factors


def measure(n_rows, has_classes):
    X, y = factors(n_rows, 30)
    model = (cg.AdditiveClassifier if has_classes else cg.AdditiveRegressor)(n_jobs=1)
    start = time.process_time()
    memory = added_memory(partial(model.fit, X, y > 1 if has_classes else y))
    return {
        "target": "classes" if has_classes else "number",
        "rows": f"{n_rows:,}",
        "seconds": time.process_time() - start,
        "memory ÷ table": memory / X.nbytes,
        "first rule": model.rules_[0] if model.rules_ else "",
    }


if __name__ == "__main__":
    for has_classes in (False, True):
        measure(1000, has_classes)
    sizes = (10_000, 100_000, 1_000_000)
    print_table("30 columns", [measure(n, classes) for classes in (False, True) for n in sizes])
