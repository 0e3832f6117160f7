"""Events in time: a rate, Nelson–Aalen, Kaplan–Meier, the log-rank test and Cox's ratio."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from crossgrain.core.arrays import Floats, Ints, Mask
from crossgrain.core.records import require, saved
from crossgrain.subgroups.statistics.design import Design

# Beyond this many times of events, neighbouring ones count as tied.
_MAX_TIMES = 4096
_MAX_STEPS = 60
_MAX_TIED_TERMS = 64


@saved("survival curve")
class Curve(NamedTuple):
    """A Kaplan–Meier curve: the share with no event so far, from each of up to 60 times on.

    `median` is None if more than half were still without an event at the end.
    """

    times: tuple[float, ...]
    shares: tuple[float, ...]
    median: float | None

    def check_loaded(self) -> None:
        require(0 < len(self.times) == len(self.shares), "survival curve")


class RiskSets(NamedTuple):
    """Some rows at each time of an event: their events, and the risk of those and of all left."""

    events: np.ndarray
    failing: np.ndarray
    at_risk: np.ndarray
    n_events: np.ndarray

    @property
    def hazards(self) -> Floats:
        return self.events / np.maximum(self.at_risk, 1e-300)


@dataclass(frozen=True)
class FollowUp:
    """Each row's event (0 or 1) and time, and its slot: the last of `times` that it lived to see.

    The first of `times` is 0, and the others are those of events. At `horizon`, one of them or
    between two, curves are compared in words.
    """

    events: Floats
    durations: Floats
    slots: Ints
    times: Floats
    horizon: float
    counted: bool

    @classmethod
    def of(cls, events: Floats, durations: Floats, known: Mask, counted: bool) -> "FollowUp":
        events, durations = (np.where(known, line, 0.0) for line in (events, durations))
        seen = np.sort(durations[events > 0])
        times = np.unique(seen)
        if len(times) > _MAX_TIMES:
            times = np.unique(seen[np.arange(_MAX_TIMES) * len(seen) // _MAX_TIMES])
        late = seen[3 * (len(seen) - 1) // 4]
        rounded = (float(f"{late:.{digits}g}") for digits in (1, 2, 17))
        horizon = next(time for time in rounded if seen[0] <= time <= seen[-1])
        slots = np.searchsorted(times, durations, "right")
        return cls(events, durations, slots, np.r_[0.0, times], horizon, counted)

    def risk_sets(self, rows: Ints, weights: Floats, risks: Floats | None = None) -> RiskSets:
        slots, events, n_slots = self.slots[rows], self.events[rows], len(self.times)
        risk = weights if risks is None else weights * risks
        failed = np.bincount(slots, weights * events, n_slots)
        return RiskSets(
            failed,
            failed if risks is None else np.bincount(slots, risk * events, n_slots),
            np.cumsum(np.bincount(slots, risk, n_slots)[::-1])[::-1],
            failed if self.counted else np.bincount(slots, events, n_slots),
        )

    def cumulative_hazards(self, sets: RiskSets) -> Floats:
        """Nelson and Aalen's, or with risks Breslow's, at each row's time."""
        return np.cumsum(sets.hazards)[self.slots]

    def curve(self, rows: Ints, weights: Floats) -> tuple[Curve, float | None]:
        """Some rows' curve, and its height at the horizon: None if none was followed so long."""
        sets, end = self.risk_sets(rows, weights), self.durations[rows].max(initial=0.0)
        shares = np.cumprod(np.maximum(1 - sets.hazards, 0.0))
        halved = self.times[shares <= 0.5 + 1e-12]
        height = shares[np.searchsorted(self.times, self.horizon, "right") - 1]
        steps = np.r_[0, np.flatnonzero(sets.events)]
        steps = steps[np.unique(np.linspace(0, len(steps) - 1, _MAX_STEPS - 1).round()).astype(int)]
        curve = Curve(
            (*self.times[steps].tolist(), float(end)),
            (*shares[steps].tolist(), float(shares[-1])),
            float(halved[0]) if len(halved) else None,
        )
        return curve, float(height) if end >= self.horizon or height == 0 else None

    def score_residuals(
        self, rows: Ints, is_first: bool, sets: tuple[RiskSets, RiskSets], log_ratio: float
    ) -> tuple[Floats, Floats]:
        """The two parts of each row's share in Cox's score: its event, less its risk times this."""
        first = sets[0].at_risk * np.exp(log_ratio)
        at_risk = np.maximum(first + sets[1].at_risk, 1e-300)
        gaps, slots = is_first - first / at_risk, self.slots[rows]
        hazards = (sets[0].events + sets[1].events) / at_risk * np.exp(log_ratio * is_first)
        return self.events[rows] * gaps[slots], np.cumsum(gaps * hazards)[slots]


def log_rank(first: RiskSets, second: RiskSets) -> float:
    """The log-rank statistic of two groups, χ² with one degree of freedom."""
    at_risk, events = first.at_risk + second.at_risk, first.events + second.events
    share = first.at_risk / np.maximum(at_risk, 1e-300)
    untied = np.divide(at_risk - events, at_risk - 1, out=np.ones(len(share)), where=at_risk > 1)
    variance = events * share * (1 - share) @ untied
    return float((first.events - share * events).sum() ** 2 / variance) if variance > 0 else 0.0


def cox(first: RiskSets, second: RiskSets) -> tuple[float, float]:
    """The log of one group's hazard over another's, and its information. Ties are Efron's.

    A group with no event counts half of one, which keeps the ratio finite.
    """
    n_tied = first.n_events + second.n_events
    n_terms = np.minimum(np.ceil(n_tied - 1e-9), _MAX_TIED_TERMS).astype(np.int64)
    slot = np.repeat(np.arange(len(n_terms)), n_terms)
    rank = np.arange(len(slot)) - (np.cumsum(n_terms) - n_terms)[slot]
    gone = np.maximum((rank + 0.5) / n_terms[slot] - 0.5 / n_tied[slot], 0.0)
    weights = (first.events + second.events)[slot] / n_terms[slot]
    risks = [np.maximum(s.at_risk[slot] - gone * s.failing[slot], 0.0) for s in (first, second)]
    both = (risks[0] > 0) & (risks[1] > 0)
    if not both.any():
        return 0.0, 0.0
    events = first.events.sum() - weights[risks[1] == 0].sum()
    weights, log_odds = weights[both], np.log(risks[0][both] / risks[1][both])
    half = weights.mean() / 2
    if not 1e-6 * half < events < weights.sum() - 1e-6 * half:
        events = np.clip(events, half, weights.sum() - half)
    log_ratio = information = 0.0
    for _ in range(50):
        shares = expit(log_odds + log_ratio)
        information = weights @ (shares * (1 - shares))
        step = (events - weights @ shares) / max(information, 1e-300)
        log_ratio += np.clip(step, -1, 1)
        if abs(step) < 1e-9:
            break
    return float(log_ratio), float(information)


def log_hazard_ratio(
    follow_up: FollowUp,
    design: Design,
    sides: tuple[Ints, Ints],
    weights: list[Floats],
    risks: Floats | None = None,
) -> tuple[float, float, float]:
    """Cox's estimate for one side against the other, its standard error, and the log-rank test.

    `weights` are the design's or a multiple of them, and `risks` the ratios that are known already.
    """
    own = [None if risks is None else risks[rows] for rows in sides]
    first, second = map(follow_up.risk_sets, sides, weights, own)
    level, information = cox(first, second)
    if not information:
        return 0.0, np.inf, 0.0
    error = information**-0.5
    if design.weights is not None or design.is_dependent or risks is not None:
        scores = []
        for is_first, rows, weight, risk in zip((True, False), sides, weights, own, strict=True):
            seen, expected = follow_up.score_residuals(rows, is_first, (first, second), level)
            residuals = seen - expected * (1.0 if risk is None else risk)
            scores.append(residuals * weight / design.weights_of(rows))
        robust = design.standard_error(np.concatenate(sides), np.concatenate(scores))
        error = max(error, robust / information)
    return level, error, log_rank(first, second)


def log_rate(design: Design, rows: Ints, counts: Floats, exposure: Floats) -> tuple[float, float]:
    """The log of some rows' rate, and the standard error that Poisson counts would give it.

    That is a floor, since a few rows may agree by chance. No events count as half of one.
    """
    weights = design.weights_of(rows)
    squares = weights if design.counted else weights**2
    events, total = weights @ counts, weights @ exposure
    if not events:
        return float(np.log(squares @ exposure / total / 2 / total)), float(np.sqrt(2))
    least = np.sqrt(squares @ np.minimum(counts, counts**2)) / events
    return float(np.log(events / total)), float(least)
