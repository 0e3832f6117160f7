"""The joint model's algebra against textbook formulas, and its checks of loaded state."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import crossgrain as cg
from crossgrain.crosscat.model.kernels import add_logistics, find_quantiles, padded
from crossgrain.crosscat.model.mixture import Ellipsoids, Mixture, Rows, Tables, memberships_of
from tests.fixtures.models import small_table

STARTS = np.array([0, 1, 4, 5, 7, 8])


@pytest.fixture
def case():
    """Two clusters over five columns, of which two have several coordinates; and gappy rows."""
    random = np.random.default_rng(0)
    roots = random.normal(size=(2, 8, 12))
    shape = Ellipsoids(
        np.arange(5), STARTS, np.arange(8), random.normal(size=(2, 8)), roots @ roots.mT, 7.0, None
    )
    gaps = np.repeat(random.random((30, 5)) < 0.35, 2, axis=0).repeat(np.diff(STARTS), axis=1)
    gaps[0], gaps[-1] = True, False
    return shape, np.where(gaps, np.nan, random.normal(size=gaps.shape))


def conditional(mean, covariance, row, wanted):
    given = ~np.isnan(row) & ~wanted
    slopes = covariance[np.ix_(wanted, given)] @ np.linalg.inv(covariance[np.ix_(given, given)])
    left = covariance[np.ix_(wanted, wanted)] - slopes @ covariance[np.ix_(given, wanted)]
    return mean[wanted] + slopes @ (row - mean)[given], left


def test_each_column_is_conditioned_on_the_other_known_ones(case):
    shape, points = case
    weights = np.random.default_rng(1).random((2, len(points)))
    found = shape.condition(points, leave_out=True, weights=weights)
    of_gaps = shape.condition(points)
    np.testing.assert_array_equal(of_gaps.means, found.means[:, found.places[np.isnan(points)]])
    owners = np.repeat(np.arange(5), np.diff(STARTS))
    for k, covariance in enumerate(np.linalg.inv(shape.precisions)):
        total = np.zeros((8, 8))
        for index, row in enumerate(points):
            for own in owners == np.arange(5)[:, None]:
                mean, left = conditional(shape.means[k], covariance, row, own)
                places = found.places[index, own]
                np.testing.assert_allclose(found.means[k, places], mean, atol=1e-6)
                np.testing.assert_allclose(found.variances[k, places], left.diagonal(), rtol=1e-6)
            gaps = np.isnan(row)
            left = conditional(shape.means[k], covariance, row, gaps)[1]
            total[np.ix_(gaps, gaps)] += weights[k, index] * left
        np.testing.assert_allclose(found.covariances[k], total, atol=1e-9)


def test_a_mixture_has_the_density_of_its_students_and_tables(case):
    shape, points = case
    ratios = np.array([[1.5, 0.5, 1], [0.25, 1.75, 1]])
    tables, weights = Tables.of([5], [np.arange(3)], ratios), np.array([0.3, 0.7])
    bins = np.tile(np.arange(len(points)) % 3 - 1, (6, 1))
    mixture = Mixture(weights, weights, tables, shape, np.arange(6), np.ones(6))
    found = mixture.condition(Rows(bins, points.T), np.arange(len(points)))
    for index, row in enumerate(points):
        known, chances = ~np.isnan(row), weights * ratios[:, bins[5, index]]
        for k, covariance in enumerate(np.linalg.inv(shape.precisions) if known.any() else []):
            own = stats.multivariate_t(shape.means[k, known], covariance[np.ix_(known, known)], 7)
            chances[k] *= own.pdf(row[known])
        assert found.log_density[index] == pytest.approx(np.log(chances.sum()), abs=1e-5)
        np.testing.assert_allclose(found.memberships[:, index], chances / chances.sum(), atol=1e-5)


@pytest.mark.parametrize("mean", [-9.0, 0.3, 9.0])
def test_both_far_tails_of_a_forecast_keep_their_digits(mean):
    edges, truth = np.linspace(-6, 6, 25), stats.logistic(mean, 0.5 * np.sqrt(3) / np.pi)
    ends = np.r_[-np.inf, edges, np.inf]
    expected = np.where(ends[1:] < mean, np.diff(truth.cdf(ends)), -np.diff(truth.sf(ends)))
    found, work = np.zeros((1, 32), "f4"), np.empty((3, 48), "f4")
    parts = np.array([[[0.25]], [[mean]], [[0.5]]], "f4")
    add_logistics(padded(np.r_[ends, [np.inf] * 6]), parts, padded(np.ones(26)), found, work)
    np.testing.assert_allclose(found[0], padded(expected / 4), rtol=1e-3, atol=1e-17)


def test_a_cells_density_is_its_rows_over_that_of_the_rest(case):
    shape, points = replace(case[0], columns=np.arange(8), starts=np.arange(9)), case[1]
    weights, tables = np.array([0.3, 0.7]), Tables.of([], [], np.ones((2, 1)))
    mixture = Mixture(weights, weights, tables, shape, np.arange(8), np.ones(8))

    def given(points):
        return mixture.condition(Rows(np.zeros((8, 60), int), points.T), np.arange(60), True)

    found = shape.cell_densities(whole := given(points))
    for column, is_own in enumerate(np.eye(8, dtype=bool)):
        drop = whole.log_density - given(np.where(is_own, np.nan, points)).log_density
        known = ~np.isnan(points[:, column])
        np.testing.assert_allclose(found[known, column], np.exp(drop[known]), rtol=0.01)


def test_memberships_are_counted_by_slot():
    random = np.random.default_rng(0)
    ratios, priors = random.uniform(0.1, 3, (19, 7)), random.normal(size=(19, 1))
    tables = Tables.of([2, 0], [np.array([0, 1, 2, 6]), np.array([3, 4, 5, 6])], ratios)
    bins, chosen = random.integers(-1, 3, (3, 50)), np.arange(0, 50, 2)
    slots = np.array([tables.slots_of[column][bins[column, chosen]] for column in (2, 0)])
    odds = np.exp(priors) * ratios[:, slots].prod(axis=1)
    found, log_densities = memberships_of(tables.logs, bins, chosen, priors)
    np.testing.assert_allclose(found, odds / odds.sum(axis=0), rtol=1e-5)
    np.testing.assert_allclose(log_densities, np.log(odds.sum(axis=0)), atol=1e-5)
    memberships_of(tables.logs, bins, chosen, priors, counts := np.zeros((7, 32), "f4"))
    expected = (slots[:, None] == np.arange(7)[:, None]).sum(axis=0) @ found.T
    np.testing.assert_allclose(counts[:, :19], expected, rtol=1e-5)


def test_quantiles_invert_the_cumulative_chances():
    chances = np.random.default_rng(0).dirichlet(np.ones(9), 20).astype("f4")
    levels, bins = np.tile([0.01, 0.5, 0.99], (20, 1)), np.empty((20, 3), np.int64)
    find_quantiles(chances, 9, fractions := levels.copy(), bins)
    for own, level, found in zip(chances, levels, bins + fractions, strict=True):
        expected = np.interp(level, np.r_[0, own.cumsum()], np.arange(10))
        np.testing.assert_allclose(found, expected, atol=1e-4)


def first_mixture(joint, **changes):
    index, old = next((i, m) for i, m in enumerate(joint.mixtures) if len(m.tables.columns) > 1)
    tables = replace(
        old.tables, **{k: change(getattr(old.tables, k)) for k, change in changes.items()}
    )
    mixtures = (*joint.mixtures[:index], replace(old, tables=tables), *joint.mixtures[index + 1 :])
    return replace(joint, mixtures=mixtures)


@pytest.mark.parametrize(
    "damage",
    [
        lambda joint: first_mixture(joint, slots=lambda slots: slots + 10_000),
        lambda joint: first_mixture(joint, columns=lambda columns: columns + 50),
        lambda joint: first_mixture(joint, ratios=lambda ratios: ratios[:1].repeat(99, axis=0)),
        lambda joint: replace(joint, scales=joint.scales[::-1]),
        lambda joint: replace(joint, states=(joint.states[0][:0],) * len(joint.states)),
        lambda joint: replace(joint, tails=joint.tails[1:]),
        lambda joint: replace(joint, leaves=replace(joint.leaves, bins=joint.leaves.bins + 999)),
    ],
)
def test_a_damaged_model_is_refused(damage, tmp_path):
    model = cg.CrossCat(n_chains=2, n_sweeps=4, n_jobs=1).fit(small_table()[0])
    model.joint_ = damage(model.joint_)
    cg.save(model, path := tmp_path / "model.crossgrain")
    with pytest.raises(cg.InputError, match="does not fit"):
        cg.load(path)
