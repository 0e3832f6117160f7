"""The first screen: a few sentences, each of which tells a different story."""

from collections.abc import Iterator
from typing import NamedTuple

from crossgrain.core.text import listing
from crossgrain.report.plain import Plain, capital

MAX_LINES = 6
_MAX_CHECKS = 3
# A subgroup with under this share of the best score is no news for the first screen.
_WEAK = 0.25
_TOPICS = ("Main driver", "Second driver", "Third driver")
_IN_TIME = " Rows near in time count as little evidence, so that is only a description."
_CHANCE = " Chance could explain that."
_ASIDES = {
    "reversed": "; but with other columns held equal, it is the other way round",
    "weaker": "; other columns account for most of that",
    "stronger": "; with other columns held equal, the gap is far larger",
}


class Line(NamedTuple):
    """A sentence, what it is about, and the id of the page's section that backs it."""

    topic: str
    sentence: str
    section: str


def tell(summary: Plain) -> list[Line]:
    """Choose the sentences for a report's parts."""
    subgroups, model = summary.get("subgroups", {}), summary.get("model")
    effects = [
        Line("The effect", e["sentence"] + _CHANCE * (not e["is_clear"]), "effect")
        for e in subgroups.get("effects", ())
    ]
    checks = list(_check(summary))
    if not (subgroups or model):
        return [*_columns(summary.get("columns")), *checks]
    # An experiment is about its effect, so one driver of the outcome is all that it needs.
    drivers = summary.get("drivers", [])
    told = [driver for driver in drivers if driver["leads"]][: 1 if effects else None]
    main = [
        Line(topic, _driver(d, told[0]), "drivers") for topic, d in zip(_TOPICS, told, strict=False)
    ]
    course, time = summary["table"].get("course"), summary["table"]["time"]
    if course and not effects and all(time not in (d["column"], *d["stand_ins"]) for d in drivers):
        line = Line("Over time", course + _IN_TIME, "problems")
        main = [*main[:2], line]
    who = list(_who(subgroups, told, is_effect=bool(effects), count=1 if told else 3))
    quality = [Line("Prediction", model["headlines"][0], "model")] if model else []
    lines = [*effects[:3], *who, *main] if effects else [*main, *who, *quality]
    if not effects and len(lines) + len(checks) < MAX_LINES:
        lines[len(main) : len(main)] = _others(drivers, told)
    return lines[: MAX_LINES - len(checks)] + checks


def _driver(driver: Plain, main: Plain) -> str:
    aside = _ASIDES.get(driver["disagreement"], "")
    if not driver["sure"]:
        aside = "; but that is not certain"
    elif driver["disagreement"] == main["disagreement"] == "weaker":
        # Like columns then share the credit, which is no mark against any of them.
        aside = "; it shares the credit with like columns" if driver is main else ""
    return f"{driver['sentence'][:-1]}{aside}."


def _others(drivers: list[Plain], told: list[Plain]) -> Iterator[Line]:
    if names := [d["column"] for d in drivers if d not in told and not d["repeats"]]:
        verb = "matters" if len(names) == 1 else "matter"
        if told:
            yield Line("Other drivers", f"{listing(names)} also {verb}.", "drivers")
        else:
            yield Line(
                "Drivers",
                f"{listing(names)} {verb} beside others; alone, no gap is clear.",
                "drivers",
            )


def _who(subgroups: Plain, told: list[Plain], is_effect: bool, count: int) -> Iterator[Line]:
    """Prefer a subgroup that has more of the target, and that the drivers have not told already."""
    topic = "Where it differs" if is_effect else "Who stands out"
    if subgroups and not subgroups["findings"]:
        yield Line(topic, subgroups["headlines"][0], "subgroups")
    said = [] if is_effect else [{driver["source"], *driver["stand_ins"]} for driver in told]

    def retells(finding: Plain) -> bool:
        return any(names.issuperset(finding["columns"]) for names in said)

    def rank(finding: Plain) -> tuple[bool, ...]:
        adds = finding["interaction"] or not set().union(*said).issuperset(finding["columns"])
        is_low, is_most = not (finding["is_higher"] or is_effect), finding["share_of_rows"] > 0.5
        return is_low or is_most, retells(finding), is_low, not adds

    first = subgroups.get("findings", [])[:5]
    strong = [f for f in first if all(_WEAK * other["score"] <= abs(f["score"]) for other in first)]
    for finding in sorted(strong, key=rank)[:count]:
        if not retells(finding) or finding["curves"]:  # A driver tells rates, and not who lasts.
            sentence = f"Where {finding['words']} ({finding['rows_share']}), {finding['contrast']}."
            share = f" Those rows hold {finding['share']}." if finding["share"] else ""
            yield Line(topic, sentence + share, "subgroups")
        elif told and finding["concentration"]:
            yield Line(topic, finding["concentration"], "subgroups")
        said.append(set(finding["columns"]))


def _columns(part: Plain | None) -> Iterator[Line]:
    if part is None:
        return
    first, *others = part["headlines"]
    yield Line("Groups", first, "columns")
    yield from (Line("Pairs", sentence, "columns") for sentence in others)
    if formulas := part["formulas"]:
        more = f", and {len(formulas) - 1:,} more like it" * (len(formulas) > 1)
        yield Line("Formulas", f"An exact rule holds: {formulas[0]['formula']}{more}.", "problems")


def _check(summary: Plain) -> Iterator[Line]:
    if briefs := [*dict.fromkeys(p["brief"] for p in summary["table"]["problems"] if p["brief"])]:
        more = len(briefs) - _MAX_CHECKS
        clauses = briefs[:_MAX_CHECKS] + [f"and {more:,} more below"] * (more > 0)
        yield Line("Check first", f"{capital('; '.join(clauses))}.", "problems")
