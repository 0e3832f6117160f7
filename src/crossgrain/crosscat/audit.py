"""A table's wrong cells in one quick call, for the report."""

from typing import NamedTuple

from crossgrain.core.seeds import Seed
from crossgrain.crosscat.model.fitting import fit_joint
from crossgrain.crosscat.query.completion import Model
from crossgrain.crosscat.query.surprise import SIGNIFICANCE, find_surprises
from crossgrain.dependence.formulas import Formula
from crossgrain.dependence.formulas.base import FEWEST_ROWS
from crossgrain.table import Column, Table


class WrongCell(NamedTuple):
    """`value` and `expected` are encoded. `reason` is "row", "column" or a broken formula."""

    row: int
    column: Column
    value: float
    expected: float
    p_value: float
    reason: str | Formula


def wrong_cells(
    table: Table, formulas: list[Formula], top_k: int, seed: Seed, n_jobs: int | None
) -> list[WrongCell]:
    """List what `surprising_cells` would, from a model of whole rows that needs no sampler."""
    if table.n_rows < FEWEST_ROWS:
        return []
    positions, joint = fit_joint(table, None, seed, n_jobs, forecasts=False)
    table = table.select([table.schema.columns[position] for position in positions])
    model = Model(joint, table.columns, formulas)
    return [
        WrongCell(row, table.columns[place], table.cells[place][row].item(), due, p_value, reason)
        for p_value, row, place, due, reason in find_surprises(model, table.cells, top_k, n_jobs)
        if p_value <= SIGNIFICANCE
    ]
