"""Tell whether a drawn row copies a record, without keeping the records."""

from dataclasses import dataclass

import numpy as np

from crossgrain.core.arrays import Ints, Mask
from crossgrain.core.records import require, saved
from crossgrain.crosscat.model.joint import Cells

# One row in this many matches by accident, so a fingerprint cannot be traced back to its record.
_SLOTS_PER_ROW = 256
_MIXER = np.uint64(0x9E3779B97F4A7C15)
# If shuffled rows match more often than this, a match says nothing of a record.
_CROWDED, _SHUFFLED_ROWS = 0.05, 2_000


@saved("fingerprints")
@dataclass(frozen=True, eq=False)
class Fingerprints:
    """Short hashes of the rows that only one record has."""

    hashes: Ints
    modulus: int

    def check_loaded(self) -> None:
        require(self.hashes.ndim == 1 and self.modulus > 0, "fingerprints")

    def match(self, cells: Cells) -> Mask:
        return np.isin(_hashes(cells) % self.modulus, self.hashes)


def fingerprint(cells: Cells) -> Fingerprints | None:
    """Return None if so few rows are possible that avoiding the real ones would skew the rest."""
    n_rows, random = len(cells[0]), np.random.default_rng(0)
    hashes, counts = np.unique(_hashes(cells), return_counts=True)
    hashes %= (modulus := _SLOTS_PER_ROW * n_rows)
    singles = np.sort(hashes[counts == 1])
    found = Fingerprints(singles[~np.isin(singles, hashes[counts > 1])], modulus)
    shuffled = [values[random.integers(n_rows, size=_SHUFFLED_ROWS)] for values in cells]
    return None if found.match(shuffled).mean() > _CROWDED else found


def _hashes(cells: Cells) -> Ints:
    hashes = np.zeros(len(cells[0]), np.uint64)
    for values in cells:
        hashes += np.where(values == values, values + 0.0, np.nan).view(np.uint64)
        hashes ^= hashes >> np.uint64(32)
        hashes *= _MIXER
    return (hashes >> np.uint64(1)).astype(np.int64)
