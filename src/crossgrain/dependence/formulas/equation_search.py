"""Find sums by robust forward selection on the numbers, and products by the same on their logs.

Every column is regressed on the others at once. A fit that ends within rounding is pruned, restated
in round numbers, and kept if shuffling any one member would break it.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from crossgrain.core.arrays import Floats, Ints, Mask
from crossgrain.dependence.formulas.base import FEWEST_ROWS, MARGIN, MOST_BROKEN, evidence
from crossgrain.dependence.formulas.equations import (
    NEAR_MISS,
    Equation,
    Product,
    Sum,
    is_time,
    units_of,
)
from crossgrain.table import Column, Kind, Table
from crossgrain.table.schema import SECONDS_PER_DAY

_MAX_TERMS = 40
_MAX_FACTORS = 5
_POWERS = np.arange(1, 11) / 2
_SPARE_ROWS = 8
# A term must remove this share of what is unexplained, or else of what the outliers leave.
_LEAST_GAIN, _LEAST_GAIN_IN_OUTLIERS = 0.015, 0.3
# Rounding may leave this share of the left side's deviation, and let this share of shuffled rows
# pass. A looser fit is a close correlation.
_MOST_ERROR, _MOST_CHANCE = 0.1, 0.25
_MOST_NEAR_MISSES = 0.005
# With fewer distinct rows, several free weights can bring an approximation within rounding.
_ROWS_PER_WEIGHT = 15
_NO_ERROR = 1e-5
_DIGITS = (1, 2, 3, 4, 6, 12)
_CELLS_PER_BATCH = 100_000


class _Scaled(NamedTuple):
    """(column, row): standardised, and 0 where not `known`. `errors` are half steps."""

    values: Floats
    known: Mask
    scales: Floats
    errors: Floats


class _Fits(NamedTuple):
    """A stack of regressions, each with an intercept first, on the rows that are `kept`."""

    design: Floats
    gram: Floats
    coefficients: Floats
    residuals: Floats
    kept: np.ndarray


def find_equations(table: Table, left: Column | None = None) -> list[Equation]:
    """List sums and then products; only those for `left`, if it is given."""
    columns = [column for column in table.columns if column.is_numeric or len(column.levels) == 2]
    if len(columns) < 2 or table.n_rows < FEWEST_ROWS or left not in (None, columns[0]):
        return []
    cells = {column.name: line for column, line in table}
    values = np.array([column.amounts(cells[column.name]) for column in columns])
    steps = np.array([_step(column, line) for column, line in zip(columns, values, strict=True)])
    is_factor = np.array([column.is_numeric and not is_time(column) for column in columns])
    logs = np.log(np.where(is_factor[:, None] & (values != 0), np.abs(values), np.nan))
    targets = np.arange(1 if left else len(columns))
    found: list[Equation] = []
    for kind, lines, errors in ((Sum, values, 1), (Product, logs, 1 / np.abs(values))):
        scaled = _scale(lines, steps[:, None] / 2 * errors)
        basis = np.empty((0, len(columns)))
        for members, weights in _candidates(scaled, targets, kind):
            new = np.bincount(members, weights * scaled.scales[members], len(columns))
            rest = new - basis.T @ (basis @ new)
            names = {columns[member].name for member in members}
            if rest @ rest < 1e-3 * (new @ new) or any(names >= {*f.columns} for f in found):
                continue  # It follows from those that were found.
            own = tuple(columns[member] for member in members)
            if len(own) == 2 and any(member.is_labelled for member in own):
                continue  # That is a lookup.
            options = _restated(kind, own, values[members], weights, steps[members], left)
            best = min(options, key=lambda option: option[0], default=(0, None))[1]
            if best and _is_no_chance(best, best.cells(table), len(columns)):
                found.append(best)
                basis = np.vstack([basis, rest / np.linalg.norm(rest)])
    return found


def _step(column: Column, values: Floats) -> float:
    """The last decimal place that nearly all the values keep to, or 0."""
    values = np.abs(values[np.isfinite(values) & (values != 0)][:500])
    steps = np.append([SECONDS_PER_DAY, 60] if is_time(column) else [], 10.0 ** -np.arange(9))
    counts = values / steps[:, None]
    slack = counts * (1e-7 if column.storage == "float32" else 1e-14)
    fits = (np.abs(counts - np.rint(counts)) <= slack).sum(axis=1) >= 0.95 * len(values)
    return float(steps[fits.argmax()] * fits.any())


def _quantile(values: Floats, share: float) -> Floats:
    """Of each line, without its NaNs, as a column."""
    places = share * (np.count_nonzero(values == values, axis=1, keepdims=True) - 1)
    return np.take_along_axis(np.sort(values, axis=1), np.rint(places).astype(np.int64), axis=1)


def _scale(values: Floats, errors: Floats) -> _Scaled:
    """Standardise, and leave out the outliers, which would steer least squares."""
    values = values - _quantile(values, 0.5)
    widths = _quantile(np.abs(values), 0.9)
    known = np.isfinite(values) & ((np.abs(values) <= 8 * widths) | (widths == 0))
    values, counts = np.where(known, values, 0), np.maximum(known.sum(axis=1), 1)
    peaks = np.maximum(np.abs(values).max(axis=1), 1e-300)
    scales = peaks * np.sqrt(np.maximum(np.square(values.T / peaks).sum(axis=0) / counts, 1e-9))
    errors = np.sqrt(np.square(np.where(known, errors, 0).T / scales).sum(axis=0) / counts)
    return _Scaled(values / scales[:, None], known, scales, errors)


def _regress(scaled: _Scaled, members: Ints) -> _Fits:
    """Fit each line's first member on its others, and again without the rows that stand out."""
    design, kept = scaled.values[members], np.logical_and.reduce(scaled.known[members], axis=1)
    target, unknown = design[:, 0].copy(), np.where(kept, 0, np.nan)
    design[:, 0] = 1
    for refits_left in (2, 1, 0):
        weighted = design * kept[:, None]
        gram = weighted @ design.mT + 1e-9 * np.eye(members.shape[1])
        coefficients = np.linalg.solve(gram, weighted @ target[..., None])
        residuals = target - (coefficients.mT @ design)[:, 0] + unknown
        usual = np.abs(residuals) <= 3 * _quantile(np.abs(residuals), 0.93) + _NO_ERROR
        if not refits_left or np.array_equal(usual, kept):
            break
        kept = usual
    return _Fits(weighted, gram, coefficients[..., 0], np.nan_to_num(residuals), kept)


def _candidates(scaled: _Scaled, targets: Ints, kind: type) -> list[tuple[Ints, Floats]]:
    """List the members and weights of each relation Σ weight × member = constant.

    Those with the fewest outliers come first, and then the shortest.
    """
    n_batches = -(-len(targets) * scaled.values.shape[1] // _CELLS_PER_BATCH)
    found: dict[frozenset[int], tuple[tuple[int, int], Ints, Floats]] = {}
    for batch in np.array_split(targets, min(n_batches, len(targets))):
        for chosen in _forward(scaled, batch, _MAX_TERMS if kind is Sum else 2 * _MAX_FACTORS):
            members = _pruned(scaled, chosen)
            if len(members) > 1 and frozenset(members) not in found:
                fit = _regress(scaled, members[None])
                weights = np.append(-1, fit.coefficients[0, 1:]) / scaled.scales[members]
                key = int(500 * np.mean(~fit.kept & (fit.residuals != 0))), len(members)
                found[frozenset(members)] = key, members, weights
    return [candidate[1:] for candidate in sorted(found.values(), key=lambda item: item[0])]


def _forward(scaled: _Scaled, targets: Ints, max_terms: int) -> Iterator[Ints]:
    """Add the best term to each fit until none gains; yield those that end within rounding."""
    values, squares = scaled.values, np.square(scaled.values)
    members = targets[:, None]
    while len(members):
        fits = _regress(scaled, members)
        inside = fits.residuals * fits.kept
        outside, n_rows = fits.residuals - inside, fits.kept.sum(axis=1)
        unexplained = np.square(inside).sum(axis=1)
        error = np.sqrt(unexplained / n_rows)

        basis = np.linalg.inv(np.linalg.cholesky(fits.gram)) @ fits.design
        products = (basis.reshape(-1, values.shape[1]) @ values.T).reshape(*members.shape, -1)
        sizes = fits.kept @ squares.T
        lengths = sizes - np.einsum("tkp,tkp->tp", products, products)
        gains = np.square(inside @ values.T) / (lengths * unexplained[:, None])
        least = np.maximum(_LEAST_GAIN, (4 + 2 * np.log(len(values))) / n_rows)[:, None]
        gains[~((gains > least) & (lengths > 1e-8 * sizes) & (error > _NO_ERROR)[:, None])] = 0
        # A term that is nearly always 0 shows only in the rows that were left out.
        stalled = ~gains.any(axis=1) & (error < _MOST_ERROR)
        rare = np.square(outside[stalled] @ values.T) / squares.sum(axis=1)
        rare /= np.square(outside[stalled]).sum(axis=1, keepdims=True)
        gains[stalled] = np.where(rare > _LEAST_GAIN_IN_OUTLIERS, rare, 0)
        np.put_along_axis(gains, members, 0, axis=1)

        n_terms = members.shape[1]
        goes_on = gains.any(axis=1) & (n_rows > n_terms + _SPARE_ROWS) & (n_terms <= max_terms)
        weights = np.abs(fits.coefficients)
        weights[:, 0] = 1
        rounding = (weights * scaled.errors[members]).sum(axis=1) + _NO_ERROR
        yield from members[~goes_on & (error < np.minimum(rounding, _MOST_ERROR)) & (n_terms > 1)]
        members = np.column_stack([members, gains.argmax(axis=1)])[goes_on]


def _pruned(scaled: _Scaled, members: Ints) -> Ints:
    """Drop terms until the loss of any other would double the squared error."""
    _, gram, coefficients, residuals, kept = (part[0] for part in _regress(scaled, members[None]))
    unexplained = np.square(residuals[kept]).sum() + kept.sum() * _NO_ERROR**2
    products = gram @ coefficients
    while len(members) > 1:
        inverse = np.linalg.inv(gram)
        losses = ((inverse @ products) ** 2 / inverse.diagonal())[1:]
        if losses.min() > unexplained:
            break
        stay = np.arange(len(members)) != 1 + losses.argmin()
        members, gram, products = members[stay], gram[stay][:, stay], products[stay]
        unexplained += losses.min()
    return members


def _restated(
    kind: type[Equation],
    members: tuple[Column, ...],
    values: Floats,
    weights: Floats,
    steps: Floats,
    left: Column | None,
) -> Iterator[tuple[tuple[int, ...], Equation]]:
    """Yield the relation solved for each likely left side, after a key of its plainness."""
    order = np.argsort([member.position for member in members])
    alone = [i for i in order if np.count_nonzero(weights * weights[i] > 0) == 1]
    sides = [0] if left else order[::-1] if len(order) <= 4 else alone or order[-1:]
    values = values[:, np.isfinite(values).all(axis=0)]
    for side in sides:
        own = np.append(side, order[order != side])
        slopes, exact = -weights[own[1:]] / weights[side], np.zeros(len(own), dtype=bool)
        if kind is Product:
            powers = np.rint(2 * slopes) / 2
            if np.abs(slopes - powers).max() > 0.05 or not np.isin(np.abs(powers), _POWERS).all():
                continue
            slopes = powers
        draft = kind(
            tuple(members[i] for i in own), slopes, float(kind is Product), steps[own], exact
        )
        if found := _in_round_numbers(draft, values[own]):
            yield found


def _in_round_numbers(draft: Equation, values: Floats) -> tuple[tuple[int, ...], Equation] | None:
    """Allow for the least rounding, and then take the fewest digits, that the rows permit."""
    units, options = units_of(draft.members), list[Equation]()
    through_zero = _median(np.where(values[0], values[0], np.nan) / draft.right_side(values))
    for digits in _DIGITS:
        if isinstance(draft, Product):
            constant = float(f"{through_zero[0]:.{digits}g}")
            options.append(replace(draft, constant=constant))
            continue
        equal = np.sign(draft.weights) * np.abs(draft.weights).mean()
        scaled = draft.weights * np.nan_to_num(through_zero, nan=1, posinf=1, neginf=1)
        for weights in (equal, scaled, draft.weights):
            weights = _significant(weights, digits, units[0] / units[1:])
            options.append(replace(draft, weights=weights))
        offset = _median(values[0] - options[-1].right_side(values))
        options.append(
            replace(options[-1], constant=_significant(offset, digits, units[:1]).item())
        )
    errors = np.abs(values[0] - np.array([option.right_side(values) for option in options]))
    is_left = np.arange(len(values)) == 0
    is_number = np.array([member.is_numeric for member in draft.members])
    tiers = np.array([draft.rounded, is_left, is_left | (draft.steps < 1), is_number]) & is_number
    tolerances = np.array([options[-1].tolerance(values, rounded) for rounded in tiers])
    n_broken = np.count_nonzero(errors > tolerances[:, None], axis=2)
    n_rows = values.shape[1]
    for tier, counts in enumerate(n_broken):
        best = int(counts.argmin())
        # Many errors just past the tolerance are the tail of an approximation, and not slips.
        n_near = counts[best] - np.count_nonzero(errors[best] > NEAR_MISS * tolerances[tier])
        if counts[best] <= min(n_broken.min() + n_rows / 100, 1 + MOST_BROKEN * n_rows) and (
            n_near <= 1 + _MOST_NEAR_MISSES * n_rows
        ):
            weights = options[best].weights
            n_odd = int(3 * (weights < 0).sum() + (weights % 1 != 0).sum())
            return (tier, best * len(_DIGITS) // len(options), n_odd), replace(
                options[best], rounded=tiers[tier]
            )
    return None


def _median(values: Floats) -> Floats:
    return _quantile(values[None], 0.5)[0]


def _significant(values: Floats, digits: int, units: Floats) -> Floats:
    return np.array([float(f"{value:.{digits}g}") for value in values / units]) * units


def _is_no_chance(equation: Equation, cells: list[np.ndarray], n_columns: int) -> bool:
    """Whether shuffling any one member breaks far more rows, for the rows that were not fitted."""
    is_date = [member.kind is Kind.DATE for member in equation.members]
    if equation.rounded.any() and not abs(is_date @ np.append(-1, equation.weights)) < 1e-12:
        return False  # Dates that do not cancel only approximate the calendar.
    checked, broken = equation.check(cells)
    cells, n_members = [line[checked] for line in cells], len(cells)
    n_rows = n_free = int(checked.sum())
    if (np.abs(equation.weights) != 1).any():  # Copies of a row say nothing more of the weights.
        n_free = np.unique(cells, axis=1).shape[1]
    n_weights = len(np.unique(np.abs(equation.weights)))
    if equation.rounded.any() and n_weights > 2 and n_free < _ROWS_PER_WEIGHT * n_weights:
        return False
    shuffled, evidences = np.random.default_rng(0).permutation(n_rows), []
    for index in range(n_members):
        by_chance = equation.broken([*cells[:index], cells[index][shuffled], *cells[index + 1 :]])
        share = by_chance.sum() / max(n_rows, 1)
        if index == 0 and equation.rounded.any() and share < 1 - _MOST_CHANCE:
            return False
        evidences.append(
            evidence(n_rows, broken.sum(), share) * (n_free - n_members) / max(n_free, 1)
        )
    cost = np.log(n_columns)
    return bool(min(evidences) > cost + MARGIN and max(evidences) > n_members * cost + MARGIN)
