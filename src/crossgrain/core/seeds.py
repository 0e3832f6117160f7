"""One user seed becomes an independent stream for each task, whichever thread runs it."""

import numpy as np

Seed = int | np.random.Generator | np.random.RandomState | None


def seed_sequence(random_state: Seed) -> np.random.SeedSequence:
    """Return the root from which a fit spawns its streams; None takes fresh entropy."""
    if isinstance(random_state, np.random.Generator | np.random.RandomState):
        return np.random.SeedSequence(int.from_bytes(random_state.bytes(16)))
    return np.random.SeedSequence(random_state)


def spawn_generators(random_state: Seed, count: int) -> list[np.random.Generator]:
    """Return `count` independent generators. The first ones do not depend on `count`."""
    return [np.random.default_rng(child) for child in seed_sequence(random_state).spawn(count)]
