"""Grow a model: each column's own terms first, then the steps, pairs and rules of its residuals.

Every choice is made on the rows that are fitted, so a fold's held-out error is honest.
"""

from dataclasses import replace
from itertools import chain, zip_longest
from typing import NamedTuple, Self

import numpy as np

from crossgrain.additive.blocks import Block
from crossgrain.additive.evidence import Fit, Residuals
from crossgrain.additive.rules import Rules
from crossgrain.additive.terms import Rows
from crossgrain.additive.vocabulary import Vocabulary, pairs, steps
from crossgrain.core.arrays import Ints
from crossgrain.core.errors import InputError
from crossgrain.sparse.base import Labelled
from crossgrain.sparse.families import Poisson
from crossgrain.sparse.training import Outcomes

# Rounds go on while each cuts the estimated error by this share.
_ROUNDS, _MIN_PROGRESS = 8, 0.01
# Only the least certain classes propose terms: a few of the columns' own, and fewer of the rest.
FEW_OUTPUTS, _MAX_SEARCHED_OUTPUTS = 12, 3
# A round is offered about this many features of the columns' own, or that many if rows × classes
# are many.
_MAX_OFFERED, _MIN_OFFERED, _MANY_SCORES = 500, 200, 50_000
# The log link must cut the estimated error by this share, and is not tried on a narrow target.
_LOG_MARGIN = 0.01
_MIN_VARIATION = 0.1
# The prior shrinks too, so the strictness is below 1. With nearly as many blocks as rows, some
# would fit the noise, so it rises.
_STRICTNESS, _STRICTNESS_IF_WIDE = 0.5, 0.5
# In the rounds each block pays a toll: the more rows, the less a doubtful one can add.
_TOLL_IF_WIDE, _TOLL_IF_LONG = 0.5, 0.6


class Options(NamedTuple):
    link: str
    max_interactions: int


class Recipe(NamedTuple):
    """All that is needed to fit a model to any of a table's rows."""

    vocabulary: Vocabulary
    rules: Rules | None
    outcomes: Outcomes
    link: str
    max_interactions: int

    @classmethod
    def of(cls, labelled: Labelled, options: Options) -> Self:
        table, outcomes, labels = labelled
        rules = Rules(table) if options.max_interactions and len(table.columns) > 1 else None
        time = outcomes.time if outcomes.is_series else None
        return cls(Vocabulary(table, labels, outcomes.weights, time), rules, outcomes, *options)

    def fit(self, rows: Ints, is_fold: bool) -> Fit:
        """Terms that follow time come last, lest they take the other columns' credit.

        A fold goes without them, since they say nothing of the stretch that it is tested on.
        """
        own, cells = self.outcomes.alone(rows), self.vocabulary.rows.take(rows)
        fits = [self._start(outcomes, cells) for outcomes in self._on_each_scale(own)]
        margins = [1, 1 + _LOG_MARGIN]
        fit = fits[np.argmin([_squared_error(f) * m for f, m in zip(fits, margins, strict=False)])]
        del fits  # The other one's features are large.
        self._grow(fit, rows, with_time=False)
        if self.vocabulary.clocks and not is_fold:
            self._grow(fit, rows, with_time=True)
        fit.features = {}
        return fit

    def _grow(self, fit: Fit, rows: Ints, with_time: bool) -> None:
        with_rules, own = True, fit.outcomes
        toll = _TOLL_IF_WIDE * self._width(own) + _TOLL_IF_LONG * np.log1p(own.n_units / 100)
        for _ in range(_ROUNDS):
            residuals, before = fit.residuals(), fit.estimated_error()
            found = self._search(fit, rows, residuals[:_MAX_SEARCHED_OUTPUTS], with_rules)
            found = [b for b in found if with_time or not self.vocabulary.follows_time(b)]
            fit.offer(self._promising(fit, residuals, with_time) + found, _sweeps(fit), toll)
            # The search for rules is slow, and one that finds none is not repeated.
            with_rules = any(block.terms[0].conditions for block in found)
            if fit.estimated_error() > (1 - _MIN_PROGRESS) * before:
                break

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
        fit = Fit(outcomes, cells, _STRICTNESS + _STRICTNESS_IF_WIDE * self._width(outcomes))
        fit.offer(self._promising(fit, fit.residuals(), with_time=False), _sweeps(fit))
        return fit

    def _width(self, outcomes: Outcomes) -> float:
        count = len(self.vocabulary.blocks)
        return float(np.log1p(count) * count / (count + outcomes.n_units))

    def _promising(self, fit: Fit, residuals: list[Residuals], with_time: bool) -> list[Block]:
        room = _MAX_OFFERED if fit.likelihood.scores.size <= _MANY_SCORES else _MIN_OFFERED
        blocks = []
        for block in self.vocabulary.promising(fit, residuals[:FEW_OUTPUTS]):
            if not with_time and self.vocabulary.follows_time(block):
                continue
            blocks.append(block)
            if (room := room - block.size) <= 0:
                break
        return blocks

    def _search(
        self, fit: Fit, rows: Ints, residuals: list[Residuals], with_rules: bool
    ) -> list[Block]:
        bases = self.vocabulary.weightiest(fit)
        jumps = [block for own in residuals for block in steps(bases, own)]
        taken = {block.terms[0].name for block in fit.coefs if block.is_interaction}
        if (room := self.max_interactions - len(taken)) <= 0:
            return jumps
        lists = [pairs(bases, self.vocabulary.correlations(bases), own, fit) for own in residuals]
        if self.rules is not None and with_rules:
            lists += [self.rules.find(fit, rows, own) for own in residuals]
        by_name = {b.terms[0].name: b for b in chain.from_iterable(zip_longest(*lists)) if b}
        return jumps + [block for name, block in by_name.items() if name not in taken][:room]


def as_amounts(outcomes: Outcomes) -> Outcomes:
    """Take a standardised target back to its own zero, for a quasi-Poisson fit."""
    amounts = (outcomes.target + outcomes.target_mean / outcomes.target_scale).clip(0)
    return replace(outcomes, family=Poisson(), target=amounts, unclipped_target=None, target_mean=0)


def _sweeps(fit: Fit) -> list[int]:
    """The steps of each sweep of an offer. The more classes take turns, the shorter those are."""
    n_outputs, is_first = fit.family.n_outputs, not fit.coefs
    if n_outputs == 1:
        return [4] if is_first else [2]
    if n_outputs <= FEW_OUTPUTS:
        return [2, 2] if is_first else [2]
    return [1] * (6 if is_first else 2)


def _squared_error(fit: Fit) -> float:
    """Generalised cross-validation's estimate of it, on either scale."""
    return float(fit.likelihood.loss.residual**2 @ (1 / fit.weights) / fit.spare_freedom**2)
