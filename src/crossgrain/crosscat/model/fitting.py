"""From a typed table to everything that a fitted model keeps."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from crossgrain.core.arrays import Ints
from crossgrain.core.errors import InputError
from crossgrain.core.records import require, require_shape, saved
from crossgrain.core.seeds import Seed, spawn_generators
from crossgrain.core.text import list_names, plural
from crossgrain.crosscat.model.joint import Joint
from crossgrain.crosscat.model.learning import learn_joint
from crossgrain.crosscat.model.marginals import Marginal
from crossgrain.crosscat.model.prepare import describe, prepare
from crossgrain.crosscat.model.special import state_marginals, state_table
from crossgrain.crosscat.model.states import Priors, check_state, joint_of_states
from crossgrain.crosscat.sampler.chains import run_chains
from crossgrain.crosscat.sampler.convergence import Convergence
from crossgrain.crosscat.sampler.plan import Plan
from crossgrain.crosscat.sampler.starts import make_hints
from crossgrain.crosscat.sampler.state import DIRICHLET_MASSES, KAPPAS, RATES, SHAPE, Chain
from crossgrain.crosscat.sampler.sweeps import Inputs, State
from crossgrain.dependence.pairs import Pairs, judge_pairs
from crossgrain.dependence.serial import Serial
from crossgrain.table import Column, Table

# Results are matrices of columns × columns, and counts are float32.
MAX_COLUMNS = 10_000
MAX_ROWS = 2**24
# The joint model is fitted to this many cells of a long table, or to this many rows of a wide one.
_JOINT_CELLS, _JOINT_ROWS = 300_000, 2_000
_RIVAL_STATES = 4
# A model of whole rows takes more columns than this in their order: their pairs would cost most.
_MOST_JUDGED = 1_000
PRIORS = Priors(SHAPE, KAPPAS, RATES, DIRICHLET_MASSES)


@saved("posterior")
@dataclass(frozen=True, eq=False)
class Posterior:
    """The columns in use, in the sampler's order, and what was learned of them.

    Attributes
    ----------
    positions
        Where each column stands in the input.
    marginals
        Of those columns, and then of the states of those that have special values.
    partitions
        (chain, sweep, column), as in `Run`.
    """

    positions: Ints
    marginals: tuple[Marginal, ...]
    pairs: Pairs
    partitions: np.ndarray
    states: tuple[State, ...]
    priors: Priors

    def check_loaded(self) -> None:
        n_columns = len(self.positions)
        require_shape(self.pairs.information, (n_columns, n_columns), "pairs")
        require_shape(self.partitions, (None, None, n_columns), "partitions")
        require(self.partitions.size and self.states, "states")
        for state in self.states:
            check_state(state, self.marginals[:n_columns], self.priors)


@saved("view")
@dataclass(frozen=True, eq=False)
class View:
    """Columns that are modelled together, and the clusters of rows that they share.

    Attributes
    ----------
    columns
        Their names, in the input's order.
    row_clusters
        A label for each fitted row. Cluster 0 is the largest.
    """

    columns: tuple[str, ...]
    row_clusters: np.ndarray

    def __repr__(self) -> str:
        clusters = plural(int(self.row_clusters.max()) + 1, "row cluster")
        return f"<View of {list_names(self.columns)}: {clusters}>"


class Fit(NamedTuple):
    posterior: Posterior
    views: list[View]
    convergence: Convergence


def check_size(table: Table) -> None:
    """Refuse a table with nothing to model, or too much."""
    if not table.columns:
        raise InputError(
            "No column can be modelled: all are constant, empty, identifiers or free text "
            f"(n_samples={table.n_rows})."
        )
    limits = ((len(table.columns), MAX_COLUMNS, "columns"), (table.n_rows, MAX_ROWS, "rows"))
    for size, limit, noun in limits:
        if size > limit:
            raise InputError(f"The table has {size:,} {noun}; the limit is {limit:,}.")


def fit_table(
    table: Table, serial: Serial, plan: Plan, seed: Seed, deadline: float, n_jobs: int | None
) -> Fit:
    shuffler, *generators = spawn_generators(seed, 1 + len(plan.starts))
    row_order = shuffler.permutation(table.n_rows)
    columns, marginals, data = prepare(table, row_order, n_jobs)
    table = table.select(columns)
    pairs = judge_pairs(table, serial, n_jobs)
    run = run_chains(Inputs(data, make_hints(table, pairs)), plan, generators, deadline, n_jobs)
    positions = np.array([column.position for column in columns])
    marginals += state_marginals(table)
    posterior = Posterior(positions, marginals, pairs, run.partitions, run.states, PRIORS)
    return Fit(posterior, _views(run.best, columns, row_order), run.convergence)


def fit_joint(
    table: Table,
    posterior: Posterior | None,
    seed: Seed,
    n_jobs: int | None,
    forecasts: bool = True,
) -> tuple[Ints, Joint]:
    """Return the columns' positions in the model's order, and the model.

    With a posterior it can draw new rows. Without `forecasts` it only models whole rows.
    """
    if posterior is None:
        columns, marginals = describe(table, n_jobs)
        table, sampled = table.select(columns), None
        marginals += state_marginals(table)
    else:
        table = table.select([table.schema.columns[position] for position in posterior.positions])
        marginals = posterior.marginals
        sampled = joint_of_states(marginals, posterior.states[:_RIVAL_STATES], posterior.priors)
    positions = np.array([column.position for column in table.columns])
    sample = state_table(table.sample(max(_JOINT_CELLS // len(positions), _JOINT_ROWS), seed))
    if not forecasts and len(marginals) > _MOST_JUDGED:
        information = np.zeros((len(marginals),) * 2, bool)
    elif posterior is None or len(marginals) > len(positions):
        information = judge_pairs(sample, Serial(None, None), n_jobs).information
    else:
        information = posterior.pairs.information
    return positions, learn_joint(
        marginals, sample.cells, information, sampled, forecasts, seed, n_jobs
    )


def _views(chain: Chain, columns: tuple[Column, ...], row_order: Ints) -> list[View]:
    views = []
    for view in np.flatnonzero(chain.view_sizes):
        members = sorted(
            (columns[i].position, columns[i].name)
            for i in np.flatnonzero(chain.view_of_column == view)
        )
        clusters = chain.cluster_of_row[view]
        labels = np.empty_like(clusters)
        labels[row_order] = np.argsort(np.argsort(-np.bincount(clusters), kind="stable"))[clusters]
        views.append(View(tuple(name for _, name in members), labels))
    return sorted(views, key=lambda view: -len(view.columns))
