"""The part of a report on subgroups: of the target itself, or of a model's errors."""

from collections.abc import Callable
from dataclasses import asdict, replace

import numpy as np

from crossgrain.core.text import number, percent, plural
from crossgrain.report.section import Picture, Plain, Section
from crossgrain.subgroups import ClassSummary, NumberSummary, Subgroup, SubgroupDiscovery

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
    }
    return Section(summary, pictures)


def describe_findings(
    found: SubgroupDiscovery, subgroups: list[Subgroup], target: str, n_rows: int, reference: str
) -> list[Plain]:
    """Describe some of the subgroups. `reference` words what they are compared with."""
    overall = found.reference_
    if isinstance(overall, ClassSummary) and len(overall.classes) == 2:
        # Every finding speaks of the same class, so that they can be compared at a glance.
        rarer = int(overall.shares[1] <= overall.shares[0] or found.target_class is not None)
        subgroups = [_focused(subgroup, rarer) for subgroup in subgroups]
    return [_describe(subgroup, target, n_rows, reference) for subgroup in subgroups]


def search_notes(found: SubgroupDiscovery) -> list[str]:
    if found.optimal_:
        return []
    return [
        "There were too many descriptions to try them all, so the most promising came first. "
        "The p-values hold, but a better description may exist."
    ]


def _focused(subgroup: Subgroup, focus: int) -> Subgroup:
    assert isinstance(subgroup.summary, ClassSummary)
    return replace(subgroup, summary=replace(subgroup.summary, focus=focus))


def _describe(subgroup: Subgroup, target: str, n_rows: int, reference: str) -> Plain:
    summary = subgroup.summary
    estimate, low, high = summary.headline()[2:]
    word: Callable[[float], str]
    if isinstance(summary, ClassSummary):
        kind, word = "classes", percent
        contrast = _class_contrast(summary, target, reference)
    else:
        kind, word = "numbers", number
        contrast = _number_contrast(summary, target)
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


def _class_contrast(summary: ClassSummary, target: str, reference: str) -> str:
    observed, expected = summary.headline()[:2]
    return (
        f"{percent(observed)} have “{target}” = {summary.classes[summary.focus]!r}, "
        f"against {percent(expected)} {reference}"
    )


def _number_contrast(summary: NumberSummary, target: str) -> str:
    """Word what changed: the mean, the spread, both, or only the shape."""
    mean, spread = _apart(summary.mean, summary.reference), summary.spread
    clauses = []
    if summary.shift and summary.of_errors:
        side = "low" if summary.mean > 0 else "high"
        clauses.append(f"the model is {number(abs(summary.mean))} too {side} on average")
    elif summary.shift:
        clauses.append(f"“{target}” averages {mean[0]}, against {mean[1]} overall")
    only_spread = summary.spread_change and not summary.shift
    subject = "the model's error" if summary.of_errors else f"“{target}”"
    if summary.spread_change == "wider" if summary.of_errors else only_spread:
        how = "more" if summary.spread_change == "wider" else "less"
        inside, overall = _apart(spread, summary.reference_spread)
        clauses.append(f"{subject} varies {how}, with a spread of {inside} against {overall}")
    if not clauses:
        inside, overall = _apart(summary.median, summary.reference_median)
        clauses.append(f"{subject} is distributed differently (median {inside} against {overall})")
    return ", and ".join(clauses)


def _apart(first: float, second: float) -> tuple[str, str]:
    """Word two numbers with enough digits to tell them apart."""
    digits = next((d for d in range(2, 12) if number(first, d) != number(second, d)), 2) + 1
    return number(first, digits), number(second, digits)
