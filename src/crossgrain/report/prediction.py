"""The part of a report on the additive model: how well it predicts, and where it fails."""

from dataclasses import replace
from typing import Any

import numpy as np

from crossgrain.additive.estimator import AdditiveClassifier, AdditiveModel, AdditiveRegressor
from crossgrain.core.arrays import Floats
from crossgrain.core.errors import InputError
from crossgrain.core.seeds import sample_rows
from crossgrain.core.text import number, percent
from crossgrain.report.bands import OTHERS
from crossgrain.report.contrasts import PREDICTED
from crossgrain.report.drivers import of_measure
from crossgrain.report.plain import Plain
from crossgrain.report.question import Question
from crossgrain.report.rows import describe_findings
from crossgrain.subgroups import ClassSummary, Subgroup, SubgroupDiscovery
from crossgrain.subgroups.statistics.hazards import FollowUp
from crossgrain.subgroups.targets.rates import RateSummary
from crossgrain.table import MISSING, Kind, Target
from crossgrain.table.containers import result_rows

_LOSSES = {
    "classes": "log loss",
    "number": "mean squared error",
    "rate": "Poisson deviance",
    "survival": "Cox partial likelihood",
}
_TENTHS = ("top tenth", "2nd", "3rd", *(f"{rank}th" for rank in range(4, 10)), "bottom tenth")
_MAX_CLASSES_SHOWN = 12
# A model that saves a smaller share of the misses is told by how it ranks one class.
_FEWER_MISSES = 0.1
_MAX_FAILURES = 3
_ROWS_FOR_FAILURES = 30_000
# More rows than these change no sentence, unless they hold fewer cells or cases than these.
_MODEL_ROWS, _MODEL_CELLS, _MODEL_CASES = 20_000, 1_000_000, 2_000
# With many rows, any flaw is significant. A failure is off by this share of the subgroup's rows, by
# this many standard deviations of the model's errors, or by this factor in its events.
_SERIOUS_SHARE, _SERIOUS_SHIFT, _SERIOUS_RATIO = 0.05, 0.2, 1.25


def sampled_target(question: Question, run: dict[str, Any]) -> Target:
    """Hide the target of all but as many rows as a report's model needs."""
    target, known = question.target, np.flatnonzero(question.target.known)
    n_cases = int(np.count_nonzero(question.measure.amounts)) or 1
    n_columns = len(question.features.columns)
    limit = max(_MODEL_ROWS, _MODEL_CELLS // n_columns, _MODEL_CASES * len(known) // n_cases)
    rows = known[sample_rows(len(known), limit, run["random_state"])]
    cells = np.full_like(target.cells, MISSING if target.is_class else np.nan)
    cells[rows] = target.cells[rows]
    return replace(target, cells=cells)


def fit_model(
    question: Question, target: Target, groups: list[list[str]], run: dict[str, Any]
) -> AdditiveModel:
    table, extra = question.features, {}
    if not target.is_class and not 1e-150 < np.nanmax(np.abs(target.cells)) < 1e150:
        raise InputError(
            f"The target {question.name!r} is too large or too small for its squared errors to be "
            "numbers. Give it in other units."
        )
    used = {column.name for column in table.columns}
    groups = [kept for names in groups if (kept := [name for name in names if name in used])]
    if question.kind == "rate":
        extra["exposure"] = np.where(question.spans > 0, question.spans, np.nan)
    if target.known.sum() < len(_TENTHS):  # No test of a model holds on so few rows.
        run = run | {"significance": 1e-12}
    loss = {"number": "squared", "rate": "poisson", "survival": "cox"}.get(question.kind)
    model = AdditiveRegressor(groups, loss, **run) if loss else AdditiveClassifier(groups, **run)
    y = np.column_stack([target.cells, question.spans]) if loss == "cox" else target
    return model.fit(table, y, **question.arguments(), **extra)


def describe_model(question: Question, model: AdditiveModel, run: dict[str, Any]) -> Plain:
    """Summarise the held-out error in a reader's terms and in a statistician's."""
    assert model.p_values_ is not None
    cv, p_values = model.cv_, dict(zip(map(tuple, model.groups_), model.p_values_, strict=True))
    selected = [
        {
            "columns": columns,
            "used": list(filter(set(columns).__contains__, model.selected_columns_)),
            "importance": importance,
            "p_value": p_values[tuple(columns)],
            "significant": columns in (model.significant_groups_ or ()),
        }
        for columns, importance in zip(model.selected_groups_, model.importances_, strict=True)
    ]
    nothing = {"headlines": [_no_model(question, model)], "bars": []}
    quality = (selected and _quality(question, model)) or nothing
    return quality | {
        "notes": [],
        "n_rows": cv.n_rows,
        "loss": _LOSSES[question.kind],
        "error": cv.error,
        "standard_error": cv.standard_error,
        "baseline_error": cv.baseline_error,
        "beats_baseline": cv.beats_baseline,
        "p_value": cv.p_value,
        "n_folds": cv.n_folds,
        "link": model.link_,
        "selected_groups": selected,
        "interactions": [pair.name for pair in model.pairs_ if pair.is_clear]
        + [rule.description for rule in model.rules_ if rule.is_clear],
        "outliers": model.wild_cells_,
        "intercept": model.intercept_,
        "coefficients": result_rows(model.to_frame()),
        "failures": _failures(question, model, run) if quality["bars"] else [],
    }


def _no_model(question: Question, model: AdditiveModel) -> str:
    """Say that no gain is significant, and why not if it is large."""
    name, design = f"“{question.name}”", question.design
    if not model.cv_.error < model.cv_.baseline_error / 2:
        return f"No model predicts {name} on unseen rows clearly better than a constant."
    if design.units is None and design.time is not None:
        return f"A model follows {name} over time, but unrelated trends could too."
    few = "rows" if design.units is None else "independent units"
    return f"A model seems to predict {name}, but with so few {few} that could be chance."


def _quality(question: Question, model: AdditiveModel) -> Plain | None:
    """Judge the predictions that each row got from a model that had not seen it, if of any use."""
    predictions, measure = model.cv_.predictions, question.measure
    rows = np.flatnonzero(_tested(question, model))
    predicted = predictions[rows]
    if question.has_many_classes:
        if hits := _hits(question, model, rows):
            return hits
        best = (predicted.var(axis=0) / (predicted.mean(axis=0) + 1 / len(rows))).argmax()
        measure = question.share(question.target.column.levels.index(model.classes_[best]))
    if question.kind == "classes":
        predicted = of_measure(question, measure, model, predicted)
    elif question.kind == "rate":
        predicted = predicted / question.spans[rows]
    # Ties go at random, since a table may be sorted by its target.
    order = np.lexsort((np.random.default_rng(0).random(len(rows)), -predicted))
    sizes = (measure.masses if question.kind == "rate" else question.weights)[rows][order]
    tenths = np.full(len(predictions), 10)
    tenths[rows[order]] = 10 * (sizes.cumsum() - sizes / 2) / sizes.sum()
    seen = measure.by(tenths, 11)
    bars = [
        {"label": label, "n_rows": n, "value": v, "text": measure.format(v), "named": not rank}
        for rank, (label, n, v) in enumerate(zip(_TENTHS, seen.n_rows, seen.values, strict=False))
        if np.isfinite(v)
    ]
    top, bottom = bars[0]["text"], bars[-1]["text"]
    if measure.code is not None:
        caught = measure.amounts[tenths == 0].sum() / (measure.amounts[rows].sum() or 1)
        verdict = (
            f"{measure.clause[0]}{top} of the tenth that a model rates highest, against {bottom} "
            f"of the lowest. That top tenth catches {percent(caught)} of all such cases"
        )
    elif question.kind in ("rate", "survival"):
        verdict = f"{measure.says(top)} in the tenth that a model rates highest, "
        verdict += f"against {bottom} in the lowest"
    elif not (verdict := _errors(question, rows, predicted)):
        return None
    return {
        "headlines": [f"On unseen rows, {verdict}."],
        "axis": f"{measure.subject}, by how highly the model rates the rows",
        "bars": bars,
    }


def _errors(question: Question, rows: np.ndarray, predicted: Floats) -> str:
    measure, weights = question.measure, question.weights[rows]
    actual = measure.amounts[rows] / weights
    misses = np.abs([actual - predicted, actual - measure.overall])
    off, off_by_average = np.average(misses, 1, weights).tolist()
    explained = 1 - np.divide(*np.average((misses / measure.spread) ** 2, 1, weights))
    column = question.target.column
    spell = column.format if column.kind in (Kind.TIME, Kind.DURATION) else number
    if explained <= 0 and off >= off_by_average:
        return ""
    text = f"a model is off by {spell(off, 3)} on average, against {spell(off_by_average, 3)} for "
    text += f"guessing the average “{question.name}”"
    return text + (f", and explains {percent(explained)} of the variation" if explained > 0 else "")


def _hits(question: Question, model: AdditiveModel, rows: np.ndarray) -> Plain | None:
    """Tell how often the likeliest class is right, unless it is nearly always the commonest."""
    column, weights, classes = question.target.column, question.weights[rows], model.classes_
    actual = question.target.cells[rows]
    code_of = np.array([column.levels.index(label) for label in classes.tolist()])
    is_hit = code_of[model.cv_.predictions[rows].argmax(axis=1)] == actual
    hits, sizes, counts = (np.bincount(actual, line) for line in (weights * is_hit, weights, None))
    if hits.sum() - sizes.max() < _FEWER_MISSES * (sizes.sum() - sizes.max()):
        return None
    bars = [
        {"label": column.format(c), "n_rows": counts[c], "value": hits[c] / sizes[c]}
        for c in np.argsort(-sizes, kind="stable")[:_MAX_CLASSES_SHOWN]
        if counts[c]
    ]
    sentence = (
        f"On unseen rows, a model gets “{question.name}” right "
        f"{percent(hits.sum() / sizes.sum())} of the time, against "
        f"{percent(sizes.max() / sizes.sum())} for always guessing the commonest."
    )
    return {
        "headlines": [sentence],
        "axis": "the share of each class that the model gets right",
        "bars": [bar | {"text": percent(bar["value"]), "named": True} for bar in bars],
    }


def _tested(question: Question, model: AdditiveModel) -> np.ndarray:
    predictions = model.cv_.predictions
    return ~np.isnan(predictions.reshape(len(predictions), -1)[:, 0]) & (question.weights > 0)


def _failures(question: Question, model: AdditiveModel, run: dict[str, Any]) -> list[Plain]:
    """Search the out-of-fold errors for subgroups."""
    rows = np.flatnonzero(_tested(question, model))
    rows = rows[sample_rows(len(rows), _ROWS_FOR_FAILURES, 0)]
    predicted = model.cv_.predictions[rows]
    if question.kind == "classes":
        question, predicted = _with_few_classes(question, model.classes_.tolist(), predicted)
    target = replace(question.target, cells=question.target.cells[rows])
    if question.kind == "survival":  # The events to expect of a row, by Breslow's hazard.
        every, weights = np.arange(len(rows)), question.weights[rows]
        follow_up = FollowUp.of(target.cells, question.spans[rows], weights > 0, False)
        hazards = follow_up.cumulative_hazards(follow_up.risk_sets(every, weights, predicted))
        predicted = predicted * hazards
    against = "exposure" if question.kind in ("rate", "survival") else "baseline"
    found = SubgroupDiscovery(top_k=_MAX_FAILURES, **run).fit(
        question.features.take(rows), target, **{against: predicted}, **question.arguments(rows)
    )
    serious = list(filter(_is_serious, found.subgroups_))
    return describe_findings(question, serious, len(rows), PREDICTED)


def _with_few_classes(
    question: Question, classes: list[Any], predicted: Floats
) -> tuple[Question, Floats]:
    """Pool the classes that the page does not show, and sort the rest as a baseline's are."""
    column, cells = question.target.column, question.target.cells
    label_of = {label: label for label in column.levels}
    if len(classes) > _MAX_CLASSES_SHOWN + 1 and not question.is_scale:
        sizes = np.bincount(cells.clip(0), question.weights, len(column.levels))
        if question.chosen is not None:
            sizes[question.measure.code] = np.inf
        rare = np.argsort(-sizes, kind="stable")[_MAX_CLASSES_SHOWN:]
        label_of |= {column.levels[code]: OTHERS for code in rare}
        levels = tuple(dict.fromkeys(label_of.values()))
        codes = np.array([*map(levels.index, label_of.values()), MISSING], cells.dtype)
        column = replace(column, kind=Kind.CATEGORY, levels=levels, ordered=False)
        question = replace(question, target=Target(column, codes[cells]))
    labels = [label_of[label] for label in classes]
    pooled = sorted(set(labels), key=lambda label: (isinstance(label, str), label))
    return question, predicted @ np.array([[own == label for label in pooled] for own in labels])


def _is_serious(failure: Subgroup) -> bool:
    """Whether the model does badly in a subgroup, and not merely differently."""
    summary: Any = failure.summary
    if isinstance(summary, ClassSummary):
        seen, predicted = np.array(summary.shares), np.array(summary.reference)
        rare_and_missed = np.array(summary.lows) > 2 * predicted
        return bool(np.abs(seen - predicted).max() >= _SERIOUS_SHARE or rare_and_missed.any())
    if isinstance(summary, RateSummary):
        return not 1 / _SERIOUS_RATIO < summary.rate < _SERIOUS_RATIO
    is_far = abs(summary.mean) >= _SERIOUS_SHIFT * summary.reference_spread
    return summary.spread_change == "wider" or (summary.shift is not None and is_far)
