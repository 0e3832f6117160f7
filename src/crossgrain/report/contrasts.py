"""A subgroup's summary as a reader meets it: a contrast in words, and the chart that shows it."""

from dataclasses import replace

from crossgrain.core.text import apart, number, percent
from crossgrain.report.plain import Plain, capital
from crossgrain.report.question import Metric, Question
from crossgrain.subgroups import ClassSummary, NumberSummary
from crossgrain.subgroups.targets.base import Headline, Summary
from crossgrain.subgroups.targets.effects import EffectSummary
from crossgrain.subgroups.targets.rates import RateSummary
from crossgrain.subgroups.targets.survival import SurvivalSummary

# What a subgroup is set against: all the rows, or the model.
OVERALL, PREDICTED = "overall", "predicted"
_SUBJECTS = {"hazard ratio": "the event then comes", "rate ratio": "the rate is then"}


def measure_of(question: Question, summary: Summary) -> Metric:
    """The measure that a summary speaks of: with many classes, the one that stands out in it."""
    if isinstance(summary, ClassSummary) and summary.mean is None and question.chosen is None:
        return question.share(summary.named_classes()[0])
    return question.measure


def contrast(question: Question, summary: Summary, reference: str, plain: bool = False) -> str:
    """Word how some rows differ, as a clause. `plain` tells a number by its mean alone."""
    if isinstance(summary, EffectSummary):
        usual = _amount(summary, summary.reference, with_unit=False)
        return f"{_arms(question, summary)}{_effect(summary)}, against {usual} overall"
    if isinstance(summary, SurvivalSummary):
        text = f"the event comes {number(summary.hazard_ratio)} times as fast as in the other rows"
        if summary.share is None or summary.others_share is None:
            return text
        free = _event_free(question, percent(summary.share), summary.horizon)
        return f"{text}: {free}, against {percent(summary.others_share)}"
    if isinstance(summary, RateSummary) and reference == PREDICTED:
        noun = "events" if question.kind == "survival" else f"“{question.name}”"
        return f"there are {number(summary.rate)} times as many {noun} as predicted"
    if isinstance(summary, NumberSummary) and (summary.of_errors or not (plain or summary.shift)):
        return summary.sentence(question.name, reference)
    measure, headline = measure_of(question, summary), _headline(summary)
    return f"{measure.says(headline[0])}, against {measure.format(headline[1])} {reference}"


def overall_effect(question: Question, effect: EffectSummary) -> str:
    """Word both arms, and the effect with its interval."""
    ends = (_amount(effect, end, with_unit=False) for end in (effect.low, effect.high))
    text = f"{_arms(question, effect)}{_effect(effect)} (95% interval {' to '.join(ends)})"
    if effect.adjusted_for:
        text += f"; a plain comparison gives {_amount(effect, effect.unadjusted)}"
    return f"{capital(text)}."


def chart(question: Question, summary: Summary, reference: str) -> Plain:
    """The bars or curves that show a summary, and the figure to expect of new rows."""
    measure, headline = measure_of(question, summary), _headline(summary)
    spell, axis = measure.format, measure.subject
    if isinstance(summary, NumberSummary) and summary.of_errors:
        spell, axis = number, f"“{question.name}” less the model's prediction"
    elif isinstance(summary, RateSummary) and reference == PREDICTED:
        spell, axis, headline = number, "seen over predicted", headline._replace(reference=1.0)
    elif isinstance(summary, SurvivalSummary):
        spell = number
    bars = [
        {"label": label, "value": value, "text": spell(value), "named": label == "here"}
        for label, value in zip(("here", reference), headline, strict=False)
    ]
    expected = list(map(spell, headline[2:]))
    curves = [{"label": label, **curve._asdict()} for label, curve in summary.curves().items()]
    if isinstance(summary, NumberSummary) and not summary.shift and summary.spread_change:
        spreads = summary.spread, summary.reference_spread
        bars = [bar | {"value": v, "text": number(v)} for bar, v in zip(bars, spreads, strict=True)]
        bars[1]["label"] = OVERALL
        axis = "the spread (standard deviation)"
    if isinstance(summary, EffectSummary):
        arms = zip((summary.control, summary.treated), _figures(question, summary), strict=True)
        bars = [
            {"label": str(arm.label), "n_rows": arm.n_rows, "value": arm.figure, "text": text}
            | {"named": arm is summary.treated}
            for arm, text in arms
            if arm.figure is not None
        ]
        expected = [_amount(summary, end, with_unit=False) for end in headline[2:]]
        expected[0] = f"a {summary.scale} of {expected[0]}"
        expected[0] += " points" * (summary.scale == "difference in shares")
        curves = [
            {"label": str(arm.label), **arm.curve._asdict()}
            for arm in (summary.treated, summary.control)
            if arm.curve
        ]
    if curves:
        axis = f"the share with no event so far, by “{question.roles.names['duration']}”"
    if isinstance(summary, SurvivalSummary):
        expected[0] = f"a hazard ratio of {expected[0]}"
    elif isinstance(summary, NumberSummary):
        expected[0] = f"an average {'error ' * summary.of_errors}of {expected[0]}"
    return {
        "expectation": "{} ({} to {})".format(*expected),
        "is_higher": headline.observed > headline.reference,
        "axis": axis,
        "bars": [] if curves else bars,
        "curves": curves,
    }


def _headline(summary: Summary) -> Headline:
    """The figures of a summary's measure."""
    if not isinstance(summary, ClassSummary):
        return summary.headline()
    return summary.mean or replace(summary, focus=summary.named_classes()[0]).headline()


def _event_free(question: Question, share: str, time: float) -> str:
    duration = question.roles.names["duration"]
    return f"when “{duration}” reaches {number(time)}, {share} have had no event"


def _figures(question: Question, effect: EffectSummary) -> list[str]:
    """The control's figure and the treated arm's, with enough digits to show their gap."""
    figures = effect.control.figure, effect.treated.figure
    values = [figure or 0.0 for figure in figures]
    is_share = effect.focus is not None or effect.horizon is not None
    texts = [*map("{:.1%}".format if is_share else question.measure.format, values)]
    texts = [*apart(*values)] if texts[0] == texts[1] and not is_share else texts
    return ["unknown" if f is None else text for f, text in zip(figures, texts, strict=True)]


def _arms(question: Question, effect: EffectSummary) -> str:
    control, treated = _figures(question, effect)
    if effect.horizon is None:
        start = question.measure.says(control)
    else:
        start = _event_free(question, control, effect.horizon)
    return (
        f"{'among like rows, ' * bool(effect.adjusted_for)}{start} where “{effect.treatment}” is "
        f"{effect.control.label}, against {treated} where it is {effect.treated.label}"
    )


def _effect(effect: EffectSummary) -> str:
    """An effect that allows for the columns is not the gap between the arms, and says so."""
    amount = _amount(effect, effect.effect)
    subject = _SUBJECTS.get(effect.scale, "the effect is")
    if amount == _amount(effect, effect.unadjusted):
        return f". {capital(subject)} {amount}"
    return f". With the other columns held equal, {subject} {amount}"


def _amount(effect: EffectSummary, amount: float, with_unit: bool = True) -> str:
    if amount != amount:
        return "unknown"
    if effect.scale == "difference in shares":
        digits = 3 if 0 < effect.high - effect.low < 0.004 else 1
        return f"{100 * amount:+.{digits}f}{' points' * with_unit}"
    if effect.scale == "difference in means":
        return "+" * (amount > 0) + number(amount)
    how = "fast" if effect.scale == "hazard ratio" else "high"
    return number(amount) + f" times as {how}" * with_unit
