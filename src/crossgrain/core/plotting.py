"""What all plots share: colours that colour-blind readers can tell apart, and safe labels."""

from typing import TYPE_CHECKING

from crossgrain.core.text import printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# The Okabe–Ito palette.
COLORS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442", "#000000")
MUTED = "#8a9099"


def axes_or_new(ax: "Axes | None", size: tuple[float, float] = (7, 4)) -> "Axes":
    """Return the caller's axes, or those of a new figure. Only this imports pyplot."""
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(figsize=size, layout="constrained")[1]


def label(text: object, width: int = 40) -> str:
    """Make users' text a label that Matplotlib does not read as mathematics."""
    return printable(text, width).replace("$", r"\$")
