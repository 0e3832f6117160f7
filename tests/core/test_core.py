import operator
import threading

import pytest
import scipy.linalg  # noqa: F401  (loads the second BLAS)
from joblib import parallel_config
from threadpoolctl import threadpool_info, threadpool_limits

from crossgrain.core import text
from crossgrain.core.atomic import atomic_write
from crossgrain.core.errors import unknown_name
from crossgrain.core.seeds import spawn_generators
from crossgrain.core.workers import Workers, beside, one_blas_thread


def meet(barrier, task):
    barrier.wait(timeout=30)
    blas = {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}
    return task, blas


def test_tasks_run_side_by_side_in_order_with_one_blas_thread():
    with Workers(threading.Barrier(2), n_jobs=2) as workers:
        assert workers.map(meet, range(4)) == [(task, {1}) for task in range(4)]


@pytest.mark.parametrize("backend", ["sequential", "threading", "loky", "multiprocessing"])
def test_every_back_end(backend):
    with parallel_config(backend=backend), Workers(10, n_jobs=2) as workers:
        assert workers.map(operator.add, range(3)) == [10, 11, 12]


def test_work_beside_a_block_runs_meanwhile_and_hands_over_its_error():
    barrier = threading.Barrier(2)
    with beside(lambda: barrier.wait(timeout=30), 2) as result:
        assert {barrier.wait(timeout=30), result()} == {0, 1}
    with beside(threading.current_thread, 1) as result:
        assert result() is threading.current_thread()
    with beside(lambda: 1 / 0, 2) as result, pytest.raises(ZeroDivisionError):
        result()


def test_blas_limits_that_overlap_are_restored():
    def limits():
        return meet(threading.Barrier(1), None)[1]

    first, second = one_blas_thread(), one_blas_thread()
    with threadpool_limits(2, "blas"):
        first.__enter__()
        with second:
            first.__exit__(None, None, None)
            assert limits() == {1}
        assert limits() == {2}


def test_a_stream_does_not_depend_on_how_many_are_spawned():
    few, many = ([rng.random() for rng in spawn_generators(7, count)] for count in (2, 5))
    assert few == many[:2]
    assert len(set(many)) == 5


def test_an_interrupted_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "kept"
    path.write_text("old")

    def write():
        with atomic_write(path) as file:
            file.write(b"new")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write()
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_the_nearest_name_is_suggested():
    assert "Did you mean 'Income'?" in str(unknown_name("column", "incme", ["age", "Income"]))
    assert "Choose from 'age'" in str(unknown_name("column", "zzz", ["age"]))


def test_wording():
    assert text.printable("a\x1b[31m\n中") == "a\\x1b[31m\\n中"
    assert text.printable("abcdefghijklmnop", 10) == "abcdef…nop"
    numbers = [text.number(x) for x in (1234567.8, 0.012345, 100.0, -2.50, 1e-300)]
    assert numbers == ["1,234,568", "0.0123", "100", "-2.5", "1e-300"]
    shares = [text.percent(x) for x in (0, 0.0004, 0.052, 0.61, 0.9996, 1)]
    assert shares == ["0%", "0.04%", "5.2%", "61%", "99.96%", "100%"]


def test_a_share_that_misses_all_by_rounding_reads_as_all():
    assert [text.percent(x) for x in (1 - 1e-16, 1 + 2e-16, 1e-9)] == [
        "100%",
        "100%",
        "under 0.0001%",
    ]
