"""A fitted model in the terms of its reader: effects of columns, of pairs and of rules.

A *change* is in the target's own units: a number, a count, a hazard ratio or a probability. Every
array has a last axis of outputs, which are the classes if there are over two, and else one.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from scipy.special import chdtrc

from crossgrain.additive.plots import distinct, draw_effect, draw_pair
from crossgrain.additive.terms import Predictor, Rows, Term
from crossgrain.core.arrays import Floats, Ints, Mask
from crossgrain.core.records import require_indices, require_shape, saved
from crossgrain.core.text import number
from crossgrain.sparse.basis import Basis
from crossgrain.sparse.training import Outcomes
from crossgrain.subgroups.conditions import Condition
from crossgrain.subgroups.statistics.design import Z_95
from crossgrain.table import MISSING, Column, Schema, encode
from crossgrain.table.binning import quantile_cuts
from crossgrain.table.schema import Value

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Key = TypeVar("Key")

_BACKGROUND_ROWS = 200
_PAIR_BINS, _PAIR_LABELS = 6, 10
# A curve has a direction if, without its outermost rows, this share of its moves go one way.
_ONE_WAY, _TAIL = 0.85, 0.025


@saved("effect")
@dataclass(frozen=True, eq=False, repr=False)
class Effect:
    """How the average prediction moves if every row is given one value of a column.

    That includes the column's share of the rules and pairs.

    Attributes
    ----------
    importance
        The standard deviation of the column's part of the predictions.
    cells, shares, is_amount
        For each value: its encoding, the share of the rows near it, and whether it lies on the
        column's scale, as labels and missing or special cells do not.
    scores
        The effect on the linear predictor, such as the log-odds.
    change, low, high
        The effect against the average row, and its 95% band.
    outputs
        What each output measures.
    """

    column: Column
    importance: float
    cells: np.ndarray
    shares: Floats
    is_amount: Mask
    scores: Floats
    change: Floats
    low: Floats
    high: Floats
    outputs: tuple[str, ...]

    def check_loaded(self) -> None:
        require_shape(self.cells, (None,), "effect")
        if self.column.is_labelled:
            require_indices(self.cells, len(self.column.levels), "effect", MISSING)
        for by_value in (self.shares, self.is_amount):
            require_shape(by_value, self.cells.shape, "effect")
        for by_output in (self.scores, self.change, self.low, self.high):
            require_shape(by_output, (len(self.cells), len(self.outputs)), "effect")

    @property
    def values(self) -> list[Value | None]:
        return [self.column.decode(cell) for cell in self.cells]

    @property
    def labels(self) -> list[str]:
        return [self.column.format(cell, 3) for cell in self.cells]

    @property
    def direction(self) -> str:
        """Whether the target "rises" or "falls" with the column, or else "varies"."""
        shares = self.shares[self.is_amount]
        below = shares.cumsum()[:-1] / shares.sum()
        moves = np.diff(self.change[self.is_amount, 0])
        inner = moves[(below > _TAIL) & (below < 1 - _TAIL)]
        moves = inner if inner.any() else moves
        if len(self.outputs) > 1 or not moves.any():
            return "varies"
        up = moves.clip(0).sum() / np.abs(moves).sum()
        return "rises" if up >= _ONE_WAY else "falls" if up <= 1 - _ONE_WAY else "varies"

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the change and its band, above the share of the rows at each value."""
        return draw_effect(self, ax)

    def __repr__(self) -> str:
        return (
            f"Effect({self.column.name!r}, {self.direction}, importance={number(self.importance)})"
        )


@saved("pair effect")
@dataclass(frozen=True, eq=False, repr=False)
class Pair:
    """What two columns add together, beyond their own curves.

    Attributes
    ----------
    labels, change
        The bins of each column, and the mean change in the rows of each two; NaN if there are none.
    is_clear
        Whether it stands out from all the pairs that there are, and does not merely help a little.
    """

    columns: tuple[str, str]
    importance: float
    is_clear: bool
    labels: tuple[list[str], list[str]]
    change: Floats
    outputs: tuple[str, ...]

    def check_loaded(self) -> None:
        require_shape(self.change, (*map(len, self.labels), len(self.outputs)), "pair")

    @property
    def name(self) -> str:
        return " × ".join(self.columns)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the changes as a table of colours, for the output that they move the most."""
        return draw_pair(self, ax)

    def __repr__(self) -> str:
        return f"Pair({self.name!r}, importance={number(self.importance)})"


@saved("rule effect")
@dataclass(frozen=True, eq=False, repr=False)
class Rule:
    """A subgroup whose rows get more or less than their columns give them one by one.

    Attributes
    ----------
    share
        Of the fitted rows that it covers.
    scores, change, low, high
        What it adds to their linear predictor, and to their mean prediction, with a 95% band.
    """

    conditions: tuple[Condition, ...]
    schema: Schema
    importance: float
    share: float
    scores: Floats
    change: Floats
    low: Floats
    high: Floats

    @property
    def is_clear(self) -> bool:
        """Unlike a pair, a rule is only kept if it outweighs the whole search."""
        return True

    @property
    def description(self) -> str:
        return Term(conditions=self.conditions).name

    def mask(self, X: Any) -> Mask:
        """Say which rows the rule covers."""
        term = Term(conditions=self.conditions)
        table = encode(X, self.schema, list(dict.fromkeys(term.columns)))
        return term.features(Rows.of(table))[:, 0] > 0

    def __repr__(self) -> str:
        return f"Rule({self.description!r}, share={self.share:.3g})"

    def __str__(self) -> str:
        return self.description


class Reader:
    """Works out the effects of a model, in the target's units, on a random sample of its rows.

    `covariances` are those of `refit`, for the standardised target of `outcomes`.
    """

    def __init__(
        self,
        predictor: Predictor,
        covariances: list[Floats],
        outcomes: Outcomes,
        rows: Rows,
        weights: Floats,
        outputs: tuple[str, ...],
    ) -> None:
        self._model, self._covariances, self._unit = predictor, covariances, outcomes.target_scale
        self._scale = self._unit if predictor.family.is_quadratic else 1.0
        self._rows, self._weights, self._outputs = rows, weights / weights.sum(), outputs
        self._scores = predictor.scores(rows)
        # An amount's parts are in its own units, also where they multiply.
        slopes = predictor.secants(self._scores) if outcomes.family.is_quadratic else 1.0
        parts = {term: term.scores(rows, coef) * slopes / self._unit for term, coef in predictor}
        self._parts = {term: part - self._weights @ part for term, part in parts.items()}
        ends = np.cumsum([term.size for term in predictor.terms])
        self._places = {
            t: range(end - t.size, end) for t, end in zip(predictor.terms, ends, strict=True)
        }
        # Rows at even steps of weight, in order of their scores, stand for all.
        order = np.argsort(self._scores[:, 0], kind="stable")
        steps = (np.arange(_BACKGROUND_ROWS) + 0.5) / _BACKGROUND_ROWS
        self._background = order[self._weights[order].cumsum().searchsorted(steps)]

    def importances(self, key: Callable[[Term, Column], Key]) -> dict[Key, float]:
        """The standard deviation of each key's part, the largest first.

        An interaction is shared equally by its columns.
        """
        totals: dict[Key, Floats] = {}
        for term, part in self._parts.items():
            for own in (key(term, column) for column in term.columns):
                totals[own] = totals.get(own, 0) + part / len(term.columns)
        spreads = {own: (self._weights @ part**2).mean() ** 0.5 for own, part in totals.items()}
        return {k: self._unit * spreads[k] for k in sorted(spreads, key=lambda k: -spreads[k])}

    def effect(self, basis: Basis, importance: float) -> Effect:
        column, shares = basis.points.column, np.delete(basis.shares, -2)
        seen, rows = shares > 0, self._rows.take(self._background)
        grid = Rows({column.name: basis.points.cells[seen]}, int(seen.sum()))
        others = rows.only(rows.cells.keys() - {column.name})
        scores = np.tile(self._scores[self._background], (grid.count, 1, 1))
        features: list[Floats] = []
        places: list[int] = []
        for term, coef in self._model:
            if column in term.columns:
                own, rest = term.features(grid), term.features(others)
                scores += np.tensordot(own, rest[:, :, None] * coef, (1, 1))
                scores -= term.scores(rows, coef)
                features.append(own * rest.mean(axis=0))
                places += self._places[term]
        shares, means = shares[seen], self._model.mean(scores)
        averages = scores.mean(axis=1), means.mean(axis=1)
        on_scores, change = (values - shares @ values for values in averages)
        # The intercept keeps the average prediction, so a curve turns about its steep part.
        # That average's own error stretches the whole curve.
        slopes, by_value = self._slopes(means, None).T, np.hstack(features)
        usual = (slopes @ shares)[:, None]
        centred = by_value - (slopes * shares @ by_value / usual)[:, None]
        margin = self._margin(np.dstack([centred, 1 - usual / slopes]), [*places, -1])
        margin = self._in_units(margin, means, None)
        is_amount = np.delete(basis.is_amount, -2)[seen]
        # No band goes beyond what a probability, or a product of effects, can be.
        least = -np.inf if self._model.link == "identity" else -shares @ averages[1]
        most = least + 1 if self._model.link == "logit" else np.inf
        bands = change, (change - margin).clip(least), (change + margin).clip(max=most)
        cells = grid.cells[column.name]
        return Effect(
            column, importance, cells, shares, is_amount, on_scores, *bands, self._outputs
        )

    def rule(self, term: Term, coef: Floats, schema: Schema, importance: float) -> Rule:
        weights = self._weights * term.features(self._rows)[:, 0]
        share, margin = (
            float(weights.sum()),
            self._margin(np.ones((len(coef.T), 1, 1)), [*self._places[term]]),
        )
        inside = self._scores[weights > 0] if share else self._scores
        weights = weights[weights > 0] / share if share else self._weights
        without, *bands = (
            weights @ self._model.mean(inside + to) for to in (-coef, 0, -margin, margin)
        )
        change, low, high = (band - without for band in bands)
        if len(change) > 1:  # To move all classes at once would move none.
            reach = self._in_units(margin, self._model.mean(inside)[None], weights)[0]
            low, high = change - reach, change + reach
        return Rule(term.conditions, schema, importance, share, coef[0], change, low, high)

    def pair(self, term: Term, coef: Floats, importance: float) -> Pair:
        without = self._scores - term.scores(self._rows, coef)
        change = self._model.mean(self._scores) - self._model.mean(without)
        (first, across), (second, down) = (_bins(c, self._rows.cells[c.name]) for c in term.columns)
        shown = (first >= 0) & (second >= 0)
        cell, weights = (first * len(down) + second)[shown], self._weights[shown]
        lines = (weights, *(weights * change[shown].T))
        total, *sums = (np.bincount(cell, line, len(across) * len(down)) for line in lines)
        means = (np.array(sums) / np.where(total > 0, total, np.nan)).T
        names = term.columns[0].name, term.columns[1].name
        means = means.reshape(len(across), len(down), -1)
        return Pair(
            names, importance, self._is_clear(term, coef), (across, down), means, self._outputs
        )

    def _is_clear(self, term: Term, coef: Floats) -> bool:
        """A Wald test, corrected for all pairs of columns."""
        places, n_columns = np.ix_(*[self._places[term]] * 2), len(self._rows.cells)
        by_output = zip(self._covariances, coef.T / self._scale, strict=True)
        wald = max(own @ np.linalg.pinv(spread[places]) @ own for spread, own in by_output)
        return bool(chdtrc(term.size, wald) * n_columns**2 / 2 * coef.shape[1] <= 0.05)

    def _margin(self, features: Floats, places: list[int]) -> Floats:
        """The margins of the scores of (output, value, feature) features."""
        own = np.array([covariance[np.ix_(places, places)] for covariance in self._covariances])
        variances = np.vecdot(features @ own, features)
        return Z_95 * self._scale * np.sqrt(variances.T.clip(0))

    def _in_units(self, margins: Floats, means: Floats, weights: Floats | None) -> Floats:
        """Turn margins of scores into those of the average of `means` over their second axis."""
        own = margins * self._slopes(means, weights)
        if self._model.link != "logit":
            return own
        # A class's probability also moves with the other classes' scores.
        average = np.average(means, 1, weights)
        pulls = (margins * average) ** 2
        return np.sqrt(own**2 + average**2 * (pulls.sum(axis=1, keepdims=True) - pulls))

    def _slopes(self, means: Floats, weights: Floats | None) -> Floats:
        """How far that average moves with its own score."""
        link = self._model.link
        slopes = np.ones_like(means) if link == "identity" else means
        return np.average(slopes * (1 - means * (link == "logit")), 1, weights) + 1e-100


def _bins(column: Column, cells: np.ndarray) -> tuple[Ints, list[str]]:
    """Put cells in a few named bins, or in bin -1 if they are rare or no amounts."""
    if column.is_labelled and not (column.ordered and len(column.levels) > _PAIR_LABELS):
        codes, inverse, counts = np.unique(cells, return_inverse=True, return_counts=True)
        kept = np.sort(np.argsort(-counts, kind="stable")[:_PAIR_LABELS])
        bin_of_code = np.full(len(codes), -1)
        bin_of_code[kept] = np.arange(len(kept))
        return bin_of_code[inverse], [column.format(code) for code in codes[kept]]
    amounts = column.amounts(cells)
    cuts = quantile_cuts(amounts, np.arange(1, _PAIR_BINS) / _PAIR_BINS)
    bins = np.where(np.isnan(amounts), -1, cuts.searchsorted(amounts))
    each = (amounts[bins == index] for index in range(bins.max() + 1))
    ends = distinct(column, [end for own in each for end in (own.min(), own.max())])
    labels = [" to ".join(dict.fromkeys(ends[at : at + 2])) for at in range(0, len(ends), 2)]
    if (rest := bins < 0).mean() > _TAIL:
        bins[rest] = len(labels)
        labels.append("no amount" if column.special else "empty")
    return bins, labels
