"""A comparison as plain data, and the sentences that it opens with."""

import math
from collections.abc import Callable, Iterator

from crossgrain.comparison.periods import Periods
from crossgrain.comparison.segments import Rule, Segment
from crossgrain.core.text import apart, listing, number, percent, percents, plural
from crossgrain.report.plain import Plain, capital
from crossgrain.report.question import Question
from crossgrain.report.rows import condition_words
from crossgrain.report.story import MAX_LINES, Line
from crossgrain.report.tables import p_value

# With those of the segments and of the shifts, this level adds up to 5%.
_LEVEL = 0.02
_MAX_TOLD = 3


def describe_change(
    question: Question,
    periods: Periods,
    segments: list[Segment],
    rest: Rule,
    explained: float,
    n_choices: int,
) -> Plain:
    """The figure in both periods, its change, and each segment's part in that.

    `rest` is a plainer name for the remainder, and `explained` what all the columns' shifts lead
    one to expect. The figure was picked from `n_choices`.
    """
    measure, (before, after) = question.measure, periods.figures(periods.design.known)
    change, (evidence, margin) = after.value - before.value, periods.test_total()
    is_share = measure.code is not None
    ends = [change - margin, change + margin]

    def signed(amount: float) -> str:
        """All parts have the decimals of the change, so that they are seen to add up."""
        if abs(amount) < 1e-9 * measure.spread and not is_share:
            return "0"
        size = max(abs(change), margin if margin < math.inf else 0) or abs(amount) or 1
        if is_share:
            return f"{100 * amount:+z.{1 + sum(size < 10**-power for power in range(2, 6))}f}"
        if not 1e-4 <= size < 1e12:
            return "+" * (amount > 0) + number(amount)
        return f"{amount:+z,.{max(0, 2 - math.floor(math.log10(size)))}f}"

    def pair(old: float, new: float) -> tuple[str, ...]:
        texts = tuple("none" if v != v else measure.format(v) for v in (old, new))
        are_close = texts[0] == texts[1] and abs(new - old) > 1e-9 * measure.spread
        return (percents if is_share else apart)(old, new) if are_close else texts

    unit, evidence = " points" * is_share, min(evidence * n_choices, 1.0)
    parts = {name: sum(getattr(s, name) for s in segments) for name in ("mix", "rate")}
    parts["adjusted"] = change - explained
    moves = [s.after.value - s.before.value for s in segments if s.before[0] and s.after[0]]
    rows = f"“{question.roles.names['exposure']}”" if question.kind == "rate" else "the rows"
    return {
        "target": question.name,
        "subject": measure.subject,
        "before": before.value,
        "after": after.value,
        "change": change,
        "low": ends[0],
        "high": ends[1],
        "p_value": evidence,
        "is_clear": evidence <= _LEVEL,
        "is_serial": periods.design.time is not None,
        **parts,
        "is_reversal": len(segments) > 1 and bool(moves) and all(m * change < 0 for m in moves),
        "texts": {
            "values": pair(before.value, after.value),
            "interval": " to ".join(map(signed, ends)) if margin < math.inf else None,
            "unit": unit,
            **{name: signed(part) + unit for name, part in (parts | {"change": change}).items()},
        },
        "segments": [_describe(segment, rest, rows, pair, signed, unit) for segment in segments],
    }


def _describe(
    segment: Segment,
    rest: Rule,
    rows: str,
    pair: Callable[[float, float], tuple[str, ...]],
    signed: Callable[[float], str],
    unit: str,
) -> Plain:
    before, after = segment.before, segment.after
    words = segment.spell(condition_words, " (but not where {})")
    values, shares = pair(before.value, after.value), percents(before.share, after.share)
    mix, rate = signed(segment.mix), signed(segment.rate)
    if rest and not segment.conditions:
        words += f", where {condition_words(*rest)}"
    where = f"where {words}" if segment.conditions else f"in {words}"
    if not before.n_rows:
        clause = f"is new: it holds {shares[1]} of {rows}, at {values[1]}"
    elif not after.n_rows:
        clause = f"is gone: it held {shares[0]} of {rows}, at {values[0]}"
    elif segment.reason == "mix":
        verb = "grew" if after.share > before.share else "shrank"
        clause = f"{verb} from {shares[0]} to {shares[1]} of {rows}, while its own figure "
        clause += _went(before.value, after.value, values)
    else:
        clause = ""
    if clause and segment.conditions:
        sentence = f"The segment {where} {clause}"
    else:
        size = f"about {percent((before.share + after.share) / 2)} of {rows}"
        if abs(segment.mix) > abs(segment.rate) / 4:
            size = f"{shares[0]} and then {shares[1]} of {rows}"
        sentence = f"{capital(where)} ({size}), it {_went(before.value, after.value, values)}"
    parts = f"That adds {signed(segment.mix + segment.rate)}{unit} to the change"
    if min(abs(segment.mix), abs(segment.rate)) > abs(segment.mix + segment.rate) / 5:
        parts = f"Its share adds {mix}{unit} to the change, and its own figure {rate}"
    return {
        "description": segment.description,
        "words": words,
        "sql": segment.to_sql(),
        "columns": list(dict.fromkeys(part.column.source for part in segment.conditions)),
        "before": before,
        "after": after,
        "mix": segment.mix,
        "rate": segment.rate,
        "reason": segment.reason,
        "p_value": segment.p_value,
        "sentence": f"{sentence}. {parts}.",
        "texts": {
            "shares": " → ".join(shares),
            "values": " → ".join(values),
            "mix": mix,
            "rate": rate,
        },
    }


def _went(old: float, new: float, texts: tuple[str, ...]) -> str:
    if texts[0] == texts[1]:
        return f"stayed at {texts[0]}"
    verb = "rose" if new > old else "fell" if new < old else "went"
    return f"{verb} from {texts[0]} to {texts[1]}"


def tell(told: Plain) -> list[Line]:
    """Choose the sentences of the first screen."""
    lines = [] if told["change"] is None else list(_change(told))
    shifts, limit = told["shifts"], 0 if lines else _MAX_TOLD + 2
    if not (shifts or told.get("is_totals")):
        others = "other " * bool(lines)
        lines.append(
            Line("Columns", f"No {others}column moved by more than chance explains.", "comparison")
        )
    elif len(shifts) == 1:
        lines.append(Line("What moved", shifts[0].sentence, "comparison"))
    elif shifts:
        names = listing([shift.column for shift in shifts], 5)
        lines.append(
            Line("Columns", f"{plural(len(shifts), 'column')} moved: {names}.", "comparison")
        )
        lines += [Line("What moved", shift.sentence, "comparison") for shift in shifts[:limit]]
    checks = [Line("Check first", " ".join(told["warnings"]), "")] * bool(told["warnings"])
    return lines[: MAX_LINES - len(checks)] + checks


def _change(told: Plain) -> Iterator[Line]:
    texts, segments, change = told["texts"], told["segments"], told["change"]
    (first, second), evidence = told["periods"], told["p_value"]
    went = _went(told["before"], told["after"], texts["values"])
    when = "" if first == "before" else f" between “{first}” and “{second}”"
    sentence = f"{capital(told['subject'])} {went}{when}: {texts['change']}"
    if told["is_totals"] and not told["is_clear"]:
        sentence += ". The rows are a few totals, which cannot show whether that is chance"
    elif texts["interval"] and (evidence <= 0.05) != (told["low"] <= 0 <= told["high"]):
        sentence += f" (95% interval {texts['interval']})"
    if not (told["is_clear"] or told["is_totals"]):
        how = "within" if evidence > 0.05 else "at the edge of"
        swings = ", given its ups and downs over time" * told["is_serial"]
        sentence += f". That is {how} chance{swings} (p = {p_value(evidence)})"
    yield Line("The change", f"{sentence}.", "comparison")
    # A few segments catch only part of the shift of a number, or of the shifts of many columns.
    finer, like = abs(told["adjusted"] - told["rate"]), ""
    if finer > max(abs(change) / 4, (told["high"] - told["low"]) / 4) and told["shifts"]:
        like = f" With all the columns held equal, the change is about {texts['adjusted']}."
    if len(segments) == 1:
        if told["is_clear"]:
            yield Line("Why", f"No one segment clearly accounts for it.{like}", "comparison")
        return
    why = (
        f"The segments' changing shares add {texts['mix']}, and their own figures {texts['rate']}."
    )
    way, other = ("rose", "fell") if change > 0 else ("fell", "rose")
    if told["is_reversal"]:
        why = (
            f"This is a change of mix: the total {way}, although it {other} in every segment. {why}"
        )
    elif told["is_clear"] and min(told["mix"] / change, 1 - told["adjusted"] / change) > 1 / 2:
        why = f"This is mostly a change of mix. {why}"
    yield Line("Why", why + like, "comparison")
    for segment in [*segments[:-1][:_MAX_TOLD], *segments[-1:] * (len(segments) <= _MAX_TOLD)]:
        topic = {"mix": "Mix", "rate": "Where", None: "Elsewhere"}[segment["reason"]]
        yield Line(topic, segment["sentence"], "comparison")
