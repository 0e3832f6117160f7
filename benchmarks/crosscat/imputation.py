"""Hidden cells of a table, and how well a CrossCat guesses them."""

import time
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from benchmarks.crosscat.tables import Coded
from crossgrain import CrossCat

LEAST_LOG_DENSITY = -20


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


def our_quality(table: Coded, hidden: np.ndarray) -> dict[str, Any]:
    seconds, model = fit(table)
    rows, columns = hidden[:, :2].T.astype(int)
    revealed, each = table.cells[rows], np.arange(len(rows))
    revealed[each, columns] = hidden[:, 2]
    densities = -model.surprisal(revealed)[each, columns]
    with warnings.catch_warnings(action="ignore"):
        filled = model.impute(table.cells)
    # A hidden cell that is left blank, as not applying, counts as its column's median.
    filled = np.where(np.isnan(filled), np.nanquantile(filled, 0.5, axis=0, method="lower"), filled)
    return {"seconds": seconds} | quality(table, hidden, filled[rows, columns], densities)
