"""A Dask cluster gives exactly the local results, even if it loses a worker."""

import os
import time
from contextlib import nullcontext

import numpy as np
import pytest
from distributed import Client, LocalCluster
from joblib import parallel_config

import crossgrain as cg
from benchmarks.tables import customers, factors
from crossgrain.cli import main
from crossgrain.core import progress
from crossgrain.core.workers import Workers


@pytest.fixture
def client():
    settings = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, **settings) as cluster, Client(cluster) as client:
        yield client


def tasks_run(client):
    return client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks)


def kill_a_worker(client):
    address, pid = next(iter(client.run(os.getpid).items()))
    os.kill(pid, 9)
    return address


def subgroups():
    X, y = factors(40_000, 10)
    found = cg.SubgroupDiscovery().fit(X, y, sample_weight=1 + np.arange(len(y)) % 3)
    return [(s.description, s.score, s.p_value) for s in found.subgroups_]


def crosscat():
    model = cg.CrossCat(n_sweeps=20).fit(factors(2000, 20)[0])
    return model.dependence_probability(kind="same_view").tolist()


def graph():
    return cg.ColumnGraph().fit(factors(2000, 60)[0]).strengths_.tolist()


def additive():
    X, y = factors(10_000, 10)
    return cg.AdditiveRegressor(None, cv=2).fit(X, y).predict(X).tolist()


def imputer():
    X = factors(17_000, 6)[0]
    return cg.Imputer().fit(X[:300]).transform(np.where(X > 1.5, np.nan, X)).tolist()


def folds():
    X, y = factors(5000, 60)
    model = cg.LogisticGroupLassoCV(np.arange(60) // 5).fit(X, y > 0)
    return model.coef_.tolist(), model.cv_.predictions.tolist()


def test_each_engine_runs_on_the_cluster_with_the_local_result(client):
    for engine in (subgroups, crosscat, graph, folds, additive, imputer):
        before = tasks_run(client)
        with parallel_config(backend="dask"):
            remote = engine()
        assert tasks_run(client) > before, engine.__name__
        assert remote == engine(), engine.__name__


def test_losing_a_worker_changes_nothing(client):
    killed = []

    def listener(name, total):
        return nullcontext(lambda: killed or killed.append(kill_a_worker(client)))

    with parallel_config(backend="dask"), progress.listening(listener):
        remote = crosscat()
    assert killed[0] not in client.scheduler_info()["workers"]
    assert remote == crosscat()


class Table:
    """Counts how often it has arrived in this process."""

    arrivals = 0

    def __init__(self):
        self.cells = np.arange(1_000_000)

    def __setstate__(self, state):
        Table.arrivals += 1
        self.__dict__.update(state)


def read_cell(table, index):
    time.sleep(0.02)  # Leaves work for the other worker.
    return os.getpid(), Table.arrivals, table.cells[index]


def test_the_table_does_not_travel_with_each_task(client):
    client.amm.stop()  # At a random moment, it may drop a copy that an idle worker holds.
    results = []
    with parallel_config(backend="dask"), Workers(Table(), -1) as workers:
        for _ in range(5):
            results += workers.map(read_cell, range(8))
    assert {(pid, count) for pid, count, _ in results} == {
        (pid, 1) for pid in client.run(os.getpid).values()
    }


def test_a_round_outlives_all_of_its_workers(client):
    alive = list(client.run(os.getpid).values())

    def kill_all():
        while alive:
            os.kill(alive.pop(), 9)

    with parallel_config(backend="dask"), Workers(Table(), -1) as workers:
        results = workers.map(read_cell, range(20), kill_all) + workers.map(read_cell, range(20))
    assert [cell for _, _, cell in results] == 2 * list(range(20))


def test_one_worker_left_is_enough(client):
    with parallel_config(backend="dask"), Workers(Table(), -1) as workers:
        workers.map(read_cell, range(4))
        client.retire_workers(list(client.nthreads())[:1], close_workers=True)
        assert [cell for _, _, cell in workers.map(read_cell, range(4))] == [0, 1, 2, 3]


def test_the_command_line_takes_a_scheduler(client, tmp_path, capsys):
    customers(12_000).write_csv(tmp_path / "customers.csv")
    command = ["select", str(tmp_path / "customers.csv"), "--target", "churned", "--json"]
    assert main([*command, "--scheduler", client.scheduler.address]) == 0
    remote = capsys.readouterr().out
    assert tasks_run(client) > 0
    assert main(command) == 0
    assert remote == capsys.readouterr().out
