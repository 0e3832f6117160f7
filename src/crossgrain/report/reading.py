"""The part of a report that says how the table was read."""

from collections.abc import Sequence

import numpy as np

from crossgrain.core.text import listing, number, plural
from crossgrain.report.section import Plain, Section
from crossgrain.table import Column, Kind
from crossgrain.table.roles import Roles


def describe_table(roles: Roles, file_notes: Sequence[str]) -> Section:
    """List each column's kind, what was set aside and why, and what the reader should check."""
    features, target = roles.features, roles.target
    described = [*([(target.column, target.cells)] if target else []), *features]
    set_aside = {
        name: roles.reasons[name]
        for name in features.schema.names
        if name in roles.reasons and not (target and name == target.column.name)
    }
    warnings = _role_warnings(roles)
    notes = [*file_notes, *(note for column, _ in described for note in column.notes)]
    if target and (n_unknown := np.count_nonzero(~target.known)):
        notes.append(
            f"The target is empty in {plural(int(n_unknown), 'row')}. Such rows teach the column "
            "groups and count towards a subgroup's size, but are no evidence about the target."
        )
    return Section(
        {
            "n_rows": features.n_rows,
            "n_columns": len(features.schema.columns),
            "target": target and target.column.name,
            "weight": roles.weight,
            "unit": roles.unit,
            "columns": [_describe_column(column, cells) for column, cells in described],
            "set_aside": [{"name": name, "reason": why} for name, why in set_aside.items()],
            "warnings": warnings,
            "notes": notes,
        }
    )


def _role_warnings(roles: Roles) -> list[str]:
    warnings = []
    if roles.copies:
        verb = "copies the target and is" if len(roles.copies) == 1 else "copy the target and are"
        warnings.append(
            f"{listing(roles.copies)} all but {verb} left out. Use --keep to overrule that."
        )
    if n_copies := roles.features.n_rows - len(roles.distinct_rows):
        warnings.append(
            f"{n_copies:,} rows are exact copies of others, which chance does not explain. "
            "Each set of copies counts as one piece of evidence."
        )
    elif roles.units is not None:
        why = "repeats, so it is taken as" if roles.unit_was_found else "is"
        warnings.append(
            f"“{roles.unit}” {why} the unit: the rows count as {roles.units.max() + 1:,} "
            "independent units in the subgroups' evidence and the model's folds."
        )
    if roles.weight is not None:
        warnings.append(f"“{roles.weight}” weights the rows in the subgroups and the model.")
    return warnings


def _describe_column(column: Column, cells: np.ndarray) -> Plain:
    if column.is_labelled:
        missing, values = cells < 0, listing(column.levels, 4)
    else:
        missing = np.isnan(cells)
        ends = np.fmin.reduce(cells), np.fmax.reduce(cells)
        is_date = column.kind is Kind.DATE
        values = " to ".join(str(column.decode(end)) if is_date else number(end) for end in ends)
    return {"name": column.name, "kind": column.kind, "missing": missing.mean(), "values": values}
