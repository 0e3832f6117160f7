"""Time and memory by table size: `python -m benchmarks.crosscat.scaling [ROWSxCOLUMNS ...]`."""

import sys
import tracemalloc

import numpy as np

from benchmarks.crosscat.imputation import cpu_time, fit
from benchmarks.crosscat.tables import count_recovered, planted
from benchmarks.harness import print_table
from crossgrain.crosscat.model.prepare import prepare
from crossgrain.crosscat.sampler.starts import make_hints
from crossgrain.crosscat.sampler.state import make_chain
from crossgrain.crosscat.sampler.sweeps import Inputs, Segment, run_segment
from crossgrain.dependence.pairs import judge_pairs
from crossgrain.dependence.serial import Serial
from crossgrain.table import infer_table

SHAPES = ["10000x20", "100000x20", "1000000x20", "1000x20", "1000x200", "1000x2000"]


def measure(n_rows: int, n_columns: int) -> dict[str, object]:
    table, views = planted(n_rows, n_columns, seed=4)
    n_cells = n_rows * n_columns
    tracemalloc.start()
    seconds, model = fit(table, joint=False)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    recovered = count_recovered(model.column_partitions_, views)

    typed = infer_table(table.cells, table.column_types)
    prepared = prepare(typed, np.arange(n_rows), 1)
    pairs = judge_pairs(typed.select(prepared.columns), Serial(), 1)
    problem = Inputs(prepared.data, make_hints(typed.select(prepared.columns), pairs))
    chain = make_chain(views[[column.position for column in prepared.columns]], seed=0)
    chain = run_segment(problem, Segment(chain, min(n_rows, 1000), 10)).chain
    segment = Segment(
        run_segment(problem, Segment(chain, n_rows, 1)).chain, n_rows, max(4, 4_000_000 // n_cells)
    )
    per_sweep = cpu_time(lambda: run_segment(problem, segment))[0] / segment.n_sweeps
    return {
        "table": f"{n_rows:,} × {n_columns:,}",
        "ns per cell per sweep": 1e9 * per_sweep / n_cells,
        "default fit, CPU s": seconds,
        "peak bytes per cell": peak / n_cells,
        "recovered": f"{recovered} of {model.convergence_.n_chains}",
        "converged": model.convergence_.converged,
    }


def main(shapes: list[str]) -> None:
    fit(planted(100, 10, seed=0)[0], n_sweeps=1)
    print_table("CrossCat: scaling", [measure(*map(int, shape.split("x"))) for shape in shapes])


if __name__ == "__main__":
    main(sys.argv[1:] or SHAPES)
