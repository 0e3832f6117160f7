"""Complete rows, by guesses or by draws, so that they keep the table's exact relations."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from crossgrain.core.arrays import Floats, Ints, Mask
from crossgrain.crosscat.model.forecast import Forecaster
from crossgrain.crosscat.model.joint import Cells, Joint
from crossgrain.crosscat.model.marginals import NO_BIN, LabelMarginal, NumberMarginal
from crossgrain.crosscat.model.mixture import Rows
from crossgrain.crosscat.model.special import with_states, without_states
from crossgrain.crosscat.query.draws import draw_missing
from crossgrain.dependence.formulas import Formula
from crossgrain.dependence.formulas.equations import Equation
from crossgrain.table import MISSING, Column

_CANDIDATES_AT_ONCE = 1_000_000


class Model(NamedTuple):
    """A joint model with its columns, in its own order, and their exact relations."""

    joint: Joint
    columns: Sequence[Column]
    formulas: Sequence[Formula]

    def gaps(self, cells: Cells) -> list[Mask]:
        """Which cells are missing. A special value is not, nor the blank of a tick box."""
        return [
            np.isnan(values) if column.is_numeric else marginal.bins_of(values) == NO_BIN
            for column, marginal, values in zip(
                self.columns, self.joint.marginals, cells, strict=False
            )
        ]

    def relations(self) -> list[tuple[Formula, list[int]]]:
        """Pair each formula with the places of its columns."""
        places = {column.name: place for place, column in enumerate(self.columns)}
        return [(formula, [places[name] for name in formula.columns]) for formula in self.formulas]


class Guesses(NamedTuple):
    """Guesses at some cells of a column, encoded.

    A number has its median and a 90% interval. A label has the likeliest and its probability.
    """

    rows: Ints
    cells: np.ndarray
    low: Floats
    high: Floats
    probability: Floats


def guess_rows(model: Model, cells: Cells) -> list[Guesses]:
    """Guess the missing cells of each column."""
    gaps = model.gaps(cells)
    incomplete = np.flatnonzero(np.any(gaps, axis=0))
    # A cell that a formula gives only to within rounding still needs an interval.
    exact = [f for f in model.formulas if not (isinstance(f, Equation) and f.rounded.any())]
    keeper = _Keeper(model._replace(formulas=exact), [values[incomplete] for values in cells])
    rows = keeper.encoded(slice(None))
    forecaster, guessed, doubts = Forecaster(model.joint, rows), [], []
    for column, (values, is_open) in enumerate(zip(keeper.cells, keeper.open, strict=True)):
        chosen, values = np.flatnonzero(is_open), values.copy()
        doubt = np.full((3, len(values)), np.nan)
        is_label = model.columns[column].is_labelled
        doubt[slice(2, 3) if is_label else slice(2)] = 1 if is_label else values
        if len(chosen):
            forecast = forecaster.forecast(column, chosen)
            if is_label:
                values[chosen] = forecast.guess()
                doubt[2, chosen] = forecast.chances[:, :-1].max(axis=1)
            else:
                levels = np.array([[tail := model.joint.tails[column]], [0.5], [1 - tail]])
                doubt[0, chosen], values[chosen], doubt[1, chosen] = forecast.quantiles(levels)
        guessed.append(values)
        doubts.append(doubt)
    found, settled = [], _Keeper(model, keeper.cells).settle(guessed, None)
    for values, doubt, is_gap in zip(settled, doubts, gaps, strict=True):
        values, (low, high, chance) = values[is_gap[incomplete]], doubt[:, is_gap[incomplete]]
        interval = np.minimum(low, values), np.maximum(high, values)
        found.append(Guesses(np.flatnonzero(is_gap), values, *interval, chance))
    return found


class DrawTask(NamedTuple):
    """Rows to complete `n_each` times. `specials` lets a missing cell become a special value.

    `model_seed`, which all tasks share, makes each copy err as the model itself may.
    """

    cells: Cells
    n_each: int
    specials: bool
    seed: np.random.SeedSequence
    model_seed: np.random.SeedSequence | None


def draw_rows(model: Model, task: DrawTask) -> list[np.ndarray]:
    """Draw the missing cells. The copies of a row stand together."""
    (cells, n_each, specials), random = task[:3], np.random.default_rng(task.seed)
    known = _Keeper(model, cells).cells
    amounts = with_states(model.columns, known)
    drawn = draw_missing(model.joint, amounts, n_each, random, task.model_seed)
    keeper = _Keeper(model, [np.repeat(values, n_each) for values in known])
    settled = keeper.settle(drawn[: len(cells)], random)
    return without_states(model.columns, settled, drawn[len(cells) :]) if specials else settled


class _Keeper:
    """Rows whose missing cells are fixed column by column, with all that follows from each."""

    def __init__(self, model: Model, cells: Cells) -> None:
        self._model, self._relations = model, model.relations()
        self.cells, self.open = [values.copy() for values in cells], model.gaps(cells)
        self._solve({place for _, places in self._relations for place in places})

    def encoded(self, rows: Ints | slice) -> Rows:
        cells = [values[rows] for values in self.cells]
        return self._model.joint.encode(with_states(self._model.columns, cells))

    def settle(self, proposed: Cells, random: np.random.Generator | None) -> list[np.ndarray]:
        """Take the proposed cells where the relations allow them. Left sides come last."""
        n_lefts = np.bincount([places[0] for _, places in self._relations], minlength=len(proposed))
        for column in np.argsort(n_lefts, kind="stable").tolist():
            rows = np.flatnonzero(self.open[column])
            values = proposed[column][rows]
            refused = np.flatnonzero(self._is_refused(column, rows, values))
            step = _CANDIDATES_AT_ONCE // len(self._model.joint.marginals[column].masses)
            for start in range(0, len(refused), step):
                some = refused[start : start + step]
                values[some] = self._chosen_again(column, rows[some], random)
            self.cells[column][rows], self.open[column][rows] = values, False
            self._solve({column} if len(rows) else set())
        return self.cells

    def _solve(self, changed: set[int]) -> None:
        """Fill every cell that the known ones decide."""
        while changed:
            touched = [item for item in self._relations if changed.intersection(item[1])]
            changed = set()
            for formula, places in touched:
                is_alone = np.sum([self.open[place] for place in places], axis=0) == 1
                for index, place in enumerate(places):
                    rows = np.flatnonzero(is_alone & self.open[place])
                    solved = formula.solve(index, [self.cells[other][rows] for other in places])
                    is_number = formula.members[index].is_numeric
                    found = solved == solved if is_number else solved != MISSING
                    if found.any():
                        self.cells[place][rows[found]] = solved[found]
                        self.open[place][rows[found]] = False
                        changed.add(place)

    def _is_refused(self, column: int, rows: Ints, values: np.ndarray) -> Mask:
        """Whether values break a relation, or would put its last member outside its range."""
        refused = np.zeros(len(rows), bool)
        for formula, places in self._relations:
            if column in places:
                cells = [values if place == column else self.cells[place][rows] for place in places]
                refused |= formula.broken(cells)
                for index, place in enumerate(places):
                    marginal = self._model.joint.marginals[place]
                    if place != column and isinstance(marginal, NumberMarginal):
                        solved = np.where(
                            self.open[place][rows], formula.solve(index, cells), np.nan
                        )
                        refused |= (solved < marginal.lowest[0]) | (solved > marginal.highest[-1])
        return refused

    def _chosen_again(
        self, column: int, rows: Ints, random: np.random.Generator | None
    ) -> np.ndarray:
        """Guess or draw among the bins that have an end which is not refused."""
        each = np.arange(len(rows))
        forecast = Forecaster(self._model.joint, self.encoded(rows)).forecast(column, each)
        marginal, chances = forecast[:2]
        bins = np.arange(chances.shape[1])
        if isinstance(marginal, LabelMarginal):
            ends = np.array([np.minimum(bins, len(bins) - 2)], np.int16)
        else:
            ends = np.array([marginal.lowest, marginal.highest])
        allowed = np.array(
            [~self._is_refused(column, rows.repeat(len(bins)), np.tile(e, len(rows))) for e in ends]
        ).reshape(len(ends), *chances.shape)
        chances *= allowed.any(axis=0) | (allowed.sum(axis=(0, 2)) == 0)[:, None]
        chances /= chances.sum(axis=1, keepdims=True)
        values = (
            forecast.guess() if random is None else forecast.quantiles(random.random(len(rows)))
        )
        for formula, places in self._relations if isinstance(marginal, NumberMarginal) else []:
            if column in places:
                cells = [self.cells[place][rows] for place in places]
                values = np.clip(values, *formula.bounds(places.index(column), cells))
        own = marginal.bins_of(values)
        nearest = ends[allowed[:, each, own].argmax(axis=0), own]
        is_mended = self._is_refused(column, rows, values) & allowed[:, each, own].any(axis=0)
        return np.where(is_mended, nearest, values)
