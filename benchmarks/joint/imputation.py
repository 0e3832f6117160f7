"""Fill hidden cells beside missForest: `python -m benchmarks.joint.imputation [TABLE ...]`.

missForest's results and times are kept on disk. `--fresh` measures them again.
"""

import sys
import time

import numpy as np
import pandas as pd

from benchmarks.harness import print_table
from benchmarks.joint.peers import miss_forest
from benchmarks.joint.tables import KEPT_ASIDE, TUNED_ON, hide, real
from crossgrain import Imputer


def measure(name: str, mechanism: str) -> dict[str, object]:
    """Errors are over missForest's: in standard deviations, and as a share of the labels."""
    table = real(name)
    gappy, truth = hide(table, mechanism), table.cells
    start = time.process_time()
    model = Imputer(column_types=table.column_types, n_jobs=1).fit(gappy.cells)
    filled, seconds = model.transform(gappy.cells), time.process_time() - start
    their_seconds, theirs = miss_forest(*gappy)
    # A column of which one value is left reads as a tick box.
    scored = np.isnan(gappy.cells) & ~np.isnan(truth) & (np.nanstd(gappy.cells, axis=0) > 0)
    is_label, row = np.array(table.n_levels) > 0, {}
    errors = [
        np.where(is_label, guess != truth, np.abs(guess - truth) / np.nanstd(truth, axis=0))
        for guess in (filled, theirs)
    ]
    for kind, cells in (("numbers", scored & ~is_label), ("labels", scored & is_label)):
        row[kind] = errors[0][cells].mean() / errors[1][cells].mean() if cells.any() else np.nan
    doubt = model.intervals(gappy.cells).drop_nans("low")
    values = truth[doubt["row"], doubt["column"].str.slice(1).cast(int)]
    covered = (doubt["low"].to_numpy() <= values) & (values <= doubt["high"].to_numpy())
    found = {"coverage": covered[~np.isnan(values)].mean(), "speed": their_seconds / seconds}
    return {"table": name} | row | found | {"seconds": seconds}


def main(names: tuple[str, ...]) -> None:
    measure("pima", "completely at random")  # Loads the kernels.
    for mechanism in ("completely at random", "at random"):
        rows = [measure(name, mechanism) for name in names]
        logs = np.log(pd.DataFrame(rows).set_index("table"))
        for title, some in (("tuned on", TUNED_ON), ("kept aside", KEPT_ASIDE), ("all", names)):
            rows.append({"table": title} | np.exp(logs[logs.index.isin(some)].mean()).to_dict())
        print_table(f"A fifth of the cells hidden {mechanism}, with geometric means", rows)


if __name__ == "__main__":
    if "--fresh" in sys.argv:
        miss_forest.clear(warn=False)
    main(tuple(name for name in sys.argv[1:] if name != "--fresh") or TUNED_ON + KEPT_ASIDE)
