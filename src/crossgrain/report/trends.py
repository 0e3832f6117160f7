"""How a measure moves along a column's bands: its shape, and the sentence that shows it."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import isotonic_regression

from crossgrain.core.arrays import Floats, Ints
from crossgrain.report.bands import OTHERS, Bands, cut
from crossgrain.report.plain import capital
from crossgrain.report.question import GroupBy, Metric, Question
from crossgrain.table import Column

# A shape fits if, beyond chance, it leaves at most this share of the variation between the bands.
_LEFT_OVER = 0.15
# A curve turns if both its ends are clearly this share of its range from its extreme.
_TURN = 0.25
# An end with fewer rows is no figure to quote.
_SOLID = 15
# A course over time is plain if it is this share of the variation, and far beyond a shuffle.
_PLAIN, _PLAIN_CHI2 = 0.1, 30
_VERBS = {
    "varies": (", against",),
    "rises": (", rising to",),
    "falls": (", falling to",),
    "peaks": (", rising to", ", and falling back to"),
    "dips": (", falling to", ", and rising again to"),
}


class Trend(NamedTuple):
    """A `shape` such as "rises" or "peaks", and the bands that its sentence names."""

    shape: str
    named: list[int]
    sentence: str


def find_trend(column: Column, measure: Metric, bands: Bands, seen: GroupBy) -> Trend:
    """Word the figures `seen` in a column's bands."""
    shown = np.flatnonzero(seen.masses)
    shape, named = _shape(seen, shown[shown < bands.n_ordered])
    if shape == "varies":
        # The highest and the lowest, each less three standard errors, so a few rows do not win.
        sure = (seen.z - seen.z.clip(-3, 3)) / np.sqrt(np.maximum(seen.masses, 1e-300))
        nameable = (band for band in shown.tolist() if bands.labels[band] != OTHERS)
        ranked = sorted(nameable, key=lambda band: (-sure[band], -seen.z[band]))
        named = [ranked[0], ranked[-1]]
    verbs, empty, known = _VERBS[shape], len(bands.labels) - 1, shown[:-1]
    if 2 in (len(column.levels), len(shown)):  # The value with more of the target leads.
        named, verbs = sorted(named, key=lambda band: -seen.values[band]), _VERBS["varies"]
    (value, label), *others = ((seen.values[band], bands.labels[band]) for band in named)
    if empty in named and len(known) > 1 and _is_slight(seen, known):
        named, value, label = [empty], seen.values[empty], "empty"
        others = [(np.average(seen.values[known], weights=seen.masses[known]), "known")]
    if column.part == "item":
        value, other = (value, others[0][0]) if label == "True" else (others[0][0], value)
        where = f"“{column.source}” includes {column.item}"
        where += f", against {measure.format(other)} elsewhere"
    else:
        name = f"the {column.part} of “{column.source}”" if column.part else f"“{column.name}”"
        where = f"{name} is {label}" + "".join(
            f"{verb} {measure.format(figure)} where it is {band}"
            for verb, (figure, band) in zip(verbs, others, strict=True)
        )
    return Trend(shape, named, f"{capital(measure.says(value))} where {where}.")


def describe_course(question: Question) -> str | None:
    """Word the target's course over time if it is plain to see. That is no claim of a cause."""
    for column, cells in question.features:
        if column.name == question.roles.time_name and not question.has_many_classes:
            measure, bands = question.measure, cut(column, cells)
            seen = measure.by(bands.codes, len(bands.labels))
            is_plain = seen.z @ seen.z > max(_PLAIN * seen.masses.sum(), _PLAIN_CHI2)
            if is_plain and np.count_nonzero(seen.masses[: bands.n_ordered]) > 1:
                return find_trend(column, measure, bands, seen).sentence
    return None


def _shape(seen: GroupBy, ordered: Ints) -> tuple[str, list[int]]:
    """Name the shape along the ordered bands, and the bands that show it."""
    masses, z = seen.masses[ordered], seen.z[ordered]
    # Where empty or special cells are the larger story, the scale does not tell it.
    if len(ordered) < 2 or _is_slight(seen, ordered):
        return "varies", []
    heights, total = z / np.sqrt(masses), _variation(z, masses)

    def fits(*runs: tuple[slice, bool]) -> bool:
        fitted = [
            isotonic_regression(heights[run], weights=masses[run], increasing=up).x
            for run, up in runs
        ]
        left = masses @ (heights - np.concatenate(fitted)) ** 2
        return bool(left <= _LEFT_OVER * total + min(len(ordered) - 2, _LEFT_OVER * total))

    def gap(band: int, other: int) -> float:
        """How far one band lies above another, in standard errors."""
        return float((heights[band] - heights[other]) / (1 / masses[[band, other]]).sum() ** 0.5)

    solid = np.flatnonzero(seen.n_rows[ordered] >= min(_SOLID, seen.n_rows[ordered].mean() / 4))
    first, last = solid[[0, -1]] if len(solid) > 1 else (0, len(ordered) - 1)
    inner = heights[first : last + 1]
    extremes = {1: first + int(inner.argmax()), -1: first + int(inner.argmin())}
    for shape, sign in (("peaks", 1), ("dips", -1)):
        turn = extremes[sign]
        is_clear = all(
            sign * gap(turn, end) > 2 and abs(heights[turn] - heights[end]) > _TURN * np.ptp(inner)
            for end in (first, last)
        )
        if is_clear and fits((slice(turn), sign > 0), (slice(turn, None), sign < 0)):
            return shape, ordered[[first, turn, last]].tolist()
    sign = 1 if heights[last] > heights[first] else -1
    is_clear = sign * gap(last, first) > 1 and abs(inner[-1] - inner[0]) > np.ptp(inner) / 2
    if not (is_clear and fits((slice(None), sign > 0))):
        return "varies", []
    # A curve that eases off at its end is told by its height, which the last band would hide.
    last = extremes[sign] if sign * gap(extremes[sign], last) > 1.5 else last
    return "rises" if sign > 0 else "falls", ordered[[first, last]].tolist()


def _is_slight(seen: GroupBy, bands: Ints) -> bool:
    """Whether some bands differ little among themselves, beside how all the bands do."""
    return _variation(seen.z[bands], seen.masses[bands]) < 0.25 * float(seen.z @ seen.z)


def _variation(z: Floats, masses: Floats) -> float:
    """χ² between some bands, around their own mean."""
    return float(z @ z - (z @ np.sqrt(masses)) ** 2 / masses.sum())
