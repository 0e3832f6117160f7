"""The joint model: mixtures over overlapping sets of columns. docs/methods/joint.md has the method.

A cell's forecast pools the mixtures that hold its column. A whole row's distribution averages
states, each of which is a product of mixtures that part the columns between them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from crossgrain.core.arrays import Floats, Ints
from crossgrain.core.records import require, require_indices, require_shape, saved
from crossgrain.crosscat.model.leaves import Leaves
from crossgrain.crosscat.model.marginals import NO_BIN, Marginal, NumberMarginal
from crossgrain.crosscat.model.mixture import Mixture, Rows

Cells = Sequence[np.ndarray]

TAIL = 0.05
_FURTHEST = 1e6


@saved("joint model")
@dataclass(frozen=True, eq=False)
class Joint:
    """A distribution over rows. Columns are in the order of `marginals`.

    Attributes
    ----------
    scales
        Each column's coordinates: (coordinate, edge) for a number, which is linear between its
        marginal's edges, or (indicator, bin) for a column that is modelled as labels.
    states
        The mixtures of each state, and `state_weights` its relative weight.
    tails
        The share of a column's forecasts that a 90% interval leaves out on each side.
    n_sweeps
        How often a drawn row's cells are drawn again, each from its forecast.
    leaves
        What draws rows of which little is given. Without them the states do.
    """

    marginals: tuple[Marginal, ...]
    scales: tuple[Floats, ...]
    mixtures: tuple[Mixture, ...]
    states: tuple[Ints, ...]
    state_weights: Floats
    tails: Floats
    n_sweeps: int
    leaves: Leaves | None = None

    def check_loaded(self) -> None:
        n_columns, starts = len(self.marginals), self.first_coordinate
        require(len(self.scales) == n_columns and 0 <= self.n_sweeps <= 100, "scales")
        n_bins = np.array([len(marginal.masses) for marginal in self.marginals])
        for marginal, scale in zip(self.marginals, self.scales, strict=True):
            require_shape(scale, (None, len(marginal.masses) - marginal.is_scaled), "scales")
            require(np.isfinite(scale).all(), "scales")
        for mixture in self.mixtures:
            require_indices(mixture.columns, n_columns, "columns of a mixture")
            tables, shape = mixture.tables, mixture.ellipsoids
            require((np.diff(tables.starts) == n_bins[tables.columns] + 1).all(), "slots")
            if shape is not None:
                owners = np.searchsorted(starts, shape.coordinates, side="right") - 1
                require((owners == np.repeat(shape.columns, np.diff(shape.starts))).all(), "owners")
                require(shape.gains.shape[1] >= n_bins[shape.columns].max(), "gains")
        require_shape(self.tails, (n_columns,), "tails")
        require(((self.tails > 0) & (self.tails < 0.5)).all(), "tails")
        require(all(self.members), "targets")
        if self.leaves is not None:
            self.leaves.check_against(self.marginals)
        require_shape(self.state_weights, (len(self.states),), "state_weights")
        require(self.states and (self.state_weights > 0).all(), "state_weights")
        for state in self.states:
            require_indices(state, len(self.mixtures), "states")
            require(len(state), "states")
            covered = np.concatenate([self.mixtures[index].columns for index in state])
            require(sorted(covered) == list(range(n_columns)), "states")

    @cached_property
    def first_coordinate(self) -> Ints:
        return np.cumsum([0, *map(len, self.scales)])

    @cached_property
    def members(self) -> list[list[tuple[Mixture, float]]]:
        """For each column, the mixtures that forecast it, with their shares."""
        members: list[list[tuple[Mixture, float]]] = [[] for _ in self.marginals]
        for mixture in self.mixtures:
            for column, share in zip(mixture.targets, mixture.shares.tolist(), strict=True):
                members[column].append((mixture, share))
        return members

    @cached_property
    def state_members(self) -> list[list[tuple[Mixture, float]]]:
        """For each column, its mixture in each state, with the state's weight."""
        members: list[list[tuple[Mixture, float]]] = [[] for _ in self.marginals]
        for state, weight in zip(self.states, self.state_weights.tolist(), strict=True):
            for mixture in (self.mixtures[index] for index in state):
                for column in mixture.columns:
                    members[column].append((mixture, weight))
        return members

    def encode(self, cells: Cells) -> Rows:
        shapes = [(n, len(cells[0])) for n in (len(cells), self.first_coordinate[-1])]
        rows = Rows(np.empty(shapes[0], np.int64), np.empty(shapes[1]))
        for column, values in enumerate(cells):
            self.put(rows, column, slice(None), values)
        return rows

    def put(self, rows: Rows, column: int, chosen: Ints | slice, cells: np.ndarray) -> None:
        """Encode some cells of a column into `rows`."""
        marginal, scale = self.marginals[column], self.scales[column]
        bins = rows.bins[column, chosen] = marginal.bins_of(cells)
        lines = rows.points[self.first_coordinate[column] : self.first_coordinate[column + 1]]
        if not len(scale):
            return
        if isinstance(marginal, NumberMarginal) and marginal.is_scaled:
            starts, widths = _pieces(marginal.edges)
            along = (cells - starts[bins]) / widths[bins]
            for line, (starts, widths) in zip(lines, map(_pieces, scale), strict=True):
                line[chosen] = (starts[bins] + along * widths[bins]).clip(-_FURTHEST, _FURTHEST)
        else:
            is_silent = (bins == NO_BIN) | (marginal.counts[bins] == 0)
            lines[:, chosen] = np.where(is_silent, np.nan, scale[:, bins])

    def knots(self, column: int, coordinate: int) -> Floats:
        """Return one of a number's coordinates at each edge of its marginal."""
        return self.scales[column][coordinate - self.first_coordinate[column]]

    def hide(self, rows: Rows, column: int, chosen: Ints) -> None:
        rows.bins[column, chosen] = NO_BIN
        rows.points[slice(*self.first_coordinate[column : column + 2]), chosen] = np.nan


def _pieces(edges: Floats) -> tuple[Floats, Floats]:
    """Each bin's start and width. The outer bins continue the line through the outer edges."""
    span = [edges[-1] - edges[0]]
    return np.concatenate([edges[:1], edges]), np.concatenate([span, edges[1:] - edges[:-1], span])
