"""The part of a report on subgroups: of the target itself, or of a model's errors."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from crossgrain.core.arrays import Mask
from crossgrain.core.text import percent, printable
from crossgrain.report.contrasts import OVERALL, chart, contrast, measure_of, overall_effect
from crossgrain.report.plain import Plain
from crossgrain.report.question import Question
from crossgrain.subgroups import ClassSummary, NumberSummary, Subgroup, SubgroupDiscovery
from crossgrain.subgroups.conditions import Condition
from crossgrain.subgroups.findings import columns_of, count_words, masks
from crossgrain.subgroups.targets.effects import EffectSummary
from crossgrain.subgroups.targets.rates import RateSummary
from crossgrain.subgroups.targets.survival import SurvivalSummary

# A subgroup's share of a total is worth a clause if it differs from its share of the rows by this
# part of that, and a sentence if it is this much more.
_NOTABLE, _CONCENTRATED = 0.2, 0.1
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
    findings = describe_findings(question, found.subgroups_, question.features.n_rows, OVERALL)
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
        "sentence": overall_effect(question, effect),
        "scale": effect.scale,
        "is_clear": not effect.low <= neutral <= effect.high,
        **chart(question, effect, OVERALL),
    }


def describe_findings(
    question: Question, subgroups: list[Subgroup], n_rows: int, reference: str
) -> list[Plain]:
    """Describe subgroups of `n_rows` rows. `reference` words what they are compared with."""
    return [_describe(question, subgroup, n_rows, reference) for subgroup in subgroups]


def _describe(question: Question, subgroup: Subgroup, n_rows: int, reference: str) -> Plain:
    summary, sizes = subgroup.summary, subgroup.sizes
    differs, measure = contrast(question, summary, reference), measure_of(question, summary)
    rows = count_words(subgroup.size, subgroup.n_known)
    words = " and ".join(map(condition_words, subgroup.conditions))
    rows_share, share, holds = f"{percent(subgroup.size / n_rows)} of the rows", None, None
    if sizes and reference == OVERALL and not isinstance(summary, EffectSummary):
        total = f"{percent(sizes.share)} of "
        part, whole = _part(question, subgroup, n_rows)
        is_mean = measure.code is None and question.kind != "rate"
        # The total of such a thing as a mark or a temperature is no news.
        if not is_mean or abs(sizes.share / part - 1) > _NOTABLE:
            noun = "the total" if is_mean else measure.code is not None and "all such cases"
            rows_share, share = f"{percent(part)} of {whole}", total + (noun or measure.total)
        if sizes.share - part > _CONCENTRATED:
            holds = f"The rows where {words} ({rows_share}) hold {total}{measure.total}."
    return {
        "description": subgroup.description,
        "words": words,
        "columns": [condition.column.source for condition in subgroup.conditions],
        "sentence": f"Among the {rows} where {words}, {differs}.",
        "contrast": differs,
        "rows": rows,
        "rows_share": rows_share,
        "share": share,
        "concentration": holds,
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
        **chart(question, summary, reference),
    }


def _part(question: Question, subgroup: Subgroup, n_rows: int) -> tuple[float, str]:
    """The share beside which a subgroup's share of the total is read, and what it is a share of."""
    masses, names = question.measure.masses, question.roles.names
    n_known = np.count_nonzero(masses)
    if question.kind != "rate" and "weight" not in names:
        return (
            subgroup.n_known / n_known,
            "the rows with a target" if n_known < n_rows else "the rows",
        )
    share = masses @ _covers(question, [subgroup])[0] / masses.sum()
    return share, f"all “{names['exposure']}”" if question.kind == "rate" else "the rows, by weight"


def _covers(question: Question, subgroups: list[Subgroup]) -> Mask:
    return masks(subgroups, question.features.with_parts().select(columns_of(subgroups)))


def condition_words(condition: Condition) -> str:
    """A condition in words, with its column in quotes as in every other sentence."""
    column = condition.column
    before = "" if column.part in (None, "item") else f"the {column.part} of "
    name = printable(column.source)
    return f"{before}“{name}”{condition.words.removeprefix(before + name)}"


def _remainder(question: Question, found: SubgroupDiscovery) -> str | None:
    """Word the rows that no finding covers. They were not tested."""
    if (rest := found.remainder_) is None:
        return None
    size = int((~_covers(question, found.subgroups_).any(axis=0)).sum())
    differs = contrast(question, rest.summary, OVERALL, plain=True)
    return f"Among the {count_words(size, rest.n_known)} in no subgroup, {differs}."
