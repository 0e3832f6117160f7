"""Which columns to part or to join. This decides how fast chains mix, not what they converge to."""

import math
from typing import NamedTuple

from crossgrain.core.arrays import Ints
from crossgrain.core.draws import below, other_than, uniform
from crossgrain.core.kernels import helper, inlined
from crossgrain.crosscat.sampler.state import NO_VIEW, Chain, Hints, Scratch

# A block of columns leaves the rest of a view, or joins it to make the whole. These are the lines
# of `Scratch.columns` that list them.
BLOCK, REST, WHOLE = range(3)
# The kinds of proposal, in the order of the fields of `Effort`.
PAIRING, TRIPLING, GATHERING, KEEPING, REGROWING = range(5)

_CHANCE_OF_NEIGHBOUR = 0.5
_SHARPNESS = 60.0
_LEAST_CHANCE = 0.002
_MOST_GATHERED = 0.95
_FULL_RATE_BLOCK = 3
_PAIRING_RATE = 0.08
_LINKED_SPLIT_RATE = 0.04
_LINKED_MERGE_RATE = 0.25


class Proposal(NamedTuple):
    """`log_ratio` is log(chance of proposing the merge / chance of proposing the split).

    When a view opens or closes, only the whole is listed, and the other two `sizes` are 1.
    """

    sizes: tuple[int, int, int]
    splitting: bool
    log_ratio: float


@helper
def propose(hints: Hints, chain: Chain, scratch: Scratch, kind: int) -> Proposal:
    """Pick two anchor columns; the first one's block would leave the other's view, or join it.

    Costly and hopeless proposals are thinned out, and come back with an empty whole.
    """
    n_columns, stream = len(chain.view_of_column), chain.stream
    anchor = below(stream, n_columns)
    partner = other_than(stream, n_columns, anchor)
    if kind != REGROWING and uniform(stream) < _CHANCE_OF_NEIGHBOUR:
        partner = hints.neighbours[anchor, int(uniform(stream) ** 3 * hints.neighbours.shape[1])]
    own, other_view = chain.view_of_column[anchor], chain.view_of_column[partner]
    splitting, draw = own == other_view and own != NO_VIEW, uniform(stream)
    n_block, n_rest, n_whole, log_ratio = 1, 1, 0, 0.0
    if kind >= KEEPING:
        if own != NO_VIEW and other_view != NO_VIEW:
            regrow = kind == REGROWING
            n_block, n_rest, log_chance = _gather_block(
                hints, chain, scratch, anchor, partner, regrow
            )
            block, rest = scratch.columns[BLOCK][:n_block], scratch.columns[REST][:n_rest]
            split_rate, merge_rate = _rates(hints, anchor, block, rest, regrow)
            if n_block > 1 and n_rest > 1 and draw < (split_rate if splitting else merge_rate):
                n_whole = n_block + n_rest
                log_ratio = math.log(merge_rate / split_rate) - log_chance
    elif kind == TRIPLING:
        whole = hints.triples[int(draw * len(hints.triples))]
        own, n_whole = chain.view_of_column[whole[0]], 3
        splitting = own != NO_VIEW
        for index in range(3):
            scratch.columns[WHOLE, index] = whole[index]
            if chain.view_of_column[whole[index]] != own or (
                splitting and chain.view_sizes[own] > 3
            ):
                n_whole = 0
    elif own == other_view and (own == NO_VIEW or kind == GATHERING or chain.view_sizes[own] == 2):
        strength = hints.strength[anchor, partner]
        split_rate = _PAIRING_RATE if strength > 0 else 1.0
        merge_rate = _PAIRING_RATE + (1 - _PAIRING_RATE) * strength
        if draw < (split_rate if splitting else merge_rate):
            n_whole, log_chance, swap = 2, 0.0, int(anchor > partner)
            scratch.columns[WHOLE, swap], scratch.columns[WHOLE, 1 - swap] = anchor, partner
            if kind == GATHERING:
                n_whole, log_chance = _gather_view(hints, chain, scratch, anchor, partner)
            log_ratio = math.log(merge_rate / split_rate) + log_chance
    return Proposal((n_block, n_rest, n_whole), splitting, log_ratio)


@inlined
def _gather_view(
    hints: Hints, chain: Chain, scratch: Scratch, anchor: int, partner: int
) -> tuple[int, float]:
    """List a view that would close, or one that would open, and count its columns.

    A new view has the two columns and related ones that are in no view. Also return the log chance
    of gathering this one.
    """
    own, count, log_chance = chain.view_of_column[anchor], 0, 0.0
    for column in range(len(chain.view_of_column)):
        view, goes = chain.view_of_column[column], (column == anchor) | (column == partner)
        if not goes and (view == own) | (view == NO_VIEW):
            link = hints.strength[anchor, column] + hints.strength[partner, column]
            chance = _LEAST_CHANCE + _MOST_GATHERED * (link if link < 1 else 1.0)
            goes = uniform(chain.stream) < chance if own == NO_VIEW else view == own
            log_chance += math.log(chance if goes else 1 - chance)
        if goes:
            scratch.columns[WHOLE, count], count = column, count + 1
    return count, log_chance


@inlined
def _gather_block(
    hints: Hints, chain: Chain, scratch: Scratch, anchor: int, partner: int, regrow: bool
) -> tuple[int, int, float]:
    """List the anchor's block, the rest and both in `scratch.columns`; count the first two.

    In a shared view, a column tends to go if its strength with the anchor passes a random bar and
    its strength with the partner. Otherwise the block is the anchor's view. Also return the log
    chance that a split gathers this block.
    """
    own, other_view = chain.view_of_column[anchor], chain.view_of_column[partner]
    draw = uniform(chain.stream)
    bar = draw * draw if regrow else 1 - draw / 4
    bar *= hints.strength[anchor, hints.neighbours[anchor, 0]]
    n_block, n_rest, log_proposal = 0, 0, 0.0
    for column in range(len(chain.view_of_column)):
        view = chain.view_of_column[column]
        if view != own and view != other_view:
            continue
        goes = view == own and column != partner
        if column != anchor and column != partner:
            rival = hints.strength[partner, column]
            lead = hints.strength[anchor, column] - (rival if rival > bar else bar)
            chance = _LEAST_CHANCE + (1 - 2 * _LEAST_CHANCE) / (1 + math.exp(-_SHARPNESS * lead))
            goes = uniform(chain.stream) < chance if own == other_view else goes
            log_proposal += math.log(chance if goes else 1 - chance)
        scratch.columns[WHOLE, n_block + n_rest] = column
        if goes:
            scratch.columns[BLOCK, n_block], n_block = column, n_block + 1
        else:
            scratch.columns[REST, n_rest], n_rest = column, n_rest + 1
    return n_block, n_rest, log_proposal


@helper
def _rates(hints: Hints, anchor: int, block: Ints, rest: Ints, regrow: bool) -> tuple[float, float]:
    """Return the chances of going on with a split into these parts, and with their merge."""
    if not regrow:
        rate = _FULL_RATE_BLOCK / len(block) if len(block) > _FULL_RATE_BLOCK else 1.0
        return rate, rate
    link = 0.0
    for column in block:
        for other in rest:
            link = hints.strength[column, other] if hints.strength[column, other] > link else link
    link /= link + hints.strength[anchor, hints.neighbours[anchor, 0]] + 0.01
    unlinked = (1 - link) ** 8
    split_rate = _LINKED_SPLIT_RATE + (1 - _LINKED_SPLIT_RATE) * unlinked
    return split_rate, _LINKED_MERGE_RATE * (1.01 - unlinked)
