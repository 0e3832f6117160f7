"""The heatmap of a dependence matrix, readable from 2 columns to thousands."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from crossgrain.core.plotting import COLORS, label

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.image import AxesImage

_SMALLEST_FONT = 6.0
_LARGEST_FONT = 9.0
_LINE_SPACING = 1.25


def draw_heatmap(
    ax: "Axes", matrix: np.ndarray, names: Sequence[str], labels: np.ndarray | None = None
) -> "AxesImage":
    """Draw a square matrix of values from 0 to 1, in the order given.

    Parameters
    ----------
    names
        One for each row. Where they do not all fit, evenly spaced ones are shown.
    labels
        A group for each row. Each run of two or more equal labels is outlined, except for -1.
    """
    from matplotlib.patches import Rectangle

    image = ax.imshow(matrix, cmap="Blues", vmin=0, vmax=1, interpolation="nearest")
    box = ax.get_window_extent()
    points = min(box.width, box.height) * 72 / ax.figure.dpi
    line = 0.8 * points / _LINE_SPACING / max(len(names), 1)  # The names take some of the room.
    shown = range(0, len(names), int(np.ceil(_SMALLEST_FONT / line)))
    texts = [label(names[position], 28) for position in shown]
    font = float(np.clip(line, _SMALLEST_FONT, _LARGEST_FONT))
    ax.set_yticks(shown, texts, fontsize=font)
    if shown.step == 1:
        ax.set_xticks(shown, texts, fontsize=font, rotation=90)
    else:
        ax.set_xticks([])
        ax.set_xlabel(f"{len(names):,} columns, one in {shown.step} named", fontsize=_LARGEST_FONT)
    ax.tick_params(length=2, width=0.5, pad=1)
    if labels is not None:
        starts = np.flatnonzero(np.diff(labels, prepend=np.nan))
        for start, size in zip(starts, np.diff(starts, append=len(names)), strict=True):
            if size > 1 and labels[start] >= 0:
                corner = (start - 0.5, start - 0.5)
                ax.add_patch(Rectangle(corner, size, size, fill=False, color=COLORS[1], lw=1))
    return image
