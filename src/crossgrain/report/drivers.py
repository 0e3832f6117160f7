"""The columns that matter: what a group-by shows of each, beside what the model credits it with."""

from typing import TYPE_CHECKING

import numpy as np
from scipy.optimize import isotonic_regression

from crossgrain.core.arrays import Floats, Ints
from crossgrain.core.seeds import sample_rows
from crossgrain.report.bands import OTHERS, Bands, cut
from crossgrain.report.plain import Plain, capital
from crossgrain.report.question import Figures, Measure, Question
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
# A shape fits if, beyond chance, it leaves at most this share of the variation between the bands.
_LEFT_OVER = 0.15
# A curve turns if both its ends are clearly this share of its range from its extreme.
_TURN = 0.25
_SOLID = 15
# A course over time is plain if it is this share of the variation, and far beyond a shuffle.
_PLAIN, _PLAIN_CHI2 = 0.1, 30
# The observed and the adjusted effect disagree if one is this many times the other.
_DISAGREEMENT = 2.5
_STAND_IN = 0.7
_ROWS_FOR_EFFECTS = 50_000
_VERBS = {
    "varies": (", against",),
    "rises": (", rising to",),
    "falls": (", falling to",),
    "peaks": (", rising to", ", and falling back to"),
    "dips": (", falling to", ", and rising again to"),
}
_CAVEATS = {
    "reversed": "With the other columns held equal, it points the other way.",
    "weaker": "Most of that gap goes with other columns: with them held equal, it is far smaller.",
    "stronger": "Other columns mask it: with them held equal, the gap is far larger.",
}


def describe_drivers(
    question: Question, model: "AdditiveModel", groups: "FeatureGroups"
) -> list[Plain]:
    """Describe the weightiest columns of the significant groups, the most important first."""
    # Among many like columns no group is needed, though the model is: its first must then do.
    groups_told = model.significant_groups_ or model.selected_groups_[:1]
    claimed = {name for names in groups_told for name in names}
    effects = [effect for effect in model.effects_.values() if effect.column.source in claimed]
    if model.significant_groups_:
        effects = [e for e in effects if (e.low > 0).any() or (e.high < 0).any()] or effects[:1]
    cells_of = {column.name: cells for column, cells in question.features.with_parts()}
    found = [_describe(question, model, e, cells_of[e.column.name]) for e in effects[:_CANDIDATES]]
    found = sorted((d for d in found if d["importance"] > 0), key=lambda d: -d["importance"])
    drivers: list[Plain] = []
    for driver in found:
        name, source = driver["column"], groups.schema_.find(driver["source"])
        ties = groups.ties_[source.position] * (source.name == name)
        close = np.argsort(-ties, kind="stable")[: np.count_nonzero(ties >= _STAND_IN)]
        names = (groups.schema_.columns[position].name for position in close)
        driver["stand_ins"] = [other for other in names if other != name and other in cells_of]
        driver["significant"] = bool(model.significant_groups_)
        importance, effect = (
            driver[key] / found[0]["importance"] for key in ("importance", "effect")
        )
        retold = [other for other in drivers if name in other["stand_ins"]]
        is_slight = any(_DISAGREEMENT * driver["effect"] < other["effect"] for other in retold)
        is_echo = is_slight and driver["disagreement"] == "weaker"
        if drivers and (is_echo or importance < _LEAST_IMPORTANCE or effect < _LEAST_EFFECT):
            continue
        least = _LEADING[sum(other["leads"] for other in drivers)]
        # It leads with its observed figures, so those too must be of weight.
        driver["leads"] = bool(min(importance, importance**2 / effect) >= least) and not any(
            other["leads"] for other in retold
        )
        drivers.append(driver)
    return drivers[:_MAX_DRIVERS]


def describe_course(question: Question) -> str | None:
    """Word the target's course over time if it is plain to see. That is no claim of a cause."""
    for column, cells in question.features:
        if column.name == question.roles.time_name and not question.has_many_classes:
            measure, bands = question.measure, cut(column, cells)
            seen = measure.by(bands.codes, len(bands.labels))
            ordered = np.flatnonzero(seen.masses[: bands.n_ordered])
            if len(ordered) > 1 and seen.z @ seen.z > max(_PLAIN * seen.masses.sum(), _PLAIN_CHI2):
                shape, named = _shape(seen, ordered, ordered.tolist())
                figures = [(seen.values[i], bands.labels[i]) for i in named]
                return _sentence(column, measure, shape, figures)
    return None


def _describe(
    question: Question, model: "AdditiveModel", effect: "Effect", cells: np.ndarray
) -> Plain:
    column = effect.column
    measure, bands = question.measure, cut(column, cells)
    if question.has_many_classes:
        measure = question.share(_most_affected(question, bands))
    if not bands.n_ordered:
        priority = abs(measure.by(cells + 1, len(column.levels) + 1).z[1:])
        bands = cut(column, cells, priority)
    seen = measure.by(bands.codes, len(bands.labels))
    adjusted = _adjusted(question, measure, model, effect, cells, bands)
    shown = np.flatnonzero(seen.masses)
    ordered = shown[shown < bands.n_ordered]
    if not bands.n_ordered:
        is_last = np.isin(np.array(bands.labels)[shown], (OTHERS, "empty"))
        shown = shown[np.lexsort((-seen.values[shown], is_last))]
    direction, named = _shape(
        seen, ordered, [i for i in shown.tolist() if bands.labels[i] != OTHERS]
    )
    if len(column.levels) == 2:  # Of two labels, the one with more of the target leads.
        named.sort(key=lambda band: -seen.values[band])
    z = np.nan_to_num((adjusted - measure.overall) / measure.spread * np.sqrt(seen.masses))
    own, observed = np.linalg.norm([z, seen.z], axis=1) / np.sqrt(seen.masses.sum())
    caveat = "weaker" if observed > _DISAGREEMENT * own else None
    caveat = "stronger" if own > _DISAGREEMENT * observed else caveat
    caveat = "reversed" if z @ seen.z < -0.5 * own * observed * seen.masses.sum() else caveat
    rows = [
        {
            "label": bands.labels[i],
            "n_rows": seen.n_rows[i],
            "value": seen.values[i],
            "text": measure.format(seen.values[i]),
            "adjusted": adjusted[i],
            "named": i in named,
        }
        for i in shown.tolist()
    ]
    figures = [(seen.values[i], bands.labels[i]) for i in named]
    return {
        "column": column.name,
        "source": column.source,
        "sentence": _sentence(column, measure, direction, figures),
        "direction": direction if direction in ("rises", "falls") else "varies",
        # The model alone would overrate columns that cancel, as distance and flight time do, and a
        # group-by alone those that merely go with a driver.
        "importance": np.sqrt(own * observed),
        "effect": own,
        "disagreement": caveat,
        "caveat": caveat and _CAVEATS[caveat],
        "measure": measure.subject,
        "overall": measure.overall,
        "overall_text": measure.format(measure.overall),
        "bands": rows,
    }


def _most_affected(question: Question, bands: Bands) -> int:
    """The class whose share differs the most between the bands, by its part of χ²."""
    n_classes = len(question.target.column.levels)
    pairs = bands.codes.astype(np.int64) * n_classes + question.target.cells.clip(0)
    seen = np.bincount(pairs, question.weights, len(bands.labels) * n_classes)
    seen = seen.reshape(-1, n_classes)
    expected = np.outer(seen.sum(axis=1), seen.sum(axis=0)) / seen.sum()
    return int(((seen - expected) ** 2 / (expected + 1)).sum(axis=0).argmax())


def _adjusted(
    question: Question,
    measure: Measure,
    model: "AdditiveModel",
    effect: "Effect",
    cells: np.ndarray,
    bands: Bands,
) -> Floats:
    """The measure in each band, if all rows were given its values and kept their other cells."""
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
    return measure.overall + sums / np.where(totals > 0, totals, np.nan) - sums.sum() / totals.sum()


def of_measure(
    question: Question, measure: Measure, model: "AdditiveModel", by_class: Floats
) -> Floats:
    """Turn a column for each of the model's classes into the measure: one class, or the mean."""
    if measure.code is None:
        return by_class @ np.array(model.classes_, float)
    return by_class[:, model.classes_.tolist().index(question.target.column.levels[measure.code])]


def _shape(seen: Figures, ordered: Ints, nameable: list[int]) -> tuple[str, list[int]]:
    """Word how the measure moves along the ordered bands, and choose the bands that show it."""
    masses, z = seen.masses[ordered], seen.z[ordered]
    # Where empty or special cells are the larger story, the scale does not tell it.
    if len(ordered) > 1 and (total := _variation(z, masses)) >= 0.25 * (seen.z**2).sum():
        heights = z / np.sqrt(masses)

        def fits(*runs: tuple[slice, bool]) -> bool:
            fitted = [
                isotonic_regression(heights[run], weights=masses[run], increasing=up).x
                for run, up in runs
            ]
            left = masses @ (heights - np.concatenate(fitted)) ** 2
            return left <= _LEFT_OVER * total + min(len(ordered) - 2, _LEFT_OVER * total)

        # An end with a handful of rows is no figure to quote.
        solid = np.flatnonzero(seen.n_rows[ordered] >= min(_SOLID, seen.n_rows[ordered].mean() / 4))
        first, last = solid[[0, -1]] if len(solid) > 1 else (0, len(ordered) - 1)
        span = np.ptp(heights[first : last + 1])
        for shape, sign in (("peaks", 1), ("dips", -1)):
            turn = first + int((sign * heights[first : last + 1]).argmax())
            drops = sign * (heights[turn] - heights[[first, last]])
            errors = np.sqrt(1 / masses[turn] + 1 / masses[[first, last]])
            is_clear = (drops > np.maximum(_TURN * span, 2 * errors)).all()
            if is_clear and fits((slice(turn), sign > 0), (slice(turn, None), sign < 0)):
                return shape, ordered[[first, turn, last]].tolist()
        rise = heights[last] - heights[first]
        error = np.sqrt(1 / masses[first] + 1 / masses[last])
        if abs(rise) > max(span / 2, error) and fits((slice(None), rise > 0)):
            return "rises" if rise > 0 else "falls", ordered[[first, last]].tolist()
    # The highest and the lowest, each less one standard error, so that a few rows do not win.
    sure = (seen.z - seen.z.clip(-1, 1)) / np.sqrt(np.maximum(seen.masses, 1e-300))
    ranked = sorted(nameable, key=lambda band: (-sure[band], -seen.z[band]))
    return "varies", [ranked[0], ranked[-1]]


def _variation(z: Floats, masses: Floats) -> float:
    """χ² between some bands, around their own mean."""
    return float(z @ z - (z @ np.sqrt(masses)) ** 2 / masses.sum())


def _sentence(column: Column, measure: Measure, shape: str, named: list[tuple[float, str]]) -> str:
    (value, label), *others = named
    start = f"{capital(measure.says(value))} where"
    if column.part == "item":
        verb = "includes" if label == "True" else "does not include"
        other = measure.format(others[0][0])
        return f"{start} “{column.source}” {verb} {column.item}, against {other} elsewhere."
    name = f"the {column.part} of “{column.source}”" if column.part else f"“{column.name}”"
    verbs = _VERBS["varies" if len(column.levels) == 2 else shape]
    rest = "".join(
        f"{verb} {measure.format(figure)} where it is {band}"
        for verb, (figure, band) in zip(verbs, others, strict=True)
    )
    return f"{start} {name} is {label}{rest}."
