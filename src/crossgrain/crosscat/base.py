"""What `CrossCat` and `Imputer` share: they fit the joint model, and complete rows with it."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from crossgrain.core.arrays import Ints, Mask
from crossgrain.core.errors import InputError
from crossgrain.core.records import require, require_indices
from crossgrain.core.seeds import Seed
from crossgrain.core.workers import Workers
from crossgrain.crosscat.model.blanks import Blanks, explain_blanks
from crossgrain.crosscat.model.joint import Cells, Joint
from crossgrain.crosscat.model.marginals import LabelMarginal
from crossgrain.crosscat.model.special import has_states
from crossgrain.crosscat.query import output
from crossgrain.crosscat.query.completion import DrawTask, Guesses, Model, draw_rows, guess_rows
from crossgrain.crosscat.query.queries import block_rows, in_blocks
from crossgrain.crosscat.query.surprise import find_surprises
from crossgrain.dependence.formulas import Formula, find_formulas
from crossgrain.table import Column, Table, TableEstimator, container_of


class JointEstimator(TableEstimator):
    """An estimator with a joint model of its table's rows.

    Attributes
    ----------
    formulas_
        The exact relations between columns, which filled and drawn rows keep.
    blanks_
        The columns whose empty cells another column explains.
    """

    random_state: Seed
    n_jobs: int | None
    formulas_: list[Formula]
    blanks_: list[Blanks]

    def surprising_cells(self, X: Any, top_k: int = 10, significance: float | None = 0.05) -> Any:
        """List the cells that break a formula, contradict their row, or lie far outside a column.

        The table has each cell's `row` (a position), `column`, `value` and `expected` value, the
        last two as text, and a `p_value` that allows for all the cells of `X`. It is 0 for a
        broken formula.

        Parameters
        ----------
        top_k
            The most cells to list.
        significance
            The largest p-value to list, or None for no limit.
        """
        if significance is not None and not 0 < significance <= 1:
            raise InputError(f"significance must be in (0, 1] or None, not {significance!r}.")
        cells, columns = self._cells(X), self._columns()
        found = find_surprises(self._model(), cells, positive_count("top_k", top_k), self.n_jobs)
        found = [cell for cell in found if significance is None or cell.p_value <= significance]
        return container_of(X).result_table(output.describe_surprises(found, columns, cells))

    def check_loaded(self) -> None:
        super().check_loaded()
        require_indices(self._positions(), self.n_features_in_, "positions")
        require(sorted(self._positions()) == [c.position for c in self.schema_.used], "positions")
        joint, columns, formulas = self._model()
        n_levels = [len(column.levels) for column in columns]
        n_levels += [len(column.special) + 1 for column in columns if has_states(column)]
        require(len(joint.marginals) == len(n_levels), "marginals")
        for marginal, n in zip(joint.marginals, n_levels, strict=True):
            if isinstance(marginal, LabelMarginal):
                n -= len(marginal.counts) - 1 - marginal.is_tick_box
            require(n == 0, "marginals")
        require(all(set(formula.members) <= set(columns) for formula in formulas), "formulas_")
        names = {column.name for column in columns}
        require(all({blanks.column, blanks.by} <= names for blanks in self.blanks_), "blanks_")

    def _joint(self) -> Joint:
        raise NotImplementedError

    def _positions(self) -> Ints:
        """Where each column of the model stands in the input."""
        raise NotImplementedError

    def _find_relations(self, table: Table) -> None:
        self.formulas_, self.blanks_ = find_formulas(table), explain_blanks(table)

    def _columns(self) -> list[Column]:
        check_is_fitted(self)
        return [self.schema_.columns[position] for position in self._positions()]

    def _model(self) -> Model:
        columns = self._columns()
        return Model(self._joint(), columns, self.formulas_)

    def _cells(self, X: Any) -> Cells:
        return self._encode(X, self._columns(), warn=False).cells

    def _guess(self, cells: Cells, keep_blanks: bool) -> dict[Column, Guesses]:
        """Guess the missing cells, by column."""
        model = self._model()
        blocks = in_blocks(guess_rows, model, cells, block_rows(model.joint), self.n_jobs)
        guesses, whole = {}, {}
        for index, column in enumerate(model.columns):
            parts = [own[index]._replace(rows=i + own[index].rows) for i, own in blocks.items()]
            found = guesses[column] = Guesses(*map(np.concatenate, zip(*parts, strict=True)))
            if any(blanks.by == column.name for blanks in self.blanks_):
                whole[column.name] = cells[index].copy()
                whole[column.name][found.rows] = found.cells
        for name, is_blank in self._inapplicable(whole).items() if keep_blanks else []:
            found = guesses[column := self.schema_.find(name)]
            guesses[column] = Guesses._make(field[~is_blank[found.rows]] for field in found)
        return {column: found for column, found in guesses.items() if len(found.rows)}

    def _draw(
        self, cells: Cells, n: int, root: np.random.SeedSequence, new: bool
    ) -> dict[Column, np.ndarray]:
        """Complete each row `n` times, with its copies together. `new` rows take special values."""
        model, step = self._model(), 4 * block_rows(self._joint())
        # The states alone need no memory for each copy, so only sweeps make a long sample blocks.
        most = step if new and model.joint.n_sweeps else n
        step = max(step // n, 1)
        tasks = [
            ([values[start : start + step] for values in cells], min(most, n - done), new)
            for start in range(0, max(len(cells[0]), 1), step)
            for done in range(0, n, most)
        ]
        seeds, shared = [root, *root.spawn(len(tasks) - 1)], None if new else root.spawn(1)[0]
        with Workers(model, self.n_jobs) as workers:
            own = (DrawTask(*task, seed, shared) for task, seed in zip(tasks, seeds, strict=True))
            blocks = workers.map(draw_rows, list(own))
        return dict(zip(model.columns, map(np.concatenate, zip(*blocks, strict=True)), strict=True))

    def _inapplicable(self, cells: Mapping[str, np.ndarray]) -> dict[str, Mask]:
        """By name, the rows to which a column does not apply."""
        rules = (blanks for blanks in self.blanks_ if blanks.inapplicable)
        return {rule.column: np.isin(cells[rule.by], rule.inapplicable) for rule in rules}


def positive_count(parameter: str, value: object) -> int:
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < 1:
        raise InputError(f"{parameter} must be a positive whole number, not {value!r}.")
    return int(value)
