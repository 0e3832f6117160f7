"""Guess hidden cells beside scikit-learn's imputers: `python -m benchmarks.crosscat.imputation`."""

import time
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer, KNNImputer

from benchmarks.crosscat.tables import Coded, coded, public
from benchmarks.harness import print_table
from crossgrain import CrossCat

LEAST_LOG_DENSITY = -20
TABLES = ("dha", "satellites_lace", "abalone", "credit-g", "ionosphere", "pima", "titanic")


def cpu_time(call: Callable[[], Any]) -> tuple[float, Any]:
    start = time.process_time()
    result = call()
    return time.process_time() - start, result


def fit(table: Coded, **options: Any) -> tuple[float, CrossCat]:
    model = CrossCat(column_types=table.column_types, n_jobs=1, **options)
    return cpu_time(lambda: model.fit(table.cells))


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
    filled, doubt = model.impute(table.cells, return_uncertainty=True)
    found = {"seconds": seconds} | quality(table, hidden, filled[rows, columns], densities)
    names = [f"x{column}" for column in columns]
    doubt = pl.DataFrame({"row": rows, "column": names, "truth": hidden[:, 2]}).join(
        doubt.fill_nan(None), on=["row", "column"]
    )
    covered = doubt["truth"].is_between(doubt["low"], doubt["high"]).mean()
    stated = {"in 90% interval": covered, "stated label probability": doubt["probability"].mean()}
    return found | {name: value for name, value in stated.items() if value is not None}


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


def beside_imputers(table: Coded, hidden: np.ndarray) -> dict[str, dict[str, object]]:
    return {
        "ours, defaults": our_quality(table, hidden),
        "IterativeImputer": imputer_quality(table, hidden, IterativeImputer(max_iter=5)),
        "KNNImputer": imputer_quality(table, hidden, KNNImputer()),
    }


def main() -> None:
    rows = [
        {"table": name, "method": method} | row
        for name in TABLES
        for method, row in beside_imputers(*hide(coded(public(name)))).items()
    ]
    print_table("A tenth of the cells hidden", rows)


if __name__ == "__main__":
    main()
