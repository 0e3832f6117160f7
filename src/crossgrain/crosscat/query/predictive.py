"""The distribution of a new row, as mixtures over the bins of each column's marginal.

The clusters of all views of all states are numbered along one axis. A column has a table of its
bins' probabilities in each cluster that concerns it, so every query is look-ups and matrix
products. Arrays have rows on their last axis.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from crossgrain.core.arrays import Floats, Ints
from crossgrain.crosscat.model.marginals import NO_BIN, LabelMarginal, Marginal
from crossgrain.crosscat.model.prepare import code_shares
from crossgrain.crosscat.query.lookups import add_looked_up, sum_looked_up
from crossgrain.crosscat.sampler.state import DIRICHLET_MASSES, KAPPAS, NO_VIEW, RATES, SHAPE
from crossgrain.crosscat.sampler.sweeps import State

_CALIBRATION_STEPS = 5
_SMALL_CLUSTER_PENALTY = 30.0
# Floors that keep float32 clear of underflow.
_LEAST_RATIO = 1e-12
_LEAST_LOG_MEMBERSHIP = -50.0


class Mixture(NamedTuple):
    """One column's distribution in each cluster of its view, state after state.

    Attributes
    ----------
    clusters
        The number of each component among all clusters.
    state_of
        The state of each component.
    masses
        The marginal's probability of each bin.
    ratios
        (component, bin): the bin's probability over its mass, with a last bin of 1 for `NO_BIN`.
    """

    clusters: Ints
    state_of: Ints
    masses: Floats
    ratios: np.ndarray
    log_ratios: np.ndarray


class Predictive:
    """The states of a fit, ready for queries. Columns are in the sampler's order."""

    def __init__(self, marginals: Sequence[Marginal], states: Sequence[State]) -> None:
        self.marginals, self.states = marginals, states
        # Each state ends with a view of one cluster, for the columns that are in no view.
        weights = [
            view[view > 0] for state in states for view in (*state.cluster_weights, np.ones(1))
        ]
        sizes = [
            np.append(state.cluster_sizes[state.cluster_weights > 0], np.inf) for state in states
        ]
        self.weights, self.sizes = np.concatenate(weights), np.concatenate(sizes)
        self.first_cluster = np.cumsum([0] + [len(view) for view in weights])
        self.first_view = np.cumsum([0] + [len(state.cluster_weights) + 1 for state in states])
        n_slots = [0 if m.code_of_bin is None else m.code_of_bin.max() + 2 for m in marginals]
        self._first_slot = np.cumsum([0, *n_slots])
        self._mixtures: dict[int, Mixture] = {}

    def condition(self, bins: Ints, least_size: int = 0) -> tuple[np.ndarray, Floats]:
        """Return P[cluster | row], and each state's log density of the row over its marginals'.

        `bins` is (column, row). Clusters with fewer rows than `least_size` all but drop out.
        """
        penalties = _SMALL_CLUSTER_PENALTY * (self.sizes < least_size)
        log_weights = (np.log(self.weights) - penalties).astype(np.float32)
        odds = np.repeat(log_weights[:, None], bins.shape[1], axis=1)
        for column in np.flatnonzero((bins != NO_BIN).any(axis=1)).tolist():
            mixture = self.mixture(column)
            add_looked_up(
                odds, mixture.clusters, mixture.log_ratios, _unsigned(bins[column], mixture)
            )
        log_totals = np.empty((len(self.first_cluster) - 1, bins.shape[1]))
        for index, view in enumerate(np.split(odds, self.first_cluster[1:-1])):
            peak = view.max(axis=0)
            np.exp(np.maximum(view - peak, _LEAST_LOG_MEMBERSHIP), out=view)
            total = view.sum(axis=0)
            view /= total
            log_totals[index] = peak + np.log(total, dtype=float)
        return odds, np.add.reduceat(log_totals, self.first_view[:-1])

    def distributions(self, column: int, memberships: np.ndarray, rows: Ints) -> Floats:
        """Return (row, bin): the distribution of a cell that the memberships did not see."""
        mixture = self.mixture(column)
        weights = memberships.take(mixture.clusters[:, None] * memberships.shape[1] + rows)
        chances = (weights.T @ mixture.ratios[:, :-1]) * mixture.masses
        return chances / chances.sum(axis=1, keepdims=True)

    def ratios_given_rest(self, column: int, memberships: np.ndarray, bins: Ints) -> Floats:
        """Return P[a cell's bin | the rest of its row] over the bin's mass.

        Dividing the memberships by the cell's own likelihood takes it out of them.
        """
        mixture = self.mixture(column)
        totals, bins = np.zeros((len(self.states), len(bins)), np.float32), _unsigned(bins, mixture)
        sum_looked_up(
            memberships, mixture.clusters, 1 / mixture.ratios, bins, mixture.state_of, totals
        )
        return (1 / totals).sum(axis=0, dtype=float) / len(totals)

    def view_in(self, state: int, column: int) -> int:
        """Return the number, among all states' views, of a column's view in one state."""
        view = self.states[state].view_of_column[column]
        return int(
            self.first_view[state + 1] - 1 if view == NO_VIEW else self.first_view[state] + view
        )

    def mixture(self, column: int) -> Mixture:
        if column not in self._mixtures:
            self._mixtures[column] = self._build(column)
        return self._mixtures[column]

    def _build(self, column: int) -> Mixture:
        marginal = self.marginals[column]
        views = np.array([self.view_in(state, column) for state in range(len(self.states))])
        starts, ends = self.first_cluster[views], self.first_cluster[views + 1]
        clusters = np.concatenate([np.arange(*span) for span in zip(starts, ends, strict=True)])
        state_of = np.repeat(np.arange(len(views)), ends - starts)
        in_state = (state_of == np.arange(len(views))[:, None]).astype(np.float32)

        slots = slice(self._first_slot[column] + 1, self._first_slot[column + 1])
        tallies = np.concatenate(
            [
                (state.moments[column] if marginal.code_of_bin is None else state.counts[slots].T)[
                    :n
                ]
                for state, n in zip(self.states, ends - starts, strict=True)
            ]
        )
        widths = np.array([state.widths[column] for state in self.states])[state_of, None]
        masses = marginal.masses()
        if marginal.code_of_bin is None:
            ratios = _number_ratios(tallies, widths, masses)
        else:
            ratios = _label_ratios(tallies, widths, marginal)
        ratios[np.isinf(self.sizes[clusters])] = 1
        ratios = np.maximum(ratios, _LEAST_RATIO).astype(np.float32)

        # Scale so that each cluster sums to 1, and each state's clusters add up to the marginal.
        shares, small_masses = (
            in_state * self.weights[clusters].astype(np.float32),
            masses.astype(np.float32),
        )
        for _ in range(_CALIBRATION_STEPS):
            ratios /= (shares @ ratios)[state_of]
            ratios /= (ratios @ small_masses)[:, None]
        if isinstance(marginal, LabelMarginal):
            ratios[:, -1] = 1  # A label that was never seen says nothing of the cluster.
            ratios[:, :-1] *= ((1 - masses[-1]) / (ratios[:, :-1] @ masses[:-1]))[:, None]
        ratios = np.ascontiguousarray(np.column_stack([ratios, np.ones(len(ratios), np.float32)]))
        return Mixture(clusters, state_of, masses, ratios, np.log(ratios))


def _unsigned(bins: Ints, mixture: Mixture) -> np.ndarray:
    """Number `NO_BIN` as the last bin, which spares the kernels a test for each cell."""
    return np.where(bins == NO_BIN, len(mixture.masses), bins).astype(np.uint32)


def _number_ratios(moments: Floats, widths: Ints, masses: Floats) -> Floats:
    """Integrate each cluster's Student t over the bins' intervals of normal scores.

    Wallace's (1959) transformation stands in for the t distribution function, which is 20× slower.
    """
    count, total, squares = moments.T[:, :, None]
    kappa, freedom = KAPPAS[widths] + count, 2 * SHAPE + count
    mean = total / kappa
    spread = (2 * RATES[widths] + squares - mean * total) * (kappa + 1) / kappa
    distance = ndtri(np.cumsum(masses)[:-1]) - mean
    normal = np.sqrt(freedom * np.log1p(distance**2 / spread)) * (
        (8 * freedom + 1) / (8 * freedom + 3)
    )
    return np.diff(ndtr(np.copysign(normal, distance)), axis=1, prepend=0, append=1) / masses


def _label_ratios(counts: np.ndarray, widths: Ints, marginal: Marginal) -> Floats:
    mass = DIRICHLET_MASSES[widths]
    ratios = (counts / code_shares(marginal) + mass) / (counts.sum(axis=1, keepdims=True) + mass)
    return ratios[:, marginal.code_of_bin]
