"""Two checks of the sampler, each giving a p-value. The benchmarks run them at full length."""

from collections import Counter
from functools import cache

import numpy as np
from scipy import stats

from crossgrain.crosscat.sampler.state import WIDTHS
from tests.crosscat.rig import Rig
from tests.naive import crosscat as naive
from tests.naive.crosscat import Labels

HALVES, THIRDS = np.array([0.5, 0.5]), np.array([0.5, 0.3, 0.2])
# Frequencies that fit badly, so that views hold most of the posterior and get tested.
LOPSIDED = np.array([0.85, 0.15])


def numbers(scores, variances=0.0):
    variances = np.where(np.isnan(scores), 0, variances)
    return np.column_stack([scores, variances]).astype(np.float32).astype(float)


TABLES = {
    "2 x 8 binary": [
        Labels(np.array([1, 1, 1, 1, 2, 2, 2, 2]), LOPSIDED),
        Labels(np.array([1, 1, 1, 2, 2, 2, 2, 2]), LOPSIDED),
    ],
    "3 x 6 tied and missing": [
        numbers([-1.5, -1.5, -1.5, 1.2, 1.7, 2.0], [0.1, 0.1, 0.1, 0, 0, 0]),
        numbers([-1.8, np.nan, -1.4, 1.9, 1.4, 1.6]),
        Labels(np.array([1, 1, 0, 2, 3, 2]), THIRDS),
    ],
    "6 x 3 mixed": [
        numbers([-2.3, -2.2, 2.0]),
        numbers([2.1, 2.2, -1.9]),
        numbers([-2.0, 2.3, 2.2]),
        numbers([1.9, -2.0, -2.1], [0, 0.05, 0.05]),
        Labels(np.array([3, 3, 1]), THIRDS),
        Labels(np.array([1, 2, 2]), HALVES),
    ],
}
MOVES = (
    "row_gibbs",
    "row_split_merge",
    "column_gibbs",
    "view_pairing",
    "view_tripling",
    "view_gathering",
    "view_keeping",
    "view_regrowing",
    "sweep",
)
# A move needs enough columns to have anything to do.
LEAST_COLUMNS = {"column_gibbs": 3, "view_tripling": 3, "view_keeping": 4, "view_regrowing": 4}
CASES = [
    (t, move) for t in TABLES for move in MOVES if len(TABLES[t]) >= LEAST_COLUMNS.get(move, 2)
]


@cache
def posterior(table):
    return naive.enumerate_posterior(TABLES[table], Rig(TABLES[table]).n_rows)


def enumeration_check(table, move, n_draws, *, n_steps=3, start=None, rig=None):
    """Apply a move to exact draws, or to `start`, and compare with the exact posterior.

    Return the least p-value of two χ² tests (views; clusters) times 2, and the share that moved.
    """
    states, chances = posterior(table)
    rig, found, n_moved = rig or Rig(TABLES[table]), [], 0
    for index in np.random.default_rng([n_draws, *move.encode()]).choice(
        len(states), n_draws, p=chances
    ):
        rig.state = before = states[index] if start is None else start
        for _ in range(n_steps):
            getattr(rig, move)()
        found.append(rig.state)
        n_moved += found[-1] != before
    p_values = []
    for summary in (_views, _clusters):
        expected = Counter()
        for state, chance in zip(states, chances, strict=True):
            expected[summary(state)] += chance * n_draws
        observed = Counter(map(summary, found))
        common = [key for key in expected if expected[key] >= 10]
        counts = np.array([[observed[key], expected[key]] for key in common])
        counts = np.vstack([counts, n_draws - counts.sum(axis=0)])
        seen, due = counts[counts[:, 1] > 1e-6].T
        p_values.append(stats.chi2.sf(((seen - due) ** 2 / due).sum(), len(due) - 1))
    return min(2 * min(p_values), 1.0), n_moved / n_draws


def _views(state):
    return tuple(columns for columns, _ in state)


def _clusters(state):
    """The number of views, and the first one's count of clusters and its first rows' pairings."""
    if not state:
        return ()
    clusters = state[0][1]
    return len(state), len(set(clusters)), clusters[0] == clusters[1], clusters[1] == clusters[2]


def geweke_check(n_draws, *, n_cycles=6, log_bias=0.0):
    """Geweke's (2004) test: redrawing data and sweeping in turn must keep the joint distribution.

    Each replicate starts from the prior. Return a Bonferroni p-value for the change in summaries.
    """
    n_rows, generator = 40, np.random.default_rng(0)
    shares = {3: THIRDS, 4: HALVES}
    columns = [numbers(np.zeros(n_rows))] * 3 + [
        Labels(np.ones(n_rows), s) for s in shares.values()
    ]
    rig, changes = Rig(columns), []
    rig.favour_clusters(log_bias)
    is_missing = generator.random((5, n_rows)) < 0.1

    def redraw_cells():
        clusters_of = {column: clusters for view, clusters in rig.state for column in view}
        for column in range(5):
            clusters, width = clusters_of.get(column), WIDTHS[rig.stats.widths[column]]
            if column in shares:
                if clusters:
                    codes = naive.draw_codes(clusters, width, shares[column], generator)
                else:
                    codes = 1 + np.searchsorted(shares[column].cumsum(), generator.random(n_rows))
                rig.data.codes[column - 3] = np.where(is_missing[column], 0, codes)
            else:
                scores = generator.normal(size=n_rows)
                if clusters:
                    scores = naive.draw_numbers(clusters, width, generator)
                rig.data.scores[column, :, 0] = np.where(is_missing[column], np.nan, scores)

    def summaries():
        state, inside = rig.state, rig.chain.view_of_column >= 0
        n_clusters = [len(set(clusters)) for _, clusters in state]
        return [
            len(state),
            *inside,
            *inside * (rig.stats.widths - 3),
            *inside * (rig.stats.widths - 3) ** 2,
            np.log(n_clusters).sum(),
            sum(count > 16 for count in n_clusters),
            sum(np.bincount(clusters).max() for _, clusters in state),
            *np.log(np.nanvar(rig.data.scores[:, :, 0], axis=1)),
            *(rig.data.codes == 1).mean(axis=1) ** 2,
        ]

    for _ in range(n_draws):
        rig.state = naive.draw_state(n_rows, 5, generator)
        rig.stats.widths[:] = generator.integers(len(WIDTHS), size=5)
        redraw_cells()
        before = summaries()
        for _ in range(n_cycles):
            rig.sweep()
            rig.draw_widths()
            redraw_cells()
        changes.append(np.subtract(summaries(), before))
    p_values = stats.ttest_1samp(changes, 0).pvalue
    return min(p_values.min() * len(p_values), 1.0)
