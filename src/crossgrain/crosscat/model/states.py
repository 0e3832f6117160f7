"""The sampler's states as mixtures, in which the cells of a cluster are independent."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from crossgrain.core.arrays import Floats, Ints
from crossgrain.core.records import require, require_indices, require_shape, saved
from crossgrain.crosscat.model.joint import TAIL, Joint
from crossgrain.crosscat.model.marginals import LabelMarginal, Marginal, code_shares
from crossgrain.crosscat.model.mixture import Mixture, Tables
from crossgrain.crosscat.sampler.state import NO_VIEW
from crossgrain.crosscat.sampler.sweeps import State

_CALIBRATION_STEPS = 5
_LEAST_RATIO = 1e-12


@saved("cluster priors")
class Priors(NamedTuple):
    """The conjugate priors of a cluster. The arrays have an entry for each width."""

    shape: float
    kappas: Floats
    rates: Floats
    dirichlet_masses: Floats

    def check_loaded(self) -> None:
        require(self.kappas.shape == self.rates.shape == self.dirichlet_masses.shape, "priors")
        require((np.hstack(self) > 0).all(), "priors")


def check_state(state: State, marginals: Sequence[Marginal], priors: Priors) -> None:
    n_views, depth = state.cluster_weights.shape
    n_numeric = sum(marginal.is_scaled for marginal in marginals)
    require_shape(state.cluster_sizes, (n_views, depth), "cluster_sizes")
    require((state.cluster_weights > 0).any(axis=1).all(), "cluster_weights")
    require_shape(state.moments, (n_numeric, depth, 3), "moments")
    require_shape(state.counts, (_first_slots(marginals)[-1], depth), "counts")
    require_shape([state.view_of_column, state.widths], (2, len(marginals)), "widths")
    require_indices(state.view_of_column, n_views, "view_of_column", NO_VIEW)
    require_indices(state.widths, len(priors.kappas), "widths")


def joint_of_states(
    marginals: tuple[Marginal, ...], states: Sequence[State], priors: Priors
) -> Joint:
    """Average the states. Each ends with a mixture of one cluster, for the columns in no view.

    Those include any last columns that the sampler did not see.
    """
    n_sampled = len(states[0].widths)
    weights = [[v[v > 0] for v in (*state.cluster_weights, np.ones(1))] for state in states]
    first_slot, tables = _first_slots(marginals), []
    for column, marginal in enumerate(marginals[:n_sampled]):
        own = [views[s.view_of_column[column]] for s, views in zip(states, weights, strict=True)]
        slots = slice(first_slot[column] + 1, first_slot[column + 1])
        tallies = [
            (state.moments[column] if marginal.is_scaled else state.counts[slots].T)[: len(view)]
            for state, view in zip(states, own, strict=True)
        ]
        state_of = np.repeat(np.arange(len(states)), list(map(len, own)))
        widths = np.array([state.widths[column] for state in states])[state_of, None]
        predictive = _number_ratios if marginal.is_scaled else _label_ratios
        ratios = predictive(np.concatenate(tallies), widths, marginal, priors)
        ratios[np.array([s.view_of_column[column] == NO_VIEW for s in states])[state_of]] = 1
        ratios = _calibrated(ratios, np.concatenate(own), state_of, marginal)
        tables.append(np.split(ratios, np.flatnonzero(np.diff(state_of)) + 1))

    mixtures, unseen = [], marginals[n_sampled:]
    tables += [[np.ones((1, len(m.masses) + 1), np.float32)] * len(states) for m in unseen]
    for index, (state, views) in enumerate(zip(states, weights, strict=True)):
        homes = np.pad(state.view_of_column, (0, len(unseen)), constant_values=NO_VIEW)
        for view, chances in enumerate(views):
            columns = np.flatnonzero(homes % len(views) == view)
            parts = [tables[column][index] for column in columns]
            starts = np.cumsum([0] + [part.shape[1] for part in parts])
            ratios = np.hstack([np.empty((len(chances), 0), np.float32), *parts])
            own_tables = Tables(columns, starts, np.arange(starts[-1], dtype=np.uint32), ratios)
            sizes = np.append(state.cluster_sizes[view : view + 1], np.inf)[: len(chances)]
            shares = np.ones(len(columns))
            mixtures.append(Mixture(chances, sizes, own_tables, None, columns, shares))
    members = np.split(np.arange(len(mixtures)), np.cumsum(list(map(len, weights)))[:-1])
    scales = tuple(np.empty((0, len(m.masses) - m.is_scaled)) for m in marginals)
    tails = np.full(len(marginals), TAIL)
    return Joint(marginals, scales, tuple(mixtures), tuple(members), np.ones(len(states)), tails, 0)


def _first_slots(marginals: Sequence[Marginal]) -> Ints:
    return np.cumsum([0] + [0 if m.is_scaled else len(code_shares(m)) + 1 for m in marginals])


def _calibrated(ratios: Floats, weights: Floats, state_of: Ints, marginal: Marginal) -> np.ndarray:
    """Scale so that each cluster sums to 1, and each state's clusters add up to the marginal."""
    table, masses = np.maximum(ratios, _LEAST_RATIO).astype(np.float32), marginal.masses
    shares = (state_of == np.arange(state_of[-1] + 1)[:, None]) * weights.astype(np.float32)
    for _ in range(_CALIBRATION_STEPS):
        table /= (shares @ table)[state_of]
        table /= (table @ masses.astype(np.float32))[:, None]
    if isinstance(marginal, LabelMarginal):
        table[:, -1] = 1  # A label that was never seen says nothing of the cluster.
        table[:, :-1] *= ((1 - masses[-1]) / (table[:, :-1] @ masses[:-1]))[:, None]
    return np.ascontiguousarray(np.column_stack([table, np.ones(len(table), np.float32)]))


def _number_ratios(moments: Floats, widths: Ints, marginal: Marginal, priors: Priors) -> Floats:
    """Integrate each cluster's Student t over the bins' intervals of normal scores.

    Wallace's (1959) transformation stands in for the t distribution function, which is 20× slower.
    """
    count, total, squares = moments.T[:, :, None]
    kappa, freedom = priors.kappas[widths] + count, 2 * priors.shape + count
    mean = total / kappa
    spread = (2 * priors.rates[widths] + squares - mean * total) * (kappa + 1) / kappa
    distance = ndtri(np.cumsum(marginal.masses)[:-1]) - mean
    normal = np.sqrt(freedom * np.log1p(distance**2 / spread))
    normal *= (8 * freedom + 1) / (8 * freedom + 3)
    cumulative = ndtr(np.copysign(normal, distance))
    return np.diff(cumulative, axis=1, prepend=0, append=1) / marginal.masses


def _label_ratios(counts: Floats, widths: Ints, marginal: Marginal, priors: Priors) -> Floats:
    mass = priors.dirichlet_masses[widths]
    ratios = (counts / code_shares(marginal) + mass) / (counts.sum(axis=1, keepdims=True) + mass)
    return ratios[:, marginal.code_of_bin]
