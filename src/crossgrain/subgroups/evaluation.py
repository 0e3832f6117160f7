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
    outcomes: list[Outcome],
    level: float,
    calendar: frozenset[Column],
) -> dict[str, Any]:
    """Return the columns of the table that `SubgroupDiscovery.evaluate` describes."""
    covers = np.array([pack(mask) for mask in selected], dtype=np.uint64)
    covers = covers.reshape(len(selected), len(outcomes[0].design.bits))
    figures, p_values = np.full((2, len(covers)), np.nan), np.ones(len(covers))
    n_known, scores = np.zeros(len(covers), np.int64), np.zeros(len(covers))
    agrees = np.zeros(len(covers), dtype=np.bool_)
    for outcome in outcomes:
        own, samples = (
            np.array([outcome.tells_of(s.summary) for s in subgroups], bool),
            outcome.samples,
        )
        n_known[own] = count(covers[own] & outcome.design.bits)
        scores[own] = samples[-1].scores(samples[-1].totals(covers[own]))
        present = np.flatnonzero(own * n_known)
        summaries = outcome.summarise(covers[present], np.zeros(len(present)))
        for i, new in zip(present, summaries, strict=True):
            *figures[:, i], agrees[i] = subgroups[i].summary.compare(new)
            is_period = all(part.column in calendar for part in subgroups[i].conditions)
            for sample, share in zip(samples, sample_shares(len(samples)), strict=True):
                evidence = sample.test(covers[i, None], None, sample.is_one_sided, is_period)
                p_values[i] = min(p_values[i], evidence.p_values(0.0)[0] / share)
    p_values = holm(p_values)
    return {
        "description": np.array([subgroup.description for subgroup in subgroups], dtype=str),
        "size": count(covers),
        "n_known": n_known,
        "score": scores,
        "estimate": np.array([subgroup.summary.headline().estimate for subgroup in subgroups]),
        "observed": figures[0],
        "reference": figures[1],
        "p_value": p_values,
        "held": agrees & (p_values <= level),
    }


def holm(p_values: Floats) -> Floats:
    order = np.argsort(p_values, kind="stable")
    corrected = np.empty_like(p_values)
    corrected[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(corrected, 1)
