"""Pictures of a list of subgroups."""

from dataclasses import replace
from textwrap import fill
from typing import TYPE_CHECKING

import numpy as np

from crossgrain.core.arrays import Floats
from crossgrain.core.plotting import COLORS, MUTED, axes_or_new, finished, label
from crossgrain.core.text import percent
from crossgrain.subgroups.findings import Subgroup
from crossgrain.subgroups.targets.base import Summary
from crossgrain.subgroups.targets.classes import ClassSummary
from crossgrain.subgroups.targets.effects import EffectSummary
from crossgrain.subgroups.targets.numbers import NumberSummary

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MAX_SHOWN = 20


def plot_estimates(subgroups: list[Subgroup], target: str, ax: "Axes | None") -> "Axes":
    subgroups = subgroups[:_MAX_SHOWN]
    ax = axes_or_new(ax, (8, 1.5 + 0.5 * len(subgroups)))
    if not subgroups:
        return _say_none(ax)
    places, summaries = np.arange(len(subgroups)), [subgroup.summary for subgroup in subgroups]
    summaries = _on_one_class(summaries)
    _, reference, estimate, low, high = np.array([s.headline() for s in summaries]).T
    names, first = _names(subgroups), summaries[0]
    axis = first.axis(target)
    if isinstance(first, NumberSummary):
        ends = np.array([s.quantiles for s in summaries if isinstance(s, NumberSummary)]).T
        ax.hlines(places, ends[0], ends[-1], color=COLORS[4], alpha=0.35, lw=9, label="middle 80%")
    elif isinstance(first, ClassSummary):
        shown = [label(s.classes[s.focus], 20) for s in summaries if isinstance(s, ClassSummary)]
        if len(set(shown)) > 1:
            names = [f"{name} → {focus}" for name, focus in zip(names, shown, strict=True)]
            axis = f"share of {target} = the class named"
        ax.set_xlim(-0.02, 1.02)
        ax.xaxis.set_major_formatter(lambda share, _: f"{share:.0%}")
    elif isinstance(first, EffectSummary) and len({s.columns()["arm"] for s in summaries}) > 1:
        arms = (label(summary.columns()["arm"], 20) for summary in summaries)
        names = [f"{name} → {arm}" for name, arm in zip(names, arms, strict=True)]
    if first.curves() or getattr(first, "scale", None) == "rate ratio":
        ax.set_xscale("log", base=2)  # A half and a double are equally far from 1.
        ax.xaxis.set_major_formatter(lambda ratio, _: f"{ratio:.3g}")
    ax.set_xlabel(label(axis, 80))
    ax.plot(
        reference, places, "|", color=MUTED, markersize=16, markeredgewidth=2, label="reference"
    )
    ax.hlines(places, low, high, color=COLORS[0])
    ax.plot(estimate, places, "o", color=COLORS[0], label="estimate, 95% interval")
    ax.set_yticks(places, names, fontsize="small")
    ax.set_ylim(len(places) - 0.5, -0.5)
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=3, frameon=False, fontsize="small")
    return finished(ax)


def plot_curves(summary: Summary, title: str, ax: "Axes | None") -> "Axes":
    ax = axes_or_new(ax, (6.5, 4))
    for (name, curve), color in zip(summary.curves().items(), (COLORS[0], MUTED), strict=False):
        ax.step(curve.times, curve.shares, where="post", color=color, label=label(name, 40))
    ax.set(xlabel="time", ylabel="share with no event so far", ylim=(0, 1.02), xlim=(0, None))
    ax.set_title(fill(label(title, 140), 70), fontsize="medium")
    ax.yaxis.set_major_formatter(lambda share, _: f"{share:.0%}")
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(frameon=False)
    return finished(ax)


def plot_overlap(subgroups: list[Subgroup], overlap: Floats, ax: "Axes | None") -> "Axes":
    subgroups, overlap = subgroups[:_MAX_SHOWN], overlap[:_MAX_SHOWN, :_MAX_SHOWN]
    ax = axes_or_new(ax, (8, 1.5 + 0.45 * len(subgroups)))
    if not subgroups:
        return _say_none(ax)
    places = np.arange(len(subgroups))
    ax.imshow(overlap, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    for (row, column), share in np.ndenumerate(overlap):
        if row != column and share >= 0.005:
            text, color = (
                percent(round(share, 2)).replace(".0", ""),
                "white" if share > 0.6 else "black",
            )
            ax.text(column, row, text, ha="center", va="center", color=color, fontsize="x-small")
    ax.set_xticks(places, map(str, places + 1))
    ax.set_yticks(places, _names(subgroups), fontsize="small")
    ax.set_xlabel("rows in both, as a share of the rows in either")
    return finished(ax)


def _on_one_class(summaries: list[Summary]) -> list[Summary]:
    """Show findings on either side of two classes as shares of the rarer class."""
    pairs = [s for s in summaries if isinstance(s, ClassSummary) and len(s.classes) == 2]
    if len({summary.focus for summary in pairs}) < 2:
        return summaries
    rarer = int(np.argmin(pairs[0].reference))
    return [replace(summary, focus=rarer) for summary in pairs]


def _names(subgroups: list[Subgroup]) -> list[str]:
    return [fill(f"{i}. {label(s.description, 110)}", 48) for i, s in enumerate(subgroups, 1)]


def _say_none(ax: "Axes") -> "Axes":
    ax.text(0.5, 0.5, "No subgroup was found.", ha="center", va="center", transform=ax.transAxes)
    ax.set_axis_off()
    return finished(ax)
