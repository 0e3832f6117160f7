"""The options that several commands share."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Group, Parameter

from crossgrain.core.errors import InputError
from crossgrain.core.read_options import ReadOptions

OptionalColumn = Annotated[str | None, Parameter(metavar="COL")]
Label = Annotated[str | None, Parameter(metavar="VALUE", allow_leading_hyphen=True)]


@dataclass(frozen=True, kw_only=True)
class ColumnOptions:
    """Which columns to use, and as what.

    Attributes
    ----------
    ignore
        Columns to leave out, such as --ignore name,comments.
    keep
        Columns to use although they look like identifiers or leaks of the target.
    type
        A column's kind: number, count, date, time, duration, category, boolean, ordinal, multi,
        identifier or text.
    weight
        The column of row weights.
    unit
        The column that says which rows belong to one customer, patient or country.
    """

    ignore: Annotated[tuple[str, ...], Parameter(metavar="COL")] = ()
    keep: Annotated[tuple[str, ...], Parameter(metavar="COL")] = ()
    type: Annotated[tuple[str, ...], Parameter(metavar="COL=KIND")] = ()
    weight: OptionalColumn = None
    unit: OptionalColumn = None

    def column_types(self) -> dict[str, str]:
        for pair in self.type:
            if "=" not in pair:
                raise InputError(f"--type takes COL=KIND, such as zip=category, not {pair!r}.")
        return dict(pair.rsplit("=", 1) for pair in self.type)

    def kinds_to_read(self) -> dict[str, str]:
        """An ignored column stays text, so that nothing in it can stop the reading."""
        return self.column_types() | dict.fromkeys(self.ignore, "ignore")

    def split(self, whole: Collection[str] = ()) -> "ColumnOptions":
        """Split the lists of names at their commas, but not a name that is among `whole`."""
        ignore, keep = (
            tuple(
                name
                for entry in entries
                for name in ([entry] if entry in whole or "," not in entry else _names(entry))
            )
            for entries in (self.ignore, self.keep)
        )
        return replace(self, ignore=ignore, keep=keep)


@dataclass(frozen=True, kw_only=True)
class RowOptions:
    """Which rows to use, and their order.

    Attributes
    ----------
    where
        Use only the rows that meet this SQL condition, such as "age >= 18 AND plan = 'pro'".
    time
        The column that orders the rows in time. By default it is the table's date or year.
    """

    where: Annotated[str | None, Parameter(metavar="SQL")] = None
    time: OptionalColumn = None


@dataclass(frozen=True, kw_only=True)
class TargetOptions:
    """What kind of target it is.

    Attributes
    ----------
    target_class
        The class of interest. Only subgroups in which it is more frequent are looked for.
    exposure
        A column, such as years insured, per unit of which the target is counted.
    duration
        The column of times until the event or the end of follow-up. The target is the event.
    """

    target_class: Label = None
    exposure: OptionalColumn = None
    duration: OptionalColumn = None


@dataclass(frozen=True, kw_only=True)
class SearchOptions:
    """Which subgroups to look for.

    Attributes
    ----------
    treatment
        The column of an experiment's arms: measure its effect, and find where that differs.
    control
        The arm against which the others are set.
    direction
        Look only for subgroups in which a number, rate, hazard or effect is higher, or lower.
    max_depth
        The most columns in one description. The default is 3.
    top_k
        The most subgroups to list. The default is 10.
    min_support
        The fewest rows in a subgroup.
    """

    treatment: OptionalColumn = None
    control: Label = None
    direction: Literal["higher", "lower"] | None = None
    max_depth: int | None = None
    top_k: int | None = None
    min_support: int | None = None


def question(target: str | None, about: TargetOptions, search: SearchOptions) -> dict[str, Any]:
    """Turn the options into arguments of `analyze`."""
    given = {
        name: value for name, value in (vars(about) | vars(search)).items() if value is not None
    }
    roles = given.keys() & {"treatment", "control", "exposure", "duration"}
    return {"target": target, **{role: given.pop(role) for role in roles}, "search": given}


def _names(entry: str) -> list[str]:
    return [name.strip() for name in entry.split(",") if name.strip()]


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


About = Annotated[TargetOptions, _flattened("The target", 1)]
Search = Annotated[SearchOptions, _flattened("The search", 2)]
Columns = Annotated[ColumnOptions, _flattened("Columns", 3)]
Rows = Annotated[RowOptions, _flattened("Rows", 4)]
Reading = Annotated[ReadOptions, _flattened("Reading the file", 5, allow_leading_hyphen=True)]
Running = Annotated[RunOptions, _flattened("Running", 6)]
Target = Annotated[str, Parameter(metavar="COL", alias="-t")]
OptionalTarget = Annotated[str | None, Parameter(metavar="COL", alias="-t")]
Output = Annotated[Path, Parameter(alias="-o")]
ResultTable = Annotated[Path | None, Parameter(alias="-o")]
Save = Annotated[Path | None, Parameter(metavar="MODEL")]
