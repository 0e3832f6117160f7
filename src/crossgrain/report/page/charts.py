"""The geometry of the page's charts. Their text is HTML, so it keeps its size on any screen."""

from base64 import b64encode
from collections.abc import Sequence
from io import BytesIO
from typing import NamedTuple

import numpy as np
from PIL import Image

from crossgrain.core.text import number
from crossgrain.report.plain import Plain

# The heatmap's colours, whose opacity is the strength, so that they suit a dark page too.
_TOGETHER, _OPPOSITE = (37, 116, 235), (224, 106, 20)


class Axis(NamedTuple):
    """Maps values to percent of a chart's width. Bars start at `base`."""

    low: float
    high: float
    base: float

    def at(self, value: float) -> str:
        return f"{100 * (value / 2 - self.low / 2) / (self.high / 2 - self.low / 2 or 1):.3g}%"

    def span(self, value: float) -> str:
        start, end = sorted((self.base, value))
        return f"left:{self.at(start)};width:{self.at(end - start + self.low)}"


def scale(*charts: Sequence[Plain], reference: float | None = None) -> Axis:
    """One scale for some charts. Bars start at zero or, if all would look alike, the reference."""
    values = [bar.get(key) for bars in charts for bar in bars for key in ("value", "adjusted")]
    known = [value for value in (*values, reference) if value is not None] or [0.0]
    low, high = min(known), max(known)
    if reference is not None and high - low < max(abs(low), abs(high)) / 5:
        return Axis(low, high, reference)
    return Axis(min(low, 0), max(high, 0), 0)


def shared(cards: Sequence[Plain], bars: str, measure: str) -> Axis | None:
    """One scale for the `bars` of some cards, if all show shares or the same `measure`."""
    are_shares = all(bar["text"].endswith("%") for card in cards for bar in card[bars])
    if len({card[measure] for card in cards}) != 1:
        return scale(*(card[bars] for card in cards)) if are_shares else None
    return scale(*(card[bars] for card in cards), reference=cards[0].get("overall"))


def histogram(counts: Sequence[int]) -> str:
    """A path of columns in a box that is 10 wide for each, and 100 high."""
    heights = np.ceil(100 * np.array(counts) / max([*counts, 1])).astype(int).tolist()
    return "".join(f"M{10 * i} 100v-{h}h9v{h}" for i, h in enumerate(heights) if h)


def steps(curves: Sequence[Plain]) -> Plain:
    """Survival curves as paths in a box of 1,000 by 100, and the labels of its ends."""
    end = max(curve["times"][-1] for curve in curves) or 1
    floor = np.floor(10 * min(curve["shares"][-1] for curve in curves) - 1e-9).clip(0) / 10
    paths = [
        "M0 0"
        + "".join(
            f"H{1000 * time / end:.0f}V{100 * (1 - share) / (1 - floor):.1f}"
            for time, share in zip(curve["times"], curve["shares"], strict=True)
        )
        for curve in curves
    ]
    return {"paths": paths, "end": number(end), "floor": f"{floor:.0%}"}


def dots(x: Sequence[float], y: Sequence[float]) -> str:
    """Points from 0 to 1 as a path in a box of 100 by 100."""
    return "".join(f"M{100 * a:.0f} {100 - 100 * b:.0f}h0" for a, b in zip(x, y, strict=True))


def heatmap(percents: Sequence[Sequence[int]], order: Sequence[int]) -> str:
    """A PNG of one pixel for each pair, as an address."""
    codes = np.array(percents)[np.ix_(order, order)] + 100
    image = Image.fromarray(codes.astype(np.uint8))
    image.putpalette([*_OPPOSITE * 100, *_TOGETHER * 101])
    opacities = bytes(round(255 * (abs(percent) / 100) ** 1.3) for percent in range(-100, 101))
    image.save(file := BytesIO(), "png", transparency=opacities)
    return f"data:image/png;base64,{b64encode(file.getvalue()).decode()}"


def packed(percents: Sequence[Sequence[int]]) -> str:
    """The heatmap's numbers for the script: one byte for each, from 0 for -100."""
    return b64encode((np.array(percents) + 100).astype(np.uint8).tobytes()).decode()
