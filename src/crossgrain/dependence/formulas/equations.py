"""Formulas that give one number from others."""

from dataclasses import dataclass

import numpy as np

from crossgrain.core.arrays import Floats, Mask
from crossgrain.core.records import require_shape, saved
from crossgrain.dependence.formulas.base import Cells, Formula
from crossgrain.table import Column, Kind
from crossgrain.table.schema import SECONDS_PER_DAY

# The relative error of arithmetic, and of a number that was written with six digits.
_EXACT, _SIX_DIGITS = 1e-10, 5e-6
# An error of up to this many tolerances is no wrong cell: a number may have been rounded twice.
NEAR_MISS = 2


@dataclass(frozen=True, repr=False, eq=False)
class Equation(Formula):
    """The first member as a function of the others.

    Attributes
    ----------
    weights
        The coefficient or the exponent of each of the others.
    steps
        The last decimal place of each member, or 0 if it has none.
    rounded
        Which members may be off by half of that.
    """

    weights: Floats
    constant: float
    steps: Floats
    rounded: Mask

    def check(self, cells: Cells) -> tuple[Mask, Mask]:
        values = self._amounts(cells)
        with np.errstate(all="ignore"):
            errors = np.abs(values[0] - self.right_side(values))
            checked = np.isfinite(errors)
            return checked, checked & (errors > NEAR_MISS * self.tolerance(values, self.rounded))

    def tolerance(self, values: Floats, rounded: Mask) -> Floats:
        """How far the members' rounding can set the two sides apart, to first order."""
        relative = np.where(rounded & (self.steps < 1), _SIX_DIGITS, _EXACT)[:, None]
        errors = (self.steps * rounded / 2)[:, None] + relative * np.abs(values)
        return errors[0] + (np.abs(self._slopes(values)) * errors[1:]).sum(axis=0)

    def solve(self, index: int, cells: Cells) -> np.ndarray:
        values, step = self._amounts(cells), self.steps[index]
        with np.errstate(all="ignore"):
            solved = self._inverse(index, values) if index else self.right_side(values)
            if step:
                solved = np.rint(solved / step) * step if step >= 1 else solved
                solved = solved.round(round(-np.log10(min(step, 1)))) + 0.0
        return self._encoded(index, solved)

    def right_side(self, values: Floats) -> Floats:
        raise NotImplementedError

    def _slopes(self, values: Floats) -> Floats:
        raise NotImplementedError

    def _inverse(self, index: int, values: Floats) -> Floats:
        raise NotImplementedError

    def check_loaded(self) -> None:
        super().check_loaded()
        require_shape(self.weights, (len(self.members) - 1,), "weights")
        require_shape(self.steps, (len(self.members),), "steps")
        require_shape(self.rounded, (len(self.members),), "rounded")


@saved("sum")
@dataclass(frozen=True, repr=False, eq=False)
class Sum(Equation):
    """A linear identity, such as total = a + b - discount."""

    @property
    def is_equality(self) -> bool:
        return self.weights.tolist() == [1] and not self.constant

    def right_side(self, values: Floats) -> Floats:
        return self.constant + self.weights @ values[1:]

    def _slopes(self, values: Floats) -> Floats:
        return self.weights[:, None]

    def _inverse(self, index: int, values: Floats) -> Floats:
        values[index] = 0
        return (values[0] - self.right_side(values)) / self.weights[index - 1]

    def _spell(self, names: list[str]) -> str:
        units = units_of(self.members)
        constant, weights = self.constant / units[0], self.weights * units[1:] / units[0]
        is_total = constant and (weights < 0).all() and len(weights) > 1
        if is_total:
            terms = [*zip(-weights, names[1:], strict=True), (1.0, names[0])]
        else:
            terms = [*zip(weights, names[1:], strict=True), (constant, "")]
        words = [
            f"{'-' if weight < 0 else '+'} "
            + " * ".join(filter(None, [_number(abs(weight), hide_one=bool(name)), name]))
            for weight, name in sorted(terms, key=lambda term: bool(term[0] < 0))
            if weight
        ]
        side = " ".join(words).removeprefix("+ ")
        text = f"{side} = {_number(constant)}" if is_total else f"{names[0]} = {side}"
        is_mixed = units.max() > 1 and (units.min() == 1 or constant)
        return f"{text}, in {_UNIT_NAMES[units.max()]}" if is_mixed else text


@saved("product")
@dataclass(frozen=True, repr=False, eq=False)
class Product(Equation):
    """A product or ratio of powers, such as bmi = weight / height^2."""

    def right_side(self, values: Floats) -> Floats:
        return self.constant * (values[1:] ** self.weights[:, None]).prod(axis=0)

    def _slopes(self, values: Floats) -> Floats:
        return np.nan_to_num(self.weights[:, None] * self.right_side(values) / values[1:], posinf=0)

    def _inverse(self, index: int, values: Floats) -> Floats:
        values[index] = 1
        return (values[0] / self.right_side(values)) ** (1 / self.weights[index - 1])

    def _spell(self, names: list[str]) -> str:
        above, below = [_number(self.constant, hide_one=True)], list[str]()
        for weight, name in zip(self.weights, names[1:], strict=True):
            power = name if abs(weight) == 1 else f"{name}^{abs(weight):g}"
            (above if weight > 0 else below).append(power)
        return " / ".join([f"{names[0]} = {' * '.join(filter(None, above)) or 1}", *below])


_UNIT_NAMES = {60: "minutes", SECONDS_PER_DAY: "days"}


def units_of(members: tuple[Column, ...]) -> Floats:
    """The seconds in which a sum counts each time: a day if there is a date, else a minute."""
    unit = SECONDS_PER_DAY if any(member.kind is Kind.DATE for member in members) else 60
    return np.array([unit if is_time(member) else 1.0 for member in members], dtype=float)


def is_time(column: Column) -> bool:
    return column.kind in (Kind.DATE, Kind.TIME, Kind.DURATION)


def _number(value: float, hide_one: bool = False) -> str:
    text = f"{value:.6g}" if abs(value) < 1e5 else f"{value:.10g}"
    return "" if hide_one and text == "1" else text
