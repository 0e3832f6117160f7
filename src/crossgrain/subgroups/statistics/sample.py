"""What the search, the selection and the tests ask of a target's rows."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import chdtrc, chdtri

from crossgrain.core.arrays import Floats
from crossgrain.subgroups.bits import Bits, count, rows_of
from crossgrain.subgroups.measures import Bounds, Measure
from crossgrain.subgroups.search.counting import Outcomes
from crossgrain.subgroups.statistics.design import Design


class Evidence(NamedTuple):
    """The result of one test for each of several covers.

    A description of cost −ln π has the search-wide p-value p / π, which is valid by the union
    bound however the description was found.

    Attributes
    ----------
    statistic, freedom
        The likelihood ratio G, and the degrees of freedom of its χ² distribution.
    gaps
        Each cover's Pearson residuals, for one row; see `Sample.gaps`.
    inflation
        The factor that units and time took from G.
    """

    statistic: Floats
    freedom: int
    gaps: Floats
    inflation: Floats

    def p_values(self, costs: Floats | float) -> Floats:
        """The union bounds on the p-values of descriptions of these costs. They may pass 1."""
        return chdtrc(self.freedom, self.statistic) * np.exp(np.minimum(costs, 700))

    def margins(self, costs: Floats | float, level: float) -> Floats:
        """By how many standard errors each cover is more than significant at `level`."""
        critical = chdtri(self.freedom, level * np.exp(-np.clip(costs, 0, 700)))
        return np.sqrt(self.statistic) - np.sqrt(critical)


class Aim(NamedTuple):
    """How a search scores the rows of one scope.

    Attributes
    ----------
    class_scores
        A number for each class that says which way is up.
    rate
        The score that one nat of evidence is worth.
    reference
        What `Sample.outcomes` needs to compare rows with their scope, if anything.
    """

    measure: Measure
    bounds: Bounds
    class_scores: Floats
    rate: float
    reference: Floats | None = None


@dataclass(frozen=True)
class Sample(ABC):
    """Additive statistics for each row, with their score, bound and test.

    A *scope* is a set of known rows that serves as its own reference. None stands for the
    sample's reference: the one that the user stated, or else all the rows.
    """

    design: Design

    @property
    def known(self) -> Bits:
        return self.design.bits

    @property
    def is_stated(self) -> bool:
        """Whether the reference comes from the user, and not from the table."""
        return False

    def support(self, cover: Bits) -> float:
        """The number of known rows that a cover stands for."""
        if self.design.counted and self.design.weights is not None:
            return float(self.design.weights[rows_of(cover)].sum())
        return float(count(cover & self.known))

    @property
    @abstractmethod
    def is_one_sided(self) -> bool:
        """Whether only subgroups that lie above the reference are of interest."""

    @abstractmethod
    def totals(self, covers: Bits) -> Floats:
        """A line of sums over the known rows of each cover."""

    @abstractmethod
    def varies(self, scope: Bits) -> bool:
        """Whether the rows of a scope differ at all."""

    @abstractmethod
    def scores(self, totals: Floats) -> Floats:
        """The score of each line of totals against the reference."""

    @abstractmethod
    def gaps(self, totals: Floats) -> Floats:
        """How far each line lies from the reference, in standard deviations of one row.

        There is a column for each way to differ: for each class, or for down and up.
        """

    @abstractmethod
    def likelihood(self, totals: Floats) -> Floats:
        """The nats gained when each part predicts its own rows; parts are the last axis but one."""

    @abstractmethod
    def test(
        self, covers: Bits, scope: Bits | None, one_way: bool = False, calendar: bool = False
    ) -> Evidence:
        """Test the rows of `scope` in each cover against the others; see `Design.inflation`."""

    @abstractmethod
    def trend_p_value(self, values: Floats, scope: Bits, way: int, calendar: bool) -> float:
        """Test whether the rows of a scope move one `way` of `gaps` as `values` rise."""

    @abstractmethod
    def residuals(self) -> list[Floats]:
        """Each row's excess over the reference, in each of the main ways to differ."""

    @abstractmethod
    def direction(self, cover: Bits, scope: Bits) -> Floats:
        """The class scores by which a cover lies above its scope."""

    @abstractmethod
    def aim(self, scope: Bits | None) -> Aim: ...

    @abstractmethod
    def outcomes(self, reference: Floats | None) -> Outcomes:
        """What each row adds to the search's histograms, given an aim's `reference`."""

    @abstractmethod
    def redrawn(self, generator: np.random.Generator) -> Self:
        """The same rows with a target that depends on no column."""
