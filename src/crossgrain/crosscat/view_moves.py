"""The move that opens or closes a view.

A party of related columns leaves its view for a new one, or a whole view joins another. Two columns
in no view open one together, or a view of two closes. The host view keeps its clusters throughout.

A new view needs a partition of the rows that already fits it. That is grown by annealed importance
sampling (Neal 2001): rows are added one at a time, and earlier rows are reseated in between. The
weight of that path estimates the party's evidence over all partitions. A view that would close is
walked backwards along such a path, which makes the Metropolis–Hastings ratio exact.
"""

import math

import numpy as np
from numba import njit

from crossgrain.core.arrays import Ints
from crossgrain.crosscat.column_moves import count_views, log_prior_of_views
from crossgrain.crosscat.draws import below, other_than, uniform
from crossgrain.crosscat.evidence import weigh
from crossgrain.crosscat.lanes import INNER, KERNEL
from crossgrain.crosscat.model import (
    MAX_CLUSTERS,
    NO_VIEW,
    UNSEATED,
    Chain,
    Data,
    Hints,
    Prior,
    Room,
    Scratch,
)
from crossgrain.crosscat.seating import (
    PROPOSAL_CONCENTRATION,
    furnish,
    guess_widths,
    renumber,
    walk,
)

# These shape the proposals, and so how fast chains mix, but not what they converge to.
_CHANCE_OF_NEIGHBOUR = 0.5
_RANGE_OF_BAR = 0.25
_SHARPNESS = 60.0
_LEAST_CHANCE = 0.002
_FULL_RATE_PARTY = 3


@njit(**KERNEL)
def move_views(
    data: Data,
    prior: Prior,
    hints: Hints,
    chain: Chain,
    room: Room,
    scratch: Scratch,
    n_proposals: int,
) -> None:
    """Pick a guest column and a host column, and propose that the guest's party leaves or joins."""
    n_columns, stream = len(chain.view_of_column), chain.stream
    for _ in range(n_proposals if n_columns > 1 else 0):
        guest = below(stream, n_columns)
        host = other_than(stream, n_columns, guest)
        if uniform(stream) < _CHANCE_OF_NEIGHBOUR:
            rank = uniform(stream) * uniform(stream) * hints.neighbours.shape[1]
            host = hints.neighbours[guest, int(rank)]
        _propose(data, prior, hints, chain, room, scratch, guest, host)


@njit(**INNER)
def _propose(
    data: Data,
    prior: Prior,
    hints: Hints,
    chain: Chain,
    room: Room,
    scratch: Scratch,
    guest: int,
    host: int,
) -> None:
    """Make the one proposal that these two columns allow, if any, and accept it or not."""
    view_of_column, sizes = chain.view_of_column, chain.view_sizes
    own, hosts = view_of_column[guest], view_of_column[host]
    if (own == NO_VIEW) != (hosts == NO_VIEW):
        return  # That is a move of one column.
    party = scratch.columns[0]
    n_in_views, n_views = count_views(chain)
    terms = scratch.numbers[0]
    log_odds = -log_prior_of_views(prior, n_in_views, n_views, terms)

    if own == hosts and (own == NO_VIEW or sizes[own] == 2):
        opening, sign = own == NO_VIEW, 1 if own == NO_VIEW else -1
        party[0], party[1] = (guest, host) if guest < host else (host, guest)
        party, hosts = party[:2], NO_VIEW
        log_odds += log_prior_of_views(prior, n_in_views + 2 * sign, n_views + sign, terms)
        log_gain = 0.0
    else:
        opening, sign = own == hosts, 1 if own == hosts else -1
        n_party, log_proposal = _gather_party(hints, chain, guest, host, party)
        party, n_staying = party[:n_party], sizes[hosts] - (n_party if opening else 0)
        # A move and its reverse have the same party, so thinning by its size keeps the balance.
        if n_party < 2 or n_staying < 2 or uniform(chain.stream) * n_party > _FULL_RATE_PARTY:
            return
        log_odds += log_prior_of_views(prior, n_in_views, n_views + sign, terms)
        log_gain = math.lgamma(n_party) + math.lgamma(n_staying) - math.lgamma(n_party + n_staying)
        log_gain -= log_proposal
        clusters, n_clusters = chain.cluster_of_row[hosts], chain.n_clusters[hosts]
        for column in party:
            log_gain -= weigh(data, room, column, scratch.all_rows, clusters, n_clusters)

    clusters = scratch.clusters
    if not opening:
        _copy(chain.cluster_of_row[own], clusters)
    log_gain += _anneal(data, prior, hints, chain, room, scratch, party, clusters, opening)
    if not math.log(uniform(chain.stream)) < log_odds + sign * log_gain:
        return

    if own != NO_VIEW:
        sizes[own] -= len(party)
    destination = hosts
    if opening:
        destination = 0
        while sizes[destination]:
            destination += 1
        chain.n_clusters[destination] = renumber(clusters, scratch.columns[1])
        _copy(clusters, chain.cluster_of_row[destination])
    for column in party:
        view_of_column[column] = destination
    if destination != NO_VIEW:
        sizes[destination] += len(party)


@njit(**INNER)
def _gather_party(
    hints: Hints, chain: Chain, guest: int, host: int, party: Ints
) -> tuple[int, float]:
    """List the columns that go with the guest. Return their number and the log chance of that list.

    In a shared view, a column tends to go if its strength with the guest passes a random bar and
    its strength with the host. Otherwise the party is the guest's view, and the chance is that of
    the split that would undo the merge.
    """
    own, hosts = chain.view_of_column[guest], chain.view_of_column[host]
    strongest = hints.strength[guest, hints.neighbours[guest, 0]]
    bar = strongest * (1 - _RANGE_OF_BAR * uniform(chain.stream))
    n_party, log_proposal = 0, 0.0
    for column in range(len(chain.view_of_column)):
        view = chain.view_of_column[column]
        if column == host or (view != own and view != hosts):
            continue
        goes = view == own
        if column != guest:
            rival = hints.strength[host, column]
            lead = hints.strength[guest, column] - (rival if rival > bar else bar)
            chance = _LEAST_CHANCE + (1 - 2 * _LEAST_CHANCE) / (1 + math.exp(-_SHARPNESS * lead))
            goes = uniform(chain.stream) < chance if own == hosts else goes
            log_proposal += math.log(chance if goes else 1 - chance)
        if goes:
            party[n_party] = column
            n_party += 1
    return n_party, log_proposal


@njit(**INNER)
def _anneal(
    data: Data,
    prior: Prior,
    hints: Hints,
    chain: Chain,
    room: Room,
    scratch: Scratch,
    columns: Ints,
    clusters: np.ndarray,
    growing: bool,
) -> float:
    """Return the log weight of a path that grows `clusters`, or that undoes them.

    Paths use guessed widths and a fixed concentration, so the weight ends with the ratio of the
    real posterior to that one, at the full partition.
    """
    rows, steps = scratch.all_rows, scratch.steps
    _plan_path(chain.stream, len(rows), steps, growing)
    guess_widths(hints, room, columns)
    for count in range(MAX_CLUSTERS + 1):
        room.opening[count] = PROPOSAL_CONCENTRATION if count < MAX_CLUSTERS else 0.0
    log_weight = 0.0
    if growing:
        n_clusters = np.int64(0)
        for row in rows:
            clusters[row] = UNSEATED
        furnish(data, room, columns, rows, clusters, n_clusters)
        log_weight += walk(data, room, columns, steps, clusters, chain.stream)
    n_clusters = renumber(clusters, scratch.columns[1])
    log_weight += prior.clusters[n_clusters] - n_clusters * math.log(PROPOSAL_CONCENTRATION)
    for column in columns:
        log_weight += weigh(data, room, column, rows, clusters, n_clusters)
        log_weight -= room.evidence[room.widths[column]]
    if not growing:
        furnish(data, room, columns, rows, clusters, n_clusters)
        log_weight += walk(data, room, columns, steps, clusters, chain.stream)
    return log_weight


@njit(**INNER)
def _plan_path(stream: np.ndarray, n_rows: int, steps: np.ndarray, growing: bool) -> None:
    """Add the rows, going round from a random one, each followed by random earlier rows.

    Backwards, the same steps unseat the rows. The table's rows are already in random order.
    """
    start, stride = below(stream, n_rows), len(steps) // n_rows
    for n_seated in range(n_rows):
        for stir in range(stride):
            row = start + (below(stream, n_seated + 1) if stir else n_seated)
            row = row if row < n_rows else row - n_rows
            if growing:
                steps[n_seated * stride + stir] = row
            else:
                steps[len(steps) - 1 - n_seated * stride - stir] = row if stir else ~row


@njit(**INNER)
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    for index in range(len(source)):
        target[index] = source[index]
