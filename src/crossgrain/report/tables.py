"""The summary's lists as worded tables, which the page and the terminal both show."""

from collections.abc import Sequence
from typing import NamedTuple

from crossgrain.core.text import number
from crossgrain.report.plain import Plain

_MAX_ITEMS = 10


class Listing(NamedTuple):
    """Each cell is text or a list of names. `figures` are the headers of the numeric columns."""

    headers: list[str]
    rows: Sequence[Sequence[Sequence[str]]]
    figures: tuple[str, ...] = ()


def p_value(value: float | None) -> str:
    if value is None:
        return "not tested"
    return "< 0.0001" if value < 1e-4 else number(value, 2)


def set_aside(table: Plain) -> Listing:
    names_of_reason: dict[str, list[str]] = {}
    for column in table["set_aside"]:
        if column["name"] in table["copies"]:  # They are told among the problems.
            continue
        names_of_reason.setdefault(column["reason"], []).append(column["name"])
    return Listing(["Set aside", "Why"], [[names, why] for why, names in names_of_reason.items()])


def findings(found: list[Plain], header: str = "Subgroup") -> Listing:
    rows = [
        [
            f"{rank}",
            f["description"],
            f["rows"].replace(" rows", ""),
            f["contrast"],
            p_value(f["p_value"]),
        ]
        for rank, f in enumerate(found, 1)
    ]
    return Listing(["#", header, "Rows", "What differs", "p-value"], rows, ("#", "Rows", "p-value"))


def drivers(found: list[Plain]) -> Listing:
    rows = [
        [f"{rank}", d["column"], " ".join(filter(None, (d["sentence"], d["caveat"])))]
        for rank, d in enumerate(found, 1)
    ]
    return Listing(["#", "Driver", "What it does"], rows, ("#",))


def segments(found: list[Plain]) -> Listing:
    figures = {"Share": "shares", "Figure": "values", "Mix": "mix", "Rate": "rate"}
    rows = [
        [f"{rank}", s["description"], *(s["texts"][key] for key in figures.values())]
        for rank, s in enumerate(found, 1)
    ]
    return Listing(["#", "Segment", *figures], rows, ("#", *figures))


def shifts(found: list[Plain]) -> Listing:
    rows = [[shift["sentence"], p_value(shift["p_value"])] for shift in found]
    return Listing(["What moved", "p-value"], rows, ("p-value",))


def groups(columns: Plain) -> Listing:
    rows = [
        [f"{rank}", group["columns"], f"{group['strength']:.2f}"]
        for rank, group in enumerate(columns["groups"], 1)
    ]
    return Listing(["#", "Group", "Strength"], rows, ("#", "Strength"))


def problem(found: Plain) -> Listing:
    items, more = found["items"][:_MAX_ITEMS], len(found["items"]) - _MAX_ITEMS
    return Listing(
        [found["title"]], [[item] for item in items + [f"and {more:,} more"] * (more > 0)]
    )


def selected_groups(model: Plain) -> Listing:
    rows = [
        [group["used"], number(group["importance"]), p_value(group["p_value"])]
        for group in model["selected_groups"]
    ]
    return Listing(["Group in the model", "Importance", "p-value"], rows, ("Importance", "p-value"))
