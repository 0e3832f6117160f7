import numpy as np
import pytest
from scipy import signal, stats

from crossgrain.dependence.serial import Serial


def naive_excess(x, y, time, units, window):
    """Σ ρx·ρy / n over the pairs of different rows of one unit, with a ρ for each lag."""
    x, y = stats.zscore(x), stats.zscore(y)
    step = np.empty(len(x))
    for unit in set(units):
        step[units == unit] = stats.rankdata(time[units == unit], "dense")
    lag, pairs = abs(step[:, None] - step), (units[:, None] == units) & ~np.eye(len(x), dtype=bool)
    classes = [pairs * (lag == k) * share for k, share in enumerate(window)]
    classes = [c for c in (*classes, pairs - sum(classes)) if c.any()]
    return sum((x @ c @ x) * (y @ c @ y) / c.sum() for c in classes) / len(x)


def test_the_inflation_is_a_sum_over_pairs_of_rows():
    random = np.random.default_rng(0)
    time, units = random.integers(20, size=150) ** 2.0, random.geometric(0.3, 150)
    x, y = time / 100 + units / 2 + random.normal(size=(2, 150))
    none, lags = np.zeros(150), np.arange(11) / 11
    parzen = 2 * (1 - lags) ** 3 - np.maximum(1 - 2 * lags, 0) ** 3
    in_time = naive_excess(x, y, time, none, parzen)
    in_units = naive_excess(x, y, none, units, [1])
    longest = len({*zip(time, units, strict=True)}) // len({*units})
    in_panel = naive_excess(x, y, time, units, np.ones(longest + 1))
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


def test_a_season_is_not_found_in_random_walks():
    days = np.arange(2500.0)
    walks = np.random.default_rng(0).normal(size=(200, 2500)).cumsum(axis=1)
    season = np.sin(2 * np.pi * days / 365)
    squares = 2500 * np.corrcoef(season, walks)[0, 1:] ** 2
    assert (squares / Serial(days).inflation(season, walks)).max() < 10


def test_neighbours_stay_within_their_unit():
    serial = Serial(np.array([3.0, 1, 2, 5, 4, 9]), np.array([7, 7, 7, 2, 2, 4]))
    assert np.transpose(serial.neighbours()).tolist() == [[4, 3], [1, 2]]
