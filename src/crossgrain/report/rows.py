"""The part of a report on subgroups: of the target itself, or of a model's errors."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from crossgrain.core.text import number, percent, plural, printable
from crossgrain.report.plain import Plain, capital
from crossgrain.report.question import Measure, Question
from crossgrain.subgroups import ClassSummary, NumberSummary, Subgroup, SubgroupDiscovery
from crossgrain.subgroups.conditions import Condition
from crossgrain.subgroups.findings import columns_of, masks
from crossgrain.subgroups.targets.base import Headline, Summary
from crossgrain.subgroups.targets.effects import EffectSummary
from crossgrain.subgroups.targets.rates import RateSummary
from crossgrain.subgroups.targets.survival import SurvivalSummary

# The key under which a finding holds its summary's fields.
_KEYS = {
    ClassSummary: "classes",
    NumberSummary: "numbers",
    EffectSummary: "effect",
    RateSummary: "rate",
    SurvivalSummary: "survival",
}


def find_subgroups(question: Question, settings: Mapping[str, Any]) -> SubgroupDiscovery:
    found = SubgroupDiscovery().set_params(**{**settings, "target_class": question.chosen})
    asked = question.asked._asdict()
    return found.fit(question.features, question.target, **question.arguments(), **asked)


def describe_subgroups(question: Question, found: SubgroupDiscovery) -> Plain:
    """Summarise the subgroups in which the target, or the treatment's effect, differs."""
    findings = describe_findings(question, found.subgroups_, question.features.n_rows, "overall")
    subject = f"“{question.name}”"
    if treatment := question.roles.names.get("treatment"):
        subject = f"the effect of “{treatment}”"
    effects = [_effect(question, effect) for effect in found.effects_ or ()]
    nothing = f"No subgroup was found in which {subject} differs by more than chance explains."
    return {
        "headlines": [finding["sentence"] for finding in findings[:3]] or [nothing],
        "notes": found.notes_,
        "optimal": found.optimal_,
        "reference": found.reference_,
        "effects": sorted(effects, key=lambda effect: not effect["is_clear"]),
        "findings": findings,
        "remainder": _remainder(question, found),
    }


def _effect(question: Question, effect: EffectSummary) -> Plain:
    neutral = effect.scale.endswith("ratio")
    return {
        "title": f"{effect.treatment}: {effect.treated.label} against {effect.control.label}",
        "sentence": effect.overall(f"“{question.name}”"),
        "scale": effect.scale,
        "is_clear": not effect.low <= neutral <= effect.high,
        **_chart(question, effect, ""),
    }


def describe_findings(
    question: Question, subgroups: list[Subgroup], n_rows: int, reference: str
) -> list[Plain]:
    """Describe subgroups of `n_rows` rows. `reference` words what they are compared with."""
    return [_describe(question, subgroup, n_rows, reference) for subgroup in subgroups]


def _describe(question: Question, subgroup: Subgroup, n_rows: int, reference: str) -> Plain:
    summary, sizes = subgroup.summary, subgroup.sizes
    contrast = _contrast(question, summary, reference)
    rows = _count(subgroup.size, subgroup.n_known)
    measure = _measure(question, summary)
    share = (
        f"{percent(sizes.share)} of {measure.total}" if sizes and reference == "overall" else None
    )
    rows_share = f"{percent(subgroup.size / n_rows)} of the rows"
    if share and (n_known := np.count_nonzero(measure.known)) < n_rows:
        rows_share = f"{percent(subgroup.n_known / n_known)} of the rows with a target"
    words = " and ".join(map(condition_words, subgroup.conditions))
    return {
        "description": subgroup.description,
        "words": words,
        "columns": [condition.column.source for condition in subgroup.conditions],
        "sentence": f"Among the {rows} where {words}, {contrast}.",
        "contrast": contrast,
        "rows": rows,
        "rows_share": rows_share,
        "share": share,
        "size": subgroup.size,
        "share_of_rows": subgroup.size / n_rows,
        "n_known": subgroup.n_known,
        "weight": subgroup.weight,
        "sizes": sizes,
        "interaction": subgroup.interaction,
        "score": subgroup.score,
        "p_value": subgroup.p_value,
        "sql": subgroup.to_sql(),
        _KEYS[type(summary)]: summary,
        **_chart(question, summary, reference),
    }


def _count(size: int, n_known: int) -> str:
    return plural(size, "row") + (f" ({n_known:,} with a target)" if n_known < size else "")


def condition_words(condition: Condition) -> str:
    """A condition in words, with its column in quotes as in every other sentence."""
    column = condition.column
    before = "" if column.part in (None, "item") else f"the {column.part} of "
    name = printable(column.source)
    return f"{before}“{name}”{condition.words.removeprefix(before + name)}"


def _measure(question: Question, summary: Summary) -> Measure:
    """The measure that a summary speaks of: with many classes, the one that stands out in it."""
    is_mean = getattr(summary, "mean", None) is not None
    if isinstance(summary, ClassSummary) and not is_mean and question.chosen is None:
        return question.share(summary.named_classes()[0])
    return question.measure


def _headline(summary: Summary) -> Headline:
    """The figures of that measure."""
    if not isinstance(summary, ClassSummary):
        return summary.headline()
    return summary.mean or replace(summary, focus=summary.named_classes()[0]).headline()


def _contrast(question: Question, summary: Summary, reference: str, plain: bool = False) -> str:
    """Word a share, mean or rate as the rest of the report does. Others word themselves."""
    if isinstance(summary, EffectSummary | SurvivalSummary):
        return summary.sentence("the event" if question.asked.duration else f"“{question.name}”")
    if isinstance(summary, NumberSummary) and (summary.of_errors or not (plain or summary.shift)):
        return summary.sentence(question.name, reference)
    measure, headline = _measure(question, summary), _headline(summary)
    return f"{measure.says(headline[0])}, against {measure.format(headline[1])} {reference}"


def _chart(question: Question, summary: Summary, reference: str) -> Plain:
    """The bars or curves that show a summary, and the figure to expect of new rows."""
    measure, headline = _measure(question, summary), _headline(summary)
    spell, axis = measure.format, measure.subject
    if isinstance(summary, NumberSummary) and summary.of_errors:
        spell, axis = number, f"“{question.name}” less the model's prediction"
    elif isinstance(summary, EffectSummary | SurvivalSummary):
        is_gap = getattr(summary, "scale", None) == "difference in shares"
        spell = (lambda gap: f"{100 * gap:+.1f} points") if is_gap else number
    bars = [
        {"label": label, "value": value, "text": spell(value), "named": label == "here"}
        for label, value in zip(("here", reference), headline, strict=False)
    ]
    if isinstance(summary, NumberSummary) and not summary.shift and summary.spread_change:
        spreads = summary.spread, summary.reference_spread
        bars = [bar | {"value": v, "text": number(v)} for bar, v in zip(bars, spreads, strict=True)]
        axis = "the spread (standard deviation)"
    if isinstance(summary, EffectSummary):
        bars = _arms(question, summary)
    curves = summary.curves()
    return {
        "expectation": "{} ({} to {})".format(*map(spell, headline[2:])),
        "is_higher": headline.observed > headline.reference,
        "axis": f"the share with no event so far, by “{question.roles.names['duration']}”"
        if curves
        else axis,
        "bars": [] if curves else bars,
        "curves": [{"label": label, **curve._asdict()} for label, curve in curves.items()],
    }


def _arms(question: Question, effect: EffectSummary) -> list[Plain]:
    spell = "{:.1%}".format if effect.focus is not None else question.measure.format
    return [
        {
            "label": str(arm.label),
            "n_rows": arm.n_rows,
            "value": arm.figure,
            "text": spell(arm.figure),
            "named": arm is effect.treated,
        }
        for arm in (effect.control, effect.treated)
        if arm.figure is not None
    ]


def _remainder(question: Question, found: SubgroupDiscovery) -> str | None:
    """Word the rows that no finding covers. They were not tested."""
    if (rest := found.remainder_) is None:
        return None
    table = question.features.with_parts().select(columns_of(found.subgroups_))
    size = table.n_rows - int(masks(found.subgroups_, table).any(axis=0).sum())
    contrast = _contrast(question, rest.summary, "overall", plain=True)
    return capital(f"among the {_count(size, rest.n_known)} in no subgroup, {contrast}.")
