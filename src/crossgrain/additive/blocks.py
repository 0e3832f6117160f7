"""Terms that are kept or dropped together, and the features of several such blocks."""

from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Self

import numpy as np

from crossgrain.additive.likelihood import Loss
from crossgrain.additive.terms import Rows, Term, write_features
from crossgrain.core.arrays import Floats, Mask


@dataclass(frozen=True, eq=False)
class Block:
    """Terms that share one variance, which is expected to be `share` of that of the scores.

    They stay if they add `cost` to 2 ln(marginal likelihood).
    """

    terms: tuple[Term, ...]
    share: float
    cost: float

    @cached_property
    def size(self) -> int:
        return sum(term.size for term in self.terms)

    @property
    def is_interaction(self) -> bool:
        return self.terms[0].is_interaction


class Design:
    """Some blocks, and a row in single precision for each of their features."""

    def __init__(self, blocks: list[Block], features: np.ndarray) -> None:
        self.blocks, self.features = blocks, features
        self.sizes = np.array([block.size for block in blocks])
        self.starts = np.cumsum(self.sizes) - self.sizes
        self.block_of = np.repeat(np.arange(len(blocks)), self.sizes)
        self.shares = np.array([block.share for block in blocks])

    @classmethod
    def of(cls, blocks: list[Block], rows: Rows, known: dict[Block, np.ndarray]) -> Self:
        design = cls(blocks, np.empty((sum(b.size for b in blocks), rows.count), np.float32))
        for block, own in zip(blocks, design.split(design.features), strict=True):
            if block in known:
                own[:] = known[block]
            else:
                write_features(block.terms, rows, own)
        return design

    def take(self, chosen: Mask) -> "Design":
        if chosen.all():
            return self
        return Design(list(compress(self.blocks, chosen)), self.features[chosen[self.block_of]])

    def split(self, values: np.ndarray) -> list[np.ndarray]:
        return [values[at : at + n] for at, n in zip(self.starts, self.sizes, strict=True)]

    def likeliest(self, loss: Loss, in_use: Mask, room: int) -> Mask:
        """The blocks in use, and those with the steepest gradients until `room` features are in."""
        idle = np.flatnonzero(~in_use)
        if self.sizes[idle].sum() <= room:
            return np.ones_like(in_use)
        seen = self.sums((self.features @ loss.residual.astype(np.float32)) ** 2)
        idle = idle[np.argsort(-(seen / self._squares)[idle], kind="stable")]
        chosen = in_use.copy()
        chosen[idle[: 1 + self.sizes[idle].cumsum().searchsorted(room)]] = True
        return chosen

    @cached_property
    def _squares(self) -> Floats:
        return self.sums(np.vecdot(self.features, self.features)) + 1e-30

    def sums(self, values: Floats) -> Floats:
        return np.add.reduceat(values, self.starts)

    def norms(self, coef: Floats) -> Floats:
        return np.sqrt(self.sums(coef**2))
