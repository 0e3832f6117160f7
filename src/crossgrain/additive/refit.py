"""Fit chosen terms, with their variances, to all rows of a table: a piece of it at a time."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from crossgrain.additive.blocks import Design
from crossgrain.additive.evidence import Fit
from crossgrain.additive.terms import Predictor, Rows, Term, runs, write_features
from crossgrain.core.arrays import Floats, Ints
from crossgrain.core.workers import Workers
from crossgrain.sparse.training import Outcomes

# A few Newton steps each move no score by more than this.
_MAX_NEWTON_STEPS, _MAX_MOVE = 4, 3


class _Piece(NamedTuple):
    """A run of rows, with their derivatives, and the features that one output uses."""

    run: slice
    terms: tuple[Term, ...]
    used: Ints
    residual: Floats
    curvature: Floats


def refit(fit: Fit, outcomes: Outcomes, workers: Workers[Rows]) -> tuple[Predictor, list[Floats]]:
    """Return the model of `outcomes`, whose rows the workers have.

    With it comes, for each output, the posterior covariance of the terms' coefficients and, last,
    of the average score, which is independent of them.
    """
    predictor, blocks = fit.predictor(), list(fit.coefs)
    pieces = runs(len(outcomes))

    def all_scores(model: Predictor) -> Floats:
        return np.vstack(scores_of([model] * len(pieces), pieces, workers))

    coef = np.vstack([*predictor.coefs, predictor.intercept])
    variances = np.repeat([fit.variances[b] for b in blocks], [b.size for b in blocks], axis=0)
    scores, covariances = all_scores(predictor), []
    weights, derivatives = outcomes.weights_of(slice(None)), outcomes.derivatives(scores)
    # A sample's weights of classes also stand for the rows that it lacks.
    dispersion = weights @ weights / weights.sum() if outcomes.family.n_classes else fit.dispersion
    for output, variance in enumerate(variances.T):
        used = np.flatnonzero(np.append(variance, 1))
        ridge = np.append(dispersion / variance[used[:-1]], 1e-12)
        for _ in range(_MAX_NEWTON_STEPS):
            tasks = (
                _Piece(run, predictor.terms, used, *(part[run, output] for part in derivatives))
                for run in pieces
            )
            slopes, hessians = zip(*workers.map(_derivatives, tasks), strict=True)
            inverse = np.linalg.inv(sum(hessians) + np.diag(ridge))
            if outcomes is fit.outcomes:
                break
            move = np.zeros_like(coef)
            move[used, output] = inverse @ (sum(slopes) - ridge * coef[used, output])
            if outcomes.family.is_quadratic:
                coef += move
                break
            change = all_scores(predictor.with_coefficients(move))
            reach = np.abs(change).max()
            coef += move / max(reach / _MAX_MOVE, 1)
            scores += change / max(reach / _MAX_MOVE, 1)
            derivatives = outcomes.derivatives(scores)
            if reach < _MAX_MOVE / 3:
                break
        covariances.append(np.zeros((len(variance) + 1,) * 2))
        covariances[-1][-1, -1] = dispersion / sum(part[-1, -1] for part in hessians)
        covariances[-1][np.ix_(used[:-1], used[:-1])] = dispersion * inverse[:-1, :-1]
    _widen(covariances, fit, len(outcomes) / fit.rows.count)
    return predictor.with_coefficients(coef), covariances


def _widen(covariances: list[Floats], fit: Fit, thinning: float) -> None:
    """Allow for uneven noise, units and time, by each row's influence on each block's size.

    The fit has one row in `thinning`, and each of its rows has that many times fewer neighbours.
    """
    design, serial = Design.of(list(fit.coefs), fit.rows, {}), fit.outcomes.serial
    coefs = np.vstack(list(fit.coefs.values()))
    for own in fit.residuals():
        covariance, coef = covariances[own.output][:-1, :-1], coefs[:, own.output]
        used = np.flatnonzero(design.norms(coef))
        slopes = (coef * (design.block_of == used[:, None])) @ covariance
        influence = (slopes.astype(np.float32) @ design.features).astype(float)
        influence -= np.average(influence, 1, own.v, keepdims=True)
        noise = influence**2 @ own.u**2 / (influence**2 @ own.v + 1e-300)
        repeats = 1 + (serial.inflation(influence, own.u)[:, 0] - 1) * thinning
        factors = np.ones(len(design.blocks))
        factors[used] = np.sqrt(noise.clip(1) * repeats)
        covariance *= np.outer(*[factors[design.block_of]] * 2)


def scores_of(
    models: Sequence[Predictor], rows: Sequence[Ints | slice], workers: Workers[Rows]
) -> list[Floats]:
    """Return each model's scores of its own rows, of those that the workers have."""
    return workers.map(_scores, zip(models, rows, strict=True))


def _scores(rows: Rows, task: tuple[Predictor, Ints | slice]) -> Floats:
    model, own = task
    return model.scores(rows.only([column.name for column in model.columns]).take(own))


def _derivatives(rows: Rows, piece: _Piece) -> tuple[Floats, Floats]:
    """The gradient and Hessian of the log likelihood, with the intercept last."""
    features = np.ones((sum(term.size for term in piece.terms) + 1, len(piece.residual)))
    write_features(piece.terms, rows.take(piece.run), features)
    features = features if len(piece.used) == len(features) else features[piece.used]
    slope = features @ piece.residual
    features *= np.sqrt(piece.curvature)
    return slope, features @ features.T
