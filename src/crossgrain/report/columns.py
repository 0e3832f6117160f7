"""The part of a report on which columns depend on each other."""

from dataclasses import asdict, dataclass
from functools import partial

import numpy as np

from crossgrain.core import progress
from crossgrain.core.arrays import Floats, Ints
from crossgrain.core.seeds import Seed
from crossgrain.core.text import listing, percent, plural
from crossgrain.crosscat import CrossCat
from crossgrain.groups import FeatureGroups
from crossgrain.report.clusters import describe_views
from crossgrain.report.pairs import SURE_DEPENDENCE, uncorrelated_pairs
from crossgrain.report.section import Picture, Plain, Section
from crossgrain.table import Kind, Table
from crossgrain.table.containers import result_rows
from crossgrain.table.convert import to_labels
from crossgrain.table.roles import Roles

# The dependence between columns is plain long before this many rows.
_MAX_ROWS = 10_000
_FEW_COLUMNS = 15


@dataclass(frozen=True)
class ColumnFit:
    """CrossCat and the groups that come from it, fitted on `table`: these `rows` of the input."""

    rows: Ints
    table: Table
    crosscat: CrossCat
    groups: FeatureGroups


def fit_columns(roles: Roles, random_state: Seed, n_jobs: int | None) -> ColumnFit:
    """Learn the groups from the features alone, so that the model can use them fairly."""
    rows = roles.sample_rows(_MAX_ROWS, random_state)
    table = roles.features.take(rows)
    crosscat = CrossCat(joint=False, random_state=random_state, n_jobs=n_jobs).fit(table)
    groups = FeatureGroups(dependence=crosscat, random_state=random_state, n_jobs=n_jobs)
    return ColumnFit(rows, table, crosscat, groups.fit(table))


def describe_columns(roles: Roles, fit: ColumnFit) -> Section:
    """Summarise the groups, the pairs that correlation misses, odd cells and row clusters."""
    dependence = fit.crosscat.dependence_probability()
    positions = [column.position for column in fit.table.columns]
    among_used = dependence[np.ix_(positions, positions)]
    groups = [
        {
            "columns": [name, *(other for other in columns if other != name)],
            "strength": strength,
            "stability": stability,
        }
        for name, columns, strength, stability in zip(
            fit.groups.representatives_,
            fit.groups.groups_,
            fit.groups.strengths_,
            fit.groups.stabilities_,
            strict=True,
        )
        if len(columns) > 1
    ]
    with progress.stage("Describing the columns"):
        pairs, pictures = uncorrelated_pairs(
            fit.table, dependence, fit.crosscat.mutual_information()
        )
        cells = _surprising_cells(roles, fit)
        views = describe_views(fit.table, fit.crosscat, dependence)
    size = (8.6, 7.0) if len(positions) > _FEW_COLUMNS else (4.6, 3.8)
    for kind in ("given", "clustered", "thresholded"):
        pictures[f"heatmap-{kind}"] = Picture(partial(fit.groups.plot, kind), size)
    summary = {
        "headlines": _headlines(groups, pairs, cells, among_used),
        "notes": _notes(roles, fit),
        "groups": groups,
        "single_columns": [columns[0] for columns in fit.groups.groups_ if len(columns) == 1],
        "uncorrelated_pairs": pairs,
        "surprising_cells": cells,
        "views": views,
        "n_rows": fit.table.n_rows,
        "convergence": asdict(fit.crosscat.convergence_),
        "names": [column.name for column in fit.table.columns],
        "dependence": among_used.round(3),
    }
    return Section(summary, pictures)


def sampling_notes(roles: Roles, fit: ColumnFit) -> list[str]:
    if fit.table.n_rows == len(roles.distinct_rows):
        return []
    return [
        f"The column analysis used a random sample of {fit.table.n_rows:,} of the "
        f"{roles.features.n_rows:,} rows."
    ]


def _surprising_cells(roles: Roles, fit: ColumnFit) -> list[Plain]:
    """List the cells, each with its row's number from 1 and, if there is one, its identifier."""
    cells = result_rows(fit.crosscat.surprising_cells(fit.table))
    identifiers = [c for c in fit.table.schema.columns if c.kind is Kind.IDENTIFIER]
    labels = (
        to_labels(roles.frame.cells(identifiers[0].position)) if cells and identifiers else None
    )
    for cell in cells:
        row = fit.rows[cell["row"]]
        cell["row"] = row + 1
        known = labels is not None and labels.codes[row] >= 0
        label = labels.levels[labels.codes[row]] if labels and known else None
        cell["identifier"] = None if label in (None, row + 1) else str(label)
    return cells


def _headlines(
    groups: list[Plain], pairs: list[Plain], cells: list[Plain], dependence: Floats
) -> list[str]:
    n = len(dependence)
    if groups:
        largest = max((group["columns"] for group in groups), key=len)
        grouped = sum(len(group["columns"]) for group in groups)
        which = "It" if len(groups) == 1 else "The largest"
        how_many = f"{grouped:,} of the" if grouped < n else "All" if n > 2 else "The"
        headlines = [
            f"{how_many} {n:,} columns analysed fall into {plural(len(groups), 'group')} "
            f"of related columns. {which} holds {listing(largest)}."
        ]
    elif n_related := np.count_nonzero(np.triu(dependence >= SURE_DEPENDENCE, 1)):
        headlines = [
            f"No columns are related closely enough to form a group, though {n_related:,} of the "
            f"{plural(n * (n - 1) // 2, 'pair')} {'is' if n_related == 1 else 'are'} related."
        ]
    else:
        headlines = ["No group of related columns was found."]
    if pairs:
        headlines.append(
            f"{listing(pairs[0]['columns'])} are related in a way that correlation misses."
        )
    if cells:
        cell = cells[0]
        where = f"row {cell['row']:,}" + (f" ({cell['identifier']})" if cell["identifier"] else "")
        headlines.append(
            f"The most surprising cell is “{cell['column']}” in {where}: {cell['value']}, where "
            f"the rest of the table suggests {cell['expected']}."
        )
    return headlines


def _notes(roles: Roles, fit: ColumnFit) -> list[str]:
    notes = sampling_notes(roles, fit)
    if roles.target is not None:
        notes.append("The target is left out of the column analysis.")
    if roles.weight is not None or roles.unit is not None:
        notes.append("The column analysis ignores weights and units: every row counts once.")
    if not (convergence := fit.crosscat.convergence_).converged:
        notes.append(
            "Independent runs did not settle on one way to split the columns into views (they "
            f"differ by {percent(convergence.disagreement)} on average), so take the stability "
            "and the kinds of row as rough. The groups and pairs hardly depend on that."
        )
    return notes
