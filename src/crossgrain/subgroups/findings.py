"""One subgroup, as users see it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from crossgrain.core.arrays import Mask
from crossgrain.core.display import html_table
from crossgrain.core.records import saved
from crossgrain.core.text import number, plural
from crossgrain.subgroups.conditions import Condition
from crossgrain.subgroups.targets.summaries import Headline, Summary
from crossgrain.table import Column, Container, Schema, Table, encode


@saved("subgroup")
@dataclass(frozen=True, slots=True, repr=False)
class Subgroup:
    """The rows that meet some conditions, and how their target differs.

    Attributes
    ----------
    conditions
        At most one for each column, in the order of the columns.
    size
        The rows that `mask` selects in the fitted table.
    n_known
        Those of them that have a target and a weight above zero.
    weight
        Their total weight, on the scale of `sample_weight`.
    score
        The measure's score against the reference.
    p_value
        Corrected for the whole search.
    summary
        The target beside the reference, with estimates that allow for the search.
    schema
        The fitted table's columns.
    """

    conditions: tuple[Condition, ...]
    size: int
    n_known: int
    weight: float
    score: float
    p_value: float
    summary: Summary
    schema: Schema

    @property
    def description(self) -> str:
        """The conditions, such as `tenure <= 12 and plan != 'pro'`."""
        return " and ".join(map(str, self.conditions))

    @property
    def words(self) -> str:
        """The conditions in plain words, such as "tenure is at most 12 and plan is not pro"."""
        return " and ".join(condition.words for condition in self.conditions)

    def to_sql(self, dialect: str | None = None) -> str:
        """The conditions as an SQL expression, to follow WHERE.

        `dialect` is sqlite, duckdb, postgres, mysql, bigquery, snowflake or tsql. Without one, the
        expression is plain SQL that SQLite and DuckDB both run.
        """
        return " AND ".join(condition.to_sql(dialect) for condition in self.conditions)

    def mask(self, X: Any) -> Mask:
        """Say which rows of a table meet the conditions, as a NumPy array."""
        return masks([self], encode(X, self.schema, columns_of([self])))[0]

    def __repr__(self) -> str:
        size, evidence = plural(self.size, "row"), p_value_text(self.p_value)
        return f"{self.description}: {size}, {self.summary} (p {evidence})"

    def _repr_html_(self) -> str:
        return table_html([self], "")


@saved("remainder")
@dataclass(frozen=True, slots=True)
class Remainder:
    """The rows with a target that are in no subgroup. No test has been made of them."""

    n_known: int
    summary: Summary


def columns_of(subgroups: list[Subgroup]) -> list[Column]:
    """The columns that some subgroups use, each once."""
    used = {part.name: part.column for subgroup in subgroups for part in subgroup.conditions}
    return list(used.values())


def masks(subgroups: list[Subgroup], table: Table) -> Mask:
    """A line for each subgroup that says which rows of an encoded table are in it."""
    cells: Mapping[str, np.ndarray] = {column.name: cells for column, cells in table}
    selected = np.ones((len(subgroups), table.n_rows), dtype=np.bool_)
    for line, subgroup in zip(selected, subgroups, strict=True):
        for condition in subgroup.conditions:
            line &= condition.select(cells[condition.name])
    return selected


def findings_frame(subgroups: list[Subgroup], is_class: bool, container: Container) -> Any:
    """Build the table of `to_frame`."""
    summaries: list[Any] = [subgroup.summary for subgroup in subgroups]
    columns: dict[str, Any] = {
        "description": np.array([s.description for s in subgroups], dtype=str)
    }
    for name, dtype in (
        ("size", int),
        ("n_known", int),
        ("weight", float),
        ("score", float),
        ("p_value", float),
    ):
        columns[name] = np.array([getattr(subgroup, name) for subgroup in subgroups], dtype=dtype)
    if is_class:
        columns["class"] = [summary.classes[summary.focus] for summary in summaries]
    headlines = np.array([summary.headline() for summary in summaries]).reshape(-1, 5)
    columns |= zip(Headline._fields, headlines.T, strict=True)
    if not is_class:
        for name in ("median", "spread", "shift", "spread_change"):
            columns[name] = [getattr(summary, name) for summary in summaries]
    return container.result_table(columns)


def p_value_text(p_value: float) -> str:
    return "< 1e-12" if p_value < 1e-12 else f"= {number(p_value, 2)}"


def table_html(subgroups: list[Subgroup], caption: str, rest: Remainder | None = None) -> str:
    lines = [("subgroup", "rows", "target", "score", "p")]
    lines += [
        (s.description, f"{s.size:,}", str(s.summary), number(s.score), p_value_text(s.p_value))
        for s in subgroups
    ]
    if rest:
        lines.append(("in none of these", f"{rest.n_known:,}", str(rest.summary), "", ""))
    return html_table(caption, lines)
