"""The two loops in which queries spend their time. NumPy would take four passes for each.

Both look up each row's bin in a table of (component, bin). `clusters` says which line of an array
of (cluster, row) belongs to each component.
"""

import numpy as np

from crossgrain.core.arrays import Ints
from crossgrain.core.kernels import kernel


@kernel
def add_looked_up(odds: np.ndarray, clusters: Ints, table: np.ndarray, bins: np.ndarray) -> None:
    """Add the table's entries to the clusters' lines of `odds`."""
    for component in range(len(clusters)):
        line, entries = odds[clusters[component]], table[component]
        for row in range(len(bins)):
            line[row] += entries[bins[row]]


@kernel
def sum_looked_up(
    memberships: np.ndarray,
    clusters: Ints,
    table: np.ndarray,
    bins: np.ndarray,
    state_of: Ints,
    totals: np.ndarray,
) -> None:
    """Multiply the memberships by the table's entries, and add them to (state, row)."""
    for component in range(len(clusters)):
        line, entries = memberships[clusters[component]], table[component]
        total = totals[state_of[component]]
        for row in range(len(bins)):
            total[row] += line[row] * entries[bins[row]]
