"""Format 1 of CrossCat."""

from collections.abc import Callable
from functools import partial
from typing import Any

from crossgrain.crosscat import CrossCat
from crossgrain.crosscat.model.fitting import Posterior, View
from crossgrain.crosscat.model.marginals import LabelMarginal, NumberMarginal, Tail
from crossgrain.crosscat.sampler.convergence import Convergence
from crossgrain.crosscat.sampler.sweeps import State
from crossgrain.dependence.pairs import Pairs
from crossgrain.saving.objects import restore

BUILDERS: dict[str, Callable[..., Any]] = {
    "CrossCat": partial(restore, CrossCat),
    "crosscat.convergence.Convergence": Convergence,
    "crosscat.fitting.Posterior": lambda margins, **rest: Posterior(marginals=margins, **rest),
    "crosscat.fitting.View": View,
    "crosscat.margins.LabelMargin": LabelMarginal,
    "crosscat.margins.NumberMargin": NumberMarginal,
    "crosscat.margins.Tail": Tail,
    "crosscat.pairs.Pairs": Pairs,
    "crosscat.sweeps.State": State,
}
