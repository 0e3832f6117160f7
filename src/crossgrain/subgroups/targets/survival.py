"""Right-censored times: where does the event come sooner, or later?

A row's event against the cumulative hazard at its time is a count against an exposure. So the
search is that for rates, and the sum that it tests is the log-rank test's.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from crossgrain.core.arrays import Floats
from crossgrain.core.errors import InputError
from crossgrain.core.records import saved
from crossgrain.core.text import number, percent, plural
from crossgrain.subgroups.bits import Bits, rows_of
from crossgrain.subgroups.statistics.design import Design
from crossgrain.subgroups.statistics.hazards import Curve, FollowUp, log_hazard_ratio
from crossgrain.subgroups.targets.base import Given, Headline, Outcome, Summary, corrected
from crossgrain.subgroups.targets.rates import count_sample


@saved("survival summary")
@dataclass(frozen=True, slots=True)
class SurvivalSummary(Summary):
    """The time to the event in some rows, against that in the other rows.

    Attributes
    ----------
    events
        How many of the rows had the event.
    hazard_ratio, log_rank
        Cox's ratio and the log-rank statistic, against the other rows.
    estimate, low, high
        The ratio to expect of new rows, and its 95% interval. Both allow for the search.
    curve, others
        The Kaplan–Meier curves of these rows and of the others.
    horizon, share, others_share
        A late time, and the share of each side with no event until then. None if unknown.
    """

    events: int
    hazard_ratio: float
    log_rank: float
    estimate: float
    low: float
    high: float
    curve: Curve
    others: Curve
    horizon: float
    share: float | None
    others_share: float | None

    def headline(self) -> Headline:
        return Headline(self.hazard_ratio, 1.0, self.estimate, self.low, self.high)

    def __str__(self) -> str:
        text = f"hazard ratio {number(self.hazard_ratio)}"
        if self.share is None or self.others_share is None:
            return f"{text} against the other rows"
        return f"{text}; {self._free}, against {percent(self.others_share)} of the other rows"

    def overall(self, target: str) -> str:
        median = self.curve.median
        middle = "" if median is None else f"; the median time is {number(median)}"
        return f"Overall, {self._free}{middle} ({plural(self.events, 'event')})."

    def columns(self) -> dict[str, Any]:
        median = np.nan if self.curve.median is None else self.curve.median
        return {"events": self.events, "median": median, "log_rank": self.log_rank}

    def axis(self, target: str) -> str:
        return "hazard ratio against the other rows"

    def curves(self) -> dict[str, Curve]:
        has_others = self.others.times[-1] > 0
        return {"these rows": self.curve} | ({"the other rows": self.others} if has_others else {})

    @property
    def _free(self) -> str:
        return f"{percent(self.share or 0)} have no event by time {number(self.horizon)}"


@dataclass(frozen=True)
class SurvivalOutcome(Outcome):
    follow_up: FollowUp

    @property
    def of_interest(self) -> int | None:
        """Findings are told as the rows with more events."""
        return None if self.samples[0].is_one_sided else 1

    def summarise(self, covers: Bits, pulls: Floats) -> list[Summary]:
        return list(map(self._summary, covers, pulls.tolist()))

    def _summary(self, cover: Bits, pull: float) -> Summary:
        design, follow_up = self.design, self.follow_up
        sides = rows_of(cover & design.bits), rows_of(~cover & design.bits)
        weights = [design.weights_of(rows) for rows in sides]
        level, error, statistic = log_hazard_ratio(follow_up, design, sides, weights)
        (curve, share), (others, usual) = map(follow_up.curve, sides, weights)
        events = follow_up.events[sides[0]] * (weights[0] if design.counted else 1)
        interval = corrected(level, 0.0, error if len(sides[1]) else 0.0, pull)
        ratio, estimate, low, high = np.exp([level, *interval]).tolist()
        figures = round(float(events.sum())), ratio, statistic, estimate, low, high
        return SurvivalSummary(*figures, curve, others, follow_up.horizon, share, usual)


@saved("survival target")
@dataclass(frozen=True)
class SurvivalCoding:
    """`direction` is that of the hazard."""

    direction: str
    needs = ("duration",)

    def outcome(self, given: Given) -> Outcome:
        follow_up, design = read_follow_up(given)
        rows = rows_of(design.bits)
        hazards = follow_up.cumulative_hazards(follow_up.risk_sets(rows, design.weights_of(rows)))
        sample = count_sample(design, follow_up.events, hazards, self.direction)
        return SurvivalOutcome((sample,), follow_up)


def read_follow_up(given: Given) -> tuple[FollowUp, Design]:
    assert given.question.duration is not None
    events, durations = given.y.cells, given.question.duration.cells
    known = ~np.isnan(events + durations)
    design = given.design(known) if known.any() else None
    if design is None or not events[design.known].any():
        raise InputError("There are no events: every row with a time is censored.")
    return FollowUp.of(events, durations, design.known, given.counted), design
