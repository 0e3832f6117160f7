"""The first run: say that kernels are being compiled, and compile them side by side.

Numba compiles on one thread, so other processes rehearse on tiny tables and fill the cache.
`python -m crossgrain.cli.compiling NAME` runs one rehearsal.
"""

import subprocess
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
from joblib import effective_n_jobs

import crossgrain as cg
from crossgrain.cli.terminal import note
from crossgrain.core import kernel_cache, progress


@contextmanager
def first_run(with_model: bool, n_jobs: int) -> Iterator[None]:
    """Once a kernel is missing, say so, and have a model's solver compiled meanwhile."""
    missed: list[str] = []
    helpers: list[subprocess.Popen[bytes]] = []

    def on_miss(kernel: str) -> None:
        is_solver = kernel.startswith("crossgrain.sparse.")
        if not missed:
            note("Compiling for this machine. That happens once; later runs start at once.")
            if with_model and not is_solver and effective_n_jobs(n_jobs) > 1:
                helpers.append(stack.enter_context(_rehearsal("solver", subprocess.DEVNULL)))
        missed.append(kernel)
        if is_solver and helpers:
            helpers.pop().wait()

    with ExitStack() as stack:
        kernel_cache.on_miss.append(on_miss)
        stack.callback(kernel_cache.on_miss.remove, on_miss)
        yield


def warm() -> None:
    """Compile every kernel."""
    with ExitStack() as stack, progress.stage("Compiling", len(_ENGINES)) as advance:
        for process in [stack.enter_context(_rehearsal(name)) for name in _ENGINES]:
            if process.wait():
                raise ChildProcessError("Compiling failed.")
            advance()


@contextmanager
def _rehearsal(name: str, errors: int | None = None) -> Iterator[subprocess.Popen[bytes]]:
    # -P keeps the user's folder off the path, and a session of its own keeps Ctrl-C for the parent.
    command = [sys.executable, "-P", "-m", __name__, name]
    with subprocess.Popen(command, stderr=errors, start_new_session=True) as process:
        try:
            yield process
        finally:
            process.kill()


def _table() -> tuple[Any, Any]:
    X = np.random.default_rng(0).normal(size=(300, 5))
    return X[:, 1:], X[:, :3].sum(axis=1)


def _solver() -> None:
    from crossgrain.sparse.solver import minimise_quadratic
    from crossgrain.table.knots import between_knots

    minimise_quadratic(np.eye(2), np.ones(2), np.array([2]), np.ones(1), np.zeros(2), 1e-3)
    between_knots(np.ones(1), np.ones(1))


def _paths() -> None:
    _solver()
    X, y = _table()
    survival = np.column_stack([X[:, 0] > 0, np.exp(y)])
    targets = {"squared": y, "logistic": y > 0, "multinomial": np.digitize(y, [-1, 1])}
    for loss, target in (targets | {"poisson": np.ceil(abs(y)), "cox": survival}).items():
        for matrix in (X, np.tile(X, 1000)):
            cg.group_lasso_path(matrix, target, loss=loss, n_alphas=3)


def _subgroups() -> None:
    X, y = _table()
    for target in (y, y > 0, np.digitize(y, [-1, 1])):
        for weights in (None, 1 + abs(y)):
            for selection in ("diverse", "top"):
                cg.SubgroupDiscovery(selection=selection, n_jobs=1).fit(X, target, weights)
    cg.subgroup_score([1, 2], [0.5, 0.5])


def _crosscat() -> None:
    X = np.column_stack(_table())
    model = cg.CrossCat(n_chains=2, n_sweeps=2, n_jobs=1).fit(X)
    model.impute(np.where(X > 1, np.nan, X)), model.surprisal(X), model.sample(2)


_ENGINES: dict[str, Callable[[], None]] = {
    "paths": _paths,
    "subgroups": _subgroups,
    "crosscat": _crosscat,
}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    (_ENGINES | {"solver": _solver})[sys.argv[1]]()
