"""Split the labelled rows into folds, and sample them when they are very many."""

from dataclasses import replace
from numbers import Integral
from typing import Any, NamedTuple, TypeVar

import numpy as np
from sklearn.model_selection import TimeSeriesSplit

from crossgrain.core.arrays import Floats, Ints
from crossgrain.core.errors import InputError
from crossgrain.sparse.design import widened
from crossgrain.sparse.training import Outcomes, Training

# The search for a penalty sees this many rows, or this many for each coefficient if that is more.
_SEARCH_ROWS = 60_000
_SEARCH_ROWS_PER_COEFFICIENT = 100
_FEW_ROWS = 200

Rows = TypeVar("Rows", bound=Outcomes)


class Fold(NamedTuple):
    """Indices of training rows: those to fit on, and those to test on."""

    train: Ints
    test: Ints


class Limits(NamedTuple):
    """How far a model lets some features go in new rows."""

    features: Ints
    low: Floats
    high: Floats

    def scores(self, matrix: Floats, rows: Ints, coefs: Floats) -> Floats:
        """Multiply some rows of a matrix, held within the limits, by coefficients."""
        used = np.flatnonzero(coefs.reshape(len(coefs), -1).any(axis=1))
        used = np.append(self.features, np.setdiff1d(used, self.features, assume_unique=True))
        # One `take` from the flat columns is several times quicker than indexing both axes.
        cells = matrix.T.reshape(-1).take(used[:, None] * len(matrix) + rows).T
        limited = cells[:, : len(self.features)]
        limited.clip(self.low, self.high, out=limited)
        return cells @ coefs[used]


def make_folds(cv: Any, training: Outcomes, random: np.random.Generator) -> list[Fold]:
    """Read the `cv` parameter: a number of folds, a splitter, or pairs of index arrays."""
    if isinstance(cv, Integral):
        return _random_folds(int(cv), training, random)
    if hasattr(cv, "test_fold"):  # A PredefinedSplit counts the unlabelled rows too.
        cv = cv.split()
    if hasattr(cv, "split") and not isinstance(cv, str):
        units = {} if training.units is None else {"groups": training.units}
        try:
            pairs = cv.split(training.rows[:, None], training.target, **units)
            folds = [Fold(*pair) for pair in pairs]
        except ValueError as error:
            hint = " Pass them as units." if "'groups'" in str(error) else ""
            raise InputError(f"cv cannot split the labelled rows. {error}{hint}") from error
    elif hasattr(cv, "__iter__") and not isinstance(cv, str):
        everyone = np.arange(training.n_input_rows)
        pairs = [Fold(everyone[train], everyone[test]) for train, test in cv]
        folds = _restrict(pairs, training.rows, training.n_input_rows)
    else:
        raise InputError(f"cv must be a number of folds, a splitter or splits, not {cv!r}.")
    if not folds:
        raise InputError("cv gives no split with labelled rows on both sides.")
    if training.units is not None:
        for train, test in folds:
            if np.isin(training.units[test], training.units[train]).any():
                raise InputError(
                    "cv puts rows of one unit on both sides of a split. "
                    "Give a number of folds or a splitter such as GroupKFold, or leave out units."
                )
    return folds


def runs_forward(cv: Any) -> bool:
    """Whether the `cv` parameter says that the rows are in order of time."""
    if isinstance(cv, list) and len(cv) > 1:
        sides = [[np.asarray(side) for side in pair] for pair in cv]
        return all(a.dtype != bool and a.max(initial=0) < b.min(initial=2**62) for a, b in sides)
    return isinstance(cv, TimeSeriesSplit)


def _restrict(folds: list[Fold], rows: Ints, n_rows: int) -> list[Fold]:
    """Renumber folds for a subset of the rows, and drop those that are left with an empty side."""
    index = np.full(n_rows, -1)
    index[rows] = np.arange(len(rows))
    renumbered = ([index[side] for side in fold] for fold in folds)
    kept = (Fold(*(side[side >= 0] for side in sides)) for sides in renumbered)
    return [fold for fold in kept if len(fold.train) and len(fold.test)]


def search_size(training: Training) -> int:
    return max(_SEARCH_ROWS, _SEARCH_ROWS_PER_COEFFICIENT * training.n_coefficients)


def sample_for_search(
    training: Rows, folds: list[Fold], most: int, random: np.random.Generator
) -> tuple[Rows, list[Fold]]:
    """Return the rows on which to search, and their folds. Rare classes keep all their rows."""
    if len(training) <= most:
        return training, folds
    chance = np.full(len(training), most / len(training))
    if training.family.n_classes:
        sizes = np.bincount(training.target)[training.target]
        chance = np.minimum(most / training.family.n_classes / sizes, 1)
    rows = np.flatnonzero(random.random(len(training)) < chance)
    sample, sampled = training.take(rows), _restrict(folds, rows, len(training))
    if training.family.n_classes:
        sample = replace(sample, weights=training.weights_of(rows) / chance[rows])
    return (sample, sampled) if len(sampled) == len(folds) else (training, folds)


def fold_limits(training: Training, folds: list[Fold]) -> list[Limits]:
    """The limits of each fold's models, on those features where some row goes beyond them."""
    features, by_feature = training.clipped, training.matrix.T
    least, most = by_feature.min(axis=1), by_feature.max(axis=1)

    def binding(features: Ints, rows: Ints) -> Limits:
        seen = by_feature[np.ix_(features, rows)]
        low, high = widened(seen.min(axis=1), seen.max(axis=1))
        binds = (least[features] < low) | (most[features] > high)
        return Limits(features[binds], low[binds], high[binds])

    # A few of the rows are enough to clear most features.
    return [binding(binding(features, train[:_FEW_ROWS]).features, train) for train, _ in folds]


def _random_folds(n_folds: int, training: Outcomes, random: np.random.Generator) -> list[Fold]:
    """Deal the units, class by class, to the folds in turn, or cut a series into stretches."""
    if n_folds < 2:
        raise InputError(f"cv must be at least 2 folds, not {n_folds}.")
    if training.units is None:
        first_rows = unit_of_row = np.arange(len(training))
    else:
        _, first_rows, unit_of_row = np.unique(training.units, True, True)
    n_units = len(first_rows)
    if n_units < 2:
        raise InputError("Cross-validation needs at least 2 units, but all rows are of one.")
    order = random.permutation(n_units)
    dealt = np.arange(n_units) % n_folds
    if training.time is not None and training.is_series:
        order, dealt = order[np.argsort(training.time[order], kind="stable")], np.sort(dealt)
    elif training.family.n_classes or training.family.name == "cox":
        classes = training.target.reshape(len(training), -1)[first_rows[order], 0]
        order = order[np.argsort(classes.astype(np.int16), kind="stable")]
    fold_of_unit = np.empty(n_units, dtype=np.int64)
    fold_of_unit[order] = dealt
    fold_of_row = fold_of_unit[unit_of_row]
    return [
        Fold(np.flatnonzero(fold_of_row != fold), np.flatnonzero(fold_of_row == fold))
        for fold in range(min(n_folds, n_units))
    ]
