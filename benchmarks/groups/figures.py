"""Draw the two figures of Morales' paper, and print our counts beside the paper's.

Run `python -m benchmarks.groups.figures`. The figures go to benchmarks/output.
"""

import numpy as np
from matplotlib.figure import Figure

import crossgrain as cg
from benchmarks.harness import DATA, OUTPUT, print_table
from crossgrain.groups.xmeans import profiles, xmeans


def counts(found: cg.FeatureGroups) -> tuple[str, str, str]:
    """Word k by one pass of X-means, our k, and the groups and single columns that are left."""
    used = np.flatnonzero(found.labels_ >= 0)
    one_pass = xmeans(profiles(found.ties_[np.ix_(used, used)]), np.random.RandomState(0))
    n_groups = sum(len(names) > 1 for names in found.groups_)
    left = f"{n_groups} + {len(found.groups_) - n_groups}"
    return f"{one_pass.max() + 1}", f"{found.clusters_.max() + 1}", left


def draw(name: str, panels: list[tuple[cg.FeatureGroups, str, str]]) -> None:
    figure = Figure((10 * len(panels), 9), layout="constrained")
    for ax, (found, kind, title) in zip(figure.subplots(1, len(panels)), panels, strict=True):
        found.plot(kind, ax=ax).set_title(title)
    OUTPUT.mkdir(exist_ok=True)
    figure.savefig(OUTPUT / name, dpi=100)
    print(f"Wrote {OUTPUT / name}")


def main() -> None:
    gapminder, dha = (cg.read_table(DATA / "crosscat" / f"{n}.csv") for n in ("gapminder", "dha"))
    world = cg.FeatureGroups("same_view").fit(gapminder)
    correlated, dependent = (cg.FeatureGroups(s).fit(dha) for s in ("correlation", "same_view"))
    _, k, groups = counts(world)
    draw(
        "figure-1.png",
        [
            (world, "given", "Gapminder: same-view probability"),
            (world, "clustered", f"k = {k} (paper: 14)"),
            (world, "thresholded", f"Groups + single columns: {groups} (paper: 10 + 84)"),
        ],
    )
    draw(
        "figure-2.png",
        [
            (correlated, "clustered", f"Correlation: k = {counts(correlated)[1]} (paper: 14)"),
            (dependent, "clustered", f"Same view: k = {counts(dependent)[1]} (paper: 21)"),
        ],
    )
    header = (
        "matrix",
        "k, one pass",
        "k",
        "groups + single columns",
        "paper's k",
        "paper's groups",
    )
    rows = [
        ("gapminder, same view", *counts(world), "14", "10 + 84"),
        ("dha, correlation", *counts(correlated), "14", ""),
        ("dha, same view", *counts(dependent), "21", ""),
    ]
    print_table("Counts", [dict(zip(header, row, strict=True)) for row in rows])


if __name__ == "__main__":
    main()
