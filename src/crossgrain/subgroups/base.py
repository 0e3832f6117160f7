"""The parameters and the fit that the three estimators share."""

import math
from collections.abc import Mapping
from contextlib import nullcontext
from numbers import Integral, Real
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from crossgrain.core.errors import InputError, check_choice
from crossgrain.core.seeds import Seed
from crossgrain.core.workers import one_blas_thread
from crossgrain.subgroups.bits import Bits, count, count_shared, rows_of
from crossgrain.subgroups.cuts import AUTO_QUANTILES
from crossgrain.subgroups.findings import Remainder, Subgroup, findings_frame
from crossgrain.subgroups.inference.shrinkage import shrinkage
from crossgrain.subgroups.measures import Measure, make_measure
from crossgrain.subgroups.search.language import MAX_CUTS, Grammar, make_language
from crossgrain.subgroups.search.parallel import LazyWorkers
from crossgrain.subgroups.search.problem import Problem
from crossgrain.subgroups.selection.diverse import DiverseSelection
from crossgrain.subgroups.selection.pruning import Trimmer
from crossgrain.subgroups.selection.top import Selected, select_top
from crossgrain.subgroups.statistics.counts import Sample
from crossgrain.subgroups.targets.base import Outcome, read_outcome
from crossgrain.subgroups.targets.classes import ClassCoding
from crossgrain.table import ColumnTypes, Schema, Table, TableEstimator, Target, encode_target

_MAX_ROWS_FOR_CUTS = 50_000
_MAX_OVERLAPS = 100
_POSITION = attrgetter("column.position")


class SubgroupEstimator(TableEstimator):
    """Finds subgroups. `SubgroupDiscovery` documents the parameters and the attributes."""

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

    def _discover(
        self, table: Table, target: Target, sample_weight: Any, baseline: Any, units: Any
    ) -> tuple[Outcome, Bits]:
        """Find and store the subgroups, and return the prepared target and their covers."""
        coding = (
            ClassCoding.fit(target, self.target_class, self.reference)
            if target.is_class
            else self.direction
        )
        seed = self.random_state
        outcome = read_outcome(
            target, coding, sample_weight, self.weights == "counts", baseline, units, seed
        )
        # Weights, baselines and units bring long, thin products, which BLAS threads only slow down.
        is_plain = sample_weight is None and baseline is None and units is None
        with nullcontext() if is_plain else one_blas_thread():
            selected, self.optimal_ = self._select(table.with_parts(), outcome.sample)
            covers = self._store(selected, outcome, table.schema)
        self.coding_ = outcome.coding
        self.target_name_ = target.column.name
        self.has_baseline_ = baseline is not None
        return outcome, covers

    def _store(self, selected: list[Selected], outcome: Outcome, schema: Schema) -> Bits:
        """Summarise the findings, and return their covers."""
        sample = outcome.sample
        covers = np.array([sample.known, *(finding.cover for finding in selected), sample.known])
        n_rest = 0
        if selected and self.selection == "diverse":
            covers[-1] &= ~np.bitwise_or.reduce(covers[1:-1])
            n_rest = int(count(covers[-1]))
        # Neither all the rows nor the rest were selected, so they count as findings beyond doubt.
        strengths = np.array([np.inf, *(finding.strength for finding in selected), np.inf])
        margins = np.array([np.inf, *(finding.margin for finding in selected), np.inf])
        lines = slice(None if n_rest else -1)
        kept = shrinkage(strengths, margins)
        self.reference_, *summaries = outcome.summarise(covers[lines], kept[lines])
        self.remainder_ = Remainder(n_rest, summaries.pop()) if n_rest else None
        covers = covers[1:-1]
        n_known = count(covers & sample.known)
        weights = n_known if sample.weights is None else sample.observed(covers).sum(axis=1)
        weights = weights * outcome.weight_unit
        sizes = zip(count(covers).tolist(), n_known.tolist(), weights.tolist(), strict=True)
        self.subgroups_ = [
            Subgroup(
                tuple(sorted(finding.conditions, key=_POSITION)),
                *size,
                finding.score,
                finding.p_value,
                summary,
                schema,
            )
            for finding, size, summary in zip(selected, sizes, summaries, strict=True)
        ]
        shared = count_shared(covers[:_MAX_OVERLAPS], covers[:_MAX_OVERLAPS])
        self.overlap_ = shared / (shared.diagonal() + shared.diagonal()[:, None] - shared)
        return covers

    def _select(self, table: Table, sample: Sample) -> tuple[list[Selected], bool]:
        measure = self._measure(sample)
        support = self._support(sample)
        if not table.columns or (np.count_nonzero(sample.shares) < 2 and not sample.is_stated):
            return [], True
        grammar = self._grammar(table, sample)
        language = make_language(table, grammar, self.max_depth, self.n_jobs)
        problem = Problem(language, sample, measure, *support)
        level, seed = self.significance, self.random_state
        with LazyWorkers(problem, self.n_jobs) as workers:
            if self.selection == "top":
                return select_top(workers, self.top_k, level, self.effort, seed)
            trimmer = Trimmer(problem, table, grammar, level, fine=self.cut_points == "auto")
            selection = DiverseSelection(workers, trimmer, level, self.effort, seed)
            return selection.run(self.top_k), selection.optimal

    def _measure(self, sample: Sample) -> Measure:
        has_baseline = sample.baseline is not None
        return make_measure(self.measure, self.prior, self.gamma, sample.n_classes, has_baseline)

    def _support(self, sample: Sample) -> tuple[float, float]:
        """The least and the most rows of a subgroup. A fraction is a share of all the rows."""
        least, most = self.min_support, self.max_support or math.inf
        if isinstance(most, float) and most == 1:
            most = math.inf
        least, most = (
            float(round(n * sample.support(sample.known), 6) if n < 1 else n) for n in (least, most)
        )
        if least > most:
            raise InputError("min_support must not be above max_support.")
        return least, most

    def _grammar(self, table: Table, sample: Sample) -> Grammar:
        quantiles: Any = AUTO_QUANTILES if self.cut_points == "auto" else None
        if isinstance(self.cut_points, Integral):
            quantiles = np.linspace(0, 1, int(self.cut_points) + 2)[1:-1]
        rows: Any = slice(None)
        sets = self.nominal == "sets"
        if sets or any(column.is_numeric for column in table.columns):
            rows = rows_of(sample.known)
            if quantiles is not None and len(rows) > _MAX_ROWS_FOR_CUTS:
                # A fixed seed: the cuts belong to the table, and a stride could meet a pattern.
                rows = np.sort(np.random.default_rng(0).choice(rows, _MAX_ROWS_FOR_CUTS))
        counts = sample.weights[rows] if sample.counted and sample.weights is not None else None
        return Grammar(sets, self.selection == "diverse", quantiles, rows, counts)

    def _read_target(self, y: Any, n_rows: int, target_type: str) -> Target:
        """Check the parameters, and read the target as the kind that they call for."""
        self._check_parameters()
        check_choice("target_type", self.target_type, ("auto", "class", "number"))
        for_classes = self.target_class is not None or self.reference is not None
        for_numbers = self.direction != "any"
        if target_type == "auto" and for_classes != for_numbers:
            target_type = "class" if for_classes else "number"
        target = encode_target(y, n_rows, target_type)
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
        """
        check_is_fitted(self)
        return findings_frame(
            self.subgroups_, isinstance(self.coding_, ClassCoding), self.container_
        )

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
