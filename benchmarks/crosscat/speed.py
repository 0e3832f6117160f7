"""CrossCat beside pylace, in CPU seconds on one thread: `python -m benchmarks.crosscat.speed`."""

import math
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.crosscat.imputation import cpu_time, fit, hide, our_quality, quality
from benchmarks.crosscat.tables import Coded, coded, count_recovered, planted, public
from benchmarks.harness import DATA, print_table, run_peer
from crossgrain import CrossCat

PRESETS = ("default", "sams")


def pylace(task: str, table: Coded, seconds: float, preset: str, **arrays: Any) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.npz"
        np.savez(path, cells=table.cells, n_levels=table.n_levels, **arrays)
        return run_peer(
            "pylace", Path(__file__).with_name("pylace_peer.py"), task, path, seconds, preset
        )


def recovery(n_rows: int, n_columns: int, n_chains: int, seconds: float) -> dict[str, object]:
    """pylace's cost is all its chains' time, each up to its recovery, over the recoveries."""
    table, views = planted(n_rows, n_columns, seed=n_rows + 1)
    costs = []
    for preset in PRESETS:
        spent = n_recovered = 0
        for trace in pylace("recover", table, seconds, preset, n_chains=n_chains):
            hits = [moment for moment, found in trace if count_recovered([found], views)]
            spent, n_recovered = spent + min(hits, default=trace[-1][0]), n_recovered + bool(hits)
        costs.append(spent / n_recovered if n_recovered else math.inf)
    ours, model = fit(table)
    recovered, theirs = count_recovered(model.column_partitions_, views), min(costs)
    return {
        "table": f"{n_rows:,} × {n_columns}",
        "pylace, a recovered chain": theirs if theirs < math.inf else f"none in {seconds:g} s",
        "our default fit": ours,
        "recovered": f"{recovered} of {model.convergence_.n_chains}",
        "ratio per recovered chain": theirs * recovered / ours if theirs < math.inf else "",
    }


def held_out(name: str, times: float) -> list[dict[str, object]]:
    """pylace gets `times` as long as our default fit takes."""
    table, hidden = hide(coded(public(name)))
    rows = {"ours, defaults": our_quality(table, hidden)}
    seconds = times * rows["ours, defaults"]["seconds"]
    for preset in PRESETS:
        spent, guesses, densities = pylace("held_out", table, seconds, preset, hidden=hidden)
        rows[f"pylace, {preset}"] = {"seconds": spent} | quality(table, hidden, guesses, densities)
    return [{"table": name, "method": method} | row for method, row in rows.items()]


def queries(n_new: int) -> list[dict[str, object]]:
    """Eight states of 1,000 × 50. Each time is the better of two."""
    whole, _ = planted(1000 + n_new, 50, seed=2)
    table, new = whole._replace(cells=whole.cells[:1000]), np.nan_to_num(whole.cells[1000:])
    theirs = pylace("queries", table, 3, "sams", new=new)
    calls: dict[str, Callable[[CrossCat], object]] = {
        "log density": lambda model: model.score_samples(new),
        "sample": lambda model: model.sample(n_new),
        "impute": lambda model: model.impute(table.cells),
        "surprisal": lambda model: model.surprisal(table.cells),
        "mutual information": lambda model: model.mutual_information(),
        "row similarity": lambda model: model.row_similarity(table.cells[:300], 0),
        "same view": lambda model: model.dependence_probability("same_view"),
    }
    rows, model = [], fit(table, n_chains=8, n_sweeps=16)[1]
    for name, call in calls.items():
        ours = min(cpu_time(partial(call, model))[0] for _ in range(2))
        rows.append(
            {"query": name, "pylace": theirs[name], "ours": ours, "ratio": theirs[name] / ours}
        )
    return rows


def main(quick: bool = False) -> None:
    with threadpool_limits(1):
        fit(planted(100, 10, seed=0)[0], n_sweeps=1)
        cases = [(1000, 50, 6, 2), (10_000, 100, 2, 12), (100_000, 20, 1, 20)]
        print_table(
            "CrossCat: planted views", [recovery(*case) for case in cases[: 1 if quick else 3]]
        )
        if DATA.is_dir():
            names = ["dha"] if quick else ["dha", "satellites_lace"]
            rows = [row for name in names for row in held_out(name, 2 if quick else 20)]
            print_table("CrossCat: a tenth of the cells hidden", rows)
        print_table("CrossCat: queries", queries(1000 if quick else 10_000))


if __name__ == "__main__":
    main("--quick" in sys.argv)
