"""The solver against an independent check of its optimality conditions."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from benchmarks.sparse.problems import Shape
from crossgrain.sparse import solver
from crossgrain.sparse.families import FAMILIES, Multinomial
from tests.naive.sparse import kkt_violations

TALL, WIDE, PACKED = (200, 24), (30, 180), (120, 600)


LOSSES = tuple(FAMILIES)


def Problem(X, y, groups, loss="squared", **options):
    family, y = FAMILIES[loss].read(y, len(y))
    return solver.Problem(X, y, groups, family=family, **options)


def draw(loss, n_rows, n_columns, seed=0):
    """Return correlated columns with means and scales of their own, in scattered groups."""
    rng = np.random.default_rng(seed)
    X, y, _ = Shape(loss, n_rows, n_columns, 1, 0.3, 0.3).draw(seed)
    groups = np.unique(rng.integers(n_columns // 3 + 1, size=n_columns), return_inverse=True)[1]
    return X * rng.uniform(0.5, 2, n_columns) + rng.normal(0, 3, n_columns), y, groups


def scores(path, X, loss):
    """Return the linear predictors, of which only differences count for Cox and for classes."""
    own = path.linear_predictor(X - X[0] if loss == "cox" else X)
    return own - own.mean(axis=2, keepdims=True) if loss == "multinomial" else own


def solve_and_check(X, y, groups, l1_ratio=0.0, tol=1e-3, n_alphas=25, min_ratio=1e-2, **options):
    problem = Problem(X, y, groups, **options)
    path = problem.path(problem.alpha_grid(l1_ratio, n_alphas, min_ratio), l1_ratio, tol=tol)
    actual = kkt_violations(path, X, y, groups, l1_ratio=l1_ratio, **options)
    assert path.converged.all()
    assert np.all(actual <= 1.01 * path.violations + 0.01 * tol)
    assert actual.max() <= tol
    return path


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("size", [TALL, WIDE, PACKED])
@pytest.mark.parametrize("l1_ratio", [0.0, 0.4, 1.0])
@pytest.mark.parametrize("tol", [1e-3, 1e-8])
def test_meets_its_tolerance(loss, size, l1_ratio, tol):
    path = solve_and_check(*draw(loss, *size), l1_ratio, tol, loss=loss)
    assert not path.coefs[0].any()
    assert path.coefs[1].any()
    assert path.explained[0] == pytest.approx(0, abs=1e-8)
    assert (0.1 if loss == "cox" else 0.3) < path.explained[-1] < 1


@pytest.mark.parametrize("loss", ["logistic", "multinomial", "poisson"])
@pytest.mark.parametrize("tol", [1e-3, 1e-8])
def test_a_tall_path_takes_up_its_hessian_when_sweeps_grow_dear(loss, tol, monkeypatch):
    forms, build = [], solver.problem.state_of_rows
    monkeypatch.setattr(
        solver.problem, "state_of_rows", lambda *given: forms.append(given[-1]) or build(*given)
    )
    solve_and_check(*draw(loss, 9000, 120), tol=tol, loss=loss)
    assert not forms[0]
    assert forms[-1]


@settings(max_examples=120)
@given(
    loss=st.sampled_from(LOSSES),
    n_rows=st.integers(25, 80),
    n_columns=st.integers(2, 90),
    l1_ratio=st.sampled_from([0.0, 0.1, 0.9, 1.0]),
    n_alphas=st.sampled_from([2, 20]),
    seed=st.integers(0, 10**6),
)
def test_row_weights_group_weights_and_an_unpenalised_group(
    loss, n_rows, n_columns, l1_ratio, n_alphas, seed
):
    X, y, groups = draw(loss, n_rows, n_columns, seed)
    rng = np.random.default_rng(seed)
    X, groups = np.column_stack([X, rng.normal(size=n_rows)]), np.append(groups, groups.max() + 1)
    options = {
        "sample_weight": rng.exponential(size=n_rows) * (rng.random(n_rows) < 0.9),
        "group_weights": np.append(rng.uniform(0.2, 3, groups.max()), 0),
    }
    path = solve_and_check(X, y, groups, l1_ratio, 1e-5, n_alphas, loss=loss, **options)
    assert not path.coefs[0, :-1].any()
    assert path.coefs[0, -1].any()


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("l1_ratio", [0.0, 0.5, 1.0])
@pytest.mark.parametrize("size", [TALL, PACKED])
def test_alpha_max_is_where_the_first_group_enters(loss, l1_ratio, size):
    X, y, groups = draw(loss, *size)
    weights = (np.arange(groups.max() + 1) > 0).astype(float)
    problem = Problem(X, y, groups, loss=loss, group_weights=weights)
    alphas = problem.alpha_max(l1_ratio) * np.array([1.0001, 0.9999])
    above, below = problem.path(alphas, l1_ratio, tol=1e-7).coefs[:, groups > 0]
    assert not above.any()
    assert below.any()


@pytest.mark.parametrize("l1_ratio", [0.0, 0.5, 1.0])
class TestHardProblems:
    def test_many_classes_and_repeated_columns(self, l1_ratio):
        X, y, _ = Shape("multinomial", 300, 40, 5, 0.6, 0.2).draw(1)
        X, groups = np.column_stack([X, X[:, :20]]), np.arange(60) // 5
        path = solve_and_check(X, y, groups, l1_ratio, 1e-3, 100, 1e-4, loss="multinomial")
        assert path.n_iter.sum() < 20_000

    @pytest.mark.parametrize("group_size", [1, 3])
    def test_thirty_classes_in_close_pairs(self, l1_ratio, group_size):
        rng, y = np.random.default_rng(0), np.arange(300) % 30
        X = rng.normal(size=(300, 9)) + 3 * rng.normal(size=(15, 9))[y // 2]
        solve_and_check(X, y, np.arange(9) // group_size, l1_ratio, 1e-4, loss="multinomial")

    def test_wide_with_correlation_between_groups(self, l1_ratio):
        path = solve_and_check(*Shape("squared", 100, 2000, 10, 0.8, 0.4).draw(), l1_ratio)
        assert path.n_iter.max() < 500

    def test_smooth_spectra(self, l1_ratio):
        rng = np.random.default_rng(0)
        X = rng.normal(size=(60, 300)).cumsum(axis=1).cumsum(axis=1)
        X /= X.std(axis=0)
        y = X[:, 50] - X[:, 200] + 0.1 * rng.normal(size=60)
        path = solve_and_check(X, y, np.arange(300) // 10, l1_ratio, 1e-6, 60, 1e-4)
        assert path.n_iter.max() < 1000

    @pytest.mark.parametrize("loss", LOSSES)
    def test_whole_blocks_of_indicators(self, l1_ratio, loss):
        levels = np.random.default_rng(0).integers(5, size=(300, 6))
        X = np.eye(5)[levels].reshape(300, -1)
        y = (levels[:, 0] + levels[:, 1]) // 3 if loss != "logistic" else 1.0 * (levels[:, 0] > 2)
        if loss == "cox":
            y = np.column_stack([levels[:, 2] > 0, y + levels[:, 3]])
        solve_and_check(X, y, np.arange(30) // 5, l1_ratio, 1e-6, min_ratio=1e-4, loss=loss)

    def test_separable_classes_and_repeated_columns(self, l1_ratio):
        X = np.tile(np.random.default_rng(0).normal(size=(60, 10)), 2)
        y, groups = 1.0 * (X[:, 0] > 0), np.arange(20) // 2
        solve_and_check(X, y, groups, l1_ratio, min_ratio=1e-6, loss="logistic")

    @pytest.mark.parametrize("loss", LOSSES)
    def test_groups_wider_than_the_table_is_long(self, l1_ratio, loss):
        solve_and_check(*Shape(loss, 40, 300, 150, 0.5).draw(), l1_ratio, loss=loss)

    @pytest.mark.parametrize("loss", ["squared", "logistic"])
    @pytest.mark.parametrize("standardise", [True, False])
    def test_residential_building(self, data, l1_ratio, loss, standardise):
        table = pl.read_csv(data / "regression/residential_building.csv", infer_schema_length=None)
        X, y = table.drop("sale_price", "construction_cost").to_numpy(), table["sale_price"]
        X = X / X.std(axis=0) if standardise else X
        y = (y if loss == "squared" else y > y.median()).to_numpy().astype(float)
        groups = np.r_[np.arange(12), 12 + np.arange(95) % 19]
        solve_and_check(X, y, groups, l1_ratio, 1e-5, 50, 1e-4, loss=loss)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("size", [TALL, WIDE])
def test_orthonormalising_equals_solving_on_orthonormal_columns(loss, size):
    X, y, _ = draw(loss, *size)
    groups = np.arange(size[1]) % (size[1] // 3)
    Q = np.empty_like(X)
    for own in groups == np.unique(groups)[:, None]:
        Q[:, own] = np.linalg.qr(X[:, own] - X[:, own].mean(axis=0)).Q * np.sqrt(len(X))
    expected = solve_and_check(Q, y, groups, tol=1e-8, loss=loss)
    path = Problem(X, y, groups, loss=loss, orthonormalize=True).path(expected.alphas, tol=1e-8)
    assert_allclose(scores(path, X, loss), scores(expected, Q, loss), atol=1e-5)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("size", [TALL, WIDE])
@pytest.mark.parametrize("orthonormalize", [False, True])
class TestSameProblem:
    @pytest.fixture(autouse=True)
    def _draw(self, loss, size, orthonormalize):
        self.X, self.y, self.groups = draw(loss, *size)
        self.options = {"loss": loss, "orthonormalize": orthonormalize}
        self.alphas = self.problem().alpha_grid(0.0, 8, 0.05)

    def problem(self, rows=slice(None), **options):
        return Problem(self.X[rows], self.y[rows], self.groups, **self.options, **options)

    def assert_same(self, first, second):
        first, second = (problem.path(self.alphas, tol=1e-9) for problem in (first, second))
        assert_allclose(first.coefs, second.coefs, atol=1e-6)
        assert_allclose(first.intercepts, second.intercepts, atol=1e-5)
        assert_allclose(first.explained, second.explained, atol=1e-7)

    def test_weights_are_repeated_rows(self, loss):
        if loss == "cox":
            pytest.skip("Repeated events are ties, which Efron's rule tells from weights.")
        counts = np.arange(len(self.y)) % 3
        repeated = self.problem(np.repeat(np.arange(len(counts)), counts))
        self.assert_same(self.problem(sample_weight=7.0 * counts), repeated)

    @pytest.mark.parametrize("trap", ["none", "outlier", "rare level"])
    def test_a_fold_is_the_problem_of_its_rows(self, trap):
        if trap == "outlier":
            self.X[0, 0] = 1e9
        elif trap == "rare level":
            self.X[:, 0] = np.arange(len(self.y)) == 2
        weights = np.linspace(1, 2, len(self.y))
        fold = self.problem(sample_weight=weights).without(np.arange(6))
        direct = self.problem(slice(6, None), sample_weight=weights[6:])
        assert fold.alpha_max() == pytest.approx(direct.alpha_max())
        self.assert_same(fold, direct)

    def test_a_warm_start_goes_on_from_the_last_fit(self):
        whole = self.problem().path(self.alphas, tol=1e-9)
        start = self.problem().path(self.alphas[:5], tol=1e-9)
        rest = self.problem().path(self.alphas[4:], tol=1e-7, start=start)
        assert rest.n_iter[0] == 1
        assert_allclose(rest.coefs, whole.coefs[4:], atol=1e-4)


@pytest.mark.parametrize("size", [TALL, PACKED])
@pytest.mark.parametrize(
    ("x_scale", "y_scale"), [(1e-300, 1), (1e300, 1), (1, 1e300), (1e-20, 1e-20)]
)
def test_any_scale(size, x_scale, y_scale):
    X, y, groups = draw("squared", *size)
    expected = solve_and_check(X, y, groups, tol=1e-8)
    problem = Problem(X * x_scale, y * y_scale, groups)
    path = problem.path(problem.alpha_grid(0.0, 25, 1e-2), tol=1e-8)
    assert path.converged.all()
    assert_allclose(path.coefs * x_scale / y_scale, expected.coefs, atol=1e-5)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("size", [TALL, PACKED])
@pytest.mark.parametrize(("shift", "scale"), [(1e7, 1), (0, 1e-12), (0, 1e12)])
def test_the_columns_origin_and_unit_change_no_prediction(loss, size, shift, scale):
    X, y, groups = draw(loss, *size)
    expected = solve_and_check(X, y, groups, tol=1e-6, n_alphas=8, loss=loss)
    moved = X * scale + shift
    path = Problem(moved, y, groups, loss=loss).path(expected.alphas * scale, tol=1e-5)
    assert path.converged.all()
    assert_allclose(scores(path, moved, loss), scores(expected, X, loss), atol=2e-3)


@pytest.mark.parametrize("size", [TALL, WIDE, PACKED])
@pytest.mark.parametrize("orthonormalize", [False, True])
def test_constant_columns_get_no_coefficient(size, orthonormalize):
    X, y, groups = draw("squared", *size)
    X[:, groups == 0], X[:, -1] = 0.1, 1e9 / 3
    weights = (np.arange(groups.max() + 1) > 0).astype(float)
    problem = Problem(X, y, groups, group_weights=weights, orthonormalize=orthonormalize)
    path = problem.path(problem.alpha_grid(0.0, 10))
    assert path.converged.all()
    assert not path.coefs[:, np.ptp(X, axis=0) == 0].any()


def test_a_class_without_rows_is_never_predicted():
    X, y, groups = draw("multinomial", *TALL)
    path = solve_and_check(X, y, groups, loss="multinomial", tol=1e-8)
    padded = solver.Problem(X, y, groups, family=Multinomial(5)).path(path.alphas, tol=1e-8)
    assert padded.converged.all()
    assert_allclose(padded.coefs[..., :4], path.coefs, atol=1e-5)
    assert np.all(padded.linear_predictor(X).argmax(axis=2) < 4)


def test_threads_and_copies_of_one_problem_agree_exactly():
    problem = Problem(*draw("logistic", *PACKED), loss="logistic")
    alphas = problem.alpha_grid(0.0, 20)
    with ThreadPoolExecutor(2) as pool:
        paths = list(pool.map(problem.path, [alphas] * 3))
    copied = pickle.loads(pickle.dumps(problem)).path(alphas)
    for path in paths:
        assert_array_equal(path.coefs, copied.coefs)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("size", [TALL, PACKED])
def test_an_offset_in_the_whole_and_in_a_fold(loss, size):
    X, y, groups = draw(loss, *size)
    offset = np.random.default_rng(1).normal(2, 1, len(y))
    path = solve_and_check(X, y, groups, tol=1e-6, loss=loss, offset=offset)
    assert not path.coefs[0].any()
    fold = Problem(X, y, groups, loss=loss, offset=offset).without(np.arange(9)).path(path.alphas)
    assert kkt_violations(fold, X[9:], y[9:], groups, loss, offset=offset[9:]).max() <= 1e-3


@pytest.mark.parametrize("scale", [1e-9, 1e9])
@pytest.mark.parametrize("size", [TALL, PACKED])
def test_counts_of_any_size_with_a_long_tail(scale, size):
    X, y, groups = draw("poisson", *size)
    solve_and_check(X, y**3 * scale, groups, min_ratio=1e-4, loss="poisson")


def test_a_bare_quadratic_meets_each_groups_own_tolerance():
    rng = np.random.default_rng(0)
    X, sizes = rng.normal(size=(40, 60)).cumsum(axis=1), np.tile([1, 2, 7], 6)
    gram, linear, penalties = X.T @ X, X.T @ rng.normal(size=40), np.geomspace(0.01, 100, 18)
    coef = solver.minimise_quadratic(gram, linear, sizes, penalties, rng.normal(size=60), 1e-4)
    assert 0 < np.count_nonzero(coef) < 60
    for own, penalty in zip(np.split(np.arange(60), sizes.cumsum()[:-1]), penalties, strict=True):
        pull, norm = (linear - gram @ coef)[own] / penalty, np.linalg.norm(coef[own])
        assert np.linalg.norm(pull - coef[own] / (norm or 1)) <= 1e-4 + (norm == 0)
