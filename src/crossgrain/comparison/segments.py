"""The result of a comparison as an object that can be applied, evaluated and saved."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from crossgrain.comparison.periods import Figures, Periods, split
from crossgrain.comparison.search import Found
from crossgrain.comparison.stack import Stack
from crossgrain.core.arrays import Mask
from crossgrain.core.records import require, require_indices, saved
from crossgrain.core.text import number, printable
from crossgrain.report.question import Question
from crossgrain.subgroups.conditions import Condition, opposites
from crossgrain.subgroups.evaluation import holm
from crossgrain.subgroups.selection.drafts import in_order, joined
from crossgrain.table import Column, Schema, Table, TableEstimator, encode
from crossgrain.table.containers import rows_like
from crossgrain.table.roles import assign_roles
from crossgrain.table.schema import Level

Rule = tuple[Condition, ...]


@saved("segment")
@dataclass(frozen=True, slots=True, repr=False)
class Segment:
    """The rows that meet `conditions` and none of the `excluded` rules, and their part in a change.

    Attributes
    ----------
    conditions
        Empty for the remainder.
    before, after
        Its `n_rows`, `share` and `value` in each period.
    mix, rate
        What the change in its share adds to the total's change, and the change in its own figure.
    reason, p_value
        Whether it was found for its "mix" or its "rate", and the evidence, corrected for the
        search. The remainder has neither.
    """

    conditions: Rule
    excluded: tuple[Rule, ...]
    before: Figures
    after: Figures
    mix: float
    rate: float
    reason: str | None
    p_value: float | None
    schema: Schema

    def check_loaded(self) -> None:
        require(all(self.excluded), "excluded")
        positions = [column.position for column in self.columns]
        require_indices(positions, len(self.schema.columns), "conditions")

    @property
    def columns(self) -> list[Column]:
        rules = self.conditions, *self.excluded
        return list(dict.fromkeys(part.column for rule in rules for part in rule))

    @property
    def description(self) -> str:
        """Such as `plan = 'pro' and not (age > 60 and region = 'north')`."""
        return self.spell(str, " and not ({})")

    @property
    def words(self) -> str:
        """The description in plain words."""
        return self.spell(lambda part: part.words, " (but not where {})")

    def spell(self, word: Callable[[Condition], str], exception: str) -> str:
        if not self.conditions:
            return "all other rows" if self.excluded else "all rows"
        own, *others = (" and ".join(map(word, r)) for r in (self.conditions, *self.excluded))
        return own + "".join(map(exception.format, others))

    def to_sql(self, dialect: str | None = None) -> str:
        """The expression to follow WHERE. A NULL in an excluded rule does not exclude its row."""
        parts = [part.to_sql(dialect) for part in self.conditions]
        for rule in self.excluded:
            test = " AND ".join(part.to_sql(dialect) for part in rule)
            parts.append(f"CASE WHEN {test} THEN 1 ELSE 0 END = 0")
        return " AND ".join(parts) or "1 = 1"

    def mask(self, X: Any) -> Mask:
        """Say which rows of a table are in the segment, as a NumPy array."""
        table = encode(X, self.schema, self.columns, warn=False)
        others = [_select(rule, table) for rule in self.excluded]
        return _select(self.conditions, table) & ~np.any(others, axis=0)

    def __repr__(self) -> str:
        return f"{self.description}: mix {number(self.mix)}, rate {number(self.rate)}"


def _select(rule: Rule, table: Table) -> Mask:
    chosen = np.ones(table.n_rows, np.bool_)
    for part in rule:
        chosen &= part.select(table.select([part.column]).cells[0])
    return chosen


def make_segments(found: Sequence[Found], periods: Periods, table: Table) -> list[Segment]:
    """Give each row to the first finding that holds it. List the most telling first."""
    free = np.ones(table.n_rows, np.bool_)
    centre = sum(side.value for side in periods.figures(free)) / 2
    segments: list[Segment] = []
    rules: list[Rule] = []

    def add(
        own: tuple[Rule, tuple[Rule, ...]], rows: Mask, reason: str | None, p_value: float | None
    ) -> None:
        sides = periods.figures(rows)
        segments.append(
            Segment(*own, *sides, *split(*sides, centre), reason, p_value, table.schema)
        )

    for each in found:
        rows = free & each.mask
        add(_apart(each.conditions, rules, table), rows, each.reason, each.p_value)
        rules.append(each.conditions)
        free = free & ~rows
    add(((), tuple(rules)), free, None, None)
    *named, rest = segments
    usual = np.nan_to_num(rest.after.value - rest.before.value)
    named.sort(key=lambda s: -abs(s.mix) - abs(s.rate - usual * (s.before[1] + s.after[1]) / 2))
    return [*named, rest]


def rest_as_rule(segments: Sequence[Segment], table: Table) -> Rule:
    """The one condition, if there is one, that the remainder's rows meet and no others do."""
    rule, excluded = _apart((), list(segments[-1].excluded), table)
    return rule if len(rule) == 1 and not excluded else ()


def _apart(rule: Rule, earlier: list[Rule], table: Table) -> tuple[Rule, tuple[Rule, ...]]:
    """Keep a rule clear of the earlier ones: by a further condition if that does it."""
    excluded = []
    for other in earlier:
        pairs = [(a, b) for a in rule for b in other if a.column == b.column]
        if not all(_select(pair, table).any() for pair in pairs):
            continue
        # Where the rule implies all of the other's conditions but one, it need only deny that one.
        implied = [b for a, b in pairs if (_select((a,), table) <= _select((b,), table)).all()]
        left = [part for part in other if part not in implied]
        wanted = _select(rule, table) & ~_select(other, table)
        for opposite in opposites(left[0]) if len(left) == 1 else ():
            if np.array_equal(_select((*rule, opposite), table), wanted):
                rule = tuple(in_order(joined(frozenset(rule), [opposite])))
                break
        else:
            excluded.append(tuple(left))
    return rule, tuple(excluded)


class Comparison(TableEstimator):
    """The segments that `compare` found. It is the `comparison` of that function's report.

    Attributes
    ----------
    segments_
        Each a `Segment`: disjoint, the most telling first and the remainder last.
    change_
        The change of the mean, share or rate, to which their `mix` and `rate` add up.
    roles_, target_class_
        The columns that were the target, weight, exposure and unit, and the class that was counted.
    """

    segments_: list[Segment]
    change_: float
    roles_: dict[str, str]
    target_class_: Level | None

    @classmethod
    def of(cls, question: Question, segments: list[Segment], change: float) -> "Comparison":
        fitted, code = cls(), question.measure.code
        fitted.column_types = None
        fitted._read_table(question.features)
        fitted.segments_, fitted.change_, fitted.roles_ = segments, change, question.roles.names
        fitted.target_class_ = None if code is None else question.target.column.levels[code]
        return fitted

    def check_loaded(self) -> None:
        super().check_loaded()
        require(self.segments_ and not self.segments_[-1].conditions, "segments_")
        require("target" in self.roles_, "roles_")

    def transform(self, X: Any) -> Any:
        """Return a column for each segment that says which rows of `X` are in it."""
        return rows_like(X, {segment.description: segment.mask(X) for segment in self.segments_})

    def to_frame(self) -> Any:
        """Return a table with a row for each segment."""
        parts = [(s.before, s.after, s.mix, s.rate) for s in self.segments_]
        return self._frame(parts, {"p_value": [s.p_value for s in self.segments_]})

    def evaluate(self, before: Any, after: Any) -> Any:
        """Split the change between two other tables by the same segments.

        Returns
        -------
        The table of `to_frame`, and whether each segment `held`: its share moved the total in the
        same way again, or its figure again changed more, or less, than the remainder's.
        """
        stack, names = Stack(before, after, ("before", "after")), dict(self.roles_)
        stack.require(*names.values())
        target, exposure = names.pop("target"), {"exposure": names.pop("exposure", None)}
        kinds = {target: "number" if self.target_class_ is None else "category"}
        roles = assign_roles(stack, target, column_types=kinds, others=exposure, **names)  # type: ignore[arg-type]
        periods = Periods.of(Question.of(roles, roles.features, self.target_class_, None), stack)
        everything, masks = np.ones(stack.n_rows, np.bool_), [s.mask(stack) for s in self.segments_]
        centre = sum(side.value for side in periods.figures(everything)) / 2
        parts = [(*sides, *split(*sides, centre)) for sides in map(periods.figures, masks)]
        rest, p_values, agrees = self.segments_[-1], [], []
        for old, rows, (*_, mix, _) in zip(self.segments_[:-1], masks, parts, strict=False):
            if old.reason == "mix":
                new = periods.change(everything, rows * periods.exposure)
                way = (old.after.share - old.before.share) * (mix * old.mix > 0)
            else:
                new = periods.change(rows).less(periods.change(masks[-1]))
                way = old.after.value - old.before.value - (rest.after.value - rest.before.value)
            p_values.append(periods.test(new)[0])
            agrees.append(new.value * way > 0)
        corrected = holm(np.array(p_values))
        held = (np.array(agrees, np.bool_) & (corrected <= 0.05)).tolist()
        return self._frame(parts, {"p_value": [*corrected.tolist(), None], "held": [*held, None]})

    def _frame(self, parts: Sequence[Sequence[Any]], more: dict[str, Any]) -> Any:
        before, after, mix, rate = map(list, zip(*parts, strict=True))
        columns: dict[str, Any] = {"description": [s.description for s in self.segments_]}
        for place, name in enumerate(Figures._fields):
            columns[f"{name}_before"] = [side[place] for side in before]
            columns[f"{name}_after"] = [side[place] for side in after]
        return self.container_.result_table(columns | {"mix": mix, "rate": rate} | more)

    def __str__(self) -> str:
        if not hasattr(self, "segments_"):
            return repr(self)
        head = printable(f"{self.roles_['target']} changed by {number(self.change_)}")
        return "\n".join([head, *(f"{i}. {s!r}" for i, s in enumerate(self.segments_, 1))])
