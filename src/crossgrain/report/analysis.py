"""Run the analyses on one table, each apart from the others, and gather their results."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any

from numpy.linalg import LinAlgError

from crossgrain.core import progress
from crossgrain.core.errors import InputError, check_choice
from crossgrain.core.seeds import Seed, seed_sequence
from crossgrain.core.text import listing
from crossgrain.core.workers import beside
from crossgrain.report.codes import read_codes
from crossgrain.report.leaks import find_leaks
from crossgrain.report.plain import Plain, capital
from crossgrain.report.problems import (
    DataProblem,
    rows_in_time,
    table_problems,
    with_results,
)
from crossgrain.report.question import Question, structure_of
from crossgrain.report.reading import describe_table
from crossgrain.report.report import Report
from crossgrain.report.rows import describe_subgroups, find_subgroups
from crossgrain.report.story import tell
from crossgrain.subgroups.inference.serial import SERIAL_NOTE
from crossgrain.subgroups.targets.effects import EffectCoding
from crossgrain.table import ColumnTypes
from crossgrain.table.roles import Roles, assign_roles

PARTS = ("subgroups", "columns", "model")
_NAMES = {
    "subgroups": "the search for subgroups",
    "groups": "the grouping of columns",
    "links": "the search for direct links",
    "cells": "the check of cells",
    "model": "the model",
}


def analyze(
    table: Any,
    target: object = None,
    *,
    treatment: object = None,
    control: object = None,
    exposure: object = None,
    duration: object = None,
    weight: object = None,
    unit: object = None,
    time: object = None,
    ignore: Iterable[object] = (),
    keep: Iterable[object] = (),
    column_types: ColumnTypes = None,
    parts: Collection[str] = PARTS,
    search: Mapping[str, Any] | None = None,
    title: str = "Table report",
    notes: Sequence[str] = (),
    warnings: Sequence[str] = (),
    random_state: Seed = 0,
    n_jobs: int | None = -1,
) -> Report:
    """Find what drives a target, who stands out, which columns go together, and what looks wrong.

    Parameters
    ----------
    table
        A pandas or polars frame, or an array. Columns are given by name, or else by position.
    target
        The column to explain. Without one, only the columns are analysed.
    treatment, control
        The column of an experiment's arms, and the arm against which the others are set.
    exposure
        A column, such as years insured, per unit of which the target is counted.
    duration
        The column of times until the event or the end of follow-up. The target is the event.
    weight
        A column of relative row weights.
    unit, time
        The column that says which rows belong to one customer, patient or country, and the one
        that orders them in time. By default both are looked for; False turns that off.
    ignore
        Columns to leave out.
    keep
        Columns to analyse although they look like identifiers, or like leaks of the target.
    column_types
        The kind of some columns, the target included, where it is not what was inferred.
    parts
        Which of "subgroups", "columns" and "model" to run.
    search
        Parameters of `SubgroupDiscovery`. Its `target_class` leads in the whole report.
    title, notes, warnings
        The report's heading, sentences on how the table was read, and any that call for a check.
    random_state, n_jobs
        The seed, and the number of threads. The same seed gives the same report.
    """
    parts = [parts] if isinstance(parts, str) else parts
    keep = [keep] if isinstance(keep, str) else list(keep)
    for part in parts:
        check_choice("Each of parts", part, PARTS)
    others = {"treatment": treatment, "exposure": exposure, "duration": duration}
    is_asked = bool(search) or any(column is not None for column in (control, *others.values()))
    if target is None and (is_asked or "columns" not in parts):
        raise InputError("Subgroups and models need a target.")
    search, has_direction = search or {}, (search or {}).get("direction", "any") != "any"
    if exposure is not None or (has_direction and treatment is None and duration is None):
        column_types = {target: "number", **(column_types or {})}
    roles = assign_roles(
        table,
        target,
        weight=weight,
        unit=unit,
        time=time,
        ignore=ignore,
        keep=keep,
        column_types=column_types,
        others=others,
    )
    if roles.target and not {target, roles.target.column.name} & {*(column_types or ())}:
        roles = replace(roles, target=read_codes(roles.features, roles.target))
    if not isinstance(random_state, Integral):  # Parts that run side by side share no generator.
        random_state = int(seed_sequence(random_state).generate_state(1)[0])
    work = _Analysis(roles, {"random_state": random_state, "n_jobs": n_jobs})
    work.problems += [
        DataProblem("Reading the file", w, "the file raised a doubt") for w in warnings
    ]
    work.read(keep, search.get("target_class"), control, notes)
    with beside(work.audit(), n_jobs) if "columns" in parts else nullcontext() as audited:
        if target is not None and "subgroups" in parts:
            # An error in what the user asked of the search is theirs to mend.
            work.attempt("subgroups", lambda: work.subgroups(search), must_run=is_asked)
        if {"columns", "model"} & {*parts} and work.attempt("groups", work.groups):
            if target is not None and "model" in parts:
                work.attempt("model", lambda: work.model(on_sample="columns" in parts))
            if audited:
                work.columns(*audited())
    if work.errors and not work.summary.keys() & parts:
        raise next(work.errors[name] for name in _NAMES if name in work.errors)
    return work.report(title)


@dataclass
class _Analysis:
    """The results so far. The engines that a part needs are imported only if it runs."""

    roles: Roles
    run: dict[str, Any]
    question: Question | None = None
    summary: Plain = field(default_factory=dict)
    fitted: dict[str, Any] = field(default_factory=dict)
    problems: list[DataProblem] = field(default_factory=list)
    samples: dict[str, str] = field(default_factory=dict)
    errors: dict[str, Exception] = field(default_factory=dict)

    def attempt(self, name: str, work: Callable[[], Any], must_run: bool = False) -> Any:
        """Run one step. If it cannot run, keep the reason and return None."""
        try:
            return work()
        except (InputError, LinAlgError, MemoryError) as error:
            if must_run:
                raise
            self.errors[name] = error
            return None

    def read(
        self, keep: Sequence[object], target_class: object, control: object, notes: Sequence[str]
    ) -> None:
        roles, features, leaks = self.roles, self.roles.features, []
        self.summary["table"] = table = describe_table(roles, notes)
        table["overall"] = None
        if roles.target is not None:
            leaks = find_leaks(features, roles.target, keep)
            others = features.without({name for leak in leaks for name in leak.columns})
            features = others if others.columns else features
            self.question = Question.of(roles, features, target_class, control)
            if not roles.target.n_special:  # Those are told among the problems.
                table["notes"] += self.question.target.column.notes
            table["overall"] = self.question.overall()
        self.problems += table_problems(roles, leaks, {c.name for c in features.columns})

    def subgroups(self, search: Mapping[str, Any]) -> None:
        assert self.question is not None
        found = find_subgroups(self.question, {**self.run, **search})
        if self.question.kind == "classes" and found.effects_:
            self.question = replace(self.question, chosen=found.effects_[0].focus)
            self.summary["table"]["overall"] = self.question.overall()
        if isinstance(found.coding_, EffectCoding):  # Nor are those columns drivers.
            rest = self.question.features.without(found.coding_.set_aside)
            self.question = replace(self.question, features=rest) if rest.columns else self.question
        self.fitted["subgroups"] = found
        self.summary["subgroups"] = part = describe_subgroups(self.question, found)
        said = {*self.question.target.column.notes, *(p.sentence for p in self.problems)}
        said.add(SERIAL_NOTE)
        part["notes"] = notes = [note for note in part["notes"] if note not in said]
        confounders = [*dict.fromkeys(n for e in found.effects_ or () for n in e.adjusted_for)]
        if confounders:
            told = [note for note in notes if "experiment" in note]
            part["notes"] = [note for note in notes if note not in told]
            brief = (
                f"this is no simple experiment, since {listing(confounders)} can predict the arm"
            )
            self.problems.insert(0, DataProblem("Unlike arms", " ".join(told), brief))

    def audit(self) -> Callable[[], tuple[Any, Any]]:
        """The work on links and cells, which needs no other part. Imports are not for threads."""
        from crossgrain.additive.graph import ColumnGraph
        from crossgrain.report.cells import check_cells

        def links_and_cells() -> tuple[Any, Any]:
            roles, fit = self.roles, ColumnGraph(**self.run).fit
            graph = self.attempt("links", lambda: fit(roles.features, **structure_of(roles)))
            formulas = [] if graph is None else graph.formulas_
            return graph, self.attempt("cells", lambda: check_cells(roles, formulas, self.run))

        return links_and_cells

    def groups(self) -> bool:
        from crossgrain.groups import FeatureGroups
        from crossgrain.report.columns import ColumnSample

        sample = self.fitted["sample"] = ColumnSample.of(self.roles, self.run)
        self.fitted["groups"] = sample.fit(FeatureGroups, "information")
        if sample.table.n_rows < len(self.roles.distinct_rows):
            what = "How the columns go together was learned"
            self.sampled("columns", what, sample.table.n_rows)
        return True

    def columns(self, graph: Any, checked: Plain | None) -> None:
        from crossgrain.report.cells import cell_problems
        from crossgrain.report.columns import describe_columns

        part = describe_columns(self.fitted["sample"], self.fitted["groups"], graph)
        part |= checked or {"surprising_cells": [], "formulas": [], "blanks": []}
        self.summary["columns"] = part
        self.problems += cell_problems(part)

    def model(self, on_sample: bool) -> None:
        from crossgrain.report.drivers import describe_drivers
        from crossgrain.report.prediction import describe_model, fit_model, sampled_target
        from crossgrain.report.trends import describe_course

        question, groups = self.question, self.fitted["groups"]
        assert question is not None
        target = sampled_target(question, self.run) if on_sample else question.target
        model = fit_model(question, target, groups.groups_, self.run)
        with progress.stage("Reading the model"):
            drivers = describe_drivers(question, model, groups)
            self.summary |= {"drivers": drivers, "model": describe_model(question, model, self.run)}
        self.fitted["model"] = model
        self.summary["table"]["course"] = describe_course(question)
        if (n_rows := int(target.known.sum())) < question.target.known.sum():
            self.sampled("model", "The model was fitted and tried", n_rows)
        if names := list(model.wild_cells_):
            sentence = (
                f"{sum(model.wild_cells_.values()):,} of the cells of {listing(names)} lie very "
                "far from the rest. The model takes them as the nearest ordinary value."
            )
            self.problems.append(DataProblem("Outliers", sentence, None, names))

    def sampled(self, part: str, what: str, n_rows: int) -> None:
        note = f"{what} on a random sample of {n_rows:,} of the {self.roles.frame.n_rows:,} rows."
        self.samples[part] = note

    def report(self, title: str) -> Report:
        found, model = self.fitted.get("subgroups"), self.fitted.get("model")
        if self.question and found and SERIAL_NOTE in found.notes_:
            predictions = model and model.cv_.predictions
            self.problems.append(rows_in_time(self.question.target, predictions))
        problems = [_left_out(name, self.errors[name]) for name in _NAMES if name in self.errors]
        problems += [with_results(problem, self.summary) for problem in self.problems]
        for part, note in self.samples.items():
            problems.append(DataProblem("Sampling", note))
            self.summary.get(part, {"notes": []})["notes"].append(note)
        self.summary["table"] |= {
            "problems": [vars(problem) for problem in problems],
            "warnings": [p.sentence for p in problems if p.brief or (p.touches and not p.columns)],
        }
        return Report(title, tell(self.summary), self.summary, **self.fitted)


def _left_out(name: str, error: Exception) -> DataProblem:
    brief = f"{_NAMES[name]} could not run"
    why = str(error) if isinstance(error, InputError) else f"{error!r}."
    return DataProblem("Left out", f"{capital(brief)}. {why}", brief)
