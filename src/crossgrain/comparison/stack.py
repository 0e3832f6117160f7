"""Two tables as one, so that each column has one kind and one list of labels."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from crossgrain.core.errors import InputError
from crossgrain.core.text import listing
from crossgrain.table.cells import Cells, Labels, Numbers, look_up
from crossgrain.table.containers import Frame
from crossgrain.table.convert import tidy_labels, to_codes, to_labels, to_values
from crossgrain.table.schema import MISSING


class Stack(Frame):
    """The columns that two tables share, with the rows of the first above those of the second.

    Attributes
    ----------
    periods
        What the two tables are called.
    later
        Which rows are the second table's.
    own
        For each table, the columns that the other lacks.
    notes
        Why a column that one table holds as numbers had to be read as labels, by its name.
    """

    def __init__(self, before: Any, after: Any, periods: Sequence[str]) -> None:
        self._frames = first, second = Frame(before), Frame(after)
        self._places = [{name: i for i, name in enumerate(f.names)} for f in self._frames]
        self.names = [name for name in first.names if name in self._places[1]]
        self.own = [sorted(p.keys() - set(self.names), key=p.__getitem__) for p in self._places]
        for frame, period in zip(self._frames, periods, strict=True):
            if not frame.n_rows:
                raise InputError(f"There are no rows in “{period}”.")
        if not self.names:
            raise InputError(
                f"The tables share no column: one has {listing(first.names)}, and the other "
                f"{listing(second.names)}."
            )
        self.data, self.index, self.periods = self, None, periods
        self.container, self.named = first.container, first.named
        self.n_rows = first.n_rows + second.n_rows
        self.later = np.arange(self.n_rows) >= first.n_rows
        self.notes: dict[str, str] = {}

    def require(self, *names: object) -> None:
        """Refuse a column that only one of the tables has."""
        for own, other in zip(self.own, self.periods[::-1], strict=True):
            if lacking := [name for name in names if name is not None and str(name) in own]:
                raise InputError(f"There is no column {lacking[0]!r} in “{other}”.")

    def column(self, position: int) -> Cells:
        return self.cells(position)

    def all_cells(self) -> Iterator[Cells]:
        return map(self.cells, range(len(self.names)))

    def cells(self, position: int, time_zone: str | None = None) -> Cells:
        name = self.names[position]
        first = self._frames[0].cells(self._places[0][name], time_zone)
        zone = time_zone or getattr(first, "time_zone", None)
        pair = [first, self._frames[1].cells(self._places[1][name], zone)]
        numbers = [c for c in pair if isinstance(c, Numbers) and not np.isnan(c.values).all()]
        for like in numbers[:1]:
            if len(numbers) == 2 and like.kind is numbers[1].kind:
                return like._replace(values=np.concatenate([cells[0] for cells in pair]))
            try:
                values = np.concatenate([to_values(name, cells, like.kind) for cells in pair])
            except InputError as error:
                self.notes[name] = str(error)
            else:
                is_text = any(getattr(c, "levels", ()) and type(c[1][0]) is str for c in pair)
                return like._replace(values=values, storage="text" if is_text else like.storage)
        return _stack_labels(*map(to_labels, pair))


def _stack_labels(first: Labels, second: Labels) -> Labels:
    """Labels of different types, such as True and "yes", are one if they mean the same."""
    if list(first.levels) == list(second.levels):
        return first._replace(codes=np.concatenate([first.codes, second.codes]))
    first, second = tidy_labels(first)[0], tidy_labels(second)[0]
    code_of = {level: code for code, level in enumerate(first.levels)}
    codes = np.array([code_of.get(level, MISSING) for level in second.levels], np.int32)
    if set(map(type, first.levels)) != set(map(type, second.levels)):
        codes[:] = to_codes(second._replace(codes=np.arange(len(codes))), first.levels)
    new = np.flatnonzero(codes < 0)
    codes[new] = len(first.levels) + np.arange(len(new))
    return first._replace(
        codes=np.concatenate([first.codes, look_up(codes, second.codes, MISSING)]),
        levels=[*first.levels, *(second.levels[code] for code in new.tolist())],
        ordered=first.ordered and not len(new),
    )
