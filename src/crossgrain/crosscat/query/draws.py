"""Draw the missing cells of rows: first from a state, then each again from its own forecast."""

import numpy as np
from scipy.special import ndtr, softmax

from crossgrain.core.arrays import Floats, Ints
from crossgrain.crosscat.model.forecast import Forecaster
from crossgrain.crosscat.model.joint import Cells, Joint
from crossgrain.crosscat.model.marginals import NO_BIN, LabelMarginal, NumberMarginal
from crossgrain.crosscat.model.mixture import Ellipsoids, Mixture, Rows
from crossgrain.crosscat.query.queries import condition_states
from crossgrain.table.binning import class_scores

_RIDGE = 0.05


def draw_missing(
    joint: Joint,
    cells: Cells,
    n_each: int,
    random: np.random.Generator,
    model_seed: np.random.SeedSequence | None = None,
) -> list[np.ndarray]:
    """Complete each row `n_each` times. The copies of a row stand together."""
    if joint.leaves is not None and len(cells[0]) == 1:
        given = joint.encode(cells).bins[:, 0]
        if np.mean(given != NO_BIN) < 0.5:
            new = joint.leaves.draw(joint.marginals, given, n_each, random)
            return [
                own.astype(old.dtype) if gap else old.repeat(n_each)
                for own, old, gap in zip(new, cells, given == NO_BIN, strict=True)
            ]
    drawn = _draw_from_states(joint, cells, n_each, random)
    if not joint.n_sweeps:
        return drawn
    rows = joint.encode(drawn)
    forecaster, errors = (
        Forecaster(joint, rows),
        model_seed and _ModelErrors(joint, rows, model_seed),
    )
    gaps = [
        np.flatnonzero(np.repeat(marginal.bins_of(values) == NO_BIN, n_each))
        for marginal, values in zip(joint.marginals, cells, strict=True)
    ]
    for column in list(range(len(cells))) * joint.n_sweeps:
        mixtures, shares = zip(*joint.members[column], strict=True)
        picks = np.cumsum(shares[:-1]).searchsorted(random.random(len(gaps[column])) * sum(shares))
        joint.hide(rows, column, gaps[column])
        scores = random.standard_normal(len(picks))
        if errors and len(picks):
            scores = errors.added(scores, column, gaps[column], n_each)
        for pick in np.unique(picks):
            chosen = gaps[column][picks == pick]
            forecast = forecaster.forecast(column, chosen, [(mixtures[pick], 1.0)], alone=True)
            drawn[column][chosen] = forecast.quantiles(ndtr(scores[picks == pick]))
        joint.put(rows, column, gaps[column], drawn[column][gaps[column]])
    return drawn


class _ModelErrors:
    """The model's own error, which all rows of one copy of the table share.

    Without it, copies agree too well for Rubin's rules. A regression on n rows errs by independent
    amounts of variance 1 / n along its whitened predictors, in units of its residuals. So each copy
    draws such amounts for each column, and shifts the normal scores of its draws by them.
    """

    def __init__(self, joint: Joint, rows: Rows, seed: np.random.SeedSequence) -> None:
        self._joint, self._bins, self._seed = joint, rows.bins.copy(), seed
        self._n_known = np.array([marginal.counts.sum() for marginal in joint.marginals])
        self._whitened: dict[Mixture, Floats] = {}

    def added(self, scores: Floats, column: int, gaps: Ints, n_each: int) -> Floats:
        """Shift standard normal scores. Each of them stays standard normal."""
        view = self._joint.state_members[column][0][0]
        n_known = view.sizes.sum() * self._n_known[column] / self._n_known.max()
        predictors = self._predictors(view)[gaps] / np.sqrt(n_known)
        random = np.random.default_rng([*self._seed.generate_state(2), column])
        errors = random.standard_normal((n_each, predictors.shape[1]))[gaps % n_each]
        return (scores + np.vecdot(predictors, errors)) / np.sqrt(
            1 + np.vecdot(predictors, predictors)
        )

    def _predictors(self, view: Mixture) -> Floats:
        if view not in self._whitened:
            lines = [
                class_scores(self._joint.marginals[c].counts)[self._bins[c]] for c in view.columns
            ]
            points = np.column_stack([np.ones(self._bins.shape[1]), *lines])
            values, vectors = np.linalg.eigh(points.T @ points / len(points))
            self._whitened[view] = points @ (vectors / np.sqrt(values + _RIDGE) @ vectors.T)
        return self._whitened[view]


def _draw_from_states(
    joint: Joint, cells: Cells, n_each: int, random: np.random.Generator
) -> list[np.ndarray]:
    """Draw a state, a cluster in each of its views, and then the cells."""
    rows = joint.encode(cells)
    conditioned, ratios = condition_states(joint, cells, rows)
    counts = random.multinomial(n_each, softmax(ratios.T + np.log(joint.state_weights), axis=1))
    sources = [np.repeat(np.arange(len(counts)), own) for own in counts.T]
    clusters = {}
    for state, views, own in zip(joint.states, conditioned, sources, strict=True):
        for index, given in zip(state, views, strict=True):
            picks = _draw_from_rows(given.memberships.T.astype(float), own, random)
            clusters[joint.mixtures[index]] = picks
    # Rows are drawn state by state, and then shuffled among the copies of their source.
    source = np.concatenate(sources)
    order = random.permutation(len(source))
    order = order[np.argsort(source[order], kind="stable")]
    numbers = {
        view: _draw_points(view.ellipsoids, rows, own, clusters[view], random)
        for state, own in zip(joint.states, sources, strict=True)
        for view in map(joint.mixtures.__getitem__, state)
        if view.ellipsoids is not None
    }
    drawn = [np.repeat(values, n_each) for values in cells]
    for column, marginal in enumerate(joint.marginals):
        gaps = np.flatnonzero(np.repeat(rows.bins[column] == NO_BIN, n_each))
        if not len(gaps):
            continue
        tables: list[np.ndarray] = []
        components, values = [], []
        for view, _ in joint.state_members[column]:
            shape, picks = view.ellipsoids, clusters[view]
            components.append(picks + sum(len(table) for table in tables))
            if shape is None or column not in shape.place_of:
                tables.append(view.tables.ratios[:, view.tables.slots_of[column][:-1]])
                values.append(np.full(len(picks), np.nan))
            else:
                assert isinstance(marginal, NumberMarginal)
                place = shape.place_of[column]
                knots = joint.knots(column, shape.coordinates[place])
                tables.append(np.ones((len(view.weights), len(marginal.masses))))
                values.append(np.interp(numbers[view][:, place], knots, marginal.edges))
        table = np.vstack(tables) * marginal.masses
        table = table[:, :-1] if isinstance(marginal, LabelMarginal) else table
        bins = _draw_from_rows(table, np.concatenate(components)[order[gaps]], random)
        tabulated = marginal.cells_at(bins, random.random(len(gaps)))
        correlated = np.concatenate(values)[order[gaps]]
        drawn[column][gaps] = np.where(np.isnan(correlated), tabulated, correlated)
    return drawn


def _draw_points(
    shape: Ellipsoids, rows: Rows, sources: Ints, clusters: Ints, random: np.random.Generator
) -> Floats:
    """Draw a point of each cluster, and move it onto the known coordinates (Matheron's rule)."""
    points = rows.points[shape.coordinates[:, None], sources].T
    for k in np.unique(clusters):
        own, root = clusters == k, np.linalg.cholesky(shape.precisions[k])
        noise = random.standard_normal(points[own].shape) @ np.linalg.inv(root)
        moved = points[own] - noise
        moved[np.isnan(moved)] = shape.cluster(k).condition(moved).means[0]
        points[own] = noise + moved
    return points


def _draw_from_rows(table: Floats, rows: Ints, generator: np.random.Generator) -> Ints:
    """Draw an index from each of the given rows of a table of weights, by binary search."""
    width = 1 << (table.shape[1] - 1).bit_length()
    cumulative = np.full((len(table), width), np.inf)
    cumulative[:, : table.shape[1] - 1] = table[:, :-1].cumsum(axis=1) / table.sum(axis=1)[:, None]
    position, target, step = rows * width, generator.random(len(rows)), width
    while step := step // 2:
        position += step * (cumulative.take(position + (step - 1)) <= target)
    return position - rows * width
