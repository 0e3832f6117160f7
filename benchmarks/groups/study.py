"""Do learned groups help a sparse model? The question that Morales' paper leaves open.

Run `python -m benchmarks.groups.study [TABLE...]`. Groups and imputations come from the features
of all rows and never from a target, so each table needs them once; only "labelled only" learns
from the training rows alone. Every method sees the same splits: a quarter of the labelled rows to
test on, and 30, 100 or all of the rest to learn from.
"""

import sys
import time
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.metrics import adjusted_rand_score

from benchmarks.groups import tables
from benchmarks.groups.methods import methods
from benchmarks.harness import print_table
from crossgrain.core.arrays import Floats

SPLITS = {"30": 40, "100": 20, "all": 20}
SOURCES = ("CrossCat", "correlation", "hierarchical", "random")
SETTINGS = ("CrossCat", "labelled only", "whole", "half", "orthonormal", "no null test")
OTHERS = ("no groups", "elastic net", "imputed lasso", "CrossCat alone")
SELECTING = (*SOURCES, "whole", "no groups", "lasso", "elastic net")


class Cell(NamedTuple):
    """One table at one size: by method, each split's test error and weights of the columns."""

    table: str
    size: str
    errors: dict[str, Floats]
    weights: dict[str, Floats]


def run(name: str, task: tables.Task, learned: dict[str, Any]) -> Iterable[Cell]:
    # The elastic net is the one method whose fit depends on the target's units.
    y = (task.y - np.nanmean(task.y)) / np.nanstd(task.y)
    labelled, fits = np.flatnonzero(~np.isnan(y)), methods(task.X, y, learned)
    n_test = len(labelled) // 4
    for size, n_splits in SPLITS.items():
        end = len(labelled) if size == "all" else n_test + int(size)
        if end > len(labelled):
            continue
        cell, start = Cell(name, size, {}, {}), time.process_time()
        orders = [np.random.default_rng(split).permutation(labelled) for split in range(n_splits)]
        truth = np.array([y[rows[:n_test]] for rows in orders])
        for method, fit in fits.items():
            predicted, weights = zip(*(fit(r[n_test:end], r[:n_test]) for r in orders), strict=True)
            cell.errors[method] = ((np.array(predicted) - truth) ** 2).mean(axis=1)
            cell.weights[method] = np.array(weights)
        print(f"{name}, {size} rows: {time.process_time() - start:.0f} s", file=sys.stderr)
        yield cell


def error_ratio(cell: Cell, method: str, reference: str) -> tuple[float, float]:
    """A geometric mean, so that one split with an extreme test row does not decide alone."""
    logs = np.log(cell.errors[method] / cell.errors[reference])
    return jackknife(lambda some: np.exp(some.mean()), logs)


def against_lasso(cell: Cell) -> dict[str, str]:
    """The defaults' error beside the lasso's. Medians leave out the splits where it blows up."""
    row = {"table": cell.table, "rows": cell.size}
    row["lasso's median error"] = f"{np.median(cell.errors['lasso']):.3f}"
    for method in SETTINGS[:2]:
        median = np.median(cell.errors[method] / cell.errors["lasso"])
        ratio, error = error_ratio(cell, method, "lasso")
        row[method] = f"{ratio:.2f} ± {error:.2f} ({median:.2f})"
    return row


def set_stability(weights: Floats) -> float:
    """Agreement of the selected sets: 1 if they are equal, and 0 for chance sets of their size."""
    masks = weights > 0
    chance = masks.mean() * (1 - masks.mean())
    return float(1 - masks.var(axis=0, ddof=1).mean() / chance) if chance else 0.0


def weight_stability(weights: Floats) -> float:
    """The mean correlation between two splits' weights; an empty model correlates with none."""
    centred = weights - weights.mean(axis=1, keepdims=True)
    unit = centred / np.linalg.norm(centred, axis=1, keepdims=True).clip(1e-300)
    return float((unit @ unit.T)[np.triu_indices(len(unit), 1)].mean())


def jackknife(statistic: Callable[[Floats], float], samples: Floats) -> tuple[float, float]:
    """Return a statistic of the splits, and its standard error."""
    others = [statistic(np.delete(samples, split, axis=0)) for split in range(len(samples))]
    return statistic(samples), float(np.std(others) * np.sqrt(len(samples) - 1))


def show(
    title: str, cells: list[Cell], names: Iterable[str], measure: Callable, each_real: bool = True
) -> None:
    """Print `measure(cell, method)` for the cells, and its mean over the real tables."""
    rows = [
        (cell.table, cell.size, np.array([measure(cell, name) for name in names])) for cell in cells
    ]
    means = []
    for size in SPLITS:
        real = np.array([v for table, own, v in rows if table in tables.REAL and own == size])
        if len(real) > 1:
            spread = np.sqrt((real[..., 1] ** 2).sum(axis=0)) / len(real)
            means.append(("mean of real", size, np.column_stack([real[..., 0].mean(0), spread])))
    rows = means + [row for row in rows if each_real or row[0] not in tables.REAL]
    worded = [
        {"table": table, "rows": size}
        | {name: f"{a:.2f} ± {b:.2f}" for name, (a, b) in zip(names, values, strict=True)}
        for table, size, values in rows
    ]
    if worded:
        print_table(title, worded)


def main(table_names: list[str]) -> None:
    cells: list[Cell] = []
    relevant, recoveries = {}, []
    for name in table_names:
        task = tables.load(name)
        learned = tables.learn(task.X)
        cells += run(name, task, learned)
        if task.relevant is not None:
            relevant[name] = task.relevant
            scores = {m: adjusted_rand_score(task.true_labels, learned[m]) for m in SOURCES[:3]}
            recoveries.append({"table": name} | scores)

    def f1_score(cell: Cell, method: str) -> tuple[float, float]:
        masks, truth = cell.weights[method] > 0, relevant[cell.table]
        return jackknife(np.mean, 2 * masks[:, truth].sum(1) / (masks.sum(1) + truth.sum()))

    def of_weights(statistic: Callable[[Floats], float]) -> Callable:
        return lambda cell, method: jackknife(statistic, cell.weights[method])

    print_table("Test error / lasso's (median)", [against_lasso(cell) for cell in cells])
    for names, reference, each_real in (
        (SOURCES, "no groups", True),
        (SETTINGS[1:], "CrossCat", False),
        (OTHERS, "lasso", False),
    ):
        ratio = partial(error_ratio, reference=reference)
        show(f"Test error / that of {reference}", cells, names, ratio, each_real)
    for title, statistic in (
        ("Share of columns selected", lambda weights: (weights > 0).mean()),
        ("Stability of the selected set", set_stability),
        ("Stability of the columns' weights", weight_stability),
    ):
        show(title, cells, SELECTING, of_weights(statistic), each_real=False)
    show("F1 of the selection", [c for c in cells if c.table in relevant], SELECTING, f1_score)
    if recoveries:
        print_table("Adjusted Rand index of the groups", recoveries)


if __name__ == "__main__":
    main(sys.argv[1:] or [*tables.REAL, *tables.PLANTED])
