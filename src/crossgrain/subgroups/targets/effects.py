"""A treatment's effect: where does it differ from the overall effect?"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy.special import stdtrit

from crossgrain.core.arrays import Floats, Ints
from crossgrain.core.errors import InputError
from crossgrain.core.records import require, saved
from crossgrain.core.text import apart, listing, number, printable
from crossgrain.subgroups.bits import Bits, count
from crossgrain.subgroups.statistics.contrasts import Contrast, Response
from crossgrain.subgroups.statistics.design import Design
from crossgrain.subgroups.statistics.hazards import Curve
from crossgrain.subgroups.statistics.propensity import (
    columns_of_treatment,
    further_outcomes,
    usual_control,
)
from crossgrain.subgroups.targets.base import (
    Given,
    Headline,
    Outcome,
    Summary,
    corrected,
    outliers,
    rows_with,
)
from crossgrain.subgroups.targets.question import find_label
from crossgrain.subgroups.targets.rates import read_counts
from crossgrain.subgroups.targets.survival import read_follow_up
from crossgrain.table import Target
from crossgrain.table.cells import Labels
from crossgrain.table.convert import to_codes
from crossgrain.table.schema import Level
from crossgrain.table.vectors import number_units

EffectScale = Literal["difference in means", "difference in shares", "rate ratio", "hazard ratio"]

_MAX_ARMS = 12
_MIN_ROWS_PER_ARM = 2


@saved("arm")
class Arm(NamedTuple):
    """One arm within some rows.

    `figure` is its mean, its share of the class, its rate, or its share with no event at the
    horizon. It is None if it has no such rows. Only survival has a `curve`.
    """

    label: Level
    n_rows: int
    figure: float | None
    curve: Curve | None = None


@saved("effect summary")
@dataclass(frozen=True, slots=True)
class EffectSummary(Summary):
    """The effect of one arm against the control, in some rows.

    Attributes
    ----------
    treated, control
        The two arms. Where the columns predict the arm, their rows are weighted to be alike.
    effect, reference
        In these rows and in all, on the `scale`. Both allow for what the columns predict.
    estimate, low, high
        The effect to expect of new rows, and its 95% interval. Both allow for the search.
    unadjusted
        The effect that a plain comparison of the two arms gives.
    treatment, focus, horizon
        The treatment's name; the class whose share is meant; the time at which survival is.
    adjusted_for
        The columns that predict the arm. There are none in an experiment.
    """

    treated: Arm
    control: Arm
    scale: EffectScale
    treatment: str
    focus: Level | None
    horizon: float | None
    adjusted_for: tuple[str, ...]
    effect: float
    reference: float
    estimate: float
    low: float
    high: float
    unadjusted: float

    def headline(self) -> Headline:
        return Headline(self.effect, self.reference, self.estimate, self.low, self.high)

    def __str__(self) -> str:
        lead = "" if self.horizon is None else f"no event by time {number(self.horizon)} in "
        return f"{self._against('overall')} ({lead}{self._arms(', ')})"

    def overall(self, target: str) -> str:
        ends = f"{self._amount(self.low, unit=False)} to {self._amount(self.high, unit=False)}"
        text = f"{self._subject(target)} is {self._arms(' against ')}: "
        text += f"{self._noun} {self._amount(self.effect)} (95% interval {ends})"
        # The arms' own figures are plain ones, so a reader would miss an adjustment of this size.
        if self.adjusted_for or abs(self.effect - self.unadjusted) > (self.high - self.low) / 8:
            text += f"; a plain comparison gives {self._amount(self.unadjusted)}"
        return f"{'Among like rows' if self.adjusted_for else 'Overall'}, {text}."

    def columns(self) -> dict[str, Any]:
        arms = {"treated": self.treated, "control": self.control}
        figures = {name: np.nan if a.figure is None else a.figure for name, a in arms.items()}
        sizes = {f"n_{name}": arm.n_rows for name, arm in arms.items()}
        return {"arm": self.treated.label, **figures, **sizes, "unadjusted": self.unadjusted}

    def axis(self, target: str) -> str:
        return f"{self.scale} of {target}, against {self._name(self.control)}"

    def curves(self) -> dict[str, Curve]:
        arms = self.treated, self.control
        return {f"{self.treatment} = {arm.label!r}": arm.curve for arm in arms if arm.curve}

    @property
    def _noun(self) -> str:
        return f"a {self.scale} of" if self.scale.endswith("ratio") else "an effect of"

    def _subject(self, target: str) -> str:
        if self.horizon is not None:
            return f"the share with no event by time {number(self.horizon)}"
        if self.focus is not None:
            return f"the share of {target} = {self.focus!r}"
        return f"the {'rate' if self.scale == 'rate ratio' else 'mean'} of {target}"

    def _name(self, arm: Arm) -> str:
        is_word = isinstance(arm.label, str) and arm is self.treated
        return printable(repr(arm.label) if is_word else f"{self.treatment} = {arm.label!r}")

    def _arms(self, joint: str) -> str:
        figures = self.control.figure, self.treated.figure
        if self.focus is None and self.horizon is None:
            texts = apart(figures[0] or 0.0, figures[1] or 0.0)
        else:
            texts = f"{figures[0] or 0:.1%}", f"{figures[1] or 0:.1%}"
        return joint.join(
            f"{'unknown' if arm.figure is None else text} with {self._name(arm)}"
            for arm, text in zip((self.control, self.treated), texts, strict=True)
        )

    def _amount(self, effect: float, unit: bool = True) -> str:
        if effect != effect:
            return "unknown size"
        if self.scale == "difference in shares":
            digits = 3 if 0 < self.high - self.low < 0.004 else 1
            return f"{100 * effect:+.{digits}f}{' points' * unit}"
        return "+" * (self.scale == "difference in means" and effect > 0) + number(effect)

    def _against(self, reference: str) -> str:
        usual = self._amount(self.reference, unit=False)
        return f"{self._noun} {self._amount(self.effect)}, against {usual} {reference}"


@dataclass(frozen=True)
class EffectOutcome(Outcome):
    """One arm against the control."""

    coding: "EffectCoding"
    arm: Level
    contrast: Contrast

    @property
    def of_interest(self) -> int | None:
        """Findings are told as the rows on which the treatment acts most."""
        return None if self.coding.direction != "any" else int(self._overall[0] > 0)

    def tells_of(self, summary: Any) -> bool:
        return summary.treated.label == self.arm

    def summarise(self, covers: Bits, pulls: Floats) -> list[Summary]:
        return list(map(self._summary, covers, pulls.tolist()))

    @cached_property
    def _overall(self) -> tuple[float, float]:
        return self.contrast.effect(self.contrast.sides(self.design.bits))

    def _summary(self, cover: Bits, pull: float) -> Summary:
        coding, contrast, usual = self.coding, self.contrast, self._overall[0]
        sides, follow_up = contrast.sides(cover), contrast.response.follow_up
        is_all = sum(map(len, sides)) == count(self.design.bits)
        effect, error = self._overall if is_all else contrast.effect(sides)
        treated, control = map(self._arm, (self.arm, coding.control), sides)
        quantile = stdtrit(max(treated.n_rows + control.n_rows - 2, 1), 0.975)
        plain = contrast.effect(sides, plain=True)[0] if contrast.n_terms else effect
        figures = np.array([effect, usual, *corrected(effect, usual, error, pull, quantile), plain])
        return EffectSummary(
            treated,
            control,
            coding.scale,
            coding.treatment,
            coding.focus,
            None if follow_up is None else follow_up.horizon,
            contrast.confounders,
            *(
                np.exp(figures) if contrast.response.is_ratio else figures * contrast.response.unit
            ).tolist(),
        )

    def _arm(self, label: Level, rows: Ints) -> Arm:
        if not len(rows):
            return Arm(label, 0, None)
        values, exposure, follow_up, unit = self.contrast.response
        weights = self.design.weights_of(rows)
        size = round(weights.sum()) if self.design.counted else len(rows)
        weights = weights * self.contrast.likeness(rows)
        if follow_up is not None:
            curve, share = follow_up.curve(rows, weights)
            return Arm(label, size, share, curve)
        total = weights.sum() if exposure is None else weights @ exposure[rows]
        return Arm(label, size, float(weights @ values[rows] / total * unit))


@saved("effect target")
@dataclass(frozen=True)
class EffectCoding:
    """The question: what do `arms` change, each against `control`?

    Attributes
    ----------
    focus
        For an outcome of classes, the one whose share is compared.
    recorded, clusters
        The columns that merely record the treatment, and those by whose labels it was given.
    later
        The columns that the treatment has moved along with the outcome.
    """

    treatment: str
    control: Level
    arms: tuple[Level, ...]
    scale: EffectScale
    focus: Level | None
    direction: str
    recorded: tuple[str, ...]
    clusters: tuple[str, ...]
    later: tuple[str, ...] = ()

    def check_loaded(self) -> None:
        require(self.arms and self.control not in self.arms, "arms")

    @classmethod
    def fit(cls, given: Given, focus: Any, direction: str) -> "EffectCoding":
        arms, control, exposure, duration = given.question
        assert arms is not None
        name, labels = arms.column.name, arms.column.levels
        if not 2 <= len(labels) <= _MAX_ARMS:
            raise InputError(
                f"The treatment {name!r} must have 2 to {_MAX_ARMS} arms, but has {len(labels):,}: "
                f"{listing(labels, quote=repr)}."
            )
        control = find_label(usual_control(labels) if control is None else control, labels, "arm")
        focus = usual_focus(given.y, focus) if given.y.is_class else None
        scale: EffectScale = "difference in means" if focus is None else "difference in shares"
        if exposure is not None or duration is not None:
            scale = "rate ratio" if duration is None else "hazard ratio"
        code, y = labels.index(control), given.y
        recorded, clusters = columns_of_treatment(given.table, arms, code)
        values = y.cells if focus is None else y.cells == y.column.levels.index(focus)
        rest, outcome = given.table.without(recorded + clusters), np.where(y.known, values, np.nan)
        later = further_outcomes(rest, arms.cells, code, outcome, given.units)
        others = tuple(label for label in labels if label != control)
        columns = map(tuple, (recorded, clusters, later))
        return cls(name, control, others, scale, focus, direction, *columns)

    @property
    def needs(self) -> tuple[str, ...]:
        beside = {"rate ratio": ("exposure",), "hazard ratio": ("duration",)}
        return ("treatment", *beside.get(self.scale, ()))

    @property
    def set_aside(self) -> tuple[str, ...]:
        return self.recorded + self.clusters + self.later

    def outcome(self, given: Given) -> Outcome:
        return self.outcomes(given)[0]

    def outcomes(self, given: Given) -> list[Outcome]:
        """One outcome for each arm."""
        arms, labels = given.question.treatment, (self.control, *self.arms)
        assert arms is not None
        codes = to_codes(Labels(arms.cells, arms.column.levels), labels)
        if self.clusters and given.units is None:
            clusters = given.table.cells_of(given.table.schema.find(self.clusters[0]))
            given = replace(given, units=number_units(clusters))
        response, design, notes = self._response(given)
        rows = np.flatnonzero(design.known & (codes >= 0))
        sizes = np.bincount(
            codes[rows], design.weights_of(rows) if given.counted else None, len(labels)
        )
        if sizes.min() < _MIN_ROWS_PER_ARM:
            few = "one row" if sizes.min() else "no rows"
            raise InputError(f"The arm {labels[sizes.argmin()]!r} has {few} with a target.")
        if (
            response.is_ratio
            and not (events := np.bincount(codes[rows], response.values[rows])).all()
        ):
            raise InputError(f"There are no events in the arm {labels[events.argmin()]!r}.")
        table = given.table.without(self.set_aside).with_parts()
        outcomes: list[Outcome] = []
        for code, arm in enumerate(self.arms, 1):
            pair = given.design(design.known & ((codes == 0) | (codes == code)))
            contrast = Contrast.fit(table, response, pair, codes == code)
            sample, said = contrast.sample(self.direction), (*self._notes(contrast, arm), *notes)
            outcomes.append(EffectOutcome((sample,), self, arm, contrast, notes=said))
        return outcomes

    def _response(self, given: Given) -> tuple[Response, Design, tuple[str, ...]]:
        if self.scale == "hazard ratio":
            follow_up, design = read_follow_up(given)
            return Response(follow_up.events, follow_up=follow_up), design, ()
        if self.scale == "rate ratio":
            counts, exposure, design, notes = read_counts(given)
            return Response(counts, exposure), design, notes
        target: Target = given.y
        known = target.known
        if self.focus is not None:
            cells = to_codes(Labels(target.cells, target.column.levels), (self.focus,))
            return Response((cells == 0).astype(np.float64)), given.design(known), ()
        middle = np.median(target.cells[known][:50_000])
        values = np.where(known, target.cells, middle)
        far = outliers(np.abs(values - middle), known.sum())
        note = f"{rows_with(far, values, 'target')}, far from the rest, and left out."
        known[far], values[far] = False, middle
        unit = float(2.0 ** (np.frexp(np.abs(values).max())[1] - 1))
        return Response(values / unit, unit=unit), given.design(known), (note,) * bool(len(far))

    def _notes(self, contrast: Contrast, arm: Level) -> list[str]:
        notes = [f"The effect is a {self.scale}; on another scale, other rows might stand out."]
        if confounders := contrast.confounders:
            pair = f" ({arm!r} or {self.control!r})" if len(self.arms) > 1 else ""
            notes.append(
                f"This is no simple experiment: {listing(confounders, 6)} can predict the "
                f"arm{pair}. Effects are adjusted by that propensity. This misses any cause "
                "outside the table, and misleads if a column was recorded after the treatment."
            )
        elif contrast.n_terms:
            notes.append(
                "Effects allow for what the columns predict of the outcome, so they may differ a "
                "little from the arms' own figures."
            )
        if self.recorded:
            notes.append(f"Set aside, as a record of the treatment: {listing(self.recorded)}.")
        if self.later:
            notes.append(
                f"Set aside, as recorded after the treatment: {listing(self.later)}. The arms "
                "differ in such a column just as their difference in the outcome implies."
            )
        if self.clusters:
            notes.append(
                f"Each label of {listing(self.clusters)} lies in one arm. The column is set aside, "
                "and the treatment is taken to have been given label by label."
            )
        return notes


def usual_focus(target: Target, wanted: Any) -> Level:
    """The class whose share is compared: a yes, or else the rarer of two."""
    classes = target.column.levels
    if wanted is not None:
        return find_label(wanted, classes, "class")
    if len(classes) > 2:
        raise InputError(
            f"An effect needs numbers or two classes, but {target.column.name!r} has "
            f"{len(classes):,} classes. Choose one as target_class."
        )
    if str(classes[0]).lower() in ("0", "false", "no", "n"):
        return classes[-1]
    return classes[np.bincount(target.cells[target.known]).argmin()]
