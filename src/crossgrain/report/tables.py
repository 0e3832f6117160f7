"""The summary's lists as worded tables, which the page and the terminal both show."""

from collections.abc import Sequence
from typing import NamedTuple

from crossgrain.core.text import number
from crossgrain.report.plain import Plain

_MAX_ITEMS = 10


class Grid(NamedTuple):
    """Each cell is text or a list of names. `figures` are the headers of the numeric columns."""

    headers: list[str]
    rows: Sequence[Sequence[Sequence[str]]]
    figures: tuple[str, ...] = ()


def p_value(value: float | None) -> str:
    if value is None:
        return "not tested"
    return "< 0.0001" if value < 1e-4 else number(value, 2)


def set_aside(table: Plain) -> Grid:
    names_of_reason: dict[str, list[str]] = {}
    for column in table["set_aside"]:
        if column["name"] in table["copies"]:  # They are told among the problems.
            continue
        names_of_reason.setdefault(column["reason"], []).append(column["name"])
    return Grid(["Set aside", "Why"], [[names, why] for why, names in names_of_reason.items()])


def findings(found: list[Plain], header: str = "Subgroup") -> Grid:
    rows = [
        [f"{rank}", f["description"], f"{f['size']:,}", f["contrast"], p_value(f["p_value"])]
        for rank, f in enumerate(found, 1)
    ]
    return Grid(["#", header, "Rows", "What differs", "p-value"], rows, ("#", "Rows", "p-value"))


def drivers(found: list[Plain]) -> Grid:
    rows = [
        [f"{rank}", d["column"], " ".join(filter(None, (d["sentence"], d["caveat"])))]
        for rank, d in enumerate(found, 1)
    ]
    return Grid(["#", "Driver", "What it does"], rows, ("#",))


def segments(found: list[Plain]) -> Grid:
    figures = {"Share": "shares", "Figure": "values", "Mix": "mix", "Rate": "rate"}
    rows = [
        [f"{rank}", s["description"], *(s["texts"][key] for key in figures.values())]
        for rank, s in enumerate(found, 1)
    ]
    return Grid(["#", "Segment", *figures], rows, ("#", *figures))


def shifts(found: list[Plain]) -> Grid:
    rows = [[shift["sentence"], p_value(shift["p_value"])] for shift in found]
    return Grid(["What moved", "p-value"], rows, ("p-value",))


def groups(columns: Plain) -> Grid:
    rows = [
        [f"{rank}", group["columns"], f"{group['strength']:.2f}"]
        for rank, group in enumerate(columns["groups"], 1)
    ]
    return Grid(["#", "Group", "Strength"], rows, ("#", "Strength"))


def problem(found: Plain) -> Grid:
    items, more = found["items"][:_MAX_ITEMS], len(found["items"]) - _MAX_ITEMS
    return Grid([found["title"]], [[item] for item in items + [f"and {more:,} more"] * (more > 0)])


def selected_groups(model: Plain) -> Grid:
    rows = [
        [group["used"], number(group["importance"]), p_value(group["p_value"])]
        for group in model["selected_groups"]
    ]
    return Grid(["Group in the model", "Importance", "p-value"], rows, ("Importance", "p-value"))
