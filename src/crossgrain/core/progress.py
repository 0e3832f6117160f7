"""Engines announce their stages here; whoever wants to show them listens."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar

Stage = AbstractContextManager[Callable[[], object]]
Listener = Callable[[str, int | None], Stage]

_listener: ContextVar[Listener | None] = ContextVar("progress_listener", default=None)


def stage(name: str, total: int | None = None) -> Stage:
    """Open a stage of at most `total` steps. Call what it yields after each step."""
    listener = _listener.get()
    return nullcontext(lambda: None) if listener is None else listener(name, total)


@contextmanager
def listening(listener: Listener | None) -> Iterator[None]:
    """Send the stages that this thread opens to `listener`, or to nobody."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)
