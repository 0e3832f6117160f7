"""Whether findings hold on rows that the search never saw."""

from typing import Any

import numpy as np

from crossgrain.core.arrays import Floats, Mask
from crossgrain.subgroups.bits import count, pack
from crossgrain.subgroups.findings import Subgroup
from crossgrain.subgroups.inference.evidence import against_reference
from crossgrain.subgroups.measures import Measure, score_counts
from crossgrain.subgroups.targets.base import Outcome
from crossgrain.subgroups.targets.summaries import ClassSummary, NumberSummary, Summary


def evaluate(
    subgroups: list[Subgroup], selected: Mask, outcome: Outcome, measure: Measure, level: float
) -> dict[str, Any]:
    """Return the columns of the table that `SubgroupDiscovery.evaluate` describes."""
    sample = outcome.sample
    covers = np.array([pack(mask) for mask in selected], dtype=np.uint64)
    covers = covers.reshape(len(selected), len(sample.known))
    n_known, observed = count(covers & sample.known), sample.observed(covers)
    figures = np.full((2, len(covers)), np.nan)
    agrees = np.zeros(len(covers), dtype=np.bool_)
    present = np.flatnonzero(n_known)
    for index, new in zip(present, outcome.summarise(covers[present]), strict=True):
        *figures[:, index], agrees[index] = _compare(subgroups[index].summary, new)
    p_values = _holm(against_reference(sample, covers).p_values(0.0))
    return {
        "description": np.array([subgroup.description for subgroup in subgroups], dtype=str),
        "size": count(covers),
        "n_known": n_known,
        "score": score_counts(measure, observed, sample.expected(covers, observed)),
        "estimate": np.array([subgroup.summary.headline().estimate for subgroup in subgroups]),
        "observed": figures[0],
        "reference": figures[1],
        "p_value": p_values,
        "held": agrees & (p_values <= level),
    }


def _compare(old: Summary, new: Summary) -> tuple[float, float, bool]:
    """The new observed and reference figures, and whether they differ as the old ones did."""
    if isinstance(old, ClassSummary) and isinstance(new, ClassSummary):
        share, reference = new.shares[old.focus], new.reference[old.focus]
        return share, reference, share > reference
    assert isinstance(old, NumberSummary)
    assert isinstance(new, NumberSummary)
    if old.shift is None:
        agrees = (old.spread > old.reference_spread) == (new.spread > new.reference_spread)
    elif new.shift is None:
        agrees = (old.shift == "higher") == (new.mean > new.reference)
    else:
        agrees = old.shift == new.shift
    return new.mean, new.reference, agrees


def _holm(p_values: Floats) -> Floats:
    order = np.argsort(p_values, kind="stable")
    corrected = np.empty_like(p_values)
    corrected[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(corrected, 1)
