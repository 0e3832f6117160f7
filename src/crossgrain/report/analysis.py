"""Run the three analyses on one table."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from crossgrain.core.errors import InputError, check_choice
from crossgrain.core.seeds import Seed
from crossgrain.report.reading import describe_table
from crossgrain.report.report import Report
from crossgrain.report.rows import describe_subgroups
from crossgrain.subgroups import SubgroupDiscovery
from crossgrain.table import ColumnTypes
from crossgrain.table.roles import assign_roles

PARTS = ("subgroups", "columns", "model")


def analyze(
    table: Any,
    target: object = None,
    *,
    weight: object = None,
    unit: object = None,
    ignore: Iterable[object] = (),
    keep: Iterable[object] = (),
    column_types: ColumnTypes = None,
    parts: Collection[str] = PARTS,
    search: Mapping[str, Any] | None = None,
    title: str = "Table report",
    notes: Sequence[str] = (),
    random_state: Seed = 0,
    n_jobs: int | None = -1,
) -> Report:
    """Find a table's subgroups, its groups of related columns, and those that predict the target.

    Parameters
    ----------
    table
        A pandas or polars frame, or an array. Columns are given by name, or else by position.
    target
        The column to explain. Without one, only the columns are analysed. Rows where it is empty
        still teach the groups.
    weight
        A column of relative row weights, for the subgroups and the model.
    unit
        A column that says which rows belong to one customer, patient or country. By default it
        is a repeated identifier, if the table has one.
    ignore
        Columns to leave out.
    keep
        Columns to analyse although they look like identifiers or copies of the target.
    column_types
        The kind of some columns, the target included, where it is not what was inferred.
    parts
        Which of "subgroups", "columns" and "model" to run.
    search
        Parameters of `SubgroupDiscovery`, such as `{"target_class": "yes"}`.
    title, notes
        The report's heading, and sentences to add to its account of how the table was read.
    random_state, n_jobs
        The seed, and the number of threads. The same seed gives the same report.
    """
    parts = [parts] if isinstance(parts, str) else parts
    for part in parts:
        check_choice("Each of parts", part, PARTS)
    if target is None and (search or "columns" not in parts):
        raise InputError("Subgroups and models need a target.")
    roles = assign_roles(
        table, target, weight=weight, unit=unit, ignore=ignore, keep=keep, column_types=column_types
    )
    outcome = roles.target
    sections = {"table": describe_table(roles, notes)}
    fitted: dict[str, Any] = {}
    if outcome is not None and "subgroups" in parts:
        found = SubgroupDiscovery(random_state=random_state, n_jobs=n_jobs)
        found.set_params(**(search or {}))
        found.fit(roles.features, outcome, sample_weight=roles.weights, units=roles.units)
        sections["subgroups"] = describe_subgroups(found, outcome.column.name, roles.frame.n_rows)
        fitted["subgroups"] = found
    if "columns" in parts or "model" in parts:
        # These engines take longer to import than a small search for subgroups takes to run.
        from crossgrain.report import columns, selection

        fit = columns.fit_columns(roles, random_state, n_jobs)
        fitted |= {"crosscat": fit.crosscat, "groups": fit.groups}
        if "columns" in parts:
            sections["columns"] = columns.describe_columns(roles, fit)
        if outcome is not None and "model" in parts:
            fitted["model"] = model = selection.fit_model(
                roles, outcome, fit.groups, random_state, n_jobs
            )
            sections["model"] = selection.describe_model(
                roles, outcome, model, random_state, n_jobs
            )
            if "columns" not in parts:
                sections["model"].summary["notes"] += columns.sampling_notes(roles, fit)
    return Report(title, sections, **fitted)
