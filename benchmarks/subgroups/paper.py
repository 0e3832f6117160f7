"""Tables 1 and 2 of the paper, and the Brier score, on its synthetic years.

python -m benchmarks.subgroups.paper [YEARS]

A year has 52 weeks of 7 days. One interval of 2 to 8 weeks has a rate drawn from U(0, 1), and all
other days the known rate p. Each measure picks one of the 336 intervals. Its prediction for a fresh
year is q̃ inside that interval and p outside.
"""

import sys

import numpy as np

from benchmarks.harness import print_table
from crossgrain.subgroups.measures import MEASURES, make_measure, own_probability, score_counts

WEEKS, DAYS = 52, 7
STARTS, STOPS = np.array([(a, a + n) for n in range(2, 9) for a in range(WEEKS - n + 1)]).T
INSIDE = (STARTS[:, None] <= np.arange(WEEKS)) & (np.arange(WEEKS) < STOPS[:, None])
FIGURES = ("Table 1: F-score", "Table 2: log loss per day", "Brier score per day")


def simulate(p: float, n_years: int, generator: np.random.Generator) -> dict[str, np.ndarray]:
    """Each measure's mean F-score, and its expected log loss and Brier score on a fresh year."""
    truth = INSIDE[generator.integers(len(INSIDE), size=n_years)]
    rates = np.where(truth, generator.random((n_years, 1)), p)
    days = DAYS * (STOPS - STARTS)
    hits = (generator.binomial(DAYS, rates) @ INSIDE.T.astype(float)).astype(int)

    # An interval's score depends only on its days and hits, so each such pair is scored once.
    all_days, all_hits = np.indices((days.max() + 1,) * 2).reshape(2, -1)
    observed = np.maximum(np.c_[all_hits, all_days - all_hits], 0).astype(float)
    expected = observed.sum(axis=1, keepdims=True) * [p, 1 - p]
    pairs, results = days * (days.max() + 1) + hits, {}
    for name in MEASURES:
        measure = make_measure(name, 1.0, 0.5, n_classes=2)
        best = score_counts(measure, observed, expected)[pairs].argmax(axis=1)
        chosen, found = pairs[np.arange(n_years), best], INSIDE[best]
        own = own_probability(measure, observed, expected)
        averaged = own * (all_hits + 1) / (all_days + 2) + (1 - own) * p
        q = np.where(found, averaged[chosen, None], p)
        f_score = 2 * (found & truth).sum(axis=1) / (found.sum(axis=1) + truth.sum(axis=1))
        log_loss = -(rates * np.log(q) + (1 - rates) * np.log(1 - q))
        brier = 2 * (rates * (1 - q) ** 2 + (1 - rates) * q**2)
        results[name] = np.array([f_score.mean(), log_loss.mean(), brier.mean()])
    return results


def main(n_years: int = 200_000) -> None:
    generator, means = np.random.default_rng(0), {}
    for p in (0.1, 0.2, 0.3, 0.4, 0.5):
        batches = [simulate(p, 2000, generator) for _ in range(max(1, n_years // 2000))]
        means[p] = {name: np.mean([batch[name] for batch in batches], axis=0) for name in MEASURES}
    for index, title in enumerate(FIGURES):
        digits = 4 if index else 3
        rows = [
            {"p": p} | {name: f"{figures[index]:.{digits}f}" for name, figures in results.items()}
            for p, results in means.items()
        ]
        print_table(title, rows)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
