"""Time and memory by table size: `python -m benchmarks.joint.scaling [ROWSxCOLUMNS ...]`."""

import resource
import sys
import time

import crossgrain as cg
from benchmarks.crosscat.tables import planted
from benchmarks.harness import print_table

SHAPES = ["15000x25", "150000x25", "1000x2000", "1000000x50"]


def measure(n_rows: int, n_columns: int) -> dict[str, object]:
    """CPU seconds on one thread, with a tenth of the cells missing."""
    table, row = planted(n_rows, n_columns, seed=4)[0], {}
    for name, method in (("CrossCat", "impute"), ("Imputer", "transform")):
        start = time.process_time()
        model = getattr(cg, name)(column_types=table.column_types, n_jobs=1).fit(table.cells)
        row[f"{name}.fit"] = (fitted := time.process_time()) - start
        getattr(model, method)(table.cells)
        row[method] = time.process_time() - fitted
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    return {"table": f"{n_rows:,} × {n_columns:,}"} | row | {"peak so far, GB": peak}


if __name__ == "__main__":
    measure(100, 10)  # Loads the kernels.
    shapes = [map(int, shape.split("x")) for shape in sys.argv[1:] or SHAPES]
    print_table("Filling large tables", [measure(*shape) for shape in shapes])
