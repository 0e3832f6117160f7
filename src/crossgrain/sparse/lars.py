"""Group least angle regression (Yuan and Lin 2006): the whole path, its df and its Cp.

Each group is replaced by an orthonormal basis Q_g of its columns. The fit moves towards least
squares on the active groups, which shrinks all their scores ‖Q_g'r‖ / √rank_g in proportion,
until another group's score catches up and it joins them.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from crossgrain.core.arrays import Floats, Ints
from crossgrain.core.errors import InputError

# A direction of a unit column that is shorter than this is rounding, or too weak to estimate.
_RANK_TOLERANCE = 1e-7
# Cp needs σ², so least squares must leave this many degrees of freedom, and this share of all.
_MIN_RESIDUAL_DF = 10
_MIN_RESIDUAL_SHARE = 0.25


@dataclass(frozen=True, repr=False, eq=False)
class LarsPath:
    """The knots of a path, from the empty model on. It is linear between them.

    Attributes
    ----------
    coefs, intercepts
        The fit at each knot.
    alphas
        The active groups' common score ‖Q_g'r‖ / √(n·rank_g), which is 0 at least squares.
    entered
        The group that joins at the start of each step: one fewer than there are knots.
    rss
        The residual sum of squares, with row weights scaled to a mean of 1.
    df
        Yuan and Lin's degrees of freedom, without the intercept.
    cp
        RSS / σ² − n + 2·df, or None when least squares leaves too few rows to estimate σ².
    """

    coefs: Floats
    intercepts: Floats
    alphas: Floats
    entered: Ints
    rss: Floats
    df: Floats
    cp: Floats | None

    def at(self, alphas: Any) -> tuple[Floats, Floats]:
        """Return the coefficients and intercepts at these scores, held at the path's ends."""
        knots = np.arange(len(self.alphas))
        place = np.interp(np.atleast_1d(alphas), self.alphas[::-1], knots[::-1])
        before = place.astype(np.int64)
        after, share = np.minimum(before + 1, knots[-1]), (place - before)[:, None]
        coefs = (1 - share) * self.coefs[before] + share * self.coefs[after]
        return coefs, np.interp(place, knots, self.intercepts)

    def linear_predictor(self, X: Any) -> Floats:
        """Return the prediction at every knot, with shape (n_rows, n_knots)."""
        return np.asarray(X, float) @ self.coefs.T + self.intercepts

    def __repr__(self) -> str:
        best = "" if self.cp is None else f", least Cp after {np.argmin(self.cp)}"
        return f"LarsPath({len(self.entered)} steps on {self.coefs.shape[1]} columns{best})"


def group_lars_path(
    X: Floats,
    y: Floats,
    groups: Ints,
    *,
    sample_weight: Floats | None = None,
    max_steps: int | None = None,
) -> LarsPath:
    """Follow group LARS, with an intercept, until least squares or for `max_steps` steps.

    `groups` numbers each column's group from 0. Row weights are relative precisions.
    """
    if not (np.isfinite(X).all() and np.isfinite(y).all()):
        raise InputError("Group LARS needs finite numbers, but X or y holds NaN or infinity.")
    weights = np.ones(len(y)) if sample_weight is None else sample_weight / sample_weight.max()
    n_rows = np.count_nonzero(weights)
    table, means, scales = _standardise(np.column_stack([X, y]), weights / weights.sum())
    if len(table) > 2 * table.shape[1]:
        # Only inner products matter, and the triangular factor has the same ones in fewer rows.
        table = np.asarray(np.linalg.qr(table, mode="r"))
    members = np.split(np.argsort(groups, kind="stable"), np.cumsum(np.bincount(groups))[:-1])
    bases, to_coefs = zip(*(_orthonormalise(table[:, :-1][:, own]) for own in members), strict=True)
    ranks = np.array([len(basis) for basis in bases])
    owners = np.repeat(np.arange(len(ranks)), ranks)

    # df compares each knot with the end of the path, so the path is always followed to its end.
    knots, alphas, entered, rss, rank = _follow(np.vstack(bases), table[:, -1], owners, ranks)
    df = _degrees_of_freedom(knots, owners, ranks)
    residual_df = n_rows - 1 - rank
    cp = None
    if residual_df >= max(_MIN_RESIDUAL_DF, _MIN_RESIDUAL_SHARE * n_rows):
        cp = rss / max(rss[-1] / residual_df, _RANK_TOLERANCE**4) - n_rows + 2 * df

    coefs = np.zeros((len(knots), X.shape[1]))
    for group in entered:
        coefs[:, members[group]] = knots[:, owners == group] @ to_coefs[group]
    coefs *= scales[-1] / scales[:-1]
    kept = slice(None if max_steps is None else max_steps + 1)
    with np.errstate(over="ignore"):
        rss = rss * n_rows * scales[-1] * scales[-1]
    return LarsPath(
        coefs[kept],
        means[-1] - coefs[kept] @ means[:-1],
        alphas[kept] * scales[-1],
        entered[:max_steps],
        rss[kept],
        df[kept],
        None if cp is None else cp[kept],
    )


def _standardise(table: Floats, weights: Floats) -> tuple[Floats, Floats, Floats]:
    """Turn the columns, in place, into weighted, centred vectors of length 1 (0 if constant)."""
    origin = table[np.argmax(weights)].copy()
    table -= origin
    shift = weights @ table
    table -= shift
    table *= np.sqrt(weights)[:, None]
    # Two stages, so that the squares neither overflow nor vanish.
    peaks = np.maximum(table.max(axis=0), -table.min(axis=0))
    table /= np.where(peaks > 0, peaks, 1)
    lengths = np.maximum(np.sqrt(np.einsum("ij,ij->j", table, table)), 1)
    table /= lengths
    return table, origin + shift, np.where(peaks > 0, peaks * lengths, 1)


def _orthonormalise(columns: Floats) -> tuple[Floats, Floats]:
    """Return a basis of the columns' span, one vector to a row, and each vector's coefficients."""
    left, values, right = np.linalg.svd(columns, full_matrices=False)
    kept = values > _RANK_TOLERANCE
    return left.T[kept], right[kept] / values[kept, None] * columns.any(axis=0)


def _follow(
    basis: Floats, y: Floats, owners: Ints, ranks: Ints
) -> tuple[Floats, Floats, Ints, Floats, int]:
    """Return the knots' coefficients, scores, entering groups and RSS, and the rank of `basis`."""

    def per_group(values: Floats) -> Floats:
        return np.bincount(owners, values, len(ranks)) / np.maximum(ranks, 1)

    span = _Span(*basis.shape)
    residual, coef, correlations = y.copy(), np.zeros(len(basis)), basis @ y
    scores = per_group(correlations**2)
    group, alpha = int(np.argmax(scores)), np.sqrt(scores.max())
    waiting = ranks > 0
    knots, alphas, entered, rss = [coef], [alpha], [], [y @ y]
    while alpha > _RANK_TOLERANCE**2:
        entered.append(group)
        waiting[group] = False
        span.extend(basis, np.flatnonzero(owners == group))
        direction, fit = span.least_squares(residual)
        change = basis @ fit
        steps = _catch_up(
            per_group(change**2) - alpha**2,
            per_group(correlations * change) - alpha**2,
            per_group(correlations**2) - alpha**2,
        )
        # A group that ties all the way, such as a copy of an active one, adds nothing.
        is_spent = per_group((correlations - change) ** 2) <= _RANK_TOLERANCE**2 * 1e-2
        steps[~waiting | is_spent] = 1
        group = int(np.argmin(steps))
        step = steps[group] if steps[group] < 1 - _RANK_TOLERANCE else 1.0
        coef, alpha = coef + step * direction, (1 - step) * alpha
        residual -= step * fit
        correlations -= step * change
        knots.append(coef)
        alphas.append(alpha)
        rss.append(residual @ residual)
    if span.rank < len(y) - 1:
        span.extend(basis, np.flatnonzero(waiting[owners]))
    return np.array(knots), np.array(alphas), np.array(entered, np.int64), np.array(rss), span.rank


def _catch_up(a: Floats, b: Floats, c: Floats) -> Floats:
    """Return the root in [0, 1] of a·t² − 2b·t + c, which is at most 0 at 0 and at least 0 at 1."""
    c = np.minimum(c, 0)
    root = np.sqrt(np.maximum(b * b - a * c, 0))
    with np.errstate(divide="ignore", invalid="ignore"):
        steps = np.where(b < 0, c / (b - root), (b + root) / a)
    return np.where((steps >= 0) & (steps < 1), steps, 1.0)


class _Span:
    """An orthonormal basis of the active groups, and the coefficients that make each vector."""

    def __init__(self, n_coefs: int, n_rows: int) -> None:
        self.rank = 0
        self._vectors = np.empty((min(n_coefs, n_rows), n_rows))
        self._recipes = np.zeros((min(n_coefs, n_rows), n_coefs))
        self._entries = np.empty(0, np.int64)

    def extend(self, basis: Floats, entries: Ints) -> None:
        """Add what these rows of `basis` span beyond the present vectors."""
        vectors, used = self._vectors[: self.rank], len(self._entries)
        overlap = basis[entries] @ vectors.T
        rest = basis[entries] - overlap @ vectors
        # The second pass removes what rounding left of the first.
        again = rest @ vectors.T
        left, values, right = np.linalg.svd(rest - again @ vectors, full_matrices=False)
        gain = min(int(np.sum(values > _RANK_TOLERANCE)), len(self._vectors) - self.rank)
        mix, new = (left[:, :gain] / values[:gain]).T, slice(self.rank, self.rank + gain)
        self._vectors[new] = right[:gain]
        self._recipes[new, :used] = -mix @ (overlap + again) @ self._recipes[: self.rank, :used]
        self._recipes[new, used : used + len(entries)] = mix
        self._entries = np.append(self._entries, entries)
        self.rank += gain

    def least_squares(self, target: Floats) -> tuple[Floats, Floats]:
        """Return the coefficients and the fitted values of the target's projection."""
        weights = self._vectors[: self.rank] @ target
        coef = np.zeros(self._recipes.shape[1])
        coef[self._entries] = weights @ self._recipes[: self.rank, : len(self._entries)]
        return coef, weights @ self._vectors[: self.rank]


def _degrees_of_freedom(knots: Floats, owners: Ints, ranks: Ints) -> Floats:
    """Count 1 for each active group, and its other dimensions by the share of its way travelled."""
    travelled = np.zeros((len(knots), len(ranks)))
    for step, move in enumerate(np.diff(knots, axis=0)):
        travelled[step + 1] = travelled[step] + np.sqrt(np.bincount(owners, move**2, len(ranks)))
    shares = travelled / np.where(travelled[-1] > 0, travelled[-1], 1)
    return np.sum(travelled > 0, axis=1) + shares @ np.maximum(ranks - 1, 0)
