"""One user seed becomes an independent stream for each task, whichever thread runs it."""

import numpy as np

from crossgrain.core.arrays import Ints

Seed = int | np.random.Generator | np.random.RandomState | None


def seed_sequence(random_state: Seed) -> np.random.SeedSequence:
    """Return the root from which a fit spawns its streams; None takes fresh entropy."""
    if isinstance(random_state, np.random.Generator | np.random.RandomState):
        return np.random.SeedSequence(int.from_bytes(random_state.bytes(16)))
    return np.random.SeedSequence(random_state)


def spawn_generators(random_state: Seed, count: int) -> list[np.random.Generator]:
    """Return `count` independent generators. The first ones do not depend on `count`."""
    return [np.random.default_rng(child) for child in seed_sequence(random_state).spawn(count)]


def sample_rows(n_rows: int, limit: int, random_state: Seed) -> Ints:
    """Return every row's index or, past `limit`, a random sample of that many, in order."""
    if n_rows <= limit:
        return np.arange(n_rows)
    if isinstance(random_state, np.random.RandomState):
        random_state = spawn_generators(random_state, 1)[0]
    return np.sort(np.random.default_rng(random_state).choice(n_rows, limit, replace=False))
