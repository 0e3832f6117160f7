"""The joint model as a scikit-learn transformer, with draws for multiple imputation."""

from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn import get_config
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from crossgrain.core.arrays import Ints
from crossgrain.core.errors import check_choice
from crossgrain.core.plotting import COLORS, MUTED, axes_or_new, finished, label
from crossgrain.core.records import require_shape
from crossgrain.core.seeds import Seed, seed_sequence
from crossgrain.core.text import percent, plural, printable
from crossgrain.crosscat.base import JointEstimator, positive_count
from crossgrain.crosscat.model.fitting import check_size, fit_joint
from crossgrain.crosscat.model.joint import Joint
from crossgrain.crosscat.query.output import describe_guesses
from crossgrain.table import MISSING, Column, ColumnTypes, Container, Kind, container_of, encode
from crossgrain.table.containers import Frame
from crossgrain.table.convert import to_labels
from crossgrain.table.output import fill
from crossgrain.table.schema import Level

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_SHOWN = 20
_TICKS = ("x", "y", "yes", "true", "checked", "✓", "✔")


class Imputer(OneToOneFeatureMixin, TransformerMixin, JointEstimator):
    """Fill the missing cells of a table of numbers, dates and labels.

    `transform` gives each cell its best guess, which suits prediction. For estimates and tests use
    `draws`: guesses vary too little, and make relations look stronger than they are.

    Parameters
    ----------
    blanks
        "fill" fills every cell. "keep" leaves those that do not apply, such as the leaving date of
        someone who is still employed, and the blanks of tick boxes and set-aside columns.
    column_types
        The kind of any column that is inferred wrongly, by name.
    random_state, n_jobs
        A seed gives the same result for any number of threads.

    Attributes
    ----------
    n_missing_
        The empty cells in each column of the fitted table, of `n_rows_` rows.
    formulas_
        The exact relations between columns, which filled rows keep.
    blanks_
        The columns whose empty cells another column explains.
    constants_
        What fills each column that has one value or none, by name.
    """

    joint_: Joint
    positions_: Ints
    n_rows_: int
    n_missing_: Ints
    constants_: dict[str, Level]

    def __init__(
        self,
        *,
        blanks: str = "fill",
        column_types: ColumnTypes = None,
        random_state: Seed = 0,
        n_jobs: int | None = -1,
    ) -> None:
        self.blanks = blanks
        self.column_types = column_types
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: object = None) -> Self:
        """Learn the distribution of the rows of `X`. `y` is ignored."""
        check_choice("blanks", self.blanks, ("fill", "keep"))
        table = self._read_table(X)
        check_size(table)
        self.positions_, self.joint_ = fit_joint(table, None, self.random_state, self.n_jobs)
        self._find_relations(table)
        self.n_rows_, self.n_missing_ = table.n_rows, np.zeros(self.n_features_in_, np.int64)
        for index, column in enumerate(table.columns):
            self.n_missing_[column.position] = np.count_nonzero(table.is_missing(index))
        self.constants_ = {}
        for column in self.schema_.columns:
            if column.kind is Kind.EMPTY:
                self.constants_[column.name], self.n_missing_[column.position] = 0, table.n_rows
            elif column.kind is Kind.CONSTANT and column.name in table.raw:
                self.constants_[column.name] = to_labels(table.raw[column.name]).levels[0]
            elif len(column.levels) == 1 and self.n_missing_[column.position]:
                self.constants_[column.name] = _unticked(column.levels[0])
        return self

    def transform(self, X: Any) -> Any:
        """Return a copy of `X` in which a number has its median, and a label the likeliest one."""
        guesses = self._guess(self._cells(X), self.blanks == "keep")
        gaps = {column: (found.rows, found.cells) for column, found in guesses.items()}
        filled = fill(X, self.schema_, gaps | self._constant_gaps(X))
        chosen = getattr(self, "_sklearn_output_config", {})
        wanted = chosen.get("transform", get_config()["transform_output"])
        if wanted == "pandas" and Container.of(X) is Container.POLARS:
            # scikit-learn would convert it through one array, and lose the columns' types.
            return Container.PANDAS.result_table({s.name: s.to_numpy() for s in filled})
        return filled

    def intervals(self, X: Any) -> Any:
        """List each guess's `row`, `column`, and 90% `low` to `high` or label's `probability`."""
        guesses = self._guess(self._cells(X), self.blanks == "keep")
        return container_of(X).result_table(describe_guesses(guesses))

    def draws(self, X: Any, n: int = 20, random_state: Seed = None) -> list[Any]:
        """Return `n` copies of `X`, each with its missing cells drawn anew.

        Analyse each, and pool the results by Rubin's rules. `random_state` replaces the model's.
        """
        cells, n = self._cells(X), positive_count("n", n)
        gaps = self._model().gaps(cells)
        rows = np.flatnonzero(np.any(gaps, axis=0))
        root = seed_sequence(self.random_state if random_state is None else random_state)
        drawn = self._draw([values[rows] for values in cells], n, root, new=False)
        tables, constants = [], self._constant_gaps(X)
        for copy in range(n):
            own = {column.name: values[copy::n] for column, values in drawn.items()}
            blanks, filled = self._inapplicable(own) if self.blanks == "keep" else {}, {}
            for column, is_gap in zip(drawn, gaps, strict=True):
                chosen = is_gap[rows] & np.logical_not(blanks.get(column.name, False))
                if chosen.any():
                    filled[column] = rows[chosen], own[column.name][chosen]
            tables.append(fill(X, self.schema_, filled | constants))
        return tables

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the share of each column's cells that are empty, and what explains them."""
        check_is_fitted(self)
        names, shares = self._emptiest()
        told = {blanks.column: blanks.by for blanks in self.blanks_}
        ax = axes_or_new(ax, (7, 1.2 + 0.3 * len(names)))
        colors = [COLORS[0] if name in told else MUTED for name in names]
        bars = ax.barh(np.arange(len(names)), 100 * shares, color=colors)
        ax.bar_label(bars, [label(f" follows {told[n]}") if n in told else "" for n in names])
        ax.set_yticks(np.arange(len(names)), list(map(label, names)))
        ax.set(xlabel="Empty cells, %", xlim=(0, 150 * (shares.max(initial=0) or 1)))
        ax.invert_yaxis()
        return finished(ax)

    def __str__(self) -> str:
        if not hasattr(self, "joint_"):
            return repr(self)
        cells = plural(int(self.n_missing_.sum()), "empty cell")
        columns = plural(int(np.count_nonzero(self.n_missing_)), "column")
        lines = [f"Imputer: {cells} in {columns} of {plural(self.n_rows_, 'row')}"]
        for name, share in zip(*self._emptiest(), strict=True):
            lines.append(f"{percent(share):>7}  {printable(name)}")
        lines += map(str, self.blanks_[:_MOST_SHOWN])
        return "\n".join(lines + [f"Filled rows keep: {f}" for f in self.formulas_[:_MOST_SHOWN]])

    def check_loaded(self) -> None:
        super().check_loaded()
        require_shape(self.n_missing_, (self.n_features_in_,), "n_missing_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _joint(self) -> Joint:
        return self.joint_

    def _positions(self) -> Ints:
        return self.positions_

    def _emptiest(self) -> tuple[list[str], np.ndarray]:
        order = np.argsort(-self.n_missing_, kind="stable")[:_MOST_SHOWN]
        order = order[self.n_missing_[order] > 0]
        return [self.schema_.names[i] for i in order], self.n_missing_[order] / self.n_rows_

    def _constant_gaps(self, X: Any) -> dict[Column, tuple[Ints, np.ndarray]]:
        """The rows to fill in each column of one value or none, which the model does not hold."""
        frame, gaps = Frame(X), {}
        for name, value in self.constants_.items() if self.blanks == "fill" else []:
            if name in frame.names or not (frame.named and self.schema_.named):
                column = Column(name, self.schema_.find(name).position, Kind.CATEGORY, (value,))
                rows = np.flatnonzero(encode(X, self.schema_, [column], False).cells[0] == MISSING)
                if len(rows):
                    gaps[column] = rows, np.zeros(len(rows), np.int16)
        return gaps


def _unticked(only: Level) -> Level:
    """What fills a column of one value: the opposite of a tick, and any other value itself."""
    if isinstance(only, str):
        return "no" if only.casefold() in _TICKS else only
    return type(only)(0) if only == 1 else only
