"""Generated tables whose groups of columns are known."""

import numpy as np
import polars as pl
from scipy.signal import lfilter

from crossgrain.core.arrays import Floats, Ints


def blocks(
    n_blocks: int, seed: int, n_rows: int = 300, n_single: int = 30, missing: float = 0.1
) -> tuple[Floats, Ints]:
    """Blocks of 2 to 8 columns, each with one factor, shuffled among independent columns."""
    random = np.random.default_rng(seed)
    labels = np.repeat(np.arange(n_blocks), random.integers(2, 9, n_blocks))
    loadings = np.concatenate([random.uniform(0.7, 0.95, len(labels)), np.zeros(n_single)])
    labels = np.concatenate([labels, n_blocks + np.arange(n_single)])
    X = random.normal(size=(n_rows, labels.max() + 1))[:, labels] * loadings
    X += random.normal(size=X.shape) * np.sqrt(1 - loadings**2)
    X[random.random(X.shape) < missing] = np.nan
    order = random.permutation(len(labels))
    return X[:, order], labels[order]


def faint(seed: int) -> tuple[Floats, Ints]:
    """Five blocks, and a background that makes all columns correlate at 0.15 or more."""
    X, labels = blocks(5, seed, n_rows=3000)
    return X + 0.42 * np.random.default_rng([seed, 1]).normal(size=(len(X), 1)), labels


def questionnaire(seed: int, n_rows: int = 1000, between: float = 0.35) -> tuple[Floats, Ints]:
    """Five scales of five items, answered from 1 to 5. The scales correlate at `between`."""
    random = np.random.default_rng(seed)
    labels = np.repeat(np.arange(5), 5)
    traits = np.sqrt(between) * random.normal(size=(n_rows, 1))
    traits = traits + np.sqrt(1 - between) * random.normal(size=(n_rows, 5))
    loadings = random.uniform(0.55, 0.85, 25) * random.choice([-1, 1], 25)
    answers = traits[:, labels] * loadings
    answers += random.normal(size=answers.shape) * np.sqrt(1 - loadings**2)
    return 1.0 + np.digitize(answers, [-1.3, -0.5, 0.3, 1.1]), labels


def curves(
    seed: int, n_rows: int = 600, n_groups: int = 8, n_single: int = 20
) -> tuple[Floats, Ints]:
    """Groups of five uncorrelated curves of one hidden variable, and independent columns."""
    random = np.random.default_rng(seed)
    hidden = random.uniform(-1, 1, (n_rows, n_groups, 1))
    degrees = np.arange(1, 6)
    shapes = np.polynomial.legendre.legvander(hidden[..., 0], 5)[..., 1:] * np.sqrt(2 * degrees + 1)
    X = np.hstack([shapes.reshape(n_rows, -1), random.normal(size=(n_rows, n_single))])
    labels = np.concatenate([np.repeat(np.arange(n_groups), 5), n_groups + np.arange(n_single)])
    return X + 0.2 * random.normal(size=X.shape), labels


def noise(seed: int, n_rows: int, n_columns: int) -> Floats:
    """Independent columns: normal, skewed, heavy-tailed, flags and counts, with missing cells."""
    random = np.random.default_rng(seed)
    draws = (
        random.standard_normal,
        lambda size: random.lognormal(0, 1.5, size),
        lambda size: random.standard_t(2, size),
        lambda size: random.random(size) < 0.3,
        lambda size: random.poisson(1, size),
    )
    X = np.column_stack([draws[column % len(draws)](n_rows) for column in range(n_columns)])
    X[random.random(X.shape) < 0.1] = np.nan
    return X


# The persistence of each kind of serial table, and its number of units.
SERIAL = {
    "AR(0.8)": (0.8, 1),
    "random walks": (1, 1),
    "a panel of walks": (1, 25),
    "clustered rows": (0, 25),
}


def serial(kind: str, seed: int, n_rows: int = 400) -> pl.DataFrame:
    """Five unrelated columns whose rows are not independent, and their day or unit, or both."""
    random, (persistence, n_units) = np.random.default_rng(seed), SERIAL[kind]
    shocks = random.normal(size=(5, n_units, n_rows // n_units))
    X = lfilter([1], [1, -persistence], shocks) + random.normal(size=(5, n_units, 1))
    unit, step = np.divmod(np.arange(n_rows), n_rows // n_units)
    columns = {f"x{index}": line.ravel() for index, line in enumerate(X)}
    if persistence:
        columns["day"] = np.datetime64("2020-01-01") + step
    if n_units > 1:
        columns["patient_id"] = np.char.add("P", unit.astype(str))
    return pl.DataFrame(columns)
