"""Branch and bound, one depth at a time, and the beam search that seeds it or stands in.

Work is counted, never timed, and is dealt out in rounds whose tasks do not depend on the number
of workers. So the answer does not either.
"""

from typing import NamedTuple

import numpy as np

from crossgrain.core.arrays import Floats, Ints, Mask
from crossgrain.core.workers import Workers
from crossgrain.subgroups.bits import Bits, pack, rows_of
from crossgrain.subgroups.search.codes import EQUALS, NONE, column_of, last_of_run
from crossgrain.subgroups.search.counting import Bins, restricted
from crossgrain.subgroups.search.expansion import Expansion, Step, expand
from crossgrain.subgroups.search.heap import rank
from crossgrain.subgroups.search.problem import Problem, Task
from crossgrain.subgroups.search.scanning import ROUNDING

Description = tuple[int, ...]

# Work is roughly nanoseconds. A step on a small table starts in this thread, where it may end.
_FIRST_WORK = 5_000_000
_TASK_WORK = 100_000_000
_MOST_SHARE = 800_000_000
_TASKS_PER_ROUND = 8
# A round spends about one of this many parts of the work that is left.
_ROUNDS_AHEAD = 8
# A depth is given up once even this share of its forecast would pass the limit.
_TRUST = 0.75

_CHILDREN_PER_TASK = 1 << 18
_MAX_NODES = 10_000_000
_LEAST_NODE_WORK = 150
_LOCAL_STEPS = 4
_LONE_CONDITIONS = 12
_MIN_RUN = 400
_MIN_RUN_WORDS = 512


class _Frontier(NamedTuple):
    """Descriptions of one depth, and the best value that each one's refinements can have."""

    nodes: Ints
    bounds: Floats


class Search:
    """A search of the rows `scope` for the `n_best` descriptions of the highest value.

    Attributes
    ----------
    best
        The value of each description kept, best first.
    work
        The work done so far.
    """

    def __init__(
        self,
        workers: Workers[Problem],
        task: Task,
        scope: Bits,
        max_depth: int,
        n_best: int,
    ) -> None:
        self._workers, self._task, self._scope = workers, task, scope
        language = workers.shared.language
        self._max_depth, self._n_best = min(max_depth, language.max_depth), n_best
        self._bins = language.bins
        self._root = (NONE,) * language.max_depth
        self._wanted: Mask = np.ones(self._bins.starts[-1], dtype=np.bool_)
        self._wanted[self._bins.starts[:-1]] = language.costs[:, 0] < np.inf
        self.best: dict[Description, float] = {}
        self.work = 0

    def beam(self, width: int) -> dict[Description, float]:
        """Refine the `width` best of each depth, and return those with more lone conditions."""
        beam, visited = [self._root], [self._root]
        leaders: dict[Description, float] = {}
        for depth in range(1, self._max_depth + 1):
            n_kept = max(width, _LONE_CONDITIONS) if depth == 1 else width
            found = list(self._refine(beam, n_kept, best_only=True).items())[:n_kept]
            leaders.update(found)
            beam = [description for description, _ in found[:width] if depth < self._max_depth]
            visited += beam
        # A condition chosen early may no longer be the best one beside those that came later.
        for _ in range(_LOCAL_STEPS):
            winner = next(iter(self.best), ())
            parents = [(*winner[:i], *winner[i + 1 :], NONE) for i in range(len(winner))]
            parents = [p for p in parents if p not in visited and p != winner]
            self._refine(parents, width, best_only=True)
            visited += parents
        if self._n_best > 1:
            self._refine(visited, self._n_best, best_only=False)
        return leaders

    def exact(self, max_work: float) -> bool:
        """Search every depth that fits in `max_work`, and say whether the result is proven."""
        limit, proven = self.work + max_work, True
        frontier = _Frontier(np.array([self._root]), np.array([np.inf]))
        for depth in range(1, self._max_depth + 1):
            room = min(_MAX_NODES, max(1e5, (limit - self.work) / _LEAST_NODE_WORK))
            room = room if proven or depth == 1 else 0
            children, complete = self._deepen(frontier, limit, room * (depth < self._max_depth))
            proven = proven and complete
            if depth == self._max_depth or children is None:
                return proven and depth == self._max_depth
            alive = np.flatnonzero(children.bounds >= self._floor())
            if depth > 1 and self._bins.forms.any():  # Put together the nodes that share cells.
                alive = alive[_by_columns(children.nodes[alive, :depth])]
            frontier = _Frontier(children.nodes[alive], children.bounds[alive])
            del children, alive  # They may take more memory than the table's bins.
            if len(frontier.nodes) == 0:
                break
            if depth == 1 and complete:
                self._want_only(frontier.nodes[:, 0])
        return proven

    def _want_only(self, codes: Ints) -> None:
        """Stop counting the equalities that are not among these children of the root."""
        starts, forms = self._bins.starts, self._bins.forms
        self._wanted &= np.repeat(forms != EQUALS, np.diff(starts))
        codes = codes[forms[column_of(codes)] == EQUALS]
        self._wanted[starts[column_of(codes)] + last_of_run(codes)] = True

    def _floor(self) -> float:
        """The value below which no description matters any more."""
        if len(self.best) < self._n_best:
            return -np.inf
        value = next(reversed(self.best.values()))
        return value - ROUNDING * abs(value)

    def _keep(self, found: dict[Description, float]) -> None:
        self.best = dict(sorted((found | self.best).items(), key=rank)[: self._n_best])

    def _refine(
        self, nodes: list[Description], width: int, best_only: bool
    ) -> dict[Description, float]:
        """Try every way to add a condition to each node, and return at least the `width` best."""
        found: dict[Description, float] = {}
        pending = [(0, len(nodes))] if nodes else []
        # A description may be reached once from each of its parents.
        n_best = max(width, self._n_best) * self._max_depth
        step = Step(
            self._scope,
            self._wanted,
            np.array(nodes),
            np.full(len(nodes), np.inf),
            n_best,
            best_only=best_only,
            max_work=_TASK_WORK,
        )
        while pending:
            results, pending = self._round(step, pending)
            for result in results:
                found |= result.best
        found = dict(sorted(found.items(), key=rank))
        self._keep(found)
        return found

    def _deepen(
        self, frontier: _Frontier, limit: float, room: float
    ) -> tuple[_Frontier | None, bool]:
        """Expand a whole depth, and say whether nothing was passed over.

        The children are None if there is no `room` for them, or if the work would pass `limit`.
        """
        start, sizes = self.work, self._running_sizes(frontier.nodes)
        pending, complete, n_children = [(0, len(frontier.nodes))], True, 0
        parts: list[_Frontier] = []
        step = Step(self._scope, self._wanted, *frontier, self._n_best, exact=True)
        while pending:
            share = int(min(max(0, limit - self.work) / _TASKS_PER_ROUND, _MOST_SHARE))
            step = step._replace(
                floor=self._floor(),
                max_children=_CHILDREN_PER_TASK if n_children < room else 0,
                max_work=share // _ROUNDS_AHEAD,
                work_limit=share,
            )
            results, pending = self._round(step, pending)
            for result in results:
                self._keep(result.best)
                complete = complete and result.complete
                n_children += len(result.children)
                parts.append(_Frontier(result.children, result.child_bounds))
            # A round of several tasks has drawn from all over the frontier, and so tells its cost.
            left = sum(sizes[stop] - sizes[first] for first, stop in pending)
            outlook = (self.work - start) * left / (sizes[-1] - left) * (len(results) > 1)
            if pending and self.work + _TRUST * outlook > limit:
                return None, False
        if n_children >= room:
            return None, complete
        if len(parts) == 1:
            return parts[0], complete
        return _Frontier(*map(np.concatenate, zip(*parts, strict=True))), complete

    def _running_sizes(self, nodes: Ints) -> Ints:
        """The total size of the histograms of the first 0, 1, 2, ... nodes of one depth."""
        starts, depth = self._bins.starts, np.count_nonzero(nodes[0] != NONE)
        later = starts[-1] - starts[column_of(nodes[:, depth - 1]) + 1] if depth else starts[-1:]
        return np.cumsum(np.append(0, later + 1))

    def _round(
        self, step: Step, pending: list[tuple[int, int]]
    ) -> tuple[list[Expansion], list[tuple[int, int]]]:
        """Work on some ranges of the step's nodes, and return the results and the ranges left."""
        is_first = pending[0] == (0, len(step.nodes)) and self._bins.cells.size < _FIRST_WORK
        while not is_first and len(pending) < _TASKS_PER_ROUND:
            first, stop = longest = max(pending, key=lambda span: span[1] - span[0])
            if stop - first < 2:
                break
            middle = (first + stop) // 2
            pending = sorted({*pending, (first, middle), (middle, stop)} - {longest})
        task_work = _FIRST_WORK if is_first else min(step.max_work, _TASK_WORK)
        tasks = [
            (
                self._task,
                step._replace(
                    nodes=step.nodes[first:stop],
                    node_bounds=step.node_bounds[first:stop],
                    max_work=task_work,
                ),
            )
            for first, stop in pending
        ]
        results = self._workers.map(_expand_task, tasks)
        self.work += sum(result.work for result in results)
        left = [(a + result.n_done, b) for (a, b), result in zip(pending, results, strict=True)]
        return results, [(first, stop) for first, stop in left if first < stop]


def _by_columns(nodes: Ints) -> Ints:
    return np.lexsort([column_of(codes).astype(np.int32) for codes in nodes.T[::-1]])


def _expand_task(problem: Problem, job: tuple[Task, Step]) -> Expansion:
    (goal, index, reference), step = job
    bins, outcomes = problem.language.bins, problem.samples[index].outcomes(reference)
    if n_nodes := _long_run(bins, step):
        # Many deep nodes that share a first condition are counted in a table of its rows alone.
        parent = [[step.nodes[0, 0], *[NONE] * (step.nodes.shape[1] - 1)]]
        rows = rows_of(problem.language.covers(parent, step.scope)[0])
        bins, outcomes = restricted(bins, outcomes, rows)
        nodes, scope = step.nodes[:n_nodes], pack(np.ones(len(rows), np.bool_))
        step = step._replace(scope=scope, nodes=nodes, node_bounds=step.node_bounds[:n_nodes])
    return expand(bins, outcomes, goal, step)


def _long_run(bins: Bins, step: Step) -> int:
    """The number of leading nodes with one first condition, if they repay a table of their own."""
    if len(step.scope) < _MIN_RUN_WORDS or len(step.nodes) < _MIN_RUN or bins.forms.any():
        return 0
    n_nodes = int(np.append(step.nodes[:50_000, 0] == step.nodes[0, 0], False).argmin())
    return n_nodes if np.count_nonzero(step.node_bounds[:n_nodes] >= step.floor) >= _MIN_RUN else 0
