"""The classes that a saved model may hold, each under a tag that outlives its name and module.

Loading checks each field against its annotation, and then calls the object's `check_loaded`, if
it has one. That method states the shapes and index ranges on which its answers rely.
"""

from collections.abc import Callable
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

Record = TypeVar("Record", bound=type)

CLASS_OF_TAG: dict[str, type] = {}
TAG_OF_CLASS: dict[type, str] = {}


class MisfitError(ValueError):
    """A saved value does not fit the rest of its model."""


def saved(tag: str) -> Callable[[Record], Record]:
    """Let models hold a dataclass, NamedTuple or enum. A released tag never changes."""

    def register(record: Record) -> Record:
        CLASS_OF_TAG[tag], TAG_OF_CLASS[record] = record, tag
        return record

    return register


def require(holds: object, what: str) -> None:
    """Refuse a loaded model unless something holds of the field `what`."""
    if not holds:
        raise MisfitError(what)


def require_shape(array: ArrayLike, shape: tuple[int | None, ...], what: str) -> None:
    """Refuse an array of another shape. None stands for any length."""
    found = np.shape(array)
    require(len(found) == len(shape), what)
    require(all(wanted in (None, n) for n, wanted in zip(found, shape, strict=True)), what)


def require_indices(indices: ArrayLike, stop: int, what: str, start: int = 0) -> None:
    """Refuse anything but integers from `start` up to, and not including, `stop`."""
    array = np.asarray(indices)
    if array.size:
        require(array.dtype.kind in "iu" and start <= array.min() and array.max() < stop, what)
