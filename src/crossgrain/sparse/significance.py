"""Which of the selected groups matter, given the others? A score test for each.

The residuals of the model without a group are set against what the other columns leave of its
features. That is valid if the model describes the others' effects, or if their lines and bends
describe the group (Shah and Peters 2020). The p-values are multiplied by the number of *all*
groups, which pays for having selected these.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import betainc

from crossgrain.core.arrays import Floats, Ints
from crossgrain.core.seeds import sample_rows
from crossgrain.sparse.basis import Basis, Places
from crossgrain.sparse.training import Outcomes
from crossgrain.table import Column, Table

# A group has several tests, which share its level: of its lines, of their main direction, of its
# lines with their bends, and of its products with another column.
_LINES, _DIRECTION, _CURVES, _PAIRS = 0.6, 0.1, 0.2, 0.1
_N_BENDS = 4
_MAX_FEATURES, _MAX_OF_A_KIND = 1500, 100
# The selected groups may use up this share of the rows, and all groups that share.
_ROOM, _SPARE_ROOM = 0.5, 0.15
# Groups that were not selected may bring rows × features² up to this.
_SPARE_WORK = 1e10
# Of many classes, only the most promising are tested. The correction counts them all.
_MAX_OUTPUTS = 3
# On a long table, a first look at a fraction of the rows has a share of the level. Only the groups
# for which it is not decisive are tested on all rows.
_LONG, _FIRST_LOOK, _FIRST_SHARE, _DECISIVE = 30_000, 8, 0.01, 1e-4
_LEVERAGE_UNITS = 200
_RUN = 2048


class _Model(NamedTuple):
    """What `group_p_values` is told of a model, whatever the rows."""

    labels: Ints
    selected: Sequence[int]
    pairs: Sequence[tuple[Column, Column]] | None
    bases: Mapping[str, Basis]


class _Features(NamedTuple):
    """Features of one kind, the groups that they come from, and how many such there could be."""

    kind: str
    groups: tuple[int, ...]
    rows: range  # of the matrix of all features
    n_alike: int


class _Regression:
    """Weighted least squares on all features, which are the rows of a single-precision matrix."""

    def __init__(self, matrix: np.ndarray, weights: Floats) -> None:
        self.matrix, self.weights, gram = matrix, weights, 1e-8 * np.eye(len(matrix))
        for first in range(0, len(weights), _RUN):
            run = matrix[:, first : first + _RUN] * np.sqrt(weights[first : first + _RUN])
            gram += run @ run.T
        self.inverse = np.linalg.inv(gram)

    def combine(self, coefs: Floats) -> Floats:
        return (coefs.astype(np.float32) @ self.matrix).astype(float)

    def fit_others(self, weighted: Floats, tested: list[int], apart: Floats) -> Floats:
        """Fit each of some series, given times the weights, by all features but the `tested`."""
        coefs = weighted.astype(np.float32) @ self.matrix.T @ self.inverse
        return self.combine(coefs - coefs[:, tested] @ apart)

    def slopes(self, features: Floats, sums: Floats) -> np.ndarray:
        """Regress on a few other features, given their weighted sums of products with series."""
        gram = (features * self.weights) @ features.T
        return np.linalg.solve(gram + 1e-6 * np.eye(len(gram)), sums)

    def promising(self, features: Floats, residuals: Floats) -> Ints:
        """Return the outputs whose residuals the features explain most surely."""
        if len(residuals) <= _MAX_OUTPUTS:
            return np.arange(len(residuals))
        sums, squares = features @ residuals.T, residuals**2
        totals = squares.sum(axis=1) + 1e-100
        explained = np.sum(sums * self.slopes(features, sums), axis=0) / totals
        # A robust χ² cannot exceed the number of rows that carry the residuals, as of a rare class.
        rarity = np.vecdot(squares, squares) / totals**2
        return np.argsort(-explained / (1 + explained * rarity))[:_MAX_OUTPUTS]

    def leverage(self, features: Floats, outcomes: Outcomes) -> float:
        """By what share the fit shrinks the scatter of a feature's sums over the units, at most."""
        units = outcomes.unit_numbers
        rows = np.flatnonzero(units % -(-outcomes.n_units // _LEVERAGE_UNITS) == 0)
        some, matrix, shares = outcomes.take(rows), self.matrix.T[rows], []
        for feature in features[:, rows]:
            sums = some.unit_sums(matrix * (weighted := self.weights[rows] * feature)[:, None])
            shares.append(np.sum(sums @ self.inverse * sums) / (weighted @ feature + 1e-100))
        return float(max(shares))


def group_p_values(
    table: Table,
    labels: Ints,
    outcomes: Outcomes,
    scores: Floats,
    part_of: Callable[[int], Floats],
    selected: Sequence[int],
    pairs: Sequence[tuple[Column, Column]] | None = None,
    bases: Mapping[str, Basis] | None = None,
) -> Floats:
    """Return a corrected p-value for each group, which is 1 unless it is `selected`.

    Parameters
    ----------
    table, labels
        The rows of `outcomes`, and the group of each input column.
    scores, part_of
        The model's scores, and what one group adds to them, with a mean of 0.
    selected
        Groups, the most important first.
    pairs
        The columns that interact. None stands for a linear model, which cannot claim bends either.
    bases
        Those that the caller has already, by name.
    """
    p_values, undecided, share = np.ones(labels.max() + 1), list(selected), 1.0
    model = _Model(labels, selected, pairs, bases or {})
    if selected and len(outcomes) >= _LONG:
        rows = np.sort(sample_rows(len(outcomes), len(outcomes) // _FIRST_LOOK, 0))
        some = table.take(rows), outcomes.take(rows), scores[rows], lambda g: part_of(g)[rows]
        p_values[undecided] = [p / _FIRST_SHARE for p in _test_groups(model, *some, undecided)]
        undecided, share = [g for g in selected if p_values[g] > _DECISIVE], 1 - _FIRST_SHARE
    if undecided:
        found = _test_groups(model, table, outcomes, scores, part_of, undecided)
        p_values[undecided] = [p / share for p in found]
    return p_values.clip(max=1)


def _test_groups(
    model: _Model,
    table: Table,
    outcomes: Outcomes,
    scores: Floats,
    part_of: Callable[[int], Floats],
    groups: list[int],
) -> Iterator[float]:
    """Yield the corrected p-value of each of `groups` on these rows. It may be above 1."""
    sets, matrix = _features(model, table, outcomes.n_units)
    weights, curvature = outcomes.weights_of(slice(None)), outcomes.derivatives(scores)[1]
    # Where classes are parted there is no curvature, but those rows must still count.
    curvature = curvature.mean(axis=1) + 0.1 * weights * curvature.mean() / weights.mean() + 1e-100
    regression = _Regression(matrix, curvature / curvature.sum())
    inverse, bends = regression.inverse, model.pairs is not None

    for group in groups:
        mine = [own for own in sets if group in own.groups]
        tested = [row for own in mine for row in own.rows]
        if not (mine := [own for own in mine if bends or own.kind == "line"]):
            yield np.inf
            continue
        # What the other features leave of each of the group's, as a combination of all.
        apart = np.linalg.solve(inverse[np.ix_(tested, tested)], inverse[tested])
        own = regression.combine(apart[: sum(len(own.rows) for own in mine)])
        part = part_of(group)
        if not outcomes.family.is_quadratic:
            # Without the group, the others would take over what they can of its part.
            part = own.T @ regression.slopes(own, own * regression.weights @ part)
        raw, variances = (each.T for each in outcomes.derivatives(scores - part))
        corrections, trends = [len(raw)] * len(raw), []
        if (ranks := outcomes.class_ranks) is not None:  # A shift along their scale has half.
            steps = ranks - ranks[outcomes.target].mean()
            corrections, trends = [2 * len(raw)] * len(raw) + [2], [len(raw)]
            raw = np.vstack([raw, steps @ raw])
            variances = np.vstack([variances, steps**2 @ variances])
        tests = [
            (share, features, [*regression.promising(features, raw[: scores[0].size]), *trends])
            for share, features in _tests(mine, own, bends)
        ]
        chosen = np.unique(np.concatenate([outputs for *_, outputs in tests]))
        fitted = regression.weights * regression.fit_others(raw[chosen], tested, apart)
        residuals = dict(zip(chosen, raw[chosen] - fitted, strict=True))
        # The share of the evidence's freedom that the other features use up.
        used = 1 - len(tested) / len(matrix)
        if outcomes.units is None:
            used *= len(matrix) / len(outcomes)
        else:
            used *= regression.leverage(own[:3], outcomes)
        least = min(
            _p_value(features, raw[k], residuals[k], variances[k], outcomes, used)
            * (corrections[k] / share)
            for share, features, outputs in tests
            for k in outputs
        )
        yield least * (model.labels.max() + 1)


def _features(model: _Model, table: Table, n_units: int) -> tuple[list[_Features], np.ndarray]:
    """The selected groups' features as far as the rows allow, and the others' if they are few.

    The matrix has a constant as its first row.
    """
    labels, selected, pairs, bases = model
    members: dict[int, list[Column]] = {}
    for column in table.columns:
        members.setdefault(labels[column.position], []).append(column)
    cells = {column.name: own for column, own in table}
    room = int(min(_ROOM * table.n_rows, _MAX_FEATURES))
    # Only the rows that are written take memory.
    matrix, size = np.empty((1 + room, table.n_rows), np.float32), 1
    matrix[0] = 1
    sets: list[_Features] = []

    def add(kind: str, groups: tuple[int, ...], values: Floats, n_alike: int = 1) -> None:
        nonlocal size
        if 0 < len(values) <= len(matrix) - size:
            sets.append(_Features(kind, groups, range(size, size + len(values)), n_alike))
            matrix[size : size + len(values)] = values
            size += len(values)

    @cache
    def located(column: Column) -> tuple[Basis, Places]:
        basis = bases.get(column.name) or Basis.of(column, cells[column.name])
        return basis, basis.locate(cells[column.name])

    def read(column: Column, kind: str) -> Floats:
        basis, places = located(column)
        shapes = basis.line if kind == "line" else basis.curve if kind == "curve" else basis.outline
        width = {"curve": _N_BENDS, "pair": 3}.get(kind)
        return places.read(shapes[:, :width].astype(np.float32)).T

    def add_groups(kind: str, groups: Sequence[int]) -> None:
        most = int(np.clip(table.n_rows // 5, 1, _MAX_OF_A_KIND))
        for group in groups if size < len(matrix) else ():
            values = np.vstack([read(column, kind) for column in members[group]])
            add(kind, (group,), values if len(values) <= most else _main_directions(values, most))

    add_groups("line", selected)
    add_groups("curve", selected)
    for pair in pairs or ():
        left, right = (read(column, "pair") for column in pair)
        groups = tuple(labels[column.position] for column in pair)
        n_alike = max(len(members[group]) for group in groups) * len(table.columns)
        add("pair", groups, (left[:, None] * right).reshape(-1, table.n_rows), n_alike)
    others = [group for group in members if group not in selected]
    spare = min(_SPARE_ROOM * n_units, _MAX_FEATURES, (_SPARE_WORK / table.n_rows) ** 0.5)
    for kind, width in (("line", 1), ("curve", _N_BENDS)):
        wanted = sum(len(column.levels) or width for group in others for column in members[group])
        if size + wanted > spare + 1:
            break
        add_groups(kind, others)
    return sets, matrix[:size]


def _main_directions(features: Floats, count: int) -> Floats:
    """Return the leading principal components of some rows of features, at their own sizes."""
    if len(features) > features.shape[1]:
        squares, axes = np.linalg.eigh(features.T @ features)
        return (axes * np.sqrt(squares.clip(0))).T[: -count - 1 : -1]
    return np.linalg.eigh(features @ features.T)[1].T[: -count - 1 : -1].copy() @ features


def _tests(sets: list[_Features], values: Floats, bends: bool) -> Iterator[tuple[float, Floats]]:
    """Yield the share of a group's level that each of its tests has, and its features."""
    first = 0
    for own in sets:
        part, first = values[first : first + len(own.rows)], first + len(own.rows)
        if own.kind == "line":
            yield _LINES + (_CURVES + _PAIRS) * (not bends) + _DIRECTION * (len(part) == 1), part
            if len(part) > 1:
                yield _DIRECTION, _main_directions(part, 1)
        elif own.kind == "curve":  # The lines come just before.
            yield _CURVES, values[:first]
        else:
            yield _PAIRS / own.n_alike, part


def _p_value(
    features: Floats,
    raw: Floats,
    residuals: Floats,
    variances: Floats,
    outcomes: Outcomes,
    used: float,
) -> float:
    """The larger p-value of two, from the model's variances and from the units' own residuals.

    The first is wrong if variances differ or rows repeat each other, and the second if a feature
    marks a few rows that all hold the commonest outcome.
    """
    weighted = features * np.sqrt(variances / (variances.sum() or 1))
    spreads, axes = np.linalg.eigh(weighted @ weighted.T)
    kept = spreads > 1e-6
    if not (kept.any() and residuals.any()):
        return 1.0
    features = (axes[:, kept] / np.sqrt(spreads[kept])).T @ features
    inflation = outcomes.serial.inflation(features, raw)[:, 0]
    sums = features @ residuals
    share = np.sum(sums**2 / inflation) / (residuals @ residuals) / len(raw) * inflation.mean()
    # Other series with as long a memory use up the effective rows, and not the nominal ones.
    left = 1 - used * (inflation.mean() if outcomes.units is None else 1)
    by_model = _beta_tail(share, len(sums), left * len(raw) / inflation.mean())
    by_unit = outcomes.unit_sums((features * residuals).T)
    scatter = by_unit.T @ by_unit
    share = sums @ np.linalg.solve(scatter + 1e-10 * scatter.max() * np.eye(len(sums)), sums)
    return max(by_model, _beta_tail(share / len(by_unit), len(sums), (1 - used) * len(by_unit)))


def _beta_tail(share: float, n_features: int, n_rows: float) -> float:
    """The chance that some features explain this share of the squares of normal noise."""
    if n_rows <= n_features:
        return 1.0
    return float(betainc((n_rows - n_features) / 2, n_features / 2, np.clip(1 - share, 0, 1)))
