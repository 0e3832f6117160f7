"""Whether a finding is more than its conditions give one by one.

A model with a term for each condition, and a slope for each ordered column, is fitted to the rows.
The finding is an interaction if its rows clearly lie beyond that model, on each of the target's
scales: two effects that add up as log-odds seem to interact as shares, and the reverse.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import expit, logit

from crossgrain.core.arrays import Floats, Ints
from crossgrain.core.seeds import sample_rows
from crossgrain.subgroups.bits import Bits, rows_of, unpack
from crossgrain.subgroups.conditions import Condition
from crossgrain.subgroups.search.codes import INTERVALS
from crossgrain.subgroups.search.language import Language
from crossgrain.subgroups.statistics.design import Design
from crossgrain.subgroups.targets.base import Scale

# In standard errors. It is more than usual, since the search chose the finding.
_CLEAR = 3.0
# On each side of the finding. A choice of rows by their columns biases no regression.
_MAX_ROWS = 10_000
_STEPS = 6
# The link, its inverse, the variance at a mean, and the longest step that Newton's method may take.
_LINKS: dict[str, Any] = {
    "identity": (float, np.copy, np.ones_like, np.inf),
    "log": (np.log, np.exp, np.copy, 3),
    "logit": (logit, expit, lambda mean: mean * (1 - mean), 3),
}


def is_interaction(
    conditions: Sequence[Condition],
    cover: Bits,
    scales: list[Scale],
    language: Language,
    design: Design,
) -> bool:
    if len(conditions) < 2:
        return False
    sides = (rows_of(design.bits & side) for side in (cover, ~cover))
    rows = np.sort(np.concatenate([side[sample_rows(len(side), _MAX_ROWS, 0)] for side in sides]))
    terms = [np.ones(len(rows)), *(unpack(language.select(part))[rows] for part in conditions)]
    columns = {part.column for part in conditions}
    for view, bins in zip(language.views, language.bins.cells, strict=True):
        if view.form == INTERVALS and view.column in columns:
            terms += [bins[rows] / view.n_values, bins[rows] < 0]
    inside = unpack(cover)[rows].astype(float)
    return all(_z(np.array(terms), inside, scale, rows, design) > _CLEAR for scale in scales)


def _z(terms: Floats, inside: Floats, scale: Scale, rows: Ints, design: Design) -> float:
    """The score test for adding `inside` to a model of `terms`, positive if it widens the gap."""
    weights, values = design.weights_of(rows), scale.values[rows]
    exposure = np.broadcast_to(scale.exposure, scale.values.shape)[rows]
    level = weights @ values / (weights @ exposure)
    way = np.sign((weights * inside) @ (values - level * exposure))
    link, inverse_link, variance_of, longest_step = _LINKS[scale.link]
    if not variance_of(level) > 0:
        return 0.0
    predictor = np.full(len(rows), link(level))
    for _ in range(2 if scale.link == "identity" else _STEPS):  # Newton's method.
        mean = inverse_link(predictor)
        residuals = values - exposure * mean
        weighted = terms * (weights * exposure * variance_of(mean))
        inverse = np.linalg.pinv(weighted @ terms.T, rcond=1e-10, hermitian=True)
        change = inverse @ (terms @ (weights * residuals)) @ terms
        predictor += change / max(1, abs(change).max() / longest_step)
    contrast = weights * (inside - inverse @ (weighted @ inside) @ terms)
    products = contrast * residuals
    variance = products @ (products / weights if design.counted else products)
    if abs(contrast).max() < 1e-6 or variance <= 1e-18 * (values @ values):
        return 0.0
    z = float(way * products.sum() / np.sqrt(variance))
    if design.is_dependent and z > _CLEAR:
        z /= design.inflation(rows, contrast, residuals, residuals, z**2) ** 0.5
    return z
