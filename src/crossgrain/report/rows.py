"""The part of a report on subgroups: of the target itself, or of a model's errors."""

from collections.abc import Callable
from dataclasses import asdict, replace

import numpy as np

from crossgrain.core.text import apart, number, percent, plural
from crossgrain.report.section import Picture, Plain, Section
from crossgrain.subgroups import ClassSummary, NumberSummary, Subgroup, SubgroupDiscovery
from crossgrain.subgroups.targets.summaries import Summary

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
    if isinstance(summary, NumberSummary) or len(summary.classes) != 2:
        return summary
    assert isinstance(overall, ClassSummary)
    is_second = overall.shares[1] <= overall.shares[0] or found.target_class is not None
    return replace(summary, focus=int(is_second))


def _remainder(found: SubgroupDiscovery, target: str) -> str | None:
    """Word the rows that no finding covers. They were not tested."""
    if (rest := found.remainder_) is None:
        return None
    summary = _focused(rest.summary, found)
    if isinstance(summary, ClassSummary):
        contrast = _class_contrast(summary, target, "overall")
    else:
        contrast = _mean_contrast(summary, target)
    return f"Among the {plural(rest.n_known, 'row')} in no subgroup, {contrast}."


def _describe(
    subgroup: Subgroup, summary: Summary, target: str, n_rows: int, reference: str
) -> Plain:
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
    return ", and ".join(
        f"{percent(summary.shares[index])} have “{target}” = {summary.classes[index]!r}, "
        f"against {percent(summary.reference[index])} {reference}"
        for index in summary.named_classes()
    )


def _number_contrast(summary: NumberSummary, target: str) -> str:
    """Word what changed: the mean, the spread, or only the shape."""
    spreads = "with a spread of {} against {}".format(
        *apart(summary.spread, summary.reference_spread)
    )
    if summary.of_errors:
        side = "low" if summary.mean > 0 else "high"
        bias = f"the model is {number(abs(summary.mean))} too {side} on average"
        if summary.spread_change != "wider":
            return bias
        wider = f"the model's error varies more, {spreads}"
        return f"{bias}, and {wider}" if summary.shift else wider
    if summary.spread_change and not summary.shift:
        return (
            f"“{target}” varies {'more' if summary.spread_change == 'wider' else 'less'}, {spreads}"
        )
    if summary.band:
        return f"“{target}” is distributed differently: {summary.band} overall"
    return _mean_contrast(summary, target)


def _mean_contrast(summary: NumberSummary, target: str) -> str:
    inside, overall = apart(summary.mean, summary.reference)
    return f"“{target}” averages {inside}, against {overall} overall"
