"""selection="diverse": a short list in which each finding says something that the others do not.

The findings so far split the rows into parts. Each part is searched against its own distribution,
so what a finding explains cannot be found again. The candidate of the highest value, as `objective`
defines it, becomes the next finding if it is significant.
"""

import heapq
import math
from dataclasses import replace
from itertools import count as counter

import numpy as np
from scipy.special import chdtrc

from crossgrain.core.arrays import Floats
from crossgrain.core.progress import stage
from crossgrain.core.seeds import Seed
from crossgrain.core.workers import Workers
from crossgrain.subgroups.bits import Bits, count, pack
from crossgrain.subgroups.conditions import Condition
from crossgrain.subgroups.inference.significance import Significance
from crossgrain.subgroups.search.problem import Problem
from crossgrain.subgroups.search.strategy import Description, Search
from crossgrain.subgroups.selection.drafts import Candidate, Draft, Drafts, in_order, joined
from crossgrain.subgroups.selection.objective import Finding, Listing, emphasis, value
from crossgrain.subgroups.selection.pruning import pruned, sharpened
from crossgrain.subgroups.selection.testing import margin_over_parent, significance_of
from crossgrain.subgroups.selection.top import Selected
from crossgrain.subgroups.targets.base import Outcome

_BEAM_WIDTH = 10
# While findings come easily, a large part is searched in a sample of this many rows, in blocks.
_QUICK_ROWS, _BLOCK_WORDS = 20_000, 4
_WORK = 0.1e9
_WORK_PER_CELL = 50
# A finer cut seldom makes up for more than this factor in a p-value, or that one in a gain.
_FINER_CUTS, _SHARPER = 2_000, 1.25
# Nor does pruning for more than this factor in a gain.
_PRUNED = 2.0


class DiverseSelection:
    """One run of the selection.

    Attributes
    ----------
    optimal
        Whether the exact search fitted its budget: on the whole table, and before the list ended.
    """

    def __init__(
        self,
        workers: Workers[Problem],
        outcome: Outcome,
        level: float | None,
        effort: float,
        fine: bool,
        seed: Seed,
    ) -> None:
        self._workers, self._problem, self._outcome = workers, workers.shared, outcome
        self._level, self._fine = level, fine
        self._significance = Significance(workers, level, True, seed, outcome.of_interest)
        self._work_left = effort * (_WORK + _WORK_PER_CELL * self._problem.language.bins.cells.size)
        self._drafts, self._prices = Drafts(self._problem, outcome), self._column_prices()
        self._listing, self._judged = Listing(self._drafts), set[Candidate]()
        # A value goes stale when the list grows, so each entry has the length that it was for.
        self._queue: list[tuple[float, int, Candidate, int | None]] = []
        self._order = counter()
        self._searched: dict[tuple[Draft, int], Bits] = {}
        self._unproven: dict[Draft, Search | None] = {}
        self.optimal = True

    def run(self, top_k: int) -> list[Selected]:
        """Return at most `top_k` findings, best first."""
        with stage("Searching for subgroups", top_k) as advance:
            for index in range(len(self._problem.samples)):
                self._search(Draft(), index)
            self._prove(Draft())
            while len(self._listing.findings) < top_k and self._fill_queue():
                _, _, candidate, length = heapq.heappop(self._queue)
                if length != len(self._listing.findings):
                    self._requeue(candidate)
                elif (finding := self._judge(candidate)) and (
                    longer := self._listing.added(finding)
                ):
                    self._listing, self._judged = longer, set()
                    advance()
                    for index in sorted({0, finding.sample}) if length + 1 < top_k else ():
                        self._search(candidate.scope, index)
                        self._search(finding.draft, index)
        cover, score, spelt = self._drafts.cover, self._drafts.score, self._drafts.spelt
        return [
            Selected(list(map(spelt, in_order(draft))), cover(draft), score(draft), *test)
            for draft, _, *test in self._listing.findings
        ]

    def _push(self, worth: float, candidate: Candidate, length: int | None = None) -> None:
        heapq.heappush(self._queue, (-worth, next(self._order), candidate, length))

    def _requeue(self, candidate: Candidate) -> None:
        """Queue the best description near a candidate, at its value beside the present list."""
        listing = self._listing
        if self._drafts.way(candidate) is not None and not self._has_weight(candidate, _PRUNED):
            return
        # A first finding may be significant only with a condition that its value would drop.
        first = [] if listing.findings else [candidate]
        for each in filter(listing.admits, dict.fromkeys([pruned(candidate, listing), *first])):
            self._push(listing.value(each), each, len(listing.findings))

    def _fill_queue(self) -> bool:
        """When no candidate is left, search the parts that have changed, and at last exactly."""
        for scope in () if self._queue else self._listing.parts:
            self._search(scope, 0)
        for index in () if self._queue else range(1, len(self._problem.samples)):
            self._search(Draft(), index)
        for scope in () if self._queue else self._listing.parts:
            self._prove(scope)
        return bool(self._queue)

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

    def _search(self, scope: Draft, index: int) -> None:
        """Queue the best descriptions within one part, unless it is as at its last search."""
        problem, rows = self._problem, self._listing.parts.get(scope)
        if rows is None or np.array_equal(rows, self._searched.get((scope, index), ())):
            return
        self._searched[scope, index] = rows
        self._queue = [entry for entry in self._queue if entry[2][1:] != (index, scope)]
        heapq.heapify(self._queue)
        if not problem.samples[index].varies(rows):
            self._unproven.pop(scope, None)
        else:
            stride = max(1, count(rows) // _QUICK_ROWS) if self._listing.findings else 1
            search = self._beam(scope, index, stride)
            if index == 0:
                self._unproven[scope] = search if stride == 1 else None

    def _beam(self, scope: Draft, index: int, stride: int) -> Search:
        """Queue what a beam search finds in every so many blocks of a part's rows."""
        problem, rows = self._problem, self._listing.parts[scope]
        if stride > 1:
            rows = rows * (np.arange(len(rows)) // _BLOCK_WORDS % stride == 0)
            least, most = problem.min_rows / stride, problem.max_rows / stride
            problem = replace(problem, min_rows=least, max_rows=most)
        depth = max(1, problem.language.max_depth - len(scope))
        task = problem.task(index, rows, self._prices)
        search = Search(self._workers, task, rows, depth, n_best=1)
        found = search.beam(_BEAM_WIDTH // 2 if index else _BEAM_WIDTH)
        if (wanted := self._outcome.of_interest) is not None:
            richer = Search(self._workers, task.toward(np.eye(2)[wanted]), rows, depth, 1)
            found |= richer.beam(_BEAM_WIDTH // 2)
        self._offer(list(found | search.best), index, scope)
        return search

    def _prove(self, scope: Draft) -> None:
        """Queue the best description within a part, if its quick search has missed it."""
        if scope not in self._unproven:
            return
        search = self._unproven.pop(scope) or self._beam(scope, 0, 1)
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
        rows = self._listing.parts[scope]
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
        level = math.inf if self._level is None else self._level / self._listing.tries(scope)
        for draft, gain, p_value in zip(distinct, gains.tolist(), p_values.tolist(), strict=True):
            # A column's trend, a finer cut or the permutations may vouch for what the bound fails.
            has_help = len(draft) == 1 or not (index or self._listing.findings)
            hope = level * (100 if has_help else 5)
            if gain > 0 and p_value <= hope * math.exp(-min(drafts.cost(draft), 700)):
                candidate = Candidate(joined(scope, in_order(draft)), index, scope)
                cost = min(drafts.cost(candidate.draft), drafts.cost(draft) + drafts.cost(scope))
                self._push(value(emphasis(index) * gain, cost), candidate)

    def _judge(self, candidate: Candidate) -> Finding | None:
        """Test a candidate, drop the conditions that it does not need, and place its cuts."""
        listing, significance = self._listing, self._significance
        if candidate in self._judged or not self._has_weight(candidate, _SHARPER):
            return None
        self._judged.add(candidate)
        level = math.inf if self._level is None else self._level
        p_value, margin = significance_of(candidate, listing, significance)
        if p_value > _FINER_CUTS * level:
            return None
        # A condition that keeps a candidate apart from a finding need not matter in its part.
        listed = (condition for finding in listing.findings for condition in finding.draft)
        tested = candidate.new.difference(*map(self._drafts.opposites, listed))
        for draft, condition in self._drafts.parents(candidate.draft) if self._level else ():
            parent = candidate.edited(draft)
            if parent.new and condition in (candidate.new if listing.admits(parent) else tested):
                own = margin_over_parent(candidate, draft, condition, listing, level)
                if own < 0 and significance_of(parent, listing, significance).p_value <= level:
                    self._requeue(parent)
                    return None
                margin = min(margin, own)
        sharper = sharpened(candidate, listing, self._fine)
        final = pruned(sharper, listing)
        if final != sharper or (p_value > level and sharper != candidate):
            test = significance_of(final, listing, significance)
            if test.p_value <= level:
                p_value, margin = test
            else:
                final = sharper
        if p_value > level or not self._has_weight(final, 1.0):
            return None
        if sharper != candidate:  # The cut that it had is a rival, which it beat narrowly.
            margin = min(margin, 1.0)
        return Finding(final.draft, final.sample, min(p_value, 1.0), margin)

    def _has_weight(self, candidate: Candidate, benefit: float) -> bool:
        least = self._listing.least_gain(candidate) if self._level else 0
        return benefit * self._listing.gain(candidate) > least
