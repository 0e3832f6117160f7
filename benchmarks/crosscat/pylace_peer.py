"""Runs in pylace's environment: `pylace_peer.py TASK TABLE.npz SECONDS TRANSITIONS RESULT`."""

import pickle
import sys
import time
from pathlib import Path

import lace
import numpy as np
import polars as pl

N_STATES = 8


def as_frame(cells, n_levels):
    columns = {"ID": [str(row) for row in range(len(cells))]}
    for index, column in enumerate(cells.T.tolist()):
        columns[f"x{index}"] = [None if v != v else as_value(v, n_levels[index]) for v in column]
    return pl.DataFrame(columns)


def as_value(cell, n_levels):
    return f"level{int(cell)}" if n_levels else float(cell)


def recover(table, seconds, transitions):
    """Run single chains, and return each one's views over time."""
    frame, chains = as_frame(table["cells"], table["n_levels"]), []
    for seed in range(int(table["n_chains"])):
        start, trace = time.process_time(), []
        engine = lace.Engine.from_df(frame, n_states=1, rng_seed=seed)
        while time.process_time() - start < seconds:
            engine.update(2, transitions=transitions, quiet=True)
            trace.append((time.process_time() - start, engine.column_assignment(0)))
        chains.append(trace)
    return chains


def fit(table, seconds, transitions):
    frame = as_frame(table["cells"], table["n_levels"])
    start = time.process_time()
    engine = lace.Engine.from_df(frame, n_states=N_STATES, rng_seed=0)
    while time.process_time() - start < seconds:
        engine.update(5, transitions=transitions, quiet=True)
    return engine, frame, time.process_time() - start


def held_out(table, seconds, transitions):
    """Return the time, and the guess and log density of each hidden cell."""
    engine, frame, spent = fit(table, seconds, transitions)
    guesses, densities = [], []
    for row, column, truth in table["hidden"].tolist():
        row, name, n_levels = int(row), f"x{int(column)}", table["n_levels"][int(column)]
        given = {k: v for k, v in frame.row(row, named=True).items() if v is not None and k != "ID"}
        guess = engine.predict(name, given, with_uncertainty=False)
        guesses.append(float(guess.removeprefix("level")) if n_levels else guess)
        densities.append(engine.logp(pl.Series(name, [as_value(truth, n_levels)]), given))
    return spent, guesses, densities


def queries(table, seconds, transitions):
    """Return the least time of each query."""
    engine, frame, _ = fit(table, seconds, transitions)
    names, rows = frame.columns[1:], frame["ID"].to_list()
    new = as_frame(table["new"], table["n_levels"]).drop("ID")
    pairs = [(a, b) for index, a in enumerate(names) for b in names[:index]]
    calls = {
        "log density": lambda: engine.logp(new),
        "sample": lambda: engine.simulate(names, n=len(new)),
        "impute": lambda: [engine.impute(name, with_uncertainty=False) for name in names],
        "surprisal": lambda: [engine.surprisal(name) for name in names],
        "mutual information": lambda: engine.mi(pairs),
        "row similarity": lambda: engine.rowsim(
            [(a, b) for a in rows[:300] for b in rows[:300]], ["x0"]
        ),
        "same view": lambda: engine.depprob(pairs),
    }
    return {name: min(timed(call) for _ in range(2)) for name, call in calls.items()}


def timed(call):
    start = time.process_time()
    call()
    return time.process_time() - start


if __name__ == "__main__":
    task, path, limit, preset, result = sys.argv[1:]
    run = {"recover": recover, "held_out": held_out, "queries": queries}[task]
    outcome = run(dict(np.load(path)), float(limit), None if preset == "default" else preset)
    Path(result).write_bytes(pickle.dumps(outcome))
