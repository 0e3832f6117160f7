"""How far to distrust an estimate because its finding was selected.

A finding is reported because it passed its tests, so one that passed narrowly was probably lucky.
Its distance from the reference, in standard errors, is therefore treated as a normal draw that is
seen only above the point at which it would have failed. That tells how far to pull the estimate,
and the near end of the usual interval, back toward the reference.
"""

import math

import numpy as np

from crossgrain.core.arrays import Floats
from crossgrain.core.kernels import inlined, kernel

Z_95 = 1.959964

# With this margin, in standard errors, a finding would have been selected whatever its luck.
_SAFE_MARGIN = 6.0
_STEP = 0.2


def shrinkage(strengths: Floats, margins: Floats) -> Floats:
    """The share of each gap from the reference that the estimate keeps, and the near end."""
    kept = np.ones((len(strengths), 2))
    _shrinkage(strengths, margins, kept)
    return kept


@kernel
def _shrinkage(strengths: Floats, margins: Floats, kept: Floats) -> None:
    for i in range(len(strengths)):
        if margins[i] > _SAFE_MARGIN:
            continue
        seen = max(strengths[i], 1e-6)
        threshold = seen - max(margins[i], 0.0)
        truth = lowest = max(seen - 8, 0.0)
        mass = moment = 0.0
        while truth < seen + 4:
            selected = _normal_cdf(truth - threshold)
            # A flat prior would pull too far: few findings that pass are next to nothing.
            posterior = (truth + _STEP) * math.exp(-((seen - truth) ** 2) / 2) / selected
            mass += posterior
            moment += posterior * truth
            if _normal_cdf(truth - seen) < 0.025 * selected:
                lowest = truth
            truth += _STEP
        kept[i, 0] = min(moment / mass / seen, 1.0)
        # The usual interval already reaches Z_95 below its centre.
        kept[i, 1] = min((lowest + Z_95) / seen, kept[i, 0]) if lowest > 0 else 0.0


@inlined
def _normal_cdf(z: float) -> float:
    return math.erfc(-z / math.sqrt(2)) / 2


@kernel
def estimate_shares(
    observed: Floats, expected: Floats, sizes: Floats, kept: Floats, figures: Floats
) -> None:
    """Write each subgroup's shares, reference, estimates, lows and highs, by class.

    An interval spans Wilson's around the observed share and Wilson's around the shrunken one.
    """
    for i in range(len(observed)):
        weight = 0.0
        for j in range(observed.shape[1]):
            weight += observed[i, j]
        for j in range(observed.shape[1]):
            share, reference = observed[i, j] / weight, expected[i, j] / weight
            low = high = estimate = reference + kept[i, 0] * (share - reference)
            pull = Z_95**2 / sizes[i, j]
            for centre in (share, reference + kept[i, 1] * (share - reference)):
                width = math.sqrt(pull * abs(centre * (1 - centre)) + pull**2 / 4)
                low = min(low, (centre + pull / 2 - width) / (1 + pull))
                high = max(high, (centre + pull / 2 + width) / (1 + pull))
            for line, figure in enumerate(
                (share, reference, estimate, max(low, 0.0), min(high, 1.0))
            ):
                figures[i, line, j] = figure
