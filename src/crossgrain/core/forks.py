"""A forked child has none of its parent's threads, and polars would wait for them for ever."""

import os
from contextlib import suppress
from pathlib import Path

from crossgrain.core.errors import InputError

_had_threads = _lost_threads = False


def require_polars() -> None:
    """Refuse work for polars in a process that was forked after polars had started its threads."""
    if _lost_threads:
        raise InputError(
            "This needs polars, which hangs in a forked process. Start processes with "
            "multiprocessing.get_context('spawn'), or use joblib."
        )


def _before_fork() -> None:
    global _had_threads
    for name in Path("/proc/self/task").glob("*/comm"):
        with suppress(OSError):  # The thread has just ended.
            _had_threads |= name.read_bytes().startswith(b"polars-0")


def _in_child() -> None:
    global _lost_threads
    _lost_threads = _had_threads


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_child=_in_child)
