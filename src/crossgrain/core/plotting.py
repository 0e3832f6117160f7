"""What all plots share: colours that colour-blind readers can tell apart, and safe labels."""

from functools import cache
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


def finished(ax: "Axes") -> "Axes":
    """End a plot: add an installed font to any text that its own font cannot draw."""
    from matplotlib.font_manager import findfont, get_font
    from matplotlib.text import Text

    for text in ax.findobj(Text):
        if not text.get_text().isascii():
            font = get_font(findfont(text.get_fontproperties()))
            lacking = {
                c for c in text.get_text() if c.isprintable() and not font.get_char_index(ord(c))
            }
            families = sorted({family for c in lacking if (family := _family_with(c))})
            text.set_fontfamily([*text.get_fontfamily(), *families])
    return ax


@cache
def _family_with(character: str) -> str | None:
    from matplotlib.font_manager import fontManager, get_font

    # The Last Resort font claims every character, and draws a box for it.
    fonts = {
        (font.name, font.fname) for font in fontManager.ttflist if "Last Resort" not in font.name
    }
    for name, path in sorted(fonts):
        if get_font(path).get_char_index(ord(character)):
            return name
    return None
