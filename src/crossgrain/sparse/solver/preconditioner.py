"""Approximate inverses of an active set's Hessian, for conjugate gradients.

Each group's own block serves until it proves too weak. Then the whole active set is factorised, and
that factor is kept while the path moves on: entries that reach zero are taken out of it, and
those that come later use their groups' blocks.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from crossgrain.core.arrays import Floats, Ints, Mask
from crossgrain.core.kernels import vectorized
from crossgrain.sparse.solver.active_set import ActiveSet
from crossgrain.sparse.solver.algebra import clear, copy, factorise, solve_factorised, unfactorise
from crossgrain.sparse.solver.blocks import FLATTEST, Blocks
from crossgrain.sparse.solver.penalty import Penalty
from crossgrain.sparse.solver.quadratic import Quadratic, read_hessian

_LARGEST_FACTOR = 5000
# A wider group is cut into blocks of this size, since its own would cost more than the step.
_WIDEST_BLOCK = 128
# A factorisation does this many multiplications in the time that a product does one.
_FACTORISATION_SPEED = 4.0
_LEDGER = np.dtype(
    [
        ("size", np.int64),  # of the factor, or 0 while there is none
        ("hardness", float),  # an active set that costs fewer products than this is factorised
        ("debt", float),  # the products spent since the last factorisation
    ]
)


class Factor(NamedTuple):
    """The Cholesky factor of an earlier active set."""

    ledger: Any  # a record of _LEDGER
    lower: Floats
    places: Ints  # the place of each coefficient in the factor, or −1
    lacking: Mask  # the parts of the present active set that have entries with no place
    parts: Floats  # their own factors, end to end
    work: Floats  # two rows of scratch

    @classmethod
    def blank(cls, blocks: Blocks) -> Self:
        n_coefs = len(blocks.step)
        side = min(n_coefs, _LARGEST_FACTOR)
        return cls(
            ledger=np.zeros(1, _LEDGER)[0],
            lower=np.empty(side * side),
            places=np.full(n_coefs, -1),
            lacking=np.empty_like(blocks.ready),
            parts=np.empty_like(blocks.hessians),
            work=np.empty((2, side)),
        )


@vectorized
def factorising_price(model: Quadratic, active: ActiveSet, slope: Floats) -> float:
    """Return the cost of factorising the active set, counted in products with its Hessian."""
    size = len(active.entries)
    if not 0 < size <= _LARGEST_FACTOR:
        return np.inf
    product, work = slope.size * len(active.rows), size * size * size / 6
    if not model.explicit:
        product, work = 2 * product, work + slope.shape[1] * size * (size / 2 + 8)
    return 3 + work / product / _FACTORISATION_SPEED


@vectorized
def discard(factor: Factor) -> None:
    if factor.ledger.size:
        for entry in range(len(factor.places)):
            factor.places[entry] = -1
    factor.ledger.size, factor.ledger.debt = 0, 0.0


@vectorized
def take_out(factor: Factor, entry: int) -> None:
    """Remove a coefficient from the factor, if it is there.

    If the Hessian is singular, the factor would otherwise point where that entry cannot follow.
    """
    if factor.places[entry] >= 0:
        cosines, sines = factor.work[0][: factor.ledger.size], factor.work[1]
        unfactorise(factor.lower, factor.places[entry], cosines, sines)
        factor.places[entry] = -1


@vectorized
def match_active_set(factor: Factor, active: ActiveSet, coef: Floats) -> None:
    """Take out the entries that have left the active set, and note the parts that have new ones."""
    for entry in range(len(coef) if factor.ledger.size else 0):
        if factor.places[entry] >= 0 and coef[entry] == 0:
            take_out(factor, entry)
    for part in range(len(active.groups)):
        factor.lacking[part] = False
        for j in range(active.cuts[part], active.cuts[part + 1]):
            factor.lacking[part] |= factor.places[active.entries[j]] < 0


@vectorized
def factorise_whole(
    model: Quadratic, penalty: Penalty, active: ActiveSet, alpha: float, factor: Factor
) -> None:
    """Fill an empty factor with that of the whole active set."""
    size = len(active.entries)
    read_hessian(model, active.entries, factor.lower, np.bool_(False))
    for a in range(size):
        factor.places[active.entries[a]] = a
    for part in range(len(active.groups)):
        begin, end = active.cuts[part], active.cuts[part + 1]
        corner = factor.lower[begin * (size + 1) :]
        _add_penalty_hessian(penalty, active, alpha, part, active.coef[begin:end], corner, size)
    factorise(factor.lower, size)
    factor.ledger.size = size


@vectorized
def factorise_parts(
    penalty: Penalty, blocks: Blocks, active: ActiveSet, alpha: float, factor: Factor
) -> None:
    """Factorise the blocks of the parts that have entries with no place in the whole factor."""
    offset = 0
    for part in range(len(active.groups)):
        if not factor.lacking[part]:
            continue
        group, end = active.groups[part], active.cuts[part + 1]
        start, stride = penalty.starts[group], penalty.starts[group + 1] - penalty.starts[group]
        for begin in range(active.cuts[part], end, _WIDEST_BLOCK):
            side = min(_WIDEST_BLOCK, end - begin)
            lower, entries = factor.parts[offset:], active.entries[begin:]
            for a in range(side):
                row = blocks.offsets[group] + (entries[a] - start) * stride - start
                for b in range(a + 1):
                    lower[a * side + b] = blocks.hessians[row + entries[b]]
            _add_penalty_hessian(
                penalty, active, alpha, part, active.coef[begin : begin + side], lower, side
            )
            for a in range(side):
                for b in range(a):
                    if max(factor.places[entries[a]], factor.places[entries[b]]) >= 0:
                        lower[a * side + b] = 0.0
            factorise(lower, side)
            offset += side * side


@vectorized
def precondition(active: ActiveSet, factor: Factor, vector: Floats, out: Floats) -> None:
    """Write an approximation of Hessian⁻¹·vector."""
    copy(vector, out)
    offset = 0
    for part in range(len(active.groups)):
        if factor.lacking[part]:
            end = active.cuts[part + 1]
            for begin in range(active.cuts[part], end, _WIDEST_BLOCK):
                side = min(_WIDEST_BLOCK, end - begin)
                solve_factorised(factor.parts[offset:], out[begin : begin + side])
                offset += side * side
    if factor.ledger.size:
        gathered = factor.work[0][: factor.ledger.size]
        clear(gathered)
        for j in range(len(vector)):
            if factor.places[active.entries[j]] >= 0:
                gathered[factor.places[active.entries[j]]] = vector[j]
        solve_factorised(factor.lower, gathered)
        for j in range(len(vector)):
            if factor.places[active.entries[j]] >= 0:
                out[j] = gathered[factor.places[active.entries[j]]]


@vectorized
def _add_penalty_hessian(
    penalty: Penalty,
    active: ActiveSet,
    alpha: float,
    part: int,
    coef: Floats,
    lower: Floats,
    stride: int,
) -> None:
    """Add the penalty's Hessian among `coef` of one part, and enough ridge to keep it definite."""
    norm, is_single = active.norms[part], active.cuts[part + 1] - active.cuts[part] == 1
    sideways = 0.0 if is_single else alpha * penalty.l2[active.groups[part]] / norm
    for a in range(len(coef)):
        row = lower[a * stride :]
        row[a] = (row[a] + sideways) * (1 + FLATTEST) + 1e-300
        for b in range(a + 1):
            row[b] -= sideways * (coef[a] / norm) * (coef[b] / norm)
