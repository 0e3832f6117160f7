import numpy as np
import pytest
from scipy import signal, stats

from crossgrain.dependence.serial import Serial


def naive_excess(x, y, time, units, longest):
    """Σ ρx·ρy / n over the pairs of different rows of one unit, with a ρ for each lag."""
    x, y = stats.zscore(x), stats.zscore(y)
    step = np.empty(len(x))
    for unit in set(units):
        step[units == unit] = stats.rankdata(time[units == unit], "dense")
    lag = np.minimum(abs(step[:, None] - step), longest + 1)
    lag[(units[:, None] != units) | np.eye(len(x), dtype=bool)] = -1
    classes = [lag == k for k in set(lag[lag >= 0])]
    return sum(np.outer(x, x)[c].mean() * np.outer(y, y)[c].sum() for c in classes) / len(x)


def test_the_inflation_is_a_sum_over_pairs_of_rows():
    random = np.random.default_rng(0)
    time, units = random.integers(20, size=150) ** 2.0, random.geometric(0.3, 150)
    x, y = time / 100 + units / 2 + random.normal(size=(2, 150))
    none = np.zeros(150)
    in_time, in_units = naive_excess(x, y, time, none, 5), naive_excess(x, y, none, units, 1)
    in_panel = naive_excess(
        x, y, time, units, len({*zip(time, units, strict=True)}) // len({*units})
    )
    assert Serial(time).inflation(x, y) == pytest.approx(1 + in_time)
    assert Serial(units=units).inflation(x, y) == pytest.approx(1 + in_units)
    assert Serial(time, units).inflation(x, y) == pytest.approx(1 + in_time + in_panel)
    assert Serial().inflation(x, y) == Serial(time).inflation(x, none + 0.1) == 1


@pytest.mark.parametrize(
    ("persistence", "n_units", "most"), [(0, 1, 0.06), (0.8, 1, 0.06), (1, 1, 0.1), (1, 20, 0.1)]
)
def test_unrelated_series_keep_the_level_of_a_t_test(persistence, n_units, most):
    shocks = np.random.default_rng(1).normal(size=(100, n_units, 400 // n_units))
    series = signal.lfilter([1], [1, -persistence], shocks).reshape(100, 400)
    units, time = np.divmod(np.arange(400), 400 // n_units)
    serial = Serial(time * 1.0, units if n_units > 1 else None)
    freedom = np.maximum(400 / serial.inflation(series[:50], series[50:]) - 2, 1)
    r = np.corrcoef(series)[:50, 50:]
    rate = np.mean(2 * stats.t.sf(abs(r) * np.sqrt(freedom / (1 - r * r)), freedom) < 0.05)
    assert 0.005 < rate < most


def test_neighbours_stay_within_their_unit():
    serial = Serial(np.array([3.0, 1, 2, 5, 4, 9]), np.array([7, 7, 7, 2, 2, 4]))
    assert np.transpose(serial.neighbours()).tolist() == [[4, 3], [1, 2]]
