"""Approximate inverses of a face's Hessian, for conjugate gradients.

Each group's own block serves until it proves too weak. Then the whole face is factorised, and
that factor is kept while the path moves on: entries that reach zero are taken out of it, and
those that come later use their groups' blocks.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from crossgrain.core.arrays import Floats, Ints, Mask
from crossgrain.core.kernels import vectorized
from crossgrain.sparse.solver.algebra import (
    clear,
    copy,
    factorise,
    floats,
    ints,
    solve_factorised,
    unfactorise,
)
from crossgrain.sparse.solver.blocks import FLATTEST, Blocks
from crossgrain.sparse.solver.face import Face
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
        ("hardness", float),  # a face that costs fewer products than this is factorised
        ("debt", float),  # the products spent since the last factorisation
    ]
)


class Factor(NamedTuple):
    """The Cholesky factor of an earlier face."""

    ledger: Any  # a record of _LEDGER
    lower: Floats
    places: Ints  # the place of each coefficient in the factor, or −1
    lacking: Mask  # the parts of the present face that have entries with no place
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
def factorising_price(model: Quadratic, face: Face) -> float:
    """Return the cost of factorising the face, counted in products with its Hessian."""
    if not 0 < len(face.entries) <= _LARGEST_FACTOR:
        return np.inf
    n_rows, width = len(face.rows), len(model.scratch)
    product = model.scratch.size * n_rows * (1 if model.explicit else 2)
    forming = 0.0 if model.explicit else n_rows * (width + 1) / 8 + 4 * width
    return 3 + (len(face.entries) ** 3 / 6 / product + forming) / _FACTORISATION_SPEED


@vectorized
def discard(factor: Factor) -> None:
    if factor.ledger.size:
        for entry in range(len(factor.places)):
            factor.places[entry] = -1
    factor.ledger.size, factor.ledger.debt = 0, 0.0


@vectorized
def take_out(factor: Factor, entry: int) -> None:
    """Remove a coefficient from the factor, if it is there.

    On a singular face, the factor would otherwise keep pointing where that entry cannot follow.
    """
    if factor.places[entry] >= 0:
        cosines, sines = factor.work[0][: factor.ledger.size], factor.work[1]
        unfactorise(factor.lower, factor.places[entry], cosines, sines)
        factor.places[entry] = -1


@vectorized
def match_face(factor: Factor, face: Face, coef: Floats) -> None:
    """Take out the entries that have left the face, and note the parts that have new ones."""
    for entry in range(len(coef) if factor.ledger.size else 0):
        if factor.places[entry] >= 0 and coef[entry] == 0:
            take_out(factor, entry)
    for part in range(len(face.groups)):
        factor.lacking[part] = False
        for j in range(face.cuts[part], face.cuts[part + 1]):
            factor.lacking[part] |= factor.places[face.entries[j]] < 0


@vectorized(allocates=True)
def factorise_face(
    model: Quadratic, penalty: Penalty, face: Face, alpha: float, factor: Factor
) -> None:
    """Fill an empty factor with that of the whole face."""
    size, width = len(face.entries), len(model.scratch)
    stride = len(face.rows) * width
    hessian, within = floats(stride * stride), ints(size)
    read_hessian(model, face.rows, hessian)
    at = 0
    for a in range(size):
        entry = face.entries[a]
        at += entry // width != face.rows[at]
        factor.places[entry], within[a] = a, at * width + entry % width
        for b in range(a + 1):
            factor.lower[a * size + b] = hessian[within[a] * stride + within[b]]
    for part in range(len(face.groups)):
        begin, end = face.cuts[part], face.cuts[part + 1]
        corner = factor.lower[begin * (size + 1) :]
        _add_bend(penalty, face, alpha, part, face.coef[begin:end], corner, size)
    factorise(factor.lower, size)
    factor.ledger.size = size


@vectorized
def factorise_parts(
    penalty: Penalty, blocks: Blocks, face: Face, alpha: float, factor: Factor
) -> None:
    """Factorise the blocks of the parts that have entries with no place in the whole factor."""
    offset = 0
    for part in range(len(face.groups)):
        if not factor.lacking[part]:
            continue
        group, end = face.groups[part], face.cuts[part + 1]
        start, stride = penalty.starts[group], penalty.starts[group + 1] - penalty.starts[group]
        for begin in range(face.cuts[part], end, _WIDEST_BLOCK):
            side = min(_WIDEST_BLOCK, end - begin)
            lower, entries = factor.parts[offset:], face.entries[begin:]
            for a in range(side):
                row = blocks.offsets[group] + (entries[a] - start) * stride - start
                for b in range(a + 1):
                    lower[a * side + b] = blocks.hessians[row + entries[b]]
            _add_bend(penalty, face, alpha, part, face.coef[begin : begin + side], lower, side)
            for a in range(side):
                for b in range(a):
                    if max(factor.places[entries[a]], factor.places[entries[b]]) >= 0:
                        lower[a * side + b] = 0.0
            factorise(lower, side)
            offset += side * side


@vectorized
def precondition(face: Face, factor: Factor, vector: Floats, out: Floats) -> None:
    """Write an approximation of Hessian⁻¹·vector."""
    copy(vector, out)
    offset = 0
    for part in range(len(face.groups)):
        if factor.lacking[part]:
            end = face.cuts[part + 1]
            for begin in range(face.cuts[part], end, _WIDEST_BLOCK):
                side = min(_WIDEST_BLOCK, end - begin)
                solve_factorised(factor.parts[offset:], out[begin : begin + side])
                offset += side * side
    if factor.ledger.size:
        gathered = factor.work[0][: factor.ledger.size]
        clear(gathered)
        for j in range(len(vector)):
            if factor.places[face.entries[j]] >= 0:
                gathered[factor.places[face.entries[j]]] = vector[j]
        solve_factorised(factor.lower, gathered)
        for j in range(len(vector)):
            if factor.places[face.entries[j]] >= 0:
                out[j] = gathered[factor.places[face.entries[j]]]


@vectorized
def _add_bend(
    penalty: Penalty, face: Face, alpha: float, part: int, coef: Floats, lower: Floats, stride: int
) -> None:
    """Add the penalty's Hessian among `coef` of one part, and enough ridge to keep it definite."""
    norm, is_single = face.norms[part], face.cuts[part + 1] - face.cuts[part] == 1
    bend = 0.0 if is_single else alpha * penalty.l2[face.groups[part]] / norm
    for a in range(len(coef)):
        row = lower[a * stride :]
        row[a] = (row[a] + bend) * (1 + FLATTEST) + 1e-300
        for b in range(a + 1):
            row[b] -= bend * (coef[a] / norm) * (coef[b] / norm)
