"""Special values: a value far from the rest, such as -200 or 9999-12-31, is a state of its own."""

from collections.abc import Callable

import numpy as np

from crossgrain.core.arrays import Floats
from crossgrain.table.binning import distinct_values

# Surveys use a few codes at once, such as 98 for "refused" beside 99 for "unknown".
_MAX_CODES = 4
_MIN_REPEATS = 3
# A value that is not spelled as a code must lie this many times the others' range from them,
# and there must be enough others to show their range.
_FAR = 3
_MIN_OTHERS = 20

IsCode = Callable[[float], bool]


@np.errstate(over="ignore")
def find_special(
    values: Floats, sample: Floats, ends: tuple[float, float], is_code: IsCode
) -> dict[float, int]:
    """Count the cells of each special value. `ends` are the lowest and the highest value.

    Only a column with a suspect end is looked at whole.
    """

    def is_suspect(end: float) -> bool:
        if is_code(end):
            return True
        if np.count_nonzero(values == end) < _MIN_REPEATS:
            return False
        others = sample[np.abs(sample - end) > 0]
        return bool(not len(others) or np.abs(others - end).min() > _FAR * np.ptp(others))

    if not any(map(is_suspect, ends)):
        return {}
    distinct, counts = distinct_values(values)
    # Each end is judged without the other's codes, which would hide it.
    n_low, n_high = _leading(distinct, is_code), _leading(distinct[::-1], is_code)
    inner = slice(None, len(distinct) - n_high), slice(None, n_low - 1 if n_low else None, -1)
    n_low, n_high = (_n_special(distinct[part], counts[part], is_code) for part in inner)
    places = [*range(n_low), *range(len(distinct) - n_high, len(distinct))]
    return {float(distinct[place]): int(counts[place]) for place in places}


def _leading(distinct: Floats, is_code: IsCode) -> int:
    """Count the values at the start that are spelled as codes."""
    flags = [is_code(value) for value in distinct[:_MAX_CODES].tolist()]
    return [*flags, False].index(False)


def _n_special(distinct: Floats, counts: np.ndarray, is_code: IsCode) -> int:
    """Count the special values at the start of some that run inwards from one end."""
    n_codes = _leading(distinct, is_code)
    for n in range(min(n_codes or 1, len(distinct) - 2), 0, -1):
        gap, spread = abs(distinct[n] - distinct[n - 1]), abs(distinct[-1] - distinct[n])
        n_others, n_cells = len(distinct) - n, counts[:n].sum()
        is_repeated, is_far = n_cells >= _MIN_REPEATS, gap > _FAR * spread
        if not n_codes:
            return int(is_far and is_repeated and n_others >= _MIN_OTHERS and distinct[0] != 0)
        if is_far and (is_repeated or not 0 < abs(distinct[0]) < 10):
            return n
        # The steps of a scale, or of doses such as 1, 10 and 99, are no gap.
        near = slice(n, n + _MIN_OTHERS)
        step = np.abs(np.diff(distinct[near])).max()
        if distinct[n - 1] < 0 <= distinct[n]:  # Nothing else is negative.
            is_piled = counts[:n].max() >= _MIN_REPEATS * counts[near].max()
            stands_out = n_others >= _MIN_OTHERS and (is_piled or distinct[n] > 0)
            is_apart = stands_out or gap > (step if distinct[n] > 0 else 2 * step)
        else:
            is_apart = gap > max(2 * step, spread / 2)
        if is_apart and is_repeated and n_others > 2:
            return n
    return 0
