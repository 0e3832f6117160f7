"""Compare two tables, and gather the results as a report."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from crossgrain.comparison.periods import Periods
from crossgrain.comparison.search import SegmentSearch, by_labels, is_totals
from crossgrain.comparison.segments import Comparison, make_segments, rest_as_rule
from crossgrain.comparison.shifts import find_shifts
from crossgrain.comparison.stack import Stack
from crossgrain.comparison.story import describe_change, tell
from crossgrain.core import progress
from crossgrain.core.errors import InputError
from crossgrain.core.seeds import Seed
from crossgrain.core.text import listing
from crossgrain.core.workers import one_blas_thread
from crossgrain.report.leaks import find_leaks
from crossgrain.report.plain import Plain
from crossgrain.report.question import Question
from crossgrain.report.report import Report
from crossgrain.subgroups.targets.effects import usual_focus
from crossgrain.subgroups.targets.numbers import usable_amounts
from crossgrain.table import ColumnTypes
from crossgrain.table.roles import Roles, assign_roles

_MAX_CLASSES = 10


def compare(
    before: Any,
    after: Any,
    target: object = None,
    *,
    target_class: object = None,
    exposure: object = None,
    weight: object = None,
    unit: object = None,
    time: object = None,
    ignore: Iterable[object] = (),
    keep: Iterable[object] = (),
    column_types: ColumnTypes = None,
    periods: Sequence[str] = ("before", "after"),
    title: str = "What changed",
    notes: Sequence[str] = (),
    warnings: Sequence[str] = (),
    random_state: Seed = 0,
    n_jobs: int | None = -1,
) -> Report:
    """Say why a mean, a share or a rate changed between two tables, and which columns moved.

    Parameters
    ----------
    before, after
        Frames or arrays. Their columns are matched by name.
    target
        The column whose figure changed. Without one, only the columns are compared.
    target_class
        The class whose share is meant. By default it is the yes, or the rarer of two, or the one of
        several whose share moved most.
    periods
        What to call the two tables.
    exposure, weight, unit, time, ignore, keep, column_types, title, notes, warnings
        As for `analyze`.
    random_state, n_jobs
        The seed, and the number of threads. The same seed gives the same report.
    """
    if target is None and not (target_class is None and exposure is None):
        raise InputError("A class or an exposure needs a target.")
    if isinstance(periods, str) or len(periods) != 2:
        raise InputError("periods must be two names, the earlier first.")
    ignore, keep = ([keys] if isinstance(keys, str) else list(keys) for keys in (ignore, keep))
    stack = Stack(before, after, periods)
    stack.require(target, exposure, weight, unit, time)
    if str(target) in stack.names:
        cells = stack.cells(stack.names.index(str(target)))
        if str(target) in stack.notes and len(getattr(cells, "levels", ())) > _MAX_CLASSES:
            raise InputError(stack.notes[str(target)])
    # A column that only one table has may be named in the options too.
    own = {name for names in stack.own for name in names}
    stack.own = [[name for name in names if name not in ignore] for names in stack.own]
    kinds = {key: kind for key, kind in (column_types or {}).items() if key not in own}
    roles = assign_roles(
        stack,
        target,
        weight=weight,
        unit=unit,
        time=time,
        ignore=[key for key in ignore if key not in own],
        keep=[key for key in keep if key not in own],
        column_types=kinds if exposure is None else {target: "number", **kinds},
        others={"exposure": exposure},
    )
    with progress.stage("Comparing the columns"), one_blas_thread():
        shifts = find_shifts(roles, stack)
    mixed = [f"{why} It is read as labels in both tables." for why in stack.notes.values()]
    told: Plain = {
        "periods": list(periods),
        "n_rows": np.bincount(stack.later),
        "change": None,
        "segments": [],
        "shifts": shifts.moved,
        "notes": [*notes, *mixed, *roles.notes, *_set_aside(roles, shifts.markers)],
        "warnings": list(warnings),
    }
    if roles.target is None:
        return Report(title, tell(told), {"comparison": told})

    leaks = find_leaks(roles.features, roles.target, keep)
    leaked = {name for leak in leaks for name in leak.columns}
    table = roles.features.with_parts()
    table = table.select(
        [c for c in table.columns if c.name not in shifts.apart and c.source not in leaked]
    )
    question, n_choices = _question(roles, target_class, stack)
    both = Periods.of(question, stack)
    found, explained = [], 0.0
    if table.columns:
        with one_blas_thread():
            search = SegmentSearch(table, both, random_state, n_jobs)
            found, explained = search.run(), search.explained
    told["is_totals"] = not found and is_totals(table, both)
    if told["is_totals"]:
        found = by_labels(table, both)
    segments = make_segments(found, both, table)
    told |= describe_change(
        question, both, segments, rest_as_rule(segments, table), explained, n_choices
    )
    told["notes"] += [f"{leak.sentence} No segment uses {listing(leak.columns)}." for leak in leaks]
    told["warnings"] += question.target.column.notes if roles.target.n_special else ()
    if question.kind == "number":
        told["warnings"] += usable_amounts(question.target)[1]
    fitted = Comparison.of(question, segments, told["change"])
    return Report(title, tell(told), {"comparison": told}, comparison=fitted)


def _question(roles: Roles, chosen: object, stack: Stack) -> tuple[Question, int]:
    """Settle which figure is meant, and from how many it was picked for its change."""
    question = Question.of(roles, roles.features, chosen, None)
    target, classes = question.target, question.target.column.levels
    if chosen is not None and question.kind != "classes":
        raise InputError(f"target_class is for classes, but {question.name!r} holds amounts.")
    if question.kind == "rate" and (target.cells < 0).any():
        raise InputError(f"{question.name!r} has a negative count, so it has no rate.")
    if question.has_many_classes:
        old, new = (
            np.bincount(target.cells.clip(0), question.weights * rows, len(classes))
            for rows in (~stack.later, stack.later)
        )
        code = abs(new * old.sum() - old * new.sum()).argmax()
        return replace(question, chosen=classes[code]), len(classes)
    if chosen is None and len(classes) == 2:
        return replace(question, chosen=usual_focus(target, None)), 1
    return question, 1


def _set_aside(roles: Roles, markers: list[str]) -> list[str]:
    names_of_reason = {"it only tells the periods apart": markers} if markers else {}
    for name, reason in roles.reasons.items():
        if name not in roles.names.values():
            names_of_reason.setdefault(reason, []).append(name)
    return [f"Set aside {listing(names, 12)}: {why}." for why, names in names_of_reason.items()]
