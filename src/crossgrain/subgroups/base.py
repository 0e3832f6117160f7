"""The parameters and the fit that the three estimators share."""

import math
from collections.abc import Mapping
from functools import partial
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from crossgrain.core.arrays import Floats
from crossgrain.core.errors import InputError, check_choice
from crossgrain.core.records import require, require_shape
from crossgrain.core.seeds import Seed
from crossgrain.core.workers import Workers, one_blas_thread
from crossgrain.subgroups.bits import Bits, count_shared
from crossgrain.subgroups.cuts import AUTO_QUANTILES, LIST_QUANTILES
from crossgrain.subgroups.findings import Remainder, Subgroup, describe, findings_frame
from crossgrain.subgroups.inference.periods import period_columns
from crossgrain.subgroups.inference.serial import serial_note, serial_time
from crossgrain.subgroups.measures import make_measure
from crossgrain.subgroups.search.language import MAX_CUTS, Grammar, Language, make_language
from crossgrain.subgroups.search.problem import Problem, rows_for_cuts
from crossgrain.subgroups.selection.diverse import DiverseSelection
from crossgrain.subgroups.selection.top import Selected, select_top
from crossgrain.subgroups.selection.twins import without_twins
from crossgrain.subgroups.statistics.design import Design
from crossgrain.subgroups.targets.base import Coding, Given, Outcome, Summary
from crossgrain.subgroups.targets.classes import ClassCoding
from crossgrain.subgroups.targets.effects import EffectCoding, EffectSummary
from crossgrain.subgroups.targets.numbers import NumberCoding
from crossgrain.subgroups.targets.question import PLAIN, Question
from crossgrain.subgroups.targets.rates import RateCoding
from crossgrain.subgroups.targets.survival import SurvivalCoding
from crossgrain.table import ColumnTypes, Table, TableEstimator, Target, encode_target
from crossgrain.table.structure import Structure, find_structure

_MAX_OVERLAPS = 100


class SubgroupEstimator(TableEstimator):
    """Finds subgroups. `SubgroupDiscovery` documents the parameters and the attributes."""

    subgroups_: list[Subgroup]
    optimal_: bool
    reference_: Summary
    effects_: list[EffectSummary] | None
    remainder_: Remainder | None
    overlap_: Floats
    notes_: list[str]
    coding_: Coding
    target_name_: str
    has_baseline_: bool

    def __init__(
        self,
        measure: str = "psr_log",
        *,
        max_depth: int = 3,
        top_k: int = 10,
        min_support: float = 1,
        max_support: float | None = None,
        nominal: str = "sets",
        cut_points: int | str = "auto",
        prior: ArrayLike = 1.0,
        gamma: float = 0.5,
        target_type: str = "auto",
        target_class: Any = None,
        direction: str = "any",
        reference: Mapping[Any, float] | None = None,
        selection: str = "diverse",
        significance: float | None = 0.05,
        weights: str = "relative",
        effort: float = 1.0,
        column_types: ColumnTypes = None,
        random_state: Seed = 0,
        n_jobs: int | None = -1,
    ) -> None:
        self.measure = measure
        self.max_depth = max_depth
        self.top_k = top_k
        self.min_support = min_support
        self.max_support = max_support
        self.nominal = nominal
        self.cut_points = cut_points
        self.prior = prior
        self.gamma = gamma
        self.target_type = target_type
        self.target_class = target_class
        self.direction = direction
        self.reference = reference
        self.selection = selection
        self.significance = significance
        self.weights = weights
        self.effort = effort
        self.column_types = column_types
        self.random_state = random_state
        self.n_jobs = n_jobs

    def check_loaded(self) -> None:
        super().check_loaded()
        require_shape(self.overlap_, (min(len(self.subgroups_), _MAX_OVERLAPS),) * 2, "overlap_")
        require({type(s.summary) for s in self.subgroups_} <= {type(self.reference_)}, "summary")

    def _discover(
        self,
        table: Table,
        target: Target,
        sample_weight: Any,
        baseline: Any,
        units: Any,
        time: Any,
        question: Question = PLAIN,
    ) -> tuple[Outcome, Bits]:
        """Find and store the subgroups, and return the prepared target and their covers."""
        if self.significance is None:  # With no test, there is nothing to look for them for.
            units, time = (False if each is None else each for each in (units, time))
        structure = find_structure(table, units, time, question.duration or target)
        given = self._given(structure, target, sample_weight, baseline, question)
        self.coding_, table, notes = self._coding(given), structure.table, list[str]()
        self.target_name_, self.has_baseline_ = target.column.name, baseline is not None
        if isinstance(self.coding_, EffectCoding):
            table = table.without(self.coding_.set_aside)
        table = table.with_parts()
        if self.selection == "diverse":
            table, notes = without_twins(table)
        # The products here are long and thin, and BLAS threads only slow them down.
        with one_blas_thread():
            outcomes = self._outcomes(given)
            covers = self._list(outcomes, given, table, structure.time_name)
        shared = count_shared(covers[:_MAX_OVERLAPS], covers[:_MAX_OVERLAPS])
        self.overlap_ = shared / (shared.diagonal() + shared.diagonal()[:, None] - shared)
        if self.significance and len(covers) and structure.time is None and structure.units is None:
            notes += serial_note(target, table, self.subgroups_) if question.is_plain else []
        vectors = filter(None, (target, question.exposure, question.duration))
        read = [note for vector in vectors for note in vector.column.notes]
        met = [note for outcome in outcomes for note in outcome.notes + outcome.design.notes]
        self.notes_ = [*read, *structure.notes, *dict.fromkeys(met), *notes]
        return outcomes[0], covers

    def _outcomes(self, given: Given) -> list[Outcome]:
        """A treatment has one for each arm but the control, and other targets have one."""
        coding = self.coding_
        return (
            coding.outcomes(given) if isinstance(coding, EffectCoding) else [coding.outcome(given)]
        )

    def _list(
        self, outcomes: list[Outcome], given: Given, table: Table, time_name: str | None
    ) -> Bits:
        """Store the best findings of all the outcomes, and return their covers."""
        language = self._language(table, outcomes[0].design) if table.columns else None
        tested = None if self.significance is None else language
        has_rest = self.selection == "diverse" and len(outcomes) == 1
        found: list[tuple[Subgroup, Bits]] = []
        wholes, self.optimal_ = [], True
        for outcome in outcomes:
            selected, optimal = self._select(language, outcome, time_name, len(outcomes))
            subgroups, whole, self.remainder_ = describe(
                selected, outcome, given, self.schema_, tested, has_rest
            )
            found += zip(subgroups, (finding.cover for finding in selected), strict=True)
            wholes.append(whole)
            self.optimal_ &= bool(optimal)
        if len(outcomes) > 1:
            found = sorted(found, key=lambda pair: -pair[0].score)[: self.top_k]
        self.subgroups_, self.reference_ = [subgroup for subgroup, _ in found], wholes[0]
        self.effects_ = [whole for whole in wholes if isinstance(whole, EffectSummary)] or None
        covers = np.array([cover for _, cover in found], np.uint64)
        return covers.reshape(len(found), len(outcomes[0].design.bits))

    def _given(
        self, structure: Structure, y: Target, sample_weight: Any, baseline: Any, question: Question
    ) -> Given:
        if not question.is_plain and (baseline is not None or self.reference is not None):
            raise InputError("A baseline or a reference is not for effects, rates or survival.")
        time = serial_time(y, structure.time) if structure.units is None else structure.time
        counted, seed = self.weights == "counts", self.random_state
        measure = partial(make_measure, self.measure, self.prior, self.gamma)
        return Given(
            structure.table,
            y,
            sample_weight,
            counted,
            baseline,
            structure.units,
            time,
            seed,
            measure,
            question,
        )

    def _coding(self, given: Given) -> Coding:
        """Choose the kind of target."""
        column, question = given.y.column, given.question
        if question.treatment is not None:
            return EffectCoding.fit(given, self.target_class, self.direction)
        if question.duration is not None:
            return SurvivalCoding(self.direction)
        if question.exposure is not None:
            return RateCoding(self.direction, question.exposure.column.name)
        if not given.y.is_class:
            return NumberCoding.fit(given, self.direction)
        # Numbers that the user calls classes are codes.
        are_codes = self._calls_for_classes and not isinstance(column.levels[0], str)
        ordered = column.ordered and not are_codes
        return ClassCoding.fit(given.y, self.target_class, self.reference, ordered)

    @property
    def _calls_for_classes(self) -> bool:
        return self.target_type == "class"

    def _language(self, table: Table, design: Design) -> Language:
        auto = LIST_QUANTILES if self.selection == "diverse" else AUTO_QUANTILES
        quantiles: Any = auto if self.cut_points == "auto" else None
        if isinstance(self.cut_points, Integral):
            quantiles = np.linspace(0, 1, int(self.cut_points) + 2)[1:-1]
        rows: Any = slice(None)
        sets = self.nominal == "sets"
        if sets or any(column.is_numeric for column in table.columns):
            rows = (
                np.flatnonzero(design.known) if quantiles is None else rows_for_cuts(design.known)
            )
        counts = design.weights[rows] if design.counted and design.weights is not None else None
        grammar = Grammar(sets, self.selection == "diverse", quantiles, rows, counts)
        return make_language(table, grammar, self.max_depth, self.n_jobs)

    def _select(
        self, language: Language | None, outcome: Outcome, time_name: str | None, n_lists: int = 1
    ) -> tuple[list[Selected], bool]:
        """Select one of `n_lists` lists that share the significance level."""
        sample = outcome.samples[-1]
        support = self._support(sample.support(sample.known))
        if language is None or not (sample.is_stated or sample.varies(sample.known)):
            return [], True
        calendar = period_columns(language.table, time_name, outcome.samples[0])
        problem = Problem(language, outcome.samples, *support, calendar)
        level, seed = self.significance and self.significance / n_lists, self.random_state
        with Workers(problem, self.n_jobs) as workers:
            if self.selection == "top":
                return select_top(workers, self.top_k, level, self.effort, seed)
            fine = self.cut_points == "auto"
            selection = DiverseSelection(workers, outcome, level, self.effort, fine, seed)
            return selection.run(self.top_k), selection.optimal

    def _support(self, n_rows: float) -> tuple[float, float]:
        """The least and the most rows of a subgroup. A fraction is a share of all the rows."""
        least, most = self.min_support, self.max_support or math.inf
        if isinstance(most, float) and most == 1:
            most = math.inf
        least, most = (float(round(n * n_rows, 6) if n < 1 else n) for n in (least, most))
        if least > most:
            raise InputError("min_support must not be above max_support.")
        return least, most

    def _read_target(self, y: Any, table: Table, target_type: str) -> Target:
        """Check the parameters, and read the target as the kind that they call for."""
        self._check_parameters()
        check_choice("target_type", self.target_type, ("auto", "class", "number"))
        for_classes = self.target_class is not None or self.reference is not None
        for_numbers = self.direction != "any"
        if target_type == "auto" and for_classes != for_numbers:
            target_type = "class" if for_classes else "number"
        target = encode_target(y, table, target_type)
        if for_numbers and target.is_class:
            raise InputError("direction is for a numeric target; for classes, use target_class.")
        if for_classes and not target.is_class:
            raise InputError(
                "target_class and reference are for classes, but the target is numeric."
            )
        return target

    def _check_parameters(self) -> None:
        check_choice("nominal", self.nominal, ("sets", "equals"))
        check_choice("direction", self.direction, ("any", "higher", "lower"))
        check_choice("selection", self.selection, ("diverse", "top"))
        check_choice("weights", self.weights, ("relative", "counts"))
        _check_number("max_depth", self.max_depth, "a whole number from 1", whole=True)
        _check_number("top_k", self.top_k, "a whole number from 1 to 1,000,000", 1e6, whole=True)
        _check_number("effort", self.effort, "a positive number")
        _check_number("min_support", self.min_support, "a number of rows or a share above 0")
        if self.max_support is not None:
            _check_number("max_support", self.max_support, "a number of rows or a share above 0")
        if self.significance is not None:
            _check_number("significance", self.significance, "None, or above 0 and at most 1", 1)
        if not (isinstance(self.cut_points, str) and self.cut_points in ("auto", "all")):
            wording = f"'auto', 'all' or a whole number from 1 to {MAX_CUTS:,}"
            _check_number("cut_points", self.cut_points, wording, MAX_CUTS, whole=True)

    def to_frame(self) -> Any:
        """Return a table with a row for each subgroup, best first.

        `observed`, `reference`, `estimate`, `low` and `high` are shares of the class in the column
        `class`, or means. A numeric target adds `median`, `spread`, `shift` and `spread_change`.
        The fields of each finding's `sizes`, and `interaction`, come last.
        """
        check_is_fitted(self)
        return findings_frame(self.subgroups_, self.reference_, self.container_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


def _check_number(
    name: str, value: Any, wording: str, most: float = math.inf, whole: bool = False
) -> None:
    is_number = isinstance(value, Integral if whole else Real) and not isinstance(value, bool)
    if not (is_number and 0 < value <= most):
        raise InputError(f"{name} must be {wording}, not {value!r}.")
