"""A forked child works, or says at once why it cannot."""

import subprocess
import sys

import pytest

SCRIPT = """
import multiprocessing, numpy, crossgrain as cg
from benchmarks.tables import customers

def fit():
    X = numpy.random.default_rng(0).normal(size=(200, 2))
    return len(cg.SubgroupDiscovery(n_jobs=1).fit(X, X[:, 0] > 0).subgroups_) > 0

def read():
    return cg.read_table({path!r})

customers(200).write_csv({path!r})
fit(), read()
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(pool.apply_async(fit).get(60))
    try:
        pool.apply_async(read).get(60)
    except cg.InputError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks by default")
def test_arrays_work_and_polars_is_refused(tmp_path, request):
    command = [sys.executable, "-c", SCRIPT.format(path=str(tmp_path / "table.csv"))]
    printed = subprocess.check_output(command, cwd=request.config.rootpath, text=True)
    assert printed.startswith("True\n")
    assert "spawn" in printed
