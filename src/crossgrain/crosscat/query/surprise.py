"""Find wrong cells: those that break a formula, contradict their row, or lie far out in a column.

A quick screen of every cell picks candidates, which are then tested. The p-values allow for every
cell of the table.
"""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from crossgrain.core.arrays import Floats, Ints
from crossgrain.crosscat.model.forecast import Forecaster
from crossgrain.crosscat.model.joint import Cells, Joint
from crossgrain.crosscat.model.marginals import NO_BIN
from crossgrain.crosscat.model.mixture import Mixture, Rows
from crossgrain.crosscat.model.special import with_states
from crossgrain.crosscat.query.blame import blame_cells
from crossgrain.crosscat.query.completion import Model
from crossgrain.crosscat.query.queries import block_rows, in_blocks
from crossgrain.dependence.formulas import Formula

SIGNIFICANCE = 0.05
_CANDIDATES_PER_FINDING = 20
_TESTS_PER_CELL = 2
# So many broken formulas go before the other significant cells. Many small ones would hide those.
_FIRST_BLAMED = 3
# The most that a row can say against a far value, and for it.
_ROW_FACTORS = (0.1, 30)
# A wrong cell can make a cluster of its own, which must not vouch for it.
_LEAST_CLUSTER = 4
# So many cells of a column, or one in 500, may contradict their rows before the model is blamed.
_SUSPECTS = 5


class Surprise(NamedTuple):
    """`expected` is an encoded cell. `reason` is "row", "column" or the formula that is broken."""

    p_value: float
    row: int
    column: int
    expected: float
    reason: str | Formula


class _Screened(NamedTuple):
    """A block's candidates with rough p-values, and the power that calibrates each column's."""

    chances: Floats
    rows: Ints
    columns: Ints
    powers: Floats
    n_known: int


def find_surprises(model: Model, cells: Cells, top_k: int, n_jobs: int | None) -> list[Surprise]:
    """Return the `top_k` most surprising cells, by rising Bonferroni-corrected p-value.

    One wrong cell makes its neighbours look wrong too, so the other cells of a row are tested again
    without the worst, and must fail both times.
    """
    joint, count, amounts = model.joint, _CANDIDATES_PER_FINDING * top_k, _amounts(model, cells)
    screen = partial(_screen, count=count, n_columns=len(cells))
    blocks = in_blocks(screen, joint, amounts, block_rows(joint), n_jobs)
    places = np.hstack([[start + own.rows, own.columns] for start, own in blocks.items()])
    chances = np.concatenate([own.chances for own in blocks.values()])
    rows, columns = np.unique(places[:, _least(chances, 2 * count)], axis=1)
    test = partial(_test, joint, amounts, np.min([own.powers for own in blocks.values()], axis=0))

    def guess(rows: Ints, columns: Ints) -> Floats:
        return np.array([cell.expected for cell in test(rows, columns, columns)])

    first = test(rows, columns, columns)
    blamed = [Surprise(0.0, *cell) for cell in blame_cells(model, cells, guess, count)]
    worst = {cell.row: cell.column for cell in [*sorted(first, key=_rank, reverse=True), *blamed]}
    second = test(rows, columns, np.array([worst[row] for row in rows.tolist()], np.int64))
    n_tests = _TESTS_PER_CELL * sum(own.n_known for own in blocks.values())
    taken = {(cell.row, cell.column) for cell in blamed}
    found = [
        cell._replace(p_value=min(cell.p_value * n_tests, 1.0))
        for cell in sorted(map(partial(max, key=_rank), first, second), key=_rank)
        if (cell.row, cell.column) not in taken
    ]
    n_sure = sum(cell.p_value <= SIGNIFICANCE for cell in found)
    found = [*blamed[:_FIRST_BLAMED], *found[:n_sure], *blamed[_FIRST_BLAMED:], *found[n_sure:]]
    return sorted(found[:top_k], key=lambda cell: cell.p_value)


def _amounts(model: Model, cells: Cells) -> Cells:
    """A special value that stands alone is as likely a slip as a code, so it is tested too."""
    amounts = with_states(model.columns, cells)
    for place, column in enumerate(model.columns):
        for value in column.special if column.is_numeric else ():
            if np.count_nonzero(is_own := cells[place] == value) == 1:
                amounts[place] = np.where(is_own, value, amounts[place])
    return amounts


def _rank(cell: Surprise) -> tuple[float, int, int]:
    return cell.p_value, cell.row, cell.column


def _test(
    joint: Joint, cells: Cells, powers: Floats, rows: Ints, columns: Ints, hidden: Ints
) -> list[Surprise]:
    """Test cells against their rows less a `hidden` column, and numbers against their tails."""
    encoded = joint.encode([values[rows] for values in cells])
    own = encoded.bins[columns, np.arange(len(rows))]
    for column in np.union1d(columns, hidden).tolist():
        joint.hide(encoded, column, np.flatnonzero((columns == column) | (hidden == column)))
    forecaster = Forecaster(joint, encoded, least_size=_LEAST_CLUSTER)
    found: dict[int, Surprise] = {}
    for column in np.unique(columns).tolist():
        chosen = np.flatnonzero(columns == column)
        forecast = forecaster.forecast(column, chosen, joint.state_members[column])
        marginal, chances = forecast[:2]
        # The chance of any bin that the rest of the row speaks against at least as strongly.
        ratios = chances / marginal.masses
        ratio = ratios[np.arange(len(chosen)), own[chosen]]
        as_unlikely = ratios <= ratio[:, None] * (1 + 1e-4)
        in_row = (chances * as_unlikely).sum(axis=1, dtype=float)
        if marginal.is_scaled:  # A tie's narrow bin gets little chance, even at the centre.
            sides = np.sign(np.arange(len(marginal.masses)) - own[chosen, None])
            below, above = ((chances * (sides != side)).sum(axis=1) for side in (1, -1))
            in_row = np.maximum(in_row, np.minimum(below, above))
        in_row **= powers[column]
        in_tail = marginal.outlier_chances(cells[column][rows[chosen]])
        # A row that leads us to expect an outlier is no witness. We then expect the median.
        is_outlier = marginal.outlier_chances(guesses := forecast.guess()) < np.sqrt(in_tail)
        chances[is_outlier] = marginal.masses
        in_row[is_outlier | (marginal.bins_of(guesses) == own[chosen])] = 1
        # By Bayes' rule, the row multiplies the chance of a far value by its bin's ratio.
        in_tail = np.where(in_tail < 1, in_tail * (ratio ** powers[column]).clip(*_ROW_FACTORS), 1)
        reasons = np.where(in_tail < np.sqrt(in_row), "column", "row").tolist()
        lines = (np.minimum(in_row, in_tail), rows[chosen], columns[chosen], forecast.guess())
        tested = map(Surprise, *(line.tolist() for line in lines), reasons)
        found.update(zip(chosen.tolist(), tested, strict=True))
    return [found[index] for index in range(len(rows))]


def _screen(joint: Joint, cells: Cells, count: int, n_columns: int) -> _Screened:
    """Find the cells that most seem to contradict their rows, or to lie far out.

    A cell must surprise every state to be significant, so the heaviest is enough here. Its p-value
    lies between its bin's probability and that over the bin's mass; we take their geometric mean.
    Where many cells of a correlated column are too surprising, the model's tails are too thin, and
    a power makes up for it (genomic control).
    """
    rows, state = joint.encode(cells), joint.states[joint.state_weights.argmax()]
    powers, candidates = np.ones(len(cells)), []
    for view in (joint.mixtures[index] for index in state):
        for column, ratios in _own_ratios(joint, view, rows):
            marginal, known = joint.marginals[column], np.flatnonzero(rows.bins[column] != NO_BIN)
            chances = (ratios * np.sqrt(marginal.masses)[rows.bins[column]])[known]
            rank = max(_SUSPECTS, len(known) // 500)
            if len(known) > 4 * rank and view.ellipsoids:
                due = rank / len(known)
                least = np.partition(chances, rank)[rank].clip(1e-30, due)
                powers[column] = np.log(due) / np.log(least)
            if column < n_columns:
                in_tail = marginal.outlier_chances(cells[column][known])
                best = np.union1d(_least(chances, count), np.flatnonzero(in_tail < 1))
                chances = np.minimum(chances[best] ** powers[column], in_tail[best])
                candidates.append([chances, known[best], np.full(len(best), column)])
    table = np.hstack(candidates)
    chances, offsets, columns = table[:, _least(table[0], 2 * count)]
    n_known = int(np.count_nonzero(rows.bins[:n_columns] != NO_BIN))
    return _Screened(chances, offsets.astype(np.int64), columns.astype(np.int64), powers, n_known)


def _own_ratios(joint: Joint, view: Mixture, rows: Rows) -> Iterator[tuple[int, np.ndarray]]:
    """Yield each column, with about the chance of each row's own bin over its mass.

    One over a cell's chance given the rest of its row is the mean of the same within each cluster,
    weighted by the memberships of the whole row.
    """
    given = view.condition(rows, np.arange(rows.bins.shape[1]), True, _LEAST_CLUSTER)
    memberships = np.ascontiguousarray(given.memberships)
    for column, slots in view.tables.slots_of.items():
        own = view.tables.ratios.take(slots[rows.bins[column]], axis=1)
        yield column, 1 / np.divide(memberships, own, out=own).sum(axis=0)
    if (shape := view.ellipsoids) is None:
        return
    densities = shape.cell_densities(given).T
    for place, column in enumerate(shape.columns.tolist()):
        masses, knots = (
            joint.marginals[column].masses,
            joint.knots(column, shape.coordinates[place]),
        )
        widths = np.r_[1, np.diff(knots).clip(max=1), 1] * shape.gains[place, : len(masses)]
        yield column, densities[place] * (widths / masses)[rows.bins[column]]


def _least(values: Floats, count: int) -> Ints:
    return np.argpartition(values, count)[:count] if count < len(values) else np.arange(len(values))
