"""Pictures of a column's effect and of a pair's."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from crossgrain.core.plotting import COLORS, MUTED, axes_or_new, finished, label
from crossgrain.core.text import number
from crossgrain.table import Column, Kind

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from crossgrain.additive.effects import Effect, Pair

_MAX_LABELS = 15
_MAX_OUTPUTS = 6
_DENSITY_BINS = 30


def draw_effect(effect: "Effect", ax: "Axes | None") -> "Axes":
    ax, column, texts = axes_or_new(ax, (5, 3.4)), effect.column, effect.labels
    is_curve = effect.is_amount & (column.is_numeric or len(column.levels) > 2)
    curve, dots = np.flatnonzero(is_curve), np.flatnonzero(~is_curve)
    dots = np.sort(dots[np.argsort(-effect.shares[dots], kind="stable")[:_MAX_LABELS]])
    if not len(curve) and len(dots) > 2:
        dots = dots[np.argsort(effect.change[dots, 0], kind="stable")]
    # Labels, and cells that are no amounts, stand to the right of any curve.
    along = effect.cells[curve].astype(float)
    first, width = (along[-1], (along[-1] - along[0]) / 6 or 1.0) if len(curve) else (0.0, 1.0)
    places = first + width * np.arange(1, len(dots) + 1)

    sizes = effect.shares @ np.abs(effect.change)
    outputs = np.sort(np.argsort(-sizes, kind="stable")[:_MAX_OUTPUTS])
    lines = []
    nudges = width / 10 * (np.arange(len(outputs)) - (len(outputs) - 1) / 2)
    for output, nudge, color in zip(outputs, nudges, COLORS, strict=False):
        change, low, high = (part[:, output] for part in (effect.change, effect.low, effect.high))
        lines += ax.plot(along, change[curve], color=color)
        ax.fill_between(along, low[curve], high[curve], color=color, alpha=0.2, linewidth=0)
        ax.vlines(places + nudge, low[dots], high[dots], color=color, alpha=0.5)
        ax.plot(places + nudge, change[dots], "o", color=color, markersize=4)
    ax.axhline(0, color=MUTED, linewidth=0.6)

    centres, heights, bar = places, effect.shares[dots], width / 5 if len(curve) else 0.6
    ticks, names = list(places), [label(texts[dot], 16) for dot in dots]
    if len(curve):
        centres, heights = np.r_[along, places], np.r_[effect.shares[curve], heights]
        if len(curve) > _DENSITY_BINS:
            fine = np.linspace(along[0], along[-1], _DENSITY_BINS + 1)
            below = np.interp(fine, along, effect.shares[curve].cumsum())
            shares = np.r_[below[1], np.diff(below[1:])]
            centres, heights = np.r_[fine[1:] - bar / 2, places], np.r_[shares, effect.shares[dots]]
        own = _ticks(effect, along)
        ticks, names = (
            [*own, *ticks],
            [*(label(text, 16) for text in distinct(column, own)), *names],
        )
    heights = 0.15 * heights / heights.max()
    ax.bar(centres, heights, bar, color=MUTED, alpha=0.3, transform=ax.get_xaxis_transform())
    low, high = effect.low[:, outputs].min(), effect.high[:, outputs].max()
    ax.set_ylim(low - 0.25 * (high - low or 1), high + 0.05 * (high - low or 1))
    _name_ticks(ax, ticks, names)
    ax.set_xlabel(label(column.name))
    if len(effect.outputs) > 1:
        ax.legend(lines, [label(effect.outputs[k], 24) for k in outputs], fontsize="x-small")
    ax.set_ylabel("change in " + label(effect.outputs[0] if len(lines) == 1 else "probability", 30))
    return finished(ax)


def draw_pair(pair: "Pair", ax: "Axes | None") -> "Axes":
    ax = axes_or_new(ax, (5, 3.8))
    output = np.nansum(np.abs(pair.change), axis=(0, 1)).argmax()
    change = pair.change[:, :, output].T
    reach = np.abs(np.nan_to_num(change)).max(initial=0) or 1
    ax.imshow(change, "RdBu_r", vmin=-1.8 * reach, vmax=1.8 * reach, origin="lower", aspect="auto")
    for row, column in np.argwhere(np.abs(change) >= reach / 4):
        text = number(change[row, column], 2)
        ax.text(column, row, text, ha="center", va="center", fontsize="x-small")
    across, down = ([label(text, 16) for text in texts] for texts in pair.labels)
    _name_ticks(ax, list(range(len(across))), across)
    ax.set_yticks(range(len(down)), down, fontsize="small")
    ax.set(xlabel=label(pair.columns[0]), ylabel=label(pair.columns[1]))
    ax.set_title(f"together: change in {label(pair.outputs[output], 30)}", fontsize="small")
    return finished(ax)


def distinct(column: Column, values: Sequence[float]) -> list[str]:
    """Write values with as many digits as tell them apart, and at least three."""
    each = ([column.format(value, digits) for value in values] for digits in range(3, 12))
    return max(each, key=lambda texts: len(set(texts)))


def _ticks(effect: "Effect", along: np.ndarray) -> list[float]:
    from matplotlib.ticker import MaxNLocator

    column = effect.column
    if column.is_labelled or column.kind is Kind.DATE:
        most = 12 if column.is_labelled else 4
        even = np.linspace(along[0], along[-1], most)
        return np.unique(along[along.searchsorted(even).clip(max=len(along) - 1)]).tolist()
    ticks = np.array(MaxNLocator(5, integer=column.whole).tick_values(along[0], along[-1]))
    return ticks[(along[0] <= ticks) & (ticks <= along[-1])].tolist()


def _name_ticks(ax: "Axes", ticks: list[float], names: list[str]) -> None:
    is_crowded = sum(map(len, names)) > 30
    slant: dict[str, Any] = (
        {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if is_crowded else {}
    )
    ax.set_xticks(ticks, names, fontsize="small", **slant)
