"""What the joint model says of a table's cells: formulas, wrong cells and explained blanks."""

from collections.abc import Iterator
from typing import Any

from crossgrain.core.text import listing, plural
from crossgrain.crosscat import explain_blanks, wrong_cells
from crossgrain.dependence.formulas import Formula
from crossgrain.report.plain import Plain, capital
from crossgrain.report.problems import WRONG_CELLS, DataProblem
from crossgrain.table import Kind
from crossgrain.table.convert import to_labels
from crossgrain.table.roles import Roles

_MAX_CELLS = 10
_REASONS = {"column": "far outside its column", "row": "at odds with its row"}


def check_cells(roles: Roles, formulas: list[Formula], run: dict[str, Any]) -> Plain:
    table = roles.features
    found = wrong_cells(table, formulas, _MAX_CELLS, run["random_state"], run["n_jobs"])
    # Only a key that no two rows share can name a row.
    keys = (to_labels(table.cells_of(c)) for c in table.schema.columns if c.kind is Kind.IDENTIFIER)
    key = next((k for k in keys if len(k.levels) == table.n_rows), None) if found else None
    cells = [
        {
            "row": cell.row + 1,
            "identifier": key and str(key.levels[key.codes[cell.row]]),
            "column": cell.column.name,
            "value": cell.column.format(cell.value, 7),
            "expected": cell.column.format(cell.expected, 4),
            "reason": _REASONS.get(str(cell.reason), f"against the rule {cell.reason}"),
            "p_value": cell.p_value,
        }
        for cell in found
    ]
    return {
        "surprising_cells": cells,
        "formulas": [
            {"formula": str(f), "columns": f.columns, "n_rows": f.n_rows, "n_broken": f.n_broken}
            for f in formulas
        ],
        "blanks": [{"column": b.column, "sentence": str(b)} for b in explain_blanks(table)],
    }


def cell_problems(part: Plain) -> Iterator[DataProblem]:
    if cells := part["surprising_cells"]:
        names = [*dict.fromkeys(cell["column"] for cell in cells)]
        count = f"{'at least ' * (len(cells) == _MAX_CELLS)}{plural(len(cells), 'cell')}"
        brief = f"{count} of {listing(names, 2)} {'looks' if len(cells) == 1 else 'look'} wrong"
        items = [
            "Row {row:,}{key}: “{column}” is {value}, {reason}; we expected {expected}".format(
                **cell, key=f" ({cell['identifier']})" if cell["identifier"] else ""
            )
            for cell in cells
        ]
        yield DataProblem(
            WRONG_CELLS, f"{capital(brief)}. We changed nothing.", brief, names, (), items
        )
    if formulas := part["formulas"]:
        items = [
            f"{f['formula']}, in all {f['n_rows']:,} rows that have them"
            if not f["n_broken"]
            else f"{f['formula']}, but for {f['n_broken']:,} of {f['n_rows']:,} rows"
            for f in formulas
        ]
        names = [name for formula in formulas for name in formula["columns"]]
        sentence = "Some columns follow from others, so credit may go to either. We kept them all."
        yield DataProblem("Exact formulas", sentence, None, names, (), items)
    if blanks := part["blanks"]:
        names = [each["column"] for each in blanks]
        sentence = f"Other columns tell which cells of {listing(names)} are empty."
        yield DataProblem(
            "Not empty by chance", sentence, None, names, (), [b["sentence"] for b in blanks]
        )
