"""The tables of the CrossCat benchmarks and tests."""

from typing import NamedTuple

import numpy as np
import polars as pl
from sklearn.metrics import adjusted_rand_score

from benchmarks.harness import DATA
from crossgrain import read_table
from crossgrain.table import infer_table

N_VIEWS = 5


class Coded(NamedTuple):
    """A matrix with NaN for missing, and each column's count of labels: 0 if it is numeric."""

    cells: np.ndarray
    n_levels: list[int]

    @property
    def column_types(self) -> dict[int, str]:
        return {index: "category" if n else "number" for index, n in enumerate(self.n_levels)}


def planted(n_rows: int, n_columns: int, seed: int) -> tuple[Coded, np.ndarray]:
    """Five views of 3 to 6 clusters; half normal and half categorical columns; 10% missing."""
    generator = np.random.default_rng(seed)
    views = np.arange(n_columns) * N_VIEWS // n_columns
    cells = np.empty((n_rows, n_columns), order="F")
    for view in range(N_VIEWS):
        k = generator.integers(3, 7)
        clusters = generator.choice(k, n_rows, p=generator.dirichlet(np.full(k, 5)))
        for column in np.flatnonzero(views == view):
            if column % 2:
                bounds = generator.dirichlet(np.full(5, 0.5), k).cumsum(axis=1)[clusters, :-1]
                cells[:, column] = (generator.random((n_rows, 1)) > bounds).sum(axis=1)
            else:
                cells[:, column] = generator.normal(generator.normal(0, 2, k)[clusters])
            cells[generator.random(n_rows) < 0.1, column] = np.nan
    return Coded(cells, [5 * (column % 2) for column in range(n_columns)]), views


def count_recovered(partitions: np.ndarray, views: np.ndarray) -> int:
    return sum(adjusted_rand_score(views, partition) >= 0.95 for partition in partitions)


def noise(n_rows: int, n_columns: int, generator: np.random.Generator) -> pl.DataFrame:
    """Independent columns of ten awkward kinds in turn."""
    g, n = generator, n_rows
    kinds = {
        "normal": lambda: g.normal(size=n),
        "skewed": lambda: g.lognormal(0, 1.5, n),
        "bimodal": lambda: g.normal(8 * g.integers(2, size=n)),
        "label": lambda: g.choice(list("abcde"), n, p=[0.5, 0.25, 0.15, 0.07, 0.03]),
        "zeros": lambda: g.exponential(size=n) * (g.random(n) < 0.31),
        "count": lambda: g.poisson(2, n),
        "rare": lambda: g.random(n) < 0.05,
        "heavy": lambda: g.standard_t(2, n),
        "gaps": lambda: np.where(g.random(n) < 0.7, np.nan, g.random(n)),
        "many": lambda: g.integers(max(n // 15, 3), size=n).astype(str).astype(object) + "th",
    }
    names = [list(kinds)[index % len(kinds)] for index in range(n_columns)]
    return pl.DataFrame({f"{name}{i}": kinds[name]().tolist() for i, name in enumerate(names)})


def shapes(generator: np.random.Generator, n_rows: int = 500) -> pl.DataFrame:
    """A ring, a parabola, a cross and a line with one wild cell, then five columns of noise."""
    angle, (u, v) = generator.uniform(0, 2 * np.pi, n_rows), generator.uniform(-1, 1, (2, n_rows))
    jitter, (x, error) = generator.normal(0, 0.1, (4, n_rows)), generator.normal(size=(2, n_rows))
    y = 0.5 * x + np.sqrt(0.75) * error
    y[0] = 1e9
    pairs = {
        "ring": (np.cos(angle) + jitter[0], np.sin(angle) + jitter[1]),
        "parabola": (u, u * u + jitter[2]),
        "cross": (v, v * generator.choice([-1, 1], n_rows) + jitter[3]),
        "line": (x, y),
    }
    columns = {
        f"{name}_{axis}": pair[i] for name, pair in pairs.items() for i, axis in enumerate("xy")
    }
    return pl.DataFrame(columns).hstack(noise(n_rows, 5, generator))


def one_wrong_cell(generator: np.random.Generator, n_rows: int = 500) -> tuple[np.ndarray, int]:
    """Six measures of one quantity. In the returned row, the first is ordinary but does not fit."""
    quantity = generator.normal(size=n_rows)
    cells = quantity[:, None] + generator.normal(0, 0.25, (n_rows, 6))
    row = int(np.abs(quantity + 1).argmin())
    cells[row, 0] = 1.5
    return cells, row


def public(name: str) -> pl.DataFrame:
    (path,) = DATA.glob(f"*/{name}.csv")
    return read_table(path)


def coded(frame: pl.DataFrame) -> Coded:
    """The columns in use, with numbers in units of their standard deviation."""
    table = infer_table(frame)
    columns = [
        (cells - np.nanmean(cells)) / np.nanstd(cells)
        if column.is_numeric
        else np.where(cells < 0, np.nan, cells)
        for column, cells in table
    ]
    return Coded(np.column_stack(columns), [len(column.levels) for column in table.columns])
