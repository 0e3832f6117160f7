"""How much work a fit does, chosen from the table's shape alone so that a seed reproduces it."""

from typing import NamedTuple

# Work is counted in cells × sweeps × chains, and assigning a row costs as much as a few cells.
# A default fit has a number of sweeps to share between its chains, within these bounds on work.
_AUTO_SWEEPS_IN_ALL = 384
_LEAST_WORK, _MOST_WORK = 4_000_000, 24_000_000
_CELLS_PER_ASSIGNMENT = 8
# A column's proposals cost as much as this many of its cells.
_LEAST_ROWS = 100
_LEAST_AUTO_SWEEPS, _MOST_AUTO_SWEEPS = 16, 32
_FIRST_CHECK = 8
# A long table is first sampled on a quarter of its rows, that on a quarter, and so on.
_MAX_FIRST_ROWS = 2048
_MIN_FIRST_ROWS = 200
_FIRST_SWEEPS = 12
_GROWING_SWEEPS = 2
# (the rows are divided by this, sweeps)
_EARLY_SEARCH = ((8, 12), (4, 6), (2, 3))

_AUTO_STARTS = ("data", "singletons", "one_view", "data")


class Round(NamedTuple):
    """Sweeps of every chain on the first `n_rows` rows. `view_moves` explains searching."""

    n_rows: int
    n_sweeps: int
    searching: bool


class Plan(NamedTuple):
    """The work of a fit.

    Attributes
    ----------
    starts
        The kind of start of each chain.
    burn_in
        The rounds that are on samples of the rows, or that search.
    rounds
        Exact sweeps over all rows. Each round doubles their count so far.
    """

    starts: list[str]
    burn_in: list[Round]
    rounds: list[Round]
    stops_early: bool


def make_plan(
    n_rows: int, n_columns: int, n_chains: int | None, n_sweeps: int | None, init: str
) -> Plan:
    """Choose what the user left open."""
    row_work = n_columns + _CELLS_PER_ASSIGNMENT
    work = max(n_rows, _LEAST_ROWS) * row_work
    affordable = min(max(_AUTO_SWEEPS_IN_ALL * work, _LEAST_WORK), _MOST_WORK) // work
    if n_chains is None:
        # With few columns, one view that wavers is much of the matrix, and needs many chains.
        wanted = min(max(1000 // n_columns, 12), affordable // _LEAST_AUTO_SWEEPS, 48)
        n_chains = max(wanted // 4 * 4, 8 if affordable >= 4 else 4)
    kinds = _AUTO_STARTS if init == "auto" else (init,)
    starts = [kinds[chain % len(kinds)] for chain in range(n_chains)]

    sizes = [n_rows]
    most_rows = min(_MOST_WORK // (8 * _FIRST_SWEEPS * row_work), _MAX_FIRST_ROWS)
    while sizes[0] > most_rows and sizes[0] >= 4 * _MIN_FIRST_ROWS:
        sizes.insert(0, sizes[0] // 4)
    burn_in = [Round(sizes[0], _FIRST_SWEEPS // 2, searching) for searching in (True, False)]
    burn_in += [Round(size, _GROWING_SWEEPS, searching=False) for size in sizes[1:]]
    burn_in = [round_ for round_ in burn_in if round_.n_rows < n_rows]

    left = affordable // n_chains - sum(r.n_rows * r.n_sweeps for r in burn_in) // n_rows
    ends = [n_sweeps or min(max(left, 2 if burn_in else _LEAST_AUTO_SWEEPS), _MOST_AUTO_SWEEPS)]
    while ends[0] >= (_FIRST_CHECK if len(ends) > 1 else 2):
        ends.insert(0, ends[0] // 2)
    # The first round is never averaged. A fit of a set length can spare more, but not so much that
    # `max_time` would cut it short there.
    spare = min((n_sweeps or 0) // 4, _MOST_AUTO_SWEEPS)
    n_early = min(len(ends) - 1, max(sum(end <= spare for end in ends), 1))
    searching = not burn_in or ends[-1] > _LEAST_AUTO_SWEEPS
    lengths = [end - start for start, end in zip([0, *ends], ends, strict=False)]
    burn_in += [Round(n_rows, length, searching) for length in lengths[:n_early]]
    rounds = [Round(n_rows, length, searching=False) for length in lengths[n_early:]]
    # The search begins on a part of its rows, where the barriers between arrangements are low.
    is_brief = len(sizes) == 1 and ends[-1] < _LEAST_AUTO_SWEEPS
    if sizes[0] >= _MIN_FIRST_ROWS and not is_brief:
        burn_in[:0] = [Round(sizes[0] // part, n, True) for part, n in _EARLY_SEARCH]
    return Plan(starts, burn_in, rounds, n_sweeps is None)
