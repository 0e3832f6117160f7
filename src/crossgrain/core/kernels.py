"""The one set of Numba options: each kernel takes one of these decorators.

Kernels allocate nothing, so they do without Numba's reference counts, which cost more than a
row's arithmetic and double the time to compile. One that does allocate says `allocates=True`.
"""

import gc
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from traceback import walk_stack
from typing import Any

from numba import njit
from numba.extending import is_jitted, register_jitable

from crossgrain.core.kernel_cache import KernelCache
from crossgrain.core.kernel_parts import HelperCompiler

_COMMON: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}
_HELPER = _COMMON | {"no_cpython_wrapper": True, "pipeline_class": HelperCompiler}
_INLINED = _HELPER | {"forceinline": True}


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls. It releases the GIL, and is cached on disk."""
    compiled = njit(nogil=True, **_COMMON)(function)
    if is_jitted(compiled):
        compiled._cache = KernelCache(function)  # Numba has no public way to choose a cache.
        compiled.compile = partial(_compile_undisturbed, compiled.compile)
    return compiled


def _compile_undisturbed(compile_: Callable[[Any], Any], signature: Any) -> Any:
    """Pause the garbage collector, whose scans of Numba's objects take a quarter of the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        with _interruptible():
            return compile_(signature)
    finally:
        if was_enabled:
            gc.enable()


@contextmanager
def _interruptible() -> Iterator[None]:
    """Hold Ctrl-C back while LLVM has control, since its callbacks would swallow the exception."""
    previous = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(previous):
        yield
        return

    def handle(number: int, frame: Any) -> None:
        modules = (caller.f_globals.get("__name__", "") for caller, _ in walk_stack(frame))
        if any(module.startswith("llvmlite.binding") for module in modules):
            threading.Timer(0.01, signal.raise_signal, [number]).start()
        else:
            previous(number, frame)

    signal.signal(signal.SIGINT, handle)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)


def helper(function: Callable[..., Any]) -> Any:
    """Compile a function that only kernels call. It is cached as part of them."""
    return njit(**_HELPER)(function)


def inlined(function: Callable[..., Any]) -> Any:
    """Compile a helper that LLVM must inline."""
    return njit(**_INLINED)(function)


def vectorized(function: Callable[..., Any] | None = None, *, allocates: bool = False) -> Any:
    """Compile a helper whose sums may be reordered, so that its loops become SIMD.

    It is inlined. Otherwise the process that compiles it would run another copy than the cached
    one, and the two would round differently.
    """
    if function is None:
        return partial(vectorized, allocates=allocates)
    fastmath = {"reassoc", "contract", "nsz", "arcp"}
    return njit(fastmath=fastmath, **_INLINED | {"_nrt": allocates})(function)


def shared(function: Callable[..., Any]) -> Any:
    """Leave a function as plain Python, and let kernels inline it too."""
    return register_jitable(**_INLINED)(function)
