"""Build the joint model: choose its mixtures, fit them, and weigh them on held-out rows."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import compress
from typing import Literal, NamedTuple

import numpy as np
from scipy.cluster.hierarchy import leaves_list, linkage
from scipy.spatial.distance import squareform

from crossgrain.core.arrays import Floats, Ints
from crossgrain.core.progress import stage
from crossgrain.core.seeds import Seed, seed_sequence
from crossgrain.core.workers import Workers
from crossgrain.crosscat.model.em import (
    CorrelatedView,
    Grouping,
    KeyedView,
    LocalView,
    Tabulator,
    group_bins,
)
from crossgrain.crosscat.model.forecast import Forecaster, pool
from crossgrain.crosscat.model.joint import TAIL, Cells, Joint
from crossgrain.crosscat.model.leaves import grow_leaves
from crossgrain.crosscat.model.marginals import NO_BIN, LabelMarginal, Marginal
from crossgrain.crosscat.model.mixture import Mixture, Rows
from crossgrain.crosscat.model.scales import make_scales
from crossgrain.crosscat.model.stacking import calibrated, interval_tail, stack, weigh_states
from crossgrain.crosscat.query.draws import draw_missing
from crossgrain.crosscat.query.queries import block_rows, condition_states

# A fifth of the rows are held out, up to a limit. Forecasts are calibrated on those and some more.
_MOST_HELD_OUT, _ALSO_CHECKED = 1_000, 400
_BLOCK_COLUMNS = 128
_NEIGHBOURS, _MOST_LOCAL_CLUSTERS = (4, 7, 12, 22), 80
_MOST_COARSE_CLUSTERS, _TIMES_FINER, _MOST_FINE_CLUSTERS = 8, 4, 20
# Steps of EM before the views are weighed, and after, when the held-out rows have joined.
_LOCAL_STEPS, _CORRELATED_STEPS, _LAST_STEPS = 3, 7, 2
_FIRST_ROWS = 2_500
_LEAST_KEYS = 12
_N_SWEEPS = 1
_MOST_IN_LEAVES = 8_000
_CELLS_WORTH_THREADS = 100_000
_ROWS_PER_TASK = 1_500
# The degrees of freedom on each of a number's two scales: its values, and its normal scores.
_SCALES = (8.0, 30.0)


class _Plan(NamedTuple):
    """A correlated view of a block. `lines` has each correlated column's coordinates.

    The coarse views model whole rows, and the others only forecast. A linear view has one cluster
    and indicators for labels, which in the others are independent inside a cluster.
    """

    kind: Literal["coarse", "fine", "linear"]
    scale: int
    lines: dict[int, Ints]
    tabulated: Ints
    n_clusters: int


class _Fitted(NamedTuple):
    """A correlated view before the held-out rows joined, and after."""

    early: Mixture
    final: Mixture


class _Columns(NamedTuple):
    """Columns to learn to forecast, with their block's correlated views of the fitted rows."""

    columns: Ints
    views: list[Mixture]
    seeds: list[np.random.SeedSequence]


class _Learned(NamedTuple):
    """A column's share and gains in each correlated view, its own views, and its `Joint.tails`."""

    shares: Floats
    gains: list[Floats]
    views: list[Mixture]
    tail: float


class _Training(NamedTuple):
    """The rows, in random order. Those from `n_fitted` on are held out until all is weighed."""

    joint: Joint
    cells: Cells
    rows: Rows
    groupings: list[Grouping]
    information: np.ndarray
    n_fitted: int

    @property
    def n_rows(self) -> int:
        return self.rows.bins.shape[1]

    def checked(self) -> tuple[Cells, Rows]:
        """The held-out rows, after some others."""
        own = slice(max(self.n_fitted - _ALSO_CHECKED, 0), None)
        rows = Rows(self.rows.bins[:, own].copy(), self.rows.points[:, own])
        return [cells[own] for cells in self.cells], rows


def learn_joint(
    marginals: tuple[Marginal, ...],
    cells: Cells,
    information: np.ndarray,
    sampled: Joint | None,
    forecasts: bool,
    seed: Seed,
    n_jobs: int | None,
) -> Joint:
    """Fit the model to the rows. The states of `sampled` compete with the new ones."""
    blocks, root = _blocks(information), seed_sequence(seed)
    shuffler = np.random.default_rng(root)
    order = shuffler.permutation(n_rows := len(cells[0]))
    cells, tails = [column[order] for column in cells], np.full(len(cells), TAIL)
    joint = Joint(marginals, make_scales(marginals, blocks), (), (), np.empty(0), tails, _N_SWEEPS)
    n_fitted = n_rows - forecasts * min(n_rows // 5, _MOST_HELD_OUT)
    groupings = list(map(group_bins, marginals))
    training = _Training(joint, cells, joint.encode(cells), groupings, information, n_fitted)
    mixtures, coarse = [], []
    with (
        stage("Fitting the joint model", len(blocks)) as advance,
        Workers(training, n_jobs if n_rows * len(cells) > _CELLS_WORTH_THREADS else 1) as workers,
    ):
        for block in blocks:
            plans = [p for p in _plan_views(training, block) if forecasts or p.kind == "coarse"]
            fits = workers.map(_fit_correlated, zip(plans, root.spawn(len(plans)), strict=True))
            if plans[0].kind == "fine" and not _is_better(training, fits[0].early, fits[1].early):
                del plans[0], fits[0]
            views = [fit.final for fit in fits]
            if forecasts:
                learned = _learn_block(workers, block, [fit.early for fit in fits], root)
                views = [_with_targets(v, index, block, learned) for index, v in enumerate(views)]
                mixtures += [view for each in learned for view in each.views]
                mixtures += [view for view in views if len(view.targets)]
                tails[block] = [each.tail for each in learned]
            coarse.append(
                [v for v, plan in zip(views, plans, strict=True) if plan.kind == "coarse"]
            )
            advance()

        states = list(zip(*coarse, strict=True))
        if sampled is not None:
            unused = [
                replace(m, targets=m.targets[:0], shares=m.shares[:0]) for m in sampled.mixtures
            ]
            states += [tuple(unused[index] for index in state) for state in sampled.states]
        rivals = _assembled(joint, [], states, np.ones(len(states)))
        weights = weigh_states(condition_states(rivals, *training.checked())[1])
        joint = _assembled(joint, mixtures, list(compress(states, weights)), weights[weights > 0])
        return joint if sampled is None else _with_leaves(joint, cells, blocks, shuffler)


def _with_leaves(
    joint: Joint, cells: Cells, blocks: list[Ints], random: np.random.Generator
) -> Joint:
    """Complete the leading rows by draws, and grow the finest clusters on them."""
    cells, step, bins = [column[:_MOST_IN_LEAVES] for column in cells], block_rows(joint), []
    for start in range(0, len(cells[0]), step):
        drawn = draw_missing(joint, [column[start : start + step] for column in cells], 1, random)
        bins.append(joint.encode(drawn).bins)
    return replace(joint, leaves=grow_leaves(joint.marginals, np.hstack(bins), blocks, random))


def _assembled(
    joint: Joint, mixtures: list[Mixture], states: list[tuple[Mixture, ...]], weights: Floats
) -> Joint:
    every = dict.fromkeys([*mixtures, *(view for state in states for view in state)])
    places = {mixture: place for place, mixture in enumerate(every)}
    members = tuple(np.array([places[view] for view in state]) for state in states)
    return replace(joint, mixtures=tuple(every), states=members, state_weights=weights)


def _plan_views(training: _Training, block: Ints) -> Iterator[_Plan]:
    """Yield a block's correlated views. A fine one comes first, and then its coarse rival."""
    joint, first = training.joint, training.joint.first_coordinate
    is_scaled = np.array([joint.marginals[column].is_scaled for column in block])
    size = int(
        np.clip(0.6 * np.sqrt(training.n_rows / (is_scaled.sum() + 4)), 1, _MOST_COARSE_CLUSTERS)
    )
    labels = {c: np.arange(*first[c : c + 2]) for c in block[~is_scaled] if len(joint.scales[c])}
    for scale in range(len(_SCALES)):
        numbers = {column: first[column : column + 1] + scale for column in block[is_scaled]}
        if numbers and not scale:
            n_fine = min(_TIMES_FINER * size, _MOST_FINE_CLUSTERS)
            yield _Plan("fine", scale, numbers, block[~is_scaled], n_fine)
        yield _Plan("coarse", scale, numbers, block[~is_scaled], size)
        if (labels and not scale) or (numbers and (labels or size > 1)):
            yield _Plan("linear", scale, numbers | labels, block[:0], 1)


def _fit_correlated(training: _Training, task: tuple[_Plan, np.random.SeedSequence]) -> _Fitted:
    plan, random = task[0], np.random.default_rng(task[1])
    tabulator = Tabulator(training.groupings, plan.tabulated)
    shape = plan.lines, plan.n_clusters, _SCALES[plan.scale]
    view = CorrelatedView(training.joint, training.rows, tabulator, *shape, random)
    early = _first_fit(view, training.n_fitted, _CORRELATED_STEPS)
    return _Fitted(
        early, _last_fit(view, training) if training.n_fitted < training.n_rows else early
    )


def _is_better(training: _Training, view: Mixture, rival: Mixture) -> bool:
    """Whether most held-out rows are likelier under the view."""
    held_out = np.arange(training.n_fitted, training.n_rows)
    own, other = (each.condition(training.rows, held_out).log_density for each in (view, rival))
    return bool(2 * np.count_nonzero(own > other) > len(held_out))


def _learn_block(
    workers: Workers[_Training], block: Ints, views: list[Mixture], root: np.random.SeedSequence
) -> list[_Learned]:
    # Each task conditions the correlated views anew, which only a long table's columns outweigh.
    parts = np.array_split(block, np.clip(workers.shared.n_rows // _ROWS_PER_TASK, 2, 8))
    tasks = [_Columns(part, views, root.spawn(len(part))) for part in parts]
    return [each for part in workers.map(_learn_columns, tasks) for each in part]


def _learn_columns(training: _Training, task: _Columns) -> list[_Learned]:
    """Fit each column's own views, and weigh them against the correlated ones on held-out rows."""
    cells, checked = training.checked()
    forecaster, learned = Forecaster(training.joint, checked, leave_out=True), []
    first_held_out = checked.bins.shape[1] - (training.n_rows - training.n_fitted)
    for column, seed in zip(task.columns.tolist(), task.seeds, strict=True):
        known = np.flatnonzero(checked.bins[column] != NO_BIN)
        held_out = known[known >= first_held_out]
        able = [index for index, view in enumerate(task.views) if column in view.columns]
        rivals, gains = [], [np.empty(0)] * len(task.views)
        for index in able:
            forecast = forecaster.forecast(column, known, [(task.views[index], 1.0)])
            forecast, gains[index] = calibrated(forecast, checked.bins[column, known])
            rivals.append(forecast.take(known >= first_held_out))
        families = _own_views(training, column, np.random.default_rng(seed))
        for family in families:
            members = [(_first_fit(view, training.n_fitted, _LOCAL_STEPS), 1.0) for view in family]
            rivals.append(forecaster.forecast(column, held_out, members))
        weights, shares = stack(rivals, checked.bins[column, held_out]), np.zeros(len(task.views))
        shares[able] = weights[: len(able)]
        views = [
            replace(_last_fit(view, training), shares=np.array([weight / len(family)]))
            for family, weight in zip(families, weights[len(able) :], strict=True)
            for view in family
            if weight
        ]
        truths = cells[column][held_out]
        learned.append(_Learned(shares, gains, views, interval_tail(pool(rivals, weights), truths)))
    return learned


def _with_targets(view: Mixture, index: int, block: Ints, learned: list[_Learned]) -> Mixture:
    """Give a block's correlated view what its columns have learned of it."""
    shares, shape = np.array([each.shares[index] for each in learned]), view.ellipsoids
    if shape is not None:
        shape = replace(shape, gains=shape.gains.copy())
        for column, each in zip(block.tolist(), learned, strict=True):
            if len(own := each.gains[index]):
                shape.gains[shape.place_of[column], : len(own)] = own
    return replace(view, ellipsoids=shape, targets=block[shares > 0], shares=shares[shares > 0])


def _first_fit(view: LocalView | KeyedView | CorrelatedView, n_rows: int, n_steps: int) -> Mixture:
    """A long table's first steps need few of its rows."""
    if n_rows <= _FIRST_ROWS:
        return view.fit(n_rows, n_steps)
    view.fit(_FIRST_ROWS, n_steps - 1)
    return view.fit(n_rows, 1)


def _last_fit(view: LocalView | KeyedView | CorrelatedView, training: _Training) -> Mixture:
    return view.fit(training.n_rows, _LAST_STEPS if training.n_rows < 2 * _FIRST_ROWS else 1)


def _own_views(
    training: _Training, column: int, random: np.random.Generator
) -> list[list[LocalView | KeyedView]]:
    """Return the families of views that forecast this column alone. Each family gets one weight."""
    joint, _, rows, groupings, information, n_fitted = training
    bins, marginal = rows.bins[column, :n_fitted], joint.marginals[column]
    known = np.flatnonzero(bins != NO_BIN)
    n_clusters = int(np.clip(1.4 * np.sqrt(len(known)), 1, _MOST_LOCAL_CLUSTERS))
    families: list[list[LocalView | KeyedView]] = [[]]
    # With many rows a view varies little, and two are as good as four.
    sizes = _NEIGHBOURS if training.n_rows < 2 * _FIRST_ROWS else _NEIGHBOURS[1::2]
    for size in sizes if len(groupings) <= 2 * _BLOCK_COLUMNS else _NEIGHBOURS[1:2]:
        tabulator = Tabulator(groupings, _neighbours(information, column, size, random))
        families[0].append(
            LocalView(rows, tabulator, random.choice(known if len(known) else 1, n_clusters))
        )
    is_key = marginal.counts > 1
    if not isinstance(marginal, LabelMarginal):
        is_key &= marginal.lowest == marginal.highest
    if is_key.sum() >= _LEAST_KEYS and is_key[bins[known]].sum() > len(known) / 2:
        columns = _neighbours(information, column, _NEIGHBOURS[1], random)
        families.append([KeyedView(joint, rows, groupings, columns)])
    return families


def _neighbours(
    information: np.ndarray, column: int, size: int, random: np.random.Generator
) -> Ints:
    """Return a column, and others drawn for saying much of it and little of each other."""
    odds = np.log(information[column] + 1e-5) + random.gumbel(size=len(information)) / 2
    chosen, overlap = [column], np.zeros(len(odds))
    for _ in range(min(size, len(odds) - 1)):
        odds[chosen[-1]] = -np.inf
        chosen.append(int((odds - 2 * overlap).argmax()))
        np.maximum(overlap, information[chosen[-1]], out=overlap)
    return np.array(chosen)


def _blocks(information: np.ndarray) -> list[Ints]:
    """Part a wide table's columns into blocks of related ones, each with its own covariances."""
    n_blocks = -(-len(information) // _BLOCK_COLUMNS)
    if n_blocks == 1 or not information.any():
        return np.array_split(np.arange(len(information)), n_blocks)
    distances = np.exp(-squareform(information, checks=False).astype(float))
    order = leaves_list(linkage(distances, "average")).astype(np.int64)
    return [np.sort(block) for block in np.array_split(order, n_blocks)]
