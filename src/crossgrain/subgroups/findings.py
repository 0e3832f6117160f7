"""One subgroup, as users see it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from crossgrain.core.arrays import Mask
from crossgrain.core.display import html_table
from crossgrain.core.records import require, require_indices, saved
from crossgrain.core.text import number, percent, plural
from crossgrain.subgroups.bits import Bits, count, rows_of
from crossgrain.subgroups.conditions import Condition
from crossgrain.subgroups.inference.interactions import is_interaction
from crossgrain.subgroups.inference.significance import selection_bias
from crossgrain.subgroups.search.language import Language
from crossgrain.subgroups.selection.drafts import in_order
from crossgrain.subgroups.selection.top import Selected
from crossgrain.subgroups.targets.base import Given, Headline, Outcome, Summary
from crossgrain.subgroups.targets.number_summary import NumberSummary
from crossgrain.table import Column, Container, Schema, Table, encode

_MAX_INTERACTIONS = 100


@saved("sizes")
class Sizes(NamedTuple):
    """How much a finding matters, in cases of the class that its words name, or in the amount.

    Attributes
    ----------
    share
        Its share of all the cases, or of the total amount.
    excess
        Its cases or amount, less what the reference would give its rows.
    covered, covered_rows
        The share of those, and of the rows, that is in this finding or in one above it.
    """

    share: float
    excess: float
    covered: float
    covered_rows: float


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
    sizes
        Its `Sizes`. None where the target has no total to share, as with negative numbers.
    interaction
        Whether it is clearly more than its conditions give one by one. None if that was not tested.
    """

    conditions: tuple[Condition, ...]
    size: int
    n_known: int
    weight: float
    score: float
    p_value: float
    summary: Summary
    schema: Schema
    sizes: Sizes | None = None
    interaction: bool | None = None

    def check_loaded(self) -> None:
        require(self.conditions, "conditions")
        positions = [condition.column.position for condition in self.conditions]
        require_indices(positions, len(self.schema.columns), "conditions")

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

    @property
    def remarks(self) -> list[str]:
        """A sentence on its sizes, and one on whether its conditions interact."""
        remarks = []
        if self.sizes:
            (whole, unit), (share, excess, *_) = self.summary.amount_words(), self.sizes
            amount = number(abs(excess) if unit or abs(excess) < 10 else round(abs(excess)))
            more = "more" if excess > 0 else "less" if unit else "fewer"
            remarks.append(f"It holds {percent(share)} of {whole}, {amount} {more} than expected.")
        if self.interaction:
            remarks.append("Its conditions reinforce each other.")
        elif self.interaction is not None and len(self.conditions) > 1:
            remarks.append("Its conditions seem merely to add up.")
        return remarks

    def __repr__(self) -> str:
        rows, evidence = count_words(self.size, self.n_known), p_value_text(self.p_value)
        return f"{self.description}: {rows}, {self.summary} (p {evidence})"

    def _repr_html_(self) -> str:
        return table_html([self], "")


@saved("remainder")
@dataclass(frozen=True, slots=True)
class Remainder:
    """The rows with a target that are in no subgroup. No test has been made of them."""

    n_known: int
    summary: Summary


def describe(
    selected: list[Selected],
    outcome: Outcome,
    given: Given,
    schema: Schema,
    language: Language | None,
    has_rest: bool,
) -> tuple[list[Subgroup], Summary, Remainder | None]:
    """Summarise the findings, all the rows, and the rest. Interactions need the `language`."""
    design = outcome.design
    covers = np.array([design.bits, *(finding.cover for finding in selected)])
    listed = np.bitwise_or.accumulate(covers[1:] & design.bits)
    rest = design.bits & ~listed[-1:] if has_rest else listed[:0]
    rest = rest[rest.any(axis=1)]
    # Neither all the rows nor the rest were selected.
    margins = [np.inf, *(finding.margin for finding in selected), *[np.inf] * len(rest)]
    whole, *summaries = outcome.summarise(
        np.vstack([covers, rest]), selection_bias(np.array(margins))
    )
    remainder = None
    if len(rest):
        left = summaries.pop()
        # Some band is always in excess, and no test has been made of this one.
        left = replace(left, band=None) if isinstance(left, NumberSummary) else left
        remainder = Remainder(int(count(rest[0])), left)
    known = covers & design.bits
    weights = n_known = count(known)
    if given.weights is not None:
        weights = np.array([given.weights[rows_of(rows)].sum() for rows in known])
    sizes = _sizes(outcome, summaries, np.vstack([known, listed]), weights[0] / n_known[0])
    figures = zip(count(covers).tolist(), n_known.tolist(), map(float, weights), strict=True)
    subgroups = []
    for rank, (finding, counts) in enumerate(zip(selected, list(figures)[1:], strict=True)):
        conditions, summary, interaction = in_order(finding.conditions), summaries[rank], None
        if language is not None and rank < _MAX_INTERACTIONS:
            interaction = len(conditions) > 1 and is_interaction(
                conditions, finding.cover, outcome.scales(summary), language, design
            )
        evidence = finding.score, finding.p_value
        subgroups.append(
            Subgroup(
                tuple(conditions), *counts, *evidence, summary, schema, sizes[rank], interaction
            )
        )
    return subgroups, whole, remainder


def _sizes(
    outcome: Outcome, summaries: list[Summary], covers: Bits, mean_weight: float
) -> list[Sizes | None]:
    """`covers` are all the rows, each finding, and then the list down to each finding."""
    design, n = outcome.design, len(summaries)
    kinds = {summary.counted: summary for summary in summaries}
    amounts = {kind: outcome.amounts(covers, summary) for kind, summary in kinds.items()}
    rows = count(covers)
    if design.weights is not None:
        rows = np.array([design.weights[rows_of(cover)].sum() for cover in covers])
    unit = 1.0 if design.counted else mean_weight
    sizes: list[Sizes | None] = []
    for own, summary in enumerate(summaries, 1):
        if (figures := amounts[summary.counted]) is None or not figures[0][0] > 0:
            sizes.append(None)
            continue
        observed, expected = figures
        share, covered = observed[own] / observed[0], observed[own + n] / observed[0]
        excess = unit * (observed[own] - expected[own])
        sizes.append(Sizes(*map(float, (share, excess, covered, rows[own + n] / rows[0]))))
    return sizes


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


def findings_frame(subgroups: list[Subgroup], whole: Summary, container: Container) -> Any:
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
    own = [summary.columns() for summary in summaries]
    names = dict.fromkeys(name for line in (whole.columns(), *own) for name in line)
    extras = {name: [line.get(name) for line in own] for name in names}
    columns |= {name: extras.pop(name) for name in names if name == "class"}
    headlines = np.array([summary.headline() for summary in summaries]).reshape(-1, 5)
    sizes = np.array([s.sizes or [np.nan] * 4 for s in subgroups]).reshape(-1, 4)
    columns |= zip(Headline._fields, headlines.T, strict=True)
    columns |= extras | dict(zip(Sizes._fields, sizes.T, strict=True))
    columns["interaction"] = [subgroup.interaction for subgroup in subgroups]
    return container.result_table(columns)


def count_words(size: int, n_known: int) -> str:
    return plural(size, "row") + (f" ({n_known:,} with a target)" if n_known < size else "")


def p_value_text(p_value: float) -> str:
    return "< 1e-12" if p_value < 1e-12 else f"= {number(p_value, 2)}"


def table_html(subgroups: list[Subgroup], caption: str, rest: Remainder | None = None) -> str:
    lines = [("subgroup", "rows", "target", "score", "p", "")]
    for s in subgroups:
        figures = (
            count_words(s.size, s.n_known),
            str(s.summary),
            number(s.score),
            p_value_text(s.p_value),
        )
        lines.append((s.description, *figures, " ".join(s.remarks)))
    if rest:
        lines.append(
            ("in none of these", plural(rest.n_known, "row"), str(rest.summary), "", "", "")
        )
    return html_table(caption, lines)
