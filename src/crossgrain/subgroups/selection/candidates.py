"""The searches that propose findings, and the queue in which their candidates wait.

Each part of the list is searched against its own distribution, so what a finding explains cannot be
found again. A beam search does while it has something to offer. The exact search runs on the whole
table, and again on each part before the list ends.
"""

import heapq
import math
from dataclasses import replace
from itertools import count as counter

import numpy as np
from scipy.special import chdtrc

from crossgrain.core.arrays import Floats
from crossgrain.core.workers import Workers
from crossgrain.subgroups.bits import Bits, count, pack
from crossgrain.subgroups.conditions import Condition
from crossgrain.subgroups.search.problem import Problem
from crossgrain.subgroups.search.strategy import Description, Search
from crossgrain.subgroups.selection.drafts import Candidate, Draft, in_order, joined
from crossgrain.subgroups.selection.objective import Listing, emphasis, value

_BEAM_WIDTH = 10
# While findings come easily, a large part is searched in a sample of this many rows, in blocks.
_QUICK_ROWS, _BLOCK_WORDS = 20_000, 4
_WORK = 0.1e9
_WORK_PER_CELL = 50


class Candidates:
    """The candidates for a growing `listing`, the one of the highest value first.

    Attributes
    ----------
    optimal
        Whether each exact search so far has fitted its budget.
    """

    def __init__(
        self, workers: Workers[Problem], listing: Listing, level: float | None, effort: float
    ) -> None:
        self._workers, self._problem, self._level = workers, workers.shared, level
        self.listing, self._drafts, self._outcome = listing, listing.drafts, listing.drafts.outcome
        self._work_left = effort * (_WORK + _WORK_PER_CELL * self._problem.language.bins.cells.size)
        self._prices = self._column_prices()
        self._queue: list[tuple[float, int, Candidate, int | None]] = []
        self._order = counter()
        self._searched: dict[tuple[Draft, int], Bits] = {}
        # The search to complete for each part, or None if it saw only a sample of the rows.
        self._unproven: dict[Draft, Search | None] = {}
        self.optimal = True

    def push(self, worth: float, candidate: Candidate, is_exact: bool = False) -> None:
        """Queue a candidate by its value: an estimate, or exact beside the present list."""
        length = len(self.listing.findings) if is_exact else None
        heapq.heappush(self._queue, (-worth, next(self._order), candidate, length))

    def pop(self) -> tuple[Candidate, bool] | None:
        """The best candidate, and whether its value is still exact. None if no search has any."""
        for scope in () if self._queue else self.listing.parts:
            self.search(scope, 0)
        for index in () if self._queue else range(1, len(self._problem.samples)):
            self.search(Draft(), index)
        for scope in () if self._queue else self.listing.parts:
            self.prove(scope)
        if not self._queue:
            return None
        _, _, candidate, length = heapq.heappop(self._queue)
        return candidate, length == len(self.listing.findings)

    def _column_prices(self) -> Floats | float:
        """By what factor units and time inflate the scores that each column reaches by chance."""
        language, sample = self._problem.language, self._problem.samples[0]
        if not sample.design.is_dependent:
            return 1.0
        prices, n_rows = np.ones(len(language.views)), len(sample.design.known)
        for index, (view, bins) in enumerate(zip(language.views, language.bins.cells, strict=True)):
            if view.column not in self._problem.calendar:
                half = pack(bins[:n_rows] < max(1, view.n_values // 2))
                prices[index] = sample.test(half[None], sample.known).inflation[0]
        return prices

    def search(self, scope: Draft, index: int) -> None:
        """Queue the best descriptions within one part, unless it is as at its last search."""
        problem, rows = self._problem, self.listing.parts.get(scope)
        if rows is None or np.array_equal(rows, self._searched.get((scope, index), ())):
            return
        self._searched[scope, index] = rows
        self._queue = [entry for entry in self._queue if entry[2][1:] != (index, scope)]
        heapq.heapify(self._queue)
        if index == 0:
            self._unproven.pop(scope, None)
        if not problem.samples[index].varies(rows):
            return
        stride = max(1, count(rows) // _QUICK_ROWS) if self.listing.findings else 1
        some = rows * (np.arange(len(rows)) // _BLOCK_WORDS % stride == 0)
        if stride > 1 and not (some.any() and problem.samples[index].varies(some)):
            some, stride = rows, 1
        search = self._beam(scope, index, some, stride)
        if index == 0:
            self._unproven[scope] = search if stride == 1 else None

    def _beam(self, scope: Draft, index: int, rows: Bits, stride: int) -> Search:
        """Queue what a beam search finds in some `rows`: one in `stride` of a part's."""
        least, most = self._problem.min_rows / stride, self._problem.max_rows / stride
        problem = replace(self._problem, min_rows=least, max_rows=most)
        depth = max(1, problem.language.max_depth - len(scope))
        task = problem.task(index, rows, self._prices)
        search = Search(self._workers, task, rows, depth, n_best=1)
        found = search.beam(_BEAM_WIDTH // 2 if index else _BEAM_WIDTH)
        if (wanted := self._outcome.of_interest) is not None:
            richer = Search(self._workers, task.toward(np.eye(2)[wanted]), rows, depth, 1)
            found |= richer.beam(_BEAM_WIDTH // 2)
        self._offer(list(found | search.best), index, scope)
        return search

    def prove(self, scope: Draft) -> None:
        """Queue the best description within a part, if its quick search has missed it."""
        if scope not in self._unproven:
            return
        search = self._unproven.pop(scope) or self._beam(scope, 0, self.listing.parts[scope], 1)
        spent, known = search.work, set(search.best)
        is_proven = self._work_left > 0 and search.exact(self._work_left)
        # A search that was too large once will be again, so later ones get less to waste.
        self._work_left = (self._work_left - (search.work - spent)) / (1 if is_proven else 4)
        self.optimal = self.optimal and is_proven
        if better := list(search.best.keys() - known):
            self._offer(better, 0, scope)

    def _offer(self, found: list[Description], index: int, scope: Draft) -> None:
        """Queue descriptions, and the opposites of lone conditions, by their gain in one part."""
        drafts, sample = self._drafts, self._problem.samples[index]
        rows = self.listing.parts[scope]
        decoded = map(self._problem.language.decode_all, found)
        options: list[list[Condition]] = [[part for part, _ in parts] for parts in decoded]
        options += [
            [each] for part, *more in options if not more for each in drafts.opposites(part)
        ]
        distinct = list(dict.fromkeys(map(Draft, options)))
        covers = np.array([drafts.cover(draft) & rows for draft in distinct], np.uint64)
        whole, inside = sample.totals(rows[None]), sample.totals(covers.reshape(-1, len(rows)))
        gains = sample.likelihood(np.stack([inside, whole - inside], axis=1))
        gains = np.maximum(gains - sample.likelihood(whole), 0)
        p_values = chdtrc(sample.gaps(whole).shape[1] - 1 or 1, 2 * gains)
        level = math.inf if self._level is None else self._level / self.listing.tries(scope)
        for draft, gain, p_value in zip(distinct, gains.tolist(), p_values.tolist(), strict=True):
            # A column's trend, a finer cut or the permutations may vouch for what the bound fails.
            has_help = len(draft) == 1 or not (index or self.listing.findings)
            hope = level * (100 if has_help else 5)
            if gain > 0 and p_value <= hope * math.exp(-min(drafts.cost(draft), 700)):
                candidate = Candidate(joined(scope, in_order(draft)), index, scope)
                cost = min(drafts.cost(candidate.draft), drafts.cost(draft) + drafts.cost(scope))
                self.push(value(emphasis(index) * gain, cost), candidate)
