"""Format 1 of CrossCat: the joint model that has the sampler's states alone."""

from collections.abc import Callable
from typing import Any

import numpy as np

from crossgrain.crosscat import CrossCat
from crossgrain.crosscat.model import marginals
from crossgrain.crosscat.model.fitting import Posterior, View
from crossgrain.crosscat.model.states import Priors
from crossgrain.crosscat.model.tails import Tail
from crossgrain.crosscat.sampler.convergence import Convergence
from crossgrain.crosscat.sampler.sweeps import State
from crossgrain.dependence.pairs import Pairs
from crossgrain.saving.objects import restore

_WIDTHS = np.array([0.006, 0.02, 0.06, 0.15, 0.3, 0.5, 0.75])
_KAPPAS = _WIDTHS / (1 - _WIDTHS)
_PRIORS = Priors(2.0, _KAPPAS, 2 * _WIDTHS, 4 * _KAPPAS)


def _crosscat(**fields: Any) -> CrossCat:
    added: dict[str, Any] = {"formulas_": [], "blanks_": [], "joint_": None, "fingerprints_": None}
    return restore(CrossCat, **fields, **(added if "posterior_" in fields else {}))


def _posterior(margins: Any, **fields: Any) -> Posterior:
    return Posterior(marginals=margins, priors=_PRIORS, **fields)


def _labels(**fields: Any) -> marginals.LabelMarginal:
    return marginals.LabelMarginal(masses=marginals.plain_masses(fields["counts"]), **fields)


def _numbers(**fields: Any) -> marginals.NumberMarginal:
    counts, tied = fields["counts"], fields["lowest"] == fields["highest"]
    if fields["code_of_bin"] is None:
        masses = marginals.smoothed_masses(counts, fields["edges"], tied)
    else:
        masses = marginals.plain_masses(counts)
    return marginals.NumberMarginal(masses=masses, **fields)


BUILDERS: dict[str, Callable[..., Any]] = {
    "CrossCat": _crosscat,
    "crosscat.convergence.Convergence": Convergence,
    "crosscat.fitting.Posterior": _posterior,
    "crosscat.fitting.View": View,
    "crosscat.margins.LabelMargin": _labels,
    "crosscat.margins.NumberMargin": _numbers,
    "crosscat.margins.Tail": Tail,
    "crosscat.pairs.Pairs": Pairs,
    "crosscat.sweeps.State": State,
}
