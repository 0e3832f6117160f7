"""Reading files beside `polars.read_csv`: python -m benchmarks.files [--quick]."""

import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.harness import best_time, print_table
from crossgrain import read_table

MIXED = ["float"] * 10 + ["integer"] * 4 + ["label"] * 4 + ["boolean", "date"]


def make_table(n_rows: int, kinds: list[str]) -> pl.DataFrame:
    random = np.random.default_rng(0)
    labels = pl.Series(["north", "south", "east", "west", "central", "overseas"])
    makers = {
        "float": lambda: random.normal(size=n_rows),
        "rounded": lambda: random.normal(50, 20, n_rows).round(2),
        "integer": lambda: random.integers(0, 5000, n_rows),
        "label": lambda: labels.gather(random.integers(0, len(labels), n_rows)),
        "boolean": lambda: random.random(n_rows) < 0.5,
        "date": lambda: np.datetime64("2020-01-01") + random.integers(0, 1500, n_rows),
    }
    return pl.DataFrame({f"{kind} {i}": makers[kind]() for i, kind in enumerate(kinds)})


def compare(name: str, table: pl.DataFrame, path: Path, **dialect) -> dict[str, object]:
    """Time both readers in turn. polars is told the dialect, and leaves dates as text."""
    table.write_csv(path, **dialect)
    ours, theirs = partial(read_table, path), partial(pl.read_csv, path, **dialect)
    assert ours().equals(table), name
    assert theirs().shape == table.shape, name
    times = [[best_time(call, repeats=1)[0] for call in (ours, theirs)] for _ in range(5)]
    our_time, their_time = np.min(times, axis=0)
    return {
        "table": name,
        "shape": "{:,} × {:,}".format(*table.shape),
        "read_table (s)": our_time,
        "polars.read_csv (s)": their_time,
        "ratio": our_time / their_time,
    }


def main(quick: bool = False) -> None:
    n_rows = 20_000 if quick else 1_000_000
    german = {"separator": ";", "decimal_comma": True}
    workloads = [
        ("floats", n_rows, ["float"] * 20, {}),
        ("mixed types", n_rows, MIXED, {}),
        ("short decimals", n_rows, ["rounded"] * 20, {}),
        ("integers", n_rows, ["integer"] * 20, {}),
        ("labels", n_rows, ["label"] * 20, {}),
        ("mixed, semicolons and decimal commas", n_rows, MIXED, german),
        ("mixed, small", 1000, MIXED, {}),
        ("floats, wide", 200, ["float"] * (n_rows // 100), {}),
    ]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.csv"
        rows = [
            compare(name, make_table(size, kinds), path, **dialect)
            for name, size, kinds, dialect in workloads
        ]
    print_table("Reading CSV files", rows)


if __name__ == "__main__":
    main(quick="--quick" in sys.argv)
