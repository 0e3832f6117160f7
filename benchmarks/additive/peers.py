"""The peers' held-out losses and CPU seconds, kept on disk because EBM takes minutes."""

import json
import pickle
import tempfile
import time
from pathlib import Path

import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

from benchmarks.additive.tables import Task, load
from benchmarks.harness import CACHE, run_peer


def boosting(task: Task) -> tuple[float, float]:
    both = pd.concat([task.X, task.X_test])
    both = both.astype(dict.fromkeys(both.select_dtypes(exclude="number"), "category"))
    X, X_test = both[: len(task.y)], both[len(task.y) :]
    kind = HistGradientBoostingClassifier if task.has_classes else HistGradientBoostingRegressor
    model = kind(
        learning_rate=0.05,
        max_leaf_nodes=15,
        max_iter=1000,
        early_stopping=True,
        n_iter_no_change=30,
        random_state=0,
    )
    start = time.process_time()
    model.fit(X, task.y)
    seconds = time.process_time() - start
    return task.loss((model.predict_proba if task.has_classes else model.predict)(X_test)), seconds


def ebm(task: Task) -> tuple[float, float]:
    return _in_environment("ebm", task)


def release(task: Task) -> tuple[float, float]:
    """The linear model of the first release."""
    return _in_environment("release", task)


def _in_environment(peer: str, task: Task) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "task"
        plain = task.X.to_dict("list"), task.y.tolist(), task.X_test.to_dict("list")
        file.write_bytes(pickle.dumps(plain))
        predictions, seconds = run_peer(peer, Path(__file__).with_name("run_peer.py"), peer, file)
    return task.loss(pd.DataFrame(predictions).to_numpy().squeeze()), seconds


def cached(peer, name: str, seed: int = 0) -> tuple[float, float]:
    file = CACHE / "additive" / f"{peer.__name__} {name} {seed}.json"
    if not file.exists():
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(peer(load(name, seed))))
    return tuple(json.loads(file.read_text()))
