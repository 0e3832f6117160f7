"""Multiple choice: a cell lists items, and each item is a column of its own."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from crossgrain.core.text import listing
from crossgrain.table.cells import Cells, look_up
from crossgrain.table.convert import to_labels
from crossgrain.table.kinds.base import Profile
from crossgrain.table.kinds.labels import Category
from crossgrain.table.limits import MAX_ROWS
from crossgrain.table.schema import MISSING, Column, Kind, Level

_SEPARATORS = (";", "|", ",", "\n", "+", "/")
_MAX_ITEMS = 200
_SAMPLE = 1000
# An item of a list, as Python prints it.
_LISTED = re.compile(r"""'(.*?)'(?=[,\s\])}])|"(.*?)"(?=[,\s\])}])|([^\s,\[\](){}]+)""")


class Multi(Category):
    """Its levels are the cells' whole texts. Past 32,767 of them, the codes are int32."""

    kind = Kind.MULTI
    max_levels = MAX_ROWS

    def recognises(self, profile: Profile) -> bool:
        if profile.form is not Kind.CATEGORY:
            return False
        return profile.labels.storage == "list" or _separator(profile.labels.levels) is not None

    def fit(self, profile: Profile) -> tuple[Column, np.ndarray | None]:
        labels = profile.labels
        separator = _separator(labels.levels) or max(
            _SEPARATORS[:4], key="".join(map(str, labels.levels)).count
        )
        rows_of: Counter[str] = Counter()
        sizes = np.bincount(labels.codes[labels.codes >= 0]).tolist()
        for listed, size in zip(
            _split(labels.levels, separator, labels.storage), sizes, strict=True
        ):
            rows_of.update(dict.fromkeys(listed, size))
        items = tuple(sorted(item for item, _ in rows_of.most_common(_MAX_ITEMS)))
        note = f"“{profile.name}” lists items, and each counts on its own: {listing(items)}."
        if len(rows_of) > len(items):
            note = f"{note[:-1]}. The {len(rows_of) - len(items):,} rarest are left out."
        fields = {"items": items, "separator": separator}
        return self._fitted(profile, labels._replace(ordered=False), notes=(note,), **fields)

    def to_array(self, column: Column, cells: np.ndarray) -> np.ndarray:
        if column.storage != "list":
            return super().to_array(column, cells)
        lists = np.fromiter([*_split(column.levels, "", "list"), None], dtype=object)
        return lists[np.maximum(cells, MISSING)]

    def parts(self, column: Column) -> list[Column]:
        flag = replace(column, kind=Kind.BOOLEAN, levels=(False, True), ordered=False, part="item")
        return [
            replace(flag, name=f"{column.name} includes {item!r}", item=item, items=(), notes=())
            for item in column.items
        ]

    def derive(self, source: Column, cells: Cells, parts: list[Column]) -> list[np.ndarray]:
        labels = to_labels(cells)
        codes_of: dict[str, list[int]] = {str(part.item): [] for part in parts}
        for code, listed in enumerate(_split(labels.levels, str(source.separator), source.storage)):
            for item in listed:
                codes_of.get(item, []).append(code)
        ticks = np.zeros((len(parts), len(labels.levels)), np.int16)
        for tick, part in zip(ticks, parts, strict=True):
            tick[codes_of[str(part.item)]] = 1
        return [look_up(tick, labels.codes, MISSING) for tick in ticks]


def _split(levels: Sequence[Level], separator: str, storage: str | None = None) -> list[list[str]]:
    if storage == "list":
        return [list(map("".join, _LISTED.findall(str(level)))) for level in levels]
    return [list(filter(None, map(str.strip, str(level).split(separator)))) for level in levels]


def _separator(levels: Sequence[Level]) -> str | None:
    """Find what separates items that come in many combinations, if anything does.

    The parts of "Portland, Oregon" or "Smith, John" keep their places. Items do not: one that
    comes first in one cell comes later in another, and cells list more or fewer of them, which
    tells them from a route such as "Rome/Oslo".
    """
    sample = levels[:: len(levels) // _SAMPLE + 1]
    text = "".join(map(str, sample))
    for separator in _SEPARATORS:
        if separator not in text:
            continue
        lists = _split(sample, separator)
        several = [listed for listed in lists if len(listed) > 1]
        uses = Counter(chain.from_iterable(lists))
        later = {item for listed in several for item in listed[1:]}
        moving = later & {listed[0] for listed in lists if listed}
        if (
            len(several) >= max(3, len(lists) / 4)
            and len(uses) < len(lists)
            and (separator in ";|" or len(set(map(len, lists))) > 1)
            and sum(uses[item] for item in moving) >= uses.total() / 2
            and not any(item.isdigit() and separator in "/+" for item in uses)
        ):
            return separator
    return None
