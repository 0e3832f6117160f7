"""Build the joint model: choose its mixtures, fit them, and weigh them on held-out rows."""

from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import leaves_list, linkage
from scipy.spatial.distance import squareform

from crossgrain.core.arrays import Floats, Ints
from crossgrain.core.progress import stage
from crossgrain.core.seeds import Seed, seed_sequence
from crossgrain.core.workers import Workers, one_blas_thread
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

# The held-out rows are the last of those on which forecasts are calibrated.
_MOST_HELD_OUT, _MOST_CHECKED = 500, 800
_BLOCK_COLUMNS = 128
_NEIGHBOURS, _MOST_LOCAL_CLUSTERS = (4, 6, 8, 12), 80
# Steps of EM before the views are weighed, and after, when the held-out rows have joined.
_LOCAL_STEPS, _CORRELATED_STEPS, _LAST_STEPS = 3, 7, 2
_FIRST_ROWS = 2_500
_LEAST_KEYS = 12
_N_SWEEPS = 1
_MOST_IN_LEAVES = 8_000
_CELLS_WORTH_THREADS = 100_000
# The degrees of freedom on each of a number's two scales: its values, and its normal scores.
_SCALES = (8.0, 30.0)


class _Block(NamedTuple):
    columns: Ints
    seed: np.random.SeedSequence


class _Learned(NamedTuple):
    """A block's view in each state, the other mixtures that forecast it, and its columns' tails."""

    views: list[Mixture]
    others: list[Mixture]
    tails: Floats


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


def learn_joint(
    marginals: tuple[Marginal, ...],
    cells: Cells,
    information: np.ndarray,
    sampled: Joint | None,
    forecasts: bool,
    seed: Seed,
    n_jobs: int | None,
) -> Joint:
    """Fit the model to the rows.

    The states of `sampled` compete with the new ones to model whole rows.
    """
    blocks, root = _blocks(information), seed_sequence(seed)
    shuffler = np.random.default_rng(root)
    order = shuffler.permutation(n_rows := len(cells[0]))
    cells, nothing = [column[order] for column in cells], np.empty(0)
    joint = Joint(marginals, make_scales(marginals, blocks), (), (), nothing, nothing, _N_SWEEPS)
    rows = joint.encode(cells)
    groupings = list(map(group_bins, marginals, rows.bins))
    n_fitted = n_rows - min(n_rows // 5, _MOST_HELD_OUT)
    training = _Training(joint, cells, rows, groupings, information, n_fitted)
    is_large = len(blocks) > 1 and n_rows * len(cells) > _CELLS_WORTH_THREADS
    tasks = list(map(_Block, blocks, root.spawn(len(blocks))))
    with (
        stage("Fitting the joint model", len(tasks)) as advance,
        Workers(training, n_jobs if is_large else 1) as workers,
    ):
        fitted = workers.map(_learn_block if forecasts else _learn_states, tasks, advance)

    mixtures = [mixture for block in fitted for mixture in block.others]
    states = list(zip(*(block.views for block in fitted), strict=True))
    tails = np.concatenate([block.tails for block in fitted])[np.argsort(np.concatenate(blocks))]
    joint = replace(joint, tails=tails)
    if sampled is not None:
        unused = [replace(m, targets=m.targets[:0], shares=m.shares[:0]) for m in sampled.mixtures]
        states += [tuple(unused[index] for index in state) for state in sampled.states]
    checked = [column[-_MOST_CHECKED:] for column in cells]
    with one_blas_thread():
        rivals = _assembled(joint, [], states, np.ones(len(states)))
        weights = weigh_states(condition_states(rivals, checked, joint.encode(checked))[1])
        mixtures += [view for state in states for view in state if len(view.targets)]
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


def _learn_states(training: _Training, task: _Block) -> _Learned:
    """Fit only what models whole rows."""
    views = _correlated_views(training, task.columns, np.random.default_rng(task.seed), False)
    fitted = [_first_fit(view, training.n_rows, _CORRELATED_STEPS) for view in views]
    return _Learned(fitted, [], np.full(len(task.columns), TAIL))


def _learn_block(training: _Training, task: _Block) -> _Learned:
    """Fit the views, weigh them for each column, and let those that count see all the rows."""
    block, generator = task.columns, np.random.default_rng(task.seed)
    joint, rows, n_rows = training.joint, training.rows, training.n_rows
    views = [
        v for linear in (False, True) for v in _correlated_views(training, block, generator, linear)
    ]
    mixtures = [_first_fit(view, training.n_fitted, _CORRELATED_STEPS) for view in views]
    checked = Rows(rows.bins[:, -_MOST_CHECKED:], rows.points[:, -_MOST_CHECKED:])
    forecaster = Forecaster(joint, checked, leave_out=True)
    first_held_out = checked.bins.shape[1] - (n_rows - training.n_fitted)

    n_last = _LAST_STEPS if n_rows < 2 * _FIRST_ROWS else 1
    shares, others = np.zeros((len(views), len(block))), []
    tails = np.empty(len(block))
    for place, column in enumerate(block.tolist()):
        known = np.flatnonzero(checked.bins[column] != NO_BIN)
        held_out = known[known >= first_held_out]
        families = _own_views(training, column, generator)
        able = [index for index, mixture in enumerate(mixtures) if column in mixture.columns]
        rivals = [calibrated(forecaster, column, known, mixtures[index]) for index in able]
        rivals = [forecast.take(known >= first_held_out) for forecast in rivals]
        for family in families:
            members = [(_first_fit(view, training.n_fitted, _LOCAL_STEPS), 1.0) for view in family]
            rivals.append(forecaster.forecast(column, held_out, members))
        weights = stack(rivals, checked.bins[column, held_out])
        truths = training.cells[column][-_MOST_CHECKED:][held_out]
        tails[place] = interval_tail(pool(rivals, weights), truths)
        shares[able, place] = weights[: len(able)]
        for family, weight in zip(families, weights[len(able) :], strict=True):
            share = np.array([weight / len(family)])
            others += [replace(view.fit(n_rows, n_last), shares=share) for view in family if weight]
    mixtures = [
        replace(view.fit(n_rows, n_last), targets=block[own > 0], shares=own[own > 0])
        for view, own in zip(views, shares, strict=True)
    ]
    others += [mixture for mixture in mixtures[len(_SCALES) :] if len(mixture.targets)]
    return _Learned(mixtures[: len(_SCALES)], others, tails)


def _first_fit(view: LocalView | KeyedView | CorrelatedView, n_rows: int, n_steps: int) -> Mixture:
    """A long table's first steps need few of its rows."""
    view.fit(min(n_rows, _FIRST_ROWS), n_steps - 1)
    return view.fit(n_rows, 1)


def _correlated_views(
    training: _Training, block: Ints, random: np.random.Generator, linear: bool
) -> list[CorrelatedView]:
    """Return a view of the whole block on each scale.

    A `linear` one has one cluster and indicators for labels, which gives forecasts but no density.
    In the others, labels are independent inside a cluster.
    """
    joint, first = training.joint, training.joint.first_coordinate
    is_scaled = np.array([joint.marginals[column].is_scaled for column in block])
    n_clusters = int(np.clip(np.sqrt(training.n_rows / (is_scaled.sum() + 4)) * 0.6, 1, 8))
    labels = {c: np.arange(first[c], first[c + 1]) for c in block[~is_scaled] if linear}
    labels = {column: lines for column, lines in labels.items() if len(lines)}
    tabulator = Tabulator(training.groupings, block[:0] if linear else block[~is_scaled])
    views = []
    for scale, freedom in enumerate(_SCALES):
        numbers = {column: first[column : column + 1] + scale for column in block[is_scaled]}
        if not linear or (labels and not scale) or (numbers and (labels or n_clusters > 1)):
            shape = (numbers | labels, 1 if linear else n_clusters, freedom)
            views.append(CorrelatedView(joint, training.rows, tabulator, *shape, random))
    return views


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
            LocalView(tabulator, random.choice(known if len(known) else 1, n_clusters))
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
        odds[chosen] = -np.inf
        chosen.append(int((odds - 2 * overlap).argmax()))
        overlap = np.maximum(overlap, information[chosen[-1]])
    return np.array(chosen)


def _blocks(information: np.ndarray) -> list[Ints]:
    """Part a wide table's columns into blocks of related ones, each with its own covariances."""
    n_blocks = -(-len(information) // _BLOCK_COLUMNS)
    if n_blocks == 1:
        return [np.arange(len(information))]
    distances = np.exp(-squareform(information, checks=False).astype(float))
    order = leaves_list(linkage(distances, "average")).astype(np.int64)
    return [np.sort(block) for block in np.array_split(order, n_blocks)]
