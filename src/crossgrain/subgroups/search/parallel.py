"""Workers that start only once some work is large enough to repay them."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any, Generic, Self, TypeVar

import numpy as np

from crossgrain.core.workers import Workers
from crossgrain.table import Column, Table

Shared = TypeVar("Shared")
Task = TypeVar("Task")
Result = TypeVar("Result")

_MIN_PARALLEL_CELLS = 4_000_000


class LazyWorkers(Generic[Shared]):
    """Like `Workers`, but a lone task runs in this thread, and a small fit starts no others."""

    def __init__(self, shared: Shared, n_jobs: int | None) -> None:
        self.shared = shared
        self._n_jobs = n_jobs
        self._workers: Workers[Shared] | None = None
        self._stack = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: Any) -> None:
        self._stack.__exit__(*error)

    def map(
        self, function: Callable[[Shared, Task], Result], tasks: Sequence[Task]
    ) -> list[Result]:
        if len(tasks) == 1 or self._n_jobs == 1:
            return [function(self.shared, task) for task in tasks]
        if self._workers is None:
            self._workers = self._stack.enter_context(Workers(self.shared, self._n_jobs))
        return self._workers.map(function, tasks)


def map_columns(
    function: Callable[[Column, np.ndarray, Shared], Result],
    table: Table,
    shared: Shared,
    n_jobs: int | None,
) -> list[Result]:
    """Call `function` on each column: side by side if there are many numbers."""
    n_numbers = table.n_rows * sum(column.is_numeric for column in table.columns)
    if n_numbers < _MIN_PARALLEL_CELLS:
        return [function(column, cells, shared) for column, cells in table]
    with LazyWorkers((function, shared), n_jobs) as workers:
        return workers.map(_on_column, list(table))


def _on_column(
    shared: tuple[Callable[..., Result], Any], task: tuple[Column, np.ndarray]
) -> Result:
    return shared[0](*task, shared[1])
