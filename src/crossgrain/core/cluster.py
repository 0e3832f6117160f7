"""One copy of a large value on each worker of a Dask cluster.

Dask's own `scatter` fails if a worker dies meanwhile, and its memory manager drops all copies but
one between rounds of tasks. The result of a task has neither fault: the scheduler can make it
again, and keeps it where it is.
"""

import warnings
from typing import Any

from distributed import Client, Future, get_worker, wait, worker_client


class Copies:
    """Keeps `parcel` on every worker for as long as this object lives."""

    def __init__(self, client: Client, parcel: Any) -> None:
        self._client, self._parcel = client, parcel
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            self._source = client.submit(_same, parcel, pure=False)
        self._copy_at: dict[str, Future] = {}

    def handle(self) -> "Handle":
        """Supply the workers that have no copy yet, and return what a task takes in its place."""
        for address in self._client.nthreads().keys() - self._copy_at.keys():
            self._copy_at[address] = self._client.submit(
                _same, self._source, workers=[address], allow_other_workers=True, pure=False
            )
        wait(list(self._copy_at.values()))
        return Handle([copy.key for copy in self._copy_at.values()], self._parcel)


class Handle:
    """Stands for the parcel inside a task. Like a parcel, it hides from joblib by its slots.

    Once a single worker is left, joblib runs tasks in this process. So the handle has the parcel
    itself, but travels without it.
    """

    __slots__ = ("keys", "parcel")

    def __init__(self, keys: list[Any], parcel: Any = None) -> None:
        self.keys, self.parcel = keys, parcel

    def __reduce__(self) -> tuple[Any, ...]:
        return Handle, (self.keys,)

    @property
    def content(self) -> Any:
        if self.parcel is not None:
            return self.parcel.content
        held = get_worker().data
        for key in self.keys:
            if key in held:
                return held[key].content
        with worker_client() as client:  # This worker joined after the round began.
            # A future that is made from a key never hears of its task, but can feed another.
            return client.submit(_same, Future(self.keys[0], client), pure=False).result().content


def _same(parcel: Any) -> Any:
    return parcel
