"""What each part of the analysis hands to the report."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Text, numbers, truth values, None, and lists and dictionaries of them: exactly what JSON holds.
Plain = dict[str, Any]


@dataclass(frozen=True)
class Picture:
    """A plot that is drawn only if a page is written. `size` is in inches."""

    draw: Callable[["Axes"], object]
    size: tuple[float, float]


@dataclass(frozen=True)
class Section:
    """A part's plain summary, with its `headlines` and `notes` in sentences, and its pictures."""

    summary: Plain
    pictures: dict[str, Picture] = field(default_factory=dict)


def plain(value: Any) -> Any:
    """Copy a result as JSON's own types. A number that is not finite becomes None."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float):
        return value if abs(value) < float("inf") else None
    return value if value is None or isinstance(value, int) else str(value)
