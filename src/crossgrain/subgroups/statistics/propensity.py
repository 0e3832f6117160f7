"""Who got the treatment: the arms, and how well the columns predict them."""

import re
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from crossgrain.core.arrays import Floats, Ints, Mask
from crossgrain.core.errors import InputError
from crossgrain.core.seeds import sample_rows
from crossgrain.core.text import listing
from crossgrain.subgroups.statistics.regression import Regression, Term
from crossgrain.table import Column, Table, Target
from crossgrain.table.binning import centred_ranks
from crossgrain.table.schema import Level

# The words that mark a control, the surest first.
_CONTROLS = (
    r"\b(control|ctrl|cont|placebo|sham|untreated|holdout)\b",
    r"^(false|0|no|n|none|off)$",
    r"^(no|not|none|obs|observation|baseline|standard|usual|regular|default)\b",
)
# How often an experiment may be taken for none.
_LEVEL = 0.01
# The least part of an experiment's information that must be left once the columns are known.
_MIN_OVERLAP = 0.1
_MIN_CLUSTERS_PER_ARM = 5
# An arm that correlates more with some column was not drawn at random.
_NEARLY_BALANCED = 0.2
# The χ² by which "it follows the outcome" must beat "it is balanced".
_CLEAR = 6.0
_MAX_ROWS = 50_000


class Assignment(NamedTuple):
    """Each row's chance of the treatment, and the columns and terms that predict it, if any do."""

    propensity: Floats | float
    columns: tuple[str, ...]
    terms: list[Term]


def usual_control(arms: tuple[Level, ...]) -> Level:
    """The arm whose label says that it is the control, or else the first."""
    shortest = sorted(arms, key=lambda arm: len(str(arm)))
    texts = [(re.sub(r"[\W_]+", " ", str(arm)).strip().lower(), arm) for arm in shortest]
    named = (arm for mark in _CONTROLS for text, arm in texts if re.search(mark, text))
    return next(named, arms[0])


def columns_of_treatment(
    table: Table, treatment: Target, control: int
) -> tuple[list[str], list[str]]:
    """Find the columns that merely record the treatment, and those by whose labels it was given.

    One of the first, such as a dose, has one value in the control and never elsewhere, or it is
    the arm at another time. One of the second, such as a village, has several labels in each arm
    and none in two.
    """
    records, clusters, arms = [], [], treatment.cells
    rows = np.flatnonzero(arms >= 0)
    is_control, n_arms = arms[rows] == control, arms.max() + 1
    for column, cells in table:
        if _is_namesake(column, treatment.column):
            records.append(column.name)
            continue
        value = cells[rows[is_control.argmax()]]
        for part in (slice(256), slice(None)):  # The first rows settle most columns.
            own = cells[rows[part]]
            if not np.array_equal(own == value if value == value else own != own, is_control[part]):
                break
        else:
            records.append(column.name)
            continue
        if len(column.levels) >= _MIN_CLUSTERS_PER_ARM * n_arms:
            pairs = (cells[rows].astype(np.int64) + 2) * n_arms + arms[rows]
            occurs = np.bincount(pairs, minlength=(len(column.levels) + 2) * n_arms) > 0
            occurs = occurs.reshape(-1, n_arms)[2:]
            if occurs.sum(axis=1).max() == 1 and occurs.sum(axis=0).min() >= _MIN_CLUSTERS_PER_ARM:
                clusters.append(column.name)
    return records, clusters


def _is_namesake(column: Column, treatment: Column) -> bool:
    """Whether a column has the arms' own names, under the treatment's with another last letter."""
    is_named = not any(re.search(_CONTROLS[1], str(arm).lower()) for arm in treatment.levels)
    has_stem = column.name != treatment.name and column.name[:-1] in (
        treatment.name[:-1],
        treatment.name,
    )
    return is_named and has_stem and set(column.levels) == set(treatment.levels)


def further_outcomes(
    table: Table, arms: Ints, control: int, outcome: Floats, units: Ints | None
) -> list[str]:
    """Find the columns of an experiment that the treatment has moved along with the outcome.

    A column from before the treatment is balanced between the arms. One of these is not, and yet
    says little of the arm once the outcome is known. To adjust for it would remove the effect.
    """
    rows = sample_rows(table.n_rows, _MAX_ROWS, 0)
    arms, outcome = arms[rows], outcome[rows]
    units = np.arange(len(rows)) if units is None else units[rows]
    found: dict[str, None] = {}
    for column, cells in table:
        if not (column.is_numeric or column.ordered or len(column.levels) == 2):
            continue
        values = column.amounts(cells[rows])
        for arm in set(range(arms.max() + 1)) - {control}:
            used = ((arms == arm) | (arms == control)) & ~np.isnan(values) & ~np.isnan(outcome)
            lines = [centred_ranks(line[used]) for line in (values, outcome, arms * 1.0)]
            if not all(line.any() for line in lines):
                continue
            (_, with_outcome, with_arm), (_, _, effect), _ = np.array(np.corrcoef(lines))
            if abs(with_arm) > _NEARLY_BALANCED:
                return []
            left = (with_arm - with_outcome * effect) ** 2 / max(1 - with_outcome**2, 1e-9)
            size = np.count_nonzero(np.bincount(units[used]))
            # A cause of the arm would differ more between the arms than the outcome does.
            error = np.sqrt(max(1 - with_outcome**2, 0) / size)
            is_no_cause = abs(effect) + error > abs(with_arm) * (1 + abs(with_outcome)) / 2
            if is_no_cause and left < min(with_arm**2 / 4, with_arm**2 - _CLEAR / size):
                found[column.name] = None
    return list(found)


def assignment(
    regression: Regression, treated: Mask, share: float, of_outcome: list[Term]
) -> Assignment:
    """Fit the propensity, unless the treatment looks drawn at random, or refuse the comparison.

    The terms `of_outcome` join those that predict the arm: a weak hold on the arm matters where
    the hold on the outcome is strong.
    """
    y, ones = treated.astype(np.float64), np.ones(len(treated))
    sure = regression.select(y - share, ones, level=_LEVEL)
    if not sure:
        return Assignment(share, (), [])
    own = list(dict.fromkeys(sure + regression.select(y - share, ones)))
    terms = list(dict.fromkeys(own + of_outcome))
    features = regression.features(terms)
    from crossgrain.sparse.families import Logistic

    coef = regression.fit(Logistic(), treated.astype(np.int64), features)
    fitted, names = expit(coef[0] + coef[1:] @ features), regression.names(sure)
    overlap = np.average(fitted * (1 - fitted), weights=regression.weights) / share / (1 - share)
    if overlap < _MIN_OVERLAP:
        raise InputError(
            f"The arms do not overlap: {listing(names)} can tell which rows were treated, so there "
            "are no like rows to compare. Leave out any column that was recorded after treatment."
        )
    return Assignment(expit(regression.predict(terms, coef).clip(-20, 20)), names, own)
