"""Fit blocks of features, each with the penalty that maximises the marginal likelihood.

Block g's coefficients are normal with variance γ_g. Replacing the log determinant in the marginal
likelihood by its tangent leaves a group lasso, whose penalty on block g is √(tr S_g), where S_g is
the block's information that the model does not yet explain; then γ_g = ‖b_g‖ / √(tr S_g). A few
such rounds converge (Wipf and Nagarajan 2008). So a weak block is zero, a strong one is hardly
shrunk, and no rows are spent on choosing a penalty.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from crossgrain.additive.terms import Predictor, Rows, Term, features_of
from crossgrain.core.arrays import Floats, Ints
from crossgrain.dependence.serial import variance_inflation
from crossgrain.sparse.families import Logistic
from crossgrain.sparse.solver import minimise_quadratic
from crossgrain.sparse.training import Outcomes

FEW_OUTPUTS = 12
_TOL = 0.05
# The Hessian is taken again when the rows' curvature has moved by this share.
_MAX_DRIFT = 0.2
# Variances have an exponential prior of mean 2 over this. Else parted classes would have no limit.
_PRIOR_RATE = 0.25
# Any loss is nearly quadratic over a move of coefficients that is shorter than this.
_NEARLY_QUADRATIC = 0.3
_GRAM_ROWS = 4096
_MAX_HALVINGS = 20
# On all rows, a few Newton steps each move no score by more than this.
_MAX_NEWTON_STEPS, _MAX_MOVE = 4, 3
# A perfect fit is taken to leave this share of the target's variance.
_LEAST_NOISE = 1e-7


@dataclass(frozen=True, eq=False)
class Block:
    """Terms that share one variance. They stay if they add `cost` to 2 ln(marginal likelihood)."""

    terms: tuple[Term, ...]
    cost: float

    @cached_property
    def size(self) -> int:
        return sum(term.size for term in self.terms)

    @property
    def is_interaction(self) -> bool:
        return self.terms[0].is_interaction


class Residuals(NamedTuple):
    """For one output, each row's gradient of the log likelihood, u, and its variance, v."""

    output: int
    u: Floats
    v: Floats


class Fit:
    """A model of some rows, which changes as blocks are offered to it.

    Each of several classes has its own variances, and is fitted in turn with the others held.
    """

    def __init__(self, outcomes: Outcomes, rows: Rows) -> None:
        self.outcomes, self.rows, self.family = outcomes, rows, outcomes.family
        self.weights = outcomes.weights_of(slice(None))
        self.intercept = self.family.intercept(outcomes.target, self.weights, outcomes.offset)
        self.scores = np.tile(self.intercept, (rows.count, 1))
        self.coefs: dict[Block, Floats] = {}
        self.variances: dict[Block, Floats] = {}
        self._data = self.family.arrange(outcomes.target, self.weights)
        self._turn = -1
        self.freedom = np.ones(self.family.n_outputs)

    def derivatives(self, output: int) -> tuple[Floats, Floats, float]:
        """Each row's weighted residual and curvature, and the ratio of variance to curvature."""
        _, gradient, curvature = self._evaluate(output)
        residual, curvature = -gradient[0], curvature[0] + 1e-12 * self.weights
        if self.family.name in ("squared", "poisson"):
            spread = residual @ residual / self.spare_freedom
        else:
            spread = self.weights @ curvature
        return (
            residual,
            curvature,
            max(spread / curvature.sum(), _LEAST_NOISE * self.weights.mean()),
        )

    @property
    def spare_freedom(self) -> float:
        return max(1 - self.freedom.mean() / self.rows.count, 0.05)

    def estimated_error(self) -> float:
        """The loss on new rows, by generalised cross-validation."""
        scores = self.outcomes.with_offset(slice(None), self.scores)
        return self.family.evaluate(self._data, scores)[0] / self.spare_freedom**2

    def residuals(self) -> list[Residuals]:
        """Those of each output, the least certain first."""
        outputs = enumerate(map(self.derivatives, range(self.family.n_outputs)))
        each = (Residuals(output, u / scale, v / scale) for output, (u, v, scale) in outputs)
        return sorted(each, key=lambda own: -own.v.sum())

    def offer(
        self, offered: list[Block], strictness: float, n_steps: int, toll: float = 0.0
    ) -> None:
        """Fit the blocks in use together with `offered`, and keep those that pay.

        `strictness` multiplies the squared penalties, and no block costs less than `toll`.
        """
        blocks, n_outputs = list(dict.fromkeys([*self.coefs, *offered])), self.family.n_outputs
        if not blocks:
            return
        sizes = np.array([block.size for block in blocks])
        starts, groups = np.cumsum(sizes) - sizes, np.repeat(np.arange(len(blocks)), sizes)
        matrix = features_of([term for block in blocks for term in block.terms], self.rows)
        squares = np.array([np.vecdot(own, own) for own in np.split(matrix, starts[1:], axis=1)])
        serial = self.outcomes.serial
        memories = serial.correlograms(matrix[:, starts].T)
        coef = np.vstack([self.coefs.get(b, np.zeros((b.size, n_outputs))) for b in blocks])
        variances = np.array([self.variances.get(b, np.zeros(n_outputs)) for b in blocks])
        costs = np.array([max(block.cost, toll) for block in blocks])
        sweeps = [n_steps] if n_outputs == 1 else [2, 2] if n_outputs <= FEW_OUTPUTS else [1] * 7
        for (sweep, count), output in product(enumerate(sweeps, 1), range(n_outputs)):
            residual, curvature, dispersion = self.derivatives(output)
            # Rows that repeat each other, or are noisier than the rest, are less evidence.
            repeats = variance_inflation(memories, serial.correlograms(residual))[:, 0]
            noise = (squares @ residual**2 / (dispersion * squares @ curvature + 1e-100)).clip(1)
            own, variance = coef[:, output], variances[:, output]
            newton = _Newton.of(matrix, curvature)
            for step in range(1, count + 1):
                hessian = newton.hessian / dispersion
                traces = _unexplained(hessian, groups, variance)
                penalties = np.sqrt(strictness * repeats * traces + _PRIOR_RATE)
                self._step(output, matrix, newton, residual, dispersion, own, groups, penalties)
                variance[:] = np.sqrt(np.bincount(groups, own**2)) / penalties
                self.freedom[output] = 1 + np.minimum(variance * traces, sizes) @ repeats
                if step == count and sweep < len(sweeps):
                    break
                residual, curvature, dispersion = self.derivatives(output)
                if newton.has_drifted(curvature):
                    newton = _Newton.of(matrix, curvature)
            if sweep == len(sweeps):
                self._prune(
                    output,
                    matrix,
                    newton,
                    dispersion,
                    own,
                    groups,
                    variance,
                    repeats * noise * costs,
                )
        in_use = np.flatnonzero(variances.any(axis=1))
        self.coefs = {blocks[at]: coef[groups == at] for at in in_use}
        self.variances = {blocks[at]: variances[at] for at in in_use}

    def predictor(self) -> Predictor:
        terms: list[Term] = []
        coefs: list[Floats] = []
        for block, coef in self.coefs.items():
            terms += block.terms
            coefs += np.split(coef, np.cumsum([term.size for term in block.terms])[:-1])
        return Predictor(self.family, tuple(terms), tuple(coefs), self.intercept.copy())

    def _evaluate(self, output: int, change: Floats | float = 0.0) -> tuple[float, Floats, Floats]:
        """The loss and its derivatives in one output's scores, were they changed."""
        scores = self.scores[:, output] + change
        if self.family.n_outputs == 1:
            return self.family.evaluate(self._data, self.outcomes.with_offset(slice(None), scores))
        if output != self._turn:
            self._begin_turn(output)
        return Logistic().evaluate(self._own_data, scores - self._others)

    def _begin_turn(self, output: int) -> None:
        """With the other classes held, one is logistic, against the logarithm of their odds."""
        if output == 0 or self._turn < 0:
            self._odds = np.exp(self.scores.T.clip(-300, 300))
            self._total = self._odds.sum(axis=0)
        else:
            self._total -= self._odds[self._turn]
            self._odds[self._turn] = np.exp(self.scores[:, self._turn].clip(-300, 300))
            self._total = self._total.clip(0) + self._odds[self._turn]
        own, self._turn = self._odds[output], output
        self._others = np.log(np.maximum(self._total - own, 1e-12 * own))
        self._own_data = Logistic().arrange(self.outcomes.target == output, self.weights)

    def _loss(self, output: int, change: Floats | float = 0.0) -> float:
        return self._evaluate(output, change)[0]

    def _step(
        self,
        output: int,
        matrix: Floats,
        newton: "_Newton",
        residual: Floats,
        dispersion: float,
        coef: Floats,
        groups: Ints,
        penalties: Floats,
    ) -> None:
        """Move `coef` to the group lasso's solution for the quadratic, or as far as that helps."""

        def penalty(coef: Floats) -> float:
            return float(dispersion * penalties @ np.sqrt(np.bincount(groups, coef**2)))

        linear = newton.hessian @ coef + residual @ matrix - residual.sum() * newton.means
        sizes = np.bincount(groups)
        move = (
            minimise_quadratic(
                newton.hessian / dispersion, linear / dispersion, sizes, penalties, coef, _TOL
            )
            - coef
        )
        shift = residual.sum() / newton.curvature.sum() - newton.means @ move
        change, before = matrix @ move + shift, self._loss(output) + penalty(coef)
        for share in 0.5 ** np.arange(_MAX_HALVINGS):
            if self._loss(output, share * change) + penalty(coef + share * move) <= before:
                coef += share * move
                self.intercept[output] += share * shift
                self.scores[:, output] += share * change
                return

    def _prune(
        self,
        output: int,
        matrix: Floats,
        newton: "_Newton",
        dispersion: float,
        coef: Floats,
        groups: Ints,
        variances: Floats,
        costs: Floats,
    ) -> None:
        """Drop, weakest first, the blocks whose evidence is below their cost.

        The others make up for each as the quadratic says. The true loss then has the last word,
        since the quadratic sees no evidence in a block that parts the classes.
        """
        used = np.flatnonzero(variances[groups])
        # In units of the prior's deviations, in which the Savage–Dickey ratio is simplest.
        deviations = np.sqrt(variances[groups[used]])
        inner = newton.hessian[np.ix_(used, used)] * np.outer(deviations, deviations) / dispersion
        covariance, mean = np.linalg.inv(inner + np.eye(len(used))), coef[used] / deviations
        blocks, starts, sizes = np.unique(groups[used], return_index=True, return_counts=True)
        spans = {b: slice(at, at + n) for b, at, n in zip(blocks, starts, sizes, strict=True)}

        def weigh(block: int) -> tuple[float, float]:
            """The rise in the quadratic without a block, and the rise that would justify it."""
            own, spread = mean[spans[block]], covariance[spans[block], spans[block]]
            if len(own) == 1:
                return own[0] ** 2 / spread[0, 0], costs[block] - np.log(spread[0, 0])
            rise = float(own @ np.linalg.solve(spread, own))
            return rise, costs[block] - np.linalg.slogdet(spread)[1]

        def change_to(target: Floats) -> tuple[Floats, Floats]:
            move = np.zeros(len(coef))
            move[used] = target * deviations - coef[used]
            return move, matrix @ move - newton.means @ move

        def objective(at: Floats) -> float:
            return 2 * self._loss(output, change_to(at)[1]) / dispersion + float(at @ at)

        for surplus, block in sorted((np.subtract(*weigh(block)), block) for block in spans):
            if surplus >= 0:
                break
            span, (rise, limit) = spans[block], weigh(block)
            pull = np.linalg.solve(covariance[span, span], covariance[span]).T
            new = mean - pull @ mean[span]
            new[span] = 0
            is_large = np.linalg.norm(mean[span] * deviations[span]) > _NEARLY_QUADRATIC
            if is_large and not self.family.is_quadratic:
                rise = objective(new) - objective(mean)
            if rise < limit:
                mean, covariance, variances[block] = new, covariance - pull @ covariance[span], 0
        move, change = change_to(mean * (variances[groups[used]] > 0))
        coef += move
        self.intercept[output] -= newton.means @ move
        self.scores[:, output] += change


def refit(fit: Fit, outcomes: Outcomes, rows: Rows) -> tuple[Predictor, list[Floats]]:
    """Fit the same terms with the same variances on all rows, a piece at a time.

    Returns
    -------
    predictor, covariances
        For each output, the posterior covariance of the terms' coefficients.
    """
    predictor, blocks = fit.predictor(), list(fit.coefs)
    if not blocks:
        return predictor, []
    coef = np.vstack([*predictor.coefs, predictor.intercept])
    variances = np.repeat([fit.variances[b] for b in blocks], [b.size for b in blocks], axis=0)
    scores, covariances = predictor.scores(rows), []
    weights, derivatives = outcomes.weights_of(slice(None)), outcomes.derivatives(scores)
    for output, variance in enumerate(variances.T):
        used = np.flatnonzero(np.append(variance, 1))
        dispersion = fit.derivatives(output)[2]
        if outcomes.family.n_classes:  # A sample's weights also stand for the rows that it lacks.
            dispersion = weights @ weights / weights.sum()
        ridge = np.append(dispersion / variance[used[:-1]], 0)
        for _ in range(_MAX_NEWTON_STEPS):
            residual, curvature = (part[:, output] for part in derivatives)
            hessian, slope = np.diag(ridge), -ridge * coef[used, output]
            hessian[-1, -1] = 1e-12
            for run, piece in rows.pieces():
                matrix = features_of([*predictor.terms, Term()], piece)
                matrix = matrix if len(used) == len(coef) else matrix[:, used]
                slope += residual[run] @ matrix
                matrix *= np.sqrt(curvature[run, None])
                hessian += matrix.T @ matrix
            inverse = np.linalg.inv(hessian)
            if outcomes is fit.outcomes or outcomes.family.n_outputs > FEW_OUTPUTS:
                break
            move = np.zeros_like(coef)
            move[used, output] = inverse @ slope
            change = predictor.with_coefficients(move).scores(rows)
            reach = 0 if outcomes.family.is_quadratic else np.abs(change).max()
            coef += move / max(reach / _MAX_MOVE, 1)
            scores += change / max(reach / _MAX_MOVE, 1)
            derivatives = outcomes.derivatives(scores)
            if reach < _MAX_MOVE / 3:
                break
        covariances.append(np.zeros((len(variance), len(variance))))
        covariances[-1][np.ix_(used[:-1], used[:-1])] = dispersion * inverse[:-1, :-1]
    return predictor.with_coefficients(coef), covariances


@dataclass(frozen=True)
class _Newton:
    """The Hessian of a loss with the intercept at its best, at some curvature of the rows."""

    curvature: Floats
    means: Floats
    hessian: Floats

    @classmethod
    def of(cls, matrix: Floats, curvature: Floats) -> "_Newton":
        means = curvature @ matrix / curvature.sum()
        hessian, roots = np.zeros((len(means), len(means))), np.sqrt(curvature)[:, None]
        for first in range(0, len(matrix), _GRAM_ROWS):
            scaled = matrix[first : first + _GRAM_ROWS] - means
            scaled *= roots[first : first + _GRAM_ROWS]
            hessian += scaled.T @ scaled
        return cls(curvature, means, hessian)

    def has_drifted(self, curvature: Floats) -> bool:
        return bool(np.abs(curvature - self.curvature).sum() > _MAX_DRIFT * curvature.sum())


def _unexplained(hessian: Floats, groups: Ints, variances: Floats) -> Floats:
    """The trace of each block's information, less what the blocks in use can imitate."""
    used = np.flatnonzero(variances[groups])
    left = whole = np.diag(hessian)
    if len(used):
        deviations = np.sqrt(variances[groups[used]])
        scaled = hessian[used] * deviations[:, None]
        inner = scaled[:, used] * deviations + np.eye(len(used))
        factor = cholesky(inner, lower=True, check_finite=False)
        imitated = solve_triangular(factor, scaled, lower=True, check_finite=False)
        left = whole - np.einsum("ij,ij->j", imitated, imitated)
    return np.bincount(groups, np.maximum(left, 1e-12 * whole.max() + 1e-100)).astype(float)
