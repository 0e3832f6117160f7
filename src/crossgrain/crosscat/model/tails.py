"""How far out in its column a number may lie: two tests that need no other column."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtr

from crossgrain.core.arrays import Floats, Mask
from crossgrain.core.records import require, saved

_ROWS_IN_A_TAIL = 60
_ROWS_FOR_SLIPS = 20
# So many of the outermost values, or a hundredth, may be slips and yet not hide each other.
_SUSPECTS = 5
# A tail is clearly thinner than its model if its spread falls to this share towards its end.
_THIN = 0.7
# A value stands apart if it is this many times as far from the median as the one before it.
_APART = 1.5


@saved("tail")
class Tail(NamedTuple):
    """One end of a numeric column, with values negated for the lower end.

    Past `threshold`, log(distance from `center`) is taken to fall exponentially: a Pareto tail.
    `n_rows` and `log_excess` are the evidence on its rate, and `share` is its share of all rows.
    `spacing` is the typical gap between the outermost values. No value short of `fence` is
    suspect: ties can make a tail look far steeper than it is, and a real tail has no breaks.
    """

    center: float
    threshold: float
    share: float
    n_rows: int
    log_excess: float
    spacing: float
    fence: float

    def chance_beyond(self, values: Floats) -> Floats:
        """The chance of a value this far out, or 1 for a value that is not in the tail."""
        chances = np.ones(len(values))
        if self.log_excess > 0:
            far = values > max(self.threshold, self.fence)
            excess = np.log(values[far] - self.center) - np.log(self.threshold - self.center)
            chances[far] = self.share * (1 + excess / self.log_excess) ** -self.n_rows
        return chances


@saved("slips")
class Slips(NamedTuple):
    """The test of a misplaced decimal point, at one end of a column's positive numbers.

    A value is suspect past `limit`, where it would be ordinary but for a factor of ten; or past
    `fence`. Both are negated at the lower end. Its chance is that of a tail which is log-normal if
    `is_upper`, and else normal, in which `anchor` has the normal score `score`.

    Ten times a value has one decimal fewer than the column's `decimals`. Only such values count as
    past an upper `limit`, and their chance is multiplied by the `share` of real values like them.
    """

    is_upper: bool
    limit: float
    fence: float
    anchor: float
    score: float
    spread: float
    freedom: float
    share: float

    def check_loaded(self) -> None:
        require(min(self.anchor, self.freedom) > 0 and self.spread >= 0, "slips")

    def chance_beyond(self, values: Floats, decimals: int | None) -> Floats:
        chances, sign = np.ones(len(values)), 1 if self.is_upper else -1
        far = np.flatnonzero((sign * values > min(self.limit, self.fence)) & (values > 0))
        values = values[far]
        excess = np.log(values / self.anchor) if self.is_upper else self.anchor - values
        with np.errstate(divide="ignore", over="ignore"):
            own = stdtr(self.freedom, -self.score - excess / self.spread)
        if self.is_upper:
            is_tenfold = _is_tenfold(values, decimals)
            own = np.where(is_tenfold, self.share * own, np.where(values > self.fence, own, 1))
        chances[far] = own
        return chances


def _is_tenfold(values: Floats, decimals: int | None) -> Mask:
    rounded = values if decimals is None else values.round(decimals - 1)
    return np.isclose(rounded, values, rtol=1e-12, atol=0)


def fit_tail(ordered: Floats, gaps: Floats, step: float) -> Tail:
    """Fit the upper tail. Its top sixth is censored, so that wrong values cannot widen it."""
    center = float(ordered[len(ordered) // 2])
    outer = ordered[-2 * _ROWS_IN_A_TAIL :]
    outer = outer[outer > center]
    spacing = max(float(np.sort(gaps[-3:])[len(gaps[-3:]) // 2]), step) if len(gaps) else step
    threshold = float(outer[len(outer) // 2]) if len(outer) else center
    fence = center + 2 * float(ordered[-1 - len(ordered) // 20] - ordered[len(ordered) // 20])
    reach = center + _APART * (ordered[np.searchsorted(ordered, fence, "right") - 1 :] - center)
    is_break = ordered[len(ordered) - len(reach) + 1 :] > reach[:-1]
    fence = max(fence, float(reach[np.append(is_break, True).argmax()]))
    far = outer[outer > threshold]
    n_rows = len(far) - (len(far) + 5) // 6
    if n_rows < 1:
        return Tail(center, threshold, 0.0, 0, 0.0, spacing, fence)
    excess = np.log(np.minimum(far, far[n_rows - 1]) - center) - np.log(threshold - center)
    share = len(far) / len(ordered)
    return Tail(center, threshold, share, n_rows, float(excess.sum()), spacing, fence)


def fit_slips(ordered: Floats, tails: tuple[Tail, Tail], decimals: int | None) -> tuple[Slips, ...]:
    """Take each tail's spread from its quantiles, and follow how that changes towards its end."""
    positive = ordered[ordered > 0]
    n_rows = len(positive)
    if n_rows < _ROWS_FOR_SLIPS:
        return ()
    n_suspects = min(max(_SUSPECTS, n_rows // 100), n_rows // 20)
    places = n_rows - 1 - np.array([n_rows // 2, min(8 * n_suspects, n_rows // 4), n_suspects])
    scores, ends = ndtri((places + 0.5) / n_rows), []
    for is_upper, sign, outwards in ((True, 1, positive), (False, -1, positive[::-1])):
        anchor, inmost = outwards[places[-1]], outwards[n_rows // 100]
        scaled = np.log(outwards[places]) if is_upper else -outwards[places]
        body, end = (scaled[-1] - scaled[:-1]) / (scores[-1] - scores[:-1])
        is_thin = end < _THIN * body
        if ordered[len(ordered) // 50] < 0 and not (is_upper and is_thin):
            continue  # Beside negative numbers a small one is ordinary, and logs say less.
        spread = (body + end) / 2 if is_thin else body if end <= body else end * min(end / body, 2)
        # Beside zeros, or a floor that many rows share, a small value is no slip.
        limit = inmost * 9.9 if is_upper else -inmost / 9.9 * (0 < ordered[0] < ordered[_SUSPECTS])
        limit, fence = np.maximum([limit, tails[is_upper].fence], sign * anchor)
        if np.count_nonzero(sign * ordered > fence) > _SUSPECTS or min(body, end) == 0:
            fence = max(fence, limit)  # Many values there, or ties, make it no test on its own.
        outer = _is_tenfold(outwards[places[1] : places[2]], decimals)
        share = max((np.count_nonzero(outer) + 1) / (len(outer) + 1), 0.1)
        fields = limit, fence, anchor, scores[-1], spread, n_rows / 2, share
        ends.append(Slips(is_upper, *map(float, fields)))
    return tuple(ends)
