"""What is wrong with a table: in how many rows, what was done, and which results it touches."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from crossgrain.core.arrays import Floats
from crossgrain.core.text import listing, percent, plural
from crossgrain.report.leaks import Leak
from crossgrain.report.plain import Plain
from crossgrain.subgroups.inference.serial import SERIAL_NOTE
from crossgrain.subgroups.targets.numbers import usable_amounts
from crossgrain.table import Target
from crossgrain.table.binning import centred_ranks
from crossgrain.table.roles import Roles

# From this share on, empty cells in a driver or the target belong on the first screen.
_MANY_EMPTY = 0.2
# Correlations: of a target with its last row, and of its steps with its predictions'.
_SERIAL, _BORNE_OUT = 0.75, 0.5
_ALL = "every result"
WRONG_CELLS, _EMPTY_CELLS = "Wrong cells", "Empty cells"


@dataclass(frozen=True)
class DataProblem:
    """Something that a reader should know of the data.

    Attributes
    ----------
    sentence
        What is wrong, in how many rows, and what was done about it.
    brief
        A clause for the first screen, if it belongs there.
    columns, touches
        The columns that have the problem, and the results that rest on them.
    items
        The cases, if there are several.
    """

    title: str
    sentence: str
    brief: str | None = None
    columns: Sequence[str] = ()
    touches: Sequence[str] = ()
    items: Sequence[str] = ()


def table_problems(roles: Roles, leaks: list[Leak], used: set[str]) -> Iterator[DataProblem]:
    """Yield the problems that need no model, the gravest first. `used` may explain the target."""
    overrule = "Use --keep if it is known beforehand."
    for names in [roles.copies] * bool(roles.copies):
        verb = "copies the target and is" if len(names) == 1 else "copy the target and are"
        brief = f"{listing(names)} all but {verb} left out"
        yield DataProblem(
            "Copy of the target", f"{brief}, since it would hide all else. {overrule}", brief
        )
    if leaks:
        names = [*dict.fromkeys(name for leak in leaks for name in leak.columns)]
        is_out, said = used.isdisjoint(names), " ".join(leak.sentence for leak in leaks)
        verb = "is a likely leak" if len(names) == 1 else "are likely leaks"
        done = f"We left {listing(names, 8)} out of the drivers, subgroups and model. {overrule}"
        done = done if is_out else "No other column is left, so the results only restate that."
        brief = f"{listing(names)} {verb}{' (left out)' * is_out}"
        yield DataProblem("Likely leak", f"{said} {done}", brief, names)
    yield from _structure(roles)
    yield from _target(roles)
    yield from _special_values(roles)
    yield from _empty_cells(roles)


def _structure(roles: Roles) -> Iterator[DataProblem]:
    n_copies = roles.features.n_rows - len(roles.distinct_rows)
    for index, note in enumerate(roles.notes):
        brief = f"{n_copies:,} rows are copies of others" if n_copies and not index else None
        yield DataProblem(
            "Copied rows" if brief else "Rows belong together", note, brief, (), [_ALL]
        )


def rows_in_time(target: Target, predictions: Floats | None) -> DataProblem:
    """Many files are merely sorted, so only a target that follows its last row closely is grave.

    Nor is that, if its steps from row to row follow those of the out-of-fold `predictions`: a
    spurious regression does not survive differencing.
    """
    ranks = centred_ranks(target.cells[target.known][:5_000])
    is_grave = ranks[1:] @ ranks[:-1] > _SERIAL * (ranks @ ranks)
    if is_grave and predictions is not None and not target.is_class:
        steps = np.diff([target.cells, predictions])
        steps = steps[:, ~np.isnan(steps).any(axis=0)]
        is_grave = steps[0] @ steps[1] <= _BORNE_OUT * np.linalg.norm(steps, axis=1).prod()
    brief = "if the rows are a time series, and not merely sorted, all this is less sure"
    return DataProblem("Rows in time?", SERIAL_NOTE, brief if is_grave else None, (), [_ALL])


def _target(roles: Roles) -> Iterator[DataProblem]:
    if (target := roles.target) is None:
        return
    name, n_rows = target.column.name, len(target.cells)
    for note in target.column.notes if target.n_special else ():
        brief = f"“{name}” holds a code and no amount in {plural(target.n_special, 'row')}"
        yield DataProblem("Special values in the target", note, brief, (), [_ALL])
    for note in () if target.is_class else usable_amounts(target)[1]:
        yield DataProblem(
            "Outlier in the target", note, f"an extreme “{name}” is left out", (), [_ALL]
        )
    if n_empty := int(np.count_nonzero(~target.known)) - target.n_special:
        share = percent(n_empty / n_rows)
        sentence = (
            f"The target is empty in {plural(n_empty, 'row')} ({share}). Such rows count towards a "
            "subgroup's size and teach the column groups, but are no evidence about the target."
        )
        brief = f"“{name}” is empty in {share} of the rows"
        brief_if_many = brief if n_empty >= _MANY_EMPTY * n_rows else None
        yield DataProblem("Empty target", sentence, brief_if_many, (), [_ALL])


def _special_values(roles: Roles) -> Iterator[DataProblem]:
    names_of, rows_of = defaultdict(list), defaultdict[str, np.ndarray](lambda: np.zeros(1, bool))
    for column, cells in roles.features:
        if column.is_numeric and column.special:
            values = listing([column.format(value) for value in column.special], 6, str)
            names_of[values].append(column.name)
            rows_of[values] = rows_of[values] | np.isin(cells, column.special)
    for values, names in names_of.items():
        holds = f"{listing(names)} {'holds' if len(names) == 1 else 'hold'} {values}"
        sentence = (
            f"{holds} in {plural(int(rows_of[values].sum()), 'row')}, far from the other values. "
            "We took that as a code or a cap: a state of its own, and not an amount."
        )
        yield DataProblem("Special values", sentence, f"{holds}, taken as a code", names)


def _empty_cells(roles: Roles) -> Iterator[DataProblem]:
    table, counts, is_gappy = roles.features, {}, np.zeros(roles.features.n_rows, bool)
    for index, column in enumerate(table.columns):
        if (is_empty := table.is_missing(index)).any():
            counts[column.name] = int(is_empty.sum())
            is_gappy |= is_empty
    if counts:
        names = sorted(counts, key=lambda name: -counts[name])
        sentence = (
            f"Cells are empty in {plural(int(is_gappy.sum()), 'row')} ({percent(is_gappy.mean())})."
            " We dropped no row and filled in nothing: being empty counts as a value."
        )
        items = [
            f"“{name}”: {plural(counts[name], 'row')} ({percent(counts[name] / table.n_rows)})"
            for name in names
        ]
        yield DataProblem(_EMPTY_CELLS, sentence, None, names, items=items)


def with_results(problem: DataProblem, summary: Plain) -> DataProblem:
    """Name the results that rest on a problem's columns. Only then do bad cells come first."""
    columns, findings = set(problem.columns), summary.get("subgroups", {}).get("findings", ())
    drivers = [d for d in summary.get("drivers", ()) if d["source"] in columns]
    ranks = [n for n, finding in enumerate(findings, 1) if columns.intersection(finding["columns"])]
    touches, brief, table = list(problem.touches), problem.brief, summary["table"]
    if drivers:
        names = [driver["column"] for driver in drivers]
        touches.append(f"the driver{'s' * (len(names) > 1)} {listing(names, 5)}")
    if ranks:
        touches.append(f"subgroup{'s' * (len(ranks) > 1)} {listing(ranks, 10, str)}")
    if problem.title == WRONG_CELLS and table["target"] is not None and not touches:
        brief = None
    if problem.title == _EMPTY_CELLS:
        shares = {column["name"]: column["missing"] for column in table["columns"]}
        concerned = problem.columns if table["target"] is None else [d["source"] for d in drivers]
        for name in [name for name in concerned if shares[name] >= _MANY_EMPTY][:1]:
            brief = f"“{name}” is empty in {percent(shares[name])} of the rows"
    return replace(problem, touches=touches, brief=brief)
