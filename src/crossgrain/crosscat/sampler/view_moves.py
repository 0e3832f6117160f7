"""The move that splits a view in two, or into columns in no view, and the merge that undoes it.

New clusters come from `allocate`. Usually the other anchor's view keeps its clusters, which is
cheap and spares those that have been refined. But clusters that cross two unrelated partitions
serve both, and stay costly after a block has left. So some proposals regrow those too.

On real tables, fresh clusters fall hundreds of nats short of refined ones, so the exact move
refuses all but overwhelming gains. While a chain is *searching*, in sweeps that are never averaged,
it judges both sides by `estimate_marginal` instead. That is not exact, but it finds better views.
"""

import math
from typing import NamedTuple

import numpy as np

from crossgrain.core.arrays import Ints
from crossgrain.core.draws import uniform
from crossgrain.core.kernels import helper, kernel
from crossgrain.crosscat.sampler.allocation import allocate, copy_clusters, estimate_marginal
from crossgrain.crosscat.sampler.column_moves import count_views, log_prior_of_views
from crossgrain.crosscat.sampler.gibbs import renumber
from crossgrain.crosscat.sampler.likelihood import log_marginal
from crossgrain.crosscat.sampler.state import NO_VIEW, Chain, Data, Hints, Prior, Scratch, Stats
from crossgrain.crosscat.sampler.view_proposals import BLOCK, KEEPING, REST, WHOLE, propose


class Effort(NamedTuple):
    """How many proposals of each kind to draw.

    Attributes
    ----------
    pairing, tripling, gathering
        To open or close a view of two columns, of one of the hints' triples, or of any number.
    keeping, regrowing
        To split or merge views, keeping or regrowing the rest's clusters.
    """

    pairing: int = 0
    tripling: int = 0
    gathering: int = 0
    keeping: int = 0
    regrowing: int = 0


@kernel
def move_views(
    data: Data,
    prior: Prior,
    hints: Hints,
    chain: Chain,
    stats: Stats,
    scratch: Scratch,
    effort: Effort,
    searching: bool,
) -> None:
    """Accept or reject each proposal by the odds of the split state against the merged one."""
    for kind in range(len(effort) if len(chain.view_of_column) > 1 else 0):
        for _ in range(effort[kind]):
            sizes, splitting, log_ratio = propose(hints, chain, scratch, kind)
            if sizes[WHOLE] == 0:
                continue
            regrow, roughly = kind != KEEPING, searching and kind >= KEEPING
            log_odds = 0.0 if roughly else log_ratio
            for part in range(3):
                columns, clusters = scratch.columns[part][: sizes[part]], scratch.clusters[part]
                growing, weight = splitting != (part == WHOLE), 0.0
                if len(columns) > 1 and (regrow or part == BLOCK):
                    copy_clusters(chain.cluster_of_row[chain.view_of_column[columns[0]]], clusters)
                    if growing or not roughly:
                        weight = allocate(
                            data, prior, hints, chain, stats, scratch, columns, clusters, growing
                        )
                    if roughly:
                        weight = estimate_marginal(
                            data, prior, chain, stats, scratch, columns, clusters, growing
                        )
                elif part == WHOLE:
                    view = chain.view_of_column[scratch.columns[REST, 0]]
                    rows, kept = scratch.all_rows, chain.cluster_of_row[view]
                    n_clusters = chain.n_clusters[view]
                    for column in scratch.columns[BLOCK][: sizes[BLOCK]]:
                        weight += log_marginal(data, stats, column, rows, kept, n_clusters)
                log_odds += (weight + math.lgamma(len(columns))) * (-1 if part == WHOLE else 1)

            sign = 1 if splitting else -1
            more = (0, sign) if kind >= KEEPING else (-sign * sizes[WHOLE], -sign)
            (n_in_views, n_views), terms = count_views(chain), scratch.numbers[0]
            gain = log_prior_of_views(prior, n_in_views + more[0], n_views + more[1], terms)
            gain -= log_prior_of_views(prior, n_in_views, n_views, terms)
            if math.log(uniform(chain.stream)) < gain + sign * log_odds:
                _accept(chain, scratch, sizes, splitting, regrow)


@helper
def _accept(
    chain: Chain, scratch: Scratch, sizes: tuple[int, int, int], splitting: bool, regrow: bool
) -> None:
    """Take the moving columns out of their views, and open a view for each part that was grown."""
    moving, home = WHOLE if regrow else BLOCK, NO_VIEW
    if not (regrow or splitting):
        home = chain.view_of_column[scratch.columns[REST, 0]]
    _reassign(chain, scratch.columns[moving][: sizes[moving]], home)
    for part in range(moving + 1):
        if splitting != (part == WHOLE) and sizes[part] > 1:
            view = np.int64(0)
            while chain.view_sizes[view]:
                view += 1
            chain.n_clusters[view] = renumber(scratch.clusters[part], scratch.labels)
            copy_clusters(scratch.clusters[part], chain.cluster_of_row[view])
            _reassign(chain, scratch.columns[part][: sizes[part]], view)


@helper
def _reassign(chain: Chain, columns: Ints, view: int) -> None:
    for column in columns:
        if chain.view_of_column[column] != NO_VIEW:
            chain.view_sizes[chain.view_of_column[column]] -= 1
        if view != NO_VIEW:
            chain.view_sizes[view] += 1
        chain.view_of_column[column] = view
