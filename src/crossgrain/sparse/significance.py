"""Which of the selected groups matter, given the others? A score test for each.

The residuals of the model without a group are set against what the other columns leave of its
features. That is valid if the model describes the others' effects, or if their lines and bends
describe the group (Shah and Peters 2020). The p-values are multiplied by the number of *all*
groups, which pays for having selected these.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from itertools import chain
from typing import NamedTuple

import numpy as np
from scipy.special import betainc

from crossgrain.core.arrays import Floats, Ints
from crossgrain.sparse.basis import Basis, Places, principal_shapes
from crossgrain.sparse.training import Outcomes
from crossgrain.table import Column, Table

# A group has several tests, which share its level: of its lines, of their main direction, of its
# lines with their bends, and of its products with another column.
_LINES, _DIRECTION, _CURVES, _PAIRS = 0.6, 0.1, 0.2, 0.1
_N_BENDS = 4
_MAX_FEATURES = 1500
# The selected groups may use up this share of the rows, and all groups that share.
_ROOM, _SPARE_ROOM = 0.5, 0.15


class _Features(NamedTuple):
    """Features of one kind, the groups that they come from, and how many such there could be."""

    kind: str
    groups: tuple[int, ...]
    values: Floats
    n_alike: int = 1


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
    p_values, n_rows = np.ones(labels.max() + 1), len(outcomes)
    sets = (
        _feature_sets(table, labels, selected, pairs or (), bases or {}, outcomes.n_units)
        if selected
        else []
    )
    if not sets:
        return p_values
    matrix = np.hstack([*(own.values for own in sets), np.ones((n_rows, 1))])
    set_of_feature = np.repeat(np.arange(len(sets)), [own.values.shape[1] for own in sets])
    weights, curvature = outcomes.weights_of(np.arange(n_rows)), outcomes.derivatives(scores)[1]
    # Where classes are parted there is no curvature, but those rows must still count.
    curvature = curvature.mean(axis=1) + 0.1 * weights * curvature.mean() / weights.mean()
    curvature /= curvature.sum()
    weighted = matrix * curvature[:, None]
    inverse = np.linalg.inv(weighted.T @ matrix + 1e-8 * np.eye(matrix.shape[1]))

    for group in selected:
        mine = [index for index, own in enumerate(sets) if group in own.groups]
        if not len(tested := np.flatnonzero(np.isin(set_of_feature, mine))):
            continue
        raw, variances = outcomes.derivatives(scores - part_of(group))
        apart = np.linalg.solve(inverse[np.ix_(tested, tested)], inverse[tested]).T
        slopes = matrix.T @ raw
        residuals = raw - weighted @ (inverse @ slopes - apart @ (inverse[tested] @ slopes))
        own = matrix @ apart
        # The share of the evidence's freedom that the other features use up.
        used = 1 - len(tested) / len(inverse)
        if outcomes.units is None:
            used *= len(inverse) / n_rows
        else:
            used *= max(_leverage(x, curvature, weighted, inverse, outcomes) for x in own.T[:3])
        by_set = [(sets[index], own[:, set_of_feature[tested] == index]) for index in mine]
        least = min(
            _p_value(features, *by_output, outcomes, used) / share
            for share, features in _tests(by_set, pairs is not None)
            for by_output in zip(raw.T, residuals.T, variances.T, strict=True)
        )
        p_values[group] = min(least * raw.shape[1] * len(p_values), 1)
    return p_values


def _feature_sets(
    table: Table,
    labels: Ints,
    selected: Sequence[int],
    pairs: Sequence[tuple[Column, Column]],
    bases: Mapping[str, Basis],
    n_units: int,
) -> list[_Features]:
    """The selected groups' features as far as the rows allow, and the others' if they are few."""
    members: dict[int, list[Column]] = {}
    for column in table.columns:
        members.setdefault(labels[column.position], []).append(column)
    cells = {column.name: own for column, own in table}

    @cache
    def located(column: Column) -> tuple[Basis, Places]:
        basis = bases.get(column.name) or Basis.of(column, cells[column.name])
        return basis, basis.locate(cells[column.name])

    def of_group(kind: str, group: int) -> _Features:
        values = np.hstack(
            [
                places.read(basis.line if kind == "line" else basis.curve[:, :_N_BENDS])
                for basis, places in map(located, members[group])
            ]
        )
        if values.shape[1] > (most := max(min(table.n_rows, _MAX_FEATURES) // 5, 1)):
            left, sizes, _ = np.linalg.svd(values, full_matrices=False)
            values = left[:, :most] * sizes[:most]
        return _Features(kind, (group,), values)

    def of_pair(pair: tuple[Column, Column]) -> _Features:
        left, right = (places.read(basis.outline[:, :3]) for basis, places in map(located, pair))
        values = (left[:, :, None] * right[:, None]).reshape(table.n_rows, -1)
        groups = tuple(labels[column.position] for column in pair)
        n_alike = max(len(members[group]) for group in groups) * len(table.columns)
        return _Features("pair", groups, values, n_alike)

    sets, room = [], min(_ROOM * table.n_rows, _MAX_FEATURES)
    wanted = (of_group(kind, group) for kind in ("line", "curve") for group in selected)
    for own in chain(wanted, map(of_pair, pairs)):
        if 0 < own.values.shape[1] <= room:
            sets.append(own)
            room -= own.values.shape[1]
    others = [group for group in members if group not in selected]
    for kind, width in (("line", 1), ("curve", _N_BENDS)):
        spare = min(_SPARE_ROOM * n_units, _MAX_FEATURES) - sum(s.values.shape[1] for s in sets)
        if sum(len(c.levels) or width for group in others for c in members[group]) > spare:
            break
        sets += [of_group(kind, group) for group in others]
    return sets


def _tests(by_set: list[tuple[_Features, Floats]], bends: bool) -> Iterator[tuple[float, Floats]]:
    """Yield the share of a group's level that each of its tests has, and its features."""
    lines = [values for own, values in by_set if own.kind == "line"]
    for line in lines:
        yield _LINES + (_CURVES + _PAIRS) * (not bends) + _DIRECTION * (line.shape[1] == 1), line
        if line.shape[1] > 1:
            yield _DIRECTION, principal_shapes(line, np.ones(len(line)))[:, :1]
    for own, values in by_set:
        if bends and own.kind == "curve":
            yield _CURVES, np.hstack([*lines, values])
        elif own.kind == "pair":
            yield _PAIRS / own.n_alike, values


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
    spreads, axes = np.linalg.eigh((features.T * variances) @ features / (variances.sum() or 1))
    kept = spreads > 1e-6
    if not (kept.any() and residuals.any()):
        return 1.0
    features = features @ (axes[:, kept] / np.sqrt(spreads[kept]))
    inflation = outcomes.serial.inflation(features.T, raw)[:, 0]
    sums = residuals @ features
    share = np.sum(sums**2 / inflation) / (residuals @ residuals) / len(raw) * inflation.mean()
    # Other series with as long a memory use up the effective rows, and not the nominal ones.
    left = 1 - used * (inflation.mean() if outcomes.units is None else 1)
    by_model = _beta_tail(share, len(sums), left * len(raw) / inflation.mean())
    by_unit = outcomes.unit_sums(features * residuals[:, None])
    scatter = by_unit.T @ by_unit
    share = sums @ np.linalg.solve(scatter + 1e-10 * scatter.max() * np.eye(len(sums)), sums)
    return max(by_model, _beta_tail(share / len(by_unit), len(sums), (1 - used) * len(by_unit)))


def _leverage(
    feature: Floats, curvature: Floats, weighted: Floats, inverse: Floats, outcomes: Outcomes
) -> float:
    """By what share the fit of all features shrinks the scatter of one's sums over the units."""
    sums = outcomes.unit_sums(weighted * feature[:, None])
    return float(np.sum(sums @ inverse * sums) / (curvature @ feature**2 + 1e-100))


def _beta_tail(share: float, n_features: int, n_rows: float) -> float:
    """The chance that some features explain this share of the squares of normal noise."""
    if n_rows <= n_features:
        return 1.0
    return float(betainc((n_rows - n_features) / 2, n_features / 2, np.clip(1 - share, 0, 1)))
