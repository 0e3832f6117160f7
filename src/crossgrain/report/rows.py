"""The part of a report on subgroups: of the target itself, or of a model's errors."""

from collections.abc import Callable
from dataclasses import asdict, replace

import numpy as np

from crossgrain.core.text import number, percent, plural
from crossgrain.report.section import Picture, Plain, Section
from crossgrain.subgroups import ClassSummary, Subgroup, SubgroupDiscovery
from crossgrain.subgroups.targets.base import Summary

_HEADLINE_FINDINGS = 3


def describe_subgroups(found: SubgroupDiscovery, target: str, n_rows: int) -> Section:
    """Summarise the subgroups in which the target differs from the whole table."""
    findings = describe_findings(found, found.subgroups_, target, n_rows, "overall")
    headlines = [finding["sentence"] for finding in findings[:_HEADLINE_FINDINGS]]
    nothing = f"No subgroup was found in which “{target}” differs by more than chance explains."
    pictures = {}
    if np.triu(found.overlap_, 1).any():
        pictures["overlap"] = Picture(found.plot_overlap, (8, 1.2 + 0.4 * len(findings)))
    summary = {
        "headlines": headlines or [nothing],
        "notes": search_notes(found),
        "optimal": found.optimal_,
        "reference": asdict(found.reference_),
        "findings": findings,
        "remainder": _remainder(found, target),
    }
    return Section(summary, pictures)


def describe_findings(
    found: SubgroupDiscovery, subgroups: list[Subgroup], target: str, n_rows: int, reference: str
) -> list[Plain]:
    """Describe some of the subgroups. `reference` words what they are compared with."""
    return [
        _describe(subgroup, _focused(subgroup.summary, found), target, n_rows, reference)
        for subgroup in subgroups
    ]


def search_notes(found: SubgroupDiscovery) -> list[str]:
    if found.optimal_:
        return []
    return [
        "There were too many descriptions to try them all, so the most promising came first. "
        "The p-values hold, but a better description may exist."
    ]


def _focused(summary: Summary, found: SubgroupDiscovery) -> Summary:
    """Of two classes, speak always of the same, so that findings can be compared at a glance."""
    overall = found.reference_
    if not isinstance(summary, ClassSummary) or len(summary.classes) != 2:
        return summary
    assert isinstance(overall, ClassSummary)
    is_second = overall.shares[1] <= overall.shares[0] or found.target_class is not None
    return replace(summary, focus=int(is_second))


def _remainder(found: SubgroupDiscovery, target: str) -> str | None:
    """Word the rows that no finding covers. They were not tested."""
    if (rest := found.remainder_) is None:
        return None
    contrast = rest.summary.sentence(target)
    return f"Among the {plural(rest.n_known, 'row')} in no subgroup, {contrast}."


def _describe(
    subgroup: Subgroup, summary: Summary, target: str, n_rows: int, reference: str
) -> Plain:
    estimate, low, high = summary.headline()[2:]
    word: Callable[[float], str]
    if isinstance(summary, ClassSummary):
        kind, word = "classes", percent
    else:
        kind, word = "numbers", number
    contrast = summary.sentence(target, reference)
    rows = plural(subgroup.size, "row")
    known = "" if subgroup.n_known == subgroup.size else f" ({subgroup.n_known:,} of them usable)"
    return {
        "description": subgroup.description,
        "sentence": f"Among the {rows}{known} where {subgroup.description}, {contrast}.",
        "contrast": contrast,
        "expectation": f"{word(estimate)} ({word(low)} to {word(high)})",
        "size": subgroup.size,
        "share_of_rows": subgroup.size / n_rows,
        "n_known": subgroup.n_known,
        "weight": subgroup.weight,
        "score": subgroup.score,
        "p_value": subgroup.p_value,
        "sql": subgroup.to_sql(),
        kind: asdict(summary),
    }
