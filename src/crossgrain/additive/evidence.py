"""Fit blocks of features, each with the penalty that maximises the marginal likelihood.

Block g's coefficients are normal with variance γ_g, and γ_g is exponential with mean m_g. Replacing
the log determinant in the marginal likelihood by its tangent leaves a group lasso, whose penalty on
block g is λ_g = √(tr S_g + 2 / m_g), where S_g is the block's information that the model does not
yet explain; then γ_g = ‖b_g‖ / λ_g. A few such steps converge (Wipf and Nagarajan 2008). So a weak
block is zero, a strong one is hardly shrunk, and no rows are spent on choosing a penalty.

Each m_g is a share of the variance of the scores: where little is explained, a large effect is
probably chance.
"""

from itertools import product
from typing import NamedTuple

import numpy as np

from crossgrain.additive.blocks import Block, Design
from crossgrain.additive.likelihood import Likelihood
from crossgrain.additive.posterior import Hessian, prune, unexplained
from crossgrain.additive.terms import Predictor, Rows
from crossgrain.core.arrays import Floats
from crossgrain.dependence.serial import variance_inflation
from crossgrain.sparse.basis import Basis
from crossgrain.sparse.solver import minimise_quadratic
from crossgrain.sparse.training import Outcomes

# Each step changes the penalties, so none needs an exact solution.
_TOL = 0.2
_MAX_HALVINGS = 20
# A class whose turn gained fewer nats than this sits out the further sweeps.
_SETTLED = 1.0
# Several classes share this many new features in a sweep, but each may try at least that many.
_SHARED_ROOM, _LEAST_ROOM = 500, 40
# Before anything is explained, the scores are expected to reach this χ².
_LEAST_SIGNAL = 100
# Log-odds that vary more than this begin to part the classes, and may then grow freely.
_PARTING = 4
# A perfect fit is taken to leave this share of the target's variance.
_LEAST_NOISE = 1e-7


class Residuals:
    """For one output, each row's gradient of the log likelihood, u, and its variance, v."""

    def __init__(self, rows: Rows, output: int, u: Floats, v: Floats) -> None:
        self.rows, self.output, self.u, self.v = rows, output, u, v
        self._totals: dict[Basis, tuple[Floats, Floats]] = {}

    def totals(self, basis: Basis) -> tuple[Floats, Floats]:
        """The sums of u and of v at each of a column's points."""
        if basis not in self._totals:
            places, count = self.rows.places(basis.points), len(basis.shares)
            self._totals[basis] = places.total(self.u, count), places.total(self.v, count)
        return self._totals[basis]


class _Turn(NamedTuple):
    """One output's blocks, with the coefficients and variances that its steps change."""

    output: int
    design: Design
    coef: Floats
    variances: Floats


class Fit:
    """A model of some rows, which changes as blocks are offered to it.

    Each of several classes has its own variances, and is fitted in turn with the others held.
    `strictness` multiplies tr S in the penalties.
    """

    def __init__(self, outcomes: Outcomes, rows: Rows, strictness: float = 1.0) -> None:
        self._strictness = strictness
        self.outcomes, self.rows, self.family = outcomes, rows, outcomes.family
        self.weights = outcomes.weights_of(slice(None))
        self.intercept = self.family.intercept(outcomes.target, self.weights, outcomes.offset)
        self.likelihood = Likelihood(outcomes, self.intercept)
        self.coefs: dict[Block, Floats] = {}
        self.variances: dict[Block, Floats] = {}
        self.features: dict[Block, np.ndarray] = {}
        self._freedom = np.ones(self.family.n_outputs)

    @property
    def spare_freedom(self) -> float:
        return max(1 - self._freedom.mean() / self.rows.count, 0.05)

    @property
    def dispersion(self) -> float:
        """The ratio of a residual's variance to its curvature."""
        _, residual, curvature = self.likelihood.loss
        if self.family.name not in ("squared", "poisson"):
            return float(self.weights @ curvature / curvature.sum())
        spread = residual @ residual / self.spare_freedom
        return float(max(spread / curvature.sum(), _LEAST_NOISE * self.weights.mean()))

    def estimated_error(self) -> float:
        """The loss on new rows, by generalised cross-validation."""
        loss = self.likelihood.loss.value
        if self.family.n_outputs > 1:
            data = self.family.arrange(self.outcomes.target, self.weights)
            loss = self.family.evaluate(data, self.likelihood.scores.T)[0]
        return loss / self.spare_freedom**2

    def expected_variance(self, output: int) -> float:
        """The prior mean of the variance of a block whose share is 1."""
        least = _LEAST_SIGNAL * min(self.dispersion / self.likelihood.loss.curvature.sum(), 0.1)
        signal = self.likelihood.scores[output].var() + least
        return float(signal * (1 + signal / _PARTING))

    def residuals(self) -> list[Residuals]:
        """Those of each output, the least certain first."""
        each = []
        for output in range(self.family.n_outputs):
            self.likelihood.turn_to(output)
            (_, u, v), scale = self.likelihood.loss, self.dispersion
            each.append(Residuals(self.rows, output, u / scale, v / scale))
        return sorted(each, key=lambda own: -own.v.sum())

    def offer(self, offered: list[Block], sweeps: list[int], toll: float = 0.0) -> None:
        """Fit the blocks in use together with `offered`, and keep those that pay.

        Each sweep takes that many steps for each output. No block costs less than `toll`.
        """
        blocks, n_outputs = list(dict.fromkeys([*self.coefs, *offered])), self.family.n_outputs
        if not blocks:
            return
        whole, serial = Design.of(blocks, self.rows, self.features), self.outcomes.serial
        self.features = {}
        memories = serial.correlograms(whole.features[whole.starts]) if serial else None
        coefs = np.vstack([self.coefs.get(b, np.zeros((b.size, n_outputs))) for b in blocks])
        variances = np.array([self.variances.get(b, np.zeros(n_outputs)) for b in blocks])
        costs = np.array([max(block.cost, toll) for block in blocks])
        gains = np.full(n_outputs, np.inf)
        room = len(coefs) if n_outputs == 1 else max(_SHARED_ROOM // n_outputs, _LEAST_ROOM)
        for (sweep, n_steps), output in product(enumerate(sweeps, 1), range(n_outputs)):
            is_last = sweep == len(sweeps)
            if gains[output] < _SETTLED and not (is_last and variances[:, output].any()):
                continue
            self.likelihood.turn_to(output)
            before = self.likelihood.loss.value / self.dispersion
            chosen = whole.likeliest(self.likelihood.loss, variances[:, output] > 0, room)
            design, own = whole.take(chosen), chosen[whole.block_of]
            turn = _Turn(output, design, coefs[own, output], variances[chosen, output])
            # Rows that repeat each other are less evidence.
            repeats = np.ones(len(design.blocks))
            if memories is not None:
                memory = serial.correlograms(self.likelihood.loss.residual)
                repeats = variance_inflation(memories[chosen], memory)[:, 0]
            self._take(turn, n_steps, repeats, costs[chosen] if is_last else None)
            gains[output] = before - self.likelihood.loss.value / self.dispersion
            coefs[own, output], variances[chosen, output] = turn.coef, turn.variances
        self.coefs, self.variances = {}, {}
        each = zip(whole.split(coefs), variances, whole.split(whole.features), strict=True)
        for block, (coef, variance, features) in zip(blocks, each, strict=True):
            if variance.any():
                self.coefs[block], self.variances[block] = coef, variance
                self.features[block] = features

    def predictor(self) -> Predictor:
        terms = tuple(term for block in self.coefs for term in block.terms)
        empty = Predictor(self.family, terms, (), self.intercept)
        return empty.with_coefficients(np.vstack([*self.coefs.values(), self.intercept]))

    def _take(self, turn: _Turn, n_steps: int, repeats: Floats, costs: Floats | None) -> None:
        """Take some steps, and then prune if there are costs."""
        design, is_last = turn.design, costs is not None
        hessian = Hessian.of(design.features, self.likelihood.loss, self.family.n_outputs, is_last)
        # A block must show more if its rows are noisier than the rest.
        expected = self.dispersion * design.sums(hessian.matrix.diagonal()) + 1e-100
        noise = (design.sums(hessian.scatter) / expected).clip(1)
        for _ in range(n_steps):
            hessian = hessian.at(design.features, self.likelihood.loss)
            self._step(turn, hessian, repeats)
        if costs is not None and turn.variances.any():
            hessian = hessian.at(design.features, self.likelihood.loss)
            self._prune(turn, hessian, repeats * noise * costs)

    def _step(self, turn: _Turn, hessian: Hessian, repeats: Floats) -> None:
        """Set the penalties, and move towards the group lasso's solution as far as that helps."""
        output, design, coef, variances = turn
        (loss, residual, _), dispersion = self.likelihood.loss, self.dispersion
        information = hessian.matrix / dispersion
        traces = design.sums(unexplained(information, variances[design.block_of]))
        rates = 2 / (design.shares * self.expected_variance(output))
        penalties = np.sqrt(repeats * (self._strictness * traces + rates))
        slope = design.features @ residual.astype(np.float32) - residual.sum() * hessian.means
        linear = information @ coef + slope / dispersion
        move = minimise_quadratic(information, linear, design.sizes, penalties, coef, _TOL) - coef
        shift = residual.sum() / hessian.curvature.sum() - hessian.means @ move
        change = move.astype(np.float32) @ design.features + shift
        before = loss / dispersion + penalties @ design.norms(coef)
        for _ in range(_MAX_HALVINGS):
            after = self.likelihood.after(change)
            if after.value / dispersion + penalties @ design.norms(coef + move) <= before:
                coef += move
                self.intercept[output] += shift
                self.likelihood.move(change, after)
                break
            move, shift, change = move / 2, shift / 2, change / 2
        variances[:] = design.norms(coef) / penalties
        self._freedom[output] = 1 + np.minimum(variances * traces, design.sizes) @ repeats

    def _prune(self, turn: _Turn, hessian: Hessian, costs: Floats) -> None:
        """Drop the blocks whose evidence is below their cost."""
        output, design, coef, variances = turn
        used, dispersion = np.flatnonzero(variances[design.block_of]), self.dispersion
        blocks, move = design.block_of[used], np.zeros(len(coef))

        def change_to(target: Floats) -> Floats:
            move[used] = target - coef[used]
            return move.astype(np.float32) @ design.features - hessian.means @ move

        def deviance(target: Floats) -> float:
            return 2 * self.likelihood.after(change_to(target)).value / dispersion

        information = hessian.matrix[used][:, used] / dispersion
        exact = None if self.family.is_quadratic else deviance
        kept = prune(information, variances[blocks], coef[used], blocks, costs, exact)
        if not kept.all():
            change = change_to(kept)
            self.likelihood.move(change, self.likelihood.after(change))
            self.intercept[output] -= hessian.means @ move
            coef[used] = kept
            variances *= design.norms(coef) > 0
