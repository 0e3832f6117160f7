"""The regression problems on which the solver is timed."""

from typing import NamedTuple

import numpy as np


class Shape(NamedTuple):
    """Gaussian columns, correlated `within` a group and `between` groups."""

    loss: str
    n_rows: int
    n_columns: int
    group_size: int
    within: float
    between: float = 0.0

    def __str__(self) -> str:
        between = f" ({self.between} between)" if self.between else ""
        size = f"{self.n_rows:,} × {self.n_columns:,}"
        return f"{self.loss}, {size}, groups of {self.group_size}, {self.within}{between}"

    def draw(self, seed: int = 0) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return X, y and the groups. Ten groups carry a signal of variance 3."""
        rng = np.random.default_rng(seed)
        groups = np.arange(self.n_columns) // self.group_size
        X = rng.standard_normal((self.n_rows, self.n_columns))
        X *= np.sqrt(1 - self.within)
        shared = np.sqrt(self.within - self.between) * rng.standard_normal(
            (self.n_rows, groups[-1] + 1)
        )
        shared += np.sqrt(self.between) * rng.standard_normal((self.n_rows, 1))
        for offset in range(self.group_size):
            X[:, offset :: self.group_size] += shared
        used = np.isin(groups, rng.permutation(groups[-1] + 1)[:10])
        n_outputs = 4 if self.loss == "multinomial" else 1
        signal = X[:, used] @ rng.standard_normal((used.sum(), n_outputs))
        signal *= np.sqrt(3) / signal.std(axis=0)
        if self.loss == "squared":
            return X, signal[:, 0] + rng.standard_normal(self.n_rows), groups
        if self.loss == "logistic":
            return X, 1.0 * (signal[:, 0] + rng.logistic(size=self.n_rows) > 0), groups
        if self.loss == "poisson":
            return X, 1.0 * rng.poisson(np.exp(signal[:, 0] / 2)), groups
        if self.loss == "cox":
            # Rounding makes ties, and a third of the rows are censored.
            event, end = rng.exponential(np.exp(-signal[:, 0])), rng.exponential(3, self.n_rows)
            return X, np.column_stack([event < end, np.minimum(event, end).round(2)]), groups
        return X, np.argmax(signal + rng.gumbel(size=signal.shape), axis=1), groups


STANDARD = [
    Shape("squared", 1_000, 500, 5, 0.8),
    Shape("squared", 1_000, 500, 5, 0.8, 0.4),
    Shape("squared", 500, 10_000, 10, 0.8),
    Shape("squared", 500, 10_000, 10, 0.8, 0.4),
    Shape("squared", 50_000, 300, 10, 0.9),
    Shape("logistic", 1_000, 500, 5, 0.8),
    Shape("logistic", 500, 10_000, 10, 0.8),
    Shape("logistic", 50_000, 300, 10, 0.9),
    Shape("squared", 150, 1_200, 6, 0.5),
    Shape("squared", 800, 4_000, 2, 0.6),
    Shape("squared", 400, 3_000, 30, 0.7),
    Shape("squared", 600, 240, 8, 0.6, 0.2),
    Shape("logistic", 250, 1_500, 15, 0.4),
    Shape("logistic", 6_000, 400, 8, 0.4, 0.1),
    Shape("logistic", 350, 4_000, 1, 0.0),
    Shape("multinomial", 600, 120, 3, 0.5),
]
# Shapes that were first run after the solver's constants were set. Never tune to these.
UNSEEN = [
    Shape("squared", 300, 2_400, 4, 0.7),
    Shape("squared", 3_000, 600, 6, 0.5, 0.1),
    Shape("logistic", 450, 1_800, 9, 0.6),
    Shape("logistic", 15_000, 240, 6, 0.7),
]
COUNTS_AND_SURVIVAL = [
    Shape(loss, *shape)
    for loss in ("poisson", "cox")
    for shape in [
        (1_000, 500, 5, 0.8),
        (400, 3_000, 10, 0.6),
        (20_000, 100, 4, 0.5, 0.1),
        (2_000, 60, 1, 0.0),
    ]
]
LARGEST = Shape("squared", 1_000, 100_000, 10, 0.8)
