"""The summary's lists as worded tables, which the page and the terminal both show."""

from collections.abc import Sequence
from typing import NamedTuple

from crossgrain.core.text import number, percent
from crossgrain.report.section import Plain


class Grid(NamedTuple):
    """Each cell is text or a list of names. `figures` are the headers of the numeric columns."""

    headers: list[str]
    rows: Sequence[Sequence[Sequence[str]]]
    figures: tuple[str, ...] = ()


def p_value(value: float | None) -> str:
    if value is None:
        return "not tested"
    return "< 0.0001" if value < 1e-4 else number(value, 2)


def column_kinds(table: Plain) -> Grid:
    rows = [[c["name"], c["kind"], percent(c["missing"]), c["values"]] for c in table["columns"]]
    return Grid(["Column", "Kind", "Empty", "Values"], rows, ("Empty",))


def set_aside(table: Plain) -> Grid:
    names_of_reason: dict[str, list[str]] = {}
    for column in table["set_aside"]:
        names_of_reason.setdefault(column["reason"], []).append(column["name"])
    return Grid(["Set aside", "Why"], [[names, why] for why, names in names_of_reason.items()])


def findings(found: list[Plain], header: str = "Subgroup") -> Grid:
    rows = [
        [f"{rank}", f["description"], f"{f['size']:,}", f["contrast"], p_value(f["p_value"])]
        for rank, f in enumerate(found, 1)
    ]
    return Grid(["#", header, "Rows", "What differs", "p-value"], rows, ("#", "Rows", "p-value"))


def groups(columns: Plain) -> Grid:
    rows = [
        [
            group["columns"],
            f"{len(group['columns']):,}",
            f"{group['strength']:.2f}",
            "" if group["stability"] is None else f"{group['stability']:.2f}",
        ]
        for group in columns["groups"]
    ]
    figures = ("Size", "Strength", "Stability")
    return Grid(["Group", *figures], rows, figures)


def uncorrelated_pairs(columns: Plain) -> Grid:
    rows = [
        [pair["columns"], f"{pair['mutual_information']:.2f}", f"{pair['rank_correlation']:.2f}"]
        for pair in columns["uncorrelated_pairs"]
    ]
    figures = ("Information (nats)", "Correlation")
    return Grid(["Related but uncorrelated", *figures], rows, figures)


def surprising_cells(columns: Plain) -> Grid:
    rows = [
        [
            f"{cell['row']:,}" + (f" ({cell['identifier']})" if cell["identifier"] else ""),
            cell["column"],
            cell["value"],
            cell["expected"],
            p_value(cell["p_value"]),
        ]
        for cell in columns["surprising_cells"]
    ]
    return Grid(["Row", "Column", "Surprising value", "Expected", "p-value"], rows, ("p-value",))


def cluster_rules(view: Plain) -> Grid:
    rows = [
        [c["rule"], percent(c["share_of_rows"]), percent(c["precision"]), percent(c["recall"])]
        for c in view["clusters"]
    ]
    figures = ("Rows", "Precision", "Recall")
    return Grid(["A cluster is roughly the rows where", *figures], rows, figures)


def selected_groups(model: Plain) -> Grid:
    rows = [
        [
            group["used"],
            f"{len(group['used']):,} of {len(group['columns']):,}",
            number(group["importance"]),
        ]
        for group in model["selected_groups"]
    ]
    figures = ("Columns used", "Importance")
    return Grid(["Selected group", *figures], rows, figures)


def coefficients(model: Plain) -> Grid:
    listed = model["coefficients"]
    keys = tuple(key for row in listed[:1] for key in row if key.startswith("coefficient"))
    rows = [[row["feature"], *(number(row[key]) for key in keys)] for row in listed]
    return Grid(["Feature", *keys], rows, keys)
