"""Approximate inverses of a face's Hessian, for conjugate gradients.

Each group's own block serves until it proves too weak. Then the whole face is factorised, and
that factor is kept while the path moves on: entries that reach zero are taken out of it, and
those that come later use their groups' blocks.
"""

from typing import NamedTuple

from numba import njit

from crossgrain.core.arrays import Floats, Ints, Mask
from crossgrain.sparse.solver.algebra import (
    INNER,
    LEAF,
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


class Factor(NamedTuple):
    """The Cholesky factor of an earlier face."""

    size: Ints  # one number, which is 0 while there is none
    lower: Floats
    entries: Ints  # the coefficient at each place in the factor
    places: Ints  # the place of each coefficient, or −1
    lacking: Mask  # the parts of the present face that have entries with no place
    parts: Floats  # their own factors, end to end
    work: Floats  # two rows of scratch


@njit(**LEAF)
def discard(factor: Factor) -> None:
    for entry in factor.entries[: factor.size[0]]:
        factor.places[entry] = -1
    factor.size[0] = 0


@njit(**LEAF)
def take_out(factor: Factor, entry: int) -> None:
    """Remove a coefficient from the factor, if it is there."""
    size = factor.size[0]
    if factor.places[entry] >= 0:
        unfactorise(factor.lower, factor.places[entry], factor.work[0][:size], factor.work[1])
        factor.places[entry] = -1


@njit(**INNER)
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
        entry = factor.entries[a] = face.entries[a]
        at += entry // width != face.rows[at]
        factor.places[entry], within[a] = a, at * width + entry % width
        for b in range(a + 1):
            factor.lower[a * size + b] = hessian[within[a] * stride + within[b]]
    for part in range(len(face.groups)):
        _add_bend(penalty, face, alpha, part, factor.lower[face.cuts[part] * (size + 1) :], size)
    factorise(factor.lower, size)
    factor.size[0] = size


@njit(**LEAF)
def factorise_parts(
    penalty: Penalty, blocks: Blocks, face: Face, alpha: float, factor: Factor
) -> None:
    """Factorise the blocks of the parts that have entries with no place in the whole factor."""
    offset = 0
    for part in range(len(face.groups)):
        side, group = _side(face, factor, part), face.groups[part]
        if side == 0:
            continue
        lower, entries = factor.parts[offset:], face.entries[face.cuts[part] :]
        start, stride = penalty.starts[group], penalty.starts[group + 1] - penalty.starts[group]
        for a in range(side):
            row = blocks.offsets[group] + (entries[a] - start) * stride - start
            for b in range(a + 1):
                lower[a * side + b] = blocks.hessians[row + entries[b]]
        _add_bend(penalty, face, alpha, part, lower, side)
        for a in range(side):
            for b in range(a):
                if max(factor.places[entries[a]], factor.places[entries[b]]) >= 0:
                    lower[a * side + b] = 0.0
        factorise(lower, side)
        offset += side * side


@njit(**LEAF)
def precondition(face: Face, factor: Factor, vector: Floats, out: Floats) -> None:
    """Write an approximation of Hessian⁻¹·vector."""
    copy(vector, out)
    offset = 0
    for part in range(len(face.groups)):
        side = _side(face, factor, part)
        solve_factorised(factor.parts[offset:], out[face.cuts[part] : face.cuts[part] + side])
        offset += side * side
    if factor.size[0]:
        gathered = factor.work[0][: factor.size[0]]
        clear(gathered)
        for j in range(len(vector)):
            if factor.places[face.entries[j]] >= 0:
                gathered[factor.places[face.entries[j]]] = vector[j]
        solve_factorised(factor.lower, gathered)
        for j in range(len(vector)):
            if factor.places[face.entries[j]] >= 0:
                out[j] = gathered[factor.places[face.entries[j]]]


@njit(**LEAF, forceinline=True)
def _side(face: Face, factor: Factor, part: int) -> int:
    """Return the size of a part, or 0 if the factor has all of it."""
    return face.cuts[part + 1] - face.cuts[part] if factor.lacking[part] else 0


@njit(**LEAF)
def _add_bend(
    penalty: Penalty, face: Face, alpha: float, part: int, lower: Floats, stride: int
) -> None:
    """Add the penalty's Hessian to a part's block, and enough ridge to keep it definite."""
    coef, norm = face.coef[face.cuts[part] : face.cuts[part + 1]], face.norms[part]
    bend = alpha * penalty.l2[face.groups[part]] / norm if len(coef) > 1 else 0.0
    for a in range(len(coef)):
        row = lower[a * stride :]
        row[a] = (row[a] + bend) * (1 + FLATTEST) + 1e-300
        for b in range(a + 1):
            row[b] -= bend * (coef[a] / norm) * (coef[b] / norm)
