"""Drive the sampler's kernels one move at a time, on states in the naive oracle's form."""

from itertools import combinations

import numpy as np

from crossgrain.crosscat.sampler.column_moves import move_columns
from crossgrain.crosscat.sampler.row_moves import move_rows
from crossgrain.crosscat.sampler.state import (
    Hints,
    copy_chain,
    make_chain,
    make_data,
    make_prior,
    make_scratch,
    make_stats,
)
from crossgrain.crosscat.sampler.sweeps import sweep
from crossgrain.crosscat.sampler.view_moves import Effort, move_views
from tests.naive.crosscat import Labels


class Rig:
    """The hints are arbitrary, because the posterior must not depend on them."""

    def __init__(self, columns):
        numeric = [column for column in columns if not isinstance(column, Labels)]
        labelled = columns[len(numeric) :]
        self.n_rows = n_rows = len(numeric[0] if numeric else labelled[0].codes)
        self.n_columns = size = len(columns)
        self.data = make_data(
            np.array(numeric, np.float32).reshape(-1, n_rows, 2),
            np.array([column.codes for column in labelled], np.uint8).reshape(-1, n_rows),
            [column.shares for column in labelled],
        )
        strength = np.random.default_rng(0).uniform(0, 0.01, (size, size))
        strength[0, 2:] = strength[2:, 0] = 0
        neighbours = (np.arange(size)[:, None] + 1) % size
        strength[np.arange(0, size - 1, 2), np.arange(1, size, 2)] += 0.04
        triples = np.array(list(combinations(range(size), 3)), np.int64).reshape(-1, 3)
        self.hints = Hints((strength + strength.T).astype(np.float32), neighbours, triples)
        self.prior, self.stats = make_prior(n_rows, size), make_stats(self.data)
        self.scratch = make_scratch(n_rows, size)
        self.chain = copy_chain(make_chain(np.arange(size), seed=1), n_rows)

    @property
    def state(self):
        views = []
        for view in np.flatnonzero(self.chain.view_sizes):
            columns = np.flatnonzero(self.chain.view_of_column == view).tolist()
            views.append((tuple(columns), tuple(self.chain.cluster_of_row[view].tolist())))
        return tuple(sorted(views))

    @state.setter
    def state(self, views):
        chain = self.chain
        chain.view_of_column[:], chain.view_sizes[:] = -1, 0
        for view, (columns, clusters) in enumerate(views):
            chain.view_of_column[list(columns)], chain.view_sizes[view] = view, len(columns)
            chain.cluster_of_row[view], chain.n_clusters[view] = clusters, max(clusters) + 1

    def _arguments(self):
        return self.data, self.prior, self.hints, self.chain, self.stats, self.scratch

    def row_gibbs(self):
        move_rows(*self._arguments(), self.n_rows, 0)

    def row_split_merge(self):
        move_rows(*self._arguments(), 0, 5)

    def column_gibbs(self):
        move_columns(*self._arguments())

    def view_pairing(self, n_proposals=60):
        move_views(*self._arguments(), Effort(pairing=n_proposals), False)

    def view_tripling(self):
        move_views(*self._arguments(), Effort(tripling=41), False)

    def view_gathering(self):
        move_views(*self._arguments(), Effort(gathering=60), False)

    def view_keeping(self):
        move_views(*self._arguments(), Effort(keeping=60), False)

    def view_regrowing(self):
        move_views(*self._arguments(), Effort(regrowing=100), False)

    def sweep(self):
        """The very sweep of a fit."""
        sweep(self._arguments(), searching=False)

    def draw_widths(self):
        """A sweep ends with the widths summed out, and the next begins with this."""
        move_rows(*self._arguments(), 0, 0)

    def biased_sweep(self):
        """A plausible mistake: the effort spent on a move depends on the state."""
        self.view_pairing(60 if self.chain.view_sizes.any() else 15)
        self.column_gibbs()
        self.row_gibbs()

    def favour_clusters(self, log_factor):
        """Another: a wrong weight for each new cluster."""
        bias = log_factor * np.arange(len(self.prior.clusters))
        self.prior = self.prior._replace(clusters=self.prior.clusters + bias)
