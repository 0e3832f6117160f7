"""The part of a report on the table itself: how it was read, and what each column holds."""

from collections.abc import Sequence

import numpy as np

from crossgrain.core.arrays import Floats
from crossgrain.core.seeds import sample_rows
from crossgrain.core.text import listing
from crossgrain.report.bands import cut
from crossgrain.report.plain import Plain
from crossgrain.table import Column
from crossgrain.table.roles import Roles

_BINS = 24
_ROWS_FOR_QUANTILES = 20_000


def describe_table(roles: Roles, file_notes: Sequence[str] = ()) -> Plain:
    """List each column's kind and distribution, and what was set aside and why."""
    features, target = roles.features, roles.target
    described = [*([(target.column, target.cells)] if target else []), *features]
    set_aside = [
        {"name": name, "reason": roles.reasons[name]}
        for name in features.schema.names
        if name in roles.reasons and not (target and name == target.column.name)
    ]
    # Special values are told among the problems.
    notes = [note for c, _ in features if not (c.is_numeric and c.special) for note in c.notes]
    if roles.weight is not None:
        notes.append(f"“{roles.weight}” weights the rows wherever the target is measured.")
    return {
        "n_rows": features.n_rows,
        "n_columns": len(features.schema.columns),
        "target": target and target.column.name,
        "weight": roles.weight,
        "unit": roles.unit,
        "time": roles.time_name,
        "columns": [_describe_column(column, cells) for column, cells in described],
        "set_aside": set_aside,
        "copies": roles.copies,
        "notes": [*file_notes, *notes],
    }


def _describe_column(column: Column, cells: np.ndarray) -> Plain:
    is_missing = cells < 0 if column.is_labelled else np.isnan(cells)
    described = {"name": column.name, "kind": column.kind, "missing": is_missing.mean()}
    if column.is_numeric:
        amounts = column.amounts(cells)
        return described | _distribution(column, amounts[~np.isnan(amounts)])
    bands = cut(column, cells)
    counts = np.bincount(bands.codes, minlength=len(bands.labels))[:-1]
    labels = [label for label, count in zip(bands.labels, counts, strict=False) if count]
    values = listing(column.levels, 4)
    return described | {"values": values, "labels": labels, "counts": counts[counts > 0]}


def _distribution(column: Column, amounts: Floats) -> Plain:
    """A histogram of even bins, whose outermost take in the far tails."""
    if not len(amounts):
        return {"values": "no amounts", "labels": [], "counts": []}
    some = amounts[sample_rows(len(amounts), _ROWS_FOR_QUANTILES, 0)]
    low, median, high = np.quantile(some, (0.005, 0.5, 0.995), method="nearest").tolist()
    least, most = float(amounts.min()), float(amounts.max())
    low, high = (low, high) if low < high else (least, most)
    # Whole numbers get bins of a whole width, or every other bin would hold more of them.
    width = np.ceil((high - low + 1) / _BINS) if column.whole else high / _BINS - low / _BINS
    last = (high - low) // width if column.whole else _BINS - 1
    bins = np.minimum((amounts.clip(low, high) - low) / (width or 1), last).astype(np.int64)
    return {
        "values": f"{column.format(least, 3)} to {column.format(most, 3)}",
        "median": column.format(median, 3),
        "ends": [
            column.format(low, 3) + " or less" * (low > least),
            column.format(high, 3) + " or more" * (high < most),
        ],
        "counts": np.bincount(bins),
    }
