"""Neighbourhood selection (Meinshausen and Bühlmann 2006) on each column's additive basis.

Each column is regressed on the others. Forward selection proposes its neighbours from one shared
Gram matrix, in which a missing cell is the mean. Each is then tested given the rest on the rows
themselves, where missing cells, rare values, time and units can be allowed for.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack
from scipy.special import chdtrc

from crossgrain.core.arrays import Floats, Ints
from crossgrain.core.progress import stage
from crossgrain.core.workers import Workers, one_blas_thread
from crossgrain.dependence.correlation import FEW_ROWS
from crossgrain.dependence.inflation import NOTABLE, has_order, has_sign, pair_inflation
from crossgrain.dependence.serial import Serial
from crossgrain.sparse.basis import Basis
from crossgrain.table import Column, Kind, Table
from crossgrain.table.binning import normal_scores

# A number has a line and some bends, and a label some indicators: one for this many rows, and
# fewer in a table so wide that the Gram matrix would outgrow this many features.
_ROWS_PER_BEND, _MOST_BENDS = 80, 6
_ROWS_PER_LABEL, _MOST_LABELS = 25, 40
_FEATURES = 5_000
# As a response, a number has its line and first bend, and a label its commonest indicators.
_NUMBER_RESPONSES, _LABEL_RESPONSES = 2, 6
_MOST_NEIGHBOURS = 20
_SPARE_ROWS = 6
# A weaker link is no larger than the error of taking effects to be additive.
_LEAST_STRENGTH = 0.1
# A pair gives up at most this share of its rows, so that the columns between them are known.
_MOST_ROWS_LOST = 0.65
_RIDGE = 1e-4
_TARGETS_PER_TASK, _STRIPE = 16, 256


class Link(NamedTuple):
    """That the column `target` needs its `neighbour`, and how much."""

    target: int
    neighbour: int
    strength: float
    sign: int


class _Design(NamedTuple):
    """The features of all columns: orthonormal within each, and 0 where its cell is missing.

    Attributes
    ----------
    blocks, responses
        The features of each column, and those of them that are explained in its own regression.
    weights
        How much each feature counts in its column's variance.
    is_time
        Which column, if any, is the time. Serial dependence is no excuse for a link with it.
    level
        The p-value that a link must reach.
    changes
        The same for the differences between neighbouring rows, if rows are serial.
    """

    columns: tuple[Column, ...]
    features: np.ndarray
    known: np.ndarray
    gram: np.ndarray
    blocks: list[Ints]
    responses: list[Ints]
    weights: Floats
    serial: Serial
    is_time: list[bool]
    level: float
    changes: "_Design | None" = None


def find_links(table: Table, serial: Serial, significance: float, n_jobs: int | None) -> list[Link]:
    """Link two columns if either needs the other. Noise has any in `significance` of tables."""
    if not table.columns or pair_inflation(table, serial, trends=False) is None:
        serial = Serial()
    most = max(_FEATURES // max(len(table.columns), 1), 2)
    with one_blas_thread():
        parts = [_features(column, cells, most) for column, cells in table]
    widths = [len(weights) for _, _, weights in parts]
    if np.count_nonzero(widths) < 2 or table.n_rows < 2 * _SPARE_ROWS:
        return []
    features, known, weights = (np.concatenate(part) for part in zip(*parts, strict=True))
    gram = _gram(features, n_jobs)
    blocks = np.split(np.arange(len(features)), np.cumsum(widths)[:-1])
    responses = [
        block[: _NUMBER_RESPONSES if column.is_numeric else _LABEL_RESPONSES]
        for column, block in zip(table.columns, blocks, strict=True)
    ]
    # Each pair is tested both ways round, for a line and for any shape.
    level = significance / (2 * len(widths) * (len(widths) - 1))
    is_time = [serial.is_given_by(column, cells) for column, cells in table]
    design = _Design(
        table.columns, features, known, gram, blocks, responses, weights, serial, is_time, level
    )
    if serial and len((neighbours := serial.neighbours())[0]) > _SPARE_ROWS:
        earlier, later = neighbours
        known = known[:, earlier] & known[:, later]
        steps = (features[:, later] - features[:, earlier]) * np.repeat(known, widths, axis=0)
        steps -= steps.mean(axis=1, keepdims=True)
        steps /= steps.std(axis=1, keepdims=True) + _RIDGE
        gram = _gram(steps, n_jobs)
        changes = design._replace(features=steps, known=known, gram=gram, serial=serial.take(later))
        design = design._replace(changes=changes)
    targets = np.flatnonzero(widths)
    tasks = np.array_split(targets, -(-len(targets) // _TARGETS_PER_TASK) + 1)
    # The search is many small steps in Python, for which threads only wait on each other.
    with stage("Finding direct links", len(tasks)) as advance, Workers(design, 1) as workers:
        found = [link for links in workers.map(_links_of, tasks, advance) for link in links]
    # A curve shows best from one side. A trend shows from both, and the weaker view of it has held
    # more of the right columns fixed.
    best: dict[frozenset[int], Link] = {}
    for link in sorted(found, key=lambda link: -link.strength):
        pair = frozenset(link[:2])
        if pair not in best or (link.sign and link.sign == best[pair].sign):
            best[pair] = link
    return list(best.values())


def _gram(features: np.ndarray, n_jobs: int | None) -> np.ndarray:
    """The mean products of the features, a stripe of the lower triangle at a time."""
    stripes = [slice(first, first + _STRIPE) for first in range(0, len(features), _STRIPE)][::-1]
    gram = np.empty((len(features),) * 2, np.float32)
    with Workers(features, n_jobs) as workers:
        for own, products in zip(stripes, workers.map(_stripe, stripes), strict=True):
            gram[own, : own.stop], gram[: own.stop, own] = products, products.T
    return gram


def _stripe(features: np.ndarray, own: slice) -> np.ndarray:
    # Without the copy, NumPy picks its routine, and so its rounding, by where the arrays lie.
    return features[own].copy() @ features[: own.stop].T / np.float32(features.shape[1])


def _features(column: Column, cells: np.ndarray, most: int) -> tuple[np.ndarray, ...]:
    """Return the features, the line first if there is one; which cells are known; and weights."""
    known = ~np.isnan(column.amounts(cells)) if column.is_numeric else cells >= 0
    cells, n_known = cells[known], int(known.sum())
    if n_known < 2 * FEW_ROWS or cells.min() == cells.max():
        return np.empty((0, len(known)), np.float32), known[None], np.empty(0)
    if column.is_numeric:
        column, cells = Column(column.name, column.position, Kind.NUMBER), normal_scores(cells)
    basis = Basis.of(column, cells)
    if column.is_numeric:
        others = basis.curve[:, : min(1 + n_known // _ROWS_PER_BEND, _MOST_BENDS, most - 1)]
    else:
        is_common = basis.shares[basis.labels.argmax(axis=0)] * n_known > FEW_ROWS - 0.5
        width = min(2 + n_known // _ROWS_PER_LABEL, _MOST_LABELS, 2 * most)
        others = basis.labels[:, is_common][:, :width]
    shapes, roots = np.hstack([basis.straight, others]), np.sqrt(basis.shares)[:, None]
    shapes = shapes[:, : len(shapes)]
    shapes = shapes[:, np.abs(np.linalg.qr(roots * shapes).R.diagonal()) > 1e-7]
    triangle = np.linalg.qr(roots * shapes).R
    shapes = shapes @ np.linalg.inv(triangle) * np.sign(triangle.diagonal())
    features = np.zeros((shapes.shape[1], len(known)), np.float32)
    features[:, known] = basis.locate(cells).read(shapes).T * np.sqrt(len(known) / n_known)
    weights = np.square((basis.shares * shapes.T) @ others).sum(axis=1) + 1e-12
    return features, known[None], weights


def _links_of(design: _Design, targets: Ints) -> list[Link]:
    owner = np.repeat(np.arange(len(design.blocks)), [len(block) for block in design.blocks])
    links = []
    for target in targets.tolist():
        proposed = _forward(design.changes, owner, target) if design.changes else []
        neighbours, found = list(dict.fromkeys(proposed + _forward(design, owner, target))), []
        # An early choice may only have stood in for later ones.
        for neighbour in neighbours[::-1]:
            rest = [other for other in neighbours if other != neighbour]
            if link := _tested(design, target, neighbour, rest):
                found.append(link)
            else:
                neighbours = rest
        links += found
    return links


def _forward(design: _Design, owner: Ints, target: int) -> list[int]:
    """Add the column that explains most of what is left, while that is more than chance."""
    gram, response = design.gram, design.responses[target]
    n_rows = len(design.known[target])
    freedom = np.maximum(np.bincount(owner, minlength=len(design.blocks)) * len(response), 1)
    lines = np.searchsorted(owner, np.arange(len(freedom))).clip(max=len(owner) - 1)
    # The covariances of the response, and each feature's variance, less what the chosen explain.
    covariances, variances = gram[response].astype(float), np.ones(len(gram))
    explained, chosen = np.empty((0, len(gram))), [target]
    while len(chosen) <= _MOST_NEIGHBOURS and (n_free := n_rows - 1 - len(explained)) > _SPARE_ROWS:
        own = covariances[:, response]
        squares = n_free * covariances**2 / np.outer(own.diagonal() + _RIDGE, variances + _RIDGE)
        means = np.bincount(owner, squares.sum(axis=0), len(freedom)) / freedom
        scores = np.maximum(_normal_score(means, freedom), _normal_score(squares[0, lines], 1))
        scores[chosen] = -np.inf
        best = int((scores - np.where(means > 0, 0, np.inf)).argmax())
        block = design.blocks[best]
        if best in chosen or not len(block):
            break
        left = gram[block] - explained[:, block].T @ explained
        left = _whitener(left[:, block]) @ left
        p_value, share = _test(_whitener(own) @ left[:, response].T, n_free)
        if p_value > design.level or share < _LEAST_STRENGTH**2:
            break
        covariances -= left[:, response].T @ left
        variances = np.maximum(variances - np.square(left).sum(axis=0), 0)
        explained = np.vstack([explained, left])
        chosen.append(best)
    return chosen[1:]


def _normal_score(mean_square: Floats, freedom: Ints | int) -> Floats:
    """Wilson and Hilferty's, of χ² over its degrees of freedom."""
    return (np.cbrt(mean_square) - 1 + 2 / (9 * freedom)) * np.sqrt(4.5 * freedom)


def _whitener(covariance: Floats) -> Floats:
    """The inverse of the Cholesky factor, which leaves the first feature's direction alone."""
    factor = lapack.dpotrf(covariance + _RIDGE * np.eye(len(covariance)), lower=True)[0]
    return lapack.dtrtri(factor, lower=True)[0]


def _test(correlations: Floats, n_free: float) -> tuple[float, float]:
    """Return a p-value for the partial correlations of two blocks, and their sum of squares.

    It is the lesser of Wilks's tests of the two lines and of the whole blocks.
    """
    canonical = np.linalg.svd(correlations, compute_uv=False)
    gains = -np.log1p(-np.square([correlations[0, 0], *canonical]).clip(max=1 - 1e-9))
    rows = np.maximum(n_free - np.array([3, sum(correlations.shape) + 1]) / 2, 0)
    p_values = chdtrc([1, correlations.size], rows * [gains[0], gains[1:].sum()])
    return float(p_values.min()), float(canonical @ canonical)


def _tested(design: _Design, target: int, neighbour: int, rest: list[int]) -> Link | None:
    """Test a link given the target's other neighbours."""
    rows = design.known[target] & design.known[neighbour]
    # A column that is missing cannot stand between the two. The likeliest to do so comes first.
    fewest = (1 - _MOST_ROWS_LOST) * rows.sum()
    for other in sorted(rest, key=lambda other: -_closeness(design, other, neighbour)):
        if (fewer := rows & design.known[other]).sum() >= fewest:
            rows = fewer
    response, block = design.responses[target], design.blocks[neighbour]
    n_rows, n_own = int(rows.sum()), len(response) + len(block)
    lines = np.concatenate([response, block, *(design.blocks[other] for other in rest)])
    if (n_free := n_rows - 1 - len(lines) + n_own) < n_own + _SPARE_ROWS:
        return None
    values = design.features[lines]
    if n_rows == len(rows):  # The features have mean 0, and their products are known.
        gram = design.gram[lines][:, lines].astype(float)
    else:
        values = values.compress(rows, axis=1)
        values -= values.mean(axis=1, keepdims=True)
        gram = (values @ values.T).astype(float) / n_rows
    # Each row of these makes a residual from the values: of the response, and of the neighbour.
    own, n_given = np.eye(n_own, len(lines)), len(lines) - n_own
    if rest:
        given = gram[n_own:, n_own:] + _RIDGE * np.eye(n_given)
        own[:, n_own:] = -np.linalg.solve(given, gram[n_own:, :n_own]).T
    errors, news = own[: len(response)], own[len(response) :]
    news = _whitener(news @ gram @ news.T) @ news
    slopes, covariance = errors @ gram @ news.T, errors @ gram @ errors.T
    whitener = _whitener(covariance)

    # Where large errors meet rare values, few rows carry the evidence (White 1980). In a normal
    # pair, the mean product of the squares is 1 + 2r².
    axes, (first, *_), others = np.linalg.svd(whitener @ slopes)
    pair = np.array([axes[:, 0] @ whitener @ errors, others[0] @ news], np.float32) @ values
    kurtosis, memory = max(np.square(pair.prod(axis=0)).mean() / (1 + 2 * first**2), 1), 1.0
    if design.serial and not (design.is_time[target] or design.is_time[neighbour]):
        series = np.full((2, len(rows)), np.nan)
        series[:, rows] = pair
        memory = design.serial.inflation(series[0], series[1]).item()
    p_value, _ = _test(whitener @ slopes / np.sqrt(kurtosis), n_rows / memory - 1 - n_given)
    if p_value > design.level and memory > NOTABLE and design.changes:
        return _tested(design.changes, target, neighbour, rest)

    columns, variances = (design.columns[target], design.columns[neighbour]), covariance.diagonal()
    gains = np.square(slopes).sum(axis=1) - variances * (len(block) - 1) / n_free
    weights = design.weights[response]
    share = weights @ gains / (weights @ (variances + _RIDGE))
    share = max(share, has_order(columns[0]) * gains[0] / (variances[0] + _RIDGE))
    if p_value > design.level or share < _LEAST_STRENGTH**2:
        return None
    is_trend = all(map(has_sign, columns)) and slopes[0, 0] ** 2 >= share * variances[0] / 2
    return Link(target, neighbour, min(share, 1) ** 0.5, int(np.sign(slopes[0, 0]) * is_trend))


def _closeness(design: _Design, first: int, second: int) -> float:
    return float(np.square(design.gram[design.blocks[first][:, None], design.blocks[second]]).sum())
