"""Do starts and seeds agree? `python -m benchmarks.crosscat.mixing`."""

import numpy as np

from benchmarks.crosscat.tables import count_recovered, planted, public
from benchmarks.harness import DATA, print_table
from crossgrain import CrossCat


def difference(first: CrossCat, second: CrossCat) -> float:
    """The mean absolute difference of two same-view matrices, over the pairs of columns in use."""
    used = [column.position for column in first.schema_.used]
    gaps = np.abs(
        first.dependence_probability("same_view") - second.dependence_probability("same_view")
    )
    return float(gaps[np.ix_(used, used)][np.triu_indices(len(used), 1)].mean())


def agreement(name: str) -> dict[str, object]:
    table, starts = public(name), ("one_view", "singletons")
    model = CrossCat().fit(table)
    short = [CrossCat(init=init).fit(table) for init in starts]
    long = [CrossCat(init=init, n_chains=8, n_sweeps=128).fit(table) for init in starts]
    same_view = model.dependence_probability("same_view")
    return {
        "table": name,
        "mean same-view": float(same_view[np.triu_indices(len(same_view), 1)].mean()),
        "two seeds": difference(model, CrossCat(random_state=1).fit(table)),
        "two starts": difference(*short),
        "two starts, long": difference(*long),
        "default and long": float(np.mean([difference(model, other) for other in long])),
        "converged": model.convergence_.converged,
    }


def recovery(n_rows: int, n_columns: int) -> dict[str, object]:
    table, views = planted(n_rows, n_columns, seed=3)
    row: dict[str, object] = {"table": f"{n_rows:,} × {n_columns}"}
    for init in ("one_view", "singletons", "data", "auto"):
        model = CrossCat(init=init, column_types=table.column_types).fit(table.cells)
        row[init] = (
            f"{count_recovered(model.column_partitions_, views)} of {model.convergence_.n_chains}"
        )
    return row | {"converged": model.convergence_.converged}


def main() -> None:
    shapes = [(1000, 50), (10_000, 100), (100_000, 20)]
    print_table("Chains that recover planted views", [recovery(*shape) for shape in shapes])
    if DATA.is_dir():
        names = ("dha", "gapminder", "satellites_lace", "titanic", "pima", "credit-g")
        print_table("Differences between same-view matrices", [agreement(name) for name in names])


if __name__ == "__main__":
    main()
