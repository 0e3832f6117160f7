"""Exactness, false alarms and power: `python -m benchmarks.crosscat.calibration`."""

from functools import partial
from typing import Any

import numpy as np
import polars as pl

import crossgrain as cg
from benchmarks.crosscat.tables import noise, public, shapes
from benchmarks.harness import DATA, print_table
from benchmarks.tables import noise as mixed_noise
from tests.crosscat.exactness import CASES, MOVES, TABLES, enumeration_check, geweke_check

CrossCat = partial(cg.CrossCat, joint=False)
BRIEF = {"n_chains": 8, "n_sweeps": 8}


def exactness() -> list[dict[str, object]]:
    rows: dict[str, dict[str, object]] = {move: {"move": move} for move in (*MOVES, "biased_sweep")}
    for table, move in CASES + [(table, "biased_sweep") for table in TABLES]:
        rows[move][table] = enumeration_check(table, move, 20_000)[0]
    rows["sweep"]["Geweke"] = geweke_check(5000)
    return list(rows.values())


def _count_alarms(tables: list[pl.DataFrame], **options: Any) -> dict[str, object]:
    pairs, same_view = 0, 0.0
    for table in tables:
        model, above = CrossCat(**options).fit(table), np.triu_indices(table.width, 1)
        pairs += model.dependence_probability()[above].max() > 0.5
        same_view += model.dependence_probability("same_view")[above].mean()
    return {
        "tables": len(tables),
        "with a dependent pair": int(pairs),
        "mean same-view": same_view / len(tables),
    }


def false_alarms(n_rows: int, n_columns: int, n_tables: int) -> dict[str, object]:
    generator = np.random.default_rng(n_rows + n_columns)
    tables = [noise(n_rows, n_columns, generator) for _ in range(n_tables)]
    return {"noise": f"{n_rows:,} × {n_columns}"} | _count_alarms(tables, **BRIEF)


def default_false_alarms(n_tables: int) -> dict[str, object]:
    """The same for default fits, on the noise of the whole product's benchmarks."""
    tables = [mixed_noise(seed) for seed in range(n_tables)]
    return {"noise": "100 to 1,000 × 15, defaults"} | _count_alarms(tables)


def power(n_tables: int) -> list[dict[str, object]]:
    generator, figures = np.random.default_rng(1), {}
    tables = [shapes(generator) for _ in range(n_tables)]
    models = [CrossCat().fit(table) for table in tables]
    for kind in ("mutual_information", "same_view"):
        matrices = np.array([model.dependence_probability(kind) for model in models])
        for index, shape in enumerate(("ring", "parabola", "cross", "line")):
            figures[f"{kind}: {shape}, least"] = matrices[:, 2 * index, 2 * index + 1].min()
        figures[f"{kind}: noise, mean"] = matrices[
            :, np.tri(13, k=-1, dtype=bool) & (np.arange(13) > 7)[:, None]
        ].mean()

    found = []
    for _ in range(5 * n_tables):
        cells = generator.normal(size=(100, 7))
        cells[:, 1] = 0.5 * cells[:, 0] + np.sqrt(0.75) * cells[:, 1]
        found.append(CrossCat(**BRIEF).fit(cells).dependence_probability()[0, 1])
    figures["r = 0.5 on 100 rows beside 5 noise columns, mean"] = np.mean(found)
    return [{"figure": name, "value": float(value)} for name, value in figures.items()]


def strong_pairs(name: str) -> dict[str, object]:
    """Pairs with |Spearman| of at least 0.7 on at least 50 shared rows."""
    frame = public(name).to_pandas().select_dtypes("number")
    strong = np.triu(frame.corr("spearman", min_periods=50).abs().to_numpy() >= 0.7, 1)
    model = CrossCat().fit(frame)
    return {
        "table": name,
        "strong pairs": int(strong.sum()),
        "mean P[MI > 0]": float(model.dependence_probability()[strong].mean()),
        "mean same-view": float(model.dependence_probability("same_view")[strong].mean()),
    }


def main() -> None:
    print_table("Exactness: p-values", exactness())
    sizes = [(20, 10, 200), (100, 2, 200), (100, 50, 200), (500, 10, 200), (5000, 20, 60)]
    print_table(
        "False alarms", [*(false_alarms(*size) for size in sizes), default_false_alarms(120)]
    )
    print_table("Power", power(20))
    if DATA.is_dir():
        print_table("Strong pairs", [strong_pairs(name) for name in ("dha", "gapminder")])


if __name__ == "__main__":
    main()
