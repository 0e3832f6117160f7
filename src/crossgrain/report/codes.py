"""Tell a target's codes, such as 1, 2 and 3 for three methods, from a scale, such as a rating."""

from dataclasses import replace

import numpy as np
from scipy.optimize import isotonic_regression

from crossgrain.report.bands import cut
from crossgrain.table import Kind, Table, Target

_MAX_ROWS, _MAX_COLUMNS = 20_000, 100
# An order may cost this share of what the columns tell of the classes.
_LEFT_OVER = 0.1


def read_codes(table: Table, target: Target) -> Target:
    """Make plain labels of the classes 0 or 1 to K, if the columns clearly belie their order.

    The first axis of a correspondence analysis gives each class a score. Those of a scale rise.
    """
    levels = target.column.levels
    n_classes = len(levels)
    if n_classes < 3 or levels not in (tuple(range(n_classes)), tuple(range(1, n_classes + 1))):
        return target
    rows = np.flatnonzero(target.known)
    rows = rows[:: len(rows) // _MAX_ROWS + 1]
    classes, tables = target.cells[rows], []
    for column, cells in list(table)[:_MAX_COLUMNS]:
        bands = cut(column, cells[rows])
        pairs = bands.codes.astype(np.int64) * n_classes + classes
        tables.append(np.bincount(pairs, minlength=len(bands.labels) * n_classes))
    counts = np.concatenate(tables).reshape(-1, n_classes)
    shares = (np.bincount(classes, minlength=n_classes) + 0.5) / (len(rows) + n_classes / 2)
    expected = np.outer(counts.sum(axis=1), shares)
    residuals = (counts - expected) / np.sqrt(expected + 1)
    chi2, axes = np.linalg.eigh(residuals.T @ residuals)
    scores = axes[:, -1] / np.sqrt(shares)
    rising = (isotonic_regression(side, weights=shares).x for side in (scores, -scores))
    axis = max((fit * np.sqrt(shares) for fit in rising), key=lambda axis: axis @ axis)
    cost = chi2[-1] - np.square(residuals @ axis).sum() / (axis @ axis)
    # By chance alone, the χ² of two axes differ by about the root of the number of cells.
    if cost <= max(_LEFT_OVER * chi2[-1], 2 * np.sqrt(np.count_nonzero(expected))):
        return target
    note = (
        f"The numbers of “{target.column.name}” are read as codes and not averaged, since the "
        "other columns do not bear their order out."
    )
    notes = *target.column.notes, note
    column = replace(target.column, kind=Kind.CATEGORY, ordered=False, notes=notes)
    return replace(target, column=column)
