"""Whether findings hold on rows that the search never saw."""

from typing import Any

import numpy as np

from crossgrain.core.arrays import Floats, Mask
from crossgrain.subgroups.bits import count, pack
from crossgrain.subgroups.findings import Subgroup
from crossgrain.subgroups.inference.significance import sample_shares
from crossgrain.subgroups.targets.base import Outcome
from crossgrain.table import Column


def evaluate(
    subgroups: list[Subgroup],
    selected: Mask,
    outcome: Outcome,
    level: float,
    calendar: frozenset[Column],
) -> dict[str, Any]:
    """Return the columns of the table that `SubgroupDiscovery.evaluate` describes."""
    known, samples = outcome.design.bits, outcome.samples
    covers = np.array([pack(mask) for mask in selected], dtype=np.uint64)
    covers = covers.reshape(len(selected), len(known))
    n_known = count(covers & known)
    figures, p_values = np.full((2, len(covers)), np.nan), np.ones(len(covers))
    agrees = np.zeros(len(covers), dtype=np.bool_)
    present = np.flatnonzero(n_known)
    for i, new in zip(
        present, outcome.summarise(covers[present], np.zeros(len(present))), strict=True
    ):
        *figures[:, i], agrees[i] = subgroups[i].summary.compare(new)
        is_period = all(part.column in calendar for part in subgroups[i].conditions)
        for sample, share in zip(samples, sample_shares(len(samples)), strict=True):
            evidence = sample.test(covers[i, None], None, sample.is_one_sided, is_period)
            p_values[i] = min(p_values[i], evidence.p_values(0.0)[0] / share)
    p_values = _holm(p_values)
    return {
        "description": np.array([subgroup.description for subgroup in subgroups], dtype=str),
        "size": count(covers),
        "n_known": n_known,
        "score": samples[-1].scores(samples[-1].totals(covers)),
        "estimate": np.array([subgroup.summary.headline().estimate for subgroup in subgroups]),
        "observed": figures[0],
        "reference": figures[1],
        "p_value": p_values,
        "held": agrees & (p_values <= level),
    }


def _holm(p_values: Floats) -> Floats:
    order = np.argsort(p_values, kind="stable")
    corrected = np.empty_like(p_values)
    corrected[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(corrected, 1)
