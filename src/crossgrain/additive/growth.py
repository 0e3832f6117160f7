"""Grow a model: each column's own terms first, then the steps, pairs and rules of its residuals.

Every choice is made on the rows that are fitted, so a fold's held-out error is honest.
"""

from dataclasses import replace
from itertools import chain, zip_longest
from typing import NamedTuple

import numpy as np

from crossgrain.additive.evidence import FEW_OUTPUTS, Block, Fit, Residuals
from crossgrain.additive.rules import Rules
from crossgrain.additive.terms import Rows
from crossgrain.additive.vocabulary import Vocabulary
from crossgrain.core.arrays import Ints
from crossgrain.core.errors import InputError
from crossgrain.sparse.families import Poisson
from crossgrain.sparse.training import Outcomes

# Rounds go on while each cuts the estimated error by this share.
_ROUNDS, _MIN_PROGRESS = 8, 0.01
_FIRST_STEPS, _LATER_STEPS, _LAST_STEPS = 4, 3, 2
_MAX_SEARCHED_OUTPUTS = 3
# A round is offered this many features of the columns' own, and fewer on long tables.
_MAX_OFFERED, _MIN_OFFERED, _OFFERED_CELLS = 500, 200, 10_000_000
# The log link must cut the estimated error by this share, and is not tried on a narrow target.
_LOG_MARGIN = 0.01
_MIN_VARIATION = 0.1
# What multiplies the squared penalties; 1 is the marginal likelihood itself.
_STRICTNESS = 0.8
# With nearly as many blocks as rows, some would fit the noise, so each must show more.
_STRICTNESS_IF_WIDE, _TOLL = 0.5, 0.5
# The more rows, the less a doubtful block can add to the predictions.
_TOLL_IF_LONG = 0.6


class Recipe(NamedTuple):
    """All that is needed to fit a model to any of a table's rows."""

    vocabulary: Vocabulary
    rules: Rules | None
    outcomes: Outcomes
    link: str
    max_interactions: int

    def fit(self, rows: Ints) -> Fit:
        own, cells = self.outcomes.alone(rows), self.vocabulary.rows.take(rows)
        fits = [self._start(outcomes, cells) for outcomes in self._on_each_scale(own)]
        margins = [1, 1 + _LOG_MARGIN]
        fit = fits[np.argmin([_squared_error(f) * m for f, m in zip(fits, margins, strict=False)])]
        if fit.family.n_outputs > FEW_OUTPUTS:  # Each class costs as much as a whole model.
            return fit
        for _ in range(_ROUNDS):
            residuals, before = fit.residuals(), fit.estimated_error()
            found = self._search(fit, rows, residuals[:_MAX_SEARCHED_OUTPUTS])
            self._offer(fit, residuals, found, _LATER_STEPS)
            if fit.estimated_error() > (1 - _MIN_PROGRESS) * before:
                break
        width = self._width(fit)
        toll = _TOLL * width + _TOLL_IF_LONG * np.log1p(fit.outcomes.n_units / 100)
        fit.offer([], _STRICTNESS + _STRICTNESS_IF_WIDE * width, _LAST_STEPS, toll)
        return fit

    def _on_each_scale(self, own: Outcomes) -> list[Outcomes]:
        """Effects on amounts often multiply, as those on prices do. That is the log link."""
        if own.family.name != "squared" or self.link == "identity":
            return [own]
        amounts = own.target + own.target_mean / own.target_scale
        is_amount = amounts.min() > -1e-9 and amounts.max() > 0
        if self.link == "log" and not is_amount:
            raise InputError("link='log' needs a target that is never negative, and not all zero.")
        if self.link == "log":
            return [as_amounts(own)]
        varies = amounts.std() > _MIN_VARIATION * amounts.mean()
        return [own, as_amounts(own)] if is_amount and varies else [own]

    def _start(self, outcomes: Outcomes, cells: Rows) -> Fit:
        fit = Fit(outcomes, cells)
        self._offer(fit, fit.residuals(), [], _FIRST_STEPS)
        return fit

    def _offer(
        self, fit: Fit, residuals: list[Residuals], found: list[Block], n_steps: int
    ) -> None:
        own = self.vocabulary.promising(fit, residuals[:FEW_OUTPUTS])
        most = np.clip(_OFFERED_CELLS // fit.rows.count, _MIN_OFFERED, _MAX_OFFERED)
        most = most if fit.family.n_outputs <= FEW_OUTPUTS else _MIN_OFFERED
        own = own[: np.cumsum([block.size for block in own]).searchsorted(most, "right")]
        fit.offer(own + found, _STRICTNESS + _STRICTNESS_IF_WIDE * self._width(fit), n_steps)

    def _width(self, fit: Fit) -> float:
        count = len(self.vocabulary.blocks)
        return float(np.log1p(count) * count / (count + fit.outcomes.n_units))

    def _search(self, fit: Fit, rows: Ints, residuals: list[Residuals]) -> list[Block]:
        words, names = self.vocabulary, self.vocabulary.weightiest(fit)
        steps = [block for _, u, v in residuals for block in words.steps(fit, names, u, v)]
        taken = {block.terms[0].name for block in fit.coefs if block.is_interaction}
        if (room := self.max_interactions - len(taken)) <= 0:
            return steps
        lists = [words.pairs(fit, names, u, v) for _, u, v in residuals]
        if self.rules is not None:
            lists += [self.rules.find(fit, rows, *own) for own in residuals]
        by_name = {b.terms[0].name: b for b in chain.from_iterable(zip_longest(*lists)) if b}
        return steps + [block for name, block in by_name.items() if name not in taken][:room]


def as_amounts(outcomes: Outcomes) -> Outcomes:
    """Take a standardised target back to its own zero, for a quasi-Poisson fit."""
    amounts = (outcomes.target + outcomes.target_mean / outcomes.target_scale).clip(0)
    return replace(outcomes, family=Poisson(), target=amounts, unclipped_target=None, target_mean=0)


def _squared_error(fit: Fit) -> float:
    """Generalised cross-validation's estimate of it, on either scale."""
    residual = fit.derivatives(0)[0]
    return float(residual**2 @ (1 / fit.weights) / fit.spare_freedom**2)
