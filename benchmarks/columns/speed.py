"""What reading the columns adds to a search of 1,000,000 x 20, in CPU seconds.

python -m benchmarks.columns.speed
"""

import time

import numpy as np
import polars as pl

import crossgrain as cg
from benchmarks.harness import print_table
from crossgrain.table import infer_table
from crossgrain.table.structure import find_structure

N_ROWS = 1_000_000


def tables(random):
    numbers = random.normal(size=(N_ROWS, 20))
    yield "numbers, NumPy", numbers
    yield "numbers, polars", pl.DataFrame(numbers)
    labels = [f"label {index}" for index in range(40)]
    mixed = pl.DataFrame(numbers[:, :7]).with_columns(
        *(pl.Series(f"count{i}", random.poisson(3 + 10 * i, N_ROWS)) for i in range(4)),
        *(
            pl.Series(f"label{i}", labels).gather(random.integers(5 + 10 * i, size=N_ROWS))
            for i in range(4)
        ),
        flag=random.integers(2, size=N_ROWS),
        size=pl.Series(["S", "M", "L"]).gather(random.integers(3, size=N_ROWS)),
        zone_id=random.integers(200, size=N_ROWS),
        reading=np.where(random.random(N_ROWS) < 0.05, -200, random.normal(size=N_ROWS)),
        day=np.datetime64("2020-01-01") + random.integers(1000, size=N_ROWS),
    )
    yield "mixed, polars", mixed
    yield "mixed, pandas", mixed.to_pandas()


def cpu_time(call, *arguments):
    times = []
    for _ in range(3):
        start = time.process_time()
        call(*arguments)
        times.append(time.process_time() - start)
    return min(times)


def main():
    random, rows = np.random.default_rng(0), []
    for name, X in tables(random):
        table = infer_table(X)
        y = random.normal(size=N_ROWS) + 0.1 * (table.cells[0] > 1)
        kinds = {column.name: column.kind for column in table.columns}
        times = {
            "search": cpu_time(cg.SubgroupDiscovery(n_jobs=1).fit, X, y),
            "encoding, kinds given": cpu_time(infer_table, X, kinds),
            "encoding, kinds inferred": cpu_time(infer_table, X),
            "units and time": cpu_time(find_structure, table),
        }
        _, given, inferred, structure = times.values()
        added = inferred - given + structure
        rows.append({"table": name, **times, "added": f"{added / (times['search'] - added):.0%}"})
    print_table("Inferring kinds", rows)


if __name__ == "__main__":
    main()
