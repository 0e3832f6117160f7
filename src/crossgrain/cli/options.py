"""The options that several commands share."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from cyclopts import Group, Parameter

from crossgrain.core.errors import InputError
from crossgrain.core.read_options import ReadOptions


@dataclass(frozen=True, kw_only=True)
class ColumnOptions:
    """Which columns to use, and as what.

    Attributes
    ----------
    ignore
        A column to leave out. Repeat the option for more.
    keep
        A column to use although it looks like an identifier or a copy of the target.
    type
        A column's kind: number, count, date, category, boolean, identifier or text.
    weight
        The column of row weights.
    unit
        The column that says which rows belong to one customer, patient or country.
    """

    ignore: Annotated[tuple[str, ...], Parameter(metavar="COL")] = ()
    keep: Annotated[tuple[str, ...], Parameter(metavar="COL")] = ()
    type: Annotated[tuple[str, ...], Parameter(metavar="COL=KIND")] = ()
    weight: Annotated[str | None, Parameter(metavar="COL")] = None
    unit: Annotated[str | None, Parameter(metavar="COL")] = None

    def column_types(self) -> dict[str, str]:
        for pair in self.type:
            if "=" not in pair:
                raise InputError(f"--type takes COL=KIND, such as zip=category, not {pair!r}.")
        return dict(pair.rsplit("=", 1) for pair in self.type)

    def kinds_to_read(self) -> dict[str, str]:
        """An ignored column stays text, so that nothing in it can stop the reading."""
        return self.column_types() | dict.fromkeys(self.ignore, "ignore")


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    """How to run.

    Attributes
    ----------
    seed
        The same seed gives the same result. The default is 0.
    jobs
        The number of threads. The default is every core.
    scheduler
        The address of a Dask scheduler, to spread the work over its cluster.
    json
        Print the result as JSON.
    """

    seed: int = 0
    jobs: int = -1
    scheduler: Annotated[str | None, Parameter(metavar="ADDRESS")] = None
    json: bool = False

    def __post_init__(self) -> None:
        if self.seed < 0:
            raise InputError(f"--seed must be 0 or more, not {self.seed}.")
        if self.jobs == 0:
            raise InputError("--jobs must be at least 1.")


def _flattened(title: str, order: int, **settings: bool) -> Parameter:
    return Parameter(name="*", group=Group(title, sort_key=order), **settings)  # type: ignore[arg-type]


Columns = Annotated[ColumnOptions, _flattened("Columns", 1)]
Reading = Annotated[ReadOptions, _flattened("Reading the file", 2, allow_leading_hyphen=True)]
Running = Annotated[RunOptions, _flattened("Running", 3)]
Target = Annotated[str, Parameter(metavar="COL", alias="-t")]
OptionalTarget = Annotated[str | None, Parameter(metavar="COL", alias="-t")]
Output = Annotated[Path, Parameter(alias="-o")]
ResultTable = Annotated[Path | None, Parameter(alias="-o")]
Save = Annotated[Path | None, Parameter(metavar="MODEL")]
