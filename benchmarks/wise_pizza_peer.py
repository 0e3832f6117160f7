"""Run wise-pizza in its own environment: the rows of the first segment that it names."""

import pickle
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from wise_pizza import explain_changes_in_average

results = []
for columns, y, later in pickle.loads(Path(sys.argv[1]).read_bytes()):
    table, later, dims = pd.DataFrame(columns), np.array(later), list(columns)
    table["total"], table["size"] = y, 1.0
    start = time.process_time()
    sides = [table[rows].groupby(dims, as_index=False).sum() for rows in (~later, later)]
    found = explain_changes_in_average(
        *sides, dims, "total", "size", max_segments=3, max_depth=2, how="totals", solver=sys.argv[2]
    )
    seconds, masks = time.process_time() - start, []
    for segment in found.segments:
        mask = np.ones(len(table), bool)
        for name, label in segment["segment"].items():
            if name in dims:
                mask &= table[name].isin(
                    found.cluster_names.get(label, label).replace("@@", ";").split(";")
                )
        masks.append(np.asarray(mask).tolist())
    results.append((masks, seconds))
Path(sys.argv[3]).write_bytes(pickle.dumps(results))
