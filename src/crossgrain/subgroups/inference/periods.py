"""Whether a target follows a course in time, or merely wanders.

Any random walk is higher in some stretch than in another, so that says nothing. A *course* does: a
trend, a wave or an abrupt change that the series' own steps could not have added up to.

The series is the target's mean in each of some stretches of time. Under the null hypothesis it is
a random walk or an AR(1) series, plus white noise. The sine transform makes the differences of such
a series independent, so every likelihood here rests on a weighted sum of squares.
"""

from functools import lru_cache

import numpy as np
from scipy import fft
from scipy.special import logsumexp

from crossgrain.core.arrays import Floats, Ints
from crossgrain.dependence.serial import dense_ranks, in_time, is_serial
from crossgrain.subgroups.inference.serial import calendar_columns
from crossgrain.subgroups.statistics.sample import Sample
from crossgrain.table import Column, Table
from crossgrain.table.binning import centred_ranks, quantile_bins

_STRETCHES, _FEW_STRETCHES = 96, 8
# A column repeats if a few stretches explain less than this share of its ranks.
_REPEATS = 0.1
# A log likelihood ratio that random walks reach in about one run of twenty.
_CLEAR = 1.5
# The prior variance of a course's size, in squared standard errors (Zellner's g).
_PRIOR = 50
_N_NOISES = 10
_CYCLES = np.arange(0.25, 16, 0.25)
_PHASES = np.pi * np.arange(6) / 6


def period_columns(table: Table, time_name: str | None, sample: Sample) -> frozenset[Column]:
    """The calendar's columns whose periods may be tested against what they leave unexplained.

    That is all of them if the target has a course, and else those that repeat, as weekdays do.
    """
    calendar, time = calendar_columns(table.columns, time_name), sample.design.time
    if not calendar or time is None:
        return calendar
    rows = in_time(sample.design.known, time)
    few = _stretches(time[rows], _FEW_STRETCHES)
    dates = {column: column.amounts(cells[rows]) for column, cells in table if column in calendar}
    repeating = frozenset(column for column, values in dates.items() if _repeats(values, few))
    lines = [line[rows] for line in sample.residuals()]
    for column, values in dates.items():
        if column.part and column in repeating:  # A week's rhythm would hide the seasons.
            cells = dense_ranks(np.nan_to_num(values))
            lines = [line - _means(line, cells)[cells] for line in lines]
    lines = list(filter(is_serial, lines))
    stretches = _stretches(time[rows], min(len(np.unique(time[rows])), _STRETCHES))
    # On the wrong scale, as with prices, a walk's steps are uneven and look like a course.
    has_course = not lines or any(
        all(_has_course(each, stretches, len(lines)) for each in (line, centred_ranks(line)))
        for line in lines
    )
    return calendar if has_course else repeating


def _means(values: Floats, groups: Ints) -> Floats:
    return np.bincount(groups, values) / np.bincount(groups)


def _stretches(time: Floats, number: int) -> Ints:
    return dense_ranks(quantile_bins(time, number))


def _repeats(values: Floats, stretches: Ints) -> bool:
    ranks = np.nan_to_num(centred_ranks(values))
    return bool(_means(ranks, stretches)[stretches].var() < _REPEATS * ranks.var())


def _has_course(values: Floats, stretches: Ints, n_tries: int) -> bool:
    """Whether a course clearly beats wandering, or leaves nothing that wanders."""
    series = _means(values, stretches)
    if len(series) < 3 or not np.ptp(series):
        return True
    changes = fft.dst(np.diff(series), 1, norm="ortho")
    courses, priors, precisions, norms = _models(len(series))
    squares, products = precisions @ changes**2, courses @ (precisions * changes).T
    null = (np.log(precisions).sum(axis=1) - len(changes) * np.log(squares)) / 2
    explained = products**2 / (norms * squares) * _PRIOR / (1 + _PRIOR)
    fits = null - (len(changes) * np.log1p(-explained) + np.log1p(_PRIOR)) / 2
    fits += np.log(priors)[:, None]
    # The nulls go from a brief memory to a lasting one, and the last is all but white noise.
    brief, lasting, white = (
        logsumexp(part.max(axis=1))
        for part in (fits[:, :_N_NOISES], fits[:, -2 * _N_NOISES :], fits[:, -1:])
    )
    evidence = logsumexp(fits.max(axis=1))
    if max(evidence - null.max(), (brief - lasting) / 2) > _CLEAR + np.log(n_tries):
        return True
    best = fits[:, -1].argmax()
    steps = fft.dst(courses[best] * products[best, -1] / norms[best, -1], 1, norm="ortho")
    left = values - np.r_[0, steps.cumsum()][stretches]
    return bool(evidence - white < 2 * _CLEAR and not is_serial(left))


@lru_cache(maxsize=2)
def _models(length: int) -> tuple[Floats, Floats, Floats, Floats]:
    """The courses' transformed differences and priors, each null's precisions, and their norms."""
    time = np.arange(length)
    steps = (time[1:, None] <= time).astype(float)
    starts, stops = np.triu_indices(length - 1, 1)
    cycles = _CYCLES[length / 2 > _CYCLES]
    waves = np.sin(2 * np.pi * cycles[:, None, None] * time / length + _PHASES[:, None])
    kinds = [
        (time[None], np.ones(1)),
        (waves.reshape(-1, length), np.repeat(1 / (1 + cycles), len(_PHASES))),
        (steps, np.ones(len(steps))),
        (steps[starts] - steps[stops], np.ones(len(starts))),
    ]
    courses = fft.dst(np.diff(np.vstack([shapes for shapes, _ in kinds])), 1, norm="ortho")
    priors = np.concatenate([shares / shares.sum() / len(kinds) for _, shares in kinds])
    white = 4 * np.sin(np.pi * time[1:] / length / 2) ** 2
    # Means over stretches are smoother than the walk itself, as if its noise were below zero.
    noises = np.r_[-1 / 6, 0, np.geomspace(0.25, length**2, _N_NOISES - 2)]
    pulls = np.minimum(np.array([60, 20, 6, 0]) / length, 1) ** 2
    spectra = white / (pulls[:, None, None] + white) + noises[:, None] * white
    precisions = 1 / spectra.reshape(-1, length - 1)
    return courses, priors, precisions, courses**2 @ precisions.T
