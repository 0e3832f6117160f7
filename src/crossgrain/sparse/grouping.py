"""Resolve the estimators' `groups` and `group_weights` parameters."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone

from crossgrain.core.arrays import Floats, Ints
from crossgrain.core.errors import InputError, check_choice
from crossgrain.core.seeds import Seed, sample_rows
from crossgrain.groups import FeatureGroups
from crossgrain.sparse.path import group_codes
from crossgrain.table import MISSING, UNSEEN, Schema, Table, encode
from crossgrain.table.structure import Structure

# What "auto" spends on learning groups. Wider tables get correlation, and then single columns.
_MAX_ROWS = 2_000
_MAX_INFORMATION_COLUMNS = 1_000
_MAX_CORRELATION_COLUMNS = 5_000


def label_columns(
    groups: Any,
    weights: Any,
    structure: Structure,
    unlabeled: Any,
    random_state: Seed,
    n_jobs: int | None,
) -> Ints:
    """Return the group of each input column, counted from 0, or -1 if the column is set aside.

    A column whose weight is 0 is always in the model, and so brings no learned group with it.
    """
    table = structure.table
    schema, n_used = table.schema, len(table.columns)
    if isinstance(groups, str):
        check_choice("groups", groups, ("auto",))
        labels = np.arange(len(schema.columns))
        if 1 < n_used <= _MAX_CORRELATION_COLUMNS:
            source = "information" if n_used <= _MAX_INFORMATION_COLUMNS else "correlation"
            every = _with_unlabeled(table, unlabeled)
            rows = sample_rows(every.n_rows, _MAX_ROWS, random_state)
            # The units and time of unlabelled rows are not known, unless they are in the table.
            units, time = (
                None if every is not table else False if part is None else part[rows]
                for part in (structure.units, structure.time)
            )
            finder = FeatureGroups(source, random_state=random_state, n_jobs=n_jobs)
            labels = finder.fit(every.take(rows), units=units, time=time).labels_
    elif hasattr(groups, "fit"):
        finder = clone(groups)  # A FrozenEstimator stays as it is, and ignores `fit`.
        finder.fit(_with_unlabeled(table, unlabeled), None)
        labels = _labels_of(finder, schema)
    elif groups is None or (isinstance(groups, list | tuple) and not groups):
        labels = np.arange(len(schema.columns))
    elif hasattr(groups, "items") and not _is_positional(groups, schema):
        members: dict[Any, list[Any]] = {}
        for name, label in groups.items():
            members.setdefault(label, []).append(name)
        labels = group_codes(list(members.values()), schema.names)
    else:
        labels = group_codes(groups, schema.names)
    if isinstance(weights, Mapping) and (isinstance(groups, str) or hasattr(groups, "fit")):
        free = [schema.find(key).position for key, weight in weights.items() if weight == 0]
        labels = labels.copy()
        labels[free] = labels.max() + 1 + np.arange(len(free))
    used = [column.position for column in table.columns]
    compact = np.full(len(schema.columns), -1)
    compact[used] = np.unique(labels[used], return_inverse=True)[1]
    return compact


def weigh_groups(group_weights: Any, labels: Ints, schema: Schema) -> Floats | None:
    """Turn {column: weight} into the weight of each group."""
    if group_weights is None:
        return None
    if not isinstance(group_weights, Mapping):
        raise InputError("group_weights must map a column's name to the weight of its group.")
    chosen: dict[int, float] = {}
    for key, weight in group_weights.items():
        if not 0 <= weight < np.inf:
            raise InputError(f"The weight of {key!r} must be 0 or more, not {weight!r}.")
        label = labels[schema.find(key).position]
        if label >= 0 and chosen.setdefault(label, weight) != weight:
            raise InputError(f"The group of {key!r} has two different weights.")
    return np.array([chosen.get(label, 1.0) for label in range(labels.max() + 1)], dtype=float)


def _is_positional(groups: Any, schema: Schema) -> bool:
    """Whether a pandas series is a label for each column in turn, and not one for each name."""
    return isinstance(groups, Mapping) or not any(str(key) in schema.names for key in groups.index)


def _with_unlabeled(table: Table, unlabeled: Any) -> Table:
    if unlabeled is None or getattr(unlabeled, "shape", (1,))[0] == 0:
        return table
    more = encode(unlabeled, table.schema)
    cells = []
    for (column, own), other in zip(table, more.cells, strict=True):
        known = other if column.is_numeric else np.where(other == UNSEEN, MISSING, other)
        cells.append(np.concatenate([own, known]))
    return replace(table, cells=tuple(cells), n_rows=table.n_rows + more.n_rows)


def _labels_of(finder: Any, schema: Schema) -> Ints:
    """Match a fitted FeatureGroups, which may have seen other columns too, to this table."""
    if finder.schema_.named and schema.named:
        labels = np.full(len(schema.columns), -1)
        for column in schema.used:
            labels[column.position] = finder.labels_[finder.schema_.find(column.name).position]
    elif len(finder.labels_) == len(schema.columns):
        labels = finder.labels_
    else:
        raise InputError(
            f"The groups were fitted on {len(finder.labels_)} columns, "
            f"but X has {len(schema.columns)}."
        )
    return np.where(labels >= 0, labels, len(finder.groups_) + np.arange(len(labels)))
