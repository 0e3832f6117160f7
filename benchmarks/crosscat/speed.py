"""CrossCat beside pylace, in CPU seconds on one thread: `python -m benchmarks.crosscat.speed`."""

import math
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.crosscat.tables import Coded, coded, count_recovered, planted, public
from benchmarks.harness import DATA, print_table, run_peer
from crossgrain import CrossCat

PRESETS = ("default", "sams")
LEAST_LOG_DENSITY = -20


def pylace(task: str, table: Coded, seconds: float, preset: str, **arrays: Any) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.npz"
        np.savez(path, cells=table.cells, n_levels=table.n_levels, **arrays)
        return run_peer(
            "pylace", Path(__file__).with_name("pylace_peer.py"), task, path, seconds, preset
        )


def cpu_time(call: Callable[[], Any]) -> tuple[float, Any]:
    start = time.process_time()
    result = call()
    return time.process_time() - start, result


def fit(table: Coded, **options: Any) -> tuple[float, CrossCat]:
    model = CrossCat(column_types=table.column_types, n_jobs=1, **options)
    return cpu_time(lambda: model.fit(table.cells))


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
    for n_sweeps in (1, 2, 4, 8, 16):
        ours, model = fit(table, n_chains=10, n_sweeps=n_sweeps, init="data")
        if (recovered := count_recovered(model.column_partitions_, views)) >= 9:
            break
    default_time, default = fit(table)
    in_default = count_recovered(default.column_partitions_, views)
    return {
        "table": f"{n_rows:,} × {n_columns}",
        "pylace, a recovered chain": min(costs)
        if min(costs) < math.inf
        else f"none in {seconds:g} s",
        "ours, 10 chains": ours,
        "recovered": recovered,
        "ratio per recovered chain": min(costs) / (ours / recovered) if recovered else 0.0,
        "default fit": f"{in_default} of {default.convergence_.n_chains} in {default_time:.2f} s",
    }


def hide(table: Coded) -> tuple[Coded, np.ndarray]:
    """Hide a tenth of the cells. List (row, column, value) for those whose label is still seen."""
    cells = table.cells.copy()
    rows, columns = np.nonzero(
        (np.random.default_rng(0).random(cells.shape) < 0.1) & ~np.isnan(cells)
    )
    truths = cells[rows, columns]
    cells[rows, columns] = np.nan
    seen = [not table.n_levels[c] or v in cells[:, c] for c, v in zip(columns, truths, strict=True)]
    return table._replace(cells=cells), np.column_stack([rows, columns, truths])[seen]


def quality(
    table: Coded, hidden: np.ndarray, guesses: Any, densities: Any = None
) -> dict[str, object]:
    is_label = np.array(table.n_levels)[hidden[:, 1].astype(int)] > 0
    errors = np.abs(np.array(guesses) - hidden[:, 2])
    row: dict[str, object] = {"absolute error / sd": float(errors[~is_label].mean())}
    if is_label.any():
        row["label accuracy"] = float((errors[is_label] == 0).mean())
    if densities is not None:
        floored = np.maximum(densities, LEAST_LOG_DENSITY)
        row["log density, numbers"] = float(floored[~is_label].mean())
        if is_label.any():
            row["log density, labels"] = float(floored[is_label].mean())
    return row


def our_quality(table: Coded, hidden: np.ndarray, **options: Any) -> dict[str, object]:
    seconds, model = fit(table, **options)
    rows, columns = hidden[:, :2].T.astype(int)
    revealed, each = table.cells[rows], np.arange(len(rows))
    revealed[each, columns] = hidden[:, 2]
    densities = -model.surprisal(revealed)[each, columns]
    return {"seconds": seconds} | quality(
        table, hidden, model.impute(table.cells)[rows, columns], densities
    )


def imputer_quality(table: Coded, hidden: np.ndarray, imputer: Any) -> dict[str, object]:
    """Labels become indicators of each column's ten commonest; the largest one wins."""
    blocks, levels = [], []
    for cells, n_levels in zip(table.cells.T, table.n_levels, strict=True):
        known = cells[~np.isnan(cells)]
        levels.append(np.argsort(-np.bincount(known.astype(int)))[:10] if n_levels else None)
        blocks.append(
            cells[:, None] * 0 + (cells[:, None] == levels[-1]) if n_levels else cells[:, None]
        )
    with warnings.catch_warnings(action="ignore"):
        seconds, filled = cpu_time(lambda: imputer.fit_transform(np.hstack(blocks)))
    parts = np.split(filled, np.cumsum([block.shape[1] for block in blocks])[:-1], axis=1)
    guesses = [
        p[:, 0] if c is None else c[p.argmax(axis=1)] for p, c in zip(parts, levels, strict=True)
    ]
    rows, columns = hidden[:, :2].T.astype(int)
    return {"seconds": seconds} | quality(table, hidden, np.array(guesses)[columns, rows])


def held_out(name: str, seconds: float) -> list[dict[str, object]]:
    from sklearn.experimental import enable_iterative_imputer  # noqa: F401
    from sklearn.impute import IterativeImputer, KNNImputer

    table, hidden = hide(coded(public(name)))
    rows = {}
    for preset in PRESETS:
        spent, guesses, densities = pylace("held_out", table, seconds, preset, hidden=hidden)
        rows[f"pylace, {preset}"] = {"seconds": spent} | quality(table, hidden, guesses, densities)
    rows["ours, 8 chains × 8 sweeps"] = our_quality(table, hidden, n_chains=8, n_sweeps=8)
    rows["ours, 12 chains × 16 sweeps"] = our_quality(table, hidden, n_chains=12, n_sweeps=16)
    rows["ours, defaults"] = our_quality(table, hidden)
    rows["IterativeImputer"] = imputer_quality(table, hidden, IterativeImputer(max_iter=5))
    rows["KNNImputer"] = imputer_quality(table, hidden, KNNImputer())
    return [{"table": name, "method": method} | row for method, row in rows.items()]


def queries(n_new: int) -> list[dict[str, object]]:
    """Eight states of 1,000 × 50. Our first query of a model also builds its tables."""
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
    rows = []
    for name, call in calls.items():
        model = fit(table, n_chains=8, n_sweeps=16)[1]
        first, *later = (cpu_time(lambda: call(model))[0] for _ in range(4))  # noqa: B023
        times = {"pylace": theirs[name], "ours, first call": first, "ours": min(later)}
        rows.append({"query": name} | times | {"ratio": theirs[name] / min(later)})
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
            rows = [row for name in names for row in held_out(name, 3 if quick else 10)]
            print_table("CrossCat: a tenth of the cells hidden", rows)
        print_table("CrossCat: queries", queries(1000 if quick else 10_000))


if __name__ == "__main__":
    main("--quick" in sys.argv)
