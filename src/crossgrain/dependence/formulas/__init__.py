"""Exact relations between columns: sums, products, orderings, and labels that decide a column.

docs/methods/graph.md has the search and the rules of evidence.
"""

from dataclasses import replace

import numpy as np

from crossgrain.core.workers import one_blas_thread
from crossgrain.dependence.formulas.base import Formula
from crossgrain.dependence.formulas.equation_search import find_equations
from crossgrain.dependence.formulas.equations import Product, Sum
from crossgrain.dependence.formulas.lookups import Lookup, find_lookups
from crossgrain.dependence.formulas.orderings import Ordering, find_orderings
from crossgrain.table import Column, Kind, Table, Target

__all__ = ["Formula", "Lookup", "Ordering", "Product", "Sum", "find_formulas", "formula_of_target"]

# Sums and orderings are sought on a sample of about this many cells, and lookups on more rows,
# since each of many labels must repeat.
_CELLS = 100_000
_LEAST_ROWS, _MOST_ROWS = 250, 4_000
_TIMES_MORE_FOR_LOOKUPS = 10


def find_formulas(table: Table) -> list[Formula]:
    """List the table's exact relations, but none that follows from the others."""
    sample = _sample(table)
    with one_blas_thread(), np.errstate(all="ignore"):
        equations = find_equations(sample)
        lookups = find_lookups(_sample(table, _TIMES_MORE_FOR_LOOKUPS))
        stated = {frozenset(formula.columns) for formula in equations}
        formulas = [*equations, *(f for f in lookups if frozenset(f.columns) not in stated)]
        formulas += find_orderings(sample, table, equations)
    return [formula.refitted(table) for formula in formulas]


def formula_of_target(table: Table, target: Target) -> Formula | None:
    """Find a sum, product or ratio of the table's columns that gives the target away."""
    column, cells = target.column, target.cells
    if len(column.levels) > 2 and all(isinstance(level, int | float) for level in column.levels):
        cells = np.where(cells >= 0, np.array(column.levels, dtype=float)[cells], np.nan)
        column = Column(column.name, column.position, Kind.NUMBER)
    while any(column.name == other.name for other in table.columns):
        column = replace(column, name=f"{column.name}'")
    table = replace(table, columns=(column, *table.columns), cells=(cells, *table.cells))
    with one_blas_thread(), np.errstate(all="ignore"):
        found = find_equations(_sample(table.take(target.known)), left=column)
    return found[0].refitted(table) if found else None


def _sample(table: Table, times: int = 1) -> Table:
    n_rows = _CELLS // max(len(table.columns), 1)
    return table.sample(times * min(max(n_rows, _LEAST_ROWS), _MOST_ROWS), 0)
