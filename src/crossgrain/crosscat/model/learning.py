"""Build the joint model: choose its mixtures, fit them, and weigh them on held-out rows."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import leaves_list, linkage
from scipy.optimize import nnls
from scipy.spatial.distance import squareform
from scipy.special import softmax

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
from crossgrain.crosscat.model.forecast import Forecast, Forecaster, pool
from crossgrain.crosscat.model.joint import TAIL, Cells, Joint
from crossgrain.crosscat.model.leaves import grow_leaves
from crossgrain.crosscat.model.marginals import NO_BIN, LabelMarginal, Marginal
from crossgrain.crosscat.model.mixture import Mixture, Rows
from crossgrain.crosscat.query.draws import draw_missing
from crossgrain.crosscat.query.queries import block_rows, condition_states
from crossgrain.table.binning import normal_moments

_MOST_HELD_OUT, _MOST_CHECKED = 500, 800
_BLOCK_COLUMNS, _BLOCK_INDICATORS, _COLUMN_INDICATORS = 128, 100, 12
_NEIGHBOURS, _MOST_LOCAL_CLUSTERS = (4, 6, 8, 12), 80
_LOCAL_STEPS, _CORRELATED_STEPS, _LAST_STEPS = 3, 7, 2
_FIRST_ROWS = 2_500
_LEAST_KEYS = 12
_LEAST_SHARE = 0.03
_GAIN_STEPS, _GAIN_PRIOR = 4, 4
_TAILS, _CELLS_IN_PRIOR = np.array([0.02, 0.05, 0.08, 0.12, 0.2]), 30
_SHRINKAGE = 3.0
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
    n_columns = len(marginals)
    blocks, root = _blocks(information), seed_sequence(seed)
    shuffler = np.random.default_rng(root)
    order = shuffler.permutation(n_rows := len(cells[0]))
    cells = [column[order] for column in cells]
    scales = {c: s for b in blocks for c, s in zip(b, _scales(marginals, b), strict=True)}
    joint = Joint(
        marginals,
        tuple(map(scales.__getitem__, range(n_columns))),
        (),
        (),
        np.ones(0),
        np.ones(0),
        _N_SWEEPS,
    )
    rows = joint.encode(cells)
    groupings = list(map(group_bins, marginals, rows.bins))
    n_fitted = n_rows - min(n_rows // 5, _MOST_HELD_OUT)
    training = _Training(joint, cells, rows, groupings, information, n_fitted)
    is_large = len(blocks) > 1 and n_rows * n_columns > _CELLS_WORTH_THREADS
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
    rivals = _assembled(joint, [], states, np.ones(len(states)))
    ratios = condition_states(rivals, checked, joint.encode(checked))[1]
    weights = np.ones(len(states))
    for _ in range(30):
        weights = softmax(ratios + np.log(weights + 1e-300)[:, None], axis=0).mean(axis=1)
    is_kept = weights >= min(_LEAST_SHARE, weights.max())
    kept = [state for state, keep in zip(states, is_kept, strict=True) if keep]
    mixtures += [view for state in states for view in state if len(view.targets)]
    joint = _assembled(joint, mixtures, kept, weights[is_kept])
    if sampled is None:
        return joint
    step, n_kept = block_rows(joint), min(n_rows, _MOST_IN_LEAVES)
    parts = [[c[:n_kept][start : start + step] for c in cells] for start in range(0, n_kept, step)]
    with one_blas_thread():
        bins = np.hstack(
            [joint.encode(draw_missing(joint, own, 1, shuffler)).bins for own in parts]
        )
        return replace(joint, leaves=grow_leaves(marginals, bins, blocks, shuffler))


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
        rivals = [_calibrated(forecaster, column, known, mixtures[index]) for index in able]
        rivals = [forecast.take(known >= first_held_out) for forecast in rivals]
        for family in families:
            members = [(_first_fit(view, training.n_fitted, _LOCAL_STEPS), 1.0) for view in family]
            rivals.append(forecaster.forecast(column, held_out, members))
        weights = _stack(rivals, checked.bins[column, held_out])
        tails[place] = _tail(
            pool(rivals, weights), training.cells[column][-_MOST_CHECKED:][held_out]
        )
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
    for size in _NEIGHBOURS if len(groupings) <= 2 * _BLOCK_COLUMNS else _NEIGHBOURS[1:2]:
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


def _calibrated(forecaster: Forecaster, column: int, known: Ints, mixture: Mixture) -> Forecast:
    """Forecast known cells, and set a number's gains so that the forecasts add up to its counts."""
    forecast, shape = forecaster.forecast(column, known, [(mixture, 1.0)]), mixture.ellipsoids
    marginal, chances = forecast[:2]
    if shape is None or not marginal.is_scaled:
        return forecast
    counts = np.bincount(forecaster.rows.bins[column, known], minlength=chances.shape[1])
    gains = shape.gains[shape.place_of[column], : len(counts)]
    for _ in range(_GAIN_STEPS):
        gains *= (counts + _GAIN_PRIOR) / (
            gains * ((1 / (chances @ gains)) @ chances) + _GAIN_PRIOR
        )
    return forecast._replace(chances=chances * gains / (chances @ gains)[:, None])


def _tail(forecast: Forecast, cells: np.ndarray) -> float:
    """Choose how much to leave out on each side, so that intervals cover 90% of held-out cells."""
    if isinstance(forecast.marginal, LabelMarginal) or not len(cells):
        return TAIL
    low, high = np.split(forecast.quantiles(np.r_[_TAILS, 1 - _TAILS][:, None]), 2)
    missed = ((cells < low) | (cells > high)).mean(axis=1)
    best = np.interp(2 * TAIL, missed + 1e-3 * _TAILS, _TAILS)
    return float(TAIL + (best - TAIL) * len(cells) / (len(cells) + _CELLS_IN_PRIOR))


def _stack(rivals: list[Forecast], bins: Ints) -> Floats:
    """Weigh forecasts to minimise their Brier or ranked probability score."""
    marginal, chances = rivals[0].marginal, np.array([rival.chances for rival in rivals])
    n_members, n_cells = chances.shape[:2]
    chances[:, np.arange(n_cells), bins] -= 1
    if not isinstance(marginal, LabelMarginal):
        widths = np.gradient(marginal.edges)
        widths = np.minimum(widths / np.quantile(widths, 0.9), 1)  # Outliers must not decide.
        chances = np.cumsum(chances, axis=2)[:, :, :-1] * np.sqrt(widths)
    errors = chances.reshape(n_members, -1)
    gram = errors @ errors.T
    least = gram.diagonal().min()
    if not least > 0:
        return np.full(n_members, 1 / n_members)
    gram = gram / least + (_SHRINKAGE / n_cells + 1e-9 * gram.max() / least) * np.eye(n_members)
    # Minimising w'Gw − 2 Σ w over w ≥ 0 gives the direction of the best weights that sum to 1.
    root = np.linalg.cholesky(gram)
    weights = nnls(root.T, np.linalg.solve(root, np.ones(n_members)))[0]
    weights[weights < _LEAST_SHARE * weights.sum()] = 0
    return weights / weights.sum()


def _blocks(information: np.ndarray) -> list[Ints]:
    """Part a wide table's columns into blocks of related ones, each with its own covariances."""
    n_blocks = -(-len(information) // _BLOCK_COLUMNS)
    if n_blocks == 1:
        return [np.arange(len(information))]
    distances = np.exp(-squareform(information, checks=False).astype(float))
    order = leaves_list(linkage(distances, "average")).astype(np.int64)
    return [np.sort(block) for block in np.array_split(order, n_blocks)]


def _scales(marginals: tuple[Marginal, ...], block: Ints) -> list[Floats]:
    """Give each number two coordinates, and indicators to the commonest labels of the block.

    A column's commonest label has none: it is what the others are set against.
    """
    own = [marginals[column] for column in block]
    common = [
        np.argsort(-m.counts, kind="stable")[1 : 0 if m.is_scaled else _COLUMN_INDICATORS]
        for m in own
    ]
    counts = np.concatenate([m.counts[bins[1:]] for m, bins in zip(own, common, strict=True)])
    least = np.sort(np.append(counts, 3))[-_BLOCK_INDICATORS:][0]
    scales = []
    for marginal, bins in zip(own, common, strict=True):
        if isinstance(marginal, LabelMarginal) or not marginal.is_scaled:
            counts = marginal.counts[bins]
            bins = bins[counts > np.where(np.arange(len(bins)), max(least, 3), 0)]
            scales.append((bins[:, None] == np.arange(len(marginal.counts))).astype(float))
            continue
        seen = marginal.counts > 0
        shares = marginal.counts[seen] / marginal.counts.sum()
        cumulative = np.append(0, np.cumsum(shares)).clip(max=1)
        middles = marginal.lowest[seen] / 2 + marginal.highest[seen] / 2
        low, median, high = middles[np.searchsorted(cumulative[1:], [0.01, 0.5, 0.99])]
        sizes = np.abs((np.clip(middles, low, high) if low < high else middles) - median)
        spread = sizes.max() * np.sqrt(shares @ (sizes / sizes.max()) ** 2)
        raw = (marginal.edges - median) / spread
        scores = np.interp(marginal.edges, middles, normal_moments(cumulative)[:, 0])
        scales.append(np.array([raw, 0.9 * scores + 0.1 * np.arcsinh(raw)]))
    return scales
