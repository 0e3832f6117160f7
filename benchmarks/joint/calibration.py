"""Rubin's rules and wrong cells: `python -m benchmarks.joint.calibration [RUNS]`."""

import sys

import numpy as np
import polars as pl
from scipy import stats
from scipy.special import expit

from benchmarks.crosscat.tables import noise, planted
from benchmarks.harness import print_table
from benchmarks.joint.tables import KEPT_ASIDE, TUNED_ON, real
from benchmarks.tables import factors
from crossgrain import Imputer

SLOPE = 0.5


def pooled(seed: int, share: float, follows_target: bool) -> tuple[float, bool, bool]:
    """Pool 20 draws of 500 rows: the slope, and whether it and the predictor's mean are covered."""
    random = np.random.default_rng(seed)
    z, x, error = random.normal(size=(3, 500))
    x = 0.5 * z + np.sqrt(0.75) * x
    y = SLOPE * x + 0.3 * z + error
    chances = 2 * share * expit(y) if follows_target else share
    cells = np.column_stack([np.where(random.random(500) < chances, np.nan, x), z, y])
    slopes, means = [], []
    for table in Imputer(random_state=seed, n_jobs=1).fit(cells).draws(cells, 20):
        design = np.column_stack([table[:, :2], np.ones(500)])
        coefficients, (squares,) = np.linalg.lstsq(design, y)[:2]
        slopes.append((coefficients[0], squares / 497 * np.linalg.inv(design.T @ design)[0, 0]))
        means.append((table[:, 0].mean(), table[:, 0].var() / 500))
    return float(np.mean(slopes, axis=0)[0]), _covers(slopes, SLOPE), _covers(means, 0)


def _covers(estimates_and_variances: list[tuple[float, float]], truth: float) -> bool:
    """Whether the 95% interval by Rubin's rules holds the truth."""
    estimates, variances = np.transpose(estimates_and_variances)
    within, between = variances.mean(), 1.05 * estimates.var(ddof=1)
    reach = stats.t(19 * (1 + within / between) ** 2).ppf(0.975) * np.sqrt(within + between)
    return bool(abs(estimates.mean() - truth) <= reach)


def slips(name: str) -> dict[str, object]:
    """Multiply eight cells by ten, where that takes them out of their column's range."""
    table, random = real(name), np.random.default_rng(0)
    cells, planted_cells = table.cells.copy(), set()
    able = np.argwhere((10 * cells > np.nanmax(cells, axis=0)) & (np.array(table.n_levels) == 0))
    for row, column in able[random.choice(len(able), 8, replace=False)]:
        cells[row, column] *= 10
        planted_cells.add((row, f"x{column}"))
    listed = _listed(cells, table.column_types, top_k=200)
    found = len(planted_cells & listed)
    return {"table": name, "slips": 8, "listed": found, "other cells": len(listed) - found}


def clean(seed: int) -> bool:
    """Whether anything is listed in noise of awkward kinds, planted views or correlated numbers."""
    n_rows, random = (200, 1000, 3000)[seed // 4 % 3], np.random.default_rng(seed)
    if seed % 4 == 0:
        return bool(_listed(noise(n_rows, 10, random)))
    if seed % 4 == 1:
        table = planted(n_rows, 20, seed)[0]
        return bool(_listed(table.cells, table.column_types))
    cells = factors(n_rows, 10, seed)[0]
    return bool(_listed(cells if seed % 4 == 2 else np.exp(3 + cells / 2)))


def _listed(cells: np.ndarray | pl.DataFrame, kinds: dict | None = None, top_k: int = 10) -> set:
    listed = Imputer(column_types=kinds, n_jobs=1).fit(cells).surprising_cells(cells, top_k)
    return set(zip(listed["row"], listed["column"], strict=True))


def main(n_runs: int) -> None:
    rows = []
    for share, follows_target in ((0.3, False), (0.3, True), (0.6, False), (0.8, False)):
        runs = [pooled(seed, share, follows_target) for seed in range(n_runs)]
        slope, coverage, of_mean = np.mean(runs, axis=0)
        case = {"missing": share, "follows the target": follows_target}
        rows.append(case | {"slope": slope, "coverage": coverage, "of the mean": of_mean})
    print_table(f"Twenty draws pooled by Rubin's rules; the slope is {SLOPE}", rows)
    print_table("Tenfold slips", [slips(name) for name in TUNED_ON + KEPT_ASIDE])
    alarms = sum(map(clean, range(n_runs)))
    print_table("Clean generated tables", [{"tables": n_runs, "that list anything": alarms}])


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 200)
