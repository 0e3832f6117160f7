"""The move that opens or closes a view.

A party of related columns leaves its view for a new one, or a whole view joins another. Two columns
in no view open one together, or a view of two closes. New clusters come from `allocate`.

Usually the host view keeps its clusters, which is cheap and spares those that have been refined.
But clusters that cross two unrelated partitions serve both, and stay costly after a party has left.
So some proposals regrow the host's clusters too.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import njit

from crossgrain.core.arrays import Ints
from crossgrain.crosscat.allocation import allocate
from crossgrain.crosscat.column_moves import count_views, log_prior_of_views
from crossgrain.crosscat.draws import below, other_than, uniform
from crossgrain.crosscat.evidence import weigh
from crossgrain.crosscat.lanes import INNER, KERNEL
from crossgrain.crosscat.model import NO_VIEW, Chain, Data, Hints, Prior, Room, Scratch
from crossgrain.crosscat.seating import renumber

# These shape the proposals, and so how fast chains mix, but not what they converge to.
_CHANCE_OF_NEIGHBOUR = 0.5
_SHARPNESS = 60.0
_LEAST_CHANCE = 0.002
_FULL_RATE_PARTY = 3
_PAIRING_RATE = 0.08
_LINKED_SPLIT_RATE = 0.04
_LINKED_MERGE_RATE = 0.25


class Effort(NamedTuple):
    """How many proposals to draw: for views of two, and that keep or regrow the host's clusters."""

    pairs: int
    keeping: int
    regrowing: int


@njit(**KERNEL)
def move_views(
    data: Data,
    prior: Prior,
    hints: Hints,
    chain: Chain,
    room: Room,
    scratch: Scratch,
    effort: Effort,
) -> None:
    """Pick a guest column and a host column, and propose that the guest's party leaves or joins."""
    n_columns, stream = len(chain.view_of_column), chain.stream
    if n_columns < 2:
        return
    for index in range(effort.pairs + effort.keeping + effort.regrowing):
        pairing, regrow = index < effort.pairs, index >= effort.pairs + effort.keeping
        guest = below(stream, n_columns)
        host = other_than(stream, n_columns, guest)
        if not regrow and uniform(stream) < _CHANCE_OF_NEIGHBOUR:
            host = hints.neighbours[guest, int(uniform(stream) ** 3 * hints.neighbours.shape[1])]
        own, hosts = chain.view_of_column[guest], chain.view_of_column[host]
        if pairing:
            if own == hosts and (own == NO_VIEW or chain.view_sizes[own] == 2):
                _pair_or_part(data, prior, hints, chain, room, scratch, guest, host)
        elif own != NO_VIEW and hosts != NO_VIEW:
            _split_or_merge(data, prior, hints, chain, room, scratch, guest, host, regrow)


@njit(**INNER)
def _pair_or_part(
    data: Data,
    prior: Prior,
    hints: Hints,
    chain: Chain,
    room: Room,
    scratch: Scratch,
    guest: int,
    host: int,
) -> None:
    """Propose a view for two columns that have none, or the end of the view of just those two."""
    pair, clusters, view = scratch.columns[0][:2], scratch.clusters[0], chain.view_of_column[guest]
    pair[0], pair[1] = (guest, host) if guest < host else (host, guest)
    opening = view == NO_VIEW
    strength = hints.strength[guest, host]
    opening_rate = _PAIRING_RATE + (1 - _PAIRING_RATE) * strength
    parting_rate = _PAIRING_RATE if strength > 0 else 1.0
    if uniform(chain.stream) > (opening_rate if opening else parting_rate):
        return
    if not opening:
        _copy(chain.cluster_of_row[view], clusters)
    sign = 1 if opening else -1
    log_odds = sign * allocate(data, prior, hints, chain, room, scratch, pair, clusters, opening)
    log_odds += sign * math.log(parting_rate / opening_rate)
    log_odds += _log_prior_change(prior, chain, scratch, 2 * sign, sign)
    if math.log(uniform(chain.stream)) < log_odds:
        _rehouse(chain, pair, _new_view(chain, scratch, clusters) if opening else NO_VIEW)


@njit(**INNER)
def _split_or_merge(
    data: Data,
    prior: Prior,
    hints: Hints,
    chain: Chain,
    room: Room,
    scratch: Scratch,
    guest: int,
    host: int,
    regrow: bool,
) -> None:
    own, hosts, stream = chain.view_of_column[guest], chain.view_of_column[host], chain.stream
    splitting = own == hosts
    n_party, n_rest, log_proposal = _gather_party(hints, chain, scratch, guest, host, regrow)
    party, rest = scratch.columns[0][:n_party], scratch.columns[1][:n_rest]
    whole = scratch.columns[2][: n_party + n_rest]
    if n_party < 2 or n_rest < 2:
        return
    split_rate, merge_rate = _rates(hints, guest, party, rest, regrow)
    if uniform(stream) > (split_rate if splitting else merge_rate):
        return

    # The log odds of the split state against the merged one.
    log_odds = math.lgamma(n_party) + math.lgamma(n_rest) - math.lgamma(len(whole))
    log_odds += math.log(merge_rate / split_rate) - log_proposal
    party_clusters, host_clusters = scratch.clusters[0], scratch.clusters[1]
    if regrow:
        old, new = (whole, rest) if splitting else (rest, whole)
        _copy(chain.cluster_of_row[hosts], host_clusters)
        gain = 0.0
        for growing in (False, True):
            columns = new if growing else old
            weight = allocate(
                data, prior, hints, chain, room, scratch, columns, host_clusters, growing
            )
            gain += weight if growing else -weight
        log_odds += gain if splitting else -gain
    else:
        clusters, n_clusters = chain.cluster_of_row[hosts], chain.n_clusters[hosts]
        for column in party:
            log_odds -= weigh(data, room, column, scratch.all_rows, clusters, n_clusters)
    _copy(chain.cluster_of_row[own], party_clusters)
    log_odds += allocate(data, prior, hints, chain, room, scratch, party, party_clusters, splitting)

    sign = 1 if splitting else -1
    log_odds = sign * log_odds + _log_prior_change(prior, chain, scratch, np.int64(0), sign)
    if math.log(uniform(stream)) < log_odds:
        if regrow:
            _set_clusters(chain, scratch, hosts, host_clusters)
        _rehouse(chain, party, _new_view(chain, scratch, party_clusters) if splitting else hosts)


@njit(**INNER)
def _gather_party(
    hints: Hints, chain: Chain, scratch: Scratch, guest: int, host: int, regrow: bool
) -> tuple[int, int, float]:
    """List the guest's party, the rest and both in `scratch.columns`; count the first two.

    In a shared view, a column tends to go if its strength with the guest passes a random bar and
    its strength with the host. Otherwise the party is the guest's view. Also return the log chance
    that a split gathers this party.
    """
    own, hosts = chain.view_of_column[guest], chain.view_of_column[host]
    draw = uniform(chain.stream)
    bar = draw * draw if regrow else 1 - draw / 4
    bar *= hints.strength[guest, hints.neighbours[guest, 0]]
    n_party, n_rest, log_proposal = 0, 0, 0.0
    for column in range(len(chain.view_of_column)):
        view = chain.view_of_column[column]
        if view != own and view != hosts:
            continue
        goes = view == own and column != host
        if column != guest and column != host:
            rival = hints.strength[host, column]
            lead = hints.strength[guest, column] - (rival if rival > bar else bar)
            chance = _LEAST_CHANCE + (1 - 2 * _LEAST_CHANCE) / (1 + math.exp(-_SHARPNESS * lead))
            goes = uniform(chain.stream) < chance if own == hosts else goes
            log_proposal += math.log(chance if goes else 1 - chance)
        scratch.columns[2, n_party + n_rest] = column
        if goes:
            scratch.columns[0, n_party], n_party = column, n_party + 1
        else:
            scratch.columns[1, n_rest], n_rest = column, n_rest + 1
    return n_party, n_rest, log_proposal


@njit(**INNER)
def _rates(hints: Hints, guest: int, party: Ints, rest: Ints, regrow: bool) -> tuple[float, float]:
    """Return the chances of going on with a split into these parts, and with their merge.

    Costly and hopeless proposals are thinned. The odds of acceptance allow for that.
    """
    if not regrow:
        rate = _FULL_RATE_PARTY / len(party) if len(party) > _FULL_RATE_PARTY else 1.0
        return rate, rate
    link = 0.0
    for column in party:
        for other in rest:
            link = hints.strength[column, other] if hints.strength[column, other] > link else link
    link /= link + hints.strength[guest, hints.neighbours[guest, 0]] + 0.01
    unlinked = (1 - link) ** 8
    return _LINKED_SPLIT_RATE + (1 - _LINKED_SPLIT_RATE) * unlinked, _LINKED_MERGE_RATE * (
        1.01 - unlinked
    )


@njit(**INNER)
def _log_prior_change(
    prior: Prior, chain: Chain, scratch: Scratch, more_columns: int, more_views: int
) -> float:
    n_in_views, n_views = count_views(chain)
    terms = scratch.numbers[0]
    after = log_prior_of_views(prior, n_in_views + more_columns, n_views + more_views, terms)
    return after - log_prior_of_views(prior, n_in_views, n_views, terms)


@njit(**INNER)
def _new_view(chain: Chain, scratch: Scratch, clusters: np.ndarray) -> int:
    view = np.int64(0)
    while chain.view_sizes[view]:
        view += 1
    _set_clusters(chain, scratch, view, clusters)
    return int(view)


@njit(**INNER)
def _set_clusters(chain: Chain, scratch: Scratch, view: int, clusters: np.ndarray) -> None:
    chain.n_clusters[view] = renumber(clusters, scratch.labels)
    _copy(clusters, chain.cluster_of_row[view])


@njit(**INNER)
def _rehouse(chain: Chain, columns: Ints, view: int) -> None:
    for column in columns:
        if chain.view_of_column[column] != NO_VIEW:
            chain.view_sizes[chain.view_of_column[column]] -= 1
        if view != NO_VIEW:
            chain.view_sizes[view] += 1
        chain.view_of_column[column] = view


@njit(**INNER)
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    for index in range(len(source)):
        target[index] = source[index]
