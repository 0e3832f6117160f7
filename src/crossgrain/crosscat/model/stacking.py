"""Calibrate forecasts, and weigh them and the states against each other."""

import numpy as np
from scipy.optimize import nnls
from scipy.special import softmax

from crossgrain.core.arrays import Floats, Ints
from crossgrain.crosscat.model.forecast import Forecast
from crossgrain.crosscat.model.joint import TAIL
from crossgrain.crosscat.model.marginals import LabelMarginal

# A view or state with less weight than this is dropped, which saves its time in every query.
_LEAST_SHARE = 0.03
_GAIN_STEPS, _GAIN_PRIOR = 4, 4
_TAILS, _CELLS_IN_PRIOR = np.array([0.02, 0.05, 0.08, 0.12, 0.2]), 30
# Weights are pulled towards each other as if by this many cells.
_SHRINKAGE = 3.0
_STATE_STEPS = 30


def calibrated(forecast: Forecast, bins: Ints) -> tuple[Forecast, Floats]:
    """Find the gains under which a number's forecasts add up to its counts, and apply them."""
    marginal, chances = forecast[:2]
    if not marginal.is_scaled:
        return forecast, np.empty(0)
    counts, gains = np.bincount(bins, minlength=chances.shape[1]), np.ones(chances.shape[1], "f4")
    for _ in range(_GAIN_STEPS):
        expected = gains * ((1 / (chances @ gains)) @ chances)
        gains *= (counts + _GAIN_PRIOR) / (expected + _GAIN_PRIOR)
    return forecast._replace(chances=chances * gains / (chances @ gains)[:, None]), gains.astype(
        float
    )


def interval_tail(forecast: Forecast, cells: np.ndarray) -> float:
    """Choose how much to leave out on each side, so that intervals cover 90% of held-out cells."""
    if isinstance(forecast.marginal, LabelMarginal) or not len(cells):
        return TAIL
    low, high = np.split(forecast.quantiles(np.r_[_TAILS, 1 - _TAILS[::-1]][:, None]), 2)
    missed = ((cells < low) | (cells > high[::-1])).mean(axis=1)
    best = np.interp(2 * TAIL, missed + 1e-3 * _TAILS, _TAILS)
    return float(TAIL + (best - TAIL) * len(cells) / (len(cells) + _CELLS_IN_PRIOR))


def stack(rivals: list[Forecast], bins: Ints) -> Floats:
    """Weigh forecasts to minimise their Brier or ranked probability score."""
    marginal, chances = rivals[0].marginal, np.array([rival.chances for rival in rivals])
    n_members, n_cells = chances.shape[:2]
    chances[:, np.arange(n_cells), bins] -= 1
    if not isinstance(marginal, LabelMarginal):
        widths = np.gradient(marginal.edges)
        widths = np.minimum(widths / np.quantile(widths, 0.9), 1)  # Outliers must not decide.
        chances = chances @ (np.tri(len(widths), len(widths) + 1).T * np.sqrt(widths)).astype("f4")
    errors = chances.reshape(n_members, -1)
    gram = (errors @ errors.T).astype(float)
    least = gram.diagonal().min()
    if not least > 0:
        return np.full(n_members, 1 / n_members)
    gram = gram / least + (_SHRINKAGE / n_cells + 1e-5 * gram.max() / least) * np.eye(n_members)
    # Minimising w'Gw − 2 Σ w over w ≥ 0 gives the direction of the best weights that sum to 1.
    root = np.linalg.cholesky(gram)
    weights = nnls(root.T, np.linalg.solve(root, np.ones(n_members)))[0]
    weights[weights < _LEAST_SHARE * weights.sum()] = 0
    return weights / weights.sum()


def weigh_states(log_densities: Floats) -> Floats:
    """Find the weights under which (state, row) densities are likeliest, by EM."""
    weights = np.ones(len(log_densities))
    for _ in range(_STATE_STEPS):
        weights = softmax(log_densities + np.log(weights + 1e-300)[:, None], axis=0).mean(axis=1)
    return np.where(weights >= min(_LEAST_SHARE, weights.max()), weights, 0)
