"""Do starts and seeds agree? `python -m benchmarks.crosscat.mixing`."""

from functools import partial
from itertools import combinations

import numpy as np

from benchmarks.crosscat.tables import count_recovered, planted, public
from benchmarks.harness import DATA, print_table
from crossgrain import CrossCat

sampler = partial(CrossCat, joint=False, n_jobs=1)


def difference(first: CrossCat, second: CrossCat) -> float:
    """The mean absolute difference of two same-view matrices, over the pairs of columns in use."""
    used = [column.position for column in first.schema_.used]
    gaps = np.abs(
        first.dependence_probability("same_view") - second.dependence_probability("same_view")
    )
    return float(gaps[np.ix_(used, used)][np.triu_indices(len(used), 1)].mean())


def agreement(name: str) -> dict[str, object]:
    table = public(name)
    seeds = [sampler(random_state=seed).fit(table) for seed in range(3)]
    starts = [sampler(init=init).fit(table) for init in ("one_view", "singletons")]
    matrices = [model.dependence_probability("same_view") for model in seeds]
    return {
        "table": name,
        "mean same-view": float(matrices[0][np.triu_indices(table.width, 1)].mean()),
        "two starts": difference(*starts),
        "two seeds": difference(*seeds[:2]),
        "worst pair, three seeds": max(np.abs(a - b).max() for a, b in combinations(matrices, 2)),
        "arrangements": len({frozenset(v.columns for v in model.views_) for model in seeds}),
        "converged": sum(model.convergence_.converged for model in seeds),
    }


def recovery(n_rows: int, n_columns: int) -> dict[str, object]:
    table, views = planted(n_rows, n_columns, seed=3)
    row: dict[str, object] = {"table": f"{n_rows:,} × {n_columns}"}
    for init in ("one_view", "singletons", "auto"):
        model = sampler(init=init, column_types=table.column_types).fit(table.cells)
        row[init] = (
            f"{count_recovered(model.column_partitions_, views)} of {model.convergence_.n_chains}"
        )
    return row | {"converged": model.convergence_.converged}


def main() -> None:
    shapes = [(1000, 50), (10_000, 100), (100_000, 20)]
    print_table("Chains that recover planted views", [recovery(*shape) for shape in shapes])
    if DATA.is_dir():
        names = [
            "titanic",
            "glass",
            "pima",
            "satellites_lace",
            "dha",
            "gapminder",
            "contraceptive",
            "credit-g",
        ]
        print_table("Differences between same-view matrices", [agreement(name) for name in names])
        table, starts = public("credit-g"), ("one_view", "singletons")
        fits = [sampler(init=init, n_chains=200, n_sweeps=16).fit(table) for init in starts]
        print_table("credit-g with 200 chains", [{"two starts": difference(*fits)}])


if __name__ == "__main__":
    main()
