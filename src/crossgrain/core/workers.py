"""Independent tasks on threads, or on whatever joblib back end the caller has configured."""

import atexit
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import copy_context
from functools import cache, partial
from typing import Any, Generic, Self, TypeVar

from joblib import Parallel, delayed, effective_n_jobs
from joblib.parallel import ThreadingBackend, get_active_backend
from threadpoolctl import ThreadpoolController

Shared = TypeVar("Shared")
Task = TypeVar("Task")
Result = TypeVar("Result")
_Spread = Callable[[Callable[..., Any], list[Any]], Iterable[Any]]

_blas_lock = threading.Lock()
_blas_holders: set[object] = set()
_blas_limit = ExitStack()


class Workers(Generic[Shared]):
    """Run `function(shared, task)` for many tasks, with results in the order of the tasks.

    A task may run on another machine, and may run twice if that machine dies. So `function` is
    defined at module level, changes neither of its arguments, and returns all that it makes.
    BLAS keeps to one thread meanwhile.

    Parameters
    ----------
    shared
        What every task reads. It goes to a cluster once, and not with each task.
    n_jobs
        As in scikit-learn: -1 is every core. The workers start with the first `map` of several
        tasks, and stop at the end of the `with` block, which one thread can do without.
    """

    def __init__(self, shared: Shared, n_jobs: int | None) -> None:
        self.shared = shared
        self._n_jobs = n_jobs
        self._spread: _Spread | None = None
        self._stack = ExitStack()

    def __enter__(self) -> Self:
        self._stack.enter_context(one_blas_thread())
        return self

    def __exit__(self, *error: Any) -> None:
        self._spread = None
        self._stack.__exit__(*error)

    def map(
        self,
        function: Callable[[Shared, Task], Result],
        tasks: Iterable[Task],
        after_each: Callable[[], object] = lambda: None,
    ) -> list[Result]:
        """Run the tasks, calling `after_each` in this thread as each result arrives."""
        tasks = list(tasks)
        if self._n_jobs == 1 or len(tasks) < 2:
            outcomes = self._in_turn(function, tasks)
        else:
            self._spread = self._spread or self._start()
            outcomes = self._spread(function, tasks)
        results = []
        for outcome in outcomes:
            results.append(outcome)
            after_each()
        return results

    def _in_turn(self, function: Callable[..., Any], tasks: list[Any]) -> Iterable[Any]:
        return (function(self.shared, task) for task in tasks)

    def _start(self) -> _Spread:
        backend, n_workers = get_active_backend(prefer="threads")[0], effective_n_jobs(self._n_jobs)
        if n_workers == 1:
            return self._in_turn
        if isinstance(backend, ThreadingBackend):
            # joblib polls for its results, which would add 10 ms to each map.
            pool = ThreadPoolExecutor(n_workers)
            self._stack.callback(pool.shutdown, wait=False, cancel_futures=True)
            return lambda function, tasks: pool.map(partial(function, self.shared), tasks)
        results = "generator" if backend.supports_return_generator else "list"
        parallel = self._stack.enter_context(
            Parallel(self._n_jobs, batch_size=1, return_as=results)
        )
        sent = _Parcel(self.shared)
        if hasattr(backend, "client"):
            sent = _send_to_cluster(backend.client, sent)
        return lambda function, tasks: parallel(
            delayed(_run)(function, sent, _Parcel(task)) for task in tasks
        )


@contextmanager
def beside(work: Callable[[], Result], n_jobs: int | None) -> Iterator[Callable[[], Result]]:
    """Do `work` while the `with` block runs, and yield the call that waits for its result.

    Every engine has stretches that use one core, and two engines fill each other's. A joblib back
    end is known only to the caller's thread, so with one, or with one job, the call does the work.
    """
    backend = get_active_backend(prefer="threads")[0]
    if effective_n_jobs(n_jobs) == 1 or not isinstance(backend, ThreadingBackend):
        yield work
        return
    future: Future[Result] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    thread = threading.Thread(target=copy_context().run, args=[run], daemon=True)
    thread.start()
    try:
        yield future.result
    except Exception:
        thread.join()
        raise
    except KeyboardInterrupt:
        from numba.core.compiler_lock import global_compiler_lock

        # Ctrl-C does not wait for the work, but LLVM aborts a process that ends while it compiles.
        atexit.register(global_compiler_lock.acquire)
        raise
    thread.join()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Hold BLAS to one thread.

    Its rounding then never depends on the machine's cores, and on a busy machine its many small
    calls do not each wait for a thread that is not running. The limit is the whole process's, so
    the last holder to leave restores it.
    """
    holder = object()
    with _blas_lock:
        if not _blas_holders:
            _blas_limit.enter_context(_thread_pools().limit(limits=1, user_api="blas"))
        _blas_holders.add(holder)
    try:
        yield
    finally:
        with _blas_lock:
            _blas_holders.remove(holder)
            if not _blas_holders:
                _blas_limit.close()


class _Parcel:
    """Hides a value from joblib, which would store it on a single Dask worker that may die.

    joblib leaves alone what cannot be weakly referenced, and Dask does not look inside.
    """

    __slots__ = ("content",)

    def __init__(self, content: Any) -> None:
        self.content = content


def _run(function: Callable[[Any, Any], Result], shared: Any, task: _Parcel) -> Result:
    if not isinstance(shared, _Parcel):  # With one worker left, joblib runs tasks in the client.
        shared = shared.result()
    with one_blas_thread():
        return function(shared.content, task.content)


def _send_to_cluster(client: Any, shared: _Parcel) -> Any:
    """Return a future of the parcel, which unlike scattered data outlives any worker."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        return client.submit(lambda parcel: parcel, shared, pure=False)


@cache
def _thread_pools() -> ThreadpoolController:
    """Find the BLAS libraries once: the scan takes longer than a small fit."""
    import scipy.linalg  # noqa: F401  (loads the BLAS that Numba's kernels call)

    return ThreadpoolController()
