"""The solver's objective beside skglm's, and group LARS's df beside a simulation."""

import tempfile
from pathlib import Path

import numpy as np

from benchmarks.harness import print_table, run_peer
from benchmarks.sparse.problems import Shape
from crossgrain import group_lasso_path
from crossgrain.sparse.lars import group_lars_path

SHAPES = [
    Shape("squared", 300, 100, 5, 0.8),
    Shape("squared", 100, 400, 10, 0.6, 0.3),
    Shape("logistic", 300, 100, 5, 0.8),
    Shape("logistic", 100, 400, 10, 0.6, 0.3),
]


def objective(X, y, groups, loss, alpha, coef, intercept):
    predictor = X @ coef + intercept
    if loss == "squared":
        losses = (y - predictor) ** 2 / 2
    else:
        losses = np.logaddexp(0, predictor) - y * predictor
    norms = np.sqrt(np.bincount(groups) * np.bincount(groups, np.square(coef)))
    return losses.mean() + alpha * norms.sum()


def compare_with_skglm(shape):
    X, y, groups = shape.draw()
    path = group_lasso_path(X, y, groups, loss=shape.loss, n_alphas=5, min_ratio=0.02, tol=1e-8)
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "problem.npz"
        np.savez(file, X=X, y=y, groups=groups, alphas=path.alphas)
        script = Path(__file__).with_name("run_skglm.py")
        fits = run_peer("skglm", script, file, shape.loss, timeout=120)
    gaps = [
        objective(X, y, groups, shape.loss, alpha, *ours)
        / objective(X, y, groups, shape.loss, alpha, *theirs)
        - 1
        for alpha, theirs, *ours in zip(path.alphas, fits, path.coefs, path.intercepts, strict=True)
    ]
    assert np.abs(gaps).max() < 1e-8, f"skglm finds another objective on {shape}: {gaps}"
    return {"problem": shape, "largest relative difference": float(np.abs(gaps).max())}


def simulate_df(n_draws):
    """Compare each step's mean df with Σ cov(fitted, y), for unit noise and orthonormal X."""
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(6), [1, 2, 3, 3, 4, 5])
    X = rng.normal(size=(40, len(groups)))
    X = np.linalg.qr(X - X.mean(axis=0)).Q
    mean = X @ np.array([3.0, 0, 2, 0, 1, 0])[groups]
    formula, simulated = np.empty((2, n_draws, 6))
    for draw, noise in enumerate(rng.normal(size=(n_draws, len(X)))):
        path = group_lars_path(X, mean + noise, groups)
        formula[draw], simulated[draw] = path.df[1:], noise @ (X @ path.coefs[1:].T - mean[:, None])
    errors = (formula - simulated).std(axis=0) / np.sqrt(n_draws)
    return [
        {"step": step, "formula": ours, "simulated": truth, "standard error": error}
        for step, ours, truth, error in zip(
            range(1, 7), formula.mean(axis=0), simulated.mean(axis=0), errors, strict=True
        )
    ]


def main() -> None:
    print_table("Degrees of freedom of group LARS", simulate_df(10_000))
    print_table("The objective beside skglm's", [compare_with_skglm(shape) for shape in SHAPES])


if __name__ == "__main__":
    main()
