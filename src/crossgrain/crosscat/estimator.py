"""The CrossCat estimator: it checks input, calls the engine, and words the results."""

import math
import time as clock
import warnings
from collections.abc import Callable, Mapping
from functools import partial
from numbers import Real
from typing import TYPE_CHECKING, Any, Self
from weakref import WeakKeyDictionary

import numpy as np
from sklearn.utils.validation import check_is_fitted

from crossgrain.core.arrays import Floats, Ints
from crossgrain.core.errors import InputError, check_choice, unknown_name
from crossgrain.core.heatmap import draw_heatmap
from crossgrain.core.plotting import axes_or_new, finished
from crossgrain.core.records import require_shape
from crossgrain.core.seeds import Seed, seed_sequence
from crossgrain.core.text import listing, printable
from crossgrain.crosscat.base import JointEstimator, positive_count
from crossgrain.crosscat.model.fingerprints import Fingerprints, fingerprint
from crossgrain.crosscat.model.fitting import Posterior, View, check_size, fit_joint, fit_table
from crossgrain.crosscat.model.joint import Cells, Joint
from crossgrain.crosscat.model.marginals import UNDRAWN
from crossgrain.crosscat.model.special import with_states
from crossgrain.crosscat.model.states import joint_of_states
from crossgrain.crosscat.query import output, queries
from crossgrain.crosscat.sampler.convergence import Convergence, same_view_error, same_view_matrix
from crossgrain.crosscat.sampler.plan import make_plan
from crossgrain.crosscat.sampler.state import NO_VIEW
from crossgrain.dependence.inflation import find_serial
from crossgrain.dependence.pairs import dependence_probability
from crossgrain.table import MISSING, UNSEEN, ColumnTypes, container_of
from crossgrain.table.containers import vector_cells
from crossgrain.table.output import fill, new_rows
from crossgrain.table.schema import KINDS

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MAX_SIMILARITIES = 10**9
_REDRAWS = 20

# The tables of the sampler's states are kept beside the model, and so are never saved with it.
_sampled: WeakKeyDictionary[Posterior, Joint] = WeakKeyDictionary()


class CrossCat(JointEstimator):
    """A Bayesian model of a whole table: which columns depend on each other, and how.

    Columns fall into views, and each view clusters the rows in its own way. Columns may be
    numbers, counts, dates, categories and booleans, with any cells missing.

    Parameters
    ----------
    n_chains
        Independent runs of the sampler. "auto" is 4 to 48, fewer for a larger table.
    n_sweeps
        Sweeps of each chain over all rows, of which the second half is averaged. "auto" runs until
        chains from different kinds of start agree, or a few seconds' budget of work ends.
    max_time
        Seconds after which no new sweep starts. A fit that this cuts short is not reproducible.
    init
        How chains start: "data" (groups of related columns), "one_view", "singletons", or "auto"
        for a mix of the three. Only "auto" can show convergence.
    joint
        False skips the joint model, the formulas and the blanks, when only the dependence is
        wanted. Queries then use the sampler's states alone.
    column_types
        The kind of any column that is inferred wrongly, by name.
    random_state, n_jobs
        A seed gives the same result for any number of threads.

    Attributes
    ----------
    convergence_
        Whether the chains converged, why they stopped, and how much they disagree.
    column_partitions_
        (n_chains, n_columns): the view of each column in each chain's last state. A column in no
        view has a label of its own, and one that is set aside has -1.
    views_
        The views of the most typical of those states, largest first, with their row clusters.
    formulas_
        The exact relations between columns, which filled and drawn rows keep.
    blanks_
        The columns whose empty cells another column explains.
    posterior_, joint_, fingerprints_
        What the queries use.
    """

    convergence_: Convergence
    column_partitions_: Ints
    views_: list[View]
    posterior_: Posterior
    joint_: Joint | None
    fingerprints_: Fingerprints | None

    def __init__(
        self,
        *,
        n_chains: int | str = "auto",
        n_sweeps: int | str = "auto",
        max_time: float | None = None,
        init: str = "auto",
        joint: bool = True,
        column_types: ColumnTypes = None,
        random_state: Seed = 0,
        n_jobs: int | None = -1,
    ) -> None:
        self.n_chains = n_chains
        self.n_sweeps = n_sweeps
        self.max_time = max_time
        self.init = init
        self.joint = joint
        self.column_types = column_types
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: object = None, *, units: Any = None, time: Any = None) -> Self:
        """Sample the posterior of the table `X`. `y` is ignored.

        The tests of pairs allow for `units` and `time`: each is a column's name, a vector, None to
        find it, or False.
        """
        n_chains = None if self.n_chains == "auto" else positive_count("n_chains", self.n_chains)
        n_sweeps = None if self.n_sweeps == "auto" else positive_count("n_sweeps", self.n_sweeps)
        check_choice("init", self.init, ("auto", "data", "one_view", "singletons"))
        seconds = math.inf if self.max_time is None else self.max_time
        if not (isinstance(seconds, Real) and seconds > 0):
            raise InputError(f"max_time must be a positive number of seconds, not {seconds!r}.")
        deadline = clock.time() + seconds
        table = self._read_table(X)
        check_size(table)
        plan = make_plan(table.n_rows, len(table.columns), n_chains, n_sweeps, self.init)
        serial = find_serial(table, units, time)
        fit = fit_table(table, serial, plan, self.random_state, deadline, self.n_jobs)
        self.posterior_, self.views_, self.convergence_ = fit
        self.column_partitions_ = self._last_partitions()
        self.joint_, self.fingerprints_, self.formulas_, self.blanks_ = None, None, [], []
        if self.joint:
            self.joint_ = fit_joint(table, self.posterior_, self.random_state, self.n_jobs)[1]
            self._find_relations(table)
            self.fingerprints_ = fingerprint(table.select(self._columns()).cells)
        return self

    def dependence_probability(
        self, kind: str = "mutual_information", return_std: bool = False
    ) -> Any:
        """Return the probability that each two columns are dependent, as a matrix.

        Parameters
        ----------
        kind
            "mutual_information" is P[MI > 0]: are the two related? "same_view" is the probability
            that they share a view: are they best modelled together?
        return_std
            Also return the matrix of Monte Carlo standard errors.
        """
        check_is_fitted(self)
        check_choice("kind", kind, ("mutual_information", "same_view"))
        posterior = self.posterior_

        def of_kind(same_view: Floats) -> Floats:
            same_view = np.clip(same_view, 0, 1)
            return (
                same_view
                if kind == "same_view"
                else dependence_probability(posterior.pairs, same_view)
            )

        same_view = same_view_matrix(posterior.partitions)
        matrix = self._in_input_order(of_kind(same_view), diagonal=1)
        if not return_std:
            return matrix
        error = same_view_error(posterior.partitions)
        if kind != "same_view":
            error = (of_kind(same_view + error) - of_kind(same_view - error)) / 2
        return matrix, self._in_input_order(error, diagonal=0)

    def mutual_information(self, a: object = None, b: object = None) -> Any:
        """Return the mutual information in nats of columns `a` and `b`, or of all pairs.

        It is estimated from the rows where both are known, and shrunk towards 0 where those are
        too few to show dependence. The diagonal is 0.
        """
        check_is_fitted(self)
        information = self.posterior_.pairs.information
        if a is None and b is None:
            return self._in_input_order(information, diagonal=0)
        if a is None or b is None:
            raise InputError("Name two columns, or none for the whole matrix.")
        indices = [self.posterior_.positions == self.schema_.find(key).position for key in (a, b)]
        return float(information[np.ix_(*indices)].sum())

    def impute(self, X: Any, return_uncertainty: bool = False) -> Any:
        """Return a copy of `X` with each missing cell guessed from the rest of its row.

        A number gets its median, and a label the likeliest one. Blanks that do not apply
        (see `blanks_`) and set-aside columns stay as they are.

        Parameters
        ----------
        return_uncertainty
            Also return a table with a line for each filled cell: its `row` (a position) and
            `column`, a 90% interval `low` to `high` for a number, and the `probability` of a
            label. A date's interval is in seconds since 1970.
        """
        by_column = self._guess(self._cells(X), keep_blanks=True)
        if names := [blanks.column for blanks in self.blanks_ if blanks.inapplicable]:
            note = f"{listing(names)}: blanks that do not apply stay blank. `blanks_` says where."
            warnings.warn(printable(note), stacklevel=2)
        filled = fill(X, self.schema_, {c: (g.rows, g.cells) for c, g in by_column.items()})
        if not return_uncertainty:
            return filled
        return filled, container_of(X).result_table(output.describe_guesses(by_column))

    def sample(
        self, n: int = 1, given: Mapping[Any, Any] | None = None, random_state: Seed = None
    ) -> Any:
        """Draw `n` new rows, in the container of the fitted table. Set-aside columns are empty.

        Unless half of the columns are given, no row equals one that a single real record has.

        Parameters
        ----------
        given
            Values by column name, which every row has and the other columns are conditioned on.
        random_state
            A seed in place of the model's own.
        """
        columns, n = self._columns(), positive_count("n", n)
        if not isinstance(given, Mapping | None):
            raise InputError(f"given must be a dict of values by column name, not {given!r}.")
        known = [
            np.full(1, np.nan) if c.is_numeric else np.full(1, UNDRAWN, np.int16) for c in columns
        ]
        for key, value in (given or {}).items():
            index = self._index_of(key)
            column, raw = columns[index], vector_cells([value], columns[index].time_zone)
            known[index] = KINDS[column.kind].encode(column, raw)
            if column.is_labelled and known[index][0] == UNSEEN:
                raise unknown_name(f"value of {column.name!r} called", value, column.levels)
        root = seed_sequence(self.random_state if random_state is None else random_state)
        cells, real = self._new_cells(known, n, root), self.fingerprints_
        for _ in range(_REDRAWS if 2 * len(given or ()) < len(columns) else 0):
            if real is None or not len(copies := np.flatnonzero(real.match(cells))):
                break
            others = self._new_cells(known, 2 * len(copies) + 16, root.spawn(1)[0])
            kept = np.flatnonzero(~real.match(others))[: len(copies)]
            for values, new in zip(cells, others, strict=True):
                values[copies[: len(kept)]] = new[kept]
        by_name = {column.name: values for column, values in zip(columns, cells, strict=True)}
        return new_rows(self.schema_, self.container_, by_name, n)

    def score_samples(self, X: Any) -> Floats:
        """Return each row's log density in the data's units, with missing cells marginalised.

        Labels, whole numbers and days count by their probability; other dates are per second.
        """
        return self._by_row(queries.log_densities, self._cells(X), self._joint())

    def score(self, X: Any, y: object = None) -> float:
        """Return the mean of `score_samples`."""
        return float(self.score_samples(X).mean())

    def surprisal(self, X: Any) -> Floats:
        """Return −log density of each cell given the rest of its row, as (n_rows, n_columns).

        The columns are those of the fitted table. Missing, special and set-aside cells are NaN.
        """
        used = self._by_row(queries.surprisals, self._cells(X), self._joint())
        result = np.full((used.shape[1], self.n_features_in_), np.nan)
        result[:, self.posterior_.positions] = used[: len(self.posterior_.positions)].T
        return result

    def row_similarity(self, X: Any, column: object, other: Any = None) -> Floats:
        """Return the probability that two rows share a cluster in the view of `column`.

        The matrix has a line for each row of `X`, and an entry for each row of `other` or else `X`.
        """
        index, joint = self._index_of(column), self._sampled()
        tables = [self._cells(rows) for rows in ([X] if other is None else [X, other])]
        if len(tables[0][0]) * len(tables[-1][0]) > _MAX_SIMILARITIES:
            raise InputError(
                f"That is over {_MAX_SIMILARITIES:,} pairs of rows: pass fewer rows as `other`."
            )
        sides = [
            self._by_row(partial(queries.cluster_memberships, column=index), cells, joint)
            for cells in tables
        ]
        similarity = (sides[0].T / len(joint.states)) @ sides[-1]
        if other is None:
            np.fill_diagonal(similarity, 1)
        return np.minimum(similarity, 1, out=similarity)

    def plot(self, kind: str = "mutual_information", ax: "Axes | None" = None) -> "Axes":
        """Draw `dependence_probability(kind)`, in the order of `views_`.

        Those are outlined if the fit has converged, since another seed may otherwise give others.
        """
        matrix, names = self.dependence_probability(kind), self.schema_.names
        labels = np.full(len(names), NO_VIEW)
        for index, view in enumerate(self.views_):
            labels[[self.schema_.find(name).position for name in view.columns]] = index
        order = np.lexsort((labels, labels == NO_VIEW))
        ax = axes_or_new(ax, (7.5, 6.5))
        outlined = labels[order] if self.convergence_.converged else None
        image = draw_heatmap(ax, matrix[np.ix_(order, order)], [names[i] for i in order], outlined)
        meaning = "sharing a view" if kind == "same_view" else "dependence"
        ax.figure.colorbar(image, ax=ax, shrink=0.6, label=f"Probability of {meaning}")
        return finished(ax)

    def check_loaded(self) -> None:
        super().check_loaded()
        shape = (len(self.posterior_.partitions), self.n_features_in_)
        require_shape(self.column_partitions_, shape, "column_partitions_")

    def _new_cells(self, known: Cells, n: int, root: np.random.SeedSequence) -> list[np.ndarray]:
        cells = {c.name: values for c, values in self._draw(known, n, root, new=True).items()}
        for name, is_blank in self._inapplicable(cells).items():
            if self._model().gaps(known)[self._index_of(name)][0]:
                cells[name][is_blank] = np.nan if cells[name].dtype.kind == "f" else MISSING
        return list(cells.values())

    def _joint(self) -> Joint:
        check_is_fitted(self)
        return self.joint_ or self._sampled()

    def _sampled(self) -> Joint:
        """The special case of the joint model that has the sampler's states alone."""
        if (own := self.posterior_) not in _sampled:
            _sampled[own] = joint_of_states(own.marginals, own.states, own.priors)
        return _sampled[own]

    def _positions(self) -> Ints:
        return self.posterior_.positions

    def _by_row(self, query: Callable[..., Floats], cells: Cells, joint: Joint) -> Floats:
        cells, step = with_states(self._columns(), cells), queries.block_rows(joint)
        return np.hstack([*queries.in_blocks(query, joint, cells, step, self.n_jobs).values()])

    def _index_of(self, key: object) -> int:
        check_is_fitted(self)
        column = self.schema_.find(key)
        if not column.is_used:
            raise InputError(f"Column {column.name!r} was set aside as {column.kind}.")
        return self._columns().index(column)

    def _in_input_order(self, matrix: np.ndarray, diagonal: float) -> Floats:
        positions = self.posterior_.positions
        result = np.zeros((self.n_features_in_, self.n_features_in_))
        result[np.ix_(positions, positions)] = matrix
        np.fill_diagonal(result, diagonal)
        return result

    def _last_partitions(self) -> Ints:
        last = self.posterior_.partitions[:, -1].astype(np.int64)
        labels = np.where(last == NO_VIEW, last.shape[1] + np.arange(last.shape[1]), last)
        result = np.full((len(last), self.n_features_in_), -1)
        result[:, self.posterior_.positions] = [
            np.unique(row, return_inverse=True)[1] for row in labels
        ]
        return result
