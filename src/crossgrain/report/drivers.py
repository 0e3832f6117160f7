"""The columns that matter: what a group-by shows of each, beside what the model credits it with."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy.special import chdtrc

from crossgrain.core.arrays import Floats
from crossgrain.core.seeds import sample_rows
from crossgrain.report.bands import OTHERS, Bands, cut
from crossgrain.report.plain import Plain
from crossgrain.report.question import Metric, Question
from crossgrain.report.trends import find_trend
from crossgrain.subgroups.bits import pack
from crossgrain.subgroups.statistics.scores import ScoreSample
from crossgrain.table import Column

if TYPE_CHECKING:
    from crossgrain.additive.effects import Effect
    from crossgrain.additive.estimator import AdditiveModel
    from crossgrain.groups import FeatureGroups

_MAX_DRIVERS, _CANDIDATES = 10, 20
# As shares of the first driver's importance: the least importance and adjusted effect of another,
# and the least importance of the first, second and third that lead the report.
_LEAST_IMPORTANCE, _LEAST_EFFECT = 0.1, 0.05
_LEADING = (0, 0.2, 0.5, np.inf)
# The observed and the adjusted effect disagree if one is this many times the other.
_DISAGREEMENT = 2.5
# The association of a column that could stand in for a driver, of its twin, and of a recoding.
_STAND_IN, _TWIN, _RECODING = 0.7, 0.9, 0.9999
_ROWS_FOR_EFFECTS = 50_000
_LEVEL = 0.05
_CAVEATS = {
    "reversed": "With the other columns held equal, it points the other way.",
    "weaker": "Most of that gap goes with other columns: with them held equal, it is far smaller.",
    "stronger": "Other columns mask it: with them held equal, the gap is far larger.",
}


class _Part(NamedTuple):
    """A column, with the model's effects of it and of its recodings."""

    column: Column
    effects: list["Effect"]


def describe_drivers(
    question: Question, model: "AdditiveModel", groups: "FeatureGroups"
) -> list[Plain]:
    """Describe the columns with a clear effect in the model, the most important first.

    The model's test asks whether a group is needed beside all the others, which the main thing in
    a small or tangled table may fail. So a column also counts if its bands differ beyond chance.
    """
    needed = {name for names in model.significant_groups_ or () for name in names}
    cells_of = {column.name: cells for column, cells in question.features.with_parts()}
    parts = _by_original(question, model, groups)
    close_to = {name: _stand_ins(part.column, groups) for name, part in parts.items()}
    twins_of = {
        name: [other for other, tie in close.items() if tie >= _TWIN and other in parts]
        for name, close in close_to.items()
    }
    described = (
        _describe(question, model, [parts[n] for n in (name, *twins_of[name])], cells_of, needed)
        for name in _candidates(model, parts, twins_of)[:_CANDIDATES]
    )
    found = sorted((d for d in described if d["importance"]), key=lambda d: -d["importance"])
    # A model that predicts rests on something, even if no one column is sure.
    found = [driver for driver in found if driver["sure"]] or found[:1]
    drivers: list[Plain] = []
    for driver in found:
        name = driver["column"]
        close = close_to[name]
        driver["stand_ins"] = [other for other in close if other in cells_of]
        driver["repeats"] = any(other["column"] in twins_of[name] for other in drivers)
        importance, effect, gap = (
            driver[key] / found[0]["importance"] for key in ("importance", "effect", "gap")
        )
        like = [other for other in drivers if other["column"] in close]
        is_slight = any(_DISAGREEMENT * driver["effect"] < other["effect"] for other in like)
        is_echo = is_slight and driver["disagreement"] == "weaker"
        # Of near twins, one often bends the wrong way only to correct the other.
        twins = {other["disagreement"] for other in found if other["column"] in twins_of[name]}
        is_correction = driver["disagreement"] == "reversed" and twins - {"reversed"}
        if is_correction or any(name in other["includes"] for other in drivers):
            continue
        if drivers and (is_echo or importance < _LEAST_IMPORTANCE or effect < _LEAST_EFFECT):
            continue
        # It leads with its observed figures, so those too must be clear and of weight.
        is_weighty = min(importance, gap) >= _LEADING[sum(other["leads"] for other in drivers)]
        driver["leads"] &= bool(is_weighty) and not any(other["leads"] for other in like)
        drivers.append(driver)
    return drivers[:_MAX_DRIVERS]


def _by_original(
    question: Question, model: "AdditiveModel", groups: "FeatureGroups"
) -> dict[str, _Part]:
    """Gather the effects of a number's recodings, such as its square, under the table's first."""
    numbers = {c.name: (c, np.isnan(cells)) for c, cells in question.features if c.is_numeric}
    parts: dict[str, _Part] = {}
    for name, effect in model.effects_.items():
        column = effect.column
        if name in numbers:
            close = _stand_ins(column, groups) | {name: 1}
            same = (pair for other, pair in numbers.items() if close.get(other, 0) >= _RECODING)
            column = next(c for c, empty in same if np.array_equal(empty, numbers[name][1]))
        parts.setdefault(column.name, _Part(column, [])).effects.append(effect)
    return parts


def _candidates(
    model: "AdditiveModel", parts: dict[str, _Part], twins_of: dict[str, list[str]]
) -> list[str]:
    """The columns whose band leaves 0, the largest first.

    Columns that share an effect have wide bands. They count if they are twins as large together as
    some clear column, or if their group is significant and has no clear one.
    """
    sizes = {name: sum(e.importance for e in part.effects) for name, part in parts.items()}
    clear = {
        name
        for name, part in parts.items()
        if any((effect.low > 0).any() or (effect.high < 0).any() for effect in part.effects)
    }
    least = min((sizes[name] for name in clear), default=0)
    for name, twins in twins_of.items():
        is_shared = twins or len(parts[name].effects) > 1
        if is_shared and sum(sizes[each] for each in (name, *twins)) >= least:
            clear.add(name)
    clear.update(*filter(clear.isdisjoint, model.significant_groups_ or ()))
    ranked = sorted(sizes, key=lambda name: -sizes[name])
    return [name for name in ranked if name in clear] or ranked[:1]


def _stand_ins(column: Column, groups: "FeatureGroups") -> dict[str, float]:
    """The columns that are closely associated with one, the closest first."""
    if column.name != column.source:
        return {}
    position = groups.schema_.find(column.source).position
    strengths = groups.ties_[position]
    close = np.argsort(-strengths, kind="stable")[: np.count_nonzero(strengths >= _STAND_IN)]
    return {groups.schema_.columns[i].name: strengths[i] for i in close if i != position}


def _describe(
    question: Question,
    model: "AdditiveModel",
    parts: list[_Part],
    cells_of: dict[str, np.ndarray],
    needed: set[str],
) -> Plain:
    """Describe the first of `parts`. The others are its twins, which cannot be held equal."""
    column, cells = parts[0].column, cells_of[parts[0].column.name]
    is_needed = any(effect.column.source in needed for effect in parts[0].effects)
    measure, bands = question.measure, cut(column, cells)
    if question.has_many_classes:
        measure = question.share(_most_affected(question, bands))
    if not bands.n_ordered:
        z = measure.by(cells + 1, len(column.levels) + 1).z[1:]
        bands = cut(column, cells, np.where((z == z.min()) | (z == z.max()), np.inf, abs(z)))
    seen = measure.by(bands.codes, len(bands.labels))
    shown = np.flatnonzero(seen.masses)
    n_tests = len(cells_of) * max(
        1, len(shown) - 1, (len(column.levels) - 1) * (not bands.n_ordered)
    )
    is_sure = is_needed or _differs(question, measure, bands, n_tests)
    if not bands.n_ordered:
        is_last = np.isin(np.array(bands.labels)[shown], (OTHERS, "empty"))
        shown = shown[np.lexsort((-seen.values[shown], is_last))]
    trend = find_trend(column, measure, bands, seen)
    change, *others = (
        np.sum(
            [_change(question, measure, model, e, cells_of[e.column.name], bands) for e in own], 0
        )
        for _, own in parts
    )
    alike = {
        twin.column.name: other
        for twin, other in zip(parts[1:], others, strict=True)
        if np.nansum(seen.masses * change * other) > 0
    }
    adjusted = measure.overall + change + sum(alike.values())
    z = np.nan_to_num((adjusted - measure.overall) / measure.spread * np.sqrt(seen.masses))
    own, observed = np.linalg.norm([z, seen.z], axis=1) / np.sqrt(seen.masses.sum())
    own = min(own, 1.0)  # An effect that varies more than the target is cancelled by another.
    is_seen = bool(chdtrc(len(shown) - 1, seen.z @ seen.z) <= _LEVEL)
    caveat = None
    if is_seen and z @ seen.z < -0.5 * np.linalg.norm(z) * np.linalg.norm(seen.z):
        caveat = "reversed"
    elif max(own, observed) > _DISAGREEMENT * min(own, observed):
        caveat = "stronger" if own > observed else "weaker"
    rows = [
        {
            "label": bands.labels[i],
            "n_rows": seen.n_rows[i],
            "value": seen.values[i],
            "text": measure.format(seen.values[i]),
            "adjusted": adjusted[i],
            "named": i in trend.named,
        }
        for i in shown.tolist()
    ]
    return {
        "column": column.name,
        "source": column.source,
        "includes": list(alike),
        "sentence": trend.sentence,
        "direction": trend.shape if trend.shape in ("rises", "falls") else "varies",
        "significant": is_needed,
        "sure": is_sure,
        "leads": is_seen,
        # The model alone would overrate columns that cancel, as distance and flight time do, and a
        # group-by alone those that merely go with a driver.
        "importance": np.sqrt(own * observed),
        "effect": own,
        "gap": observed,
        "disagreement": caveat,
        "caveat": caveat and _CAVEATS[caveat],
        "measure": measure.subject,
        "overall": measure.overall,
        "overall_text": measure.format(measure.overall),
        "bands": rows,
    }


def _differs(question: Question, measure: Metric, bands: Bands, n_tests: int) -> bool:
    """Test each label, or each cut of a scale, allowing for units, time and so many tests."""
    covers = [
        pack(bands.codes <= band if band < bands.n_ordered - 1 else bands.codes == band)
        for band in range(len(bands.labels))
    ]
    n_tests *= len(question.target.column.levels) if question.has_many_classes else 1
    evidence = ScoreSample(question.design, *question.unweighted(measure)).test(
        np.array(covers), None
    )
    return bool(evidence.p_values(np.log(n_tests)).min() <= _LEVEL)


def _most_affected(question: Question, bands: Bands) -> int:
    """The class whose share differs the most between the bands, by its part of χ²."""
    n_classes = len(question.target.column.levels)
    pairs = bands.codes.astype(np.int64) * n_classes + question.target.cells.clip(0)
    seen = np.bincount(pairs, question.weights, len(bands.labels) * n_classes)
    seen = seen.reshape(-1, n_classes)
    expected = np.outer(seen.sum(axis=1), seen.sum(axis=0)) / seen.sum()
    return int(((seen - expected) ** 2 / (expected + 1)).sum(axis=0).argmax())


def _change(
    question: Question,
    measure: Metric,
    model: "AdditiveModel",
    effect: "Effect",
    cells: np.ndarray,
    bands: Bands,
) -> Floats:
    """How the measure would move if all rows took each band's `cells`, and kept their others."""
    rows = sample_rows(len(cells), _ROWS_FOR_EFFECTS, 0)
    change = effect.change[:, 0]
    if question.kind == "survival":
        ratios = np.exp(effect.scores[:, 0])
        change = measure.overall * ratios / (effect.shares @ ratios)
    elif question.kind == "classes":
        every = effect.change if len(model.classes_) > 2 else np.column_stack([-change, change])
        change = of_measure(question, measure, model, every)
    order = np.argsort(effect.cells[effect.is_amount])
    on_scale = effect.cells[effect.is_amount][order], change[effect.is_amount][order]
    some = cells[rows]
    changes = np.interp(some, *on_scale) if len(order) else np.zeros(len(rows))
    for cell, value in zip(effect.cells[~effect.is_amount], change[~effect.is_amount], strict=True):
        changes[np.isnan(some) if cell != cell else some == cell] = value
    masses, changes = measure.masses[rows], np.nan_to_num(changes)
    sums, totals = (
        np.bincount(bands.codes[rows], line, len(bands.labels))
        for line in (masses * changes, masses)
    )
    return sums / np.where(totals > 0, totals, np.nan) - sums.sum() / totals.sum()


def of_measure(
    question: Question, measure: Metric, model: "AdditiveModel", by_class: Floats
) -> Floats:
    """Turn a column for each of the model's classes into the measure: one class, or the mean."""
    if measure.code is None:
        return by_class @ np.array(model.classes_, float)
    return by_class[:, model.classes_.tolist().index(question.target.column.levels[measure.code])]
